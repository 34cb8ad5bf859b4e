"""Parts that must be parsed, which is done once: stretches of text, and whole files of any kind."""

from codecs import BOM_UTF8
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import polars as pl

from farr.core.errors import FarrError, quietly
from farr.core.tuning import tuning
from farr.data.files.cells import Conventions
from farr.data.files.delimited import DelimitedFile, separator
from farr.data.files.layout.grid import Cut
from farr.data.files.opening import TEXT_OPTIONS, FileFormat, allow_options, reader_of, text_size
from farr.data.files.options import NoRowsError, ReadOptions, Stamp
from farr.data.files.text import decoded
from farr.data.streams.pieces import HeldPiece, Piece, as_raw, constant, match_names
from farr.data.streams.runners import THREADS, Runner
from farr.data.streams.scratch import Scratch
from farr.data.streams.text.content import Content, needs_copy
from farr.data.streams.text.cuts import LONGEST_FIELD, lines_until_closed, scan_quotes, stretches

LONGEST_HEAD = 2**24


class Stretch(NamedTuple):
    content: Content
    header: bytes
    span: range
    cut: Cut


@dataclass(frozen=True, eq=False)
class ParsedPart:
    stamp: Stamp
    format: FileFormat
    options: ReadOptions
    given: Mapping[str, str | None]  # by the names of folders
    expected: Sequence[str] = ()
    stretch: Stretch | None = None  # None for the whole file

    @property
    def is_text(self) -> bool:
        return self.format == "text"

    @property
    def may_end_with_totals(self) -> bool:
        return self.stretch is not None and self.stretch.cut.is_last

    def prepare(
        self, names: Sequence[str], verbatim: Collection[str], scratch: Scratch | None
    ) -> Piece:
        path = self.stamp.path
        self.stamp.check()
        try:
            with quietly() as warnings:
                reader = (
                    self._of_stretch()
                    if self.stretch
                    else reader_of(path, self.format, self.options)
                )
                spelling = match_names(path, [*reader.names, *self.given], self.expected)
                spelt = {name: spelling.get(name, name) for name in names}
                stored = [name for name in spelt.values() if name in reader.names]
                stored = stored or [*reader.names[:1]]  # some column must show the height
                as_text = [spelling.get(name, name) for name in verbatim]
                columns: Sequence[Any] = (
                    reader.load(stored, as_text)
                    if isinstance(reader, DelimitedFile)
                    else reader.load(stored)
                )
        except NoRowsError:
            return HeldPiece.of({name: pl.Series(dtype=pl.Null) for name in names}, 0, None)
        except FarrError as error:
            self.stamp.check()
            raise FarrError(
                f"In {path}: " if str(path) not in str(error) else "", error.message
            ) from None
        self.stamp.check()
        found, height = dict(zip(stored, map(as_raw, columns), strict=True)), len(columns[0])
        raw = {
            name: found[key] if key in found else constant(self.given[key], height)
            for name, key in spelt.items()
        }
        conventions = reader.conventions if isinstance(reader, DelimitedFile) else None
        return HeldPiece.of(raw, height, scratch, warnings, conventions)

    def _of_stretch(self) -> DelimitedFile:
        assert self.stretch is not None
        content, header, span, cut = self.stretch
        text, path = header + content.read(span.start, span.stop), self.stamp.path
        if self.options.encoding:
            text = decoded(text, path, self.options.encoding, cut.lines_left_out).encode()
        return DelimitedFile(path, self.options, text, cut)


class FileHead(NamedTuple):
    """What the head of a file shows."""

    names: Sequence[str]
    conventions: Conventions | None = None
    labels: Mapping[str, str] = {}


def parsed_parts(
    whole: ParsedPart, runner: Runner, scratch: Scratch
) -> tuple[list[ParsedPart], FileHead | None]:
    """A long text file is cut into stretches, for which its head is read too."""
    stamp, options, path = whole.stamp, whole.options, whole.stamp.path
    is_long = text_size(path, stamp.size) > 2 * tuning.stretch_bytes
    # A worker cannot read this machine's scratch file.
    if not (is_long and whole.is_text) or (
        runner is not THREADS and needs_copy(stamp, options.encoding)
    ):
        return [whole], None
    allow_options(path, options, *TEXT_OPTIONS)
    content = Content(stamp, options.encoding, scratch)
    head = content.read(0, min(content.line_after(tuning.opening_bytes), LONGEST_HEAD))
    if not head.endswith(b"\n"):
        return [whole], None
    sep = options.sep or separator(decoded(head, path, content.encoding), path)
    if scan_quotes(head, sep).leave_open(False):
        head += lines_until_closed(content.read(len(head), len(head) + LONGEST_FIELD), sep, True)
    as_utf8 = decoded(head, path, content.encoding).encode()
    first = DelimitedFile(path, replace(options, sep=sep), as_utf8, Cut(is_last=False))
    header_line, body_line = first.first_lines
    lines = head.splitlines(keepends=True)
    start = sum(map(len, lines[: body_line - 1]))
    above = b"".join(lines[header_line - 1 : body_line - 1])
    header = lines_until_closed(above.removeprefix(BOM_UTF8), sep, False)
    spans = list(stretches(content, start, tuning.stretch_bytes, sep, runner))
    firsts = [body_line + before for _, before in spans]
    listed = options.skip if isinstance(options.skip, Sequence) else ()
    preceding = [partial(content.read, span.start, span.stop) for span, _ in spans[:-1]]
    parts = []
    for (span, _), (line, next_line) in zip(spans, pairwise([*firsts, inf]), strict=True):
        # With skip, the user has said what is not data, so the end is not searched for totals.
        is_last = next_line == inf and options.skip is None
        cut = Cut(
            is_last,
            int(line) - 1 - header.count(b"\n"),
            first.conventions,
            preceding if is_last else (),
        )
        skip = [number for number in listed if line <= number < next_line] or None
        stretch_options = replace(options, skip=skip, sep=sep, encoding=content.encoding)
        parts.append(
            replace(whole, options=stretch_options, stretch=Stretch(content, header, span, cut))
        )
    return parts, FileHead(first.names, first.conventions)


def head_of(part: ParsedPart) -> FileHead:
    with quietly():  # its warnings come with its rows
        reader = reader_of(part.stamp.path, part.format, part.options)
        conventions = reader.conventions if isinstance(reader, DelimitedFile) else None
        return FileHead(reader.names, conventions, getattr(reader, "labels", {}))
