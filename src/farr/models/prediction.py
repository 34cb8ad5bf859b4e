"""Predictions for new rows, from what the fit learned."""

from collections.abc import Sequence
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
from farr.formula.binding import PerRow, load, load_table
from farr.formula.frame import Frame
from farr.formula.values import as_factor, vector
from farr.models.links import Link
from farr.models.sample import Sample, undefined_rows

# How far a row may stray from the fitted rows' dependencies, relative to the columns' sizes.
ESTIMABLE = 1e-6
STILL = 1e-11


def moves(block: Block, direction: Floats, typical: Floats) -> Floats:
    """How far each row's linear predictor moves along a direction, with rounding set to 0."""
    amounts = block.times(direction)
    return np.where(np.abs(amounts) > STILL * typical @ np.abs(direction), amounts, 0)


class Drift(NamedTuple):
    """Under separation, the coefficients run off to infinity along `direction`."""

    direction: Floats
    limits: Floats  # for each coefficient: 0 if it is finite, an infinity, or NaN if undetermined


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

    def linear(self, block: Block) -> Floats:
        linear = block.times(self.coefficients)
        if self.drift:
            moved = moves(block, self.drift.direction, self.typical)
            linear = np.where(moved == 0, linear, np.copysign(np.inf, moved))
        return linear if block.frame.offset is None else linear + block.frame.offset

    def estimable(self, block: Block) -> Array:
        allowed = ESTIMABLE * self.typical @ np.abs(self.null_space)
        return np.asarray((np.abs(block.times(self.null_space)) <= allowed).all(axis=1))


def predict(
    sample: Sample,
    predictor: Predictor,
    new: Data,
    critical: float,
    row_variance: float | None,
    weights: PerRow,
    link: type[Link],
) -> pl.DataFrame:
    """`row_variance` widens the interval from the mean's to that of one row of weight 1."""
    source = None if new is None else open_source(new)
    table = sample.rows.table if source is None else as_fitted(sample, source)
    recipe = sample.rows.recipe if source is None else sample.rows.recipe.for_prediction()
    rows = Rows(table, recipe, sample.rows.width + predictor.root.shape[1] // 8)
    layout = Layout(sample.design, table.height)

    def summarise(frame: Frame) -> tuple[Array, Floats]:
        block = Block(layout, frame)
        spread = block.times(predictor.root)
        figures = np.array([predictor.linear(block), np.sqrt(np.vecdot(spread, spread))])
        figures[1, np.isinf(figures[0])] = np.nan
        figures[:, ~predictor.estimable(block)] = np.nan
        return frame.positions, figures

    estimate, error = whole = np.full((2, table.height), np.nan)
    for positions, figures in rows.map(summarise):
        whole[:, positions] = figures
    if source is not None:
        _warn_of_gaps(rows, int(np.isnan(estimate).sum()))
        warn_of_extrapolation(sample, table)
    spread = error
    if row_variance is not None:
        with np.errstate(divide="ignore"):
            spread = np.sqrt(error**2 + row_variance / _weights(sample, source, weights))
    with np.errstate(all="ignore"):
        at, ends = link(estimate), link.interval(estimate, critical * spread)
        columns = {"estimate": at.mean, "std_error": error * np.abs(at.slope)}
    columns |= {"conf_low": ends[0], "conf_high": ends[1]}
    result = pl.DataFrame(columns, nan_to_null=True)
    return result[sample.positions] if source is None else result


def within_range(result: pl.DataFrame, low: float, high: float) -> pl.DataFrame:
    """Some links can give a risk above 1 or a negative mean, which is no prediction at all."""
    if low == -np.inf:
        return result
    impossible = ~result["estimate"].is_between(low - 1e-6, high + 1e-6).fill_null(True)
    if impossible.any():
        warn(
            f"There is no prediction for {count(int(impossible.sum()), 'row')}, where this link "
            f"gives a mean outside {low:g} to {high:g}. Use another link for such rows."
        )
    clipped = result.with_columns(pl.exclude("std_error").clip(low, high))
    return clipped.select(pl.when(~impossible).then(pl.all()))


def as_fitted(sample: Sample, source: Source, needed: Sequence[str] | None = None) -> Table:
    """New rows with the fitted columns' names and types: by default, all that predict needs."""
    if needed is None:
        variables = sample.rows.recipe.for_prediction().variables.values()
        needed = list(dict.fromkeys(name for variable in variables for name in variable.columns))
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


def _weights(sample: Sample, source: Source | None, weights: PerRow) -> Floats | float:
    fitted = sample.rows.recipe.weights
    if source is None:
        if weights is not None:
            raise FarrError("weights describes new rows, so give the new data too.")
        return vector(fitted.evaluate(sample.rows.table)) if fitted else 1.0
    if weights is None:
        if fitted:
            warn("The prediction interval is for a row of weight 1. Give weights= to change that.")
        return 1.0
    if isinstance(weights, int | float):
        values = np.array([float(weights)])
    else:
        binder, table, nodes = load(source, [], {"weights": weights})
        values = vector(binder.variable(nodes["weights"])(table))
    if (values < 0).any():
        raise FarrError("Weights cannot be negative.")
    return values


def _warn_of_gaps(rows: Rows, unpredicted: int) -> None:
    for variable in rows.recipe.variables.values():
        if rows.tally.missing[variable.name] and len(lost := undefined_rows(variable, rows)):
            warn(
                f"{variable.name} has no value in {count(len(lost), 'new row')}, first in row "
                f"{lost[0] + 1}, so there is no prediction there."
            )
    if inestimable := unpredicted - rows.tally.incomplete:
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
