"""The columns that a question needs, handed out whole or as batches of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import count, takewhile
from math import isqrt
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing
from farr.core.forks import check_not_forked
from farr.core.threads import in_order
from farr.data.columns import (
    GLANCE_ROWS,
    LOGICAL_LEVELS,
    MAX_LEVELS,
    MISSING,
    Array,
    Column,
    Factor,
    Origin,
    dictionary_order,
    text_factor,
)
from farr.data.times import column_days

V = TypeVar("V")

PILOT_ROWS = 3000
COPIED_ROWS = 2**16  # up to here, copying a column costs too little to notice
FINGERPRINT_ROWS = 256
_PLAIN = frozenset({pl.Float64, pl.Int64})
LISTED_ROWS = 400  # up to here, text is coded soonest as a Python list
FILLED_ROWS = 2000  # up to here, Polars' own filling of nulls is the quicker
TEXTS_SEEN = 96  # spread over a longer column, for a first list of its levels
TEXT_BLOCK_ROWS = 2**17  # for each thread to code
FEW_LEVELS = 6
SHORT_TEXT = 12  # Polars keeps text of up to this many bytes in the column itself
# Numbers written with 15 digits, as R and Excel write them, are this exact and no more.
DOUBLE_PRECISION = 2.0**-47
SINGLE_PRECISION = 2.0**-23


class Streamed(ABC):
    """A column that stays on disk or on a cluster. Indexing it reads just those rows."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice | Array) -> pl.Series | Column: ...

    @abstractmethod
    def whole(self) -> pl.Series | Column: ...

    @abstractmethod
    def mapped(self, function: Callable[["Loaded"], "Loaded"]) -> "Streamed":
        """Still streamed, after a function that takes each value alone and keeps its type."""

    @abstractmethod
    def table_of(self, columns: Mapping[str, "Loaded"], height: int) -> "Table": ...


# A column as a source gives it. What is already in NumPy skips Polars.
Loaded: TypeAlias = pl.Series | Column | Streamed


class OnDemand(dict[str, V]):
    """Values by name, of which some are made afresh each time they are asked for.

    A copy that is used and dropped before the next is made never leaves the processor's cache.
    """

    def __init__(self, ready: Mapping[str, V], make: Callable[[str], V]) -> None:
        super().__init__(ready)
        self._make = make

    def __missing__(self, name: str) -> V:
        return self._make(name)


class Batch(NamedTuple):
    """Some rows of a table. `positions` are their places in it, from 0."""

    columns: OnDemand[Column]
    positions: range | Array


class Table:
    """Columns of one height. A column's levels are the same in every batch."""

    is_streamed = False
    _first_fingerprints: dict[str, bytes] | None = None

    def __init__(
        self, columns: Mapping[str, Loaded], height: int, positions: range | None = None
    ) -> None:
        """`positions` are its rows' places in a larger table, if it is a piece of one."""
        check_not_forked()
        self.height, self.names = height, list(columns)
        self.positions = range(height) if positions is None else positions
        self.single: set[str] = set()
        self.dates: set[str] = set()
        self._viewable: dict[str, Column] = {}
        # Numbers in chunks or with nulls would need a whole copy, so they are cut block by block.
        in_polars: dict[str, pl.Series] = {}
        for name, column in columns.items():
            # Polars builds an Enum's type anew each time that it is asked for.
            kind = column.dtype if isinstance(column, pl.Series) else None
            if _is_single(column, kind):
                self.single.add(name)
            elif type(kind) in (pl.Date, pl.Datetime):
                self.dates.add(name)
            if isinstance(stored := _stored(name, column, kind), pl.Series):
                in_polars[name] = stored
            else:
                self._viewable[name] = stored
        self._frame = pl.DataFrame(in_polars) if in_polars else None

    @cached_property
    def no_rows(self) -> OnDemand[Column]:
        """Enough to show each column's type and levels."""
        return self.batch(range(0)).columns

    def categories(self, name: str) -> Factor | None:
        """A column's levels and origin, with or without its rows. None for numbers."""
        column = self.no_rows[name] if self.is_streamed else self._viewable.get(name)
        return column if isinstance(column, Factor) else None

    def _fingerprints(self) -> dict[str, bytes]:
        """Evenly spaced values of each column of numbers."""
        step = self.height // FINGERPRINT_ROWS
        columns = self._viewable.items()
        return {n: c[::step].tobytes() for n, c in columns if isinstance(c, np.ndarray)}

    def require_unedited(self) -> None:
        """A long column is not copied, and may share its memory with the user's NumPy array."""
        if self.height <= COPIED_ROWS:
            return
        found = self._fingerprints()
        if self._first_fingerprints is None:
            self._first_fingerprints = found
        elif edited := [name for name in found if found[name] != self._first_fingerprints[name]]:
            raise FarrError(
                f"The array behind {listing(edited)} has been edited since it was first used. "
                "Fit the model again, or build the frame from a copy of the array."
            )

    def batch(self, positions: range) -> Batch:
        if self._frame is None and positions == self.positions:
            return Batch(OnDemand(self._viewable, self._viewable.__getitem__), positions)
        first = max(0, positions.start - self.positions.start) // self.positions.step
        step = max(1, positions.step // self.positions.step)
        stop = first + step * (len(positions) - 1) + 1 if positions else first
        rows = slice(first, stop, step)
        columns = {name: column[rows] for name, column in self._viewable.items()}
        if self._frame is None:
            return Batch(OnDemand(columns, columns.__getitem__), positions)
        if step == 1:
            part = self._frame.slice(first, len(positions))
        else:
            part = self._frame[np.arange(rows.start, rows.stop, rows.step)]
        return Batch(OnDemand(columns, partial(_to_numpy, part)), positions)

    def __getitem__(self, name: str) -> Column:
        if self._frame is None or name in self._viewable:
            return self._viewable[name]
        return _to_numpy(self._frame, name)

    def loaded(self, name: str) -> Loaded:
        """A column in the form that costs nothing to hand on."""
        return self[name]

    def take(self, name: str, rows: Array) -> Column:
        if self._frame is None or name in self._viewable:
            return self[name][rows]
        return to_numbers(self._frame.get_column(name).gather(rows))

    def pilot(self, size: int) -> Batch:
        """About so many rows from all over the table, since files are often sorted."""
        return self.batch(self.positions[:: max(1, self.height // size)])

    def known_values(self, name: str, size: int) -> Column | None:
        """A column's distinct values, if they are known without a pass, from `size` rows."""
        return None

    def thinning(self, step: int) -> int:
        """The step that is taken when every so many rows are asked for."""
        return step

    def map(
        self,
        function: Callable[["Table"], list[V]],
        names: Collection[str],
        step: int = 1,
        merge: Callable[[V, V], V] | None = None,
    ) -> Iterator[V]:
        """What `function` finds in each piece, of which a table in memory has one."""
        return iter(function(self))

    def all_finite(self, names: Sequence[str]) -> bool:
        """A quick test of whole numeric columns: a sum is finite only if every value is."""
        sums = [np.sum(np.asarray(self._viewable[n])) for n in names if n in self._viewable]
        if self._frame is not None:
            columns = [self._frame.get_column(n) for n in names if n not in self._viewable]
            if any(column.has_nulls() for column in columns):
                return False
            sums += in_order(pl.Series.sum, columns)
        return bool(np.isfinite(sums).all())

    def precision(self, name: str) -> float:
        """The relative error that storage alone may have put into a column's numbers."""
        if name in self.single:
            values = np.asarray(
                self.pilot(GLANCE_ROWS).columns[name] if self.is_streamed else self[name]
            )
            if (np.abs(values - np.rint(values)) > 0).any():
                return SINGLE_PRECISION
        return DOUBLE_PRECISION


def _to_numpy(frame: pl.DataFrame, name: str) -> Column:
    return to_numbers(frame.get_column(name))


def _is_single(column: Loaded, kind: pl.DataType | None) -> bool:
    return (
        column.dtype == np.float32 if isinstance(column, np.ndarray) else type(kind) is pl.Float32
    )


def prime_from(least: int) -> int:
    """A step that keeps clear of the cycles in a file, such as four visits for each person."""
    return next(n for n in count(max(least, 1)) if all(n % d for d in range(2, isqrt(n) + 1)))


def table_of(columns: Mapping[str, Loaded], height: int) -> Table:
    streamed = next((c for c in columns.values() if isinstance(c, Streamed)), None)
    return Table(columns, height) if streamed is None else streamed.table_of(columns, height)


def joined(parts: Sequence[Any]) -> Any:
    """Stretches of one column, end to end."""
    if isinstance(parts[0], Factor):
        return replace(parts[0], codes=np.concatenate([part.codes for part in parts]))
    parts = [part for part in parts if len(part)] or parts[:1]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    frames = [pl.Series("", part).to_frame() for part in parts]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def to_column(name: str, loaded: Loaded) -> Column:
    stored = _stored(name, loaded)
    return to_numbers(stored) if isinstance(stored, pl.Series) else stored


def nan_as_null(series: pl.Series) -> pl.Series:
    return series.fill_nan(None) if series.dtype.is_float() else series


def as_series(name: str, loaded: Loaded) -> pl.Series:
    loaded = loaded.whole() if isinstance(loaded, Streamed) else loaded
    if not isinstance(loaded, Factor):
        return pl.Series(name, loaded)
    if loaded.kind == "logical":
        return pl.Series(name, [False, True, None]).gather(loaded.codes)
    kind = pl.String if loaded.kind == "text" else pl.Enum(loaded.levels)
    # MISSING, being -1, picks the null at the end.
    return pl.Series(name, [*loaded.levels, None], kind).gather(loaded.codes)


def _stored(name: str, series: Loaded, kind: pl.DataType | None = None) -> pl.Series | Column:
    if not isinstance(series, pl.Series):
        return _stored(name, series.whole()) if isinstance(series, Streamed) else series
    kind = series.dtype if kind is None else kind
    if type(kind) in _PLAIN:
        return series if series.n_chunks() > 1 or series.has_nulls() else series.to_numpy()
    if type(kind) is pl.String:
        return _text(name, series)
    if kind == pl.Categorical:
        return _text(name, series.cast(pl.String))
    if isinstance(kind, pl.Enum):
        levels = tuple(kind.categories.to_list())
        codes = _codes(series, len(levels))
        return Factor(codes, levels, "factor", Origin(name, codes))
    if kind == pl.Boolean:
        return Factor(_codes(series, 2), LOGICAL_LEVELS, "logical")
    if kind.is_temporal():
        series = column_days(series)
    elif kind in (pl.Null, pl.Decimal, pl.Int128, pl.UInt128, pl.Float16):
        series = series.cast(pl.Float64)
    elif not kind.is_numeric():
        raise FarrError(
            f"The column {name} holds values of type {kind}, which are neither numbers nor "
            "categories. Convert it to one of those first."
        )
    return series if series.n_chunks() > 1 or series.has_nulls() else series.to_numpy()


def _code_kind(levels: int) -> type[pl.DataType]:
    return pl.Int8 if levels < 128 else pl.Int32


def _codes(series: pl.Series, levels: int) -> Array:
    return _filled(series.to_physical().cast(_code_kind(levels)), MISSING).to_numpy()


def to_numbers(series: pl.Series) -> Array:
    """With NaN for null. Left to itself, Polars would fill them in one value at a time."""
    if not series.has_nulls() or (len(series) <= FILLED_ROWS and type(series.dtype) in _PLAIN):
        return series.to_numpy()
    floats = series if series.dtype.is_float() else series.cast(pl.Float64)
    return _filled(floats, np.nan).to_numpy()


def _filled(series: pl.Series, value: float) -> pl.Series:
    """As `fill_null`, which starts a query. Polars takes NaN to equal itself."""
    if not series.has_nulls():
        return series
    return series.zip_with(series == series, _constant(value, type(series.dtype)))


@lru_cache(maxsize=256)
def _constant(value: float | str, kind: type[pl.DataType]) -> pl.Series:
    return pl.Series([value], dtype=kind)


def _text(name: str, series: pl.Series) -> Factor:
    if len(series) <= LISTED_ROWS:
        factor = text_factor(series.to_list())
        codes, levels = factor.codes, factor.levels
    else:
        codes, levels = _codes_and_levels(series)
    # Blank text sorts first, and is missing here as it is in a file.
    if levels and not levels[0].strip():
        blanks = sum(1 for _ in takewhile(lambda level: not level.strip(), levels))
        codes, levels = np.maximum(codes - blanks, MISSING), levels[blanks:]
    return Factor(codes, levels, "text", Origin(name, codes))


def _codes_and_levels(series: pl.Series) -> tuple[Array, tuple[str, ...]]:
    """Some rows usually show every level, which spares a search through all of them."""
    if len(series) <= COPIED_ROWS:
        seen = series[_spaced_rows(len(series), TEXTS_SEEN)]
    else:
        seen = series[_spaced_rows(len(series), GLANCE_ROWS)].unique()
    levels = dictionary_order(set(seen.to_list()))
    codes = _places(series, levels)
    if np.count_nonzero(uncoded := codes == MISSING) == series.null_count():
        return codes, levels
    rest, first_levels = series.filter(uncoded), pl.Series([*levels, None], dtype=pl.String)
    every = pl.concat([first_levels, rest.unique()]).drop_nulls()
    levels = tuple(every.sort()) if len(every) > MAX_LEVELS else dictionary_order(every.to_list())
    # Only the rows of the levels that were not seen are coded again. MISSING picks the null.
    codes = _places(first_levels, levels).take(codes, mode="wrap")
    codes[uncoded] = _places(rest, levels)
    return codes, levels


@lru_cache(maxsize=16)
def _spaced_rows(height: int, size: int) -> pl.Series:
    """The positions of about so many rows from all over a table, since files are often sorted."""
    return pl.Series(np.arange(0, height, prime_from(height // size)), dtype=pl.get_index_type())


def _places(series: pl.Series, levels: Sequence[str]) -> Array:
    """Each text's place among the levels. A few short ones are quicker compared than hashed."""
    if len(series) > (size := max(TEXT_BLOCK_ROWS, 256 * len(levels))):
        blocks = [series.slice(first, size) for first in range(0, len(series), size)]
        return np.concatenate(list(in_order(partial(_places, levels=levels), blocks)))
    if not 0 < len(levels) <= FEW_LEVELS or max(map(len, levels)) > SHORT_TEXT:
        return _codes(series.cast(pl.Enum(levels), strict=False), len(levels))
    codes = _constant(MISSING, pl.Int8)
    for code, level in enumerate(levels):
        codes = _constant(code, pl.Int8).zip_with(series == _constant(level, pl.String), codes)
    return codes.to_numpy()
