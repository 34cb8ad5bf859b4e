"""The commands that fit a model."""

from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import farr
from farr.cli import options
from farr.cli.patterns import read_settings
from farr.cli.printing import reporting, rows_details
from farr.errors import FarrError

if TYPE_CHECKING:
    import polars as pl

ROWS_SHOWN = 40
FITTING = ("family", "link", "event", "firth", "weights", "offset", "subset", "vcov", "cluster")


def fit_model(formula: str, data: Any, family: str | None = None, **given: Any) -> "farr.Fit":
    if family:
        return farr.glm(formula, data, family, **given)
    if unused := [name for name in ("link", "event", "firth") if given.pop(name, None)]:
        raise FarrError(f"--{unused[0]} needs --family.")
    return farr.lm(formula, data, **given)


def _show_fit(
    formula: str,
    data: str,
    level: float,
    format: str | None,
    output: Path | None,
    exponentiate: bool = False,
    ci: Literal["wald", "profile"] | None = None,
    **fitting: Any,
) -> None:
    with reporting(format, output, data) as printer:
        source = options.take_data(data, fitting)
        fit = fit_model(formula, source, **fitting)
        shown = {"level": level, "ci": ci or fit.interval_method, "exponentiated": exponentiate}
        printer.show(
            lambda: fit.summary("stata" if format == "stata" else "r", level, exponentiate, ci),
            lambda: fit.tidy(level, exponentiate, ci),
            lambda: {**details(fit), **shown, "glance": fit.glance()},
        )


@click.command(no_args_is_help=True)
@click.argument("formula")
@click.argument("data")
@options.rows
@options.level
@options.output("stata")
def lm(**given: Any) -> None:
    """Fit a linear regression.

    farr lm "sbp ~ treatment + age + sex" example:cohort
    """
    _show_fit(**given)


@click.command(no_args_is_help=True)
@click.argument("formula")
@click.argument("data")
@options.family("binomial")
@options.rows
@options.level
@click.option("--ci", type=click.Choice(["wald", "profile"]), help="How intervals are made.")
@click.option("--exponentiate", is_flag=True, help="Ratios in CSV, JSON and Stata's layout.")
@options.output("stata")
def glm(**given: Any) -> None:
    """Fit a logistic regression, or another generalised linear model.

    farr glm "diabetes ~ age + bmi" example:cohort --family binomial
    """
    _show_fit(**given)


def details(fit: "farr.Fit") -> dict[str, Any]:
    return {
        "model": fit.title,
        "formula": fit.formula,
        "kind": fit.model.kind,
        "measure": fit.measure,
        "event": fit.event,
        "robust": fit.robust,
        "rows": rows_details(fit.rows),
        "references": fit.references,
        "notes": fit.notes,
    }


@click.command(no_args_is_help=True)
@click.argument("formulas", nargs=-1, required=True, metavar="FORMULA...")
@click.argument("data")
@click.option("--type", default=1, help="1: terms in order. 2: after other terms. 3: after all.")
@options.family(None)
@options.rows
@options.output()
def anova(
    formulas: list[str],
    data: str,
    type: int,
    format: str | None,
    output: Path | None,
    **fitting: Any,
) -> None:
    """Test the terms of one model, or compare several nested ones.

    farr anova "sbp ~ age" "sbp ~ age + smoking" example:cohort
    """
    with reporting(format, output, data) as printer:
        source = options.take_data(data, fitting)
        fits = [fit_model(formula, source, **fitting) for formula in formulas]
        result = farr.anova(*fits, type=type)
        printer.show(result.summary, result.tidy, lambda: details(fits[-1]))


@click.command(no_args_is_help=True)
@click.argument("formula")
@click.argument("data")
@click.argument("new", required=False)
@click.option("--at", multiple=True, help="Values to predict at, all combined: age=40,60,sex=F.")
@click.option(
    "--interval",
    type=click.Choice(["confidence", "prediction"]),
    default="confidence",
    help="For the mean of such people, or for one of them.",
)
@click.option("--scale", type=click.Choice(["response", "link"]), default="response")
@options.family(None)
@options.rows
@options.level
@options.output()
def predict(
    formula: str,
    data: str,
    new: str | None,
    at: list[str],
    interval: Literal["confidence", "prediction"],
    scale: Literal["response", "link"],
    level: float,
    format: str | None,
    output: Path | None,
    **fitting: Any,
) -> None:
    """Fit a model and predict from it.

    Predictions are for the rows of the file NEW, the values of --at, or else the fitted rows.

    farr predict "sbp ~ age + sex" example:cohort --at age=50,70 --at sex=male
    """
    with reporting(format, output, data, new) as printer:
        import polars as pl

        from farr.display.frames import frame_table

        if at and new:
            raise FarrError("Give either a file of new rows or --at, not both.")
        spelling = {name: fitting[name] or None for name in ("na", "encoding", "decimal", "dates")}
        source = options.take_data(data, fitting)
        fit = fit_model(formula, source, **fitting)
        alike = new and Path(new).suffix.lower() == Path(data).suffix.lower()
        rows = (
            _grid(at, fit) if at else farr.read(new, **(spelling if alike else {})) if new else None
        )
        figures = fit.predict(rows, interval, scale, level)
        if rows is None:
            rows = pl.DataFrame({"row": fit.row_index + 1})
        clashes = {name: f"{name}_given" for name in figures.columns if name in rows.columns}
        table = rows.rename(clashes).hstack(figures)
        title = f"Predictions from {fit.formula}, with {100 * level:g}% {interval} intervals"
        title = "\n".join([title, *fit.model.facts()])
        printer.show(
            lambda: frame_table(table, title, None if output else ROWS_SHOWN).text(),
            lambda: table,
            lambda: {**details(fit), "interval": interval, "level": level},
        )


def _grid(settings: list[str], fit: "farr.Fit") -> "pl.DataFrame":
    columns = (column.to_frame() for column in read_settings(settings, fit).values())
    return reduce(
        lambda left, right: left.join(right, how="cross", maintain_order="left_right"), columns
    )
