"""From a path to a source of columns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from farr.errors import FarrError, listing, nearest

MISSING_WORDS = ["NA", ""]
ROWS_TO_GUESS_TYPES = 500


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).strip().splitlines()[0]
        raise FarrError(f"{path} cannot be read: {cause}") from None


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading(path):
            self.names = pl.scan_parquet(path, glob=False).collect_schema().names()

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        with _reading(self.path):
            return _collect(pl.scan_parquet(self.path, glob=False), self.names, names)


class CsvFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading(path):
            self.names = self._scan(0).collect_schema().names()

    def _scan(self, rows_to_guess: int) -> pl.LazyFrame:
        return pl.scan_csv(
            self.path, glob=False, null_values=MISSING_WORDS, infer_schema_length=rows_to_guess
        )

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        """Guess types from the first rows; when a later row disagrees, let every row decide."""
        with _reading(self.path):
            try:
                columns = _collect(self._scan(ROWS_TO_GUESS_TYPES), self.names, names)
            except pl.exceptions.ComputeError:
                columns = _collect(self._scan(0), self.names, names)
        return [typed(column) if column.dtype == pl.String else column for column in columns]


def _collect(frame: pl.LazyFrame, all_names: list[str], names: Sequence[str]) -> list[pl.Series]:
    # By position, because Polars reads some names as patterns.
    return frame.select(pl.nth([all_names.index(name) for name in names])).collect().get_columns()


def typed(text: pl.Series) -> pl.Series:
    """Text as whole numbers, numbers or logicals, if every value is one."""
    first = text.drop_nulls().head(1).str.strip_chars()
    if first.str.to_lowercase().is_in(["true", "false"]).all() and len(first):
        words = text.str.to_lowercase()
        return words == "true" if words.is_in(["true", "false"]).all() else text
    for kind in (pl.Int64, pl.Float64):
        if not first.cast(kind, strict=False).has_nulls():
            numbers = text.str.strip_chars().cast(kind, strict=False)
            if numbers.null_count() == text.null_count():
                return numbers
    return text


def open_file(location: str | os.PathLike[str]) -> CsvFile | ParquetFile:
    path = Path(location).expanduser().absolute()
    with _reading(path):
        if not path.is_file():
            neighbours = [file.name for file in path.parent.glob("*")]
            close = listing(nearest(path.name, neighbours), last="or")
            hint = f"Did you mean {close}?" if close else "Check the name and the folder."
            raise FarrError(f"There is no file {path}. {hint}")
    return ParquetFile(path) if path.suffix.lower() in (".parquet", ".pq") else CsvFile(path)
