"""Columns become the same codes and numbers, whatever their length and layout."""

import numpy as np
import polars as pl
import pytest

import farr
from farr.data import table
from farr.data.columns import CACHED_LEVELS, cached_if_few, dictionary_order
from farr.data.table import to_column

LEVELS = {
    "few": ["never", "Former", "current"],
    "long": ["a label of many letters", "a label of many words"],
    "many": [f"site {i}" for i in range(140)],
}


@pytest.mark.parametrize("rows", [50, 1000, 3000])
@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_text_keeps_its_values(monkeypatch, rows, levels, is_sorted):
    monkeypatch.setattr(table, "COPIED_ROWS", 2000)
    monkeypatch.setattr(table, "TEXT_BLOCK_ROWS", 1100)
    picks = np.random.default_rng(rows).integers(len(levels) + 2, size=rows)
    texts = [[*levels, None, " "][i] for i in (np.sort(picks) if is_sorted else picks)]
    texts[rows // 4] = "a rare one"
    chunks = [pl.Series(part, dtype=pl.String) for part in (texts[:7], texts[7:])]
    factor = to_column("x", pl.concat(chunks, rechunk=False))
    assert factor.levels == dictionary_order(set(texts) - {None, " "})
    expected = [None if text == " " else text for text in texts]
    assert factor.lookup(factor.levels, None, object).tolist() == expected


@pytest.mark.parametrize("kind", [pl.Float64, pl.Float32, pl.Int64, pl.Int8, pl.UInt32])
@pytest.mark.parametrize("times", [1, 1000])
def test_null_numbers_become_nan(kind, times):
    found = to_column("x", pl.Series([3, None, 1] * times).cast(kind))
    np.testing.assert_array_equal(found, [3, np.nan, 1] * times)
    assert (found.dtype == np.float32) == (kind == pl.Float32)


@pytest.mark.parametrize("place", [0, 20, 59])
def test_a_code_stops_wherever_it_stands(place):
    age = np.linspace(40, 70, 60)
    age[place] = 999
    with pytest.raises(farr.FarrError, match="999 in 1 row"):
        farr.t_test("age ~ arm", pl.DataFrame({"age": age, "arm": ["a", "b"] * 30}))


def test_the_same_levels_are_judged_afresh_by_their_rows():
    def study(grades):
        return pl.DataFrame({"y": np.arange(len(grades)) / 7, "grade": grades})

    assert farr.lm("y ~ grade", study(["1"] * 3 + ["high"] * 9)).glance()["nobs"] == 12
    with pytest.raises(farr.FarrError, match="holds numbers, but also text"):
        farr.lm("y ~ grade", study(["1"] * 9 + ["high"] * 3))


def test_only_a_few_levels_are_cached():
    seen = []
    remember = cached_if_few(seen.append)
    few, many = ("a", "b"), tuple(map(str, range(CACHED_LEVELS + 1)))
    for levels in (few, many, few, many):
        remember(levels)
    assert seen == [few, many, many]


def test_an_infinity_stops_only_in_a_row_that_is_used():
    data = {"y": [1.0, 3, 2, 5, None], "x": [1.0, 2, 3, 4, np.inf]}
    assert farr.lm("y ~ x", pl.DataFrame(data)).glance()["nobs"] == 4
    with pytest.raises(farr.FarrError, match="x is infinite in row 5"):
        farr.lm("y ~ x", pl.DataFrame({**data, "y": [1.0, None, 2, 5, 4]}))
