"""Opening data, an example or a study file; and undoing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

from farr.app.files import GivenFile
from farr.app.forms import Form
from farr.app.routes import action
from farr.app.session import Session, Stopped
from farr.app.state import Change, Offer, State
from farr.core.errors import check_choice
from farr.data.files.opening import format_of, located
from farr.data.reading import EXAMPLE_PREFIX
from farr.operations.predictions import NEW
from farr.operations.study import data_location
from farr.operations.study_keys import plan_in, within
from farr.operations.toml_text import read_toml
from farr.publish.report.analysis.studies import pairs_of
from farr.publish.report.questions import Call, Question
from farr.publish.report.study_file import AnalysisPlan

EXAMPLES = {
    "cohort": ("A cohort", "2,000 simulated patients, a blood pressure drug and their survival"),
    "visits": ("A trial with visits", "A simulated trial in 12 sites, with a row for each visit"),
    "survey": ("A survey", "5,000 simulated adults, with weights, strata and sampling units"),
    "bp_age": ("A small table", "The age and blood pressure of 20 people"),
    "screening": ("A million rows", "A simulated national health screening"),
}


@action
def undo(session: Session, form: Form) -> str:
    return session.undo()


@action
def redo(session: Session, form: Form) -> str:
    return session.redo()


@action
def accept(session: Session, form: Form) -> str:
    """One of the buttons that answer a stop or a check."""
    offers = {str(number): offer for number, offer in session.offers.items()}
    if (offer := offers.get(form.get("offer", ""))) is None:
        raise Stopped("That answer no longer applies. Reload the page.")
    return session.make(offer.change)


@action
def open_example(session: Session, form: Form) -> str:
    check_choice("The example", name := form.get("name", ""), EXAMPLES)
    return session.make(_new_study(GivenFile.at(EXAMPLE_PREFIX + name)))


def _new_study(file: GivenFile) -> Change:
    return Change(State(AnalysisPlan(file.name), file), f"Opened {file.name}.", "data")


def _is_study(name: str) -> bool:
    return name.lower().endswith(".toml")


def use_upload(session: Session, file: GivenFile, form: Form) -> str:
    state = session.state
    if then := form.get("for"):  # a second table, for the form of one operation
        others = {**state.other_files, file.name: file}
        return session.make(Change(replace(state, other_files=others), f"Added {file.name}.", then))
    if _is_study(file.name):
        with file.on_disk() as path:
            plan = _plan(path)
        return session.make(_reopened(plan, _at_hand(plan, state), state.other_files))
    if not state.has_work:
        return session.make(_new_study(file))
    is_awaited = state.file is None and _file_name(state.plan) in (file.name, "")
    plan = replace(
        state.plan, data=state.plan.data if is_awaited and state.plan.data else file.name
    )
    if not is_awaited:  # lines that were left out of one file may be patients in another
        plan = replace(plan, reading={k: v for k, v in plan.reading.items() if k != "skip"})
    same_study = Change(replace(state, plan=plan, file=file), f"Opened {file.name}.", "data")
    if is_awaited:
        return session.make(same_study)
    raise Stopped(
        f"Is {file.name} for this study, with its steps and questions, or for a new one?",
        [Offer("Use it in this study", same_study), Offer("Start a new study", _new_study(file))],
    )


def _file_name(plan: AnalysisPlan) -> str:
    return PureWindowsPath(plan.data or "").name


def _at_hand(plan: AnalysisPlan, state: State) -> GivenFile | None:
    """An uploaded study can name any path, so its data must be an example or already open."""
    if plan.data and plan.data.startswith(EXAMPLE_PREFIX):
        return GivenFile.at(plan.data)
    return state.file if state.file and state.file.name == _file_name(plan) else None


def _reopened(
    plan: AnalysisPlan, file: GivenFile | None, others: Mapping[str, GivenFile]
) -> Change:
    has_results = plan.request.questions and (file or not plan.data)
    return Change(State(plan, file, others), "Opened the study.", "keep" if has_results else "data")


def _plan(path: Path) -> AnalysisPlan:
    """With one result for each question, which means the same wherever it is moved to."""
    with within(f"{path.name}: "):
        plan, _ = plan_in(read_toml(path), needs_question=False)
    questions: list[Question | Call] = []
    for question in plan.request.questions:
        design = plan.request.design
        questions += [question] if isinstance(question, Call) else pairs_of(question, design)
    request = replace(plan.request, questions=questions)
    if request.design == "trial" and request.associations:
        first = request.associations[0]
        arm = request.arm or str(first.exposure)
        control = next((q.control for q in request.associations if q.exposure == arm), None)
        questions = [
            replace(q, control=control)
            if isinstance(q, Question) and q.exposure == arm and q.control is None
            else q
            for q in questions
        ]
        request = replace(request, arm=arm, questions=questions)
    return replace(plan, request=request)


def open_path(session: Session, name: str) -> Callable[[], None]:
    """Checks what the command line named. The work of reading it is returned, to be done later."""
    path = located(name)
    if _is_study(name):
        plan = _plan(path)
        calls = (question for question in plan.request.questions if isinstance(question, Call))
        names = filter(None, [plan.data, *(call.options.get(NEW) for call in calls)])
        files = {name: GivenFile.at(data_location(name, path.resolve().parent)) for name in names}
        change = _reopened(plan, files.get(plan.data), files)
        session.saved = plan.text()
    elif name.startswith(EXAMPLE_PREFIX):
        change = _new_study(GivenFile.at(name))
    else:
        format_of(path)
        change = _new_study(GivenFile.at(path))
    return partial(_make_or_ask, session, change)


def _make_or_ask(session: Session, change: Change) -> None:
    try:
        session.make(change)
    except Stopped as stopped:
        session.stop = stopped.stop
