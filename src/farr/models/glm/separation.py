"""Separation: some rows can be fitted perfectly, so the likelihood rises for ever.

Newton's method shows which rows those might be, since their residuals vanish. The directions in
which coefficients can move without changing any other row are the null space of the others' design.
It is separation only if one such direction is then shown to improve every candidate row.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.engine.basis import find_basis
from farr.engine.newton import Optimum
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.formula.frame import Frame
from farr.inference.coefficients import InfiniteEstimates, movement
from farr.models.glm.likelihood import GlmLikelihood, glm_likelihood

# A row is a candidate if its fitted mean is this near to its outcome, at an end of the range.
# Newton's method reports divergence at residuals far smaller, and false candidates drop out later.
VANISHED = 1e-4
MAX_ROUNDS = 20  # each discards some candidates
MAX_RESTARTS = 10  # of a fit that seemed to diverge, but is not separated
# Signs are decided from the rows nearest the separating plane, and a sample of the rest.
DECIDING_ROWS = 1000


class Separation(NamedTuple):
    infinite: InfiniteEstimates
    separated: int  # how many rows are fitted perfectly
    others: Rows


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The rows that may be separated, as a rule that any block can apply to itself."""

    likelihood: GlmLikelihood
    in_z: Floats
    raw: Layout
    # A candidate must move along each direction and, if that is marked True, to its own side.
    tests: tuple[tuple[Floats, bool], ...] = ()
    _known: dict[range, Array] = field(default_factory=dict, init=False)

    def along(self, direction: Floats, frame: Frame) -> Floats:
        return movement(Block(self.raw, frame), direction, self.likelihood.basis.typical)

    def passing(self, direction: Floats, is_signed: bool) -> "_Candidates":
        return replace(self, tests=(*self.tests, (direction, is_signed)))

    def side(self, frame: Frame) -> Array:
        """1 for a row that is fitted ever better as its linear predictor rises, -1 as it falls."""
        likelihood, span, y = self.likelihood, frame.span, frame.outcomes[0]
        if isinstance(span, range) and span in self._known:
            return self._known[span]
        at = likelihood.at(Block(likelihood.basis.layout, frame), self.in_z)
        rises = likelihood.family.upper is not None and likelihood.link.reaches_one
        side: Array = (rises & (y == 1) & (at.complement < VANISHED)).astype(np.int8)
        side -= (y == 0) & (at.mean < VANISHED)
        if frame.weights is not None:
            side *= frame.weights > 0
        for direction, is_signed in self.tests:
            moved = self.along(direction, frame)
            side *= side * moved > 0 if is_signed else moved != 0
        if isinstance(span, range) and not likelihood.rows.table.is_streamed:
            self._known[span] = side
        return side

    def without(self, frame: Frame) -> Frame:
        weights = np.where(self.side(frame), 0.0, 1.0 if frame.weights is None else frame.weights)
        return replace(frame, weights=weights, row_counts=frame.row_counts.weighed(weights))

    def opposed(self, direction: Floats, frame: Frame) -> int:
        side = self.side(frame)
        return int(np.count_nonzero((side != 0) & (side * self.along(direction, frame) <= 0)))

    def deciding(
        self, generic: Floats, direction: Floats, free: Floats, frame: Frame
    ) -> tuple[int, Floats]:
        """How many there are; and for those that decide, signature, margin and constraint."""
        side = self.side(frame)
        frame, side = frame.some(np.flatnonzero(side)), side[side != 0]
        marks = np.column_stack([side * self.along(each, frame) for each in (generic, direction)])
        chosen = _deciding_rows(marks)
        constraints = Block(self.raw, frame.some(chosen)).times(free) * side[chosen, None]
        return len(side), np.hstack([marks[chosen], constraints])


def maximum_or_separation(likelihood: GlmLikelihood) -> tuple[Optimum, Separation | None]:
    """An ordinary fit converges and pays nothing for the search for separation."""
    optimum = likelihood.maximise()
    for _ in range(MAX_RESTARTS):
        if optimum.status != "diverging":
            break
        if separation := _find_separation(likelihood, optimum):
            return optimum, separation
        optimum = likelihood.maximise_from(optimum.parameters + optimum.step)
    return _converged(optimum), None


def limiting_fit(
    likelihood: GlmLikelihood, separation: Separation | None, optimum: Optimum
) -> tuple[GlmLikelihood, Optimum]:
    """The fit to the rows that are not separated."""
    if separation is None:
        return likelihood, optimum
    aliased, design = np.flatnonzero(~likelihood.basis.kept), likelihood.basis.layout.design
    limit = glm_likelihood(separation.others, design, likelihood.family, likelihood.link, aliased)
    return limit, _converged(limit.maximise())


def _converged(optimum: Optimum) -> Optimum:
    if optimum.status != "converged":
        raise FarrError(
            "The model did not converge: the predictors almost separate the outcomes. Use fewer "
            "terms, merge rare levels or, for logistic regression, set ",
            Option("firth", True),
            ".",
        )
    return optimum


def _find_separation(likelihood: GlmLikelihood, optimum: Optimum) -> Separation | None:
    rows, whole = likelihood.rows, likelihood.basis
    design, typical = whole.layout.design, whole.typical
    candidates = _Candidates(
        replace(likelihood, rows=rows.uncached()),
        likelihood.axes @ optimum.parameters,
        Layout(design, rows.table.height),
    )
    aliased = np.flatnonzero(~whole.kept).tolist()
    for _ in range(MAX_ROUNDS):
        basis = find_basis(rows.adjusted(candidates.without), design, without=aliased)
        free = _cleaned(basis.null_space[:, whole.kept[~basis.kept]], typical)
        if not free.size:
            return None
        generic = free @ np.random.default_rng(0).uniform(1, 2, free.shape[1])
        # Rows that do not move are merely extreme: the other rows do determine them.
        candidates = candidates.passing(generic, False)
        in_parameters = likelihood.parameters_of(free)
        for guess in (optimum.step, optimum.parameters):
            direction = free @ np.linalg.lstsq(in_parameters, guess)[0]
            if not rows.total(partial(candidates.opposed, direction)):
                break
        else:
            candidates = candidates.passing(direction, True)
            continue
        size, found = rows.total(partial(candidates.deciding, generic, direction, free), _both)
        limits = _limits(free, direction, found[:, 2:])
        return Separation(
            InfiniteEstimates(direction, limits), size, rows.adjusted(candidates.without)
        )
    return None


def _cleaned(directions: Floats, typical: Floats) -> Floats:
    """Each direction at unit size, and without the entries that are only rounding."""
    sizes = np.abs(directions) * typical[:, None]
    largest = sizes.max(axis=0, initial=0)
    return np.asarray(np.where(sizes > 1e-8 * largest, directions, 0) / largest)


def _deciding_rows(marks: Floats) -> Array:
    """Of rows that differ, the nearest, and a sample that is the same however they are cut up."""
    signatures, distinct = np.unique(marks[:, 0], return_index=True)
    orders = marks[distinct, 1], np.abs(signatures) * 1e6 % 1
    return np.asarray(distinct[np.union1d(*(np.argsort(key)[:DECIDING_ROWS] for key in orders))])


def _both(one: tuple[int, Floats], other: tuple[int, Floats]) -> tuple[int, Floats]:
    rows = np.vstack([one[1], other[1]])
    return one[0] + other[0], rows[_deciding_rows(rows)]


def _limits(free: Floats, direction: Floats, constraints: Floats) -> Floats:
    """A coefficient is infinite if every separating direction moves it one way, else NaN."""
    limits = np.zeros(len(direction))
    for column in np.flatnonzero(free.any(axis=1)):
        sign = np.sign(direction[column])
        forced = sign and (free.shape[1] == 1 or _is_forced(sign * free[column], constraints))
        limits[column] = sign * np.inf if forced else np.nan
    return limits


def _is_forced(coefficient: Floats, constraints: Floats) -> bool:
    """Whether no direction separates the rows while this coefficient stays put or falls."""
    from scipy.optimize import linprog

    bounds = np.append(-np.ones(len(constraints)), 0)
    matrix = np.vstack([-constraints, coefficient / np.abs(coefficient).max()])
    return not linprog(np.zeros(len(coefficient)), matrix, bounds, bounds=(None, None)).success
