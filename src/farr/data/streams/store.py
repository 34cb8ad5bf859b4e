"""Some columns of all the parts: summarised once, so that every piece is read in the same way."""

from bisect import bisect
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from math import isclose
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing, warn
from farr.core.messages import Option
from farr.core.tuning import tuning
from farr.data.columns import Array
from farr.data.files.cells import NO_CONVENTIONS, Conventions, typed
from farr.data.files.missing_words import NO_MISSING_WORDS, MissingWords
from farr.data.streams.coders import Coder, Recoded, distinct_values, plain, recoded, value_kind
from farr.data.streams.columnar import ColumnarPart
from farr.data.streams.levels import declared_order
from farr.data.streams.pieces import DataPart, Piece, PieceContents, PieceSummary
from farr.data.streams.plan import spans_of
from farr.data.streams.runners import THREADS, Runner
from farr.data.streams.scratch import Scratch
from farr.data.streams.text.conventions import (
    FileCells,
    has_ambiguous,
    has_dates_and_numbers,
    refuse_serial_dates,
    typed_by_file,
    typed_keys,
)
from farr.data.streams.text.parsed import ParsedPart


@dataclass(eq=False)
class Store:
    parts: Sequence[DataPart]
    names: Sequence[str]
    runner: Runner
    conventions: Conventions | None = None  # if the parts are text
    partition_columns: Collection[str] = ()
    missing: MissingWords = NO_MISSING_WORDS

    def __post_init__(self) -> None:
        self.runner = self.runner if self.runner.is_running else THREADS
        self._verbatim: set[str] = set()
        self._scratch = Scratch()
        self._handles: list[Any] | None = self._prepared(self.parts)
        all_contents = self._contents_of(self._handles)
        self._settle_text(all_contents)
        warnings = dict.fromkeys(text for contents in all_contents for text in contents.warnings)
        for text in list(warnings)[:5]:
            warn(text)
        self.starts = np.cumsum([0, *(contents.height for contents in all_contents)])
        seen = {name: [contents.columns[name] for contents in all_contents] for name in self.names}
        self.coders: Mapping[str, Coder] = {
            name: self._coder(name, pieces, all_contents) for name, pieces in seen.items()
        }
        self._refuse_totals(seen)
        self.first_value_rows = np.unique(np.fromiter(self._first_value_rows(seen), np.int64))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handles": None, "_scratch": None}

    def with_coder(self, name: str, coder: Coder) -> "Store":
        """The same pieces, with one column read in another way."""
        store = copy(self)
        store._handles, store._scratch, store.coders = self._handles, self._scratch, {name: coder}
        return store

    @staticmethod
    def read(piece: Piece, names: Sequence[str]) -> list[Any]:
        return piece.read(names)

    def handles(self) -> list[Any]:
        """The pieces, wherever they are. Once a cluster has gone, they are made again here."""
        for stamp in dict.fromkeys(part.stamp for part in self.parts if part.stamp):
            stamp.check()
        if not self.runner.is_running:
            self.runner, self._handles = THREADS, None
        if self._handles is None:
            self._scratch = Scratch()
            self._handles = self._prepared(self.parts)
        return self._handles

    def _prepared(self, parts: Sequence[DataPart]) -> list[Any]:
        scratch = self._scratch if self.runner is THREADS else None
        if isinstance(first := parts[0], ColumnarPart):
            rows = sum(len(part.rows) for part in parts if isinstance(part, ColumnarPart))
            scratch = scratch if rows * len(self.names) <= tuning.held_values else None
            if scratch is None and not first.texts(self.names):  # the footers say all
                return [part.prepare(self.names, (), None) for part in parts]
        return self.runner.keep(partial(_prepare, self.names, self._verbatim, scratch), parts)

    def _contents_of(self, handles: Sequence[Any]) -> list[PieceContents]:
        if all(hasattr(handle, "contents") for handle in handles):
            return [handle.contents for handle in handles]
        return list(self.runner.map(attrgetter("contents"), handles))

    def _settle_text(self, all_contents: list[PieceContents]) -> None:
        """A column that is text in one stretch of a text file is text in all: 007 is not 7."""
        for name in self.names if self.parts[0].is_text else ():
            sorts = {value_kind(contents.columns[name]) for contents in all_contents} - {None}
            self._verbatim |= {name} if "text" in sorts or len(sorts) > 1 else set()
        mistyped = [
            i
            for i, contents in enumerate(all_contents)
            if contents.height
            and any(contents.columns[name].value_counts is None for name in self._verbatim)
        ]
        if mistyped and self._handles is not None:
            again = self._prepared([self.parts[i] for i in mistyped])
            for i, handle, contents in zip(mistyped, again, self._contents_of(again), strict=True):
                self._handles[i], all_contents[i] = handle, contents

    def _coder(
        self, name: str, seen: Sequence[PieceSummary], all_contents: Sequence[PieceContents]
    ) -> Coder:
        examples = {
            value_kind(piece): part
            for piece, part in zip(seen[::-1], self.parts[::-1], strict=True)
        }
        examples.pop(None, None)
        if len(examples) > 1:
            one, other, *_ = (f"{k} in {p.stamp and p.stamp.path}" for k, p in examples.items())
            raise FarrError(f"The column {name} holds {one}, but {other}. Give it one type in all.")
        if "text" not in examples:
            return plain(seen)
        self._refuse_other_orders(name, seen)
        is_cells = self.conventions is not None or name in self.partition_columns
        meanings = partial(self._typed, all_contents) if is_cells else None
        return recoded(name, seen, self.starts, meanings, self.missing)

    def _typed(
        self, all_contents: Sequence[PieceContents], cells: pl.Series, rows: Array
    ) -> pl.Series:
        conventions = (self.conventions or NO_CONVENTIONS)._replace(rows=rows, missing=self.missing)
        if cells.name in self.partition_columns:  # no file's contents say how these are written
            return typed_keys(cells, conventions._replace(usual_decimal=None, usual_dates=None))
        is_one_file = self.parts[0].stamp == self.parts[-1].stamp
        if not is_one_file and has_dates_and_numbers(cells):
            refuse_serial_dates(list(self._cells_by_file(cells.name, all_contents)))
        if is_one_file or not has_ambiguous(cells):
            return typed(cells, conventions)
        files = list(self._cells_by_file(cells.name, all_contents))
        return typed_by_file(cells, conventions, files)

    def _cells_by_file(
        self, name: str, all_contents: Sequence[PieceContents]
    ) -> Iterator[FileCells]:
        for stamp, places in groupby(range(len(self.parts)), lambda i: self.parts[i].stamp):
            filled = [all_contents[i] for i in places if all_contents[i].height]
            if stamp and filled and (conventions := filled[0].conventions):
                starts = np.cumsum([0, *(contents.height for contents in filled)]).tolist()
                found = distinct_values([contents.columns[name] for contents in filled], starts)
                conventions = conventions._replace(rows=found["first"].to_numpy())
                yield FileCells(stamp.path, found["value"].alias(name), conventions)

    def _refuse_other_orders(self, name: str, seen: Sequence[PieceSummary]) -> None:
        """Ordered or labelled categories must not fall back on the alphabet."""
        is_ordered = any(piece.ordered for piece in seen)
        if not (is_ordered or any(piece.value_labels for piece in seen)):
            return
        if (order := declared_order(seen)) is None:
            places = range(1, len(seen) + 1)
            odd = bisect(places, False, key=lambda end: declared_order(seen[:end]) is None)
            stamp = self.parts[odd].stamp
            raise FarrError(
                f"The column {name} has categories in an order, but {stamp and stamp.path} does "
                "not give them the same order as other parts. Give it one order in all."
            )
        if is_ordered and not order.is_determined:
            raise FarrError(
                f"The column {name} has ordered categories, but the parts do not show the order "
                f"of {listing(order.levels)}. Give it all its categories in every part."
            )

    def _refuse_totals(self, seen: Mapping[str, Sequence[PieceSummary]]) -> None:
        """No stretch of a text file can tell that the last row is the sum of all the others."""
        if not self.parts[0].is_text:
            return
        for _, group in groupby(range(len(self.parts)), lambda i: self.parts[i].stamp):
            places = list(group)
            sums = ([column[i].total or (0, 0) for i in places] for column in seen.values())
            ends = [(sum(total for total, _ in each), each[-1][1]) for each in sums]
            matches = [
                isclose(2 * last, total, rel_tol=1e-6) for total, last in ends if abs(last) > 1
            ]
            last = self.parts[places[-1]]
            if (
                isinstance(last, ParsedPart)
                and last.may_end_with_totals
                and matches
                and all(matches)
            ):
                raise FarrError(
                    f"The last line of {last.stamp.path} looks like a row of totals. Remove it "
                    "or, if it is data, say where the header is with ",
                    Option("skip"),
                    ".",
                )

    def _first_value_rows(self, seen: Mapping[str, Sequence[PieceSummary]]) -> Iterator[int]:
        """Where a sorted file is likely to show a value for the first time."""
        for name, coder in self.coders.items():
            if isinstance(coder, Recoded):
                yield from coder.first_rows[:500].tolist()
            elif coder.ends and coder.ends[1] - coder.ends[0] < 64:
                found: set[int] = set()
                for piece, span in zip(seen[name], spans_of(self), strict=True):
                    if piece.ends and len(span) and not found.issuperset(piece.ends):
                        found.update(piece.ends)
                        yield from (span[0], span[-1])


def _prepare(
    names: Sequence[str], verbatim: Collection[str], scratch: Scratch | None, part: DataPart
) -> Piece:
    return part.prepare(names, verbatim, scratch)
