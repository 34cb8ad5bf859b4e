"""From a path to the reader of its format."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Literal, Self, TypeAlias

from farr.core.errors import FarrError, listing, nearest, quietly
from farr.core.tuning import tuning
from farr.data.files.options import ReadOptions, Stamp, named, reading
from farr.data.files.text import COMPRESSED, USUAL_COMPRESSION
from farr.data.sources import LoadedSource, Source
from farr.data.table import Loaded

# "parts" is a folder or a pattern, and "unread" a format that Farr knows but does not read.
FileFormat: TypeAlias = Literal[
    "text", "parquet", "arrow", "workbook", "statistical", "unread", "parts"
]

_SUFFIXES: dict[FileFormat, tuple[str, ...]] = {
    "text": (".csv", ".tsv", ".txt", *COMPRESSED),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "statistical": (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"),
    "unread": (".rds", ".rdata", ".rda", ".json", ".jsonl", ".docx", ".pdf", ".numbers", ".mdb"),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
COLUMNAR = ("parquet", "arrow")
TEXT_OPTIONS = ("skip", "na", "encoding", "sep", "decimal", "dates")


class FileSource(ABC):
    """The base of a source that reads a path. `labels` are the file's descriptions of columns."""

    names: Sequence[str]
    labels: Mapping[str, str]

    def __init__(self, path: Path, file_format: FileFormat, options: ReadOptions) -> None:
        self.path, self.format, self.options = path, file_format, options

    @abstractmethod
    def load(self, names: Sequence[str]) -> Sequence[Loaded]: ...

    def reopened(self, options: ReadOptions) -> Self:
        return type(self)(self.path, self.format, options)


class File(FileSource):
    """A file that is read whole. It is held open only until it is first read, so that a fit which
    may want more columns later neither locks it nor mixes its rows with a newer version's.

    Each column is parsed once, however many steps and models use it.
    """

    def __init__(self, path: Path, file_format: FileFormat, options: ReadOptions) -> None:
        super().__init__(path, file_format, options)
        self._stamp = Stamp.of(path)
        reader = reader_of(path, file_format, options)
        self.names, self.labels = reader.names, getattr(reader, "labels", {})
        self._open: Source | None = reader
        self._parsed: dict[str, Loaded] = {}

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        reader, self._open = self._open, None
        self._stamp.check()
        new = [name for name in dict.fromkeys(names) if name not in self._parsed]
        if reader is not None:
            self._parsed |= zip(new, reader.load(new), strict=True)
        elif new:
            with quietly():  # its warnings were given the first time
                columns = reader_of(self.path, self.format, self.options).load(new)
            self._parsed |= zip(new, columns, strict=True)
        return [self._parsed[name] for name in names]


def format_of(path: Path) -> FileFormat:
    """What a path that the user gave stands for."""
    with reading(path):
        if path.is_dir() or (not path.exists() and any(sign in str(path) for sign in "*?[")):
            return "parts"
        _require_file(path)
    return format_of_file(path)


def format_of_file(path: Path) -> FileFormat:
    if known := _FORMATS.get(path.suffix.lower()):
        return known
    with reading(path), path.open("rb") as file:  # Hive and Athena give their parts no extension
        return "parquet" if file.read(5) == b"PAR1\x15" else "text"


def text_size(path: Path, size: int) -> int:
    """About how many bytes a text file of this size has once it is unpacked."""
    return size * USUAL_COMPRESSION if path.suffix.lower() in COMPRESSED else size


def is_large(path: Path, file_format: FileFormat) -> bool:
    """Whether it is better read in pieces."""
    size = path.stat().st_size
    if file_format == "text":
        return text_size(path, size) > tuning.large_text_bytes
    # Compression seldom fits 256 values in a byte, so a smaller file's footer is not read.
    if file_format not in COLUMNAR or size < tuning.large_file_values // 256:
        return False
    from farr.data.files.columnar import ColumnarFile

    file = ColumnarFile(path, ReadOptions(), file_format == "parquet")
    can_be_sliced = file.is_parquet or file.polars_reads_it
    return can_be_sliced and file.height() * len(file.names) > tuning.large_file_values


def tidy_columns(path: Path, options: ReadOptions) -> Source | None:
    """All of a large text file at one go, which is quicker than in pieces, if it is tidy."""
    from farr.data.files.delimited import DelimitedFile

    is_copied = path.suffix.lower() in COMPRESSED or options.encoding is not None
    if is_copied or path.stat().st_size > tuning.whole_text_bytes:
        return None
    allow_options(path, options, *TEXT_OPTIONS)
    text = DelimitedFile(path, options).regular
    if text is None or len(set(text.names)) < len(text.names):
        return None
    columns = text.load_if_tidy()
    return None if columns is None else LoadedSource(dict(zip(text.names, columns, strict=True)))


def reader_of(path: Path, file_format: FileFormat, options: ReadOptions) -> Source:
    if file_format == "unread":
        raise FarrError(
            f"Farr does not read {path.suffix} files. Save the table as CSV or Parquet."
        )
    if file_format in COLUMNAR:
        from farr.data.files.columnar import ColumnarFile

        allow_options(path, options, "na")
        return ColumnarFile(path, options, is_parquet=file_format == "parquet")
    if file_format == "statistical":
        from farr.data.files.statistical import StatisticalFile

        allow_options(path, options, "na", "encoding")
        return StatisticalFile(path, options)
    if file_format == "workbook":
        from farr.data.files.sheets.workbook import open_workbook

        allow_options(path, options, "sheet", "skip", "na", "decimal", "dates")
        return open_workbook(path, options)
    from farr.data.files.delimited import DelimitedFile

    allow_options(path, options, *TEXT_OPTIONS)
    return DelimitedFile(path, options)


def allow_options(path: Path, options: ReadOptions, *allowed: str) -> None:
    for name in (field.name for field in fields(options) if field.name not in allowed):
        if getattr(options, name) is not None:
            raise FarrError(f"{name} does not apply to a file like {path.name}. Leave it out.")


def located(location: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(location)).absolute()  # noqa: PTH111 (Path's own can raise)


def _require_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise FarrError(f"{path} is a stream. Save it to a file first.")
    if not path.exists():
        close = listing(
            nearest(path.name, (file.name for file in path.parent.glob("*"))), last="or"
        )
        hint = f"Did you mean {close}?" if close else "Check the name and the folder."
        raise FarrError(f"There is no file {path}. {hint}")
    if not path.stat().st_size:
        raise FarrError(f"{named(path)} is empty. Export or download it again.")
