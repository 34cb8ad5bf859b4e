"""Counts of all the rows, in cells or in bins of equal width."""

import math

import numpy as np

from farr.data.columns import Floats
from farr.effects.column_statistics import Reader
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted

MOST_BINS = 60


def cell_counts(rows: Rows, cell: Reader, cells: int) -> Floats:
    """The number of rows in each cell, and under it the sum of their weights."""

    def summarise(frame: Frame) -> Floats:
        codes = cell(frame := counted(frame))
        counts = np.bincount(codes, minlength=cells)
        is_weighted = frame.weights is not None
        totals = np.bincount(codes, frame.weights, cells) if is_weighted else counts
        return np.array([counts, totals], float)

    return rows.total(summarise)


def histogram_edges(rows: Rows, measure: Reader, groups: int) -> Floats:
    """The width is Freedman and Diaconis's or, if less, Sturges's, rounded to 1, 2 or 5."""

    def extent(frame: Frame) -> Floats:
        values = measure(counted(frame)).astype(np.float64)
        has_fractions = (values != np.floor(values)).any()
        return np.array([-values.min(initial=np.inf), values.max(initial=-np.inf), has_fractions])

    low, high, has_fractions = (np.max(list(rows.map(extent)), axis=0) * [-1, 1, 1]).tolist()
    if low == high:
        return np.asarray(low + np.array([-0.5, 0.5]) * max(1, 1e-6 * abs(low)))
    n, typical = max(rows.row_counts.used / groups, 2), measure(counted(rows.pilot))
    spread = np.ptp(np.quantile(typical.astype(np.float64), [0.25, 0.75])) if len(typical) else 0
    width = min(2 * spread / n ** (1 / 3) or math.inf, (high - low) / (math.log2(n) + 1))
    widths = 10.0 ** math.floor(math.log10(max(width, (high - low) / MOST_BINS)))
    widths = widths * np.array([1, 2, 5, 10])
    widths = widths[widths >= (high - low) / MOST_BINS]
    width = widths[np.abs(np.log(widths / width)).argmin()]
    if width <= 1 and not has_fractions:  # a bin round each whole number
        return np.arange(low - 0.5, high + 1)
    # The allowance keeps 0.3 in the bin that starts at 3 * 0.1, which is a little more than 0.3.
    allowance = 1e-6
    first, last = (math.floor(end / width + allowance) for end in (low, high))
    return np.asarray((np.arange(first, last + 2) - allowance) * width)


def histogram(rows: Rows, measure: Reader, edges: Floats, group: Reader, groups: int) -> Floats:
    """As `cell_counts`, each by group by bin. A bin includes its lower edge."""
    size, width = len(edges) - 1, (edges[-1] - edges[0]) / (len(edges) - 1)

    def cell(frame: Frame) -> Floats:
        places = np.subtract(measure(frame), edges[0], dtype=np.float64) / width
        return np.asarray(places.astype(np.intp).clip(0, size - 1) + size * group(frame))

    return cell_counts(rows, cell, size * groups).reshape(2, groups, size)
