"""Parquet and Arrow files as parts, which are cheap enough to read again at every pass."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from farr.core.tuning import tuning
from farr.data.columns import MISSING
from farr.data.files.cells import without_codes
from farr.data.files.columnar import (
    ColumnarFile,
    as_categories,
    foreign_factors,
    reading_with_arrow,
    with_offsets_as_utc,
)
from farr.data.files.options import ReadOptions, Stamp
from farr.data.memory import load_values
from farr.data.streams.pieces import (
    TEXT_TYPES,
    Coded,
    HeldPiece,
    Piece,
    PieceContents,
    PieceSummary,
    Raw,
    as_raw,
    constant,
)
from farr.data.streams.scratch import Scratch


@lru_cache(maxsize=32)
def _footer(stamp: Stamp) -> Any:
    from pyarrow import parquet

    return parquet.read_metadata(stamp.path)


@dataclass(frozen=True, eq=False)
class ColumnarPart:
    stamp: Stamp
    file: ColumnarFile
    rows: range
    groups: Sequence[int] | None  # the row groups, unless the rows are a slice
    given: Mapping[str, str | None]  # by the names of folders
    contents: PieceContents = PieceContents(0, {})  # noqa: RUF009
    spelling: Mapping[str, str] = field(default_factory=dict)  # of names that differ in case
    is_text = False

    def prepare(
        self, names: Sequence[str], verbatim: Collection[str], scratch: Scratch | None
    ) -> Piece:
        """With `scratch`, the data is small and is held. Otherwise only its text is read now."""
        if scratch is not None:
            return HeldPiece.of(
                dict(zip(names, self.read(names), strict=True)), len(self.rows), None
            )
        texts = self.texts(names)
        seen = dict(
            zip(texts, map(PieceSummary.of, self.read(texts) if texts else []), strict=True)
        )
        seen |= {name: self._from_footer(name) for name in names if name not in seen}
        return replace(self, contents=PieceContents(len(self.rows), seen))

    def texts(self, names: Sequence[str]) -> list[str]:
        spelt = {name: self.spelling.get(name, name) for name in names}
        return [
            name
            for name, key in spelt.items()
            if key in self.given or self.file.schema[key] in TEXT_TYPES
        ]

    def _from_footer(self, name: str) -> PieceSummary:
        name = self.spelling.get(name, name)
        kind = self.file.schema[name]
        if not self.file.is_parquet or (place := _places(self.stamp).get(name)) is None:
            return PieceSummary(kind)
        footer = _footer(self.stamp)
        groups = [footer.row_group(i) for i in self.groups or range(footer.num_row_groups)]
        figures = [group.column(place).statistics for group in groups]
        if any(stats is None for stats in figures):
            return PieceSummary(kind)
        if all(stats.null_count == g.num_rows for stats, g in zip(figures, groups, strict=True)):
            return PieceSummary(pl.Null())  # pandas calls any empty column numbers
        is_plain = kind.is_integer() and not self.file.options.missing_words
        if not (self.groups and is_plain and all(stats.has_min_max for stats in figures)):
            return PieceSummary(kind)
        return PieceSummary(
            kind, (min(stats.min for stats in figures), max(stats.max for stats in figures))
        )

    def read(self, names: Sequence[str]) -> list[Raw]:
        names = [self.spelling.get(name, name) for name in names]
        stored = [name for name in names if name not in self.given]
        try:
            with reading_with_arrow(self.stamp.path):
                columns = self._slice(stored) if self.groups is None else self._row_groups(stored)
        finally:  # a file that has changed is not damaged, whatever the library says
            self.stamp.check()
        found = dict(zip(stored, columns, strict=True))
        return [found[n] if n in found else constant(self.given[n], len(self.rows)) for n in names]

    def _slice(self, names: Sequence[str]) -> list[Raw]:
        return [as_raw(column) for column in self.file.load(names, self.rows)]

    def _row_groups(self, names: Sequence[str]) -> list[Raw]:
        from pyarrow import parquet

        footer = _footer(self.stamp)
        texts = [name for name in self.texts(names) if self._decodes_to_dictionary(name)]
        with parquet.ParquetFile(
            self.stamp.path, metadata=footer, read_dictionary=texts, pre_buffer=False
        ) as file:
            table = file.read_row_groups(self.groups, names, use_threads=False)
        if not self.file.polars_reads_it:
            table = with_offsets_as_utc(table)
        return [self._raw(name, table.column(name)) for name in names]

    def _decodes_to_dictionary(self, name: str) -> bool:
        """PyArrow cannot read delta-encoded text as a dictionary."""
        footer, place = _footer(self.stamp), _places(self.stamp)[name]
        chunks = (footer.row_group(group).column(place) for group in self.groups or ())
        return not any(e.startswith("DELTA") for chunk in chunks for e in chunk.encodings)

    def _raw(self, name: str, column: Any) -> Raw:
        kind, missing = self.file.schema[name], self.file.options.missing_words
        if kind in TEXT_TYPES and hasattr(column.type, "index_type"):
            return self._coded(name, column.combine_chunks())
        is_plain = kind.is_integer() or kind in (pl.Float64, pl.Float32)
        if is_plain and column.num_chunks == 1 and not (column.null_count or missing):
            return np.from_dlpack(column.chunk(0))
        loaded: Any = load_values(name, column)
        if isinstance(loaded, pl.Series):
            loaded = without_codes(loaded.alias(name), missing)
        if name in self.file.factors:
            loaded = as_categories(pl.Series(name, loaded))
        return as_raw(loaded)

    def _coded(self, name: str, array: Any) -> Coded:
        kind, values = self.file.schema[name], pl.Series(array.dictionary).cast(pl.String)
        codes = pl.Series(array.indices).cast(pl.Int32).fill_null(MISSING).to_numpy()
        if isinstance(kind, pl.Enum):
            places = values.cast(kind).to_physical().to_numpy().astype(np.int64)
            return Coded(kind.categories, np.append(places, MISSING).take(codes), True)
        if name not in _factors(self.stamp):
            return Coded(values, codes)
        return Coded(values, codes, True, _factors(self.stamp)[name])


@lru_cache(maxsize=32)
def _places(stamp: Stamp) -> dict[str, int]:
    schema = _footer(stamp).schema
    return {schema.column(place).path: place for place in range(len(schema))}


@lru_cache(maxsize=32)
def _factors(stamp: Stamp) -> dict[str, bool]:
    return foreign_factors(_footer(stamp).schema.to_arrow_schema())


def columnar_parts(
    stamp: Stamp, options: ReadOptions, is_parquet: bool, given: Mapping[str, str | None]
) -> list[ColumnarPart]:
    """A file with no rows still gives one part, so that its columns are checked."""
    file = ColumnarFile(stamp.path, options, is_parquet)
    given = {name: text for name, text in given.items() if name not in file.names}
    with reading_with_arrow(stamp.path):
        if is_parquet:
            footer = _footer(stamp)
            sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
            stretches = list(_stretches(sizes))
        else:  # only Polars can read a slice without the rest
            height = file.height()
            size = 4 * tuning.piece_rows if file.polars_reads_it else max(height, 1)
            stretches = list(_slices(range(height), size))
    return [
        ColumnarPart(stamp, file, *stretch, given) for stretch in stretches or [(range(0), None)]
    ]


def _slices(rows: range, size: int) -> Iterator[tuple[range, None]]:
    return ((rows[first : first + size], None) for first in range(0, len(rows), size))


def _stretches(sizes: Sequence[int]) -> Iterator[tuple[range, list[int] | None]]:
    rows, groups = range(0), list[int]()
    for group, size in enumerate(sizes):
        if groups and len(rows) + size > tuning.piece_rows:
            yield rows, groups
            rows, groups = range(rows.stop, rows.stop), []
        if size > tuning.longest_piece_rows:
            yield from _slices(range(rows.stop, rows.stop + size), tuning.longest_piece_rows)
            rows = range(rows.stop + size, rows.stop + size)
        elif size:
            rows, groups = range(rows.start, rows.stop + size), [*groups, group]
    if groups:
        yield rows, groups
