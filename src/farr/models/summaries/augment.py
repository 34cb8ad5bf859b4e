"""What each row had, beside what the model expects of it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from farr.data.sources import Source, require_column
from farr.data.table import as_series
from farr.display.frames import beside
from farr.models.base.category_model import CategoryModel
from farr.models.base.hazard_model import HazardModel
from farr.models.base.model import Model


def augmented(
    model: Model, data: Source, columns: str | Sequence[str], all_rows: bool
) -> pl.DataFrame:
    """The table of `Fit.augment`."""
    table = _figures(model)
    if all_rows:
        every = pl.DataFrame({"row": np.arange(1, model.model_frame.rows.table.height + 1)})
        if "outcome" in table.columns:
            outcomes = table.select("outcome").unique(maintain_order=True)
            every = every.join(outcomes, how="cross", maintain_order="left_right")
        table = every.join(table, every.columns, "left", maintain_order="left")
    carried = {}
    for given in columns if isinstance(columns, list | tuple) else [columns]:
        name = require_column("columns", str(given), data.names)
        carried[name] = as_series(name, data.load([name])[0]).gather(table["row"] - 1)
    return pl.DataFrame(beside(carried, table.to_dict()))


def _figures(model: Model) -> pl.DataFrame:
    """Of the complete rows. In every model, the residual is observed minus fitted."""
    rows = model.model_frame.positions.astype(np.int64) + 1
    observed = model.model_frame.rows.collect(lambda frame: frame.outcomes[0])
    if isinstance(model, HazardModel):
        residual = model.residuals("martingale")
        fitted = observed - residual
    else:
        fitted, residual = model.fitted("response"), model.residuals("response")
    labels = {"row": rows}
    if isinstance(model, CategoryModel):
        categories = np.array(model.info.categories)
        labels = {"row": rows.repeat(len(categories)), "outcome": np.tile(categories, len(rows))}
        observed = observed[:, None] == np.arange(len(categories))
    figures = {"observed": observed.astype(np.float64), "fitted": fitted, "residual": residual}
    return pl.DataFrame(labels | {name: values.ravel() for name, values in figures.items()})
