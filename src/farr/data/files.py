"""From a path to a source of columns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from farr.data.memory import load_values
from farr.data.table import Loaded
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
            self.schema = pl.scan_parquet(path, glob=False).collect_schema()
        # pandas stores an unnamed index as a column.
        self.names = [name for name in self.schema if not name.startswith("__index_level_")]

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        with _reading(self.path):
            ordered = self._own_orders([n for n in names if self.schema[n] == pl.Categorical])
            others = [name for name in names if name not in ordered]
            columns = _collect(pl.scan_parquet(self.path, glob=False), self.schema.names(), others)
        loaded = {**dict(zip(others, columns, strict=True)), **ordered}
        return [loaded[name] for name in names]

    def _own_orders(self, names: list[str]) -> dict[str, Loaded]:
        """Factors saved by pandas or R, whose order of levels Polars would forget."""
        if not names:
            return {}
        from pyarrow import parquet

        file = parquet.ParquetFile(self.path)
        marks = {name: file.schema_arrow.field(name).metadata or {} for name in names}
        foreign = [name for name in names if not any(b"_PL_" in key for key in marks[name])]
        table = file.read(columns=foreign)
        return {name: load_values(name, table[name]) for name in foreign}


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
    path = Path(os.path.expanduser(location)).absolute()  # noqa: PTH111 (Path's own can raise)
    with _reading(path):
        if path.exists() and not path.is_file():
            raise FarrError(f"{path} is a folder or a stream. Name a file.")
        if not path.is_file():
            neighbours = [file.name for file in path.parent.glob("*")]
            close = listing(nearest(path.name, neighbours), last="or")
            hint = f"Did you mean {close}?" if close else "Check the name and the folder."
            raise FarrError(f"There is no file {path}. {hint}")
    return ParquetFile(path) if path.suffix.lower() in (".parquet", ".pq") else CsvFile(path)
