"""`farr predict`, which stands for a method of a fit rather than for a public function."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import farr
from farr.cli import options, steps
from farr.cli.fitting import fit_details, fitted, model_options, take_model_options
from farr.cli.printing import Printer, reporting
from farr.cli.results import ROWS_SHOWN
from farr.core.errors import FarrError
from farr.operations.patterns import read_settings
from farr.operations.table import Operation

if TYPE_CHECKING:
    import polars as pl

PREDICT = Operation("predict", "Fit a model and predict from it.", "Ask a model", rank=9)


def make_command() -> click.Command:
    shared = [options.times, *model_options(()), *options.DATA_OPTIONS, options.level]
    params = [*_PARAMETERS, *shared, *options.output()]
    return steps.Command(
        "predict", callback=predict, params=params, help=predict.__doc__, no_args_is_help=True
    )


_PARAMETERS: list[click.Parameter] = [
    click.Argument(["formula"]),
    click.Argument(["data"]),
    click.Argument(["new"], required=False),
    click.Option(
        ["--at"], multiple=True, help="Values to predict at, all combined: age=40,60,sex=F."
    ),
    click.Option(
        ["--interval"],
        type=click.Choice(["confidence", "prediction"]),
        default="confidence",
        help="For the mean of such people, or for one of them.",
    ),
    click.Option(["--scale"], type=click.Choice(["response", "link"]), default="response"),
    click.Option(
        ["--random-effects/--no-random-effects"],
        default=True,
        help="In a mixed model, add the effects of each row's group.",
    ),
]


def predict(
    formula: str,
    data: str,
    new: str | None,
    at: list[str],
    interval: Literal["confidence", "prediction"],
    scale: Literal["response", "link"],
    times: list[float] | None,
    random_effects: bool,
    level: float,
    format: str | None,
    output: Path | None,
    **values: Any,
) -> None:
    """Fit a model and predict from it.

    Predictions are for the rows of the file NEW, the values of --at, or else the fitted rows.

    CSV, and a .parquet file, are written a piece at a time, so the rows need not fit in memory.

    farr predict "sbp ~ age + sex" example:cohort --at age=50,70 --at sex=male
    """
    is_parquet = output is not None and output.suffix.lower() == ".parquet" and not format
    with reporting(format, output, data, new, documents=is_parquet) as printer:
        import polars as pl

        from farr.display.frames import frame_table
        from farr.models.base.prediction import PredictionRequest

        if at and new:
            raise FarrError("Give either a file of new rows or --at, not both.")
        values = options.only_set(values)
        spelling = {name: values.get(name) for name in ("na", "encoding", "decimal", "dates")}
        source = options.take_data(data, values)
        fit = fitted(formula, source, take_model_options(values))
        if new:
            _refuse_replaced_columns(fit)
        alike = new and Path(new).suffix.lower() == Path(data).suffix.lower()
        rows = (
            _grid(at, fit) if at else farr.scan(new, **(spelling if alike else {})) if new else None
        )
        predictions = fit.predictions(
            PredictionRequest(rows, interval, scale, level, None, times, random_effects)
        )
        if printer.format in ("csv", "parquet"):
            _write_pieces(printer, predictions.tables())
            return
        is_glimpse = printer.format != "json" and not printer.output
        table = pl.concat(predictions.tables(enough=ROWS_SHOWN if is_glimpse else float("inf")))
        shown = table.head(ROWS_SHOWN) if is_glimpse else table
        rest = predictions.size - len(shown)
        more = f"{rest} more rows: ask for CSV, or a file, to get them all." if rest else ""
        title = f"Predictions from {fit.formula}, with {100 * level:g}% {interval} intervals"
        if fit.is_timed:
            what = (
                "survival" if times else "log hazard ratio" if scale == "link" else "hazard ratio"
            )
            against = " against the reference levels, at the mean of each measurement"
            title += f"\nEach estimate is the {what}{'' if times else against}"
        title = "\n".join([title, *fit.model.summary_lines()])
        printer.show(
            lambda: replace(frame_table(shown, title), footer=more).text(),
            lambda: table,
            lambda: {**fit_details(fit), "interval": interval, "level": level},
        )


def _refuse_replaced_columns(fit: "farr.Fit") -> None:
    from farr.data.origin import Derive

    origin = fit.spec.data
    for step in origin.steps:
        if isinstance(step, Derive) and step.name in origin.names and step.name in fit.table.names:
            raise FarrError(
                f"--derive replaces {step.name} in DATA but not in NEW, where it would mean "
                "something else. Write the expression in the formula instead."
            )


def _write_pieces(printer: Printer, tables: "Iterator[pl.DataFrame]") -> None:
    from farr.data.saving import csv_parts, write_tables

    as_text = replace(printer, format="text", output=None)
    if printer.output:
        write_tables(printer.output, tables, printer.format)
        return
    for text in filter(None, csv_parts(tables)):
        as_text.show(partial(text.removesuffix, "\n"), tables.__next__)


def _grid(settings: list[str], fit: "farr.Fit") -> "pl.DataFrame":
    columns = (column.to_frame() for column in read_settings(settings, fit).values())
    return reduce(
        lambda left, right: left.join(right, how="cross", maintain_order="left_right"), columns
    )
