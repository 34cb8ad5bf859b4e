"""Cross-validation: how well a model predicts rows that it was not fitted to."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, count, listing, quietly
from farr.core.messages import Message, Option
from farr.data.columns import Array
from farr.data.sampling import Random
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.effects.covariate_patterns import require_mean
from farr.effects.estimates import SEPARATION_ADVICE, model_facts
from farr.models.fit import Fit
from farr.models.registry import model_function
from farr.prediction.diagnosis.auc import CountsByRisk
from farr.prediction.held_out import FoldFailures, Squares, from_leverages, from_refits
from farr.prediction.sampling_units import (
    FittedOutcomes,
    fitted_outcomes,
    is_binary,
    population_lines,
    read_count,
    units_of,
)
from farr.prediction.stateful_transforms import learns, span_is_fixed

MAX_REFITS = 2000
LABELS = {
    "rmse": "Root mean squared error",
    "r_squared": "R-squared",
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
}
_MEAN_GUIDE = "R-squared compares the squared errors with those of the mean, and can be negative."
_RISK_GUIDE = (
    "A higher AUC and a lower Brier score are better. A calibration slope below 1 means that the "
    "predicted risks are too extreme."
)


class NoSuchMeasureError(FarrError, AttributeError):
    """It is an AttributeError too, so that `hasattr` works on a result."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Printable):
    """Measures of the held-out predictions, and of the fitted values of the same rows."""

    title: str
    fit: Fit
    cross_validated: Mapping[str, float]
    in_sample: Mapping[str, float]
    unpredicted: int  # rows that are in neither set of measures
    facts: Sequence[str]
    notes: tuple[str, ...]

    def _measure(self, name: str) -> float:
        if name not in self.cross_validated:
            raise NoSuchMeasureError(
                f"This kind of outcome has no {name}. Use {listing(self.in_sample, last='or')}."
            )
        return self.cross_validated[name]

    @property
    def rmse(self) -> float:
        return self._measure("rmse")

    @property
    def r_squared(self) -> float:
        return self._measure("r_squared")

    @property
    def auc(self) -> float:
        return self._measure("auc")

    @property
    def brier(self) -> float:
        return self._measure("brier")

    @property
    def calibration_slope(self) -> float:
        return self._measure("calibration_slope")

    def tidy(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "measure": list(self.in_sample),
                "cross_validated": list(self.cross_validated.values()),
                "in_sample": list(self.in_sample.values()),
            }
        )

    def summary(self) -> Page:
        sides = {"Cross-validated": self.cross_validated, "In-sample": self.in_sample}
        columns = [("", [LABELS[name] for name in self.in_sample])]
        for heading, figures in sides.items():
            columns.append((heading, [numbers.significant(v, 4) for v in figures.values()]))
        table = TextTable(columns, gap=2)
        return Page.of([Lines([self.title]), table, Lines(self.facts), note_lines(self.notes)])


class Performance(NamedTuple):
    cross_validated: dict[str, float]
    in_sample: dict[str, float]
    rows: int
    notes: Sequence[Note] = ()


def cross_validate(fit: Fit, *, folds: int | Literal["loo"] = 10, seed: int = 1) -> Validation:
    """Predict each fold from the others, learning knots and centres anew, and score all together.

    It gives `.rmse` and `.r_squared` on the response scale or, for a binary outcome, `.auc`,
    `.brier` and `.calibration_slope`; all are weighted as the fit is. The folds are R's
    `set.seed(seed); sample(rep_len(1:folds, n))` for the n rows used or, if the fit has clusters,
    for `unique(cluster)`. `folds="loo"` leaves out each row or cluster in turn. For `lm` that
    takes one pass, as `resid(fit) / (1 - hatvalues(fit))`, unless there are clusters or the
    formula learns something like knots. Otherwise it refits, for at most 2,000 rows or clusters.
    A mixed model's largest groups are held out whole, and predicted as new groups.

    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> round(farr.cross_validate(fit, folds="loo").rmse, 2)
    13.52

    :section: Check a model (7)
    :purpose: How well the model predicts rows that it has not seen.
    :command: farr cross-validate "died ~ treatment + age + smoking" example:cohort
        --family binomial --folds 5
    :models: lm, glm
    :without: plot
    :param folds: A number, or loo for leave-one-out.
    """
    require_mean(fit, "cross_validate")
    if any(learns(outcome.name) for outcome in fit.recipe.outcomes):
        raise FarrError(
            f"The outcome {fit.outcome.text} would mean something else in each fold. "
            "Write it with fixed numbers, or compute it as a column first."
        )
    rng, leaves_one = Random(seed), isinstance(folds, str) and folds == "loo"
    is_plain = fit.info.is_least_squares and not fit.recipe.cluster
    if leaves_one and is_plain and span_is_fixed(fit):
        scores, losses = _score_means(from_leverages(fit)), FoldFailures()
        method = f"each of the {fit.rows.used} rows in turn"
    else:
        units = units_of(fit)
        if leaves_one and units.size > MAX_REFITS:
            raise FarrError(
                f"Leave-one-out would refit this model for each of {units.size:,} {units.noun}, "
                f"and the limit is {MAX_REFITS:,}. Use ",
                Option("folds", 10),
                ".",
            )
        if leaves_one:
            fold_of, method = units.codes, f"each of the {units.size} {units.noun} in turn"
        else:
            size = read_count("folds", folds, min(units.size, MAX_REFITS), ', or "loo"')
            fold_of = rng.sample(np.arange(units.size) % size)[units.codes]
            method = f"{size} random folds of the {units.size} {units.noun} (seed {seed})"
        scores, losses = _by_refitting(fit, units.used, fold_of, leaves_one)
    if not scores.rows:
        raise FarrError(
            "No row can be predicted from the other folds. ",
            next(iter(losses.failures), "Leave out any factor that identifies rows or clusters."),
        )
    unpredicted = fit.rows.used - scores.rows
    guide = _RISK_GUIDE if "auc" in scores.in_sample else _MEAN_GUIDE
    return Validation(
        fit=fit,
        title=f"Cross-validation of the predictions of {fit.outcome.text}",
        cross_validated=scores.cross_validated,
        in_sample=scores.in_sample,
        unpredicted=unpredicted,
        facts=[*model_facts(fit), f"Held out: {method}", *population_lines(fit), guide],
        notes=announce([*_fold_notes(losses, unpredicted), *scores.notes]),
    )


def _by_refitting(
    fit: Fit, used: Array, folds: Array, leaves_one: bool
) -> tuple[Performance, FoldFailures]:
    predictions, losses = from_refits(fit, used, folds)
    observed, predicted = fitted_outcomes(fit).some(used), np.isfinite(predictions)
    if not predicted.any():
        return Performance({}, {}, 0), losses
    if not is_binary(fit, observed):
        y, weights, fitted = observed
        return _score_means(Squares.of(y - y.mean(), weights, y - predictions, y - fitted)), losses
    unseen = observed._replace(fitted=predictions).some(predicted)
    both = _score_risks(unseen), _score_risks(observed.some(predicted))
    return Performance(*both, len(unseen.fitted), list(_risk_notes(unseen, leaves_one))), losses


def _score_means(sums: Squares) -> Performance:
    if not sums.rows:
        return Performance({}, {}, 0)
    spread = sums.outcome_squares - sums.outcome / sums.weight * sums.outcome
    spread = spread if spread > 1e-12 * sums.outcome_squares else math.nan  # a constant outcome
    held_out, in_sample = (
        {"rmse": math.sqrt(errors / sums.weight), "r_squared": float(1 - errors / spread)}
        for errors in (sums.held_out, sums.in_sample)
    )
    return Performance(held_out, in_sample, int(sums.rows))


def _score_risks(observed: FittedOutcomes) -> dict[str, float]:
    risk = observed.fitted
    squares = observed.events @ np.square(1 - risk) + observed.others @ np.square(risk)
    return {
        "auc": CountsByRisk.of(observed).auc,
        "brier": float(squares / observed.weights.sum()),
        "calibration_slope": _calibration_slope(observed.some((risk > 0) & (risk < 1))),
    }


def _calibration_slope(observed: FittedOutcomes) -> float:
    outcome, weights, risk = observed
    data = {"outcome": outcome, "log_odds": np.log(risk) - np.log1p(-risk)}
    try:
        with quietly():
            line = model_function("glm")(
                "outcome ~ log_odds", data, "quasibinomial", weights=weights
            )
    except FarrError:  # as when the rows that are left all have one outcome
        return math.nan
    return float(line.coef["log_odds"])


def _fold_notes(losses: FoldFailures, unpredicted: int) -> Iterator[Note]:
    if losses.failures:
        cause = losses.failures.most_common(1)[0][0]
        yield Note(
            Message(
                f"The model failed in {count(losses.failures.total(), 'fold')}, so the figures "
                f"leave out {count(losses.rows_failed, 'row')}. ",
                cause,
            )
        )
    if with_new_levels := unpredicted - losses.rows_failed:
        yield Note(
            f"The figures leave out {count(with_new_levels, 'row')} with a level, or a "
            "combination of values, that the other folds lack. Merging rare levels would keep them."
        )
    if losses.separated:
        yield Note(
            Message(
                f"There was separation in {count(losses.separated, 'fold')}, so some predictions "
                "are at the end of their range. ",
                SEPARATION_ADVICE,
            )
        )


def _risk_notes(unseen: FittedOutcomes, leaves_one: bool) -> Iterator[Note]:
    if certain := int(np.count_nonzero((unseen.fitted == 0) | (unseen.fitted == 1))):
        yield Note(
            f"The calibration slope leaves out {count(certain, 'row')} with a predicted risk of "
            "0 or 1, whose log odds are infinite."
        )
    if leaves_one:
        yield Note(
            Message(
                "Leaving out an event lowers its own predicted risk, so leave-one-out "
                "understates the AUC and calibration slope, most of all in a weak model. "
                "Compare with ",
                Option("folds", 10),
                ".",
            ),
            warns=False,
        )
