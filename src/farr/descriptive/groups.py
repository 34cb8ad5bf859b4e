"""Rows in groups, and the values that columns take in each, read a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.core.threads import in_order
from farr.data.columns import Array, Factor, code_type
from farr.data.table import PILOT_ROWS
from farr.engine.rows import Rows
from farr.formula.expressions import Columns
from farr.formula.frame import Frame
from farr.formula.variables import Variable
from farr.hypothesis.inputs.complete_cases import alongside
from farr.models.frames.dropped_rows import none_left
from farr.stats.frequencies import Frequencies, frequencies, merged
from farr.stats.order_statistics import OrderStatistics
from farr.stats.ranks import on_grid
from farr.stats.sorted_values import SortedValues
from farr.stats.weighted_values import merged_weights, weighted_values

MAX_GROUPS = 2000
COLUMNS_AT_ONCE = 64  # counted in one pass, which bounds memory
THREADED_ROWS = 50_000  # with fewer rows, threads cost more than they save
_QUICK_CELLS = 2**15  # a table of counts this small stays in the cache
_ALL_DIFFERENT = 0.999  # of a pilot sample's values, which means about a million in the column


@dataclass(frozen=True, eq=False)
class GroupedRows:
    rows: Rows  # its predictors are the factors that make the groups
    cells: Array  # each group's combination of levels
    sizes: Array
    _orders: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, notes: Sequence[Note]) -> "GroupedRows":
        factors = rows.recipe.predictors
        too_many = FarrError(
            f"{listing(v.name for v in factors)} would make more than {MAX_GROUPS:,} groups. "
            "Leave out identifiers, and cut() measurements into groups."
        )
        if prod(v.size for v in factors) > 2**53:
            raise too_many
        cells, sizes = np.zeros(1), np.array([rows.table.height])
        if factors:
            found = rows.total(lambda frame: frequencies(_cells(frame), None, 1), merged)
            if found is None or len(found.values) > MAX_GROUPS:
                raise too_many
            cells, sizes = found.values, found.counts[0]
        elif rows.recipe.subset or rows.recipe.weights:
            sizes = np.array([rows.row_counts.used])
        if not sizes.any():
            raise none_left("describe", rows.row_counts, notes)
        return cls(rows, cells.astype(np.int64), sizes)

    @cached_property
    def labels(self) -> list[str]:
        if not (factors := self.rows.recipe.predictors):
            return [""]
        places = np.unravel_index(self.cells, [v.size for v in factors])
        each = ([v.suffixes[i] for i in codes] for v, codes in zip(factors, places, strict=True))
        return list(map(", ".join, zip(*each, strict=True)))

    def _codes(self, frame: Frame) -> Array | None:
        """Each row's group, if there are several."""
        if len(self.cells) == 1:
            return None
        if self.cells[-1] == len(self.cells) - 1:
            return _cells(frame)
        return (SortedValues(self.cells).at_most(_cells(frame)) - 1).astype(
            code_type(len(self.cells))
        )

    def counted_values(
        self, variables: Sequence[Variable]
    ) -> Iterator[list[OrderStatistics] | None]:
        """Each variable's counts in each group, or None where it needs `sorted_values`."""
        for first in range(0, len(variables), COLUMNS_AT_ONCE):
            some = variables[first : first + COLUMNS_AT_ONCE]
            chosen = [variable for variable in some if self._is_countable(variable)]
            found = dict(zip(chosen, self._counted(chosen) if chosen else [], strict=True))
            for table in map(found.get, some):
                yield table and [
                    OrderStatistics(table.values[n > 0], n[n > 0]) for n in table.counts
                ]

    def _is_countable(self, variable: Variable) -> bool:
        """On disk, counts are wanted wherever they may fit; in memory, where they beat a sort."""
        table = self.rows.table
        if not table.is_streamed and table.height < THREADED_ROWS:
            return False
        seen = _values(variable, table.pilot(PILOT_ROWS).columns, None)
        if not len(seen := seen[np.isfinite(seen)]):
            return True
        if table.is_streamed:
            return len(np.unique(seen)) < _ALL_DIFFERENT * max(len(seen), PILOT_ROWS // 2)
        grid = on_grid(seen)
        return grid is not None and len(grid[1]) * len(self.cells) <= _QUICK_CELLS

    def _counted(self, variables: Sequence[Variable]) -> list[Frequencies | None]:
        def summarise(frame: Frame) -> list[Frequencies | None]:
            codes, size = self._codes(frame), len(self.cells)
            columns = (_values(v, frame.columns, frame.kept) for v in variables)
            return [frequencies(column, codes, size) for column in columns]

        rows = alongside(self.rows, variables)
        return rows.total(summarise, lambda first, second: list(map(merged, first, second)))

    def sorted_values(self, variable: Variable) -> list[OrderStatistics]:
        """The values themselves, in one array that is filled and sorted in place."""

        def by_group(frame: Frame) -> list[Array]:
            values = _values(variable, frame.columns, frame.kept)
            if len(self.cells) == 1:
                return [values]
            order, ends = self._order(frame)
            return np.split(values.take(order), ends)

        whole, ends = np.empty(self.sizes.sum()), np.cumsum(self.sizes)
        filled = (ends - self.sizes).tolist()
        for parts in alongside(self.rows, [variable]).map(by_group):
            for group, part in enumerate(parts):
                whole[filled[group] : filled[group] + len(part)] = part
                filled[group] += len(part)
        is_large = len(whole) > THREADED_ROWS
        return list(
            (in_order if is_large else map)(OrderStatistics.sorting, np.split(whole, ends[:-1]))
        )

    def weighted(self, variable: Variable) -> list[OrderStatistics]:
        """Each group's distinct values, with their total weights."""

        def by_group(frame: Frame) -> list[OrderStatistics]:
            values, weights = (
                _values(variable, frame.columns, frame.kept),
                np.asarray(frame.weights),
            )
            if len(self.cells) == 1:
                return [weighted_values(values, weights)]
            return [weighted_values(values[r], weights[r]) for r in np.split(*self._order(frame))]

        blocks = alongside(self.rows, [variable]).map(by_group)
        return list(map(merged_weights, zip(*blocks, strict=True)))

    def _order(self, frame: Frame) -> tuple[Array, Array]:
        """A block's rows, group after group, and where each group ends. In memory it is kept."""
        if (found := self._orders.get(frame.span[0])) is None:
            codes = np.asarray(self._codes(frame))
            sizes = np.bincount(codes, minlength=len(self.cells))
            found = np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1]
            if not self.rows.table.is_streamed:
                self._orders[frame.span[0]] = found
        return found


def _cells(frame: Frame) -> Array:
    return frame.cells(tuple(reversed(list(frame.sizes))))


def _values(variable: Variable, columns: Columns, kept: Array | None) -> Array:
    """Numbers, or codes of categories."""
    value = variable.evaluate(columns)
    values = value.codes if isinstance(value, Factor) else value
    return values if kept is None else values.take(kept)
