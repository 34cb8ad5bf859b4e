"""Tail areas, critical values and Wald's statistic. Infinite df give the normal and chi-square."""

import numpy as np
from numpy.typing import ArrayLike

from farr.core.errors import check_level
from farr.data.columns import Floats

# Directions of a covariance with less than this share of the largest SD count as singular.
RANK_TOLERANCE = 1e-7


def two_sided_p(statistic: ArrayLike, df: float | Floats) -> Floats:
    from scipy import special

    below = -np.abs(np.asarray(statistic, np.float64))
    is_normal = isinstance(df, float) and df == np.inf
    return np.asarray(2 * (special.ndtr(below) if is_normal else special.stdtr(df, below)))


def critical_values(level: float, df: float | Floats) -> Floats:
    """The quantile of t that leaves half of 1 - `level` above it, for each df."""
    from scipy import special

    check_level(level)
    tail, is_normal = (1 - level) / 2, isinstance(df, float) and df == np.inf
    return np.asarray(-(special.ndtri(tail) if is_normal else special.stdtrit(df, tail)))


def critical_value(level: float, df: float) -> float:
    return float(critical_values(level, df))


def f_tail(statistic: float, df: float, df_residual: float) -> float:
    from scipy import special

    if df_residual == np.inf:
        return chi_square_tail(statistic * df, df)
    return float(special.fdtrc(df, df_residual, statistic))


def chi_square_tail(statistic: float, df: float) -> float:
    from scipy import special

    return float(special.chdtrc(df, statistic))


def wald_statistic(estimate: Floats, root: Floats) -> tuple[float, int]:
    """b' V^- b and the rank of V, where V = root root' is the covariance of the estimates b."""
    scale = np.sqrt(np.square(root).sum(axis=1))
    scale[scale == 0] = 1
    axes, lengths, _ = np.linalg.svd(root / scale[:, None], full_matrices=False)
    kept = lengths > RANK_TOLERANCE * lengths.max(initial=0)
    along = (estimate / scale) @ axes[:, kept] / lengths[kept]
    return float(along @ along), int(kept.sum())


def wald_figures(
    estimate: Floats, root: Floats, df: float | Floats, level: float
) -> dict[str, Floats]:
    """The columns that every table of estimates has. root root' is their covariance."""
    error = np.sqrt(np.square(root).sum(axis=1))
    margin = critical_values(level, df) * error
    with np.errstate(all="ignore"):
        statistic = estimate / error
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": two_sided_p(statistic, df),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }
