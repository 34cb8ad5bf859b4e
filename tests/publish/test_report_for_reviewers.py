"""What a STROBE or CONSORT reviewer looks for in a report's manuscript."""

import numpy as np
import polars as pl
import pytest
from test_report import no_pictures  # noqa: F401
from test_report_designs import DATA, DEATH, manuscript, table

import farr
from farr.data.vocabulary import Vocabulary
from farr.formula.parser import parse_expression
from farr.publish.text.designs.exclusions import condition_in_words

pytestmark = pytest.mark.usefixtures("no_pictures", "quiet")


def test_nested_models_give_one_true_account_of_those_left_out():
    report = farr.report(DATA, "sbp", "sex", models={"A": ["age"], "B": ["age", "bmi"]})
    notes = " ".join(table(report, "association").footnotes)
    assert notes.count("The analysis used") == 1
    assert f"leaving out {DATA['bmi'].null_count()} with no value for bmi." in notes


@pytest.mark.parametrize("exposure", ["q", "quantile_groups(bmi, 4)", "bmi"])
def test_the_cut_points_of_quartiles_are_stated(exposure):
    data = farr.derive(DATA, **{"bmi" if exposure == "bmi" else "q": "quantile_groups(bmi, 4)"})
    report = farr.report(farr.keep(data, "age < 60"), "sbp", exposure, units={"bmi": "kg/m²"})
    bmi = DATA.filter(pl.col("age") < 60)["bmi"].drop_nulls()
    a, b, c = np.quantile(bmi, [0.25, 0.5, 0.75], method="lower")
    assert f"bmi were cut at {a:g}, {b:g} and {c:g} kg/m²" in report.methods


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("SEX == 2 & AGE <= 70", "sex = women and age ≤ 70 years"),
        ("SEX > 1", "sex > 1"),
        ("!ill & (is.na(AGE) | SEX != 1)", "ill = no and (no value for age or sex ≠ men)"),
        ('site %in% c("a", "b")', "site = a or b"),
        ("!is.na(AGE)", "a value for age"),
        ("!(AGE > 3)", "!(AGE > 3)"),
        ("log(AGE) > SEX", "log(AGE) > SEX"),
    ],
)
def test_conditions_are_said_in_words(condition, said):
    labels = {"SEX": ("sex", {1: "men", 2: "women"}), "AGE": "age"}
    words = Vocabulary().updated(labels, {"AGE": "years"})
    assert condition_in_words(parse_expression(condition), words) == said


def test_no_condition_is_code_in_the_manuscript():
    report = farr.report(
        farr.keep(DATA, "!is.na(bmi)"), "sbp", "age", subset='sex == "male"',
        sensitivity={"Alive": {"subset": "died == 0"}},
    )  # fmt: skip
    text = manuscript(report)
    assert "criterion “a value for bmi”" in text
    assert "limited to those with sex = male." in text
    assert "died = 0" in text
    assert "==" not in text


def test_rates_have_rs_exact_intervals():
    data = {"years": [50.0] * 40, "died": [1] * 10 + [0] * 10 + [1] * 3 + [0] * 17}
    data["arm"] = ["a"] * 20 + ["b"] * 20
    rates = table(farr.report(data, DEATH, "arm", design="cohort"), "rates")
    # poisson.test(10) and poisson.test(3)
    assert [row.cells[-1] for row in rates.rows] == ["10.0 (4.8 to 18.4)", "3.0 (0.619 to 8.8)"]


def test_clustered_rates_have_no_poisson_interval():
    data = DATA.with_columns(site=pl.int_range(pl.len()) % 40)
    report = farr.report(data, DEATH, "sex", design="cohort", cluster="site")
    assert "CI" not in table(report, "rates").headings[-1]


@pytest.mark.parametrize("visits", [1, 2])
def test_a_trial_counts_its_losses_by_arm(visits):
    change = pl.col("id") % 21 - 10
    data = pl.concat([DATA.with_columns(pl.col("sbp") + i * change) for i in range(visits)])
    report = farr.report(data, "sbp", "treatment", "bmi", design="trial", id="id")
    for (arm,), rows in DATA.partition_by("treatment", as_dict=True).items():
        assert f"{rows['bmi'].null_count()} of {rows.height} (treatment: {arm})" in manuscript(
            report
        )


def test_people_with_one_row_each_are_counted_once():
    data = pl.concat([DATA.with_columns(visit=visit) for visit in (1, 2)])
    data = farr.keep(data, {"Baseline": "visit == 1", "Under 70": "age < 70"})
    text, old = manuscript(farr.report(data, "sbp", "age", id="id")), (DATA["age"] >= 70).sum()
    assert f"and {old} participants for not meeting the criterion “Under 70”." in text
    assert f"That left {600 - old} participants." in text


def test_a_trial_gives_a_measured_outcome_in_each_arm():
    report = farr.report(DATA, "sbp", "treatment", "bmi", design="trial")
    arms = DATA.drop_nulls("bmi").sort("treatment").partition_by("treatment")
    means = [f"{arm['sbp'].mean():.1f} ({arm['sbp'].std():.1f})" for arm in arms]
    assert list(table(report, "in each arm").rows[0].cells[1:3]) == means


def test_a_matched_study_counts_the_sets_that_contribute():
    data = DATA.with_columns(set=pl.int_range(pl.len()) // 4)
    report = farr.report(data, "diabetes", "sex", ["age", "strata(set)"], design="case_control")
    mixed = (data.group_by("set").agg(kinds=pl.col("diabetes").n_unique())["kinds"] == 2).sum()
    assert f"Of 150 sets, {mixed} had both a case and a control" in report.methods
    assert "Crude estimates used the same participants and matched sets" in report.methods


def test_a_condition_as_outcome_or_exposure_takes_its_columns_labels():
    labels = {"sbp": "systolic pressure", "bmi": "body mass index"}
    report = farr.report(DATA, "sbp >= 140", "bmi >= 30", labels=labels, units={"sbp": "mmHg"})
    assert "body mass index ≥ 30 with systolic pressure ≥ 140 mmHg" in report.methods
    assert not {"sbp", "bmi", ">="} & set(manuscript(report).lower().split())


def test_a_trial_with_exclusions_and_no_losses_says_nothing_of_losses():
    report = farr.report(farr.keep(DATA, "age < 70"), "sbp", "treatment", design="trial")
    assert "we excluded" in manuscript(report)
    assert "not analysed" not in manuscript(report)


def test_the_hazards_that_are_least_proportional_are_among_those_drawn():
    rng = np.random.default_rng(1)
    data = {f"x{i}": rng.normal(size=400) for i in range(7)} | {"last": np.arange(400) % 2}
    data |= {"t": rng.weibull(np.where(data["last"], 3, 0.7)), "died": np.ones(400)}
    drawn = farr.plot(farr.cox("Surv(t, died) ~ .", data), "diagnostics")
    assert "log hazard ratio: last" in [
        " ".join(a.get_ylabel().lower().split()) for a in drawn.axes
    ]


def test_the_cut_points_of_a_subset_are_its_own():
    report = farr.report(DATA, "sbp", "quantile_groups(bmi, 2)", subset="age < 60")
    assert f"were cut at {DATA.filter(pl.col('age') < 60)['bmi'].median():g}," in report.methods


def test_cut_points_of_imputed_values_say_whose_they_are():
    data = farr.impute(DATA, ["bmi", "sbp", "age"], m=2)
    assert (
        "in the first imputed set," in farr.report(data, "sbp", "quantile_groups(bmi, 2)").methods
    )
