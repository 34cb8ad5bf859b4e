"""A table cut out of a grid of text cells, which is what a sheet or an untidy text file gives."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from farr.core.errors import FarrError, count, listing, warn
from farr.core.messages import Option
from farr.data.files.cells import Conventions, is_value, typed
from farr.data.files.layout import margins
from farr.data.files.layout.margins import HEAD_ROWS, TAIL_ROWS, Line
from farr.data.files.layout.merged import Merged, filled
from farr.data.files.layout.summary_rows import Numbers, count_summaries, numeric_places
from farr.data.files.options import ReadOptions, named, no_rows

SEPARATORS = "\t;|,"  # a tie goes to the one that values are less likely to hold
MOST_RAGGED = 100  # lines that it is sensible to leave out
NUMBER, FIELDS = "number", "fields"


class Cut(NamedTuple):
    """The place of some text in a longer file. Unless it is the head, it comes with the header
    and with the `conventions` that the head showed."""

    is_last: bool = True
    lines_left_out: int = 0  # between the header and the stretch
    conventions: Conventions | None = None
    preceding: Sequence[Callable[[], bytes]] = ()  # for the last stretch, readers of the others


WHOLE = Cut()


def _cell_columns(grid: pl.DataFrame) -> list[pl.Series]:
    return [column for column in grid.get_columns() if column.name not in (NUMBER, FIELDS)]


def lines_of(grid: pl.DataFrame) -> list[Line]:
    columns = [[cell or "" for cell in column.to_list()] for column in _cell_columns(grid)]
    return list(map(Line, grid[NUMBER].to_list(), zip(*columns, strict=True)))


def conventions_of(
    header: Line, rows: Sequence[Line], options: ReadOptions, sep: str, quoted: Collection[int]
) -> Conventions:
    names = margins.column_names(header)
    in_quotes = tuple(name for place, name in enumerate(names) if place in quoted)
    stated = Conventions(
        options.decimal, options.dates, options.missing_words, sep, quoted=in_quotes
    )
    return stated.inferred_from(margins.columns_of(rows))


class Grid:
    """`grid` has each line's NUMBER, for text its count of FIELDS, and a column for each field."""

    def __init__(
        self,
        grid: pl.DataFrame,
        path: Path,
        options: ReadOptions,
        sep: str = ",",
        cut: Cut = WHOLE,
        quoted: Collection[int] = (),
        merged: Sequence[Merged] = (),
    ) -> None:
        self.path, self.word = path, "line" if FIELDS in grid.columns else "row"
        cells = pl.exclude(NUMBER, FIELDS)
        number = pl.col(NUMBER) + (pl.col(NUMBER) > 1) * cut.lines_left_out
        grid = grid.with_columns(number, cells.str.strip_chars().replace("", None))
        grid = _without_skipped(grid.filter(pl.any_horizontal(cells.is_not_null())), options.skip)
        if not len(grid):
            after_skip = ", after skip" if options.skip else ""
            raise FarrError(f"{named(path)} is empty{after_skip}. Check the file.")
        seeks_margins = options.skip is None
        head = lines_of(grid.head(HEAD_ROWS))
        profile = margins.body_profile(head)
        is_sought = seeks_margins and head[1:] and cut.conventions is None
        start = margins.find_header(head, profile, path, self.word) if is_sought else 0
        seeks_margins &= cut.is_last
        header, body = head[start], grid.slice(start + 1)
        tail = lines_of(body.tail(TAIL_ROWS))
        notes = margins.count_notes(tail, profile) if seeks_margins else 0
        body, end = body.head(len(body) - notes), len(tail) - notes
        tail, below = tail[:end], tail[end:]
        if not len(body):
            raise no_rows(path)
        rows = head[start + 1 : start + 1 + len(body)]
        outside = [line.number for line in (*head[:start], *below)]
        self.conventions = cut.conventions or conventions_of(header, rows, options, sep, quoted)
        if seeks_margins:
            self._refuse_summaries(body, rows, tail, outside, cut)
        names = margins.column_names(header)
        if FIELDS in grid.columns:
            skip = options.skip or 0
            skipped = [*outside, *(skip if isinstance(skip, Sequence) else range(1, skip + 1))]
            self._refuse_ragged(body, names, grid[FIELDS][start], skipped)
        self.first_lines: tuple[int, int] = header.number, body[NUMBER][0]
        stored = _cell_columns(body)
        if seeks_margins:
            self._refuse_headings(body, merged, [i for i, n in enumerate(names) if n], outside)
        stored = filled(stored, body[NUMBER], merged) if merged else stored
        columns = enumerate(zip(names, stored, strict=True))
        used = [(i, name, column) for i, (name, column) in columns if name or column.count()]
        self.names = [name or f"column_{i + 1}" for i, name, _ in used]
        self._columns = {name: column for name, (*_, column) in zip(self.names, used, strict=True)}
        for place, left_out in (("above", head[:start]), ("below", below)):
            if left_out:
                warn(
                    f"Left out {count(len(left_out), self.word)} {place} the table in {path.name}, "
                    f"from {self.word} {left_out[0].number}: {str(left_out[0])!r}."
                )

    def load(
        self, names: Sequence[str], verbatim: Collection[str] | None = None
    ) -> list[pl.Series]:
        conventions = self.conventions._replace(verbatim=verbatim)
        return [typed(self._columns[name].alias(name), conventions) for name in names]

    def _refuse_summaries(
        self,
        body: pl.DataFrame,
        head: Sequence[Line],
        tail: Sequence[Line],
        outside: list[int],
        cut: Cut,
    ) -> None:
        columns = _cell_columns(body)
        subtotals = lines_of(body.filter(columns[0].str.contains("(?i)^sub[- ]?total")).head(50))
        last = tail[-8:] if len(body) > 2 else []
        lines = [*(line for line in head if line.number < tail[0].number), *tail]
        totals = [line for line in {*subtotals, *last} if margins.is_total(line, lines)]
        if places := numeric_places(lines):
            numbers = Numbers.of([columns[place] for place in places], self.conventions.mark)
            summaries = count_summaries(numbers, lines, places, self.conventions, cut.preceding)
            totals += lines[len(lines) - summaries :]
        totals = sorted(set(totals))
        if totals:
            remedy = margins.skipping(*outside, *(line.number for line in totals))
            raise FarrError(
                f"In {self.path.name}, {self.word} {totals[0].number} ({totals[0]}) looks like a "
                f"row of totals, means or other summaries. Leave out such rows with ",
                remedy,
                ". If it is data, use ",
                Option("skip", outside or 0),
                ".",
            )

    def _refuse_headings(
        self, body: pl.DataFrame, merged: Sequence[Merged], named: Sequence[int], outside: list[int]
    ) -> None:
        """Words merged across the whole table head a section, and are no value of any column."""
        spanning = (m for m in merged if named[1:] and all(i in m.columns for i in named))
        if not (starts := [cell.rows.start for cell in spanning]):
            return
        lines = lines_of(body.filter(pl.col(NUMBER).is_in(starts)))
        if headings := [line for line in lines if not any(map(is_value, line.cells))]:
            raise FarrError(
                f"In {self.path.name}, row {headings[0].number} ({headings[0]}) is a heading "
                "across the table. Put the headings in a column, or leave them out with ",
                margins.skipping(*outside, *(line.number for line in headings)),
                ".",
            )

    def _refuse_ragged(
        self, body: pl.DataFrame, names: Sequence[str], fields: int, skipped: Sequence[int]
    ) -> None:
        """Separators may trail, but every name needs its field and every value its place."""
        named = max(i + 1 for i, name in enumerate(names) if name)
        beyond = [column.name for column in _cell_columns(body)[fields:]]
        if not beyond and body[FIELDS].to_numpy().min() >= named:
            return
        too_long = pl.any_horizontal(pl.col(beyond).is_not_null()) if beyond else pl.lit(False)
        ragged = body.filter((pl.col(FIELDS) < named) | too_long)
        if len(ragged):
            first, others = ragged.row(0, named=True), ragged[NUMBER][1:7].to_list()
            is_last = first[NUMBER] == body[NUMBER][-1] and first[FIELDS] < named
            cause = (
                "The file may be truncated."
                if is_last
                else "A value may be left out, or hold the separator without being in quotes."
            )
            if len(ragged) == len(body) and first[FIELDS] == fields + 1:
                cause += " If the first field is R's row names, add a name for it to the header."
            is_few = len(ragged) <= min(MOST_RAGGED, len(body) - 1)
            every = [sorted([*skipped, *ragged[NUMBER]])] if is_few else []
            separators = [sign for sign in SEPARATORS if any(sign in name for name in names)]
            raise FarrError(
                f"{self.path.name} is ragged: line {first[NUMBER]} has "
                f"{count(first[FIELDS], 'field')}, but the header has {fields}"
                + (f" (see also line {listing(others, limit=5)})" if others else "")
                + f". {cause} Correct it, leave it out with ",
                Option("skip", sorted([*skipped, first[NUMBER]]), example=True, choices=every),
                ", or name the separator with ",
                Option("sep", choices=separators),
                ".",
            )


def _without_skipped(grid: pl.DataFrame, skip: int | Sequence[int] | None) -> pl.DataFrame:
    if isinstance(skip, Sequence):
        return grid.filter(~pl.col(NUMBER).is_in(list(skip)))
    return grid.filter(pl.col(NUMBER) > skip) if skip else grid
