"""Functions that reshape a measurement. Each learns from all rows and returns the rule to apply."""

from collections.abc import Callable
from functools import partial
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from farr.core.errors import FarrError
from farr.data.columns import Column, Factor, Floats
from farr.formula.values import THIS_VARIABLE, count_below, flag, observed, scalar, vector, whole
from farr.stats.quantiles import quantiles

Rule = Callable[[Column], Floats]
_MAX_DEGREE = 30
_MAX_SPLINE_DEGREE = 7
_MAX_DF = 200


def _finite(x: Column) -> Floats:
    values = observed(x)
    if not np.isfinite([values.min(), values.max()]).all():
        raise FarrError(THIS_VARIABLE, " has infinite values. Remove or correct those rows.")
    return values


def scale(x: Column, center: Column | bool = True, scale: Column | bool = True) -> Rule:
    values = _finite(x)

    def setting(given: Column | bool, name: str, learn: Callable[[], Any], off: float) -> float:
        if isinstance(given, Factor | bool):
            return float(learn()) if flag(given, name) else off
        return scalar(given, name)

    centre = setting(center, "center", values.mean, 0.0)
    squares = np.square(values - centre).sum()
    spread = setting(scale, "scale", lambda: np.sqrt(squares / max(1, len(values) - 1)), 1.0)
    if spread == 0 or (isinstance(scale, bool) and centre and values.min() == values.max()):
        raise FarrError(THIS_VARIABLE, " is constant, so it cannot be scaled.")
    return partial(_standardised, centre, spread)


def _standardised(centre: float, spread: float, x: Column) -> Floats:
    return (vector(x) - centre) / spread


def poly(x: Column, degree: Column | int = 1, raw: Column | bool = False) -> Rule:
    """Orthonormal polynomials, by their three-term recurrence."""
    order = whole(degree, "The degree", 1, _MAX_DEGREE)
    if flag(raw, "raw"):
        return partial(_powers, order)
    values = _finite(x)
    if len(np.unique(values[:1000])) <= order and (distinct := len(np.unique(values))) <= order:
        raise FarrError(
            f"A polynomial of degree {order} needs more than {order} different values, "
            f"but there are {distinct}. Lower the degree, or use factor()."
        )
    centre = float(values.mean())
    values = values - centre
    first = len(values) ** -0.5
    before, current, norm = np.zeros(1), np.full(len(values), first), 0.0
    recurrence = []
    for _ in range(order):
        following = values * current
        shift = float(following @ current)
        following -= shift * current + norm * before
        norm = float(np.sqrt(following @ following))
        recurrence.append((shift, norm))
        before, current = current, following / norm
    return partial(_orthogonal, centre, first, recurrence)


def _powers(order: int, x: Column) -> Floats:
    values = vector(x)
    return np.array([values**power for power in range(1, order + 1)]).T


def _orthogonal(
    centre: float, first: float, recurrence: list[tuple[float, float]], x: Column
) -> Floats:
    values = vector(x) - centre
    basis = np.empty((len(recurrence), len(values)))
    before, current, last_norm = np.zeros(1), np.full(1, first), 0.0
    for row, (shift, norm) in zip(basis, recurrence, strict=True):
        row[:] = ((values - shift) * current - last_norm * before) / norm
        before, current, last_norm = current, row, norm
    return basis.T


def bs(
    x: Column,
    df: Column | None = None,
    knots: Column | None = None,
    degree: Column | int = 3,
    intercept: Column | bool = False,
    boundary_knots: Column | None = None,
) -> Rule:
    """B-splines. Beyond the boundary each goes on as the polynomial that it ends with."""
    order = whole(degree, "The degree", 1, _MAX_SPLINE_DEGREE)
    dropped = not flag(intercept, "intercept")
    spline = _b_splines(x, order, df, order + 1 - dropped, knots, boundary_knots)
    return _in_pieces(spline, spline.c[:, dropped:], degree_outside=order)


def ns(
    x: Column,
    df: Column | None = None,
    knots: Column | None = None,
    intercept: Column | bool = False,
    boundary_knots: Column | None = None,
) -> Rule:
    """Cubic splines that have no curvature at the boundary, and go on straight beyond it."""
    dropped = not flag(intercept, "intercept")
    spline = _b_splines(x, 3, df, 2 - dropped, knots, boundary_knots)
    ends = spline.t[[0, -1]]
    curvature = spline(ends, nu=2)[:, dropped:] + 0.0
    # Householder's basis for the null space is the one that gives R's coefficients.
    uncurved = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return _in_pieces(spline, spline.c[:, dropped:] @ uncurved, degree_outside=1)


def _b_splines(
    x: Column,
    degree: int,
    df: Column | None,
    least_df: int,
    knots: Column | None,
    boundary_knots: Column | None,
) -> Any:
    from scipy.interpolate import BSpline

    values = _finite(x)
    ends = np.array([values.min(), values.max()])
    if boundary_knots is not None:
        ends = np.sort(_finite(boundary_knots))
        if len(ends) != 2:
            raise FarrError("Boundary.knots must be two numbers.")
        values = values[(values >= ends[0]) & (values <= ends[1])]
    if ends[0] == ends[1] or not len(values):
        raise FarrError("A spline needs values that differ, between its boundary knots.")
    if knots is not None:
        inner = np.sort(_finite(knots))
        if len(inner) > _MAX_DF or inner[0] <= ends[0] or inner[-1] >= ends[1]:
            raise FarrError(
                f"Give at most {_MAX_DF} knots, all inside the range {ends[0]:g} to {ends[1]:g}."
            )
    else:
        count = 0 if df is None else whole(df, "df", least_df, _MAX_DF) - least_df
        inner = _quantile_knots(values, count, ends)
    sequence = np.concatenate([[ends[0]] * (degree + 1), inner, [ends[1]] * (degree + 1)])
    return BSpline(sequence, np.eye(len(inner) + degree + 1), degree)


def _quantile_knots(values: Floats, count: int, ends: Floats) -> Floats:
    """A knot that ties with the boundary moves an eighth of the way to the next, as in R."""
    knots = quantiles(values, np.arange(1, count + 1) / (count + 1))
    for end in ends:
        tied = knots == end
        if count and tied.all():
            raise FarrError(
                f"So many values equal {end:g} that every knot falls there. Give knots= yourself."
            )
        if tied.any():
            gaps = knots[~tied] - end
            knots[tied] += gaps[np.abs(gaps).argmin()] / 8
    return knots


def _in_pieces(spline: Any, weights: Floats, degree_outside: int) -> Rule:
    """Combinations of B-splines as one polynomial for each interval, and one beyond each end.

    In this form NumPy evaluates them several times faster than SciPy does, and on threads.
    """
    breaks = np.unique(spline.t)
    origins = np.concatenate([breaks[:1], breaks])
    powers = range(spline.k + 1)
    taylor = np.array([spline(origins, nu=power) @ weights / factorial(power) for power in powers])
    taylor[degree_outside + 1 :, [0, -1]] = 0
    return partial(_piecewise, origins, taylor[::-1].transpose(2, 0, 1).copy())


def _piecewise(origins: Floats, polynomials: Floats, x: Column) -> Floats:
    values = vector(x)
    piece = count_below(origins[1:], values, inclusive=True)
    distance = values - origins.take(piece)
    basis = np.empty((len(polynomials), len(values)))
    for row, (highest, *lower) in zip(basis, polynomials, strict=True):
        highest.take(piece, out=row, mode="clip")
        for coefficients in lower:
            row *= distance
            row += coefficients.take(piece, mode="clip")
    return basis.T


class TruncatedPowers(NamedTuple):
    """One column of a basis: a polynomial in x, plus multiples of max(x - knot, 0) ** degree."""

    polynomial: Polynomial
    jumps: dict[tuple[float, int], float]  # by knot and degree


def truncated_powers(rule: object, centre: float) -> list[TruncatedPowers] | None:
    """The columns of one of this module's rules, with polynomials in x - centre; else None."""
    if not isinstance(rule, partial):
        return None
    x = Polynomial([centre, 1])
    if rule.func is _piecewise:
        return [_joined(rule.args[0], pieces[::-1].T, x) for pieces in rule.args[1]]
    if rule.func is _standardised:
        columns = [(x - rule.args[0]) / rule.args[1]]
    elif rule.func is _powers:
        columns = [x**power for power in range(1, rule.args[0] + 1)]
    elif rule.func is _orthogonal:
        mean, first, recurrence = rule.args
        columns, last_norm = [0 * x, first * x**0], 0.0
        for shift, norm in recurrence:
            columns.append(((x - mean - shift) * columns[-1] - last_norm * columns[-2]) / norm)
            last_norm = norm
        del columns[:2]
    else:
        return None
    return [TruncatedPowers(column, {}) for column in columns]


def _joined(origins: Floats, pieces: Floats, x: Polynomial) -> TruncatedPowers:
    """`pieces` has each one's coefficients about its origin, lowest degree first."""
    jumps, span = {}, origins[-1] - origins[0]
    for place, knot in enumerate(origins[1:].tolist()):
        before = Polynomial(pieces[place])(Polynomial([knot - origins[place], 1]))
        for degree, jump in enumerate((Polynomial(pieces[place + 1]) - before).coef.tolist()):
            if abs(jump) * span**degree > 1e-8:  # a basis is about 1 in size, so less is rounding
                jumps[knot, degree] = float(jump.real)
    return TruncatedPowers(Polynomial(pieces[0]).trim()(x - origins[0]), jumps)
