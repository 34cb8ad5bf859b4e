"""The commands that make journal tables and reports."""

from pathlib import Path
from typing import Any

import click
from click import argument, option

import farr
from farr.cli import options
from farr.cli.models import FITTING, fit_model
from farr.cli.options import split_names, together
from farr.cli.printing import reporting

_table_file = together(
    option("--title", help="The table's title."),
    option(
        "--output",
        "-o",
        type=click.Path(path_type=Path),
        help="Write a .docx, .html, .md, .tex or .csv file.",
    ),
)


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, (), False)}


def _deliver(table: Any, output: Path | None) -> None:
    if output:
        table.save(output)
    else:
        click.echo(table)


@click.command("table-one", no_args_is_help=True)
@argument("data")
@option("--columns", metavar="A,B,...", callback=split_names, help="Default: all.")
@option("--by", metavar="COLUMN", help="The groups to set side by side.")
@option("--median", metavar="A,B,...", callback=split_names, help="Default: the skewed columns.")
@option("--tests", is_flag=True, help="Add p-values.")
@options.selection
@_table_file
def table_one(data: str, output: Path | None, **given: Any) -> None:
    """Describe the participants, as a journal's first table does.

    farr table-one example:cohort --columns age,sex,bmi --by treatment -o table1.docx
    """
    with reporting(None, output, data, documents=True) as printer:
        source = options.take_data(data, given)
        _deliver(farr.table_one(source, **_given(given)), printer.output)


@click.command("regression-table", no_args_is_help=True)
@argument("formulas", nargs=-1, required=True, metavar="FORMULA...")
@argument("data")
@option("--crude", is_flag=True, help="Crude beside adjusted estimates.")
@option("--exposure", metavar="COLUMN", help="Show only this predictor.")
@options.family(None)
@options.rows
@options.level
@_table_file
def regression_table(formulas: list[str], data: str, output: Path | None, **given: Any) -> None:
    """Set one or more models in a journal's table.

    farr regression-table "died ~ treatment + age" example:cohort --family binomial --crude
    """
    with reporting(None, output, data, documents=True) as printer:
        source = options.take_data(data, given)
        fitting = {name: given.pop(name) for name in FITTING}
        fits = [fit_model(formula, source, **fitting) for formula in formulas]
        _deliver(farr.regression_table(*fits, **_given(given)), printer.output)


@click.command(no_args_is_help=True)
@argument("data")
@option("--outcome", required=True, help='A column, or an expression such as "Surv(time, died)".')
@option("--exposure", required=True, help="A column, or an expression.")
@option("--adjust", metavar="A,B,...", help='Such as "age,ns(bmi, 3),factor(race)".')
@option("--by", metavar="A,B,...", help="Subgroups.")
@option(
    "--model",
    help="linear, logistic, log_binomial, poisson, negative_binomial, ordinal, multinomial or cox. "
    "Default: by the outcome.",
)
@options.event
@options.order
@options.base("--reference")
@options.firth
@options.weights
@options.offset
@options.errors
@options.selection
@options.level
@option("--title", help="The report's title.")
@option(
    "--output", "-o", type=click.Path(path_type=Path), required=True, help="A .html or .docx file."
)
def report(data: str, output: Path, **given: Any) -> None:
    """Answer one question, with tables, figures, checks, methods and code.

    farr report example:cohort --outcome diabetes --exposure smoking --adjust age,sex -o study.html
    """
    with reporting(None, output, data, documents=True):
        from farr.publish.report.reporting import report_path

        destination = report_path(output, [data])
        source = options.take_data(data, given)
        given["reference"] = given.pop("base")
        written = farr.report(source, **_given(given))
        written.save(destination)
        click.echo(written.answer)
        click.echo(f"The report is in {output}.", err=True)


commands = [table_one, regression_table, report]
