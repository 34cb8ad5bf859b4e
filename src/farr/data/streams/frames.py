"""Frames as sources in pieces: lazy ones, and those meant for a cluster."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from farr.core.errors import FarrError
from farr.core.tuning import tuning
from farr.data.sources import QuerySource, Source, Wrapper
from farr.data.streams.pieces import HeldPiece, Piece, as_raw
from farr.data.streams.runners import THREADS, Runner
from farr.data.streams.scratch import Scratch
from farr.data.streams.store import Store
from farr.data.streams.table import StoredColumn
from farr.data.table import Loaded, Streamed


@dataclass(frozen=True, eq=False)
class ReadyPart:
    """A part that is already a piece."""

    piece: HeldPiece
    stamp = None
    is_text = False

    def prepare(
        self, names: Sequence[str], verbatim: Collection[str], scratch: Scratch | None
    ) -> Piece:
        return self.piece


def _stored(pieces: Sequence[HeldPiece], names: Sequence[str], runner: Runner) -> list[Loaded]:
    store = Store([ReadyPart(piece) for piece in pieces], names, runner)
    return [StoredColumn(store, name) for name in names]


class LazySource(QuerySource):
    """A query runs once for each set of columns, and its rows are kept."""

    def __init__(self, frame: pl.LazyFrame, runner: Runner = THREADS) -> None:
        self.frame, self.runner = frame, runner
        with _running():
            self.names = frame.collect_schema().names()
        # Some columns and a hash of each batch of them, to check that a rerun gives the same rows.
        self._first_run: tuple[Sequence[str], list[int]] | None = None

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        hashed = self._first_run[0] if self._first_run else names
        wanted = list(dict.fromkeys([*names, *hashed]))
        query = self.frame.select(pl.nth([self.names.index(name) for name in wanted]))
        frames, pieces, hashes = list[pl.DataFrame](), list[HeldPiece](), list[int]()
        scratch = Scratch()
        with _running():
            for frame in _equal_batches(query):
                some = frame[:: 1 + len(frame) // 200]
                hashes.append(
                    hash(tuple(pl.DataFrame([some[name] for name in hashed]).hash_rows()))
                )
                frames.append(frame)
                if (
                    pieces
                    or self.runner is not THREADS
                    or len(frames) * frame.width * tuning.query_batch_rows > tuning.held_values
                ):
                    pieces += [
                        HeldPiece.of({n: as_raw(f[n]) for n in names}, len(f), scratch)
                        for f in frames
                    ]
                    frames.clear()
        if self._first_run and hashes != self._first_run[1]:
            raise FarrError(
                "The lazy frame gave other rows, or another order, when it was run again. "
                "Sort it by a key, or write it to a file with sink_parquet."
            )
        self._first_run = hashed, hashes
        if pieces:
            return _stored(pieces, names, self.runner)
        whole = pl.concat(frames) if frames else query.clear().collect()
        return [whole[name] for name in names]


def _equal_batches(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The same cuts whichever columns are asked for, which Polars does not promise."""
    rest = None
    for batch in query.collect_batches(chunk_size=tuning.query_batch_rows):
        rest = batch if rest is None else rest.vstack(batch)
        while len(rest) >= tuning.query_batch_rows:
            yield rest[: tuning.query_batch_rows]
            rest = rest[tuning.query_batch_rows :]
    if rest is not None and len(rest):
        yield rest


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = (str(error).strip() or "no cause is given").splitlines()[0]
        raise FarrError(f"The lazy frame cannot be run: {cause}") from None


class Scattered(Wrapper):
    """Data that is in this process, sent to a cluster in pieces."""

    can_stream = False

    def __init__(self, source: Source, runner: Runner) -> None:
        self.source, self.runner = source, runner

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        columns: list[Any] = [
            c.whole() if isinstance(c, Streamed) else c for c in self.source.load(names)
        ]
        rows = range(len(columns[0]))
        spans = [rows[first : first + tuning.piece_rows] for first in rows[:: tuning.piece_rows]]
        pieces = [
            HeldPiece.of(
                {n: as_raw(c[span.start : span.stop]) for n, c in zip(names, columns, strict=True)},
                len(span),
                None,
            )
            for span in spans
        ]
        return _stored(pieces, names, self.runner) if pieces else columns
