"""Pearson's statistic, and the parts of a result that chi-square tests share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import Note
from farr.core.messages import Message
from farr.data.columns import Floats
from farr.hypothesis.inputs.count_tables import Counts
from farr.hypothesis.result import Alternative, tail_p

LEAST_EXPECTED = 5  # Cochran's (1954) rule, at which R warns
_COLUMNS_SHOWN = 50


def expected_counts(table: Floats) -> Floats:
    return np.asarray(table.sum(axis=1, keepdims=True) * table.sum(axis=0) / table.sum())


def yates(gaps: Floats, wanted: bool) -> float:
    """Half a count, or less where that would carry a count past what is expected."""
    return min(0.5, float(np.abs(gaps).min())) if wanted else 0.0


def pearson(observed: Floats, expected: Floats, correction: float = 0.0) -> float:
    with np.errstate(over="ignore"):  # a vanishing probability rightly gives infinity
        return float(((np.abs(observed - expected) - correction) ** 2 / expected).sum())


def chi_square(
    statistic: float, df: int, side: Alternative = "two_sided", direction: float = 0.0
) -> dict[str, Any]:
    """A `Test`'s figures. One side is tested by the root, with the sign of `direction`."""
    if side == "two_sided":
        p_value = float(special.chdtrc(df, statistic))
    else:
        z = math.copysign(math.sqrt(statistic), direction)
        p_value = tail_p(special.ndtr(z), special.ndtr(-z), side)
    figures = {"statistic": float(statistic), "df": float(df), "p_value": p_value}
    return {**figures, "statistic_name": "X-squared", "alternative": side}


def corrected(method: str, correction: float) -> str:
    return method + (" with continuity correction" if correction > 0 else "")


def small_expected(expected: Floats, remedy: str) -> list[Note]:
    if not (small := int(np.count_nonzero(expected < LEAST_EXPECTED))):
        return []
    return [
        Note(
            Message(
                f"The expected count is below {LEAST_EXPECTED} in {small} of {expected.size} "
                f"cells (the least is {expected.min():.3g}), so the p-value may be wrong. ",
                remedy,
            )
        )
    ]


def shown_counts(counts: Counts) -> Callable[[], pl.DataFrame] | None:
    """A `Test`'s groups, unless the table is too wide to print."""
    return counts.frame if counts.table.shape[1] <= _COLUMNS_SHOWN else None
