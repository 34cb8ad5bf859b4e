"""Writing results: whole or not at all, never over an input, and with text kept as text."""

import os
from collections.abc import Iterable
from contextlib import suppress
from glob import glob
from pathlib import Path

import polars as pl

from farr.errors import FarrError

# Spreadsheets run a cell that starts with one of these as a formula, unless it is a number.
_RUNS = r"^([=+\-@\t\r])"


def csv_text(frame: pl.DataFrame) -> str:
    """CSV in which nan is an empty cell and no text can run in a spreadsheet."""
    headings = _inert(pl.Series(frame.columns, dtype=pl.String))
    columns = [_cells(column).alias(name) for column, name in zip(frame, headings, strict=True)]
    return pl.DataFrame(columns).write_csv()


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    return _inert(column.cast(pl.String)) if is_text else column


def _inert(text: pl.Series) -> pl.Series:
    is_number = text.cast(pl.Float64, strict=False).is_not_null()
    return text.zip_with(is_number, text.str.replace(_RUNS, "'$1"))


def check_destination(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    for source in map(os.path.expanduser, inputs):
        with suppress(OSError):  # either does not exist
            if Path(source).is_dir() and Path(source).resolve() in path.resolve().parents:
                raise FarrError(f"{path} would be among the parts of {source}. Put it elsewhere.")
            if any(path.samefile(file) for file in [*glob(source, recursive=True), source]):  # noqa: PTH207
                raise FarrError(
                    f"{path} is an input, so it cannot be the output. Choose another name."
                )


def write_whole(path: Path, content: bytes) -> None:
    """Write beside the file and rename, so that a failure leaves an existing file as it was."""
    path = path.resolve()
    draft = path.with_name(f".farr-{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():  # a pipe or device, which must not be replaced
            path.write_bytes(content)
            return
        draft.touch(mode=path.stat().st_mode if path.exists() else 0o666)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise FarrError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
