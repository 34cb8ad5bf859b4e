"""Tukey's box plots of a measurement, by group."""

from typing import NamedTuple

import numpy as np

from farr.data.columns import Floats
from farr.diagnostics.plot_data.histograms import cell_counts
from farr.diagnostics.plot_data.thinning import Thinned, even_sample, joined
from farr.effects.column_statistics import Reader
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted, weighted
from farr.stats.quantiles import quantiles
from farr.stats.weighted_values import weighted_figures, weighted_values

BOX_ROWS = 20_000  # in each group; their quartiles are within about 0.01 SD of the whole group's


class Box(NamedTuple):
    n: int
    figures: Floats  # the lower whisker, the three quartiles and the upper whisker
    beyond: Floats
    values: Floats  # of a large group, an even sample and the extremes


def box_figures(rows: Rows, measure: Reader, group: Reader, groups: int) -> list[Box]:
    """Large groups are thinned. A design's weights give the quartiles of R's `svyquantile`."""
    sizes = cell_counts(rows, group, groups)[0]

    def summarise(frame: Frame) -> list[Thinned]:
        frame = counted(frame)
        codes = group(frame).astype(np.int16)
        order, ends = codes.argsort(kind="stable"), np.bincount(codes, minlength=groups).cumsum()
        columns = [even_sample(frame.positions, sizes[codes], BOX_ROWS), measure(frame)]
        if rows.recipe.has_design_weights and frame.weights is not None:
            columns.append(frame.weights)
        by_group = zip(*(np.split(column[order], ends[:-1]) for column in columns), strict=True)
        return [Thinned.of(measures, even, 1) for even, *measures in by_group]

    return [_box(joined(parts, 1)) for parts in zip(*rows.map(summarise), strict=True)]


def group_means(rows: Rows, measure: Reader, group: Reader, groups: int) -> Floats:
    """Of all rows, weighted; nan for a group that has none."""

    def summarise(frame: Frame) -> Floats:
        codes = group(frame := counted(frame))
        parts = (frame.weights, weighted(measure(frame), frame))
        return np.array([np.bincount(codes, part, groups) for part in parts], float)

    sizes, sums = rows.total(summarise)
    return np.asarray(sums / np.where(sizes > 0, sizes, np.nan))


def _box(rows: Thinned) -> Box:
    values, *weights = rows.columns
    if not len(values):
        return Box(0, np.full(5, np.nan), values, values)
    if weights:
        distinct = weighted_values(values[rows.even], weights[0][rows.even])
        low, middle, high = weighted_figures(distinct, rows.total)[3:6]
    else:
        low, middle, high = quantiles(values[rows.even], [0.25, 0.5, 0.75])
    inside = (values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))
    figures = [min(low, values[inside].min()), low, middle, high, max(high, values[inside].max())]
    return Box(rows.total, np.array(figures), np.unique(values[~inside]), values)
