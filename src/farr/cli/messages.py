"""The options, functions and remedies that messages name, spelt as what to type at a shell."""

import re
import shlex
from dataclasses import replace
from typing import Any

import click

from farr.cli.options import kept
from farr.cli.parameters import flag
from farr.core.messages import Function, Message, Method, Option, Reference, Refit, WithoutRows
from farr.operations.table import operation, operations
from farr.operations.typed_text import as_typed

# The keywords, functions and methods that have an option of another name.
_OPTION_KEYS = {
    "seed": "random_seed",
    "conf_level": "level",
    "labels": "label",
    "units": "unit",
    "kind": "plot_kind",
    "client": "scheduler",
    "x": "exposure",
}
_CALLS = {
    "tidy": "--format csv",
    "pairs": "--pairs tukey",
    "predict": "farr predict",
    "plot": "--plot",
    "explain": "--explain",
}


def quoted(value: object) -> str:
    """Double quotes where they are safe, as Windows knows no others."""
    text = str(value)
    if re.fullmatch(r"[\w.,:=/+-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"'


def _flag(name: str) -> str | None:
    """The current command's option for a keyword, or else another command's."""
    parameters = click.get_current_context().command.params
    flags = {p.name: p.opts[-1] for p in parameters if isinstance(p, click.Option)}
    for key in (_OPTION_KEYS.get(name), name, f"model_{name}"):
        if key in flags:
            return "--level" if key == "level" else flags[key]
    offered = {p.name for entry in operations().values() for p in entry.parameters}
    return flag(name) if name in {*offered, "times", "interval", "scale", "ci"} else None


def _option(option: Option) -> str:
    value = option.value
    if isinstance(value, WithoutRows):
        return f"--without {as_typed([*(kept('without') or ()), *value.rows])}".strip()
    spelt = _flag(option.name)
    if spelt is None:
        return str(option)
    if value is ... or value is True:
        return spelt
    if option.name == "skip" and isinstance(value, list | tuple) and len(value) == 1:
        return f"{spelt} {value[0]},"  # without its comma, it would be a count of lines
    if value is None:
        return f"no {spelt}"
    return f"--no-{spelt[2:]}" if value is False else f"{spelt} {quoted(as_typed(value))}"


def _function(function: Function) -> str:
    options = list(map(_option, function.options))
    if function.name in _CALLS:
        return " ".join([_CALLS[function.name], *options])
    if operation(function.name) is None:
        return str(function)
    arguments = [quoted(as_typed(argument)) for argument in function.arguments]
    return " ".join(["farr", function.name.replace("_", "-"), *arguments, *options])


def _refit(refit: Refit) -> str:
    """What to change in the command."""
    if refit.model is not None:
        formula = refit.formula or click.get_current_context().params.get("formula")
        command = _function(Function(refit.model, (formula,) if formula else (), refit.options))
        return f"{command}, with the same data and options for its rows"
    changes = [f"the formula {quoted(refit.formula)}"] if refit.formula else []
    for option in refit.options:
        changes.append(f"and no {_flag(option.name)}" if option.value is False else _option(option))
    return " ".join(changes)


def _spell(reference: Reference) -> str:
    match reference:
        case Option():
            return _option(reference)
        case Function():
            return _function(reference)
        case Method():
            return _CALLS.get(reference.name, str(reference))
    return _refit(reference)


def spelt(value: Any) -> Any:
    """A message as the shell spells it. Anything else, such as a user's own text, is unchanged."""
    if isinstance(value, Reference):
        return _spell(value)
    return value.spelt(_spell) if isinstance(value, Message) else value


def of_exception(exception: BaseException | str) -> str:
    """Of an error or a warning, whose one argument is its message."""
    if isinstance(exception, BaseException) and len(exception.args) == 1:
        return str(spelt(exception.args[0]))
    return str(exception)


def of_result(result: Any) -> Any:
    """A check's findings fill its table too, so they are spelt in the result itself."""
    from farr.diagnostics.check import Check

    if not isinstance(result, Check):
        return result
    findings = (f._replace(text=spelt(f.text), remedy=spelt(f.remedy)) for f in result.findings)
    return replace(result, findings=tuple(findings))


def of_page(text: str) -> str:
    """Messages are spelt before they are wrapped."""
    from farr.display.page import Lines, Page, Paragraph, Part, TextTable

    def of_part(part: Part) -> Part:
        match part:
            case Lines():
                return Lines(list(map(spelt, part.lines)))
            case Paragraph():
                return Paragraph(spelt(part.words))
            case TextTable():
                return replace(part, title=spelt(part.title), footer=spelt(part.footer))
        return part

    return Page.of(map(of_part, text.parts)) if isinstance(text, Page) else str(spelt(text))
