"""One column's summary within groups of rows, whatever the column holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from farr.classical.description import FIGURES, Kind, Summary
from farr.classical.samples import moments
from farr.data.columns import MISSING, Array, Factor, Floats, code_type
from farr.data.quantiles import quantiles
from farr.data.suspects import check_categories, stray_text
from farr.data.table import Loaded, as_series, to_column
from farr.errors import FarrError, Note, count

MOST_LEVELS = 15
COMMONEST = 5
_MANY_ROWS = 30
_HIGHEST_CODE = 9
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"


@dataclass(frozen=True, eq=False)
class Groups:
    labels: list[str]
    sizes: Array
    rows: Array | None  # the rows that are used, group after group; None for all as they stand

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self.sizes)[:-1]

    def pooled(self) -> "Groups":
        return Groups([""], self.sizes.sum(keepdims=True), self.rows)

    def used(self, values: Array) -> Array:
        return values if self.rows is None else values.take(self.rows)

    def split(self, values: Array) -> list[Array]:
        return np.split(self.used(values), self._starts)


def summarise(
    name: str, loaded: Loaded, groups: Groups, most_levels: int = MOST_LEVELS
) -> tuple[Summary, list[Note]]:
    loaded = _with_dates(loaded)
    try:
        column = to_column(name, loaded)
    except FarrError:
        return _unread(name, as_series(name, loaded), groups)
    if isinstance(column, Factor):
        return _categories(name, column, groups, most_levels)
    return _measurement(name, _kind(loaded), column, groups)


def looks_coded(summary: Summary, loaded: Loaded) -> bool:
    """Whether many rows hold whole numbers in a narrow range, as coded categories do."""
    if summary.kind != "number" or summary.figures is None or summary.counts.sum() < _MANY_ROWS:
        return False
    low, high = np.nanmin(summary.figures[:, 2]), np.nanmax(summary.figures[:, -1])
    if not 0 <= low < high <= _HIGHEST_CODE:
        return False
    values = np.asarray(to_column(summary.name, loaded))
    return values.dtype.kind != "f" or not (values > np.floor(values)).any()


def _with_dates(loaded: Loaded) -> Loaded:
    """Text files hold dates as text. Only year-month-day is safe to read without being told."""
    if not (isinstance(loaded, pl.Series) and loaded.dtype == pl.String):
        return loaded
    known = loaded.drop_nulls()
    if not len(known) or not all(s.str.contains(_ISO_DATE).all() for s in (known[:1], known)):
        return loaded
    try:
        dates = loaded.str.to_datetime(time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return loaded
    return dates if dates.null_count() == loaded.null_count() else loaded


def _kind(loaded: Loaded) -> Kind:
    if not (isinstance(loaded, pl.Series) and loaded.dtype.is_temporal()):
        return "number"
    return "time" if loaded.dtype == pl.Time else "span" if loaded.dtype == pl.Duration else "date"


def _measurement(
    name: str, kind: Kind, column: Array, groups: Groups
) -> tuple[Summary, list[Note]]:
    parts = [_known(part) for part in groups.split(column)]
    sizes = np.array([len(part) for part in parts])
    figures = np.array([_figures(part) for part in parts])
    notes = []
    if np.isinf(figures).any() and (infinite := sum(int(np.isinf(p).sum()) for p in parts)):
        remedy = "Correct them, or leave their rows out with subset."
        notes.append(Note(f"{name} has {count(infinite, 'infinite value')}. {remedy}"))
    return Summary(name, kind, sizes[:, None], groups.sizes - sizes, (), figures), notes


def _known(values: Array) -> Array:
    if values.dtype.kind != "f" or not (gaps := np.isnan(values)).any():
        return values
    return np.asarray(values[~gaps])


def _figures(values: Array) -> Floats:
    if not len(values):
        return np.full(len(FIGURES), np.nan)
    with np.errstate(all="ignore"):  # infinite values get a note
        five = quantiles(values, [0, 0.25, 0.5, 0.75, 1])
        # About the median, constant data has a spread of exactly zero.
        found = moments(values, origin=five[2] if np.isfinite(five[2]) else 0.0)
        return np.concatenate([found.mean, np.sqrt(found.variance), five])


def _categories(
    name: str, column: Factor, groups: Groups, most_levels: int
) -> tuple[Summary, list[Note]]:
    notes = _suspicions(column)
    codes, levels = column.codes, list(column.levels)
    if len(levels) > most_levels:
        totals = Factor(groups.used(codes), column.levels).counts()
        found = int(np.count_nonzero(totals))
        kept = np.flatnonzero(totals)
        if found > most_levels:
            commonest = np.argsort(-totals, kind="stable")[:COMMONEST]
            kept = commonest[totals[commonest] > 1]  # an identifier has no commonest values
        rest = f"({found - len(kept)} {'other' if len(kept) else 'different'} values)"
        levels = [levels[i] for i in kept] + [rest] * (found > len(kept))
        places = np.full(len(totals), len(kept))
        places[kept] = range(len(kept))
        codes = column.lookup(places, MISSING, code_type(len(levels)))
    return _tallied(name, codes, levels or ["(no values)"], groups), notes


def _tallied(name: str, codes: Array, levels: list[str], groups: Groups) -> Summary:
    parts = groups.split(np.subtract(codes, MISSING, dtype=np.intp))
    table = np.array([np.bincount(part, minlength=len(levels) + 1) for part in parts])
    return Summary(name, "category", table[:, 1:], table[:, 0], levels)


def _suspicions(column: Factor) -> list[Note]:
    """What would stop a model is only a note here."""
    if message := stray_text(column):
        return [Note(message)]
    try:
        check_categories(column)
    except FarrError as error:
        return [Note(str(error))]
    return []


def _unread(name: str, series: pl.Series, groups: Groups) -> tuple[Summary, list[Note]]:
    kind = series.dtype.base_type()
    codes = np.where(series.is_null().to_numpy(), MISSING, 0)
    text = f"{name} holds values of type {kind}, not numbers or categories, so it is only counted."
    return _tallied(name, codes, [f"({kind} values)"], groups), [Note(text, warns=False)]
