"""The command of an operation: its arguments and options, and the call that they make."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import farr
from farr.cli import fitting, options, results, steps
from farr.cli.parameters import as_click, flag
from farr.cli.printing import DOCUMENTS, reporting
from farr.core.errors import FarrError
from farr.operations import counts, predictions
from farr.operations.parameters import Parameter
from farr.operations.patterns import with_predictor_values
from farr.operations.table import Operation, Takes, model_parameters

# A function that takes a fit in place of data has defaults for these, but a command needs them.
_NEEDED_WITH_DATA = {"report": ("outcome",)}


def command_name(operation: Operation) -> str:
    return operation.name.replace("_", "-")


def _arguments(takes: Takes) -> list[click.Parameter]:
    data = click.Argument(["data"])
    match takes:
        case Takes.NOTHING:
            return []
        case Takes.DATA:
            return [data]
        case Takes.FITS:
            formulas = click.Argument(["formulas"], required=True, nargs=-1, metavar="FORMULA...")
            return [formulas, data]
        case Takes.FORMULA_OR_VALUES:
            optional = [click.Argument([name], required=False) for name in ("formula", "data")]
            return [*optional, click.Argument(["more"], nargs=-1, metavar="")]
    return [click.Argument(["formula"]), data]


def _option(operation: Operation, parameter: Parameter) -> click.Parameter:
    if parameter.name == "seed":  # --seed belongs to --sample
        return as_click(parameter, "--random-seed", key="random_seed")
    if parameter.name == "level" and operation.takes is Takes.FORMULA_OR_VALUES:
        return as_click(parameter, "--level", "--conf-level")
    if parameter.name == "reference" and operation.name == "report":
        return as_click(parameter, "--base", "--reference")
    if parameter.name in _NEEDED_WITH_DATA.get(operation.name, ()):
        return as_click(parameter._replace(required=True), key=parameter.name)
    return as_click(parameter)


def make_command(operation: Operation) -> click.Command:
    named = {parameter.name for parameter in operation.parameters}
    parameters = _arguments(operation.takes)
    if operation.is_model:
        parameters += fitting.model_options([operation.name])
    else:
        # The `path` of a function that writes a file is --output.
        parameters += [_option(operation, p) for p in operation.parameters if p.name != "path"]
        parameters += map(as_click, predictions.as_given_option(operation))
    if operation.formula_help:
        parameters.append(click.Option(["--formula"], help=operation.formula_help))
    if operation.has_fit:
        taken = [parameter.name for parameter in operation.parameters]
        parameters += fitting.model_options(operation.models, taken)
    elif operation.models:  # it takes a formula, which a model's own option makes a model's
        offered = fitting.model_options(operation.models)
        parameters += [o for o in offered if str(o.name).removeprefix(fitting.PREFIX) not in named]
    if operation.takes is not Takes.NOTHING:
        parameters += [o for o in options.DATA_OPTIONS if o.name != "per" or "per" not in named]
    typed = counts.HELP[operation.counts] if operation.counts else ""
    return steps.Command(
        command_name(operation),
        callback=partial(_run, operation),
        params=[*parameters, *results.output_options(operation)],
        help="\n\n".join(filter(None, [operation.purpose, operation.example, typed])),
        no_args_is_help=True,
    )


def _run(operation: Operation, /, output: Path | None, **values: Any) -> None:
    values = options.only_set(values)
    format, path = values.pop("format", None), values.pop("data", None)
    shown = {name: values.pop(name) for name in results.shown_by(operation) if name in values}
    files = (path, values.get("study"), values.get(predictions.NEW))
    with reporting(format, output, *files, documents=results.is_document(operation)) as printer:
        results.check_request(operation, printer, shown, path)
        inputs = _inputs(operation, path, values)
        if printer.format in DOCUMENTS and not results.is_document(operation):
            from farr.operations.suitability import require_no_identifiers

            require_no_identifiers(operation, inputs, values)
        if operation.is_model:
            result = inputs[0]
        else:
            if "random_seed" in values:
                values["seed"] = values.pop("random_seed")
            if operation.returns == "Path":
                values["path"] = output
            if operation.takes is Takes.FIT and not isinstance(inputs[0], str):
                values = with_predictor_values(values, operation, inputs[0])
            result = getattr(farr, operation.name)(*inputs, **values)
        results.show(operation, printer, result, inputs, shown)


def _inputs(operation: Operation, path: str, values: dict[str, Any]) -> list[Any]:
    """What the function takes first, or a model's own fit. Its options leave `values`."""
    if operation.takes is Takes.NOTHING:
        return []
    if operation.takes is Takes.FORMULA_OR_VALUES:
        return _test_inputs(operation, path, values)
    data = options.take_data(path, values)
    if values.pop("as_given", False):
        if options.kept("without"):
            raise FarrError("--without is for a model. With --as-given, use --subset.")
        settings = fitting.take_model_options(values)
        values |= predictions.for_given_predictions(operation, values, settings, fitting.PREFIX)
        return [values.pop("formula"), data]
    if predictions.NEW in values:
        new = values[predictions.NEW]
        values[predictions.NEW] = farr.scan(new, **predictions.new_read_options(new, data))
    if operation.takes is Takes.DATA and "formula" not in values:
        unused = fitting.take_model_options(values) if operation.formula_help else {}
        if unused or options.kept("without"):
            name = next(iter(unused), "without")
            raise FarrError(f"{flag(name)} is for a model, so it needs --formula.")
        return [data]
    formulas = values.pop("formulas", None) or [values.pop("formula")]
    settings = fitting.take_model_options(values)
    if operation.takes is Takes.FORMULA and not operation.is_model:
        if not (settings or options.kept("without")):
            return [*formulas, data]
        shared = [p.name for p in model_parameters(operation.models) if p.name in values]
        settings |= {name: values.pop(name) for name in shared}
    models = [operation.name] if operation.is_model else operation.models
    return [fitting.fitted(formula, data, settings, models) for formula in formulas]


def _test_inputs(operation: Operation, path: str | None, values: dict[str, Any]) -> list[Any]:
    """A formula and data, typed counts, or nothing if summary figures are given."""
    formula, more = values.pop("formula", None), values.pop("more", ())
    if formula is not None and values.keys() & {"mean", "sd", "n"}:
        raise FarrError("Give either a formula and data, or --mean, --sd and --n, not both.")
    if formula is not None and counts.are_counts(formula):
        texts = [text for text in (formula, path, *more) if text is not None]
        inputs = counts.read_counts(operation, texts)
    elif more:
        raise FarrError("Give one formula, in quotes, and one data file.")
    elif path is not None:
        inputs = [formula, options.take_data(path, values)]
    elif "mean" in values:
        inputs = []
    else:
        command = command_name(operation)
        raise FarrError(f"Give a formula and a data file. See farr {command} --help.")
    if unused := [name for name in options.OF_THE_FILE if name in values]:
        raise FarrError(f"{flag(unused[0])} needs a formula and a data file.")
    return inputs
