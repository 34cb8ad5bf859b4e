"""Sets that another program imputed, stacked in one long table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from farr.core.errors import FarrError
from farr.data.columns import Array
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Step,
    StepCall,
    Wrapper,
    load_frame,
    require_column,
)
from farr.data.table import Loaded
from farr.designs.imputation.columns import in_memory
from farr.designs.imputation.sets import PoolingSource

# The columns that number the sets and the rows: mice's, Stata's, ice's and SPSS's.
ROW_COLUMNS = {".imp": ".id", "_mi_m": "_mi_id", "_mj": "_mi", "Imputation_": "Row_"}


@dataclass(frozen=True)
class ImputedSets(Step):
    function = "imputed"
    imputation: str

    def call(self) -> StepCall:
        return StepCall(self.function, self.imputation)


def imputed(data: Data, imputation: str | None = None) -> Any:
    """Take the imputed sets of mice's `complete(x, "long")` or Stata's `mi convert flong`.

    The column `imputation` numbers the sets: by default .imp, _mi_m, _mj or Imputation_. Set 0,
    the data before imputing, is left aside.

    >>> long = {".imp": [1, 1, 1, 2, 2, 2], "x": [1, 2, 3, 1, 2, 4], "y": [2, 3, 5, 2, 3, 5]}
    >>> farr.lm("y ~ x", farr.imputed(long)).rows.used
    3
    """
    source = open_source(data)
    imputation = str(imputation or next((n for n in ROW_COLUMNS if n in source.names), ".imp"))
    return LongSource(source, require_column("imputation", imputation, source.names))


class SetSource(Wrapper):
    keeps_rows = can_stream = False

    def __init__(self, long: "LongSource", number: int) -> None:
        self.source, self.steps = long.source, long.steps
        self._rows, self._sets, self._names = long.rows[number], long.size, long.names

    @property
    def names(self) -> Sequence[str]:
        return self._names

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return [column[self._rows] for column in in_memory(self.source, names)]

    def lines(self) -> list[str]:
        return [f"Imputed: {self._sets} sets, as given"]


class LongSource(PoolingSource):
    keeps_rows = False

    def __init__(self, source: Source, column: str) -> None:
        self.source, self.column, self.steps = source, column, (ImputedSets(column),)

    def on(self, source: Source) -> "LongSource":
        return LongSource(source, self.column)

    @cached_property
    def names(self) -> list[str]:
        """Without the numbering, which `y ~ .` must not take for predictors."""
        hidden = (self.column, ROW_COLUMNS.get(self.column), "_mi_miss")
        return [name for name in self.source.names if name not in hidden]

    @cached_property
    def rows(self) -> list[Array]:
        """Of each set, in the same order. Set 0 shows whether the others have every row."""
        keys = [n for n in (self.column, ROW_COLUMNS.get(self.column)) if n in self.source.names]
        numbering = load_frame(self.source, list(filter(None, keys)))
        ordered = numbering.with_row_index("\0").sort(numbering.columns, maintain_order=True)
        parts = ordered.with_columns(pl.col(self.column).cast(str)).partition_by(self.column)
        rows = [p["\0"].to_numpy() for p in parts if p[self.column][0] not in ("0", "0.0")]
        if numbering[self.column].null_count() or len(rows) < 2 or len({*map(len, parts)}) > 1:
            raise FarrError(
                f"{self.column} must number two or more sets that each have every row. In Stata, "
                "run mi convert flong before saving; in R, complete(x, 'long')."
            )
        return rows

    @property
    def size(self) -> int:
        return len(self.rows)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return self.completed(0).load(names)

    def printed(self, outer: Source) -> list[str]:
        return [f"Imputed in the sets that {self.column} numbers"]

    def completed(self, number: int) -> Source:
        return SetSource(self, number)
