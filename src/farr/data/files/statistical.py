"""Stata, SPSS and SAS files, with their labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from farr.core.errors import FarrError
from farr.data.columns import Factor
from farr.data.files.cells import without_codes
from farr.data.files.options import ReadOptions, named, no_rows, not_decodable, reading
from farr.data.files.temporal_formats import Program, as_temporal
from farr.data.table import to_column
from farr.data.value_labels import with_value_labels

_READERS: dict[str, tuple[Program, str]] = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_XPORT_RECORD = 80


class StatisticalFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self._program, self._reader = _READERS[path.suffix.lower()]
        # The format does not record its number of rows, so only its length can show a loss.
        if path.suffix.lower() == ".xpt" and path.stat().st_size % _XPORT_RECORD:
            raise FarrError(
                f"{named(path)} is truncated, or is not SAS transport. Download it again."
            )
        _, self._metadata = self._read(metadataonly=True)
        self.names = list(self._metadata.column_names)
        self.labels = {
            name: text for name, text in self._metadata.column_names_to_labels.items() if text
        }

    def _read(self, **settings: Any) -> tuple[pl.DataFrame, Any]:
        """The library reads user-missing and extended-missing codes as missing."""
        read = getattr(pyreadstat, self._reader)
        if self.options.encoding and self.path.suffix.lower() != ".por":
            settings["encoding"] = self.options.encoding
        faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
        with reading(self.path, *faults):
            try:
                frame, metadata = read(str(self.path), output_format="polars", **settings)
            except (UnicodeError, pyreadstat.ReadstatError) as error:
                if (
                    isinstance(error, UnicodeError)
                    or "encoding" in str(error)
                    or "character set" in str(error)
                ):
                    raise not_decodable(self.path, self.options.encoding) from None
                raise
        return frame, metadata

    def load(self, names: Sequence[str]) -> list[pl.Series | Factor]:
        # The library knows few formats of dates, and drops what a format does not show.
        frame, _ = self._read(usecols=list(names), disable_datetime_conversion=True)
        if not len(frame):
            raise no_rows(self.path)
        if len(frame) < (self._metadata.number_rows or 0):
            raise FarrError(
                f"{named(self.path)} is truncated after row {len(frame)}. Save it again."
            )
        return [self._column(frame[name]) for name in names]

    def _column(self, column: pl.Series) -> pl.Series | Factor:
        if column.dtype == pl.String:
            column = column.str.strip_chars().str.normalize("NFC").replace("", None)
        elif column.dtype == pl.Null:
            column = column.cast(pl.Float64)
        column = without_codes(column, self.options.missing_words)
        labels = self._metadata.variable_value_labels.get(column.name, {})
        if (factor := self._with_labels(column, labels)) is not None:
            return factor
        display = self._metadata.original_variable_types.get(column.name)
        column = as_temporal(column, self._program, display)
        # Aliasing is judged by the precision that a column was stored in.
        single = self._metadata.readstat_variable_types.get(column.name) == "float"
        return column.cast(pl.Float32) if single and column.dtype == pl.Float64 else column

    def _with_labels(self, column: pl.Series, labels: Mapping[Any, str]) -> Factor | None:
        """Categories in code order. A measurement with a few labelled values stays a number."""
        codes = column.drop_nulls().unique().sort().to_list() if labels else []
        is_text = column.dtype == pl.String
        if not codes or not (is_text or all(code in labels for code in codes)):
            return None
        names = [labels.get(code, "").strip() or str(code).removesuffix(".0") for code in codes]
        levels = pl.Enum(list(dict.fromkeys(names)))
        labelled = column.replace_strict(codes, names, return_dtype=levels)
        factor = to_column(column.name, without_codes(labelled, self.options.missing_words))
        assert isinstance(factor, Factor)
        return with_value_labels(factor, zip(codes, names, strict=True))
