"""Sums over intervals of time points with no subtraction, which can lose digits under late entry.

It is a disjoint sparse table. The time points are halved repeatedly, and an interval is the end of
one half and the start of the next, at the first cut that it spans. Each depth has a cell for each
time point.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats


class IntervalSums(NamedTuple):
    time_points: int
    first: int  # the number of the first cell

    @property
    def depths(self) -> int:
        return (self.time_points - 1).bit_length() + 1

    @property
    def padded(self) -> int:
        return 1 << (self.depths - 1)

    @property
    def size(self) -> int:
        return self.depths * self.padded

    def cells(self, missed: Array, time_point: Array) -> list[Array]:
        """The two pieces of the interval (`missed`, `time_point`]. An empty one has cell 0."""
        start = missed + 1
        before = self.first + np.frexp(start ^ time_point)[1].astype(np.intp) * self.padded
        return [
            (before + start) * (start <= time_point),
            (before + time_point) * (start < time_point),
        ]

    def spread(self, by_cell: Floats) -> Floats:
        """For each time point, the total of the pieces that hold it. It overwrites `by_cell`."""
        for half in self._inwards(by_cell):
            np.cumsum(half, axis=-1, out=half)
        return np.asarray(by_cell.reshape(self.depths, -1).sum(axis=0)[: self.time_points])

    def gathered(self, by_time_point: Floats) -> Floats:
        """For each cell, the total of the time points in its piece."""
        table = np.zeros((*by_time_point.shape[:-1], self.depths, self.padded))
        table[..., : self.time_points] = by_time_point[..., None, :]
        table = table.reshape(*by_time_point.shape[:-1], -1)
        for half in self._inwards(table):
            np.cumsum(half[..., ::-1], axis=-1, out=half[..., ::-1])
        return table

    def _inwards(self, table: Floats) -> Iterator[Floats]:
        """Views of the halves, each running towards its cut."""
        for depth in range(2, self.depths):
            level = table[..., depth * self.padded : (depth + 1) * self.padded]
            pairs = level.reshape(*level.shape[:-1], -1, 2, 1 << (depth - 1))
            yield pairs[..., 0, :]
            yield pairs[..., 1, ::-1]
