"""Fitting a model to many resamples of its rows at once.

A resample is the same rows, each counted some number of times, so the design is written out once.
Each search starts from the estimates of all the rows, with the resample's own information there,
and goes on by the BFGS method, which needs only scores. A resample that loses a column, or may be
separated, gets no answer here: it is for the ordinary fit to say what is wrong.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.newton import inverse_root

MAX_STEPS = 20  # about 7 are usual
SETTLED = 1e-9  # a step this small beside the first is the last
# In every direction, a resample must have this share of the information of all the rows.
LEAST_INFORMATION = 0.01


class Derivatives(NamedTuple):
    """Of each resample's log-likelihood, which must be concave."""

    information: Floats  # resamples by axes by axes, at the start; it may be approximate
    scores: Callable[[Floats], Floats]  # from moves of the linear predictors: resamples by rows


class RepeatedRows(NamedTuple):
    columns: Floats  # axes by rows: how each parameter moves the linear predictors
    to_coefficients: Floats
    derivatives: Callable[[Floats], Derivatives]  # from the counts: resamples by rows
    longest_move: float  # of a linear predictor; beyond it, the scores may vanish by separation


def cross_products(columns: Floats, weights: Floats) -> Floats:
    """Of the columns, for each row of `weights`."""
    return np.asarray((columns * weights[..., None, :]) @ columns.swapaxes(-1, -2))


@np.errstate(all="ignore")
def refitter(rows: RepeatedRows) -> Callable[[Floats], Floats]:
    """From counts, the change in each resample's coefficients; nan if it has no answer."""
    whitening = inverse_root(rows.derivatives(np.ones((1, rows.columns.shape[1]))).information[0])
    columns = whitening.T @ rows.columns  # so that all the rows have unit information

    @np.errstate(all="ignore")
    def changes(counts: Floats) -> Floats:
        information, scores = rows.derivatives(counts)
        information = whitening.T @ information @ whitening
        is_sound = np.isfinite(information).all(axis=(1, 2))
        information[~is_sound] = 0
        is_sound &= np.linalg.eigvalsh(information)[:, 0] > LEAST_INFORMATION
        information[~is_sound] = np.eye(len(columns))
        found = _search(
            lambda at: scores(at @ columns) @ columns.T, np.linalg.inv(information), is_sound
        )
        found[~(np.abs(found @ columns).max(axis=1) < rows.longest_move)] = np.nan
        return np.asarray(found @ (rows.to_coefficients @ whitening).T)

    return changes


def _search(gradients: Callable[[Floats], Floats], inverse: Array, going: Array) -> Floats:
    """Where each gradient vanishes. `inverse` is the first guess at each inverse information."""
    position, found = np.zeros(inverse.shape[:2]), np.full(inverse.shape[:2], np.nan)
    gradient = gradients(position)
    step = np.einsum("kij,kj->ki", inverse, gradient)
    enough = SETTLED**2 * np.einsum("ki,ki->k", step, step)
    for _ in range(MAX_STEPS):
        position += step
        before, gradient = gradient, gradients(position)
        fall = before - gradient
        scaled = step / np.einsum("ki,ki->k", step, fall)[:, None]
        rest = np.eye(step.shape[1]) - scaled[:, :, None] * fall[:, None]
        inverse = rest @ inverse @ rest.swapaxes(1, 2) + scaled[:, :, None] * step[:, None]
        step = np.einsum("kij,kj->ki", inverse, gradient)
        size = np.einsum("ki,ki->k", step, step)
        settled = going & (size < enough)
        found[settled] = (position + step)[settled]
        going = going & (size >= enough)
        if not going.any():
            break
    return found
