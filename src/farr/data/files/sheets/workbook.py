"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from farr.core.errors import FarrError, listing, suggestion, warn
from farr.core.messages import Message, Offers, Option
from farr.data.files.layout.grid import NUMBER, Grid
from farr.data.files.layout.merged import column_number, merged_cells
from farr.data.files.options import ReadOptions, named, reading
from farr.data.files.text import too_large, unpacking_limit

MAX_UNPACKED = 2**31
MAX_CELLS = 100_000_000
# A sheet counts days from 1900 or 1904, and the library shows a duration as a date soon after.
_EARLY_DATE = r"^(18|190)\d+-\d\d-\d\d "
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


def open_workbook(path: Path, options: ReadOptions) -> Grid:
    with reading(path, fastexcel.FastExcelError, zipfile.BadZipFile, EOFError, ParseError):
        _check_size(path)
        book = fastexcel.read_excel(path)
        sheet = _chosen_sheet(book, path, options.sheet)
        cells, first_column = _cells(book, sheet)
        merged = merged_cells(path, sheet, first_column)
    if not cells.width:
        others = Option("sheet", choices=_filled_sheets(book))
        raise FarrError(f"That sheet of {named(path)} is empty. Choose another with ", others, ".")
    if options.decimal == ",":  # that is about text: a true number has no thousands separator
        is_number = pl.all().cast(pl.Float64, strict=False).is_not_null()
        cells = cells.select(
            pl.when(is_number).then(pl.all().str.replace("[.]", ",")).otherwise(pl.all())
        )
    return Grid(cells.with_row_index(NUMBER, offset=1), path, options, merged=merged)


def _check_size(path: Path) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away could fill memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        limit = unpacking_limit(path, MAX_UNPACKED)
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large(path, limit)
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner and column_number(corner[1]) * int(corner[2]) > MAX_CELLS:
                raise FarrError(
                    f"A sheet of {named(path)} reaches the cell "
                    f"{corner[1].decode()}{corner[2].decode()}, "
                    f"past the limit of {MAX_CELLS:,} cells. Copy the table into a new workbook."
                )


def _chosen_sheet(book: Any, path: Path, sheet: str | int | None) -> str:
    names: list[str] = book.sheet_names
    if sheet is None:
        shown = (names[1:] and _filled_sheets(book)) or names
        if shown[1:]:
            warn(
                Message(
                    f"Read the sheet {shown[0]} of {path.name}, which also has "
                    f"{listing(shown[1:])}. Choose with ",
                    Option("sheet", choices=shown),
                    ".",
                )
            )
        return str(shown[0])
    alike = [name for name in names if name.strip().casefold() == str(sheet).strip().casefold()]
    if alike and isinstance(sheet, str):
        return alike[0]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    hint = suggestion(str(sheet), names, "sheets, which count from 1,")
    offers = Offers(Option("sheet", choices=_filled_sheets(book)))
    raise FarrError(f"{path.name} has no sheet {sheet!r}. {hint}", offers)


def _filled_sheets(book: Any) -> list[str]:
    """Those that are neither hidden nor empty."""
    heads = (
        book.load_sheet(name, header_row=None, n_rows=1, dtypes="string")
        for name in book.sheet_names
    )
    return [head.name for head in heads if head.visible == "visible" and head.width]


def _cells(book: Any, name: str) -> tuple[pl.DataFrame, int]:
    """Every cell as text, and how many empty columns are to their left.

    The library rounds numbers to 9 decimals and blanks errors; undo both.
    """

    def load(kind: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    sheet = load("string")
    batch, errors = sheet.to_arrow_with_errors()
    columns = []
    for i, (text, exact) in enumerate(
        zip(pl.DataFrame(batch), load("float").to_polars(), strict=True)
    ):
        rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(rounded, text).alias(str(i)))
    by_column: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else []:
        row, column = error.offset_position
        kind = error.detail.rpartition("(")[2].rstrip(")'")
        by_column.setdefault(column, {})[row] = _ERRORS.get(kind, f"#{kind.upper()}!")
    for column, words in by_column.items():
        rows = pl.int_range(len(columns[column]), eager=True)
        marks = rows.replace_strict(words, default=None, return_dtype=pl.String)
        columns[column] = columns[column].fill_null(marks)
    early = [i for i, column in enumerate(columns) if column.str.contains(_EARLY_DATE).any()]
    if early:
        spans = load("duration").to_polars()
        for i in early:
            if _holds_durations(book, name, i, span := spans.to_series(i)):
                columns[i] = _as_clock(span).fill_null(columns[i]).alias(str(i))
    first_column = sheet.selected_columns[0].absolute_index if columns else 0
    return pl.DataFrame(columns), first_column


def _holds_durations(book: Any, name: str, column: int, spans: pl.Series) -> bool:
    """Whether the cells are times of day, or have a format for elapsed time such as [h]:mm."""
    if not spans.count():
        return False
    days = spans.dt.total_days()
    has_hours = spans.dt.total_seconds() % 86_400 != 0
    if ((days < 1) | has_hours).any() and (days < 366).all():  # as dates, all in the first year
        return True
    row = spans.is_not_null().arg_max()
    first = book.load_sheet(name, header_row=None, skip_rows=row, n_rows=1)
    return bool(first.selected_columns[column].dtype == "duration")


def _as_clock(spans: pl.Series) -> pl.Series:
    """As text such as 26:30:00, which is how a text file has a duration."""
    signed = pl.first().dt.total_milliseconds()
    size = signed.abs()
    minutes, seconds = ((size // unit % 60).cast(pl.String).str.zfill(2) for unit in (60_000, 1000))
    fraction = pl.format(".{}", (size % 1000).cast(pl.String).str.zfill(3))
    text = pl.format(
        "{}{}:{}:{}{}",
        pl.when(signed < 0).then(pl.lit("-")).otherwise(pl.lit("")),
        size // 3_600_000,
        minutes,
        seconds,
        fraction.replace(".000", ""),
    )
    return spans.to_frame().select(text).to_series()
