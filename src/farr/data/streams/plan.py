"""Which pieces hold some stored columns, and what reads those pieces."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from farr.data.columns import Array, Column
from farr.data.streams.coders import Coder
from farr.data.streams.runners import Runner
from farr.data.table import Loaded, Table, joined

# A piece's rows, its handle in each store, and its share of the columns that are in memory.
Item = tuple[range, list[Any], dict[str, Column]]


class Stored(Protocol):
    """Columns in pieces: a `Store`, or a view of the columns of others."""

    coders: Mapping[str, Coder]
    starts: Array  # of each piece, and then the height
    first_value_rows: Array

    @property
    def runner(self) -> Runner: ...

    @property
    def read(self) -> Callable[[Any, Sequence[str]], list[Any]]: ...

    def handles(self) -> list[Any]: ...

    def with_coder(self, name: str, coder: Coder) -> "Stored": ...


def spans_of(store: Stored) -> list[range]:
    return [range(*pair) for pair in pairwise(store.starts.tolist())]


class PieceReader(NamedTuple):
    """For each store, the key and coder of each column that is wanted."""

    wanted: Sequence[Mapping[str, tuple[str, Coder]]]
    reads: Sequence[Callable[[Any, Sequence[str]], list[Any]]]  # from a handle and some keys

    def only(self, names: Collection[str]) -> "PieceReader":
        wanted = [{n: c for n, c in coders.items() if n in names} for coders in self.wanted]
        return self._replace(wanted=wanted)

    def columns(self, item: Item) -> dict[str, Loaded]:
        _, pieces, in_memory = item
        columns: dict[str, Loaded] = dict(in_memory)
        for piece, coders, read in zip(pieces, self.wanted, self.reads, strict=True):
            raws = read(piece, [key for key, _ in coders.values()]) if coders else []
            for (name, (_, coder)), raw in zip(coders.items(), raws, strict=True):
                columns[name] = coder(raw)
        return columns

    def pick(self, task: tuple[Item, Array]) -> dict[str, Loaded]:
        item, rows = task
        return {name: column[rows - item[0].start] for name, column in self.columns(item).items()}

    def __call__(self, item: Item) -> Table:
        return Table(self.columns(item), len(item[0]), item[0])


class Plan(NamedTuple):
    reader: PieceReader
    items: list[Item]
    runner: Runner
    no_rows: dict[str, Loaded]

    @classmethod
    def of(
        cls, first: Stored, stored: Mapping[str, tuple[Stored, str]], held: Mapping[str, Column]
    ) -> "Plan":
        """`stored` gives each column's store and key. All are cut into pieces as the `first` is."""
        by_store: dict[Stored, dict[str, tuple[str, Coder]]] = {}
        no_rows: dict[str, Loaded] = {name: column[:0] for name, column in held.items()}
        for name, (store, key) in stored.items():
            by_store.setdefault(store, {})[name] = key, store.coders[key]
            no_rows[name] = store.coders[key].example
        handles, items = [store.handles() for store in by_store], []
        for i, span in enumerate(spans_of(first)):
            if len(span):
                shares = {name: column[span.start : span.stop] for name, column in held.items()}
                items.append((span, [pieces[i] for pieces in handles], shares))
        reader = PieceReader(list(by_store.values()), [store.read for store in by_store])
        return cls(reader, items, first.runner, no_rows)

    def whole(self) -> dict[str, Any]:
        return self._joined(list(self.runner.map(self.reader.columns, self.items)))

    def picked(self, rows: Array) -> dict[str, Any]:
        """Any rows, in any order. Only the pieces that have some are read."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        wanted, back = np.unique(rows, return_inverse=True)
        ends = np.searchsorted(wanted, [item[0].stop for item in self.items[:-1]])
        shares = zip(self.items, np.split(wanted, ends), strict=False)
        parts = self.runner.map(self.reader.pick, [(i, share) for i, share in shares if len(share)])
        return {name: column[back] for name, column in self._joined(list(parts)).items()}

    def _joined(self, parts: Sequence[Mapping[str, Loaded]]) -> dict[str, Any]:
        return {
            name: joined([empty, *(part[name] for part in parts)])
            for name, empty in self.no_rows.items()
        }
