"""What a report estimates and says under each design, and for several questions."""

import re
import subprocess

import polars as pl
import pytest
from rscript import RSCRIPT
from test_report import no_pictures  # noqa: F401

import farr
from farr.publish.report.absolute_risks import number_needed
from farr.publish.report.document import Picture, Prose, Supplement

pytestmark = pytest.mark.usefixtures("no_pictures", "quiet")
DATA = farr.example("cohort", rows=600)
DEATH = "Surv(years, died)"


def manuscript(report):
    end = next(i for i, block in enumerate(report.blocks) if isinstance(block, Supplement))
    parts = (
        b.text if isinstance(b, Prose) else b.caption if isinstance(b, Picture) else str(b)
        for b in report.blocks[:end]
    )
    return " ".join(" ".join(parts).split())


def table(report, words):
    return next(table for table in report.tables if words in table.title)


def test_a_cohort_has_follow_up_and_risks_at_the_horizon():
    report = farr.report(DATA, DEATH, "sex", "age", design="cohort", horizon=4)
    text, time = manuscript(report), DATA["years"].sum()
    assert f"There were {DATA['died'].sum()} events in {time:,.0f} person-years" in text
    crude = farr.report(DATA, DEATH, "sex", design="cohort", horizon=4)
    for answer, risks in (
        (crude.answer, 1 - farr.kaplan_meier(f"{DEATH} ~ sex", DATA).at(4)["estimate"]),
        (report.answer, farr.marginal(report.fit, "sex", times=4).means.tidy()["estimate"]),
    ):
        assert f"by 4 years was {risks[1]:.1%} for sex = male and {risks[0]:.1%}" in answer
    assert "reverse Kaplan-Meier" in report.methods
    assert not re.search(r"led to|needed to treat|\brows?\b", text)


def test_days_are_summed_as_person_years():
    data = DATA.with_columns(t=pl.col("years") * 365.25)
    report = farr.report(data, "Surv(t, died)", "sex", design="cohort", units={"t": "days"})
    assert f"in {DATA['years'].sum():,.0f} person-years" in manuscript(report)


def test_a_trial_compares_each_arm_with_the_control_in_causal_words():
    data = DATA.with_columns(arm=pl.when(treatment="drug").then(1).otherwise(2))
    report = farr.report(
        data, "diabetes", ["arm", "age"], "bmi", design="trial", control="sugar",
        labels={"arm": {1: "pill", 2: "sugar"}},
    )  # fmt: skip
    assert "pill compared with sugar" in report.answer
    assert "effect of arm on diabetes" in report.methods
    assert "association of age with diabetes" in report.methods
    assert "number needed to treat" in report.answer


def test_a_trials_first_table_is_of_all_who_were_randomised():
    first = farr.report(DATA, "diabetes", "treatment", "bmi", design="trial").tables[0]
    assert DATA["bmi"].null_count()
    assert "600" in first.headings[1]
    assert "p" not in first.headings
    assert "iabetes" not in str(first)


def test_a_placebo_is_the_control_unless_another_is_named():
    data = DATA.with_columns(
        arm=pl.when(treatment="drug").then(pl.lit("active")).otherwise(pl.lit("placebo"))
    )
    report = farr.report(data, "sbp", "arm", "arm:sex + sex", design="trial")
    assert "active compared with placebo" in report.answer
    assert not report.fit.aliased


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ((-0.1, -0.15, -0.05), ("10", "fewer", "7 to 20")),
        ((0.1, 0.05, 0.15), ("10", "more", "7 to 20")),
        # The example of Altman (1998): NNTB 10 (NNTH 20 to infinity to NNTB 4).
        ((-0.1, -0.25, 0.05), ("10", "fewer", "4 for one fewer to infinity to 20 for one more")),
        ((0.0, -0.1, 0.1), None),
    ],
)
def test_the_number_needed_to_treat(figures, expected):
    row = dict(zip(("estimate", "conf_low", "conf_high"), figures, strict=True))
    assert number_needed(row) == expected


@pytest.mark.parametrize("exposure", ["smoking", "bmi"])
def test_a_case_control_study_has_no_risks_or_shares_of_cases(exposure):
    report = farr.report(DATA, "diabetes", exposure, "age", design="case_control")
    assert not re.search(r"risk|share|Events|probabilit", manuscript(report))
    assert [h.split()[0] for h in report.tables[0].headings[2:4]] == ["Cases", "Controls"]
    assert "Cases/controls" in table(report, "association").headings


def test_a_cross_sectional_study_has_prevalence_ratios():
    report = farr.report(DATA, "diabetes", "sex", design="cross_sectional", by="treatment")
    shares = DATA.group_by("sex").agg((pl.col("diabetes") == "yes").mean()).sort("sex")["diabetes"]
    assert report.tidy()["estimate"][-1] == pytest.approx(shares[1] / shares[0])
    assert report.fit.robust
    assert "prevalence ratio" in report.answer
    assert not re.search(r"risk|odds", manuscript(report))
    assert "could not be made" not in report.html()


def test_an_adjusted_prevalence_ratio_leaves_no_part_out():
    report = farr.report(DATA, "diabetes", "sex", "age", design="cross_sectional")
    assert "could not be made" not in report.html()


def test_grouped_data_has_the_same_prevalence_ratio():
    counts = DATA.group_by("sex", "diabetes").len("n")
    grouped = farr.report(counts, "diabetes", "sex", weights="n", design="cross_sectional")
    single = farr.report(DATA, "diabetes", "sex", design="cross_sectional")
    for name in ("estimate", "conf_low"):
        assert grouped.tidy()[name][-1] == pytest.approx(single.tidy()[name][-1], rel=1e-6)


def test_several_questions_share_one_first_table():
    report = farr.report(DATA, ["sbp", "diabetes"], ["sex", "smoking"], ["age", "sex"])
    assert sum("participants analysed" in t.title for t in report.tables) == 1
    assert all(word in str(report.tables[0]) for word in ("sbp", "Diabetes", "Smoking"))
    assert "not adjusted for making 4 analyses" in manuscript(report)
    alone = farr.report(DATA, "diabetes", "smoking", ["age", "sex"]).tidy()
    last = report.tidy().filter(analysis="Smoking and diabetes").drop("analysis")
    assert last.equals(alone)


def test_models_use_the_rows_of_the_last():
    models = {"Model 1": [], "Model 2": ["age"], "Model 3": ["age", "bmi"]}
    report = farr.report(DATA, "sbp", "sex", models=models)
    assert list(report.fits) == ["Model 3", "Model 1", "Model 2"]
    assert {fit.rows.used for fit in report.fits.values()} == {DATA["bmi"].count()}


def test_only_ordered_groups_have_a_trend():
    data = DATA.with_columns(
        dose=pl.col("smoking")
        .cast(str)
        .replace({"never": "low", "former": "medium", "current": "high"})
    )
    report = farr.report(data, "sbp", "dose")
    score = data.with_columns(pl.col("dose").replace_strict({"low": 0, "medium": 1, "high": 2}))
    expected = farr.lm("sbp ~ dose", score).tidy()["p_value"][1]
    assert report.tidy().filter(level="p for trend")["p_value"][0] == pytest.approx(expected)
    assert "trend" not in manuscript(farr.report(DATA, "sbp", "site"))


def test_a_sensitivity_analysis_is_the_report_that_it_describes():
    varied = {"Risk ratio": {"model": "log_binomial"}, "Men": {"subset": "sex == 'male'"}}
    report = farr.report(DATA, "diabetes", "treatment", "age", sensitivity=varied)
    figures = table(report, "Sensitivity").tidy()
    for row, options in zip(figures.to_dicts(), [{}, *varied.values()], strict=True):
        alone = farr.report(DATA, "diabetes", "treatment", "age", **options).tidy()
        assert row["conf_low"] == pytest.approx(alone["conf_low"][-1])
    assert figures["measure"].to_list() == ["odds ratio", "risk ratio", "odds ratio"]


def test_id_allows_for_repeated_rows_only_if_there_are_any():
    assert farr.report(DATA, "sbp", "sex", id="id").fit.robust is None
    twice = pl.concat([DATA, DATA.with_columns(pl.col("sbp") + pl.col("id") % 21 - 10)])
    assert farr.report(twice, "sbp", "sex", id="id").fit.formula == "sbp ~ sex + (1 | id)"
    assert "cluster" in farr.report(twice, "sbp", "sex", id="id", vcov="HC1").fit.robust


def test_overdispersed_counts_get_robust_errors_unless_poisson_is_asked_for():
    data = DATA.with_columns(n=pl.col("id") % 7 * (pl.col("id") % 5))
    chosen = farr.report(data, "n", "sex", offset="log(years)")
    assert chosen.fit.robust
    assert "overdispersion" not in farr.check(chosen.fit).concerns
    assert farr.report(data, "n", "sex", offset="log(years)", model="poisson").fit.robust is None


def test_a_subgroup_has_each_arms_events():
    fit = farr.glm("died ~ treatment + age", DATA)
    counts = farr.subgroups(fit, "treatment", "age >= 60").counts("age >= 60")
    older = DATA.filter(pl.col("age") >= 60, treatment="drug")
    assert counts["TRUE", "drug"][:2] == (len(older), older["died"].sum())


@pytest.mark.parametrize(
    ("outcome", "exposure", "options", "cause"),
    [
        ("sbp", "sex", {"design": "case_control"}, "says who is a case"),
        (DEATH, "sex", {"design": "case_control"}, "says who is a case"),
        ("died", "sex", {"design": "case_control", "model": "log_binomial"}, "not risk ratios"),
        (DEATH, "sex", {"design": "cross_sectional"}, "no follow-up"),
        ("sbp", "age", {"design": "trial"}, "randomised arm"),
        ("sbp", "sex", {"design": "rct"}, "design"),
        ("sbp", "treatment", {"control": "placebo"}, "control and drug"),
        ("died", "sex", {"horizon": 5}, "time to an event"),
        (DEATH, "sex", {"horizon": 50}, "nobody under follow-up"),
        (DEATH, "sex", {"horizon": "five"}, "above 0"),
        ("sbp", "sex", {"id": "patient"}, "patient"),
        ("sbp", "sex", {"models": {"A": ["bmi"], "B": ["age"]}}, "same rows"),
        ("sbp", "sex", {"models": {"A": ["age"]}, "adjust": "bmi"}, "leave out adjust"),
        ("sbp", "sex", {"models": [["age"]]}, "a name"),
        ("sbp", "sex", {"sensitivity": {"A": {"subst": "age > 1"}}}, "subset"),
        ("sbp", "sex", {"sensitivity": {"A": {"adjust": ["agee"]}}}, "'A' cannot be made"),
    ],
)
def test_what_does_not_suit_stops_with_the_cause(outcome, exposure, options, cause):
    with pytest.raises(farr.FarrError, match=cause):
        farr.report(DATA, outcome, exposure, **options)


REPRODUCED = {
    "cohort": {
        "outcome": DEATH,
        "exposure": "cut(bmi, c(0, 25, 30, Inf))",
        "design": "cohort",
        "horizon": 4,
        "models": {"Model 1": ["age"], "Model 2": ["ns(age, 2)", "sex"]},
        "sensitivity": {"Older": {"subset": "age > 55"}},
    },
    "trial": {
        "outcome": ["diabetes", "sbp"],
        "exposure": "treatment",
        "design": "trial",
        "control": "drug",
    },
    "survey": {
        "outcome": "diabetes",
        "exposure": "response",
        "adjust": "age",
        "design": "cross_sectional",
    },
}


@pytest.mark.parametrize("question", REPRODUCED)
def test_the_code_reproduces_every_model(question, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("cohort.csv")
    report, names = farr.report("cohort.csv", **REPRODUCED[question]), {}
    exec(report.python_code, names)
    assert names["fit"].formula in [fit.formula for fit in report.fits.values()]
    if not RSCRIPT:
        pytest.skip("no R")
    (tmp_path / "study.R").write_text(report.r_code, "utf-8")
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    printed = [float(n) for n in re.findall(r"-?\d+\.\d+(?:e-\d+)?", ran.stdout)]
    figures = [t.tidy() for t in report.tables if "Sensitivity" in t.title] + [report.tidy()]
    trends = report.tidy().filter(level="p for trend")["p_value"]
    for value in [*(v for f in figures for v in f["conf_low"].drop_nulls()), *trends]:
        assert any(value == pytest.approx(found, rel=1e-3) for found in printed), value


def test_the_code_withholds_an_identifier_in_a_sensitivity_analysis():
    data = DATA.with_columns(id=pl.format("PT{}X", "id"))
    report = farr.report(data, "sbp", "sex", sensitivity={"One fewer": {"subset": "id != 'PT17X'"}})
    assert "PT17X" not in report.html()
