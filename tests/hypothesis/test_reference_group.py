"""`reference` turns a difference round, whatever the form of the data."""

import math

import pytest

import farr

pytestmark = pytest.mark.usefixtures("quiet")
COHORT = farr.example("cohort").head(300)
A, B = [1.0, 2.5, 4.1, 3.3], [3.0, 5.5, 6.1, 7.2, 4.4]


def survey():
    return farr.survey(COHORT, weights="age", strata="site")


@pytest.mark.parametrize(
    ("test", "first"),
    [
        (lambda **o: farr.t_test("sbp ~ sex", COHORT, **o), "female"),
        (lambda **o: farr.t_test("sbp ~ died", COHORT, var_equal=True, **o), 0),
        (lambda **o: farr.t_test("sbp ~ sex", survey(), **o), "female"),
        (lambda **o: farr.t_test("bmi ~ sex", farr.impute(COHORT, m=2, seed=1), **o), "female"),
        (lambda **o: farr.t_test(A, B, **o), "x"),
        (lambda **o: farr.t_test({"a": A, "b": B}, **o), "a"),
        (lambda **o: farr.t_test(mean=[120, 125], sd=[10, 12], n=[40, 38], **o), 1),
        (lambda **o: farr.wilcoxon_test("sbp ~ sex", COHORT, conf_int=True, **o), "Female"),
        (lambda **o: farr.wilcoxon_test(A, B, conf_int=True, **o), 1),
        (lambda **o: farr.prop_test("died ~ sex", COHORT, **o), "female"),
        (lambda **o: farr.prop_test([15, 25], [50, 60], **o), "group 1"),
    ],
)
def test_the_difference_turns_round(test, first):
    usual, turned = test(), test(reference=first)
    assert list(turned.sides) == list(usual.sides)[::-1]
    assert f"({turned.comparison})" in str(turned)
    assert turned.estimate == pytest.approx(-usual.estimate)
    assert turned.conf_int == pytest.approx([-bound for bound in usual.conf_int[::-1]])
    assert turned.p_value == pytest.approx(usual.p_value)
    assert turned.z == pytest.approx(-usual.z, nan_ok=True)
    assert turned.groups.equals(usual.groups.reverse())
    assert test(reference=usual.sides[1]).estimate == usual.estimate


@pytest.mark.parametrize(
    "call",
    [
        lambda: farr.t_test("~ sbp + sbp_before", COHORT, paired=True, reference="sbp"),
        lambda: farr.wilcoxon_test("Pair(sbp, sbp_before) ~ 1", COHORT, reference="sbp"),
        lambda: farr.wilcoxon_test(A, reference="x"),
        lambda: farr.prop_test("died ~ smoking", COHORT, reference="never"),
        lambda: farr.prop_test([15, 25], [50, 60], p=[0.3, 0.4], reference=1),
    ],
)
def test_a_reference_needs_two_groups(call):
    with pytest.raises(farr.FarrError, match="one of two groups"):
        call()


def test_several_proportions_have_no_z():
    result = farr.prop_test("died ~ smoking", COHORT)
    assert math.isnan(result.z)
    assert "z =" not in str(result)
