"""The command that answers a study's one question.

Flags come from the command itself. A value is typed only if its text reads back as that value.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from typing import Any

import click

from farr.cli import steps
from farr.cli.commands import command_name, make_command
from farr.cli.fitting import PREFIX
from farr.cli.messages import quoted
from farr.cli.options import words_by_column
from farr.core.errors import FarrError, split_list
from farr.data.files.missing_words import EVERY_COLUMN, combined
from farr.data.sources import StepCall
from farr.operations import table
from farr.operations.calls import SET_ASIDE, operation_of, uses_data
from farr.operations.table import Operation
from farr.operations.typed_text import as_typed
from farr.publish.report.questions import Call, Request
from farr.publish.report.study_file import AnalysisPlan

Setting = tuple[str, Any]  # the name of one of a command's parameters, and its value

_OUTPUTS = {"Report": "report.html", "Plot": "figure.png"}
_WORDS = ("labels", "units", "per")
# What stands before the first semicolon of a step's text.
_FIRST = {"survey": "weights", "impute": "columns", "pivot_longer": "columns"}


class _UntypedError(Exception):
    """No flag can say this. Its argument is the name that a study file gives it."""


def command_line(plan: AnalysisPlan) -> str:
    """For a plan with exactly one question."""
    (question,) = plan.request.questions
    if isinstance(question, Call) and question.before_design:
        plan = replace(plan, steps=[step for step in plan.steps if step.function not in SET_ASIDE])
    try:
        if isinstance(question, Call):
            entry = operation_of(question.function)
            first, settings = _inputs(question), list(_call_settings(entry, question))
            if entry.formula_help and first:  # it takes data, or else a fit
                settings.append(("formula", first.pop()))
        else:
            entry, first = table.operations()["report"], []
            given = plan.request.given | question.given
            settings = [(name, value) for name, value in given.items() if name not in _WORDS]
        if not isinstance(question, Call) or uses_data(question):
            first.append(plan.data or "DATA")
            settings += [*_data_settings(plan), *_word_settings(entry, plan.request)]
        return _line(entry, first, settings)
    except _UntypedError as error:
        comment = f"# No option can give this study's {error}, so save the study file, and run it."
        return f"{comment}\nfarr run study.toml -o report.html"


def _line(entry: Operation, first: Sequence[str], settings: Sequence[Setting]) -> str:
    parameters = {parameter.name: parameter for parameter in make_command(entry).params}
    arguments, flags = list(first), list[str]()
    by_name = dict(settings)
    for name, parameter in parameters.items():
        if isinstance(parameter, click.Argument) and name in by_name:
            value = by_name[name]
            arguments += map(as_typed, _items(value) if parameter.nargs < 0 else [value])
    for name, value in settings:
        if name not in parameters:
            raise _UntypedError(name.removeprefix(PREFIX))
        if isinstance(option := parameters[name], click.Option):
            flags += _flag(option, value)
    if entry.returns in _OUTPUTS:
        flags += ["-o", _OUTPUTS[entry.returns]]
    is_like_flag = any(argument.startswith("-") for argument in arguments)
    words = [*flags, "--", *arguments] if is_like_flag else [*arguments, *flags]
    return " ".join(["farr", command_name(entry), *map(quoted, words)])


def _flag(option: click.Option, value: Any) -> list[str]:
    if value is None:
        return []
    if option.is_flag:
        return option.opts[:1] if value else option.secondary_opts
    if not isinstance(value, str):
        items = list(map(as_typed, value.values() if isinstance(value, Mapping) else _items(value)))
        if split_list(",".join(items)) != items:
            raise _UntypedError(str(option.name).removeprefix(PREFIX))
    return [option.opts[0], as_typed(value)]


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _inputs(call: Call) -> list[str]:
    """Its formulas, or its typed counts."""
    return list(map(_counts, call.counts)) if call.counts else _items(call.formula or [])


def _counts(value: Any) -> str:
    rows = _items(value)
    if not isinstance(rows[0], list | tuple):
        return as_typed(rows)
    is_table = rows[1:] and not isinstance(rows[0][0], list | tuple)
    return "/".join(map(as_typed, rows)) if is_table else str(rows).replace(" ", "")


def _call_settings(entry: Operation, call: Call) -> Iterator[Setting]:
    own = {parameter.name for parameter in entry.parameters}
    for name, value in call.options.items():
        if entry.is_model and name in own:
            yield PREFIX + name, value
        else:
            yield "random_seed" if name == "seed" else name, value
    settings = dict(call.fit)
    model = settings.pop("model", None)
    if model and len(entry.models) != 1:  # --family names a model too, and otherwise means glm
        if "family" in settings and model != "glm":
            raise _UntypedError("model")
        settings.setdefault("family", model)
    for name, value in settings.items():
        yield name if name == "without" else PREFIX + name, value


def _data_settings(plan: AnalysisPlan) -> Iterator[Setting]:
    reading, calls = dict(plan.reading), list(plan.steps)
    for call in list(takewhile(lambda call: call.function == "codes", calls)):
        reading |= {key: combined(reading.get(key), value) for key, value in call.value.items()}
        del calls[0]
    for name, value in reading.items():
        if name in ("na", "real"):
            yield from ((name, text) for text in _code_texts(name, value))
        elif name == "skip" and isinstance(value, list | tuple) and not value[1:]:
            yield name, f"{as_typed(value)},"  # without its comma, it would be a count of lines
        else:
            yield name, "tab" if value == "\t" else value if name == "skip" else as_typed(value)
    if calls and calls[0].function == "sample" and not calls[0].value.get("replace"):
        drawn = calls.pop(0).value
        yield from (("sample", drawn["n"]), ("seed", drawn["seed"]))
    for call in calls:
        yield from ((call.function, text) for text in _step_texts(call))


def _code_texts(name: str, codes: Any) -> list[str]:
    by_column = codes if isinstance(codes, Mapping) else {EVERY_COLUMN: codes}
    words = {column: list(map(as_typed, _items(each))) for column, each in by_column.items()}
    texts = [
        f"{column}={','.join(each)}" for column, each in words.items() if column != EVERY_COLUMN
    ]
    texts += words.get(EVERY_COLUMN, [])
    if texts and words_by_column(texts) not in (words, words.get(EVERY_COLUMN)):
        raise _UntypedError(name)
    return texts


def _word_settings(entry: Operation, request: Request) -> Iterator[Setting]:
    pairs: list[tuple[str, str, Any]] = []
    for column, label in (request.labels or {}).items():
        for part in _items(label):
            if isinstance(part, Mapping):
                pairs += [("label", f"{column}:{as_typed(k)}", text) for k, text in part.items()]
            else:
                pairs.append(("label", column, part))
    pairs += [("unit", column, unit) for column, unit in (request.units or {}).items()]
    if all(parameter.name != "per" for parameter in entry.parameters):  # a rate has no slope
        pairs += [("per", column, step) for column, step in (request.per or {}).items()]
    for name, key, value in pairs:
        if "=" in key:
            raise _UntypedError(f"{name}s")
        yield name, f"{key}={as_typed(value)}"


def _step_texts(call: StepCall) -> Iterator[str]:
    name, value = call
    if name not in steps.NAMES:
        raise _UntypedError(f"step {name}")
    if name in ("derive", "keep"):  # an option for each column or condition
        parts = [
            [dict([pair]) for pair in part.items()] if isinstance(part, Mapping) else [part]
            for part in _items(value)
        ]
        values: list[Any] = list(chain.from_iterable(parts))
    elif name == "pivot_longer" and not isinstance(stubs := value["columns"], Mapping):
        stubs = split_list(stubs) if isinstance(stubs, str) else stubs
        values = [value | {"columns": {stub.strip("_. "): stub for stub in stubs}}]
    else:
        values = [value]
    for each in values:
        found = (text for text in _spellings(name, each) if _reads_as(name, text, each))
        if (text := next(found, None)) is None:
            raise _UntypedError(f"step {name}")
        yield text


def _spellings(name: str, value: Any) -> list[str]:
    """Texts that may stand for a step's value, the plainest first."""
    if isinstance(value, str):
        return [value, f":{value}"]  # a condition that holds a colon has an empty reason
    if name in ("derive", "keep"):
        ((key, text),) = value.items()
        return [f"{key}: {text}"] if name == "keep" else [f"{key} = {text}", f"`{key}` = {text}"]
    options = dict(value)
    first = options.pop(_FIRST.get(name, "formula"), "all")
    if isinstance(first, Mapping):
        first = "; ".join(f"{new}={as_typed(olds)}" for new, olds in first.items())
    if "shift" in options:
        options["shift"] = [f"{k}:{as_typed(amount)}" for k, amount in options["shift"].items()]
    return ["; ".join([as_typed(first), *(f"{k}={as_typed(v)}" for k, v in options.items())])]


def _reads_as(name: str, text: str, value: Any) -> bool:
    def plain(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {key: plain(part) for key, part in item.items()}
        return split_list(as_typed(item))

    try:
        return bool(plain(steps.read_step(name, text)) == plain(value))
    except FarrError:
        return False
