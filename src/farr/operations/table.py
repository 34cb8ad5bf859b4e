"""The operations: the public functions whose docstrings name a section.

A function's signature gives its parameters, and these fields of its docstring give the rest.
Only the first is needed.

    :section: Fit a model (2)   where it is listed, and optionally its place there
    :title: Student's t-test    what a document and the page call it; by default, from its name
    :purpose: ...               one line; by default, the docstring's first sentence
    :command: farr glm ...      an example
    :param name: ...            help for a parameter that `parameters.HELP` does not cover
    :sides: Disease ~ Test      what each side of its formula holds; `Surv` is a time and a status
    :models: lm, glm            the only models whose fits it takes
    :counts: table              what counts can stand for its data: see `TypedCounts`
    :formula: ...               it takes data or a fit: help for the option that asks for a fit
    :without: plot, explain     what its result lacks: plot, explain, a table that a document may
                                hold or, for a model, ratios; and any parameters not offered
"""

import ast
from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from functools import cache
from typing import NamedTuple

from farr.core import public
from farr.operations import source
from farr.operations.parameters import (
    HELP,
    HELP_OF_TESTS,
    METHODS,
    OMITTED,
    WITHOUT,
    Kind,
    Parameter,
    parameter,
)

DESCRIBING = "Describe"
# Any other section comes after them.
SECTIONS = (
    "Without code",
    DESCRIBING,
    "Compare measurements",
    "Compare counts and survival",
    "Fit a model",
    "Ask a model",
    "Check a model",
    "Diagnosis, prediction and agreement",
    "Plan a study",
    "Write up",
)
_UNRANKED = 1000


class Takes(Enum):
    """What an operation takes first."""

    NOTHING = auto()
    DATA = auto()
    FORMULA = auto()  # and data
    FORMULA_OR_VALUES = auto()  # as the classical tests do
    FIT = auto()
    FITS = auto()


class TypedCounts(StrEnum):
    TABLE = auto()  # exposure by outcome
    COMPARED = auto()  # such a table, with an event and a reference
    PAIRS = auto()  # first of a pair by second
    STRATA = auto()  # a compared table for each stratum
    DIAGNOSTIC = auto()  # a test's result by the disease, positives first
    EVENTS = auto()  # events and totals


class Operation(NamedTuple):
    name: str
    purpose: str
    section: str
    rank: int = _UNRANKED
    example: str = ""
    takes: Takes = Takes.NOTHING
    parameters: tuple[Parameter, ...] = ()
    returns: str = ""  # the name of its result's class
    models: tuple[str, ...] = ()
    counts: TypedCounts | None = None
    without: tuple[str, ...] = ()
    takes_many_samples: bool = False
    formula_help: str = ""
    sides: tuple[str, str] = ("Outcome", "Predictors")
    title: str = ""
    description: str = ""  # the docstring, up to its example

    @property
    def has_fit(self) -> bool:
        """Whether it can be applied to a fit, which is then made for it."""
        return self.takes in (Takes.FIT, Takes.FITS) or bool(self.formula_help)

    @property
    def has_formula(self) -> bool:
        return self.has_fit or self.takes in (Takes.FORMULA, Takes.FORMULA_OR_VALUES)

    @property
    def methods(self) -> tuple[Parameter, ...]:
        return METHODS.get(self.returns, ()) + (WITHOUT,) * self.is_model

    @property
    def fit_parameters(self) -> list[Parameter]:
        """Those that choose and fit the model that it is applied to."""
        if not self.has_fit:
            return []
        names = self.models or tuple(models())
        model = Parameter("model", Kind.CHOICE, "By default, by the outcome.", choices=names)
        return [model, *model_parameters(names)]

    @property
    def is_model(self) -> bool:
        return self.takes is Takes.FORMULA and self.returns == "Fit"


def _inputs(arguments: ast.arguments) -> tuple[Takes, int]:
    """What is taken first, and how many of the positional parameters that is."""
    names = [argument.arg for argument in arguments.args]
    if any(argument.arg == "formula" for argument in arguments.kwonlyargs):
        return Takes.FORMULA_OR_VALUES, len(names)
    if names[:2] == ["formula", "data"]:
        return Takes.FORMULA, 2
    if arguments.vararg and (names == ["fit"] or arguments.vararg.arg == "fits"):
        return Takes.FITS, len(names)
    if names[:1] == ["fit"]:
        return Takes.FIT, 1
    return (Takes.DATA, 1) if names[:1] == ["data"] else (Takes.NOTHING, 0)


@cache
def operation(name: str) -> Operation | None:
    """The operation of this name, if there is one."""
    has_section = name in public.modules() and ":section:" in source.module_text(name)
    return entry if has_section and (entry := described(name)) and entry.section else None


@cache
def described(name: str) -> Operation | None:
    """Any public function in an operation's form, as the page needs for steps."""
    text = source.module_text(name) if name in public.modules() else ""
    if (function := source.definition(name, text)) is None:
        return None
    docstring = ast.get_docstring(function) or ""
    fields = source.fields(docstring)
    signature = function.args
    takes, taken = _inputs(signature)
    required = [None] * (len(signature.args) - len(signature.defaults))
    arguments = [*signature.args, *signature.kwonlyargs][taken:]
    defaults = [*required, *signature.defaults, *signature.kw_defaults][taken:]
    shared = HELP_OF_TESTS if takes is Takes.FORMULA_OR_VALUES else HELP
    without = tuple(fields.get("without", "").replace(",", " ").split())
    parameters = tuple(
        parameter(
            argument.arg,
            source.union_members(argument.annotation, text),
            default,
            fields.get(f"param {argument.arg}") or shared.get(argument.arg, ""),
        )
        for argument, default in zip(arguments, defaults, strict=True)
        if argument.arg not in {*OMITTED, "formula", "data", "conf_level", *without}
        or (argument.arg == "per" and "param per" in fields)  # a rate's, not a slope's step
    )
    section, _, rank = fields.get("section", "").removesuffix(")").partition(" (")
    left, _, right = fields.get("sides", "Outcome ~ Predictors").partition("~")
    return Operation(
        name,
        fields.get("purpose") or docstring.splitlines()[0].split(". ")[0].removesuffix(".") + ".",
        section,
        int(rank or _UNRANKED),
        fields.get("command", ""),
        takes,
        parameters,
        ast.unparse(function.returns) if function.returns else "",
        tuple(fields.get("models", "").replace(",", " ").split()),
        TypedCounts(fields["counts"]) if "counts" in fields else None,
        without,
        takes is Takes.FORMULA_OR_VALUES and signature.vararg is not None,
        fields.get("formula", ""),
        (left.strip(), right.strip()),
        fields.get("title", name.replace("_", " ").capitalize()),
        docstring.partition(">>>")[0],
    )


def operations() -> dict[str, Operation]:
    return {name: entry for name in public.modules() if (entry := operation(name))}


def models() -> dict[str, Operation]:
    """The functions of `models.registry`, described without loading them."""
    names = (name for name, module in public.modules().items() if module.startswith("farr.models."))
    entries = [entry for name in names if (entry := operation(name)) and entry.is_model]
    return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.rank)}


def model_parameters(names: Iterable[str]) -> list[Parameter]:
    """Every option of these models, once. Where they differ, the fitted model checks the value."""
    merged: dict[str, Parameter] = {}
    entries = models()
    for current in (p for name in names for p in entries[name].parameters):
        first = merged.setdefault(current.name, current)
        if (first.kind, first.choices) != (current.kind, current.choices):
            first = first._replace(kind=Kind.TEXT, choices=())
        if first.default != current.default:
            first = first._replace(default=None)
        merged[current.name] = first
    return list(merged.values())


def by_section(entries: Iterable[Operation]) -> dict[str, list[Operation]]:
    sections: dict[str, list[Operation]] = {title: [] for title in SECTIONS}
    for entry in sorted(entries, key=lambda entry: entry.rank):
        sections.setdefault(entry.section, []).append(entry)
    return {title: section for title, section in sections.items() if section}
