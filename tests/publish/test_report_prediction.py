"""report(design="prediction"): its equation must give what `predict` does."""

import math
import re
import subprocess
from functools import cache

import numpy as np
import polars as pl
import pytest
from rscript import RSCRIPT

import farr
from farr.publish.report.document import Code, Heading, Items, Prose
from farr.publish.report.parts.of_request import write_up_of
from farr.publish.report.prediction.equation import Interval, LevelIndicator
from farr.publish.report.prediction.specification import equation_text
from farr.publish.report.questions import Question, Request

pytestmark = pytest.mark.filterwarnings("ignore::farr.FarrWarning")


@cache
def people(n=400, seed=3):
    rng = np.random.default_rng(seed)
    age, bmi, race = rng.normal(60, 9, n), rng.lognormal(3.3, 0.15, n), rng.integers(1, 4, n)
    sex = rng.choice(["female", "male"], n)
    linear = 0.06 * (age - 60) + 0.1 * (bmi - 27) + 0.5 * (sex == "male")
    time, end = rng.exponential(8 * np.exp(-linear)), rng.uniform(1, 12, n)
    columns = {"age": age, "bmi": bmi, "race": race, "sex": sex, "years": np.minimum(time, end)}
    return pl.DataFrame(columns).with_columns(
        id=pl.format("PT{}", pl.int_range(n) + 1000),
        ill=(rng.logistic(size=n) < linear - 1).astype(int),
        sbp=130 + 10 * linear + rng.normal(0, 8, n),
        died=(time <= end).astype(int),
        cause=(time <= end) * rng.choice([1, 1, 2], n),
        gappy=pl.Series(np.where(rng.random(n) < 0.2, np.nan, bmi), nan_to_null=True),
    )


def write_up(fit, horizon=None):
    return write_up_of(fit, Request(questions=[Question(horizon=horizon)], design="prediction"))


def by_hand(equation, new):
    """From the equation's numbers alone."""

    def value(part):
        x = farr.read(farr.derive(new, worked=part.of.name))["worked"]
        if isinstance(part, LevelIndicator):
            return (x.cast(pl.String).str.to_lowercase() == part.level.lower()).to_numpy()
        x = x.to_numpy().astype(float)
        if isinstance(part, Interval):
            side = "right" if part.includes_high else "left"
            return pl.Series(x).is_between(part.low, part.high, side).to_numpy()
        return (np.maximum(x - part.origin, 0) if part.is_truncated else x - part.origin) ** (
            part.degree
        )

    linear = sum(t.coefficient * math.prod(map(value, t.multipliers)) for t in equation.terms)
    if not equation.baselines:
        return {"logit": 1 / (1 + np.exp(-linear)), "log": np.exp(linear), "identity": linear}[
            equation.link
        ]
    survival = np.full(len(new), np.nan)
    for stratum, baseline in equation.baselines:
        within = [(new[name].cast(pl.String) == level).to_numpy() for name, level in stratum]
        survival[np.all([np.ones(len(new), bool), *within], axis=0)] = baseline
    return 1 - survival ** np.exp(linear)


def text_of(report):
    prose = [b.text for b in report.blocks if isinstance(b, Prose)]
    items = [" ".join(item) for b in report.blocks if isinstance(b, Items) for item in b.items]
    return " ".join([*prose, *items, *map(str, report.tables)])


@pytest.mark.parametrize(
    "terms",
    [
        "age + sex + factor(race)",
        "ns(age, 4) * sex + log(bmi)",
        "bs(age, 5) + poly(bmi, 3)",
        "bs(age, degree = 1, knots = c(55, 65)) + ns(log(bmi), 2)",
        "scale(age) * scale(bmi) + I((age - mean(age))^2)",
        "ns(age, 2):poly(bmi, 2, raw = TRUE) + sex:factor(race)",
        "quantile_groups(bmi, 4) + cut(age, c(0, 55, 65, 120), right = FALSE) + I(race > 1)",
        "0 + relevel(factor(race), ref = '2') + age + I(2 * age) + offset(bmi / 50)",
    ],
)
@pytest.mark.parametrize("outcome", ["ill", "sbp", "Surv(years, died)"])
def test_the_equation_gives_the_predictions(outcome, terms):
    is_timed, new = "Surv" in outcome, people(40, seed=4)
    if is_timed:
        fit = farr.cox(f"{outcome} ~ {terms.removeprefix('0 + ')}", people())
    else:
        fit = (farr.glm if outcome == "ill" else farr.lm)(f"{outcome} ~ {terms}", people())
    equation = write_up(fit, 5 if is_timed else None).model.equation
    if "mean(age)" in terms:
        assert not any("mean" in p.of.name for t in equation.terms for p in t.multipliers)
    found = fit.predict(new, times=5 if is_timed else None)["estimate"].to_numpy()
    expected, error = (1 - found if is_timed else found), 2e-3 if outcome == "sbp" else 1e-4
    assert by_hand(equation, new) == pytest.approx(expected, abs=error)
    assert equation.digits < 9


def test_the_equation_with_strata_competing_causes_and_imputation():
    new = people(30, seed=4).drop_nulls()
    imputed = farr.impute(people().select("years", "died", "age", "gappy"), m=3)
    for fit in (
        farr.cox("Surv(years, died) ~ age + strata(sex) + strata(race)", people()),
        farr.fine_gray("Surv(years, cause) ~ ns(age, 2) + sex", people(), event=1),
        farr.cox("Surv(years, died) ~ age + ns(gappy, 2)", imputed),
    ):
        found = fit.predict(new, times=4)["estimate"].to_numpy()
        expected = found if fit.info.models_incidence else 1 - found
        assert by_hand(write_up(fit, 4).model.equation, new) == pytest.approx(expected, abs=1e-4)


def test_the_printed_equation_and_its_example():
    part = write_up(farr.glm("ill ~ ns(age, 3) * sex + poly(bmi, 2)", people()))
    text = equation_text(part.model).partition("\n\n")[0].removeprefix("LP = ")
    spelt = {"\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*", "²": "**2", "³": "**3"}
    code = text.translate(str.maketrans(spelt)).replace("[sex = male]", "male")
    person = {"age": 71.0, "bmi": 31.0, "male": 1}
    risk = 1 / (1 + math.exp(-eval(f"({code})", person.copy())))
    new = {"age": [71.0], "bmi": [31.0], "sex": ["male"]}
    assert risk == pytest.approx(part.model.fit.predict(new)["estimate"][0], abs=3e-5)
    example = next(b.text for b in part.results() if isinstance(b, Prose))
    age, sex, bmi, shown = re.search(
        r"age = (\S+), sex = (\w+), bmi = (\S+), .* is (\S+)%", example
    ).groups()
    new = {"age": [float(age)], "bmi": [float(bmi)], "sex": [sex]}
    expected = 100 * part.model.fit.predict(new)["estimate"][0]
    assert float(shown) == pytest.approx(expected, abs=0.06)


def test_one_model_under_tripods_headings():
    report = farr.report(people(), "ill", ["age", "sex"], "gappy", design="prediction", id="id")
    assert report.fit.formula == "ill ~ age + sex + gappy"
    assert [b.text for b in report.blocks if isinstance(b, Heading)][:9] == [
        *(
            "Source of data and participants",
            "Outcome",
            "Predictors",
            "Sample size",
            "Missing data",
        ),
        *("Model development", "Model specification", "Model performance"),
        "Limitations",
    ]
    performance = next(t for t in report.tables if "Performance" in t.title)
    assert performance.tidy().equals(farr.validate(report.fit).tidy())
    assert report.tidy()["std_error"].to_list() == pytest.approx(list(report.fit.se.values()))
    text = text_of(report)
    assert f"{report.fit.model.effective_size()[0] / 3:.3g} events per parameter" in text
    assert "left out for missing values, and the model may not suit" in text
    assert not re.search(r"associat|\bcaus|confound|exposure|\beffect", text, re.IGNORECASE)
    assert not any("PT1" in b.text for b in report.blocks if isinstance(b, Prose | Code))
    names = {"data": people(), "farr": farr}
    exec(report.python_code.split("\n", 3)[3].rpartition("\n")[0], names)
    assert names["report"].answer == report.answer


def test_limitations_follow_the_numbers():
    terms = ["ns(bmi, 4)", "factor(race)", "I(age %% 1)"]
    text = text_of(farr.report(people(100), "ill", adjust=terms, design="prediction"))
    assert all(lead in text for lead in ("A small sample.", "Overfitting.", "Imprecise"))
    assert "Overfitting." not in text_of(farr.report(people(), "sbp", "age", design="prediction"))


def test_what_the_bootstrap_cannot_honour_is_said():
    imputed = farr.impute(people().select("ill", "age", "gappy"), m=2)
    survey = farr.survey(people(), "bmi")
    cases = {"were imputed": imputed, "survey's design": survey, "several people": people()}
    for cause, data in cases.items():
        options = {"design": "prediction", "weights": "race" if data is people() else None}
        with pytest.warns(farr.FarrWarning, match=cause):
            report = farr.report(data, "ill", ["age", "gappy"], **options)
        assert cause in report.answer
        assert "complete cases were analysed" not in report.methods
        assert not any("Performance" in table.title for table in report.tables)


def test_people_with_several_rows_are_drawn_whole():
    twice = pl.concat([people(60), people(60, seed=5)])
    report = farr.report(twice, "sbp", "age", design="prediction", id="id")
    assert "of whole clusters (id)" in report.methods


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ("ill", {}, "Name the outcome and the predictors"),
        ("ill", {"exposure": "age", "by": "sex"}, "a prediction is one model"),
        ("ill", {"exposure": "age", "horizon": 5}, "is for times to an event"),
        ("ill", {"exposure": "I(ill > 0)"}, "infinite"),
        ("sbp", {"exposure": ["age", 'I(id == "PT1003")']}, "may identify people"),
        ("sbp", {"exposure": ["age", "(1 | race)"]}, "mixed model"),
        ("factor(race)", {"exposure": "age"}, "3 categories"),
        ("Surv(years, died)", {"exposure": "age"}, "Say by what time"),
        ("Surv(years, died)", {"exposure": "age", "horizon": 50}, "earlier"),
    ],
)
def test_what_stops(outcome, options, message):
    with pytest.raises(farr.FarrError, match=message) as caught:
        farr.report(people(), outcome, **options, design="prediction")
    assert "PT1003" not in str(caught.value)


def test_a_study_file_keeps_the_predictors_together(tmp_path):
    people(120).write_csv(file := tmp_path / "people.csv")
    report = farr.report(file, ["sbp", "bmi"], adjust=["age", "sex"], design="prediction")
    report.save(tmp_path / "study.toml")
    again = farr.run(tmp_path / "study.toml")
    assert [f.formula for f in again.fits.values()] == ["sbp ~ age + sex", "bmi ~ age + sex"]
    assert again.answer == report.answer


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
@pytest.mark.parametrize("outcome", ["ill", "sbp", "Surv(years, died)"])
def test_the_r_script_gives_the_performance(outcome, tmp_path):
    people(150).write_csv(file := tmp_path / "people.csv")
    horizon = 5 if "Surv" in outcome else None
    report = farr.report(
        file, outcome, ["poly(gappy, 2)", "sex"], design="prediction", horizon=horizon
    )
    code = f"{report.r_code}\ncat(sprintf('%.12g', apparent - optimism))"
    done = subprocess.run([RSCRIPT, "-"], input=code, cwd=tmp_path, capture_output=True, text=True)
    expected = next(t for t in report.tables if "Performance" in t.title).tidy()["estimate"]
    found = list(map(float, done.stdout.splitlines()[-1].split()))
    assert found == pytest.approx(expected.to_list(), abs=1e-6)
