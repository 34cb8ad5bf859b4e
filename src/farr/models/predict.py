"""Predictions block by block, for the fitted rows or new ones, with each warning given once."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice, check_level, count, warn
from farr.core.messages import Method
from farr.data.columns import Array
from farr.data.reading import open_source
from farr.data.saving import check_destination, inputs_of, write_tables
from farr.data.sources import Data, LoadedSource, find_column
from farr.data.streams.table import StreamedTable
from farr.data.study_design import ANY_DESIGN
from farr.data.table import Loaded, Streamed, Table, as_series, table_of
from farr.display.numbers import number
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame
from farr.formula.values import vector
from farr.inference.inference import Inference
from farr.models.base.info import Outcome
from farr.models.base.links import Identity
from farr.models.base.mixed_model import MixedModel
from farr.models.base.mixed_prediction import mixed_prediction
from farr.models.base.model import Model
from farr.models.base.prediction import Prediction, PredictionRequest
from farr.models.frames.dropped_rows import variable_fails
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.new_data import as_fitted, find_needed
from farr.models.frames.pieces import pieces_of

MAX_PREDICTIONS = 200_000_000  # in one table, where each row has several


class FlaggedRows(NamedTuple):
    """Rows that are to be warned of, with the number and the value of the first."""

    rows: int
    first: int = 0
    value: float = np.nan


# By kind, in the order of the warnings, and by variable or column.
Flags = dict[tuple[int, str], FlaggedRows]
UNDEFINED, ALIASED, OUTSIDE, BY_MODEL = range(4)


@dataclass(eq=False)
class PredictionTable:
    """For the rows of some `new` data, or else for the complete rows of the fit."""

    model_frame: ModelFrame
    prediction: Prediction
    new: Data

    def __post_init__(self) -> None:
        rows = self.model_frame.rows
        self.source = None if self.new is None else open_source(self.new, honours=ANY_DESIGN)
        self.recipe, self.height = rows.recipe, rows.row_counts.used + rows.row_counts.weightless
        if self.source is not None:
            strata = self.recipe.strata if self.prediction.with_strata else ()
            self.recipe = replace(
                self.recipe.for_prediction(), strata=strata, effects=self.prediction.effects
            )
            variables = self.recipe.variables.values()
            names = [*(name for v in variables for name in v.columns), *self.prediction.columns]
            self.needed = list(dict.fromkeys(names))

    @property
    def size(self) -> int:
        """How many predictions there are, which is known once the first has been made."""
        return self.height * self.prediction.each

    def whole(self) -> pl.DataFrame:
        parts = []
        for part in self.tables(labelled=False):
            if self.prediction.each > 1 and self.size > MAX_PREDICTIONS:
                raise FarrError(
                    "That is too many predictions at once. Give fewer rows or fewer times, or "
                    "write them to a file with ",
                    Method("save_predictions"),
                    ".",
                )
            parts.append(part)
        return pl.concat(parts, rechunk=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        destination = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own can raise)
        check_destination(
            destination, [*inputs_of(self.model_frame.source), *inputs_of(self.source)]
        )
        if (kind := destination.suffix.lower()[1:]) not in ("csv", "parquet"):
            raise FarrError(
                f"Predictions are saved as .csv or .parquet, not as {destination.name}."
            )
        write_tables(destination, self.tables(), kind)

    def tables(self, labelled: bool = True, enough: float = np.inf) -> Iterator[pl.DataFrame]:
        """Some rows at a time, until there are `enough`; the warnings come after the last.

        `labelled` ones start with the new data's columns, or else with the row's number.
        """
        found, done = Flags(), 0
        for table, flags in self._blocks(labelled):
            for key, flagged in flags.items():
                earlier = found.get(key, flagged._replace(rows=0))
                found[key] = earlier._replace(rows=earlier.rows + flagged.rows)
            yield table
            if (done := done + len(table)) >= enough:
                break
        part = f" Only the first {done // self.prediction.each} rows were looked at."
        for (kind, name), flagged in sorted(found.items(), key=lambda item: item[0][0]):
            warn(self._words(kind, name, flagged) + (part if done < self.size else ""))

    def _pieces(self, labelled: bool) -> Iterator[tuple[Table, pl.DataFrame | None]]:
        """Each as the model reads it and, if it is new and to be shown, as it was given."""
        table, source = self.model_frame.rows.table, self.source
        if source is None:
            if not isinstance(table, StreamedTable):
                yield table, None
                return
            for span, columns in pieces_of(table, self.recipe.columns):
                yield Table(columns, len(span), span), None
            return
        found = find_needed(source, self.needed)
        names = source.names if labelled else list(dict.fromkeys(found.values()))
        names = names or source.names[:1]
        for name in names:
            find_column(name, source.names)  # refuses a name that is repeated
        loaded = dict(zip(names, source.load(names), strict=True))
        self.height = len(loaded[names[0]]) if names else 1
        kinds = {n: as_series(n, c[:0]).dtype for n, c in loaded.items() if labelled}
        for span, columns in _cut(loaded, self.height):
            fitted = as_fitted(self.model_frame, LoadedSource(columns), self.needed, span)
            given = {n: as_series(n, columns[n]).cast(kind) for n, kind in kinds.items()}
            yield fitted, pl.DataFrame(given) if labelled else None

    def _blocks(self, labelled: bool) -> Iterator[tuple[pl.DataFrame, Flags]]:
        ranges = {} if self.source is None else self.model_frame.ranges
        for piece, given in self._pieces(labelled):
            rows = Rows(piece, self.recipe, self.model_frame.rows.width + self.prediction.work)
            layout = Layout(self.model_frame.design, piece.height)
            for table, places, flags in rows.map(partial(self._block, layout, ranges)):
                if labelled:
                    table = _labelled(table, places, given, piece.positions.start)
                yield table, flags

    def _block(
        self, layout: Layout, ranges: Mapping[str, tuple[float, float]], frame: Frame
    ) -> tuple[pl.DataFrame, Array, Flags]:
        block, places, flags = Block(layout, frame), frame.positions, Flags()
        figures, unknown = (
            self.prediction.figures(block),
            ~self.prediction.coefficients.estimable(block),
        )
        figures[..., unknown] = np.nan
        if self.source is not None:
            if frame.kept is not None:  # a new row that lacks a value still has its line
                places, known = replace(frame, kept=None).positions, figures
                figures = np.full((*known.shape[:-1], len(places)), np.nan)
                figures[..., frame.kept] = known
            flags = self._flag(frame, places, ranges)
            flags[ALIASED, ""] = FlaggedRows(int(unknown.sum()))
        table, flagged = self.prediction.table(figures, places + 1)
        flags[BY_MODEL, ""] = FlaggedRows(flagged)
        return table, places, {key: found for key, found in flags.items() if found.rows}

    def _flag(
        self, frame: Frame, places: Array, ranges: Mapping[str, tuple[float, float]]
    ) -> Flags:
        found = Flags()
        for name, variable in self.recipe.variables.items():
            may_fail = frame.row_counts.missing[name] and not isinstance(
                variable.expression, Lookup
            )
            if may_fail and len(rows := places[variable_fails(variable, frame.columns)]):
                found[UNDEFINED, name] = FlaggedRows(len(rows), rows[0] + 1)
        for name, (low, high) in ranges.items():
            values = vector(frame.columns[name])
            if len(rows := np.flatnonzero((values < low) | (values > high))):
                found[OUTSIDE, name] = FlaggedRows(len(rows), places[rows[0]] + 1, values[rows[0]])
        return found

    def _words(self, kind: int, name: str, flagged: FlaggedRows) -> str:
        if kind == UNDEFINED:
            return (
                f"{name} has no value in {count(flagged.rows, 'new row')}, first in row "
                f"{flagged.first}, so there is no prediction there."
            )
        if kind == ALIASED:
            return (
                f"There is no prediction for {count(flagged.rows, 'row')}, where it would depend "
                "on an aliased coefficient: the fitted data has no such combination of values."
            )
        if kind == BY_MODEL:
            return self.prediction.warning(flagged.rows)
        low, high = self.model_frame.ranges[name]
        return (
            f"{name} is outside the fitted range, {number(low, 7)} to {number(high, 7)}, in "
            f"{count(flagged.rows, 'row')} ({number(flagged.value, 7)} in row {flagged.first}). "
            "Predictions there are extrapolations."
        )


def prediction_table(
    model: Model, inference: Inference, request: PredictionRequest
) -> PredictionTable:
    new, interval, scale, level, _, times, random_effects = request
    check_choice("interval", interval, ("confidence", "prediction"))
    check_choice("scale", scale, ("response", "link"))
    check_choice("random_effects", random_effects, (True, False))
    check_level(level)
    info = model.info
    if interval == "prediction" and not (info.has_normal_errors and info.link is Identity):
        raise FarrError('Only a linear model has prediction intervals. Use "confidence".')
    if times is not None and (scale == "link" or info.outcome is not Outcome.TIME_TO_EVENT):
        raise FarrError("times is for the survival that a Cox model predicts. Leave it out.")
    if isinstance(model, MixedModel):
        return PredictionTable(model.model_frame, mixed_prediction(model, inference, request), new)
    return PredictionTable(model.model_frame, model.prediction(inference, request), new)


def _cut(columns: dict[str, Loaded], height: int) -> Iterator[tuple[range, dict[str, Loaded]]]:
    if height and any(isinstance(column, Streamed) for column in columns.values()):
        table = table_of(columns, height)
        assert isinstance(table, StreamedTable)
        return pieces_of(table, table.names)
    return iter([(range(height), columns)])


def _labelled(
    figures: pl.DataFrame, places: Array, given: pl.DataFrame | None, start: int
) -> pl.DataFrame:
    if "row" in figures.columns:  # each row has several predictions
        places = figures.drop_in_place("row").to_numpy() - 1
    rows = pl.DataFrame({"row": places + 1}) if given is None else given[places - start]
    clashes = {name: f"{name}_given" for name in figures.columns if name in rows.columns}
    return rows.rename(clashes).hstack(figures)
