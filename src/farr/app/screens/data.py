"""The Data screen: the columns, the rows, and what each column is called."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from farr.app.forms import Choices, Form, fields_of, place_in, values_of
from farr.app.remedies import offers_for
from farr.app.routes import Shown, action, shown, view
from farr.app.screens.opening import EXAMPLES
from farr.app.session import Session, Stop
from farr.app.state import Change, State
from farr.core.errors import FarrError
from farr.core.messages import python_literal
from farr.data.files.missing_words import EVERY_COLUMN, MissingWords
from farr.data.memory import as_label
from farr.data.sources import Source, StepCall, folded
from farr.data.table import as_series
from farr.data.vocabulary import Vocabulary
from farr.descriptive.overview import ColumnOverview
from farr.formula.parser import parse_expression
from farr.formula.syntax import quoted
from farr.operations.parameters import Kind, Parameter

ROWS_SHOWN, COLUMNS_SHOWN = 50, 40
_LONGEST_CELL = 200
_READING = (
    Parameter("sheet", Kind.INTEGER_OR_CHOICE, "A workbook's sheet, by name or counting from 1."),
    Parameter("skip", Kind.INTEGER, "The lines above the names of the columns."),
    Parameter("lines", Kind.INTEGERS, "Or else, by their numbers, such as a row of totals."),
    Parameter("sep", Kind.CHOICE, choices=(",", ";", "\t", "|")),
    Parameter("decimal", Kind.CHOICE, choices=(".", ",")),
    Parameter("dates", Kind.CHOICE, choices=("dmy", "mdy")),
    Parameter("encoding", Kind.TEXT, "Of a file that is not UTF-8, such as cp1252."),
)
_OF_A_COLUMN = (
    Parameter("label", Kind.TEXT, "Its name in sentences and tables."),
    Parameter("unit", Kind.TEXT, "Such as mmHg."),
    Parameter("per", Kind.NUMBER, "The step of a slope, such as 10 for each 10 years of age."),
    Parameter("na", Kind.LEVELS, "Codes that mean missing, such as 999, -9."),
)


class Column(NamedTuple):
    name: str
    heading: str  # its label and unit, if it has any
    overview: ColumnOverview | None
    stop: Stop | None  # what Farr asks before it can describe the column


def described_data(session: Session) -> Source:
    """The data before any design, which would weight or impute what the user wants to see."""
    return session.results.labelled(session.state, session.state.design_place)


def column_choices(session: Session) -> Choices:
    if session.state.file is None:
        return []
    source = session.results.labelled(session.state)
    labels = Vocabulary.of_source(source).names
    return [(name, f"{name} ({labels[name]})" if name in labels else name) for name in source.names]


def overview(session: Session, name: str) -> ColumnOverview:
    return session.results.overview(session.state, name)


@view
def data(session: Session, query: Form) -> Shown:
    state = session.state
    if state.file is None or "open" in query:
        return shown("open", examples=EXAMPLES, awaited=None if state.file else state.plan.data)
    source = described_data(session)
    if (name := query.get("column")) in source.names:
        return _editor(session, source, str(name))
    wanted = folded(query.get("find", ""))
    words = Vocabulary.of_source(source)
    found = [name for name in source.names if wanted in folded(f"{name} {words.name(name)}")]
    first = place_in(query, "from", found) or 0
    names, height = found[first : first + COLUMNS_SHOWN], len(source.load(source.names[:1])[0])
    top = place_in(query, "row", range(height)) or 0

    reading = {
        "lines" if name == "skip" and isinstance(value, list) else name: value
        for name, value in state.plan.reading.items()
    }

    def link(**changes: Any) -> str:
        return f"data?{urlencode({**query, **changes})}"

    return shown(
        "data",
        height=height,
        width=len(source.names),
        notes=session.results.prepared(state, 0).notes,
        query=query,
        link=link,
        names=names,
        across=(first, COLUMNS_SHOWN, len(found)),
        down=(top, ROWS_SHOWN, height),
        rows=_rows(source, names, top) if "row" in query else None,
        columns=[] if "row" in query else [_column(session, name, words) for name in names],
        reading=[] if state.file.is_example else fields_of(_READING, reading, ()),
    )


def _rows(source: Source, names: Sequence[str], top: int) -> list[tuple[str | None, ...]]:
    columns = zip(names, source.load(names), strict=True)
    parts = (as_series(name, column[top : top + ROWS_SHOWN]) for name, column in columns)
    cells = ([text and text[:_LONGEST_CELL] for text in map(as_label, part)] for part in parts)
    return list(zip(*cells, strict=True))


def _column(session: Session, name: str, words: Vocabulary) -> Column:
    heading = "" if words.heading(name) == name else words.heading(name)
    try:
        return Column(name, heading, overview(session, name), None)
    except FarrError as error:
        change = Change(session.state, f"Settled the values of {name}.", "data")
        return Column(name, heading, None, Stop(error.message, offers_for(error.message, change)))


def _editor(session: Session, source: Source, name: str) -> Shown:
    state, words = session.state, Vocabulary.of_source(source)
    column = _column(session, name, words)
    codes = dict(MissingWords.from_option(state.plan.reading.get("na")).by_column).get(name)
    values = {"label": words.names.get(name), "unit": words.units.get(name), "na": codes}
    is_number = column.overview is None or column.overview.kind == "number"
    is_read = name in session.results.prepared(state, 0).source.names
    offered = {"label": True, "unit": is_number, "per": is_number, "na": is_read}
    parameters = [parameter for parameter in _OF_A_COLUMN if offered[parameter.name]]
    return shown(
        "column",
        column=column,
        is_number=is_number,
        has_reference=any(_sets_reference(step, name) for step in state.plan.steps),
        fields=fields_of(parameters, {**values, "per": words.per.get(name)}, ()),
        value_labels=words.levels.get(name, {}),
    )


@action
def set_reading(session: Session, form: Form) -> str:
    values = values_of(_READING, form)
    if lines := values.pop("lines", None):
        if "skip" in values:
            raise FarrError("Give either the lines to skip or the lines to leave out, not both.")
        values["skip"] = lines
    codes = {k: v for k, v in session.state.plan.reading.items() if k in ("na", "real")}
    state = session.state.with_plan(reading=codes | values)
    return session.make(Change(state, "Read the file again.", "data"))


@action
def set_column(session: Session, form: Form) -> str:
    state, name = session.state, form.get("column", "")
    values, request = values_of(_OF_A_COLUMN, form), session.state.request
    pairs = zip(form.getlist("value"), form.getlist("value_label"), strict=False)
    label = [values.get("label"), {value: text for value, text in pairs if text.strip()}]
    label = [part for part in label if part]
    state = state.with_request(
        labels=_with(request.labels, name, label if label[1:] else next(iter(label), None)),
        units=_with(request.units, name, values.get("unit")),
        per=_with(request.per, name, values.get("per")),
    )
    words = MissingWords.from_option(state.plan.reading.get("na"))
    codes = {k: list(v) for k, v in [(EVERY_COLUMN, words.everywhere), *words.by_column] if v}
    if codes.get(name) != values.get("na"):
        na = _with(codes, name, values.get("na"))
        state = state.with_plan(reading=_with(state.plan.reading, "na", na) or {})
    if (reference := form.get("reference", "")) != form.get("old_reference", ""):
        state = with_reference(state, name, reference)
    return session.make(Change(state, f"Changed {name}.", "data"))


def _with(table: Mapping[str, Any] | None, key: str, value: Any) -> dict[str, Any] | None:
    """None is no value, and no table."""
    return {k: v for k, v in {**(table or {}), key: value}.items() if v is not None} or None


def _sets_reference(step: StepCall, name: str) -> bool:
    if step.function != "derive" or list(step.value) != [name]:
        return False
    node = parse_expression(step.value[name])
    inner = [part.text for part in node.children[:1]]
    return node.is_call("relevel") and inner == [f"factor({quoted(name)})"]


def with_reference(state: State, name: str, reference: str) -> State:
    """The column as categories with this one first: a step, in place of any earlier such step."""
    state = state.with_plan(steps=[s for s in state.plan.steps if not _sets_reference(s, name)])
    expression = f"relevel(factor({quoted(name)}), ref = {python_literal(reference)})"
    step = StepCall("derive", {name: expression})
    return state.with_step(state.design_place, step) if reference else state
