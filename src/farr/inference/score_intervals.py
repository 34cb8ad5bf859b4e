"""Score intervals for proportions, which hold with small counts and with none."""

import math

import numpy as np

from farr.data.columns import Floats
from farr.inference.wald import critical_value


def wilson_interval(share: Floats, size: Floats, level: float) -> tuple[Floats, Floats]:
    """Wilson's (1927) interval for each proportion. A size need not be whole."""
    square = critical_value(level, np.inf) ** 2 / size
    centre, half = share + square / 2, np.sqrt(square * (share * (1 - share) + square / 4))
    low, high = (centre - half) / (1 + square), (centre + half) / (1 + square)
    is_known = ~np.isnan(half)
    return np.where(is_known & (share == 0), 0, low), np.where(is_known & (share == 1), 1, high)


def koopman_interval(shares: Floats, sizes: Floats, level: float) -> tuple[float, float]:
    """Koopman's (1984) interval for the first of two proportions divided by the second."""
    if not shares.any():
        return 0.0, math.inf
    critical = critical_value(level, np.inf)
    low = _lowest_ratio(shares, sizes, critical)
    inverse = _lowest_ratio(shares[::-1], sizes[::-1], critical)
    return low, 1 / inverse if inverse else math.inf


def _lowest_ratio(shares: Floats, sizes: Floats, critical: float) -> float:
    from scipy.optimize import brentq

    (p1, p2), (n1, n2) = shares.tolist(), sizes.tolist()

    def excess(log_ratio: float) -> float:
        """Above 0 where the score test finds the ratio too low."""
        ratio = math.exp(log_ratio)
        # The second proportion's estimate under this ratio is the smaller root of a quadratic.
        linear, events = ratio * (n1 + n2 * p2) + n1 * p1 + n2, n1 * p1 + n2 * p2
        root = math.sqrt(max(0, linear**2 - 4 * ratio * (n1 + n2) * events))
        second = 2 * events / (linear + root)
        variance = ratio * second * ((1 - ratio * second) / n1 + ratio * (1 - second) / n2)
        # With both proportions at 1 the variance vanishes at a ratio of 1, which is no bound.
        return float(p1 - ratio * p2) / (math.sqrt(max(0, variance)) or math.inf) - critical

    return math.exp(brentq(excess, -80, 80, xtol=1e-14, maxiter=500)) if p1 else 0.0
