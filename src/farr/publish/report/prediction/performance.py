"""How well a prediction model does, and the limitations that its figures show."""

import math
from collections.abc import Iterator
from typing import Any

from farr.core.errors import count, listing
from farr.descriptive.group_estimates import BOUNDED
from farr.prediction.validation.measures import MEASURES
from farr.prediction.validation.validate import FEW_EVENTS, Validation
from farr.publish.plots.figure import default_style
from farr.publish.plots.prediction.diagnosis import of_apparent_risks
from farr.publish.report.accounting import MUCH_MISSING
from farr.publish.report.document import Block, Heading, Items, Picture, Prose
from farr.publish.report.prediction.model import PredictionModel
from farr.publish.report.sections import figure
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.text.explain import explain
from farr.publish.text.rounding import (
    estimate_phrase,
    figures_of,
    fixed,
    interval_name,
    rough,
    whole,
)

FEW_PER_PARAMETER = 10
LOW_SLOPE = 0.9  # Riley and others (2019) plan for no more shrinkage than this
MUCH_CENSORED = 0.5
_IN_ANSWER = ("auc", "r_squared", "rmse", "calibration_slope")
# What bears on the predictions themselves, and not only on the coefficients' errors.
_OF_PREDICTIONS = {"linearity", "proportional hazards", "influence"}


def _measures(validation: Validation) -> dict[str, dict[str, Any]]:
    return {r["measure"]: r for r in validation.table.to_dicts() if math.isfinite(r["estimate"])}


def not_estimated(model: PredictionModel) -> str:
    cause = (
        f", because {model.why_not_validated}"
        if model.why_not_validated
        else " (see the supplement)"
    )
    return f"The model's performance was not estimated{cause}."


def answer(model: PredictionModel) -> str:
    fit, validation = model.fit, model.validation
    events = validation and validation.cohort.events
    text = (
        f"A model with {count(len(model.predictors), 'predictor')} of {model.outcome} was "
        f"developed in {whole(fit.rows.used)} {model.study.wording.words.rows}"
        f"{f' ({whole(events)} with the event)' if events else ''}."
    )
    if validation is None:
        return f"{text} {not_estimated(model)}"
    phrases = [
        f"the {MEASURES[name].phrase} was "
        + estimate_phrase(
            [row[key] for key in BOUNDED], validation.level, model.unit if name == "rmse" else ""
        )
        for name, row in _measures(validation).items()
        if name in _IN_ANSWER
    ]
    return f"{text} After correction for optimism, {listing(phrases)}." if phrases else text


def _table(model: PredictionModel, validation: Validation) -> JournalTable:
    rows = []
    for name, row in _measures(validation).items():
        corrected = figures_of(row["estimate"], row["conf_low"], row["conf_high"], False)
        places = corrected.decimals
        apparent, optimism = fixed(row["apparent"], places), fixed(row["optimism"], places)
        rows.append(Row([MEASURES[name].label, apparent, optimism, corrected.cell]))
    notes = [
        "Apparent figures are from the data that the model was fitted to. Corrected ones are what "
        "to expect for new people from the same population.",
        "A calibration slope of 1 is ideal; below 1, the predictions are too extreme.",
    ]
    if model.is_risk:
        notes.append("AUC is the area under the ROC curve. A lower Brier score is better.")
    return JournalTable(
        title=f"Performance of the model for {model.outcome}",
        headings=[
            "Measure",
            "Apparent",
            "Optimism",
            f"Corrected ({interval_name(validation.level)})",
        ],
        rows=rows,
        footnotes=notes,
        figures=validation.tidy(),
    )


def performance(model: PredictionModel) -> Iterator[Block]:
    study, validation = model.study, model.validation
    yield Heading("Model performance")
    if validation is None:
        yield Prose(f"{not_estimated(model)} It must be judged on new data before it is used.")
        return
    yield _table(model, validation)
    yield from figure(study, validation)
    if model.decisions:
        counts = validation.cohort.rows.by_risk
        with default_style():
            curve = of_apparent_risks(counts, model.outcome, model.fit.is_timed).with_fonts()
        yield Picture.of(curve)
        yield Prose(
            " ".join(explain(model.decisions).findings)
            + " Net benefit was not corrected for optimism, and a threshold should be chosen on "
            "clinical grounds."
        )
        yield from figure(study, model.decisions)


def limitations(model: PredictionModel) -> list[Block]:
    items = [(f"{lead}.", text, "") for lead, text in (*_of_data(model), *_of_figures(model))]
    always = [
        (
            "No external validation.",
            "The model has not been tried in another place or period, where it may do worse.",
            "",
        ),
        (
            "Choice of predictors.",
            "If the predictors or their forms were chosen by looking at these data, the model is "
            "more overfitted than any figure here shows.",
            "",
        ),
    ]
    return [Heading("Limitations"), Items([*items, *always])]


def concerns(model: PredictionModel) -> list[str]:
    return [lead.lower() for lead, _ in (*_of_data(model), *_of_figures(model))]


def _of_data(model: PredictionModel) -> Iterator[tuple[str, str]]:
    fit, (size, noun) = model.fit, model.effective_size
    if size < FEW_PER_PARAMETER * model.parameters:
        yield (
            "A small sample",
            f"With only {rough(size / model.parameters)} {noun} per parameter, the coefficients "
            "are unstable, and another sample could give quite different predictions.",
        )
    eligible = fit.rows.given - fit.rows.outside_subset
    if fit.rows.incomplete > MUCH_MISSING * eligible:
        yield (
            "Missing values",
            f"{100 * fit.rows.incomplete / eligible:.0f}% of those eligible were left out for "
            "missing values, and the model may not suit people like them.",
        )
    checks = model.study.checks
    if found := [name for name in (checks.concerns if checks else ()) if name in _OF_PREDICTIONS]:
        yield (
            "Doubtful assumptions",
            f"Checks raised a concern about {listing(found)} (see the supplement).",
        )


def _of_figures(model: PredictionModel) -> Iterator[tuple[str, str]]:
    if (validation := model.validation) is None:
        yield "Unknown performance", "Nothing here shows how well the model predicts."
        return
    measures, cohort = _measures(validation), validation.cohort
    if (slope := measures.get("calibration_slope")) and slope["estimate"] < LOW_SLOPE:
        shown = figures_of(slope["estimate"], slope["conf_low"], slope["conf_high"], False)
        yield (
            "Overfitting",
            f"The corrected calibration slope was {shown.estimate}, so predictions for new people "
            "will tend to be too extreme. The equation has not been adjusted for that.",
        )
    for name, chance in (("auc", 0.5), ("r_squared", 0)):
        if name in measures and measures[name]["conf_low"] <= chance:
            yield (
                "Weak discrimination",
                f"The interval for the {MEASURES[name].phrase} reaches {chance}, so there is no "
                "clear evidence that the model does better than one prediction for everyone.",
            )
    if (
        cohort.events is not None
        and (fewer := min(cohort.events, cohort.people - cohort.events)) < FEW_EVENTS
    ):
        side = "with" if fewer == cohort.events else "without"
        yield "Imprecise performance", f"The measures rest on only {whole(fewer)} {side} the event."
    if (follow_up := cohort.rows.follow_up) and follow_up.censored.mean() > MUCH_CENSORED:
        yield (
            "Short follow-up",
            f"{100 * follow_up.censored.mean():.0f}% were censored before the time of the "
            "prediction, so the risks rest heavily on those who were followed for longer.",
        )
    if validation.optimism and (failed := validation.optimism.failed):
        yield (
            "Failed draws",
            f"The model could not be fitted in {count(failed, 'bootstrap draw')}. Leaving those "
            "out can understate the optimism.",
        )
