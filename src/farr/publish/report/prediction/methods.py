"""How a prediction model was made and judged, under TRIPOD's headings."""

from collections.abc import Iterator

from farr.core.errors import count, listing
from farr.data.origin import Derive
from farr.display.numbers import percent
from farr.effects.predictors import Predictor
from farr.publish.report.analysis.cut_points import cut_points
from farr.publish.report.code.preparation import AnalysedData, applied_steps
from farr.publish.report.document import Block, Heading, Prose
from farr.publish.report.methods import (
    form_of,
    interaction_sentences,
    missing_sentences,
    row_sentences,
    software_sentence,
)
from farr.publish.report.prediction.model import PredictionModel
from farr.publish.report.study_designs import design_methods
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.text.fits import missing_counts
from farr.publish.text.rounding import amount, rough, whole
from farr.publish.text.wording import capital, interval_in_words

_TO_ADD = (
    "To be added by the authors, since the data cannot say: the setting, the dates and who was "
    "eligible; how and when the outcome and predictors were measured, and whether blindly; how "
    "the predictors and the sample size were chosen; and the model's intended use."
)


def methods(model: PredictionModel) -> Iterator[Block]:
    sections = {
        "Outcome": _outcome,
        "Predictors": _predictors,
        "Sample size": _sample_size,
        "Missing data": _missing,
        "Model development": _development,
    }
    for heading, sentences in sections.items():
        yield Heading(heading)
        yield Prose(" ".join(sentences(model)))
        if sentences is _predictors:
            yield _predictor_table(model)
    yield Prose(_TO_ADD, "aside")


def source_sentences(model: PredictionModel) -> Iterator[str]:
    study = model.study
    yield (
        f"The model was developed in one data set, of {whole(model.fit.rows.used)} "
        f"{study.wording.words.rows}."
    )
    yield from row_sentences(study)
    yield from () if study.imputations else design_methods(study)


def _outcome(model: PredictionModel) -> Iterator[str]:
    unit = f", in {model.unit}" if model.unit and not model.is_risk else ""
    yield f"The model predicts {'the risk of ' * model.is_risk}{model.outcome}{unit}."
    if model.study.wording.is_logged:
        yield "Predictions and their errors are on that log scale."
    if model.fit.info.models_incidence:
        yield "The risk is the cumulative incidence, which allows for competing events."
    if model.fit.is_timed:
        yield "It was fitted to all of the follow-up, and censoring was taken as uninformative."


def _predictors(model: PredictionModel) -> Iterator[str]:
    wording, fit, data = model.study.wording, model.fit, AnalysedData.of_fit(model.fit)
    names = [wording.name(predictor) for predictor in model.predictors]
    yield f"The {'predictors were' if names[1:] else 'predictor was'} {listing(names, len(names))}."
    if strata := [wording.variable_name(variable) for variable in fit.recipe.strata]:
        yield f"The baseline hazard was stratified by {listing(strata)}."
    needed, definitions = {name for v in fit.recipe.predictors for name in v.columns}, list[str]()
    for applied in reversed(applied_steps(data) if data.is_prepared else []):
        if isinstance(applied.step, Derive) and applied.step.name in needed:
            needed |= set(applied.uses)
            name = wording.words.name(applied.step.name)
            definitions.insert(0, f"{capital(name)} was derived as {applied.in_words(data)}.")
    yield from definitions


def _predictor_row(model: PredictionModel, predictor: Predictor) -> Row:
    wording, unit = model.study.wording, model.study.wording.unit(predictor)
    if predictor.groups:
        first, *others = (
            interval_in_words(wording.value(predictor, level)) for level in predictor.levels
        )
        form, values = "groups", "; ".join([f"{first} (reference)", *others])
        is_column = predictor.variables[0].name in predictor.variables[0].columns
        if is_column and (found := cut_points(model.fit, predictor)):  # else the equation has them
            form += f", cut at {listing((rough(x, 7) for x in found.limits), len(found.limits))}"
    else:
        low, high = (rough(end) for end in predictor.observed.quantiles([0.01, 0.99]))
        form, values = form_of(predictor) or "", amount(f"{low} to {high}", unit)
    return Row([capital(wording.name(predictor)), form, values])


def _predictor_table(model: PredictionModel) -> JournalTable:
    has_numbers = not all(predictor.groups for predictor in model.predictors)
    return JournalTable(
        "The predictors, and how they entered the model",
        ["Predictor", "Form", "Values"],
        [_predictor_row(model, predictor) for predictor in model.predictors],
        footnotes=["A range is from the 1st to the 99th percentile."] * has_numbers,
    )


def _sample_size(model: PredictionModel) -> Iterator[str]:
    (size, noun), parameters = model.effective_size, model.parameters
    during = " in all of the follow-up" if model.fit.is_timed else ""
    yield (
        f"There were {whole(size)} {noun}{during} and {count(parameters, 'predictor parameter')}, "
        f"which is {rough(size / parameters)} {noun} per parameter."
    )
    if model.fit.is_timed and model.validation:
        cohort = model.validation.cohort
        assert cohort.rows.follow_up is not None
        yield (
            f"By the time of the prediction, {whole(cohort.events or 0)} had had the event, and "
            f"{whole(int(cohort.rows.follow_up.censored.sum()))} had been censored."
        )


def _missing(model: PredictionModel) -> Iterator[str]:
    study = model.study
    if study.imputations:
        yield from design_methods(study)
    if model.fit.rows.incomplete:
        yield f"There was no value for {missing_counts(study.wording)}."
        yield from missing_sentences(study)
    elif not study.imputations:
        yield f"None of the eligible {study.wording.words.rows} lacked a value."


def _development(model: PredictionModel) -> Iterator[str]:
    fit, validation = model.fit, model.validation
    yield f"The model was fitted by {fit.info.method}, with all of these predictors at once."
    yield from interaction_sentences(model.study.wording)
    yield from fit.info.details
    if not fit.info.is_penalised:
        yield "The coefficients were not shrunk."
    if validation and validation.optimism:
        optimism, cluster = validation.optimism, validation.cohort.cluster
        whole_units = (
            f" of whole clusters ({model.study.wording.words.name(cluster)})" if cluster else ""
        )
        yield (
            f"It was validated internally by Harrell's bootstrap. In each of "
            f"{whole(optimism.draws)} draws{whole_units}, the model was fitted again, with any "
            "knots and cut points learned anew, and was judged both on that draw and on the "
            "original data. The mean difference is the optimism, which was subtracted from the "
            f"apparent performance. The {percent(validation.level)} confidence intervals are "
            "Harrell's approximate ones."
        )
        if fit.is_timed:
            yield (
                "The area under the ROC curve and the Brier score were weighted by the inverse "
                "probability of remaining uncensored. Concordance and the calibration slope used "
                "follow-up up to the time of the prediction."
            )
    yield software_sentence()
