"""The result of `describe`, and how it prints."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from farr.core.messages import Message, Method
from farr.data.columns import Array, Floats
from farr.data.study_design import DesignKind
from farr.data.times import MICROSECONDS_A_DAY
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.frames import columns_frame
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.formula.frame import RowCounts

FIGURES = ("mean", "sd", "min", "q1", "median", "q3", "max")
WEIGHTED = "Counts are of people in the sample; percentages and other figures are weighted."
Kind = Literal["number", "date", "time", "span", "category"]

_UNITS = {"date": "days since 1970-01-01", "time": "days since midnight", "span": "days"}
_GROUPS_SHOWN = 50
_GROUPS_ACROSS = 5
_LONGEST_LABEL = 28
_MOST_DAYS = 1e8  # beyond this, a count of microseconds overflows


class VariableSummary(NamedTuple):
    """One variable. Each array has a row for each group."""

    name: str
    kind: Kind
    counts: Array  # a column for each level, or one for a measurement
    missing: Array
    levels: Sequence[str] = ()
    figures: Floats | None = None  # a column for each of FIGURES
    overall: "VariableSummary | None" = None  # of all the groups together, if that was asked for
    is_cut_short: bool = False  # the last level stands for all the values that are not listed
    weights: Floats | None = None  # under a study design, those of the rows in `counts`

    @property
    def percents(self) -> Floats:
        table = self.counts if self.weights is None else self.weights
        totals = table.sum(axis=1, keepdims=True)
        return np.asarray(100 * table / np.where(totals, totals, np.nan))

    def columns(self, groups: Sequence[str]) -> tuple[list[list[str | None]], list[Array]]:
        """Its rows of the tidy table: the columns of text, then those of numbers."""
        size, width = self.counts.size, self.counts.shape[1]
        blank = np.full((size, len(FIGURES)), np.nan)
        levels: list[str | None] = [*self.levels] or [_UNITS.get(self.kind)]
        return [
            [self.name] * size,
            [group for group in groups for _ in levels],
            levels * len(groups),
        ], [
            self.counts.ravel().astype(np.int64),
            self.missing.repeat(width).astype(np.int64),
            self.percents.ravel() if self.figures is None else blank[:, 0],
            *(blank if self.figures is None else self.figures).T,
        ]

    def frame(self, groups: Sequence[str]) -> pl.DataFrame:
        return columns_frame(_tidy_columns([self], groups))


def _tidy_columns(variables: Sequence[VariableSummary], groups: Sequence[str]) -> dict[str, Any]:
    texts, figures = zip(*(variable.columns(groups) for variable in variables), strict=True)
    columns = [
        *(pl.Series([*chain(*parts)], dtype=pl.String) for parts in zip(*texts, strict=True)),
        *map(np.concatenate, zip(*figures, strict=True)),
    ]
    names = ("variable", "group", "level", "n", "missing", "percent", *FIGURES)
    return dict(zip(names, columns, strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Description(Printable):
    """What `describe` found."""

    variables: Sequence[VariableSummary]
    by: str  # empty without groups
    groups: Sequence[str]
    sizes: Array  # of the groups
    rows: RowCounts
    facts: Sequence[str]
    notes: tuple[str, ...]
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    design: DesignKind | None = None
    is_weighted: bool = False  # all but the counts

    def tidy(self) -> pl.DataFrame:
        """A row for each variable, group and level. A figure that does not apply is null.

        A level's `percent` is of the values that are not missing, and its `missing` is the whole
        variable's. The figures of dates and times are in days, as their `level` says.
        """
        columns = _tidy_columns(self.variables, self.groups)
        if not self.by:
            del columns["group"]
        return columns_frame(columns, nan_to_null=True)

    def summary(self) -> Page:
        hidden = len(self.groups) - _GROUPS_SHOWN
        rest = (
            [
                Message(
                    f"{hidden} more groups: ask for CSV, or ", Method("tidy"), ", to get them all."
                )
            ]
            if hidden > 0
            else []
        )
        tables = [
            *self._figures("Measurements", ("number", "span"), FIGURES, _measurement_cells),
            *self._figures("Dates and times", ("date", "time"), FIGURES[2::2], moment_cells),
            *self._categories(),
        ]
        return Page.of([Lines([*self.facts, *rest]), *tables, note_lines(self.notes)])

    def _figures(
        self,
        title: str,
        kinds: Sequence[Kind],
        headings: Sequence[str],
        cells: Callable[[Floats, Kind], list[str]],
    ) -> Iterator[TextTable]:
        rows = [
            [
                "" if i else _short(v.name) + (" (days)" if v.kind == "span" else ""),
                *([_short(group)] if self.by else []),
                str(v.counts[i, 0]),
                str(v.missing[i]),
                *cells(v.figures[i], v.kind),
            ]
            for v in self.variables
            if v.kind in kinds and v.figures is not None
            for i, group in enumerate(self.groups[:_GROUPS_SHOWN])
        ]
        labels = ["", *([_short(self.by)] if self.by else [])]
        if rows:
            yield _table(title, [*labels, "n", "missing", *headings], rows, len(labels))

    def _categories(self) -> Iterator[TextTable]:
        shown = range(len(self.groups))[:_GROUPS_SHOWN]
        for start in shown[::_GROUPS_ACROSS]:
            across = shown[start : start + _GROUPS_ACROSS]
            rows = [row for v in self.variables if v.levels for row in _level_rows(v, across)]
            headings = [_short(self.groups[i]) if self.by else "n (%)" for i in across]
            title = f"Categories by {self.by}: n (%)" if self.by else "Categories"
            if rows:
                yield _table(title, ["", "", *headings], rows, 2)


def _table(
    title: str, headings: Sequence[str], rows: Sequence[list[str]], labels: int
) -> TextTable:
    columns = list(zip(headings, zip(*rows, strict=True), strict=True))
    return TextTable(columns, left=range(labels), title=title, gap=2)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


def _level_rows(variable: VariableSummary, groups: range) -> Iterator[list[str]]:
    def cell(count: int, percent: float = math.nan) -> str:
        return f"{count} " + ("" if math.isnan(percent) else f"({percent:.1f})").rjust(7)

    percents = variable.percents
    for j, level in enumerate(variable.levels):
        cells = [cell(variable.counts[i, j], percents[i, j]) for i in groups]
        yield ["" if j else _short(variable.name), _short(level), *cells]
    if variable.missing.any():
        yield ["", "(missing)", *(cell(variable.missing[i]) for i in groups)]


def _measurement_cells(figures: Floats, _: Kind) -> list[str]:
    """Four digits, or more where the values vary only in later ones."""
    size, sd = abs(figures[0]), figures[1]
    lost = math.log10(size) - math.log10(sd) if 0 < sd < size < math.inf else 0
    digits = min(12, max(4, 2 + math.ceil(lost)))
    return [
        numbers.label(round(value))
        if 10**digits <= abs(value) < 1e10
        else numbers.number(value, 4 if name == "sd" else digits)
        for name, value in zip(FIGURES, figures.tolist(), strict=True)
    ]


def moment_cells(figures: Floats, kind: Kind) -> list[str]:
    """The first, middle and last, with the time of day only if an end has one."""
    days = figures[2::2]
    if not (np.abs(days) < _MOST_DAYS).all():
        return ["NA"] * len(days)
    moments = np.rint(days * (MICROSECONDS_A_DAY / 1e6)).astype(np.int64).astype("M8[s]")
    texts = [str(moment).split("T") for moment in moments]
    if kind == "time":
        return [time for _, time in texts]
    return [f"{date} {time}" if (days[::2] % 1).any() else date for date, time in texts]
