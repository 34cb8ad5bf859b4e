"""A model as an equation that can be worked by hand.

Splines, polynomials and scaled variables are multiplied out into powers of what was measured.
Numbers are rounded to as few digits as still give the model's predictions.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.effects.predictors import plain_name
from farr.formula.binder import Binder
from farr.formula.expressions import Apply, Columns, Expression, find_columns
from farr.formula.functions.bases import truncated_powers
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.formula.values import as_factor, vector
from farr.formula.variables import Variable
from farr.models.fit import Fit
from farr.models.frames.timeline import level_names
from farr.prediction.validation.predictions import (
    PredictionTarget,
    Predicts,
    log_hazard,
    predict_at,
)
from farr.publish.report.analysis.subset_constants import with_constants

FEWEST_DIGITS, MOST_DIGITS = 4, 15
# What rounding may add to the linear predictor, as a share of its SD or, for a risk, of 1.
ROUNDING_ERROR = 1e-4
MOST_TERMS = 500


def rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


@dataclass(frozen=True)
class Quantity:
    """Something that is known of a person: a column, or an expression with no learned part."""

    name: str
    is_column: bool
    expression: Expression = field(compare=False, repr=False)


@dataclass(frozen=True)
class Power:
    """(x - origin) ** degree. If it `is_truncated`, it is 0 where x is below the origin."""

    of: Quantity
    degree: int = 1
    origin: float = 0.0
    is_truncated: bool = False

    def values(self, columns: Columns) -> Floats:
        distance = vector(self.of.expression(columns)) - self.origin
        return np.where(self.is_truncated & (distance < 0), 0.0, distance**self.degree)


@dataclass(frozen=True)
class LevelIndicator:
    """1 for those with the level, and otherwise 0."""

    of: Quantity
    level: str

    def values(self, columns: Columns) -> Floats:
        factor = as_factor(self.of.expression(columns))
        return np.asarray(factor.lookup([v == self.level for v in factor.levels], 0, float))


@dataclass(frozen=True)
class Interval:
    """1 for those between the limits, and otherwise 0. It includes just one of them."""

    of: Quantity
    low: float
    high: float
    includes_high: bool

    def values(self, columns: Columns) -> Floats:
        x = vector(self.of.expression(columns))
        if self.includes_high:
            return ((x > self.low) & (x <= self.high)).astype(float)
        return ((x >= self.low) & (x < self.high)).astype(float)


Multiplier = Power | LevelIndicator | Interval
Product = tuple[Multiplier, ...]


class EquationTerm(NamedTuple):
    """The coefficient times all of the multipliers. The constant has none."""

    coefficient: float
    multipliers: Product
    std_error: float = math.nan


class BaselineSurvival(NamedTuple):
    """By the horizon, where the linear predictor is 0."""

    stratum: tuple[tuple[str, str], ...]  # the name and level of each variable of the strata
    survival: float


@dataclass(frozen=True)
class Equation:
    """The sum of the `terms` is the linear predictor, LP. The first term is the constant.

    The prediction is the inverse of the `link` at LP or, with `baselines`, 1 - survival ** exp(LP).
    """

    terms: Sequence[EquationTerm]
    link: str
    baselines: Sequence[BaselineSurvival] = ()
    digits: int = MOST_DIGITS  # significant ones

    def linear(self, columns: Columns) -> Floats:
        each = (
            term.coefficient * math.prod(part.values(columns) for part in term.multipliers)
            for term in self.terms
        )
        return np.atleast_1d(sum(each))

    def to_digits(self, digits: int) -> Self:
        def multiplier(part: Multiplier) -> Multiplier:
            if isinstance(part, Power):
                return replace(part, origin=rounded(part.origin, digits))
            return part

        terms = [
            EquationTerm(rounded(coefficient, digits), tuple(map(multiplier, parts)), error)
            for coefficient, parts, error in self.terms
        ]
        return replace(self, terms=terms, digits=digits)


def fitted_columns(fit: Fit) -> Columns:
    """In the rows that were used."""
    rows = fit.row_index
    return {name: fit.table[name][rows] for name in fit.recipe.columns}


def equation_of(fit: Fit, target: PredictionTarget) -> Equation:
    columns = fitted_columns(fit)
    exact = Equation(list(_terms(fit, columns)), fit.info.link.name)
    linear = exact.linear(columns)
    if fit.is_timed:  # about an average person, the baseline needs few digits
        constant = round(exact.terms[0].coefficient - float(linear.mean()), 2)
        exact = replace(exact, terms=[EquationTerm(constant, ()), *exact.terms[1:]])
        linear = exact.linear(columns)
        exact = replace(exact, baselines=list(_baselines(fit, target, columns, linear)))
    is_risk = target.predicts is not Predicts.MEAN and exact.link != "identity"
    allowed = ROUNDING_ERROR * (1 if is_risk else linear.std())
    shortened = map(exact.to_digits, range(FEWEST_DIGITS, MOST_DIGITS))
    return next((e for e in shortened if np.abs(e.linear(columns) - linear).max() < allowed), exact)


def _baselines(
    fit: Fit, target: PredictionTarget, columns: Columns, linear: Floats
) -> Iterator[BaselineSurvival]:
    """From the risk that the fit predicts for the most average row of each stratum."""
    strata, order = fit.recipe.strata, np.abs(linear).argsort()
    codes = [variable.coded(variable.evaluate(columns))[order] for variable in strata]
    cells, firsts = np.unique(np.column_stack([0 * order, *codes]), axis=0, return_index=True)
    rows = order[firsts]
    risks = predict_at(fit, target, fit.table, fit.row_index[rows])
    if np.isnan(risks).any():
        raise FarrError(
            f"Follow-up{' in one stratum' if strata else ''} ends before ",
            Option("horizon", target.horizon, example=True),
            ", so the model gives no risk by then. Choose an earlier time.",
        )
    with np.errstate(divide="ignore"):  # with no event by the horizon, survival is 1
        hazards = np.exp(log_hazard(risks) - linear[rows])
    for cell, hazard in zip(cells[:, 1:], hazards.tolist(), strict=True):
        levels = zip(strata, cell[:, None], strict=True)
        stratum = tuple((plain_name(v), level_names(v, code)[0]) for v, code in levels)
        places = FEWEST_DIGITS - math.floor(math.log10(min(hazard, math.exp(-hazard)) or 1))
        yield BaselineSurvival(stratum, round(math.exp(-hazard), places))


def _terms(fit: Fit, columns: Columns) -> Iterator[EquationTerm]:
    """Each is a combination of the fit's coefficients, which gives its standard error too."""
    design, estimates = fit.design, fit.equation
    expanded = {name: _columns(fit, v, columns) for name, v in design.variables.items()}
    combinations: dict[Product, Floats] = {(): np.zeros(len(design))}
    combinations[()][0] = design.intercept
    for term in design.terms:
        # The first variable changes fastest among a term's columns.
        each = (expanded[name][name in term.contrasted :] for name in reversed(term.variables))
        for place, sums in zip(term.columns, product(*each), strict=True):
            for parts in product(*(one.items() for one in reversed(sums))):
                multipliers = tuple(part for key, _ in parts for part in key)
                row = combinations.setdefault(multipliers, np.zeros(len(design)))
                row[place] += math.prod(size for _, size in parts) * estimates.kept[place]
            if len(combinations) > MOST_TERMS:
                raise FarrError(
                    f"The equation would have over {MOST_TERMS} terms, which is too many to print. "
                    "Merge levels, or use fewer interactions."
                )
    errors = {
        key: float(np.linalg.norm(estimates.roots(row[None]))) for key, row in combinations.items()
    }
    # A predictor's terms stay together, in order of its knots.
    seen = list(dict.fromkeys(tuple(part.of for part in key) for key in combinations))
    for key in sorted(combinations, key=lambda key: _place(key, seen)):
        if not key or combinations[key].any():
            yield EquationTerm(float(combinations[key] @ estimates.values), key, errors[key])
    for offset in fit.recipe.offsets:
        node = parse_expression(offset.name)
        yield EquationTerm(1.0, (Power(_quantity(fit, _without(node, "offset"))),))


def _place(key: Product, seen: list[tuple[Quantity, ...]]) -> tuple[int, list[float]]:
    knots = [p.origin if isinstance(p, Power) and p.is_truncated else -math.inf for p in key]
    return seen.index(tuple(part.of for part in key)), knots


def _binder(fit: Fit, node: Node) -> Binder:
    return Binder(fit.table, find_columns([node], fit.table.names))


def _without(node: Node, *calls: str) -> Node:
    while node.is_call(*calls) and node.children[0].kind != "keyword":
        node = node.children[0]
    return node


def _quantity(fit: Fit, node: Node) -> Quantity:
    binder, node = _binder(fit, node), _without(node, "I")
    if node.kind == "name":
        return Quantity(binder.column_of[node.value], True, binder.bind(node))
    fixed = with_constants(node, binder, fit.table.dates)
    if any(part.is_call("ns", "bs", "poly") for part in fixed.walk()):
        raise FarrError(
            f"An equation cannot show the spline or polynomial inside {node.text}. Make it a "
            "term of its own."
        )
    return Quantity(fixed.text, False, binder.bind(node))


def _columns(fit: Fit, variable: Variable, columns: Columns) -> list[dict[Product, float]]:
    """Each of the variable's columns, as a sum of multiples of products."""
    node = _without(parse_expression(variable.name), "I")
    if variable.levels:
        return [{(part,): 1.0} for part in _groups(fit, variable, node, columns)]
    rule = variable.expression.function if isinstance(variable.expression, Apply) else None
    if truncated_powers(rule, 0) is None:
        return [{(Power(_quantity(fit, node)),): 1.0}]
    x = _quantity(fit, _argument(node, "x", 0))
    # Powers about a central value need fewer digits.
    centre = rounded(float(np.median(vector(x.expression(columns)))), 2)
    basis = truncated_powers(rule, centre) or []
    if all(column.polynomial.degree() < 2 for column in basis):
        centre, basis = 0.0, truncated_powers(rule, 0) or []
    sums = []
    for polynomial, jumps in basis:
        constant, *sizes = np.real(polynomial.coef).tolist()
        column: dict[Product, float] = {(): constant}
        column |= {(Power(x, degree, centre),): size for degree, size in enumerate(sizes, 1)}
        column |= {(Power(x, degree, knot, True),): size for (knot, degree), size in jumps.items()}
        sums.append(column)
    return sums


def _argument(call: Node, name: str, place: int) -> Node:
    named = [c.children[0] for c in call.children if (c.kind, c.value) == ("keyword", name)]
    return named[0] if named else [c for c in call.children if c.kind != "keyword"][place]


def _groups(fit: Fit, variable: Variable, node: Node, columns: Columns) -> list[Multiplier]:
    """The labels of `cut` are rounded, and those of quantile groups say no limit."""
    levels = variable.levels or ()
    inner = _without(node, "I", "factor", "as.factor", "relevel", "strata")
    if not inner.is_call("cut", "quantile_groups"):
        groups = replace(_quantity(fit, inner), expression=variable.expression)
        return [LevelIndicator(groups, level) for level in levels]
    x, binder = _quantity(fit, _argument(inner, "x", 0)), _binder(fit, inner)
    cut = with_constants(inner, binder, ())
    breaks = np.unique(vector(binder.bind(_argument(cut, "breaks", 1))(fit.table)))
    breaks[[0, -1]] = -np.inf, np.inf
    is_left = any(
        c.kind == "keyword" and c.text in ("right = FALSE", "right = F") for c in cut.children
    )
    codes: Array = variable.coded(variable.evaluate(columns))
    members = vector(x.expression(columns))[np.unique(codes, return_index=True)[1]]
    places = breaks.searchsorted(members, "right" if is_left else "left")
    return [Interval(x, float(breaks[i - 1]), float(breaks[i]), not is_left) for i in places]
