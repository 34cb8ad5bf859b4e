"""Predictions beside the outcomes that they are judged by, and how a fit gives them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from farr.core.errors import FarrError, quietly
from farr.core.messages import Function, Option
from farr.data.columns import Array, Floats
from farr.data.table import Table
from farr.display.numbers import number
from farr.effects.covariate_patterns import require_fit
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted, weights_of
from farr.formula.values import as_factor
from farr.inference.measures import RISK_DIFFERENCE, RISK_RATIO
from farr.models.base.hazard_model import HazardModel
from farr.models.base.info import no_absolute_risk
from farr.models.base.prediction import PredictionRequest
from farr.models.fit import Fit
from farr.models.frames.outcomes import refuse
from farr.models.frames.status import Status
from farr.prediction.diagnosis.auc import CountsByRisk
from farr.prediction.resamples import predicted_means
from farr.prediction.sampling_units import FittedOutcomes, fitted_outcomes, is_binary
from farr.prediction.stateful_transforms import learns
from farr.prediction.validation.follow_up import FollowUpToHorizon

Predict = Callable[[Frame], Floats]


class Predicts(Enum):
    MEAN = auto()
    RISK = auto()
    RISK_BY_HORIZON = auto()


class PredictionTarget(NamedTuple):
    """What is predicted."""

    predicts: Predicts
    horizon: float | None = None
    status: Status | None = None


@dataclass(frozen=True, eq=False)
class PredictedOutcomes:
    """Rows that have weight. A binomial outcome is a share of events, weighted by its trials."""

    predicts: Predicts
    predicted: Floats
    outcome: Floats
    weights: Floats
    positions: Array  # in the data
    follow_up: FollowUpToHorizon | None = None

    def __len__(self) -> int:
        return len(self.predicted)

    def some(self, rows: Array) -> Self:
        """By a mask, or by places that may repeat."""
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = (self.predicted, self.outcome, self.weights, self.positions)
        predicted, outcome, weights, positions = (column.take(rows) for column in columns)
        follow_up = self.follow_up and self.follow_up.some(rows)
        return type(self)(self.predicts, predicted, outcome, weights, positions, follow_up)

    def with_predictions(self, predicted: Floats) -> Self:
        return replace(self, predicted=predicted)

    @cached_property
    def known(self) -> FittedOutcomes:
        """With weights that make up for the rows whose outcome is censored."""
        weights = self.weights * self.follow_up.ipcw if self.follow_up else self.weights
        return FittedOutcomes(self.outcome, weights, self.predicted)

    @cached_property
    def by_risk(self) -> CountsByRisk:
        return CountsByRisk.of(self.known)

    @property
    def observed_mean(self) -> float:
        """It is nan with no rows, or if their follow-up stops short of the horizon."""
        if not len(self) or (self.follow_up and not self.follow_up.reaches_horizon):
            return math.nan
        return float(self.known.weights @ self.outcome / self.weights.sum())


def log_odds(risks: Floats) -> Floats:
    return np.asarray(np.log(risks / (1 - risks)))


def log_hazard(risks: Floats) -> Floats:
    """The complementary log-log, which is the log of the cumulative hazard."""
    return np.asarray(np.log(-np.log1p(-risks)))


def target_of(
    fit: object, function: str, horizon: float | None, pooled: bool = False
) -> PredictionTarget:
    """Stops unless the fit gives each row one mean, or one risk by the horizon."""
    fit = require_fit(fit, function, pooled)
    if fit.info.is_conditional:
        raise no_absolute_risk(function)
    if fit.has_mean:
        refuse_horizon(horizon)
        if fit.mean.mean_range == (0, 1):
            is_risk = fit.event is not None or is_binary(fit, fitted_outcomes(fit))
        else:  # Poisson regression can model risks
            is_risk = fit.info.measure in (RISK_RATIO, RISK_DIFFERENCE)
        return PredictionTarget(Predicts.RISK if is_risk else Predicts.MEAN)
    if not isinstance(fit.model, HazardModel):
        raise FarrError(
            f"{function} is for a model with one mean or risk for each row, from lm, glm, cox or "
            "fine_gray. For this one, see the summary, ",
            Function("predict"),
            " and ",
            Function("check"),
            ".",
        )
    if fit.info.has_competing_causes and not fit.info.models_incidence:
        raise FarrError(
            "There are competing causes, so a Cox model's predictions overstate the risk. Fit ",
            Function("fine_gray"),
            ", which predicts the cumulative incidence.",
        )
    if fit.info.has_recurrent_events:
        raise FarrError(
            "Events recur, so this model does not predict a person's risk. Keep each person's "
            "time to their first event."
        )
    return timed_target(fit.blocks, fit.model.baseline(fit.inference).line.status, horizon)


def refuse_horizon(horizon: float | None) -> None:
    if horizon is not None:
        raise FarrError(Option("horizon"), " is for times to an event, in Surv(). Leave it out.")


def timed_target(rows: Rows, status: Status, horizon: float | None) -> PredictionTarget:
    clock, *_ = rows.recipe.outcomes
    if rows.recipe.outcomes[2:]:
        raise FarrError(
            "A risk is predicted from time 0, so it is judged on one row for each person, who is "
            "followed from then. Write Surv(time, status), with the predictors as they were at 0."
        )
    if horizon is None:
        typical = float(f"{np.median(rows.pilot.values[clock.name]):.1g}") if len(rows.pilot) else 1
        raise FarrError(
            f"Say by what time the risk is predicted, in the units of {clock.name}, as in ",
            Option("horizon", typical),
            ".",
        )
    if not isinstance(horizon, Real) or isinstance(horizon, bool) or not 0 < horizon < math.inf:
        raise FarrError(Option("horizon"), f" must be one time above 0, not {horizon!r:.40}.")
    return PredictionTarget(Predicts.RISK_BY_HORIZON, float(horizon), status)


def predictor_of(fit: Fit, target: PredictionTarget, height: int) -> Predict:
    """The fit's prediction for each row of a frame, from a table of this height; nan for none."""
    layout, equation = Layout(fit.design, height), fit.equation
    if target.horizon is not None:
        return _risk_by_horizon(fit, target.horizon, layout)
    fit.model.prepare()

    def means(frame: Frame) -> Floats:
        block = Block(layout, frame)
        mean = _within_range(
            fit, target, fit.mean.population_mean(frame, equation.linear(block))[0]
        )
        return np.where(equation.estimable(block), mean, np.nan) if fit.aliased else mean

    return means


def _within_range(fit: Fit, target: PredictionTarget, means: Floats) -> Floats:
    """Some links can give a risk above 1 or a negative mean."""
    ends = (0, 1) if target.predicts is Predicts.RISK else fit.mean.mean_range
    return np.asarray(np.clip(means, *ends))


def predict_with(fit: Fit, target: PredictionTarget, coefficients: Floats) -> Floats:
    """For the fit's complete rows, from coefficients that `quick_refits` gave."""
    return _within_range(fit, target, predicted_means(fit, coefficients))


def predict_risks_with(
    fit: Fit, coefficients: Floats, drawn: FollowUpToHorizon, places: Array
) -> Floats:
    """For the rows of a Cox model with no strata, from coefficients that `quick_refits` gave.

    The baseline hazard is that of the `places` among those rows that were `drawn`.
    """
    (equation,) = fit.coef_index.by_equation(fit.coefficients._replace(values=coefficients))
    linear = fit.blocks.collect(lambda frame: equation.linear(fit.model.block(counted(frame))))
    relative, efron = np.exp(linear - linear.mean()), fit.spec.options["ties"] == "efron"
    hazard = drawn.risk_sets.baseline_hazard(relative.take(places), efron)
    return np.asarray(-np.expm1(-hazard * relative))


def _risk_by_horizon(fit: Fit, horizon: float, layout: Layout) -> Predict:
    """A pooled fit's is the mean over the imputed sets of the complementary log-log of the risk."""
    request = PredictionRequest(None, "confidence", "response", 0.95, None, horizon)
    with quietly():  # it speaks of intervals, which are not used
        predictions = [one.model.prediction(one.inference, request) for one in fit.sets()]

    def risks(frame: Frame) -> Floats:
        block, of_sets = Block(layout, frame), []
        for prediction in predictions:
            found = prediction.table(prediction.figures(block), frame.positions)[0]["estimate"]
            risk = found.to_numpy() if fit.info.models_incidence else 1 - found.to_numpy()
            of_sets.append(np.where(prediction.coefficients.estimable(block), risk, np.nan))
        if len(of_sets) == 1:
            return of_sets[0]
        return np.asarray(-np.expm1(-np.exp(log_hazard(np.array(of_sets)).mean(axis=0))))

    return risks


def predict_at(trained: Fit, target: PredictionTarget, table: Table, positions: Array) -> Floats:
    """For some rows of the table that `trained` was fitted to a sample of."""
    strata = trained.recipe.strata
    recipe = replace(trained.recipe.for_prediction(), effects=trained.recipe.effects, strata=strata)
    columns = {name: table[name][positions] for name in recipe.columns}
    known = np.ones(len(positions), bool)
    for variable in recipe.predictors:
        if variable.levels and learns(variable.name):  # as a cut() with an empty interval
            factor = as_factor(variable.evaluate(columns))
            known &= factor.lookup([v in variable.levels for v in factor.levels], False, bool)
    places, predictions = np.flatnonzero(known), np.full(len(positions), np.nan)
    if not len(places):
        return predictions
    new = Table({name: column[places] for name, column in columns.items()}, len(places))
    predict = predictor_of(trained, target, new.height)
    for rows, values in Rows(new, recipe, trained.blocks.width).map(
        lambda frame: (frame.positions, predict(frame))
    ):
        predictions[places[rows]] = values
    return predictions


def collect(rows: Rows, target: PredictionTarget, predict: Predict) -> PredictedOutcomes:
    """The rows that have weight, with their predictions, which may be nan."""
    status, clock = target.status, rows.recipe.outcomes[0].name

    def columns(frame: Frame) -> list[Array]:
        frame = counted(frame)
        weights = weights_of(frame)
        shared = [predict(frame), weights, frame.positions]
        if status is None:
            return [*shared, frame.outcomes[0].astype(np.float64, copy=False)]
        times = frame.values[clock].astype(np.float64, copy=False)
        refuse(times < 0, frame, clock, times, "a time cannot be negative. Correct it.")
        has_others = status.censored_codes is not None
        competed = status.competed(frame) if has_others else np.zeros(len(frame), bool)
        return [*shared, times, status.happened(frame), competed]

    found = map(np.concatenate, zip(*rows.map(columns), strict=True))
    predicted, weights, positions, outcome, *ends = found
    if target.horizon is None or not len(outcome):
        return PredictedOutcomes(target.predicts, predicted, outcome, weights, positions)
    follow_up = FollowUpToHorizon.of(outcome, ends[0], ends[1], weights, target.horizon)
    if (follow_up.event | follow_up.competed | follow_up.censored).all():
        raise FarrError(
            f"Nobody is still followed and free of the event at {clock} = "
            f"{number(target.horizon, 7)}: follow-up ends at {number(outcome.max(), 7)}. Choose an "
            "earlier ",
            Option("horizon"),
            ".",
        )
    outcome = follow_up.event.astype(np.float64)
    return PredictedOutcomes(target.predicts, predicted, outcome, weights, positions, follow_up)


def apparent_predictions(fit: Fit, target: PredictionTarget) -> PredictedOutcomes:
    """For the rows that the model was fitted to."""
    return collect(fit.blocks, target, predictor_of(fit, target, fit.table.height))
