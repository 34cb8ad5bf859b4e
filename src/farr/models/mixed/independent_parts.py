"""Parts of the data that share no group, so that their likelihoods multiply.

Within a part, all factors but the largest are factored as one dense matrix. With patients nested in
thousands of clinics, a few clinics at a time cost far less than all at once.
"""

from collections.abc import Sequence

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.tuning import tuning
from farr.data.columns import Array
from farr.engine.rows import Rows
from farr.models.mixed.factors import GroupingFactor

MAX_CROSSED_EFFECTS = 5000  # the cost is the cube of this


def independent_parts(rows: Rows, factors: Sequence[GroupingFactor]) -> list[Sequence[Array]]:
    """For each part, each factor's groups in it, in rising order."""
    sizes = [len(factor.groups) for factor in factors]
    if sum(factor.size for factor in factors[1:]) <= tuning.effects_in_part:
        return [[np.arange(size) for size in sizes]]
    from scipy.sparse import coo_array, csgraph

    # A graph of all the groups, in which each row joins its first group to its others.
    starts = np.cumsum([0, *sizes])
    first, *others = (starts[i] + rows.collect(f.groups.codes) for i, f in enumerate(factors))
    ends = np.tile(first, len(others)), np.concatenate(others)
    graph = coo_array((np.ones(len(ends[0]), bool), ends), (starts[-1], starts[-1]))
    component = csgraph.connected_components(graph, directed=False)[1]
    effects = np.repeat([0, *(len(factor.terms) for factor in factors[1:])], sizes)
    crossed = np.bincount(component, effects).astype(np.intp)
    if crossed.max() > MAX_CROSSED_EFFECTS:
        raise FarrError(
            f"Beside those of {factors[0].name}, there are {crossed.max():,} crossed random "
            f"effects for {listing(factor.name for factor in factors[1:])}, and the limit is "
            f"{MAX_CROSSED_EFFECTS:,}. Leave a factor out, or merge its groups."
        )
    part = np.unique((crossed.cumsum() - 1) // tuning.effects_in_part, return_inverse=True)[1]
    return list(zip(*map(members, np.split(part[component], starts[1:-1])), strict=True))


def members(part: Array) -> list[Array]:
    """The places at which each number from 0 occurs."""
    return np.split(part.argsort(kind="stable"), np.bincount(part).cumsum()[:-1])


def in_group_order(parts: Sequence[Sequence[Array]], factor: int, stacks: Sequence[Array]) -> Array:
    """Joins a stack from each part, with one factor's groups along the last axis."""
    groups = np.concatenate([part[factor] for part in parts])
    return np.concatenate(stacks, -1).take(groups.argsort(kind="stable"), -1)
