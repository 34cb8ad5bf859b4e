"""Links between the linear predictor and the mean, each accurate in both tails.

A link is a class made from the linear predictor. It computes only what is asked of it:

    mean, complement                         the mean, and 1 minus the mean
    log_mean, log_complement, log_odds       their logs, and the difference of those
    slope, log_slope                         the derivative of the mean: R's mu.eta
    slope_over_mean, slope_over_complement   the slope divided by each, without cancellation
    curvature                                the second derivative divided by the slope
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farr.core.errors import FarrError
from farr.data.columns import Array


class lazy:
    """functools.cached_property, without the lock that threads share in Python 3.11."""

    def __init__(self, compute: Any) -> None:
        self.compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, link: "Link", owner: type) -> Array:
        value: Array = self.compute(link)
        link.__dict__[self.name] = value
        return value


def _special() -> Any:
    from scipy import special

    return special


class Link:
    name: str
    reaches_zero = True  # whether the mean tends to 0, and to 1, at an infinite linear predictor
    reaches_one = True

    def __init__(self, linear: Array) -> None:
        self.linear = linear

    @staticmethod
    def of(mean: Array) -> Array:
        """The linear predictor at a mean."""
        raise NotImplementedError

    @classmethod
    def interval(cls, linear: Array, margin: Array) -> tuple[Array, Array]:
        """The means at the ends of an interval that was made on the link scale."""
        return cls(linear - margin).mean, cls(linear + margin).mean

    mean: lazy
    slope: lazy
    curvature: lazy
    complement = lazy(lambda at: 1 - at.mean)
    log_mean = lazy(lambda at: np.log(at.mean))
    log_complement = lazy(lambda at: np.log(at.complement))
    log_odds = lazy(lambda at: at.log_mean - at.log_complement)
    log_slope = lazy(lambda at: np.log(at.slope))
    slope_over_mean = lazy(lambda at: at.slope / at.mean)
    slope_over_complement = lazy(lambda at: at.slope / at.complement)


def _expit(linear: Array) -> Array:
    """1 / (1 + exp(-linear)), in one array."""
    result = np.asarray(np.negative(linear, dtype=np.float64))
    np.exp(result, out=result)
    result += 1
    return np.asarray(np.divide(1, result, out=result))


class Logit(Link):
    name = "logit"
    of = staticmethod(lambda mean: np.log(mean) - np.log1p(-mean))
    mean = lazy(lambda at: _expit(at.linear))
    complement = lazy(lambda at: 1 / (1 + np.exp(at.linear)))
    log_larger = lazy(lambda at: np.log1p(-np.minimum(at.mean, at.complement)))
    log_mean = lazy(lambda at: at.log_larger + np.minimum(at.linear, 0))
    log_complement = lazy(lambda at: at.log_larger - np.maximum(at.linear, 0))
    log_odds = lazy(lambda at: at.linear)
    slope = lazy(lambda at: at.mean * at.complement)
    slope_over_mean = lazy(lambda at: at.complement)
    slope_over_complement = lazy(lambda at: at.mean)
    curvature = lazy(lambda at: at.complement - at.mean)


class Probit(Link):
    name = "probit"
    of = staticmethod(lambda mean: _special().ndtri(mean))
    log_mean = lazy(lambda at: _special().log_ndtr(at.linear))
    log_complement = lazy(lambda at: _special().log_ndtr(-at.linear))
    log_slope = lazy(lambda at: -(at.linear**2 + np.log(2 * np.pi)) / 2)
    mean = lazy(lambda at: np.exp(at.log_mean))
    complement = lazy(lambda at: np.exp(at.log_complement))
    slope = lazy(lambda at: np.exp(at.log_slope))
    slope_over_mean = lazy(lambda at: np.exp(at.log_slope - at.log_mean))
    slope_over_complement = lazy(lambda at: np.exp(at.log_slope - at.log_complement))
    curvature = lazy(lambda at: -at.linear)


class Cloglog(Link):
    name = "cloglog"
    of = staticmethod(lambda mean: np.log(-np.log1p(-mean)))
    # This is the cumulative hazard too. It is capped where its square would overflow.
    slope_over_complement = lazy(lambda at: np.exp(np.minimum(at.linear, 300)))
    log_slope = lazy(lambda at: at.linear - at.slope_over_complement)
    log_complement = lazy(lambda at: -at.slope_over_complement)
    complement = lazy(lambda at: np.exp(at.log_complement))
    mean = lazy(lambda at: -np.expm1(at.log_complement))
    # Below -40 the mean equals exp(linear) to double precision, and soon underflows.
    log_mean = lazy(lambda at: np.where(at.linear < -40, at.linear, np.log(at.mean)))
    slope = lazy(lambda at: at.slope_over_complement * at.complement)
    slope_over_mean = lazy(lambda at: np.where(at.linear < -40, 1, at.slope / at.mean))
    curvature = lazy(lambda at: 1 - at.slope_over_complement)


class Log(Link):
    name = "log"
    reaches_one = False
    of = staticmethod(lambda mean: np.log(mean))
    mean = lazy(lambda at: np.exp(at.linear))
    complement = lazy(lambda at: -np.expm1(at.linear))
    log_mean = lazy(lambda at: at.linear)
    slope = lazy(lambda at: at.mean)
    slope_over_mean = lazy(lambda at: np.ones(1))
    curvature = lazy(lambda at: np.ones(1))


class Identity(Link):
    name = "identity"
    reaches_zero = reaches_one = False
    of = staticmethod(lambda mean: mean)
    mean = lazy(lambda at: at.linear)
    slope = lazy(lambda at: np.ones(len(at.linear)))
    curvature = lazy(lambda at: np.zeros(1))


class Inverse(Link):
    name = "inverse"
    reaches_zero = reaches_one = False
    of = staticmethod(lambda mean: 1 / mean)
    mean = lazy(lambda at: 1 / at.linear)
    slope = lazy(lambda at: -(at.mean**2))
    curvature = lazy(lambda at: -2 * at.mean)

    @classmethod
    def interval(cls, linear: Array, margin: Array) -> tuple[Array, Array]:
        """The ends change places, and one that passes 0 leaves the mean without a bound."""
        unbounded, low, high = np.abs(linear) < margin, 1 / (linear + margin), 1 / (linear - margin)
        return (
            np.where(unbounded & (linear < 0), -np.inf, low),
            np.where(unbounded & (linear > 0), np.inf, high),
        )


def _numbers(values: ArrayLike) -> Array:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise FarrError("This needs a number, or a list of numbers.") from None


def _as_given(values: Array) -> Any:
    return values if values.ndim else float(values)


def logit(p: ArrayLike) -> Any:
    """The log odds of a probability, or of each of several: R's `qlogis`.

    >>> round(farr.logit(0.75), 4)
    1.0986
    """
    shares = _numbers(p)
    if ((shares < 0) | (shares > 1)).any():
        raise FarrError("A probability must lie between 0 and 1. For 75% write 0.75.")
    return _as_given(np.asarray(_special().logit(shares)))


def expit(log_odds: ArrayLike) -> Any:
    """The probability at some log odds: R's `plogis`.

    >>> farr.expit(0)
    0.5
    """
    return _as_given(np.asarray(_special().expit(_numbers(log_odds))))
