"""Parts that must be parsed, which is done once: stretches of text, and whole files of any kind."""

import codecs
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.data.files.cells import Conventions
from farr.data.files.delimited import HEAD_BYTES, DelimitedFile
from farr.data.files.grid import Cut
from farr.data.files.opening import is_delimited, reader_of
from farr.data.files.options import NoRowsError, ReadOptions, Stamp, reading
from farr.data.files.text import PACKED, PACKING, decoded, unpacking
from farr.data.streams.pieces import Held, Piece, as_raw, constant, require_names
from farr.data.streams.runners import THREADS, Runner
from farr.data.streams.scratch import Scratch
from farr.errors import FarrError, quietly

STRETCH_BYTES = 2**24
LONGEST_HEAD = 2**24


class Bytes:
    """A file's bytes, or what it unpacks to."""

    def __init__(self, stamp: Stamp) -> None:
        self.stamp, self.is_packed = stamp, stamp.path.suffix.lower() in PACKED
        self.size = self._unpacked.size if self.is_packed else stamp.size

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_unpacked"}

    @cached_property
    def _unpacked(self) -> Scratch:
        scratch = Scratch()
        for content in unpacking(self.stamp.path, most=2**62):
            scratch.append(content)
        return scratch

    def read(self, start: int, stop: int) -> bytes:
        size = max(0, min(stop, self.size) - start)
        if self.is_packed:
            self._unpacked.read_into(start, content := bytearray(size))
            return bytes(content)
        with reading(self.stamp.path), self.stamp.path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def line_after(self, place: int) -> int:
        while place < self.size and b"\n" not in (ahead := self.read(place, place + 4096)):
            place += len(ahead) or self.size
        return place + ahead.index(b"\n") + 1 if place < self.size else self.size


class Stretch(NamedTuple):
    content: Bytes
    header: bytes
    span: range
    cut: Cut


@dataclass(frozen=True, eq=False)
class ParsedPart:
    stamp: Stamp
    options: ReadOptions
    given: Mapping[str, str | None]  # by the names of folders
    expected: Sequence[str] = ()
    stretch: Stretch | None = None  # None for the whole file

    @property
    def is_text(self) -> bool:
        return is_delimited(self.stamp.path)

    def prepare(
        self, names: Sequence[str], verbatim: Collection[str], room: Scratch | None
    ) -> Piece:
        path = self.stamp.path
        self.stamp.check()
        try:
            with quietly() as warnings:
                reader = self._of_stretch() if self.stretch else reader_of(path, self.options)
                require_names(path, [*reader.names, *self.given], self.expected)
                stored = [name for name in names if name in reader.names] or reader.names[:1]
                if isinstance(reader, DelimitedFile):
                    columns: Sequence[Any] = reader.load(stored, verbatim)
                else:
                    columns = reader.load(stored)
        except NoRowsError:
            return Held.of({name: pl.Series(dtype=pl.Null) for name in names}, 0, None)
        except FarrError as error:
            self.stamp.check()
            raise FarrError(
                f"In {path}: {error}" if str(path) not in str(error) else error
            ) from None
        self.stamp.check()
        found, height = dict(zip(stored, map(as_raw, columns), strict=True)), len(columns[0])
        raw = {n: found[n] if n in found else constant(self.given[n], height) for n in names}
        return Held.of(raw, height, room, warnings)

    def _of_stretch(self) -> DelimitedFile:
        assert self.stretch is not None
        content, header, span, cut = self.stretch
        text, path = header + content.read(span.start, span.stop), self.stamp.path
        if self.options.encoding:
            text = decoded(text, path, self.options.encoding).encode()
        return DelimitedFile(path, self.options, text, cut)


class Opening(NamedTuple):
    """What the head of a file shows."""

    names: Sequence[str]
    conventions: Conventions | None = None
    labels: Mapping[str, str] = {}


def parsed_parts(
    stamp: Stamp, options: ReadOptions, given: Mapping[str, str | None], runner: Runner
) -> tuple[list[ParsedPart], Opening | None]:
    """A long text file is cut into stretches, which shows its opening too."""
    path, whole = stamp.path, ParsedPart(stamp, options, given)
    is_packed = path.suffix.lower() in PACKED
    is_long = stamp.size * (PACKING if is_packed else 1) > 2 * STRETCH_BYTES
    if not (is_long and whole.is_text and _has_plain_line_ends(options.encoding)):
        return [whole], None
    if is_packed and runner is not THREADS:  # a worker cannot read this machine's scratch file
        return [whole], None
    content = Bytes(stamp)
    head = content.read(0, min(content.line_after(4 * HEAD_BYTES), LONGEST_HEAD))
    if not head.endswith(b"\n"):
        return [whole], None
    while head.count(b'"') % 2 and len(head) < min(8 * HEAD_BYTES, content.size):
        head = content.read(0, content.line_after(len(head)))
    as_utf8 = decoded(head, path, options.encoding).encode()
    first = DelimitedFile(path, options, as_utf8, Cut(is_last=False))
    header_line, body_line = first.first_lines
    if isinstance(options.skip, Sequence) and max(options.skip, default=0) >= body_line:
        return [whole], None
    lines = head.splitlines(keepends=True)
    start = sum(map(len, lines[: body_line - 1]))
    header = b"".join(_header_lines(lines[header_line - 1 : body_line - 1]))
    spans, counts = _spans(content, start, runner)
    settled = replace(options, skip=None, sep=first.sep)
    stretches = (
        Stretch(content, header, span, Cut(span is spans[-1], before, first.conventions))
        for span, before in zip(spans, accumulate(counts, initial=body_line - 2), strict=False)
    )
    parts = [ParsedPart(stamp, settled, given, stretch=stretch) for stretch in stretches]
    return parts, Opening(first.names, first.conventions)


def _header_lines(lines: Sequence[bytes]) -> Iterator[bytes]:
    """The first, and any more that a quoted name runs on to."""
    quotes = 0
    for line in lines:
        yield line
        if not (quotes := quotes + line.count(b'"')) % 2:
            return


def _has_plain_line_ends(encoding: str | None) -> bool:
    try:
        return codecs.decode(b'"\n', encoding or "utf-8") == '"\n'
    except (LookupError, UnicodeError, TypeError):
        return False


def _marks(stretch: tuple[Bytes, int, int]) -> tuple[int, int]:
    data = np.frombuffer(stretch[0].read(*stretch[1:]), np.uint8)
    return int(np.count_nonzero(data == ord("\n"))), int(np.count_nonzero(data == ord('"')))


def _spans(content: Bytes, start: int, runner: Runner) -> tuple[list[range], list[int]]:
    """Stretches of whole rows, and their numbers of lines. None ends inside quotes."""
    number = max(1, (content.size - start) // STRETCH_BYTES)
    places = (start + (content.size - start) * i // number for i in range(1, number))
    edges = sorted({start, content.size, *map(content.line_after, places)})
    lines, quotes = np.transpose(
        list(runner.map(_marks, [(content, *own) for own in pairwise(edges)]))
    )
    lines_before, is_open = np.append(0, lines.cumsum()), np.append(0, quotes.cumsum() % 2)
    for i in np.flatnonzero(is_open[:-1]).tolist():
        if moved := _past_the_quote(content, edges[i], edges[i + 1]):
            edges[i], lines_before[i] = edges[i] + len(moved), lines_before[i] + moved.count(b"\n")
    return [range(*pair) for pair in pairwise(edges)], np.diff(lines_before).tolist()


def _past_the_quote(content: Bytes, start: int, limit: int) -> bytes:
    """The rest of a row that is cut inside quotes. A quote that never closes is an inch sign."""
    ahead, quotes, taken = content.read(start, min(limit, start + 4 * HEAD_BYTES)), 1, 0
    for line in ahead.split(b"\n")[:-2]:
        taken, quotes = taken + len(line) + 1, quotes + line.count(b'"')
        if not quotes % 2:
            return ahead[:taken]
    return b""


def opening_of(part: ParsedPart) -> Opening:
    with quietly():  # its warnings come with its rows
        reader = reader_of(part.stamp.path, part.options)
    conventions = reader.conventions if isinstance(reader, DelimitedFile) else None
    return Opening(reader.names, conventions, getattr(reader, "labels", {}))
