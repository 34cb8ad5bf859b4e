"""The report: its choice of model, its content, its files and the code that it offers."""

import html
import re
import subprocess
import zipfile

import docx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from rscript import RSCRIPT

import farr

pytestmark = pytest.mark.usefixtures("quiet")
HOSTILE = "<b>A&B</b> $x_1$ | \\ ' \""


@pytest.fixture(scope="module")
def cohort():
    return farr.example("cohort", rows=600)


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of a report's time, and is tested by itself."""
    monkeypatch.setattr("farr.publish.report.sections.figure", lambda *given, **options: [])


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize(
    ("outcome", "options", "kind", "reason"),
    [
        ("sbp", {}, "linear", "a measurement"),
        ("diabetes", {}, "binomial, logit link", "two values"),
        ("sbp > 140", {}, "binomial, logit link", "two values"),
        ("response", {}, "ordinal", "none < partial < full"),
        ("care", {}, "multinomial", "3 categories"),
        ("care", {"order": ["home", "rehabilitation", "nursing"]}, "ordinal", "given an order"),
        ("cut(sbp, c(0, 120, 140, 300))", {}, "ordinal", "have an order"),
        ("as.numeric(response)", {"model": "ordinal"}, "ordinal", "asked for"),
        ("factor(as.numeric(care))", {}, "multinomial", "3 categories"),
        ("Surv(years, died)", {}, "Cox, Efron's ties", "time to an event"),
        ("admissions", {"model": "poisson"}, "poisson, log link", "asked for"),
    ],
)
def test_the_outcome_picks_the_model_and_the_report_says_why(
    cohort, outcome, options, kind, reason
):
    report = farr.report(cohort, outcome, "treatment", ["age"], **options)
    assert report.fit.info.kind == kind
    assert reason in html.unescape(report.html())


@pytest.mark.usefixtures("no_pictures")
def test_an_order_that_is_only_alphabetical_is_not_a_scale(cohort):
    table = cohort.to_pandas().assign(grade=lambda d: d["care"].astype(str))
    assert farr.report(table, "grade", "age").fit.info.kind == "multinomial"
    table["grade"] = pd.Categorical(table["grade"], ["nursing", "home", "rehabilitation"], True)
    assert farr.report(table, "grade", "age").fit.info.kind == "ordinal"


@pytest.mark.usefixtures("no_pictures")
def test_the_answer_and_tables_are_the_fits(cohort):
    report = farr.report(cohort, "diabetes", "sex", "age, ns(bmi, 3)", by="treatment")
    fit = farr.glm("diabetes ~ sex + age + ns(bmi, 3)", cohort)
    crude = farr.glm("diabetes ~ sex", cohort.drop_nulls("bmi"))
    assert f"odds ratio {np.exp(fit.coef['sexmale']):.2f}" in report.answer
    assert len(re.findall(r"\.( |$)", report.answer)) == 2
    one, estimates, risks, _ = map(str, report.tables)
    assert f"{np.exp(crude.coef['sexmale']):.2f} (" in estimates
    assert not any("age" in row.cells[0].lower() for row in report.tables[1].rows)
    assert f"{fit.rows.used}" in one
    for risk in farr.marginal(fit, "sex").means.tidy()["estimate"]:
        assert f"{100 * risk:.1f}%" in report.answer
        assert f"{100 * risk:.1f} (" in risks
    assert f"{fit.rows.incomplete} with no value for bmi" in report.html()


@pytest.mark.usefixtures("no_pictures")
def test_the_methods_tell_only_what_was_done(cohort):
    plain = farr.report(cohort, "sbp", "age").methods
    for absent in ("Crude", "Subgroup", "complete-case", "cluster", "Absolute", "Wald"):
        assert absent not in plain
    fit = farr.cox("Surv(years, died) ~ sex + ns(bmi, 4)", cohort, ties="breslow", cluster="id")
    methods = farr.report(fit, by="smoking").methods
    for present in ("Breslow", "spline with 4 degrees", "clustered by id", "complete-case"):
        assert present in methods
    assert "log-rank" not in methods


@pytest.mark.usefixtures("no_pictures")
def test_the_code_of_a_refit_runs(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort.write_csv("study.csv")
    report = farr.report(farr.lm("sbp ~ sex", "study.csv").refit("sbp ~ sex + age"))
    exec(report.python_code, names := {})
    assert names["report"].answer == report.answer
    assert "subset)" not in report.r_code


def test_subgroups_of_a_coded_exposure_are_said_once_and_drawn_as_groups(cohort):
    report = farr.report(cohort, "sbp", "died", by="factor(sex)")
    text = report.html()
    assert "differed by sex" in text
    assert "Where sex" not in text
    assert "died, 1 vs 0" in text
    assert 'd$sex <- factor(d$sex, levels = c("female", "male"))' in report.r_code


def test_the_checks_draw_every_predictor_and_keep_concerns_apart(cohort):
    page = farr.report(cohort, "crp", "treatment", ["age"]).html()
    assert "residuals against the fitted value, treatment and age;" in page
    concerns, rest = page.split("large enough to matter.")[1].split("The rest raised no concern.")
    assert "Normality." in concerns
    assert "No large problem" not in concerns
    assert "Collinearity." in rest


def test_text_stays_text_and_rows_stay_out(cohort, tmp_path):
    data = cohort.with_columns(
        arm=pl.col("treatment").cast(pl.String).replace({"drug": HOSTILE}),
        secret=pl.format("patient-{}", "id"),
    )
    labels = {"sbp": "<script>alert(1)</script>", "age": "=1+1\x07"}
    report = farr.report(data, "sbp", "arm", ["age"], labels=labels, title=HOSTILE)
    report.save(page := tmp_path / "study.HTML")
    text = page.read_text("utf-8")
    assert "<script" not in text
    assert "<b>A" not in text
    assert "patient-" not in text
    assert HOSTILE in html.unescape(text)
    report.save(word := tmp_path / "study.docx")
    document = docx.Document(str(word))
    assert len(document.tables) == len(report.tables)
    assert len(document.inline_shapes) == text.count("<img") >= 2
    assert document.paragraphs[0].text == HOSTILE
    assert b"patient-" not in zipfile.ZipFile(word).read("word/document.xml")


@pytest.mark.usefixtures("no_pictures")
def test_a_failed_run_leaves_the_old_file(cohort, run, tmp_path):
    cohort.write_csv(data := tmp_path / "study.csv")
    (old := tmp_path / "study.docx").write_text("old")
    question = ["report", data, "--exposure", "sex", "--adjust", "age,factor(site)"]
    for more, cause in (
        (["--outcome", "sbpp", "-o", old], "Did you mean sbp"),
        (["--outcome", "sbp", "--by", "crp", "-o", old], "measurement"),
        (["--outcome", "sbp", "--event", "1", "-o", old], "not for the linear model"),
        (["--outcome", "sbp", "-o", data], "is an input"),
        (["--outcome", "sbp", "-o", tmp_path / "study.pdf"], ".html or .docx"),
    ):
        result = run(*question, *more)
        assert (result.exit_code, old.read_text()) == (2, "old")
        assert cause in result.stderr
    assert run(*question, "--outcome", "sbp", "--unit", "sbp=mmHg", "-o", old).stdout.count("mmHg")
    assert zipfile.is_zipfile(old)
    assert {path.name for path in tmp_path.iterdir()} == {"study.csv", "study.docx"}


def test_commands_explain_check_draw_and_tabulate(run, tmp_path):
    model = ["died ~ sex + age", "example:cohort"]
    words = ["--label", "died=death", "--label", "sex:male=men", "--per", "age=10"]
    printed = run(
        "glm", *model, *words, "--explain", "--check", "--plot", tmp_path / "a.png"
    ).stdout
    for expected in ("men compared with female", "10 units of age", "odds of death", "Linearity"):
        assert expected in printed
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "95% CI" in run("t-test", "sbp ~ sex", "example:cohort", "--explain").stdout
    assert "per 10" in run("regression-table", *model, "--family", "binomial", *words).stdout
    run("table-one", "example:cohort", "--columns", "age", "--by", "sex", "-o", tmp_path / "t.md")
    assert "| Age" in (tmp_path / "t.md").read_text("utf-8")


ORDER = {"order": ["none", "partial", "full"]}
QUESTIONS = {
    "linear": ("SBP", "smoking", ["ns(age, 3)", "bmi"], {"by": "sex", "subset": "age > 40"}),
    "logged": ("log(crp)", "I(bmi - mean(bmi))", ["poly(cholesterol, 2)"], {"vcov": "HC3"}),
    "logistic": ("diabetes", "age", ["sex"], {"per": {"age": 10}, "by": "sex", "cluster": "id"}),
    "curve": ("died", "ns(bmi, 3)", ["sex"], {"event": 0, "weights": "admissions"}),
    "risk ratio": ("died", "cut(age, c(0, 55, 65, 200))", ["sex"], {"model": "log_binomial"}),
    "firth": ("died", "smoking", ["age"], {"firth": True}),
    "firth at 90%": ("died", "sex", ["age"], {"firth": True, "level": 0.9}),
    "robust ordinal": ("response", "sex", ["age"], {**ORDER, "vcov": "HC0", "weights": "age"}),
    "clustered ordinal": ("response", "age", ["bmi"], {**ORDER, "cluster": "site", "by": "sex"}),
    "counts": ("admissions", "sex", [], {"model": "negative_binomial", "offset": "log(years)"}),
    "ordinal": ("response", "treatment", ["treatment:sex", "sex", "age"], {}),
    "multinomial": ("care", "log(crp)", ["age"], {"reference": "nursing"}),
    "cox": ("Surv(years, died)", "age > 65", ["bmi", "strata(sex)"], {"by": "smoking"}),
}  # fmt: skip


def asked(name, cohort, path):
    cohort.write_csv(path) if path.suffix == ".csv" else cohort.write_parquet(path)
    outcome, exposure, adjust, options = QUESTIONS[name]
    return farr.report(path, outcome, exposure, adjust, **options)


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("name", QUESTIONS)
def test_the_farr_code_makes_the_same_report(name, cohort, tmp_path, monkeypatch):
    report = asked(name, cohort, tmp_path / "study.csv" if name != "ordinal" else tmp_path / "s.pq")
    monkeypatch.chdir(tmp_path)
    exec(report.python_code, names := {})
    assert (names["report"].answer, names["report"].methods) == (report.answer, report.methods)
    assert str(tmp_path) not in report.html()


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("name", QUESTIONS)
def test_the_r_code_gives_the_estimates(name, cohort, tmp_path, monkeypatch):
    report = asked(name, cohort, tmp_path / "study.csv" if name != "ordinal" else tmp_path / "s.pq")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(["import farr", *re.findall(r"(?m)^#   (.*)", report.r_code)]), {})
    (tmp_path / "study.R").write_text(f"options(digits = 12)\n{report.r_code}\n", "utf-8")
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    printed = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", ran.stdout), float)
    expected = report.tidy().select("estimate", "conf_low", "conf_high").drop_nulls().to_numpy()
    expected = [*expected.ravel()]
    if "were standardised" in report.methods and "firth" not in name:
        expected += [*report.tables[2].tidy()["estimate"]]
    assert len(expected) >= 3
    for value in expected:
        assert np.isclose(printed, value, rtol=1e-4).any(), (value, ran.stdout)
