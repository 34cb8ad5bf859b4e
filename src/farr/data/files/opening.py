"""From a path to the reader of its format."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from farr.data.files.options import ReadOptions, reading
from farr.errors import FarrError, listing, nearest, quietly

if TYPE_CHECKING:
    from farr.data.sources import Source
    from farr.data.table import Loaded

_COLUMNAR = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STATISTICAL = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
_UNREAD = (".rds", ".rdata", ".rda", ".json", ".jsonl", ".docx", ".pdf", ".numbers", ".mdb")


class File:
    """A file as a source. It is held open only until it is first read, so that a fit which may
    want more columns later neither locks it nor mixes its rows with those of a newer version."""

    def __init__(self, location: str | os.PathLike[str], options: ReadOptions) -> None:
        self.path, self.options = _existing(location), options
        self._stamp = self._stamp_now()
        reader = _reader(self.path, options)
        self.names, self.labels = reader.names, getattr(reader, "labels", {})
        self._open: Source | None = reader

    def _stamp_now(self) -> tuple[int, int]:
        with reading(self.path):
            status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def load(self, names: Sequence[str]) -> Sequence["Loaded"]:
        reader, self._open = self._open, None
        if self._stamp_now() != self._stamp:
            raise FarrError(f"{self.path} has changed since it was read. Fit the model again.")
        if reader is not None:
            return reader.load(names)
        with quietly():  # its warnings were given the first time
            return _reader(self.path, self.options).load(names)


def _reader(path: Path, options: ReadOptions) -> "Source":
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise FarrError(
            f"Farr does not read {path.suffix} files. Save the table as CSV or Parquet."
        )
    if suffix in _COLUMNAR:
        from farr.data.files.columnar import ColumnarFile

        _allow(path, options, "na")
        return ColumnarFile(path, options, is_parquet=suffix in _COLUMNAR[:2])
    if suffix in _STATISTICAL:
        from farr.data.files.statistical import StatisticalFile

        _allow(path, options, "na", "encoding")
        return StatisticalFile(path, options)
    if suffix in _WORKBOOKS:
        from farr.data.files.workbook import open_workbook

        _allow(path, options, "sheet", "skip", "na", "decimal", "dates")
        return open_workbook(path, options)
    from farr.data.files.delimited import DelimitedFile

    _allow(path, options, "skip", "na", "encoding", "sep", "decimal", "dates")
    return DelimitedFile(path, options)


def _allow(path: Path, options: ReadOptions, *allowed: str) -> None:
    for name in (field.name for field in fields(options) if field.name not in allowed):
        if getattr(options, name) is not None:
            raise FarrError(f"{name} does not apply to a file like {path.name}. Leave it out.")


def _existing(location: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(location)).absolute()  # noqa: PTH111 (Path's own can raise)
    with reading(path):
        if path.exists() and not path.is_file():
            raise FarrError(f"{path} is a folder or a stream. Name a file.")
        if not path.exists():
            close = listing(
                nearest(path.name, (file.name for file in path.parent.glob("*"))), last="or"
            )
            hint = f"Did you mean {close}?" if close else "Check the name and the folder."
            raise FarrError(f"There is no file {path}. {hint}")
        if not path.stat().st_size:
            raise FarrError(f"{path} is empty. Export or download it again.")
    return path
