"""Each chart of the data. A design's weights count in every height, box and point."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from farr.data.columns import Array, Floats
from farr.diagnostics.plot_data.boxes import Box, box_figures, group_means
from farr.diagnostics.plot_data.histograms import cell_counts, histogram, histogram_edges
from farr.diagnostics.plot_data.readers import no_groups
from farr.diagnostics.plot_data.thinning import thinned
from farr.formula.frame import Frame
from farr.publish.plots import style
from farr.publish.plots.boxes_and_bars import box_remarks, draw_box, draw_boxes, draw_shares
from farr.publish.plots.columns import UNDIVIDED, PlottedColumn
from farr.publish.plots.figure import Plot
from farr.publish.plots.observed.variables import Observed
from farr.publish.plots.style import BLUE, GREY, INK, SIZE, look, wrapped
from farr.publish.text.wording import capital

MOST_HISTOGRAMS = 12
MOST_POINTS = 100  # in a box
MOST_PAIRS = 200


def _columns(data: Observed, groups_from: int) -> tuple[Observed, list[PlottedColumn]]:
    """Three columns, of which those from the place `groups_from` are categories."""
    data = data.grouped(data.variables[groups_from:])
    return data, [*map(data.column, data.variables), UNDIVIDED, UNDIVIDED][:3]


def _by(*columns: PlottedColumn) -> str:
    names = [column.name for column in columns if column.column]
    return f" by {' and '.join(names)}" if names else ""


def _as_dates(data: Observed, place: int, axis: Axis) -> None:
    if data.is_date(data.variables[place]):  # days since 1970, as Matplotlib counts them
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def of_histogram(data: Observed) -> Plot:
    """Groups have a panel each, one under another on the same axes."""
    data, (y, down, across) = _columns(data, 1)
    shape = len(down.groups), len(across.groups)
    style.require_few(size := shape[0] * shape[1], "histograms", MOST_HISTOGRAMS)
    edges = histogram_edges(data.rows, y.read, size)
    counts, totals = histogram(
        data.rows, y.read, edges, lambda f: down.read(f) * shape[1] + across.read(f), size
    )
    is_share, weighted = size > 1 or data.is_weighted, "weighted " * data.is_weighted
    heights = totals / totals.sum(axis=1, keepdims=True).clip(1e-300) if is_share else totals
    figure = Plot.of_size(max(6.4, 2.4 * shape[1]), max(4.2, 0.8 + 1.3 * shape[0]))
    panels = figure.subplots(*shape, sharex=True, sharey=True, squeeze=False)
    for place, axes in enumerate(panels.flat):
        i, j = divmod(place, shape[1])
        style.styled(axes, y.heading, width=48 if shape[1] == 1 else 26)
        axes.set_ylabel(capital(f"{weighted}share" if is_share else "count"))
        axes.stairs(heights[place], edges, fill=True, color=BLUE, alpha=0.75, gid="bins")
        tops = np.minimum(heights[place, 1:], heights[place, :-1])
        axes.vlines(edges[1:-1], 0, tops, color="white", lw=0.6)
        if size > 1:
            names = [f"{c.name}: {c.names[k]}" for c, k in ((down, i), (across, j)) if c.column]
            title = wrapped(capital("; ".join(names)), 68 // shape[1])
            axes.set_title(title, loc="left", size=SIZE, color=INK)
            rows = f"n = {counts[place].sum():,.0f}"
            axes.text(1, 1, rows, ha="right", va="top", size=SIZE, transform=axes.transAxes)
            axes.locator_params("y", nbins=4)
            axes.label_outer()
    axes.set_ylim(0, (1.05 if size == 1 else 1.15) * heights.max())
    axes.locator_params("x", integer=bool(edges[0] % 1 == 0.5 and edges[1] - edges[0] == 1))
    if is_share:
        style.as_percent(axes.yaxis)
    else:
        axes.locator_params("y", integer=True)
    _as_dates(data, 0, axes.xaxis)
    return figure.captioned(
        capital(f"{weighted}histogram of {y.heading}{_by(down, across)}."),
        "Heights are shares of each group." if size > 1 else "",
    )


def of_bars(data: Observed) -> Plot:
    """One variable's counts, or its shares in each group."""
    data, (y, x, by) = _columns(data, 0)
    shape = len(by.groups), len(x.groups), len(y.groups)
    style.require_few(shape[0] * shape[1], "groups", style.MAX_ROWS)
    counts, totals = cell_counts(
        data.rows,
        lambda f: (by.read(f) * shape[1] + x.read(f)) * shape[2] + y.read(f),
        int(np.prod(shape)),
    ).reshape(2, *shape)
    weighted = "weighted " * data.is_weighted
    if not x.column:
        counts, shares = counts.ravel(), totals.ravel() / totals.sum()
        figure, axes = style.panel(y.heading, "weighted share" if weighted else "count")
        bars = axes.bar(range(len(counts)), shares if weighted else counts, 0.6, color=BLUE)
        if len(counts) <= 12:
            axes.bar_label(bars, [f"{share:.1%}" for share in shares], padding=2, size=SIZE)
            axes.margins(y=0.08)
        style.group_ticks(axes, y.names, [f"n = {n:,.0f}" for n in counts])
        if weighted:
            style.as_percent(axes.yaxis)
        else:
            axes.locator_params("y", integer=True)
        return figure.captioned(f"The {weighted or 'number and '}share in each group of {y.name}.")
    style.require_few(shape[0], f"groups of {by.name}", 6)
    figure = Plot.of_size()
    width = max(6.4, 0.8 + shape[0] * shape[1] * (0.9 if shape[1] <= 7 else 0.3))
    for i, axes in enumerate(figure.subplots(1, shape[0], sharey=True, squeeze=False)[0]):
        style.styled(axes, x.heading, "" if i else f"{weighted}share of the group")
        keys = draw_shares(axes, totals[i])
        if by.column:
            title = wrapped(capital(f"{by.name}: {by.names[i]}"), 60 // shape[0])
            axes.set_title(title, size=SIZE, color=INK)
        figure.set_size_inches(width, 4.2)  # `group_ticks` adds what the names need, once
        sizes = [f"n = {n:,.0f}" for n in counts[i].sum(axis=1)]
        style.group_ticks(axes, x.names, sizes, 62 if shape[0] == 1 else 11 * shape[1])
    style.legend(figure, y.names[::-1], y.name, handles=keys[::-1])
    return figure.captioned(f"The {weighted}share in each category of {y.name},{_by(x, by)}.")


def of_boxes(data: Observed, has_means: bool = False) -> Plot:
    data, (y, x, by) = _columns(data, 1)
    across = len(x.groups)
    style.require_few(size := across * len(by.groups), "groups", style.MAX_ROWS)
    given = data.rows, y.read, lambda f: by.read(f) * across + x.read(f), size
    figure = _boxes(box_figures(*given), y, x, by, data.is_weighted)
    _as_dates(data, 0, figure.axes[0].yaxis)
    return _with_means(figure, group_means(*given)) if has_means else figure


def of_samples(samples: Sequence[Observed], has_means: bool) -> Plot:
    """A box for each of some separate arrays."""
    columns = [sample.column(sample.variables[0]) for sample in samples]
    given = [
        (s.rows, column.read, no_groups, 1) for s, column in zip(samples, columns, strict=True)
    ]
    names = [column.name for column in columns]
    x = UNDIVIDED._replace(column="sample", name="sample", groups=names, names=names)
    boxes = [box_figures(*one)[0] for one in given]
    figure = _boxes(boxes, UNDIVIDED._replace(heading="value"), x, UNDIVIDED, False)
    if has_means:
        return _with_means(figure, np.concatenate([group_means(*one) for one in given]))
    return figure


def _boxes(
    boxes: Sequence[Box], y: PlottedColumn, x: PlottedColumn, by: PlottedColumn, is_weighted: bool
) -> Plot:
    figure, axes = style.panel(x.heading, y.heading, 6.4 if len(boxes) > 2 else 5.2)
    has_points = max(box.n for box in boxes) <= MOST_POINTS and not is_weighted
    draw_boxes(figure, axes, boxes, x, by, has_points)
    return figure.captioned(
        *box_remarks(f"{capital(y.heading)}{_by(x, by)}", boxes, is_weighted),
        "Each point is a row." if has_points else "",
    )


def _with_means(figure: Plot, means: Floats) -> Plot:
    figure.axes[0].plot(means, "D", color=INK, mec="white", ms=7, zorder=4, gid="means")
    return figure.captioned(figure.caption, "Diamonds are the means.")


def of_scatter(data: Observed) -> Plot:
    """Along groups, the points are spread sideways."""
    is_along_groups = data.variables[1].levels is not None
    data, (y, x, by) = _columns(data, 1 if is_along_groups else 2)

    def measures(frame: Frame) -> list[Array]:
        weights = [] if frame.weights is None else [frame.weights]
        return [y.read(frame), x.read(frame), by.read(frame), *weights]

    rows, size = thinned(data.rows, measures, 2), len(by.groups)
    up, along, codes, *weights = rows.columns
    figure, axes = style.panel(x.heading, y.heading)
    if x.groups:
        offsets = np.empty(len(up))
        offsets[np.lexsort([codes, along])] = style.spread(len(up))
        along = along + (0.8 * (codes + 0.5) + 0.5 * offsets) / size - 0.4
        style.group_ticks(axes, x.names)
    for i in range(size):
        chosen = codes == i
        if weights:
            areas = weights[0][chosen] * min(12 / weights[0].mean(), 300 / weights[0].max())
            colour, marker = look(i)[:2]
            axes.scatter(along[chosen], up[chosen], areas, colour, marker=marker, alpha=0.35, lw=0)
        else:
            style.dots(axes, along[chosen], up[chosen], look(i), len(up))
    if by.column:
        style.legend(figure, by.names, by.heading, lines=False)
    if not rows.is_all:
        axes.set_title(style.thinning(rows), loc="right", size=SIZE - 1, color=INK)
    _as_dates(data, 0, axes.yaxis)
    _as_dates(data, 1, axes.xaxis)
    return figure.captioned(
        f"{capital(y.heading)} against {x.heading}{_by(by)}.",
        "A point's area is in proportion to its weight." if weights else "",
        style.thinning(rows),
    )


def of_pairs(data: Observed) -> Plot:
    """Two measurements of each row. The second, which is subtracted, is on the left."""
    columns = [data.column(variable) for variable in data.variables[::-1]]
    rows = thinned(data.rows, lambda f: [column.read(f) for column in columns], 0, MOST_PAIRS)
    boxes = [box_figures(data.rows, column.read, no_groups, 1)[0] for column in columns]
    units = {data.words.unit(column.column) for column in columns}
    unit = units.pop() if len(units) == 1 else ""
    figure, axes = style.panel("", f"value ({unit})" if unit else "value", 4.6)
    paths = [[(0.2, first), (0.8, second)] for first, second in rows.columns.T]
    faint = 0.8 if len(paths) <= 30 else 0.35
    axes.add_collection(LineCollection(paths, colors=GREY, lw=0.7, alpha=faint, gid="pairs"))
    for place, (box, values) in enumerate(zip(boxes, rows.columns, strict=True)):
        draw_box(axes, place, 0.2, box.figures, look(0), box.beyond)
        style.dots(axes, np.full(len(values), 0.2 + 0.6 * place), values)
    style.group_ticks(axes, [column.name for column in columns])
    axes.set_xlim(-0.3, 1.3)
    some = "" if rows.is_all else f", in an even sample of {len(paths):,}"
    names = capital(" and ".join(column.name for column in columns))
    return figure.captioned(
        *box_remarks(names, boxes, data.is_weighted), f"Each line joins a pair{some}."
    )
