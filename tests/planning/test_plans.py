"""Plans agree with themselves, say what they assume, and refuse what cannot be done."""

import io
import json
import pickle
import random

import numpy as np
import polars as pl
import pytest

import farr
from farr import power_correlation as correlation
from farr import power_means as means
from farr import power_proportions as proportions
from farr import power_survival as survival


def random_plan(draw):
    """A function, its effect, and its other arguments."""
    design = {"ratio": draw.choice([1, 0.5, 1.5, 3]), "dropout": draw.choice([0, 0.1, 0.37])}
    design |= draw.choice(
        [{}, {}, {"cluster_size": draw.randint(2, 50), "icc": 0.03}, {"clusters": 90, "icc": 0.001}]
    )
    better, step = draw.choice(["higher", "lower"]), draw.uniform(0.3, 1)
    step *= 1 if better == "higher" else -1
    margin = draw.choice([None, 0.05])
    design |= {"better": better, "margin": margin}
    ratio_margin = {"margin": margin and 1.2 ** (-1 if better == "higher" else 1)}
    return draw.choice(
        [
            (means, {"difference": step}, {"sd": 2, **design}),
            (proportions, {"p2": 0.4 + step / 5}, {"p1": 0.4, **design}),
            (correlation, {"r": abs(step) / 2}, {"dropout": design["dropout"]}),
            (
                survival,
                {"hazard_ratio": 2**step},
                {"event_probability": 0.3, **design, **ratio_margin},
            ),
        ]
    )


@pytest.mark.usefixtures("quiet")
def test_the_size_gives_the_power_and_the_power_gives_the_effect():
    draw = random.Random(1)
    for _ in range(400):
        function, effect, given = random_plan(draw)
        power = draw.uniform(0.6, 0.97)
        plan = function(**effect, power=power, **given)
        assert plan.n >= plan.n_exact - 1e-9
        assert plan.achieved >= power
        back = function(**effect, n=plan.n, **given)
        assert back.power >= power
        if back.power < 0.9999:
            found = function(n=plan.n, power=back.power, **given)
            assert found.effect == pytest.approx(*effect.values())
        assert f"({plan.total:,} in all)" in farr.explain(plan) or function is correlation


def test_the_size_is_the_least_that_serves_in_any_unit():
    for scale in (1e-9, 1, 1e9):
        assert means(5 * scale, sd=12 * scale, power=0.9).n == 123
    assert means(5, sd=12, n=122).power < 0.9 < means(5, sd=12, n=123).power
    assert means(5, sd=12, power=means(5, sd=12, n=100).power).n == 100


def test_power_rises_from_alpha_to_one_however_far_out():
    for n in (2, 5, 1000, 10**9):
        powers = [means(10.0**k, sd=1, n=n).power for k in range(-12, 5)]
        assert powers == sorted(powers)
        assert (powers[0], powers[-1]) == pytest.approx((0.025, 1), rel=1e-5)


def test_each_number_follows_from_the_one_before():
    plan = survival(0.7, power=0.8, event_probability=0.3, dropout=0.1, ratio=2)
    assert (plan.events, plan.analysed, plan.groups) == (278, (309, 618), (344, 688))
    assert survival(0.7, events=247).n is None
    assert survival(0.7, events=247, event_probability=0.3).power == survival(0.7, events=247).power


def test_clusters_are_whole():
    plan = proportions(0.3, 0.2, power=0.8, cluster_size=30, icc=0.02, ratio=1.5)
    assert (plan.clusters, plan.groups) == ((14, 21), (420, 630))
    assert plan.design_effect == pytest.approx(1.58)
    same = proportions(0.3, 0.2, clusters=14, cluster_size=30, icc=0.02, ratio=1.5)
    assert same.power == pytest.approx(plan.achieved)


def test_alpha_of_a_non_inferiority_test_is_one_sided():
    given = {"sd": 12, "power": 0.9, "margin": 3, "better": "lower"}
    plans = [
        means(0, **given, **more) for more in ({}, {"alpha": 0.025}, {"alpha": 0.05, "sides": 2})
    ]
    assert {plan.n for plan in plans} == {means(3, sd=12, power=0.9).n}
    assert "rule out difference = 3 or higher, at the one-sided 2.5% level" in str(plans[2])


def test_the_clusters_that_an_error_proposes_are_the_fewest_that_serve():
    def plan(clusters):
        return means(5, sd=12, power=0.9, clusters=clusters, icc=0.1)

    with pytest.raises(farr.FarrError, match=r"cannot get past 0\.348") as error:
        plan(4)
    (remedy,) = error.value.message.remedies
    assert plan(remedy.value).achieved >= 0.9
    with pytest.raises(farr.FarrError):
        plan(remedy.value - 1)


MARGIN = {"sd": 12, "power": 0.9, "margin": 3}


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: means(5, sd=12, power=80), r"For 80%, write power=0\.8"),
        (lambda: means(5, sd=12, power=0.01), "no more than alpha"),
        (lambda: means(5, sd=12, power=0.8, alpha=0.95), "not a confidence level"),
        (lambda: means(0, sd=12, power=0.8), "no effect to detect"),
        (lambda: means(5, power=0.8), "needs sd"),
        (lambda: means("5", sd=12, power=0.8), "one number"),
        (lambda: means(float("nan"), sd=12, power=0.8), "finite"),
        (lambda: means(5, sd=12), "Give one of these: n=, power="),
        (lambda: means(5, sd=12, n=9, power=0.8), "Nothing is left"),
        (lambda: means(5, sd=12, n=9.5), "whole number"),
        (lambda: means(5, sd=12, n=2, dropout=0.5), "too small"),
        (lambda: means(1e-9, sd=1, power=0.8), "more than 10,000,000,000"),
        (lambda: means(5, sd=12, power=0.8, dropout=0.999), r"between 0 and 0\.99"),
        (lambda: means(5, sd=12, n=9, design="paired", ratio=2), "for two groups"),
        (lambda: means(5, sd=12, n=9, better="lower"), "not below 0"),
        (lambda: means(5, sd=12, n=90, cluster_size=20), "need icc"),
        (lambda: means(5, sd=12, n=90, icc=0.1), "is for clusters"),
        (lambda: means(5, sd=12, n=90, cluster_size=20, icc=0.1), "n=100"),
        (lambda: means(5, sd=12, n=20, cluster_size=20, icc=0.1), "2 clusters"),
        (lambda: means(0, **MARGIN), "which way is worse"),
        (lambda: means(0, **MARGIN | {"margin": -3}, better="lower"), "margin=3"),
        (lambda: means(0, **MARGIN, better="lower", alpha=0.05), "could mean two things"),
        (lambda: means(3, **MARGIN, better="lower"), "must be below 3"),
        (lambda: proportions(30, 20, power=0.8), r"p1=0\.3"),
        (lambda: proportions(0.9, n=5, power=0.99), r"no p2 above 0\.9"),
        (lambda: proportions(0.3, 0.2, n=99, margin=0.1, better="higher"), "worse by the margin"),
        (lambda: proportions(0.05, 0.05, n=99, margin=0.1, better="higher"), "cannot be worse"),
        (lambda: correlation(1, power=0.8), "between -1 and 1"),
        (lambda: survival(1, power=0.8), "no effect"),
        (lambda: survival(1, power=0.8, margin=0.3), "hazard ratio to rule out"),
        (lambda: survival(0.7, n=100), "event_probability"),
        (lambda: survival(0.7, n=100, events=30, event_probability=0.3), "not both"),
        (lambda: farr.precision_proportion(0.2, half_width=5), r"half_width=0\.05"),
        (lambda: farr.precision_proportion(0.9, n=9, measure="sensitivity"), "needs prevalence"),
        (lambda: farr.precision_proportion(0.9, n=9, prevalence=0.1), "goes with"),
    ],
)
def test_errors_name_the_cause(ask, cause):
    with pytest.raises(farr.FarrError, match=cause):
        ask()


@pytest.mark.parametrize(
    ("ask", "doubt"),
    [
        (lambda: means(100, sd=1, power=0.8), "smallest study"),
        (lambda: means(5, sd=12, power=0.2), "miss the effect"),
        (lambda: means(5, sd=12, clusters=3, cluster_size=50, icc=0.01), r"df = 4\)"),
        (lambda: proportions(0.01, 0.05, n=50), "Fewer than 5"),
    ],
)
def test_doubtful_plans_warn(ask, doubt):
    with pytest.warns(farr.FarrWarning, match=doubt):
        plan = ask()
    assert plan.notes[0] in farr.explain(plan).cautions


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: means(5, sd=12, n=91), "79.8% power"),
        (lambda: means(5, sd=12, n=9000), "over 99.9% power"),
        (lambda: means(5, sd=12, power=0.9, design="paired"), "With 63 pairs, a paired t test"),
        (lambda: means(0, **MARGIN, better="lower", unit="kg"), "higher with treatment by 3 kg"),
        (lambda: proportions(0.3, n=200, power=0.8, better="lower"), "18.1% in the treatment"),
        (lambda: survival(0.7, power=0.8, ratio=2), "treatment and control is 2:1"),
        (lambda: farr.precision_proportion(0.5, n=400), "4.88 percentage points"),
    ],
)
def test_sentences(ask, words):
    assert words in farr.explain(ask())


@pytest.mark.parametrize(
    ("ask", "counted", "point"),
    [
        (lambda: means(5, sd=12, power=0.9), "People enrolled per group", 123),
        (lambda: means(5, sd=12, power=0.8, clusters=10, icc=0.05), "People in each cluster", 20),
        (lambda: survival(0.7, power=0.8), "Events in all", 247),
        (lambda: farr.precision_mean(12, half_width=2), "People enrolled", 141),
    ],
)
def test_the_curve_passes_through_the_plan(ask, counted, point):
    plan = ask()
    axes = farr.plot(plan).axes[0]
    assert axes.get_xlabel() == counted
    assert np.interp(point, *axes.lines[0].get_data()) == pytest.approx(plan.achieved, rel=1e-3)


def test_a_plan_has_only_its_own_names_and_can_be_pickled():
    plan = proportions(0.5, 0.75, n=50)
    assert not hasattr(plan, "difference")
    assert pickle.loads(pickle.dumps(plan)).p2 == 0.75


def test_commands(run):
    asked = ["power-survival", "--hazard-ratio", "0.7", "--power", "0.8"]
    table = pl.read_csv(io.StringIO(run(*asked, "--format", "csv").stdout))
    assert table.equals(survival(0.7, power=0.8).tidy())
    assert "247" in json.dumps(json.loads(run(*asked, "--format", "json").stdout))
    assert "With 247 events in all" in run(*asked, "--explain").stdout
    assert "write --power 0.8" in run(*asked[:-1], "80").stderr


def test_a_detectable_proportion_says_that_it_is_a_rise():
    assert "For a fall" in proportions(0.3, n=100, power=0.8).notes[0]
    assert not proportions(0.3, n=100, power=0.8, better="lower").notes


def test_a_plan_for_a_sensitivity_is_headed_so():
    plan = farr.precision_proportion(0.9, half_width=0.05, measure="sensitivity", prevalence=0.2)
    assert str(plan).startswith("Sample size, for a sensitivity")
