"""Streamed columns that are computed from others, or hold only some of their rows.

Nothing is stored: each piece is computed again from the pieces beneath, wherever those are.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array
from farr.data.streams.coders import AsRead, Coder
from farr.data.streams.plan import Item, PieceReader, Stored, spans_of
from farr.data.streams.table import StoredColumn, StreamedTable, plan_of
from farr.data.table import Loaded, Table


class PackedMask(NamedTuple):
    """Which rows of each piece are kept, at one bit a row."""

    bits: Sequence[Array]
    kept: Sequence[int]


class View:
    """Stands in for a `Store`. Its handle to a piece is the item that opens the piece beneath."""

    def __init__(
        self,
        first: Stored,
        columns: Mapping[str, Loaded],
        read: Callable[[PieceReader, Any, Sequence[str]], list[Any]],
        examples: Mapping[str, Any],
        mask: PackedMask | None = None,
    ) -> None:
        self._first, self._columns, self._read, self._mask = first, columns, read, mask
        self.coders: Mapping[str, Coder] = {name: AsRead(e) for name, e in examples.items()}
        self.starts, self.first_value_rows = first.starts, first.first_value_rows
        if mask is not None:
            sizes = np.diff(first.starts)
            sizes[sizes > 0] = mask.kept
            self.starts = np.cumulative_sum(sizes, include_initial=True)
            pieces = np.searchsorted(first.starts, first.first_value_rows, "right") - 1
            self.first_value_rows = np.unique(self.starts[pieces[sizes[pieces] > 0]])

    @property
    def runner(self) -> Any:
        return self._first.runner

    def handles(self) -> list[Any]:
        items: Iterator[Any] = iter(plan_of(self._columns, self._first).items)
        if self._mask is not None:
            items = zip(items, self._mask.bits, strict=True)
        return [next(items) if len(span) else None for span in spans_of(self._first)]

    @property
    def read(self) -> Callable[[Any, Sequence[str]], list[Any]]:
        return partial(self._read, plan_of(self._columns, self._first).reader)

    def with_coder(self, name: str, coder: Coder) -> "View":
        view = copy(self)
        view.coders = {name: coder}
        return view


def computed_column(
    name: str, table: StreamedTable, compute: Callable[[Table], Any], example: Any
) -> StoredColumn:
    """`compute` gives a value for each row of any piece of the table."""
    columns = {n: table.loaded(n) for n in table.names}
    first = next(c.store for c in columns.values() if isinstance(c, StoredColumn))
    return StoredColumn(View(first, columns, partial(_computed, compute), {name: example}), name)


def _computed(
    compute: Callable[[Table], Any], reader: PieceReader, item: Item, _: Sequence[str]
) -> list[Any]:
    return [compute(reader(item))]


def kept_rows(columns: Mapping[str, StoredColumn], mask: PackedMask) -> dict[str, StoredColumn]:
    first = next(iter(columns.values())).store
    examples = {name: column.coder.example for name, column in columns.items()}
    view = View(first, columns, _kept, examples, mask)
    return {name: StoredColumn(view, name) for name in columns}


def _kept(reader: PieceReader, handle: tuple[Item, Array], names: Sequence[str]) -> list[Any]:
    item, bits = handle
    mask = np.unpackbits(bits, count=len(item[0])).view(bool)
    columns = reader.only(names).columns(item)
    return [c.filter(mask) if isinstance(c := columns[n], pl.Series) else c[mask] for n in names]
