"""What a study of a time to an event adds: follow-up, curves, risks and competing causes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from farr.core.errors import FarrError
from farr.data.study_design import WithoutDesign
from farr.descriptive.follow_up.cumulative_incidence import (
    CumulativeIncidence,
    cumulative_incidence,
)
from farr.descriptive.follow_up.kaplan_meier import KaplanMeier, kaplan_meier
from farr.descriptive.group_estimates import GroupEstimates
from farr.effects.associations import Effect, effect_of
from farr.effects.marginal import Marginal, marginal
from farr.effects.predictors import find_predictor, predictors_of
from farr.hypothesis.gray import gray_test
from farr.hypothesis.logrank import logrank_test
from farr.hypothesis.result import Test
from farr.models.fit import Fit
from farr.models.registry import model_function
from farr.publish.report.study import Study, T

FOLLOWED_SHARE = 0.2


def hazard_name(fit: Fit) -> str:
    """With competing causes."""
    return f"{'Subdistribution' if fit.info.models_incidence else 'Cause-specific'} hazard ratio"


class FollowUpTimes(NamedTuple):
    """As `KaplanMeier.follow_up` gives them."""

    everyone: pl.DataFrame
    groups: pl.DataFrame | None


class SurvivalStudy(Study):
    def _of_survival(
        self, what: str, function: Callable[..., T], by: str | None, **options: Any
    ) -> T | None:
        """`weights` among the options replace a design's."""
        fit, data = self.fit, self.observed
        outcome, event = fit.outcome.text, fit.event
        has_causes = fit.info.models_incidence or fit.spec.options.get("censored") is not None
        if has_causes and "censored" not in options:  # the function takes only two values
            times = ", ".join(time.name for time in fit.recipe.outcomes[:-1])
            outcome, event = f"Surv({times}, {self.event_condition})", "TRUE"
        formula = f"{outcome} ~ {by or 1}"
        weights = fit.spec.row_options.get("weights")
        shared = {"event": event, "subset": self.used, "weights": weights}

        def compute() -> T:
            variables = (*fit.recipe.outcomes, *(self.exposure.variables if by else ()))
            columns = [name for variable in variables for name in variable.columns]
            if self.is_imputed([*columns, *(self.treatment.columns if self.treatment else ())]):
                raise FarrError("It would differ between the imputed sets, and is not pooled.")
            source = WithoutDesign(data) if "weights" in options else data
            return function(formula, source, **shared | options)

        return self.attempt(what, compute)

    @cached_property
    def follow_up(self) -> FollowUpTimes | None:
        """Like other counts, these use only weights that count people."""
        if not self.gives_risks or self.is_variation:
            return None
        options: dict[str, Any] = {"weights": None} if self.fit.study_design else {}
        if self.is_weighted and (weights := self.fit.recipe.weights):
            options["weights"] = f"as.numeric(({weights.name}) > 0)"

        def times(by: str | None) -> pl.DataFrame | None:
            curves = self._of_survival("The follow-up", kaplan_meier, by, **options)
            return curves.follow_up() if curves else None

        if (everyone := times(None)) is None:
            return None
        return FollowUpTimes(everyone, times(self.grouping) if self.grouping else None)

    @cached_property
    def landmark(self) -> float:
        """The horizon, or else a round time that a good share of every group was followed to."""
        curves = self.curves or self.incidence
        assert curves is not None
        if self.horizon is not None:
            return float(self.horizon)
        steps = curves.tidy()
        is_followed = pl.col("n_risk") >= FOLLOWED_SHARE * pl.col("n_risk").max()
        groups = steps.partition_by(steps.columns[0]) if self.grouping else [steps]
        latest = min(group.filter(is_followed)["time"][-1] for group in groups)
        size = 10.0 ** math.floor(math.log10(latest or 1))
        return float(latest // size * size)

    @cached_property
    def risk_differences(self) -> pl.DataFrame | None:
        """Between a trial's arms at the landmark. Their intervals need independent rows."""
        if not (self.wording.words.randomised and self.curves) or self.fit.recipe.cluster:
            return None
        if self.fit.study_design:  # Greenwood's variances would ignore it
            return None
        return self.curves.risk_differences(self.landmark)

    @property
    def has_survival(self) -> bool:
        """Whether a Kaplan-Meier curve would estimate the share who are free of the event."""
        info = self.fit.info
        return not (info.has_competing_causes or info.has_recurrent_events)

    @property
    def gives_timed_risks(self) -> bool:
        return self.design == "prediction" or self.has_survival or bool(self.incidence)

    @cached_property
    def curves(self) -> KaplanMeier | None:
        if not self.has_survival or self.is_variation:
            return None
        return self._of_survival(
            "The survival curves", kaplan_meier, self.grouping, level=self.level
        )

    @cached_property
    def logrank(self) -> Test | None:
        """It takes rows to be independent and weights to be counts, so not with robust errors."""
        if not (self.has_survival and self.grouping) or self.fit.inference.variance:
            return None
        return self._of_survival("The log-rank test", logrank_test, self.grouping)

    @cached_property
    def adjusted_risks(self) -> Marginal | None:
        """By the landmark, in each of the exposure's groups."""
        values = list(self.standard_values.values())
        if not (self.curves and self.gives_risks and self.grouping and self.others and values):
            return None
        column = self.exposure.variables[0].columns[0]
        try:
            return marginal(self.fit, column, values=values, times=self.landmark, level=self.level)
        except FarrError:  # as with a study design, clusters or start times
            return None

    @cached_property
    def restricted_means(self) -> GroupEstimates | None:
        """To the landmark, if hazards are not proportional."""
        if not (self.curves and self.grouping and self.checks) or self.fit.recipe.cluster:
            return None
        if "proportional hazards" not in self.checks.concerns or self.imputations:
            return None
        try:
            return self.curves.restricted_mean(self.landmark)
        except FarrError:  # as with a study design or sampling weights
            return None

    @property
    def _causes(self) -> dict[str, Any]:
        censored = self.fit.spec.options.get("censored")
        if censored is None and self.fit.info.models_incidence:
            censored = 0  # fine_gray's default, which cox lacks
        return {"event": self.fit.event, "censored": censored, "subset": self.used}

    @cached_property
    def incidence(self) -> CumulativeIncidence | None:
        """Only if the status tells the competing causes from censoring, as `cause == 1` cannot."""
        fit, info = self.fit, self.fit.info
        if not info.has_competing_causes or info.has_recurrent_events or self.is_variation:
            return None
        if fit.study_design or self.imputations or fit.recipe.cluster:
            return None
        options = self._causes | {"level": self.level}
        what = "The cumulative incidence"
        curves = self._of_survival(what, cumulative_incidence, self.grouping, **options)
        return curves if curves and curves.competing.any() else None

    @property
    def _suits_gray(self) -> bool:
        """Gray's test and the Fine-Gray model take neither weights nor start times."""
        recipe = self.fit.recipe
        return bool(self.incidence) and not (recipe.weights or recipe.outcomes[2:])

    @cached_property
    def gray(self) -> Test | None:
        if not (self._suits_gray and self.grouping):
            return None
        formula = f"{self.fit.outcome.text} ~ {self.grouping}"
        return self.attempt("Gray's test", lambda: gray_test(formula, self.data, **self._causes))

    @cached_property
    def other_hazard(self) -> Effect | None:
        """From a Fine-Gray model of the same terms if the fit is Cox's, and the reverse."""
        if not self._suits_gray:
            return None
        fit = self.fit
        model = model_function("cox" if fit.info.models_incidence else "fine_gray")

        def effect() -> Effect:
            offset = fit.spec.row_options.get("offset")
            other = model(fit.formula, self.data, offset=offset, **self._causes)
            other = replace(other, vocabulary=self.wording.words)
            exposure = find_predictor(predictors_of(other), self.exposure_term)
            return effect_of(exposure, self.wording.words.per, self.level)

        return self.attempt("The second kind of hazard ratio", effect)

    @property
    def other_models(self) -> dict[str, Fit]:
        other = self.other_hazard
        return {other.predictor.fit.title: other.predictor.fit} if other else {}
