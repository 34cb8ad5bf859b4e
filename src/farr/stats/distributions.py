"""Densities, probabilities and quantiles, under R's names and with R's arguments.

Numbers give a float, and arrays give an array, broadcast as NumPy does. A missing value gives nan.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from farr.core.errors import FarrError, check_choice
from farr.core.threads import in_order
from farr.data.columns import Array, Floats
from farr.stats import distribution_kernels as kernels
from farr.stats.tail_areas import Tail, tail_of

# A number, or a list, array or Series of numbers.
Values: TypeAlias = Any
MAX_VALUES = 100_000_000  # 800 MB of results
BLOCK = 1 << 15  # values at a time, so that temporary arrays stay in the cache
_Rule: TypeAlias = tuple[Callable[[Floats], Array], str]
_FREEDOM: _Rule = (lambda df: df > 0, "greater than 0")
_CHANCE: _Rule = (lambda p: (p >= 0) & (p <= 1), "from 0 to 1 (for 95% write 0.95)")
_RULES: dict[str, _Rule] = {
    "mean": (np.isfinite, "finite"),
    "sd": (lambda sd: (sd > 0) & np.isfinite(sd), "finite and greater than 0"),
    "df": _FREEDOM,
    "df1": _FREEDOM,
    "df2": _FREEDOM,
    "size": (lambda n: (n >= 0) & (n <= 2**53) & (n % 1 == 0), "a whole number from 0 to 2**53"),
    "prob": _CHANCE,
    "p": _CHANCE,
    "log(p)": (lambda log: log <= 0, "0 or less"),
}


def _numbers(name: str, given: Values) -> Floats:
    try:
        values = np.asarray(given)
        numeric = values.dtype.kind in "biufO" and given is not None
        values = values.astype(np.float64, copy=False) if numeric else values
    except (TypeError, ValueError, OverflowError):
        numeric = False
    if not numeric:
        raise FarrError(f"{name} must be a number or an array of numbers, not {given!r:.60}.")
    if name in _RULES:
        allowed, wording = _RULES[name]
        if (wrong := values[~allowed(values) & ~np.isnan(values)]).size:
            raise FarrError(f"{name} must be {wording}, not {float(wrong[0])!r}.")
    return values


@np.errstate(all="ignore")
def _apply(compute: Callable[..., Floats], given: dict[str, Values], **flags: bool) -> Values:
    for name, flag in flags.items():
        check_choice(name, flag, (True, False))
    arrays = [_numbers(name, values) for name, values in given.items()]
    try:
        shaped = np.broadcast_arrays(*arrays)
    except ValueError:
        shapes = ", ".join(f"{name} {a.shape}" for name, a in zip(given, arrays, strict=True))
        raise FarrError(f"Give single numbers or arrays of one shape, not {shapes}.") from None
    if shaped[0].size > MAX_VALUES:
        raise FarrError(f"That makes more than {MAX_VALUES:,} values. Ask for them in parts.")
    result = np.full(shaped[0].size, np.nan)
    flat = [array.reshape(-1) for array in shaped]

    def fill(start: int) -> None:
        block, output = (
            np.array([array[start : start + BLOCK] for array in flat]),
            result[start : start + BLOCK],
        )
        # Formulas are computed on every value and then chosen from, so some overflow harmlessly.
        with np.errstate(all="ignore"):
            if (gaps := np.isnan(block)).any():
                known = ~gaps.any(axis=0)
                output[known] = compute(*block.compress(known, axis=1))
            else:
                output[:] = compute(*block)

    list(in_order(fill, range(0, len(result), BLOCK)))
    return result.reshape(shaped[0].shape) if shaped[0].ndim else float(result[0])


def _density(log_density: Callable[..., Floats], log: bool, **given: Values) -> Values:
    return _apply(lambda *a: log_density(*a) if log else np.exp(log_density(*a)), given, log=log)


def _probability(tail: Callable[..., Tail], lower: bool, log: bool, **given: Values) -> Values:
    return _apply(lambda *a: tail(*a).on_side(lower, log), given, lower_tail=lower, log_p=log)


def _at_probabilities(
    compute: Callable[..., Floats], lower: bool, log: bool, p: Values, **given: Values
) -> Values:
    check_choice("log_p", log, (True, False))
    return _apply(compute, {"log(p)" if log else "p": p, **given}, lower_tail=lower)


def _quantile(invert: Callable[..., Floats], lower: bool, log: bool, **given: Values) -> Values:
    return _at_probabilities(lambda p, *a: invert(tail_of(p, lower, log), *a), lower, log, **given)


def dnorm(x: Values, mean: Values = 0, sd: Values = 1, *, log: bool = False) -> Values:
    """The normal density. Agrees with R's `dnorm`.

    >>> round(farr.dnorm(0), 4)
    0.3989
    """
    return _density(kernels.norm_density, log, x=x, mean=mean, sd=sd)


def pnorm(
    q: Values, mean: Values = 0, sd: Values = 1, *, lower_tail: bool = True, log_p: bool = False
) -> Values:
    """The normal probability of `q` or less. Agrees with R's `pnorm`.

    >>> round(farr.pnorm(1.96), 4)
    0.975
    """
    return _probability(kernels.norm_tail, lower_tail, log_p, q=q, mean=mean, sd=sd)


def qnorm(
    p: Values, mean: Values = 0, sd: Values = 1, *, lower_tail: bool = True, log_p: bool = False
) -> Values:
    """The normal quantile. Agrees with R's `qnorm`.

    >>> round(farr.qnorm(0.975), 4)
    1.96
    """
    return _quantile(kernels.norm_quantile, lower_tail, log_p, p=p, mean=mean, sd=sd)


def dt(x: Values, df: Values, *, log: bool = False) -> Values:
    """The t density. Agrees with R's `dt`.

    >>> round(farr.dt(0, 10), 4)
    0.3891
    """
    return _density(kernels.t_density, log, x=x, df=df)


def pt(q: Values, df: Values, *, lower_tail: bool = True, log_p: bool = False) -> Values:
    """The t probability of `q` or less. Agrees with R's `pt`.

    >>> round(farr.pt(-2, 10), 4)
    0.0367
    """
    return _probability(kernels.t_tail, lower_tail, log_p, q=q, df=df)


def qt(p: Values, df: Values, *, lower_tail: bool = True, log_p: bool = False) -> Values:
    """The t quantile. Agrees with R's `qt`.

    >>> round(farr.qt(0.975, 10), 4)
    2.2281
    """
    return _quantile(kernels.t_quantile, lower_tail, log_p, p=p, df=df)


def dchisq(x: Values, df: Values, *, log: bool = False) -> Values:
    """The chi-square density. Agrees with R's `dchisq`.

    >>> round(farr.dchisq(1, 2), 4)
    0.3033
    """
    return _density(kernels.chisq_density, log, x=x, df=df)


def pchisq(q: Values, df: Values, *, lower_tail: bool = True, log_p: bool = False) -> Values:
    """The chi-square probability of `q` or less. Agrees with R's `pchisq`.

    >>> round(farr.pchisq(3.84, 1, lower_tail=False), 4)
    0.05
    """
    return _probability(kernels.chisq_tail, lower_tail, log_p, q=q, df=df)


def qchisq(p: Values, df: Values, *, lower_tail: bool = True, log_p: bool = False) -> Values:
    """The chi-square quantile. Agrees with R's `qchisq`.

    >>> round(farr.qchisq(0.95, 1), 4)
    3.8415
    """
    return _quantile(kernels.chisq_quantile, lower_tail, log_p, p=p, df=df)


def df(x: Values, df1: Values, df2: Values, *, log: bool = False) -> Values:
    """The F density. Agrees with R's `df`.

    >>> round(farr.df(1, 2, 2), 4)
    0.25
    """
    return _density(kernels.f_density, log, x=x, df1=df1, df2=df2)


def pf(
    q: Values, df1: Values, df2: Values, *, lower_tail: bool = True, log_p: bool = False
) -> Values:
    """The F probability of `q` or less. Agrees with R's `pf`.

    >>> round(farr.pf(3, 2, 2), 4)
    0.75
    """
    return _probability(kernels.f_tail, lower_tail, log_p, q=q, df1=df1, df2=df2)


def qf(
    p: Values, df1: Values, df2: Values, *, lower_tail: bool = True, log_p: bool = False
) -> Values:
    """The F quantile. Agrees with R's `qf`.

    >>> round(farr.qf(0.95, 2, 10), 4)
    4.1028
    """
    return _quantile(kernels.f_quantile, lower_tail, log_p, p=p, df1=df1, df2=df2)


def dbinom(x: Values, size: Values, prob: Values, *, log: bool = False) -> Values:
    """The probability of exactly `x` events. Agrees with R's `dbinom`.

    >>> round(farr.dbinom(5, 10, 0.5), 4)
    0.2461
    """
    return _density(kernels.binom_density, log, x=x, size=size, prob=prob)


def pbinom(
    q: Values, size: Values, prob: Values, *, lower_tail: bool = True, log_p: bool = False
) -> Values:
    """The binomial probability of `q` or less. Agrees with R's `pbinom`.

    >>> round(farr.pbinom(5, 10, 0.5), 4)
    0.623
    """
    return _probability(kernels.binom_tail, lower_tail, log_p, q=q, size=size, prob=prob)


def qbinom(
    p: Values, size: Values, prob: Values, *, lower_tail: bool = True, log_p: bool = False
) -> Values:
    """The least count whose cumulative probability reaches `p`. Agrees with R's `qbinom`.

    >>> round(farr.qbinom(0.975, 100, 0.5), 4)
    60.0
    """
    return _at_probabilities(
        lambda p, n, chance: kernels.binom_quantile(p, n, chance, lower_tail, log_p),
        lower_tail,
        log_p,
        p,
        size=size,
        prob=prob,
    )
