"""The tests of Shapiro and Wilk, Levene, Friedman and Dunn, beyond their stored R cases."""

import math

import numpy as np
import polars as pl
import pytest

import farr


@pytest.fixture(scope="module")
def groups():
    rng = np.random.default_rng(4)
    return pl.DataFrame({"y": rng.normal(20, 3, 90), "g": rng.choice(["a", "b", "c"], 90)})


def numbers(result):
    return result.tidy().select("statistic", "p_value").to_numpy()


@pytest.mark.parametrize("function", [farr.shapiro_test, farr.levene_test, farr.dunn_test])
def test_units_row_order_and_the_form_of_data_do_not_matter(groups, function):
    expected = pytest.approx(numbers(function("y ~ g", groups)), rel=1e-6)
    assert numbers(function("I(y * 1e-25) ~ g", groups.reverse())) == expected
    assert numbers(function(*(groups.filter(g=g)["y"].to_list() for g in "abc"))) == expected


def test_above_5000_values_there_is_w_but_no_p_value():
    values = np.random.default_rng(1).normal(size=5001)
    assert 0 < farr.shapiro_test(values[:-1]).p_value < 1
    with pytest.warns(farr.FarrWarning, match="Above 5,000 values"):
        result = farr.shapiro_test(values)
    assert result.statistic > 0.999
    assert math.isnan(result.p_value)
    assert "evidence" not in farr.explain(result)
    assert "even sample" in farr.plot(result).caption


def test_a_group_that_is_too_small_does_not_stop_the_others(groups):
    extra = pl.concat([groups, pl.DataFrame({"y": [1.0], "g": ["d"]})])
    with pytest.warns(farr.FarrWarning, match="d does not have that"):
        result = farr.shapiro_test("y ~ g", extra)
    assert result.tidy()["p_value"].is_nan().to_list() == [False, False, False, True]
    assert len(farr.plot(result).axes) == 4


def test_a_large_p_value_proves_nothing(groups):
    for result in (farr.shapiro_test("~ y", groups), farr.levene_test("y ~ g", groups)):
        said = farr.explain(result)
        assert "no clear evidence" in said.findings[-1]
        assert "does not show" in said.cautions[0]


def test_dunns_test_of_two_groups_is_the_kruskal_wallis_test(groups):
    result = farr.dunn_test("round(y) ~ g", groups, subset="g != 'c'")
    assert result.tidy()["p_value"][0] == pytest.approx(result.overall.p_value)


def test_a_reference_makes_a_smaller_family(groups):
    every = farr.dunn_test("y ~ g", groups, adjust="none").tidy().filter(first="a")
    found = farr.dunn_test("y ~ g", groups, reference="a", adjust="bonferroni").tidy()
    assert found.select("first", "second").rows() == [("b", "a"), ("c", "a")]
    assert found["estimate"].to_numpy() == pytest.approx(-every["estimate"].to_numpy())
    assert found["p_value"].to_numpy() == pytest.approx(
        (2 * every["p_value"]).clip(0, 1).to_numpy()
    )


def test_dunns_sentences_give_the_direction(groups):
    said = farr.explain(farr.dunn_test("I(y + 9 * (g == 'b')) ~ g", groups))
    assert "higher for g = b than for g = a (p < 0.001) and for g = b than for g = c" in said
    assert "no clear evidence of a difference for g = a against g = c" in said


@pytest.mark.parametrize("function", [farr.levene_test, farr.dunn_test])
def test_the_plot_draws_each_groups_median(groups, function):
    lines = farr.plot(function("y ~ g", groups)).axes[0].lines
    medians = [line.get_ydata()[0] for line in lines if line.get_gid() == "median"]
    assert medians == pytest.approx([groups.filter(g=g)["y"].median() for g in "abc"])


def test_subjects_who_all_rank_alike_have_a_concordance_of_1():
    result = farr.friedman_test([1, 5, 9], [2, 6, 10], [4, 7, 30])
    assert result.kendall_w == 1
    assert farr.plot(result).axes[0].lines[-1].get_ydata().tolist() == [5, 6, 7]
    assert "the median value was 5 for x1, 6 for x2" in farr.explain(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: farr.shapiro_test([1.0, 2.0]), "at least 3 values"),
        (lambda: farr.shapiro_test([2.5] * 9), "not all equal"),
        (lambda: farr.shapiro_test(farr.lm("BP ~ Age", "example:bp_age")), "residuals"),
        (lambda: farr.levene_test([0.1, 0.4], [0.3, 0.9]), "equally far from its median"),
        (lambda: farr.levene_test([1.5, 2, 3]), "two groups"),
        (lambda: farr.friedman_test([1, 2], [1, 2]), "nothing to rank"),
        (lambda: farr.friedman_test("sbp ~ week", "example:visits"), r"occasion \| subject"),
        (lambda: farr.dunn_test([1, 2], [3, 4], adjust="tukey"), "adjust must be"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(farr.FarrError, match=message):
        call()
