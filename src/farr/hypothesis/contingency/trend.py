"""The Cochran-Armitage test for a trend in proportions."""

import math
from typing import Any

import numpy as np

from farr.core.errors import FarrError, listing
from farr.data.sources import Data
from farr.display.numbers import label
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.pearson_statistic import (
    chi_square,
)
from farr.hypothesis.inputs.binomial_counts import one_for_each, successes
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.measures import TREND_IN_PROPORTIONS
from farr.hypothesis.result import Test


def trend_test(
    x: Any = None,
    n: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    score: Any = None,
    event: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """The Cochran-Armitage test for a trend in proportions. Agrees with R's `prop.trend.test`.

    Give the groups as to `prop_test`. Their scores are 1, 2, 3 and so on, even if the groups are
    numbers, unless `score` gives others, in order or in a dict by group.

    >>> farr.trend_test([15, 10, 5], [30, 30, 30])
    Chi-square test for trend in proportions: 15 of 30, 10 of 30 and 5 of 30
    ...
    X-squared = 7.5, df = 1, p-value = 0.00617
    Change in proportion per unit of score: -0.1666667
    ...

    :section: Compare counts and survival (5)
    :title: Test for trend
    :sides: Outcome ~ Ordered groups
    :purpose: The chi-square test for a trend in proportions.
    :command: farr trend-test "died ~ smoking" example:cohort
    :counts: events
    :without: plot
    """
    x, n = inputs(x, n, formula, data)
    found = successes(x, n, event, subset, weights)
    if (groups := len(found.labels)) < 2:
        raise FarrError('A trend needs two or more groups, as in "outcome ~ group".')
    pooled, totals = found.pooled(), found.totals
    scores = one_for_each("score", range(1, groups + 1) if score is None else score, found.labels)
    if scores.min() == scores.max():
        raise FarrError("The scores are all the same. Give scores that order the groups.")
    unit = 2.0 ** (math.frexp(np.abs(scores).max())[1] - 1)  # exact, and keeps squares in range
    centred = scores / unit - scores[0] / unit
    centred -= np.average(centred, weights=totals)
    spread = float(totals @ centred**2)
    slope = float(centred @ (found.events - totals * pooled)) / spread
    used = listing(f"{g} = {label(s)}" for g, s in zip(found.labels, scores, strict=True))
    return Test(
        method="Chi-square test for trend in proportions",
        estimate=slope / unit,
        effect_measure=TREND_IN_PROPORTIONS,
        groups=found.frame(score=scores),
        **chi_square(slope**2 * spread / (pooled * (1 - pooled)), 1),
        **found.counts.about([f"Scores: {used}"], subject=found.subject, kind="trend"),
    )
