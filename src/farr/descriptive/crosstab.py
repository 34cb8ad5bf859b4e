"""Tables of counts to read: with margins, percentages and expected counts."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, announce, check_choice
from farr.core.messages import Message, Method
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.data.study_design import ANY_DESIGN
from farr.data.vocabulary import Vocabulary
from farr.display.frames import free_name
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.complete_cases import has_design, inputs
from farr.hypothesis.inputs.count_tables import Counts, categories, counted, tabulate

Percent = Literal["row", "column", "total"] | None
_SUMMED_AXIS = {"row": 1, "column": 0, "total": None}
_ROWS_SHOWN = 100
_COLUMNS_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Crosstab(Printable):
    """A table of counts. Every test of a table takes it, and `np.asarray` gives the counts."""

    counts: Counts
    percent: Percent
    shows_expected: bool
    notes: tuple[str, ...]

    @property
    def vocabulary(self) -> Vocabulary:
        return self.counts.vocabulary

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.counts.table.astype(dtype or np.int64)

    @property
    def totals(self) -> Floats:
        """What percentages are made from: the counts or, under a study design, the weights."""
        return self.counts.table if self.counts.weighted is None else self.counts.weighted

    @property
    def expected(self) -> Floats:
        """The counts if rows and columns were independent or, for one variable, all equal."""
        table = self.counts.table
        if table.ndim == 1:
            return np.full(len(table), table.mean())
        return np.outer(table.sum(axis=1), table.sum(axis=0) / (table.sum() or 1))

    def tidy(self) -> pl.DataFrame:
        """A row for each cell, row by row: its levels, n, and percent and expected if asked for."""
        table = self.counts.table
        figures = {"n": np.asarray(self)}
        if self.percent:
            figures["percent"] = self._percents(self.totals, self.totals)
        if self.counts.weighted is not None:
            figures["weighted"] = self.counts.weighted
        if self.shows_expected:
            figures["expected"] = self.expected
        places = np.indices(table.shape).reshape(table.ndim, -1)
        columns: dict[str, Any] = {}
        for name, levels, codes in zip(self.counts.names, self.counts.levels, places, strict=True):
            heading = free_name(name, {*figures, *columns})
            columns[heading] = pl.Series(levels, dtype=pl.String).gather(codes)
        return pl.DataFrame(columns | {name: values.ravel() for name, values in figures.items()})

    def summary(self) -> Page:
        counts = self.counts
        whole = "total" if counts.table.ndim == 1 else self.percent
        has_subject = counts.labelled or counts.table.ndim > 1
        title = f"Counts of {counts.subject}" if has_subject else "Counts"
        if self.percent:
            kind = "percentages" if counts.weighted is None else "weighted percentages"
            title += f", with {kind} of the {whole}"
        tables = [self._table(title, _with_margins(counts.table), bool(self.percent), 0)]
        if self.shows_expected:
            assumed = "all are equally likely" if counts.table.ndim == 1 else "they are unrelated"
            title = f"Expected counts, if {assumed}"
            tables.append(self._table(title, _with_margins(self.expected), False, 1))
        return Page.of([*tables, Lines(counts.facts), note_lines(self.notes)])

    def _percents(self, cells: Floats, table: Floats) -> Floats:
        """`cells` as shares of the sums of `table`, which has their margins where they have."""
        axis = _SUMMED_AXIS[self.percent or "total"] if table.ndim == 2 else None
        totals = table.sum(axis=axis, keepdims=True)
        if axis is not None and cells.shape != table.shape:
            totals = np.concatenate([totals, [[table.sum()]]], axis=1 - axis)
        return np.asarray(100 * cells / np.where(totals, totals, np.nan))

    def _table(self, title: str, cells: Floats, with_percents: bool, decimals: int) -> TextTable:
        counts = self.counts
        shares = cells * np.nan
        if with_percents:
            shares = self._percents(_with_margins(self.totals), self.totals)
        cells, shares = cells.reshape(len(cells), -1), shares.reshape(len(cells), -1)
        stubs = [*counts.levels[0], "Total"]
        headings = [*counts.levels[1], "Total"] if counts.levels[1:] else ["n"]
        rows, columns = _shown(len(stubs), _ROWS_SHOWN), _shown(len(headings), _COLUMNS_SHOWN)

        def cell(i: int, j: int) -> str:
            share = "" if math.isnan(shares[i, j]) else f"({shares[i, j]:.1f}%)"
            return f"{cells[i, j]:.{decimals}f}" + (f" {share:>8}" if with_percents else "")

        corner = " \\ ".join(counts.names) * counts.labelled
        body = [(headings[j], [cell(i, j) for i in rows]) for j in columns]
        cut_short = len(rows) * len(columns) < cells.size
        return TextTable(
            [(corner, [stubs[i] for i in rows]), *body],
            title=title,
            footer=Message(
                "The totals include levels not shown: ask for CSV, or ", Method("tidy"), "."
            )
            if cut_short
            else "",
            gap=2,
        )


def _with_margins(table: Floats) -> Floats:
    for axis in range(table.ndim):
        table = np.concatenate([table, table.sum(axis=axis, keepdims=True)], axis=axis)
    return table


def _shown(size: int, limit: int) -> list[int]:
    """The first positions, and the last, which holds the total."""
    return [*range(min(size - 1, limit)), size - 1]


def crosstab(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    percent: Percent = None,
    expected: bool = False,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Crosstab:
    """Count rows by one or two variables. Agrees with R's `table`, `addmargins` and `proportions`.

    Give ("outcome ~ exposure", data), which puts the exposure in the rows, ("~ variable", data),
    two arrays, or a table. `weights` is a column of counts. `expected` adds the counts that
    `chisq_test` compares with. Levels with no rows are left out.
    Under a study design, the sample's counts stand beside weighted percentages.

    >>> farr.crosstab([[10, 30], [5, 5]], percent="row")
    Counts of a 2 x 2 table, with percentages of the row
              column 1     column 2        Total
    row 1  10  (25.0%)  30  (75.0%)  40 (100.0%)
    row 2   5  (50.0%)   5  (50.0%)  10 (100.0%)
    Total  15  (30.0%)  35  (70.0%)  50 (100.0%)

    :section: Describe (3)
    :title: Cross-tabulation
    :sides: Outcome ~ Groups
    :purpose: Count by one or two variables.
    :command: farr crosstab "diabetes ~ smoking" example:cohort
    :counts: table
    :param expected: Show expected counts.
    :param percent: What the percentages are shares of.
    """
    x, y = inputs(x, y, formula, data)
    check_choice("percent", percent, [*_SUMMED_AXIS, None])
    check_choice("expected", expected, [True, False])
    if has_design(x, y):
        if expected:
            raise FarrError("Expected counts are not for data with a study design. Leave them out.")
        counts = tabulate(categories(x, y, subset=subset, weights=weights, honours=ANY_DESIGN))
        percent = percent or "row"
    else:
        counts = counted(x, y, subset=subset, weights=weights)
    if counts.table.ndim > 2:
        raise FarrError("crosstab shows one or two variables. Give one stratum at a time.")
    if counts.table.max() > 2**53:
        raise FarrError("A count is too large to be exact. Check that the values are counts.")
    return Crosstab(counts, percent, bool(expected), announce(counts.notes))
