"""A column at a glance: its kind, how much of it is missing, and the shape of its values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from farr.core.errors import Note, listing
from farr.data.columns import Array, Factor
from farr.data.identifiers import MOST_GROUPS
from farr.data.sources import Source
from farr.descriptive.column_summary import GroupedValues, looks_coded, summarise_unnamed
from farr.descriptive.describe import described
from farr.descriptive.description import Kind, VariableSummary, moment_cells
from farr.display.numbers import label, number
from farr.stats.order_statistics import OrderStatistics

BARS = 20
_FEW_NUMBERS = 12


class ColumnOverview(NamedTuple):
    kind: Kind
    missing: float  # the share of rows
    summary: str
    bars: Sequence[float]  # of a histogram or of each value, as shares of the tallest
    values: Sequence[str]  # all of them, if they are few; a category's reference is first
    is_logical: bool
    may_be_codes: bool  # three or more small whole numbers, which may stand for categories
    notes: Sequence[str]


def overview_of(source: Source, name: str) -> ColumnOverview:
    """It stops, as `describe` does, at a code such as 999."""
    columns: list[GroupedValues] = []

    def summarise(column: GroupedValues) -> tuple[VariableSummary, list[Note]]:
        columns.append(column)
        return summarise_unnamed(column)

    description = described(source, [name], None, None, summarise)
    (summary,), (column,) = description.variables, columns
    (values,), example = column.parts, column.example
    levels: Sequence[str] = ()
    counts, text = summary.counts[0], listing(summary.levels, limit=6)
    if isinstance(example, Factor):
        levels = example.levels if len(example.levels) <= MOST_GROUPS else ()
    elif summary.figures is not None and len(values):
        few = values.few_values(_FEW_NUMBERS) if summary.kind == "number" else None
        counts = _histogram(values) if few is None else values.count_of(few)
        levels = [] if few is None else list(map(label, few.tolist()))
        text = listing(levels, _FEW_NUMBERS) if levels else _range(summary)
    return ColumnOverview(
        "category" if isinstance(example, Factor) else column.kind,
        float(summary.missing[0] / max(column.sizes[0], 1)),
        text,
        (counts / counts.max()).tolist() if counts[1:].size and counts.any() else [],
        levels,
        isinstance(example, Factor) and example.kind == "logical",
        len(levels) > 2 and looks_coded(summary, column),
        description.notes,
    )


def _histogram(values: OrderStatistics) -> Array:
    is_finite = np.isfinite(values.values)
    weights = None if values.counts is None else values.counts[is_finite]
    finite, bins = values.values[is_finite], BARS
    if len(finite) and not (finite % 1).any():  # each bar holds as many whole numbers
        finite = (finite - finite[0]) // np.ceil((finite[-1] - finite[0] + 1) / BARS)
        bins = int(finite[-1]) + 1
    return np.histogram(finite, bins, weights=weights)[0]


def _range(summary: VariableSummary) -> str:
    assert summary.figures is not None
    figures = summary.figures[0]
    is_moment = summary.kind in ("date", "time")
    cells = (
        moment_cells(figures, summary.kind) if is_moment else [number(x, 4) for x in figures[2::2]]
    )
    return "{0} to {2}, median {1}".format(*cells)
