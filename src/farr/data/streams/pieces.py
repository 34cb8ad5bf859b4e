"""A piece is some rows of some columns, as one part of the data stores them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing
from farr.data.columns import MISSING, Array, Factor, ValueLabels, code_type
from farr.data.files.cells import Conventions
from farr.data.files.options import Stamp
from farr.data.sources import folded
from farr.data.streams.scratch import Scratch, Spilled

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


class Coded(NamedTuple):
    """Text, as places among the piece's own values."""

    values: pl.Series
    codes: Any  # an array, perhaps kept in scratch space
    declared: bool = False  # the values are categories, in their own order
    ordered: bool | None = None
    value_labels: ValueLabels = ()


Raw: TypeAlias = Array | pl.Series | Coded


def as_raw(column: Array | pl.Series | Factor) -> Raw:
    if isinstance(column, Factor):
        values, origin = pl.Series(column.levels, dtype=pl.String), column.origin
        ordered = origin.ordered if origin else None
        return Coded(values, column.codes, column.kind != "text", ordered, column.value_labels)
    if not isinstance(column, pl.Series) or column.dtype not in TEXT_TYPES:
        return column
    is_declared = isinstance(kind := column.dtype, pl.Enum)
    if not isinstance(kind, pl.Enum):
        kind = pl.Enum(column.cast(pl.String).drop_nulls().unique(maintain_order=True))
        column = column.cast(pl.String).cast(kind)
    codes = column.to_physical().cast(pl.Int64).fill_null(MISSING).to_numpy()
    return Coded(kind.categories, codes.astype(code_type(len(kind.categories))), is_declared)


class PieceSummary(NamedTuple):
    """What a piece shows of one column."""

    dtype: pl.DataType  # String for any text, and Null if there are no values
    ends: tuple[int, int] | None = None  # of whole numbers, where known
    value_counts: pl.DataFrame | None = None  # of text: each value, its count and its first row
    declared: bool = False
    ordered: bool | None = None
    value_labels: ValueLabels = ()
    total: tuple[float, float] | None = None  # the sum of the numbers, and the last of them

    @classmethod
    def of(cls, raw: Raw) -> "PieceSummary":
        if isinstance(raw, Coded):
            size, places = len(raw.values) + 1, np.add(raw.codes, 1, dtype=np.intp)
            first = np.zeros(size, np.int64)
            first[places[::-1]] = np.arange(len(places))[::-1]
            figures = {"count": np.bincount(places, minlength=size)[1:], "first": first[1:]}
            value_counts = pl.DataFrame({"value": raw.values, **figures})
            return cls(pl.String(), None, value_counts, raw.declared, raw.ordered, raw.value_labels)
        column: Any = pl.Series(raw)
        if column.null_count() == len(column):
            return cls(pl.Null())
        ends = (column.min(), column.max()) if column.dtype.is_integer() else None
        total = (column.cast(float).sum(), column[-1] or 0) if column.dtype.is_numeric() else None
        return cls(column.dtype, ends, total=total)


class PieceContents(NamedTuple):
    height: int
    columns: Mapping[str, PieceSummary]
    warnings: Sequence[str] = ()
    conventions: Conventions | None = None  # of its file, if that is text


class Piece(Protocol):
    @property
    def contents(self) -> PieceContents: ...

    def read(self, names: Sequence[str]) -> list[Raw]: ...


class DataPart(Protocol):
    """What one piece is made from: a file, or a stretch of one."""

    @property
    def stamp(self) -> Stamp | None: ...

    @property
    def is_text(self) -> bool:
        """Whether its columns have no types but those that their values suggest."""

    def prepare(
        self, names: Sequence[str], verbatim: Collection[str], scratch: Scratch | None
    ) -> Piece:
        """Text in the columns `verbatim` stays text. Parsed data goes into `scratch`, if any."""


class CompactColumn(NamedTuple):
    """A column in its narrowest type, with a mask of its nulls, to be kept in scratch space."""

    dtype: pl.DataType
    values: Array | Spilled
    gaps: Array | Spilled | None

    @classmethod
    def of(cls, column: pl.Series, scratch: Scratch) -> "CompactColumn":
        gaps = scratch.keep(column.is_null().to_numpy()) if column.has_nulls() else None
        plain = column.to_physical()
        plain = plain if gaps is None else plain.fill_null(strategy="zero")
        values = (plain.shrink_dtype() if plain.dtype.is_integer() else plain).to_numpy()
        return cls(column.dtype, scratch.keep(values), gaps)

    def fetch(self) -> Array | pl.Series:
        values = _fetched(self.values)
        if self.gaps is None and self.dtype.is_numeric():
            return values
        column = pl.Series(values).cast(self.dtype)
        return column if self.gaps is None else column.set(pl.Series(_fetched(self.gaps)), None)


def _fetched(values: Array | Spilled) -> Array:
    return values.fetch() if isinstance(values, Spilled) else values


@dataclass(frozen=True, eq=False)
class HeldPiece:
    """A piece that was read once and for all."""

    contents: PieceContents
    columns: Mapping[str, Raw | CompactColumn]

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Raw],
        height: int,
        scratch: Scratch | None,
        warnings: Sequence[str] = (),
        conventions: Conventions | None = None,
    ) -> "HeldPiece":
        def kept(raw: Raw) -> Raw | CompactColumn:
            if scratch is None:
                return raw
            if isinstance(raw, Coded):
                return raw._replace(codes=scratch.keep(raw.codes))
            column = pl.Series(raw)
            kind = column.dtype
            is_plain = kind.is_float() or kind.is_integer() or kind.is_temporal()
            return CompactColumn.of(column, scratch) if is_plain or kind == pl.Boolean else raw

        seen = {name: PieceSummary.of(raw) for name, raw in columns.items()}
        contents = PieceContents(height, seen, warnings, conventions)
        return cls(contents, {name: kept(raw) for name, raw in columns.items()})

    def read(self, names: Sequence[str]) -> list[Raw]:
        def restored(kept: Raw | CompactColumn) -> Raw:
            if isinstance(kept, Coded):
                return kept._replace(codes=_fetched(kept.codes))
            return kept.fetch() if isinstance(kept, CompactColumn) else kept

        return [restored(self.columns[name]) for name in names]

    def __sizeof__(self) -> int:
        """Dask goes by this in deciding what to move to its workers' disks."""
        return 8 * self.contents.height * len(self.columns)


def constant(text: str | None, height: int) -> Coded:
    """A column that a folder's name gives."""
    values = pl.Series([] if text is None else [text], dtype=pl.String)
    return Coded(values, np.full(height, MISSING if text is None else 0, np.int8))


def match_names(path: Path, found: Sequence[str], expected: Sequence[str]) -> dict[str, str]:
    """How a part spells those of the `expected` columns that it has in another letter case."""
    lacking = [name for name in expected if name not in found]
    extra = [name for name in found if name not in expected]
    spelling = {}
    for name in list(lacking):
        alike = [other for other in extra if folded(other) == folded(name)]
        if len(alike) == 1:
            spelling[name] = alike[0]
            lacking.remove(name)
            extra.remove(alike[0])
    if lacking or extra:
        differences = (("lacks", lacking), ("also has", extra))
        faults = [f"{verb} {listing(names)}" for verb, names in differences if names]
        raise FarrError(
            f"{path} has other columns than the first part: it {' and '.join(faults)}. Give every "
            "part the same columns, or move this one out."
        )
    return spelling
