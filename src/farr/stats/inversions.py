"""Inversions, the pairs of a sequence that are out of order, in n log n time.

Kendall's tau needs only their number, which sorting gives several times as fast as the weighted
count for each item that Harrell's concordance needs.
"""

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Array, Floats, code_type

FIRST_RUN = 64  # the length of the runs from which merging starts


def count_inversions(codes: Array, limit: int) -> int:
    """How many pairs of codes below `limit` are out of order, by merging runs of doubling length.

    The last bit marks the later run: each place that it moves forward passes a larger code.
    """
    narrowest = np.int32 if limit < 2**30 else np.int64
    size = max(FIRST_RUN, 1 << (len(codes) - 1).bit_length())
    keys: Array = np.full(size, limit, narrowest)
    keys[: len(codes)] = codes
    keys <<= 1
    # Short runs are quicker to compare in full than to merge.
    by_place = keys.reshape(-1, FIRST_RUN).T.copy()
    total = sum(int(np.count_nonzero(by_place[:i] > by_place[i])) for i in range(1, FIRST_RUN))
    half = FIRST_RUN
    while half < len(codes):
        runs = keys.reshape(-1, 2 * half)[: -(-len(codes) // (2 * half))]
        runs[:, half:] |= 1
        runs.sort()
        places = np.arange(2 * half)
        total += len(runs) * int(places[half:].sum()) - int(
            (runs & 1).sum(axis=0, dtype=narrowest) @ places
        )
        runs &= ~1
        half *= 2
    return total


def marked_ascents(codes: Array, marks: Array) -> int:
    """How many pairs have a smaller code before a larger one whose mark is 1, by merging runs.

    Codes are below their number. The last bit is the mark, and the one before it the earlier run.
    """
    size, short = max(FIRST_RUN, 1 << (len(codes) - 1).bit_length()), FIRST_RUN // 4
    keys: Array = np.zeros(size, np.int32 if size < 2**29 else np.int64)
    keys[: len(codes)] = codes << 2 | marks
    by_place = keys.reshape(-1, short).T.copy()
    marked = (by_place - 1) * (by_place & 1)
    total = sum(int(np.count_nonzero(by_place[:i] < marked[i])) for i in range(1, short))
    half = short
    while half < len(codes):
        runs = keys.reshape(-1, 2 * half)[: -(-len(codes) // (2 * half))]
        runs[:, :half] |= 2
        runs.sort()
        kinds = runs.ravel() & 3
        later = np.flatnonzero(kinds < 2)
        # What precedes an item of a later run, less the later runs' items and the earlier merges.
        places = np.arange(len(later))
        total += int((later - places - (places & -half)) @ kinds.take(later))
        runs &= ~2
        half *= 2
    return total


def weighted_inversions(keys: Array, weights: Array) -> Floats:
    """For each item, the weight of the earlier items that have larger keys."""
    if keys.max() < tuning.inversion_band_keys:
        return _bit_by_bit(keys, weights)
    # Bands of keys are compared first, and then the keys of each band, which stays in the cache.
    bands, within = np.divmod(keys, tuning.inversion_band_keys)
    totals, sizes = weighted_inversions(bands, weights), np.bincount(bands)
    order = bands.astype(code_type(len(sizes))).argsort(kind="stable")
    for members in np.split(order, sizes.cumsum()[sizes > 0][:-1]):
        totals[members] += _bit_by_bit(within.take(members), weights.take(members))
    return totals


def _bit_by_bit(keys: Array, weights: Array) -> Floats:
    """As `weighted_inversions`.

    For each bit of the keys, from the highest, items are stably partitioned by that bit, and each
    item with a 0 gains the weight of all the 1s before it. That also counts items whose higher bits
    differ, but by the same amount for every item of one key. An item of weight 0 for each key, put
    at the front, gains just that amount, which is subtracted at the end.
    """
    count = int(keys.max()) + 1
    shift = (len(keys) + count).bit_length()
    packed = np.append(np.arange(count), keys) << shift | np.arange(count + len(keys))
    weights, gained = np.append(np.zeros(count), weights), np.zeros(len(packed))
    for bit in reversed(range((count - 1).bit_length())):
        is_set = (packed & (1 << (bit + shift))) != 0
        zeros, ones = np.flatnonzero(~is_set), np.flatnonzero(is_set)
        order = np.concatenate([zeros, ones])
        packed, weights, gained = packed.take(order), weights.take(order), gained.take(order)
        running = np.cumulative_sum(weights[len(zeros) :], include_initial=True)
        gained[: len(zeros)] += running.take(zeros - np.arange(len(zeros)))
    in_place = np.empty(len(gained))
    in_place[packed & ((1 << shift) - 1)] = gained
    return np.asarray(in_place[count:] - in_place.take(keys))
