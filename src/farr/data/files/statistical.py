"""Stata, SPSS and SAS files, with their labels."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from farr.data.files.cells import without_codes
from farr.data.files.options import ReadOptions, no_rows, not_decodable, reading
from farr.errors import FarrError

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_XPORT_RECORD = 80


class StatisticalFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        # The format does not record its number of rows, so only its length can show a loss.
        if path.suffix.lower() == ".xpt" and path.stat().st_size % _XPORT_RECORD:
            raise FarrError(f"{path} is truncated, or is not SAS transport. Download it again.")
        _, self._about = self._read(metadataonly=True)
        self.names = list(self._about.column_names)
        self.labels = {
            name: text for name, text in self._about.column_names_to_labels.items() if text
        }

    def _read(self, **settings: Any) -> tuple[pl.DataFrame, Any]:
        """The library reads user-missing and extended-missing codes as missing."""
        read = getattr(pyreadstat, _READERS[self.path.suffix.lower()])
        if self.options.encoding and self.path.suffix.lower() != ".por":
            settings["encoding"] = self.options.encoding
        faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
        with reading(self.path, *faults):
            try:
                frame, about = read(str(self.path), output_format="polars", **settings)
            except (UnicodeError, pyreadstat.ReadstatError) as error:
                if (
                    isinstance(error, UnicodeError)
                    or "encoding" in str(error)
                    or "character set" in str(error)
                ):
                    raise not_decodable(self.path, self.options.encoding) from None
                raise
        return frame, about

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        formats = set(filter(None, self._about.original_variable_types.values()))
        # The library knows only the commonest of Stata's ways to show a date.
        days = [form for form in formats if re.match(r"%-?t?d", form)]
        moments = [form for form in formats if re.match(r"%-?t[cC].*[DNYy]|%-?t[cC]$", form)]
        frame, _ = self._read(
            usecols=list(names), extra_date_formats=days, extra_datetime_formats=moments
        )
        frame = frame.with_columns(self._spans([n for n in names if frame[n].dtype == pl.Time]))
        if not len(frame):
            raise no_rows(self.path)
        if len(frame) < (self._about.number_rows or 0):
            raise FarrError(f"{self.path} is truncated after row {len(frame)}. Save it again.")
        return [self._column(frame[name]) for name in names]

    def _spans(self, names: list[str]) -> list[pl.Series]:
        """The library wraps a span of 25 hours round to 01:00, so take those from the numbers."""
        if not names or self.path.suffix.lower() == ".dta":
            return []
        seconds, _ = self._read(usecols=names, disable_datetime_conversion=True)
        long = (column for column in seconds if not column.is_between(0, 86_400, "left").all())
        return [(column * 1e6).cast(pl.Int64).cast(pl.Duration("us")) for column in long]

    def _column(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            column = column.str.strip_chars().str.normalize("NFC").replace("", None)
        elif column.dtype == pl.Null:
            column = column.cast(pl.Float64)
        column = without_codes(column, self.options.missing_words)
        labelled = _with_labels(column, self._about.variable_value_labels.get(column.name, {}))
        # Aliasing is judged by the precision that a column was stored in.
        single = self._about.readstat_variable_types.get(column.name) == "float"
        if labelled is None:
            return column.cast(pl.Float32) if single and column.dtype == pl.Float64 else column
        return without_codes(labelled, self.options.missing_words)


def _with_labels(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series | None:
    """Categories in code order. A measurement with a few labelled values stays a number."""
    codes = column.drop_nulls().unique().sort().to_list() if labels else []
    is_text = column.dtype == pl.String
    if not codes or not (is_text or all(code in labels for code in codes)):
        return None
    names = [labels.get(code, "").strip() or str(code).removesuffix(".0") for code in codes]
    return column.replace_strict(codes, names, return_dtype=pl.Enum(list(dict.fromkeys(names))))
