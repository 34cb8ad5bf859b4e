"""A Polars frame as a table to read."""

from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from farr.display.numbers import aligned
from farr.display.page import TextTable


def columns_frame(columns: Mapping[str, Any], nan_to_null: bool = False) -> pl.DataFrame:
    """Arrays, lists or series of one length. Polars builds a frame from a dict far more slowly."""
    first, *others = (
        values.alias(name)
        if isinstance(values, pl.Series)
        else pl.Series(name, values, nan_to_null=nan_to_null)
        for name, values in columns.items()
    )
    return first.to_frame().hstack(others)


def figures_frame(labels: Mapping[str, Sequence[str]], figures: Mapping[str, Any]) -> pl.DataFrame:
    """Columns of text, then of floats. Cutting those from one series is three times as quick."""
    texts = _texts_frame(tuple((name, tuple(values)) for name, values in labels.items()))
    joint, size = pl.Series(np.concatenate(list(figures.values()), dtype=np.float64)), len(texts)
    return texts.hstack([joint.slice(i * size, size).alias(name) for i, name in enumerate(figures)])


@lru_cache(maxsize=16)  # a simulation or bootstrap tabulates the same terms many times
def _texts_frame(labels: tuple[tuple[str, tuple[str, ...]], ...]) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(name, values, pl.String) for name, values in labels])


def free_name(name: str, taken: Container[str]) -> str:
    """With as many underscores added as it needs."""
    while name in taken:
        name += "_"
    return name


def beside(labels: Mapping[str, Any], figures: Mapping[str, Any]) -> dict[str, Any]:
    """Columns named by the user, then Farr's own. A user's name that is taken gains a "_"."""
    columns: dict[str, Any] = {}
    for name, column in labels.items():
        columns[free_name(name, {*figures, *columns, *labels.keys() - {name}})] = column
    return columns | dict(figures)


def frame_table(frame: pl.DataFrame, title: str = "", limit: int | None = None) -> TextTable:
    shown = frame if limit is None else frame.head(limit)
    hidden = len(frame) - len(shown)
    return TextTable(
        [(column.name, _cells(column)) for column in shown],
        left=[i for i, kind in enumerate(frame.dtypes) if not kind.is_numeric()],
        title=title,
        footer=f"{hidden} more rows: ask for CSV, or a file, to get them all." if hidden else "",
        gap=2,
    )


def _cells(column: pl.Series) -> list[str]:
    if column.dtype.is_float():
        return aligned(column.to_numpy().tolist(), 5)
    return ["NA" if value is None else str(value) for value in column]
