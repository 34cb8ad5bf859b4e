"""Where the table is in a sheet or text file that also holds titles, units, totals or notes."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from farr.data.files.cells import ALWAYS_MISSING, MISSING_AMONG_NUMBERS, is_value
from farr.errors import FarrError

HEAD_ROWS = 120
TAIL_ROWS = 30
_GAPS = {*ALWAYS_MISSING, *MISSING_AMONG_NUMBERS}
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|mean|average|overall"
    r"|합계|총계|평균|合計|合计)"
    r"\W*(\(.*\))?",
    re.IGNORECASE,
)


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


class Shape(NamedTuple):
    """What the body of a table looks like, to tell its rows from others."""

    filled: int  # the columns that are in use
    measured: list[int]  # those that hold numbers or dates

    def words_in(self, line: Line) -> list[str]:
        cells = (line.cell(column) for column in self.measured)
        return [cell for cell in cells if cell not in _GAPS and not is_value(cell)]

    def values_in(self, line: Line) -> int:
        return sum(is_value(line.cell(column)) for column in self.measured)


def shape_of(lines: Sequence[Line]) -> Shape:
    """From rows that have values, or all rows if none has. Titles are mostly in the first half."""
    with_values = [line for line in lines if any(map(is_value, line.cells))]
    body = (with_values[len(with_values) // 2 :] or lines[1:] or lines)[-20:]
    width = max(len(line.cells) for line in body)
    columns = [[cell for line in body if (cell := line.cell(i)) not in _GAPS] for i in range(width)]
    measured = [i for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]
    return Shape(sum(map(bool, columns)), measured)


def find_header(lines: Sequence[Line], shape: Shape, path: Path, word: str) -> int:
    """The position of the header among lines that are not empty. `word` is "line" or "row"."""

    def is_data(line: Line) -> bool:
        return 2 * line.filled > shape.filled and shape.values_in(line) > len(shape.words_in(line))

    starts = (
        i
        for i, line in enumerate(lines)
        if is_data(line) and all(map(is_data, lines[i + 1 : i + 2]))
    )
    first_data = next(starts, len(lines))
    above = [i for i in range(first_data) if not shape.values_in(lines[i])] or [*range(first_data)]
    if not above:
        _require_names(lines[0], shape, path)
        return 0
    # The header is the first of the fullest lines, unless empty lines part it from a later one.
    fullest = min(shape.filled, max(lines[i].filled for i in above))
    candidates = [i for i in above if lines[i].filled >= fullest]
    if candidates[0] and 2 * lines[0].filled > shape.filled and _only_text(lines, shape):
        return 0
    parted = [
        i
        for i in candidates[1:]
        if lines[i].number > lines[i - 1].number + 1 and shape.words_in(lines[i])
    ]
    header = parted[-1] if parted else candidates[0]
    below = lines[header + 1 : header + 2]
    if below and (words := shape.words_in(below[0])) and not shape.values_in(below[0]):
        number, titles = below[0].number, [*range(1, lines[header].number)]
        raise FarrError(
            f"In {path.name}, {word} {number} has text such as {words[0]!r} where the rows below "
            f"have numbers. If it is a row of units, leave it out with {skipping(*titles, number)}."
            f" If it is the header, use skip={number - 1}. If it is data, use skip={len(titles)} "
            "and correct the value, or name it in na= (--na)."
        )
    return header


def skipping(*numbers: int) -> str:
    """How to leave out some lines, in the library and on the command line."""
    return f"skip={sorted(numbers)} (--skip {''.join(f'{n},' for n in sorted(numbers))})"


def _only_text(lines: Sequence[Line], shape: Shape) -> bool:
    """With no numbers to go by, a fuller line further down is just a row with no gaps."""
    return not shape.measured and lines[1].number == lines[0].number + 1


def _require_names(line: Line, shape: Shape, path: Path) -> None:
    """Numbers can be names, as years or visits are, but then they count upwards."""
    numbers = [cell for cell in line.cells if is_value(cell)]
    whole = [int(cell) for cell in numbers if cell.isascii() and cell.isdigit()]
    counting = len(whole) == len(numbers) > 1 and whole == sorted(set(whole))
    if not shape.words_in(line) and not (
        counting and (1900 < whole[0] < 2100 or whole[-1] - whole[0] < len(whole))
    ):
        raise FarrError(
            f"{path.name} seems to have no header: it starts with {line}. Add a row of column "
            "names or, if these are the names, use skip=0 (--skip 0)."
        )


def count_notes(tail: Sequence[Line], shape: Shape) -> int:
    """How many of the lines after the first are closing notes: sparse, and set apart or wordy."""
    start = len(tail)
    while (
        start > 1
        and 2 * tail[start - 1].filled <= max(2, shape.filled)
        and not shape.values_in(tail[start - 1])
    ):
        start -= 1
    for first in range(start, len(tail) if shape.filled > 1 else 0):
        parted = tail[first].number > tail[first - 1].number + 1
        wordy = any(
            len(cell.split()) > 2 or cell[-1:] in (":", "`")
            for line in tail[first:]
            for cell in line.cells
        )
        if wordy or (parted and any(map(shape.words_in, tail[first:]))):
            return len(tail) - first
    return 0


def is_total(line: Line, others: Sequence[Line]) -> bool:
    """Labelled as a total, by a word that is not just one of its column's categories."""
    column, label = next(((i, cell) for i, cell in enumerate(line.cells) if cell), (0, ""))
    return bool(_TOTAL.fullmatch(label)) and all(
        other.cell(column) != label for other in others if other != line
    )


def column_names(header: Line, width: int) -> list[str]:
    """On one line and with accents composed, as a formula will spell them."""
    names = (unicodedata.normalize("NFC", header.cell(i)) for i in range(width))
    return [re.sub(r"\s*[\r\n]\s*", " ", name) for name in names]
