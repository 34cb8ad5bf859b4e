"""The model that a question gets under each design, and what a design rules out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from farr.core.errors import FarrError, listing, quietly
from farr.core.messages import Offers, Option
from farr.data.sources import Source
from farr.data.vocabulary import DesignName
from farr.designs.propensity import TreatmentDesign
from farr.diagnostics.checks.counts import is_overdispersed
from farr.diagnostics.checks.independence import has_sampling_units
from farr.effects.predictors import Predictor
from farr.formula.syntax import quoted
from farr.inference.measures import ODDS_RATIO, RISK_DIFFERENCE, RISK_RATIO
from farr.models.base.hazard_model import HazardModel
from farr.models.base.info import Outcome
from farr.models.choice import Choice, fit_chosen
from farr.models.fit import Fit
from farr.models.frames.copies import (
    check_copies,
    column_of,
    refuse_copied_outcome,
    varies_within_people,
)
from farr.models.frames.weights import WeightType
from farr.publish.report.analysis.identifiers import require_distinct_people
from farr.publish.report.questions import Request
from farr.publish.report.study import MOST_GROUPS

_AS_GEE: Mapping[str, dict[str, Any]] = {
    "logistic": {"family": "binomial"},
    "log_binomial": {"family": "binomial", "link": "log"},
    "poisson": {"family": "poisson"},
}


class Analysis(NamedTuple):
    fit: Fit
    reason: str  # for the choice of its model
    grouping: str = ""  # what was added to the formula for people or matched sets


def fit_for_design(
    choice: Choice,
    formula: str,
    source: Source,
    options: Mapping[str, Any],
    request: Request,
    arm_visits: str | None,
) -> Analysis:
    """Every model of a question is chosen here. `arm_visits` is a trial's visit, as a term."""
    options = dict(options)
    if request.matched:
        return _conditional(choice, formula, source, options, request.matched)
    may_change = not choice.is_asked and (
        choice.model == "poisson"
        or (choice.model == "logistic" and request.design == "cross_sectional")
    )
    id = request.id if options["cluster"] is None else None
    if not (may_change or id):
        return Analysis(fit_chosen(choice, formula, source, options), choice.reason)
    with quietly():  # a first fit, only to learn about the data
        first = fit_chosen(choice, formula, source, options)
    people = people_with_outcomes(first, id) if id and not has_sampling_units(first) else None
    has_repeats = people is not None and people["id"].n_unique() < len(people)
    if id and has_repeats and people is not None:
        _require_distinct_people(first, id, request)
        refuse_copies(first, id, people)
    has_entries = first.is_timed and first.recipe.outcomes[2:]
    if id and (has_repeats or (has_entries and not first.study_design)):
        options["cluster"] = id
    if may_change and choice.model == "poisson":
        has_errors = options["vcov"] or options["cluster"] is not None or first.study_design
        if not has_errors and is_overdispersed(first):
            options["vcov"] = "HC0"
            reason = "; its errors are robust, as the counts varied more than Poisson counts do"
            choice = choice._replace(reason=choice.reason + reason)
    elif may_change and not options["firth"]:
        # Robust errors need a row for each person, so grouped data gets a log-binomial model.
        is_grouped = first.event is None or first.weight_type is WeightType.FREQUENCY
        reason = "it gives prevalence ratios for an outcome with two values"
        choice = Choice("log_binomial" if is_grouped else "poisson", reason)
        options["event"] = first.event
    if not (id and has_repeats and people is not None):
        return Analysis(fit_chosen(choice, formula, source, options), choice.reason)
    # Weights, or an outcome that is the same in all of a person's rows, leave clustered errors.
    is_plain = not (first.recipe.weights or first.study_design or first.recipe.outcomes[1:])
    if is_plain and varies_within_people(people) and not (options["vcov"] or options["firth"]):
        if choice.model == "linear":
            return _mixed(choice, formula, source, options, id, arm_visits)
        if choice.model in _AS_GEE:
            reason = f"{choice.reason}, and people have several rows"
            gee = choice._replace(model="gee")
            return Analysis(
                fit_chosen(gee, formula, source, options | _AS_GEE[choice.model]), reason
            )
    reason = f"{choice.reason}; its errors allow for each person's several rows"
    return Analysis(fit_chosen(choice, formula, source, options), reason)


def _require_distinct_people(fit: Fit, id: str, request: Request) -> None:
    """The rows that share an identifier must be of one person."""
    is_arm = request.design == "trial" and request.arm is None
    arm = fit.recipe.predictors[0].columns if is_arm else {request.arm} & {*fit.data.names}
    rows = pl.Series(fit.model.model_frame.positions)
    require_distinct_people(fit.data, rows, id, request.visit, [str(name) for name in arm])


def refuse_copies(fit: Fit, id: str, people: pl.DataFrame) -> None:
    """`people` is as `people_with_outcomes` gives it."""
    if isinstance(fit.model, HazardModel):
        check_copies(fit.blocks, fit.model.status, fit.data, id)
    else:
        refuse_copied_outcome(fit.blocks, fit.data, id, people)


def repeats(fit: Fit, id: str) -> bool:
    return people_with_outcomes(fit, id)["id"].is_duplicated().any()


def people_with_outcomes(fit: Fit, id: str) -> pl.DataFrame:
    """The person and outcome of each row that the fit used, if it says whose it is."""
    ids = column_of(fit.data, id).alias("id")
    parts = fit.blocks.map(lambda f: pl.DataFrame({"row": f.positions, "y": f.outcomes[0]}))
    rows = pl.concat(parts, how="vertical_relaxed")
    return rows.select("y", ids.gather(rows["row"])).drop_nulls("id")


def _mixed(
    choice: Choice,
    formula: str,
    source: Source,
    options: Mapping[str, Any],
    id: str,
    arm_visits: str | None,
) -> Analysis:
    grouping, reason = f" + (1 | {quoted(id)})", "people have several rows"
    if arm_visits:
        grouping = f" + us({arm_visits} | {quoted(id)})"
        reason = "the arms are compared at each of a trial's visits"
    fit = fit_chosen(choice, formula + grouping, source, {**options, "cluster": None})
    return Analysis(fit, f"{choice.reason}, and {reason}", grouping)


def _conditional(
    choice: Choice, formula: str, source: Source, options: Mapping[str, Any], sets: str
) -> Analysis:
    if choice.model != "logistic":
        raise FarrError(
            Option("matched"),
            " needs logistic regression of an outcome with two values, which says who is a case.",
        )
    grouping = f" + strata({quoted(sets)})"
    fit = fit_chosen(choice, formula + grouping, source, options)
    return Analysis(fit, "cases were matched to controls", grouping)


def require_suitable(
    fit: Fit, exposure: Predictor, design: DesignName | None, is_arm: bool
) -> None:
    outcome, info = fit.outcome.text, fit.info
    if isinstance(balanced := fit.study_design, TreatmentDesign):
        treatment = balanced.fit.recipe.outcomes[0].columns
        if set(exposure.variables[0].columns) != set(treatment):
            raise FarrError(
                f"The data has {balanced.kind.value} to compare the groups of {listing(treatment)}"
                f", so that must be the exposure. For {exposure.name}, use the data as it was.",
            )
    if info.is_conditional and design not in (None, "case_control"):
        raise FarrError(
            "Conditional logistic regression compares cases with their matched controls. Use ",
            Option("design", "case_control"),
            ".",
        )
    if design == "case_control":
        if info.outcome not in (Outcome.PROPORTION, Outcome.UNORDERED, Outcome.ORDERED):
            others = {
                "cohort": True,
                "trial": _are_arms(exposure),
                "cross_sectional": not fit.is_timed,
            }
            raise FarrError(
                f"In a case-control study the outcome says who is a case, but {outcome} was "
                f"analysed by {info.method}. Name the column of case status, or another ",
                Option("design", choices=[name for name, suits in others.items() if suits]),
                ".",
                Offers(Option("model", "logistic", example=info.measure is not RISK_RATIO)),
            )
        if info.measure is not ODDS_RATIO:
            raise FarrError(
                "A case-control study sets its own share of cases, so it gives odds ratios and "
                f"not {info.measure.plural}. Use ",
                Option("model", "logistic"),
                ".",
            )
    if design == "cross_sectional" and (fit.is_timed or info.measure is RISK_DIFFERENCE):
        what = f"{outcome} is a time to an event" if fit.is_timed else "the model compares risks"
        raise FarrError(
            f"A cross-sectional study has no follow-up, but {what}. If people were followed, use ",
            Option("design", "cohort", choices=["trial"] if _are_arms(exposure) else []),
            ".",
        )
    if is_arm and not _are_arms(exposure):
        raise not_arms(exposure.name)


def _are_arms(exposure: Predictor) -> bool:
    return 2 <= len(exposure.groups) <= MOST_GROUPS


def not_arms(exposure: str) -> FarrError:
    return FarrError(
        f"A trial's exposure is the randomised arm, but {exposure} does not make from 2 to "
        f"{MOST_GROUPS} groups. Name the arm as the exposure or, for an association that was not "
        "randomised, use ",
        Option("design", "cohort"),
        ".",
    )
