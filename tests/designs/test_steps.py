"""derive, keep and flow give what the same steps give when they are done by hand."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from parts import write_parts
from polars.testing import assert_frame_equal

import farr


@pytest.fixture(scope="module")
def cohort():
    return farr.example("cohort", rows=500)


def same_fit(first, second):
    assert list(first.coef) == list(second.coef)
    assert_allclose([first.coef, first.se], [second.coef, second.se], rtol=1e-9)


def test_steps_are_those_done_by_hand(cohort):
    data = farr.derive(cohort, obese="bmi >= 30", age="age / 10", older="age > 6")
    data = farr.keep(data, {"Older": "older", "Tested": "cholesterol < 7"})
    by_hand = cohort.with_columns(obese=pl.col("bmi") >= 30, age=pl.col("age") / 10)
    by_hand = by_hand.filter(pl.col("age") > 6, pl.col("cholesterol") < 7)
    same_fit(*(farr.lm("sbp ~ obese + age + smoking", d) for d in (data, by_hand)))
    assert_frame_equal(farr.read(data).drop("older"), by_hand)
    assert farr.t_test("sbp ~ obese", data).p_value == farr.t_test("sbp ~ obese", by_hand).p_value


def test_what_is_learned_comes_from_the_rows_kept(cohort):
    centred = farr.derive(cohort, centred="age - mean(age)")
    women = farr.keep(farr.labelled(centred, {"age": "Age"}), "sex == 'female' & age > 55")
    assert farr.read(women)["centred"].mean() == pytest.approx(0, abs=1e-12)
    # A column that a condition needs is settled before it, and the first data is unchanged.
    assert farr.read(farr.keep(centred, "centred > 0"))["centred"].min() > 0
    assert farr.read(centred)["centred"].mean() == pytest.approx(0, abs=1e-12)


def test_a_replaced_column_is_used_as_it_was_at_each_step(cohort):
    data = farr.keep(farr.derive(cohort, old="age", age="age + 100"), "age > 170")
    table = farr.read(data)
    assert (table["age"] - table["old"]).unique().to_list() == [100]
    assert table["old"].min() == 71


def test_dates_stay_dates_and_their_differences_are_days():
    data = {"start": [date(2020, 1, 1)] * 2, "end": [date(2020, 3, 1), None]}
    table = farr.read(farr.derive(data, later="start + 30", span="end - start"))
    assert table["later"].dt.date().to_list() == [date(2020, 1, 31)] * 2
    assert table["span"].fill_nan(None).to_list() == [60, None]


def test_flow_counts_rows_and_people():
    data = {
        "id": [1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8],
        "age": [15, 16, 30, 31, None, 41, 50, 60, 70, 80, 35],
        "x": [1, 2, None, None, 5, 6, 7, 9, 4, 2, 3],
        "y": [1, 3, 2, None, 4, 7, None, 9, 4, 1, 8],
    }
    fit = farr.lm("y ~ x", farr.keep(data, {"Adults": "age >= 18"}), subset="age < 75")
    assert farr.flow(fit, id="id").tidy().rows() == [
        ("All rows", 0, 0, 11, 0, 8),
        ("Adults", 3, 1, 8, 1, 7),
        ("age < 75", 1, 0, 7, 1, 6),
        ("Has y", 2, 0, 5, 1, 5),
        ("Has x", 1, 0, 4, 1, 4),
    ]
    assert farr.flow(fit).tidy()["remaining"].to_list() == [11, 8, 7, 5, 4]
    assert "Kept: 8 of 11 rows (Adults; 1 not known)" in str(fit)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda d: farr.derive(d, obese="bim > 30"), "Did you mean bmi"),
        (lambda d: farr.derive(d, obese=30), "expression in quotes"),
        (lambda d: farr.read(farr.derive(d, curve="ns(age, 3)")), "several columns"),
        (lambda d: farr.flow(farr.keep(d, "age")), "must be true or false"),
        (lambda d: farr.flow(farr.keep(d, "age > 200")), "No rows are left"),
        (lambda d: farr.keep(d, {}), "Give each reason"),
        (lambda d: farr.flow(d, id="patient"), "no such column"),
    ],
)
def test_bad_steps_name_the_cause(step, message, cohort):
    with pytest.raises(farr.FarrError, match=message):
        step(cohort)


def test_a_code_for_missing_does_not_hide_in_a_step(cohort):
    coded = cohort.with_columns(pl.when(pl.col("id") < 4).then(999).otherwise("age").alias("age"))
    for data in (farr.derive(coded, old="age > 65"), farr.keep(coded, "age > 65")):
        with pytest.raises(farr.FarrError, match="999"):
            farr.read(data)
    assert len(farr.read(farr.derive(farr.keep(coded, "age != 999"), old="age > 65"))) == 497


def test_values_beyond_the_breaks_are_not_lost_in_silence(cohort):
    with pytest.warns(farr.FarrWarning, match="band = .* has no value in"):
        farr.read(farr.derive(cohort, band="cut(age, c(40, 60, 80))"))


def prepared(data):
    data = farr.derive(data, high="x > mean(x)", band="cut(dose, 3)", both="high & arm == 'b'")
    return farr.keep(data, {"Not the first parts": "x > 48", "Known": "gappy > -1 | arm == 'c'"})


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_streamed_steps(awkward, as_large, tmp_path, suffix, on_cluster, request):
    formula = "y ~ high + band + both + arm + x"
    expected = farr.lm(formula, prepared(awkward))
    flow = farr.flow(expected, id="clinic").tidy()
    as_large()
    data = prepared(write_parts(awkward, tmp_path / "parts", suffix))
    fit = farr.lm(formula, data, client=request.getfixturevalue("client") if on_cluster else None)
    assert fit.table.is_streamed
    same_fit(fit, expected)
    assert farr.flow(fit, id="clinic").tidy().equals(flow)
    assert np.array_equal(fit.row_index, expected.row_index)
