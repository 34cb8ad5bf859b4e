"""What a model gives `Fit.predict`, and the arithmetic that predictions share."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.engine.products import Block
from farr.formula.binding import PerRow
from farr.formula.variables import Variable
from farr.inference.coefficients import Coefficients
from farr.inference.inference import Inference
from farr.inference.wald import critical_values
from farr.models.base.links import Link

Scale = Literal["response", "link"]


class PredictionRequest(NamedTuple):
    """The arguments of `Fit.predict`."""

    new: Data
    interval: Literal["confidence", "prediction"]
    scale: Scale
    level: float
    weights: PerRow
    times: Sequence[float] | float | None
    random_effects: bool = True


class Prediction(NamedTuple):
    """How a model predicts for any block of rows."""

    figures: Callable[[Block], Floats]  # with the rows along the last axis
    coefficients: Coefficients  # say which rows are estimable
    work: int  # how many numbers that takes for each row
    # From figures (nan where there are none) and row numbers: a table, and the rows to warn of.
    table: Callable[[Floats, Array], tuple[pl.DataFrame, int]]
    warning: Callable[[int], str] = str  # for that number of rows
    each: int = 1  # the table's lines for a row
    with_strata: bool = False
    # What else new rows need: variables that must have a value, and columns that may lack one.
    effects: Sequence[Variable] = ()
    columns: Sequence[str] = ()


def row_roots(equation: Coefficients, block: Block) -> Floats:
    """Each row times the covariance's root; nan if it needs a coefficient that has no error."""
    roots = block.times(equation.root)
    if equation.without_error is not None:
        roots[block.times(np.diag(equation.without_error * 1.0)).any(axis=1)] = np.nan
    return roots


def linear_figures(
    inference: Inference,
    equation: Coefficients,
    block: Block,
    level: float,
    centre: Floats | None = None,
) -> Floats:
    """Each row's linear predictor less a `centre` row's, its standard error, and its margin."""
    linear, roots = equation.linear(block), row_roots(equation, block)
    if centre is not None:
        linear -= centre @ equation.values
        roots -= centre @ equation.root
    error = np.where(np.isinf(linear), np.nan, np.sqrt(np.vecdot(roots, roots)))
    return np.array([linear, error, critical_values(level, inference.df.of(roots)) * error])


def interval_table(link: type[Link], linear: Floats, error: Floats, margin: Floats) -> pl.DataFrame:
    """Estimates with intervals that were made on the link scale."""
    with np.errstate(all="ignore"):
        at, (low, high) = link(linear), link.interval(linear, margin)
        columns = {"estimate": at.mean, "std_error": error * np.abs(at.slope)}
    return pl.DataFrame(columns | {"conf_low": low, "conf_high": high}, nan_to_null=True)
