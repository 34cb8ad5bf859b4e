"""Each outcome and exposure of a request as a `Study`, with its further models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_DOWN, Context
from itertools import product
from typing import Any, get_args

from farr.core.errors import FarrError, check_choice, check_level, listing, quietly, suggestion
from farr.core.messages import Offers, Option
from farr.data.identifiers import has_id_name
from farr.data.reading import open_source
from farr.data.sources import Data, Source, find_column, no_column_error
from farr.data.study_design import ANY_STEP
from farr.data.vocabulary import DesignName
from farr.designs.survey import SurveySource
from farr.diagnostics.checks.independence import repeated_people
from farr.effects.group_counts import count_unit, own_cluster, person_codes
from farr.effects.predictors import find_predictor, plain_name, plain_text, predictors_of
from farr.formula.parser import parse_expression
from farr.formula.syntax import quoted
from farr.models.choice import choose_model
from farr.models.fit import Fit
from farr.models.frames.weights import WeightType
from farr.publish.privacy import refuse_identifiers, typed_in
from farr.publish.report.analysis.designs import fit_for_design, repeats, require_suitable
from farr.publish.report.analysis.subset_constants import with_subset_constants
from farr.publish.report.analysis.survival_study import SurvivalStudy
from farr.publish.report.analysis.terms import (
    is_same_term,
    offsets_in,
    term_of,
    visit_term,
    with_control_first,
    with_exposure,
)
from farr.publish.report.questions import Question, Request, names_in
from farr.publish.report.study import Study
from farr.publish.text.designs.exclusions import condition_in_words
from farr.publish.text.explain import labelled
from farr.publish.text.wording import Wording

MOST_ANALYSES = 50
OF_MODEL = (
    "event",
    "censored",
    "order",
    "reference",
    "firth",
    "weights",
    "subset",
    "offset",
    "vcov",
    "cluster",
)
_VARIABLE = ("outcome", "exposure", "adjust", "model", "control", *OF_MODEL)


def questions_of(request: Request) -> list[Question]:
    """Those about an outcome. It stops if an option of the whole request is wrong."""
    check_level(request.level)
    check_choice("independent", request.independent, (True, False))
    if request.design is not None:
        check_choice("design", request.design, get_args(DesignName))
    if request.arm is not None and request.design != "trial":
        raise FarrError(Option("arm"), " is for ", Option("design", "trial"), ".")
    if not (questions := request.associations):
        raise FarrError("A report needs a question: an outcome and an exposure.")
    return questions


def studies_of(data: Data | Fit, request: Request) -> list[Study]:
    """The first is the primary analysis. Unless a trial names its `arm`, that one's exposure is."""
    questions = questions_of(request)
    if isinstance(data, Fit):
        request = with_columns(request, data.data)
        fit = labelled(data, request.labels, units=request.units, per=request.per)
        groups = [list(_of_fit(fit, question, request)) for question in questions]
    else:
        source = open_source(data, honours=ANY_STEP)
        source = labelled(source, request.labels, units=request.units, per=request.per)
        request = with_columns(request, source)
        pairs = list(map(pairs_of, questions))
        if sum(map(len, pairs)) > MOST_ANALYSES:
            raise FarrError(f"A report holds up to {MOST_ANALYSES} analyses. Make several.")
        first = _primary([pair for each in pairs for pair in each], request.arm, source)
        groups = [[_of_question(source, pair, request, first) for pair in each] for each in pairs]
    for question, studies in zip(questions, groups, strict=True):
        if question.horizon is not None:
            _require_horizon(question.horizon, studies)
    primary, *others = (study for studies in groups for study in studies)
    return [replace(primary, companions=others), *others]


def with_columns(request: Request, source: Source) -> Request:
    """With the columns of people, visits and matched sets spelt as the data has them."""
    found: dict[str, Any] = {}
    for option in ("id", "visit", "matched"):
        if (name := getattr(request, option)) is not None:
            found[option] = isinstance(name, str) and find_column(name, source.names)
            if not found[option]:
                raise no_column_error(option, str(name), source.names)
    if request.visit and not request.id:
        people = Option("id", choices=list(filter(has_id_name, source.names)))
        raise FarrError("Say whose each visit is, with ", people, ".")
    if request.matched and request.design != "case_control":
        raise FarrError(
            Option("matched"),
            " is for ",
            Option("design", "case_control"),
            ". For people who were matched on their exposure, name the sets with ",
            Option("cluster"),
            ".",
        )
    return replace(request, **found)


def _primary(pairs: Sequence[Question], arm: str | None, source: Source) -> Question:
    """The question that says which exposure was randomised, and which group is its control."""
    if arm is None:
        return pairs[0]
    of_arm = [pair for pair in pairs if is_same_term(source, str(pair.exposure), arm)]
    if not (of_arm or find_column(arm, source.names)):
        raise no_column_error("arm", arm, source.names)
    return of_arm[0] if of_arm else Question(exposure=arm)


def pairs_of(question: Question, design: DesignName | None = None) -> list[Question]:
    """One question for each outcome and exposure. `control` is a group of the first exposure.

    A prediction's exposures are the predictors of one model, so they stay together.
    """
    outcomes, exposures = (
        list(dict.fromkeys([value] if isinstance(value, str) else names_in(name, value)))
        for name, value in (("outcome", question.outcome), ("exposure", question.exposure))
    )
    if design == "prediction":
        if not (outcomes and (exposures or question.adjust)):
            raise FarrError(
                "Name the outcome and the predictors, as in ",
                Option("outcome", "low", example=True),
                ", ",
                Option("exposure", ["age", "smoke"], example=True),
                ".",
            )
        return [replace(question, outcome=outcome) for outcome in outcomes]
    if not (outcomes and exposures):
        raise FarrError(
            "Name the outcome and the exposure, as in ",
            Option("outcome", "low", example=True),
            ", ",
            Option("exposure", "smoke", example=True),
            ".",
        )
    return [
        replace(question, outcome=y, exposure=x, control=question.control if i == 0 else None)
        for y, (i, x) in product(outcomes, enumerate(exposures))
    ]


def _of_fit(fit: Fit, question: Question, request: Request) -> Iterator[Study]:
    given = [name for name in question.given if name not in ("exposure", "by", "horizon")]
    if repeated := [
        *given,
        *(name for name in ("arm", "visit", "matched") if name in request.given),
    ]:
        raise FarrError(f"A finished fit already has its {repeated[0]}. Leave that out, or refit.")
    exposure = question.exposure
    exposures = [exposure] if isinstance(exposure, str) else names_in("exposure", exposure)
    for i, name in enumerate(exposures or [None]):
        is_arm = request.design == "trial" and i == 0
        yield study_of(fit, name, names_in("by", question.by), None, question, request, is_arm)


def _of_question(
    source: Source,
    question: Question,
    request: Request,
    primary: Question,
    is_variation: bool = False,
) -> Study:
    written, subset = str(question.exposure), question.subset
    refuse_identifiers([written, *names_in("by", question.by)], source, request.id)
    is_arm = request.design == "trial" and is_same_term(source, written, str(primary.exposure))
    control = primary.control if is_arm and question.control is None else question.control
    outcome, exposure = with_subset_constants(
        [term_of(source, str(question.outcome)), term_of(source, written)], source, subset
    )
    if is_arm or control is not None:
        exposure = with_control_first(source, exposure, control, is_arm)

    visit = request.visit and visit_term(source, request.visit)
    if request.visit == plain_text(exposure):
        raise FarrError(
            "The visit is the exposure here, so leave out ",
            Option("visit"),
            ".",
            Offers(Option("visit", None)),
        )

    def terms(adjust: Sequence[str]) -> list[str]:
        others = (
            with_exposure(term_of(source, t, is_alone=False), written, exposure) for t in adjust
        )
        held = with_subset_constants(list(others), source, subset)
        if request.visit is None:
            return [exposure, *held]
        same = (quoted(request.visit), f"factor({quoted(request.visit)})")
        at_each = [f"{exposure}:{visit}"] if is_arm else []
        return [exposure, str(visit), *(term for term in held if term not in same), *at_each]

    models = {name: terms(adjust) for name, adjust in _adjustments(question).items()}
    formulas = {name: f"{outcome} ~ {' + '.join(dict.fromkeys(t))}" for name, t in models.items()}
    *earlier, last = models
    offsets = offsets_in(models[last], question.offset, source)
    choice = choose_model(outcome, source, question.model, question.order is not None, offsets)
    options = {name: getattr(question, name) for name in OF_MODEL}
    if visit and choice.model == "cox":
        raise FarrError(
            "A time to an event has no visits. Leave out ",
            Option("visit"),
            ".",
            Offers(Option("visit", None)),
        )
    fit, reason, grouping = fit_for_design(
        choice, formulas[last], source, options, request, visit if is_arm else None
    )
    by = with_subset_constants(names_in("by", question.by), source, subset)
    study = study_of(fit, exposure, by, reason, question, request, is_arm)
    main = replace(question, adjust=_adjustments(question)[last], models=None, sensitivity=None)
    return replace(
        study,
        model_name=last,
        earlier_models={
            name: _earlier(study.fit, name, formulas[name] + grouping, last) for name in earlier
        },
        variations={
            name: _variation(source, name, changes, main, request, primary)
            for name, changes in _tables("sensitivity", question.sensitivity).items()
        },
        is_variation=is_variation,
    )


def _tables(option: str, value: object) -> Mapping[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(n, str) and n.strip() for n in value):
        example = (
            {"Model 1": ["age"]} if option == "models" else {"Adults": {"subset": "age >= 18"}}
        )
        raise FarrError(
            "Give each analysis a name, as in ", Option(option, example, example=True), "."
        )
    return value


def _adjustments(question: Question) -> dict[str, list[str]]:
    models = _tables("models", question.models)
    if models and question.adjust:
        raise FarrError(
            Option("models"), " lists each model's adjustment, so leave out ", Option("adjust"), "."
        )
    named = models or {"": question.adjust}
    return {name: names_in(name or "adjust", adjust) for name, adjust in named.items()}


def _earlier(fit: Fit, name: str, formula: str, last: str) -> Fit:
    earlier = fit.refit(formula)
    if earlier.rows.used != fit.rows.used:
        raise FarrError(
            f"{name} has a variable with missing values that {last} lacks, so the two cannot use "
            "the same rows. Put the model with the most adjustment last, or make this one a ",
            Option("sensitivity"),
            " analysis.",
        )
    if [v.name for v in earlier.recipe.offsets] != [v.name for v in fit.recipe.offsets]:
        raise FarrError("The models must have the same offset. Give it as ", Option("offset"), ".")
    return earlier


def _variation(
    source: Source, name: str, changes: object, main: Question, request: Request, primary: Question
) -> Study:
    """The main analysis with some options changed. A `subset` narrows the main one."""
    cause = f"The sensitivity analysis {name!r} cannot be made. "
    if not isinstance(changes, Mapping) or not changes:
        raise FarrError(cause, 'Say what it changes, as in {"subset": "age >= 18"}.')
    for option in (option for option in changes if option not in _VARIABLE):
        hint = suggestion(str(option), _VARIABLE, "options")
        raise FarrError(cause, f"It cannot change {option}. {hint}")
    changes = {"control": None, **changes} if "exposure" in changes else dict(changes)
    if changes.get("subset") is not None and main.subset is not None:
        if not (isinstance(main.subset, str) and isinstance(changes["subset"], str)):
            raise FarrError(cause, "To narrow a subset, write both as conditions.")
        changes["subset"] = f"({main.subset}) & ({changes['subset']})"
    try:
        varied, *more = pairs_of(replace(main, by=None, **changes))
        if more:
            raise FarrError("It takes one outcome and one exposure.")
        with quietly():  # its notes are in the supplement
            return _of_question(source, varied, request, primary, is_variation=True)
    except FarrError as error:
        raise FarrError(cause, error.message) from None


def study_of(
    fit: Fit,
    exposure: str | None,
    by: Sequence[str],
    reason: str | None,
    question: Question,
    request: Request,
    is_arm: bool,
) -> Study:
    design = "case_control" if fit.info.is_conditional else request.design
    words = replace(fit.vocabulary, design=design, randomised=is_arm, people=request.id)
    fit = replace(fit, vocabulary=words)
    labels = {**_condition_labels(fit), **words.names}
    fit = replace(fit, vocabulary=replace(words, names=labels, rows=_rows_noun(fit)))
    if not (predictors := predictors_of(fit)):
        raise FarrError("The model has no predictors, so there is no association to report.")
    predictor = predictors[0] if exposure is None else find_predictor(predictors, exposure)
    if is_arm and exposure is None and predictors[1:]:
        names = [p.name for p in predictors]
        raise FarrError(
            f"Say which of {listing(names, last='or')} was randomised, with ",
            Option("exposure", choices=names),
            ".",
        )
    require_suitable(fit, predictor, request.design, is_arm)
    if not request.independent:
        _require_independent_rows(fit, is_finished=reason is None)
    study = (SurvivalStudy if fit.is_timed else Study)(
        Wording.of(fit),
        predictor,
        exposure is not None,
        by,
        request.level,
        reason,
        request.independent,
        question.horizon,
    )
    with quietly():
        withheld = study.withheld_subgroup_names
    return replace(study, wording=Wording.of(labelled(fit, withheld))) if withheld else study


def _condition_labels(fit: Fit) -> dict[str, str]:
    """A variable such as `sbp >= 140` takes the labels of its columns, if they have any."""
    words, labels = fit.vocabulary, {}
    outcomes = () if fit.is_timed else fit.recipe.outcomes  # an event is named by its own value
    for variable in (*outcomes, *fit.recipe.predictors):
        text = plain_name(variable)
        if text in variable.columns or not words.names.keys() & set(variable.columns):
            continue
        is_value = "==" in (node := parse_expression(text)).operators and variable in outcomes
        if is_value and variable.columns[0] in words.levels:
            continue
        if not typed_in(fit, text) and (said := condition_in_words(node, words)) != text:
            labels[text] = said
    return labels


def _rows_noun(fit: Fit) -> str:
    is_grouped = not fit.is_timed and fit.recipe.outcomes[1:]
    if is_grouped or fit.weight_type in (WeightType.FREQUENCY, WeightType.TRIALS):
        return "records"
    if (id := fit.vocabulary.people) and fit.study_design and repeats(fit, id):
        return "observations"
    is_person = count_unit(fit) == "people" and not (own_cluster(fit) or person_codes(fit))
    return "participants" if is_person else "observations"


def _require_independent_rows(fit: Fit, is_finished: bool) -> None:
    if people := repeated_people(fit):
        option = "cluster" if is_finished else "id"
        raise FarrError(
            f"{people.column} shows that these {people.rows:,} rows are of {people.groups:,} "
            "people, and a person's rows are alike, so the intervals would be wrong. Allow for "
            "that with ",
            Option("psu" if isinstance(fit.study_design, SurveySource) else option, people.column),
            " or, if each row really is a different person, say so with ",
            Option("independent", True),
            ".",
        )


def _require_horizon(horizon: object, studies: Sequence[Study]) -> None:
    if (
        not isinstance(horizon, int | float)
        or isinstance(horizon, bool)
        or not 0 < horizon < math.inf
    ):
        raise FarrError(Option("horizon"), f" is a time above 0, not {horizon!r}.")
    with quietly():
        has_risks = any(study.gives_timed_risks for study in studies)
    if not has_risks:
        raise FarrError(
            Option("horizon"),
            " is for a time to an event, such as Surv(years, died), that happens once. With "
            "competing causes it needs a column of causes, and no study design, clusters or "
            "imputation. Leave it out.",
            Offers(Option("horizon", None)),
        )
    for study in (study for study in studies if isinstance(study, SurvivalStudy)):
        with quietly():
            curves = study.curves or study.incidence
        if curves and curves.at(float(horizon))["estimate"].null_count():
            steps = curves.tidy()
            groups = steps.partition_by(steps.columns[0]) if study.grouping else [steps]
            longest = min(group["time"][-1] for group in groups)
            raise FarrError(
                Option("horizon", horizon, example=True, choices=[_rounded_down(longest)]),
                f" is a time at which a group has nobody under follow-up. The shortest group's "
                f"follow-up ends at {longest:g}, in the unit of {curves.time}.",
            )


def _rounded_down(time: float) -> float:
    """To two significant digits."""
    return float(Context(2, ROUND_DOWN).create_decimal(repr(time)))
