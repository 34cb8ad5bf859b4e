"""The correlation of every pair of some columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl

from farr.classical import coefficients
from farr.classical.selection import Selection, select
from farr.data.columns import Array, Factor, Floats
from farr.data.sources import Data, Source, open_source
from farr.data.vocabulary import Vocabulary
from farr.display.page import Lines, Page, Printable, Table, note_lines
from farr.errors import FarrError, Note, UnknownNameError, announce, listing, suggestion
from farr.formula.binding import PerRow
from farr.formula.syntax import column_node

MAX_COLUMNS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Correlations(Printable):
    """A matrix of correlations. Look one up as `result["a", "b"]`; `n` holds each pair's rows."""

    method: str
    names: tuple[str, ...]
    matrix: Floats
    n: Array
    facts: Sequence[str]
    notes: tuple[str, ...]
    vocabulary: Vocabulary
    is_linear: bool

    def __getitem__(self, pair: tuple[str, str]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise UnknownNameError('Name two columns, as in result["age", "sbp"].')
        for name in pair:
            if name not in self.names:
                hint = suggestion(str(name), self.names, "columns")
                raise UnknownNameError(f"There is no column {name} here. {hint}")
        return float(self.matrix[self.names.index(pair[0]), self.names.index(pair[1])])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype)

    def tidy(self) -> pl.DataFrame:
        """One row for each pair of different columns."""
        pairs = np.triu_indices(len(self.names), 1)
        x, y = (pl.Series(self.names).gather(side) for side in pairs)
        return pl.DataFrame({"x": x, "y": y, "estimate": self.matrix[pairs], "n": self.n[pairs]})

    def summary(self) -> Page:
        def table(values: Array, style: str, title: str) -> Table:
            cells = [["NA" if np.isnan(v) else format(v, style) for v in row] for row in values]
            columns = [("", self.names), *zip(self.names, cells, strict=True)]
            return Table(columns, title=title, gap=2)

        tables = [table(self.matrix, ".3f", self.method)]
        if self.n.min() < self.n.max():
            tables.append(table(self.n, "d", "Rows used by each pair"))
        return Page.of([*tables, Lines(self.facts), note_lines(self.notes)])


def _numeric_names(source: Source) -> list[str]:
    return [
        name
        for name, column in zip(source.names, source.load(source.names), strict=True)
        if not isinstance(column, Factor)
        and (not isinstance(column, pl.Series) or column.dtype.is_numeric())
    ]


def _names(source: Source, columns: Any) -> list[str]:
    if columns is None:
        columns = _numeric_names(source)
    if not isinstance(columns, list | tuple) or not all(isinstance(c, str) for c in columns):
        raise FarrError('columns must be a list of names, such as ["age", "sbp"].')
    if not 2 <= len(columns) <= MAX_COLUMNS:
        raise FarrError(
            f"A matrix of correlations takes 2 to {MAX_COLUMNS} numeric columns, not "
            f"{len(columns)}. Choose them with columns."
        )
    return list(columns)


def _with_gaps(selection: Selection) -> tuple[list[Floats], list[str], list[Note]]:
    """Each column over the rows of the subset, with NaN for what is missing."""
    columns, notes = [], []
    for variable in selection.variables:
        rows = selection.rows.with_recipe(replace(selection.rows.recipe, predictors=[variable]))
        column = np.full(rows.table.height, np.nan)
        for positions, values in rows.map(lambda f: (f.positions, f.values[variable.name])):  # noqa: B023
            column[positions] = values
        columns.append(column)
        notes += replace(selection, rows=rows).notes()
    wanted = ~np.logical_and.reduce([np.isnan(column) for column in columns])
    if not wanted.any():
        selection.require_rows()
    return columns if wanted.all() else [c[wanted] for c in columns], selection.facts()[1:], notes


def _matrices(columns: Sequence[Array], method: str) -> tuple[Floats, Array]:
    known = [~np.isnan(column) for column in columns]
    whole = [i for i, mask in enumerate(known) if mask.all()]
    # Columns without gaps are ranked once. A pair with gaps has ranks of its own.
    ranked = {}
    if whole and method != "pearson":
        ranked = dict(zip(whole, coefficients.rank_each([columns[i] for i in whole]), strict=True))
    of_ranks = coefficients.spearman if method == "spearman" else coefficients.kendall

    def of_pair(i: int, j: int) -> tuple[float, int]:
        x, y = columns[i], columns[j]
        if not (both := known[i] & known[j]).all():
            x, y = x[both], y[both]
        if len(x) < 2:
            return math.nan, len(x)
        if i == j:
            return 1.0 if x.min() < x.max() else math.nan, len(x)
        if method == "pearson":
            return coefficients.pearson(x, y), len(x)
        if i in ranked and j in ranked:
            return of_ranks(ranked[i], ranked[j]), len(x)
        return of_ranks(*coefficients.rank_each([x, y])), len(x)

    size = len(columns)
    matrix, n = np.empty((size, size)), np.empty((size, size), int)
    for i, j in combinations_with_replacement(range(size), 2):
        matrix[i, j], n[i, j] = matrix[j, i], n[j, i] = of_pair(i, j)
    return matrix, n


def correlations(data: Data, columns: Any, method: str, use: str, subset: PerRow) -> Correlations:
    source = open_source(data)
    names = _names(source, columns)
    selection = select(list(map(column_node, names)), [False] * len(names), source, subset=subset)
    if use == "complete":
        values, facts, notes = selection.columns(), selection.facts(), selection.notes()
    else:
        values, facts, notes = _with_gaps(selection)
    matrix, n = _matrices(values, method)
    pairs = np.triu_indices(len(names), 1)
    if use == "pairwise":
        used = " to ".join(map(str, sorted({n[pairs].min(), n[pairs].max()})))
        facts = [f"Rows: {used} used of {selection.rows.table.height} by each pair", *facts]
    undefined = [(i, j) for i, j in zip(*pairs, strict=True) if math.isnan(matrix[i, j])]
    if undefined:
        which = listing((f"{names[i]} with {names[j]}" for i, j in undefined), limit=4)
        cause = "a column is constant, or fewer than 2 rows have both values"
        notes.append(Note(f"There is no correlation for {which}: {cause}."))
    title = coefficients.TITLES[method]
    return Correlations(
        title,
        tuple(names),
        matrix,
        n,
        facts,
        announce(notes),
        selection.vocabulary,
        method == "pearson",
    )
