"""The commands that fit a model."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import farr
from farr.cli import options
from farr.cli.printing import reporting
from farr.errors import FarrError

if TYPE_CHECKING:
    import polars as pl

ROWS_SHOWN = 40


@click.command(no_args_is_help=True)
@click.argument("formula")
@click.argument("data")
@options.rows
@options.level
@options.output("stata")
def lm(
    formula: str, data: str, level: float, format: str | None, output: Path | None, **rows: Any
) -> None:
    """Fit a linear regression.

    farr lm "sbp ~ treatment + age + sex" example:cohort
    """
    with reporting(format, output, data) as printer:
        fit = farr.lm(formula, data, **rows)
        printer.show(
            lambda: fit.summary("stata" if format == "stata" else "r", level),
            lambda: fit.tidy(level),
            lambda: {**_details(fit), "level": level, "glance": fit.glance()},
        )


def _details(fit: "farr.Fit") -> dict[str, Any]:
    rows = fit.rows._asdict()
    del rows["log_weight"]
    return {
        "model": fit.title,
        "formula": fit.formula,
        "rows": {"used": fit.rows.used, **rows},
        "references": fit.references,
        "notes": fit.notes,
    }


@click.command(no_args_is_help=True)
@click.argument("formulas", nargs=-1, required=True, metavar="FORMULA...")
@click.argument("data")
@click.option("--type", default=1, help="1: terms in order. 2: after other terms. 3: after all.")
@options.rows
@options.output()
def anova(
    formulas: list[str], data: str, type: int, format: str | None, output: Path | None, **rows: Any
) -> None:
    """Test the terms of one model, or compare several nested ones.

    farr anova "sbp ~ age" "sbp ~ age + smoking" example:cohort
    """
    with reporting(format, output, data) as printer:
        fits = [farr.lm(formula, data, **rows) for formula in formulas]
        result = farr.anova(*fits, type=type)
        printer.show(result.summary, result.tidy, lambda: _details(fits[-1]))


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
@options.rows
@options.level
@options.output()
def predict(
    formula: str,
    data: str,
    new: str | None,
    at: list[str],
    interval: Literal["confidence", "prediction"],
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
        rows = _grid(at) if at else farr.read(new) if new else None
        fit = farr.lm(formula, data, **fitting)
        figures = fit.predict(rows, interval=interval, level=level)
        if rows is None:
            rows = pl.DataFrame({"row": fit.row_index + 1})
        clashes = {name: f"{name}_given" for name in figures.columns if name in rows.columns}
        table = rows.rename(clashes).hstack(figures)
        title = f"Predictions from {fit.formula}, with {100 * level:g}% {interval} intervals"
        printer.show(
            lambda: frame_table(table, title, None if output else ROWS_SHOWN).text(),
            lambda: table,
            lambda: {**_details(fit), "interval": interval, "level": level},
        )


def _grid(settings: list[str]) -> "pl.DataFrame":
    import polars as pl

    from farr.data.files import typed

    values: dict[str, list[str]] = {}
    current: list[str] | None = None
    for piece in ",".join(settings).split(","):
        name, equals, value = piece.rpartition("=")
        if equals:
            current = values.setdefault(name.strip(" `"), [])
        if current is None or not value.strip():
            raise FarrError(f"--at takes NAME=VALUE, as in --at age=40,60, not {piece!r}.")
        current.append(value.strip(" \"'"))
    text = pl.DataFrame(list(product(*values.values())), schema=list(values), orient="row")
    return pl.DataFrame([typed(column) for column in text])
