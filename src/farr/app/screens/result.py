"""One result: its answer, tables, figures, checks and code."""

from typing import NamedTuple

from farr.app.forms import Form, place_in
from farr.app.remedies import check_offers
from farr.app.results import Answer
from farr.app.routes import Download, Shown, shown, view
from farr.app.session import Session
from farr.app.state import Change, Offer
from farr.core.errors import FarrError, check_choice
from farr.operations.calls import uses_data
from farr.operations.code import code_of
from farr.publish.plots.figure import FORMATS
from farr.publish.report.document import Code, Heading
from farr.publish.report.parts.of_result import ResultWriteUp
from farr.publish.report.questions import Call

_PARTS = {
    "participants": "Participants and Table 1",
    "methods": "Methods",
    "supplement": "More detail",
}


class Concern(NamedTuple):
    check: str
    text: str
    offers: list[Offer]


def answer_at(session: Session, query: Form) -> tuple[int, Answer]:
    """A result can stop working when the data is changed. Its remedies are then offered."""
    state = session.state
    if (place := place_in(query, "result", state.questions)) is None:
        raise FarrError("There is no such result. Reload the page.")
    try:
        return place, session.results.answer(state, place)
    except FarrError as error:
        change = Change(state, "Mended the result.", f"ask?result={place}", place)
        raise session.stopped(error, change) from None


@view
def result(session: Session, query: Form) -> Shown:
    place, answer = answer_at(session, query)
    blocks, checked = list(answer.part("results")), answer.write_up.check()
    if blocks and isinstance(blocks[0], Heading):  # the result's own title serves
        del blocks[0]
    concerns, state = [], session.state
    for finding in (f for f in (checked.findings if checked else ()) if f.concern):
        assert checked is not None
        source = session.results.labelled(state)
        offers = check_offers(finding.remedy, checked.fit, state, place, source)
        concerns.append(Concern(finding.check, finding.text, list(offers)))
    return shown(
        "result",
        place=place,
        answer=answer,
        blocks=blocks,
        checked=checked,
        concerns=concerns,
        notes=list(dict.fromkeys(answer.notes)),
        parts={name: _PARTS[name] for name in answer.write_up.parts},
    )


@view
def result_part(session: Session, query: Form) -> Shown:
    check_choice("The part", name := query.get("part", ""), _PARTS)
    return shown("part", blocks=answer_at(session, query)[1].part(name))


@view
def result_code(session: Session, query: Form) -> Shown:
    (place, answer), state = answer_at(session, query), session.state
    question, write_up = state.questions[place], answer.write_up
    plan = state.with_request(questions=[question]).plan
    with state.on_disk():
        if isinstance(question, Call) and isinstance(write_up, ResultWriteUp):
            source = session.results.prepared(state).source if uses_data(question) else None
            in_python, in_r = code_of(question, plan, source, write_up.result)
        else:
            in_python, in_r = write_up.code()
    command = session.command_line(plan)
    return shown(
        "part", blocks=[Code("Python", in_python), Code("Command", command), Code("R", in_r)]
    )


@view
def figure(session: Session, query: Form) -> Download:
    check_choice("The format", form := query.get("as", "png"), FORMATS)
    plots = {str(number): plot for number, plot in session.plots.items()}
    if (plot := plots.get(query.get("number", ""))) is None:
        raise FarrError("This figure is out of date. Reload the page.")
    return Download(
        f"figure.{form}", session.pictures.get((plot, form), lambda: plot.rendered(form))
    )
