import json
import pickle

import numpy as np
import polars as pl
import pytest

import farr
from farr import oneway_test, t_test

SMALL = {
    "y": [1.0, 2, 4, 7, 8, 12],
    "two": list("aaabbb"),
    "three": list("aabbcc"),
    "gap": [None] * 6,
}


def close(expected, rel=1e-10):
    return pytest.approx(expected, rel=rel, abs=0)


def test_the_pooled_t_test_is_lm_on_a_binary_predictor(trial):
    test = t_test("y ~ female", trial, var_equal=True)
    slope = farr.lm("y ~ female", trial).tidy().row(1, named=True)
    assert (-test.estimate, -test.statistic) == close((slope["estimate"], slope["statistic"]))
    assert test.p_value == close(slope["p_value"])
    assert test.conf_int == close((-slope["conf_high"], -slope["conf_low"]))


def test_the_classic_one_way_test_is_anova(trial):
    test = oneway_test("y ~ arm", trial, var_equal=True)
    table = farr.anova(farr.lm("y ~ arm", trial)).tidy()
    assert (test.statistic, test.p_value) == close((table["statistic"][0], table["p_value"][0]))
    assert test.df == tuple(table["df"])


@pytest.mark.parametrize("var_equal", [False, True])
def test_f_for_two_groups_is_t_squared(trial, var_equal):
    t, f = (test("y ~ female", trial, var_equal=var_equal) for test in (t_test, oneway_test))
    assert (f.statistic, f.df[1], f.p_value) == close((t.statistic**2, t.df, t.p_value))


@pytest.mark.parametrize("blocks", [False, True])
def test_nist(shared_data, blocks, use_blocks):
    if blocks:
        use_blocks(50)
    certified = json.loads((shared_data / "nist" / "certified.json").read_text())
    for name in ("SiRstv", "AtmWtAg", *(f"SmLs0{i}" for i in range(1, 10))):
        known = certified[name]
        test = oneway_test(known["formula"], shared_data / "nist" / f"{name}.csv", var_equal=True)
        # The last three have 13 constant leading digits, so a float holds only 4 that vary.
        assert test.statistic == close(float(known["f"]), 1e-4 if name >= "SmLs07" else 1e-10)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_units_do_not_matter(trial, scale):
    scaled = trial.with_columns(pl.col("y") * scale)
    for test, formula in ((t_test, "y ~ female"), (oneway_test, "y ~ arm")):
        assert test(formula, scaled).p_value == close(test(formula, trial).p_value)


@pytest.mark.usefixtures("quiet")
def test_the_result_says_what_was_done(trial):
    assert t_test("y ~ two", SMALL).comparison == "a minus b"
    test = t_test("~ gappy + x", trial, paired=True)
    assert (test.method, test.comparison) == ("Paired t-test", "gappy minus x")
    assert test.rows.used == trial["gappy"].count() == test.df + 1
    assert "Pairs" in str(test)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t_test(), "Give the data"),
        (lambda: t_test([1, 2], mean=1), "not both"),
        (lambda: t_test([0.1] * 7), "constant"),
        (lambda: t_test([1, 1], [2, 2]), "constant"),
        (lambda: t_test([1.1, 2.2, 3.3], [1.0, 2.1, 3.2], paired=True), "constant"),
        (lambda: t_test([0.1] * 7, [0.0] * 7), "constant"),
        (lambda: t_test("y ~ g", {"y": [0.1, 0] * 5000, "g": [1, 2] * 5000}), "constant"),
        (lambda: t_test([1]), "at least 2"),
        (lambda: t_test([1], [2], var_equal=True), "only 1"),
        (lambda: t_test([1, 2], []), "empty"),
        (lambda: t_test([1, 2], [np.nan, np.nan]), "empty"),
        (lambda: t_test([1, 2, np.inf]), "(?i)inf"),
        (lambda: t_test([1e200, -1e200, 3e200]), "too large"),
        (lambda: t_test([1e200, 1], [1, 3e200], paired=True), "too large"),
        (lambda: t_test(mean=1, sd=1e200, n=5), "too large"),
        (lambda: t_test(mean=1, sd=1, n=1e30), "Give the data"),
        (lambda: t_test(["a", "b"]), "."),
        (lambda: t_test(5), "."),
        (lambda: t_test(np.ones((3, 3))), "."),
        (lambda: t_test([1, 2, 3], [1, 2], paired=True), "same length"),
        (lambda: t_test([1, 2, 3], paired=True), "two measurements"),
        (lambda: t_test([1, 2], [3, 7], paired=True, mean=1), "not both"),
        (lambda: t_test("y ~ three", SMALL), "oneway_test"),
        (lambda: t_test("y ~ two", SMALL, subset="y < 5"), "two groups"),
        (lambda: t_test("y ~ two", SMALL, paired=True), "."),
        (lambda: t_test("gap ~ two", SMALL), "."),
        (lambda: t_test("y ~ two + three", SMALL), "outcome ~ group"),
        (lambda: t_test("y ~ two"), "needs its data"),
        (lambda: t_test([1, 2], mu="0"), "mu"),
        (lambda: t_test([1, 2], conf_level=95), "0.95"),
        (lambda: t_test([1, 2], alternative="both"), "alternative"),
        (lambda: t_test([1, 2], var_equal="yes"), "var_equal"),
        (lambda: t_test(mean=[1, 2], sd=[1], n=[5, 5]), "each group"),
        (lambda: t_test(mean=1, sd=-1, n=5), "each group"),
        (lambda: t_test(mean=1, sd=1, n=5, subset="y > 1"), "summary figures"),
        (lambda: t_test(None, [1, 2], mean=1, sd=1, n=5), "not both"),
        (lambda: oneway_test([1, 2, 3]), "two groups"),
        (lambda: oneway_test("y ~ 1", SMALL), "two groups"),
        (lambda: oneway_test({}), "."),
        (lambda: oneway_test([1, 1], [2, 3], [4, 6]), "var_equal=True"),
        (lambda: oneway_test([1], [2, 3], [4, 6]), "at least 2"),
    ],
)
@pytest.mark.usefixtures("quiet")
def test_bad_input(call, message):
    with pytest.raises(farr.FarrError, match=message):
        call()


def test_the_groups_of_a_test_outlive_edits_and_pickling():
    values = np.array([1.0, 3.0, 2.0, 6.0])
    result = farr.t_test("y ~ g", pl.DataFrame({"y": values, "g": ["a", "a", "b", "b"]}))
    values[:] = 0
    assert pickle.loads(pickle.dumps(result)).groups["mean"].to_list() == [2, 4]
    assert result.groups is result.groups
