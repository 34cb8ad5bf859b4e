"""Drawing missing categories from a logistic, multinomial or ordinal model's posterior.

A normal prior on the slopes of the standardised predictors keeps them finite under separation.
Where a category is rare the posterior is far from normal, and a normal draw would impute it far
too often. The draw is then a fit with random weights (Newton and Raftery, 1994).
`x` has the predictors by rows, with the constant first.
"""

from functools import partial

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.newton import Point, inverse_root, maximise
from farr.models.base.links import Logit

PRIOR_SD = 2.5
RARE = 10  # a category with fewer rows than this for each coefficient
PRECISION = 1e-2  # the fit need only be close on the scale of the draw that follows it


def _multinomial_shares(parameters: Floats, x: Floats) -> Floats:
    """Of every category but the first."""
    odds = np.exp(np.minimum(parameters.reshape(-1, len(x)) @ x, 300))
    return np.asarray(odds / (1 + odds.sum(axis=0)))


def _multinomial(x: Floats, codes: Array, size: int, weights: Floats, parameters: Floats) -> Point:
    shares, chosen = _multinomial_shares(parameters, x), codes == np.arange(1, size)[:, None]
    own = np.where(codes == 0, 1 - shares.sum(axis=0), (shares * chosen).sum(axis=0))
    information = np.empty((size - 1, len(x), size - 1, len(x)))
    for j in range(size - 1):
        for k in range(j + 1):
            information[j, :, k] = information[k, :, j] = (
                x * (weights * shares[j] * ((j == k) - shares[k])) @ x.T
            )
    gradient = ((chosen - shares) * weights @ x.T).ravel()
    return Point(np.log(own) @ weights, gradient, information.reshape(len(gradient), -1))


def _ordinal(x: Floats, codes: Array, size: int, weights: Floats, parameters: Floats) -> Point:
    """The parameters are the thresholds, and then the slopes."""
    cuts, slopes = np.r_[-300, parameters[: size - 1], 300], x[1:]
    linear = parameters[size - 1 :] @ slopes
    ends = Logit(cuts[codes + 1] - linear), Logit(cuts[codes] - linear)
    own = ends[0].mean - ends[1].mean
    places = np.arange(size - 1)[:, None]
    scores, curvature = 0.0, 0.0
    for sign, at, place in zip((1, -1), ends, (codes, codes - 1), strict=True):
        columns, share = np.vstack([place == places, -slopes]), sign * at.slope / own
        scores = scores + columns * share
        curvature = curvature + columns * (weights * share * at.curvature) @ columns.T
    assert isinstance(scores, np.ndarray)
    return Point(np.log(own) @ weights, scores @ weights, scores * weights @ scores.T - curvature)


class CategoryDraws:
    """One column's model, which starts each round from the last round's estimates."""

    def __init__(self, codes: Array, width: int, is_ordered: bool) -> None:
        """`codes` are the observed rows', and every one from 0 to the largest occurs."""
        counts = np.bincount(codes)
        self.codes, self.size = codes, len(counts)
        self.is_rare = counts.min() < RARE * width
        self.is_ordered = is_ordered and self.size > 2
        if self.is_ordered:
            below = counts.cumsum()[:-1] / len(codes)
            self.estimates = np.r_[Logit.of(below), np.zeros(width - 1)]
            is_slope = np.arange(len(self.estimates)) >= self.size - 1
        else:
            self.estimates = np.outer(np.log(counts[1:] / counts[0]), np.eye(1, width)).ravel()
            is_slope = np.arange(len(self.estimates)) % width > 0
        self.prior = np.where(is_slope, PRIOR_SD**-2, 1e-4)

    def _posterior(self, x: Floats, weights: Floats, parameters: Floats) -> Point:
        likelihood = _ordinal if self.is_ordered else _multinomial
        value, gradient, information, *_ = likelihood(x, self.codes, self.size, weights, parameters)
        penalty_gradient = self.prior * parameters
        return Point(
            value - float(penalty_gradient @ parameters) / 2,
            gradient - penalty_gradient,
            information + np.diag(self.prior),
        )

    def draw(self, observed: Floats, missing: Floats, rng: np.random.Generator) -> Array:
        with np.errstate(all="ignore"):
            rows = len(self.codes)
            weights = rng.exponential(size=rows) if self.is_rare else np.ones(rows)
            posterior = partial(self._posterior, observed, weights)
            optimum = maximise(posterior, self.estimates, PRECISION, stop_on_divergence=False)
            drawn = self.estimates = optimum.parameters
            if not self.is_rare:
                drawn = drawn + inverse_root(optimum.point.information) @ rng.normal(
                    size=len(drawn)
                )
            chance = rng.random(missing.shape[1])
            if self.is_ordered:
                latent = drawn[self.size - 1 :] @ missing[1:] + Logit.of(chance)
                return np.asarray(np.searchsorted(np.sort(drawn[: self.size - 1]), latent))
            above = _multinomial_shares(drawn, missing)[::-1].cumsum(axis=0)
            return np.asarray((chance < above).sum(axis=0))
