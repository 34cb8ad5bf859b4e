"""A report's Python and R code give its estimates again from the raw file, whatever the design."""

import re
import subprocess

import numpy as np
import polars as pl
import pytest
from rscript import RSCRIPT

import farr

pytestmark = pytest.mark.usefixtures("quiet")
FILE = "study.csv"
SCORE = "treated ~ age + sex"


def simulated(n=240):
    rng = np.random.default_rng(1)
    age, person = rng.normal(50, 10, n).round(3), np.arange(n) // 3
    treated = rng.random(n) < farr.expit((age - 58) / 15)
    y = age / 10 + treated + rng.normal(size=n) + rng.normal(size=n // 3)[person]
    weight, psu = rng.uniform(100, 900, n).round(1), np.arange(n) % 24
    return pl.DataFrame(
        {
            "id": [f"PT{i:04}" for i in person],
            "visit": np.arange(n) % 3,
            "age": age,
            "sex": rng.choice(["f", "m"], n),
            "if": rng.choice(["a", "b"], n),
            "treated": treated.astype(int),
            "y": y.round(3),
            "ill": (y + rng.normal(size=n) > 5.5).astype(int),
            "case": (np.arange(n) % 3 == rng.integers(3, size=n // 3)[person]).astype(int),
            "grade": np.digitize(y, [4.5, 6]),
            "time": rng.exponential(1 / (1 + treated)).round(4),
            "bmi": np.where(rng.random(n) < 0.1, np.nan, (20 + y + rng.normal(size=n)).round(2)),
            "weight": weight,
            "psu": psu,
            "stratum": np.where(psu == 0, 9, psu % 4),
            **{f"rep{i}": weight * (psu % 12 != i) for i in range(12)},
        }
    ).fill_nan(None)


def surveyed(**options):
    data = farr.survey(FILE, "weight", strata="stratum", psu="psu", lonely="average", **options)
    return farr.keep(farr.derive(data, old="age > 50"), "age > 35 & id != 'PT0003'")


def replicated():
    return farr.survey(FILE, "weight", replicates="rep*", method="jackknife")


def weighted(**options):
    return farr.keep(farr.propensity(SCORE, FILE, **options), "age > 30")


def stacked_sets():
    d, rng = farr.read(FILE), np.random.default_rng(2)
    fills = [None, *(pl.Series(rng.normal(25, 2, len(d)).round(2)) for _ in range(3))]
    sets = (
        d.with_columns(pl.coalesce("bmi", fill), pl.lit(i).alias(".imp"))
        for i, fill in enumerate(fills)
    )
    pl.concat(sets).write_csv(FILE)
    return farr.derive(farr.imputed(FILE), heavy="bmi > 25")


def imputed(**options):
    data = farr.derive(FILE, heavy="bmi > 25")
    return farr.impute(
        data, ["bmi", "y", "age", "sex", "treated", "time", "ill"], m=20, iterations=2, **options
    )


FITS = {
    "keyword": lambda: farr.lm("y ~ if + age", farr.keep(FILE, "if %in% c('a', 'b')")),
    "cut": lambda: farr.glm("ill ~ cut(age, 3) + sex", FILE, subset="age > 35"),
    "quantiles": lambda: farr.glm("ill ~ I(age > median(age)) + sex", FILE),
    "lmer": lambda: farr.lm("y ~ treated + age + (1 | id)", FILE),
    "satterthwaite": lambda: farr.lm("y ~ treated + (1 | id)", FILE, df="satterthwaite"),
    "mmrm": lambda: farr.lm("y ~ treated + visit + us(visit | id)", FILE),
    "glmer": lambda: farr.glm("ill ~ treated + sex + (1 | id)", FILE, family="binomial"),
    "glmmTMB": lambda: farr.glm(
        "ill ~ treated + (1 | id)", FILE, family="binomial", link="probit", quadrature=1
    ),
    "gee": lambda: farr.gee("ill ~ treated + age", FILE, cluster="id", family="binomial"),
    "clogit": lambda: farr.glm("case ~ treated + age + strata(id)", FILE, family="binomial"),
    "survey": lambda: farr.lm("y ~ treated + old + bmi", surveyed(), subset="sex == 'f'"),
    "survey_spline": lambda: farr.lm("y ~ ns(age, 3) + bmi", surveyed(df=9), subset="sex == 'f'"),
    "survey_logistic": lambda: farr.glm("ill ~ treated + age", surveyed()),
    "survey_trend": lambda: farr.glm("ill ~ cut(age, c(0, 45, 55, 99)) + sex", surveyed()),
    "survey_ordinal": lambda: farr.ordinal("grade ~ treated + age", surveyed()),
    "survey_aliased": lambda: farr.ordinal("grade ~ treated + age + I(2 * age)", surveyed()),
    "survey_cox": lambda: farr.cox("Surv(time, ill) ~ treated + age", surveyed()),
    "replicates": lambda: farr.glm("ill ~ treated + bmi", replicated()),
    "ate": lambda: farr.lm("y ~ treated + bmi", weighted(trim=0.2)),
    "att": lambda: farr.glm("ill ~ treated", weighted(estimand="ATT")),
    "overlap": lambda: farr.lm("y ~ treated", weighted(estimand="overlap"), subset="sex == 'f'"),
    "weighted_cox": lambda: farr.cox("Surv(time, ill) ~ treated", weighted()),
    "matched": lambda: farr.lm("y ~ treated", farr.match(SCORE, FILE)),
    "matched_to_two": lambda: farr.glm(
        "ill ~ treated", farr.match(SCORE, FILE, ratio=2, exact="sex")
    ),
    "sets": lambda: farr.glm("ill ~ heavy + ns(bmi, 2)", stacked_sets()),
    "sets_mixed": lambda: farr.lm("y ~ bmi + (1 | id)", stacked_sets()),
    "sets_trend": lambda: farr.lm("y ~ cut(bmi, c(0, 24, 26, 99)) + sex", stacked_sets()),
    "sets_weighted": lambda: farr.lm(
        "y ~ treated", farr.propensity("treated ~ bmi", stacked_sets())
    ),
    "mice": lambda: farr.lm("y ~ heavy + age", imputed(by="sex", shift={"bmi": 0.5})),
    "mice_cox": lambda: farr.cox("Surv(time, ill) ~ treated + bmi", imputed()),
    "mice_survey": lambda: farr.lm("y ~ bmi", farr.impute(surveyed(), ["bmi", "y"], iterations=2)),
}


@pytest.fixture(scope="module", params=FITS)
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("farr.publish.report.sections.figure", lambda *given, **options: [])
        patch.chdir(folder)
        simulated().write_csv(FILE)
        with farr.core.errors.quietly():
            fit = FITS[request.param]()
            exposure = fit.design.terms[0].name
            report = farr.report(fit, exposure=exposure, independent=not fit.model.grouping)
        yield request.param, report


def test_the_python_code_makes_the_same_report(case):
    _, report = case
    exec(report.python_code, names := {})
    assert (names["report"].answer, names["report"].methods) == (report.answer, report.methods)
    assert "PT00" not in report.python_code + report.r_code


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
def test_the_r_code_gives_the_estimates(case):
    name, report = case
    assert f'read.csv("{FILE}"' in report.r_code
    script = f"options(digits = 12)\n{report.r_code}\n"
    ran = subprocess.run([RSCRIPT, "-"], input=script, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr + script
    printed = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", ran.stdout), float)
    rows = report.tidy().select("estimate", "conf_low", "conf_high").drop_nulls().to_numpy()
    assert len(rows)
    for row in rows:
        # Other random draws move a pooled estimate by a small part of its interval.
        chance = 0.1 * (row[2] - row[1]) if name.startswith("mice") else 0
        for value in row:
            assert np.isclose(printed, value, rtol=2e-4, atol=chance).any(), (row, ran.stdout)
    if complete := report.fits.get("Complete cases"):
        first = complete.tidy(exponentiate=complete.is_ratio).row(
            int(complete.has_mean), named=True
        )
        assert np.isclose(printed, first["conf_low"], rtol=2e-4).any(), (first, ran.stdout)
    if "# Standardised" in report.r_code:
        column = report.fit.recipe.predictors[0].columns[0]
        shares = report.tables[2].tidy()["estimate"]
        for value in shares:
            assert np.isclose(printed, value, rtol=2e-4).any(), (column, shares, ran.stdout)


def test_every_analysis_names_the_people(monkeypatch):
    monkeypatch.setattr("farr.publish.report.sections.figure", lambda *given, **options: [])
    report = farr.report(simulated(), ["y", "ill"], "treated", id="id")
    assert report.python_code.count('id="id"') >= 2
