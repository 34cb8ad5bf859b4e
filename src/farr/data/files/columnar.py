"""Parquet and Arrow files. Polars reads them, and PyArrow what Polars would refuse or change."""

import base64
import json
import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import polars as pl

from farr.core.errors import FarrError
from farr.data.files.cells import without_codes
from farr.data.files.options import ReadOptions, named, no_rows, reading
from farr.data.memory import as_label, load_values
from farr.data.table import as_series

_OFFSET = r"[-+]\d\d:?\d\d"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class ColumnarFile:
    def __init__(self, path: Path, options: ReadOptions, is_parquet: bool) -> None:
        self.path, self.options, self.is_parquet = path, options, is_parquet
        # Factors saved by pandas or R, and whether each is ordered. In Parquet, only those that
        # are not text, which are stored as plain values.
        self.factors: dict[str, bool] = {}
        self.polars_reads_it = True
        with reading(path, ValueError):
            arrow_schema = self._open_parquet() if is_parquet else self._open_arrow()
            if self.polars_reads_it:
                self.schema = self._scan().collect_schema()
            else:
                self.schema = pl.DataFrame(with_offsets_as_utc(arrow_schema.empty_table())).schema
        if is_parquet:
            self.factors = {
                name: ordered
                for name, ordered in self.factors.items()
                if name in self.schema and self.schema[name] not in (pl.Categorical, pl.String)
            }
        for name in self.factors:
            self.schema[name] = pl.Categorical()
        # pandas stores an unnamed index as a column.
        self.names = [name for name in self.schema if not name.startswith("__index_level_")]

    def _open_parquet(self) -> Any:
        """PyArrow is slow to import, so it is asked only if the footer may name an offset."""
        with self.path.open("rb") as file:
            footer = pl.read_parquet_metadata(file)
        columns = json.loads(footer.get("pandas", "{}")).get("columns", [])
        self.factors = {
            column["field_name"]: column["metadata"]["ordered"]
            for column in columns
            if column["pandas_type"] == "categorical"
        }
        if not re.search(_OFFSET.encode(), base64.b64decode(footer.get("ARROW:schema", ""))):
            return None
        from pyarrow import parquet

        with reading_with_arrow(self.path):
            schema = parquet.read_schema(self.path)
        self.polars_reads_it = not any(_has_offset(field.type) for field in schema)
        return schema

    def _open_arrow(self) -> Any:
        from pyarrow import ipc

        with reading_with_arrow(self.path), self.path.open("rb") as file:
            start = file.read(6)
            self._is_stream = not start.startswith((b"ARROW1", b"FEA1"))
            file.seek(0)
            if start == b"ARROW1":
                schema = ipc.open_file(file).schema
            elif self._is_stream:
                schema = ipc.open_stream(file).schema
                file.seek(-len(_END_OF_STREAM), os.SEEK_END)
                if file.read() != _END_OF_STREAM:
                    raise FarrError(
                        f"{named(self.path)} is a truncated Arrow stream. Save it again."
                    )
            else:  # the first version of Feather
                schema = self._arrow_table(None).schema
        self.factors = foreign_factors(schema)
        self.polars_reads_it = start == b"ARROW1" and not any(_has_offset(f.type) for f in schema)
        return schema

    def _scan(self) -> pl.LazyFrame:
        return (pl.scan_parquet if self.is_parquet else pl.scan_ipc)(self.path, glob=False)

    def _arrow_table(self, names: list[str] | None) -> Any:
        from pyarrow import feather, ipc, parquet

        with reading_with_arrow(self.path):
            if self.is_parquet:
                with parquet.ParquetFile(self.path) as file:
                    return with_offsets_as_utc(file.read(columns=names))
            if not self._is_stream:
                return with_offsets_as_utc(feather.read_table(self.path, columns=names))
            with self.path.open("rb") as file:
                schema = ipc.open_stream(file).schema
                file.seek(0)
                places = [schema.get_field_index(name) for name in names or ()]
                options = ipc.IpcReadOptions(included_fields=places)
                return with_offsets_as_utc(ipc.open_stream(file, options=options).read_all())

    def height(self) -> int:
        if not self.polars_reads_it:
            return len(self._arrow_table(self.names[:1]))
        with reading(self.path):
            return int(self._scan().select(pl.len()).collect().item())

    def load(self, names: Sequence[str], rows: range | None = None) -> list[pl.Series]:
        with reading(self.path, ValueError):
            by_arrow = [
                n for n in names if self.schema[n] == pl.Categorical or not self.polars_reads_it
            ]
            loaded = self._from_arrow(by_arrow, rows) if by_arrow else {}
            # By position, because Polars reads some names as patterns.
            places = [self.schema.names().index(name) for name in names if name not in loaded]
            if places:
                query = self._scan() if rows is None else self._scan().slice(rows.start, len(rows))
                loaded |= query.select(pl.nth(places)).collect().to_dict()
        if names and not len(loaded[names[0]]):
            raise no_rows(self.path)
        missing = self.options.missing_words
        return [without_codes(loaded[name], missing) if missing else loaded[name] for name in names]

    def _from_arrow(self, names: list[str], rows: range | None) -> dict[str, pl.Series]:
        """Polars would forget the order of a factor's levels, and take 1, 2, 3 for numbers."""
        table = self._arrow_table(names)
        table = table if rows is None else table.slice(rows.start, len(rows))
        dictionaries = foreign_factors(table.schema)
        loaded = {name: as_series(name, load_values(name, table[name])) for name in dictionaries}
        loaded |= pl.DataFrame(table.drop_columns(list(dictionaries))).to_dict()
        return {
            name: as_categories(column)
            if name in self.factors and name not in dictionaries
            else column
            for name, column in loaded.items()
        }


def as_categories(column: pl.Series) -> pl.Series:
    """A factor that Parquet stores as plain values, without the order of its levels."""
    values = column.drop_nulls().unique().sort()
    levels = [as_label(value) or "" for value in values]
    kind = pl.Enum(list(dict.fromkeys(levels)))
    return column.replace_strict(values, levels, return_dtype=kind) if levels else column.cast(kind)


def foreign_factors(schema: Any) -> dict[str, bool]:
    """Those saved by pandas or R, and whether each is ordered. Polars marks its own."""
    return {
        field.name: field.type.ordered
        for field in schema
        if hasattr(field.type, "ordered") and not any(b"_PL_" in k for k in field.metadata or {})
    }


def _has_offset(kind: Any) -> bool:
    return bool(re.fullmatch(_OFFSET, getattr(kind, "tz", None) or ""))


def with_offsets_as_utc(table: Any) -> Any:
    """The same instants. Polars has named zones only, and refuses one such as +05:30."""
    import pyarrow

    for place, field in enumerate(table.schema):
        if _has_offset(field.type):
            in_utc = table.column(place).cast(pyarrow.timestamp(field.type.unit, "UTC"))
            table = table.set_column(place, field.name, in_utc)
    return table


def reading_with_arrow(path: Path) -> AbstractContextManager[None]:
    import pyarrow

    return reading(path, pyarrow.ArrowException, ValueError)
