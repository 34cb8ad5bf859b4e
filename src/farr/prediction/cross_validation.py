"""Cross-validation: how well a model predicts rows that it was not fitted to."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, count
from farr.core.messages import Message, Option
from farr.data.columns import Array
from farr.data.sampling import Random
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.effects.estimates import SEPARATION_ADVICE, model_facts
from farr.models.fit import Fit
from farr.prediction.held_out import FoldFailures, Squares, from_leverages, from_refits
from farr.prediction.sampling_units import (
    population_lines,
    read_count,
    units_of,
)
from farr.prediction.stateful_transforms import span_is_fixed
from farr.prediction.validation.measures import (
    GUIDES,
    MEASURES,
    HasMeasures,
    certainty_notes,
    measure,
    root_mean_square,
    share_explained,
)
from farr.prediction.validation.predictions import (
    PredictionTarget,
    Predicts,
    apparent_predictions,
    target_of,
)
from farr.prediction.validation.recorded_steps import require_fixed_outcome

MAX_REFITS = 2000
_UNDERSTATED = Message(
    "Leaving out an event lowers its own predicted risk, so leave-one-out understates the AUC and "
    "calibration slope, most of all in a weak model. Compare with ",
    Option("folds", 10),
    ".",
)
_NAMES = {
    Predicts.MEAN: ("rmse", "r_squared"),
    Predicts.RISK: ("auc", "brier", "calibration_slope"),
    Predicts.RISK_BY_HORIZON: ("concordance", "auc", "brier", "calibration_slope"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(HasMeasures, Printable):
    """Measures of the held-out predictions, and of the fitted values of the same rows."""

    title: str
    fit: Fit
    horizon: float | None
    cross_validated: Mapping[str, float]
    in_sample: Mapping[str, float]
    unpredicted: int  # rows that are in neither set of measures
    facts: Sequence[str]
    notes: tuple[str, ...]

    @property
    def estimates(self) -> Mapping[str, float]:
        return self.cross_validated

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
        columns = [("", [MEASURES[name].label for name in self.in_sample])]
        for heading, figures in sides.items():
            columns.append((heading, [numbers.significant(v, 4) for v in figures.values()]))
        table = TextTable(columns, gap=2)
        return Page.of([Lines([self.title]), table, Lines(self.facts), note_lines(self.notes)])


class Performance(NamedTuple):
    cross_validated: dict[str, float]
    in_sample: dict[str, float]
    rows: int
    notes: Sequence[Note] = ()


def cross_validate(
    fit: Fit, *, folds: int | Literal["loo"] = 10, seed: int = 1, horizon: float | None = None
) -> CrossValidation:
    """Predict each fold from the others, learning knots and centres anew, and score all together.

    It gives `.rmse` and `.r_squared` on the response scale or, for a binary outcome, `.auc`,
    `.brier` and `.calibration_slope`; all are weighted as the fit is. The folds are R's
    `set.seed(seed); sample(rep_len(1:folds, n))` for the n rows used or, if the fit has clusters,
    for `unique(cluster)`. `folds="loo"` leaves out each row or cluster in turn. For `lm` that
    takes one pass, as `resid(fit) / (1 - hatvalues(fit))`, unless there are clusters or the
    formula learns something like knots. Otherwise it refits, for at most 2,000 rows or clusters.
    A mixed model's largest groups are held out whole, and predicted as new groups. A model of
    times to an event is judged by its risks at a `horizon`, as in `validate`.

    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> round(farr.cross_validate(fit, folds="loo").rmse, 2)
    13.52

    :section: Check a model (7)
    :title: Cross-validation
    :purpose: How well the model predicts rows that it has not seen.
    :command: farr cross-validate "died ~ treatment + age + smoking" example:cohort
        --family binomial --folds 5
    :models: lm, glm, cox, fine_gray
    :without: plot
    :param horizon: For times to an event: the time by which the risk is predicted.
    :param folds: A number, or loo for leave-one-out.
    """
    target = target_of(fit, "cross_validate", horizon)
    require_fixed_outcome(fit, "fold")
    rng, leaves_one = Random(seed), isinstance(folds, str) and folds == "loo"
    is_plain = fit.info.is_least_squares and not fit.recipe.cluster
    if leaves_one and is_plain and span_is_fixed(fit):
        scores, failed = _score_means(from_leverages(fit)), FoldFailures()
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
        scores, failed = _by_refitting(fit, target, units.used, fold_of, leaves_one)
    if not scores.rows:
        raise FarrError(
            "No row can be predicted from the other folds. ",
            next(iter(failed.failures), "Leave out any factor that identifies rows or clusters."),
        )
    unpredicted = fit.rows.used - scores.rows
    guide, by = GUIDES[target.predicts], ""
    if target.horizon:
        by = f" by {fit.recipe.outcomes[0].name} = {numbers.number(target.horizon, 7)}"
    return CrossValidation(
        fit=fit,
        title=f"Cross-validation of the predictions of {fit.outcome.text}{by}",
        horizon=target.horizon,
        cross_validated=scores.cross_validated,
        in_sample=scores.in_sample,
        unpredicted=unpredicted,
        facts=[*model_facts(fit), f"Held out: {method}", *population_lines(fit), guide],
        notes=announce([*_fold_notes(failed, unpredicted), *scores.notes]),
    )


def _by_refitting(
    fit: Fit, target: PredictionTarget, used: Array, folds: Array, leaves_one: bool
) -> tuple[Performance, FoldFailures]:
    fitted = apparent_predictions(fit, target)
    predictions, failed = from_refits(fit, target, used, folds)
    if not (predicted := np.isfinite(predictions)).any():
        return Performance({}, {}, 0), failed
    unseen = fitted.with_predictions(predictions).some(predicted)
    held_out, in_sample = (
        {name: measure(name, rows).estimate for name in _NAMES[target.predicts]}
        for rows in (unseen, fitted.some(predicted))
    )
    notes = certainty_notes(unseen)
    if leaves_one and target.predicts is not Predicts.MEAN:
        notes.append(Note(_UNDERSTATED, warns=False))
    return Performance(held_out, in_sample, len(unseen), notes), failed


def _score_means(sums: Squares) -> Performance:
    if not sums.rows:
        return Performance({}, {}, 0)
    spread = sums.outcome_squares - sums.outcome / sums.weight * sums.outcome
    spread = spread if spread > 1e-12 * sums.outcome_squares else math.nan  # a constant outcome
    held_out, in_sample = (
        {
            "rmse": root_mean_square(errors, sums.weight),
            "r_squared": share_explained(errors, spread),
        }
        for errors in (sums.held_out, sums.in_sample)
    )
    return Performance(held_out, in_sample, int(sums.rows))


def _fold_notes(failed: FoldFailures, unpredicted: int) -> Iterator[Note]:
    if failed.failures:
        cause = failed.failures.most_common(1)[0][0]
        yield Note(
            Message(
                f"The model failed in {count(failed.failures.total(), 'fold')}, so the figures "
                f"leave out {count(failed.rows_failed, 'row')}. ",
                cause,
            )
        )
    if with_new_levels := unpredicted - failed.rows_failed:
        yield Note(
            f"The figures leave out {count(with_new_levels, 'row')} with a level, or a "
            "combination of values, that the other folds lack. Merging rare levels would keep them."
        )
    if failed.separated:
        yield Note(
            Message(
                f"There was separation in {count(failed.separated, 'fold')}, so some predictions "
                "are at the end of their range. ",
                SEPARATION_ADVICE,
            )
        )
