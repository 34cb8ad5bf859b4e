"""Predictions for new rows, from what the fit learned."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array, Column, Factor, Floats
from farr.data.sources import Data, Source, find_column, open_source
from farr.data.suspects import reads_as_number
from farr.data.table import Table
from farr.display.numbers import label, number
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.errors import FarrError, count, listing, warn
from farr.formula.binding import load_table
from farr.formula.frame import Frame
from farr.formula.values import as_factor, vector
from farr.models.links import Link
from farr.models.sample import Sample, undefined_rows

# How far a row may stray from the fitted rows' dependencies, relative to the columns' sizes.
ESTIMABLE = 1e-6
STILL = 1e-11


def moves(block: Block, direction: Floats, typical: Floats, still: float = STILL) -> Floats:
    """How far each row's linear predictor moves along a direction, with rounding set to 0."""
    amounts = block.times(direction)
    return np.where(np.abs(amounts) > still * typical @ np.abs(direction), amounts, 0)


class Drift(NamedTuple):
    """Under separation, the coefficients run off to infinity along `direction`."""

    direction: Floats
    limits: Floats  # for each coefficient: 0 if it is finite, an infinity, or NaN if undetermined
    still: float = STILL  # a movement this small, beside the columns' sizes, is rounding


class Predictor(NamedTuple):
    """The coefficients as predictions need them: finite, with zeros where a column is aliased."""

    coefficients: Floats
    root: Floats  # root root' is their covariance; this form keeps the digits of a variance
    kept: Array
    null_space: Floats  # combinations of columns that are zero in every fitted row
    typical: Floats  # each column's root mean square
    drift: Drift | None = None

    @property
    def finite(self) -> Array:
        return self.kept & (self.drift.limits == 0) if self.drift else self.kept

    def picked(self, places: Array) -> "Predictor":
        """Some of the coefficients. At a place of -1 is one that is fixed at 0."""

        def pick(values: Array, fixed: float = 0) -> Array:
            filler = np.full((1, *values.shape[1:]), fixed, values.dtype)
            return np.asarray(np.concatenate([values, filler])[places])

        drift = self.drift
        return Predictor(
            pick(self.coefficients),
            pick(self.root),
            pick(self.kept, True),
            pick(self.null_space),
            pick(self.typical, 1),
            drift and drift._replace(direction=pick(drift.direction), limits=pick(drift.limits)),
        )

    def linear(self, block: Block) -> Floats:
        linear = block.times(self.coefficients)
        if self.drift:
            moved = moves(block, self.drift.direction, self.typical, self.drift.still)
            linear = np.where(moved == 0, linear, np.copysign(np.inf, moved))
        return linear if block.frame.offset is None else linear + block.frame.offset

    def estimable(self, block: Block) -> Array:
        allowed = ESTIMABLE * self.typical @ np.abs(self.null_space)
        return np.asarray((np.abs(block.times(self.null_space)) <= allowed).all(axis=1))


class NewRows:
    """The rows to predict for: those of some new data, or else the complete rows of the fit."""

    def __init__(self, sample: Sample, new: Data, with_strata: bool = False) -> None:
        self.sample, self.source = sample, None if new is None else open_source(new)
        self.table, self.recipe = sample.rows.table, sample.rows.recipe
        if self.source is not None:
            strata = self.recipe.strata if with_strata else ()
            self.recipe = replace(self.recipe.for_prediction(), strata=strata)
            variables = self.recipe.variables.values()
            needed = list(dict.fromkeys(name for v in variables for name in v.columns))
            self.table = as_fitted(sample, self.source, needed)

    @property
    def numbers(self) -> Array:
        """Of the rows in their data, counting from 1."""
        return (self.sample.positions if self.source is None else np.arange(self.table.height)) + 1

    def figures(
        self, per_row: Callable[[Block], Floats], predictor: Predictor, work: int
    ) -> Floats:
        """`per_row` of each block, with the rows along its last axis; nan where there is none.

        `work` is how many numbers it needs for each row.
        """
        rows = Rows(self.table, self.recipe, self.sample.rows.width + work)
        layout = Layout(self.sample.design, self.table.height)

        def summarise(frame: Frame) -> tuple[Array, Floats, int]:
            block = Block(layout, frame)
            figures, unknown = per_row(block), ~predictor.estimable(block)
            figures[..., unknown] = np.nan
            return frame.positions, figures, int(unknown.sum())

        positions, parts, unknown = zip(*rows.map(summarise), strict=True)
        found = np.concatenate(parts, axis=-1)
        if self.source is None:
            return found
        _warn_of_gaps(rows, sum(unknown))
        warn_of_extrapolation(self.sample, self.table)
        if found.shape[-1] == self.table.height:
            return found
        whole = np.full((*found.shape[:-1], self.table.height), np.nan)
        whole[..., np.concatenate(positions)] = found
        return whole

    def linear(self, predictor: Predictor, centre: Floats | None = None) -> Floats:
        """Each row's linear predictor and its standard error, less those of a `centre` row."""

        def figures(block: Block) -> Floats:
            linear, spread = predictor.linear(block), block.times(predictor.root)
            if centre is not None:
                linear -= centre @ predictor.coefficients
                spread -= centre @ predictor.root
            error = np.sqrt(np.vecdot(spread, spread))
            return np.array([linear, np.where(np.isinf(linear), np.nan, error)])

        return self.figures(figures, predictor, predictor.root.shape[1] // 8)


def interval_table(link: type[Link], linear: Floats, error: Floats, margin: Floats) -> pl.DataFrame:
    """Estimates with intervals that were made on the link scale."""
    with np.errstate(all="ignore"):
        at, (low, high) = link(linear), link.interval(linear, margin)
        columns = {"estimate": at.mean, "std_error": error * np.abs(at.slope)}
    return pl.DataFrame(columns | {"conf_low": low, "conf_high": high}, nan_to_null=True)


def as_fitted(sample: Sample, source: Source, needed: Sequence[str]) -> Table:
    """Some columns of new rows, with the fitted columns' names and types."""
    found = {name: column for name in needed if (column := find_column(name, source.names))}
    if absent := [name for name in needed if name not in found]:
        raise FarrError(
            f"The new data has no column {listing(absent, last='or')}. "
            f"A prediction needs {listing(needed, limit=40)}."
        )
    given, fitted = load_table(source, found, {}), sample.rows.table.batch(range(0)).columns
    return Table({name: _like(name, given, fitted[name]) for name in needed}, given.height)


def _like(name: str, given: Table, fitted: Column) -> Column:
    """A few new rows can suggest another type than the fitted column had: 1.0 for "1.0"."""
    values = given[name]
    if not isinstance(fitted, Factor):
        return vector(values) if isinstance(values, Factor) else values
    if isinstance(values, Factor) or fitted.kind == "logical":
        return values
    spelt = {label(float(level)): level for level in fitted.levels if reads_as_number(level)}
    numbers = as_factor(values)
    levels = tuple(
        text if text in fitted.levels else spelt.get(text, text) for text in numbers.levels
    )
    return Factor(numbers.codes, levels, fitted.kind)


def _warn_of_gaps(rows: Rows, inestimable: int) -> None:
    for variable in rows.recipe.variables.values():
        if rows.tally.missing[variable.name] and len(lost := undefined_rows(variable, rows)):
            warn(
                f"{variable.name} has no value in {count(len(lost), 'new row')}, first in row "
                f"{lost[0] + 1}, so there is no prediction there."
            )
    if inestimable:
        warn(
            f"There is no prediction for {count(inestimable, 'row')}, where it would depend on an "
            "aliased coefficient: the fitted data has no such combination of values."
        )


def warn_of_extrapolation(sample: Sample, table: Table) -> None:
    for name, (low, high) in sample.ranges.items():
        values = vector(table[name]) if name in table.names else np.zeros(0)
        if len(outside := np.flatnonzero((values < low) | (values > high))):
            warn(
                f"{name} is outside the fitted range, {number(low, 7)} to {number(high, 7)}, in "
                f"{count(len(outside), 'row')} ({number(values[outside[0]], 7)} in row "
                f"{outside[0] + 1}). Predictions there are extrapolations."
            )
