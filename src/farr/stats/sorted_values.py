"""Distinct values, and places among sorted ones."""

from functools import cached_property

import numpy as np

from farr.data.columns import Array, Floats

LINEAR_STEPS = 2  # values of a bucket that are compared in turn, before bisection takes over
FEW_VALUES = 512  # up to here, sorting and bisection are over before a table could be made


def in_rank_order(values: Array) -> Array:
    """Sorted; single bytes by radix, which is several times as quick."""
    return np.sort(values, kind="stable" if values.itemsize == 1 else None)


def firsts(ordered: Array) -> Array:
    """Whether each of some sorted values differs from the one before."""
    is_first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first


def distinct(values: Array) -> Array:
    """The distinct values, in order. For whole numbers np.unique would hash, which is slower."""
    if values.dtype.kind == "i" and len(values) > FEW_VALUES:
        low, high = int(values.min()), int(values.max())
        if high - low < len(values):  # as days and codes are
            seen = np.zeros(high - low + 1, bool)
            seen[np.subtract(values, low, dtype=np.intp)] = True
            return seen.nonzero()[0] + low
    ordered = in_rank_order(values)
    first = firsts(ordered)
    return np.asarray(ordered[first], np.int64 if values.dtype.kind in "iu" else np.float64)


class SortedValues:
    """Finds places among ordered values by a table of equal buckets, where bisection would stall
    on a missed branch or cache line at every step."""

    def __init__(self, values: Floats) -> None:
        self.values, self._buckets = values, min(4 * len(values), max(len(values), 2**16))
        self._low = float(values[0]) if len(values) else 0.0
        span = float(values[-1]) - self._low if len(values) else 0.0
        self._scale = self._buckets / span if span > 1e-290 else 0.0
        self._are_consecutive = (
            values.dtype.kind == "i" and span == len(values) - 1 and (abs(self._low) < 2**52)
        )

    @cached_property
    def _table(self) -> tuple[Array, int, Array]:
        """How many values come before each bucket, the most in one, and the values with an end."""
        counts = np.bincount(self._bucket(self.values), minlength=self._buckets + 1)
        # Whole numbers stay whole, since identifiers can have more digits than a float.
        end = np.inf if self.values.dtype.kind == "f" else np.iinfo(np.int64).max
        return counts.cumsum() - counts, int(counts.max()), np.append(self.values, end)

    def __len__(self) -> int:
        return len(self.values)

    def _bucket(self, values: Array) -> Array:
        scaled = np.subtract(values, self._low, dtype=np.float64)
        scaled *= self._scale
        return np.asarray(scaled.clip(0, self._buckets, out=scaled).astype(np.intp))

    def at_most(self, limits: Array) -> Array:
        """How many of the values are no more than each limit."""
        if len(limits) <= FEW_VALUES and limits.dtype != np.uint64:  # which would become floats
            return self.values.searchsorted(limits, "right")
        if self._are_consecutive and limits.dtype.kind == "i":
            places = np.subtract(limits, int(self._low) - 1, dtype=np.intp)
            return np.asarray(places.clip(0, len(self), out=places))
        earlier, fullest, padded = self._table
        found = earlier.take(self._bucket(limits))
        for _ in range(min(LINEAR_STEPS, fullest)):
            found += padded.take(found) <= limits
        if fullest > LINEAR_STEPS:
            further = np.flatnonzero(padded.take(found) <= limits)
            found[further] = np.searchsorted(self.values, limits[further], "right")
        return np.asarray(found)


def is_increasing(values: Array) -> bool:
    """As identifiers mostly are, which shows without a sort that none repeats. NaN is not."""
    return not np.count_nonzero(~(values[1:] > values[:-1]))
