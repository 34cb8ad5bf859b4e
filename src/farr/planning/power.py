"""The size, power or detectable effect of a test: whichever is left out."""

from typing import Literal

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Message, Option
from farr.planning.inputs import between, leave_one_out, share, whole
from farr.planning.plan import StudyPlan
from farr.planning.questions import (
    CorrelationTest,
    Hypothesis,
    MeansTest,
    OneProportionTest,
    ProportionsTest,
    SurvivalTest,
)
from farr.planning.recruitment import Recruitment
from farr.planning.solver import solve

Better = Literal["higher", "lower"]


def power_means(
    difference: float | None = None,
    *,
    sd: float | None = None,
    n: int | None = None,
    power: float | None = None,
    alpha: float | None = None,
    sides: int | None = None,
    design: Literal["two_sample", "one_sample", "paired"] = "two_sample",
    ratio: float = 1,
    dropout: float = 0,
    cluster_size: int | None = None,
    clusters: int | None = None,
    icc: float | None = None,
    margin: float | None = None,
    better: Better | None = None,
    unit: str = "",
) -> StudyPlan:
    """Plan a t test. Leave out one of `difference`, `n` and `power`, and it is worked out.

    Agrees with R's `power.t.test`. The result's `n` is rounded up, and `n_exact` is not.

    >>> plan = farr.power_means(difference=5, sd=12, power=0.9)
    >>> plan.n, plan.total, round(plan.n_exact, 2)
    (123, 246, 122.01)

    :section: Plan a study (1)
    :title: Sample size or power: means
    :purpose: Sample size or power, for means.
    :command: farr power-means --difference 5 --sd 12 --power 0.9
    :param difference: The true difference: treatment minus control. With a margin, often 0.
    :param sd: The SD within a group or, if paired, of the differences.
    :param n: People enrolled per group (in the control group, if unequal), or pairs.
    :param power: The chance of a significant result, such as 0.8.
    :param alpha: The significance level. Default: 0.05 or, with a margin, a one-sided 0.025.
    :param sides: 1 or 2: the tails that alpha covers. Default: 2, but 1 with a margin.
    :param design: Two groups, one mean against a fixed value, or pairs.
    :param ratio: People in the treatment group for each control.
    :param dropout: The share who will give no outcome, such as 0.1.
    :param cluster_size: People enrolled in each cluster.
    :param clusters: Clusters per group (in the control group, if unequal).
    :param icc: The intracluster correlation.
    :param margin: For non-inferiority: how much worse is too much, above 0.
    :param better: Which way is good. A margin needs it, and an effect is sought that way.
    :param unit: The outcome's unit, for the sentence: mmHg.
    """
    check_choice("design", design, ("two_sample", "one_sample", "paired"))
    groups = _ratio(ratio, design == "two_sample")
    recruitment, n = Recruitment.checked(n, dropout, groups, icc, cluster_size, clusters)
    leave_one_out({"difference": difference, "n": n, "power": power})
    difference = None if difference is None else between("difference", difference)
    hypothesis = Hypothesis.checked(alpha, sides, _margin(margin), better, difference or 0)
    test = MeansTest(hypothesis, between("sd", sd, 0), design == "paired", str(unit))
    return solve(test, recruitment, difference, n, power)


def power_proportions(
    p1: float | None = None,
    p2: float | None = None,
    *,
    n: int | None = None,
    power: float | None = None,
    alpha: float | None = None,
    sides: int | None = None,
    design: Literal["two_sample", "one_sample"] = "two_sample",
    ratio: float = 1,
    dropout: float = 0,
    cluster_size: int | None = None,
    clusters: int | None = None,
    icc: float | None = None,
    margin: float | None = None,
    better: Better | None = None,
) -> StudyPlan:
    """Plan a test of proportions. Leave out one of `p2`, `n` and `power`, and it is worked out.

    Agrees with R's `power.prop.test` and, for one sample, with `pwr.p.test`. A `p2` that is worked
    out lies above `p1`, unless lower is `better`.

    >>> round(farr.power_proportions(0.5, 0.75, n=50).power, 4)
    0.7402

    :section: Plan a study (2)
    :title: Sample size or power: proportions
    :purpose: Sample size or power, for proportions.
    :command: farr power-proportions --p1 0.3 --p2 0.2 --power 0.8
    :param p1: The proportion among controls or, for one sample, under the null.
    :param p2: The true proportion with treatment, or in the one sample.
    :param n: People enrolled per group (in the control group, if unequal).
    :param power: The chance of a significant result, such as 0.8.
    :param alpha: The significance level. Default: 0.05 or, with a margin, a one-sided 0.025.
    :param sides: 1 or 2: the tails that alpha covers. Default: 2, but 1 with a margin.
    :param design: Two groups, or one against a fixed proportion.
    :param ratio: People in the treatment group for each control.
    :param dropout: The share who will give no outcome, such as 0.1.
    :param cluster_size: People enrolled in each cluster.
    :param clusters: Clusters per group (in the control group, if unequal).
    :param icc: The intracluster correlation.
    :param margin: For non-inferiority: how much worse is too much; 0.1 is 10 points.
    :param better: Which way is good. A margin needs it, and an effect is sought that way.
    """
    check_choice("design", design, ("two_sample", "one_sample"))
    groups = _ratio(ratio, design == "two_sample")
    recruitment, n = Recruitment.checked(n, dropout, groups, icc, cluster_size, clusters)
    p1, p2 = share("p1", p1), None if p2 is None else share("p2", p2)
    leave_one_out({"p2": p2, "n": n, "power": power})
    margin = None if margin is None else share("margin", _margin(margin))
    if margin and not groups:
        raise FarrError(
            "One sample takes no margin. Give the worst acceptable proportion as ",
            Option("p1"),
            ", with ",
            Option("sides", 1),
            ".",
        )
    hypothesis = Hypothesis.checked(alpha, sides, margin, better, (p2 or p1) - p1)
    test = (ProportionsTest if groups else OneProportionTest)(hypothesis, p1)
    if not 1e-12 < test.null < 1 - 1e-12 and margin:
        raise FarrError(
            f"A proportion cannot be worse than {p1:g} by {margin:g}, if {better} is better. "
            "Check ",
            Option("margin"),
            ", which is a difference and not a ratio, and ",
            Option("better"),
            ".",
        )
    return solve(test, recruitment, p2, n, power)


def power_correlation(
    r: float | None = None,
    *,
    n: int | None = None,
    power: float | None = None,
    alpha: float | None = None,
    sides: int | None = None,
    dropout: float = 0,
) -> StudyPlan:
    """Plan a test that a correlation is 0. Leave out one of `r`, `n` and `power`.

    Agrees with R's `pwr.r.test`.

    >>> farr.power_correlation(0.3, power=0.8).n
    85

    :section: Plan a study (3)
    :title: Sample size or power: a correlation
    :purpose: Sample size or power, for a correlation.
    :command: farr power-correlation --r 0.3 --power 0.8
    :param r: The true correlation.
    :param n: People enrolled.
    :param power: The chance of a significant result, such as 0.8.
    :param alpha: The significance level. Default: 0.05.
    :param sides: 1 or 2: the tails that alpha covers. Default: 2, but 1 with a margin.
    :param dropout: The share who will give no outcome, such as 0.1.
    """
    recruitment, n = Recruitment.checked(n, dropout)
    leave_one_out({"r": r, "n": n, "power": power})
    r = None if r is None else between("r", r, -1, 1)
    test = CorrelationTest(Hypothesis.checked(alpha, sides, change=r or 0))
    return solve(test, recruitment, r, n, power)


def power_survival(
    hazard_ratio: float | None = None,
    *,
    events: int | None = None,
    power: float | None = None,
    alpha: float | None = None,
    sides: int | None = None,
    event_probability: float | None = None,
    n: int | None = None,
    ratio: float = 1,
    dropout: float = 0,
    cluster_size: int | None = None,
    clusters: int | None = None,
    icc: float | None = None,
    margin: float | None = None,
    better: Better | None = None,
) -> StudyPlan:
    """Plan a log-rank test, by Schoenfeld's formula. Leave out the ratio, the size or the power.

    The size is a number of `events`. With an `event_probability` it is a number of people too, and
    can be given as `n`. A ratio that is worked out lies below 1, unless higher is `better`.

    >>> plan = farr.power_survival(hazard_ratio=0.7, power=0.8, event_probability=0.3)
    >>> plan.events, plan.n
    (247, 412)

    :section: Plan a study (4)
    :title: Sample size or power: survival
    :purpose: Events, sample size or power, for survival.
    :command: farr power-survival --hazard-ratio 0.7 --power 0.8
    :param hazard_ratio: The true hazard ratio: treatment over control.
    :param events: Events in both groups together.
    :param power: The chance of a significant result, such as 0.8.
    :param alpha: The significance level. Default: 0.05 or, with a margin, a one-sided 0.025.
    :param sides: 1 or 2: the tails that alpha covers. Default: 2, but 1 with a margin.
    :param event_probability: The share of all who are followed that will have an event.
    :param n: In place of events: people enrolled per group (in the control group, if unequal).
    :param ratio: People in the treatment group for each control.
    :param dropout: The share who will give no outcome, such as 0.1.
    :param cluster_size: People enrolled in each cluster.
    :param clusters: Clusters per group (in the control group, if unequal).
    :param icc: The intracluster correlation.
    :param margin: For non-inferiority: the hazard ratio to rule out, such as 1.3.
    :param better: Which hazard is better. With a margin, the default is lower.
    """
    recruitment, n = Recruitment.checked(n, dropout, _ratio(ratio), icc, cluster_size, clusters)
    if event_probability is not None:
        event_probability = share("event_probability", event_probability, also=1)
    elif n or dropout or icc is not None:
        raise FarrError(
            "Power depends on the events. To count people, drop-out or clusters, give ",
            Option("event_probability"),
            ": the share of people who will have an event.",
        )
    size: float | None = n
    if events is not None:
        if n is not None:
            raise FarrError("Give ", Option("events"), " or the number of people, not both.")
        events, followed = whole("events", events, 1), 1 - recruitment.dropout
        size = events / (sum(recruitment.shares) * followed * (event_probability or 1))
    leave_one_out({"hazard_ratio": hazard_ratio, "n" if n else "events": size, "power": power})
    hazard_ratio = None if hazard_ratio is None else between("hazard_ratio", hazard_ratio, 0)
    if margin is not None:
        margin, better = between("margin", margin, 0), better or "lower"
    hypothesis = Hypothesis.checked(alpha, sides, margin, better, (hazard_ratio or 0) - 1)
    if margin is not None and (margin - 1) * hypothesis.direction >= 0:
        raise FarrError(
            Option("margin"),
            " is the hazard ratio to rule out. It is above 1, such as 1.3, ",
            "if the event is bad, and below 1 only with ",
            Option("better", "higher"),
            ".",
        )
    test = SurvivalTest(hypothesis, event_probability)
    return solve(test, recruitment, hazard_ratio, size, power, events)


def _ratio(ratio: float, has_two_groups: bool = True) -> float | None:
    if has_two_groups:
        return between("ratio", ratio)
    if ratio != 1:
        raise FarrError(Option("ratio"), " is for two groups. Leave it out.")
    return None


def _margin(margin: float | None) -> float | None:
    if margin is not None and (margin := between("margin", margin)) <= 0:
        raise FarrError(
            "A margin is a size above 0, with no sign",
            Message(": write ", Option("margin", -margin)) if margin else "",
            ". Which way is worse follows from ",
            Option("better"),
            ".",
        )
    return margin
