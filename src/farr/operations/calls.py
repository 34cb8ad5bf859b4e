"""A question that names a function: checking it, and answering it from the study's data."""

from collections.abc import Callable, Mapping
from itertools import dropwhile
from typing import Any

from farr.core import public
from farr.core.errors import FarrError, check_choice, suggestion
from farr.core.messages import Option
from farr.data.sources import Source, root_and_wrappers
from farr.data.study_design import Imputations
from farr.designs.propensity import TreatmentDesign
from farr.models.fit import Fit
from farr.operations import predictions, table
from farr.operations.fitting import fit_model
from farr.operations.parameters import DEFAULT_LEVEL, Kind, Parameter
from farr.operations.suitability import (
    require_no_identifiers,
    require_people_allowed_for,
    require_risks_allowed,
)
from farr.operations.table import Operation, Takes
from farr.operations.toml_text import check_keys, check_type
from farr.publish.report.parts.of_result import ResultWriteUp
from farr.publish.report.questions import Call, Request
from farr.publish.text.explain import labelled

OpenOther = Callable[[str, Mapping[str, Any]], Source]  # a second file, by name and how to read it

# What a study file may hold for each kind of parameter. Any other is text.
_TYPES: Mapping[Kind, Any] = {
    Kind.FLAG: bool,
    Kind.INTEGER: int,
    Kind.INTEGER_OR_CHOICE: int | str,
    Kind.INTEGERS: list[int],
    Kind.NUMBER: float,
    Kind.NUMBERS: list[float],
    Kind.NUMBER_OR_NUMBERS: float | list[float],
    Kind.COLUMNS: str | list[str],
    Kind.TERMS: str | list[str],
    Kind.TEXT: object | list[object],
    Kind.LEVEL: object,
    Kind.LEVELS: list[object],
    Kind.VALUES: list[object],
    Kind.PATTERN: Mapping[str, object],
}
SET_ASIDE = ("impute", "propensity", "match")  # the steps that `before_design` leaves out


def callable_operations() -> dict[str, Operation]:
    """Those whose result can go in a document."""
    entries = table.operations().items()
    return {name: entry for name, entry in entries if entry.returns not in ("Report", "Path")}


def operation_of(function: Any) -> Operation:
    entries = callable_operations()
    if not isinstance(function, str) or (name := function.replace("-", "_")) not in entries:
        hint = suggestion(str(function), entries, "functions")
        raise FarrError(f"A question cannot use the function {function}. {hint}")
    return entries[name]


def _types(parameters: list[Parameter]) -> dict[str, Any]:
    return {parameter.name: _TYPES.get(parameter.kind, str) for parameter in parameters}


def parameters_of(entry: Operation) -> list[Parameter]:
    return [*entry.parameters, *entry.methods, *predictions.as_given_option(entry)]


def call_of(keys: Mapping[str, Any]) -> Call:
    """From the keys of a study file's question."""
    entry = operation_of(keys["function"])
    own: dict[str, Any] = {"function": str, "before_design": bool}
    if entry.has_formula:
        own["formula"] = str | list[str] if entry.takes is Takes.FITS else str
    if entry.counts:
        own["counts"] = list[Any]
    if entry.has_fit:
        own["fit"] = Mapping[str, Any]
    check_keys(keys, own | _types(parameters_of(entry)))
    check_keys(fit := keys.get("fit", {}), _types(entry.fit_parameters))
    if "model" in fit:
        check_choice("model", fit["model"], entry.fit_parameters[0].choices)
    needed = [parameter.name for parameter in entry.parameters if parameter.required]
    if entry.takes in (Takes.FORMULA, Takes.FIT, Takes.FITS):
        needed.append("formula")
    if missing := [name for name in needed if name not in keys]:
        raise FarrError(f"{entry.name} needs {missing[0]}.")
    options = {key: value for key, value in keys.items() if key not in own}
    given = {key: keys[key] for key in own if key in keys and key != "function"}
    return Call(function=entry.name, options=options, **given)


def uses_data(call: Call) -> bool:
    return bool(call.formula) or operation_of(call.function).takes is Takes.DATA


def data_of(call: Call, source: Source | None) -> Source | None:
    """The study's data, as the call asks for it. A survey's design is never set aside."""
    wrappers = root_and_wrappers(source)[1] if source and call.before_design else []
    later = list(dropwhile(lambda w: not isinstance(w, Imputations | TreatmentDesign), wrappers))
    if any(step.function not in SET_ASIDE for wrapper in later for step in wrapper.steps):
        raise FarrError(Option("before_design"), " needs the design to be the last of the steps.")
    return later[0].source if later else source


def _arguments(call: Call, source: Source | None, open_other: OpenOther | None) -> dict[str, Any]:
    options = dict(call.options)
    if options.pop("as_given", False):
        entry = operation_of(call.function)
        return predictions.for_given_predictions(entry, options, dict(call.fit))
    if (name := options.get(predictions.NEW)) is not None:
        check_type(predictions.NEW, name, str)
        if open_other is None:
            raise FarrError(Option("new"), " names a file, so it needs a study file that is saved.")
        options[predictions.NEW] = open_other(name, predictions.new_read_options(name, source))
    return options


def answer(
    call: Call, source: Source | None, request: Request, open_other: OpenOther | None = None
) -> ResultWriteUp:
    """The `request` gives the study's labels, and says whether people have several rows.

    A second file that the call names is read only through `open_other`.
    """
    entry, formulas, source = operation_of(call.function), _formulas(call), data_of(call, source)
    if source is not None and uses_data(call):
        source = labelled(source, request.labels, units=request.units, per=request.per)
        require_people_allowed_for(entry, formulas, {**call.fit, **call.options}, source, request)
    options = _arguments(call, source, open_other)
    asked = {p.name: options.pop(p.name) for p in entry.methods if p.name in options}
    inputs = inputs_for(entry, call, source)
    if entry.is_model:
        settings = options | {"without": asked.get("without")}
        inputs = [fit_model(formulas[0], source, settings, [entry.name])]
    if uses_data(call):
        require_risks_allowed(entry, formulas, [f for f in inputs if isinstance(f, Fit)], request)
        require_no_identifiers(entry, inputs, options, request.id)
    result = inputs[0] if entry.is_model else public.load(entry.name)(*inputs, **options)
    if entry.is_model and request.design == "case_control":  # its plot would be of risks
        entry = entry._replace(without=(*entry.without, "plot"))
    write_up = written_up(entry, result, asked)
    write_up.title += ", before imputing, weighting or matching" if call.before_design else ""
    return write_up


def written_up(entry: Operation, result: Any, asked: Mapping[str, Any]) -> ResultWriteUp:
    """`asked` are values for the operation's `methods`."""
    if "pairs" in asked:
        result = result.pairs(adjust=asked["pairs"])
    tables = [result.at(asked["times"])] if "times" in asked else []
    if "restricted_mean" in asked:
        result = result.restricted_mean(asked["restricted_mean"])
    level = asked.get("level", DEFAULT_LEVEL)
    title = result.title if isinstance(result, Fit) else entry.title
    return ResultWriteUp(title, result, entry.without, level, tables)


def inputs_for(entry: Operation, call: Call, source: Source | None) -> list[Any]:
    """What the function takes first."""
    if call.counts is not None and call.formula:
        raise FarrError("Give either a formula or counts, not both.")
    if not uses_data(call):
        return list(call.counts or ())
    if source is None:
        raise FarrError(f"{entry.name} needs data, but the study has none.")
    formulas = _formulas(call)
    if not (entry.has_fit and formulas) or call.options.get("as_given"):
        return [*formulas, source]
    settings = dict(call.fit)
    models = [settings.pop("model")] if "model" in settings else entry.models
    return [fit_model(formula, source, settings, models) for formula in formulas]


def _formulas(call: Call) -> list[str]:
    return [call.formula] if isinstance(call.formula, str) else list(call.formula or ())
