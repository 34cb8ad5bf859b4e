"""Laplace's approximation for any random effects, with its exact gradient.

With standardised effects u and A = Z L, the deviance is -2 log p(y | u) + u'u + log |H| at the
mode, where H = I + A' W A. The first factor's block of H is block diagonal, and is eliminated; the
Schur complement of the other factors is dense.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from farr.core.threads import in_order
from farr.data.columns import Array, Floats
from farr.engine.stacks import inverse_and_log_det, plus_identity, times
from farr.engine.triangles import sparse_rows
from farr.models.mixed.conditional import (
    AT_MODE,
    MAX_MODE_ITERATIONS,
    GivenEffects,
    Integral,
    Modes,
    Outcomes,
    damping,
)
from farr.models.mixed.independent_parts import in_group_order, members

DENSE_VALUES = 2**21  # how much of the inverse between the first factor and the rest is held


class Effects(NamedTuple):
    """One grouping factor's part of Z."""

    codes: Array
    groups: int
    columns: Floats  # effects by rows


class _Hessian:
    """`places` are those of each row's effects in u, and `a` what they multiply there.

    The first `q` are the first factor's, whose places run through the groups for each effect.
    """

    def __init__(
        self, first: Effects, size: int, places: Array, a: Floats, weights: Floats
    ) -> None:
        self.first, self.q = first, (q := len(first.columns))
        self.split, self.places, self.a = q * first.groups, places, a
        self.weighted = a * weights
        self.inverse, log_dets = inverse_and_log_det(
            plus_identity(self._by_group(self.weighted[:q], a[:q]))
        )
        self.log_det, self.rest = float(log_dets.sum()), size - self.split
        if self.rest:
            from scipy.linalg import cho_factor

            others = sparse_rows(a[q:].T, places[q:].T - self.split, self.rest)
            solved = np.einsum("abn,bn->an", self.inverse.take(first.codes, 2), self.weighted[:q])
            self.between = sparse_rows(self.weighted[:q].T, places[:q].T, self.split).T @ others
            self.solved = (sparse_rows(solved.T, places[:q].T, self.split).T @ others).tocsr()
            within = others.T @ others.multiply(weights[:, None]).tocsr()
            schur = np.eye(self.rest) + (within - self.between.T @ self.solved).toarray()
            self.factor = cho_factor(schur, check_finite=False)
            self.log_det += 2 * float(np.log(self.factor[0].diagonal()).sum())

    def _by_group(self, left: Floats, right: Floats) -> Floats:
        codes, groups = self.first.codes, self.first.groups
        return np.array([[np.bincount(codes, x * y, groups) for y in right] for x in left])

    def solve(self, vector: Floats) -> Floats:
        head = vector[: self.split]
        solved = np.einsum("abg,bg->ag", self.inverse, head.reshape(self.q, -1)).ravel()
        if not self.rest:
            return np.asarray(solved)
        from scipy.linalg import cho_solve

        tail = cho_solve(
            self.factor, vector[self.split :] - self.solved.T @ head, check_finite=False
        )
        return np.concatenate([solved - self.solved @ tail, tail])

    def inverse_parts(self) -> tuple[Floats, Floats, Floats]:
        """H^-1 times each row's a, at that row's places; and the diagonal blocks of H^-1."""
        q, a, codes = self.q, self.a, self.first.codes
        if not self.rest:
            return (
                np.einsum("abn,bn->an", self.inverse.take(codes, 2), a),
                self.inverse,
                np.empty((0, 0)),
            )
        from scipy.linalg import cho_solve

        rest = np.ascontiguousarray(cho_solve(self.factor, np.eye(self.rest), check_finite=False))
        others = self.places[q:] - self.split
        # Minus the inverse between each row's first effects and its others. Rows are by group.
        across = np.empty((q, *others.shape))
        step = max(1, DENSE_VALUES // self.rest)
        for low in range(0, self.first.groups, step):
            high = min(low + step, self.first.groups)
            rows = slice(*np.searchsorted(codes, [low, high]))
            for i in range(q):
                dense = (
                    self.solved[i * self.first.groups + low : i * self.first.groups + high] @ rest
                )
                across[i, :, rows] = dense[codes[rows] - low, others[:, rows]]
        of_others = np.einsum("ajn,jn->an", across, a[q:])
        first = self.inverse + times(self._by_group(of_others, self.weighted[:q]), self.inverse)
        head = np.einsum("abn,bn->an", first.take(codes, 2), a[:q]) - of_others
        tail = np.einsum("ijn,jn->in", rest[others[:, None], others], a[q:])
        return np.vstack([head, tail - np.einsum("ajn,an->jn", across, a[:q])]), first, rest


class Laplace:
    """The sum of an integral for each of the `independent_parts`."""

    def __init__(
        self, factors: Sequence[Effects], outcomes: Outcomes, parts: Sequence[Sequence[Array]]
    ) -> None:
        numbers = [np.full(len(part[0]), number) for number, part in enumerate(parts)]
        self._groups, self._parts = parts, []
        for rows, groups in zip(
            members(in_group_order(parts, 0, numbers)[factors[0].codes]), parts, strict=True
        ):
            rows = rows[factors[0].codes[rows].argsort(kind="stable")]
            own = [
                Effects(g.searchsorted(f.codes[rows]), len(g), f.columns[:, rows])
                for f, g in zip(factors, groups, strict=True)
            ]
            self._parts.append((rows, _Part(own, outcomes.take(rows))))

    def __call__(self, conditional: GivenEffects, linear: Floats, roots: list[Floats]) -> Integral:
        found = list(in_order(lambda p: p[1](conditional, linear[p[0]], roots), self._parts))
        in_linear = np.empty(len(linear))
        for (rows, _), integral in zip(self._parts, found, strict=True):
            in_linear[rows] = integral.in_linear
        by_factor = zip(*(integral.in_roots for integral in found), strict=True)
        deviance = sum(integral.deviance for integral in found)
        return Integral(deviance, in_linear, [np.sum(terms, axis=0) for terms in by_factor])

    def modes(self) -> list[Modes]:
        by_factor = zip(*(part.modes() for _, part in self._parts), strict=True)
        return [
            Modes(*(in_group_order(self._groups, i, alike) for alike in zip(*modes, strict=True)))
            for i, modes in enumerate(by_factor)
        ]


class _Part:
    """Its rows are in the order of the first factor's groups."""

    def __init__(self, factors: Sequence[Effects], outcomes: Outcomes) -> None:
        self._factors, self._outcomes = factors, outcomes
        self._starts = np.cumsum([0, *(f.groups * len(f.columns) for f in factors)])
        self._places = np.vstack(
            [
                start + f.groups * np.arange(len(f.columns))[:, None] + f.codes
                for start, f in zip(self._starts, self._factors, strict=False)
            ]
        )
        self._mode = np.zeros(self._starts[-1])

    def __call__(self, conditional: GivenEffects, linear: Floats, roots: list[Floats]) -> Integral:
        with np.errstate(all="ignore"):
            try:
                return self._integrate(conditional, linear, roots)
            except np.linalg.LinAlgError:
                if not self._mode.any():
                    return Integral(np.inf, 0 * linear, roots)
        self._mode = np.zeros(len(self._mode))  # the last call's modes can be a hopeless start
        return self(conditional, linear, roots)

    def _integrate(self, conditional: GivenEffects, fixed: Floats, roots: list[Floats]) -> Integral:
        places, outcomes, mode = self._places, self._outcomes, self._mode
        a = np.vstack([root.T @ f.columns for root, f in zip(roots, self._factors, strict=True)])

        def by_row(effects: Floats) -> Floats:
            return np.asarray(np.einsum("an,an->n", a, effects.take(places)))

        def by_effect(values: Floats) -> Array:
            return np.bincount(places.ravel(), (a * values).ravel(), len(mode))

        for _ in range(MAX_MODE_ITERATIONS):
            linear = fixed + by_row(mode)
            score, information = conditional.derivatives(outcomes, linear)
            hessian = _Hessian(self._factors[0], len(mode), places, a, information)
            step = hessian.solve(by_effect(score) - mode)
            reach = max(np.abs(by_row(step)).max(), 1e-3 * np.abs(step).max())
            if not reach > AT_MODE:
                break
            mode = mode + step * damping(reach)
        if not reach <= 1e-7:
            raise np.linalg.LinAlgError("no mode")
        # The last step is too small to matter to the mode, but not to the scores of large counts.
        score = score - information * by_row(step)
        solved, *self._inverse = hessian.inverse_parts()
        self._mode = mode
        log_lik = conditional.log_lik_and_score(outcomes, linear)[0].sum()

        # The log-determinant changes with the linear predictor, and so with the mode too.
        in_log_det = conditional.information_slope(outcomes, linear, information)
        in_log_det = in_log_det * np.einsum("an,an->n", a, solved)
        in_mode = hessian.solve(by_effect(in_log_det))
        in_linear = in_log_det - information * by_row(in_mode) - 2 * score
        in_a = (
            in_linear * mode.take(places) + score * in_mode.take(places) + 2 * information * solved
        )
        parts = np.split(in_a, np.cumsum([len(root) for root in roots])[:-1])
        return Integral(
            mode @ mode + hessian.log_det - 2 * log_lik,
            in_linear,
            [f.columns @ part.T for f, part in zip(self._factors, parts, strict=True)],
        )

    def modes(self) -> list[Modes]:
        first, rest = self._inverse
        found = []
        for start, factor in zip(self._starts, self._factors, strict=False):
            places = start + np.arange(factor.groups * len(factor.columns)).reshape(
                -1, factor.groups
            )
            others = places - self._starts[1]
            found.append(
                Modes(self._mode[places], rest[others[:, None], others] if start else first)
            )
        return found
