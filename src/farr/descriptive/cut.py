"""Measurements cut into intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice, count, warn
from farr.core.messages import Message, Option
from farr.data.columns import MISSING, Array
from farr.data.memory import load_values
from farr.data.table import as_series, to_column
from farr.display.numbers import label
from farr.formula.functions import categories
from farr.formula.values import as_decimals, as_factor, vector
from farr.hypothesis.inputs.arguments import series_name


def cut(
    x: Any,
    breaks: Any,
    labels: Sequence[str] | None = None,
    right: bool = True,
    include_lowest: bool = False,
    dig_lab: int = 3,
) -> pl.Series:
    """Put measurements into intervals, as a Polars Enum. Agrees with R's `cut`.

    `breaks` are the edges, or a number of equal intervals. A value outside them becomes null,
    with a warning.

    >>> list(farr.cut([17, 25, 31], [0, 18.5, 25, 100], right=False))
    ['[0,18.5)', '[25,100)', '[25,100)']
    """
    check_choice("right", right, [True, False])
    check_choice("include_lowest", include_lowest, [True, False])
    check_choice("dig_lab", dig_lab, range(1, 16))
    if isinstance(labels, bool):
        raise FarrError("labels must be a name for each interval. For codes, use .to_physical().")
    name = series_name(x, "")
    values = _numbers(name or "x", x)
    names = None if labels is None else to_column("labels", load_values("labels", labels))
    edges = _numbers("breaks", breaks)
    if not len(edges) or np.isnan(edges).any():
        raise FarrError("breaks must be numbers, with none missing.")
    with np.errstate(all="ignore"):  # a range that overflows is refused
        rule = categories.cut(values, edges, names, bool(include_lowest), bool(right), dig_lab)
    result = as_factor(rule(values))
    if len(outside := values[(result.codes == MISSING) & ~np.isnan(values)]):
        ends = " to ".join(map(label, np.unique([outside.min(), outside.max()]).tolist()))
        at_edge = bool(np.isin(outside, edges).any())
        remedy = (
            Message("Widen the breaks, or set ", Option("include_lowest", True), ".")
            if at_edge
            else "Widen the breaks."
        )
        warn(
            Message(
                f"The breaks leave out {count(len(outside), 'value')} of {name or 'x'} "
                f"({ends}), now missing. ",
                remedy,
            )
        )
    return as_series(name, result)


def _numbers(name: str, given: Any) -> Array:
    return vector(as_decimals(to_column(name, load_values(name, given, copy=False))))
