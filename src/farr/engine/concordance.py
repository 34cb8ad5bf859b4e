"""Harrell's concordance and its jackknife error, in n log n time, as R's `concordance` has them.

Rows are ordered by risk. A concordant pair is then an inversion: an event with an earlier row
that outlasts it. Late entry is one more row, of negative weight, that lasts until the entry.
"""

from collections.abc import Sequence

import numpy as np

from farr.core.threads import in_order
from farr.data.columns import Array, Floats
from farr.stats.inversions import weighted_inversions

# Equal rows can differ by this share of the largest linear predictor, with the order of sums.
ROUNDING = 1e-14
THREADS_FROM = 2**14  # with fewer rows, a second thread costs more than it saves


def concordance(
    strata: Array,
    outcomes: Sequence[Array],
    linear: Floats,
    weights: Floats,
    clusters: Array | None,
) -> tuple[float, float]:
    """`strata` has each time point's stratum, and `outcomes` are as `Timeline.place` makes them."""
    event, time_point, *missed = outcomes
    keys: Array = 2 * time_point + 1 - event
    risks: Array = weights
    events: Array = weights * event
    units = np.arange(len(time_point)) if clusters is None else clusters
    ranks = _ranks(linear) + strata[time_point] * len(time_point)
    if missed:
        keys, ranks = np.append(keys, 2 * missed[0] + 1), np.tile(ranks, 2)
        risks, events = np.append(risks, -risks), np.append(events, 0 * events)
        units = np.tile(units, 2)
    order = _sorted_by(ranks, keys, 2 * len(strata))
    keys, ranks, risks, events, units = (v.take(order) for v in (keys, ranks, risks, events, units))
    last = 2 * len(strata) - 1
    sides = [(keys, risks), (last - keys[::-1], events[::-1])]
    run = in_order if len(keys) > THREADS_FROM else map
    outlasting, outlasted = run(lambda side: weighted_inversions(*side), sides)
    agreeing = events * outlasting + risks * outlasted[::-1]
    agreeing += _pairs_within(ranks, keys, risks, events) / 2
    by_key = (np.bincount(keys, weight, last + 1) for weight in (risks, events))
    longer, sooner = _either_side(strata.repeat(2), *by_key)
    compared = events * longer.take(keys) + risks * sooner.take(keys)
    if not (pairs := compared.sum() / 2) > 1e-9 * weights.max() ** 2:
        return np.nan, np.nan
    share = agreeing.sum() / 2 / pairs
    # The infinitesimal jackknife: the derivative of the concordance in each unit's weight.
    influence = np.bincount(units, agreeing - share * compared) / pairs
    return float(share), float(np.linalg.norm(influence))


def _ranks(linear: Floats) -> Array:
    order = linear.argsort()
    ordered, ranks = linear.take(order), np.empty(len(linear), np.int64)
    ranks[order] = np.cumsum(np.diff(ordered, prepend=ordered[0]) > ROUNDING * np.ptp(ordered))
    return ranks


def _sorted_by(ranks: Array, keys: Array, key_count: int) -> Array:
    if int(ranks.max()) * key_count < 2**62:
        return np.argsort(ranks * key_count + keys)
    return np.lexsort((keys, ranks))


def _either_side(groups: Array, risks: Array, events: Array) -> tuple[Array, Array]:
    """Within runs of `groups`, the risks that come after each place and the events before it."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    sizes = np.diff(starts, append=len(groups))
    risk_sums, event_sums = risks.cumsum(), events.cumsum() - events
    after = risk_sums[starts + sizes - 1].repeat(sizes) - risk_sums
    return after, event_sums - event_sums[starts].repeat(sizes)


def _pairs_within(ranks: Array, keys: Array, risks: Array, events: Array) -> Floats | float:
    """The weight of each item's comparable pairs with items of the same predicted risk."""
    if (same := ranks[1:] == ranks[:-1]).sum() == 0:
        return 0.0
    starts = np.flatnonzero(np.append(True, ~same | (keys[1:] != keys[:-1])))
    sums = (np.add.reduceat(weight, starts) for weight in (risks, events))
    sizes = np.diff(starts, append=len(keys))
    longer, sooner = _either_side(ranks[starts], *sums)
    return np.asarray(events * longer.repeat(sizes) + risks * sooner.repeat(sizes))
