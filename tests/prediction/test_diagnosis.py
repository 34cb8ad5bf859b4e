"""Markers, yes/no tests and their comparison: what must not matter, awkward data and bad input."""

import math
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import farr
from farr.core.messages import Option

random = np.random.default_rng(7)
ILL = random.random(240) < 0.4
D = pl.DataFrame(
    {
        "id": np.arange(240),
        "ill": ILL,
        "a": random.normal(ILL).round(1),
        "b": random.normal(0.6 * ILL),
        "n": random.integers(0, 4, 240),
        "left": np.arange(240) % 2 == 0,
    }
)
GRADES = ["low", "mid", "high"]
D = D.with_columns(grade=np.take(GRADES, np.digitize(D["a"], [0, 1])))
CALLS = {
    "roc": lambda data, **options: farr.roc("ill ~ a", data, thresholds=0.5, **options),
    "roc_test": lambda data, **options: farr.roc_test("ill ~ a + b", data, **options),
    "accuracy": lambda data, **options: farr.diagnostic_accuracy("ill ~ I(a > 0)", data, **options),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def figures(result):
    return result.tidy().select(pl.selectors.float()).to_numpy()


def remedies(call, *given, **options):
    with pytest.raises(farr.FarrError) as error:
        call(*given, **options)
    return error.value.message.remedies


@each_call
def test_the_order_of_rows_does_not_matter_and_weights_are_repeated_rows(call):
    repeated = D[np.repeat(np.arange(240), D["n"])].sample(fraction=1, shuffle=True, seed=1)
    assert_allclose(figures(call(D, weights="n")), figures(call(repeated, independent=True)))


@each_call
def test_repeated_people_stop_it_and_copies_add_nothing_once_they_are_clusters(call):
    twice = pl.concat([D, D])
    assert remedies(call, twice) == [Option("cluster", "id"), Option("independent", True)]
    assert_allclose(figures(call(twice, cluster="id")), figures(call(D)), rtol=0.01)
    assert_allclose(figures(call(twice, subset=np.arange(480) < 240)), figures(call(D)))


@each_call
def test_a_result_is_saved_printed_explained_and_drawn(call):
    found = pickle.loads(pickle.dumps(call(farr.labelled(D, {"ill": "sepsis"}))))
    assert "Rows: 240 used of 240" in str(found)
    assert farr.explain(found).startswith("For detecting sepsis")
    assert farr.plot(found).caption


def test_the_direction_is_never_turned_in_silence():
    with pytest.warns(farr.FarrWarning, match="under 0.5"):
        wrong = farr.roc("ill ~ I(-a)", D)
    (remedy,) = wrong.notes[-1].remedies
    right, plain = farr.roc("ill ~ I(-a)", D, direction=remedy.value), farr.roc("ill ~ a", D)
    assert_allclose([1 - wrong.estimate, right.estimate], plain.estimate)
    assert right.youden.threshold == -plain.youden.threshold
    assert "Youden" not in str(wrong)
    assert not farr.roc("ill ~ I(-a)", D, direction="higher").notes


def test_youdens_threshold_is_the_best_and_divides_the_rows_as_printed():
    found = farr.roc("ill ~ b", D)
    best = (found.curve["sensitivity"] + found.curve["specificity"]).max()
    assert found.youden.sensitivity + found.youden.specificity == pytest.approx(best)
    as_printed = farr.diagnostic_accuracy(f"ill ~ I({found.youden.rule})", D)
    assert_allclose(figures(as_printed), figures(found.youden))
    assert "optimistic" in farr.explain(found)
    assert "Youden" not in str(farr.roc("ill ~ I(b > 0)", D))


def test_single_precision_values_meet_their_threshold():
    narrow = D.with_columns(pl.col("a").cast(pl.Float32))
    assert_allclose(*(farr.roc("ill ~ a", data).at(0.7).cells for data in (narrow, D)))


@pytest.mark.parametrize(
    ("order", "direction", "rules"),
    [
        (GRADES, "higher", ["grade >= mid", "grade >= high"]),
        (GRADES[::-1], "lower", ["grade <= high", "grade <= mid"]),
    ],
)
def test_grades_need_an_order_and_show_every_threshold(order, direction, rules):
    with pytest.raises(farr.FarrError, match="no order of their own"):
        farr.roc("ill ~ grade", D)
    found = farr.roc("ill ~ grade", D, order=order, direction=direction)
    by_rule = {each.rule: each for each, _ in found.shown}
    assert list(by_rule) == rules
    expected = farr.diagnostic_accuracy("ill ~ I(grade == 'high')", D).cells
    assert_allclose([by_rule[(high := found.at("high")).rule].cells, high.cells], [expected] * 2)


def test_curves_with_different_gaps_are_compared_on_the_rows_they_share():
    gaps = D.with_columns(
        a=pl.when(pl.col("id") > 20).then("a"), b=pl.when(pl.col("id") < 200).then("b")
    )
    with pytest.warns(farr.FarrWarning, match="179 that they share"):
        found = farr.roc_test(farr.roc("ill ~ a", gaps), farr.roc("ill ~ b", gaps.with_row_index()))
    assert found.is_paired
    assert_allclose(figures(found), figures(farr.roc_test("ill ~ a + b", gaps)))


def test_overlapping_samples_are_not_taken_as_independent():
    whole, part = farr.roc("ill ~ a", D), farr.roc("ill ~ b", D[40:])
    assert Option("paired", False) in remedies(farr.roc_test, whole, part)
    with pytest.warns(farr.FarrWarning, match="200 values of id in common"):
        farr.roc_test(whole, part, paired=False)
    with pytest.raises(farr.FarrError, match="share 240 rows"):
        farr.roc_test(whole, farr.roc("ill ~ b", D), paired=False)


def test_equal_outcomes_do_not_make_two_studies_paired():
    first, second = (
        farr.roc(f"ill ~ {name}", D.select("ill", name=marker).rename({"name": name}))
        for name, marker in (("a", "a"), ("b", "b"))
    )
    assert Option("paired", True) in remedies(farr.roc_test, first, second)
    found = farr.roc_test(first, second, paired=True)
    assert_allclose(figures(found), figures(farr.roc_test("ill ~ a + b", D)))


def test_one_persons_rows_in_two_curves_are_paired_by_their_cluster():
    long = pl.concat([D.with_columns(x=pl.col(m), test=pl.lit(m)) for m in "ab"])

    def curves(**options):
        return [farr.roc("ill ~ x", long, subset=f"test == '{m}'", **options) for m in "ab"]

    assert Option("cluster", "id") in remedies(farr.roc_test, *curves())
    found = farr.roc_test(*curves(cluster="id"))
    assert_allclose(figures(found), figures(farr.roc_test("ill ~ a + b", D)))


def test_nested_models_are_sent_to_anova():
    with pytest.warns(farr.FarrWarning, match="anova"):
        farr.roc_test(farr.roc("ill ~ a + b", D), farr.roc(farr.glm("ill ~ a", D)))


def test_clustered_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(2), []
    for _ in range(150):
        people = np.repeat(np.arange(80), 6)
        ill = rng.random(480) < 0.5
        up = rng.normal(size=80)[people] + 0.3 * rng.normal(size=480) + ill > 0.5
        data = {"id": people, "ill": ill, "up": up}
        found = farr.diagnostic_accuracy("ill ~ up", data, cluster="id").measures
        share = farr.pnorm(0.5 / math.sqrt(1.09))
        truth = {"sensitivity": share, "positive_likelihood_ratio": share / (1 - share)}
        covered.append(
            [found[k].conf_low < value < found[k].conf_high for k, value in truth.items()]
        )
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.04)


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize(
    "cells", [[9, 0, 2, 8], [9, 3, 0, 8], [9, 0, 0, 8], [0, 0, 4, 8], [0, 5, 4, 0]]
)
def test_empty_cells_leave_intervals_that_hold_their_estimates(cells):
    for prevalence in (None, 0.1):
        found = farr.diagnostic_accuracy(np.reshape(cells, (2, 2)), prevalence=prevalence)
        for estimate, low, high in found.measures.values():
            assert math.isnan(estimate) or (low <= estimate <= high and low < high)
        assert "nan" not in f"{found} {farr.explain(found)}".lower()
    assert farr.plot(found, "predictive_values").caption


def test_the_positive_result_is_known_from_its_words_or_asked_for():
    def coded(yes, no, column="test", of=pl.col("a") > 0):  # noqa: B008
        return pl.when(of).then(pl.lit(yes)).otherwise(pl.lit(no)).alias(column)

    def cells(*columns, **options):
        return farr.diagnostic_accuracy("ill ~ test", D.with_columns(columns), **options).cells

    expected = CALLS["accuracy"](D).cells
    assert_allclose(cells(coded("Positive", "Negative")), expected)
    assert_allclose(cells(coded("bad", "good"), positive="bad"), expected)
    assert_allclose(
        cells(coded("x", "y"), coded("x", "y", "ill", pl.col("ill")), event="x"), expected
    )
    assert Option("positive", "bad") in remedies(cells, coded("bad", "good"))
    turned = farr.diagnostic_accuracy(expected[::-1].reshape(2, 2), event=2, positive=2)
    assert_allclose(turned.cells, expected)


@pytest.mark.parametrize(
    ("name", "given", "options", "cause"),
    [
        ("roc", ("ill ~ a",), {}, "and the data"),
        ("roc", ("ill ~ -a", D), {}, "minus sign"),
        ("roc", ("Surv(n, ill) ~ a", D), {}, "censoring"),
        ("roc", ("ill ~ a", D), {"subset": "ill"}, "people without it"),
        ("roc", ("ill ~ a", D), {"direction": "auto"}, "'higher' or 'lower'"),
        ("roc", ("ill ~ a", D), {"thresholds": "best"}, "numbers"),
        ("roc", ("ill ~ a", D), {"weights": "abs(b)"}, "whole numbers"),
        ("roc", ("ill ~ a + b", D), {"thresholds": 20}, "risks"),
        ("roc", ("ill ~ a + b", D), {"direction": "lower"}, "one marker"),
        ("roc_test", ("ill ~ a", D), {}, "first \\+ second"),
        ("roc_test", ("ill ~ a + exp(a)", D), {}, "rank the same people alike"),
        ("diagnostic_accuracy", ("ill ~ grade", D), {}, "positive or negative"),
        ("diagnostic_accuracy", ([[1, 2, 3], [4, 5, 6]],), {}, "2 x 2"),
        ("diagnostic_accuracy", ([[0, 2], [0, 5]],), {}, "people with the condition"),
        ("diagnostic_accuracy", ([[5, 2], [1, 5]],), {"prevalence": 5}, "write 0.05"),
    ],
)
def test_bad_input_names_its_cause(name, given, options, cause):
    with pytest.raises(farr.FarrError, match=cause):
        getattr(farr, name)(*given, **options)


def test_commands_take_a_marker_a_model_and_typed_counts(run):
    def first_row(*arguments):
        ran = run(*arguments, "--format", "csv")
        return pl.read_csv(ran.stdout.encode())["estimate"][0]

    data, model = "example:cohort", "died ~ age + bmi"
    probit = farr.glm(model, data, link="probit", subset="age > 50")
    assert (
        first_row("roc", model, data, "--link", "probit", "--subset", "age > 50")
        == farr.roc(probit).estimate
    )
    assert first_row("roc", model, data) == farr.roc(farr.glm(model, data)).estimate
    assert first_row("roc", "died ~ age", data, "--direction", "lower") < 0.5
    assert first_row("diagnostic-accuracy", "90,20/10,80") == 0.9


def test_a_measurement_needs_a_threshold():
    with pytest.raises(farr.FarrError, match=r"threshold=.* I\(a >= .*roc"):
        farr.diagnostic_accuracy("ill ~ a", D)
    found = farr.diagnostic_accuracy("ill ~ a", D, threshold=-0.5)
    assert found.sensitivity == pytest.approx((D.filter("ill")["a"] >= -0.5).mean())
    assert all(heading for table in found.summary().parts[:2] for heading, _ in table.columns)
    for marker, threshold in [("a", "high"), ("a", math.nan), ("grade", 1)]:
        with pytest.raises(farr.FarrError):
            farr.diagnostic_accuracy(f"ill ~ {marker}", D, threshold=threshold)


def test_the_sentences_of_a_curve_do_not_repeat_its_printed_notes():
    found = farr.roc("ill ~ a", D)
    assert len(found.notes) == 2
    assert not farr.explain(found).cautions
