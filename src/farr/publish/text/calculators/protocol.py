"""The sample size paragraph of a protocol, with every number needed to repeat the calculation."""

import math

from farr.data.vocabulary import Labels, Per, Units
from farr.display.numbers import percent
from farr.planning.plan import StudyPlan, Unknown, in_groups
from farr.planning.questions import (
    CorrelationTest,
    MeanInterval,
    MeansTest,
    OneProportionTest,
    PlannedInterval,
    PlannedTest,
    ProportionInterval,
    ProportionsTest,
    SurvivalTest,
)
from farr.publish.text.explanation import Explanation, explanation_of
from farr.publish.text.rounding import amount, rough

_GIVEN_DIGITS = 6


@explanation_of.register
def _explain_plan(plan: StudyPlan, labels: Labels, units: Units, per: Per) -> Explanation:
    question, recruitment = plan.question, plan.recruitment
    noun = "pairs" if isinstance(question, MeansTest) and question.is_paired else "participants"
    people = in_groups(plan.analysed or plan.groups, noun) if plan.groups else ""
    if isinstance(question, SurvivalTest):
        findings = [f"With {plan.events:,} events in all, {_claim(plan)}."]
        if question.event_probability:
            findings.append(
                f"If {_share(question.event_probability)} of those followed have an event, that "
                f"takes {people}."
            )
        elif recruitment.ratio:
            ratio = rough(recruitment.ratio, 4)
            findings.append(f"Allocation to treatment and control is {ratio}:1.")
    else:
        findings = [f"With {people}, {_claim(plan)}."]
    lost, cautions = _share(recruitment.dropout), list(plan.notes)
    if plan.analysed:
        enrolled = in_groups(plan.groups, noun)
        findings.append(f"To allow for {lost} drop-out, {enrolled} will be enrolled.")
    elif recruitment.dropout:
        findings.append(f"This is the number to enrol, and allows for {lost} drop-out.")
    if plan.clusters:
        findings.append(
            f"There will be {in_groups(plan.clusters, 'clusters')}, each of {plan.cluster_size:,}. "
            f"The calculation assumes an intracluster correlation of "
            f"{rough(recruitment.icc or 0, _GIVEN_DIGITS)} (design effect "
            f"{rough(plan.design_effect)}), and takes its degrees of freedom from the clusters."
        )
        cautions.append("Clusters that vary in size, or drop out whole, would need a larger study.")
    if isinstance(question, SurvivalTest):
        cautions.append("The hazard ratio is assumed to be constant over time.")
        if abs((recruitment.ratio or 1) - 1) > 0.1:
            cautions.append("With unequal groups, the power may be out by a few percentage points.")
    elif isinstance(question, PlannedInterval):
        cautions.append("The width depends on the sample, so it may well be a little more or less.")
    return Explanation.saying(findings, cautions)


def _share(value: float, digits: int = _GIVEN_DIGITS) -> str:
    """Near 100%, the digits are those of what is left, so 99.96% is never 100%."""
    more = max(0, -math.floor(math.log10(1 - value)) - 1) if value < 1 else 0
    return f"{rough(100 * value, digits + more)}%"


def _points(value: float, digits: int = _GIVEN_DIGITS) -> str:
    text = rough(100 * value, digits)
    return f"{text} percentage point{'' if text == '1' else 's'}"


def _claim(plan: StudyPlan) -> str:
    question = plan.question
    if isinstance(question, PlannedInterval):
        return (
            f"the {percent(question.level)} {plan.method} for {aim(plan)} is expected to have a "
            f"half-width of {_half_width(plan)}"
        )
    assert isinstance(question, PlannedTest)
    test, power = question.hypothesis, _share(plan.target)
    if plan.unknown is Unknown.POWER:  # rounded down, so that 79.96% does not pass for 80%
        tenths = math.floor(1000 * plan.target)
        power = "over 99.9%" if tenths >= 999 else f"{tenths / 10:g}%" if tenths else "under 0.1%"
    level = f"{'one' if test.sides == 1 else 'two'}-sided {percent(test.alpha)} significance level"
    return f"a {plan.method} at the {level} has {power} power to {aim(plan)}"


def _half_width(plan: StudyPlan) -> str:
    digits = _GIVEN_DIGITS if plan.unknown is Unknown.SIZE else 3
    if isinstance(plan.question, MeanInterval):
        return amount(rough(plan.target, digits), plan.question.unit)
    return _points(plan.target, digits)


def aim(plan: StudyPlan) -> str:
    """What follows "power to", or "the confidence interval for"."""
    question, effect = plan.question, plan.effect
    digits = 3 if plan.unknown is Unknown.EFFECT else _GIVEN_DIGITS
    match question:
        case MeansTest(sd=sd, unit=unit):
            spread = f"a standard deviation of {amount(rough(sd, _GIVEN_DIGITS), unit)}"
            size, what = amount(rough(effect, digits), unit), "difference in means"
            if question.is_paired:
                what, spread = "mean difference within pairs", f"{spread} for those differences"
            elif not plan.groups[1:]:
                what = "mean difference from the reference value"
            if not (margin := question.hypothesis.margin):
                return f"detect a {what} of {size}, assuming {spread}"
            return _non_inferiority(
                question,
                amount(rough(margin, _GIVEN_DIGITS), unit),
                f"a true {what} (treatment minus control) of {size} and {spread}",
            )
        case OneProportionTest(p1=p1):
            return f"distinguish a true proportion of {_share(effect, digits)} from {_share(p1)}"
        case ProportionsTest(p1=p1):
            shares = (
                f"{_share(p1)} in the control group and {_share(effect, digits)} in the treatment "
                "group"
            )
            if not (margin := question.hypothesis.margin):
                return f"detect a difference between {shares}"
            return _non_inferiority(question, _points(margin), f"true proportions of {shares}")
        case CorrelationTest():
            return f"distinguish a correlation of {rough(effect, digits)} from 0"
        case SurvivalTest():
            ratio = f"hazard ratio of {rough(effect, digits)} (treatment against control)"
            if not (margin := question.hypothesis.margin):
                return f"detect a {ratio}"
            side = "less" if question.hypothesis.direction > 0 else "more"
            return (
                f"show non-inferiority, by ruling out a hazard ratio of "
                f"{rough(margin, _GIVEN_DIGITS)} or {side}, assuming a true {ratio}"
            )
        case MeanInterval(unit=unit):
            return f"a mean, given a standard deviation of {amount(rough(effect, digits), unit)},"
    assert isinstance(question, ProportionInterval)
    among = question.prevalence and f", where {_share(question.prevalence)} have the disease,"
    return f"a {question.measure} of {_share(effect)}{among or ''}"


def _non_inferiority(test: PlannedTest, margin: str, truth: str) -> str:
    worse = "lower" if test.hypothesis.direction > 0 else "higher"
    return (
        f"show non-inferiority, by ruling out a result that is {worse} with treatment by "
        f"{margin} or more, assuming {truth}"
    )
