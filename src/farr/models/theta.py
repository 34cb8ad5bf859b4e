"""The shape of a negative binomial model, estimated in turn with its coefficients."""

import math
from dataclasses import replace

import numpy as np

from farr.data.columns import Array
from farr.engine.newton import Optimum
from farr.engine.products import Block
from farr.errors import FarrError
from farr.formula.frame import Frame
from farr.models.families import NegativeBinomial
from farr.models.likelihood import Likelihood

MAX_ROUNDS = 100
# Beyond this many times the mean, theta adds under a millionth to the Poisson variance.
POISSON_LIKE = 1e6


class _Shape:
    """The log-likelihood in theta, at given means."""

    def __init__(self, likelihood: Likelihood, optimum: Optimum) -> None:
        in_z = likelihood.axes @ optimum.parameters

        def columns(frame: Frame) -> Array:
            mean = likelihood.at(Block(likelihood.basis.layout, frame), in_z).mean
            weights = np.ones(len(frame)) if frame.weights is None else frame.weights
            return np.array([frame.outcomes[0], mean, weights])

        self.y, self.mean, self.weights = np.hstack(list(likelihood.rows.map(columns)))
        # The gamma functions are slow, but depend on a row only through its count.
        self.counts = np.unique(self.y)
        self.shares = np.bincount(np.searchsorted(self.counts, self.y), self.weights)

    def moment_estimate(self) -> float:
        excess = self.weights @ ((self.y - self.mean) ** 2 - self.y)
        return float(self.weights @ self.mean**2 / excess) if excess > 0 else math.inf

    def derivatives(self, theta: float) -> tuple[float, float]:
        """The score and the observed information."""
        from scipy.special import digamma, polygamma

        total = theta + self.mean
        shortfall = (self.mean - self.y) / total
        score = self.shares @ (digamma(self.counts + theta) - digamma(theta))
        score += self.weights @ (shortfall - np.log1p(self.mean / theta))
        information = self.shares @ (polygamma(1, theta) - polygamma(1, self.counts + theta))
        information += self.weights @ ((shortfall - self.mean / theta) / total)
        return float(score), float(information)


def fit_theta(
    poisson: Likelihood, optimum: Optimum, free: Array | None = None
) -> tuple[Likelihood, Optimum, float] | None:
    """From a Poisson fit to the joint optimum and theta's standard error, if theta is finite.

    Theta is orthogonal to the coefficients, so taking turns converges almost as fast as Newton.
    """
    shape = _Shape(poisson, optimum)
    theta, last_step = shape.moment_estimate(), math.inf
    for _ in range(MAX_ROUNDS):
        if theta > POISSON_LIKE * poisson.mean_outcome:
            return None
        likelihood = replace(poisson, family=NegativeBinomial(theta=theta))
        optimum = likelihood.climb(optimum.parameters, free, stop_on_drift=False)
        if optimum.status == "failed":
            break
        score, information = _Shape(likelihood, optimum).derivatives(theta)
        # Newton's step in log(theta), held to a factor of e.
        step = score / max(theta * information - score, abs(score), 1e-300)
        only_rounding = abs(step) > last_step / 2 and score**2 < 1e-12 * information
        if information > 0 and (abs(step) < 1e-11 or only_rounding):
            return likelihood, optimum, information**-0.5
        theta, last_step = theta * math.exp(step), abs(step)
    raise FarrError('The negative binomial model did not converge. Try family="quasipoisson".')
