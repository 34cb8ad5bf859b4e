"""The Keep screen: the order of the results, and the files that the work is saved as."""

from contextlib import suppress
from pathlib import PurePath

from farr.app.forms import Form, place_in, values_of
from farr.app.routes import Download, Shown, action, shown, view
from farr.app.screens.result import answer_at
from farr.app.session import Session
from farr.app.state import Change
from farr.core.errors import FarrError, check_choice
from farr.data.reading import EXAMPLE_PREFIX
from farr.data.vocabulary import Vocabulary
from farr.effects.predictors import plain_text
from farr.formula.parser import parse_expression
from farr.formula.specials import is_surv
from farr.operations.calls import operation_of
from farr.operations.parameters import Kind, Parameter
from farr.operations.study import answered, needs_data
from farr.operations.typed_text import as_typed
from farr.publish.report.questions import Call, Question

_TITLE = Parameter("title", Kind.TEXT)


def _name(question: Question | Call, words: Vocabulary) -> str:
    """What is known without working it out."""
    if isinstance(question, Call):
        title = operation_of(question.function).title
        return f"{title}: {as_typed(question.formula)}" if question.formula else title
    outcome = as_typed(question.outcome)
    with suppress(FarrError):  # a column's name need not be an expression
        if is_surv(node := parse_expression(outcome)) and node.children:
            outcome = f"time to {words.name(plain_text(node.children[-1].text))}"
    by = words.name(as_typed(question.exposure or question.adjust))
    return f"{words.name(outcome)}, by {by}"


@view
def keep(session: Session, query: Form) -> Shown:
    state = session.state
    words = Vocabulary.of_source(session.results.labelled(state)) if state.file else Vocabulary()
    return shown("keep", names=[_name(question, words) for question in state.questions])


@view
def result_opening(session: Session, query: Form) -> Shown:
    opening = answer_at(session, query)[1].part("opening")
    return shown("part", blocks=opening[:1])


@action
def arrange(session: Session, form: Form) -> str:
    """Moves a result up or down, or removes it."""
    questions = list(session.state.questions)
    for move, step in (("up", -1), ("down", 1), ("remove", 0)):
        if (place := place_in(form, move, questions)) is not None:
            question, said, then = questions.pop(place), "Removed a result.", "keep"
            if step:
                questions.insert(place := min(max(place + step, 0), len(questions)), question)
                said, then = f"Moved it to place {place + 1}.", f"keep#{move}-{place}"
            return session.make(Change(session.state.with_request(questions=questions), said, then))
    raise FarrError("There is no such result. Reload the page.")


@action
def set_title(session: Session, form: Form) -> str:
    state = session.state.with_request(title=values_of([_TITLE], form).get("title"))
    return session.make(Change(state, "Changed the title.", "keep"))


@view
def download(session: Session, query: Form) -> Download:
    """The document is made as `farr run` makes it from the study file."""
    check_choice("The format", form := query.get("as", ""), ("docx", "html", "toml"))
    plan = session.state.plan
    name = f"{PurePath((plan.data or 'farr').removeprefix(EXAMPLE_PREFIX)).stem}-study.{form}"
    if form == "toml":
        session.saved = plan.text()
        return Download(name, session.saved.encode())
    if not plan.request.questions:
        raise FarrError("There are no results yet. First ask a question.")
    source = session.results.prepared(session.state).source if needs_data(plan) else None
    with session.state.on_disk():  # the R code depends on how R would read the file
        report = answered(source, plan.request, session.state.open_other)
    return Download(name, report.word() if form == "docx" else report.html().encode())
