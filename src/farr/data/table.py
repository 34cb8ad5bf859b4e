"""The columns that a question needs, handed out whole or as batches of rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import (
    LOGICAL_LEVELS,
    MAX_LEVELS,
    MISSING,
    Array,
    Column,
    Factor,
    Origin,
    dictionary_order,
)
from farr.errors import FarrError

MICROSECONDS_A_DAY = 86_400e6
# Numbers written with 15 digits, as R and Excel write them, are this exact and no more.
DOUBLE_PRECISION = 2.0**-47
SINGLE_PRECISION = 2.0**-23


class Batch(NamedTuple):
    """Some rows of a table. `positions` are their places in it, from 0."""

    columns: Mapping[str, Column]
    positions: range


class Table:
    """Columns of one height. A column's levels are the same in every batch."""

    def __init__(self, columns: Mapping[str, pl.Series], height: int) -> None:
        self.height = height
        self._single = {name for name, series in columns.items() if series.dtype == pl.Float32}
        self._columns = {name: _stored(name, series) for name, series in columns.items()}

    def batch(self, positions: range) -> Batch:
        columns = {name: _rows(column, positions) for name, column in self._columns.items()}
        return Batch(columns, positions)

    def __getitem__(self, name: str) -> Column:
        return _rows(self._columns[name], range(self.height))

    def precision(self, name: str) -> float:
        """The relative error that storage alone may have put into a column's numbers."""
        if name in self._single:
            values = np.asarray(self[name])
            if (np.abs(values - np.rint(values)) > 0).any():
                return SINGLE_PRECISION
        return DOUBLE_PRECISION


def _rows(column: Column | pl.Series, positions: range) -> Column:
    if not isinstance(column, pl.Series):
        return column[positions.start : positions.stop : positions.step]
    if positions.step > 1:
        return column.gather(np.arange(positions.start, positions.stop, positions.step)).to_numpy()
    return column.slice(positions.start, len(positions)).to_numpy()


def to_column(series: pl.Series) -> Column:
    return _rows(_stored(series.name, series), range(len(series)))


def _stored(name: str, series: pl.Series) -> Column | pl.Series:
    """A column as it is kept: numbers that NumPy cannot view stay in Polars, never copied whole."""
    kind = series.dtype
    if kind == pl.String or kind == pl.Categorical:
        return _text(name, series.cast(pl.String))
    if isinstance(kind, pl.Enum):
        codes = _codes(series, len(kind.categories))
        return Factor(codes, tuple(kind.categories.to_list()), "factor", Origin(name, codes))
    if kind == pl.Boolean:
        return Factor(_codes(series, 2), LOGICAL_LEVELS, "logical")
    if kind.is_temporal():
        series = _days(series)
    elif kind in (pl.Null, pl.Decimal, pl.Int128, pl.UInt128, pl.Float16):
        series = series.cast(pl.Float64)
    elif not kind.is_numeric():
        raise FarrError(
            f"The column {name} holds values of type {kind}, which are neither numbers nor "
            "categories. Convert it to one of those first."
        )
    return series if series.n_chunks() > 1 or series.has_nulls() else series.to_numpy()


def _days(series: pl.Series) -> pl.Series:
    """Dates as days since 1970, and spans or times of day as days."""
    if series.dtype == pl.Date:
        return series.to_physical()
    if isinstance(series.dtype, pl.Datetime):
        return series.dt.replace_time_zone(None).dt.epoch("us") / MICROSECONDS_A_DAY
    return series.cast(pl.Duration("us")).to_physical() / MICROSECONDS_A_DAY


def _codes(series: pl.Series, levels: int) -> Array:
    codes = series.to_physical().cast(pl.Int8 if levels < 128 else pl.Int32)
    return (codes.fill_null(MISSING) if codes.has_nulls() else codes).to_numpy()


def _text(name: str, series: pl.Series) -> Factor:
    distinct = series.unique().drop_nulls()
    if len(distinct) > MAX_LEVELS:
        levels = tuple(distinct.sort().to_list())
    else:
        levels = dictionary_order(distinct.to_list())
    codes = _codes(series.cast(pl.Enum(levels)), len(levels))
    return Factor(codes, levels, "text", Origin(name, codes))
