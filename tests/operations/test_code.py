"""The command, the Python and the R of a question each give that question's result."""

import re
import shlex
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rscript import RSCRIPT

import farr
from farr.cli import results
from farr.cli.commands import make_command
from farr.cli.fitting import take_model_options
from farr.cli.options import only_set
from farr.cli.spelling import command_line
from farr.cli.steps import NAMES, read_step
from farr.operations import study as studies
from farr.operations.calls import answer, callable_operations
from farr.operations.code import code_of
from farr.operations.code.r_refits import REFITS
from farr.operations.code.r_templates import TEMPLATES
from farr.operations.parameters import Kind
from farr.operations.patterns import read_pattern
from farr.operations.steps import apply_step
from farr.operations.study_keys import plan_in
from farr.publish.plots.figure import Plot

pytestmark = pytest.mark.usefixtures("quiet", "in_folder")
NO_R = "# Farr has no R code"

LINEAR, LOGISTIC = "sbp ~ treatment * sex + age + smoking", "died ~ treatment + age + smoking"
TIMES, CAUSES = "Surv(years, died) ~ treatment", "Surv(years, cause) ~ treatment"
PAIR, TABLE = "~ sbp + sbp_before", [[[10, 5], [3, 12]]]
HIGH = "~ I(sbp > 140) + I(sbp_before > 140)"
SURVEY = '[survey]\nweights = "w"\nstrata = "sex"\npsu = "clinic"'
STEPS = """
[read]
na = { bmi = [-9] }
[[step]]
derive = { "is old" = "age >= 60", "a=b" = "bmi / 2" }
[[step]]
keep = { "Step 1: adults" = "age >= 30", "Not one" = 'id != "P0007"' }
[[step]]
keep = "count %in% 1:3"
[labels]
sex = ["Sex, at birth", { male = "men" }]
id = { P0003 = "the third" }
[units]
sbp = "mmHg"
[per]
age = 10
"""
LONG = '[pivot_longer]\ncolumns = { bp = ["sbp_before", "sbp"] }\nvisits = ["0", "6"]'
GRADES = {"model": "ordinal", "order": ["none", "partial", "full"]}
CLUSTERED = {"cluster": "clinic"}
INTERVAL, P = "estimate conf_low conf_high", "p_value"
BOTH, TESTED = f"{INTERVAL} {P}", f"conf_low conf_high {P}"


def case(function, figures=None, formula=None, top="", **options):
    """R must give the first row of the tidy table in the columns `figures`; None is no R code."""
    keys = {"function": function, **({"formula": formula} if formula else {}), **options}
    return top, keys, figures


CASES = [
    case("t_test", TESTED, "sbp ~ sex"),
    case("t_test", TESTED, "sbp ~ sex", reference="female", var_equal=True, level=0.9, mu=1),
    case("t_test", BOTH, PAIR, paired=True),
    case("t_test", P, "sbp ~ 1", mu=130, alternative="less"),
    case("t_test", TESTED, "`blood pressure` ~ `is old`", STEPS, subset='id != "P0011"'),
    case("t_test", BOTH, "sbp ~ sex", SURVEY),
    case("t_test", None, mean=[5, 6], sd=[1, 2], n=[10, 12]),
    case("wilcoxon_test", P, "crp ~ sex", correct=False),
    case("wilcoxon_test", P, PAIR, paired=True),
    case("oneway_test", P, "sbp ~ smoking"),
    case("kruskal_test", P, "crp ~ smoking"),
    case("dunn_test", P, "crp ~ smoking"),
    case("friedman_test", P, "~ sbp + sbp_before + age"),
    case("shapiro_test", P, "crp ~ sex"),
    case("levene_test", P, "crp ~ smoking", center="mean"),
    case("cor_test", BOTH, "~ sbp + age"),
    case("cor", "estimate", columns=["age", "blood pressure"], method="spearman"),
    case("describe", "mean median", columns=["age", "bmi"], by="sex", subset="age > 40"),
    case("missingness", "missing", columns=["bmi", "age"]),
    case("crosstab", "n", "diabetes ~ smoking", percent="row", weights="count"),
    case("chisq_test", P, "diabetes ~ smoking", subset='smoking != "former"'),
    case("chisq_test", P, counts=[[10, 20, 30]], p=[0.2, 0.3, 0.5]),
    case("chisq_test", P, "diabetes ~ smoking", SURVEY),
    case("fisher_test", P, "died ~ sex", event=0, reference="male", alternative="less"),
    case("odds_ratio", INTERVAL, "diabetes ~ sex", method="wald", reference="male"),
    case("odds_ratio", INTERVAL, counts=TABLE, method="wald", event=1, correction=0.5),
    case("risk_ratio", INTERVAL, counts=TABLE, reference=2),
    case("risk_difference", INTERVAL, "died ~ sex", weights="count"),
    case("risk_difference", "conf_low", counts=TABLE, method="wald"),
    case("mantel_haenszel_test", BOTH, "died ~ treatment | sex"),
    case("mcnemar_test", P, "I(sbp > 140) ~ I(sbp_before > 140)"),
    case("trend_test", P, "died ~ smoking", score=[1, 2, 5]),
    case("binom_test", BOTH, "diabetes ~ 1", p=0.2),
    case("prop_test", TESTED, counts=[[15, 25], [50, 50]]),
    case("prop_test", TESTED, "died ~ sex", reference="female"),
    case("prevalence", INTERVAL, "diabetes ~ sex", event="no"),
    case("prevalence", INTERVAL, "diabetes ~ treatment", SURVEY),
    case("rates", INTERVAL, TIMES, per=100),
    case("kaplan_meier", INTERVAL, TIMES, conf_type="log-log", level=0.9),
    case("kaplan_meier", None, TIMES, '[propensity]\nformula = "died ~ age"\nestimand = "ATT"'),
    case("logrank_test", P, f"{TIMES} + strata(sex)", rho=1),
    case("cumulative_incidence", "estimate", CAUSES, event=1),
    case("gray_test", P, CAUSES, event=2),
    case("lm", f"estimate {P}", LINEAR, level=0.9),
    case("lm", BOTH, "sbp ~ age + `is old`", STEPS, cluster="clinic"),
    case("lm", BOTH, "sbp ~ age", SURVEY),
    case("lm", INTERVAL, "sbp ~ age + (1 | clinic)"),
    case("glm", BOTH, "diabetes ~ age + sex", event="no"),
    case("glm", BOTH, "died ~ age", '[propensity]\nformula = "diabetes ~ age"\ntrim = 0.01'),
    case("cox", BOTH, f"{TIMES} + strata(sex)", ties="breslow"),
    case("fine_gray", BOTH, CAUSES, event=1),
    case("gee", BOTH, LOGISTIC, cluster="clinic", vcov="HC0"),
    case("ordinal", BOTH, "response ~ age", order=["none", "partial", "full"]),
    case("multinomial", BOTH, "care ~ sex", reference="home"),
    case("anova", P, LINEAR, type=2),
    case("anova", P, ["count ~ age", "count ~ age + sex"], fit={"family": "poisson"}),
    case("wald_test", P, LINEAR, hypothesis=["smoking", "age"]),
    case("contrast", BOTH, LINEAR, first={"age": 70}, second={"age": 50}, at={"sex": "male"}),
    case("means", INTERVAL, LOGISTIC, variable="smoking", at={"age": 60}),
    case("means", BOTH, LINEAR, variable="smoking", pairs="holm"),
    case("means", None, LINEAR, variable="smoking", fit={"vcov": "HC1"}),
    case("marginal", INTERVAL, LOGISTIC, variable="treatment", measure="ratio"),
    case("baseline_hazard", "hazard", f"{TIMES} + age", centered=False),
    case("random_effects", "estimate", "sbp ~ age + (1 | clinic)"),
    case("variance_components", "sd", "sbp ~ age + (1 | clinic)"),
    case("vif", "gvif", "sbp ~ age + smoking", fit={"model": "lm"}),
    case("ph_test", P, f"{TIMES} + age", transform="rank"),
    case("influence", "", LINEAR),
    case("roc", INTERVAL, "diabetes ~ bmi", direction="lower", thresholds=[25, 30]),
    case("roc_test", TESTED, "diabetes ~ age + bmi"),
    case("diagnostic_accuracy", INTERVAL, "diabetes ~ sex", positive="female"),
    case("diagnostic_accuracy", INTERVAL, counts=TABLE),
    case("kappa", INTERVAL, HIGH),
    case("kappa", INTERVAL, counts=[[[9, 3, 1], [2, 8, 2], [0, 4, 7]]], weighting="quadratic"),
    case("icc", INTERVAL, PAIR, form="consistency", average=True),
    case("bland_altman", INTERVAL, PAIR),
    case("power_means", "power", difference=-5, sd=12, n=50, sides=1, design="paired"),
    case("power_means", None, difference=5, sd=12, power=0.9, dropout=0.1),
    case("power_proportions", "power", p1=0.3, p2=0.2, n=200, alpha=0.01),
    case("power_correlation", "power", r=0.3, n=50),
    case("distribution", "probability", family="binomial", size=9, prob=0.3, above=5, below=2),
    case("distribution", "probability", family="t", df=9, above=-1, below=2),
    case("power_survival", "events_exact", hazard_ratio=0.7, power=0.8, ratio=2),
    case("precision_mean", "half_width", sd=12, n=50, level=0.9),
    case("precision_proportion", "half_width", p=0.2, n=200),
    case("validate", "estimate", LOGISTIC, draws=20),
    case("decision_curve", "net_benefit", LOGISTIC, thresholds=[0.2, 0.3]),
    case("means", INTERVAL, "sbp ~ sex + (1 | clinic)", variable="sex"),
    case("validate", None, "died ~ I(age / 100)", as_given=True, fit={"subset": "age > 40"}),
    case("kaplan_meier", INTERVAL, "Surv(years) ~ sex"),
    case("means", BOTH, "died ~ factor(count)", variable="factor(count)", pairs="tukey"),
    case("contrast", BOTH, LOGISTIC, first={"smoking": "never"}, second={"smoking": "current"}),
    case("marginal", None, LOGISTIC, variable="treatment", fit={"weights": "count"}),
    case("roc", None, "died ~ ns(age, 2)"),
    case("anova", P, f"{TIMES} + age", type=2),
    case("e_value", "e_value", ratio=3.9, interval=[1.8, 8.7]),
    case("e_value", "e_value", ratio=0.6, measure="hazard"),
    case("e_value", "e_value", ratio=2.5, interval=[0.9, 7], measure="odds", rare=True),
    case("t_test", BOTH, "bp ~ visit | id", LONG),
    case("t_test", None, "bp ~ visit | id", LONG, reference="0"),
    case("wilcoxon_test", P, "bp ~ visit | id", LONG, alternative="less"),
    case("diagnostic_accuracy", INTERVAL, "diabetes ~ bmi", threshold=27.5),
    case("dose_response", INTERVAL, "sbp ~ ns(age, 3) + sex", variable="age"),
    case("dose_response", INTERVAL, LOGISTIC, variable="age", values=[40, 70], reference=55),
    case("dose_response", INTERVAL, "sbp ~ age * sex", variable="age", at={"sex": "male"}),
    case("regression_table", "conf_low conf_high", LOGISTIC, crude=True),
    case("regression_table", INTERVAL, ["sbp ~ age", "sbp ~ age + bmi"], STEPS, exposure="age"),
    case("regression_table", INTERVAL, "log(crp) ~ age + sex", SURVEY, crude=True, level=0.9),
    case("confounding", "crude crude_low adjusted_high", "log(crp) ~ age + bmi", exposure="age"),
    case("confounding", "crude_low adjusted", f"{TIMES} + age", exposure="treatment"),
    case("subgroups", INTERVAL, LOGISTIC, exposure="treatment", by=["sex", "age >= 60"]),
    case("subgroups", INTERVAL, "sbp ~ age", exposure="age", by="bmi > 27", fit=CLUSTERED),
    case("subgroups", INTERVAL, "sbp ~ age + bmi", SURVEY, exposure="age", by="treatment"),
    case("subgroups", INTERVAL, "sbp ~ age + bmi", STEPS, exposure="age", by="treatment"),
    case("subgroups", None, "sbp ~ age", exposure="age", by="sex", separate=True),
    case("plot", "", "sbp ~ sex", title="Blood pressure"),
    case("table_one", "mean sd", top=STEPS, columns=["age", "is old"], by="sex", overall=False),
    case("table_one", "q1 median", columns=["log( crp )", "Died"], median=["log( crp )"]),
    case("table_one", "mean q3", by="I(bmi > 27)"),
    case("regression_table", INTERVAL, "response ~ age + sex", crude=True, fit=GRADES),
    case(
        "regression_table", INTERVAL, "care ~ age + sex", crude=True, fit={"model": "multinomial"}
    ),
    case("regression_table", INTERVAL, "sbp ~ ns(age, 2) * sex + bmi + (1 | clinic)", crude=True),
    case("confounding", "crude_low", "died ~ age + bmi", exposure="age", fit={"weights": "count"}),
    case("confounding", "crude_low", f"{TIMES} + age + strata(sex)", exposure="age"),
    case("subgroups", INTERVAL, f"{TIMES} + ns(bmi, 2)", exposure="treatment", by="count"),
    case("dose_response", INTERVAL, "died ~ factor(count) + sex", variable="count"),
    case("dose_response", INTERVAL, "log(crp) ~ log(bmi) * sex + age", variable="bmi"),
    case("table_one", None, by="treatment", tests=True),
    case("bootstrap", "std_error conf_low", "sbp ~ age + bmi", STEPS, draws=40, seed=3),
    case("bootstrap", "std_error", TIMES, draws=40, level=0.8),
    case("bootstrap", None, "sbp ~ age", draws=40, fit=CLUSTERED),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With 300 rows of the simulated cohort, and some awkward columns."""
    folder, row = tmp_path_factory.mktemp("code"), pl.int_range(pl.len())
    rows = (
        farr.example("cohort")
        .head(300)
        .with_columns(
            pl.format("P{}", row.cast(pl.String).str.zfill(4)).alias("id"),
            pl.col("sbp").alias("blood pressure"),
            cause=pl.col("died") * (1 + row % 3 // 2),
            clinic=pl.col("sbp").rank("ordinal") // 60 + row % 7 * 10,
            count=1 + row % 4,
            w=1.5 + row % 5,
        )
    )
    rows.write_csv(folder / "my data.csv")
    return folder


@pytest.fixture
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def study(top, question):
    top = tomllib.loads(top) if isinstance(top, str) else top
    plan, _ = plan_in({"version": 1, "data": "my data.csv", **top, "question": [question]})
    source = farr.scan(plan.data, **plan.reading)
    for step in plan.steps:
        source = apply_step(source, step)
    return plan, source


def answered(plan, source):
    (call,) = plan.request.questions
    return answer(call, source, plan.request).result, *code_of(call, plan, source)


@cache
def of_case(number):
    plan, source = study(*CASES[number][:2])
    return plan, *answered(plan, source)


def tidy(result):
    if isinstance(result, Plot):
        return pl.DataFrame({"caption": [result.caption]})
    if hasattr(result, "is_log"):  # as it prints
        return result.tidy(exponentiate=result.is_log)
    return result if isinstance(result, pl.DataFrame) else result.tidy()


def from_python(code):
    names = {}
    exec(code.replace('result.save("figure.png")', ""), names)
    return names["result"]


@pytest.fixture
def from_command(run, monkeypatch):
    """The result that a command would show, after the methods that its options ask for."""

    def shown(operation, printer, result, inputs, asked):
        found.append(result.pairs(adjust=asked["pairs"]) if "pairs" in asked else result)

    def result_of(line):
        done = run(*shlex.split(line)[1:])
        assert done.exit_code == 0, (line, done.output)
        return found.pop()

    found = []
    monkeypatch.setattr(results, "show", shown)
    return result_of


IDS = [f"{i}-{keys['function']}" for i, (_, keys, _) in enumerate(CASES)]


@pytest.mark.parametrize("number", range(len(CASES)), ids=IDS)
def test_the_command_and_the_python_give_the_result(number, from_command):
    plan, result, python, r = of_case(number)
    assert_frame_equal(tidy(from_python(python)), tidy(result))
    assert_frame_equal(tidy(from_command(command_line(plan))), tidy(result))
    assert (NO_R in r) == (CASES[number][2] is None), r
    assert not re.search(r"P0\d\d\d", python + r)


RUN_EACH = """
numbers <- function(x) {
  if (inherits(x, c("emmGrid"))) x <- summary(x)
  if (inherits(x, "VarCorr.merMod")) x <- as.data.frame(x)
  if (is.list(x)) unlist(lapply(unclass(x), numbers)) else if (is.numeric(x)) as.numeric(x)
}
pdf(NULL)
for (file in commandArgs(TRUE)) {
  place <- new.env(); found <- c()
  failure <- try(capture.output(for (line in parse(file)) {
    shown <- withVisible(eval(line, place))
    if (shown$visible || identical(line[[1]], quote(print))) found <- c(found, numbers(shown$value))
  }), silent = TRUE)
  text <- if (inherits(failure, "try-error")) failure else sprintf("%.12g", found[is.finite(found)])
  writeLines(text, paste0(file, ".out"))
}
"""


@pytest.fixture(scope="module")
def r_outputs():
    """One R process runs every script."""

    @cache
    def outputs():
        files = [Path(f"{number}.R") for number in range(len(CASES))]
        for number, file in enumerate(files):
            file.write_text(of_case(number)[3])
        Path("each.R").write_text(RUN_EACH)
        subprocess.run([RSCRIPT, "each.R", *files], check=True, capture_output=True)
        return [Path(f"{file}.out").read_text() for file in files]

    return outputs


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
@pytest.mark.parametrize("number", range(len(CASES)), ids=IDS)
def test_r_gives_the_same_figures(number, r_outputs):
    output, (_, result, _, r) = r_outputs()[number], of_case(number)
    if "there is no package called" in output:
        pytest.skip(output)
    assert "Error" not in output, r
    found = np.array(output.split(), float)
    for name in (CASES[number][2] or "").split():
        figures = tidy(result)[name].drop_nulls().drop_nans()
        assert len(figures)
        is_whole = CASES[number][1]["function"] in (
            *REFITS,
            "dose_response",
            "table_one",
            "e_value",
        )
        for figure in figures.filter(~figures.is_in([0.0, 1.0])) if is_whole else figures[:1]:
            assert np.isclose(found, figure, rtol=1e-4, atol=0).any(), f"{name} = {figure}\n{r}"


def test_every_template_is_of_an_operation_and_is_tested():
    tested = {keys["function"] for _, keys, _ in CASES}
    assert {*TEMPLATES, *REFITS} <= tested <= set(callable_operations())


def question_of(line):
    """The steps and the keys that an example's command stands for."""
    name, *words = shlex.split(line)[1:]
    entry = callable_operations()[name.replace("-", "_")]
    values = only_set(make_command(entry).make_context(name, words).params)
    data, fit = values.pop("data", None), take_model_options(values)
    steps = [{name: read_step(name, text)} for name in NAMES for text in values.pop(name, ())]
    keys = {key: value for key, value in values.items() if key != "output" and value is not False}
    for parameter in (p for p in entry.parameters if p.name in keys):
        if parameter.kind is Kind.PATTERN:
            keys[parameter.name] = read_pattern([keys[parameter.name]], None)
        elif parameter.kind is Kind.TERMS:
            keys[parameter.name] = list(keys[parameter.name])
    if "formulas" in keys:
        keys["formula"] = list(keys.pop("formulas"))
    keys |= fit if entry.is_model else {"fit": fit} if fit else {}
    return {"data": data, "step": steps} if data else {}, {"function": entry.name, **keys}


@pytest.mark.parametrize("name", callable_operations())
def test_the_code_of_each_example_gives_its_result(name, from_command):
    line = callable_operations()[name].example
    line = re.sub(r"--draws \d+", "--draws 40", line)
    plan, source = study(*question_of(line))
    result, python, _ = answered(plan, source)
    assert_frame_equal(tidy(from_python(python)), tidy(result))
    assert_frame_equal(tidy(from_command(command_line(plan))), tidy(result))


ASSOCIATION = {"outcome": "sbp", "exposure": "sex", "adjust": ["age", "ns(bmi, 2)"]}


@pytest.mark.parametrize(
    ("top", "flags"),
    [
        ('design = "cohort"\n[read]\nskip = [3]\nna = ["?", -9]', '--skip 3, --na "?" --na -9'),
        (SURVEY, '--survey "w; strata=sex; psu=clinic"'),
        (
            '[impute]\nm = 2\ncolumns = ["bmi", "age", "sbp", "sex"]\nshift = { bmi = 2 }',
            "shift=bmi:2",
        ),
        (
            '[match]\nformula = "sex ~ age"\nevent = "male"\nexact = ["smoking"]\ncaliper = inf',
            "caliper=inf",
        ),
        ("[sample]\nn = 200\nseed = 4", "--sample 200 --seed 4"),
    ],
)
def test_the_command_of_an_outcome_and_an_exposure(top, flags, from_command):
    plan, source = study(top, ASSOCIATION)
    line = command_line(plan)
    assert flags in line
    assert_frame_equal(from_command(line).tidy(), studies.answered(source, plan.request).tidy())


def test_reshaping_is_typed(from_command):
    plan, source = study(LONG, {"function": "lm", "formula": "bp ~ visit", "cluster": "id"})
    assert_frame_equal(from_command(command_line(plan)).tidy(), answered(plan, source)[0].tidy())


@pytest.mark.parametrize(
    ("top", "question", "cause"),
    [
        ("", ASSOCIATION | {"sensitivity": {"Old": {"subset": "age > 60"}}}, "sensitivity"),
        ("[sample]\nn = 9\nseed = 1\nreplace = true", ASSOCIATION, "step sample"),
        ("", {"function": "kappa", "formula": HIGH, "order": ["a, b", "c"]}, "order"),
    ],
)
def test_what_no_flag_can_say_needs_the_study_file(top, question, cause):
    comment, line = command_line(study(top, question)[0]).split("\n")
    assert re.fullmatch(f"# .*{cause}.*", comment)
    assert line.startswith("farr run study.toml")


@pytest.mark.parametrize("others", [[], [ASSOCIATION]])
def test_a_document_ends_with_the_code_of_its_calls(others, folder):
    calls = [
        {"function": "t_test", "formula": "sbp ~ sex", "subset": 'id != "P0012"'},
        {"function": "validate", "formula": "died ~ age", "new": "my data.csv"},
    ]
    content = {"version": 1, "data": "my data.csv", **tomllib.loads(STEPS)}
    Path("study.toml").write_text(plan_in(content | {"question": calls + others})[0].text())
    report = farr.run("study.toml")
    page = report.html()
    assert page.count("To reproduce it") == 1
    assert "t.test(y ~ x, rows)" in page
    assert not re.search(r"P0\d\d\d", report.python_code + report.r_code)
    assert str(folder) not in page
    assert f"{NO_R} that gives the same numbers as validate" in report.r_code
    python = re.sub(r"report\.save.*", "", report.python_code)
    assert from_python(python).tidy().height
