"""Parquet and Arrow files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from farr.data.files.cells import without_codes
from farr.data.files.options import ReadOptions, no_rows, reading
from farr.data.memory import load_values
from farr.data.table import as_series


class ColumnarFile:
    def __init__(self, path: Path, options: ReadOptions, is_parquet: bool) -> None:
        self.path, self.options, self.is_parquet = path, options, is_parquet
        with reading(path):
            self.schema = self._scan().collect_schema()
        # pandas stores an unnamed index as a column.
        self.names = [name for name in self.schema if not name.startswith("__index_level_")]

    def _scan(self) -> pl.LazyFrame:
        return (pl.scan_parquet if self.is_parquet else pl.scan_ipc)(self.path, glob=False)

    def height(self) -> int:
        with reading(self.path):
            return int(self._scan().select(pl.len()).collect().item())

    def load(self, names: Sequence[str], rows: range | None = None) -> list[pl.Series]:
        with reading(self.path, ValueError):
            factors = self._own_orders([n for n in names if self.schema[n] == pl.Categorical])
            loaded = {
                n: c if rows is None else c[rows.start : rows.stop] for n, c in factors.items()
            }
            # By position, because Polars reads some names as patterns.
            places = [self.schema.names().index(name) for name in names if name not in loaded]
            query = self._scan() if rows is None else self._scan().slice(rows.start, len(rows))
            loaded |= query.select(pl.nth(places)).collect().to_dict()
        if names and not len(loaded[names[0]]):
            raise no_rows(self.path)
        missing = self.options.missing_words
        return [without_codes(loaded[name], missing) if missing else loaded[name] for name in names]

    def _own_orders(self, names: list[str]) -> dict[str, pl.Series]:
        """Factors saved by pandas or R, whose order of levels Polars would forget."""
        if not names:
            return {}
        from pyarrow import feather, parquet

        if self.is_parquet:
            table = parquet.ParquetFile(self.path).read(columns=names)
        else:
            table = feather.read_table(self.path, columns=names)
        # Polars marks its own categoricals, which have no order.
        foreign = [f.name for f in table.schema if not any(b"_PL_" in k for k in f.metadata or {})]
        return {name: as_series(name, load_values(name, table[name])) for name in foreign}
