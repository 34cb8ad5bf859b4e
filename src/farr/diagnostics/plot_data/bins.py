"""Mean outcomes in bins of a predictor or of the fitted risk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.diagnostics.checks.residuals import cut_points
from farr.diagnostics.plot_data.readers import no_groups, typical_rows
from farr.effects.column_statistics import Reader
from farr.formula.frame import Frame
from farr.inference.score_intervals import wilson_interval
from farr.models.fit import Fit


class Bins(NamedTuple):
    """Each array is groups by bins; `mean` has one such for each outcome. An empty bin is nan."""

    weight: Floats
    x: Floats
    mean: Floats

    def wilson(self, level: float) -> tuple[Floats, Floats]:
        """Wilson's (1927) score interval, for means that are proportions."""
        sizes = np.where(self.weight > 0, self.weight, np.nan)
        return wilson_interval(self.mean.clip(0, 1), sizes, level)


def edges_for(values: Array, parts: int) -> Floats:
    """Of bins with about equal numbers in them, or with one value each if there are so few."""
    distinct = np.unique(values)
    return np.asarray(
        distinct[1:] if len(distinct) <= parts else np.unique(cut_points(values, parts))
    )


def _sums(cells: Array, size: int, weights: Floats | None, values: Sequence[Array]) -> Floats:
    weighted = values if weights is None else [v * weights for v in values]
    return np.array([np.bincount(cells, v, size) for v in (weights, *weighted)], float)


def _bins(sums: Floats) -> Bins:
    means = sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)
    return Bins(sums[0], means[0], means[1:])


def binned(fit: Fit, x: Reader, edges: Array, group: Reader = no_groups, groups: int = 1) -> Bins:
    """The mean outcome, or share of each category, of all the rows in bins of x."""
    size = len(edges) + 1

    def summarise(frame: Frame) -> Floats:
        values, outcomes = x(frame), [frame.outcomes[0]]
        if fit.info.categories:
            outcomes = [outcomes[0] == k for k in range(len(fit.info.categories))]
        cells = np.searchsorted(edges, values, "right") + size * group(frame)
        return _sums(cells, size * groups, frame.weights, [values, *outcomes])

    return _bins(fit.blocks.total(summarise).reshape(-1, groups, size))


def trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The means of x and y in bins of x."""
    known = np.isfinite(x) & np.isfinite(y)
    if (parts := min(12, int(known.sum()) // 12)) < 2:
        return np.zeros(0), np.zeros(0)
    x, y = x[known], y[known]
    bins = _bins(_sums(np.searchsorted(edges_for(x, parts), x, "right"), 0, None, [x, y]))
    return bins.x[bins.weight > 0], bins.mean[0][bins.weight > 0]


def risk_bins(fit: Fit, parts: int) -> Bins:
    """The observed share of events in bins of the fitted risk."""

    def risk(frame: Frame) -> Array:
        return fit.mean.link(fit.model.linear_predictor(frame)).mean

    with np.errstate(all="ignore"):
        edges = edges_for(risk(typical_rows(fit)), parts)
    return binned(fit, risk, edges * (1 - 1e-12))  # rounding must not move a tied risk down a bin


def binned_roc(fit: Fit, parts: int = 200) -> tuple[Floats, Floats, float]:
    """False and true positive rates at some thresholds, and the area under them."""
    bins = risk_bins(fit, parts)
    events = (bins.weight * np.nan_to_num(bins.mean[0]))[0, ::-1]
    false, true = (
        np.append(0, n.cumsum()) / n.sum() for n in (bins.weight[0, ::-1] - events, events)
    )
    return false, true, float(np.trapezoid(true, false))
