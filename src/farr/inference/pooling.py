"""Rubin's rules, with Barnard and Rubin's (1999) degrees of freedom and the D1 test."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from farr.data.columns import Floats
from farr.engine.triangles import covariance_root
from farr.inference.inference import DegreesOfFreedom, Inference, Pooled, WaldTest


def barnard_rubin(share: Floats, sets: int, complete: float | Floats) -> Floats:
    """`share` is the part of the variance that is due to missing values. It may be 0."""
    observed = (1 - share) * complete * (1 - 2 / (np.asarray(complete) + 3))
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (share**2 / (sets - 1) + 1 / observed))


def _d1_df(increase: float, tested: int, sets: int, complete: float) -> float:
    """Reiter's (2007) if the complete data's are finite, or else Li and others' (1991)."""
    t = tested * (sets - 1)
    with np.errstate(divide="ignore"):
        inverse = 1 / np.float64(increase)
    if t <= 4:
        return float(min(t * (1 + 1 / tested) * (1 + inverse) ** 2 / 2, complete))
    large = float(4 + (t - 4) * (1 + (1 - 2 / t) * inverse) ** 2)
    a, v = increase * t / (t - 2), complete * (1 - 2 / (complete + 3))
    two, four = v - 2 * (1 + a), v - 4 * (1 + a)
    if not 0 < four < np.inf:
        return min(large, v)
    terms = (
        two / ((1 + a) ** 2 * four)
        + 8 * two / ((1 + a) * four**2)
        + 4 / ((1 + a) * four)
        + 4 / (four * two)
        + 16 * two / four**3
        + 8 / four**2
    )
    return 4 + 1 / (1 / four + a**2 * terms / (t - 4))


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledDegreesOfFreedom(DegreesOfFreedom):
    """`value` is that of the complete data."""

    varies: ClassVar[bool] = True
    between: (
        Floats  # a root of (1 + 1/m) B, in units of the pooled root, with a column for each set
    )
    # Where the complete data's vary too: each set's, and its root in units of the pooled root.
    of_sets: Sequence[tuple[DegreesOfFreedom, Floats]] = ()

    @property
    def is_finite(self) -> bool:
        return True

    def share(self, roots: Floats) -> Floats:
        """Of each contrast's variance, the part that is due to missing values."""
        between = roots @ self.between
        with np.errstate(invalid="ignore"):
            return np.asarray(np.vecdot(between, between) / np.vecdot(roots, roots))

    def missing_information(self, roots: Floats) -> Floats:
        """The fraction of missing information, which mice calls fmi."""
        share = self.share(roots)
        return np.asarray(share + (1 - share) * 2 / (self.of(roots) + 3))

    def of(self, roots: Floats) -> Floats:
        complete: float | Floats = self.value
        if self.of_sets:
            complete = np.array([df.of(roots @ root) for df, root in self.of_sets]).mean(axis=0)
        return barnard_rubin(self.share(roots), self.between.shape[1], complete)

    def joint_test(self, differences: Floats, roots: Floats) -> WaldTest:
        test = super().joint_test(differences, roots)
        if test.df != len(roots) or not test.df:
            return test
        if test.df == 1:
            return test._replace(df_denominator=float(self.of(roots)[0]))
        scales = np.linalg.norm(roots, axis=1)
        roots, differences = roots / scales[:, None], differences / scales
        between = roots @ self.between
        within = roots @ roots.T - between @ between.T
        increase = float(np.vdot(between, np.linalg.solve(within, between))) / test.df
        f = differences @ np.linalg.solve(within, differences) / (test.df * (1 + increase))
        complete = self.value
        if self.of_sets:
            each = (df.joint_test(differences, roots @ root) for df, root in self.of_sets)
            complete = float(np.mean([found.df_denominator for found in each]))
        return WaldTest(
            float(f), test.df, _d1_df(increase, test.df, self.between.shape[1], complete)
        )

    def __str__(self) -> str:
        return "t, on Barnard and Rubin's degrees of freedom"


def pool(sets: Sequence[Inference], basis: Floats, complete_df: float) -> Inference:
    """`basis` is any root of full rank for these coefficients, which keeps the sums well scaled."""
    first, size = sets[0], len(sets)
    kept = first.coefficients.kept
    to_basis = (
        np.linalg.pinv(basis[kept] / (scales := np.linalg.norm(basis[kept], axis=1))[:, None], 0)
        / scales
    )
    values = np.array([one.coefficients.values for one in sets])
    mean = values.mean(axis=0)
    between = to_basis @ (values - mean).T[kept] * np.sqrt((1 + 1 / size) / (size - 1))
    roots = [to_basis @ one.coefficients.root[kept] for one in sets]
    total = sum(root @ root.T for root in roots) / size + between @ between.T
    root = covariance_root(total)
    inverse = np.linalg.pinv(root)
    df = PooledDegreesOfFreedom(
        complete_df,
        between=inverse @ between,
        of_sets=[
            (one.df, inverse @ r) for one, r in zip(sets, roots, strict=True) if one.df.varies
        ],
    )
    coefficients = first.coefficients._replace(values=mean, root=basis @ root)
    variance = Pooled(size, first.variance)
    return replace(first, coefficients=coefficients, df=df, variance=variance, intervals="wald")


def pool_estimates(
    sets: Sequence[tuple[Floats, Floats, DegreesOfFreedom]], complete_df: float
) -> tuple[Floats, Floats, DegreesOfFreedom]:
    """Any estimates, with a root of their covariance and their df in each set; and the same pooled.

    The covariance may be singular. An estimate that has no error in some set has none pooled.
    """
    size, values = len(sets), np.array([estimates for estimates, _, _ in sets])
    with np.errstate(invalid="ignore"):
        mean = values.mean(axis=0)
        between = (values - mean).T * np.sqrt((1 + 1 / size) / (size - 1))
    parts = [*(root / np.sqrt(size) for _, root, _ in sets), between]
    known = np.isfinite(stacked := np.hstack(parts)).all(axis=1, keepdims=True)
    axes, triangle = np.linalg.qr(np.where(known, stacked, 0).T)
    *within, between = np.split(axes.T, np.cumsum([p.shape[1] for p in parts[:-1]]), axis=1)
    of_sets = [
        (df, root * np.sqrt(size))
        for (_, _, df), root in zip(sets, within, strict=True)
        if df.varies
    ]
    df = PooledDegreesOfFreedom(complete_df, between=between, of_sets=of_sets)
    return mean, np.where(known, triangle.T, np.nan), df


def pool_each(
    sets: Iterable[tuple[Floats, Floats]], complete_df: float
) -> tuple[Floats, Floats, Floats]:
    """Separate estimates and their standard errors, a set at a time; and those pooled, with df."""
    size, mean, squares, within = 0, np.zeros(1), np.zeros(1), np.zeros(1)
    for size, (estimates, errors) in enumerate(sets, 1):  # Welford's running sums
        step = estimates - mean
        mean = mean + step / size
        squares, within = squares + step * (estimates - mean), within + errors**2
    between = squares * (1 + 1 / size) / (size - 1)
    total = within / size + between
    return (
        mean,
        np.sqrt(total),
        barnard_rubin(between / np.where(total, total, 1), size, complete_df),
    )


def pool_r_squared(values: Sequence[float]) -> float:
    """The mean of Fisher's z of R (Harel, 2009), as in mice. An adjusted one may be negative."""
    shares = np.array(values)
    if not ((shares >= 0) & (shares < 1)).all():
        return float(shares.mean())
    return float(np.tanh(np.arctanh(np.sqrt(shares)).mean()) ** 2)
