"""A source is named columns that are read on demand. A wrapper is a source built on another."""

import unicodedata
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing, suggestion
from farr.data import memory
from farr.data.table import Loaded, as_series

# A path, a Polars or pandas frame, an Arrow table, or a dict of columns.
Data: TypeAlias = Any


@runtime_checkable
class Source(Protocol):
    """Named columns that are read only when asked for."""

    @property
    def names(self) -> Sequence[str]: ...

    def load(self, names: Sequence[str]) -> Sequence[Loaded]: ...


class StepCall(NamedTuple):
    """A step as a study file writes it. `value` is the function's one argument, or its keywords."""

    function: str
    value: Any


@dataclass(frozen=True)
class Step:
    """Something done to data after it was read, which a script must repeat to get the same rows."""

    function: ClassVar[str]  # the function that does it, and its key in a study file

    def call(self) -> StepCall:
        return StepCall(self.function, {k: v for k, v in vars(self).items() if v is not None})


class Wrapper:
    """The base of a source that adds to another. It passes on whatever it does not override."""

    source: Source
    steps: tuple[Step, ...] = ()
    keeps_rows = True  # the same rows, in the same order
    can_stream = True  # whether it works on a source whose rows are on a cluster
    follows_keep = False  # whether it is applied after a later `keep`, and not before
    learns_from: Source | None = None  # other rows, for a formula's knots and cut points

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    @property
    def is_resample(self) -> bool:
        """Whether its rows were drawn from data that has already been checked."""
        return False

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return self.source.load(names)

    def on(self, source: Source) -> "Wrapper":
        """The same step on another source."""
        wrapper = copy(self)
        wrapper.source = source
        return wrapper

    def check_times(self, columns: set[str]) -> None:
        """Stops if times to an event, made from these columns alone, would misread the rows."""

    def lines(self) -> list[str]:
        """What a result should say of this step."""
        return []

    def printed(self, outer: Source) -> list[str]:
        """What printing `outer`, which is built on this, says beside its columns."""
        return self.source.printed(outer) if isinstance(self.source, Wrapper) else []

    def __repr__(self) -> str:
        return "\n".join([f"Data with the columns {listing(self.names)}", *self.printed(self)])


def step_lines(source: Source) -> list[str]:
    return [line for wrapper in root_and_wrappers(source)[1] for line in wrapper.lines()]


def root_and_wrappers(source: Source) -> tuple[Source, list[Wrapper]]:
    """The source that holds the data, and its wrappers from the inside out."""
    wrappers: list[Wrapper] = []
    while isinstance(source, Wrapper):
        wrappers.insert(0, source)
        source = source.source
    return source, wrappers


class PolarsSource:
    def __init__(self, frame: pl.DataFrame, example: str | None = None) -> None:
        self.frame, self.example = frame.clone(), example
        self.names = frame.columns

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return [self.frame.get_column(name) for name in names]


class PandasSource:
    def __init__(self, frame: Any) -> None:
        self.frame, self.index = frame.copy(deep=False), frame.index
        labels = frame.columns.tolist()
        self.names = [str(label) for label in labels]
        self.label_of = dict(zip(self.names, labels, strict=True))

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return [memory.pandas_column(name, self.frame[self.label_of[name]]) for name in names]


class ColumnsSource:
    """Columns by name. A single value stands for a whole column of it."""

    def __init__(self, names: Sequence[Any], columns: Sequence[Any]) -> None:
        self.names = [str(name) for name in names]
        self.columns = dict(zip(self.names, columns, strict=True))
        self.height = _common_height(self.columns)
        self.index = memory.common_index(self.columns)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        columns = [memory.load_values(name, self.columns[name]) for name in names]
        return [c if len(c) == self.height else c[np.zeros(self.height, int)] for c in columns]


class LoadedSource:
    def __init__(self, columns: Mapping[str, Loaded], index: Any = None) -> None:
        self.columns, self.names, self.index = columns, list(columns), index

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return [self.columns[name] for name in names]


class QuerySource:
    """The base of a source that runs a lazy Polars query."""

    frame: pl.LazyFrame


def index_of(source: Source) -> Any:
    """The pandas index of a source's rows, or None."""
    if isinstance(source, Wrapper):
        return index_of(source.source) if source.keeps_rows else None
    return source.index if isinstance(source, PandasSource | ColumnsSource | LoadedSource) else None


def _common_height(columns: Mapping[str, Any]) -> int:
    heights = {
        name: len(values)
        for name, values in columns.items()
        if hasattr(values, "__len__") and not isinstance(values, str)
    }
    if len(set(heights.values())) > 1:
        sizes = listing(f"{name} has {height}" for name, height in heights.items())
        raise FarrError(f"The columns must have the same number of values, but {sizes}.")
    return next(iter(heights.values()), 1)


def folded(name: str) -> str:
    """A name without its case, outer spaces and differences of Unicode composition."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The column called `name`, or else the only one that differs just in case or composition."""
    if (times := names.count(name)) > 1:
        raise FarrError(f"The column name {name} is repeated. Give the columns different names.")
    matches = [name] if times else [n for n in names if folded(n) == folded(name)]
    if len(matches) > 1:
        raise FarrError(
            f"More than one column could be {name}: {listing(matches)}. "
            "Spell it exactly, or give the columns different names."
        )
    return matches[0] if matches else None


def no_column_error(option: str, name: str, names: Sequence[str]) -> FarrError:
    hint = suggestion(name, names, "columns")
    return FarrError(f"{option} names {name}, but there is no such column. {hint}")


def require_column(option: str, name: str, names: Sequence[str]) -> str:
    """The column that an option names."""
    if (column := find_column(name, names)) is None:
        raise no_column_error(option, name, names)
    return column


def load_named(source: Source, names: Sequence[str]) -> dict[str, Loaded]:
    return dict(zip(names, source.load(names), strict=True)) if names else {}


def load_frame(source: Source, names: Sequence[str]) -> pl.DataFrame:
    columns = zip(names, source.load(names), strict=True)
    return pl.DataFrame({name: as_series(name, column) for name, column in columns})
