"""The one primitive: a pure function of a block of rows, run over all of them and merged."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from farr.core.errors import FarrError
from farr.core.threads import in_order, keep_freed_memory
from farr.core.tuning import tuning
from farr.data.columns import Array
from farr.data.table import Table
from farr.formula.code_check import Extremes
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame, RowCounts
from farr.formula.recipe import Recipe

S = TypeVar("S")


def add(left: Any, right: Any) -> Any:
    """Merge two summaries that are sums, or tuples of sums."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


@dataclass(eq=False)
class Rows:
    """A table's rows as a recipe sees them."""

    table: Table
    recipe: Recipe
    width: int  # how many numbers a row expands to
    step: int = 1
    adjust: Callable[[Frame], Frame] | None = None
    _frames: dict[range, Frame] | None = None
    _row_counts: RowCounts | None = None
    _pilot: Frame | None = None
    _gapless: bool = False  # a pass has shown that no value is missing or infinite

    def __post_init__(self) -> None:
        fitting = max(tuning.min_block_rows, tuning.block_values // max(1, self.width))
        self.block_rows = min(tuning.max_block_rows, fitting)
        self.is_small = self.table.height <= self.block_rows and not self.table.is_streamed
        # If so, its one frame is the pilot sample, and is made only once.
        self.is_one_block = self.is_small and self.step == 1

    def _spans(self, rows: range, least: int = 1) -> list[range]:
        """Equal blocks, so that threads finish together."""
        blocks = max(least, -(-len(rows) // self.block_rows))
        return [
            rows[len(rows) * i // blocks : len(rows) * (i + 1) // blocks] for i in range(blocks)
        ]

    def with_recipe(self, recipe: Recipe) -> "Rows":
        """The same rows, read another way."""
        return Rows(self.table, recipe, self.width, _gapless=self._gapless)

    def read_by(self, read: Callable[[Frame], None] | None) -> "Rows":
        """The same rows, with `read` applied to the outcome of each frame as it is made."""
        if read is self.recipe.read_outcome:
            return self
        recipe, frames = replace(self.recipe, read_outcome=read), self._frames
        pilot = self._pilot if self.step > 1 else None  # a thinned one lacks the pilot's rows
        if self.is_one_block and self._pilot is not None and self.recipe.read_outcome is None:
            pilot = recipe.read(replace(self._pilot))
        frames = None if frames is None else {}
        return replace(self, recipe=recipe, _frames=frames, _row_counts=None, _pilot=pilot)

    def checked_finite(self) -> "Rows":
        """If every numeric variable is a whole column with no gap, blocks need no search."""
        numeric = [v for v in self.recipe.variables.values() if v.levels is None]
        if self.is_one_block or not all(isinstance(v.expression, Lookup) for v in numeric):
            return self
        with np.errstate(all="ignore"):
            finite = self.table.all_finite([v.columns[0] for v in numeric])
        return replace(self, _gapless=self._gapless or finite)

    def cached(self) -> "Rows":
        """Rows that evaluate each frame once, for a solver that makes many passes."""
        keep_freed_memory()
        return self if self.table.is_streamed else replace(self, _frames={})

    def uncached(self) -> "Rows":
        return replace(self, _frames=None)

    def thinned(self, step: int) -> "Rows":
        """Every so many rows of a large table. A small one stays whole."""
        if self.table.height < step * tuning.pilot_rows // 2:
            return self
        return replace(self, step=self.table.thinning(step), _row_counts=None, _pilot=self.pilot)

    def adjusted(self, adjust: Callable[[Frame], Frame]) -> "Rows":
        return replace(self, adjust=adjust, _row_counts=None)

    @property
    def pilot(self) -> Frame:
        """Rows from all over the table, since files are often sorted; a small table's every row."""
        if self._pilot is None:
            size = self.table.height if self.is_one_block else tuning.pilot_rows
            self._pilot = self.recipe.frame(self.table.pilot(max(1, size)))
        return self._pilot

    @property
    def pilot_is_all(self) -> bool:
        return len(self.pilot.span) == self.table.height

    @property
    def row_counts(self) -> RowCounts:
        """What became of the rows. Whichever pass runs first counts them on its way."""
        if self._row_counts is None:
            self.total(len)
        assert self._row_counts is not None
        return self._row_counts

    def _frame(self, table: Table, span: range, assume_finite: bool) -> Frame:
        if (frame := (self._frames or {}).get(span)) is None:
            is_pilot = self.is_one_block
            frame = self.pilot if is_pilot else self.recipe.frame(table.batch(span), assume_finite)
            if self._frames is not None:
                if self.is_small or self.step > 1:
                    frame = replace(frame)  # a copy, as the pilot sample outlives the solver
                    frame.written = {}
                self._frames[span] = frame
        return self.adjust(frame) if self.adjust else frame

    def map(self, summarise: Callable[[Frame], S]) -> Iterator[S]:
        """Each block's summary, in the order of the rows."""
        return self._pass(summarise, None, None)

    def total(
        self,
        summarise: Callable[[Frame], S],
        merge: Callable[[S, S], S] = add,
        is_finite: Callable[[S], bool] | None = None,
    ) -> S:
        """The blocks' summaries, merged in a fixed order so that results repeat exactly.

        Looking for NaN costs a quarter of a simple pass. Give `is_finite` if a NaN or infinity in
        any variable would show in the summary: blocks are then searched only when one does.
        """
        check = self.recipe.code_check
        if self.is_small and self._row_counts is not None and (not check or check.is_done):
            self.table.require_unedited()  # there is nothing to count, check or merge
            span = self.table.positions[:: self.step]
            with np.errstate(all="ignore"):
                return summarise(self._frame(self.table, span, self._gapless))
        return reduce(merge, self._pass(summarise, merge, is_finite))

    def _pass(
        self,
        summarise: Callable[[Frame], S],
        merge: Callable[[S, S], S] | None,
        is_finite: Callable[[S], bool] | None,
    ) -> Iterator[S]:
        unexplored = self._row_counts is None and self._frames is None and not self.is_one_block
        if is_finite and (not unexplored or self.pilot.row_counts.incomplete):
            is_finite = None
        self.table.require_unedited()
        check = self.recipe.code_check
        if check and (check.is_done or self.step > 1):
            check = None
        elif check and not self.recipe.columns.issuperset(check.uses):
            check.run(self.table)  # this pass reads only some of its columns
            check = None

        def summarised(table: Table, span: range, assume_finite: bool) -> tuple[S, Frame]:
            frame = self._frame(table, span, assume_finite)
            frame.ranges = {} if check else None
            return summarise(frame), frame

        def complete_rows(table: Table, span: range) -> tuple[S, Frame]:
            if is_finite:
                # Any sign of trouble may come from a row that a search would have dropped.
                with suppress(FarrError):
                    summary, frame = summarised(table, span, assume_finite=True)
                    if not frame.row_counts.incomplete and is_finite(summary):
                        return summary, frame
            return summarised(table, span, self._gapless)

        def run(table: Table, span: range) -> tuple[S, RowCounts, Extremes]:
            with np.errstate(all="ignore"):  # callers test their totals for overflow
                summary, frame = complete_rows(table, span)
            extremes = check.extremes(frame.columns, frame.ranges) if check else Extremes()
            return summary, frame.row_counts, extremes

        def of_piece(piece: Table) -> list[tuple[S, RowCounts, Extremes]]:
            return [run(piece, span) for span in self._spans(piece.positions)]

        def both(
            first: tuple[S, RowCounts, Extremes], second: tuple[S, RowCounts, Extremes]
        ) -> tuple[S, RowCounts, Extremes]:
            assert merge is not None
            with np.errstate(all="ignore"):
                return merge(first[0], second[0]), first[1].merge(second[1]), first[2] | second[2]

        if self.is_one_block:
            found: Iterable[tuple[S, RowCounts, Extremes]] = [run(self.table, self.table.positions)]
        elif self.table.is_streamed:
            found = self.table.map(of_piece, self.recipe.columns, self.step, merge and both)
        else:
            least = 2 if self.step > 1 and not self.is_small else 1
            spans = self._spans(self.table.positions[:: self.step], least)
            found = in_order(partial(run, self.table), spans)
        row_counts, extremes = None, Extremes()
        for summary, counts, of_block in found:
            extremes |= of_block
            row_counts = counts if row_counts is None else row_counts.merge(counts)
            yield summary
        if check:
            check.finish(self.table, extremes)
        assert row_counts is not None
        self._row_counts = row_counts
        self._gapless |= self.step == 1 and not row_counts.incomplete

    def collect(self, per_row: Callable[[Frame], Array]) -> Array:
        """Something for each complete row."""
        return np.concatenate(list(self.map(per_row)))
