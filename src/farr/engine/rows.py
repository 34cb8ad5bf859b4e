"""The one primitive: a pure function of a block of rows, run over all of them and merged."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np

from farr.data.columns import Array
from farr.data.table import Table
from farr.engine.threads import in_order
from farr.formula.frame import Frame, Tally
from farr.formula.recipe import Recipe

S = TypeVar("S")

# A block's numbers should stay in the processor's cache, yet outweigh the cost of a NumPy call.
BLOCK_VALUES = 3 * 2**18
MIN_BLOCK_ROWS = 4096
MAX_BLOCK_ROWS = 2**17
PROBE_ROWS = 3000


def add(left: Any, right: Any) -> Any:
    """Merge two summaries that are sums, or tuples of sums."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


class Rows:
    """A table's rows as a recipe sees them. `width` is how many numbers a row expands to."""

    def __init__(self, table: Table, recipe: Recipe, width: int) -> None:
        self.table, self.recipe, self.width = table, recipe, width
        size = min(MAX_BLOCK_ROWS, max(MIN_BLOCK_ROWS, BLOCK_VALUES // max(1, width)))
        # Equal blocks, so that threads finish together.
        blocks = max(1, -(-table.height // size))
        edges = [table.height * i // blocks for i in range(blocks + 1)]
        self.spans = list(map(range, edges, edges[1:]))
        self._tally: Tally | None = None

    @cached_property
    def probe(self) -> Frame:
        """Rows from all over the table, since files are often sorted; a small table's every row."""
        step = 1 if len(self.spans) == 1 else max(1, self.table.height // PROBE_ROWS)
        return self.recipe.frame(self.table.batch(range(0, self.table.height, step)))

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

    def map(
        self, summarise: Callable[[Frame], S], is_finite: Callable[[S], bool] | None = None
    ) -> Iterator[S]:
        """Each block's summary, in the order of the rows.

        Looking for NaN costs a quarter of a simple pass. Give `is_finite` if a NaN or infinity in
        any variable would show in the summary: blocks are then searched only when one does.
        """
        known_finite = self._tally is not None and not (
            self._tally.incomplete or self.recipe.subset
        )
        hopeful = bool(is_finite) and self._tally is None and not self.probe.tally.incomplete

        def run(span: range) -> tuple[S, Tally]:
            batch = None if len(self.spans) == 1 else self.table.batch(span)
            frame = self.recipe.frame(batch, known_finite or hopeful) if batch else self.probe
            with np.errstate(all="ignore"):  # callers test their totals for overflow
                summary = summarise(frame)
                # A row dropped for one variable could hide another's NaN from the tally.
                if (
                    batch
                    and is_finite
                    and hopeful
                    and (frame.tally.incomplete or not is_finite(summary))
                ):
                    frame = self.recipe.frame(batch)
                    summary = summarise(frame)
            return summary, frame.tally

        tallies = []
        for summary, tally in in_order(run, self.spans):
            tallies.append(tally)
            yield summary
        self._tally = reduce(Tally.merge, tallies)

    def total(self, summarise: Callable[[Frame], S], merge: Callable[[S, S], S] = add) -> S:
        """The blocks' summaries, merged in a fixed order so that results repeat exactly."""
        return reduce(merge, self.map(summarise))

    def collect(self, per_row: Callable[[Frame], Array]) -> Array:
        """Something for each complete row."""
        return np.concatenate(list(self.map(per_row)))
