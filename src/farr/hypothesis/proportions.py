"""Tests of proportions: by the normal approximation, and exact."""

import math
from typing import Any

import numpy as np
from scipy import special

from farr.core.errors import FarrError, check_choice, listing
from farr.core.messages import Function, Message
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.pearson_statistic import (
    chi_square,
    corrected,
    expected_counts,
    pearson,
    small_expected,
    yates,
)
from farr.hypothesis.exact_binomial import exact_p_values, lower_bound, upper_bound
from farr.hypothesis.inputs.arguments import not_two_groups
from farr.hypothesis.inputs.binomial_counts import BinomialCounts, one_for_each, successes
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.measures import DIFFERENCE_IN_PROPORTIONS, PROPORTION
from farr.hypothesis.result import Alternative, Test, interval, read_alternative, read_level


def prop_test(
    x: Any = None,
    n: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    p: Any = None,
    correct: bool = True,
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    event: object = None,
    reference: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Test one proportion, or compare two or several. Agrees with R's `prop.test`.

    Give the events and the totals, a table of two columns with the events first, or
    ("outcome ~ 1", data) or ("outcome ~ group", data). One proportion is tested against `p`, by
    default 0.5; groups are compared with each other unless `p` has a value for each. The
    difference is the first group minus the second, or the other group minus the `reference`.
    For one proportion or a difference, `z` is the signed root of the statistic. With
    `correct=False` it is the textbook z.

    >>> farr.prop_test(498, 1000, p=0.5, correct=False)
    One-sample test of a proportion: 498 of 1000
    ...
    X-squared = 0.016, df = 1, z = -0.12649, p-value = 0.8993
    ...
    Proportion: 0.498
    95% confidence interval: 0.4670775 to 0.5289378
    ...

    :section: Compare counts and survival (2)
    :title: Test of proportions
    :sides: Outcome ~ Groups
    :purpose: The z-test of one or more proportions.
    :command: farr prop-test "died ~ sex" example:cohort
    :param reference: The group to subtract. Default: the second.
    :counts: events
    """
    x, n = inputs(x, n, formula, data)
    side = read_alternative(alternative)
    check_choice("correct", correct, (True, False))
    level = read_level(level, conf_level)
    found = successes(x, n, event, subset, weights)
    if reference is not None:
        if p is not None:
            raise not_two_groups()
        found = found.against(reference)
    groups, observed = len(found.labels), found.counts.table.reshape(-1, 2)
    compares = p is None and groups > 1
    if compares:
        found.pooled()
        expected = expected_counts(observed)
    else:
        null = one_for_each("p", 0.5 if p is None else p, found.labels)
        if not ((null > 0) & (null < 1)).all():
            raise FarrError(f"p must lie between 0 and 1, not {p!r}. For 25% write 0.25.")
        expected = found.totals[:, None] * np.column_stack([1 - null, null])
    gaps = observed - expected
    correction = yates(gaps, correct and groups <= 2)
    if correct and groups == 2 and not compares:
        correction = 0.5  # R does not cap it here
    estimates: dict[str, Any]
    if groups == 1:
        method, facts = "One-sample test of a proportion", ["Interval: Wilson score"]
        estimates = _proportion(found, correction, level, side) | {"null_value": null.item()}
    elif groups == 2 and compares:
        method, facts = "Two-sample test of equal proportions", ["Interval: Wald"]
        estimates = _difference(found, correction, level, side)
    elif side == "two_sided":
        method = f"{groups}-sample test of {'equal' if compares else 'given'} proportions"
        facts, estimates = [], {}
    else:
        raise FarrError(
            "A one-sided test is for one proportion, or for two groups without p. "
            "Leave out alternative."
        )
    statistic = pearson(observed, expected, correction)
    if estimates:
        estimates["z"] = math.copysign(math.sqrt(statistic), gaps[0, 1]) + 0.0  # never -0
    notes = small_expected(
        expected, Message("Use ", Function("fisher_test" if compares else "binom_test"), ".")
    )
    return Test(
        method=corrected(method, correction),
        groups=found.frame if compares or groups == 1 else found.frame(p=null),
        **chi_square(statistic, groups - compares, side, gaps[0, 1]),
        **estimates,
        **found.counts.about(
            [corrected(fact, correction) for fact in facts],
            notes,
            found.subject,
            "proportions" if compares else "given",
        ),
    )


def _proportion(
    found: BinomialCounts, correction: float, level: float, side: Alternative
) -> dict[str, Any]:
    events, n = found.events.item(), found.totals.item()

    def wilson(count: float, z: float) -> float:
        """The proportion that puts `count` at z standard errors below its expectation."""
        return (count + z * z / 2 + z * math.sqrt(count * (n - count) / n + z * z / 4)) / (
            n + z * z
        )

    low, high = events - correction, events + correction
    bounds = interval(
        lambda tail: wilson(low, special.ndtri(tail)) if low > 0 else 0.0,
        lambda tail: wilson(high, -special.ndtri(tail)) if high < n else 1.0,
        level,
        side,
        (0.0, 1.0),
    )
    return {
        "estimate": events / n,
        "effect_measure": PROPORTION,
        "conf_int": bounds,
        "conf_level": level,
    }


def _difference(
    found: BinomialCounts, correction: float, level: float, side: Alternative
) -> dict[str, Any]:
    shares = found.events / found.totals
    estimate = float(shares[0] - shares[1])
    error = math.sqrt((shares * (1 - shares) / found.totals).sum())

    def margin(tail: float) -> float:
        return float(correction * (1 / found.totals).sum() - error * special.ndtri(tail))

    return {
        "estimate": estimate,
        "effect_measure": DIFFERENCE_IN_PROPORTIONS,
        "sides": found.labels,
        "null_value": 0.0,
        "conf_int": interval(
            lambda tail: max(-1.0, estimate - margin(tail)),
            lambda tail: min(1.0, estimate + margin(tail)),
            level,
            side,
            (-1.0, 1.0),
        ),
        "conf_level": level,
    }


def binom_test(
    x: Any = None,
    n: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    p: float = 0.5,
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    event: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """The exact test of one proportion. Agrees with R's `binom.test`.

    Give the events and the total, [events, others], a yes/no column or its `value_counts()`, or
    ("outcome ~ 1", data).

    >>> farr.binom_test(7, 20, p=0.2)
    Exact binomial test: 7 of 20
    ...
    events = 7, p-value = 0.09822
    ...
    Proportion: 0.35
    95% confidence interval: 0.1539092 to 0.5921885
    ...

    :section: Compare counts and survival (1)
    :title: Exact binomial test
    :sides: Outcome ~
    :command: farr binom-test "died ~ 1" example:cohort
    :counts: events
    """
    level = read_level(level, conf_level)
    x, n = inputs(x, n, formula, data)
    side = read_alternative(alternative)
    found = successes(x, n, event, subset, weights)
    if len(found.labels) > 1:
        raise FarrError(
            Function("binom_test"),
            f" takes one proportion, but there are groups: {listing(found.labels)}. To compare "
            "them, use ",
            Function("fisher_test"),
            " or ",
            Function("prop_test"),
            ".",
        )
    null = one_for_each("p", p, found.labels).item()
    if not 0 <= null <= 1:
        raise FarrError(f"p must lie between 0 and 1, not {p!r}. For 25% write 0.25.")
    events, total = int(found.events.item()), int(found.totals.item())
    counts = np.array([[events], [total]], np.float64)
    bounds = interval(
        lambda tail: lower_bound(counts[0], counts[1], tail).item(),
        lambda tail: upper_bound(counts[0], counts[1], tail).item(),
        level,
        side,
        (0.0, 1.0),
    )
    return Test(
        method="Exact binomial test",
        statistic=float(events),
        statistic_name="events",
        p_value=exact_p_values(counts[0], counts[1], np.array([null], np.float64), side).item(),
        estimate=events / total,
        effect_measure=PROPORTION,
        conf_int=bounds,
        conf_level=level,
        null_value=null,
        alternative=side,
        groups=found.frame,
        **found.counts.about(["Interval: exact (Clopper-Pearson)"], subject=found.subject),
    )
