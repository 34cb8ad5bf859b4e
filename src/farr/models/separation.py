"""Separation: some rows can be fitted perfectly, so the likelihood rises for ever.

Newton's method shows which rows those might be, since their residuals vanish. The directions in
which coefficients can move without changing any other row are the null space of the others' design.
It is separation only if one such direction is then shown to improve every candidate row.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.basis import find_basis
from farr.engine.newton import Optimum
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.formula.frame import Frame
from farr.models.likelihood import Likelihood
from farr.models.prediction import Drift, moves

VANISHED = 1e-4
MAX_ROUNDS = 20
# Signs are decided from the rows nearest the separating plane, and a sample of the rest.
DECIDING_ROWS = 1000


class Separation(NamedTuple):
    drift: Drift
    separated: int  # how many rows are fitted perfectly
    others: Rows


def _without(excluded: Array, frame: Frame) -> Frame:
    weights = np.ones(len(frame)) if frame.weights is None else frame.weights
    weights = np.where(excluded[frame.positions], 0, weights)
    return replace(frame, weights=weights, tally=frame.tally.weighed(weights))


def find_separation(likelihood: Likelihood, optimum: Optimum) -> Separation | None:
    rows, whole = likelihood.rows, likelihood.basis
    design, typical = whole.layout.design, whole.typical
    raw = Layout(design, rows.table.height)
    positions = rows.collect(lambda frame: frame.positions)
    side = rows.collect(partial(_vanishing_side, likelihood, likelihood.axes @ optimum.parameters))
    excluded = np.zeros(rows.table.height, bool)

    def along(direction: Floats) -> Floats:
        return rows.collect(lambda frame: moves(Block(raw, frame), direction, typical))

    for _ in range(MAX_ROUNDS):
        excluded[positions] = side != 0
        others = rows.adjusted(partial(_without, excluded))
        basis = find_basis(others, design, without=np.flatnonzero(~whole.kept).tolist())
        open_ways = _cleaned(basis.null_space[:, whole.kept[~basis.kept]], typical)
        if not open_ways.size:
            return None
        signature = along(open_ways @ np.random.default_rng(0).uniform(1, 2, open_ways.shape[1]))
        side[signature == 0] = 0  # merely extreme rows, which the other rows do determine
        in_parameters = likelihood.from_coefficients @ open_ways
        for guess in (optimum.step, optimum.parameters):
            direction = open_ways @ np.linalg.lstsq(in_parameters, guess)[0]
            margin = side * along(direction)
            if not (against := (side != 0) & (margin <= 0)).any():
                break
        else:
            side[against] = 0
            continue
        excluded[positions] = side != 0
        deciding = np.zeros(rows.table.height)
        chosen = _deciding_rows(side, margin, signature)
        deciding[positions[chosen]] = side[chosen]
        constraints = rows.collect(partial(_constraints, raw, open_ways, deciding))
        limits = _limits(open_ways, direction, constraints)
        return Separation(Drift(direction, limits), int(np.count_nonzero(side)), others)
    return None


def _vanishing_side(likelihood: Likelihood, in_z: Floats, frame: Frame) -> Array:
    """1 for a row that is fitted ever better as its linear predictor rises, -1 as it falls."""
    at, y = likelihood.at(Block(likelihood.basis.layout, frame), in_z), frame.outcomes[0]
    rises = likelihood.family.upper is not None and likelihood.link.reaches_one
    side = (rises & (y == 1) & (at.rest < VANISHED)) * 1 - ((y == 0) & (at.mean < VANISHED))
    return np.asarray(side if frame.weights is None else side * (frame.weights > 0))


def _cleaned(directions: Floats, typical: Floats) -> Floats:
    """Each direction at unit size, and without the entries that are only rounding."""
    sizes = np.abs(directions) * typical[:, None]
    largest = sizes.max(axis=0, initial=0)
    return np.asarray(np.where(sizes > 1e-8 * largest, directions, 0) / largest)


def _deciding_rows(side: Array, margin: Floats, signature: Floats) -> Array:
    candidates = np.flatnonzero(side)
    distinct = candidates[np.unique((side * signature)[candidates], return_index=True)[1]]
    nearest_first = distinct[np.argsort(margin[distinct])]
    spread = nearest_first[:: 1 + len(distinct) // DECIDING_ROWS]
    return np.union1d(nearest_first[:DECIDING_ROWS], spread)


def _constraints(raw: Layout, open_ways: Floats, deciding: Floats, frame: Frame) -> Floats:
    sides = deciding[frame.positions]
    chosen = np.flatnonzero(sides)
    return np.asarray(Block(raw, frame.some(chosen)).times(open_ways) * sides[chosen, None])


def _limits(open_ways: Floats, direction: Floats, constraints: Floats) -> Floats:
    """A coefficient is infinite if every separating direction moves it the same way, else NaN."""
    limits = np.zeros(len(direction))
    for column in np.flatnonzero(open_ways.any(axis=1)):
        sign = np.sign(direction[column])
        forced = sign and (
            open_ways.shape[1] == 1 or _is_forced(sign * open_ways[column], constraints)
        )
        limits[column] = sign * np.inf if forced else np.nan
    return limits


def _is_forced(coefficient: Floats, constraints: Floats) -> bool:
    """Whether no direction separates the rows while this coefficient stays put or falls."""
    from scipy.optimize import linprog

    bounds = np.append(-np.ones(len(constraints)), 0)
    matrix = np.vstack([-constraints, coefficient / np.abs(coefficient).max()])
    return not linprog(np.zeros(len(coefficient)), matrix, bounds, bounds=(None, None)).success
