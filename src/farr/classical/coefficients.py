"""Pearson's, Spearman's and Kendall's coefficients of correlation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from farr.classical.means import ROUNDING
from farr.classical.ranking import Ranking, concordance, rank, tied_pairs
from farr.classical.selection import Selection
from farr.data.columns import Array, Floats
from farr.errors import FarrError
from farr.threads import in_order

TITLES = {
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's rank correlation",
    "kendall": "Kendall's rank correlation",
}
THREADS_FROM = 2**16


class Products(NamedTuple):
    """Some columns' means, and their sums of products about the means."""

    n: int
    means: Floats
    sums: Floats

    @classmethod
    def of(cls, columns: Sequence[Array], origins: Floats, units: Floats) -> "Products":
        """Measured from `origins` in `units`, so that no digits are lost and nothing overflows."""
        block = np.empty((len(columns), len(columns[0])))
        for row, column, origin in zip(block, columns, origins, strict=True):
            np.subtract(column, origin, out=row, dtype=np.float64)
        block *= 1 / units[:, None]
        means = block.sum(axis=1) / max(1, block.shape[1])
        block -= means[:, None]
        return cls(block.shape[1], means, np.array([[np.dot(a, b) for a in block] for b in block]))

    def merge(self, other: "Products") -> "Products":
        gap, share = other.means - self.means, other.n / max(1, self.n + other.n)
        sums = self.sums + other.sums + np.outer(gap, gap) * self.n * share
        return Products(self.n + other.n, self.means + gap * share, sums)


def _rough_scales(columns: Sequence[Array]) -> tuple[Floats, Floats]:
    """One of each column's values, and a power of two near the largest."""
    origins = [float(column[0]) if len(column) else 0.0 for column in columns]
    largest = [np.abs(column, dtype=np.float64).max(initial=0) for column in columns]
    return np.array(origins), 2.0 ** np.frexp(largest)[1].clip(-1000, 1000)


def _pearson(products: Products, origins: Floats, units: Floats) -> tuple[float, list[bool]]:
    if not np.isfinite(products.sums).all():
        raise FarrError("The values are too large to multiply. Express them in larger units.")
    lengths = np.sqrt(products.sums.diagonal())
    noise = math.sqrt(products.n) * ROUNDING * np.abs(origins / units + products.means)
    constant = lengths <= noise
    r = math.nan if constant.any() else _clipped(products.sums[0, 1] / lengths.prod())
    return r, constant.tolist()


def pearson_of_rows(selection: Selection) -> tuple[float, list[bool]]:
    """The coefficient, and which of the two variables are constant, in one pass over blocks."""
    names = selection.names
    scales = _rough_scales([selection.rows.probe.values[name] for name in names])
    with np.errstate(all="ignore"):
        products = selection.rows.total(
            lambda frame: Products.of([frame.values[name] for name in names], *scales),
            Products.merge,
        )
    return _pearson(products, *scales)


def pearson(x: Array, y: Array) -> float:
    scales = _rough_scales([x, y])
    with np.errstate(all="ignore"):
        return _pearson(Products.of([x, y], *scales), *scales)[0]


def _clipped(r: float) -> float:
    return float(min(1.0, max(-1.0, r)))


def rank_each(columns: Sequence[Array]) -> list[Ranking]:
    return list((in_order if len(columns[0]) >= THREADS_FROM else map)(rank, columns))


def spearman(x: Ranking, y: Ranking) -> float:
    if x.constant or y.constant:
        return math.nan
    # einsum spares the waking of BLAS's threads, which costs more than this one product.
    return _clipped(np.einsum("i,i", x.centred(), y.centred()) / math.sqrt(x.squares * y.squares))


def tau_b(score: int, x: Ranking, y: Ranking) -> float:
    pairs = math.comb(len(x.codes), 2)
    untied = (pairs - tied_pairs(x.counts)) * (pairs - tied_pairs(y.counts))
    return _clipped(score / math.sqrt(untied)) if untied else math.nan


def kendall(x: Ranking, y: Ranking) -> float:
    return tau_b(concordance(x, y), x, y)
