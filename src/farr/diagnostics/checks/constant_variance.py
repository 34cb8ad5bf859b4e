"""Whether the residuals spread more in some rows than in others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.diagnostics.checks.finding import (
    EVIDENCE,
    Finding,
    judged,
    label,
    robust_errors,
    rough,
    unjudged,
)
from farr.diagnostics.checks.residuals import Residuals, cut_points
from farr.inference.wald import chi_square_tail

LARGE_RATIO = 1.5  # of standard deviations
SMALLEST_GROUP = 5


class Spread(NamedTuple):
    variable: str
    groups: str
    ratio: float
    p_value: float


def constant_variance(residuals: Residuals) -> Finding:
    spreads = list(_spreads(residuals)) if len(residuals.free) >= 2 * SMALLEST_GROUP else []
    if not spreads:
        return unjudged("constant variance", "there are no groups of rows large enough to compare")
    limit = EVIDENCE / len(spreads)
    worst = max(spreads, key=lambda s: (s.p_value < limit and s.ratio >= LARGE_RATIO, s.ratio))
    return judged(
        "constant variance",
        worst.variable,
        size=worst.ratio,
        unit="ratio of residual SDs",
        matters=worst.ratio >= LARGE_RATIO,
        p_value=worst.p_value,
        multiplier=len(spreads),
        too_few=residuals.too_few,
        text=f"across {worst.groups} of {label(residuals.fit, worst.variable)}, the largest "
        f"residual SD is {rough(worst.ratio)} times the smallest",
        remedy=robust_errors(residuals.fit),
        advice="The standard errors may be wrong.",
        why_harmless="The robust errors allow for that."
        if residuals.fit.inference.variance
        else "",
    )


def _spreads(residuals: Residuals) -> Iterator[Spread]:
    errors = residuals.standardised
    # Im's correction to Glejser's test, without which skewness would pass for unequal spread.
    sizes = np.abs(errors) - np.sign(errors).mean() * errors
    sizes -= sizes.mean()
    squares = errors * errors
    for variable, ordered, codes in _groupings(residuals):
        counts = np.bincount(codes)
        if (large := counts >= SMALLEST_GROUP).sum() > 1:
            variances = np.bincount(codes, squares)[large] / counts[large]
            sums = np.bincount(codes, sizes)[large]
            p_value = _test(counts[large], sums, sizes.var(), ordered)
            groups = "quarters" if ordered else "levels"
            yield Spread(variable, groups, np.sqrt(variances.max() / variances.min()), p_value)


def _groupings(residuals: Residuals) -> Iterator[tuple[str, bool, Array]]:
    """What the rows are grouped by, whether the groups are ordered, and each row's group."""

    def quarters(values: Array) -> Array:
        # Ties at the top must not empty the last group, as they would for a column of 0 and 1.
        cuts = cut_points(values, 4)
        above = (values >= cut if cut == values.max() else values > cut for cut in cuts)
        return np.asarray(sum(side.view(np.int8) for side in above), np.intp)

    free, variables = residuals.free, residuals.fit.design.variables
    if len(variables) > 1 or any(v.levels is None and v.width > 1 for v in variables.values()):
        yield "the fitted values", True, quarters(residuals.linear[free])
    for name, variable in variables.items():
        if variable.levels is not None:
            yield name, False, residuals.values(name)[free].astype(np.intp)
        elif variable.width == 1:
            yield name, True, quarters(residuals.values(name)[free])


def _test(counts: Array, sums: Array, variance: Floats, ordered: bool) -> float:
    """For any difference between the groups' means or, if they are ordered, also for a trend."""
    total, df = counts.sum(), len(counts) - 1
    sums = sums - counts * sums.sum() / total
    p_value = chi_square_tail(sums @ (sums / counts) / variance, df)
    if not ordered or df == 1:
        return p_value
    ranks = np.cumsum(counts) - counts / 2 - total / 2
    trend = chi_square_tail((ranks @ sums) ** 2 / (counts @ ranks**2) / variance, 1)
    # A spread that grows steadily is usual, so the trend gets 80% of the significance level.
    return min(trend / 0.8, p_value / 0.2)
