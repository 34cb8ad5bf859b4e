"""The form for an outcome and an exposure, and the model that Farr proposes for them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from farr.app.forms import Choices, Form, fields_of, place_in, values_of
from farr.app.routes import Shown, action, shown, view
from farr.app.screens.data import described_data, overview, with_reference
from farr.app.session import Session, Stopped
from farr.app.state import Change, Offer, asking
from farr.app.wording import value_in_words
from farr.core.errors import FarrError, listing
from farr.data.sources import Source, find_column
from farr.data.vocabulary import Vocabulary
from farr.formula.parser import parse_expression
from farr.formula.specials import is_surv
from farr.formula.syntax import Node, quoted
from farr.models.choice import choose_model
from farr.models.registry import named_models
from farr.operations import table
from farr.operations.parameters import Kind, Parameter
from farr.publish.report.analysis.terms import term_of
from farr.publish.report.questions import Call, Question

_MAIN = (
    Parameter("outcome", Kind.COLUMN, required=True),
    Parameter("time", Kind.COLUMN, "If it is an event over time."),
    Parameter(
        "exposure",
        Kind.COLUMN,
        "The treatment or risk factor.",
        required=True,
    ),
    Parameter("adjust", Kind.COLUMNS, "Confounders: what may affect both."),
)
_MORE_TERMS = Parameter("more_terms", Kind.LEVELS, "Such as ns(age, 3), or treatment:sex.")
_LABELS = {"by": "Subgroups", "reference": "Outcome's reference category"}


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


def question_form(session: Session, asked: Question, columns: Choices) -> dict[str, Any]:
    source = session.results.labelled(session.state)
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
    return {
        "main": main,
        "more": more,
        "subgroups": subgroups,
        "design": design and value_in_words(design),
    }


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
    values = values_of([*_main_parameters(session), _MORE_TERMS, *options], form)
    values.setdefault("exposure", None)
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
    change = asking(state, question, form)
    _ask_about_codes(session, change, question, [] if old is None else [old])
    return session.make(change)
