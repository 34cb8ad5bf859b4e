"""Paired tests of data with a row for each measurement, and stops that name the right test."""

import numpy as np
import polars as pl
import pytest

import farr

RNG = np.random.default_rng(1)
WIDE = pl.DataFrame({"id": range(12), "a": RNG.normal(size=12), "b": RNG.normal(size=12)})
LONG = WIDE.unpivot(index="id", variable_name="drug").sample(fraction=1, shuffle=True, seed=1)
FIVE = {"y": RNG.normal(size=30), "g": list("abcde") * 6, "id": np.arange(6).repeat(5)}
TESTS = [farr.t_test, farr.wilcoxon_test]


def figures(test):
    return test.statistic, test.p_value


@pytest.mark.parametrize("test", TESTS)
def test_long_pairs_equal_wide_ones(test):
    found = test("value ~ drug | id", LONG)
    assert figures(found) == pytest.approx(figures(test("~ a + b", WIDE, paired=True)))
    assert "value for drug = a" in " ".join(str(farr.explain(found)).split())
    assert farr.plot(found).figure.axes
    turned = test("value ~ drug | id", LONG, paired=True, reference="a")
    assert figures(turned) == pytest.approx(figures(test("~ b + a", WIDE, paired=True)))


@pytest.mark.parametrize("test", TESTS)
def test_half_a_pair_is_left_out_and_counted(test):
    with pytest.warns(farr.FarrWarning, match="1 of 12 subjects"):
        found = test("value ~ drug | id", LONG, subset="id > 0 | drug == 'a'")
    assert figures(found) == pytest.approx(figures(test("~ a + b", WIDE[1:], paired=True)))


@pytest.mark.parametrize(("test", "other"), [(TESTS[0], "oneway"), (TESTS[1], "kruskal")])
def test_stops_name_the_way_on(test, other):
    with pytest.raises(farr.FarrError, match=r'"value ~ drug \| id"'):
        test("value ~ drug", LONG, paired=True)
    with pytest.raises(farr.FarrError, match=f"{other}_test.*subset"):
        test("y ~ g", FIVE)
    with pytest.raises(farr.FarrError, match="friedman_test"):
        test("y ~ g | id", FIVE)
    with pytest.raises(farr.FarrError, match="survey"):
        test("value ~ drug | id", farr.survey(LONG.with_columns(w=2.5), weights="w"))


def test_a_table_of_three_variables_names_the_cause():
    with pytest.raises(farr.FarrError, match="has 3: died, sex and smoking"):
        farr.chisq_test("died ~ sex + smoking", "example:cohort")
