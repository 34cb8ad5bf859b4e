"""The commands that fit a model."""

from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import farr
from farr.cli import options
from farr.cli.options import Format, Interval
from farr.cli.printing import reporting
from farr.errors import FarrError

if TYPE_CHECKING:
    import polars as pl

ROWS_SHOWN = 40


def lm(
    formula: options.Formula,
    data: options.DataFile,
    weights: options.Weights = None,
    subset: options.Subset = None,
    offset: options.Offset = None,
    level: options.Level = 0.95,
    format: options.FormatOption = None,
    output: options.Output = None,
) -> None:
    """Fit a linear regression."""
    with reporting(format, output, data) as printer:
        fit = farr.lm(formula, data, weights=weights, subset=subset, offset=offset)
        printer.show(
            lambda: fit.summary("stata" if format == Format.stata else "r", level),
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


def anova(
    formulas: Annotated[
        list[str], Argument(help="One formula to test its terms, or several to compare them.")
    ],
    data: options.DataFile,
    type: Annotated[int, Option(help="1: in order. 2: after other terms. 3: after all.")] = 1,
    weights: options.Weights = None,
    subset: options.Subset = None,
    offset: options.Offset = None,
    format: options.FormatOption = None,
    output: options.Output = None,
) -> None:
    """Test the terms of a model, or compare nested models."""
    with reporting(format, output, data) as printer:
        fits = [farr.lm(f, data, weights=weights, subset=subset, offset=offset) for f in formulas]
        result = farr.anova(*fits, type=type)
        printer.show(result.summary, result.tidy, lambda: _details(fits[-1]))


def predict(
    formula: options.Formula,
    data: options.DataFile,
    new: Annotated[
        str | None, Argument(help="A file of rows to predict for. Default: the fitted rows.")
    ] = None,
    at: Annotated[
        list[str] | None, Option(help="Values to predict at, all combined: age=40,60,sex=F.")
    ] = None,
    interval: Annotated[
        Interval, Option(help="For the mean (confidence) or for one person (prediction).")
    ] = Interval.confidence,
    weights: options.Weights = None,
    subset: options.Subset = None,
    offset: options.Offset = None,
    level: options.Level = 0.95,
    format: options.FormatOption = None,
    output: options.Output = None,
) -> None:
    """Fit a model and predict from it."""
    with reporting(format, output, data, new) as printer:
        import polars as pl

        from farr.display.frames import frame_table

        if at and new:
            raise FarrError("Give either a file of new rows or --at, not both.")
        rows = _grid(at) if at else farr.read(new) if new else None
        fit = farr.lm(formula, data, weights=weights, subset=subset, offset=offset)
        figures = fit.predict(rows, interval=interval.value, level=level)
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
