"""What a fit says along one predictor, and its likelihood around two coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.columns import Factor, Floats
from farr.diagnostics.plot_data.readers import typical_rows
from farr.effects.covariate_patterns import Patterns, level_values
from farr.effects.estimates import combinations, response_figures
from farr.formula.frame import Frame, weights_of
from farr.models.base.category_model import NEGLIGIBLE, CategoryModel
from farr.models.fit import Fit

EXACT_ROWS = 5000  # beyond this the log-likelihood is all but quadratic, and slow to evaluate
_FIGURES = ("estimate", "conf_low", "conf_high")


def predicted_means(
    patterns: Patterns, values: Mapping[str, Sequence[Any]], level: float
) -> Floats:
    """Estimates, then each bound. Terms that use none of these columns are at their means."""
    fit = patterns.fit
    rows, offset = patterns.rows(values)
    varied = {place for column in values for place in patterns.places(column)}
    if others := [i for i in range(fit.design.intercept, len(fit.design)) if i not in varied]:

        def sums(frame: Frame) -> tuple[Floats, float]:
            block = fit.model.block(frame)
            weights = weights_of(frame)
            return block.transposed_times(weights), float(weights.sum())

        totals, weight = fit.blocks.total(sums)
        rows[:, others] = totals[others] / weight
    linear, root, _ = combinations(fit, fit.coef_index.expand(rows))
    if isinstance(fit.model, CategoryModel):
        is_known = ~np.isnan(linear).reshape(-1, len(rows)).any(axis=0)
        linear, root = _logits(fit, fit.model, rows, np.where(is_known, offset, np.nan))
    else:
        linear += offset
    figures, _ = response_figures(fit, linear, root, level)
    return np.array([figures[name] for name in _FIGURES])


def _logits(fit: Fit, model: CategoryModel, rows: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """The log odds of each category in turn, and a root of their covariance."""
    by_predictor, coefficients = model.likelihood.by_predictor, fit.coefficients
    linear = (rows @ by_predictor(coefficients.values[:, None]))[..., 0] - offset
    with np.errstate(all="ignore"):
        probabilities = model.likelihood.probabilities(linear)
        root = np.einsum(
            "kcn,cnr->knr", model.log_gradients(linear), rows @ by_predictor(coefficients.root)
        )
        root /= 1 - probabilities[..., None]
        root[np.minimum(probabilities, 1 - probabilities) < NEGLIGIBLE] = np.nan
        return np.log(probabilities / (1 - probabilities)).ravel(), root.reshape(
            probabilities.size, -1
        )


def typical_person(patterns: Patterns, apart_from: Sequence[str]) -> dict[str, Any]:
    """The commonest group or a middle value of each other column, strata included."""
    fit, person = patterns.fit, dict[str, Any]()
    frame, strata = typical_rows(fit), [c for v in fit.recipe.strata for c in v.columns]
    for name in (name for name in [*patterns.columns, *strata] if name not in apart_from):
        values = frame.data(name)
        if isinstance(values, Factor):
            (person[name],) = level_values(values, [values.levels[values.counts().argmax()]])
        elif name in strata or patterns.levels(name):
            distinct, counts = np.unique(values, return_counts=True)
            person[name] = distinct[counts.argmax()].item()
        else:
            person[name] = np.nanquantile(values, 0.5, method="lower").item()
    return person


def predicted_survival(
    fit: Fit,
    values: Mapping[str, Sequence[Any]],
    held: Mapping[str, Any],
    level: float,
    times: Sequence[float],
) -> Floats:
    """Estimates and bounds, by pattern, by time."""
    size = len(next(iter(values.values())))
    new = {name: [value] * size for name, value in held.items()} | dict(values)
    table = fit.predict(new, level=level, times=times)
    return np.asarray(table.select(_FIGURES).to_numpy().T.reshape(3, size, -1))


def likelihood_surface(fit: Fit, pair: Sequence[int]) -> tuple[Floats, Floats, bool]:
    """Points round two estimates, the root of the likelihood ratio there, and whether it is exact.

    The other coefficients follow along the ridge that the information at the estimates gives.
    """
    if design := fit.study_design:
        raise FarrError(
            f"The data has {design.kind.value}, so its likelihood gives no confidence region. Use ",
            Option("kind", "forest"),
            ".",
        )
    root, estimates = (
        fit.model.unscaled_root * np.sqrt(fit.model.dispersion),
        fit.coefficients.values,
    )
    moves = root @ np.linalg.qr(root[list(pair)].T).Q
    radius, angle = np.meshgrid([0, 0.7, 1.4, 2.1, 2.8, 3.6, 5, 8], np.linspace(0, 2 * np.pi, 49))
    points = (
        estimates + np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1) @ moves.T
    )
    if is_exact := fit.rows.given <= EXACT_ROWS:
        with np.errstate(all="ignore"):
            values = np.array([[fit.log_likelihood(at) for at in ray] for ray in points])
        radius = np.sqrt(np.clip(2 * (fit.log_likelihood() - values), 0, 400))
    return points[..., list(pair)], radius, is_exact
