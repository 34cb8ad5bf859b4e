"""Columns become the same codes and numbers, whatever their length and layout."""

import numpy as np
import polars as pl
import pytest

import farr
from farr.data import table
from farr.data.columns import dictionary_order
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
def test_null_numbers_become_nan(kind):
    found = to_column("x", pl.Series([3, None, 1]).cast(kind))
    np.testing.assert_array_equal(found, [3, np.nan, 1])
    assert (found.dtype == np.float32) == (kind == pl.Float32)


@pytest.mark.parametrize("place", [0, 20, 59])
def test_a_code_stops_wherever_it_stands(place):
    age = np.linspace(40, 70, 60)
    age[place] = 999
    with pytest.raises(farr.FarrError, match="999 in 1 row"):
        farr.t_test("age ~ arm", pl.DataFrame({"age": age, "arm": ["a", "b"] * 30}))
