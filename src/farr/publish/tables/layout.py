"""The cells of a journal table, which each file format draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from farr.core.errors import FarrError
from farr.display.page import cell_width

_WIDEST_LABEL, _WIDEST_CELL = 36, 26


class Row(NamedTuple):
    """The first cell names the row. Cells that are left off the end are empty."""

    cells: Sequence[str]
    indent: bool = False
    heading: bool = False  # of the indented rows that follow


class Spanner(NamedTuple):
    """A heading over `width` columns, of which the first is `start`, counted from 0."""

    text: str
    start: int
    width: int


class CaptionNumber(NamedTuple):
    """The "Table S2." with which a caption starts. Word keeps the number up to date."""

    kind: str
    prefix: str
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.prefix}{self.number}. "


@dataclass(frozen=True, eq=False, repr=False)
class TableLayout:
    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    spanners: Sequence[Spanner] = ()
    footnotes: Sequence[str] = ()
    number: CaptionNumber | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.title, str):
            raise FarrError(f"title must be text, not {self.title!r:.40}.")

    @property
    def unbroken_headings(self) -> list[str]:
        """For formats that wrap them: "(n = 20)" and "(95% CI)" each stay on one line."""
        return [
            text.replace("(n = ", "(n\xa0=\xa0").replace("% CI)", "%\xa0CI)")
            for text in self.headings
        ]

    @property
    def body(self) -> list[Row]:
        """The rows, each with a cell for every column."""
        blank = [""] * len(self.headings)
        return [row._replace(cells=[*row.cells, *blank[len(row.cells) :]]) for row in self.rows]

    def spans(self) -> Iterator[Spanner]:
        """The line of spanners in full, with a blank one over each column that has none."""
        starting, column = {spanner.start: spanner for spanner in self.spanners}, 0
        while column < len(self.headings):
            yield (span := starting.get(column, Spanner("", column, 1)))
            column += span.width

    @property
    def spanner_cells(self) -> list[str]:
        """A cell for each column, with a spanner's text in the first that it covers."""
        return [text for span in self.spans() for text in [span.text, *[""] * (span.width - 1)]]

    @property
    def flat_headings(self) -> list[str]:
        """For forms that have only one line of headings."""
        over = [span.text for span in self.spans() for _ in range(span.width)]
        return [": ".join(filter(None, pair)) for pair in zip(over, self.headings, strict=True)]

    def widths(self) -> list[int]:
        """The letters that each column needs, if headings and long labels wrap."""
        widths = []
        for i, heading in enumerate(self.headings):
            cells = [cell_width(row.cells[i]) + 2 * (row.indent and not i) for row in self.body]
            needed = max([3, *cells, *(cell_width(word) + 1 for word in heading.split())])
            widths.append(min(needed, _WIDEST_CELL if i else _WIDEST_LABEL))
        return widths
