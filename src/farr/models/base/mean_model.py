"""Fitted values, residuals and predictions of a model in which each row has one mean."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from farr.core.errors import FarrError, count, warn
from farr.core.messages import Message, Option
from farr.data.columns import Array, Floats
from farr.data.reading import open_source
from farr.data.study_design import ANY_DESIGN
from farr.engine.newton import LONGEST_STEP
from farr.engine.products import Block
from farr.engine.repeated_rows import Derivatives, RepeatedRows, cross_products
from farr.formula.binding import load
from farr.formula.frame import Frame, weighted
from farr.formula.values import vector
from farr.inference.coefficients import Coefficients
from farr.inference.inference import DegreesOfFreedom, Inference
from farr.inference.wald import critical_value
from farr.models.base.families import Family
from farr.models.base.info import Outcome
from farr.models.base.links import Identity, Link
from farr.models.base.model import Model
from farr.models.base.prediction import (
    Prediction,
    PredictionRequest,
    Scale,
    interval_table,
    linear_figures,
)
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.weights import WeightType, weight_type

# A predicted mean may pass the end of its range by this much, which is rounding at a boundary.
BEYOND_RANGE = 1e-6


class MeanModel(Model):
    """The mean is the inverse link of the linear predictor, and `family` gives its variance."""

    family: Family
    residual_kinds: tuple[str, ...] = ("deviance", "pearson", "response", "working")

    @property
    def link(self) -> type[Link]:
        return self.info.link

    @property
    def mean_range(self) -> tuple[float, float]:
        return self.family.mean_range

    @property
    def df_residual(self) -> int:
        return self.model_frame.rows.row_counts.used - self.coefficients.rank

    @property
    def df(self) -> DegreesOfFreedom:
        return DegreesOfFreedom(self.df_residual if self.family.estimates_dispersion else np.inf)

    @cached_property
    def weight_type(self) -> WeightType:
        rows = self.model_frame.rows
        is_share = self.info.outcome is Outcome.PROPORTION and self.info.event is None
        if (
            rows.recipe.weights
            and not rows.recipe.has_design_weights
            and is_share
            and len(rows.recipe.outcomes) == 1
        ):
            return WeightType.TRIALS
        stated = weight_type(rows)
        is_precision = stated is WeightType.FREQUENCY and self.family.estimates_dispersion
        return WeightType.PRECISION if is_precision else stated

    def population_mean(self, frame: Frame, linear: Floats) -> tuple[Floats, Array]:
        """Each row's mean, over any random effects, and its slope in the linear predictor."""
        at = self.link(linear)
        return at.mean, np.asarray(at.slope)

    def row_scores(self, frame: Frame, linear: Floats) -> tuple[Floats, Array]:
        """Each row's score and working weight, at its linear predictor."""
        counts = np.isfinite(linear)  # a separated row has no score or information
        weights = counts if frame.weights is None else counts * frame.weights
        at, family = self.link(linear), self.family
        both = family.derivatives(frame.outcomes[0], at)[0], family.expected_information(at)
        score, working = (np.where(weights > 0, weights * values, 0) for values in both)
        return score, working

    def repeated_independent_rows(self, frame: Frame) -> RepeatedRows:
        """`repeated_rows`, where the likelihood is the family's, and is concave everywhere."""
        axes, y = self.basis.orthonormal, frame.outcomes[0].astype(np.float64)
        columns = np.ascontiguousarray(Block(self.basis.layout, frame).times(axes).T)
        linear = self.linear_predictor(frame)
        information = self.family.derivatives(y, self.link(linear))[1]

        def derivatives(counts: Floats) -> Derivatives:
            weights = weighted(counts, frame)
            return Derivatives(
                cross_products(columns, weights * information),
                lambda moves: weights * self.family.score(y, self.link(linear + moves)),
            )

        longest = np.inf if self.link is Identity else LONGEST_STEP
        return RepeatedRows(columns, self.basis.in_x(axes), derivatives, longest)

    def row_residuals(self, frame: Frame, linear: Floats, kind: str) -> Floats:
        if self.coefficients.infinite and (perfect := np.isinf(linear)).any():
            residuals = self.row_residuals(frame, np.where(perfect, 0, linear), kind)
            return np.where(perfect, np.sign(linear) if kind == "working" else 0, residuals)
        y, at, family = frame.outcomes[0], self.link(linear), self.family
        raw: Floats = y * at.complement - (1 - y) * at.mean if family.upper else y - at.mean
        if kind in ("response", "working"):
            return raw if kind == "response" else raw / at.slope
        if kind == "pearson":
            scaled = np.where(raw == 0, 0, raw / np.sqrt(family.variance(at)))
        else:
            scaled = np.copysign(np.sqrt(np.maximum(family.deviance(y, at), 0)), raw)
        if frame.weights is None:
            return scaled
        return np.where(frame.weights > 0, scaled * np.sqrt(frame.weights), 0)

    def log_lik(self, deviance: float) -> float:
        return math.nan

    def residuals(self, kind: str) -> Floats:
        return self.model_frame.rows.collect(
            lambda frame: self.row_residuals(frame, self.linear_predictor(frame), kind)
        )

    def deviance_residuals(self, frame: Frame) -> Floats:
        return self.row_residuals(frame, self.linear_predictor(frame), "deviance")

    def sum_of_squares(self, kind: str, at: Coefficients | None = None) -> float:
        """Of the residuals of one kind, at the estimates or at other coefficients."""
        coefficients = self.coefficients if at is None else at

        def summarise(frame: Frame) -> float:
            residuals = self.row_residuals(frame, coefficients.linear(self.block(frame)), kind)
            return float(np.dot(residuals, residuals))

        return self.model_frame.rows.total(summarise)

    def fitted(self, scale: Scale) -> Floats:
        link = self.link if scale == "response" else Identity
        return self.model_frame.rows.collect(lambda frame: link(self.linear_predictor(frame)).mean)

    def log_likelihood(self, at: Coefficients) -> float:
        deviance = self.sum_of_squares("deviance", at)
        return -math.inf if math.isnan(deviance) else self.log_lik(deviance)

    def working(self, frame: Frame, equation: int) -> tuple[Floats, Floats, Array]:
        linear = self.linear_predictor(frame)
        return linear, *self.row_scores(frame, linear)

    def scores(self, frame: Frame) -> Floats:
        score = self.working(frame, 0)[1]
        return np.asarray(self.block(frame).times(self.unscaled_root) * score[:, None])

    def prediction(self, inference: Inference, request: PredictionRequest) -> Prediction:
        coefficients, (low, high) = inference.coefficients, self.mean_range
        for_one = request.interval == "prediction"
        weights_of = prediction_weights(self.model_frame, request) if for_one else None

        def figures(block: Block) -> Floats:
            found = linear_figures(inference, coefficients, block, request.level)
            if weights_of:
                weights = weights_of(block.frame)
                critical = critical_value(request.level, inference.df.value)
                found[2] = critical * np.sqrt(found[1] ** 2 + self.dispersion / weights)
            return found

        def table(found: Floats, _: Array) -> tuple[pl.DataFrame, int]:
            if request.scale == "link":
                return interval_table(Identity, *found), 0
            return _within_range(interval_table(self.link, *found), low, high)

        def warning(rows: int) -> str:
            return (
                f"There is no prediction for {count(rows, 'row')}, where this link "
                f"gives a mean outside {low:g} to {high:g}. Use another link for such rows."
            )

        return Prediction(figures, coefficients, coefficients.root.shape[1] // 8, table, warning)


def _within_range(result: pl.DataFrame, low: float, high: float) -> tuple[pl.DataFrame, int]:
    """Some links can give a risk above 1 or a negative mean, which is no prediction at all."""
    if low == -np.inf:
        return result, 0
    impossible = ~result["estimate"].is_between(low - BEYOND_RANGE, high + BEYOND_RANGE).fill_null(
        True
    )
    clipped = result.with_columns(pl.exclude("std_error").clip(low, high))
    return clipped.select(pl.when(~impossible).then(pl.all())), int(impossible.sum())


def prediction_weights(
    model_frame: ModelFrame, request: PredictionRequest
) -> Callable[[Frame], Floats]:
    if (rows := model_frame.rows).recipe.has_design_weights:
        if request.weights is not None:
            raise FarrError("A design's weights do not describe one person. Leave out weights.")
        # Everyone has the same variance: the weighted mean of the squared residuals.
        mean = np.array([rows.row_counts.weight / rows.row_counts.used])
        return lambda _: mean
    given = _weights(model_frame, request)

    def of_rows(frame: Frame) -> Floats:
        if frame.weights is not None:
            return frame.weights
        return given[frame.positions] if len(given) > 1 else given

    return of_rows


def _weights(model_frame: ModelFrame, request: PredictionRequest) -> Floats:
    """Of new rows: one for all, or one for each. The fitted rows have their own."""
    fitted, weights = model_frame.rows, request.weights
    if request.new is None:
        if weights is not None:
            raise FarrError("weights describes new rows, so give the new data too.")
        return np.ones(1)
    if weights is None:
        if fitted.recipe.weights:
            text = "The prediction interval is for a row of weight 1. Give "
            warn(Message(text, Option("weights"), " to change that."))
        return np.ones(1)
    if isinstance(weights, int | float):
        values = np.array([float(weights)])
    else:
        binder, table, nodes = load(
            open_source(request.new, honours=ANY_DESIGN), [], {"weights": weights}
        )
        values = vector(binder.variable(nodes["weights"])(table))
    if (values < 0).any():
        raise FarrError("Weights cannot be negative.")
    return values
