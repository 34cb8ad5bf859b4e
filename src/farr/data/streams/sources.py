"""Sources whose columns stay in pieces: files, and frames that are lazy or meant for a cluster."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from farr.data.files.opening import allow_options, columnar_kind, is_delimited, is_many
from farr.data.files.options import NoRowsError, ReadOptions, Stamp, no_rows
from farr.data.streams.columnar import PIECE_ROWS, columnar_parts
from farr.data.streams.listing import part_files, partition_values
from farr.data.streams.parsed import Opening, opening_of, parsed_parts
from farr.data.streams.pieces import Held, Part, Piece, as_raw, require_names
from farr.data.streams.runners import THREADS, Runner
from farr.data.streams.scratch import Scratch
from farr.data.streams.store import HELD_VALUES, Store
from farr.data.streams.table import StoredColumn
from farr.data.table import Loaded, Streamed
from farr.errors import FarrError

if TYPE_CHECKING:
    from farr.data.sources import Source

FRAME_ROWS = 2**18


class Files:
    """One large file, or the parts in a folder or under a pattern."""

    def __init__(self, path: Path, options: ReadOptions, runner: Runner = THREADS) -> None:
        self.path, self.options, self.runner = path, options, runner
        self.files = part_files(path) if is_many(path) else [path]
        _require_one_kind(self.files)
        stamps = [Stamp.of(file) for file in self.files]
        if empty := [stamp.path for stamp in stamps if not stamp.size]:
            raise FarrError(f"{empty[0]} is empty. Export it again, or move it out.")
        given = [partition_values(file, path) if is_many(path) else {} for file in self.files]
        plan = self._columnar if columnar_kind(self.files[0]) else self._parsed
        self.parts, opening = plan(stamps, given)
        self.from_folders = [name for name in given[0] if name not in opening.names]
        self.names = [*opening.names, *self.from_folders]
        self.labels, self._conventions = opening.labels, opening.conventions

    def _columnar(
        self, stamps: Sequence[Stamp], given: Sequence[Mapping[str, str | None]]
    ) -> tuple[list[Part], Opening]:
        allow_options(stamps[0].path, self.options, "na")
        each = [
            columnar_parts(stamp, self.options, columnar_kind(stamp.path) == "parquet", own)
            for stamp, own in zip(stamps, given, strict=True)
        ]
        first = each[0][0]
        for part, *_ in each:
            found = [*part.file.names, *part.given]
            require_names(part.stamp.path, found, [*first.file.names, *first.given])
        parts: list[Part] = [part for own in each for part in own if len(part.rows)]
        if not parts:
            raise no_rows(self.path)
        return parts, Opening(first.file.names)

    def _parsed(
        self, stamps: Sequence[Stamp], given: Sequence[Mapping[str, str | None]]
    ) -> tuple[list[Part], Opening]:
        each = [
            parsed_parts(stamp, self.options, own, self.runner)
            for stamp, own in zip(stamps, given, strict=True)
        ]
        for (first, *_), opening in each:
            try:
                opening = opening or opening_of(first)
            except NoRowsError:
                continue
            names = [*opening.names, *first.given]
            return [replace(part, expected=names) for own, _ in each for part in own], opening
        raise no_rows(self.path)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        missing = self.options.missing_words
        runner = self.runner if self.runner.is_running else THREADS
        store = Store(self.parts, names, runner, self._conventions, self.from_folders, missing)
        return [StoredColumn(store, name) for name in names]


def _require_one_kind(files: Sequence[Path]) -> None:
    def kind(file: Path) -> str:
        return columnar_kind(file) or ("text" if is_delimited(file) else file.suffix.lower())

    first = kind(files[0])
    if odd := next((file for file in files if kind(file) != first), None):
        raise FarrError(
            f"{odd} is not the same kind of file as {files[0].name}. Move one kind out, or pick "
            f'one with a pattern, such as "{files[0].parent / "*"}{files[0].suffix}".'
        )


@dataclass(frozen=True, eq=False)
class Ready:
    """A part that is already a piece."""

    piece: Held
    stamp = None
    is_text = False

    def prepare(
        self, names: Sequence[str], verbatim: Collection[str], room: Scratch | None
    ) -> Piece:
        return self.piece


def _stored(pieces: Sequence[Held], names: Sequence[str], runner: Runner) -> list[Loaded]:
    store = Store(
        [Ready(piece) for piece in pieces], names, runner if runner.is_running else THREADS
    )
    return [StoredColumn(store, name) for name in names]


class LazySource:
    """A query runs once for each set of columns, and its rows are kept."""

    def __init__(self, frame: pl.LazyFrame, runner: Runner = THREADS) -> None:
        self.frame, self.runner = frame, runner
        with _running():
            self.names = frame.collect_schema().names()
        self._marked: tuple[Sequence[str], list[int]] | None = None

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        marked = self._marked[0] if self._marked else names
        wanted = list(dict.fromkeys([*names, *marked]))
        query = self.frame.select(pl.nth([self.names.index(name) for name in wanted]))
        frames, pieces, marks, room = list[pl.DataFrame](), list[Held](), list[int](), Scratch()
        with _running():
            for frame in _equal_batches(query):
                some = frame[:: 1 + len(frame) // 200]
                marks.append(hash(tuple(pl.DataFrame([some[name] for name in marked]).hash_rows())))
                frames.append(frame)
                if (
                    pieces
                    or self.runner is not THREADS
                    or len(frames) * frame.width * FRAME_ROWS > HELD_VALUES
                ):
                    pieces += [
                        Held.of({n: as_raw(f[n]) for n in names}, len(f), room) for f in frames
                    ]
                    frames.clear()
        if self._marked and marks != self._marked[1]:
            raise FarrError(
                "The lazy frame gave other rows, or another order, when it was run again. "
                "Sort it by a key, or write it to a file with sink_parquet."
            )
        self._marked = marked, marks
        if pieces:
            return _stored(pieces, names, self.runner)
        whole = pl.concat(frames) if frames else query.clear().collect()
        return [whole[name] for name in names]


def _equal_batches(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The same cuts whichever columns are asked for, which Polars does not promise."""
    rest = None
    for batch in query.collect_batches(chunk_size=FRAME_ROWS):
        rest = batch if rest is None else rest.vstack(batch)
        while len(rest) >= FRAME_ROWS:
            yield rest[:FRAME_ROWS]
            rest = rest[FRAME_ROWS:]
    if rest is not None and len(rest):
        yield rest


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = (str(error).strip() or "no cause is given").splitlines()[0]
        raise FarrError(f"The lazy frame cannot be run: {cause}") from None


class Scattered:
    """Data that is in this process, sent to a cluster in pieces."""

    def __init__(self, source: "Source", runner: Runner) -> None:
        self.source, self.runner, self.names = source, runner, source.names

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        columns: list[Any] = [
            c.whole() if isinstance(c, Streamed) else c for c in self.source.load(names)
        ]
        rows = range(len(columns[0]))
        spans = [rows[first : first + PIECE_ROWS] for first in rows[::PIECE_ROWS]]
        pieces = [
            Held.of(
                {n: as_raw(c[span.start : span.stop]) for n, c in zip(names, columns, strict=True)},
                len(span),
                None,
            )
            for span in spans
        ]
        return _stored(pieces, names, self.runner) if pieces else columns
