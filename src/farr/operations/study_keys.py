"""A study file's keys, which are the parameters of Farr's functions, as an analysis plan."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from inspect import Parameter, signature
from typing import Any, get_type_hints

from farr.core.errors import FarrError, listing
from farr.core.messages import Function, Message, Offers, Option, Reference
from farr.data.files.missing_words import Na
from farr.data.reading import read
from farr.data.sources import StepCall
from farr.operations.calls import call_of
from farr.operations.parameters import Kind
from farr.operations.steps import data_parameter, sole_parameter, step_function, step_names
from farr.operations.table import operation
from farr.operations.toml_text import check_keys, check_type
from farr.publish.report.analysis.studies import pairs_of
from farr.publish.report.questions import Call, Question, Request, names_in
from farr.publish.report.reporting import report
from farr.publish.report.study_file import VERSION, AnalysisPlan, toml_literal

MOST_QUESTIONS = 50
MOST_STEPS = 200
_ADJUSTMENT = {"adjust", "models"}
_OF_A_QUESTION = [field.name for field in fields(Question)]


def plan_in(
    content: Mapping[str, Any], needs_question: bool = True
) -> tuple[AnalysisPlan, list[str]]:
    """The plan, and the place of each of its steps, for messages."""
    _check_version(content)
    _check_top_level(content)
    steps, request = _steps(content), _request(content, needs_question)
    calls = [call for _, call in steps]
    plan = AnalysisPlan(content.get("data"), content.get("read", {}), calls, request)
    return plan, [place for place, _ in steps]


@contextmanager
def within(place: str) -> Iterator[None]:
    """An error says where in the file it arose, and spells options as keys."""
    try:
        yield
    except FarrError as error:
        raise FarrError(place, as_keys(error.message), Offers(*error.message.remedies)) from None
    except RecursionError:
        raise FarrError(place, "Too many columns are derived one from another.") from None


def as_keys(text: str) -> str:
    return text.spelt(_as_key) if isinstance(text, Message) else text


def _as_key(reference: Reference) -> str:
    match reference:
        case Option(name, value):
            key = name if value is ... or value is None else f"{name} = {toml_literal(value)}"
            key += " under [read]" if name in read_keys() else ""
            return f"no {key}" if value is None else key
        case Function(name) if name in step_names():
            return f"[{name}]"
    return str(reference)


def _besides_data(function: Callable[..., Any]) -> dict[str, Parameter]:
    data = data_parameter(function)
    return {name: p for name, p in signature(function).parameters.items() if name != data}


def _keys(function: Callable[..., Any]) -> dict[str, Any]:
    """The type of each parameter but the data. In a file, a column is always named by text."""
    annotations, entry = get_type_hints(function), operation(function.__name__)
    keys = {name: annotations[name] for name in _besides_data(function)}
    for parameter in entry.parameters if entry else ():
        if parameter.kind in (Kind.COLUMN, Kind.CONDITION) and keys[parameter.name] is Any:
            keys[parameter.name] = str
    return {name: annotation for name, annotation in keys.items() if name != "client"}


def read_keys() -> dict[str, Any]:
    return {**_keys(read), "real": Na}


def _check_version(content: Mapping[str, Any]) -> None:
    if "version" not in content:
        raise FarrError(f"Make version = {VERSION} the first line, above every [table].")
    check_type("version", version := content["version"], int)
    if version > VERSION:
        raise FarrError(
            f"This has version = {version}, but this Farr reads versions up to {VERSION}. "
            "Upgrade Farr."
        )
    if version < 1:
        raise FarrError(f"There is no version {version}. Write version = {VERSION}.")


def _check_top_level(content: Mapping[str, Any]) -> None:
    for key in ("question", "step"):
        tables = content.get(key, [])
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise FarrError(f"Put each {key} under its own [[{key}]], with double brackets.")
    if misplaced := [key for key in content if key in read_keys()]:
        raise FarrError(f"{misplaced[0]} says how to read the data, so put it under [read].")
    if "output" in content:
        raise FarrError("A study file cannot name an output. Name it when you run the file.")
    tables = dict.fromkeys(["question", "step", *step_names()], Any)
    own = {"version": int, "data": str, "read": Mapping[str, Any]}
    check_keys(content, {**own, **tables, **_keys(report)})
    with within("In [read]: "):
        check_keys(content.get("read", {}), read_keys())


def _steps(content: Mapping[str, Any]) -> list[tuple[str, StepCall]]:
    """Each step, from the top of the file down, with its place for messages."""
    names = step_names()
    calls = [(f"In [{key}]: ", StepCall(key, content[key])) for key in content if key in names]
    if calls and "step" in content:
        name = calls[0][1].function
        raise FarrError(
            f"With both [{name}] and [[step]], the order of steps is unclear. In place of "
            f"[{name}], write [[step]] and then [step.{name}]."
        )
    for number, table in enumerate(content.get("step", ()), 1):
        with within(where := f"In step {number}: "):
            check_keys(table, dict.fromkeys(names, Any))
            if len(table) != 1:
                raise FarrError(f"A [[step]] holds exactly one of {listing(names, last='or')}.")
        calls.append((where, StepCall(*next(iter(table.items())))))
    size = 0
    for where, (name, value) in calls:
        function, sole = step_function(name), sole_parameter(name)
        with within(where):
            check_type(name, value, _keys(function)[sole] if sole else Mapping[str, Any])
            if not sole:
                check_keys(value, _keys(function))
                for key, parameter in _besides_data(function).items():
                    is_named = parameter.kind is not parameter.VAR_KEYWORD
                    if is_named and parameter.default is parameter.empty and key not in value:
                        raise FarrError(f"The key {key} is needed.")
        size += len(value) if sole and not isinstance(value, str) else 1
    if size > MOST_STEPS:
        raise FarrError(f"A study can have {MOST_STEPS} steps, columns and conditions, not {size}.")
    return [(where, call) for where, call in calls if call.value not in ({}, [])]


def _request(content: Mapping[str, Any], needs_question: bool) -> Request:
    keys = _keys(report)
    defaults = {key: value for key, value in content.items() if key in _OF_A_QUESTION}
    questions: list[Question | Call] = []
    design = content.get("design")
    size, tables = 0, content.get("question") or ([{}] if needs_question or defaults else [])
    for number, table in enumerate(tables, 1):
        with within(f"In question {number}: " if content.get("question") else ""):
            question = (
                call_of(table) if "function" in table else _question(table, defaults, keys, design)
            )
            size += 1 if isinstance(question, Call) else len(pairs_of(question, design))
        questions.append(question)
        if size > MOST_QUESTIONS:
            raise FarrError(
                f"A study can have {MOST_QUESTIONS} questions, counting each pair of an outcome "
                "and an exposure. Split it into several files."
            )
    options = {k: v for k, v in content.items() if k in keys and k not in _OF_A_QUESTION}
    if "labels" in options:
        options["labels"] = {name: _with_logicals(v) for name, v in options["labels"].items()}
    return Request(questions=questions, **options)


def _question(
    table: Mapping[str, Any], defaults: Mapping[str, Any], keys: Mapping[str, Any], design: object
) -> Question:
    for key in table:
        if key in (*keys, "data") and key not in _OF_A_QUESTION:
            raise FarrError(f"{key} is for the whole study. Put it above every [table].")
    check_keys(table, {key: keys[key] for key in _OF_A_QUESTION})
    # Either way of stating the adjustment replaces both at the top of the file.
    replaced = _ADJUSTMENT if _ADJUSTMENT & table.keys() else set()
    given = {k: v for k, v in defaults.items() if k not in replaced} | dict(table)
    needed = ("outcome",) if design == "prediction" else ("outcome", "exposure")
    if not all(names_in(key, given.get(key)) for key in needed):
        raise FarrError('A [[question]] needs outcome = "..." and exposure = "...".')
    return Question(**given)


def _with_logicals(label: Any) -> Any:
    """TOML's keys are always text, so the values true and false arrive as words."""
    if isinstance(label, dict):
        return {{"true": True, "false": False}.get(key, key): text for key, text in label.items()}
    return list(map(_with_logicals, label)) if isinstance(label, list) else label
