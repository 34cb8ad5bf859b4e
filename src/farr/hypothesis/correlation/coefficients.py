"""Pearson's, Spearman's and Kendall's coefficients of correlation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.threads import in_order
from farr.data.columns import Array, Floats
from farr.data.table import Batch, OnDemand
from farr.formula.frame import Frame
from farr.hypothesis.inputs.complete_cases import Selection, alongside
from farr.stats.moments import ROUNDING, Moments, between_blocks
from farr.stats.ranks import Ranking, concordance, rank, tied_pairs

TITLES = {
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's rank correlation",
    "kendall": "Kendall's rank correlation",
}
THREADS_FROM = 2**16  # with fewer rows, threads cost more than they save
PLAIN_POWERS = 100  # of two; values within these have squares that are far from overflow


class Products(NamedTuple):
    """For each pair of columns, over the rows that have both: the first one's mean and its sum of
    squares about that, and their sum of products."""

    n: Array
    means: Floats
    squares: Floats
    sums: Floats

    @classmethod
    def of(cls, columns: Sequence[Array], origins: Floats, units: Floats) -> "Products":
        """Measured from `origins` in `units`, so that no digits are lost and nothing overflows."""
        n, ones = len(columns[0]), np.ones(len(columns), np.int64)
        block = np.empty((len(columns), n))
        for row, column, origin, unit in zip(block, columns, origins, units, strict=True):
            np.subtract(column, origin, out=row, dtype=np.float64)
            if unit != 1:
                row *= 1 / unit
        means, sums = np.einsum("ij->i", block) / max(1, n), _cross_products(block)
        if (2 * n * means**2 <= sums.diagonal()).all():  # so subtraction loses only one bit
            sums -= n * np.outer(means, means)
        else:
            block -= means[:, None]
            sums = _cross_products(block)
        return cls(
            np.outer(ones, n * ones), np.outer(means, ones), np.outer(sums.diagonal(), ones), sums
        )

    @classmethod
    def with_gaps(cls, columns: Sequence[Array], origins: Floats, units: Floats) -> "Products":
        known = [~np.isnan(column) for column in columns]
        whole = {i for i, mask in enumerate(known) if mask.all()}
        found = cls.of(columns, origins, units)
        for pair in map(list, combinations_with_replacement(range(len(columns)), 2)):
            if not whole.issuperset(pair):
                both = known[pair[0]] & known[pair[1]]
                complete = cls.of([columns[i][both] for i in pair], origins[pair], units[pair])
                for table, part in zip(found, complete, strict=True):
                    table[pair, pair[::-1]] = part[0, 1], part[1, 0]
        return found

    def merge(self, other: "Products") -> "Products":
        n, means, squares, _ = Moments(self.n, self.means, self.squares).merge(
            Moments(other.n, other.means, other.squares)
        )
        gap = other.means - self.means
        between = between_blocks(self.n, other.n, gap, gap.T)
        return Products(n, means, squares, self.sums + other.sums + between)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.sums).all())


class Pearson(NamedTuple):
    """For each pair of columns."""

    r: Floats
    n: Array
    constant: Array  # whether the first is


def _cross_products(block: Floats) -> Floats:
    if len(block) > 2:
        return np.asarray(np.dot(block, block.T))
    first, second = block  # for a pair, three plain products are quicker
    cross = np.dot(first, second)
    return np.array([[np.dot(first, first), cross], [cross, np.dot(second, second)]])


def _rough_scales(columns: Sequence[Array]) -> tuple[Floats, Floats]:
    """A middling value of each column and, if it is of extreme size, a power of two near that."""
    known = [np.sort(column[np.isfinite(column)].astype(np.float64)) for column in columns]
    marks = np.array(
        [values[[0, len(values) // 2, -1]] if len(values) else np.zeros(3) for values in known]
    )
    powers = np.frexp(np.abs(marks).max(axis=1))[1].clip(-1000, 1000)
    return marks[:, 1], 2.0 ** np.where(np.abs(powers) > PLAIN_POWERS, powers, 0)


def pearson(selection: Selection, pairwise: bool = False) -> Pearson:
    """In one pass over the complete rows or, if `pairwise`, over those that each pair has."""
    rows, variables = selection.rows, selection.variables
    recipe = rows.recipe
    if pairwise:
        rows = alongside(rows.with_recipe(replace(recipe, predictors=[])), variables)

    def columns(frame: Frame) -> list[Array]:
        if not pairwise:
            return [frame.values[v.name] for v in variables]
        found = [v.coded(frame.data(v.columns[0])) for v in variables]
        for variable, values in zip(variables, found, strict=True):
            if np.isinf(values).any():  # its own recipe refuses it, and names the row
                batch = Batch(OnDemand({}, frame.columns.__getitem__), frame.span)
                replace(recipe, predictors=[variable]).frame(batch)
        return found

    origins, units = _rough_scales(columns(rows.pilot))
    of = Products.with_gaps if pairwise else Products.of
    with np.errstate(all="ignore"):
        found = rows.total(
            lambda frame: of(columns(frame), origins, units), Products.merge, Products.is_finite
        )
        if not found.is_finite():
            raise FarrError("The values are too large to multiply. Express them in larger units.")
        lengths = np.sqrt(found.squares)
        noise = np.sqrt(found.n) * ROUNDING * np.abs((origins / units)[:, None] + found.means)
        constant, r = lengths <= noise, (found.sums / (lengths * lengths.T)).clip(-1, 1)
    np.fill_diagonal(r, 1)
    return Pearson(np.where(constant | constant.T, np.nan, r), found.n, constant)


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
