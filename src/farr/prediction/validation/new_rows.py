"""New data, read as the model's own was: the same variables, coding and checks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from farr.core.errors import FarrError, Note, count, listing
from farr.core.messages import Function
from farr.data.codes.declared import DeclaredCodes
from farr.data.columns import Array
from farr.data.origin import Keep, origin_of
from farr.data.sources import Source, find_column
from farr.display.numbers import label, number
from farr.engine.rows import Rows
from farr.formula.code_check import check_codes
from farr.formula.frame import Frame
from farr.formula.recipe import Recipe
from farr.formula.variables import Variable
from farr.models.fit import Fit
from farr.models.frames.new_data import as_fitted
from farr.models.frames.outcomes import named_values
from farr.models.frames.status import MAX_CAUSES
from farr.models.frames.weights import WeightType
from farr.prediction.sampling_units import population_lines
from farr.prediction.validation.predictions import PredictionTarget
from farr.prediction.validation.recorded_steps import with_derived
from farr.stats.sorted_values import distinct

_SHOWN = 6


def judged_recipe(fit: Fit, target: PredictionTarget) -> Recipe:
    """What a prediction needs of a row, and its outcome."""
    recipe = fit.recipe
    return replace(
        recipe.for_prediction(),
        outcomes=recipe.outcomes,
        strata=recipe.strata,
        effects=recipe.effects if population_lines(fit) else (),
        read_outcome=None if target.status else recipe.read_outcome,
    )


def rows_in(fit: Fit, source: Source, recipe: Recipe) -> Rows:
    table = as_fitted(fit.model.model_frame, source, sorted(recipe.columns))
    return Rows(table, recipe, fit.blocks.width)


def as_new_data(fit: Fit, new: Source) -> Source:
    return with_derived(fit, DeclaredCodes(new, real=fit.spec.data.real), fit.table.names)


def absent_columns(source: Source, variables: Iterable[Variable]) -> list[str]:
    return [name for v in variables for name in v.columns if not find_column(name, source.names)]


def new_rows(fit: Fit, source: Source, target: PredictionTarget) -> Rows:
    """With the fit's weights, if the new data has them."""
    recipe, weights = judged_recipe(fit, target), fit.recipe.weights
    if absent := absent_columns(source, recipe.outcomes):
        raise FarrError(
            f"The new data has no column {listing(absent, last='or')}. To judge predictions, it "
            "needs the outcome too."
        )
    if weights and not fit.recipe.has_design_weights:
        is_needed = fit.weight_type is WeightType.TRIALS or not absent_columns(source, [weights])
        recipe = replace(recipe, weights=weights if is_needed else None)
    rows = rows_in(fit, source, recipe)
    if not rows.table.height:
        raise FarrError("The new data has no rows.")
    _require_same_coding(fit, rows)
    measured = [*recipe.outcomes, *recipe.predictors, *recipe.offsets, *recipe.effects]
    check = check_codes(source, rows.table, measured, None, list(recipe.variables.values()))
    return rows.with_recipe(replace(recipe, code_check=check)).cached()


def _values(name: str, frame: Frame) -> Array:
    return distinct(frame.values[name].astype(np.float64))[: MAX_CAUSES + 1]


def _require_same_coding(fit: Fit, rows: Rows) -> None:
    """A value that the model never saw would otherwise count as no event."""
    if fit.event is None:
        return
    outcome = fit.recipe.outcomes[-1]
    alone = Recipe([], [outcome])
    seen = fit.blocks.with_recipe(replace(alone, subset=fit.recipe.subset))
    known, found = (
        one.total(partial(_values, outcome.name), np.union1d)
        for one in (seen, rows.with_recipe(alone))
    )
    if len(others := np.setdiff1d(found, known)):
        raise FarrError(
            f"In the new data {outcome.name} has {listing(map(label, others[:_SHOWN]))}, but in "
            f"the model's it has {listing(named_values(known.tolist(), outcome), _SHOWN)}, and the "
            f"event is {fit.event}. Code it in the same way with ",
            Function("derive"),
            ".",
        )


def _are_own_rows(fit: Fit, rows: Rows) -> bool:
    """Whether they are as many as the model's, and the same in a sample of them."""
    if rows.row_counts.used != fit.rows.used:
        return False
    own, new = fit.blocks.pilot.values, rows.pilot.values
    return all(np.array_equal(own[name], new[name]) for name in own.keys() & new.keys())


def new_row_notes(fit: Fit, new: Source, rows: Rows) -> Iterator[Note]:
    model_frame, weights = fit.model.model_frame, fit.recipe.weights
    if _are_own_rows(fit, rows):
        yield Note(
            "These look like the rows that the model was fitted to, so the figures flatter it. "
            "Without new data, validate corrects for that.",
            warns=False,
        )
    found = replace(model_frame, rows=rows).ranges
    for name, (low, high) in model_frame.ranges.items():
        if found[name][0] < low or found[name][1] > high:
            outside = rows.total(partial(_outside, name, low, high))
            is_most = outside > rows.row_counts.used / 2
            text = (
                f"{name} is outside the fitted range, {number(low, 7)} to {number(high, 7)}, in "
                f"{count(outside, 'new row')}{'. Check its units' if is_most else ''}."
            )
            yield Note(text, warns=is_most)
    if weights and not rows.recipe.weights and not fit.recipe.has_design_weights:
        yield Note(f"The new data has no {weights.public_name}, so each new row counts once.")
    own = origin_of(new).steps
    if fit.recipe.subset or any(isinstance(s, Keep) and s not in own for s in fit.spec.data.steps):
        yield Note(
            "The conditions that chose the model's rows were not applied to the new ones, which "
            "should hold only people for whom the model is meant.",
            warns=False,
        )


def _outside(name: str, low: float, high: float, frame: Frame) -> int:
    values = np.asarray(frame.data(name))
    return int(np.count_nonzero((values < low) | (values > high)))
