"""Where the table is in a sheet or text file that also holds titles, units, totals or notes."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.files.cells import ANY_MISSING, is_value

HEAD_ROWS = 120
TAIL_ROWS = 30
_TOTAL = re.compile(
    r"(?i)(grand |sub[- ]?)?(totals?|totale|totaal|sum|summe|gesamt|합 ?계|총 ?계|소 ?계|合計|合计)"
    r"\W*(\(.*\))?"
)
# These can be ordinary categories too, so they count only if their figures agree.
_SUMMARY = re.compile(r"(?i)(totals?|all|overall|mean|average|평균|전체)\b.*")
_NOTE = re.compile(r"(?i)[*†#`]|(sources?|notes?|abbreviations?|key|data|자료|출처|주)\b.*:")


class Line(NamedTuple):
    number: int  # as an editor or spreadsheet counts
    cells: Sequence[str]  # stripped

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def __str__(self) -> str:
        return ", ".join(filter(None, self.cells))[:60]


def columns_of(lines: Sequence[Line]) -> list[tuple[str, ...]]:
    return list(zip_longest(*(line.cells for line in lines), fillvalue=""))


class BodyProfile(NamedTuple):
    """What the body of a table looks like, to tell its rows from others."""

    filled: int  # the columns that are in use
    measured: list[int]  # those that hold numbers or dates

    def words_in(self, line: Line) -> list[str]:
        cells = (line.cell(column) for column in self.measured)
        return [cell for cell in cells if cell not in ANY_MISSING and not is_value(cell)]

    def values_in(self, line: Line) -> int:
        return sum(is_value(line.cell(column)) for column in self.measured)


def body_profile(lines: Sequence[Line]) -> BodyProfile:
    """From rows that have values, or all rows if none has. Titles are mostly in the first half."""
    with_values = [line for line in lines if any(map(is_value, line.cells))]
    body = (with_values[len(with_values) // 2 :] or lines[1:] or lines)[-20:]
    columns = [[cell for cell in column if cell not in ANY_MISSING] for column in columns_of(body)]
    measured = [i for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]
    return BodyProfile(sum(map(bool, columns)), measured)


def find_header(lines: Sequence[Line], profile: BodyProfile, path: Path, word: str) -> int:
    """The position of the header among lines that are not empty. `word` is "line" or "row"."""

    def is_data(line: Line) -> bool:
        return 2 * line.filled > profile.filled and profile.values_in(line) > len(
            profile.words_in(line)
        )

    starts = (
        i
        for i, line in enumerate(lines)
        if is_data(line) and all(map(is_data, lines[i + 1 : i + 2]))
    )
    first_data = next(starts, len(lines))
    if not first_data:
        _require_names(lines[0], profile, path)
        return 0
    header = _likeliest_header(lines[:first_data], profile)
    below = lines[header + 1 : header + 2]
    if below and (words := profile.words_in(below[0])) and not profile.values_in(below[0]):
        number, titles = below[0].number, [*range(1, lines[header].number)]
        raise FarrError(
            f"In {path.name}, {word} {number} has text such as {words[0]!r} where the rows below "
            f"have numbers. If it is a row of units, leave it out with ",
            skipping(*titles, number),
            ". If it is the header, use ",
            Option("skip", number - 1),
            ". If it is data, use ",
            Option("skip", len(titles)),
            " and correct the value, or name it in ",
            Option("na"),
            ".",
        )
    return header


def skipping(*numbers: int) -> Option:
    return Option("skip", sorted(numbers))


def _likeliest_header(above: Sequence[Line], profile: BodyProfile) -> int:
    """The first line that names nearly every column. Rows with gaps may stand below it."""
    with_words = [
        i for i, line in enumerate(above) if profile.words_in(line) and not profile.values_in(line)
    ]
    if not with_words:  # the names are numbers, or the table is all text
        return next((i for i, line in enumerate(above) if 2 * line.filled > profile.filled), 0)

    def names(i: int) -> int:
        return above[i].filled + (not above[i].cell(0) and above[i].filled > 1)  # over row names

    if 2 * above[0].filled > profile.filled and names(0) >= profile.filled and 0 not in with_words:
        return 0
    fullest = min(profile.filled, max(map(names, with_words)))
    candidates = [i for i in with_words if names(i) >= fullest]
    # Above a narrow table, "Exported by:, Jane" is as full as the header.
    return next((i for i in candidates if not above[i].cell(0).endswith(":")), candidates[0])


def _require_names(line: Line, profile: BodyProfile, path: Path) -> None:
    """Numbers can be names, as years or visits are, but then they count upwards."""
    numbers = [cell for cell in line.cells if is_value(cell)]
    whole = [int(cell) for cell in numbers if cell.isascii() and cell.isdigit()]
    counting = len(whole) == len(numbers) > 1 and whole == sorted(set(whole))
    like_names = counting and (1900 < whole[0] < 2100 or whole[-1] - whole[0] < len(whole))
    over_labels = (
        counting and len(whole) > 2 and line.cell(0).lower() in ("id", "subject", "patient")
    )
    if not (profile.words_in(line) or like_names or over_labels):
        raise FarrError(
            f"{path.name} seems to have no header: it starts with {line}. Add a row of column "
            "names or, if these are the names, use ",
            Option("skip", 0),
            ".",
        )


def count_notes(tail: Sequence[Line], profile: BodyProfile) -> int:
    """How many of the lines after the first are closing notes: sparse, and marked or set apart."""
    start = len(tail)
    while (
        start > 1
        and 2 * tail[start - 1].filled <= max(2, profile.filled)
        and not profile.values_in(tail[start - 1])
    ):
        start -= 1
    for first in range(start, len(tail) if profile.filled > 1 else 0):
        block = tail[first:]
        with_words = any(len(cell.split()) > 2 for line in block for cell in line.cells)
        has_words_among_numbers = any(map(profile.words_in, block))  # words where numbers belong
        follows_blank = tail[first].number > tail[first - 1].number + 1
        if (
            _NOTE.match(str(block[0]))
            or (follows_blank and (with_words or has_words_among_numbers))
            or (with_words and has_words_among_numbers and len(block) > 2)
        ):
            return len(block)
    return 0


def label_of(line: Line) -> tuple[int, str]:
    return next(((i, cell) for i, cell in enumerate(line.cells) if cell), (0, ""))


def is_total(line: Line, others: Sequence[Line]) -> bool:
    """Labelled as a total, by a word that is not just one of its column's categories."""
    column, label = label_of(line)
    return bool(_TOTAL.fullmatch(label)) and (
        label.lower().startswith("sub")
        or all(other.cell(column) != label for other in others if other != line)
    )


def has_label(line: Line, above: Sequence[Line]) -> bool:
    """Whether it starts with a word such as Mean, or with any word below numbers or identifiers."""
    column, label = label_of(line)
    cells = {other.cell(column) for other in above} - ANY_MISSING
    is_word = label not in ANY_MISSING and not _has_digit(label)
    return bool(_SUMMARY.fullmatch(label)) or (
        is_word and len(cells) > 2 and all(map(_has_digit, cells))
    )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def set_apart(last: Sequence[Line], above: Sequence[Line]) -> list[bool]:
    """Whether each of the `last` lines has a gap or label, or follows a blank line, as none of
    those `above` does."""
    places = range(min(len(above[-1].cells), 50))
    usual = list(map(set, columns_of(above)[: len(places)]))

    def is_new(cell: str, place: int) -> bool:
        seen = usual[place]
        if cell in seen:
            return False
        if cell in ANY_MISSING:
            return seen.isdisjoint(ANY_MISSING)
        if _has_digit(cell) or sum(line.cell(place) == cell for line in last) > 1:
            return False  # a label is a word, and stands once
        # A word among numbers or identifiers, or a new one among a few categories.
        return 4 * len(seen) <= len(above) or all(map(_has_digit, seen - ANY_MISSING))

    steps = [after.number - before.number for before, after in pairwise([*above[-3:], *last])]
    usual_step, steps = max(steps[: -len(last)], default=1), steps[-len(last) :]
    after_blank = accumulate((step > usual_step for step in steps), max)
    return [
        follows_blank
        or bool(_SUMMARY.fullmatch(label_of(line)[1]))
        or any(is_new(line.cell(place), place) for place in places)
        for line, follows_blank in zip(last, after_blank, strict=True)
    ]


def column_names(header: Line) -> list[str]:
    """On one line and with accents composed, as a formula will spell them."""
    names = (unicodedata.normalize("NFC", cell) for cell in header.cells)
    return [re.sub(r"\s*[\r\n]\s*", " ", name) for name in names]
