"""Bringing a table of counts to the shape that a test needs, or saying why it cannot be."""

from dataclasses import replace
from itertools import compress

import numpy as np

from farr.core.errors import FarrError, Note, count, listing
from farr.core.messages import Option
from farr.data.suspects import lookalikes
from farr.hypothesis.inputs.count_tables import MAX_CELLS, Counts


def two_way(counts: Counts) -> Counts:
    """With two or more rows and columns, none of them empty. Only variables lose empty levels."""
    if counts.row_counts is not None:
        counts = counts.without_empty()
    for axis in (0, 1):
        levels = counts.levels[axis]
        if not counts.is_full and (empty := list(compress(levels, counts.empty(axis)))):
            raise FarrError(
                f"The table has no counts in {listing(empty)}. Leave out empty rows and columns."
            )
        if len(levels) < 2:
            raise FarrError(
                f"This test needs two levels of each variable, but {counts.names[axis]} is "
                f"constant: it has only {levels[0]}. Check the data and any subset."
            )
    return counts


def square(counts: Counts) -> Counts:
    """With the same levels, in the same order, down the rows and across the columns."""
    if counts.table.ndim != 2:
        raise FarrError('Give a square table of pairs, two arrays, or "~ before + after" and data.')
    first, second = counts.levels
    unrelated = set(first).isdisjoint(second)
    if unrelated and counts.row_counts is None:
        if len(first) != len(second):
            raise FarrError("A table of pairs is square: its rows and columns are the same levels.")
        return counts
    longer, shorter = sorted(counts.levels, key=len, reverse=True)
    shared = {level: i for i, level in enumerate(dict.fromkeys([*longer, *shorter]))}
    if (unrelated and len(longer) > 1) or lookalikes(shared) or len(shared) ** 2 > MAX_CELLS:
        raise FarrError(
            f"Paired values share a few categories, but {counts.names[0]} has {listing(first)}, "
            f"and {counts.names[1]} has {listing(second)}. Put each pair in one row, coded alike."
        )
    table = np.zeros((len(shared), len(shared)))
    np.add.at(table, np.ix_([shared[i] for i in first], [shared[i] for i in second]), counts.table)
    return replace(counts, table=table, levels=[list(shared)] * 2)


def in_strata(counts: Counts) -> Counts:
    """Without the strata that are too small to hold a comparison."""
    if counts.table.ndim != 3:
        raise FarrError(
            'Give "outcome ~ exposure" with ',
            Option("strata", "column", example=True),
            ", three arrays, or a table of rows by columns by strata.",
        )
    kept = counts.table.sum(axis=(0, 1)) > 1
    if kept.all():
        return counts
    if not kept.any():
        raise FarrError("No stratum has more than one row. Use fewer, larger strata.")
    small = [counts.levels[2][i] for i in np.flatnonzero(~kept).tolist()]
    note = Note(
        f"Strata with fewer than 2 rows hold no comparison, and were dropped: {listing(small)} "
        f"({count(int(counts.table[..., ~kept].sum()), 'row')} in all).",
        warns=False,
    )
    return replace(counts.take(np.flatnonzero(kept), 2), notes=[*counts.notes, note])
