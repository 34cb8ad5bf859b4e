"""Observed against predicted: in groups of similar predictions, and as a smooth curve."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from farr.core.errors import quietly
from farr.data.columns import Array, Floats
from farr.formula.values import count_below
from farr.inference.score_intervals import wilson_interval
from farr.inference.wald import critical_value
from farr.prediction.validation.measures import regression_on, uncertain
from farr.prediction.validation.predictions import PredictedOutcomes, Predicts, log_hazard, log_odds
from farr.prediction.validation.uncertainty import SamplingScheme

MOST_GROUPS, FEWEST_GROUPS = 10, 3
PEOPLE_IN_GROUP = 30
CURVE_POINTS = 100
CURVE_SPAN = (0.01, 0.99)  # the quantiles of the predictions between which the curve is given
# A spline with three degrees of freedom, or else one that few distinct predictions allow.
CURVE_TERMS = ("ns(x, 3)", "x")
CURVE_COLUMNS = ("predicted", "observed", "conf_low", "conf_high")


def _quantiles(rows: PredictedOutcomes, shares: Array) -> Floats:
    weights = None if (rows.weights == 1).all() else rows.weights
    return np.asarray(np.quantile(rows.predicted, shares, method="inverted_cdf", weights=weights))


def group_edges(rows: PredictedOutcomes) -> Floats:
    """The largest prediction of each group but the last. Groups are about equal in size."""
    size = max(len(rows), rows.weights.sum()) // PEOPLE_IN_GROUP
    groups = int(np.clip(size, FEWEST_GROUPS, MOST_GROUPS))
    edges = np.unique(_quantiles(rows, np.arange(1, groups) / groups))
    edges = edges + 1e-12 * np.abs(edges)  # rounding must not split equal predictions
    return np.asarray(edges[edges < rows.predicted.max()])


def _members(rows: PredictedOutcomes, edges: Floats) -> Iterator[Array]:
    groups = count_below(edges, rows.predicted, inclusive=False)
    return (np.flatnonzero(groups == group) for group in range(len(edges) + 1))


def group_errors(rows: PredictedOutcomes, edges: Floats) -> Floats:
    """The observed less the predicted mean in each group; nan in one that has no rows."""
    groups, outcome = count_below(edges, rows.predicted, inclusive=False), rows.outcome
    if rows.follow_up:
        outcome = rows.follow_up.risks_by(groups, len(edges) + 1).take(groups)
    errors, sizes = (
        np.bincount(groups, values, len(edges) + 1)
        for values in (rows.weights * (outcome - rows.predicted), rows.weights)
    )
    return np.asarray(errors / np.where(sizes > 0, sizes, np.nan))


def calibration_groups(
    rows: PredictedOutcomes, edges: Floats, sampling: SamplingScheme, level: float
) -> pl.DataFrame:
    """A risk's interval is Wilson's, for as many people as would give its standard error."""
    table = []
    for members in _members(rows, edges):
        group, of_group = rows.some(members), sampling.some(members)
        observed, size, ones = group.observed_mean, group.weights.sum(), np.ones(len(group))
        if math.isnan(observed):
            ends = [math.nan, math.nan]
        elif rows.predicts is Predicts.MEAN:
            error = of_group.error(group, group.outcome - observed) / size
            ends = (observed + critical_value(level, np.inf) * error * np.array([-1, 1])).tolist()
        else:
            error = of_group.error(group, ones - observed, -observed * ones) / size
            is_known = group.known.weights > 0
            people = group.weights @ is_known if sampling.counts_people else is_known.sum()
            people = observed * (1 - observed) / error**2 if error > 1e-12 else people
            ends = list(map(float, wilson_interval(np.array(min(observed, 1)), people, level)))
        table.append((len(group), group.weights @ group.predicted / size, observed, *ends))
    return pl.DataFrame(table, ["rows", *CURVE_COLUMNS], orient="row").fill_nan(None)


def smooth_curve(rows: PredictedOutcomes, sampling: SamplingScheme, level: float) -> pl.DataFrame:
    """The outcome's regression on a natural spline of the prediction (Austin and others, 2020).

    A risk enters as its log odds or, by a horizon, as its complementary log-log.
    """
    scales = {Predicts.RISK: log_odds, Predicts.RISK_BY_HORIZON: log_hazard}
    if scale := scales.get(rows.predicts):
        rows, sampling = rows.some(kept := uncertain(rows)), sampling.some(kept)
    x = scale(rows.predicted) if scale else rows.predicted
    fits = (regression_on(rows, x, term, sampling) for term in CURVE_TERMS)
    if (fit := next(filter(None, fits), None)) is None:
        return pl.DataFrame(schema=dict.fromkeys(CURVE_COLUMNS, pl.Float64))
    first, last = _quantiles(rows, np.array(CURVE_SPAN))
    grid = np.linspace(first, last, CURVE_POINTS)
    times = rows.follow_up.last + 1.5 if rows.follow_up else None
    with quietly():
        found = fit.predict({"x": scale(grid) if scale else grid}, level=level, times=times)
    observed, low, high = (found[name] for name in ("estimate", "conf_low", "conf_high"))
    if fit.is_timed and not fit.info.models_incidence:
        observed, low, high = 1 - observed, 1 - high, 1 - low
    return pl.DataFrame(dict(zip(CURVE_COLUMNS, (grid, observed, low, high), strict=True)))
