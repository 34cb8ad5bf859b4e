"""The search for any operation, and the form that is made from its parameters."""

import json
import re
from typing import Any

import numpy as np

from farr.app.forms import Choices, Field, Form, field_of, fields_of, values_of
from farr.app.formulas import pickers_of
from farr.app.routes import Shown, action, shown, view
from farr.app.screens.prepare import step_entries
from farr.app.session import Session
from farr.app.state import asking
from farr.core.errors import FarrError
from farr.operations import table
from farr.operations.calls import (
    SET_ASIDE,
    call_of,
    callable_operations,
    operation_of,
    parameters_of,
)
from farr.operations.counts import read_counts
from farr.operations.parameters import Kind, Parameter
from farr.operations.search import search
from farr.operations.table import Operation, Takes, TypedCounts
from farr.operations.typed_text import as_typed
from farr.publish.report.questions import Call

_FIT = "fit."  # before the names of the fields that choose a model
_TABLE = "A line for each row of the table, with spaces between its counts."
_COUNTS_HELP: dict[TypedCounts | None, str] = {
    TypedCounts.DIAGNOSTIC: "True and false positives on one line, then false and true negatives.",
    TypedCounts.EVENTS: "Each group's events on the first line, and its total on the second.",
    TypedCounts.COMPARED: (
        "A line for each group, the reference first. On each, those without the event, a space, "
        "and those with it."
    ),
}
_BEFORE_DESIGN = Parameter(
    "before_design", Kind.FLAG, "Use the data before it is imputed, weighted or matched.", False
)
_SOLVING = "Leave out one of the effect, the size and the power. Farr works that one out."
_SHOWN_FIRST = (
    "columns",
    "by",
    "paired",
    "family",
    "times",
    "kind",
    "thresholds",
    "weighting",
    "as_given",
)


@view
def operations(session: Session, query: Form) -> Shown:
    entries, has_data = list(callable_operations().values()), session.state.file is not None
    entries = [e for e in entries if has_data or e.takes is Takes.NOTHING or e.counts]
    if not (text := query.get("find", "").strip()):
        return shown("operations", sections=table.by_section(entries))
    entries = [entry for section in table.by_section(entries).values() for entry in section]
    found = search(text, [*entries, *(step_entries() if has_data else [])])
    return shown("operations", sections={"Matches": found} if found else {})


def call_form(session: Session, entry: Operation, call: Call, columns: Choices) -> dict[str, Any]:
    parameters = parameters_of(entry)
    others = [(name, name) for name in session.state.other_files]
    main, more = list[Field](), list[Field]()
    for place, parameter in enumerate(parameters):
        choices = others if parameter.kind is Kind.DATA else columns
        is_main = parameter.required or parameter.kind is Kind.DATA
        is_main = is_main or parameter.name in _SHOWN_FIRST or (place < 4 and not entry.has_formula)
        field = field_of(parameter, call.options.get(parameter.name), choices)
        (main if is_main else more).append(field)
    if any(step.function in SET_ASIDE for step in session.state.plan.steps):
        main.append(field_of(_BEFORE_DESIGN, call.before_design, ()))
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
    if form.get("before_design"):
        keys["before_design"] = True
    if fit := values_of(entry.fit_parameters, form, _FIT):
        keys["fit"] = fit
    return session.make(asking(session.state, call_of(keys), form))
