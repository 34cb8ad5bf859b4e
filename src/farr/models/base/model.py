"""What a fit asks of the mathematics behind it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np

from farr.data.columns import Array, Floats
from farr.display.numbers import number
from farr.engine.basis import Basis
from farr.engine.products import Block, Layout
from farr.engine.repeated_rows import RepeatedRows
from farr.formula.frame import Frame
from farr.inference.coefficient_index import CoefficientIndex
from farr.inference.coefficients import Coefficients
from farr.inference.inference import DegreesOfFreedom, Inference, Intervals
from farr.models.base.info import ModelInfo, RCall
from farr.models.base.prediction import Prediction, PredictionRequest, Scale
from farr.models.frames.clusters import Groups
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.weights import WeightType, weight_type


class LikelihoodTests(Protocol):
    """Tests and intervals from a likelihood. A model without one is tested by Wald's method."""

    def deviance_reductions(self, steps: Sequence[Floats]) -> list[float]:
        """How far the deviance falls as each step after the first adds its coefficients.

        A step is a matrix whose columns are combinations of the coefficients.
        """

    def reduction_from(self, smaller: "Model") -> float:
        """The likelihood-ratio statistic against a nested model, times the dispersion."""

    def profile_bounds(self, level: float) -> Array | None:
        """Each coefficient's lower and upper bound, unless they are Wald's."""

    def profile_statistics(self) -> Array | None:
        """Each coefficient's z, if the model tests by the likelihood ratio and not by Wald."""


class Departures(NamedTuple):
    """The score test's terms for letting the slopes vary with time, or between cuts.

    There are one or more ways to vary, each with a parameter for each of the slopes' axes.
    """

    score: Floats
    information: Floats  # adjusted for the model's own parameters
    unadjusted: Floats  # the information before that, which says how much is only rounding
    weight: float  # the information in a shift of every row's linear predictor
    to_slopes: Floats  # from the axes to the slopes


class Model(ABC):
    """A model at its estimates. `MeanModel`, `CategoryModel` and `HazardModel` extend it."""

    model_frame: ModelFrame
    info: ModelInfo
    basis: Basis
    coef_index: CoefficientIndex
    coefficients: Coefficients  # with the covariance at a dispersion of 1: R's cov.unscaled
    residual_kinds: tuple[str, ...]  # the first is the default

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    def df(self) -> DegreesOfFreedom:
        return DegreesOfFreedom()

    @property
    def grouping(self) -> Sequence[Groups]:
        """The groups within which the model itself takes rows to be correlated."""
        return ()

    @property
    def sampled_together(self) -> Sequence[Groups]:
        """The groups that resampling must keep whole: its `grouping`, or its matched sets."""
        return self.grouping

    @cached_property
    def weight_type(self) -> WeightType:
        return weight_type(self.model_frame.rows)

    @property
    def likelihood_tests(self) -> LikelihoodTests | None:
        return None

    @property
    def unscaled_root(self) -> Floats:
        """S, where S S' is the inverse information at a dispersion of 1."""
        return self.coefficients.root

    def profile_contrast(self, row: Floats, null: float, level: float) -> tuple[float, ...]:
        """The bounds of `row` times the coefficients, and the root of the test of `null`."""
        raise NotImplementedError

    def inference(self) -> Inference:
        """Model-based: the covariance is the inverse information."""
        scaled = self.coefficients._replace(root=self.unscaled_root * np.sqrt(self.dispersion))
        intervals: Intervals = "profile" if self.info.is_penalised else "wald"
        return Inference(self.coef_index, scaled, self.df, intervals=intervals)

    @cached_property
    def equations(self) -> list[Coefficients]:
        return self.coef_index.by_equation(self.coefficients)

    @property
    def estimated_names(self) -> list[str]:
        return list(compress(self.coef_index.names, self.coefficients.kept))

    @property
    def slopes(self) -> list[int]:
        """The places of the estimated coefficients that are not intercepts or thresholds."""
        columns = np.flatnonzero(self.equations[0].kept)[self.model_frame.design.intercept :]
        return self.coef_index.of_columns(columns.tolist())

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.model_frame.design, self.model_frame.rows.table.height)

    def block(self, frame: Frame) -> Block:
        """The design's rows for a block of the data."""
        return Block(self._layout, frame)

    def linear_predictor(self, frame: Frame) -> Floats:
        return self.equations[0].linear(self.block(frame))

    @property
    def is_exact_fit(self) -> bool:
        return not self.dispersion > 0

    @property
    def pseudo_r_squared(self) -> float:
        """McFadden's, if the model has one."""
        return np.nan

    def effective_size(self) -> tuple[float, str] | None:
        """The count that limits how many coefficients the data can support, and what it counts."""
        return None

    def repeated_rows(self, frame: Frame) -> RepeatedRows | None:
        """A way to fit many resamples of `frame`, which has all the rows, if the model has one."""
        return None

    def departures(self, transform: str = "km") -> Departures:
        """For a model whose `info` says what is proportional. `transform` is that of time."""
        raise NotImplementedError

    def fit_lines(self) -> list[str]:
        """How well it fits, as R's summary says below the coefficients."""
        if "log_lik" not in self.statistics():
            return []
        log_lik, aic = (number(self.statistics()[key], 7) for key in ("log_lik", "aic"))
        return [f"Log-likelihood: {log_lik},  AIC: {aic}"]

    def prepare(self) -> None:  # noqa: B027 (most models have nothing to do)
        """Call this before a pass that asks for `working`, `scores` or `deviance_residuals`."""

    def statistics(self) -> dict[str, float]:
        """The figures of `glance`."""
        used, rank = self.model_frame.rows.row_counts.used, self.coefficients.rank
        return {"nobs": used, "df_model": len(self.slopes), "df_residual": used - rank}

    def summary_lines(self) -> list[str]:
        """What a summary says of this model in particular, such as which level is the event."""
        return []

    @abstractmethod
    def r_call(self, inference: Inference, level: float) -> RCall: ...

    @abstractmethod
    def fitted(self, scale: Scale) -> Floats: ...

    @abstractmethod
    def residuals(self, kind: str) -> Floats: ...

    @abstractmethod
    def prediction(self, inference: Inference, request: PredictionRequest) -> Prediction: ...

    @abstractmethod
    def log_likelihood(self, at: Coefficients) -> float: ...

    @abstractmethod
    def working(self, frame: Frame, equation: int) -> tuple[Floats, Floats, Array]:
        """Each row's linear predictor, and its score and information with respect to that."""

    @abstractmethod
    def scores(self, frame: Frame) -> Floats:
        """Each row's score with respect to the coefficients, times `unscaled_root`."""

    @abstractmethod
    def deviance_residuals(self, frame: Frame) -> Floats: ...


def information_criteria(log_lik: float, parameters: int, observations: float) -> dict[str, float]:
    return {
        "log_lik": log_lik,
        "aic": 2 * parameters - 2 * log_lik,
        "bic": math.log(observations) * parameters - 2 * log_lik,
    }
