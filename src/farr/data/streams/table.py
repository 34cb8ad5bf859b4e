"""A table whose columns are read a piece at a time, wherever the pieces are."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import polars as pl

from farr.core.tuning import tuning
from farr.data.columns import Array, Column
from farr.data.streams.coders import Coder, Plain, Recoded
from farr.data.streams.plan import Item, PieceReader, Plan, Stored
from farr.data.table import Batch, Loaded, Streamed, Table, as_series, joined, prime_from, to_column

R = TypeVar("R")

THINNED_VALUES = 2**23  # the most that a thinned copy holds
PROBED_PIECES = 8
MOST_PROBED_PIECES = 64


@dataclass(frozen=True, eq=False)
class StoredColumn(Streamed):
    store: Stored
    key: str

    @property
    def coder(self) -> Coder:
        return self.store.coders[self.key]

    def __len__(self) -> int:
        return int(self.store.starts[-1])

    def __getitem__(self, rows: slice | Array) -> Any:
        every = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return _typed(self.coder, self.key, self._plan().picked(every)[self.key])

    def whole(self) -> Any:
        plan = self._plan()
        if not isinstance(self.coder, Plain) or not plan.items:
            return _typed(self.coder, self.key, plan.whole()[self.key])
        # The pieces become the chunks of one series, which saves a copy.
        return pl.concat(plan.runner.map(partial(_frame, plan.reader), plan.items)).to_series()

    def mapped(self, function: Callable[[Loaded], Loaded]) -> "StoredColumn":
        store = self.store.with_coder(self.key, self.coder.mapped(self.key, function))
        return StoredColumn(store, self.key)

    def _plan(self) -> Plan:
        """Not through a table, which takes only numbers and categories."""
        return plan_of({self.key: self})

    def table_of(self, columns: Mapping[str, Loaded], height: int) -> "StreamedTable":
        return StreamedTable(columns, height)


def _typed(coder: Coder | None, name: str, column: Any) -> Any:
    """A piece may hold numbers in a narrower type than the column's."""
    return pl.Series(name, column).cast(coder.dtype) if isinstance(coder, Plain) else column


def plan_of(columns: Mapping[str, Loaded], first: Stored | None = None) -> Plan:
    """For columns of which some may be in memory. By default, the first stored one is `first`."""
    stored = {n: (c.store, c.key) for n, c in columns.items() if isinstance(c, StoredColumn)}
    held = {n: to_column(n, c) for n, c in columns.items() if n not in stored}
    return Plan.of(first or next(iter(stored.values()))[0], stored, held)


def computed(expression: pl.Expr, columns: Mapping[str, StoredColumn]) -> pl.Series:
    """A row-wise expression, of which each piece computes its share. Only the result is held."""
    plan = plan_of(columns)
    parts = plan.runner.map(partial(_compute, expression, plan.reader), plan.items)
    return pl.concat(list(parts), rechunk=True)


def _compute(expression: pl.Expr, reader: PieceReader, item: Item) -> pl.Series:
    return _frame(reader, item).select(expression).to_series()


def frames(columns: Mapping[str, Loaded]) -> Iterator[pl.DataFrame]:
    """Each piece of these columns in turn, with the types that they were read in."""
    plan = plan_of(columns)
    pieces = plan.runner.map(partial(_frame, plan.reader), plan.items)
    return (piece[list(columns)] for piece in pieces)


def _frame(reader: PieceReader, item: Item) -> pl.DataFrame:
    coders = {name: coder for wanted in reader.wanted for name, (_, coder) in wanted.items()}
    columns = reader.columns(item).items()
    return pl.DataFrame({n: as_series(n, _typed(coders.get(n), n, c)) for n, c in columns})


class StreamedTable(Table):
    """As a `Table` it holds no rows, so it still shows each column's type and levels."""

    is_streamed = True

    def __init__(self, columns: Mapping[str, Loaded], height: int) -> None:
        self._stored = {n: c for n, c in columns.items() if isinstance(c, StoredColumn)}
        self._held = {n: to_column(n, c) for n, c in columns.items() if n not in self._stored}
        examples = {n: c.coder.example for n, c in self._stored.items()}
        super().__init__(
            {n: examples[n] if n in examples else self._held[n][:0] for n in columns}, height
        )
        self._thinned: tuple[object, list[Any]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_thinned": None}

    def reduce_without_rows(self) -> tuple[Any, ...]:
        """As `__reduce__`, but keeping only the columns' types and levels."""
        examples = super().batch(range(0)).columns
        return StreamedTable, ({name: examples[name] for name in self.names}, self.height)

    @property
    def _first(self) -> Stored:
        return next(iter(self._stored.values())).store

    @property
    def runner(self) -> Any:
        return self._first.runner

    def loaded(self, name: str) -> Loaded:
        return self._stored[name] if name in self._stored else self._held[name]

    def __getitem__(self, name: str) -> Column:
        return to_column(name, self.loaded(name))

    def take(self, name: str, rows: Array) -> Column:
        return to_column(name, self.picked(rows, [name])[name])

    def batch(self, positions: range) -> Batch:
        if not len(positions):
            return super().batch(positions)
        return self._batch_of(np.arange(positions.start, positions.stop, positions.step))

    def _batch_of(self, rows: Array) -> Batch:
        table = Table(self.picked(rows, self.names), len(rows))
        return Batch(table.batch(range(len(rows))).columns, rows)

    def all_finite(self, names: Sequence[str]) -> bool:
        return False

    def plan(self, names: Collection[str]) -> Plan:
        return plan_of({n: self.loaded(n) for n in self.names if n in names}, self._first)

    def picked(self, rows: Array, names: Sequence[str]) -> dict[str, Loaded]:
        found = self.plan(names).picked(rows)
        return {name: found[name] for name in names}

    def pilot(self, size: int) -> Batch:
        if "_pilot" not in self.__dict__:
            self._pilot = self._batch_of(self._probed_rows(size))
        return self._pilot

    def _probed_rows(self, size: int) -> Array:
        """From a few pieces: some that are evenly spread, and those that the summaries point to."""
        if self.height <= size:
            return np.arange(self.height)
        starts = self._first.starts
        stores = dict.fromkeys(column.store for column in self._stored.values())
        first_values = np.concatenate([store.first_value_rows for store in stores])
        spread = np.linspace(0, self.height - 1, PROBED_PIECES).astype(np.int64)
        owners = np.searchsorted(starts, np.append(spread, first_values), "right") - 1
        pieces = list(dict.fromkeys(owners.tolist()))[:MOST_PROBED_PIECES]
        each = size // len(pieces) + 1
        rows = [np.linspace(starts[i], starts[i + 1] - 1, each).astype(np.int64) for i in pieces]
        return np.unique(
            np.concatenate([*rows, first_values[np.isin(owners[len(spread) :], pieces)]])
        )

    def known_values(self, name: str, size: int) -> Column | None:
        """A column's distinct values, if the summaries and the pilot sample show them all."""
        coder = self._stored[name].coder if name in self._stored else None
        if isinstance(coder, Recoded):
            return to_column(name, coder.meanings)
        if coder is None or coder.ends is None:
            return None
        values = np.unique(np.asarray(self.pilot(size).columns[name]))
        values = values[~np.isnan(values)]
        return values if len(values) == coder.ends[1] - coder.ends[0] + 1 else None

    def thinning(self, step: int) -> int:
        least = max(step, self.height * len(self.names) // THINNED_VALUES)
        return step if least == step else prime_from(least)

    def map(
        self,
        function: Callable[[Table], list[R]],
        names: Collection[str],
        step: int = 1,
        merge: Callable[[R, R], R] | None = None,
    ) -> Iterator[R]:
        """What `function` finds in each piece. With `merge`, a task sends back just one result."""
        reader, items, *_ = self.plan(self.names if step > 1 else names)
        tasks = [
            list(group)
            for _, group in groupby(items, lambda item: item[0].start // tuning.task_rows)
        ]
        if step == 1:
            found = self.runner.map(partial(_run, reader, function, merge), tasks)
        else:  # such rows serve many passes, so they are picked out once
            if self._thinned is None or self._thinned[0] != (step, self.runner):
                self._thinned = (
                    (step, self.runner),
                    self.runner.keep(partial(_thin, reader, step), tasks),
                )
            tables = [[table] for table in self._thinned[1]]
            found = self.runner.map(partial(_run, None, function, merge), tables)
        for results in found:
            yield from results


def _run(
    reader: PieceReader | None,
    function: Callable[[Table], list[R]],
    merge: Callable[[R, R], R] | None,
    task: Sequence[Any],
) -> list[R]:
    results = (result for item in task for result in function(reader(item) if reader else item))
    return list(results) if merge is None else [reduce(merge, results)]


def _thin(reader: PieceReader, step: int, task: Sequence[Item]) -> Table:
    def multiples(start: int, stop: int) -> range:
        return range(start + -start % step, stop, step)

    spans = (multiples(item[0].start, item[0].stop) for item in task)
    rows = (np.arange(span.start, span.stop, step) for span in spans)
    parts = [reader.pick(pair) for pair in zip(task, rows, strict=True)]
    positions = multiples(task[0][0].start, task[-1][0].stop)
    columns = {name: joined([part[name] for part in parts]) for name in parts[0]}
    return Table(columns, len(positions), positions)
