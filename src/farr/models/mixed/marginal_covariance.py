"""The covariance V of a linear mixed model's outcomes, reduced to sums by group in one pass.

With C = [X r], where X is orthonormal and r the least-squares residual, the likelihood needs only
log |V| and C' V^-1 C, with V in units of the residual variance.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Protocol

import numpy as np

from farr.core.errors import FarrError, count
from farr.core.threads import in_order
from farr.data.columns import Array, Floats
from farr.engine import stacks
from farr.engine.groups import Entry, grouped_total
from farr.engine.least_squares import Solution
from farr.engine.products import Block, Layout
from farr.engine.rows import Rows
from farr.engine.triangles import symmetric_inverse
from farr.formula.frame import Frame, weighted, weights_of
from farr.models.frames.clusters import Groups, require_one_row_a_visit
from farr.models.frames.model_frame import RandomDesign
from farr.models.mixed.factors import GroupingFactor, sparse_effects
from farr.models.mixed.group_products import GroupProducts, combined
from farr.models.mixed.independent_parts import in_group_order, independent_parts
from farr.models.mixed.structures import Structure, over_visits

MAX_VISITS = 30
MAX_SUMS = 2**28  # groups times effects times columns
# Groups whose cross-products agree to this many digits have the same pattern.
PATTERN_DIGITS = 11
WELL_CONDITIONED = 1e-4  # the least eigenvalue of a covariance that is inverted


class Evaluation(NamedTuple):
    log_det: float
    sums: Floats  # C' V^-1 C
    # For a symmetric K, the gradient of log |V| + tr(K C' V^-1 C) in each covariance matrix.
    gradient: Callable[[Floats], list[Floats]]


class MarginalCovariance(Protocol):
    @property
    def structures(self) -> Sequence[Structure]: ...

    def at(self, matrices: Sequence[Floats]) -> Evaluation: ...


class ToResiduals(NamedTuple):
    """Sums of a layout's rows, times `matrix`, are those of C. r is scaled to a length of 1."""

    layout: Layout
    matrix: Floats


def to_residuals(solution: Solution) -> ToResiduals:
    orthonormal, length = solution.basis.orthonormal, np.sqrt(solution.residual_squares)
    width, rank = orthonormal.shape
    # The layout's rows are its columns, one for the cells that none codes, and the outcome.
    matrix = np.zeros((width + 2, rank + 1))
    matrix[:width] = np.column_stack([orthonormal, -orthonormal @ solution.effects / length])
    matrix[-1, -1] = 1 / length
    return ToResiduals(solution.basis.layout, matrix)


def _by_group(
    rows: Rows, groups: int, lines: int, entries: Callable[[Frame], Iterable[Entry]]
) -> Floats:
    if groups * lines > MAX_SUMS:
        raise FarrError(
            f"{groups:,} groups by {lines:,} sums is past the limit of {MAX_SUMS:,}. Use fewer "
            "terms, or make a factor with many levels a random effect."
        )
    return grouped_total(rows, entries, lines, groups)


class RandomEffectsCovariance:
    """V = W^-1 + Z G Z', for grouping factors whose effects have the covariances G."""

    def __init__(self, rows: Rows, columns: ToResiduals, factors: Sequence[GroupingFactor]) -> None:
        self.structures = [factor.structure for factor in factors]
        self._log_weight = rows.row_counts.log_weight
        self._groups = independent_parts(rows, factors)
        squares, sums = _sums_by_group(rows, columns, factors[0])
        self.lower = stacks.cholesky(squares)
        mix = np.random.default_rng(0).uniform(1, 2, squares.shape[:2])
        patterns = np.log(np.tensordot(mix, np.abs(squares) + squares / 2, 2) + 1).round(
            PATTERN_DIGITS
        )
        by_part: Iterable[tuple[list[Any], Floats]] = [(sums, np.eye(columns.matrix.shape[1]))]
        if factors[1:]:
            by_part = _with_other_factors(rows, columns, factors, sums, self._groups)
        self._parts = []
        for (first, *others), (of_groups, total) in zip(self._groups, by_part, strict=True):
            lower = self.lower.take(first, -1)
            whitened = [combined(of_groups, weights) for weights in stacks.inverse_lower(lower)]
            if others:
                whitened = [matrix.tocsr() for matrix in whitened]
            products = GroupProducts(whitened, patterns[first], 1 / len(self._groups))
            shapes = [(len(g), len(f.terms)) for g, f in zip(others, factors[1:], strict=True)]
            self._parts.append(_Part(lower, products, total, shapes))

    def at(self, matrices: Sequence[Floats]) -> Evaluation:
        @np.errstate(all="ignore")  # a thread has its own setting
        def evaluated(part: _Part) -> Evaluation:
            return part.at(matrices)

        log_dets, sums, gradients = zip(*in_order(evaluated, self._parts), strict=True)

        def gradient(middle: Floats) -> list[Floats]:
            by_factor = zip(*(of_part(middle) for of_part in gradients), strict=True)
            return [reduce(add, terms) for terms in by_factor]

        return Evaluation(math.fsum(log_dets) - self._log_weight, reduce(add, sums), gradient)

    def conditional(self, matrices: Sequence[Floats]) -> list[tuple[Floats, ...]]:
        """For each factor, stacks of G Z'V^-1C and of the effects' conditional covariance."""
        by_factor = zip(*(part.conditional(matrices) for part in self._parts), strict=True)
        return [
            tuple(in_group_order(self._groups, i, alike) for alike in zip(*pairs, strict=True))
            for i, pairs in enumerate(by_factor)
        ]


class _Part:
    """A diagonal block of V. `shapes` are the other factors' groups in it, by their effects.

    The first factor's part is block diagonal. For a group with Z'WZ = L L' and B = L^-1 Z'WC, it
    adds log |M| to log |V|, and B' M^-1 B to the sums within groups, where M = I + L' G L.
    The other factors' columns are carried beside C, and are then eliminated as a dense matrix.
    """

    def __init__(
        self, lower: Floats, products: GroupProducts, total: Floats, shapes: list[tuple[int, int]]
    ) -> None:
        self.lower, self.products, self._shapes = lower, products, shapes
        self._others = sum(map(math.prod, shapes))
        self._lower = lower.take(products.representatives, -1)
        self._within = total - products.gram(stacks.plus_identity(0 * self._lower))

    def _first_factor(self, matrix: Floats) -> tuple[Floats, float, Floats]:
        """M^-1 for each pattern, and log |V| and the sums as if there were no other factor."""
        middle = stacks.times(stacks.transposed(self._lower), matrix, self._lower)
        inverse, log_dets = stacks.inverse_and_log_det(stacks.plus_identity(middle))
        log_det = float(log_dets @ self.products.sizes)
        return inverse, log_det, self._within + self.products.gram(inverse)

    def _other_factors(
        self, matrices: Sequence[Floats], sums: Floats
    ) -> tuple[float, Floats, Floats, Floats]:
        """With A = Z2' V1^-1 Z2: log |I + A G|; the inverse W of that; G W, which is the effects'
        conditional covariance; and G Z2' V^-1 C."""
        size, later = self._others, matrices[1:]
        a, eigenvalues = sums[:size, :size], [np.linalg.eigvalsh(matrix) for matrix in later]
        if all(values[0] > WELL_CONDITIONED * max(values[-1], 1) for values in eigenvalues):
            # G W = (G^-1 + A)^-1 is symmetric, and takes a third of the work.
            precision = self._repeated([np.linalg.inv(matrix) for matrix in later])
            conditional, log_det = symmetric_inverse(np.asarray(a + precision))
            for (groups, _), values in zip(self._shapes, eigenvalues, strict=True):
                log_det += groups * np.log(values).sum()
            inverse = precision @ conditional
        else:
            g = self._repeated(later)
            whole = np.eye(size) + (g @ a).T
            inverse, log_det = np.linalg.inv(whole), np.linalg.slogdet(whole).logabsdet
            conditional = g @ inverse
        return float(log_det), inverse, conditional, conditional @ sums[:size, size:]

    def _repeated(self, matrices: Sequence[Array]) -> Any:
        """The sparse block diagonal matrix that has each other factor's for each of its groups."""
        from scipy.sparse import csr_array

        places = self._by_factor(np.arange(self._others))
        columns = np.concatenate([p.repeat(p.shape[1], 0).ravel() for p in places])
        groups, effects = np.transpose(self._shapes)
        values = np.concatenate([np.tile(m.ravel(), groups[i]) for i, m in enumerate(matrices)])
        return csr_array((values, columns, np.append(0, effects.repeat(groups * effects).cumsum())))

    def _by_factor(self, matrix: Array) -> Iterator[Array]:
        """Each other factor's rows, as groups by effects by columns."""
        start = 0
        for groups, effects in self._shapes:
            yield matrix[start : (start := start + groups * effects)].reshape(groups, effects, -1)

    def _diagonal_blocks(self, matrix: Floats) -> Iterator[Floats]:
        """For each of the other factors, a stack of its groups' blocks."""
        for places in self._by_factor(np.arange(len(matrix), dtype=np.intp)[:, None]):
            yield matrix[places, places.swapaxes(1, 2)].transpose(1, 2, 0)

    def at(self, matrices: Sequence[Floats]) -> Evaluation:
        inverse, log_det, sums = self._first_factor(matrices[0])
        size = self._others
        if size:
            more, w, conditional, effects = self._other_factors(matrices, sums)
            a, u = sums[:size, :size], w @ sums[:size, size:]
            log_det, sums = log_det + more, sums[size:, size:] - sums[size:, :size] @ effects

        def gradient(middle: Floats) -> list[Floats]:
            """With H = Z'V^-1Z and U = Z'V^-1C, that is H - U K U', summed over groups."""
            later = []
            if size:
                parts = zip(*map(self._by_factor, (w, a, u @ middle, u)), strict=True)
                later = [_block_sum(ws, sides) - _block_sum(uk, us) for ws, sides, uk, us in parts]
                to_residuals = np.vstack([-effects, np.eye(len(middle))])
                middle = to_residuals @ middle @ to_residuals.T
                middle[:size, :size] += conditional
            inner = inverse * self.products.sizes - stacks.times(
                inverse, self.products.forms(middle), inverse
            )
            first = stacks.times(self._lower, inner, stacks.transposed(self._lower))
            return [first.sum(axis=-1), *later]

        return Evaluation(log_det, sums, gradient)

    def conditional(self, matrices: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
        inverse, _, sums = self._first_factor(matrices[0])
        size, g, later = self._others, matrices[0], []
        to_residuals = np.eye(len(sums))[:, size:]
        to_effects = stacks.times(g, self.lower, inverse.take(self.products.pattern_of, -1))
        covariance = g[..., None] - stacks.times(to_effects, stacks.transposed(self.lower), g)
        if size:
            _, _, conditional, effects = self._other_factors(matrices, sums)
            to_residuals[:size] = -effects
            shared = self.products.forms_by_group(np.pad(conditional, (0, len(sums) - size)))
            covariance += stacks.times(to_effects, shared, stacks.transposed(to_effects))
            parts = (part.transpose(1, 2, 0) for part in self._by_factor(effects))
            later = list(zip(parts, self._diagonal_blocks(conditional), strict=True))
        residuals = np.array([(rows @ to_residuals).T for rows in self.products.rows])
        return [(stacks.times(to_effects, residuals), covariance), *later]


def _block_sum(left: Floats, right: Floats) -> Floats:
    """The sum of the diagonal blocks of one matrix times another's transpose."""
    return np.asarray(np.einsum("gaj,gbj->ab", left, right))


def _sums_by_group(
    rows: Rows, columns: ToResiduals, factor: GroupingFactor
) -> tuple[Floats, list[Any]]:
    """A stack of Z'WZ, and for each effect its row of Z'WC, as groups by columns."""
    q, width = len(factor.terms), len(columns.matrix)

    def entries(frame: Frame) -> Iterator[Entry]:
        codes, z = factor.groups.codes(frame), factor.scaled_columns(frame)
        block = Block(columns.layout, frame)
        for a, weights in enumerate(weighted(z, frame)):
            yield from ((a * (width + q) + j, codes, v) for j, v in block.entries(weights))
            yield from ((a * (width + q) + width + b, codes, weights * z[b]) for b in range(a + 1))

    table = _by_group(rows, len(factor.groups), q * (width + q), entries).reshape(q, width + q, -1)
    squares = table[:, width:]
    squares = squares + stacks.transposed(squares) * (1 - np.eye(q))[..., None]
    return squares, [(columns.matrix.T @ part[:width]).T for part in table]


def _with_other_factors(
    rows: Rows,
    columns: ToResiduals,
    factors: Sequence[GroupingFactor],
    sums: Sequence[Floats],
    parts: Sequence[Sequence[Array]],
) -> Iterator[tuple[list[Any], Floats]]:
    """For each part, the first factor's sums and the sums over its rows, with Z2 put before C.

    Only the parts' total of C'WC matters, which is I, so the first part has all of it.
    """
    from scipy.sparse import csr_array, hstack

    roots = rows.collect(lambda frame: np.sqrt(weights_of(frame)))
    first, *others = (sparse_effects(rows, factor, roots) for factor in factors)
    second, q = hstack(others, "csr"), len(sums)
    shared = (first.T @ second).tocsr()
    with_c = np.vstack(
        [
            np.stack(_sums_by_group(rows, columns, factor)[1], axis=1).reshape(factor.size, -1)
            for factor in factors[1:]
        ]
    )
    squares, corner = (second.T @ second).tocsr(), np.eye(with_c.shape[1])
    starts = np.cumsum([0, *(factor.size for factor in factors[1:])])
    for own, *later in parts:
        places = np.concatenate(
            [
                (start + (k := len(factor.terms)) * groups[:, None] + np.arange(k)).ravel()
                for start, factor, groups in zip(starts[:-1], factors[1:], later, strict=True)
            ]
        )
        within, sides = squares[places][:, places].toarray(), with_c[places]
        of_groups = [
            hstack([shared[q * own + a][:, places], csr_array(of_effect[own])], "csr")
            for a, of_effect in enumerate(sums)
        ]
        yield of_groups, np.block([[within, sides], [sides.T, corner]])
        corner = 0 * corner


class VisitCovariance:
    """V has a block for each person: the covariance of their visits, as in a MMRM.

    Each person's C has a row for every visit, of zeros where it was missed.
    """

    def __init__(self, rows: Rows, columns: ToResiduals, term: RandomDesign) -> None:
        assert term.structure is not None
        self.people, self.visits = (
            Groups(rows, term.groups),
            Groups(rows, list(term.design.variables.values())),
        )
        size, width = len(self.visits), len(columns.matrix)
        if not 2 <= size <= MAX_VISITS:
            raise FarrError(
                f"{term.structure}() is for 2 to {MAX_VISITS} scheduled visits, but "
                f"{self.visits.name} has {count(size, 'value')}. For times that differ from person "
                f"to person, write ({self.visits.name} | {self.people.name})."
            )

        def entries(frame: Frame) -> Iterator[Entry]:
            cells = self.visits.codes(frame) * len(self.people) + self.people.codes(frame)
            roots = np.sqrt(weights_of(frame))
            yield width, cells, np.sign(roots)
            yield from ((j, cells, v) for j, v in Block(columns.layout, frame).entries(roots))

        table = _by_group(rows, size * len(self.people), width + 1, entries)
        self.attended = table[width].reshape(size, -1)
        require_one_row_a_visit(self.attended, self.people, self.visits)
        if rows.row_counts.used == len(self.people):
            raise FarrError(
                f"Each {self.people.name} has one row, so nothing shows how visits are correlated. "
                f"Leave out {term.structure}()."
            )
        by_visit = (table[:width].T @ columns.matrix).reshape(size, len(self.people), -1)
        self.products = GroupProducts(list(by_visit), 2.0 ** np.arange(size) @ self.attended)
        self._patterns = attended = self.attended.take(self.products.representatives, -1) > 0
        if term.structure == "us" and (never := np.argwhere(~(attended @ attended.T))).size:
            one, other = (self.visits.labels[i] for i in never[0])
            raise FarrError(
                f"Nobody has both {one} and {other} of {self.visits.name}, so their correlation is "
                "unknown. Use ar1() or cs(), or leave one visit out."
            )
        self.structures = [over_visits(term.structure, self.visits)]
        self._log_weight = rows.row_counts.log_weight

    def inverses(self, matrix: Floats) -> tuple[Floats, Floats]:
        """For each pattern, the inverse among its visits, with zeros elsewhere, and its log |V|."""
        return stacks.inverse_among(matrix, self._patterns)

    def at(self, matrices: Sequence[Floats]) -> Evaluation:
        (inverse, log_dets), products = self.inverses(matrices[0]), self.products

        def gradient(middle: Floats) -> list[Floats]:
            forms = stacks.times(inverse, products.forms(middle), inverse)
            return [(inverse * products.sizes - forms).sum(axis=-1)]

        log_det = float(log_dets @ products.sizes) - self._log_weight
        return Evaluation(log_det, products.gram(inverse), gradient)
