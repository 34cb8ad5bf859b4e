"""Large text files read by Polars, with a check that every line has the header's fields.

Polars pads short lines in silence, and does not look at the fields of columns that it skips.
"""

import mmap
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.core.threads import in_order
from farr.data.files.cells import ALWAYS_MISSING, Conventions, typed, without_codes
from farr.data.files.layout import margins
from farr.data.files.layout.margins import Line
from farr.data.files.layout.summary_rows import Numbers, count_summaries, numeric_places

CHUNK = 2**18  # stays in the processor's cache
_TASK = 16 * CHUNK
_BLANK_LINES = re.compile(rb"\n[\r\n]*\n")
_LINE_END_MARK = "\x1e"
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")


class ByteCounts(NamedTuple):
    separators: int
    lines: int
    leading_zeros: bool  # some field starts as 007 does


def _count_bytes(content: bytes | mmap.mmap, end: int, sep: str, seek_zeros: bool) -> ByteCounts:
    data = np.frombuffer(content, np.uint8, end)

    def count(first: int) -> ByteCounts:
        separators, lines, zeros = 0, 0, False
        for start in range(first, min(end, first + _TASK), CHUNK):
            piece = data[start : start + CHUNK + 2]
            is_separator = piece == ord(sep)
            separators += int(np.count_nonzero(is_separator[:CHUNK]))
            lines += int(np.count_nonzero(piece[:CHUNK] == ord("\n")))
            if seek_zeros and not zeros:
                is_separator |= piece <= ord('"')  # now also a line end, space or quote
                found = is_separator[:-2]
                found &= piece[1:-1] == ord("0")
                found &= piece[2:] >= ord("0")
                zeros = bool(found.any() and (found & (piece[2:] <= ord("9"))).any())
        return ByteCounts(separators, lines, zeros)

    separators, lines, zeros = map(sum, zip(*in_order(count, range(0, end, _TASK)), strict=True))
    return ByteCounts(separators, lines + 1, bool(zeros))


class RegularText:
    def __init__(
        self,
        source: Path | bytes,
        content: bytes | mmap.mmap,
        sep: str,
        head: Sequence[Line],
        conventions: Conventions,
    ) -> None:
        self._is_joined = False
        self.source, self.content, self.sep = source, content, sep
        self.conventions, self._first_cells = conventions, margins.columns_of(head[1:])
        names = margins.column_names(head[0])
        self.names = [name or f"column_{i + 1}" for i, name in enumerate(names)]

    def load(
        self, names: Sequence[str], verbatim: Collection[str] | None
    ) -> list[pl.Series] | None:
        """The columns, or None if the file is not regular after all."""
        if (columns := self._load(names, verbatim)) is not None:
            return columns
        # Blank lines and fields of several lines fail the check, so try again without them.
        joined = self._with_fields_joined()
        dense, blanks = _BLANK_LINES.subn(b"\n", joined or self.content)
        if not (joined or blanks):
            return None
        self.source = self.content = dense
        self._is_joined |= bool(joined)
        return self._load(names, verbatim)

    def load_if_tidy(self) -> list[pl.Series] | None:
        """Every column, or None if that takes a copy of the text or of its numbers as text."""
        return self._load(self.names, None, numbers_as_text=False)

    def _with_fields_joined(self) -> bytes | None:
        """With a placeholder for each line end in quotes. None if the quotes might be stray."""
        if self.content.find(b'"', 0) < 0 or self.content.find(_LINE_END_MARK.encode(), 0) >= 0:
            return None
        data = np.frombuffer(self.content, np.uint8).copy()
        ends, quotes = (np.flatnonzero(data == ord(sign)) for sign in '\n"')
        inside = np.flatnonzero(quotes.searchsorted(ends) % 2)
        if len(quotes) % 2 or not len(inside) or not inside[0] or inside[-1] + 1 == len(ends):
            return None
        separators = np.flatnonzero(data == ord(self.sep)).searchsorted(ends)
        is_like_row = np.diff(separators, prepend=0) == len(self.names) - 1
        if (is_like_row[inside] & is_like_row[inside + 1]).any():
            return None
        data[ends[inside]] = ord(_LINE_END_MARK)
        return data.tobytes()

    def _load(
        self, names: Sequence[str], verbatim: Collection[str] | None, numbers_as_text: bool = True
    ) -> list[pl.Series] | None:
        places, last = [self.names.index(name) for name in names], len(self.names) - 1
        wanted = list(dict.fromkeys([*places, last]))
        kinds = {
            p: pl.String if self.names[p] in (verbatim or ()) else self._guess(p) for p in wanted
        }
        ending = self.content[-CHUNK:]
        end = len(self.content) - len(ending) + len(ending.rstrip(b"\r\n"))
        counts = _count_bytes(self.content, end, self.sep, set(kinds.values()) != {pl.String})
        frame = None if counts.leading_zeros else self._read(kinds)
        # If a later row does not fit the guess, the columns are read as text and typed later.
        if frame is None and numbers_as_text:
            frame = self._read(dict.fromkeys(kinds, pl.String))
        if frame is None or len(frame) != counts.lines - 1 + _blank_lines(ending):
            return None
        frame = frame.head(counts.lines - 1)
        # With the right number of separators in all, it is enough that no line is short, as a last
        # column with no gaps shows, or that none is long, as reading every column does.
        all_seen = frame.width > last and not all(column.has_nulls() for column in frame)
        adds_up = counts.separators == counts.lines * last
        is_proven = adds_up and (all_seen or not frame[str(last)].has_nulls())
        if (self._is_joined or not is_proven) and not self._lines_agree(counts.lines):
            return None
        if self._is_joined:
            frame = frame.with_columns(pl.col(pl.String).str.replace_all(_LINE_END_MARK, "\n"))
        spaced = (c for c in frame if c.dtype == pl.String and c.str.starts_with(" ").any())
        if self.content.find(b'"', 0) >= 0 and any(c.str.contains('^ +"').any() for c in spaced):
            return None  # Polars takes a quote after a space as part of the value
        columns = (frame[str(place)].alias(name) for place, name in zip(places, names, strict=True))
        conventions = self.conventions._replace(verbatim=verbatim)
        return [
            typed(c, conventions) if c.dtype == pl.String else without_codes(c, conventions.missing)
            for c in columns
        ]

    def ends_with_summaries(
        self, lines: Sequence[Line], preceding: Sequence[Callable[[], bytes]]
    ) -> bool:
        """By all the rows, of which `lines` are the first and last. Also if they cannot be read."""
        if not (places := numeric_places(lines)):
            return False
        frame = (
            self._read(dict.fromkeys(places, pl.String)) if places[-1] < len(self.names) else None
        )
        if frame is None:
            return True
        frame = frame.head(len(frame) - _blank_lines(self.content[-CHUNK:]))
        numbers = Numbers.of(frame.get_columns(), self.conventions.mark)
        return count_summaries(numbers, lines, places, self.conventions, preceding) > 0

    def _guess(self, place: int) -> type[pl.DataType]:
        cells = set[str](*self._first_cells[place : place + 1]) - {*ALWAYS_MISSING}
        if cells and all(map(_WHOLE.fullmatch, cells)):
            return pl.Int64
        mark = self._mark
        # Polars takes a point beside decimal commas, though there it may separate thousands.
        unsure = self._has_points if mark == "," else self.conventions.point_is_ambiguous
        if not cells or unsure or mark == self.sep or self.names[place] in self.conventions.quoted:
            return pl.String
        is_decimal = re.compile(rf"-?[0-9]*[{mark}]?[0-9]+([eE][-+]?[0-9]+)?").fullmatch
        return (
            pl.Float64
            if all(map(is_decimal, cells)) and any(mark in c for c in cells)
            else pl.String
        )

    @property
    def _mark(self) -> str:
        return self.conventions.mark or "."

    @cached_property
    def _has_points(self) -> bool:
        return self.content.find(b".", self.content.find(b"\n", 0)) >= 0

    def _read(self, kinds: Mapping[int, type[pl.DataType]]) -> pl.DataFrame | None:
        schema = {str(i): kinds.get(i, pl.String) for i in range(len(self.names))}
        # Looking for a word in every field costs a quarter more, so only if the file can have it.
        has_word = (
            any(kind != pl.String for kind in kinds.values())
            and self.content.find(b"N", self.content.find(b"\n", 0)) >= 0
        )
        try:
            query = pl.scan_csv(
                self.source,
                glob=False,
                has_header=False,
                skip_lines=1,
                schema=schema,
                separator=self.sep,
                null_values="NA" if has_word else None,
                decimal_comma=self._mark == "," != self.sep,
            )
            return query.select(map(str, sorted(kinds))).collect()
        except pl.exceptions.PolarsError:
            return None

    def _lines_agree(self, lines: int) -> bool:
        """Whether every line has some value, whole quotes, and the header's number of fields."""
        sep = re.escape(self.sep)
        field = rf'(?:[^"{sep}]*|"(?:[^"]|"")*")'
        line = pl.first()
        is_valid = line.str.contains(rf"^{field}(?:{sep}{field}){{{len(self.names) - 1}}}$")
        is_valid &= line.str.contains(rf'[^\s"{sep}]')
        try:
            return bool(
                pl.scan_lines(self.source, glob=False).select(is_valid.sum()).collect().item()
                == lines
            )
        except pl.exceptions.PolarsError:
            return False


def _blank_lines(ending: bytes) -> int:
    """Polars reads each empty line at the end as a row."""
    return max(0, ending[len(ending.rstrip(b"\r\n")) :].count(b"\n") - 1)
