"""The mathematics of each distribution, on flat arrays of one length that hold no nan."""

from collections.abc import Callable

import numpy as np
from scipy import special

from farr.data.columns import Array, Floats
from farr.stats import tail_areas as tails
from farr.stats.tail_areas import Split, Tail

# A count this near to a whole number is taken as that number, as in R.
WHOLE = 1e-7
# A probability that equals a step of the binomial but for rounding must land on that step.
FUZZ = 8 * np.finfo(float).eps


def first_reached(reached: Callable[[Array], Array], most: Array) -> Array:
    """The least integer from 0 to `most` that has `reached` a goal, by bisection."""
    low, high = np.zeros_like(most), most
    while (low < high).any():
        middle = low + (high - low) // 2
        enough = reached(middle) | (low == high)
        low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
    return high


def _solved(goal: Tail, guess: Floats, tail: Callable[..., Tail], *parameters: Floats) -> Floats:
    """A quantile from 0 up: SciPy's guess where it gives the goal back, and else by search."""
    guess = np.where(np.isinf(goal.log), np.where(goal.is_lower, 0, np.inf), guess)
    found = tail(guess, *parameters).on_side(goal.is_lower, log=True)
    wrong = np.isfinite(goal.log) & ~(np.abs(found / goal.log - 1) < 1e-13)
    lower, log, given = goal.is_lower[wrong], goal.log[wrong], [p[wrong] for p in parameters]

    # Positive floats are in the same order as their bits, so 63 halvings search them all.
    def reached(bits: Array) -> Array:
        here = tail(bits.view(np.float64), *given).on_side(lower, log=True)
        return np.where(lower, here >= log, here <= log)

    searched = first_reached(reached, np.full(len(log), np.inf).view(np.int64)).view(np.float64)
    guess[wrong] = np.where(searched < 1e-322, 0, searched)
    return guess


def _are_fixed(*parameters: Floats) -> bool:
    """Whether each is the same for every value, as it nearly always is."""
    return all(len(values) > 1 and values.min() == values.max() for values in parameters)


def _at_zero(df: Floats) -> Floats:
    """The log density at 0 of chi-square over its degrees of freedom, which F shares."""
    return np.select([df < 2, df == 2], [np.inf, 0.0], -np.inf)


def norm_density(x: Floats, mean: Floats, sd: Floats) -> Floats:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - tails.LOG_ROOT_2PI


def norm_tail(x: Floats, mean: Floats, sd: Floats) -> Tail:
    return tails.normal_tail((x - mean) / sd)


def norm_quantile(goal: Tail, mean: Floats | float, sd: Floats | float) -> Floats:
    z, far = special.ndtri(goal.area), goal.area < tails.NEAR_UNDERFLOW
    z[far] = special.ndtri_exp(goal.log[far])
    return mean + sd * np.where(goal.is_lower, z, -z)


def _t_split(x: Floats, df: Floats) -> Split:
    return tails.split_by_odds((np.sqrt(df) / x) ** 2, np.log(df) - 2 * np.log(np.abs(x)))


def t_density(x: Floats, df: Floats) -> Floats:
    # The kernel at the beta distribution's mean gives the constant without cancellation.
    df = df[:1] if _are_fixed(df) else df
    one = np.ones_like(df)
    at_one = tails.beta_kernel(df / 2, one / 2, _t_split(one, df))
    finite = at_one + (df + 1) / 2 * (_t_split(x, df).log_x + np.log1p(1 / df))
    return np.where(np.isinf(df), norm_density(x, 0 * one, one), finite)


def t_tail(x: Floats, df: Floats) -> Tail:
    tail, finite = tails.normal_tail(x), np.isfinite(df)
    x, df = x[finite], df[finite]
    both = tails.beta_tail(df / 2, np.full_like(df, 0.5), _t_split(x, df))
    area, log = both.on_side(True, log=False) / 2, both.on_side(True, log=True) - np.log(2)
    tail.put(finite, Tail(area, log, x <= 0))
    return tail


def t_quantile(goal: Tail, df: Floats) -> Floats:
    upper = goal._replace(is_lower=np.zeros_like(goal.is_lower))
    guess = np.where(goal.area == 0.5, 0, np.abs(special.stdtrit(df, goal.area)))
    size = _solved(upper, guess, t_tail, df)
    return np.where(goal.is_lower, -size, size) + 0.0


def chisq_density(x: Floats, df: Floats) -> Floats:
    df = df[:1] if _are_fixed(df) else df
    inside = tails.gamma_kernel(df / 2, x / 2) - np.log(x)
    return np.select([(x < 0) | np.isinf(df), x == 0], [-np.inf, _at_zero(df) - np.log(2)], inside)


def chisq_tail(x: Floats, df: Floats) -> Tail:
    # With infinite degrees of freedom, every finite value is as far below the mass as 0 is.
    nothing_below = (x < 0) | (np.isinf(df) & np.isfinite(x))
    return tails.gamma_tail(np.where(np.isinf(df), 1, df / 2), np.where(nothing_below, 0, x / 2))


def _chisq_guess(area: Floats, lower: Array, df: Floats) -> Floats:
    guess = np.empty_like(area)
    for side, inverse in ((lower, special.gammaincinv), (~lower, special.gammainccinv)):
        guess[side] = 2 * inverse(df[side] / 2, area[side])
    return guess


def chisq_quantile(goal: Tail, df: Floats) -> Floats:
    return _solved(goal, _chisq_guess(goal.area, goal.is_lower, df), chisq_tail, df)


def _f_split(x: Floats, df1: Floats, df2: Floats) -> Split:
    return tails.split_by_odds(x * (df1 / df2), np.log(x) + np.log(df1) - np.log(df2))


def f_density(x: Floats, df1: Floats, df2: Floats) -> Floats:
    kernel = tails.beta_kernel(df1 / 2, df2 / 2, _f_split(x, df1, df2))
    first, second = np.isinf(df1), np.isinf(df2)
    kernel[second] = tails.gamma_kernel(df1[second] / 2, (df1 / 2 * x)[second])
    kernel[first] = tails.gamma_kernel(df2[first] / 2, (df2 / 2 / x)[first])
    kernel[first & second] = np.where(x[first & second] == 1, np.inf, -np.inf)
    return np.select([(x < 0) | np.isinf(x), x == 0], [-np.inf, _at_zero(df1)], kernel - np.log(x))


def f_tail(x: Floats, df1: Floats, df2: Floats) -> Tail:
    x, first, second = np.where(x > 0, x, 0.0), np.isinf(df1), np.isinf(df2)
    tail = tails.tail_of((np.sign(x - 1) + 1) / 2, True, log=False)  # both infinite: always 1
    at = ~first & ~second
    tail.put(at, tails.beta_tail(df1[at] / 2, df2[at] / 2, _f_split(x[at], df1[at], df2[at])))
    at = second & ~first
    tail.put(at, chisq_tail(x[at] * df1[at], df1[at]))
    at = first & ~second
    tail.put(at, chisq_tail(df2[at] / x[at], df2[at]).mirrored())
    return tail


def f_quantile(goal: Tail, df1: Floats, df2: Floats) -> Floats:
    # The upper tail of F is the lower tail of 1 / F, which has the degrees of freedom swapped.
    lower = goal.is_lower
    guess = special.fdtri(np.where(lower, df1, df2), np.where(lower, df2, df1), goal.area)
    solved = _solved(goal, np.where(lower, guess, 1 / guess), f_tail, df1, df2)
    return np.where(np.isinf(df1) & np.isinf(df2) & np.isfinite(goal.log), 1, solved)


def _chances(prob: Floats) -> Split:
    return Split(prob, 1 - prob, np.log(prob), np.log1p(-prob))


def _every_count(size: Floats, prob: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The counts from -1 up, with their parameters, if that is a shorter list to work through."""
    if not (_are_fixed(size, prob) and 2 * (size[0] + 2) < len(size)):
        return None
    counts = np.arange(-1, size[0] + 1)
    return counts, size[: len(counts)], prob[: len(counts)]


def _place(k: Floats, size: Floats) -> Array:
    return np.asarray((k.clip(-1, size[0]) + 1).astype(np.intp))


def binom_density(x: Floats, size: Floats, prob: Floats) -> Floats:
    k = np.round(x)
    possible = (np.abs(x - k) <= 1e-9 * np.maximum(1, k)) & (k >= 0) & (k <= size)
    if (counts := _every_count(size, prob)) is not None:
        return np.where(possible, binom_density(*counts).take(_place(k, size)), -np.inf)
    inside = tails.beta_kernel(k, size - k, _chances(prob)) + np.log(1 / k + 1 / (size - k))
    ends = [special.xlog1py(size, -prob), special.xlogy(size, prob)]
    return np.select([~possible, k == 0, k == size], [-np.inf, *ends], inside)


def binom_tail(x: Floats, size: Floats, prob: Floats) -> Tail:
    k = np.where(x < 0, -1, np.floor(x + WHOLE))
    if (counts := _every_count(size, prob)) is not None:
        places = _place(k, size)
        return Tail(*(figures.take(places) for figures in binom_tail(*counts)))
    tail = tails.tail_of((k >= size).astype(float), True, log=False)
    at = (k >= 0) & (k < size)
    tail.put(at, tails.beta_tail(k[at] + 1, (size - k)[at], _chances(prob[at])).mirrored())
    return tail


def binom_quantile(p: Floats, size: Floats, prob: Floats, lower: bool, log: bool) -> Floats:
    slack = FUZZ * np.abs(p)

    def reached(k: Array) -> Array:
        here = binom_tail(k.astype(float), size, prob).on_side(lower, log)
        return here >= p - slack if lower else here <= p + slack

    nothing, everything = (-np.inf, 0.0) if log else (0.0, 1.0)
    first, last = (nothing, everything) if lower else (everything, nothing)
    found = first_reached(reached, size.astype(np.int64))
    return np.select([p == first, p == last], [0.0, size], found)
