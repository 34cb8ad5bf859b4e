"""A model's predictions averaged over its rows, with one predictor set to each of some values."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import Note, listing
from farr.core.messages import Message
from farr.data.columns import Array, Floats
from farr.designs.survey import SurveySource
from farr.designs.survey_means import survey_means
from farr.effects.covariate_patterns import Patterns
from farr.effects.estimates import (
    SEPARATION_ADVICE,
)
from farr.effects.survival.standardised_risks import (
    risk_curves,
    with_strata,
)
from farr.engine.products import Block, Layout
from farr.engine.triangles import covariance_root
from farr.formula.frame import Frame, counted, weighted, weights_of
from farr.inference.inference import DegreesOfFreedom
from farr.models.base.category_model import NEGLIGIBLE, CategoryModel
from farr.models.base.links import Identity
from farr.models.base.mixed_model import MixedModel
from farr.models.fit import Fit

# What can be wrong at a value of the predictor. Each is a column of the arrays named `flags`.
NOT_ESTIMABLE, SEPARATED, OUT_OF_RANGE = range(3)


class AveragePredictions(NamedTuple):
    """In one fit, or one of its imputed sets."""

    mean: Floats  # outcomes by values
    root: Floats  # of their covariance
    df: DegreesOfFreedom
    flags: Floats


def average_predictions(
    fit: Fit, column: str, values: list[Any], times: Floats | None
) -> AveragePredictions:
    if times is not None:
        risks, root = risk_curves(with_strata(fit), column, values).at(times)
        return AveragePredictions(risks, root, fit.inference.df, np.zeros((len(values), 3)))
    average = _average_probabilities if fit.info.categories else _average_means
    mean, gradient, flags = average(Patterns(fit), column, values)
    mean = mean.reshape(-1, len(values))
    gradient, of_variances = np.split(gradient.reshape(*mean.shape, -1), [len(fit.coef)], axis=2)
    root = gradient @ fit.coefficients.root
    if isinstance(fit.model, MixedModel):
        root = fit.model.joint_roots(root, of_variances)
    if isinstance(design := fit.study_design, SurveySource):
        sampled = _sampling_root(fit, design, column, values).reshape(*mean.shape, -1)
        root = np.concatenate([root, sampled], axis=2)
    mean[:, flags[:, NOT_ESTIMABLE] > 0] = np.nan
    root[:, flags[:, [NOT_ESTIMABLE, SEPARATED]].any(axis=1)] = np.nan
    return AveragePredictions(mean, root, fit.inference.df, flags)


def _sampling_root(fit: Fit, design: SurveySource, column: str, values: list[Any]) -> Floats:
    """A root of the covariance that comes from sampling the other predictors: that of the
    survey's mean of the rows' predictions (Graubard and Korn, 1999)."""
    settings, model = [Patterns(fit).setting(column, value) for value in values], fit.model

    def predicted(block: Block) -> Floats:
        if isinstance(model, CategoryModel):
            return model.likelihood.probabilities(model.linear_predictors(block))
        return fit.mean.population_mean(block.frame, fit.equation.linear(block))[0][None]

    def read(frame: Frame) -> tuple[Array, Floats]:
        each = np.stack([predicted(model.block(setting(frame))) for setting in settings], axis=1)
        return np.zeros(len(frame), np.intp), np.nan_to_num(each.reshape(-1, len(frame)))

    size = len(values) * (len(fit.info.categories) or 1)
    return covariance_root(survey_means(design, fit.blocks, read, 1, size).covariance)


def _average_means(
    patterns: Patterns, column: str, values: list[Any]
) -> tuple[Floats, Floats, Floats]:
    """For each value: the mean prediction, its gradient in the coefficients and then in any
    random effects' covariances, and its flags."""
    fit = patterns.fit
    is_parallel = (
        fit.mean.link is Identity
        and fit.mean.mean_range[0] == -np.inf
        and not (fit.aliased or fit.recipe.offsets or patterns.interacting([column]))
    )
    if not is_parallel:
        return _average_rows(patterns, column, values)
    # Every row then moves by the same amount, so many levels cost no more than one.
    mean, gradient, flags = _average_rows(patterns, column, values[:1])
    steps, _ = patterns.differences({column: values})
    return mean + steps @ fit.equation.values, gradient + steps, flags.repeat(len(steps), 0)


def _average_rows(
    patterns: Patterns, column: str, values: list[Any]
) -> tuple[Floats, Floats, Floats]:
    fit, settings = patterns.fit, [patterns.setting(column, value) for value in values]
    layout = Layout(fit.design, patterns.table.height)

    def summarise(frame: Frame) -> tuple[float, Floats, Floats, Floats]:
        frame = counted(frame)
        weights = weights_of(frame)
        as_fitted = fit.model.linear_predictor(frame) if fit.equation.infinite else None
        sums, gradients, flags = [], [], []
        for setting in settings:
            block = Block(layout, setting(frame))
            linear = fit.equation.linear(block)
            mean, slope = fit.mean.population_mean(block.frame, linear)
            slope = slope if as_fitted is None else np.where(np.isinf(linear), 0, slope)
            sums.append(np.dot(weights, mean))
            gradient = block.transposed_times(weights * slope)
            if isinstance(fit.model, MixedModel):
                of_variances = fit.model.variance_gradient(block.frame, linear, weights)
                gradient = np.append(gradient, of_variances)
            gradients.append(gradient)
            flags.append(_flags(fit, block, linear, mean, as_fitted))
        return weights.sum(), np.array(sums), np.array(gradients), np.array(flags, np.float64)

    weight, sums, gradients, flags = fit.blocks.total(summarise)
    if (infinite := fit.equation.infinite) and np.isnan(
        infinite.limits[patterns.places(column)]
    ).any():
        flags[:, NOT_ESTIMABLE] = 1
    flags[:, NOT_ESTIMABLE] += ~np.isfinite(sums)
    return sums / weight, gradients / weight, flags


def _average_probabilities(
    patterns: Patterns, column: str, values: list[Any]
) -> tuple[Floats, Floats, Floats]:
    """As `_average_means`, for one category after another."""
    fit, settings = patterns.fit, [patterns.setting(column, value) for value in values]
    model, infinite = fit.model, fit.coefficients.infinite
    assert isinstance(model, CategoryModel)
    predictor = fit.equation._replace(null_space=fit.model.basis.null_space)

    def summarise(frame: Frame) -> tuple[Floats, Floats, Floats]:
        frame = counted(frame)
        as_fitted = model.probabilities(frame) < NEGLIGIBLE if infinite else None
        sums, gradients, flags = [], [], []
        for setting in settings:
            block = fit.model.block(setting(frame))
            linear = model.linear_predictors(block)
            probabilities = model.likelihood.probabilities(linear)
            separated = as_fitted is not None and (as_fitted != (probabilities < NEGLIGIBLE)).any()
            probabilities = weighted(probabilities, frame)
            slopes = model.log_gradients(linear) * probabilities[:, None]
            sums.append(probabilities.sum(axis=1))
            gradients.append([[block.transposed_times(slope) for slope in row] for row in slopes])
            flags.append([not predictor.estimable(block).all(), separated, False])
        return np.array(sums), np.array(gradients), np.array(flags, np.float64)

    sums, gradients, flags = fit.blocks.total(summarise)
    by_predictor = model.likelihood.by_predictor(np.eye(len(fit.coef_index)))
    gradient = np.einsum("vkcp,cpq->kvq", gradients, by_predictor, optimize=True)
    if infinite:
        limits = infinite.limits[fit.coef_index.of_columns(patterns.places(column))]
        flags[:, NOT_ESTIMABLE] += np.isnan(limits).all()
        flags[:, SEPARATED] += limits.any()
    return sums.T / fit.rows.weight, gradient / fit.rows.weight, flags


def _flags(
    fit: Fit, block: Block, linear: Floats, mean: Floats, as_fitted: Floats | None
) -> list[bool]:
    """Under separation, `as_fitted` is the linear predictor at each row's observed values."""
    unknown, separated = bool(fit.aliased) and not fit.equation.estimable(block).all(), False
    if as_fitted is not None:
        unknown |= bool((np.isinf(linear) & (linear == -as_fitted)).any())
        separated = bool((np.isinf(linear) & np.isfinite(as_fitted)).any())
    low, high = fit.mean.mean_range
    outside = mean.min(initial=low) < low - 1e-6 or mean.max(initial=high) > high + 1e-6
    return [unknown, separated, bool(outside)]


def flag_notes(column: str, names: Sequence[str], flags: Floats) -> Iterator[Note]:
    def where(flag: int) -> str:
        return f"{column} = {listing(np.array(names)[flags[:, flag] > 0])}"

    if flags[:, NOT_ESTIMABLE].any():
        yield Note(
            f"There is no estimate for {where(NOT_ESTIMABLE)}: the data cannot show what some rows "
            "would have there."
        )
    if flags[:, SEPARATED].any():
        cause = f"Because of separation, there is no interval for {where(SEPARATED)}. "
        yield Note(Message(cause, SEPARATION_ADVICE))
    if flags[:, OUT_OF_RANGE].any():
        yield Note(
            f"For {where(OUT_OF_RANGE)}, this link predicts an impossible mean for some rows. "
            "Consider another link."
        )
