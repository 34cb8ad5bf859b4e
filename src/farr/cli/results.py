"""How each kind of result is shown, and the options that say how."""

from pathlib import Path
from typing import Any

import click
from click import Choice, Option

import farr
from farr.cli import messages, options
from farr.cli.fitting import fit_details
from farr.cli.parameters import as_click
from farr.cli.printing import DOCUMENTS, Printer, rows_details
from farr.core.errors import FarrError
from farr.operations.parameters import DEFAULT_LEVEL, METHODS
from farr.operations.table import Operation, Takes

ROWS_SHOWN = 40
_RATIOS: list[click.Parameter] = [
    Option(["--ci"], type=Choice(["wald", "profile"]), help="How intervals are made."),
    Option(["--exponentiate"], is_flag=True, help="Ratios in CSV, JSON and Stata's layout."),
]
_CURVES = ("KaplanMeier", "CumulativeIncidence", "MeanCumulativeCount")
_EVERY_STEP = Option(["--curves"], is_flag=True, help="Every step of the curves.")
_DOCUMENTS = {
    "JournalTable": "Write a .docx, .html, .md, .tex or .csv file.",
    "Report": "A .html or .docx file, or .toml for the study file that makes it.",
    "Plot": "A .png, .svg or .pdf file.",
    "Path": "A .csv, .parquet, .dta or .sav file.",  # which the function itself writes
}


def is_document(operation: Operation) -> bool:
    return operation.returns in _DOCUMENTS


def _method_options(operation: Operation) -> list[click.Parameter]:
    """Those that stand for a method of the result."""
    own: dict[str, list[click.Parameter]] = {"Fit": _RATIOS} | {n: [_EVERY_STEP] for n in _CURVES}
    return [*map(as_click, METHODS.get(operation.returns, ())), *own.get(operation.returns, [])]


def shown_by(operation: Operation) -> list[str]:
    return [str(option.name) for option in _method_options(operation)]


def output_options(operation: Operation) -> list[click.Parameter]:
    if help := _DOCUMENTS.get(operation.returns):
        path, required = click.Path(path_type=Path), operation.returns != "JournalTable"
        return [Option(["--output", "-o"], type=path, required=required, help=help)]
    offered = [
        *_method_options(operation),
        *(options.output("stata") if operation.is_model else options.output()),
        options.explain,
        options.plot,
    ]
    if operation.is_model:
        offered += [options.plot_kind, options.check, options.exposure]
    lacking = _RATIOS if "ratios" in operation.without else []
    return [o for o in offered if o not in lacking and o.name not in operation.without]


def check_request(operation: Operation, printer: Printer, shown: dict[str, Any], path: str) -> None:
    """Refuse, before any work is done, what could not be shown."""
    if "restricted_mean" in shown and (shown.get("times") or shown.get("curves")):
        raise FarrError("Give --restricted-mean without --times or --curves.")
    if shown.get("times") and shown.get("curves"):
        raise FarrError("Give either --times or --curves, not both.")
    if operation.returns == "Report":
        from farr.publish.report.reporting import report_path

        report_path(printer.output or "-", [path] if path else [])


def show(
    operation: Operation, printer: Printer, result: Any, inputs: list[Any], shown: dict[str, Any]
) -> None:
    if operation.returns == "Path":
        click.echo(f"The data is in {printer.output}.", err=True)
    elif operation.returns == "Plot":
        result.save(printer.output or "-")
        click.echo(result.caption)
        click.echo(f"The figure is in {printer.output}.", err=True)
    elif is_document(operation):
        _save_document(printer, result, is_report=operation.returns == "Report")
    elif printer.format in DOCUMENTS:
        _save_result(operation, printer, result, shown)
    elif operation.is_model:
        _show_fit(printer, result, **shown)
    elif operation.returns in _CURVES and "restricted_mean" not in shown:
        _show_curves(printer, result, **shown)
    else:
        if "restricted_mean" in shown:
            result = result.restricted_mean(shown["restricted_mean"])
        if "pairs" in shown:
            result = result.pairs(adjust=shown["pairs"])
        fit = inputs[-1] if operation.takes in (Takes.FIT, Takes.FITS) else None
        fit = result.fit if operation.models and hasattr(result, "fit") else fit
        result = messages.of_result(result)
        printer.show(
            lambda: _text(result, fit, printer.output),
            lambda: _table(result),
            lambda: _details(result, fit),
            result,
        )


def _save_document(printer: Printer, document: Any, is_report: bool) -> None:
    if printer.output is None:
        click.echo(document)
        return
    document.save(printer.output)
    if is_report:
        click.echo(document.answer)
        click.echo(f"The report is in {printer.output}.", err=True)


def _save_result(
    operation: Operation, printer: Printer, result: Any, shown: dict[str, Any]
) -> None:
    """With its sentences and its plot."""
    from farr.operations.calls import written_up
    from farr.publish.report.reporting import report_of_result

    methods = [method.name for method in operation.methods]
    if unused := [name for name, value in shown.items() if value and name not in methods]:
        raise FarrError(f"--{unused.pop()} is not for a document. Leave it out, or use .txt.")
    part = written_up(operation, result, shown)
    printer.draw(result)
    report_of_result(part).save(printer.output or "")
    click.echo(f"The result is in {printer.output}.", err=True)


def _show_fit(
    printer: Printer,
    fit: "farr.Fit",
    level: float = DEFAULT_LEVEL,
    exponentiate: bool = False,
    ci: Any = None,
) -> None:
    shown = {"level": level, "ci": ci or fit.inference.intervals, "exponentiated": exponentiate}
    printer.show(
        lambda: fit.summary("stata" if printer.format == "stata" else "r", level, exponentiate, ci),
        lambda: fit.tidy(level, exponentiate, ci),
        lambda: {**fit_details(fit), **shown, "glance": fit.glance()},
        fit,
    )


def _show_curves(
    printer: Printer, result: Any, times: list[float] | None = None, curves: bool = False
) -> None:
    from farr.display.frames import frame_table
    from farr.display.page import Page

    table = result.at(times) if times else result.tidy() if curves else result.overview()
    title, medians, *rest = result.summary().parts
    limit = None if printer.output else ROWS_SHOWN
    asked = [frame_table(table, limit=limit)] if times or curves else []
    printer.show(
        lambda: Page.of([title, medians, *asked, *rest]),
        lambda: table,
        lambda: {"formula": result.formula, "facts": result.facts, "notes": result.notes},
        result,
    )


def _text(result: Any, fit: "farr.Fit | None", output: Path | None) -> str:
    from farr.display.frames import frame_table
    from farr.display.page import Page

    if hasattr(result, "summary"):
        page: str = result.summary()
        return page
    title = "\n".join([f"Model: {fit.formula}", *fit.data_lines()[:2]]) if fit else ""
    return Page.of([frame_table(_table(result), title, None if output else ROWS_SHOWN)])


def _table(result: Any) -> Any:
    """Ratios are written as they are printed, never as their logs, and with their name."""
    import polars as pl

    if hasattr(result, "is_log"):
        return result.tidy(exponentiate=result.is_log).with_columns(measure=pl.lit(result.measure))
    if isinstance(result, pl.DataFrame):
        return result
    return result.tidy() if hasattr(result, "tidy") else pl.DataFrame({"value": result})


def _details(result: Any, fit: "farr.Fit | None") -> dict[str, Any]:
    if fit is not None:
        notes = [*fit.notes, *getattr(result, "notes", ())]
        return {**fit_details(fit), "facts": getattr(result, "facts", ()), "notes": notes}
    details = {name: getattr(result, name, None) for name in ("subject", "facts", "notes")}
    if isinstance(result, farr.Test):
        details["level"] = result.conf_level
        details["null_value"] = result.null_value
        details["rows"] = result.rows and rows_details(result.rows)
        details["groups"] = None if result.groups is None else result.groups.to_dicts()
    return {name: value for name, value in details.items() if value is not None}
