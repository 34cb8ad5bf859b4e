"""Each distribution of an outcome, as mathematics only. `at` is a link at the linear predictor."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from farr.data.columns import Array
from farr.formula.frame import Frame, RowCounts
from farr.inference.measures import (
    DIFFERENCE,
    HAZARD_RATIO,
    MEAN_RATIO,
    ODDS_RATIO,
    PROBIT_DIFFERENCE,
    RATE_DIFFERENCE,
    RATE_RATIO,
    RECIPROCAL_DIFFERENCE,
    RISK_DIFFERENCE,
    RISK_RATIO,
    Measure,
)
from farr.models.base.info import Outcome
from farr.models.base.links import Cloglog, Identity, Inverse, Link, Log, Logit, Probit

LARGEST_LOG_ODDS = 700  # exp overflows a little beyond


def _log_or_zero(y: Array) -> Array:
    """log(y), but 0 at 0, where it is only ever multiplied by 0."""
    return np.asarray(np.log(y + (y == 0)))


def _log_gamma(x: Array) -> Array:
    from scipy.special import gammaln

    return np.asarray(gammaln(x))


@dataclass(frozen=True)
class Family:
    quasi: bool = False

    name: ClassVar[str]
    outcome: ClassVar = Outcome.MEASUREMENT
    titles: ClassVar[Mapping[type[Link], str]] = {}  # of the models that have a name
    # The links, default first, and what a coefficient measures under each.
    measures: ClassVar[Mapping[type[Link], Measure]]
    canonical: ClassVar[type[Link] | None] = None
    not_concave: ClassVar[tuple[type[Link], ...]] = ()
    mean_range: ClassVar[tuple[float, float]] = (0, math.inf)
    has_scale: ClassVar[bool] = False  # whether the likelihood has a parameter for dispersion
    lower: ClassVar[float | None] = None  # the ends of the mean's range that an outcome can equal
    upper: ClassVar[float | None] = None

    @property
    def estimates_dispersion(self) -> bool:
        return self.quasi or self.has_scale

    @property
    def full_name(self) -> str:
        return f"quasi{self.name}" if self.quasi else self.name

    def in_r(self, link: type[Link]) -> str:
        return f'{self.full_name}("{link.name}")'

    def overdispersion_terms(self, at: Link, weights: Array) -> tuple[Array, float] | None:
        """For Farrington's (1996) test: V'(mean), and the variance of his statistic.

        None if the family cannot be overdispersed, or has a parameter for that. `weights` are
        the working weights.
        """
        return None

    def variance(self, at: Link) -> Array:
        raise NotImplementedError

    def variance_slope(self, at: Link) -> Array | float:
        raise NotImplementedError

    def deviance(self, y: Array, at: Link) -> Array:
        raise NotImplementedError

    def saturated(self, frame: Frame) -> Array:
        """Each row's part in the log-likelihood that depends on no mean."""
        raise NotImplementedError

    def first_guess(self, y: Array, weights: Array) -> Array:
        """A mean near each outcome that every link can take."""
        return y + 0.1

    def sensitivity(self, at: Link) -> Array:
        """The slope divided by the variance."""
        return np.asarray(at.slope / self.variance(at))

    def expected_information(self, at: Link) -> Array:
        return np.asarray(at.slope * self.sensitivity(at))

    def score(self, y: Array, at: Link) -> Array:
        """With respect to the linear predictor, at less cost than `derivatives`."""
        return y - at.mean if type(at) is self.canonical else self.derivatives(y, at)[0]

    def derivatives(self, y: Array, at: Link) -> tuple[Array, Array]:
        """The score and the observed information, with respect to the linear predictor."""
        if type(at) is self.canonical:
            return y - at.mean, at.slope
        sensitivity = self.sensitivity(at)
        score = (y - at.mean) * sensitivity
        skew = at.curvature - self.variance_slope(at) * sensitivity
        information = at.slope * sensitivity - score * skew
        # Where it cannot be negative, rounding must not make it so.
        return score, information if type(at) in self.not_concave else np.abs(information)

    def half_deviance_and_derivatives(self, y: Array, at: Link) -> tuple[Array, Array, Array]:
        """All that a Newton step needs of each row."""
        return self.deviance(y, at) / 2, *self.derivatives(y, at)

    def log_lik(self, deviance: float, saturated: float, rows: RowCounts) -> float:
        return saturated - deviance / 2


@dataclass(frozen=True)
class Binomial(Family):
    """The outcome is the share of trials that were events, and the weight counts the trials."""

    binary: bool = False  # every outcome is 0 or 1, which spares some logs

    name = "binomial"
    outcome: ClassVar = Outcome.PROPORTION
    titles: ClassVar = {Logit: "logistic regression", Probit: "probit regression"}
    measures: ClassVar = {
        Logit: ODDS_RATIO,
        Probit: PROBIT_DIFFERENCE,
        Cloglog: HAZARD_RATIO,
        Log: RISK_RATIO,
        Identity: RISK_DIFFERENCE,
    }
    canonical = Logit
    lower, upper = mean_range = 0.0, 1.0

    def variance(self, at: Link) -> Array:
        return np.asarray(at.mean * at.complement)

    def sensitivity(self, at: Link) -> Array:
        return np.asarray(at.slope_over_mean + at.slope_over_complement)

    def deviance(self, y: Array, at: Link) -> Array:
        others = 1 - y
        fit = y * at.log_mean + others * at.log_complement
        if not self.binary:
            fit -= y * _log_or_zero(y) + others * _log_or_zero(others)
        return np.asarray(-2 * fit)

    def derivatives(self, y: Array, at: Link) -> tuple[Array, Array]:
        """Events and others are kept apart, so that nothing cancels as the mean nears 0 or 1."""
        of_events, of_others = y * at.slope_over_mean, (1 - y) * at.slope_over_complement
        if type(at) is self.canonical:
            return of_events - of_others, at.slope
        return of_events - of_others, np.abs(
            of_events * (at.slope_over_mean - at.curvature)
            + of_others * (at.slope_over_complement + at.curvature)
        )

    def half_deviance_and_derivatives(self, y: Array, at: Link) -> tuple[Array, Array, Array]:
        """For logistic regression, all three follow from the odds against the row's own outcome."""
        if self.binary and type(at) is Logit:
            sign = 2 * y
            sign -= 1
            odds = np.multiply(sign, at.linear)
            if odds.min(initial=0) > -LARGEST_LOG_ODDS:
                np.exp(np.negative(odds, out=odds), out=odds)
                half_deviance, total = np.log1p(odds), odds + 1
                of_other = np.divide(odds, total, out=odds)  # the chance of the other outcome
                score = np.multiply(of_other, sign, out=sign)
                return half_deviance, score, np.divide(of_other, total, out=total)
        return super().half_deviance_and_derivatives(y, at)

    def saturated(self, frame: Frame) -> Array:
        if self.binary or frame.weights is None:
            return np.zeros(len(frame))
        y = frame.outcomes[0]
        trials = frame.outcomes[1] if frame.outcomes[1:] else frame.weights
        ways = (
            _log_gamma(trials + 1) - _log_gamma(trials * y + 1) - _log_gamma(trials * (1 - y) + 1)
        )
        entropy = y * _log_or_zero(y) + (1 - y) * _log_or_zero(1 - y)
        return np.asarray(ways / (trials + (trials == 0)) + entropy)

    def first_guess(self, y: Array, weights: Array) -> Array:
        return np.asarray((weights * y + 0.5) / (weights + 1))

    def overdispersion_terms(self, at: Link, weights: Array) -> tuple[Array, float] | None:
        if self.binary:
            return None
        trials = weights / self.expected_information(at)
        return at.complement - at.mean, 2 * np.maximum(1 - 1 / trials, 0).sum()


@dataclass(frozen=True)
class Poisson(Family):
    name = "poisson"
    outcome: ClassVar = Outcome.COUNT
    titles: ClassVar = {Log: "Poisson regression"}
    measures: ClassVar = {Log: RATE_RATIO, Identity: RATE_DIFFERENCE}
    canonical = Log
    lower = 0.0

    def variance(self, at: Link) -> Array:
        return at.mean

    def variance_slope(self, at: Link) -> float:
        return 1.0

    def sensitivity(self, at: Link) -> Array:
        return at.slope_over_mean

    def deviance(self, y: Array, at: Link) -> Array:
        return np.asarray(2 * (y * (_log_or_zero(y) - at.log_mean) - (y - at.mean)))

    def saturated(self, frame: Frame) -> Array:
        y = frame.outcomes[0]
        return np.asarray(y * _log_or_zero(y) - y - _log_gamma(y + 1))

    def overdispersion_terms(self, at: Link, weights: Array) -> tuple[Array, float]:
        return np.ones(1), 2.0 * len(weights)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Counts whose variance is mean + mean² / theta."""

    theta: float = 1.0

    name = "negative binomial"
    outcome: ClassVar = Outcome.COUNT
    titles: ClassVar = {Log: "negative binomial regression"}
    measures: ClassVar = {Log: RATE_RATIO}
    lower = 0.0

    def in_r(self, link: type[Link]) -> str:
        return f"MASS::negative.binomial({self.theta!r})"

    def variance(self, at: Link) -> Array:
        return np.asarray(at.mean * (1 + at.mean / self.theta))

    def variance_slope(self, at: Link) -> Array:
        return np.asarray(1 + 2 * at.mean / self.theta)

    def sensitivity(self, at: Link) -> Array:
        return np.asarray(at.slope_over_mean / (1 + at.mean / self.theta))

    def deviance(self, y: Array, at: Link) -> Array:
        excess = (y + self.theta) * np.log1p((y - at.mean) / (at.mean + self.theta))
        return np.asarray(2 * (y * (_log_or_zero(y) - at.log_mean) - excess))

    def saturated(self, frame: Frame) -> Array:
        y, theta = frame.outcomes[0], self.theta
        ways = _log_gamma(y + theta) - math.lgamma(theta) - _log_gamma(y + 1)
        return np.asarray(ways + y * _log_or_zero(y / (y + theta)) - theta * np.log1p(y / theta))


@dataclass(frozen=True)
class Gamma(Family):
    name = "gamma"
    measures: ClassVar = {
        Inverse: RECIPROCAL_DIFFERENCE,
        Log: MEAN_RATIO,
        Identity: DIFFERENCE,
    }
    not_concave = (Identity,)
    has_scale = True

    def in_r(self, link: type[Link]) -> str:
        return f'Gamma("{link.name}")'

    def variance(self, at: Link) -> Array:
        return at.mean**2

    def variance_slope(self, at: Link) -> Array:
        return 2 * at.mean

    def deviance(self, y: Array, at: Link) -> Array:
        ratio = y / at.mean
        return np.asarray(2 * (ratio - 1 - np.log(ratio)))

    def saturated(self, frame: Frame) -> Array:
        return np.asarray(-np.log(frame.outcomes[0]))

    def first_guess(self, y: Array, weights: Array) -> Array:
        return y

    def log_lik(self, deviance: float, saturated: float, rows: RowCounts) -> float:
        if deviance <= 0:
            return math.inf
        shape = rows.weight / deviance  # R's estimate
        per_row = shape * math.log(shape) - math.lgamma(shape) - shape - 0.5
        return saturated + rows.weight * per_row


@dataclass(frozen=True)
class Gaussian(Family):
    name = "gaussian"
    measures: ClassVar = {
        Identity: DIFFERENCE,
        Log: MEAN_RATIO,
        Inverse: RECIPROCAL_DIFFERENCE,
    }
    canonical = Identity
    mean_range = (-math.inf, math.inf)
    not_concave = (Log, Inverse)
    has_scale = True

    def variance(self, at: Link) -> Array:
        return np.ones(1)

    def variance_slope(self, at: Link) -> float:
        return 0.0

    def deviance(self, y: Array, at: Link) -> Array:
        return np.asarray((y - at.mean) ** 2)

    def saturated(self, frame: Frame) -> Array:
        return np.zeros(len(frame))

    def first_guess(self, y: Array, weights: Array) -> Array:
        return y

    def log_lik(self, deviance: float, saturated: float, rows: RowCounts) -> float:
        if deviance <= 0:
            return math.inf
        return (
            rows.log_weight - rows.used * (math.log(2 * math.pi * deviance / rows.used) + 1)
        ) / 2


FAMILIES: dict[str, Family] = {
    "binomial": Binomial(),
    "quasibinomial": Binomial(quasi=True),
    "poisson": Poisson(),
    "quasipoisson": Poisson(quasi=True),
    "negative_binomial": NegativeBinomial(),
    "gamma": Gamma(),
    "gaussian": Gaussian(),
}
