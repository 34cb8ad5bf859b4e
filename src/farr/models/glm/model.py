"""A generalised linear model at its estimates."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from farr.display import numbers
from farr.engine.newton import inverse_root
from farr.engine.repeated_rows import RepeatedRows
from farr.formula.frame import Frame, counted, weighted_sum
from farr.inference.coefficients import Coefficients
from farr.inference.inference import Inference, WaldTest
from farr.models.base.families import NegativeBinomial, Poisson
from farr.models.base.info import ModelInfo, RCall
from farr.models.base.likelihood_model import LikelihoodModel
from farr.models.base.links import Inverse
from farr.models.base.mean_model import MeanModel
from farr.models.base.model import information_criteria
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.outcomes import Event
from farr.models.frames.weights import WeightType
from farr.models.glm.likelihood import GlmLikelihood
from farr.models.glm.separation import limiting_fit, maximum_or_separation
from farr.models.glm.theta import fit_theta

_R_CONTROL = "control = glm.control(1e-12, 200)"


class GeneralisedModel(MeanModel, LikelihoodModel):
    likelihood: GlmLikelihood

    def __init__(
        self,
        model_frame: ModelFrame,
        info: ModelInfo,
        likelihood: GlmLikelihood,
        estimates_theta: bool,
        event: Event | None,
    ) -> None:
        """If it `estimates_theta`, the likelihood is the Poisson one that theta starts from."""
        optimum, separation = maximum_or_separation(likelihood)
        # Under separation, the other coefficients tend to their fit to the rows that are left.
        limit, at_limit = limiting_fit(likelihood, separation, optimum)
        self.theta_error: float | None = None
        if estimates_theta:
            found = fit_theta(limit, at_limit)
            limit, at_limit, self.theta_error = found or (limit, at_limit, np.nan)
            likelihood = replace(likelihood, family=limit.family)
            optimum = likelihood.maximise_from(optimum.parameters) if separation else at_limit
        self.model_frame = replace(model_frame, rows=likelihood.rows.uncached())
        self.info, self.event, self.family = info, event, likelihood.family
        self.likelihood, self.basis = likelihood.on(self.model_frame.rows), likelihood.basis
        self.optimum, self.max_value = optimum, optimum.point.value
        self.coef_index = likelihood.coef_index
        self.coefficients = Coefficients(
            limit.basis.in_x(limit.axes @ at_limit.parameters),
            limit.basis.in_x(limit.axes @ inverse_root(limit.expected_information(at_limit))),
            self.basis.kept,
            self.basis.null_space,
            self.basis.typical,
            separation.infinite if separation else None,
        )
        self.on_boundary = limit.on_boundary(at_limit.parameters)
        self.separated = separation.separated if separation else 0

    def inference(self) -> Inference:
        inference = super().inference()
        if not self.on_boundary:
            return inference
        unknown = self.coefficients._replace(root=self.unscaled_root * np.nan)
        return replace(inference, coefficients=unknown)

    @property
    def _is_concave_everywhere(self) -> bool:
        is_restricted = self.likelihood.is_bounded or self.link is Inverse
        return not (is_restricted or self.link in self.family.not_concave)

    def repeated_rows(self, frame: Frame) -> RepeatedRows | None:
        is_plain = not self.info.is_penalised and self.theta_error is None
        if is_plain and self._is_concave_everywhere:
            return self.repeated_independent_rows(frame)
        return None

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate, as in R."""
        if not self.family.estimates_dispersion:
            return 1.0
        return self.sum_of_squares("pearson") / self.df_residual if self.df_residual else math.nan

    @cached_property
    def _saturated(self) -> float:
        return 0.0 if self.event and self.family.upper else self.likelihood.saturated()

    def log_lik(self, deviance: float) -> float:
        if self.family.quasi:
            return math.nan
        return self.family.log_lik(deviance, self._saturated, self.model_frame.rows.row_counts)

    def _null_deviance(self) -> float:
        rows, design, family = self.model_frame.rows, self.model_frame.design, self.family
        if design.intercept and rows.recipe.offsets:
            plain = replace(self.likelihood, rows=rows.cached(), firth=False)
            return -2 * plain.maximise(plain.directions(np.eye(len(design), 1))).point.value
        counts = rows.row_counts
        level = self.link.of(np.array([counts.outcome / counts.weight])) * design.intercept
        if self.event and not rows.recipe.offsets:  # there are only two kinds of row
            with np.errstate(all="ignore"):
                each = family.deviance(np.array([0.0, 1.0]), self.link(level.repeat(2)))
            return float(each @ [counts.weight - counts.outcome, counts.outcome])

        def summarise(frame: Frame) -> float:
            at = self.link(level if frame.offset is None else frame.offset)
            return weighted_sum(family.deviance(frame.outcomes[0], at), frame)

        return rows.total(summarise)

    def _against_null(self, deviance: float, null_deviance: float) -> float:
        """The likelihood-ratio statistic of the whole model, times the dispersion."""
        design = self.model_frame.design
        intercept = np.eye(len(design), int(design.intercept))
        if self.info.is_penalised:
            return 2 * (self.max_value - self.submodel_value(intercept))
        if self.theta_error is None:
            return null_deviance - deviance
        # The null model has a theta of its own.
        null = replace(self.likelihood, family=Poisson(), rows=self.model_frame.rows.cached())
        optimum = null.maximise(free := null.directions(intercept))
        null, optimum, _ = fit_theta(null, optimum, free) or (null, optimum, 0)
        return 2 * (self.log_lik(deviance) - (null.saturated() + optimum.point.value))

    @cached_property
    def _statistics(self) -> dict[str, float]:
        used, family = self.model_frame.rows.row_counts.used, self.family
        rank = self.coefficients.rank
        is_maximum = not (self.info.is_penalised or self.coefficients.infinite)
        deviance = max(0.0, -2 * self.max_value) if is_maximum else self.sum_of_squares("deviance")
        null_deviance, df_model = self._null_deviance(), rank - self.model_frame.design.intercept
        reduction = self._against_null(deviance, null_deviance)
        f = math.nan
        if df_model and math.isfinite(reduction):
            with np.errstate(all="ignore"):
                f = float(np.float64(max(reduction, 0)) / self.dispersion / df_model)
        test = WaldTest(f, df_model, self.df.value)
        parameters = rank + (family.has_scale or self.theta_error is not None)
        figures = {
            "nobs": used,
            "df_model": df_model,
            "df_residual": self.df_residual,
            "dispersion": self.dispersion,
            "statistic": test.statistic,
            "p_value": test.p_value,
            **information_criteria(self.log_lik(deviance), parameters, used),
            "deviance": deviance,
            "null_deviance": null_deviance,
        }
        if self.theta_error is not None:
            theta = family.theta if isinstance(family, NegativeBinomial) else math.inf
            figures |= {"theta": theta, "theta_std_error": self.theta_error}
        return figures

    def statistics(self) -> dict[str, float]:
        return dict(self._statistics)

    @property
    def pseudo_r_squared(self) -> float:
        if self.family.estimates_dispersion or self.info.is_penalised:
            return math.nan
        rise = self._statistics["statistic"] / 2
        return rise / (rise - self._statistics["log_lik"])

    @cached_property
    def _events(self) -> tuple[float, float]:
        """The events, and the people or trials. Weights that are not counts are left aside."""
        rows = self.model_frame.rows
        if self.weight_type is not WeightType.FRACTIONAL:
            return rows.row_counts.outcome, rows.row_counts.weight

        def unweighted(frame: Frame) -> tuple[float, float]:
            share, *trials = counted(frame).outcomes
            sizes = trials[0] if trials else np.ones(len(share))
            return float(np.dot(share, sizes)), float(sizes.sum())

        return rows.total(unweighted)

    def effective_size(self) -> tuple[float, str] | None:
        if self.family.lower is None:
            return None
        events, total = self._events
        if (self.family.upper or self.event) and total - events < events:
            return total - events, "non-events"
        return events, "events"

    def summary_lines(self) -> list[str]:
        lines, rows = [f"Family: {self.info.kind}"], self.model_frame.rows
        if self.family.upper or self.event:
            events = "{:.10g} of {:.10g}".format(*self._events)
            if self.weight_type is WeightType.FRACTIONAL:
                events += f"; {rows.row_counts.outcome / rows.row_counts.weight:.1%} when weighted"
            elif rows.recipe.weights:
                events += ", weighted"
            if self.event:
                what = (
                    f"{self.model_frame.outcome} = {self.event.level}, against {self.event.other}"
                )
            else:
                what = " against ".join(outcome.name for outcome in rows.recipe.outcomes)
            lines.append(f"Event: {what} ({events})")
        return lines

    def fit_lines(self) -> list[str]:
        figures = self._statistics
        df, df_null = figures["df_residual"], figures["df_residual"] + figures["df_model"]
        null, residual = numbers.aligned([figures["null_deviance"], figures["deviance"]], 5)
        width = max(len(null), len(residual))
        family = self.family if self.theta_error is None else NegativeBinomial()
        lines = [
            f"(Dispersion parameter for {family.full_name} family taken to be "
            f"{numbers.number(figures['dispersion'], 7)})",
            "",
            f"    Null deviance: {null:>{width}}  on {df_null}  degrees of freedom",
            f"Residual deviance: {residual:>{width}}  on {df}  degrees of freedom",
            f"AIC: {numbers.number(figures['aic'], 5)}",
        ]
        if self.theta_error is not None:
            theta, error = (numbers.number(figures[key], 4) for key in ("theta", "theta_std_error"))
            lines.append(f"Theta: {theta}  (Std. Err. {error})")
        return lines

    def r_call(self, inference: Inference, level: float) -> RCall:
        if self.info.is_penalised:
            return RCall("logistf::logistf", (f"alpha = {1 - level:.10g}",), takes_subset=False)
        if self.theta_error is not None:
            return RCall("MASS::glm.nb", (_R_CONTROL,))
        arguments = [f"family = {self.family.in_r(self.link)}", _R_CONTROL]
        # R's own first guess can fall outside what these links allow.
        if not self._is_concave_everywhere:
            arguments.append(
                f"start = c({', '.join(f'{b:.12g}' for b in self.coefficients.values)})"
            )
        # R would estimate a dispersion beside a theta that is known.
        is_known = isinstance(self.family, NegativeBinomial) and inference.is_model_based
        return RCall(
            "glm", tuple(arguments), covariance="vcov(model, dispersion = 1)" if is_known else None
        )
