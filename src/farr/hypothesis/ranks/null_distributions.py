"""How rank statistics are distributed when there are no ties and no association."""

import math
from functools import cache
from itertools import permutations

import numpy as np
from scipy import special

from farr.core.errors import FarrError, Note, check_choice
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.hypothesis.result import Alternative, tail_p

EXACT_BELOW = 50  # the sample size below which R's tests are exact by default
# Beyond these, exact=True would take more than a second or so.
MAX_KENDALL = 170
MAX_SIGNED_RANK = 1000
MAX_RANK_SUM_STEPS = 10**7


def choose_exact(asked: bool | None, small: bool, obstacle: str) -> tuple[bool, list[Note]]:
    """Whether to be exact, and a note if ties or zeros prevent it."""
    check_choice("exact", asked, (None, True, False))
    wanted = small if asked is None else bool(asked)
    if wanted and obstacle:
        text = f"The p-value is approximate, because the data has {obstacle}."
        return False, [Note(text, warns=asked is not None)]
    return wanted, []


def exact_p(probabilities: Floats, statistic: float, side: Alternative) -> float:
    """`probabilities` are those of 0, 1, 2 and so on."""
    at = round(statistic)
    return min(1.0, tail_p(probabilities[: at + 1].sum(), probabilities[at:].sum(), side))


def normal_p(excess: float, sd: float, correction: float, side: Alternative) -> float:
    """For a statistic that is `excess` above its mean, with a correction for continuity."""
    below, above = special.ndtr([(correction + excess) / sd, (correction - excess) / sd])
    return tail_p(below, above, side)


def _require(feasible: bool) -> None:
    if not feasible:
        raise FarrError(
            "There are too many values for an exact p-value, and at this size the "
            "approximation is close. Leave out ",
            Option("exact", True, example=True),
            ".",
        )


def signed_rank_pmf(n: int) -> Floats:
    """Of each sum of positive ranks: the coefficients of prod(1 + q^r), divided by 2^n."""
    _require(n <= MAX_SIGNED_RANK)
    ways = np.zeros(n * (n + 1) // 2 + 1)
    ways[0] = 1
    for rank in range(1, n + 1):
        reach = rank * (rank + 1) // 2 + 1
        ways[rank:reach] = ways[rank:reach] + ways[: reach - rank]
    return np.asarray(ways / 2.0**n)


def rank_sum_pmf(m: int, n: int) -> Floats:
    """The coefficients of a Gaussian binomial, in whole numbers because its factors cancel."""
    m, n = sorted((m, n))
    _require(m * m * n <= MAX_RANK_SUM_STEPS)
    ways = np.zeros(m * n + m + 1, object)
    ways[0] = 1
    for i in range(1, m + 1):
        part = ways[: i * (n + 1)]
        part[n + i :] = part[n + i :] - part[: max(0, len(part) - n - i)]
        part[:] = part.reshape(-1, i).cumsum(axis=0).ravel()
    return np.asarray(ways[: m * n + 1] / math.comb(m + n, m), np.float64)


def kendall_pmf(n: int) -> Floats:
    """Of each number of concordant pairs: a sum of uniform counts on 0..k, for each k < n."""
    _require(n <= MAX_KENDALL)
    probabilities = np.ones(1)
    for size in range(2, n + 1):
        probabilities = np.convolve(probabilities, np.full(size, 1 / size))
    return probabilities


@cache
def spearman_pmf(n: int) -> Floats:
    """Of each sum of squared differences in rank, by listing every order of a few rows."""
    orders = np.fromiter(map(bytes, permutations(range(n))), f"S{n}").view(np.int8).reshape(-1, n)
    sums = ((orders - np.arange(n, dtype=np.int8)) ** 2).sum(axis=1)
    return np.asarray(np.bincount(sums) / len(sums))


def spearman_series(n: int, s: float) -> float:
    """The probability of `s` or more, by the Edgeworth series of Best and Roberts (1975), AS 89.

    Far in a tail the series can leave the range from 0 to 1.
    """
    x = (6 * (s - 1) / (n**3 - n) - 1) * math.sqrt(n - 1)
    b, y = 1 / n, x * x
    coefficients = (
        0.2274 + b * (0.2531 + 0.1745 * b),
        -0.0758 + b * (0.1033 + 0.3932 * b),
        -b * (0.0879 + 0.0151 * b),
        b * (0.0072 - 0.0831 * b),
        0.0131 * b * b,
        -0.00046 * b * b,
    )
    series = sum(c * y**power for power, c in enumerate(coefficients))
    return float(special.ndtr(-x) + x * b * series * math.exp(-y / 2))
