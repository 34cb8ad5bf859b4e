"""Correlation and rank tests: identities, seeded properties and bad input."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import farr
from farr.stats.ranks import rank

KINDS = {
    "continuous": lambda z: z,
    "whole": lambda z: (z * 30).clip(-128, 127).astype(np.int8),
    "decimal": lambda z: z.round(1),
    "single": lambda z: z.round(1).astype(np.float32),
    "thirds": lambda z: np.rint(z * 3) / 3,
    "close": lambda z: 1 + z * 1e-13,
    "huge": lambda z: z * 1e200,
    "tiny": lambda z: z * 1e-200,
}


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_agree_with_scipy(kind):
    x, y = KINDS[kind](np.random.default_rng(1).normal(size=(2, 5001)))
    assert np.array_equal(rank(x).centred() + 2501, stats.rankdata(x))
    found, expected = farr.cor_test(x, y, method="kendall"), stats.kendalltau(x, y)
    assert (found.estimate, found.p_value) == pytest.approx(tuple(expected), rel=1e-9)
    assert farr.cor(x, y, method="spearman") == pytest.approx(stats.spearmanr(x, y)[0], rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_hodges_lehmann_is_the_median_of_all_differences(kind):
    x, y = KINDS[kind](np.random.default_rng(2).normal(size=(2, 600)))
    expected = np.median(np.subtract.outer(x.astype(float), y.astype(float)))
    found = farr.wilcoxon_test(x, y, conf_int=True).estimate
    assert found == pytest.approx(expected, rel=1e-9, abs=0)


def test_r_squared_is_that_of_lm():
    r = farr.cor_test("~ sbp + age", "example:cohort").estimate
    assert r**2 == pytest.approx(farr.lm("sbp ~ age", "example:cohort").glance()["r_squared"])


@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1), (0, 1e200), (0, 1e-200)])
def test_pearson_ignores_origin_and_units(shift, scale):
    x, y = np.random.default_rng(3).integers(0, 50, (2, 200_000))
    assert farr.cor(x * scale + shift, y) == pytest.approx(np.corrcoef(x, y)[0, 1], rel=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_decimal_differences_are_ties_and_zeros(dtype):
    a, b = np.random.default_rng(4).integers(990, 1010, (2, 40))
    found = farr.wilcoxon_test((a / 10).astype(dtype), (b / 10).astype(dtype), paired=True, mu=0.1)
    assert found.p_value == farr.wilcoxon_test(a - b - 1).p_value


def test_small_differences_survive_beside_large_ones():
    assert farr.wilcoxon_test([1e9, 2e-9, 1e-9], [1, 1e-9, 3e-9], paired=True).statistic == 4


def test_spearman_is_not_zero_where_the_series_fails():
    p_value = farr.cor_test(range(10), range(10), method="spearman").p_value
    assert p_value == pytest.approx(2 / math.factorial(10))


def test_a_level_out_of_reach_is_reported():
    with pytest.warns(farr.FarrWarning, match="80"):
        result = farr.wilcoxon_test([1.1, 2, 4], [3, 5.5], conf_int=True)
    assert (result.conf_level, *result.conf_int) == pytest.approx((0.8, -4.4, 1))


def test_matrix():
    data = pl.DataFrame(
        {"a": [1, 2, 3, 5], "b": [2, None, 1, 7], "c": [4, 1, 2, 3], "t": [*"wxyz"]}
    )
    result = farr.cor(data)
    assert result.tidy()["n"].to_list() == [3, 4, 3]
    assert result["b", "a"] == np.asarray(result)[0, 1] == farr.cor(data["a"], data["b"])
    assert "Rows: 3 to 4 used of 4" in str(result)
    assert farr.cor(data, use="complete").tidy()["n"].to_list() == [3, 3, 3]
    assert farr.cor(data, subset="a > 1").tidy()["n"].to_list() == [2, 3, 2]
    with pytest.raises(farr.FarrError, match="no column z"):
        result["a", "z"]
    with pytest.warns(farr.FarrWarning, match="constant"):
        assert math.isnan(farr.cor(data.with_columns(c=1))["a", "c"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: farr.cor_test([1, 2, 3], [0.1] * 3), "constant"),
        (lambda: farr.cor_test([1, 2, 3], [1, 1, 1], method="kendall"), "constant"),
        (lambda: farr.cor_test([1, 2], [1, 3]), "at least 3"),
        (lambda: farr.cor_test([1, None], [None, 3]), "at least 3"),
        (lambda: farr.cor_test([1, 2, 3], [1, 3]), "same length"),
        (lambda: farr.cor_test([1, 2, 3], [1, 3, math.inf]), "infinite"),
        (lambda: farr.cor_test([1, 2, 3], [1, 3, 2], method="tau"), "method"),
        (lambda: farr.cor_test(range(999), range(999), method="kendall", exact=True), "too many"),
        (lambda: farr.cor([1, 2, 3]), "only one"),
        (lambda: farr.cor({"a": [1, 2]}), "numeric columns"),
        (lambda: farr.cor("example:cohort", "age"), "list of names"),
        (lambda: farr.cor("example:cohort", ["age", "sex"]), "sex"),
        (lambda: farr.cor("example:cohort", subset="age > 500"), "No rows"),
        (lambda: farr.wilcoxon_test([1, 1], [1, 1]), "constant"),
        (lambda: farr.wilcoxon_test([1, 2], [1, 2], paired=True), "zero"),
        (lambda: farr.wilcoxon_test([1, 2], []), "empty"),
        (lambda: farr.wilcoxon_test([1, 2], mu="a"), "mu"),
        (lambda: farr.wilcoxon_test([1e308], [-1e308], paired=True), "too large"),
        (lambda: farr.wilcoxon_test(range(1, 5000), exact=True), "too many"),
        (lambda: farr.wilcoxon_test("sbp ~ smoking", "example:cohort"), "kruskal_test"),
        (lambda: farr.kruskal_test([1, 2, 3]), "two groups"),
        (lambda: farr.kruskal_test([1, 1], [1], [1]), "constant"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(farr.FarrError, match=message):
        call()


@pytest.mark.parametrize("mu", [0, 2])
def test_the_groups_have_their_medians(mu):
    test = farr.wilcoxon_test([1, 2, 9], [3, 4, 6, 20], mu=mu, exact=False, reference=1)
    assert test.groups["median"].to_list() == [5, 2]


@pytest.mark.parametrize("seed", range(4))
def test_scores_that_are_counted_give_what_sorting_gives(seed):
    """Whole numbers are counted by group. Their multiples of pi have to be sorted."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b", "c"], 300, p=[0.5, 0.3, 0.2])
    score = rng.integers(-3, 9, 300) + 2 * (group == "b")
    whole, other = ({"y": score * unit, "g": group} for unit in (1, np.pi))
    two = {"subset": "g != 'a'", "reference": "b", "conf_int": True}
    for test, options in (farr.kruskal_test, {}), (farr.wilcoxon_test, two):
        counted, by_sorting = test("y ~ g", whole, **options), test("y ~ g", other, **options)
        assert counted.statistic == pytest.approx(by_sorting.statistic, rel=1e-12)
        assert counted.p_value == pytest.approx(by_sorting.p_value, rel=1e-12)
        assert counted.groups["group", "n"].equals(by_sorting.groups["group", "n"])
        np.testing.assert_allclose(counted.groups["median"] * np.pi, by_sorting.groups["median"])
    np.testing.assert_allclose(np.multiply(counted.conf_int, np.pi), by_sorting.conf_int)
