"""The measures of prediction, for new rows, folds and bootstrap draws alike."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, count, listing, quietly
from farr.data.columns import Array, Floats
from farr.engine.concordance import concordance
from farr.engine.newton import Objective, Optimum, Point, maximise
from farr.models.base.links import Logit
from farr.models.fit import Fit
from farr.models.registry import model_function
from farr.prediction.diagnosis.auc import (
    clustered_variance,
    delong_variance,
    row_deviations,
)
from farr.prediction.validation.predictions import PredictedOutcomes, Predicts, log_hazard, log_odds
from farr.prediction.validation.uncertainty import SamplingScheme

PRECISION = 1e-8  # of Newton's method; the error of its last step is far smaller
CONSTANT = 1e-12  # a variance below this share of the mean square is only rounding


class Measured(NamedTuple):
    estimate: float
    std_error: float = math.nan  # nan unless the measure was given a `SamplingScheme`


UNKNOWN = Measured(math.nan)


def _mean(rows: PredictedOutcomes, values: Floats) -> float:
    return float(rows.weights @ values / rows.weights.sum())


def _variance(rows: PredictedOutcomes, values: Floats) -> tuple[Floats, float]:
    """The values about their mean, and their variance, which is nan if they are all the same."""
    centred = values - (mean := _mean(rows, values))
    variance = _mean(rows, centred**2)
    return centred, variance if variance > (CONSTANT * mean) ** 2 else math.nan


def _with_error(
    estimate: float, rows: PredictedOutcomes, sampling: SamplingScheme | None, *influence: Floats
) -> Measured:
    if sampling is None:
        return Measured(estimate)
    return Measured(estimate, sampling.error(rows, *influence) / rows.weights.sum())


def root_mean_square(errors: float, weight: float) -> float:
    return math.sqrt(errors / weight)


def share_explained(errors: float, spread: float) -> float:
    return float(1 - errors / spread)


def _rmse(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    squares = np.square(rows.outcome - rows.predicted)
    rmse = root_mean_square(float(rows.weights @ squares), rows.weights.sum())
    return _with_error(rmse, rows, sampling, (squares - rmse**2) / (2 * rmse or 1))


def _r_squared(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    squares = np.square(rows.outcome - rows.predicted)
    centred, variance = _variance(rows, rows.outcome)
    share = share_explained(_mean(rows, squares), variance)
    return _with_error(share, rows, sampling, ((1 - share) * centred**2 - squares) / variance)


def _mean_error(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    errors = rows.outcome - rows.predicted
    return _with_error(mean := _mean(rows, errors), rows, sampling, errors - mean)


def _linear_slope(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    (x, variance), y = _variance(rows, rows.predicted), rows.outcome - _mean(rows, rows.outcome)
    slope = _mean(rows, x * y) / variance
    return _with_error(slope, rows, sampling, x * (y - slope * x) / variance)


def _auc(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    """By a horizon it is Uno's (2007): those with a competing cause are among the others."""
    auc = (table := rows.by_risk).auc
    if sampling is None or math.isnan(auc):
        return Measured(auc)
    if rows.follow_up:
        return Measured(auc, sampling.error(rows, *row_deviations(table)))
    if sampling.units is None:
        return Measured(auc, math.sqrt(delong_variance(table)))
    return Measured(auc, math.sqrt(clustered_variance(table, rows.known, sampling.units)))


def _brier(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    event, other, known = np.square(1 - rows.predicted), np.square(rows.predicted), rows.known
    score = float((known.events @ event + known.others @ other) / rows.weights.sum())
    return _with_error(score, rows, sampling, event - score, other - score)


def _observed_expected(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    observed, expected = rows.observed_mean, _mean(rows, rows.predicted)
    if not expected > 0:
        return UNKNOWN
    ratio = observed / expected
    if sampling is None:
        return Measured(ratio)
    ones, of_expected = np.ones(len(rows)), ratio * (expected - rows.predicted)
    error = sampling.error(rows, ones - observed, -observed * ones, unweighted=of_expected)
    return Measured(ratio, error / (expected * rows.weights.sum()))


def uncertain(rows: PredictedOutcomes) -> Array:
    """Which risks have finite log odds, as a calibration slope or intercept needs."""
    return np.asarray((rows.predicted > 0) & (rows.predicted < 1))


def _finite_maximum(objective: Objective, start: Floats) -> Optimum | None:
    """Of coefficients of standardised columns. None if the risks separate the outcomes."""
    found = maximise(objective, start, PRECISION, step_scales=np.eye(len(start)))
    return found if found.status == "converged" else None


def _recalibration(
    rows: PredictedOutcomes, sampling: SamplingScheme | None, slope: bool
) -> Measured:
    """Logistic regression on the predicted log odds, with a `slope` or else with one of 1."""
    rows = rows.some(kept := uncertain(rows))
    y, weights, offset = rows.outcome, rows.weights, log_odds(rows.predicted)
    if not len(y) or not y.any() or y.min() == 1:
        return UNKNOWN
    design, scale = np.ones((1 + slope, len(y))), 1.0
    if slope:
        centred, variance = _variance(rows, offset)
        if math.isnan(scale := math.sqrt(variance)):
            return UNKNOWN
        design[1] = centred / scale
    weighted = design * weights

    def objective(parameters: Floats) -> Point:
        linear = offset + parameters @ design
        tail = np.exp(-np.abs(linear))
        value = float(weights @ (y * linear - np.maximum(linear, 0) - np.log1p(tail)))
        larger = 1 / (1 + tail)
        risk = 0.5 + np.copysign(larger - 0.5, linear)
        return Point(value, weighted @ (y - risk), (weighted * (tail * larger**2)) @ design.T)

    if (found := _finite_maximum(objective, np.zeros(1 + slope))) is None:
        return UNKNOWN
    estimate = slope + float(found.parameters[-1]) / scale
    if sampling is None:
        return Measured(estimate)
    inverse = np.linalg.inv(found.point.information)[-1]
    if sampling.units is None:
        return Measured(estimate, math.sqrt(inverse[-1]) / scale)
    risk, along = Logit(offset + found.parameters @ design).mean, inverse @ design / scale
    return Measured(estimate, sampling.some(kept).error(rows, along * (1 - risk), -along * risk))


def regression_on(
    rows: PredictedOutcomes, x: Floats, term: str, sampling: SamplingScheme | None
) -> Fit | None:
    """The outcome's own kind of model, with one `term` in x; None if it cannot be fitted.

    Times are cut at the horizon, and replaced by their ranks.
    """
    data: dict[str, Any] = {"x": x, "y": rows.outcome}
    options: dict[str, Any] = {} if (rows.weights == 1).all() else {"weights": rows.weights}
    if sampling and sampling.units is not None:
        options["cluster"] = sampling.units
    model, outcome = "lm", "y"
    if follow_up := rows.follow_up:
        data |= {"time": follow_up.time_points + 1.5, "y": follow_up.event + 2 * follow_up.competed}
        model, outcome = "cox", "Surv(time, y)"
        if follow_up.competed.any():
            model, options = "fine_gray", options | {"event": 1}
    elif rows.predicts is Predicts.RISK:
        model = "glm"
        options["family"] = "quasibinomial" if "cluster" in options else "binomial"
    try:
        with quietly():
            fit: Fit = model_function(model)(f"{outcome} ~ {term}", data, **options)
    except FarrError:  # as when the rows all have one outcome
        return None
    return None if fit.coefficients.infinite or fit.aliased else fit


def _hazard_slope(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    rows = rows.some(kept := uncertain(rows))
    x, follow_up = log_hazard(rows.predicted), rows.follow_up
    if sampling is None and follow_up and follow_up.event.any() and not follow_up.competed.any():
        centred, variance = _variance(rows, x)
        scale = math.sqrt(variance)
        likelihood = follow_up.risk_sets.partial_likelihood(centred / scale)
        found = _finite_maximum(likelihood, np.array([scale]))
        # With no information, as when the only events have nobody left beside them, any will do.
        is_known = found and found.point.information[0, 0] > PRECISION * rows.weights.min()
        return Measured(float(found.parameters[0]) / scale) if found and is_known else UNKNOWN
    line = regression_on(rows, x, "x", sampling and sampling.some(kept))
    if line is None:
        return UNKNOWN
    return Measured(float(line.coef["x"]), float(line.se["x"]) if sampling else math.nan)


def _concordance(rows: PredictedOutcomes, sampling: SamplingScheme | None) -> Measured:
    """Harrell's, to the horizon. A competing cause outlasts every event (Wolbers, 2009)."""
    follow_up, units = rows.follow_up, sampling and sampling.units
    assert follow_up is not None
    if sampling is None and (rows.weights == 1).all() and not follow_up.competed.any():
        return Measured(follow_up.risk_sets.concordance(rows.by_risk.codes))
    time_points = np.where(follow_up.competed, follow_up.last, follow_up.time_points)
    strata, outcomes = np.zeros(follow_up.last + 1, np.intp), [follow_up.event, time_points]
    predicted, weights = rows.predicted, rows.weights
    if sampling and units is None and weights.max() > 1:  # the error needs a row for each person
        people = np.repeat(np.arange(len(rows)), weights.astype(np.intp))
        outcomes, predicted = [column[people] for column in outcomes], predicted[people]
        weights = np.ones(len(people))
    share, error = concordance(strata, outcomes, predicted, weights, units)
    return Measured(share, error if sampling else math.nan)


class MeasureInfo(NamedTuple):
    label: str  # in a table
    phrase: str  # in a sentence
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # The value that it cannot pass, if its interval is made for the log of its distance from that.
    log_from: float | None = None


MEASURES = {
    "rmse": MeasureInfo("Root mean squared error", "root mean squared error", (0, math.inf), 0),
    "r_squared": MeasureInfo("R-squared", "R-squared", (-math.inf, 1), 1),
    "concordance": MeasureInfo("Concordance", "concordance", (0, 1)),
    "auc": MeasureInfo("AUC", "area under the ROC curve", (0, 1)),
    "brier": MeasureInfo("Brier score", "Brier score", (0, 1)),
    "calibration_slope": MeasureInfo("Calibration slope", "calibration slope"),
    "calibration_intercept": MeasureInfo("Calibration intercept", "calibration intercept"),
    "observed_expected": MeasureInfo(
        "Observed / expected", "ratio of observed to expected events", (0, math.inf), 0
    ),
}
METHODS: dict[
    Predicts, dict[str, Callable[[PredictedOutcomes, SamplingScheme | None], Measured]]
] = {
    Predicts.MEAN: {
        "rmse": _rmse,
        "r_squared": _r_squared,
        "calibration_slope": _linear_slope,
        "calibration_intercept": _mean_error,
    },
    Predicts.RISK: {
        "auc": _auc,
        "brier": _brier,
        "calibration_slope": partial(_recalibration, slope=True),
        "calibration_intercept": partial(_recalibration, slope=False),
        "observed_expected": _observed_expected,
    },
    Predicts.RISK_BY_HORIZON: {
        "concordance": _concordance,
        "auc": _auc,
        "brier": _brier,
        "calibration_slope": _hazard_slope,
        "observed_expected": _observed_expected,
    },
}


def measure(name: str, rows: PredictedOutcomes, sampling: SamplingScheme | None = None) -> Measured:
    """With a `sampling`, it has a standard error."""
    if rows.follow_up and not rows.follow_up.reaches_horizon:
        return UNKNOWN
    with np.errstate(all="ignore"):
        return METHODS[rows.predicts][name](rows, sampling)


def certainty_notes(rows: PredictedOutcomes) -> list[Note]:
    certain = 0 if rows.predicts is Predicts.MEAN else int(np.count_nonzero(~uncertain(rows)))
    leaves = "slope and intercept leave" if rows.predicts is Predicts.RISK else "slope leaves"
    text = (
        f"The calibration {leaves} out {count(certain, 'row')} with a predicted risk of "
        "0 or 1, whose log odds are infinite."
    )
    return [Note(text)] if certain else []


GUIDES = {
    Predicts.MEAN: "R-squared compares the squared errors with those of the mean, and can be "
    "negative.",
    **dict.fromkeys(
        (Predicts.RISK, Predicts.RISK_BY_HORIZON),
        "A higher AUC and a lower Brier score are better. A calibration slope below 1 means that "
        "the predicted risks are too extreme.",
    ),
}


class NoSuchMeasureError(FarrError, AttributeError):
    """It is an AttributeError too, so that `hasattr` works on a result."""


def _named(name: str) -> Any:
    def value(result: "HasMeasures") -> float:
        if name not in result.estimates:
            choices = listing(result.estimates, last="or")
            raise NoSuchMeasureError(f"This kind of outcome has no {name}. Use {choices}.")
        return result.estimates[name]

    return property(value)


class HasMeasures:
    """Gives each of a result's `estimates` as an attribute."""

    @property
    def estimates(self) -> Mapping[str, float]:
        raise NotImplementedError

    rmse = _named("rmse")
    r_squared = _named("r_squared")
    concordance = _named("concordance")
    auc = _named("auc")
    brier = _named("brier")
    calibration_slope = _named("calibration_slope")
    calibration_intercept = _named("calibration_intercept")
    observed_expected = _named("observed_expected")
