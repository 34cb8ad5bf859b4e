"""The Ask screen, which shows one of two kinds of form beside its result."""

from contextlib import suppress
from typing import Any

from farr.app.forms import Form, place_in
from farr.app.routes import Shown, shown, view
from farr.app.screens.ask_operation import call_form
from farr.app.screens.ask_question import question_form
from farr.app.screens.data import column_choices, described_data, overview
from farr.app.session import Session
from farr.core.errors import FarrError
from farr.formula.parser import parse_formula
from farr.operations.calls import (
    callable_operations,
)
from farr.publish.report.questions import Call, Question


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
        return shown("ask", **shared, **call_form(session, entry, call, columns))
    asked = question if isinstance(question, Question) else Question()
    return shown("ask", **shared, **question_form(session, asked, columns))


@view
def levels(session: Session, form: Form) -> Shown:
    """The values of the chosen columns, to suggest for an event or a reference."""
    names, known = (
        [form.get("outcome", ""), form.get("exposure", "")],
        described_data(session).names,
    )
    with suppress(FarrError):
        sides = filter(None, parse_formula(form.get("formula", "")))
        names += [node.value for side in sides for node in side.names][:3]
    values = (value for name in names if name in known for value in overview(session, name).values)
    return shown("levels", values=dict.fromkeys(values))
