"""Validation and decision curves: what R's stored cases do not show."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import farr

pytestmark = pytest.mark.usefixtures("quiet")

COHORT = farr.example("cohort", rows=600).with_columns(
    cause=pl.col("died") * (1 + (pl.col("care") == "nursing")),
    risk=pl.col("age") / 200,
    count=pl.int_range(pl.len()) % 3,
)
OLD, NEW = COHORT.head(300), COHORT.tail(300)
LOGISTIC = farr.glm("died ~ age + smoking", OLD)
COX = farr.cox("Surv(years, died) ~ age + smoking", OLD)
LINEAR = farr.lm("sbp ~ age + bmi", OLD)
PUBLISHED = {
    "risk": ("died ~ risk", {}),
    "timed": ("Surv(years, died) ~ risk", {"horizon": 4}),
    "competing": ("Surv(years, cause) ~ risk", {"horizon": 4, "event": 1, "censored": 0}),
}


def same(first, second, tolerance=1e-7):
    assert_frame_equal(first.tidy(), second.tidy(), rel_tol=tolerance)


@pytest.mark.parametrize("kind", PUBLISHED)
@pytest.mark.parametrize("function", [farr.validate, farr.decision_curve])
def test_the_order_of_rows_does_not_matter(function, kind):
    formula, options = PUBLISHED[kind]
    shuffled = COHORT.sample(fraction=1, shuffle=True, seed=1)
    same(function(formula, COHORT, **options), function(formula, shuffled, **options))


@pytest.mark.parametrize("kind", ["risk", "timed"])
def test_whole_weights_are_repeated_rows(kind):
    formula, options = PUBLISHED[kind]
    data = COHORT.drop("id").with_columns(pl.col("years") + pl.int_range(pl.len()) / 1e5)
    repeated = data[np.repeat(np.arange(len(data)), data["count"])]
    found = farr.validate(formula, data, weights="count", **options)
    expected = farr.validate(formula, repeated, **options)
    # Efron's method takes a repeated row for several tied events, and a weighted one for one.
    exact = pl.col("measure") != ("calibration_slope" if options else "")
    assert_frame_equal(found.tidy().filter(exact), expected.tidy().filter(exact), rel_tol=1e-7)
    assert found.calibration_slope == pytest.approx(expected.calibration_slope, rel=0.01)
    assert_frame_equal(found.groups.drop("rows"), expected.groups.drop("rows"), rel_tol=1e-7)


def test_counts_of_events_are_people():
    grouped = COHORT.group_by("risk").agg(yes=pl.sum("died"), no=(1 - pl.col("died")).sum())
    same(farr.validate("cbind(yes, no) ~ risk", grouped), farr.validate("died ~ risk", COHORT))


def test_the_unit_of_time_does_not_matter():
    found = farr.validate("Surv(years * 365.25, died) ~ risk", COHORT, horizon=4 * 365.25)
    same(found, farr.validate("Surv(years, died) ~ risk", COHORT, horizon=4))


def test_without_censoring_a_horizon_gives_the_binary_figures():
    followed = COHORT.filter((pl.col("died") == 1) | (pl.col("years") >= 4))
    timed = farr.validate("Surv(years, died) ~ risk", followed, horizon=4)
    binary = farr.validate("I(died == 1 & years <= 4) ~ risk", followed)
    for name in ("auc", "brier", "observed_expected"):
        assert getattr(timed, name) == pytest.approx(getattr(binary, name))
    assert_frame_equal(timed.groups, binary.groups)


def test_a_fit_is_judged_by_what_it_predicts():
    gray = farr.fine_gray("Surv(years, cause) ~ age + strata(sex)", OLD, event=1)
    risks = NEW.with_columns(risk=gray.predict(NEW, times=4)["estimate"])
    formula, options = PUBLISHED["competing"]
    same(farr.validate(gray, NEW, horizon=4), farr.validate(formula, risks, **options))
    means = NEW.with_columns(mean=LINEAR.predict(NEW)["estimate"])
    same(farr.validate(LINEAR, NEW), farr.validate("sbp ~ mean", means))
    same(farr.validate(pickle.loads(pickle.dumps(LOGISTIC)), NEW), farr.validate(LOGISTIC, NEW))


@pytest.mark.parametrize("model", ["glm", "cox"])
def test_a_pooled_fit_is_judged_in_new_rows_only(model):
    data = farr.impute(OLD, ["died", "years", "age", "bmi"], m=2, seed=1)
    outcome, horizon = ("died", None) if model == "glm" else ("Surv(years, died)", 4)
    fit = getattr(farr, model)(f"{outcome} ~ age + bmi", data)
    predicted = fit.predict(NEW, times=horizon)["estimate"].drop_nulls().to_numpy()
    found = farr.validate(fit, NEW, horizon=horizon).cohort.rows.predicted
    assert found == pytest.approx(1 - predicted if horizon else predicted, abs=2e-3)
    with pytest.raises(farr.FarrError, match="imputed with the help of their outcomes"):
        farr.validate(fit, horizon=horizon)


def test_new_rows_get_the_cut_points_of_the_old():
    derived = farr.derive(OLD, band="quantile_groups(age, 3)", decades="age / 10")
    older = NEW.filter(pl.col("age") > 55)
    expected = farr.validate(farr.glm("died ~ quantile_groups(age, 3) + I(age / 10)", OLD), older)
    fit = farr.glm("died ~ band + decades", derived)
    same(farr.validate(fit, older), expected)
    same(farr.validate(fit, farr.derive(older, band="quantile_groups(age, 3)")), expected)


def test_a_derived_column_is_learned_in_each_draw_as_a_term_is():
    fit = farr.glm("died ~ older", farr.derive(OLD, older="age > median(age)"))
    expected = farr.validate(farr.glm("died ~ I(age > median(age))", OLD), draws=10)
    same(farr.validate(fit, draws=10), expected)


def test_people_are_drawn_whole():
    twice = pl.concat([OLD, OLD])
    found = farr.validate(farr.glm("died ~ age + smoking", twice), draws=25)
    same(found, farr.validate(LOGISTIC, draws=25), 1e-6)
    assert "300 clusters of id" in str(found)
    in_new = farr.validate(LOGISTIC, pl.concat([NEW, NEW])).tidy()["std_error"]
    assert in_new.to_numpy() == pytest.approx(farr.validate(LOGISTIC, NEW).tidy()["std_error"], 0.1)


def test_a_mixed_model_predicts_for_new_groups():
    data = COHORT.with_columns(ward=pl.int_range(pl.len()) // 10)
    fit = farr.lm("sbp ~ age + (1 | ward)", data.head(300))
    assert farr.validate(fit, data.tail(300)).cohort.cluster == "ward"
    assert farr.validate(fit, draws=3).optimism.units == 30


def test_the_bootstrap_sees_through_noise():
    noise = np.random.default_rng(1).normal(size=(200, 15))
    data = pl.DataFrame(noise).with_columns(y=pl.int_range(200) % 2)
    found = farr.validate(farr.glm("y ~ .", data), draws=40)
    auc = found.tidy().row(0, named=True)
    assert auc["apparent"] > 0.6
    assert auc["conf_low"] < 0.5 < auc["conf_high"]
    assert "too extreme" in farr.explain(found)
    assert found.groups["observed"].std() < found.groups["predicted"].std()


def test_a_poisson_model_of_risks_gives_none_above_one():
    found = farr.validate(
        farr.glm("died ~ age", OLD, "poisson"), NEW.with_columns(pl.col("age") + 30)
    )
    assert found.cohort.rows.predicted.max() == 1
    assert 0.5 < found.auc < 1


def test_one_new_cluster_is_judged_by_its_rows():
    fit = farr.glm("died ~ age + smoking", OLD, cluster="count")
    same(farr.validate(fit, NEW.with_columns(count=1)), farr.validate(LOGISTIC, NEW))


def test_rows_that_are_left_out_are_counted():
    found = farr.validate(LINEAR, NEW)
    assert found.cohort.row_counts.missing == {"bmi": NEW["bmi"].null_count()}
    assert "dropped for missing values (bmi" in str(found)
    months = farr.validate(LINEAR, NEW.with_columns(pl.col("age") * 12))
    assert "Check its units" in months.notes[0]


def test_draws_that_lose_a_level_are_counted():
    data = OLD.with_columns(kind=pl.Series(["rare"] * 2 + ["a", "b"] * 149))
    found = farr.validate(farr.lm("sbp ~ age + kind", data), draws=30)
    assert found.optimism.failed > 0
    assert found.optimism.draws + found.optimism.failed == 30
    assert "draws failed" in found.notes[0]


def test_equal_or_certain_risks_give_what_can_be_known():
    equal = farr.validate("died ~ risk", COHORT.with_columns(risk=0.25))
    assert equal.auc == 0.5
    assert np.isnan(equal.calibration_slope)
    assert len(equal.groups) == 1
    assert farr.plot(equal).caption
    certain = farr.validate("died ~ I(risk * (age > 45))", COHORT)
    assert "predicted risk of 0 or 1" in certain.notes[0]
    assert not hasattr(certain, "rmse")


def _died(values):
    return NEW.with_columns(died=values)


CAUSE_SPECIFIC = farr.cox("Surv(years, cause) ~ age", OLD, event=1, censored=0)
BAD = {
    "has 2, but in the model's it has 0 and 1": (LOGISTIC, _died(pl.col("died") + 1), {}),
    "died has 2": (COX, _died(pl.col("cause")), {"horizon": 4}),
    "needs the outcome too": (LOGISTIC, NEW.drop("died"), {}),
    "no column age": (LOGISTIC, NEW.drop("age"), {}),
    "999": (LOGISTIC, NEW.with_columns(NEW["age"].clone().scatter(0, 999)), {}),
    "level pipe": (LOGISTIC, NEW.with_columns(smoking=pl.lit("pipe")), {}),
    "Nobody in these": (LOGISTIC, _died(0), {}),
    "no rows": (LOGISTIC, NEW.head(0), {}),
    "survey": (LOGISTIC, farr.survey(NEW, "age"), {}),
    "horizon= is for times": (LOGISTIC, NEW, {"horizon": 4}),
    "by what time": (COX, NEW, {}),
    "one time above 0": (COX, NEW, {"horizon": [1, 2]}),
    "earlier horizon": (COX, NEW, {"horizon": 99}),
    "stratum is not followed": (
        farr.cox("Surv(years, died) ~ age + strata(years > 2)", OLD),
        None,
        {"horizon": 4},
    ),
    "fine_gray": (CAUSE_SPECIFIC, NEW, {"horizon": 4}),
    "competing causes": ("Surv(years, cause == 1) ~ risk", NEW, {"horizon": 4}),
    "from time 0": ("Surv(years / 2, years, died) ~ risk", NEW, {"horizon": 4}),
    "from 0 to 1": ("died ~ age", NEW, {}),
    "two values": ("cause ~ risk", NEW, {}),
    "one column of numbers": ("died ~ risk + age", NEW, {}),
    "takes a fitted model": ("died ~ risk", None, {}),
    "Give it to the model": (LOGISTIC, NEW, {"cluster": "id"}),
    "draws must be": (LOGISTIC, None, {"draws": 1}),
    "must draw people": (farr.glm("died ~ age", OLD, weights="count + 1"), None, {}),
    "replaced age": (farr.glm("died ~ age", farr.derive(OLD, age="age / 10")), NEW, {}),
    "each draw": (farr.glm("I(sbp > median(sbp)) ~ age", OLD), None, {}),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_names_its_cause(cause):
    fit, new, options = BAD[cause]
    with pytest.raises(farr.FarrError, match=cause):
        farr.validate(fit, new, **options)


def test_a_decision_curve_needs_risks():
    with pytest.raises(farr.FarrError, match="For 10% write"):
        farr.decision_curve(LOGISTIC, thresholds=[10, 20])
    with pytest.raises(farr.FarrError, match="needs predicted risks"):
        farr.decision_curve(LINEAR)


def test_perfect_predictions_keep_all_the_benefit():
    found = farr.decision_curve("died ~ I(died + 0)", COHORT)
    assert found.tidy()["net_benefit"].to_numpy() == pytest.approx(COHORT["died"].mean())
    assert found.useful == [(0.01, 0.99)]


def test_sentences_and_plots_use_the_labels():
    words = {"labels": {"died": "death"}, "units": {"years": "years"}}
    for result in (farr.validate(COX, NEW, horizon=4), farr.decision_curve(COX, horizon=4)):
        assert "death by 4 years" in farr.explain(result, **words)
        assert "death by 4 years" in farr.plot(result, **words).caption
    assert "too low on average" in farr.explain(farr.validate("died ~ I(risk / 2)", COHORT))


@pytest.fixture
def files(tmp_path):
    OLD.write_csv(old := tmp_path / "old.csv")
    NEW.write_csv(new := tmp_path / "new.csv")
    return old, new


def test_the_command_reads_new_data_and_never_writes_over_it(run, files):
    old, new = files
    command, before = ["validate", "died ~ age + smoking", old, "--new", new], new.read_bytes()
    found = json.loads(run(*command, "--format", "json").stdout)["table"]
    assert found[0]["estimate"] == pytest.approx(farr.validate(LOGISTIC, NEW).auc)
    assert run(*command, "-o", new).exit_code == 2
    assert new.read_bytes() == before


def test_the_command_takes_published_risks(run, files):
    formula, options = PUBLISHED["competing"]
    command = ["validate", formula, files[1], "--as-given", "--horizon", 4, "--format", "json"]
    found = json.loads(run(*command, "--event", 1, "--censored", 0).stdout)["table"]
    assert found[0]["estimate"] == pytest.approx(farr.validate(formula, NEW, **options).concordance)
    assert "--family is for a model" in run(*command, "--family", "cox").stderr


def test_a_study_file_names_new_data_from_its_own_folder(files):
    (study := files[0].with_name("study.toml")).write_text(
        'version = 1\ndata = "old.csv"\n'
        '[[question]]\nfunction = "validate"\nformula = "died ~ age + smoking"\nnew = "new.csv"\n'
        '[[question]]\nfunction = "validate"\nformula = "died ~ risk"\nas_given = true\n'
    )
    answer = farr.run(study).answer
    assert farr.explain(farr.validate(LOGISTIC, NEW)).findings[1] in answer
    assert "given by risk" in answer


def test_new_data_has_the_first_files_codes_for_missing_values(run, files):
    old, new = files
    NEW.with_columns(NEW["age"].clone().scatter(0, 999)).write_csv(new)
    command = ["decision-curve", "died ~ age", old, "--new", new]
    assert "999" in run(*command).stderr
    assert "New rows: 299 used of 300" in run(*command, "--na", "age=999").stdout


@pytest.mark.parametrize(("fit", "horizon"), [(LOGISTIC, None), (COX, 4), (LINEAR, None)])
def test_a_models_own_rows_do_not_pass_for_new_ones(fit, horizon):
    for rows, is_own in ((OLD, True), (NEW, False)):
        notes = farr.validate(fit, rows, horizon=horizon).notes
        assert any("flatter" in note for note in notes) == is_own


def test_certain_risks_are_said_to_be_left_out_of_the_intercept():
    rows = NEW.with_columns(risk=pl.col("risk") * (pl.col("count") > 0))
    assert "slope and intercept leave out 100 rows" in farr.validate("died ~ risk", rows).notes[0]
