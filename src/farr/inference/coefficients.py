"""Estimated coefficients with their covariance, allowing for aliasing and separation."""

from typing import NamedTuple

import numpy as np

from farr.core.errors import Note
from farr.data.columns import Array, Floats
from farr.engine.products import Block

# A row is estimable if it departs from the fitted rows' linear dependencies by less than this
# share of the columns' sizes.
ESTIMABLE = 1e-6
# A linear predictor that moves by less than this share of the columns' sizes has not moved.
ROUNDING = 1e-11


def movement(
    block: Block, direction: Floats, typical: Floats, tolerance: float = ROUNDING
) -> Floats:
    """How far each row's linear predictor moves along a direction, with rounding set to 0."""
    amounts = block.times(direction)
    return np.where(np.abs(amounts) > tolerance * typical @ np.abs(direction), amounts, 0)


class InfiniteEstimates(NamedTuple):
    """Under separation, the likelihood rises for ever as the coefficients go along `direction`."""

    direction: Floats
    limits: Floats  # for each coefficient: 0 if it is finite, an infinity, or NaN if undetermined
    tolerance: float = ROUNDING  # of `movement`


class Coefficients(NamedTuple):
    """`values` are all finite, as predictions need them: an aliased coefficient is 0."""

    values: Floats
    root: Floats  # root root' is their covariance; this form keeps the digits of a variance
    kept: Array  # False for an aliased coefficient
    null_space: Floats  # combinations of columns that are zero in every fitted row
    typical: Floats  # each column's root mean square
    infinite: InfiniteEstimates | None = None
    without_error: Array | None = None  # True where a finite estimate's variance is not known

    @property
    def finite(self) -> Array:
        return self.kept & (self.infinite.limits == 0) if self.infinite else self.kept

    @property
    def has_error(self) -> Array:
        return self.finite if self.without_error is None else self.finite & ~self.without_error

    def roots(self, rows: Floats) -> Floats:
        """A root of the covariance of `rows` times the coefficients; nan where it is not known."""
        roots = rows @ self.root
        if self.without_error is not None:
            sizes = np.abs(rows) / np.where(self.typical > 0, self.typical, 1)
            largest = sizes.max(axis=-1, keepdims=True, initial=0)
            roots[(sizes > ESTIMABLE * largest)[..., self.without_error].any(axis=-1)] = np.nan
        return roots

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.kept))

    @property
    def estimates(self) -> Floats:
        """As they are reported: nan if aliased, and infinite under separation."""
        limits = self.infinite.limits if self.infinite else 0
        return np.where(self.kept, self.values + limits, np.nan)

    @property
    def std_errors(self) -> Floats:
        return np.where(
            self.has_error, np.sqrt(np.einsum("ij,ij->i", self.root, self.root)), np.nan
        )

    def picked(self, places: Array) -> "Coefficients":
        """Some of the coefficients. At a place of -1 is one that is fixed at 0."""

        def pick(values: Array, fixed: float = 0) -> Array:
            filler = np.full((1, *values.shape[1:]), fixed, values.dtype)
            return np.asarray(np.concatenate([values, filler])[places])

        infinite = self.infinite
        if infinite:
            direction, limits = pick(infinite.direction), pick(infinite.limits)
            infinite = infinite._replace(direction=direction, limits=limits)
        return Coefficients(
            pick(self.values),
            pick(self.root),
            pick(self.kept, True),
            pick(self.null_space),
            pick(self.typical, 1),
            infinite,
            None if self.without_error is None else pick(self.without_error, False),
        )

    def linear(self, block: Block) -> Floats:
        """Each row's linear predictor, with its offset. It is infinite for a separated row."""
        linear = block.times(self.values)
        if self.infinite:
            moved = movement(block, self.infinite.direction, self.typical, self.infinite.tolerance)
            linear = np.where(moved == 0, linear, np.copysign(np.inf, moved))
        return linear if block.frame.offset is None else linear + block.frame.offset

    def estimable(self, block: Block) -> Array:
        """Whether each row's linear predictor is free of the aliased coefficients."""
        return self._within_span(block.times(self.null_space))

    def _within_span(self, along_null_space: Floats) -> Array:
        allowed = ESTIMABLE * self.typical @ np.abs(self.null_space)
        return np.asarray((np.abs(along_null_space) <= allowed).all(axis=1))

    def combine(self, rows: Floats) -> tuple[Floats, Floats, list[Note]]:
        """`rows` times the coefficients, and a root of the covariance of those combinations.

        What rests on an aliased coefficient is nan, and on a separating one infinite.
        """
        estimate, root, notes = rows @ self.values, self.roots(rows), []
        if self.infinite:
            direction, limits, tolerance = self.infinite
            moved = rows @ direction
            diverges = np.abs(moved) > tolerance * self.typical @ np.abs(direction)
            limit = np.where(rows[:, np.isnan(limits)].any(axis=1), np.nan, np.inf)
            estimate = np.where(diverges, np.copysign(limit, moved), estimate)
            root[diverges] = np.nan
            if diverges.any():
                notes.append(Note("Because of separation, some estimates are not finite."))
        if (aliased := ~self._within_span(rows @ self.null_space)).any():
            estimate[aliased], root[aliased] = np.nan, np.nan
            notes.append(Note("Some estimates are NA: the data has no such combination of values."))
        return estimate, root, notes
