"""Harrell's bootstrap for optimism.

Each draw builds the model again, and judges it on the draw and then on the original rows. The mean
difference is how much judging a model on its own rows flatters it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat, tee
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, listing, quietly
from farr.core.messages import Message
from farr.data.columns import Array, Floats
from farr.data.sampling import Random
from farr.data.sources import Source
from farr.display.progress import watched
from farr.formula.binding import load_table
from farr.formula.expressions import find_columns
from farr.models.fit import Fit
from farr.models.frames.clusters import top_level
from farr.models.refit import FittedData, group_columns
from farr.prediction.bootstrap import resamples_of
from farr.prediction.resamples import quick_refits
from farr.prediction.sampling_units import SamplingUnits, cause_of, separation_notes
from farr.prediction.validation.cohort import Cohort, codes_by
from farr.prediction.validation.new_rows import judged_recipe, rows_in
from farr.prediction.validation.predictions import (
    PredictedOutcomes,
    apparent_predictions,
    collect,
    predict_at,
    predict_risks_with,
    predict_with,
    predictor_of,
)
from farr.prediction.validation.recorded_steps import LearningSteps, as_learned, learning_steps

# Harrell's (2025) intervals come from the spread of a draw's figure less this times its figure on
# the original rows. He chose it by simulation.
TEST_WEIGHT = 1.25
FEWEST_ON_A_SIDE = 10

# A draw's model on that draw and on the original rows, and whether it had separation.
Judged = tuple[PredictedOutcomes, PredictedOutcomes, bool]


@dataclass
class OptimismDraws:
    """`training` and `test` have a row for each draw that gave a model."""

    units: SamplingUnits
    training: list[Floats] = field(default_factory=list)
    test: list[Floats] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)
    separated: int = 0

    def notes(self) -> Iterator[Note]:
        if self.failures:
            text = (
                f"{self.failures.total()} of {self.failures.total() + len(self.test)} draws failed "
                "and were left out, which can understate the optimism. The commonest cause: "
            )
            yield Note(Message(text, self.failures.most_common(1)[0][0]))
        yield from separation_notes(self.separated)


def corrected(apparent: float, training: Floats, test: Floats, critical: float) -> list[float]:
    """The figure less its optimism, its bounds, and the means that gave the optimism."""
    known = np.isfinite(training - test)
    if known.sum() < 2:
        return [np.nan] * 5
    training, test = training[known], test[known]
    estimate, spread = apparent - (training - test).mean(), training - TEST_WEIGHT * test
    spread -= spread.mean()
    sides = [spread[spread >= 0], spread[spread <= 0]]
    sides = sides if min(map(len, sides)) >= FEWEST_ON_A_SIDE else [spread, spread]
    above, below = (np.sqrt(side @ side / (len(side) - 1)) for side in sides)
    bounds = estimate - critical * above, estimate + critical * below
    return [estimate, *bounds, training.mean(), test.mean()]


def draw_and_judge(
    cohort: Cohort, figures: Callable[[PredictedOutcomes], Floats], draws: int, seed: int
) -> OptimismDraws:
    assert cohort.fit is not None
    steps = learning_steps(cohort.fit)
    units, attempts = (
        _with_steps(cohort, cohort.fit, steps, draws, Random(seed))
        if steps
        else _of_fitted_rows(cohort, cohort.fit, draws, Random(seed))
    )
    found = OptimismDraws(units)
    for attempt in watched(attempts, draws, "Validation"):
        try:
            with quietly():
                training, test, is_separated = attempt()
        except (FarrError, ArithmeticError) as error:
            found.failures[cause_of(error)] += 1
            continue
        found.training.append(figures(training))
        found.test.append(figures(test.some(np.isfinite(test.predicted))))
        found.separated += is_separated
    if found.failures.total() > min(draws / 2, draws - 2):
        raise FarrError(
            f"The model could not be fitted and applied in {found.failures.total()} of {draws} "
            "draws, so its optimism is unknown. Merge rare levels, or use fewer terms. The "
            "commonest cause: ",
            found.failures.most_common(1)[0][0],
        )
    return found


def _units(codes: Array, cluster: str | None) -> SamplingUnits:
    return SamplingUnits(np.ones(len(codes), bool), codes, int(codes.max()) + 1, cluster)


def _of_fitted_rows(
    cohort: Cohort, fit: Fit, draws: int, rng: Random
) -> tuple[SamplingUnits, Iterator[Callable[[], Judged]]]:
    rows, codes, renamed = cohort.rows, cohort.sampling.units, group_columns(fit.model)
    units = _units(np.arange(len(rows)) if codes is None else codes, cohort.cluster)
    resamples, ahead = tee(resamples_of(np.arange(len(rows)), units, draws, rng))
    # Only an ordinary refit gives a baseline hazard for each stratum.
    positions = (rows.positions.take(places) for places, _ in ahead)
    quick = quick_refits(fit, positions) if fit.has_mean or not fit.recipe.strata else repeat(None)
    counted = np.isin(fit.row_index, rows.positions) if fit.rows.weightless else slice(None)

    def judged(places: Array, picks: Array, coefficients: Floats | None) -> Judged:
        if coefficients is not None and rows.follow_up:
            drawn = rows.some(places)
            if drawn.follow_up and drawn.follow_up.time_points.max() == drawn.follow_up.last:
                risks = predict_risks_with(fit, coefficients, drawn.follow_up, places)
                training = drawn.with_predictions(risks.take(places))
                return training, rows.with_predictions(risks), False
        elif coefficients is not None:
            test = rows.with_predictions(predict_with(fit, cohort.target, coefficients)[counted])
            return test.some(places), test, False
        data = replace(fit.data, rows=rows.positions[places], draws=picks, renamed=renamed)
        changes: dict[str, Any] = {"cluster": picks} if fit.recipe.cluster else {}
        again = fit.refit(resample=data, **changes | fit.for_estimates_only)
        test = rows.with_predictions(predict_at(again, cohort.target, fit.table, rows.positions))
        return _usable(fit, again, test.some(places), test)

    return units, (
        partial(judged, *drawn, values) for drawn, values in zip(resamples, quick, strict=False)
    )


def _usable(fit: Fit, again: Fit, training: PredictedOutcomes, test: PredictedOutcomes) -> Judged:
    if len(again.aliased) > len(fit.aliased):
        lost = [name for name in again.aliased if name not in fit.aliased]
        raise FarrError(f"A draw lacked the rows that {listing(lost)} needs.")
    if not (is_predicted := np.isfinite(training.predicted)).any():
        raise FarrError("A draw's follow-up ended before the horizon.")
    return training.some(is_predicted), test, again.equation.infinite is not None


def _with_steps(
    cohort: Cohort, fit: Fit, learning: LearningSteps, draws: int, rng: Random
) -> tuple[SamplingUnits, Iterator[Callable[[], Judged]]]:
    """The rows are drawn as they were before the steps, which are then done on each draw."""
    (before, steps), target = learning, cohort.target
    used = [find_columns([step.node], step.source.names).values() for step in steps]
    wanted = {*fit.table.names, *(name for names in used for name in names)}
    groups = top_level(fit.blocks, fit.model.sampled_together)[0]
    grouping = groups.columns if groups else [cohort.cluster] if cohort.cluster else []
    made = {name for step in steps for name in step.names}
    if absent := [*(wanted - made - {*before.names}), *({*grouping} - {*before.names})]:
        raise FarrError(
            f"Each draw repeats the steps that learn from the rows, so {listing(absent)} must be a "
            "column of the data before those steps."
        )
    table = load_table(before, {name: name for name in before.names if name in wanted}, {})
    codes = codes_by(before, grouping) if grouping else np.arange(table.height)
    units, whole = _units(codes, cohort.cluster), FittedData(table, before)

    def judged(positions: Array, picks: Array) -> Judged:
        drawn: Source = replace(
            whole, rows=positions, draws=picks, renamed=group_columns(fit.model)
        )
        original: Source = whole
        for step in steps:
            drawn = repeated = step.on(drawn)
            original = as_learned(repeated, original)
        again = fit.fitted_to(drawn)
        own = again.recipe
        recipe = replace(judged_recipe(again, target), weights=own.weights, subset=own.subset)
        rows = rows_in(again, original, recipe)
        test = collect(rows, target, predictor_of(again, target, rows.table.height))
        return _usable(fit, again, apparent_predictions(again, target), test)

    resamples = resamples_of(np.arange(table.height), units, draws, rng)
    return units, (partial(judged, *drawn) for drawn in resamples)
