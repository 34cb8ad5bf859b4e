"""An even sample of the rows, with the extreme ones, for a scatter plot."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted

POINTS = 2000  # more would only overprint
EXTREMES = 10  # at each end of each measure
HASH_MULTIPLIER = np.uint32(2654435769)  # 2**32 / the golden ratio, for Knuth's multiplicative hash


def _extremes(values: Array, seen: Array) -> Array:
    """The places of the lowest and highest values; a sample of them narrows the search."""
    seen, extremes = np.sort(seen[np.isfinite(seen)]), []
    low, high = seen[[EXTREMES, -EXTREMES - 1]] if len(seen) > EXTREMES else (np.inf, -np.inf)
    for sign, beyond in ((1, values < low), (-1, values > high)):
        places = np.flatnonzero(beyond)
        if len(places) > EXTREMES:
            places = places[
                np.argpartition(sign * values[places].astype(float), EXTREMES)[:EXTREMES]
            ]
        extremes.append(places)
    return np.concatenate(extremes)


class Thinned(NamedTuple):
    columns: Floats  # a row for each measure
    even: Array  # which belong to the even sample, and are not there only as extremes
    total: int

    @property
    def is_all(self) -> bool:
        return len(self.even) == self.total

    @classmethod
    def of(cls, measures: Sequence[Array], even: Array, with_extremes: int) -> "Thinned":
        """The rows `even`, and the extremes of each of the first `with_extremes` measures."""
        chosen = even.copy()
        if not even.all():
            places = np.flatnonzero(even)
            for values in measures[:with_extremes]:
                chosen[_extremes(values, values[places])] = True
        places = np.flatnonzero(chosen)
        return cls(
            np.array([values[places] for values in measures], float), even[places], len(even)
        )


def even_sample(positions: Array, total: int | Array, wanted: int = POINTS) -> Array:
    """About `wanted` of `total` rows, whatever the blocks, and clear of any cycle in the file."""
    hashes = positions.astype(np.uint32) * HASH_MULTIPLIER
    return np.asarray(hashes < 2.0**32 / -(-np.maximum(total, 1) // wanted))


def joined(parts: Sequence[Thinned], with_extremes: int) -> Thinned:
    columns, even = np.hstack([p.columns for p in parts]), np.concatenate([p.even for p in parts])
    return Thinned.of(list(columns), even, with_extremes)._replace(
        total=sum(p.total for p in parts)
    )


def thinned(
    rows: Rows,
    measures: Callable[[Frame], Sequence[Array]],
    with_extremes: int,
    wanted: int = POINTS,
) -> Thinned:
    total = rows.row_counts.used

    def summarise(frame: Frame) -> Thinned:
        frame = counted(frame)
        return Thinned.of(
            measures(frame), even_sample(frame.positions, total, wanted), with_extremes
        )

    return joined(list(rows.map(summarise)), with_extremes)
