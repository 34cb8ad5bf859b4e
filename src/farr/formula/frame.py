"""A block of complete rows, with each variable of the model evaluated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from operator import add
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Column, Floats, code_type
from farr.data.table import OnDemand

# Which columns to multiply: each a variable's name and, for a basis, the column's position.
Numerics = tuple[tuple[str, int], ...]


class RowCounts(NamedTuple):
    """What became of some rows. A row that lacks two variables counts under both."""

    given: int
    outside_subset: int
    incomplete: int
    missing: Counter[str]
    weightless: int = 0
    weight: float = 0.0  # the sum of the weights
    log_weight: float = 0.0  # and of their logs, which a normal likelihood needs
    outcome: float = 0.0  # the weighted sum of the outcomes, if the model's reading adds them up

    @property
    def used(self) -> int:
        return self.given - self.outside_subset - self.incomplete - self.weightless

    def weighed(self, weights: Floats) -> "RowCounts":
        positive = weights if weights.all() else weights[weights > 0]
        return self._replace(
            weightless=len(weights) - len(positive),
            weight=float(positive.sum()),
            log_weight=float(np.log(positive).sum()),
        )

    def merge(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(*map(add, self, other))


def cell_index(
    factors: Sequence[str], codes: Mapping[str, Array], sizes: Mapping[str, int]
) -> Array:
    """One number for each combination of the factors' levels, with the first varying fastest."""
    *faster, slowest = factors
    if not faster:
        return codes[slowest]
    cells: Array = codes[slowest].astype(code_type(prod(sizes[name] for name in factors)))
    for name in reversed(faster):
        cells *= sizes[name]
        cells += codes[name]
    return cells


@dataclass(eq=False)
class Frame:
    values: Mapping[str, Array]  # by variable: numbers as stored, or a factor's codes
    sizes: Mapping[str, int]  # how many levels each factor has
    outcomes: Sequence[Array]
    weights: Floats | None
    offset: Floats | None
    span: range | Array  # the table's rows that this block covers
    kept: Array | None  # which of those remain, or None for all
    row_counts: RowCounts
    columns: Mapping[str, Column] = field(default_factory=dict)  # the data's, over all of `span`
    # If a pass asks, the least and greatest value of any data column that is read on its way.
    ranges: dict[str, tuple[float, float]] | None = field(default=None, init=False)
    # If a solver will pass over these rows again, the design's dense columns, by their layout.
    written: dict[object, Floats] | None = field(default=None, init=False)
    _cells: dict[tuple[str, ...], Array] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.span if self.kept is None else self.kept)

    @property
    def positions(self) -> Array:
        """Each row's place in the table, from 0."""
        if not isinstance(self.span, range):
            return self.span if self.kept is None else self.span[self.kept]
        steps = np.arange(len(self.span)) if self.kept is None else self.kept
        return self.span.start + self.span.step * steps

    def data(self, name: str) -> Column:
        """A column of the data, in this frame's rows."""
        return self.columns[name] if self.kept is None else self.columns[name][self.kept]

    def some(self, rows: Array) -> "Frame":
        """Some of the rows, for a closer look. The tally stays that of the whole."""
        return Frame(
            OnDemand({}, lambda name: self.values[name][rows]),
            self.sizes,
            [outcome[rows] for outcome in self.outcomes],
            None if self.weights is None else self.weights[rows],
            None if self.offset is None else self.offset[rows],
            self.span,
            rows if self.kept is None else self.kept[rows],
            self.row_counts,
            self.columns,
        )

    def cells(self, factors: tuple[str, ...]) -> Array:
        if factors not in self._cells:
            self._cells[factors] = cell_index(factors, self.values, self.sizes)
        return self._cells[factors]

    def product(self, numerics: Numerics) -> Array | None:
        """The product of numeric columns; None stands for the empty product, all ones."""
        result = None
        for name, position in numerics:
            values = self.values[name]
            column = values if values.ndim == 1 else values[:, position]
            result = column if result is None else np.multiply(result, column, dtype=np.float64)
        return result


def weights_of(frame: Frame) -> Floats:
    """1 for each row, if there are no weights."""
    return np.ones(len(frame)) if frame.weights is None else frame.weights


def weighted_sum(values: Array, frame: Frame) -> float:
    return float(values.sum() if frame.weights is None else np.dot(values, frame.weights))


def weighted(values: Array, frame: Frame) -> Array:
    return values if frame.weights is None else values * frame.weights


def counted(frame: Frame) -> Frame:
    """Without the rows of weight 0."""
    if frame.weights is None or frame.weights.all():
        return frame
    return frame.some(np.flatnonzero(frame.weights))
