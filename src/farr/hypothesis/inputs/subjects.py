"""Rows that a test takes as separate subjects, which a column that names people can contradict."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from math import isqrt

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note
from farr.data.identifiers import MOST_STREAMED_ROWS, names_a_person
from farr.data.reading import open_source
from farr.data.sources import Data, Source
from farr.data.study_design import DesignKind
from farr.data.table import Loaded, as_series
from farr.formula.binding import PerRow, parse_with_people
from farr.formula.syntax import Node, column_node
from farr.hypothesis.inputs.complete_cases import Selection, required, select
from farr.stats.sorted_values import distinct, is_increasing

MOST_ROWS_COMPARED = 100_000  # beyond this, comparing them all takes much longer than a test
_NOT_INDEPENDENT = "this result does not hold: use one row of each, or a model of repeated measures"


def select_subjects(
    nodes: Sequence[Node],
    categorical: Sequence[bool | None],
    data: Data,
    *,
    honours: Collection[DesignKind] = (),
    advice: str = _NOT_INDEPENDENT,
    most_compared: float = MOST_ROWS_COMPARED,
    **options: PerRow,
) -> Selection:
    """As `select`, with a note if people have several rows that nothing allows for."""
    source = open_source(required(data), honours=honours)
    parse_with_people(source, nodes)
    selection = select(nodes, categorical, source, honours=honours, **options)
    name, table = next(filter(names_a_person, source.names), None), selection.rows.table
    if name is None or name in table.names or selection.design:
        return selection
    if table.is_streamed and table.height > MOST_STREAMED_ROWS:
        return selection
    with suppress(FarrError):  # a fault in a column that was not asked for must not stop the test
        if not _all_differ(source.load([name])[0], most_compared):
            notes = _repeated_people(name, nodes, source, options.get("subset"), advice)
            return replace(selection, early_notes=[*selection.early_notes, *notes])
    return selection


def _all_differ(column: Loaded, most_compared: float) -> bool:
    """Rising numbers are the usual case, and the quickest to check."""
    if isinstance(column, np.ndarray) or (
        isinstance(column, pl.Series) and column.dtype.is_integer()
    ):
        values = column if isinstance(column, np.ndarray) else column.to_numpy()
        if is_increasing(values):
            return True
    people = as_series("", column)
    if len(people) > most_compared:
        # If 1 row in 20 has a twin, 20 sqrt(n) random rows hold 10 such pairs on average.
        people = people.sample(20 * isqrt(len(people)), seed=0)
    return people.n_unique() == len(people)


def _repeated_people(
    name: str, nodes: Sequence[Node], source: Source, subset: PerRow, advice: str
) -> list[Note]:
    """Among the rows that are used."""
    both = select([column_node(name), *nodes], [None] * (1 + len(nodes)), source, subset=subset)
    people = both.rows.collect(lambda frame: frame.values[both.names[0]])
    if not 2 < (n := len(distinct(people))) < len(people):
        return []
    text = (
        f"The {len(people):,} rows are taken as separate subjects, but {name} has only {n:,} "
        f"values. If people have several rows, {advice}."
    )
    return [Note(text)]
