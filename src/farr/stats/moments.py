"""Counts, means and sums of squares, which merge across blocks of rows."""

from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Floats

# A spread this small beside the values themselves is rounding error.
ROUNDING = 1e-15


class Moments(NamedTuple):
    """By group: the count, the mean less `origin`, and the sum of squares about the mean.

    The common origin keeps the digits of differences between means that are far from zero.
    """

    n: Floats
    centred: Floats
    squares: Floats
    origin: float = 0.0

    @property
    def mean(self) -> Floats:
        return self.centred + self.origin

    @property
    def variance(self) -> Floats:
        return self.squares / np.where(self.n > 1, self.n - 1, np.nan)

    def merge(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque (1979). Both must have one origin."""
        n, gap = self.n + other.n, other.centred - self.centred
        squares = self.squares + other.squares + between_blocks(self.n, other.n, gap, gap)
        return Moments(n, self.centred + gap * (other.n / np.maximum(n, 1)), squares, self.origin)


def between_blocks(n1: Floats, n2: Floats, gap_x: Floats, gap_y: Floats) -> Floats:
    """What the gaps between two blocks' means add to a sum of products: dx dy n1 n2 / (n1 + n2)."""
    return np.asarray(gap_x * gap_y * n1 * (n2 / np.maximum(n1 + n2, 1)))


def too_large_to_square() -> FarrError:
    return FarrError("The values are too large to square. Divide them by a power of 10.")
