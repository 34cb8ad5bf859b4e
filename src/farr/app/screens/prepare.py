"""The Prepare screen: new columns, exclusions, the flow of participants, and the study's design."""

from itertools import pairwise
from typing import Any, NamedTuple

from farr.app.forms import Field, Form, fields_of, place_in, values_of
from farr.app.formulas import FormulaPickers, pickers_of
from farr.app.routes import Shown, action, shown, view
from farr.app.screens.data import column_choices, described_data, overview
from farr.app.session import Session
from farr.app.state import DESIGNS, Change
from farr.app.wording import label_of, value_in_words
from farr.core.errors import FarrError, check_choice, split_list
from farr.core.messages import python_literal
from farr.data.sources import StepCall, find_column
from farr.designs.flow import flow
from farr.formula.syntax import quoted
from farr.operations import table
from farr.operations.parameters import Kind, Parameter
from farr.operations.typed_text import READERS, as_typed, number

COMPARISONS = {
    ">=": "is at least",
    ">": "is above",
    "<=": "is at most",
    "<": "is below",
    "==": "is",
    "!=": "is not",
    "in": "is one of",
    "present": "is not missing",
    "missing": "is missing",
}
DERIVATIONS = {
    "condition": "Yes or no, by a condition",
    "cut": "Groups, at cut points",
    "quantiles": "Groups of equal size",
    "log": "A logarithm",
    "arithmetic": "A sum, difference, product or ratio",
    "expression": "An expression",
}
OPERATORS = {"-": "minus", "+": "plus", "*": "times", "/": "divided by"}
_RESHAPING = ("pivot_longer", "split_time")
_OFFERED = (*_RESHAPING, "survey", "impute", "propensity", "match")
_OF_THE_DESIGN = ("design", "arm", "id", "visit", "matched", "independent")


class StepForm(NamedTuple):
    entry: table.Operation
    formula: FormulaPickers | None
    fields: list[Field]
    is_stated: bool


class StepLine(NamedTuple):
    kind: str
    text: str


def _step_entry(name: str) -> table.Operation:
    entry = table.described(name)
    assert entry is not None
    if name == "pivot_longer":  # it takes the starts of names, and not the names
        stubs = entry.parameters[0]._replace(kind=Kind.LEVELS)
        return entry._replace(parameters=(stubs, *entry.parameters[1:]))
    return entry


def step_entries() -> list[table.Operation]:
    return list(map(_step_entry, _OFFERED))


def _design_parameters() -> list[Parameter]:
    parameters = {
        parameter.name: parameter for parameter in table.operations()["report"].parameters
    }
    return [parameters[name] for name in _OF_THE_DESIGN]


def _line(step: StepCall) -> StepLine:
    function, value = step
    if function == "derive":
        return StepLine("Column", "; ".join(f"{name} = {text}" for name, text in value.items()))
    if function == "keep":
        parts = [f"{k}: {v}" for k, v in value.items()] if isinstance(value, dict) else value
        return StepLine("Keep", parts if isinstance(parts, str) else "; ".join(parts))
    entry = table.described(function)
    options = value.items() if isinstance(value, dict) else [(function, value)]
    text = "; ".join(f"{label_of(name)}: {value_in_words(item)}" for name, item in options)
    return StepLine(entry.title if entry else label_of(function), text)


@view
def prepare(session: Session, query: Form) -> Shown:
    state = session.state
    if state.file is None:
        return shown("no_data")
    columns, stated = column_choices(session), dict(state.plan.steps)
    forms = {}
    for entry in step_entries():
        values = stated.get(entry.name, {}) if entry.name in DESIGNS else {}
        formula = pickers_of(entry, values.get("formula", ""), columns)
        forms[entry.name] = StepForm(
            entry,
            formula if entry.has_formula else None,
            fields_of(entry.parameters, values, columns),
            entry.name in DESIGNS and entry.name in stated,
        )
    return shown(
        "prepare",
        columns=columns,
        comparisons=list(COMPARISONS.items()),
        derivations=list(DERIVATIONS.items()),
        operators=list(OPERATORS.items()),
        design=fields_of(_design_parameters(), state.request.given, columns),
        reshaping=[form for name, form in forms.items() if name in _RESHAPING],
        designs=[form for name, form in forms.items() if name not in _RESHAPING],
        lines=list(map(_line, state.plan.steps)),
        notes=session.results.prepared(state).notes[
            len(session.results.prepared(state, 0).notes) :
        ],
        opened=query.get("open", ""),
    )


@view
def participants(session: Session, query: Form) -> Shown:
    """Imputation leaves nobody out, and would be slow to wait for."""
    state = session.state
    imputing = (i for i, step in enumerate(state.plan.steps) if step.function == "impute")
    source = session.results.labelled(state, next(imputing, None))
    return shown("flow", flow=flow(source, id=state.request.id))


@view
def values(session: Session, query: Form) -> Shown:
    """What the chosen column holds, as a hint beside a condition."""
    name = query.get("column", "")
    is_known = name in described_data(session).names
    seen = overview(session, name) if is_known else None
    return shown("values", overview=seen, form=query.get("form", ""))


def _chosen_column(session: Session, form: Form) -> str:
    if (name := form.get("column", "")) not in described_data(session).names:
        raise FarrError("Choose a column.")
    return name


def _filled(form: Form, name: str, what: str) -> str:
    if not (text := form.get(name, "").strip()):
        raise FarrError(f"Fill in {what}.")
    return text


def _condition(session: Session, form: Form) -> str:
    name = _chosen_column(session, form)
    check_choice("The comparison", comparison := form.get("comparison", ""), COMPARISONS)
    if comparison in ("present", "missing"):
        return f"{'!' * (comparison == 'present')}is.na({quoted(name)})"
    text, column = _filled(form, "value", "the value"), overview(session, name)

    def literal(value: str) -> str:
        if column.kind == "number":
            return as_typed(number(value))
        return value.upper() if column.is_logical else python_literal(value)

    if comparison == "in":  # %in% would take a missing value for "no"
        values = [text] if text in column.values else split_list(text)
        return " | ".join(f"{quoted(name)} == {literal(value)}" for value in values)
    return f"{quoted(name)} {comparison} {literal(text)}"


def _expression(session: Session, form: Form) -> str:
    check_choice("How it is made", how := form.get("how", ""), DERIVATIONS)
    if how == "expression":
        return _filled(form, "expression", "the expression")
    if how == "condition":
        return _condition(session, form)
    column = quoted(_chosen_column(session, form))
    if how == "cut":
        points = sorted(READERS[Kind.NUMBERS](_filled(form, "points", "the cut points")))
        edges = list(map(as_typed, points))
        between = [f"{low} to <{high}" for low, high in pairwise(edges)]
        labels = ", ".join(map(python_literal, [f"<{edges[0]}", *between, f"{edges[-1]}+"]))
        return f"cut({column}, c(-Inf, {', '.join(edges)}, Inf), c({labels}), right = FALSE)"
    if how == "quantiles":
        groups = READERS[Kind.INTEGER](_filled(form, "groups", "the number of groups"))
        return f"quantile_groups({column}, {groups})"
    if how == "log":
        return f"log({column})"
    check_choice("The operator", operator := form.get("operator", ""), OPERATORS)
    text = _filled(form, "operand", "the other column, or a number")
    other = find_column(text, described_data(session).names)
    return f"{column} {operator} {quoted(other) if other else as_typed(number(text))}"


def _add(session: Session, step: StepCall, said: str, opened: str) -> str:
    state = session.state
    place = state.design_place
    change = Change(state.with_step(place, step), said, f"prepare?open={opened}", step=place)
    return session.make(change)


@action
def add_column(session: Session, form: Form) -> str:
    name = _filled(form, "name", "the new column's name")
    if form.get("how") != "expression" and find_column(name, described_data(session).names):
        raise FarrError(f"There is already a column {name}. Give the new one another name.")
    step = StepCall("derive", {name: _expression(session, form)})
    return _add(session, step, f"Made the column {name}.", "derive")


@action
def add_exclusion(session: Session, form: Form) -> str:
    is_typed = form.get("how") == "expression"
    condition = (
        _filled(form, "expression", "the condition") if is_typed else _condition(session, form)
    )
    reason = form.get("reason", "").strip()
    step = StepCall("keep", {reason: condition} if reason else condition)
    return _add(session, step, f"Kept the rows where {condition}.", "keep")


@action
def set_step(session: Session, form: Form) -> str:
    """A design replaces any earlier statement of it."""
    check_choice("The step", name := form.get("function", ""), _OFFERED)
    entry, state = _step_entry(name), session.state
    options: dict[str, Any] = values_of(entry.parameters, form)
    if entry.has_formula:
        formula = _filled(form, "formula", "the formula")
        options = {"formula": formula if entry.sides[1] else formula.partition("~")[0], **options}
    if name in _RESHAPING:
        return _add(session, StepCall(name, options), f"{entry.title}: done.", "")
    functions = [step.function for step in state.plan.steps]
    if is_stated := name in functions:
        place = functions.index(name)
        old, offered = state.plan.steps[place].value, {p.name for p in entry.parameters}
        options = {key: value for key, value in old.items() if key not in offered} | options
    else:  # a propensity score is estimated within each imputed set
        scores = (i for i, other in enumerate(functions) if other in ("propensity", "match"))
        place = next(scores, len(functions))
    state = state.with_step(place, StepCall(name, options), is_stated)
    return session.make(Change(state, f"{entry.title}: stated.", "prepare", step=place))


@action
def remove_step(session: Session, form: Form) -> str:
    """The labels of any column that it made go with it."""
    state, steps = session.state, session.state.plan.steps
    if (place := place_in(form, "step", steps)) is None:
        raise FarrError("There is no such step. Reload the page.")
    before = set(session.results.prepared(state).source.names)
    state = state.with_plan(steps=[*steps[:place], *steps[place + 1 :]])
    try:
        gone = before - set(session.results.prepared(state).source.names)
    except FarrError as error:
        raise FarrError(
            "A later step needs this one, so remove that first. ", error.message
        ) from None
    words = {name: getattr(state.request, name) or {} for name in ("labels", "units", "per")}
    kept = {name: {k: v for k, v in each.items() if k not in gone} for name, each in words.items()}
    state = state.with_request(**{name: each or None for name, each in kept.items()})
    return session.make(Change(state, "Removed a step.", "prepare"))


@action
def set_design(session: Session, form: Form) -> str:
    values = dict.fromkeys(_OF_THE_DESIGN) | values_of(_design_parameters(), form)
    values["independent"] = bool(values["independent"])
    if values["design"] == "trial" and not values["arm"]:
        raise FarrError("Choose the column of the randomised arms.")
    if values["visit"] and not values["id"]:
        raise FarrError("Choose the column that says whose each visit is.")
    state = session.state.with_request(**values)
    return session.make(Change(state, "Stated the design.", "prepare"))
