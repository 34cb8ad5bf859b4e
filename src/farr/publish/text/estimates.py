"""Comparisons, adjusted means and curves that follow from a fit, in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from farr.core.errors import listing
from farr.core.messages import Message, Method
from farr.descriptive.group_estimates import BOUNDED
from farr.effects.adjusted_means import Means, PairwiseComparisons
from farr.effects.associations import Scale
from farr.effects.contrasts import Contrast
from farr.effects.covariate_patterns import as_text
from farr.effects.dose_response import DoseResponse
from farr.effects.estimates import Estimates, Sides
from farr.effects.marginal import Marginal, StandardisedMeans
from farr.effects.predictors import plain_text, predictors_of
from farr.inference.measures import ESTIMATE, RISK
from farr.publish.text.associations import READINGS, Sized, at_most, evidence
from farr.publish.text.explanation import Explanation, explains
from farr.publish.text.fits import adjustment
from farr.publish.text.follow_up import time_name
from farr.publish.text.rounding import estimate_phrase, p_phrase, rough
from farr.publish.text.wording import Wording, capital, one_against_another, setting, value_name

_METHODS = {"tukey": "Tukey's", "holm": "Holm's", "bonferroni": "Bonferroni's"}


def _text(value: Any) -> str:
    return rough(value, 6) if isinstance(value, float) else as_text(value)


def pattern(wording: Wording, values: Mapping[str, Any]) -> str:
    return listing(setting(wording.words, name, _text(v)) for name, v in values.items())


def _difference(wording: Wording, first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    one, other = pattern(wording, first), pattern(wording, second)
    if len(first) > 1:
        return f"having {one}, compared with {other},"
    (column,) = first
    one, other = (
        value_name(wording.words, column, _text(side[column])) for side in (first, second)
    )
    return one_against_another(wording.words.name(column), one, other)


def others_than(wording: Wording, columns: Sequence[str]) -> str:
    """What else the model holds, as the end of a sentence."""
    predictors = predictors_of(wording.fit)
    return adjustment(
        wording, [s for s in predictors if not {*s.variables[0].columns} <= {*columns}]
    )


def figures_in(row: Mapping[str, Any], scale: Scale, times: float = 1.0) -> list[float]:
    """A row's estimate, bounds and p-value, on the reporting scale."""
    values = np.array([row[name] for name in BOUNDED], np.float64)
    estimate, *bounds = scale.shown(values * times).tolist()
    return [estimate, *(bounds if times > 0 else bounds[::-1]), row.get("p_value", math.nan)]


def _compared(
    wording: Wording,
    result: Estimates,
    sides: Sequence[Sides],
    scale: Scale,
    quantities: Sequence[str],
) -> Iterator[str]:
    """The table has a row for each of `sides`, for one quantity after another."""
    ending = others_than(wording, [*sides[0].first, *sides[0].where])
    rows = result.table.iter_rows(named=True)
    for (quantity, (first, second, where)), row in zip(
        product(quantities, sides), rows, strict=True
    ):
        if first != second:
            figures = figures_in(row, scale)
            size = Sized(scale, result.level, figures, quantity, wording.outcome_unit)
            opening = f"where {pattern(wording, where)}, " if where else ""
            yield size.sentence(_difference(wording, first, second), ending, opening)
            ending = ""


def _on_model_scale(wording: Wording, result: Estimates, sides: Sequence[Sides]) -> list[str]:
    scale = wording.scale
    quantities = [wording.quantity(outcome, net=False) for outcome in wording.outcomes]
    if result.effect_measure != result.fit.info.measure:  # the times at risk differ too
        scale, quantities = (
            scale._replace(measure=result.effect_measure),
            [f"mean {wording.outcome}"],
        )
    return at_most(_compared(wording, result, sides, scale, quantities))


@explains(Contrast, PairwiseComparisons)
def explain_comparisons(wording: Wording, result: Estimates) -> Explanation:
    findings = _on_model_scale(wording, result, result.sides)
    if result.adjustment in _METHODS:
        findings.append(
            f"The p-values allow for multiple comparisons by {_METHODS[result.adjustment]} method."
        )
    cautions = (
        ["The p-values do not allow for multiple comparisons."]
        if result.adjustment == "none" and len(result.table) > 1
        else []
    )
    reading = (
        READINGS.get(wording.scale.measure)
        if result.effect_measure == result.fit.info.measure
        else None
    )
    return Explanation.saying(findings, [*cautions, *filter(None, [reading]), *result.notes])


def _level(wording: Wording, result: Estimates, row: Mapping[str, Any], is_typical: bool) -> str:
    """A mean or risk with its interval. `is_typical` undoes the log of a logged outcome."""
    is_logged = is_typical and wording.is_logged
    figures = figures_in(row, wording.scale if is_logged else Scale(ESTIMATE))[:3]
    if result.effect_measure is RISK:
        return estimate_phrase([100 * value for value in figures], result.level, "%")
    has_unit = is_logged or not wording.is_logged
    return estimate_phrase(figures, result.level, wording.outcome_unit if has_unit else "")


@explains(Means)
def explain_means(wording: Wording, result: Estimates) -> Explanation:
    if result.is_log:
        return explain_comparisons(wording, result)
    kind = (
        "risk of"
        if result.effect_measure is RISK
        else "geometric mean"
        if wording.is_logged
        else "mean"
    )
    ending = others_than(wording, [*result.sides[0].first, *result.sides[0].where])
    levels = [
        f"{_level(wording, result, row, True)} for {pattern(wording, {**first, **where})}"
        for (first, _, where), row in zip(
            result.sides, result.table.iter_rows(named=True), strict=True
        )
    ]
    opening = f"{ending[2:]}, " if ending else ""
    finding = capital(f"{opening}the {kind} {wording.outcome} was {listing(levels, limit=12)}.")
    cautions = [
        "These are fitted values with any other measurements at their means, unless set, and any "
        "other groups weighted equally, so they need not match the averages in the data.",
        Message(
            "Overlap of intervals is not a test: compare the groups with ", Method("pairs"), "."
        ),
    ]
    return Explanation.saying([finding], [*cautions, *result.notes])


@explains(Marginal, StandardisedMeans)
def explain_marginal(wording: Wording, result: Estimates) -> Explanation:
    """Either the comparisons, or the standardised means on their own."""
    means = result.means if isinstance(result, Marginal) else result
    measured = wording.fit.outcome.text if wording.is_logged else wording.outcome
    quantities = [f"{'risk of' if means.effect_measure is RISK else 'mean'} {measured}"]
    if wording.fit.is_timed:
        clock = plain_text(wording.fit.recipe.outcomes[-2].name)
        times = means.table["time"].gather_every(len(means.sides))
        quantities = [f"risk of {measured} by {time_name(wording.words, clock, t)}" for t in times]
    elif not wording.fit.has_mean:
        categories = means.table["outcome"].unique(maintain_order=True)
        quantities = [f"risk of {measured} = {wording.category(name)}" for name in categories]
    rows, findings = means.table.iter_rows(named=True), []
    for quantity in quantities:
        levels = [
            f"{_level(wording, means, next(rows), False)} for {pattern(wording, side.first)}"
            for side in means.sides
        ]
        findings.append(f"The standardised {quantity} was {listing(levels, limit=12)}.")
    if means is not result:
        scale = Scale(result.effect_measure)
        on_fitted_scale = wording.without_outcome_unit() if wording.is_logged else wording
        findings += at_most(_compared(on_fitted_scale, result, means.sides[1:], scale, quantities))
    caution = (
        "Standardised figures average the model's predictions over the rows used, with "
        f"{wording.words.name(result.variable)} set to each value in turn, so they apply to a "
        "population like this one."
    )
    return Explanation.saying(findings, [caution, *result.notes])


@explains(DoseResponse)
def explain_curve(wording: Wording, result: DoseResponse) -> Explanation:
    name, findings = wording.words.name(result.variable), []
    if not math.isnan(result.p_overall):
        findings.append(
            f"There was {evidence(result.p_overall, result.level)} that {name} was associated "
            f"with {wording.outcome} ({p_phrase(result.p_overall)})"
            f"{others_than(wording, [result.variable])}."
        )
    if not math.isnan(result.p_nonlinear):
        findings.append(
            f"There was {evidence(result.p_nonlinear, result.level)} that the curve departed from "
            f"a straight line ({p_phrase(result.p_nonlinear, 'p for non-linearity')})."
        )
    size = len(result.sides)
    shown = list(range(size)) if size <= 6 else [0, size // 4, 3 * size // 4, size - 1]
    rows = [start + i for start in range(0, len(result.table), size) for i in shown]
    few = replace(result, table=result.table[rows])
    findings += _on_model_scale(wording, few, [result.sides[i] for i in shown])
    caution = "Each interval holds for its own point, not for the whole curve at once."
    return Explanation.saying(findings, [caution, *result.notes])
