"""Delimited text. Polars reads large, regular files; all others are read line by line."""

import csv
import io
import mmap
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl

from farr.core.errors import FarrError
from farr.core.threads import stop_if_abandoned
from farr.data.files.cells import Conventions
from farr.data.files.layout import margins
from farr.data.files.layout.grid import FIELDS, NUMBER, SEPARATORS, WHOLE, Cut, Grid, conventions_of
from farr.data.files.layout.margins import HEAD_ROWS, TAIL_ROWS, Line
from farr.data.files.layout.summary_rows import may_end_with_summaries
from farr.data.files.options import ReadOptions, named, not_decodable
from farr.data.files.regular import RegularText
from farr.data.files.text import decoded, possible_encodings, utf8_bytes

MAX_FIELDS = 50_000
# A file no larger than this is read line by line, into a grid.
HEAD_BYTES = 2**16
_BATCH_ROWS = 50_000
_IN_QUOTES = re.compile(r'"[^"]*(?:""[^"]*)*"')
# R's write.table separates quoted names by spaces. With one column, only the row names show it.
_WRITE_TABLE = re.compile(r'"[^"\n]*"(?:(?: "[^"\n]*")+\r?\n|\r?\n"[^"\n]*" [^\s,;|])')


def _records(
    text: str, sep: str, path: Path, whole: bool, lines_left_out: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line's number. Only a `whole` file must close its quotes."""
    stream = io.StringIO(text, newline="")
    lines = stream.readlines() if whole else []
    reader = csv.reader(lines or stream, delimiter=sep, skipinitialspace=True)
    number = 1
    try:
        for record in reader:
            if len(record) > MAX_FIELDS:
                raise FarrError(
                    f"Line {number + lines_left_out} of {path.name} has over "
                    f"{MAX_FIELDS:,} fields, the limit."
                )
            if whole and (reader.line_num > number or reader.line_num == len(lines)):
                _check_quotes(lines[number - 1 : reader.line_num], len(record), sep)
            yield number, record
            number = reader.line_num + 1
    except csv.Error:
        if whole:
            raise FarrError(
                f"In {path.name}, a quote that opens on line {number + lines_left_out} is not "
                "closed. Close it or, if the file is truncated, export it again."
            ) from None


def _check_quotes(lines: list[str], fields: int, sep: str) -> None:
    """A stray quote swallows the rows up to the next one. A real field of several lines is closed
    properly, and its lines do not each look like a row."""
    trimmed = [re.sub(rf'" +(?={re.escape(sep)}|[\r\n]|$)', '"', line) for line in lines]
    next(csv.reader(trimmed, delimiter=sep, skipinitialspace=True, strict=True), None)
    if lines[1:] and fields > 1 and all(line.count(sep) == fields - 1 for line in lines):
        raise csv.Error


def separator(head: str, path: Path) -> str:
    """The one that splits the most lines, the header included, into the same number of fields."""
    if declared := re.match(r"sep=(.)\r?\n", head):
        return declared[1]
    if _WRITE_TABLE.match(head):
        return " "

    def agreement(sep: str) -> int:
        sizes = Counter(len(r) for _, r in islice(_records(head, sep, path, False), HEAD_ROWS) if r)
        return max((lines for size, lines in sizes.items() if size > 1), default=0)

    scores = {sep: agreement(sep) if sep in head else 0 for sep in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    # If a one-word name stands right above values that split, such as 1,5 or I10;E11, they are
    # one column. A title would have names below it.
    name, *values = head.strip().splitlines()[:2] or [""]
    if (
        re.fullmatch(r"\w+", name)
        and values
        and all(re.search(r"\d", v) for v in values[0].split(best))
    ):
        return next((sep for sep in SEPARATORS if sep not in head), best)
    return best if scores[best] else ","


def _outline(head: str, sep: str) -> list[list[str]]:
    """The fields of the first lines, with a lone quote in place of each field in quotes."""
    lines = _IN_QUOTES.sub('"', head).splitlines()[:HEAD_ROWS]
    return [[field.strip() for field in line.split(sep)] for line in lines if line]


def _quoted_places(outline: Sequence[Sequence[str]]) -> list[int]:
    """The columns that are in quotes. If every field is, the quotes say nothing."""
    rows = outline[len(outline) // 2 :]  # below any title
    columns = [set(column) - {""} for column in zip_longest(*rows, fillvalue="")]
    if all(column <= {'"'} for column in columns):
        return []
    return [i for i, column in enumerate(columns) if column - {"NA"} == {'"'}]


def _has_row_names(outline: Sequence[Sequence[str]]) -> bool:
    """R's write.table starts each row with its name in quotes, which has no heading."""
    header, *rows = outline or [[]]
    return (
        set(header) == {'"'}
        and all(len(row) == len(header) + 1 and row[0] == '"' for row in rows)
        and any(row[-1] for row in rows)
    )


def _grid(text: str, sep: str, path: Path, lines_left_out: int) -> pl.DataFrame:
    records, frames = _records(text, sep, path, True, lines_left_out), []
    while batch := list(islice(records, _BATCH_ROWS)):
        stop_if_abandoned()
        numbers, rows = zip(*batch, strict=True)
        sizes = list(map(len, rows))
        if max(sizes) * len(rows) > 100 * sum(sizes) + 10**6:
            line = numbers[sizes.index(max(sizes))] + lines_left_out
            raise FarrError(
                f"{path.name} is ragged: line {line} has {max(sizes)} fields. Correct it."
            )
        columns = [
            pl.Series(str(i), cells, pl.String) for i, cells in enumerate(zip_longest(*rows))
        ]
        frames.append(
            pl.DataFrame([pl.Series(NUMBER, numbers), pl.Series(FIELDS, sizes), *columns])
        )
    if not any(frame.width > 2 for frame in frames):
        raise FarrError(f"{named(path)} is empty. Export or download it again.")
    return pl.concat(frames, how="diagonal")


class DelimitedFile:
    def __init__(
        self, path: Path, options: ReadOptions, content: bytes | None = None, cut: Cut = WHOLE
    ) -> None:
        self.path, self.options, self.cut = path, options, cut
        self.content = utf8_bytes(path, options.encoding) if content is None else content
        head = self._whole_lines(self.content, 0)
        if "\0" in head:
            raise not_decodable(
                path,
                options.encoding,
                ", or is not a text file at all",
                possible_encodings(self.content),
            )
        self.sep = options.sep or separator(head, path)
        outline = _outline(head, self.sep) if '"' in head else []
        if _has_row_names(outline):
            self.content = f'""{self.sep}'.encode() + self.content[:].removeprefix(BOM_UTF8)
            head = self._whole_lines(self.content, 0)
        self._quoted = _quoted_places(outline)
        self.regular = (
            self._as_regular(head) if len(head) < len(self.content) > HEAD_BYTES else None
        )

    @property
    def names(self) -> Sequence[str]:
        return (self.regular or self.grid).names

    @property
    def conventions(self) -> Conventions:
        return (self.regular or self.grid).conventions

    @property
    def first_lines(self) -> tuple[int, int]:
        """Those of the header and of the first row."""
        return (1, 2) if self.regular else self.grid.first_lines

    def _whole_lines(self, content: bytes | mmap.mmap, start: int) -> str:
        """Some lines from `start`: more for a wide file, and never part of one."""
        first = content.find(b"\n", start) - start
        end = content.find(b"\n", start + max(HEAD_BYTES, 20 * first))
        return decoded(
            content[start : end if end >= 0 else len(content)],
            self.path,
            None,
            self.cut.lines_left_out,
        )

    def _lines(self, text: str) -> list[Line]:
        records = islice(_records(text, self.sep, self.path, whole=False), HEAD_ROWS)
        return [Line(number, list(map(str.strip, record))) for number, record in records]

    def _as_regular(self, head: str) -> RegularText | None:
        """If the file starts with its header and ends with an ordinary row."""
        lines = self._lines(head)
        if (
            self.options.skip is not None
            or len(lines) < 3
            or not all(any(line.cells) for line in lines)
        ):
            return None
        header = lines[0]
        has_all_names = len(header.cells) == header.filled + (not header.cells[0]) > 1
        if not has_all_names or lines[1].number != 2:
            return None
        is_first, tail = self.cut.conventions is None, list[Line]()
        if is_first or self.cut.is_last:
            profile = margins.body_profile(lines)
            if is_first and margins.find_header(lines, profile, self.path, "line") != 0:
                return None
        if self.cut.is_last:
            ending = self.content[-HEAD_BYTES:].rstrip(b"\r\n").splitlines()[1:][-TAIL_ROWS:]
            tail = self._lines(b"\n".join(ending).decode(errors="replace"))
            if (
                not (tail and tail[-1].cell(0))
                or margins.count_notes([lines[1], *tail], profile)
                or any(margins.is_total(line, lines) for line in tail)
            ):
                return None
        source = self.path if isinstance(self.content, mmap.mmap) else self.content
        conventions = self.cut.conventions or conventions_of(
            header, lines[1:], self.options, self.sep, self._quoted
        )
        regular = RegularText(source, self.content, self.sep, lines, conventions)
        ends = [*lines[1:], *(line for line in tail if line.filled)]
        if (
            self.cut.is_last
            and may_end_with_summaries(ends, conventions.mark)
            and regular.ends_with_summaries(ends, self.cut.preceding)
        ):
            return None
        return regular

    @cached_property
    def grid(self) -> Grid:
        left_out = self.cut.lines_left_out
        text = decoded(self.content, self.path, None, left_out).removeprefix("\ufeff")
        text = re.sub(r"\Asep=.(?=\r?\n)", "", text)
        cells = _grid(text, self.sep, self.path, left_out)
        return Grid(cells, self.path, self.options, self.sep, self.cut, self._quoted)

    def load(
        self, names: Sequence[str], verbatim: Collection[str] | None = None
    ) -> list[pl.Series]:
        columns = self.regular.load(names, verbatim) if self.regular else None
        if columns is None and not set(names) <= set(self.grid.names):
            raise FarrError(f"{self.path.name} has an unnamed column with no values. Remove it.")
        return self.grid.load(names, verbatim) if columns is None else columns
