"""Working correlations, and the estimating equations under each.

With r a cluster's Pearson residuals, D the derivatives of its means over their standard deviations
and R its working correlation, the equations are that the sum of D' R^-1 r is 0. As in geepack, r
and D are multiplied by the roots of the weights, and the dispersion and R are fitted by weighted
least squares to the squares and products of the residuals (Yan and Fine, 2004). A pair of rows
weighs the product of their weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import Polynomial

from farr.core.errors import FarrError, count
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.engine import stacks
from farr.engine.groups import Entry, add_entries, grouped_total
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows, add
from farr.formula.frame import Frame, counted, weights_of
from farr.models.frames.clusters import Groups
from farr.models.mixed.group_products import GroupProducts
from farr.models.mixed.marginal_covariance import MAX_VISITS

# For a block of rows: what multiplies each row of the design to give D, and r.
Standardise: TypeAlias = Callable[[Block], tuple[Floats, Floats]]


class Equations(NamedTuple):
    """At some coefficients, and at the correlations that their residuals give."""

    score: Floats  # the sum of D' R^-1 r
    information: Floats  # the sum of D' R^-1 D
    squares: float  # the sum of r' r
    correlation: Floats  # between visits; or if all are alike, between any two rows
    decorrelate: Callable[[Frame, Floats], Floats]  # from some rows' r to their R^-1 r


class WorkingCorrelation(ABC):
    name: str
    in_r: str  # geeglm's arguments

    def __init__(self, layout: Layout, clusters: Groups) -> None:
        self.layout, self.clusters, self.width = layout, clusters, len(layout.design)

    @abstractmethod
    def equations(self, rows: Rows, standardise: Standardise) -> Equations | None:
        """None if some mean is out of range."""

    @abstractmethod
    def by_cluster(self, standardise: Standardise, at: Equations, root: Floats) -> Floats:
        """Each cluster's part of root' information root, with the clusters first."""

    def _scale(self, squares: float) -> float:
        return squares / self.clusters.rows.row_counts.weight

    def _not_positive_definite(self, why: str, instead: str) -> FarrError:
        return FarrError(
            f"The {self.name} working correlation is not positive definite: {why}. Use ",
            Option("correlation", instead),
            ", whose robust errors allow for any true correlation.",
        )


class Exchangeable(WorkingCorrelation):
    """R^-1 is (I - c 1 1') / (1 - a), with c = a / (1 + (n - 1) a). So sums by cluster suffice."""

    name, in_r = "exchangeable", 'corstr = "exchangeable"'

    def __init__(self, layout: Layout, clusters: Groups) -> None:
        super().__init__(layout, clusters)

        def entries(frame: Frame) -> Iterator[Entry]:
            codes = clusters.codes(frame := counted(frame))
            yield 0, codes, 1.0
            if frame.weights is not None:
                yield from ((power, codes, frame.weights**power) for power in (1, 2))

        self.sizes, weights, squares = grouped_total(clusters.rows, entries, 3, len(clusters))
        if not weights.any():
            weights = squares = self.sizes
        self._pairs = weights @ weights - squares.sum()  # the weight of all ordered pairs

    def _sums(self, rows: Rows, standardise: Standardise) -> tuple[Any, Floats]:
        """r'r, u'u, D'r and the sums for D'D; and by cluster the sums of D, a spare line, r and u.

        u is r times the roots of the weights once more. Without weights, it has no line of its own.
        """
        lines = self.width + 2 + (rows.pilot.weights is not None)

        def summarise(frame: Frame) -> tuple[Any, int, Any]:
            block = Block(self.layout, frame := counted(frame))
            (slopes, residuals), codes = standardise(block), self.clusters.codes(frame)
            first, last = (int(codes.min()), int(codes.max())) if len(codes) else (0, 0)
            columns, paired = [*block.entries(slopes), (self.width + 1, residuals)], residuals
            if frame.weights is not None:
                columns.append((lines - 1, paired := residuals * np.sqrt(frame.weights)))
            squares = np.dot(residuals, residuals), np.dot(paired, paired)
            sums = *squares, block.transposed_times(slopes * residuals), block.cross(slopes**2)
            if last - first > len(codes):  # a table would be larger than the rows themselves
                return sums, first, [(line, codes, values) for line, values in columns]
            codes = codes - first
            entries = ((line, codes, values) for line, values in columns)
            return sums, first, add_entries(np.zeros((lines, last - first + 1)), entries)

        totals, table = None, np.zeros((lines, len(self.clusters)))
        with np.errstate(all="ignore"):
            for sums, first, part in rows.map(summarise):
                totals = sums if totals is None else add(totals, sums)
                if isinstance(part, list):
                    add_entries(table, part)
                else:
                    table[:, first : first + part.shape[1]] += part
        return totals, table

    def _estimate(self, products: float) -> float:
        """From the sum of the products of residuals within clusters, over the dispersion."""
        alpha = float(products / self._pairs)
        largest = int(self.sizes.max())
        if min(1 - alpha, 1 + (largest - 1) * alpha) < 1e-8:
            why = f"it is estimated at {alpha:.3g}, where a cluster of {largest} rows needs it"
            bounds = f"between {-1 / (largest - 1):.3g} and 1"
            raise self._not_positive_definite(f"{why} {bounds}", "independence")
        return alpha

    def _shrinkage(self, alpha: float) -> Floats:
        return np.asarray(alpha / (1 + (self.sizes - 1) * alpha))

    def equations(self, rows: Rows, standardise: Standardise) -> Equations | None:
        (squares, of_paired, score, cross), table = self._sums(rows, standardise)
        if not np.isfinite(squares):
            return None
        alpha = self._estimate((table[-1] @ table[-1] - of_paired) / self._scale(squares))
        sums, shrinkage = table[: self.width], self._shrinkage(alpha)
        shifts = shrinkage * table[self.width + 1]
        return Equations(
            (score - sums @ shifts) / (1 - alpha),
            (self.layout.gram(cross) - (sums * shrinkage) @ sums.T) / (1 - alpha),
            squares,
            np.array([[1, alpha], [alpha, 1]]),
            partial(_less_cluster_shift, self.clusters, shifts, alpha),
        )

    def by_cluster(self, standardise: Standardise, at: Equations, root: Floats) -> Floats:
        rank, alpha = root.shape[1], at.correlation[0, 1]

        def entries(frame: Frame) -> Iterator[Entry]:
            block, codes = Block(self.layout, frame := counted(frame)), self.clusters.codes(frame)
            columns = [*np.multiply(block.times(root).T, standardise(block)[0], order="C"), 1.0]
            for i, j in combinations_with_replacement(range(rank + 1), 2):
                yield j * (rank + 1) + i, codes, columns[i] * columns[j]

        table = grouped_total(self.clusters.rows, entries, (rank + 1) ** 2, len(self.clusters))
        lower = table.T.reshape(-1, rank + 1, rank + 1)
        gram, sums = (lower + np.tril(lower, -1).mT)[:, :rank, :rank], lower[:, rank, :rank]
        shared = np.einsum("g,gi,gj->gij", self._shrinkage(alpha), sums, sums)
        return np.asarray((gram - shared) / (1 - alpha))


def _less_cluster_shift(
    clusters: Groups, shifts: Floats, alpha: float, frame: Frame, residuals: Floats
) -> Floats:
    return np.asarray((residuals - shifts.take(clusters.codes(frame))) / (1 - alpha))


class Independence(Exchangeable):
    name, in_r = "independence", 'corstr = "independence"'

    def _estimate(self, products: float) -> float:
        return 0.0


class OverVisits(WorkingCorrelation):
    """Each cluster has a row of [D r] for every visit, of zeros where the visit was missed."""

    def __init__(self, layout: Layout, clusters: Groups, visits: Groups) -> None:
        super().__init__(layout, clusters)
        if len(visits) > MAX_VISITS:
            raise FarrError(
                f"The {self.name} correlation is for up to {MAX_VISITS} scheduled visits, but "
                f"{visits.name} has {count(len(visits), 'value')}. Number the visits, or use ",
                Option("correlation", "exchangeable"),
                ".",
            )
        self.visits = visits
        (weights,) = self._table(clusters.rows, 1, lambda f: [(0, weights_of(f))])
        self._pairs, self._roots = weights @ weights.T, np.sqrt(weights)
        self._attended = weights > 0
        self._patterns = 2.0 ** np.arange(len(visits)) @ self._attended

    def _table(self, rows: Rows, lines: int, values: Callable[[Frame], Any]) -> Floats:
        """Lines by visits by clusters."""

        def entries(frame: Frame) -> Iterator[Entry]:
            cells = _cells(self.visits, self.clusters, frame := counted(frame))
            return ((line, cells, each) for line, each in values(frame))

        table = grouped_total(rows, entries, lines, len(self.visits) * len(self.clusters))
        return table.reshape(lines, len(self.visits), -1)

    def _standardised(self, rows: Rows, standardise: Standardise) -> Floats:
        """The lines are the columns of D, a spare one, and r."""

        def values(frame: Frame) -> list[tuple[int | Array, Array]]:
            slopes, residuals = standardise(block := Block(self.layout, frame))
            return [*block.entries(slopes), (self.width + 1, residuals)]

        return self._table(rows, self.width + 2, values)

    @abstractmethod
    def _estimate(self, products: Floats) -> Floats:
        """From the sums of products of residuals, for each two visits, over the dispersion."""

    def _inverses(self, correlation: Floats, clusters: Array | slice) -> Floats:
        """Among the visits that each attended, with zeros elsewhere."""
        inverse, log_dets = stacks.inverse_among(correlation, self._attended[:, clusters])
        if not np.isfinite(log_dets).all():
            why = "the clusters are too few for it, or the variance differs much between visits"
            raise self._not_positive_definite(why, "exchangeable")
        return inverse

    def equations(self, rows: Rows, standardise: Standardise) -> Equations | None:
        table = self._standardised(rows, standardise)
        residuals, paired = table[-1], table[-1] * self._roots
        if not np.isfinite(squares := float(np.vdot(residuals, residuals))):
            return None
        correlation = self._estimate(paired @ paired.T / self._scale(squares))
        products = GroupProducts(list(table.transpose(1, 2, 0)), self._patterns)
        inverses = self._inverses(correlation, products.representatives)
        gram, width = products.gram(inverses), self.width
        solved = [(row.take(products.pattern_of, -1) * residuals).sum(axis=0) for row in inverses]
        decorrelate = partial(_at_cells, self.visits, self.clusters, np.ravel(solved))
        return Equations(gram[:width, -1], gram[:width, :width], squares, correlation, decorrelate)

    def by_cluster(self, standardise: Standardise, at: Equations, root: Floats) -> Floats:
        slopes = self._standardised(self.clusters.rows, standardise)[: self.width].T @ root
        return np.asarray(slopes.mT @ self._inverses(at.correlation, slice(None)).T @ slopes)


def _cells(visits: Groups, clusters: Groups, frame: Frame) -> Array:
    return np.asarray(visits.codes(frame) * len(clusters) + clusters.codes(frame))


def _at_cells(visits: Groups, clusters: Groups, values: Floats, frame: Frame, _: Floats) -> Floats:
    return values.take(_cells(visits, clusters, frame))


class Autoregressive(OverVisits):
    name, in_r = "AR(1)", 'corstr = "ar1", waves = .wave'

    def _estimate(self, products: Floats) -> Floats:
        """The sum of squares is a polynomial in the correlation, so it is minimised exactly."""
        places = np.arange(len(products))
        lags = np.abs(places[:, None] - places)
        terms = np.zeros(2 * len(products) - 1)
        terms[::2] = np.bincount(lags.ravel(), self._pairs.ravel())
        terms[: len(products)] -= 2 * np.bincount(lags.ravel(), products.ravel())
        loss = Polynomial(terms).trim()
        roots = loss.deriv().roots()
        candidates = np.sort(np.append(roots[abs(roots.imag) < 1e-7].real.clip(-1, 1), [-1, 1]))
        # If every lag is even, the sign is not known, and makes no difference.
        losses = loss(candidates) - 1e-9 * abs(terms[0]) * np.sign(candidates)
        return np.asarray(candidates[losses.argmin()] ** lags)


class UnstructuredCorrelation(OverVisits):
    name = "unstructured"
    # geeglm's own "unstructured" cannot take missed visits.
    in_r = (
        'corstr = "userdefined",\n  zcor = model.matrix(~ 0 + factor(unlist(tapply(d$.wave, d$.id,'
        "\n    function(w) outer(w, w, paste)[lower.tri(diag(length(w)))]))))"
    )

    def _estimate(self, products: Floats) -> Floats:
        """It is nan, and never used, for two visits that nobody had both of."""
        correlation = products / np.where(self._pairs > 0, self._pairs, np.nan)
        np.fill_diagonal(correlation, 1)
        return correlation
