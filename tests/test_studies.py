"""What got in the way of whole studies, in the library and at a shell. The data is simulated."""

import re
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import farr
from farr.cli.main import app
from farr.core.errors import quietly
from farr.data.files.opening import File
from farr.engine.rows import Rows

COHORT = "example:cohort"


def run(line):
    return CliRunner().invoke(app, shlex.split(line))


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize("subset", [None, "age > 50", "bmi > 22"])
@pytest.mark.parametrize("formula", [None, "sbp ~ age + ns(bmi, 3)", "log(sbp) ~ age * log(bmi)"])
def test_a_refit_accounts_for_its_rows_as_the_original_did(formula, subset):
    fit = farr.lm("sbp ~ age + bmi", COHORT, subset=subset)
    again = fit.refit(formula)
    assert again.rows[:3] == fit.rows[:3]
    assert np.array_equal(again.row_index, fit.row_index)


@pytest.mark.parametrize("subset", [None, "age > 50", np.arange(2000) % 3 > 0])
@pytest.mark.parametrize("term", ["bmi", "ns(bmi, 3)", "cut(bmi, c(20, 25, 30))", "I(bmi > 25)"])
@pytest.mark.parametrize("formula", ["sbp ~ age", "sbp ~ ifelse(is.na(bmi), 25, bmi)"])
def test_a_refit_never_gains_rows(formula, term, subset):
    with quietly():  # cut() warns of the rows beyond its breaks
        fit = farr.lm(f"sbp ~ age + {term}", COHORT, subset=subset)
    assert np.array_equal(fit.refit(formula).row_index, fit.row_index)


@pytest.mark.parametrize(
    ("formula", "subset"),
    [("sbp ~ age + ns(bmi, 3)", None), ("sbp ~ age", "age > 50"), ("sbp ~ age", "bmi > 0")],
)
def test_the_code_in_the_report_of_a_refit_reproduces_it(formula, subset):
    fit = farr.lm("sbp ~ age + bmi", COHORT, subset=subset).refit(formula)
    names = {}
    exec(farr.report(fit).python_code.split("report =")[0], names)
    assert names["fit"].rows[:3] == fit.rows[:3]
    assert dict(names["fit"].coef) == pytest.approx(dict(fit.coef), rel=1e-12)


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ('glm "sex ~ age"', "with --event male or --event female."),
        (
            "ordinal \"ifelse(age > 70, 'old', ifelse(age > 50, 'middle', 'young')) ~ sex\"",
            "rearranging --order ",
        ),
        ('anova "sbp ~ age" "sbp ~ age + bmi"', "--subset '!is.na(bmi)'"),
        ('t-test "sbp ~ smoking"', "use farr oneway-test"),
        ('lm "sbp ~ age" --plot p.png --plot-kind pie', "--plot-kind can be"),
        ('means "sbp ~ age" DATA age', "--at age=low,high"),
        ('marginal "sbp ~ age" DATA age', "--values 50,70"),
        ('lm "sbp ~ age + bmi" --check', "--cluster id"),
        ('lm "sbp ~ age + bmi" --check', 'Try: the formula "sbp ~ ns(age, 3) + bmi"'),
        ('check "sbp ~ age + bmi" --explain --format csv', "the formula"),
    ],
)
def test_the_command_line_says_what_to_type(line, wanted):
    said = flat(run(line.replace("DATA", COHORT) if "DATA" in line else f"{line} {COHORT}").output)
    assert wanted in said
    assert not re.search(r"""fit\.refit|\w=["{\[]""", said)


def test_the_remedy_for_an_outlier_can_be_typed():
    line = 'lm "BP ~ Age" example:bp_age'
    remedy = re.search(r"Try: (--without \S+)", run(f"{line} --check").output)[1]
    fit = farr.lm("BP ~ Age", "example:bp_age")
    (call,) = (found.remedy for found in farr.check(fit).findings if found.check == "influence")
    table = pl.read_csv(run(f"{line} {remedy} --format csv").stdout.encode())
    assert table["estimate"].to_list() == pytest.approx(list(eval(call).coef.values()))


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("ph-test", "--family"),
        ("po-test", "--firth"),
        ("predict", "--explain"),
        ("anova", "--plot"),
        ("chisq-test", "--plot"),
        ("multinomial", "--offset"),
        ("cross-validate", "--order"),
    ],
)
def test_a_command_does_not_offer_what_it_would_refuse(command, option):
    shown = run(f"{command} --help")
    assert shown.exit_code == 0
    assert option not in shown.output


def test_help_groups_every_command_and_loads_no_numerical_library():
    code = (
        "import sys; from farr.cli.main import app; app(['--help'], standalone_mode=False);"
        "sys.exit(bool({'numpy', 'polars', 'scipy'} & set(sys.modules)))"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Fit a model:" in shown.stdout
    assert [name for name in app.commands if f"\n  {name} " not in shown.stdout] == []


def test_sentences_and_tables_hold_no_value_for_each_row(monkeypatch):
    fits = [
        farr.glm("died ~ sex", COHORT, "poisson", subset=np.isin(np.arange(2000), out, invert=True))
        for out in ([1, 4], [1, 4], [2, 3])
    ]
    monkeypatch.delattr(Rows, "collect")
    assert "(risk ratio " in farr.explain(fits[0])
    for other, columns_of_counts in zip(fits[1:], (1, 2), strict=True):
        headings = farr.regression_table(fits[0], other).headings
        assert sum(heading in ("n", "Events/N (%)") for heading in headings) == columns_of_counts


def test_a_curve_has_one_reference_and_a_count():
    fit = farr.glm("diabetes ~ ns(bmi, 3) + age", COHORT)
    heading, reference = farr.regression_table(fit, exposure="bmi").rows[:2]
    assert "/1,944" in heading.cells[1]
    assert f"against {reference.cells[0]} (" in farr.plot(fit, "dose_response", x="bmi").caption


@pytest.mark.parametrize(
    "options",
    [
        "--explain --plot p.png --plot-kind roc --format csv",
        "--explain --exposure nothing --plot p.png -o out.txt",
        "--explain --plot p.gif -o out.txt",
        "--plot p.png -o nowhere/out.txt",
        "--plot nowhere/p.png -o out.txt",
        "--exposure age",
    ],
)
def test_a_failure_leaves_no_partial_output(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(f'lm "sbp ~ age" {COHORT} {options}')
    assert result.exit_code == 2
    assert result.output.startswith("Error: ")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("lm sbp~age {} --subset age>50 --subset=bmi>25", "with & between"),
        ("report {} --outcome sbp --exposure sex --adjust age --adjust bmi -o r.html", "commas"),
        ("describe {} --by sex --by site", "with commas between the items"),
    ],
)
def test_a_repeated_option_is_not_dropped(run, arguments, remedy):
    result = run(*arguments.format("example:cohort").split())
    assert result.exit_code == 2
    assert remedy in result.stderr


def test_lists_on_the_command_line_take_commas(run):
    words = ["--unit", "age=years,bmi=kg/m2", "--label", "age=age, in full"]
    said = run("lm", "sbp ~ age + bmi", "example:cohort", "--explain", *words).stdout
    assert "additional year of age, in full was" in " ".join(said.split())
    assert "kg/m2 of bmi" in " ".join(said.split())
    groups = run("subgroups", "sbp ~ age", "example:cohort", "age", "--by", "sex,site").stdout
    assert groups.count("Interaction with") == 2


@pytest.mark.parametrize("outcome", ["died", "diabetes"])
def test_every_command_takes_two_values_for_a_logistic_model(run, outcome):
    arguments = ["marginal", f"{outcome} ~ sex + age", "example:cohort", "sex"]
    assert run(*arguments).stdout == run(*arguments, "--family", "binomial").stdout != ""


def test_a_linear_model_of_0_and_1_says_so():
    assert "compares proportions" in str(farr.marginal(farr.lm("died ~ sex", COHORT), "sex"))
    assert "compares proportions" not in str(farr.lm("admissions ~ sex", COHORT))


def test_poisson_regression_of_0_and_1_gives_risk_ratios():
    fit = farr.glm("died ~ sex", COHORT, "poisson")
    assert (fit.measure, fit.robust) == ("risk ratio", "robust (HC0)")
    interval = fit.tidy(exponentiate=True)["conf_low", "conf_high"].row(1)
    assert interval == pytest.approx(farr.risk_ratio("died ~ sex", COHORT).conf_int)
    assert farr.glm("died ~ sex", COHORT, "poisson", vcov="model").robust is None
    expected = farr.risk_ratio("died ~ sex", COHORT).estimate
    assert np.exp(fit.coef["sexmale"]) == pytest.approx(expected)
    rates = farr.glm("died ~ sex", COHORT, "poisson", offset="log(years)")
    assert rates.measure == farr.glm("admissions ~ sex", COHORT, "poisson").measure == "rate ratio"
    assert "Offset: log(years)." in " ".join(farr.regression_table(rates).footnotes)


def test_the_change_on_adjustment_is_the_same_in_any_unit():
    results = [
        farr.confounding(farr.glm(f"died ~ {term} + age", COHORT), "sbp")
        for term in ("sbp", "I(sbp/100)")
    ]
    first, second = (result.tidy(exponentiate=True)["change_percent"][0] for result in results)
    assert first == pytest.approx(second)
    assert all(str(result).count(f"{first:+.1f}%") == 2 for result in results)


def test_a_wald_test_takes_a_column_for_its_terms():
    fit = farr.lm("sbp ~ ns(age, 3) + factor(died) * sex", COHORT)
    for column, term in (("age", "ns(age, 3)"), ("died", "factor(died)")):
        assert farr.wald_test(fit, column).p_value == farr.wald_test(fit, term).p_value


@pytest.mark.parametrize(
    "call",
    [
        lambda **given: farr.lm("sbp ~ age", COHORT, **given),
        lambda **given: farr.t_test("sbp ~ sex", COHORT, **given),
        lambda **given: farr.describe(COHORT, **given),
        lambda **given: farr.kaplan_meier("Surv(years, died) ~ 1", COHORT, **given),
    ],
)
def test_a_misspelt_level_that_leaves_no_rows_is_named(call):
    with pytest.raises(farr.FarrError, match="Did you mean north"):
        call(subset="site == 'North'")


def test_a_report_names_the_option_at_fault():
    with pytest.raises(farr.FarrError, match="relevel"):
        farr.report(COHORT, "died", "site", reference="north")
    with pytest.raises(farr.FarrError, match="subgroups of by"):
        farr.report(COHORT, "died", "ns(age, 3)", by="sex")


def test_a_time_that_is_computed_takes_a_label():
    data = farr.labelled(COHORT, {"years * 12": "follow-up"}, units={"years * 12": "months"})
    curves = farr.kaplan_meier("Surv(years * 12, died) ~ 1", data)
    assert "follow-up (months)" in [axes.get_xlabel() for axes in farr.plot(curves).axes]
    for misspelt in ("years*12", "years / 12"):  # these would match nothing
        with pytest.raises(farr.FarrError, match="no such column"):
            farr.labelled(COHORT, {misspelt: "follow-up"})


def test_a_crude_hazard_ratio_leaves_out_the_strata():
    outcome = "Surv(years, died) ~ treatment"
    fit = farr.cox(f"{outcome} + bmi + strata(cut(age, 4))", COHORT)
    crude, stratified, adjusted = (
        farr.cox(outcome + rest, COHORT, subset="!is.na(bmi)").coef["treatmentdrug"]
        for rest in ("", " + strata(cut(age, 4))", " + bmi")
    )
    result = farr.confounding(fit, "treatment")
    assert result.tidy()["crude"][0] == pytest.approx(crude)
    assert result.covariates.row(1)[2:] == pytest.approx((stratified, adjusted))
    table = farr.regression_table(fit.refit(f"{outcome} + strata(cut(age, 4))"), crude=True)
    assert table.rows[-1].cells[2].startswith(f"{np.exp(crude):.2f} (")


def test_there_is_no_hazard_ratio_between_strata():
    fit = farr.cox("Surv(years, died) ~ age:sex + strata(sex)", COHORT)
    banded = farr.cox("Surv(years, died) ~ age + strata(age > 60)", COHORT)
    for ask in (
        lambda: farr.contrast(fit, {"sex": "male"}, {"sex": "female"}),
        lambda: farr.means(fit, "sex"),
        lambda: farr.explain(fit, "sex"),
        lambda: farr.contrast(banded, {"age": 70}, {"age": 50}),
        lambda: farr.dose_response(banded, "age"),
    ):
        with pytest.raises(farr.FarrError, match="different strata"):
            ask()
    within = farr.contrast(banded, {"age": 75}, {"age": 65})
    assert within.estimate == pytest.approx(10 * banded.coef["age"])
    by_sex = farr.contrast(fit, {"age": 51}, {"age": 50}, at={"sex": "male"})
    assert by_sex.estimate == pytest.approx(fit.coef["age:sexmale"])
    assert farr.regression_table(fit).tidy().height == 2
    assert "compared with" not in str(farr.explain(fit))
    assert "additional" in farr.report(banded).answer + farr.report(fit).answer


def test_one_subgroup_with_events_has_no_test_of_interaction():
    fit = farr.cox("Surv(years, died) ~ treatment", COHORT)
    with pytest.warns(farr.FarrWarning, match="cannot be estimated"):
        result = farr.subgroups(fit, "treatment", by="died == 0 & age < 50")
    assert result.tidy()["p_interaction"].is_nan().all()


@pytest.mark.usefixtures("quiet")
def test_what_robust_errors_do_not_cover_is_said():
    counts = farr.read(COHORT).group_by("died", "sex", maintain_order=True).len()
    fit = farr.glm("died ~ sex", counts, weights="len", vcov="HC0")
    assert "one sampled person" in " ".join(fit.notes)
    study = farr.report(COHORT, "Surv(years, died)", "sex", cluster="site")
    assert "with no allowance for clusters" in study.methods


def test_an_error_echoes_the_formula_as_typed(run):
    formula = "Surv(years, died, type='left') ~ age"
    assert formula in run("cox", formula, "example:cohort").stderr


@pytest.mark.parametrize(("outcome", "family"), [("sbp", "lm"), ("diabetes", "binomial")])
def test_choosing_the_family_does_not_read_the_file_again(
    run, tmp_path, monkeypatch, outcome, family
):
    farr.read(COHORT).write_csv(path := tmp_path / "cohort.csv")
    loads, load = [], File.load
    monkeypatch.setattr(File, "load", lambda file, names: loads.append(names) or load(file, names))
    options = ["--subset", "bmi > 20", "--cluster", "id", "--label", "sex=gender", "--explain"]
    arguments = ["marginal", f"{outcome} ~ sex + age", path, "sex", *options]
    chosen = run(*arguments).stdout
    assert len(loads) == 1
    assert "Gender" in chosen
    assert chosen == run(*arguments, "--family", family).stdout
