"""Each predictor's association in the terms that a paper uses: groups, steps and points."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, check_level, quietly
from farr.core.messages import python_literal
from farr.data.columns import Array, Factor, Floats
from farr.effects.covariate_patterns import across_strata, as_text, require_room
from farr.effects.dose_response import dose_response
from farr.effects.estimates import differences
from farr.effects.predictors import Predictor, find_predictor, predictors_of
from farr.engine.products import Block, Layout
from farr.formula.binding import load
from farr.formula.design import Term
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame, RowCounts
from farr.formula.parser import parse_expression
from farr.formula.variables import bind_variable
from farr.inference.measures import (
    DIFFERENCE,
    GEOMETRIC_MEAN_RATIO,
    PREVALENCE_RATIO,
    RISK_RATIO,
    Measure,
)
from farr.inference.wald import chi_square_tail
from farr.models.choice import natural_order
from farr.models.fit import Fit
from farr.models.summaries.summary import TableOptions

MAX_SETTINGS = 2000  # combinations of the modifiers' values; no table could show more
MAX_TREND_GROUPS = 20
_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}


class Scale(NamedTuple):
    """How a fit's comparisons are reported."""

    measure: Measure
    factor: float = 1.0  # from a coefficient to the natural log of a ratio

    @property
    def is_ratio(self) -> bool:
        return self.measure.is_ratio

    @property
    def null(self) -> float:
        return self.measure.null

    def shown(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(values * self.factor) if self.is_ratio else values


def reporting_scale(fit: Fit) -> Scale:
    """A difference in a logged outcome is a ratio of geometric means."""
    left = fit.outcome
    is_logged = left.is_call(*_LOG_BASES) and len(left.children) == 1
    if is_logged and fit.info.measure is DIFFERENCE:
        return Scale(GEOMETRIC_MEAN_RATIO, math.log(_LOG_BASES[left.value]))
    if fit.info.measure is RISK_RATIO and fit.vocabulary.design == "cross_sectional":
        return Scale(PREVALENCE_RATIO)
    return Scale(fit.info.measure)


class Comparison(NamedTuple):
    """Figures are on the reporting scale, so a ratio is the ratio itself."""

    outcome: str | None  # which of a multinomial model's
    where: tuple[str, ...]  # the value of each modifier
    value: str | None  # the group or point that is set against the reference; None for a step
    estimate: float
    conf_low: float
    conf_high: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Effect:
    predictor: Predictor
    scale: Scale
    level: float
    step: float | None  # of a slope; for a line in the log, the factor
    reference: str | None  # the group or point
    modifiers: Sequence[Predictor]  # what it interacts with
    comparisons: Sequence[Comparison]  # by outcome, then by the modifiers' values
    rows: Sequence[Floats] = ()  # each comparison, as multipliers of the coefficients

    @property
    def p_overall(self) -> float:
        """Of any association. Beyond one comparison, it is a joint test of all its terms."""
        if len(self.comparisons) == 1 and self.predictor.shape != "curve":
            return self.comparisons[0].p_value
        return _p_value(self.predictor.fit, self.predictor.terms)

    @property
    def p_interaction(self) -> float:
        names = {variable.name for variable in self.predictor.variables}
        mixed = [term for term in self.predictor.terms if not names.issuperset(term.variables)]
        # Without the simpler terms that they contain, these terms hold more than the interaction.
        fitted = {frozenset(term.variables) for term in self.predictor.fit.design.terms}
        simpler = {frozenset(term.variables) - {name} for term in mixed for name in term.variables}
        return _p_value(self.predictor.fit, mixed) if simpler <= fitted else math.nan

    @property
    def p_nonlinear(self) -> float:
        """nan unless the curve can be a straight line, and is the same for everyone."""
        if self.predictor.shape != "curve" or self.modifiers or self.predictor.column is None:
            return math.nan
        with quietly():
            points = self.predictor.low_middle_high[1:2]
            return dose_response(
                self.predictor.fit, self.predictor.column, values=points
            ).p_nonlinear


def _p_value(fit: Fit, terms: Sequence[Term]) -> float:
    """By Wald's test or, as for a penalised fit's single coefficients, by the likelihood ratio."""
    places = fit.coef_index.of_terms(terms)
    kept = [i for i in places if fit.coefficients.kept[i]]
    unit = np.eye(len(fit.coef_index))
    if kept and fit.info.is_penalised and (tests := fit.likelihood_tests):
        others = [i for i in np.flatnonzero(fit.coefficients.kept) if i not in kept]
        (reduction,) = tests.deviance_reductions([unit[:, others], unit[:, kept]])
        return chi_square_tail(reduction, len(kept))
    return fit.inference.wald_test(unit[kept]).p_value


def effect_of(predictor: Predictor, per: Mapping[str, float], level: float = 0.95) -> Effect:
    """Within each group of whatever it interacts with, or at a measurement's quartiles.

    `per` has steps by name. For a line in the log, a step is a factor, by default 2.
    """
    check_level(level)
    fit, scale = predictor.fit, reporting_scale(predictor.fit)
    if not predictor.is_comparable:
        raise across_strata(predictor.name)
    partners = {name for term in predictor.terms for name in term.variables}
    modifiers = [
        other
        for other in predictors_of(fit)
        if other.variables != predictor.variables
        and any(v.name in partners for v in other.variables)
    ]
    if predictor.shape == "basis" or any(other.shape == "basis" for other in modifiers):
        return Effect(predictor, scale, level, None, None, modifiers, [])
    choices = [other.groups or list(dict.fromkeys(other.low_middle_high)) for other in modifiers]
    if math.prod(map(len, choices)) > MAX_SETTINGS:
        return Effect(predictor, scale, level, None, None, modifiers, [])
    settings = list(product(*choices))
    points, multiplier, step = _points(predictor, per.get(predictor.name))
    require_room(len(points) * len(settings) * len(fit.design))
    values = {name: np.concatenate([v] * len(settings)) for name, v in predictor.at(points).items()}
    for i, other in enumerate(modifiers):
        values |= other.at([setting[i] for setting in settings for _ in points])
    rows = _design_rows(fit, values).reshape(len(settings), len(points), -1)
    steps = (rows[:, 1:] - rows[:, :1]).reshape(-1, len(fit.design)) * multiplier
    figures = _figures(fit, steps, level)
    names = [as_text(point) for point in points[1:]] if step is None else [None]
    labels = product(fit.coef_index.outcomes or [None], settings, names)
    shown = (scale.shown(figures[key]).tolist() for key in ("estimate", "conf_low", "conf_high"))
    comparisons = [
        Comparison(outcome, tuple(map(as_text, where)), name, *numbers)
        for (outcome, where, name), *numbers in zip(
            labels, *shown, figures["p_value"].tolist(), strict=True
        )
    ]
    reference = as_text(points[0]) if step is None else None
    return Effect(
        predictor,
        scale,
        level,
        step,
        reference,
        modifiers,
        comparisons,
        [*fit.coef_index.expand(steps)],
    )


def _points(predictor: Predictor, per: float | None) -> tuple[list[Any], float, float | None]:
    """The reference and the other values; what their differences are multiplied by; the step."""
    if predictor.shape == "groups":
        return predictor.groups, 1.0, None
    if predictor.shape == "curve":
        low, middle, high = predictor.low_middle_high
        ends = (float(predictor.observed.min()), float(predictor.observed.max()))
        others = [
            _first_distinct(predictor, middle, side) for side in zip((low, high), ends, strict=True)
        ]
        return [middle, *(point for side in others for point in side)], 1.0, None
    is_plain = predictor.column is None or isinstance(predictor.variables[0].expression, Lookup)
    low, high = (0.0, 1.0) if is_plain else (predictor.observed.min(), predictor.observed.max())
    if predictor.shape == "slope":
        step = per or predictor.natural_step
        return [float(low), float(high)], step / (high - low), step
    if per is not None and per <= 1:
        raise FarrError(f"{predictor.name} is logged, so its per is a factor, such as 2 or 1.1.")
    return [float(low), float(high)], math.log(per or 2) / math.log(high / low), per or 2.0


def _first_distinct(
    predictor: Predictor, reference: float, choices: Sequence[float]
) -> list[float]:
    """The first choice that the model can tell from the reference, as a flat stretch cannot."""
    columns = np.column_stack(list(predictor.at([reference, *choices]).values()))
    differs = (columns[1:] != columns[0]).any(axis=1)
    return [point for point, kept in zip(choices, differs, strict=True) if kept][:1]


def steps_of(predictor: Predictor, per: Mapping[str, float]) -> tuple[float | None, list[float]]:
    """For a predictor of one variable: its step, and what each coefficient is multiplied by."""
    points, multiplier, step = _points(predictor, per.get(predictor.name))
    variable = predictor.variables[0]
    if variable.levels:
        return None, [1.0] * (len(points) - 1)
    values = predictor.at(points)[variable.name].ravel().astype(np.float64)
    return step, list(((values[1:] - values[0]) * multiplier).tolist())


def _design_rows(fit: Fit, values: Mapping[str, Array]) -> Floats:
    """Variables that are not given are at 0 or their first level, which cancels in a comparison."""
    size, design = len(next(iter(values.values()))), fit.design
    others = {
        name: np.zeros((size, v.width)) if v.levels is None else np.zeros(size, np.intp)
        for name, v in design.variables.items()
    }
    row_counts = RowCounts(size, 0, 0, Counter())
    frame = Frame(
        others | dict(values), design.sizes, [], None, None, range(size), None, row_counts
    )
    return Block(Layout(design, 0), frame).times(np.eye(len(design)))


def _figures(fit: Fit, steps: Floats, level: float) -> dict[str, Floats]:
    """A comparison that is one coefficient has that coefficient's figures, by the fit's method."""
    figures, _ = differences(fit, steps, np.zeros(len(steps)), level)
    multipliers = fit.coef_index.expand(steps)
    if fit.info.is_penalised:
        profiled = fit.coefficient_table(TableOptions(level))
        for row in np.flatnonzero(np.count_nonzero(multipliers, axis=1) == 1):
            place = np.flatnonzero(multipliers[row])[0]
            bounds = (
                np.array([profiled["conf_low"][place], profiled["conf_high"][place]])
                * multipliers[row, place]
            )
            figures["conf_low"][row], figures["conf_high"][row] = np.sort(bounds)
            figures["p_value"][row] = profiled["p_value"][place]
    return figures


def crude_effect(effect: Effect, per: Mapping[str, float]) -> Effect:
    """The same comparisons with no adjustment, on the same rows and with any offset.

    An interaction is kept, so that each crude estimate answers the same question.
    """
    predictor, fit = effect.predictor, effect.predictor.fit
    kept = {v.name for one in (predictor, *effect.modifiers) for v in one.variables}
    terms = [term for term in fit.design.terms if kept.issuperset(term.variables)]
    strata = fit.recipe.strata_of(c for name in kept for c in fit.design.variables[name].columns)
    if len(terms) == len(fit.design.terms) and len(strata) == len(fit.recipe.strata):
        return effect
    # In y ~ 0 + sex + age, sex stands in for the intercept, which age still needs without it.
    has_stand_in = not fit.design.intercept and any(
        all(fit.design.variables[name].levels for name in term.variables)
        for term in fit.design.terms
    )
    formula = fit.formula_with(terms, strata)
    alone = fit.refit(f"{formula} + 1" if has_stand_in else formula)
    with quietly():
        unadjusted = find_predictor(predictors_of(alone), predictor.variables[0].name)
        return effect_of(unadjusted, per, effect.level)


class Trend(NamedTuple):
    """The model with ordered groups replaced by their scores 0, 1, 2, ... as its first term."""

    fit: Fit
    groups: Sequence[str]  # lowest first
    p_value: float


def trend_of(effect: Effect) -> Trend | None:
    """None unless the predictor is three or more ordered groups, and in no interaction."""
    predictor, fit = effect.predictor, effect.predictor.fit
    variable, levels = predictor.variables[0], predictor.variables[0].levels or ()
    is_simple = not (predictor.variables[1:] or effect.modifiers or fit.coef_index.outcomes)
    if not (is_simple and fit.design.intercept and 3 <= len(levels) <= MAX_TREND_GROUPS):
        return None
    node = parse_expression(variable.name)
    node = node.children[0] if node.is_call("relevel") else node
    binder, table, _ = load(fit.data, [node], {})
    example = bind_variable(node, binder).evaluate(table.no_rows)
    if not isinstance(example, Factor):
        return None
    present = [level for level in example.levels if level in levels]
    if len(present) < len(levels) or not (groups := natural_order(node, example, present)):
        return None
    scores = (f"{i} * ({node.text} == {python_literal(g)})" for i, g in enumerate(groups) if i)
    others = [term for term in fit.design.terms if variable.name not in term.variables]
    scored = fit.refit(fit.formula_with([f"I({' + '.join(scores)})", *others]))
    return Trend(scored, groups, _p_value(scored, scored.design.terms[:1]))
