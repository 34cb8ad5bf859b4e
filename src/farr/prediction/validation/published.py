"""Predictions that are a column of the data, as those of a published score are."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.formula.frame import Frame
from farr.formula.parser import parse_formula
from farr.formula.specials import is_surv
from farr.models.frames import outcomes
from farr.models.frames.model_frame import ModelFrame, model_frame_of
from farr.models.frames.status import read_causes, read_status
from farr.prediction.validation.predictions import (
    PredictedOutcomes,
    PredictionTarget,
    Predicts,
    collect,
    refuse_horizon,
    timed_target,
)

_FROM_0_TO_1 = Message(
    "a risk is from 0 to 1. For a percentage write I(risk / 100), and for log odds "
    "I(1 / (1 + exp(-score))). For a score that is not a risk, use ",
    Function("roc"),
    ".",
)


class PublishedPredictions(NamedTuple):
    model_frame: ModelFrame
    target: PredictionTarget
    event: str | None
    rows: PredictedOutcomes


def published_predictions(
    formula: str,
    data: Data,
    horizon: float | None,
    event: object,
    censored: object,
    **options: PerRow,
) -> PublishedPredictions:
    is_timed = is_surv(parse_formula(formula).left)
    model_frame = model_frame_of(formula, data, timed=is_timed, **options)
    recipe = model_frame.rows.recipe
    is_one = len(recipe.predictors) == 1 and not (recipe.offsets or recipe.strata)
    if not is_one or recipe.predictors[0].levels or recipe.predictors[0].width > 1:
        raise FarrError(
            'After the ~ comes one column of numbers, the predictions, as in "died ~ risk". To '
            "judge a model of several predictors, fit it first."
        )
    model_frame = replace(model_frame, rows=model_frame.rows.cached())
    if is_timed:
        target = _timed(model_frame, horizon, event, censored)
        level = target.status and target.status.level
    elif censored is not None:
        raise FarrError(Option("censored"), " is for times to an event, in Surv(). Leave it out.")
    elif event is None and _is_measurement(model_frame):
        target, level = PredictionTarget(Predicts.MEAN), None
    else:
        read, levels = outcomes.binomial_outcome(model_frame, event, whole=True)
        model_frame = outcomes.read_with(model_frame, read)
        target, level = PredictionTarget(Predicts.RISK), levels and levels.level
    if not is_timed:
        refuse_horizon(horizon)
    given = partial(_given, recipe.predictors[0].name, target.predicts is not Predicts.MEAN)
    return PublishedPredictions(
        model_frame, target, level, collect(model_frame.rows, target, given)
    )


def _timed(
    model_frame: ModelFrame, horizon: float | None, event: object, censored: object
) -> PredictionTarget:
    rows = model_frame.rows
    status = read_status(rows, event) if censored is None else read_causes(rows, event, censored)
    if status.has_competing_causes and status.censored_codes is None:
        raise FarrError(
            "There are competing causes, which would count as censored and overstate the risk. "
            "Put the column of causes in Surv(), and name the ",
            Option("event"),
            " and the ",
            Option("censored"),
            " value.",
        )
    return timed_target(rows, status, horizon)


def _is_measurement(model_frame: ModelFrame) -> bool:
    """Numbers with over two values. Beside predictions from 0 to 1, they are miscoded events."""
    rows, (outcome, *more) = model_frame.rows, model_frame.rows.recipe.outcomes
    if more or outcome.levels or len(outcomes.distinct_outcomes(rows, outcome)) <= 2:
        return False
    name = rows.recipe.predictors[0].name
    return bool(rows.total(lambda frame: np.any(np.abs(frame.values[name] - 0.5) > 0.5)))


def _given(name: str, is_risk: bool, frame: Frame) -> Floats:
    values = frame.values[name].astype(np.float64)
    if is_risk:
        outcomes.refuse((values < 0) | (values > 1), frame, name, values, _FROM_0_TO_1)
    return values
