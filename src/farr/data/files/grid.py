"""A table cut out of a grid of text cells, which is what a sheet or an untidy text file gives."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from farr.data.files import margins
from farr.data.files.cells import Conventions, typed
from farr.data.files.margins import HEAD_ROWS, TAIL_ROWS, Line
from farr.data.files.options import ReadOptions, no_rows
from farr.errors import FarrError, count, listing, warn

NUMBER, FIELDS = "number", "fields"


def lines_of(grid: pl.DataFrame) -> list[Line]:
    cells = grid.drop(NUMBER, FIELDS, strict=False).fill_null("").rows()
    return [Line(number, row) for number, row in zip(grid[NUMBER], cells, strict=True)]


def conventions_of(lines: Sequence[Line], options: ReadOptions) -> Conventions:
    given = Conventions(options.decimal, options.dates, options.missing_words)
    return given.learned_from(cell for line in lines for cell in line.cells)


class Grid:
    """`grid` has each line's NUMBER, for text its count of FIELDS, and a column for each field."""

    def __init__(self, grid: pl.DataFrame, path: Path, options: ReadOptions) -> None:
        self.path, self.word = path, "line" if FIELDS in grid.columns else "row"
        cells = pl.exclude(NUMBER, FIELDS)
        grid = grid.with_columns(cells.str.strip_chars().replace("", None))
        grid = _without_skipped(grid.filter(pl.any_horizontal(cells.is_not_null())), options.skip)
        if not len(grid):
            raise FarrError(
                f"{path} is empty{', after skip' * bool(options.skip)}. Check the file."
            )
        guessing = options.skip is None
        head = lines_of(grid.head(HEAD_ROWS))
        shape = margins.shape_of(head)
        start = margins.find_header(head, shape, path, self.word) if guessing and head[1:] else 0
        header, body = head[start], grid.slice(start + 1)
        tail = lines_of(body.tail(TAIL_ROWS))
        notes = margins.count_notes(tail, shape) if guessing else 0
        body, tail, below = (
            body.head(len(body) - notes),
            tail[: len(tail) - notes],
            tail[len(tail) - notes :],
        )
        if not len(body):
            raise no_rows(path)
        if guessing:
            self._refuse_totals(body, head, tail, [line.number for line in (*head[:start], *below)])
        names = margins.column_names(header, len(header.cells))
        if FIELDS in grid.columns:
            self._refuse_ragged(
                body, max(i + 1 for i, name in enumerate(names) if name), grid[FIELDS][start]
            )
        self.conventions = conventions_of([*head[start + 1 :], *tail], options)
        columns = zip(names, body.select(cells), strict=True)
        used = [
            (i, name, column) for i, (name, column) in enumerate(columns) if name or column.count()
        ]
        self.names = [name or f"column_{i + 1}" for i, name, _ in used]
        self._columns = {name: column for name, (*_, column) in zip(self.names, used, strict=True)}
        for place, left_out in (("above", head[:start]), ("below", below)):
            if left_out:
                warn(
                    f"Left out {count(len(left_out), self.word)} {place} the table in {path.name}, "
                    f"from {self.word} {left_out[0].number}: {str(left_out[0])!r}."
                )

    def load(self, names: Sequence[str]) -> list[pl.Series]:
        return [typed(self._columns[name].alias(name), self.conventions) for name in names]

    def _refuse_totals(
        self, body: pl.DataFrame, head: Sequence[Line], tail: Sequence[Line], outside: list[int]
    ) -> None:
        totals = [
            line for line in tail[-3:] if len(body) > 2 and margins.is_total(line, [*head, *tail])
        ]
        if not totals and len(body) > 3 and _sums_the_rest(body):
            totals = [tail[-1]]
        if totals:
            remedy = margins.skipping(*outside, *(line.number for line in totals))
            raise FarrError(
                f"In {self.path.name}, {self.word} {totals[0].number} ({totals[0]}) looks like a "
                f"row of totals. Leave it out with {remedy}. "
                f"If it is data, use skip={outside or 0}."
            )

    def _refuse_ragged(self, body: pl.DataFrame, named: int, fields: int) -> None:
        """Separators may trail, but every name needs its field and every value its place."""
        beyond = body.drop(NUMBER, FIELDS).columns[fields:]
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
            raise FarrError(
                f"{self.path.name} is ragged: line {first[NUMBER]} has "
                f"{count(first[FIELDS], 'field')}, but the header has {fields}"
                + f" (see also line {listing(others, limit=5)})"
                * bool(others)
                + f". {cause} Correct it, leave it out with {margins.skipping(first[NUMBER])}, "
                "or name the separator with sep= (--sep)."
            )


def _without_skipped(grid: pl.DataFrame, skip: int | Sequence[int] | None) -> pl.DataFrame:
    if isinstance(skip, Sequence):
        return grid.filter(~pl.col(NUMBER).is_in(list(skip)))
    return grid.filter(pl.col(NUMBER) > skip) if skip else grid


def _sums_the_rest(body: pl.DataFrame) -> bool:
    """A last row with no label, whose every number is its column's sum, and not by small chance."""
    cells = body.drop(NUMBER, FIELDS, strict=False)
    last = cells.row(-1)
    sums = []
    for column, cell in zip(cells, last, strict=True):
        if cell is not None:
            numbers = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            rest = numbers[:-1].drop_nulls().to_numpy()
            if numbers[-1] is None or np.count_nonzero(rest) < 3 or not np.isfinite(rest).all():
                return False
            if not np.isclose(numbers[-1], rest.sum(), rtol=1e-6, atol=0):
                return False
            sums.append(cell)
    return len(sums) > 1 or (
        len(sums) == 1
        and any(c is None and col.count() for c, col in zip(last, cells, strict=True))
    )
