"""The Ask screen: a question about an outcome and an exposure, or any other operation."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np

from farr.app.forms import Choices, Field, Form, field_of, fields_of, place_in, values_of
from farr.app.formulas import pickers_of
from farr.app.routes import Shown, action, shown, view
from farr.app.screens.data import column_choices, described_data, overview, with_reference
from farr.app.screens.prepare import step_entries
from farr.app.session import Session, Stopped
from farr.app.state import Change, Offer
from farr.app.wording import value_in_words
from farr.core.errors import FarrError, listing
from farr.data.sources import Source, find_column
from farr.data.vocabulary import Vocabulary
from farr.formula.parser import parse_expression, parse_formula
from farr.formula.specials import is_surv
from farr.formula.syntax import Node, quoted
from farr.models.choice import choose_model
from farr.models.registry import named_models
from farr.operations import table
from farr.operations.calls import call_of, callable_operations, operation_of, parameters_of
from farr.operations.counts import read_counts
from farr.operations.parameters import Kind, Parameter
from farr.operations.search import search
from farr.operations.table import Operation, Takes, TypedCounts
from farr.operations.typed_text import as_typed
from farr.publish.report.analysis.terms import term_of
from farr.publish.report.questions import Call, Question

_FIT = "fit."  # before the names of the fields that choose a model
_MAIN = (
    Parameter("outcome", Kind.COLUMN, required=True),
    Parameter("time", Kind.COLUMN, "If it is an event over time."),
    Parameter(
        "exposure",
        Kind.COLUMN,
        "The treatment or risk factor that you are asking about.",
        required=True,
    ),
    Parameter("adjust", Kind.COLUMNS, "Confounders: what may affect both."),
)
_MORE_TERMS = Parameter("more_terms", Kind.LEVELS, "Such as ns(age, 3), or treatment:sex.")
_TABLE = "A line for each row of the table, with spaces between its counts."
_COUNTS_HELP: dict[TypedCounts | None, str] = {
    TypedCounts.DIAGNOSTIC: "True and false positives on one line, then false and true negatives.",
    TypedCounts.EVENTS: "Each group's events on the first line, and its total on the second.",
    TypedCounts.COMPARED: (
        "A line for each group, the reference first. On each, those without the event, a space, "
        "and those with it."
    ),
}
_LABELS = {"by": "Subgroups", "reference": "Outcome's reference category"}
_SOLVING = "Leave out one of the effect, the size and the power. Farr works that one out."
_SHOWN_FIRST = ("columns", "by", "paired", "times", "kind", "thresholds", "weighting", "as_given")


def _main_parameters(session: Session) -> list[Parameter]:
    """A prediction has predictors, and no exposure."""
    is_prediction = session.state.request.design == "prediction"
    return [p for p in _MAIN if not (is_prediction and p.name == "exposure")]


def _predictors(question: Question | Call) -> list[str]:
    given = (question.given.get(name) or [] for name in ("exposure", "adjust"))
    return [name for names in given for name in ([names] if isinstance(names, str) else names)]


def _question_options() -> list[Parameter]:
    own = {field.name for field in fields(Question)} - {parameter.name for parameter in _MAIN}
    models = Parameter("model", Kind.CHOICE, "By default, the one that suits the outcome.")
    replaced = {
        "model": models._replace(choices=tuple(named_models())),
        "by": Parameter("by", Kind.COLUMNS, "Estimate the association within each subgroup."),
    }
    offered = table.operations()["report"].parameters
    return [replaced.get(p.name, p) for p in offered if p.name in own]


@view
def ask(session: Session, query: Form) -> Shown:
    place = place_in(query, "result", session.state.questions)
    question = None if place is None else session.state.questions[place]
    name = question.function if isinstance(question, Call) else query.get("function")
    entry = callable_operations().get(name or "")
    shared: dict[str, Any] = {"place": place, "entry": entry, "is_browsing": "browse" in query}
    shared |= {"find": query.get("find", ""), "here": f"ask?{query}"}
    if entry is None and session.state.file is None:
        return shown("ask", **shared | {"is_browsing": True})
    columns = column_choices(session)
    if entry is not None:
        call = question if isinstance(question, Call) else Call(function=entry.name)
        return shown("ask", **shared, **_call_form(session, entry, call, columns))
    source = session.results.labelled(session.state)
    asked = question if isinstance(question, Question) else Question()
    values = {**asked.given, **_outcome_parts(asked, source)}
    is_prediction = session.state.request.design == "prediction"
    if is_prediction:
        values["adjust"] = _predictors(asked)
    main = fields_of(_main_parameters(session), values, columns)
    if is_prediction:
        main[-1] = main[-1]._replace(label="Predictors", help="")
    main[1] = main[1]._replace(label="Follow-up time", default="none")
    more = fields_of([_MORE_TERMS, *_question_options()], values, columns)
    more = [field._replace(label=_LABELS.get(field.name, field.label)) for field in more]
    design = session.state.request.design
    subgroups = [more.pop([field.name for field in more].index("by"))]
    return shown(
        "ask",
        **shared,
        main=main,
        more=more,
        subgroups=subgroups,
        design=design and value_in_words(design),
    )


def _outcome_parts(question: Question, source: Source) -> dict[str, str]:
    """Surv(time, status) fills two fields."""
    text = question.outcome
    if not isinstance(text, str) or find_column(text, source.names):
        return {}
    node = parse_expression(text)
    if not is_surv(node) or len(node.children) != 2:
        return {}

    def plain(part: Node) -> str:
        return part.value if part.kind == "name" else part.text

    return {"time": plain(node.children[0]), "outcome": plain(node.children[1])}


def _outcome(form: Form, source: Source) -> str:
    outcome, time = form.get("outcome", ""), form.get("time", "")
    parts = (quoted(text) if text in source.names else text for text in (time, outcome))
    return f"Surv({', '.join(parts)})" if time else outcome


@view
def proposal(session: Session, form: Form) -> Shown:
    state = session.state
    if not form.get("outcome"):
        return shown("proposal", choice=None)
    source = session.results.labelled(state)
    outcome = term_of(source, _outcome(form, source))
    plain = session.results.labelled(state, state.design_place)
    try:
        choice = choose_model(outcome, plain, form.get("model") or None, bool(form.get("order")))
    except FarrError:  # it is said, with its remedies, when the question is asked
        return shown("proposal", choice=None)
    request = state.request
    may_change = request.id or request.matched or request.design == "cross_sectional"
    return shown(
        "proposal", choice=choice, model=value_in_words(choice.model), may_change=may_change
    )


def _keep(session: Session, form: Form, question: Question | Call) -> str:
    state = session.state
    place = place_in(form, "result", state.questions)
    said = "Added to the document." if place is None else "Updated in the document."
    place = len(state.questions) if place is None else place
    change = Change(state.with_question(place, question), said, f"ask?result={place}", place)
    if isinstance(question, Question):
        _ask_about_codes(session, change, question, state.questions[place : place + 1])
    return session.make(change)


def _ask_about_codes(
    session: Session, change: Change, question: Question, replaced: Sequence[Question | Call]
) -> None:
    """Small whole numbers would get a slope, which is wrong if they stand for categories."""
    source, settled = described_data(session), [n for old in replaced for n in _predictors(old)]
    coded = {}
    for name in (name for name in _predictors(question) if name in source.names):
        has_labels = name in Vocabulary.of_source(source).levels  # which make it categories
        with suppress(FarrError):  # the fit will stop on it too, with its remedies
            if not (name in settled or has_labels) and overview(session, name).may_be_codes:
                coded[name] = overview(session, name)
    if not coded:
        return
    offers = []
    for names in dict.fromkeys([tuple(coded), *((name,) for name in coded)]):
        state = change.state
        for name in names:
            state = with_reference(state, name, coded[name].values[0])
        offers.append(Offer(f"Categories: {listing(names)}", change._replace(state=state)))
    held = "; ".join(f"{name} holds only {seen.summary}" for name, seen in coded.items())
    raise Stopped(
        f"{held}. Are these codes for categories, each to be compared with the first? Or are they "
        "amounts, to be given one slope?",
        [*offers, Offer("Amounts", change)],
    )


@action
def ask_question(session: Session, form: Form) -> str:
    state, options = session.state, _question_options()
    values = {"exposure": None} | values_of(
        [*_main_parameters(session), _MORE_TERMS, *options], form
    )
    if values["exposure"] == values["outcome"]:
        raise FarrError("The outcome and the exposure are the same column. Change one.")
    asked = {values["outcome"], values["exposure"], values.pop("time", None)}
    adjust = [*values.get("adjust", ()), *values.pop("more_terms", ())]
    values["adjust"] = [term for term in adjust if term not in asked] or None
    values["outcome"] = _outcome(form, session.results.labelled(state))
    # A study file can hold what has no field here, such as sensitivity analyses.
    place = place_in(form, "result", state.questions)
    old = None if place is None else state.questions[place]
    blank: dict[str, Any] = dict.fromkeys(parameter.name for parameter in options)
    question = replace(old if isinstance(old, Question) else Question(), **blank | values)
    return _keep(session, form, question)


@view
def operations(session: Session, query: Form) -> Shown:
    entries, has_data = list(callable_operations().values()), session.state.file is not None
    entries = [e for e in entries if has_data or e.takes is Takes.NOTHING or e.counts]
    if not (text := query.get("find", "").strip()):
        return shown("operations", sections=table.by_section(entries))
    found = search(text, [*entries, *(step_entries() if has_data else ())])
    return shown("operations", sections={"Matches": found} if found else {})


@view
def levels(session: Session, form: Form) -> Shown:
    """The values of the chosen columns, to suggest for an event or a reference."""
    names, known = [form.get("outcome"), form.get("exposure")], described_data(session).names
    with suppress(FarrError):
        sides = filter(None, parse_formula(form.get("formula", "")))
        names += [node.value for side in sides for node in side.names][:3]
    values = (value for name in names if name in known for value in overview(session, name).values)
    return shown("levels", values=dict.fromkeys(values))


def _call_form(session: Session, entry: Operation, call: Call, columns: Choices) -> dict[str, Any]:
    parameters = parameters_of(entry)
    others = [(name, name) for name in session.state.other_files]
    main, more = list[Field](), list[Field]()
    for place, parameter in enumerate(parameters):
        choices = others if parameter.kind is Kind.DATA else columns
        is_main = parameter.required or parameter.kind is Kind.DATA
        is_main = is_main or parameter.name in _SHOWN_FIRST or (place < 4 and not entry.has_formula)
        field = field_of(parameter, call.options.get(parameter.name), choices)
        (main if is_main else more).append(field)
    formulas = [call.formula] if isinstance(call.formula, str) else call.formula or ()
    has_pickers = entry.has_formula and columns
    return {
        "formula": pickers_of(entry, "\n".join(formulas), columns) if has_pickers else None,
        "takes_several": entry.takes is Takes.FITS,
        "takes_file": any(parameter.kind is Kind.DATA for parameter in parameters),
        "hint": _SOLVING if "power" in (parameter.name for parameter in parameters) else "",
        "main": main,
        "more": more,
        "fit": fields_of(entry.fit_parameters, call.fit, columns, _FIT),
        "counts": _counts_text(entry, call),
        "counts_help": _COUNTS_HELP.get(entry.counts, _TABLE),
    }


def _counts_text(entry: Operation, call: Call) -> str:
    counts = call.counts or []
    if entry.counts is not TypedCounts.EVENTS and len(counts) == 1 and np.ndim(counts[0]) == 2:
        counts = counts[0]  # a table, with a line for each row
    return "\n".join(
        json.dumps(row) if np.ndim(row) > 1 else as_typed(row).replace(",", " ") for row in counts
    )


@action
def ask_operation(session: Session, form: Form) -> str:
    entry = operation_of(form.get("function"))
    keys = {"function": entry.name, **values_of(parameters_of(entry), form)}
    if formulas := [line.strip() for line in form.get("formula", "").splitlines() if line.strip()]:
        keys["formula"] = formulas if formulas[1:] else formulas[0]
    elif lines := [line for line in form.get("counts", "").splitlines() if line.strip()]:
        rows = [",".join(re.split(r"[\s,;]+", line.strip())) for line in lines]
        keys["counts"] = read_counts(entry, rows)
    elif entry.has_formula and entry.takes is not Takes.DATA and "mean" not in keys:
        raise FarrError("Choose the columns" + (", or type the counts." if entry.counts else "."))
    if fit := values_of(entry.fit_parameters, form, _FIT):
        keys["fit"] = fit
    return _keep(session, form, call_of(keys))
