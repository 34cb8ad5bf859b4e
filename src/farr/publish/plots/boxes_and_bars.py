"""Box plots and stacked bars, which the plots of data, descriptions and fits share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from farr.data.columns import Array
from farr.diagnostics.plot_data.boxes import Box
from farr.publish.plots import style
from farr.publish.plots.columns import PlottedColumn
from farr.publish.plots.figure import Plot
from farr.publish.plots.style import SIZE, Look, legend, look

HATCHES = ("", "///", "...", "xxx", "\\\\\\")
_BEHIND = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"}  # a figure on hatching
MEDIAN_LINE: dict[str, Any] = {"lw": 2, "solid_capstyle": "butt", "gid": "median"}


def draw_box(
    axes: Axes,
    at: float,
    width: float,
    figures: Array,
    appearance: Look,
    beyond: Array | None = None,
) -> None:
    if np.isnan(figures).any():
        return
    (lowest, low, middle, high, highest), left = figures, at - width / 2
    axes.add_patch(
        Rectangle(
            (left, low),
            width,
            high - low,
            fc=(appearance.color, 0.25),
            ec=appearance.color,
            ls=appearance.linestyle,
        )
    )
    axes.plot([at] * 5, [lowest, low, np.nan, high, highest], color=appearance.color, lw=1)
    axes.plot([left, left + width], [middle] * 2, color=appearance.color, **MEDIAN_LINE)
    if beyond is not None and len(beyond):
        axes.plot(
            [at] * len(beyond),
            beyond,
            ls="",
            marker=appearance.marker,
            color=appearance.color,
            ms=3,
            mew=0,
            alpha=0.6,
        )


def draw_boxes(
    figure: Plot,
    axes: Axes,
    boxes: Sequence[Box],
    x: PlottedColumn,
    by: PlottedColumn,
    has_points: bool = False,
) -> None:
    """`boxes` has each group of x, within each group of `by` in turn."""
    size, across = len(by.groups), len(x.groups)
    for i in range(size):
        for place, box in zip(x.places(i, size), boxes[i * across :], strict=False):
            beyond = None if has_points else box.beyond
            draw_box(axes, place, 0.55 / size, box.figures, look(i), beyond)
            if has_points:
                style.dots(
                    axes, place + 0.35 / size * style.spread(box.n), box.values, look(i), 101
                )
    sizes = [f"n = {sum(box.n for box in boxes[j::across]):,}" for j in range(across)]
    style.group_ticks(axes, *((x.names, sizes) if x.names else (sizes, ())))
    if by.column:
        keys = [
            Patch(fc=(look(i).color, 0.25), ec=look(i).color, ls=look(i).linestyle)
            for i in range(size)
        ]
        legend(figure, by.names, by.heading, handles=keys)


def box_remarks(what: str, boxes: Sequence[Box], is_weighted: bool) -> tuple[str, str]:
    is_thinned = any(len(box.values) < box.n for box in boxes)
    return (
        f"{what}: boxes show the {'weighted ' * is_weighted}median and quartiles, and whiskers "
        "reach the furthest values within 1.5 box lengths.",
        "Boxes of large groups are of an even sample and the extremes." if is_thinned else "",
    )


def draw_shares(axes: Axes, table: Array) -> list[Patch]:
    """A stacked bar for each row of the table. Returns the legend's key for each column."""
    style.require_few(table.shape[1], "categories")
    totals, keys = table.sum(axis=1), []
    shares = table / np.where(totals, totals, 1)[:, None]
    for i, (heights, top) in enumerate(zip(shares.T, shares.cumsum(axis=1).T, strict=True)):
        colour, hatch = look(i).color, HATCHES[i % len(HATCHES)]
        keys.append(Patch(fc=(colour, 0.35), ec=colour, hatch=hatch))
        axes.bar(
            range(len(heights)),
            heights,
            0.6,
            top - heights,
            fc=(colour, 0.35),
            ec=colour,
            hatch=hatch,
        )
        for place in np.flatnonzero(heights >= 0.05).tolist() if len(table) <= 7 else ():
            middle, text = top[place] - heights[place] / 2, f"{heights[place]:.0%}"
            axes.text(place, middle, text, ha="center", va="center", size=SIZE - 1, bbox=_BEHIND)
    axes.set_ylim(0, 1)
    style.as_percent(axes.yaxis)
    return keys
