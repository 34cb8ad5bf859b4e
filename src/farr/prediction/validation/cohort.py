"""The rows on which predictions are judged: a fit's own, new ones, or those of published risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, count
from farr.core.messages import Message, Option
from farr.data.columns import Array
from farr.data.identifiers import names_a_person
from farr.data.reading import open_source
from farr.data.sources import Data, Source, load_frame, step_lines
from farr.data.study_design import require_honoured
from farr.data.vocabulary import Vocabulary
from farr.display.numbers import number
from farr.effects.estimates import model_facts
from farr.effects.predictors import plain_name
from farr.engine.rows import Rows
from farr.formula.frame import RowCounts, counted
from farr.models.fit import Fit
from farr.models.frames.clusters import Groups, top_level
from farr.models.frames.dropped_rows import dropping_notes, none_left, rows_line
from farr.models.frames.new_data import find_needed
from farr.models.frames.weights import WeightType, require_counts, weight_type
from farr.prediction.sampling_units import population_lines, units_of
from farr.prediction.validation.new_rows import absent_columns, as_new_data, new_row_notes, new_rows
from farr.prediction.validation.predictions import (
    PredictedOutcomes,
    PredictionTarget,
    Predicts,
    apparent_predictions,
    collect,
    predictor_of,
    target_of,
)
from farr.prediction.validation.published import published_predictions
from farr.prediction.validation.uncertainty import SamplingScheme


class PredictedQuantity(NamedTuple):
    """What sentences and plots need to name the predictions."""

    formula: str
    outcome: str  # the name under which it, or a survival status, is labelled
    event: str | None
    clock: str | None  # and that of the time
    horizon: float | None
    column: str | None  # and that of published predictions


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort:
    fit: Fit | None  # None for published predictions
    quantity: PredictedQuantity
    target: PredictionTarget
    vocabulary: Vocabulary
    is_development: bool  # whether the model was fitted to these rows
    rows: PredictedOutcomes
    row_counts: RowCounts
    sampling: SamplingScheme
    cluster: str | None  # what the independent units are, if not rows
    facts: Sequence[str]
    notes: Sequence[Note]

    @property
    def people(self) -> float:
        """How many rows there are or, if weights count people, how many they stand for."""
        return float(self.rows.weights.sum()) if self.sampling.counts_people else len(self.rows)

    @property
    def events(self) -> float | None:
        """How many of those had the event, by any horizon. None for a measurement."""
        if self.rows.predicts is Predicts.MEAN:
            return None
        outcome, weights = self.rows.outcome, self.rows.weights
        return float(outcome @ weights if self.sampling.counts_people else outcome.sum())

    def lines(self) -> list[str]:
        lines, follow_up = list(self.facts), self.rows.follow_up
        is_said = self.is_development and follow_up is None  # by the model's own lines
        if (events := self.events) is not None and not is_said:
            lines.append(f"With the event{self.by_horizon}: {events:.10g} of {self.people:.10g}")
        if follow_up is not None:
            lines[-1] += f"; censored sooner: {count(int(follow_up.censored.sum()), 'row')}"
        return lines

    @property
    def by_horizon(self) -> str:
        """As in " by years = 5"; empty if there is no horizon."""
        horizon = self.target.horizon
        return f" by {self.quantity.clock} = {number(horizon, 7)}" if horizon else ""


def cohort_of(
    function: str, fit: object, new: Data, horizon: float | None, **of_rows: Any
) -> Cohort:
    """From the first arguments of `validate` and `decision_curve`."""
    if isinstance(fit, str) and "~" in fit and new is not None:
        return _published(fit, new, horizon, of_rows)
    if not isinstance(fit, Fit):
        raise FarrError(
            f"{function} takes a fitted model, or else a formula such as "
            '"died ~ risk" and the data that has the predicted risks.'
        )
    if given := [name for name, value in of_rows.items() if value is not None]:
        raise FarrError(
            Option(given[0]), " is for a formula of published risks. Give it to the model instead."
        )
    if new is None and fit.pooling:
        raise FarrError(
            "This fit is pooled over imputed sets. Its rows were imputed with the help of their "
            "outcomes, which would flatter the predictions for them. Judge it on ",
            Option("new"),
            " data, or fit it to the complete cases.",
        )
    target = target_of(fit, function, horizon, pooled=True)
    return _development(function, fit, target) if new is None else _new(fit, new, target)


def _quantity(
    formula: str, rows: Rows, event: str | None, target: PredictionTarget, column: str | None = None
) -> PredictedQuantity:
    names = list(map(plain_name, rows.recipe.outcomes))
    if target.status is None:
        return PredictedQuantity(formula, names[0], event, None, None, column)
    return PredictedQuantity(formula, names[-1], event, names[0], target.horizon, column)


def _development(function: str, fit: Fit, target: PredictionTarget) -> Cohort:
    source = fit.model.model_frame.source
    require_honoured(source, (), f"Without new data, {function}")
    rows, units = apparent_predictions(fit, target), units_of(fit)
    if lost := int(np.count_nonzero(np.isnan(rows.predicted))):
        raise FarrError(
            f"The model has no risk for {count(lost, 'row')}, whose stratum is not followed to the "
            "horizon. Choose an earlier ",
            Option("horizon"),
            ".",
        )
    named = (units.cluster, units.codes) if units.cluster else None
    sampling, cluster, notes = _sampling(source, fit.blocks, rows, named)
    return Cohort(
        fit=fit,
        quantity=_quantity(fit.formula, fit.blocks, fit.event, target),
        target=target,
        vocabulary=fit.vocabulary,
        is_development=True,
        rows=rows,
        row_counts=fit.rows,
        sampling=sampling,
        cluster=cluster,
        facts=[*model_facts(fit), *population_lines(fit)],
        notes=notes,
    )


def _new(fit: Fit, new: Data, target: PredictionTarget) -> Cohort:
    source = as_new_data(fit, open_source(new))
    blocks = new_rows(fit, source, target)
    if not blocks.row_counts.used:
        raise none_left("predict in the new data", blocks.row_counts)
    rows = collect(blocks, target, predictor_of(fit, target, blocks.table.height))
    notes = [*dropping_notes(blocks), *new_row_notes(fit, source, blocks)]
    is_predicted = np.isfinite(rows.predicted)
    if lost := len(rows) - int(is_predicted.sum()):
        lacking = "follow-up as long as the horizon, or no " if target.status else ""
        cause = f"the model's data has no {lacking}such combination of values."
        if lost == len(rows):
            raise FarrError(f"The model gives no prediction for the new rows: {cause}")
        notes.append(Note(f"The figures leave out {count(lost, 'new row')}, for which {cause}"))
        rows = rows.some(is_predicted)
    named, groups = None, top_level(fit.blocks, fit.model.sampled_together)[0]
    if groups and not fit.study_design and not absent_columns(source, groups.variables):
        columns = list(find_needed(source, groups.columns).values())
        named = groups.name, codes_by(source, columns, rows.positions)
    sampling, cluster, of_people = _sampling(source, blocks, rows, named)
    return Cohort(
        fit=fit,
        quantity=_quantity(fit.formula, blocks, fit.event, target),
        target=target,
        vocabulary=fit.vocabulary,
        is_development=False,
        rows=rows,
        row_counts=blocks.row_counts,
        sampling=sampling,
        cluster=cluster,
        facts=[
            f"Model: {fit.formula}, fitted to {count(fit.rows.used, 'row')}",
            *population_lines(fit),
            *step_lines(source),
            rows_line(blocks.row_counts, "New rows"),
            *blocks.recipe.option_lines(),
        ],
        notes=[*notes, *of_people],
    )


def _published(formula: str, data: Data, horizon: float | None, of_rows: dict[str, Any]) -> Cohort:
    model_frame, target, event, rows = published_predictions(formula, data, horizon, **of_rows)
    source, blocks, recipe = model_frame.source, model_frame.rows, model_frame.rows.recipe
    named = None
    if recipe.cluster:
        groups = Groups(blocks, [recipe.cluster])
        named = groups.name, blocks.collect(lambda frame: groups.codes(counted(frame)))
    sampling, cluster, of_people = _sampling(source, blocks, rows, named)
    column, status = plain_name(recipe.predictors[0]), target.status
    quantity = _quantity(model_frame.formula.text, blocks, event, target, column)
    competing = f"; competing: {status.competing}" if status and status.competing else ""
    return Cohort(
        fit=None,
        quantity=quantity,
        target=target,
        vocabulary=Vocabulary.of_source(source),
        is_development=False,
        rows=rows,
        row_counts=blocks.row_counts,
        sampling=sampling,
        cluster=cluster,
        facts=[
            f"Predictions: {column}, as given",
            *step_lines(source),
            rows_line(blocks.row_counts),
            *recipe.option_lines(),
            *([f"Event: {quantity.outcome} = {event}{competing}"] if event else []),
        ],
        notes=[
            *model_frame.early_notes,
            *dropping_notes(blocks),
            *(status.notes() if status and of_rows["event"] is None else ()),
            *of_people,
        ],
    )


def codes_by(source: Source, columns: Sequence[str], positions: Array | None = None) -> Array:
    """A number for each combination of the columns' values, in the order of first appearance.

    A row that lacks one is like no other.
    """
    frame = load_frame(source, columns)
    frame = frame if positions is None else frame[positions]
    if frame.n_unique() == len(frame):
        return np.arange(len(frame))
    keys = [f"key_{i}" for i in range(len(columns))]
    frame.columns, row = keys, pl.col("index")
    first = pl.when(pl.any_horizontal(pl.col(keys).is_null())).then(row)
    ranks = frame.with_row_index().select(first.otherwise(row.min().over(keys)).rank("dense") - 1)
    return ranks.to_series().to_numpy().astype(np.intp)


def _sampling(
    source: Source, blocks: Rows, rows: PredictedOutcomes, named: tuple[str, Array] | None
) -> tuple[SamplingScheme, str | None, list[Note]]:
    """The `named` clusters; or else people, if a column names them and some have several rows."""
    kind = weight_type(blocks)
    # Whole weights count people, but those of a measurement can be precisions.
    are_counts = kind is WeightType.NONE or (
        kind is WeightType.FREQUENCY and rows.predicts is not Predicts.MEAN
    )
    if named and np.ptp(named[1]):  # within one cluster, the figures are for that one
        return SamplingScheme(named[1], are_counts), named[0], []
    for column in filter(names_a_person, source.names):
        codes = codes_by(source, [column], rows.positions)
        if 2 < (people := int(codes.max()) + 1) < len(rows):
            text = Message(
                f"{column} repeats, so its {people} values, and not the rows, are taken as "
                "independent. To name other units, use ",
                Option("cluster"),
                ".",
            )
            return SamplingScheme(codes, are_counts), column, [Note(text, warns=False)]
    if are_counts:
        require_counts(blocks)
    return SamplingScheme(None if are_counts else np.arange(len(rows)), are_counts), None, []
