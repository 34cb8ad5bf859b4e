"""Linear regression."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from farr.core.errors import FarrError, Note
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.engine.least_squares import Solution, least_squares
from farr.engine.repeated_rows import RepeatedRows
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, weights_of
from farr.inference.coefficient_index import CoefficientIndex
from farr.inference.coefficients import Coefficients
from farr.inference.inference import Inference
from farr.inference.measures import DIFFERENCE
from farr.inference.wald import f_tail
from farr.models.base.families import Gaussian
from farr.models.base.info import ModelInfo, Outcome, RCall
from farr.models.base.links import Identity
from farr.models.base.mean_model import MeanModel
from farr.models.base.model import LikelihoodTests, Model, information_criteria
from farr.models.fit import Fit
from farr.models.frames.aliasing import aliasing_notes
from farr.models.frames.model_frame import ModelFrame, model_frame_of
from farr.models.frames.outcomes import is_zero_or_one, numeric_outcome, require_variation
from farr.models.registry import register
from farr.models.sandwich import read_vcov
from farr.models.spec import Spec

# Residuals this small beside the outcome's spread, in squares, are rounding error.
PERFECT_FIT = 1e-26
_OF_PROPORTIONS = "Outcome: 0 or 1, so this linear model compares proportions, not odds"


@register(linear={})
def lm(
    formula: str,
    data: Data,
    *,
    reml: bool = True,
    df: Literal["satterthwaite", "kenward-roger"] = "satterthwaite",
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    client: Any = None,
) -> Fit:
    """Fit a linear regression. Agrees with R's `lm(formula, data, weights, subset, offset)`.

    `data` is a path, a Polars or pandas frame, an Arrow table or a dict of columns. Each of
    `weights`, `subset` and `offset` is a column's name, an expression such as "age >= 65", a
    Polars expression, or one value for each row. Whole weights are inverse variances, as in R;
    others get robust errors, unless `vcov` is "model".
    `vcov`, "HC0" to "HC3", gives the errors of `sandwich::vcovHC`, and `cluster` those of `vcovCL`.
    Terms such as `(time | id)` make it a mixed model, as in `lmerTest::lmer`, and `us(visit | id)`,
    `ar1()` or `cs()` a MMRM, as in `mmrm`. `reml=False` fits those by maximum likelihood, and `df`
    is the method for their degrees of freedom.
    A folder, a pattern or a large file is streamed; with a Dask `client`, by its workers.

    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> round(fit.coef["Age"], 4), round(fit.glance()["r_squared"], 4)
    (1.3146, 0.6872)

    :section: Fit a model (1)
    :title: Linear regression
    :command: farr lm "sbp ~ treatment + age + sex" example:cohort
    :without: ratios
    """
    kind = read_vcov(vcov, cluster is not None, for_clusters="HC1")
    model_frame = model_frame_of(
        formula,
        data,
        mixed=True,
        designs=True,
        weights=weights,
        subset=subset,
        offset=offset,
        cluster=cluster,
        client=client,
    )
    numeric_outcome(model_frame, "Linear regression")
    require_variation(model_frame)
    solution = least_squares(model_frame.rows, model_frame.design, _outcome_less_offset)
    if model_frame.random:
        from farr.models.mixed.linear import linear_mixed_model

        mixed = linear_mixed_model(model_frame, solution, reml, df, kind)
        spec = Spec.of("lm", model_frame, reml=reml, df=df, vcov=vcov)
        return Fit.of(spec, mixed, mixed.notes(), kind)
    if not reml or df != "satterthwaite":
        raise FarrError(
            Option("reml"),
            " and ",
            Option("df"),
            " are for a model with a random term, such as (1 | id).",
        )
    model = LinearModel(model_frame, solution)
    return Fit.of(Spec.of("lm", model_frame, vcov=vcov), model, model.notes(), kind)


def _outcome_less_offset(frame: Frame) -> Array:
    return frame.outcomes[0] if frame.offset is None else frame.outcomes[0] - frame.offset


class LinearModel(MeanModel):
    residual_kinds = ("response", "pearson", "deviance", "working")
    family = Gaussian()
    info = ModelInfo(
        title="Linear regression",
        method="linear regression",
        kind="linear",
        distribution="least squares",
        outcome=Outcome.MEASUREMENT,
        measure=DIFFERENCE,
        link=Identity,
        is_least_squares=True,
        has_normal_errors=True,
    )

    def __init__(self, model_frame: ModelFrame, solution: Solution) -> None:
        self.model_frame, self.coef_index = model_frame, CoefficientIndex.plain(model_frame.design)
        self.basis = basis = solution.basis
        self.effects, self.residual_squares = solution.effects, solution.residual_squares
        self.coefficients = Coefficients(
            solution.coefficients, solution.root, basis.kept, basis.null_space, basis.typical
        )

    @property
    def dispersion(self) -> float:
        return self.residual_squares / self.df_residual if self.df_residual else math.nan

    @property
    def model_squares(self) -> float:
        effects = self.effects[self.model_frame.design.intercept :]
        return float(effects @ effects)

    @property
    def is_exact_fit(self) -> bool:
        return self.residual_squares <= PERFECT_FIT * self.model_squares

    def statistics(self) -> dict[str, float]:
        used, rank, df = self.model_frame.rows.row_counts.used, len(self.effects), self.df_residual
        df_model, sigma = rank - self.model_frame.design.intercept, math.sqrt(self.dispersion)
        model, residual = np.float64(self.model_squares), np.float64(self.residual_squares)
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = residual / (model + residual)
            statistic = model / df_model / sigma**2 if df_model else np.nan
            figures = {
                "sigma": sigma,
                "r_squared": model / (model + residual),
                "adj_r_squared": 1 - unexplained * (df + df_model) / df if df else np.nan,
                "statistic": statistic,
                "p_value": f_tail(statistic, df_model, df),
                **information_criteria(self.log_lik(float(residual)), rank + 1, used),
                "deviance": residual,
                "null_deviance": model + residual,
            }
        counts = {"nobs": used, "df_model": df_model, "df_residual": df}
        return counts | {name: float(value) for name, value in figures.items()}

    def notes(self) -> list[Note]:
        notes = aliasing_notes(self.model_frame.design, self.basis)
        if not self.df_residual:
            text = (
                "There are as many coefficients as rows, so the fit is exact and has no standard "
                "errors or tests. Use fewer terms or more data."
            )
            notes.append(Note(text))
        elif self.is_exact_fit:
            text = (
                "The fit is essentially perfect, so its tests mean nothing. "
                "Check whether the outcome was computed from the predictors."
            )
            notes.append(Note(text))
        if not self.model_frame.design.intercept:
            text = (
                "With no intercept, R-squared and F compare the model with predicting 0, not the "
                "mean. They cannot be set beside those of a model that has one."
            )
            notes.append(Note(text, warns=False))
        return notes

    def summary_lines(self) -> list[str]:
        return [_OF_PROPORTIONS] if self._is_zero_or_one else []

    @cached_property
    def _is_zero_or_one(self) -> bool:
        return is_zero_or_one(self.model_frame)

    def r_call(self, inference: Inference, level: float) -> RCall:
        return RCall("lm")

    def row_scores(self, frame: Frame, linear: Floats) -> tuple[Floats, Array]:
        weights = weights_of(frame)
        return weights * (frame.outcomes[0] - linear), weights

    def repeated_rows(self, frame: Frame) -> RepeatedRows:
        return self.repeated_independent_rows(frame)

    def row_residuals(self, frame: Frame, linear: Floats, kind: str) -> Floats:
        raw: Floats = frame.outcomes[0] - linear
        is_weighted = kind in ("pearson", "deviance")
        return raw * np.sqrt(frame.weights) if is_weighted and frame.weights is not None else raw

    def log_lik(self, deviance: float) -> float:
        return self.family.log_lik(deviance, 0, self.model_frame.rows.row_counts)

    @property
    def likelihood_tests(self) -> LikelihoodTests:
        return self

    @cached_property
    def _triangle(self) -> Floats:
        return self.basis.triangle()

    def deviance_reductions(self, steps: Sequence[Floats]) -> list[float]:
        """No pass over the rows: with X = QR, a submodel regresses Q'y on R's columns."""
        stacked = np.column_stack([self._triangle @ np.hstack(steps), self.effects])
        effects = np.asarray(np.linalg.qr(stacked, mode="r"))[:, -1]
        ends = np.cumsum([step.shape[1] for step in steps])
        return [float(part @ part) for part in np.split(effects, ends)[1 : len(steps)]]

    def reduction_from(self, smaller: Model) -> float:
        return smaller.statistics()["deviance"] - self.residual_squares

    def profile_bounds(self, level: float) -> None:
        """Intervals from t are exact here."""

    def profile_statistics(self) -> None:
        """So are the t tests."""
