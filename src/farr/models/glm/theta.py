"""The shape of a negative binomial model, estimated in turn with its coefficients."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.columns import Array
from farr.engine.newton import Optimum
from farr.engine.products import Block
from farr.formula.frame import Frame, weights_of
from farr.models.base.families import NegativeBinomial
from farr.models.glm.likelihood import GlmLikelihood
from farr.stats.sorted_values import SortedValues, distinct

MAX_ROUNDS = 100
# Beyond this many times the mean, theta adds under a millionth to the Poisson variance.
POISSON_LIKE = 1e6


class _ThetaLikelihood:
    """The log-likelihood in theta, at given means."""

    def __init__(self, likelihood: GlmLikelihood, optimum: Optimum) -> None:
        self.likelihood, self.in_z = likelihood, likelihood.axes @ optimum.parameters

    def _total(self, summarise: Callable[[Array, Array, Array], Array]) -> list[float]:
        """Of a function of a block's counts, means and weights."""

        def of_block(frame: Frame) -> Array:
            mean = self.likelihood.at(Block(self.likelihood.basis.layout, frame), self.in_z).mean
            weights = weights_of(frame)
            return summarise(frame.outcomes[0], mean, weights)

        return list(self.likelihood.rows.total(of_block).tolist())

    def moment_estimate(self) -> float:
        """From E[(y - mean)^2 - y] = mean^2 / theta."""

        def moments(y: Array, mean: Array, weights: Array) -> Array:
            return np.array([np.dot(weights, mean**2), np.dot(weights, (y - mean) ** 2 - y)])

        squares, excess = self._total(moments)
        return squares / excess if excess > 0 else math.inf

    def derivatives(self, theta: float) -> list[float]:
        """The score and the observed information."""
        return self._total(partial(_derivatives, theta))


def _derivatives(theta: float, y: Array, mean: Array, weights: Array) -> Array:
    from scipy.special import digamma, polygamma

    # The gamma functions are slow, but depend on a row only through its count.
    counts = distinct(y)
    shares = np.bincount(SortedValues(counts).at_most(y) - 1, weights)
    total = theta + mean
    shortfall = (mean - y) / total
    score = np.dot(shares, digamma(counts + theta) - digamma(theta))
    score += np.dot(weights, shortfall - np.log1p(mean / theta))
    information = np.dot(shares, polygamma(1, theta) - polygamma(1, counts + theta))
    information += np.dot(weights, (shortfall - mean / theta) / total)
    return np.array([score, information])


def fit_theta(
    poisson: GlmLikelihood, optimum: Optimum, free: Array | None = None
) -> tuple[GlmLikelihood, Optimum, float] | None:
    """From a Poisson fit to the joint optimum and theta's standard error, if theta is finite.

    Theta is orthogonal to the coefficients, so taking turns converges almost as fast as Newton.
    """
    theta, last_step = _ThetaLikelihood(poisson, optimum).moment_estimate(), math.inf
    for _ in range(MAX_ROUNDS):
        if theta > POISSON_LIKE * poisson.mean_outcome:
            return None
        likelihood = replace(poisson, family=NegativeBinomial(theta=theta))
        optimum = likelihood.maximise_from(optimum.parameters, free, stop_on_divergence=False)
        if optimum.status == "failed":
            break
        score, information = _ThetaLikelihood(likelihood, optimum).derivatives(theta)
        # Newton's step in log(theta), held to a factor of e.
        step = score / max(theta * information - score, abs(score), 1e-300)
        # Done if the step is negligible, or is under 1e-6 standard errors and no longer shrinks.
        only_rounding = abs(step) > last_step / 2 and score**2 < 1e-12 * information
        if information > 0 and (abs(step) < 1e-11 or only_rounding):
            return likelihood, optimum, information**-0.5
        theta, last_step = theta * math.exp(step), abs(step)
    raise FarrError(
        "The negative binomial model did not converge. Try ", Option("family", "quasipoisson"), "."
    )
