"""The options that prepare the data, such as --derive and --keep. They apply in the order typed."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from farr.core.errors import FarrError, check_choice, split_list
from farr.core.messages import Message, Option

_ASSIGNMENT = re.compile(r"""\s*(`[^`]+`|[^=<>!()"`]+?)\s*=(?!=)(.*\S.*)""", re.DOTALL)
# Quoted text and ranges such as 1:3 are matched first, so that only other colons are captured.
_COLON = re.compile(
    r""" "[^"]*" | `[^`]*` | (?<!\w)'[^']*' | \d:(?=-?\d) | (?:%in%|[(,])\s*-?\d+\s*:(?=\s*-?\d)
    | (:) """,
    re.VERBOSE,
)


def _derive(text: str) -> dict[str, str]:
    if not (parts := _ASSIGNMENT.fullmatch(text)):
        raise FarrError(
            f'--derive takes a name, = and an expression, as in "obese = bmi >= 30"; not {text!r}.'
        )
    return {parts[1].strip("`"): parts[2].strip()}


def _keep(text: str) -> dict[str, str] | str:
    colons = [match.start() for match in _COLON.finditer(text) if match[1]]
    if not colons:
        return text
    reason, condition = text[: colons[-1]].strip(), text[colons[-1] + 1 :].strip()
    return {reason: condition} if reason else condition


def _pivot_longer(text: str) -> dict[str, Any]:
    """Parts between semicolons: stubs, a new column with its old ones, or an option."""
    columns: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for part in text.split(";"):
        name, is_named, value = (piece.strip() for piece in part.partition("="))
        items = [item.strip() for item in value.split(",")]
        if not is_named:
            columns |= {stub.strip("_. "): stub for stub in split_list(name)}
        elif (key := name.replace("-", "_")) in ("names_to", "id", "visits"):
            options[key] = items if key == "visits" else value
        else:
            columns[name] = items if items[1:] else value
    if not columns:
        raise FarrError('--pivot-longer needs columns: "sbp" gathers sbp_0, sbp_6 and so on.')
    return {"columns": columns, **options}


def _with_options(
    step: str, numbers: dict[str, type], words: tuple[str, ...], text: str, first: str = "formula"
) -> Any:
    """The step's `first` argument, then options between semicolons."""
    value, *parts = text.split(";")
    options: dict[str, Any] = {first: value.strip()}
    for part in filter(str.strip, parts):
        name, _, value = (piece.strip() for piece in part.partition("="))
        check_choice(f"An option of --{step}", name, [*numbers, *words])
        try:
            options[name] = numbers.get(name, str)(value)
        except ValueError:
            kind = "whole number" if numbers[name] is int else "number"
            raise FarrError(f"In --{step}, {name} is a {kind}, not {value!r}.") from None
    return options


def _impute(text: str) -> dict[str, Any]:
    numbers: dict[str, type] = dict.fromkeys(("m", "seed", "iterations"), int)
    options: dict[str, Any] = _with_options("impute", numbers, ("by", "shift"), text, "columns")
    if "=" in (columns := options.pop("columns")):
        raise FarrError('--impute takes the columns, or all, and then options: "all; m=50".')
    if columns not in ("all", ""):
        options["columns"] = split_list(columns)
    if "shift" in options:
        pairs = (item.rpartition(":") for item in split_list(options["shift"]))
        try:
            options["shift"] = {name.strip(): float(amount) for name, _, amount in pairs}
        except ValueError:
            raise FarrError(
                'In --impute, shift gives columns and amounts: "shift=bmi:2".'
            ) from None
    return options


def _split_time(text: str) -> Any:
    words = ("at", "censored", "names_to")
    options = _with_options("split-time", {"landmark": float}, words, text)
    return options | ({"at": split_list(options["at"])} if "at" in options else {})


# How each step's text is read, what stands for it in the help, and the help.
_STEPS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "derive": (_derive, "NAME=EXPRESSION", 'Add a column: "obese = bmi >= 30".'),
    "keep": (
        _keep,
        "[REASON:]CONDITION",
        'Keep these rows, and count the rest: "Adults: age >= 18". Steps can be repeated, and '
        "apply in the order typed.",
    ),
    "pivot_longer": (
        _pivot_longer,
        "STUBS",
        'A row for each visit: "sbp,dbp" gathers sbp_0, sbp_6 and so on. Or in full: '
        '"sbp=base,end; visits=0,6; names_to=month; id=patient".',
    ),
    "split_time": (
        _split_time,
        "OUTCOME",
        'A row for each period of follow-up: "Surv(years, died); at=1,5". Also landmark, censored '
        "and names_to.",
    ),
    "survey": (
        partial(
            _with_options,
            "survey",
            dict.fromkeys(("fay", "scale", "df"), float),
            ("strata", "psu", "population", "lonely", "replicates", "method"),
            first="weights",
        ),
        "WEIGHTS",
        'State a survey\'s design: "weight; strata=stratum; psu=psu", or "weight; '
        'replicates=rep*; method=jackknife". Also population, lonely, fay, scale and df.',
    ),
    "impute": (
        _impute,
        "COLUMNS",
        'Impute missing values, and pool: "all", or "sbp,age,bmi". After it, any of "; m=50; '
        'seed=1; iterations=10; by=arm; shift=bmi:2".',
    ),
    "imputed": (str, "COLUMN", 'The file has imputed sets, numbered by this column: ".imp".'),
    "propensity": (
        partial(_with_options, "propensity", {"trim": float}, ("estimand", "event")),
        "FORMULA",
        'Weight by propensity score: "treated ~ age + sex". After it, any of "; estimand=ATT; '
        'trim=0.05; event=drug".',
    ),
    "match": (
        partial(_with_options, "match", {"caliper": float, "ratio": int}, ("exact", "event")),
        "FORMULA",
        'Match on propensity score: "treated ~ age + sex". After it, any of "; caliper=0.2; '
        'ratio=2; exact=sex,site; event=drug".',
    ),
}
OPTIONS = [
    click.Option([f"--{name.replace('_', '-')}"], multiple=True, metavar=metavar, help=help)
    for name, (_, metavar, help) in _STEPS.items()
]
NAMES = tuple(_STEPS)


def read_step(name: str, text: str) -> Any:
    """The value of a step's call, from the text of its option."""
    return _STEPS[name][0](text)


class Command(click.Command):
    """Click gathers the values of each option apart, so their order is recorded here."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta["farr.step_order"] = [option.name for option in order if option in OPTIONS]
        return super().parse_args(ctx, args)


def prepared(source: Any, values: dict[str, Any]) -> Any:
    """The data after the command's steps, whose options are removed from `values`."""
    meta = click.get_current_context().meta
    texts = {name: iter(values.pop(name, ())) for name in _STEPS}
    if order := meta["farr.step_order"]:
        from farr.data.sources import StepCall
        from farr.operations.steps import apply_step

        calls = [StepCall(name, read_step(name, next(texts[name]))) for name in order]
        for place, call in enumerate(calls):
            source = apply_step(source, call, later=calls[place + 1 :])
        meta["farr.prepared"] = source
        for name in {"propensity", "match"}.intersection(order):
            _check_treatment(name, source)
    return source


def _check_treatment(step: str, source: Any) -> None:
    """Fits the treatment's model now, so that its --event is not taken for the outcome's."""
    from farr.data.sources import step_lines

    def within_step(part: Any) -> Any:
        if not (isinstance(part, Option) and part.name in ("event", "trim", "caliper")):
            return part
        return f'"; {part.name}={"" if part.value is ... else part.value}" in --{step}'

    try:
        step_lines(source)
    except FarrError as error:
        raise FarrError(*map(within_step, Message(error.message).parts)) from None


def exclusions() -> list[str]:
    """A line for each --keep, with the rows that it left."""
    if (source := click.get_current_context().meta.get("farr.prepared")) is None:
        return []
    from farr.data.sources import step_lines

    return step_lines(source)
