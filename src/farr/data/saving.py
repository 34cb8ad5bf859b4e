"""Writing results: whole or not at all, never over an input, and with text kept as text."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, TypeAlias
from uuid import uuid4

import polars as pl

from farr.core.errors import FarrError
from farr.data.files.opening import FileSource
from farr.data.sources import QuerySource, Source, root_and_wrappers

# A file, folder or pattern that data is read from. None is one whose name cannot be found.
Input: TypeAlias = str | os.PathLike[str] | None

# Spreadsheets run a cell that starts with one of these as a formula, unless it is a number.
_STARTS_FORMULA = r"^([=+\-@\t\r])"
_MOST_LINKS = 40  # that Linux follows


def csv_text(frame: pl.DataFrame, header: bool = True) -> str:
    """CSV in which nan is an empty cell and no text can run in a spreadsheet."""
    headings = _escape_formulas(pl.Series(frame.columns, dtype=pl.String))
    columns = [_cells(column).alias(name) for column, name in zip(frame, headings, strict=True)]
    # With one column, an empty cell would be a blank line, which readers skip.
    missing = "NA" if len(columns) == 1 else ""
    return pl.DataFrame(columns).write_csv(include_header=header, null_value=missing)


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    return _escape_formulas(column.cast(pl.String)) if is_text else column


def _escape_formulas(text: pl.Series) -> pl.Series:
    is_number = text.cast(pl.Float64, strict=False).is_not_null()
    return text.zip_with(is_number, text.str.replace(_STARTS_FORMULA, "'$1"))


def inputs_of(source: Source | None) -> list[Input]:
    """The files that a source reads."""
    root = None if source is None else root_and_wrappers(source)[0]
    if isinstance(root, QuerySource):
        return _scanned(root.frame)
    return [root.path] if isinstance(root, FileSource) else []


def _scanned(frame: pl.LazyFrame) -> list[Input]:
    """Polars shows a query's files only through the interface that it gives to other engines."""

    def below(plan: Any) -> Iterator[Input]:
        waiting = [plan.get_node()]
        while waiting:
            plan.set_node(waiting.pop())
            if inputs := plan.get_inputs():
                waiting += inputs
            elif type(leaf := plan.view_current_node()).__name__ != "DataFrameScan":
                yield from getattr(leaf, "paths", [None])

    try:
        # Optimising would drop the files that a filter rules out.
        query = frame._ldf.with_optimizations(pl.QueryOptFlags.none()._pyoptflags)
        paths = list(below(query.visit()))
    except (AttributeError, NotImplementedError, OSError, pl.exceptions.PolarsError):
        return [None]
    return [path and os.fspath(path).removeprefix("file://") for path in paths]


def check_destination(path: Path, inputs: Iterable[Input]) -> None:
    for given in inputs:
        if given is None:
            if os.path.isfile(path):  # noqa: PTH113 (Path's own can raise)
                raise FarrError(
                    f"{path} exists, and could be an input: the lazy frame does not name its "
                    "files. Choose another name, or remove the file first."
                )
            continue
        source = os.path.expanduser(given)  # noqa: PTH111 (Path's own can raise)
        with suppress(OSError):  # either does not exist
            if Path(source).is_dir() and Path(source).resolve() in path.resolve().parents:
                raise FarrError(f"{path} would be among the parts of {source}. Put it elsewhere.")
            if any(path.samefile(file) for file in [*glob(source, recursive=True), source]):  # noqa: PTH207
                raise FarrError(
                    f"{path} is an input, so it cannot be the output. Choose another name."
                )


def csv_parts(tables: Iterable[pl.DataFrame]) -> Iterator[str]:
    return (csv_text(table, header=i == 0) for i, table in enumerate(tables))


def write_whole(path: Path, content: bytes) -> None:
    with drafted(path) as file:
        file.write(content)


def write_tables(path: Path, tables: Iterable[pl.DataFrame], kind: str) -> None:
    """One "csv" or "parquet" file from tables that come in turn, and are not held together."""
    with drafted(path) as file:
        if kind == "csv":
            file.writelines(text.encode() for text in csv_parts(tables))
            return
        # Polars cannot add to a Parquet file, so the tables wait on disk and are then joined.
        beside = None if _is_device(path) else path.resolve().parent
        with TemporaryDirectory(".tmp", ".farr-", beside) as folder:
            parts: list[Path] = []
            for table in tables:
                parts.append(Path(folder, f"{len(parts)}.parquet"))
                with parts[-1].open("wb") as part:
                    table.write_parquet(part, compression="lz4", statistics=False)
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)


def _is_device(path: Path) -> bool:
    """Or a pipe, or a stream that is already open: these must not be replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The number of the open stream that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def drafted(path: Path) -> Iterator[BinaryIO]:
    """Write beside the file and rename, so that a failure leaves an existing file as it was."""
    draft = None
    try:
        if _is_device(path):
            # Opening a stream again would empty the file that it leads to.
            stream = _descriptor(path)
            with path.open("wb") if stream is None else os.fdopen(os.dup(stream), "wb") as file:
                yield file
            return
        path = path.resolve()
        draft = path.with_name(f".farr-{uuid4().hex}.tmp")
        draft.touch(mode=path.stat().st_mode if path.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise FarrError(f"Cannot write {path}: {cause}.") from None
    finally:
        if draft:
            with suppress(OSError):
                draft.unlink()
