"""Estimates and intervals in rows, with their figures in a column."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from farr.display.numbers import percent
from farr.publish.plots.figure import Plot
from farr.publish.plots.style import (
    BLUE,
    GREY,
    INK,
    MAX_ROWS,
    REFERENCE_LINE,
    SIZE,
    inches,
    panel,
    ratio_ticks,
    require_few,
    wrapped,
)
from farr.publish.text.rounding import figures_of, interval_name
from farr.publish.text.wording import capital


class ForestRow(NamedTuple):
    label: str
    figures: Sequence[float] = ()  # the estimate and its bounds; none for a heading or reference
    cells: Sequence[str] = ()
    is_reference: bool = False
    is_indented: bool = False  # under a heading

    @property
    def is_heading(self) -> bool:
        return not self.figures and not self.is_reference


def _cell(row: ForestRow, is_ratio: bool) -> str:
    if not row.figures:
        return "Reference" if row.is_reference else ""
    estimate, low, high = row.figures
    if math.isnan(estimate):
        return "Not estimable"
    if math.isinf(estimate) or (is_ratio and estimate == 0):
        return ("Zero" if estimate == 0 else "Infinite") + " (separation)"
    return figures_of(estimate, low, high, is_ratio).cell


def forest(
    rows: Sequence[ForestRow],
    what: str,
    axis: str,
    level: float,
    *,
    is_ratio: bool,
    null: float | None,
    headings: Sequence[str] = (),
    remark: str = "",
) -> Plot:
    require_few(len(rows), "rows", MAX_ROWS)
    labels = [wrapped(row.label, 38) for row in rows]
    heights = np.array([1 + 0.62 * label.count("\n") for label in labels])
    places = heights.cumsum() - heights / 2
    columns = [[f"Estimate ({interval_name(level)})", *(_cell(row, is_ratio) for row in rows)]]
    columns += [
        [heading, *(row.cells[i] if row.cells else "" for row in rows)]
        for i, heading in enumerate(headings)
    ]
    widths = [inches(column) + 0.2 for column in columns]
    width, height = 3.3 + 1.1 * inches(labels) + sum(widths), 0.95 + 0.25 * heights.sum()
    figure, axes = panel("", "", width, height)
    axes.set_xlabel(
        wrapped(capital(axis) + (" (log scale)" if is_ratio else ""), 40), size=SIZE + 0.5
    )
    axes.spines["left"].set_visible(False)
    axes.set_ylim(heights.sum() + 0.2, -1)
    axes.set_yticks([])

    def write(text: str, side: int, shift: float, y: float, is_bold: bool) -> None:
        if text:
            axes.annotate(
                text,
                (side, y),
                (72 * shift, 0),
                ("axes fraction", "data"),
                "offset points",
                va="center",
                size=SIZE,
                color=INK,
                weight="bold" if is_bold else "normal",
                annotation_clip=False,
            )

    left = -1.1 * inches(labels) - 0.25
    for row, label, y in zip(rows, labels, places, strict=True):
        write(label, 0, left + 0.12 * row.is_indented, y, row.is_heading)
    for column, shift in zip(columns, np.cumsum([0.12, *widths]), strict=False):
        for text, y in zip(column, [-0.5, *places], strict=True):
            write(text, 1, shift, y, False)
    _marks(axes, rows, places.tolist(), is_ratio, null)
    scale = ", on a log scale" if is_ratio else ""
    return figure.captioned(
        f"{capital(what)}, with {percent(level)} confidence intervals{scale}.", remark
    )


def _marks(
    axes: Axes, rows: Sequence[ForestRow], places: list[float], is_ratio: bool, null: float | None
) -> None:
    table = np.array([row.figures or [np.nan] * 3 for row in rows], float)
    with np.errstate(all="ignore"):
        even = np.log(table) if is_ratio else table
    # A ratio beyond e^14 would squash the others to nothing, so it gets an arrow.
    seen = even[np.abs(even) < (14 if is_ratio else np.inf)].tolist() + (
        [0] if null is not None else []
    )
    low, high = min(seen, default=0), max(seen, default=0)
    margin = 0.06 * (high - low) or 0.5
    low, high = np.exp([low - margin, high + margin]) if is_ratio else (low - margin, high + margin)
    if is_ratio:
        axes.set_xscale("log")
        ratio_ticks(axes.xaxis, low, high)
    else:
        axes.locator_params("x", nbins=4)
    axes.set_xlim(low, high)
    y = np.array(places)
    if null is not None:
        axes.vlines(null, 0, axes.get_ylim()[0], **REFERENCE_LINE)
        heights = y[[row.is_reference for row in rows]]
        axes.plot([null] * len(heights), heights, "s", ms=5, color=GREY, mfc="white")
    axes.hlines(y, *table[:, 1:].clip(low, high).T, color=BLUE, lw=1.5)
    axes.plot(
        np.where(np.isfinite(even[:, 0]), table[:, 0], np.nan),
        y,
        "s",
        ms=5,
        color=BLUE,
        gid="estimates",
    )
    for end, marker, beyond in ((low, "<", table < low), (high, ">", table > high)):
        if len(heights := y[beyond.any(axis=1)]):
            axes.plot([end] * len(heights), heights, marker, ms=5, color=BLUE, clip_on=False)
