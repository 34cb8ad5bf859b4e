"""Friedman's test of repeated measurements, by their ranks within each subject."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import FarrError
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.display.numbers import number
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.repeated import repeated
from farr.hypothesis.result import Test


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FriedmanTest(Test):
    groups: pl.DataFrame
    kendall_w: float  # 1 if every subject ranks the occasions alike
    values: Floats  # a row for each occasion


def friedman_test(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    id: str | None = None,
    subset: PerRow = None,
) -> FriedmanTest:
    """Compare repeated measurements by their ranks within subjects. As R's `friedman.test`.

    Give ("~ a + b + c", data), ("outcome ~ occasion | subject", data), or an array for each
    occasion. Subjects who lack a measurement are left out, and counted.

    >>> farr.friedman_test([1, 2, 1, 3], [2, 4, 3, 4], [5, 3, 4, 6]).statistic
    6.5

    :section: Compare measurements (6)
    :title: Friedman's test
    :purpose: Compare repeated measurements by ranks.
    :command: farr friedman-test "~ sbp_before + sbp" example:cohort
    :sides: ~ Measurements
    :param id: For "outcome ~ occasion", with a row for each measurement: the column of subjects.
    """
    from scipy.stats import rankdata  # friedmanchisquare gives no ranks, and refuses two occasions

    x, y = inputs(x, y, formula, data)
    found = repeated([x, y, *more], id, subset)
    k, n = found.values.shape
    centred = rankdata(found.values, axis=0) - (k + 1) / 2
    sums, squares = centred.sum(axis=1), np.square(centred).sum()
    if not squares:
        raise FarrError(
            "Each subject has the same value every time, so there is nothing to rank. "
            "Check the columns."
        )
    statistic = float((k - 1) * (sums @ sums) / squares)
    concordance = statistic / (n * (k - 1))
    figures = {"median": np.median(found.values, axis=1), "mean_rank": sums / n + (k + 1) / 2}
    return FriedmanTest(
        method="Friedman rank-sum test",
        statistic=statistic,
        statistic_name="chi-squared",
        df=k - 1.0,
        p_value=float(special.chdtrc(k - 1, statistic)),
        groups=pl.DataFrame({"group": found.labels, **figures}),
        kendall_w=concordance,
        values=found.values,
        **found.about([f"Kendall's W: {number(concordance, 4)}"]),
    )
