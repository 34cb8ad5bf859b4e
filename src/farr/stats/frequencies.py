"""Exact counts of a column's values by group, which merge across blocks of rows."""

from typing import NamedTuple

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.stats.ranks import on_grid, rank
from farr.stats.sorted_values import firsts, in_rank_order


class Frequencies(NamedTuple):
    values: Floats  # increasing, without NaN
    counts: Array  # a row for each group


def frequencies(values: Array, codes: Array | None, groups: int) -> Frequencies | None:
    """None if the values are too many to count."""
    if values.dtype.kind == "f" and np.isnan(values.min(initial=0)):
        known = ~np.isnan(values)
        values, codes = values[known], None if codes is None else codes[known]
    if not len(values):
        return Frequencies(np.empty(0), np.empty((groups, 0), np.int64))
    return frequencies_on_grid(values, codes, groups) or _counted(*_places(values), codes, groups)


def frequencies_on_grid(values: Array, codes: Array | None, groups: int) -> Frequencies | None:
    """Of one or more values without NaN, if the table of counts is smaller than they are."""
    grid = on_grid(values)
    return _counted(*grid, codes, groups) if grid and len(grid[1]) * groups <= len(values) else None


def _counted(
    places: Array, distinct: Floats, codes: Array | None, groups: int
) -> Frequencies | None:
    if len(distinct) * groups > tuning.max_frequency_cells:
        return None
    if codes is not None:
        places *= groups
        places += codes
    table = np.bincount(places, minlength=groups * len(distinct)).reshape(-1, groups)
    seen = table.any(axis=1)
    return Frequencies(distinct[seen], table[seen].T)


def frequencies_as_stored(values: Array) -> Frequencies:
    """Of one group without NaN. The values keep their type, as long identifiers are not floats."""
    ordered = in_rank_order(values)
    starts = np.flatnonzero(firsts(ordered))
    return Frequencies(ordered[starts], np.diff(starts, append=len(ordered))[None])


def _places(values: Array) -> tuple[Array, Floats]:
    """Each row's place among the values that occur, and those."""
    if not np.isfinite(values).all():
        distinct, places = np.unique(values, return_inverse=True)
        return places, distinct.astype(np.float64)
    places, counts, distinct = rank(values)
    return (np.cumsum(counts > 0) - 1).take(places), distinct[counts > 0]


def merged(first: Frequencies | None, second: Frequencies | None) -> Frequencies | None:
    if first is None or second is None:
        return None
    both = np.sort(np.append(first.values, second.values))
    values, groups = both[firsts(both)], len(first.counts)
    if len(values) * groups > tuning.max_frequency_cells:
        return None
    counts = np.zeros((groups, len(values)), np.int64)
    for block in (first, second):
        counts[:, np.searchsorted(values, block.values)] += block.counts
    return Frequencies(values, counts)
