"""A request's prediction models, and all that a report computes of each."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from farr.core.errors import FarrError, listing, quietly
from farr.core.messages import Message, Offers, Option
from farr.data.reading import open_source
from farr.data.sources import Data, Source
from farr.data.study_design import ANY_STEP
from farr.designs.propensity import TreatmentDesign
from farr.diagnostics.checks.independence import has_sampling_units
from farr.diagnostics.grouped import random_effects_of
from farr.effects.group_counts import counts_weights
from farr.effects.predictors import Predictor, predictors_of
from farr.models.choice import choose_model, fit_chosen
from farr.models.fit import Fit
from farr.prediction.validation.decision_curve import DecisionCurve, decision_curve
from farr.prediction.validation.predictions import (
    PredictionTarget,
    Predicts,
    apparent_predictions,
    target_of,
)
from farr.prediction.validation.validate import Validation, validate
from farr.publish.privacy import identifies, in_words
from farr.publish.report.analysis.designs import people_with_outcomes, refuse_copies, repeats
from farr.publish.report.analysis.studies import (
    MOST_ANALYSES,
    OF_MODEL,
    pairs_of,
    questions_of,
    study_of,
    with_columns,
)
from farr.publish.report.analysis.subset_constants import with_subset_constants
from farr.publish.report.analysis.terms import offsets_in, term_of
from farr.publish.report.prediction.equation import Equation, equation_of
from farr.publish.report.questions import Question, Request, names_in
from farr.publish.report.study import Study
from farr.publish.text.explain import labelled
from farr.publish.text.prediction.validation import outcome_and_unit

_OF_COMPARISONS = ("by", "models", "sensitivity", "control", "visit", "matched")


@dataclass(frozen=True, eq=False)
class PredictionModel:
    """Its `study` accounts for the rows. That one's exposure is only the first predictor."""

    study: Study
    target: PredictionTarget
    equation: Equation

    @property
    def fit(self) -> Fit:
        return self.study.fit

    @property
    def predictors(self) -> list[Predictor]:
        return [self.study.exposure, *self.study.others]

    @property
    def is_risk(self) -> bool:
        return self.target.predicts is not Predicts.MEAN

    @property
    def outcome(self) -> str:
        """With any horizon."""
        return outcome_and_unit(self.study.wording, self.target.horizon)[0]

    @property
    def unit(self) -> str:
        return outcome_and_unit(self.study.wording, self.target.horizon)[1]

    @property
    def parameters(self) -> int:
        """Without the intercept."""
        return int(self.fit.equation.kept[self.fit.design.intercept :].sum())

    @property
    def effective_size(self) -> tuple[float, str]:
        """What limits the number of parameters, and its name."""
        return self.fit.model.effective_size() or (
            self.fit.rows.used,
            self.study.wording.words.rows,
        )

    @property
    def why_not_validated(self) -> str:
        """Why the bootstrap cannot judge it, if its data says so."""
        if self.study.imputations:
            return (
                "missing values were imputed with the help of the outcome, and the bootstrap "
                "cannot repeat that for people whose outcome is unknown"
            )
        if self.study.survey:
            return "the bootstrap cannot follow the survey's design"
        fit = self.fit
        if (
            self.is_risk
            and counts_weights(fit)
            and not fit.recipe.cluster
            and fit.rows.weight > fit.rows.used
        ):
            return "each record stands for several people, and the bootstrap must draw people"
        return ""

    @cached_property
    def validation(self) -> Validation | None:
        if self.why_not_validated:
            return None
        compute = partial(validate, self.fit, horizon=self.target.horizon, level=self.study.level)
        with quietly():  # its notes are among the limitations
            return self.study.attempt("The validation", compute)

    @cached_property
    def decisions(self) -> DecisionCurve | None:
        if not (self.validation and self.is_risk):
            return None
        with quietly():
            return decision_curve(self.fit, horizon=self.target.horizon)


def models_of(data: Data | Fit, request: Request) -> list[PredictionModel]:
    """One for each outcome of each question."""
    questions = questions_of(request)
    given = {*request.given, *(name for question in questions for name in question.given)}
    for name in (name for name in _OF_COMPARISONS if name in given):
        raise FarrError(
            Option(name),
            " is for comparing groups, and a prediction is one model. Leave it out.",
            Offers(Option(name, None)),
        )
    words: dict[str, Any] = {"units": request.units, "per": request.per}
    if isinstance(data, Fit):
        for name in (name for q in questions for name in q.given if name != "horizon"):
            raise FarrError(f"A finished fit already has its {name}. Leave that out, or refit.")
        fit, request = labelled(data, request.labels, **words), with_columns(request, data.data)
        return [_model(fit, None, question, request) for question in questions]
    source = labelled(open_source(data, honours=ANY_STEP), request.labels, **words)
    request = with_columns(request, source)
    questions = [each for question in questions for each in pairs_of(question, "prediction")]
    if len(questions) > MOST_ANALYSES:
        raise FarrError(f"A report holds up to {MOST_ANALYSES} analyses. Make several.")
    return [_model(*_fitted(source, q, request.id), q, request) for q in questions]


def _fitted(source: Source, question: Question, id: str | None) -> tuple[Fit, str]:
    """The fit, and the reason for its model. People with several rows are its clusters."""
    written = [*names_in("exposure", question.exposure), *names_in("adjust", question.adjust)]
    terms = [term_of(source, text, is_alone=False) for text in written]
    outcome, *terms = with_subset_constants(
        [term_of(source, str(question.outcome)), *terms], source, question.subset
    )
    offsets = offsets_in(terms, question.offset, source)
    choice = choose_model(outcome, source, question.model, question.order is not None, offsets)
    formula = f"{outcome} ~ {' + '.join(dict.fromkeys(terms))}"
    options = {name: getattr(question, name) for name in OF_MODEL}
    if id and options["cluster"] is None:
        with quietly():  # a first fit, only to learn about the data
            first = fit_chosen(choice, formula, source, options)
        people = None if has_sampling_units(first) else people_with_outcomes(first, id)
        if people is not None and people["id"].is_duplicated().any():
            refuse_copies(first, id, people)
            options["cluster"] = id
    return fit_chosen(choice, formula, source, options), choice.reason


def _model(fit: Fit, reason: str | None, question: Question, request: Request) -> PredictionModel:
    _require_equation(fit)
    target = target_of(fit, "report", question.horizon, pooled=True)
    study = study_of(fit, None, (), reason, question, request, is_arm=False)
    if request.id and not (fit.recipe.cluster or fit.study_design) and repeats(fit, request.id):
        raise FarrError(
            "People have several rows, which the bootstrap must draw together. Refit with ",
            Option("cluster", request.id),
            ".",
        )
    with quietly():
        if fit.is_timed:  # this stops if nobody is followed to the horizon
            apparent_predictions(fit.first_set, target)
        return PredictionModel(study, target, equation_of(fit, target))


def _require_equation(fit: Fit) -> None:
    """Stops unless a new person's prediction follows from the coefficients."""
    if isinstance(design := fit.study_design, TreatmentDesign):
        raise FarrError(
            f"The data has {design.kind.value} to compare treatments, so it no longer stands for "
            "the people whom a model would predict for. Use the data as it was."
        )
    if fit.info.categories:
        raise FarrError(
            "A prediction report is for a yes/no outcome, a time to an event or a measurement, "
            f"but {fit.outcome.text} has {len(fit.info.categories)} categories. Name one of them "
            "in a condition, as the outcome."
        )
    if random_effects_of(fit):
        raise FarrError(
            "A mixed model's predictions depend on each group's own effects, which no equation "
            "for new people can hold. Leave out the random terms, and name the groups with ",
            Option("cluster"),
            ".",
        )
    if not predictors_of(fit):
        raise FarrError("The model has no predictors, so it predicts the same for everyone.")
    variables = (*fit.recipe.predictors, *fit.recipe.strata, *fit.recipe.offsets)
    if not fit.info.is_conditional and (
        names := [in_words(fit, v.name) for v in variables if identifies(fit, v)]
    ):
        raise FarrError(
            f"The equation would have to list the values of {listing(names)}, which may identify "
            "people, and which new people may not share. Leave that out of the model."
        )
    if fit.coefficients.infinite:
        raise FarrError(
            "Some coefficients are infinite, because a predictor separates the outcomes, so there "
            "is no equation. Merge rare levels, or leave that predictor out.",
            "" if fit.is_timed else Message(" Or use ", Option("firth", True), "."),
        )
