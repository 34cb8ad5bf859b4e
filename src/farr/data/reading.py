"""Opening any data as a source. The streaming code is imported only for data that needs it."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from farr.core.arguments import require_keywords
from farr.core.errors import FarrError
from farr.core.forks import check_not_forked
from farr.data import memory
from farr.data.codes.declared import DeclaredCodes, require_columns, with_real
from farr.data.files.missing_words import Na
from farr.data.files.opening import File, FileSource, format_of, is_large, located, tidy_columns
from farr.data.files.options import ReadOptions
from farr.data.origin import NO_OPTIONS
from farr.data.sources import (
    ColumnsSource,
    Data,
    LoadedSource,
    PandasSource,
    PolarsSource,
    Source,
    Wrapper,
    find_column,
    load_frame,
)
from farr.data.study_design import ANY_DESIGN, ANY_STEP, DesignKind, require_honoured
from farr.data.suspects import reads_as_number
from farr.data.table import Streamed

if TYPE_CHECKING:
    from farr.data.streams.runners import Runner

EXAMPLE_PREFIX = "example:"


def open_source(
    data: Data,
    options: ReadOptions = NO_OPTIONS,
    client: Any = None,
    honours: Collection[DesignKind] = (),
    whole: bool = False,
) -> Source:
    """With a `client`, the rows are worked on by its cluster. `whole` says that all will be loaded.

    Data with a study design stops, unless the caller `honours` that kind.
    """
    check_not_forked()
    runner = None
    if client is not None:
        from farr.data.streams.cluster import Cluster

        runner = Cluster(client)
    is_example = isinstance(data, str) and data.startswith(EXAMPLE_PREFIX)
    if isinstance(data, str | os.PathLike) and not is_example:
        file, words = _open_path(data, options, runner, whole), options.missing_words
        require_columns("na", words, file.names)
        # The reader applies `na`, but a number that is given for every column must be checked.
        return DeclaredCodes(file) if any(map(reads_as_number, words.everywhere)) else file
    if options is not NO_OPTIONS and replace(options, na=None) != NO_OPTIONS:
        raise FarrError("Options such as sheet, skip and sep are for files. Leave them out here.")
    source = _open_object(data)
    require_honoured(source, honours)
    if options.na is not None:
        require_columns("na", options.missing_words, source.names)
        source = DeclaredCodes(source, options.na)
    return source if runner is None else _on_cluster(source, runner)


def _open_path(
    location: str | os.PathLike[str],
    options: ReadOptions,
    runner: "Runner | None",
    whole: bool = False,
) -> Source:
    path = located(location)
    file_format = format_of(path)
    if file_format != "parts" and runner is None and not is_large(path, file_format):
        return File(path, file_format, options)
    if whole and file_format == "text" and (loaded := tidy_columns(path, options)) is not None:
        return loaded
    from farr.data.streams.files import Files
    from farr.data.streams.runners import THREADS

    return Files(path, file_format, options, runner or THREADS)


def _open_object(data: Data) -> Source:
    if isinstance(data, pl.DataFrame):
        return PolarsSource(data)
    if isinstance(data, pl.LazyFrame):
        from farr.data.streams.frames import LazySource

        return LazySource(data)
    if isinstance(data, str):
        from farr.data.examples import example

        name = data.removeprefix(EXAMPLE_PREFIX)
        return PolarsSource(example(name), name)
    if isinstance(data, Mapping):
        return ColumnsSource(list(data), list(data.values()))
    if memory.is_from("pandas", data, "DataFrame"):
        return PandasSource(data)
    if memory.is_from("pyarrow", data, "Table", "RecordBatch"):
        return ColumnsSource(data.column_names, data.columns)
    if isinstance(data, Source):
        return data
    raise FarrError(
        "The data must be the path of a file, a Polars or pandas frame, an Arrow table or a dict "
        f"of columns, not {type(data).__name__}."
    )


def _on_cluster(source: Source, runner: "Runner") -> Source:
    from farr.data.streams.frames import LazySource, Scattered

    if isinstance(source, Wrapper) and source.can_stream:
        return source.on(_on_cluster(source.source, runner))
    if isinstance(source, FileSource):
        return _open_path(source.path, source.options, runner)
    if isinstance(source, LazySource):
        return LazySource(source.frame, runner)
    return Scattered(source, runner)


def read(
    path: Data,
    *,
    sheet: str | int | None = None,
    skip: int | Sequence[int] | None = None,
    na: Na = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> pl.DataFrame:
    """Read a data file into a Polars frame, as every Farr function would read it.

    It takes delimited text (also compressed), Parquet, Arrow, Excel, Stata, SPSS and SAS files.
    The options are for what a file leaves unclear, and an error names the one that is needed:
    `sheet`, by name or counting from 1; `skip`, the number of lines above the header or a list of
    the lines to leave out; `na`, more words or numbers that mean missing, in all columns or as a
    dict by column; `encoding`; the separator `sep`; the `decimal` mark; and `dates`, "dmy" or
    "mdy".

    >>> farr.read("example:plasma").shape
    (8, 3)
    """
    options = ReadOptions(sheet, skip, na, encoding, sep, decimal, dates)
    source = open_source(path, options, honours=ANY_DESIGN, whole=True)
    for name, times in Counter(source.names).items():
        if times > 1:
            find_column(name, source.names)
    return load_frame(source, source.names)


def scan(data: Data, *, client: Any = None, real: Na = None, **options: Any) -> Source:
    """Data that is read only when it is used, and streamed if it is large. Any function takes it.

    A path alone is treated so too. This adds the options of `read`, and a `client`, a
    `distributed.Client` whose workers then read the parts and do the work. `na` works on frames
    too. `real={"age": 999}` says that a number which looks like a code for missing is a real value.

    >>> farr.lm("BP ~ Age", farr.scan("example:bp_age")).rows.used
    20
    """
    require_keywords("scan", options, [*(f.name for f in fields(ReadOptions)), "real", "client"])
    return with_real(open_source(data, ReadOptions(**options), client, ANY_STEP), real)


def variable_labels(path: Data, *, encoding: str | None = None) -> dict[str, str]:
    """The descriptions of columns that a Stata, SPSS or SAS file holds, by name.

    >>> farr.variable_labels("example:plasma")
    {}
    """
    source = open_source(path, ReadOptions(encoding=encoding))
    return dict(source.labels) if isinstance(source, FileSource) else {}


def compute(expression: pl.Expr, source: Source, names: Sequence[str]) -> pl.Series:
    """An expression of the columns `names`. Streamed ones are read whole only if it needs that."""
    columns = dict(zip(names, source.load(names), strict=True))
    if any(isinstance(c, Streamed) for c in columns.values()) and _is_rowwise(expression):
        from farr.data.streams.table import StoredColumn, computed

        stored = {n: c for n, c in columns.items() if isinstance(c, StoredColumn) and len(c)}
        if len(stored) == len(columns):
            return computed(expression, stored)
    return load_frame(LoadedSource(columns), names).select(expression).to_series()


def _is_rowwise(expression: pl.Expr) -> bool:
    try:
        return expression.meta.is_row_separable() and expression.meta.is_length_preserving()
    except pl.exceptions.PolarsError:  # it cannot tell, as for a Python function or a selector
        return False
