"""Validation, cross-validation and decision curves, in words."""

import math
from typing import NamedTuple

from farr.core.errors import listing
from farr.data.vocabulary import Labels, Per, Units
from farr.display.case import capitalised
from farr.display.numbers import percent
from farr.effects.predictors import plain_name
from farr.prediction.cross_validation import CrossValidation
from farr.prediction.validation.cohort import Cohort
from farr.prediction.validation.decision_curve import DecisionCurve
from farr.prediction.validation.measures import MEASURES
from farr.prediction.validation.validate import Validation
from farr.publish.text.explanation import Explanation, explains, explanation_of
from farr.publish.text.rounding import amount, estimate_phrase, fixed, rough, whole
from farr.publish.text.wording import Wording, event_name

_LIKE_THESE = "This is the accuracy to expect for people like these, not in another setting."
_CHOSEN = "If predictors were chosen by looking at these data, that optimism was not counted."
_OF_CALIBRATION = ("calibration_slope", "calibration_intercept", "observed_expected")


class PredictionWords(NamedTuple):
    """For results that may have no fit."""

    outcome: str  # with any horizon
    unit: str
    predictor: str  # what made the predictions

    @classmethod
    def of(cls, cohort: Cohort, labels: Labels, units: Units, per: Per) -> "PredictionWords":
        quantity = cohort.quantity
        if cohort.fit:
            wording = Wording.of(cohort.fit, labels, units, per)
            return cls(*outcome_and_unit(wording, quantity.horizon), "the model")
        words, key = cohort.vocabulary.updated(labels, units, per), quantity.outcome
        outcome = words.name(key)
        if quantity.event:
            outcome = event_name(words, key, quantity.event, quantity.clock is not None)
        if quantity.clock and quantity.horizon:
            outcome += _by(quantity.horizon, words.unit(quantity.clock), words.name(quantity.clock))
        return cls(outcome, words.unit(key), words.name(quantity.column or ""))


def _by(horizon: float, unit: str, clock: str) -> str:
    time = rough(horizon, 6)
    unit = unit or (clock if clock.lower() in ("years", "months", "weeks", "days") else "")
    return f" by {amount(time, unit.lower())}" if unit else f" by {clock} = {time}"


def outcome_and_unit(wording: Wording, horizon: float | None) -> tuple[str, str]:
    if wording.is_logged:
        return wording.fit.outcome.text, ""
    if horizon is None:
        return wording.outcome, wording.outcome_unit
    clock, words = plain_name(wording.fit.recipe.outcomes[0]), wording.words
    return wording.outcome + _by(horizon, words.unit(clock), words.name(clock)), ""


def _sample(cohort: Cohort) -> str:
    """As in "1,000 new rows (120 with the event)"."""
    noun = "people" if cohort.people != len(cohort.rows) else cohort.vocabulary.rows
    new = "new " if cohort.fit and not cohort.is_development else ""
    events = "" if cohort.events is None else f" ({whole(cohort.events)} with the event)"
    return f"{whole(cohort.people)} {new}{noun}{events}"


@explanation_of.register
def explain_validation(result: Validation, labels: Labels, units: Units, per: Per) -> Explanation:
    cohort, optimism = result.cohort, result.optimism
    words, is_mean = PredictionWords.of(cohort, labels, units, per), cohort.events is None
    figures = {
        row["measure"]: row for row in result.table.to_dicts() if math.isfinite(row["estimate"])
    }

    def phrase(name: str) -> str:
        row = figures[name]
        unit = words.unit if is_mean and name in ("rmse", "calibration_intercept") else ""
        shown = estimate_phrase(
            [row["estimate"], row["conf_low"], row["conf_high"]], result.level, unit
        )
        return f"the {MEASURES[name].phrase} was {shown}"

    accuracy = listing(phrase(name) for name in figures if name not in _OF_CALIBRATION)
    calibration = listing(phrase(name) for name in figures if name in _OF_CALIBRATION)
    given = "" if result.fit else f", given by {words.predictor},"
    corrected = (
        f", corrected for optimism by {whole(optimism.draws)} bootstrap draws" if optimism else ""
    )
    findings = [
        f"Predictions of {words.outcome}{given} were assessed in {_sample(cohort)}{corrected}.",
        *(f"{capitalised(text)}." for text in (accuracy, calibration) if text),
        *_calibration_in_words(figures, is_mean, optimism is not None),
    ]
    if cohort.rows.follow_up:
        competing = "competing causes and " if cohort.rows.follow_up.competed.any() else ""
        findings.append(f"The measures allow for {competing}censoring.")
    cautions = [
        _LIKE_THESE,
        *([_CHOSEN] if optimism else []),
        *(["Censoring is assumed to be unrelated to the risk."] if cohort.rows.follow_up else []),
    ]
    return Explanation.saying(findings, [*cautions, *result.notes])


def _calibration_in_words(
    figures: dict[str, dict[str, float]], is_mean: bool, is_corrected: bool
) -> list[str]:
    """Only what an interval makes clear."""

    def side(name: str, ideal: float) -> int:
        row = figures.get(name)
        return (row["conf_low"] > ideal) - (row["conf_high"] < ideal) if row else 0

    level = side("calibration_intercept", 0) if is_mean else side("observed_expected", 1)
    spread, faults = side("calibration_slope", 1), []
    if level and not is_corrected:
        faults.append(f"too {'low' if level > 0 else 'high'} on average")
    if spread and figures["calibration_slope"]["estimate"] > 0:
        faults.append("too close to their average" if spread > 0 else "too extreme")
    elif spread:
        faults.append("in the wrong order")
    subject = "The predictions" if is_mean else "The predicted risks"
    return [f"{subject} were {listing(faults)}."] if faults else []


@explains(CrossValidation)
def explain_cross_validation(wording: Wording, result: CrossValidation) -> Explanation:
    outcome, unit = outcome_and_unit(wording, result.horizon)
    measures = [
        f"the {MEASURES[name].phrase} was {amount(rough(value), unit if name == 'rmse' else '')} "
        f"({rough(result.in_sample[name])} in-sample)"
        for name, value in result.cross_validated.items()
        if math.isfinite(value)
    ]
    results = listing(measures) or "no measure could be computed"
    return Explanation.saying(
        [f"For cross-validated predictions of {outcome}, {results}."], [_LIKE_THESE, *result.notes]
    )


def _threshold(risk: float) -> str:
    return percent(round(risk, 9))


@explanation_of.register
def explain_decision_curve(
    result: DecisionCurve, labels: Labels, units: Units, per: Per
) -> Explanation:
    words = PredictionWords.of(result.cohort, labels, units, per)
    opening = (
        f"In {_sample(result.cohort)}, treating according to the risk of {words.outcome} from "
        f"{words.predictor} had"
    )
    others = "net benefit than both treating everyone and treating no one"
    if not (runs := result.useful):
        findings = [f"{opening} at no threshold a higher {others}."]
    else:
        low, high = max(runs, key=lambda run: run[1] - run[0])
        span = f"thresholds from {_threshold(low)} to {_threshold(high)}"
        span = span if high > low else f"a threshold of {_threshold(low)}"
        within = result.table.filter(result.table["threshold"].is_between(low, high))
        gains = within["net_benefit"] - within["treat_all"].clip(0)
        best = within.row(gains.arg_max() or 0, named=True)
        benefit, of_all = (fixed(100 * best[name], 1) for name in ("net_benefit", "treat_all"))
        findings = [
            f"{opening} a higher {others} at {span}{', and at some others' if runs[1:] else ''}.",
            f"At {_threshold(best['threshold'])}, its net benefit was {benefit} true positives per "
            f"100, against {of_all} for treating everyone.",
        ]
    caution = (
        "A threshold is the risk at which treatment is worth its harms. Choose it on clinical "
        "grounds, not from the curve, whose small differences may be chance."
    )
    return Explanation.saying(findings, [caution, *result.notes])
