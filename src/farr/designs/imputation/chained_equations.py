"""Chained equations (van Buuren, 2007), with predictive mean matching for measurements.

Every imputed value is that of an observed row, its donor, so only donors' positions are kept.
A chain holds one matrix of cross-products, and changes it only for the rows that it imputes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from farr.core.threads import stop_if_abandoned
from farr.data.columns import Array, Floats
from farr.designs.imputation.category_draws import CategoryDraws

DONORS = 5  # as in mice
LEAST_VARIANCE = 1e-7  # a combination of standardised predictors with less is not used
TIED = 1e-10  # standardised predictions this near are the same


class Target(NamedTuple):
    """A column with missing values."""

    columns: slice  # of the design matrix: one, or one for each category after the first
    observed: Array
    missing: Array
    codes: Array | None  # of the observed rows, if it has categories; each occurs
    is_ordered: bool


def nearest_donors(observed: Floats, missing: Floats, rng: np.random.Generator) -> Array:
    """For each missing row's prediction, one of the nearest observed ones, at random."""
    order = observed.argsort()
    ranked, size = observed[order], min(DONORS, len(observed))
    # The nearest are neighbours in rank. Their window moves up where a value passes these points.
    by_rank, starts = missing.argsort(), np.empty(len(missing), np.intp)
    starts[by_rank] = np.searchsorted((ranked[:-size] + ranked[size:]) / 2, missing[by_rank])
    chosen = starts + rng.integers(size, size=len(missing))
    if not (is_new := np.diff(ranked, prepend=-np.inf) > TIED).all():
        # Any of the tied rows is as near, or else a whole category would share five donors.
        firsts = np.append(np.flatnonzero(is_new), len(ranked))
        run = np.searchsorted(firsts, chosen, "right") - 1
        chosen = rng.integers(firsts[run], firsts[run + 1])
    return np.asarray(order[chosen])


def is_sparse(observed: int, width: int) -> bool:
    """Whether there are too few rows for least squares on so many predictors."""
    return observed < 2 * width


def _matched(
    z: Floats, at_missing: Floats, products: Floats, target: Target, rng: np.random.Generator
) -> Array:
    """Observed rows are predicted by the estimates, and missing ones by a posterior draw.

    A predictor that repeats others, or is constant in the observed rows, adds nothing. With few
    rows, slopes have a normal prior under which they explain half of the variance.
    """
    own, size = target.columns.start, len(target.observed)
    others = np.delete(np.arange(len(z)), [0, own])
    centred = products - np.outer(products[0], products[0] / size)
    values, vectors = np.linalg.eigh(centred[np.ix_(others, others)])
    varies = values > LEAST_VARIANCE * size
    ridge = len(others) if is_sparse(size, len(z) - 1) else 0
    root = vectors[:, varies] / np.sqrt(values[varies] + ridge)
    effects = centred[others, own] @ root
    df = size - 1 if ridge else size - 1 - len(effects)
    sigma = np.sqrt(max(centred[own, own] - effects @ effects, 0) / rng.chisquare(df))
    estimates, drawn = np.zeros((2, len(z)))
    estimates[others] = root @ effects
    drawn[others] = root @ (effects + sigma * rng.normal(size=len(effects)))
    drawn[0] = (estimates - drawn) @ products[0] / size + sigma * rng.normal() / np.sqrt(size)
    return nearest_donors((estimates @ z)[target.observed], drawn @ at_missing, rng)


def chain(
    matrix: Floats, targets: Sequence[Target], iterations: int, rng: np.random.Generator
) -> list[Array]:
    """For each target, the donors of its missing rows in each round.

    `matrix` is the transpose of the standardised design matrix, with the constant first.
    """
    z, models, examples = matrix.copy(), {}, {}
    donors = [np.empty((iterations, len(target.missing)), np.int32) for target in targets]
    for i, target in enumerate(targets):
        z[target.columns, target.missing] = z[
            target.columns, rng.choice(target.observed, len(target.missing))
        ]
        if target.codes is not None:
            width = len(z) - len(z[target.columns])
            models[i] = CategoryDraws(target.codes, width, target.is_ordered)
            examples[i] = np.unique(target.codes, return_index=True)[1]  # a row of each category
    products = z @ z.T
    for iteration in range(iterations):
        for i, target in enumerate(targets):
            stop_if_abandoned()
            at_missing = z.take(target.missing, axis=1)
            products -= at_missing @ at_missing.T
            if target.codes is None:
                chosen = _matched(z, at_missing, products, target, rng)
            else:
                x = np.delete(z, target.columns, axis=0)
                known, unknown = x.take(target.observed, 1), x.take(target.missing, 1)
                is_constant = np.ptp(known, axis=1) == 0  # and so its slope is not known
                unknown[is_constant] = known[is_constant, :1]
                codes = models[i].draw(known, unknown, rng)
                chosen = examples[i][codes]
            donors[i][iteration] = rows = target.observed[chosen]
            z[target.columns, target.missing] = at_missing[target.columns] = z[target.columns, rows]
            products += at_missing @ at_missing.T
    return donors
