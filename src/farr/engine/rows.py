"""The one primitive: a pure function of a block of rows, run over all of them and merged."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np

from farr.data.columns import Array
from farr.data.table import Table
from farr.errors import FarrError
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame, Tally
from farr.formula.recipe import Recipe
from farr.threads import in_order

S = TypeVar("S")

# A block's numbers should stay in the processor's cache, yet outweigh the cost of a NumPy call.
BLOCK_VALUES = 3 * 2**18
MIN_BLOCK_ROWS = 4096
MAX_BLOCK_ROWS = 2**17
PROBE_ROWS = 3000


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
    _tally: Tally | None = None
    _probe: Frame | None = None
    _gapless: bool = False  # a pass has shown that no value is missing or infinite

    @cached_property
    def spans(self) -> list[range]:
        """Equal blocks, so that threads finish together."""
        rows = range(0, self.table.height, self.step)
        size = min(MAX_BLOCK_ROWS, max(MIN_BLOCK_ROWS, BLOCK_VALUES // max(1, self.width)))
        blocks = max(1, -(-len(rows) // size), 2 * (self.step > 1))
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
        probe = self._probe if self.step > 1 else None  # a thinned one lacks the probe's rows
        frames = None if frames is None else {}
        return replace(self, recipe=recipe, _frames=frames, _tally=None, _probe=probe)

    def vouched(self) -> "Rows":
        """If every numeric variable is a whole column with no gap, blocks need no search."""
        numeric = [v for v in self.recipe.variables.values() if v.levels is None]
        if len(self.spans) == 1 or not all(isinstance(v.expression, Lookup) for v in numeric):
            return self
        with np.errstate(all="ignore"):
            finite = self.table.all_finite([v.columns[0] for v in numeric])
        return replace(self, _gapless=self._gapless or finite)

    def keeping(self) -> "Rows":
        """Rows that evaluate each frame once, for a solver that makes many passes."""
        return replace(self, _frames={})

    def forgetting(self) -> "Rows":
        return replace(self, _frames=None)

    def thinned(self, step: int) -> "Rows":
        """Every so many rows of a large table. A small one stays whole."""
        if self.table.height < step * PROBE_ROWS:
            return self
        return replace(self, step=step, _tally=None, _probe=self.probe)

    def adjusted(self, adjust: Callable[[Frame], Frame]) -> "Rows":
        return replace(self, adjust=adjust, _tally=None)

    @property
    def probe(self) -> Frame:
        """Rows from all over the table, since files are often sorted; a small table's every row."""
        if self._probe is None:
            step = 1 if len(self.spans) == 1 else max(1, self.table.height // PROBE_ROWS)
            self._probe = self.recipe.frame(self.table.batch(range(0, self.table.height, step)))
        return self._probe

    @property
    def probe_is_all(self) -> bool:
        return len(self.probe.span) == self.table.height

    @property
    def tally(self) -> Tally:
        """What became of the rows. Whichever pass runs first counts them on its way."""
        if self._tally is None:
            self.total(len)
        assert self._tally is not None
        return self._tally

    def _frame(self, span: range, assume_finite: bool) -> Frame:
        frame = self.probe if len(self.spans) == 1 else (self._frames or {}).get(span)
        if frame is None:
            frame = self.recipe.frame(self.table.batch(span), assume_finite)
            if self._frames is not None:
                self._frames[span] = frame
        return self.adjust(frame) if self.adjust else frame

    def map(
        self, summarise: Callable[[Frame], S], is_finite: Callable[[S], bool] | None = None
    ) -> Iterator[S]:
        """Each block's summary, in the order of the rows.

        Looking for NaN costs a quarter of a simple pass. Give `is_finite` if a NaN or infinity in
        any variable would show in the summary: blocks are then searched only when one does.
        """
        unexplored = self._tally is None and self._frames is None and len(self.spans) > 1
        if not unexplored or self.probe.tally.incomplete:
            is_finite = None

        def run(span: range) -> tuple[S, Tally]:
            with np.errstate(all="ignore"):  # callers test their totals for overflow
                if is_finite:
                    # Any sign of trouble may come from a row that a search would have dropped.
                    with suppress(FarrError):
                        frame = self._frame(span, assume_finite=True)
                        if not frame.tally.incomplete and is_finite(summary := summarise(frame)):
                            return summary, frame.tally
                frame = self._frame(span, assume_finite=self._gapless)
                return summarise(frame), frame.tally

        tallies = []
        for summary, tally in in_order(run, self.spans):
            tallies.append(tally)
            yield summary
        self._tally = reduce(Tally.merge, tallies)
        self._gapless |= self.step == 1 and not self._tally.incomplete

    def total(self, summarise: Callable[[Frame], S], merge: Callable[[S, S], S] = add) -> S:
        """The blocks' summaries, merged in a fixed order so that results repeat exactly."""
        return reduce(merge, self.map(summarise))

    def collect(self, per_row: Callable[[Frame], Array]) -> Array:
        """Something for each complete row."""
        return np.concatenate(list(self.map(per_row)))
