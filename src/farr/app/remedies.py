"""The buttons that answer a stop or a check, each from a structured remedy."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

from farr.app.state import Change, Offer, State
from farr.app.wording import option_in_words, reference_in_words
from farr.core.messages import Function, Message, Option, Placeholder, Refit, WithoutRows
from farr.data.files.missing_words import combined
from farr.data.sources import Source, StepCall
from farr.diagnostics.checks.finding import FunctionOfFit
from farr.formula.parser import parse_formula
from farr.formula.syntax import Node
from farr.models.fit import Fit
from farr.models.registry import named_models
from farr.operations import table
from farr.operations.calls import operation_of, parameters_of
from farr.operations.steps import sole_parameter
from farr.operations.study_keys import read_keys
from farr.publish.report.analysis.terms import term_of
from farr.publish.report.questions import Call, Question, Request, names_in

_OF_A_QUESTION = {field.name for field in fields(Question)}
_OF_THE_STUDY = {field.name for field in fields(Request)}


def offers_for(message: str, change: Change) -> list[Offer]:
    """The change that was stopped, with each remedy that the message proposes."""
    remedies = message.remedies if isinstance(message, Message) else []
    states = ((option, _with_option(change, option)) for option in remedies)
    return [Offer(option_in_words(o), change._replace(state=s)) for o, s in states if s]


def _with_option(change: Change, option: Option) -> State | None:
    """An option goes to the first of these that takes it. None if nothing does."""
    state, name, value = change.state, option.name, option.value
    if isinstance(value, Placeholder | WithoutRows):
        return None
    if name in read_keys():
        reading = state.plan.reading
        value = combined(reading.get(name), value) if option.adds else value
        return state.with_plan(reading=_set(reading, name, value))
    if change.question is not None:
        question = _question_with(state.questions[change.question], name, value)
        if question:
            return state.with_question(change.question, question)
    if change.step is None and name in _OF_THE_STUDY:
        return state.with_request(**{name: value})
    places = range(len(state.plan.steps))[::-1] if change.step is None else [change.step]
    for place in places:
        function, options = state.plan.steps[place]
        if not sole_parameter(function) and name in _names(table.described(function)):
            return state.with_step(place, StepCall(function, _set(options, name, value)), True)
    return None


def _set(options: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
    return {key: item for key, item in {**options, name: value}.items() if item is not None}


def _names(entry: table.Operation | None) -> set[str]:
    return {parameter.name for parameter in parameters_of(entry)} if entry else set()


def _question_with(question: Question | Call, name: str, value: Any) -> Question | Call | None:
    if isinstance(question, Question):
        return replace(question, **{name: value}) if name in _OF_A_QUESTION else None
    entry = operation_of(question.function)
    if name in _names(entry):
        return replace(question, options=_set(question.options, name, value))
    if entry.has_fit and name in {parameter.name for parameter in entry.fit_parameters}:
        return replace(question, fit=_set(question.fit, name, value))
    return None


def check_offers(
    remedy: Message, fit: Fit, state: State, place: int, source: Source
) -> Iterator[Offer]:
    """A remedy changes the question where it can, and otherwise adds a result beside it."""
    question, end = state.questions[place], len(state.questions)
    for part in (part for part in remedy.parts if isinstance(part, Refit | Function)):
        words = reference_in_words(part)
        changed: Question | Call | None = None
        if isinstance(part, Refit) and not _leaves_out_rows(part):
            if isinstance(question, Question):
                changed = _refitted_question(question, part, fit, source)
            elif question.function == fit.spec.model:
                changed = _call_for(part, fit, question)
        if changed:
            change = Change(
                state.with_question(place, changed), "Refitted.", f"ask?result={place}", place
            )
            yield Offer(f"Refit with {words}", change)
        elif call := _call_for(part, fit, question):
            change = Change(state.with_question(end, call), "Added.", f"ask?result={end}", end)
            yield Offer(f"Add an analysis with {words}", change)


def _leaves_out_rows(refit: Refit) -> bool:
    """That is a sensitivity analysis, and never replaces the main one."""
    return any(isinstance(option.value, WithoutRows) for option in refit.options)


def _terms(formula: str) -> dict[str, Node]:
    right = parse_formula(formula).right
    return {term.text: term for term in (right.children if "+" in right.operators else [right])}


def _refitted_question(
    question: Question, refit: Refit, fit: Fit, source: Source
) -> Question | None:
    changes = {option.name: option.value for option in refit.options}
    if model := refit.model or changes.pop("family", None):
        changes |= {"model": model, "order": None}
    if (model and model not in named_models()) or changes.keys() - _OF_A_QUESTION:
        return None
    if refit.formula:
        if question.models:
            return None
        old, new = _terms(fit.formula), _terms(refit.formula)
        added = [text for text in new if text not in old]
        if (exposure := next(iter(old))) not in new:
            columns = {name.value for name in old[exposure].names}
            same = [text for text in added if {n.value for n in new[text].names} == columns]
            if len(same) != 1:
                return None
            changes["exposure"] = added.pop(added.index(same[0]))
        adjust, dropped = names_in("adjust", question.adjust), old.keys() - new.keys()
        kept = [text for text in adjust if term_of(source, text, is_alone=False) not in dropped]
        changes["adjust"] = [*kept, *added] or None
        left = parse_formula(refit.formula).left
        if left and left.text != fit.outcome.text:
            changes["outcome"] = left.text
    return replace(question, **changes)


def _call_for(remedy: Refit | Function, fit: Fit, question: Question | Call) -> Call | None:
    """The fit's own model and options, as the remedy changes them."""
    spec, asked = fit.spec, {option.name: option.value for option in remedy.options}
    options = {**spec.options, **spec.row_options}
    call = partial(Call, before_design="before_design" in question.given)
    if isinstance(remedy, FunctionOfFit) and "without" not in question.given:
        settings = {"model": spec.model, **_offered(spec.model, options)}
        return call(function=remedy.name, formula=fit.formula, fit=settings, options=asked)
    if isinstance(remedy, Function):
        return None
    earlier = question.options if isinstance(question, Call) else {}
    if "without" in earlier:  # the fit's subset is then no expression
        options["subset"] = earlier.get("subset")
    asked |= {name: earlier[name] for name in ("level", "without") if name in earlier}
    if isinstance(rows := asked.get("subset"), WithoutRows):
        asked = {name: value for name, value in asked.items() if name != "subset"}
        asked["without"] = [*asked.get("without", ()), *rows.rows]
    if any(isinstance(value, Placeholder) for value in asked.values()):
        return None
    model = remedy.model or spec.model
    options = _offered(model, asked if remedy.model else options | asked)
    return call(function=model, formula=remedy.formula or fit.formula, options=options)


def _offered(model: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a study file takes for this model, less any that have their default."""
    entry = table.models()[model]
    defaults = {p.name: p.default for p in parameters_of(entry)}
    return {k: v for k, v in options.items() if k in defaults and v not in (None, defaults[k])}
