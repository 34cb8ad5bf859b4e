"""Everything that a report says, computed once, so that its methods tell what was really done."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from farr.core.errors import FarrError
from farr.core.messages import Option, python_literal
from farr.data.columns import is_missing
from farr.data.identifiers import has_id_name, is_text_identifier
from farr.data.sources import Source, find_column
from farr.data.study_design import Imputations, imputations_of
from farr.data.suspects import spelling
from farr.data.vocabulary import DesignName
from farr.descriptive.prevalence import Prevalence, prevalence
from farr.designs.balance import Balance, balance
from farr.designs.imputation.impute import ImputedSource
from farr.designs.imputation.sets import with_inner
from farr.designs.propensity import TreatmentDesign
from farr.designs.survey import SurveySource
from farr.diagnostics.check import Check, check
from farr.effects.associations import Effect, Trend, crude_effect, effect_of, trend_of
from farr.effects.covariate_patterns import as_text
from farr.effects.estimates import mean_measure
from farr.effects.marginal import Marginal, marginal
from farr.effects.predictors import Predictor, find_predictor, plain_text, predictors_of
from farr.effects.subgroups import Subgroups, subgroups
from farr.formula.binding import load_table
from farr.formula.parser import parse_expression
from farr.formula.variables import Variable
from farr.inference.measures import RISK, RISK_DIFFERENCE, RISK_RATIO
from farr.models.fit import Fit
from farr.models.frames.weights import WeightType
from farr.models.refit import FittedData
from farr.publish.privacy import identifies, in_words, naming_variables, typed_in
from farr.publish.text.wording import Wording, capital

T = TypeVar("T")

MOST_GROUPS = 8


class ProbabilityWords(NamedTuple):
    """What a report calls a probability of the outcome. Only a study's design makes it a risk."""

    noun: str
    joint: str  # between the noun and the outcome
    scope: str

    def of(self, outcome: str) -> str:
        return f"{self.noun} {self.joint} {outcome}{self.scope}"


_RISK = ProbabilityWords("risk", "of", "")
_PROBABILITIES: Mapping[DesignName | None, ProbabilityWords] = {
    "cohort": _RISK,
    "trial": _RISK,
    "cross_sectional": ProbabilityWords("prevalence", "of", ""),
}
_SAMPLE_SHARE = ProbabilityWords("share", "with", " in this sample")
_POPULATION_SHARE = ProbabilityWords("share", "with", " in the population")


@dataclass(frozen=True, eq=False)
class Study:
    wording: Wording
    exposure: Predictor
    is_named: bool  # whether the user said which predictor is the exposure
    by: Sequence[str]
    level: float
    reason: str | None  # for the choice of model
    independent: bool = False  # whether the user said that the rows are
    horizon: float | None = None
    # Models with less adjustment, on the same rows. They precede this one, which is `model_name`.
    earlier_models: Mapping[str, Fit] = field(default_factory=dict)
    model_name: str = ""
    variations: Mapping[str, "Study"] = field(default_factory=dict)  # the sensitivity analyses
    is_variation: bool = False  # then only the adjusted estimate is reported
    companions: Sequence["Study"] = ()  # of the primary analysis: the document's others
    omissions: list[str] = field(default_factory=list)

    @property
    def fit(self) -> Fit:
        return self.wording.fit

    @property
    def design(self) -> DesignName | None:
        return self.wording.words.design

    @property
    def probability(self) -> ProbabilityWords:
        return _PROBABILITIES.get(self.design, _POPULATION_SHARE if self.survey else _SAMPLE_SHARE)

    @property
    def survey(self) -> SurveySource | None:
        design = self.fit.study_design
        return design if isinstance(design, SurveySource) else None

    @property
    def treatment(self) -> TreatmentDesign | None:
        """The propensity weights or matching, if the data has either."""
        design = self.fit.study_design
        return design if isinstance(design, TreatmentDesign) else None

    @property
    def imputations(self) -> Imputations | None:
        return imputations_of(self.fit.imputed)

    @property
    def gives_risks(self) -> bool:
        return self.probability is _RISK

    @property
    def title(self) -> str:
        return capital(f"{self.exposure_name} and {self.wording.outcome}")

    @property
    def relation(self) -> str:
        """Such as "association of smoking with diabetes"."""
        return self.wording.relation(self.exposure_name, self.wording.outcome)

    def group_name(self, value: object) -> str:
        """One of the exposure's values, as "smoking = never"."""
        return f"{self.exposure_name} = {self.wording.value(self.exposure, as_text(value))}"

    @property
    def exposure_name(self) -> str:
        return self.wording.name(self.exposure)

    @property
    def exposure_term(self) -> str:
        """As the formula has it."""
        return self.exposure.variables[0].name

    @cached_property
    def others(self) -> list[Predictor]:
        return [s for s in predictors_of(self.fit) if s.variables != self.exposure.variables]

    @cached_property
    def listed_others(self) -> list[Predictor]:
        """The other predictors, less those that have a level for each person."""
        return [s for s in self.others if not any(identifies(self.fit, v) for v in s.variables)]

    @cached_property
    def listed_strata(self) -> list[Variable]:
        if self.fit.info.is_conditional:  # matched sets are identifiers, however few
            return []
        return [v for v in self.fit.recipe.strata if not identifies(self.fit, v)]

    @cached_property
    def listed_columns(self) -> set[str]:
        """The columns whose values the report may name."""
        predictors = (v for s in (self.exposure, *self.listed_others) for v in s.variables)
        variables = (*self.fit.recipe.outcomes, *predictors, *self.listed_strata)
        names = self.fit.spec.data.names
        by = [
            n.value for t in self.by if not find_column(t, names) for n in parse_expression(t).names
        ]
        grouping = (find_column(name, names) or name for name in (*self.by, *by))
        listed = (v for v in variables if not typed_in(self.fit, v.name))
        columns = {name for variable in listed for name in variable.columns}.union(grouping)
        return columns - {
            value.column
            for model in self.subgroup_fits.values()
            for variable in naming_variables(model)
            for value in typed_in(model, variable.name)
        }

    @cached_property
    def data(self) -> FittedData:
        return replace(self.fit.data, vocabulary=self.wording.words)

    @cached_property
    def observed(self) -> Source:
        """The data before imputing. Sets that were imputed elsewhere have only their first."""
        if (imputations := self.imputations) is None:
            return self.data
        is_own = isinstance(imputations, ImputedSource)
        inner = imputations.source if is_own else imputations.completed(0)
        return with_inner(self.data, imputations, inner)[-1]

    def is_imputed(self, columns: Iterable[str]) -> bool:
        """Whether any of these may differ between the imputed sets, in the rows used."""
        if not isinstance(self.imputations, ImputedSource):
            return self.imputations is not None
        names = list(columns)
        table = load_table(self.observed, dict(zip(names, names, strict=True)), {})
        return any(is_missing(table[name])[self.fit.row_index].any() for name in names)

    @cached_property
    def complete_case(self) -> "Study | None":
        """The same model of the data before imputing."""
        is_compared = not self.is_variation and self.design != "prediction"
        if not (is_compared and isinstance(self.imputations, ImputedSource)):
            return None

        def fitted() -> Study:
            fit = replace(self.fit.fitted_to(self.observed), vocabulary=self.wording.words)
            exposure = find_predictor(predictors_of(fit), self.exposure_term)
            per = self.wording.words.per
            effect_of(exposure, per, self.level)  # so that a failure is an omission
            wording = Wording.of(fit)
            return type(self)(wording, exposure, True, (), self.level, None, is_variation=True)

        return self.attempt("The complete-case analysis", fitted)

    @cached_property
    def balance(self) -> Balance | None:
        """Of the score's covariates and the outcome model's, without any identifier's levels."""
        if not (design := self.treatment):
            return None
        scored = design.fit.recipe.columns
        more = [p.column for p in self.listed_others if p.column and p.column not in scored]
        source = self.fit.model.model_frame.source
        found = self.attempt("The balance", lambda: balance(source, columns=more))
        if found is None:
            return None
        sizes, rows = Counter(c.variable for c in found.covariates), design.fit.rows.used
        shown = [
            c
            for c in found.covariates
            if not (
                has_id_name(c.variable) or is_text_identifier(c.variable, sizes[c.variable], rows)
            )
        ]
        return replace(found, covariates=shown, vocabulary=self.wording.words)

    @cached_property
    def used(self) -> Any:
        """The fit's rows, as a subset."""
        return self.fit.as_subset()

    @property
    def grouping(self) -> str | None:
        """The exposure as an expression, if it makes few enough groups to show side by side."""
        if self.design == "prediction" or not 2 <= len(self.exposure.groups) <= MOST_GROUPS:
            return None
        return self.exposure_term

    @property
    def unadjusted(self) -> str:
        """The word for an estimate with no other predictors, which weights may still adjust."""
        return "weighted" if self.is_weighted else "unadjusted"

    @property
    def is_weighted(self) -> bool:
        """Whether there are weights that do more than count people."""
        return self.fit.weight_type in (WeightType.FRACTIONAL, WeightType.PRECISION)

    def probability_of(self, outcome: str) -> str:
        """Such as "adjusted share with diabetes in this sample"."""
        kind = ("weighted " if self.is_weighted else "") + ("adjusted " if self.others else "")
        return kind + self.probability.of(outcome)

    def attempt(self, what: str, compute: Callable[[], T]) -> T | None:
        """A part that cannot be made is named in the report, and does not stop the rest."""
        try:
            return compute()
        except FarrError as error:
            self.omissions.append(f"{what} could not be made. {str(error).splitlines()[0]}")
            return None

    @cached_property
    def adjusted(self) -> Effect:
        return effect_of(self.exposure, self.wording.words.per, self.level)

    @cached_property
    def crude(self) -> Effect | None:
        per = self.wording.words.per
        if self.is_variation or not all(
            predictors_of(f)[1:] or f.recipe.strata for f in self.earlier_models.values()
        ):
            return None  # in the second case, a named model is the crude one
        crude = self.attempt("The crude estimate", lambda: crude_effect(self.adjusted, per))
        return None if crude is self.adjusted else crude

    @cached_property
    def earlier_effects(self) -> dict[str, Effect]:
        return {
            name: effect_of(
                find_predictor(predictors_of(fit), self.exposure_term),
                self.wording.words.per,
                self.level,
            )
            for name, fit in self.earlier_models.items()
        }

    @cached_property
    def trend(self) -> Trend | None:
        return None if self.is_variation else trend_of(self.adjusted)

    @cached_property
    def trends(self) -> dict[str, Trend]:
        """Of each model in the table of estimates, by its name."""
        if not self.trend:
            return {}
        others = {**({"Crude": self.crude} if self.crude else {}), **self.earlier_effects}
        found = {name: trend for name, effect in others.items() if (trend := trend_of(effect))}
        return found | {self.model_name or "Adjusted": self.trend}

    @property
    def other_models(self) -> dict[str, Fit]:
        """Other kinds of model with the same terms, by their titles."""
        return {}

    @property
    def fits(self) -> dict[str, Fit]:
        """Every model behind the report's figures, by a name for people."""
        return {
            self.model_name or "Main analysis": self.fit,
            **({"Crude": self.crude.predictor.fit} if self.crude else {}),
            **self.earlier_models,
            **self.other_models,
            **({"Complete cases": self.complete_case.fit} if self.complete_case else {}),
            **{f"Trend: {name}": trend.fit for name, trend in self.trends.items()},
            **{f"Subgroups {i}": fit for i, fit in enumerate(self.subgroup_fits.values(), 1)},
            **{f"Sensitivity: {name}": study.fit for name, study in self.variations.items()},
        }

    @cached_property
    def standard_values(self) -> dict[str, Any]:
        """Values of the exposure's column at which to standardise, under their names."""
        predictor, variable = self.exposure, self.exposure.variables[0]
        if len(variable.columns) > 1 or len(predictor.groups) > MOST_GROUPS:
            return {}
        if typed_in(self.fit, variable.name):
            return {}
        if predictor.column is None:
            return predictor.examples() if predictor.groups else {}
        values = predictor.groups or list(dict.fromkeys(predictor.low_middle_high))
        return {as_text(value): value for value in values}

    @cached_property
    def risks(self) -> Marginal | None:
        """A ratio or a difference in probits says nothing of how common the outcome is."""
        if self.design == "case_control" or self.is_variation:
            return None
        values = list(self.standard_values.values())
        measure, is_risk = self.fit.info.measure, mean_measure(self.fit) is RISK
        is_relative = is_risk and not self.fit.is_timed and measure is not RISK_DIFFERENCE
        if not (is_relative or measure is RISK_RATIO) or len(values) < 2:
            return None
        column = self.exposure.variables[0].columns[0]
        return self.attempt(
            f"The {self.probability.noun}s",
            lambda: marginal(self.fit, column, values=values, level=self.level),
        )

    @cached_property
    def prevalence(self) -> Prevalence | None:
        """In a survey's population, among those analysed."""
        fit = self.fit
        if not (self.survey and fit.event) or fit.is_timed or self.design == "case_control":
            return None
        if self.is_variation or self.imputations or fit.recipe.offsets:
            return None
        options: dict[str, Any] = {"event": fit.event, "subset": self.used, "level": self.level}
        return self.attempt(
            f"The overall {self.probability.noun}",
            lambda: prevalence(f"{fit.outcome.text} ~ 1", self.data, **options),
        )

    @cached_property
    def risk_ratios(self) -> Marginal | None:
        """Of the standardised risks, where the design gives risks and the model another measure."""
        if not (self.risks and self.gives_risks and self.fit.has_mean):
            return None
        if self.fit.info.measure is RISK_RATIO:
            return None
        column, values = self.risks.variable, list(self.standard_values.values())
        return marginal(self.fit, column, measure="ratio", values=values, level=self.level)

    @property
    def event_condition(self) -> str:
        """An expression for whether a row has the fit's event, however that is spelt."""
        event, outcomes = str(self.fit.event), self.fit.recipe.outcomes
        status = outcomes[-1 if self.fit.is_timed else 0]
        spellings = [level for level in status.levels or () if spelling(level) == spelling(event)]
        return f"({status.name}) %in% c({', '.join(map(python_literal, spellings)) or event})"

    @property
    def gives_timed_risks(self) -> bool:
        """Whether it has a use for a horizon."""
        return False

    @cached_property
    def subgroups(self) -> Subgroups | None:
        """These were asked for, so a failure is an error."""
        if not self.by:
            return None
        try:
            return subgroups(self.fit, self.exposure_term, list(self.by), level=self.level)
        except FarrError as error:
            raise FarrError(
                "The subgroups of ", Option("by"), " cannot be made. ", error.message
            ) from None

    @property
    def subgroup_fits(self) -> dict[str, Fit]:
        """The model with an interaction, for each of `by`."""
        models = self.subgroups.models.values() if self.subgroups else ()
        return dict(zip(dict.fromkeys(self.by), (model for model, _ in models), strict=False))

    @property
    def withheld_subgroup_names(self) -> dict[str, str]:
        """Labels for those of `by` that have an identifier typed into them."""
        return {
            plain_text(by): in_words(model, plain_text(by))
            for by, model in self.subgroup_fits.items()
            if by not in self.fit.spec.data.names and typed_in(model, by)
        }

    @cached_property
    def checks(self) -> Check | None:
        return self.attempt("The checks", lambda: check(self.fit))
