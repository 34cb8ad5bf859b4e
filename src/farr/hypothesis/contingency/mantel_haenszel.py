"""Mantel and Haenszel's test and common odds ratio. Each table is rows by columns by strata."""

import math
from typing import Any

import numpy as np
from scipy import special

from farr.core.errors import FarrError, Note, check_choice
from farr.core.messages import Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.hypergeometric import Stratified
from farr.hypothesis.contingency.pearson_statistic import (
    chi_square,
    corrected,
    shown_counts,
)
from farr.hypothesis.inputs.complete_cases import inputs, split_strata
from farr.hypothesis.inputs.count_tables import counted, event_last
from farr.hypothesis.inputs.table_shapes import in_strata, two_way
from farr.hypothesis.measures import COMMON_ODDS_RATIO
from farr.hypothesis.result import Test, interval, read_alternative, read_level

MAX_DF = 500  # the covariance matrix has this many rows, and is decomposed
_NUMBERS_AT_ONCE = 1_000_000  # strata are taken some at a time, to bound memory


def mantel_haenszel_test(
    x: Any = None,
    y: Any = None,
    z: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    strata: PerRow = None,
    correct: bool = True,
    exact: bool = False,
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    event: object = None,
    reference: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Test for association within strata. Agrees with R's `mantelhaen.test`.

    Give ("outcome ~ exposure | strata", data), three arrays (exposure, outcome, strata), or a table
    of rows by columns by strata. The strata can be given as `strata` instead. For 2 x 2 tables it
    gives the common odds ratio of the event, in the second row against the first, or against
    `reference`. With `exact`, the test, estimate and interval are conditional on each stratum's
    margins. Larger tables get the generalised test.

    >>> table = [[[10, 6], [5, 9]], [[4, 3], [11, 12]]]
    >>> farr.mantel_haenszel_test(table)
    Mantel-Haenszel test with continuity correction: a 2 x 2 x 2 table
    ...
    X-squared = 4.4939, df = 1, p-value = 0.03402
    ...
    Common odds ratio (row 2 divided by row 1): 3.87234
    95% confidence interval: 1.256363 to 11.93526
    ...

    :section: Compare counts and survival (7)
    :title: Mantel-Haenszel test
    :sides: Outcome ~ Exposure
    :purpose: Test an association within strata.
    :command: farr mantel-haenszel-test "died ~ treatment | sex" example:cohort
    :counts: strata
    :param exact: The exact conditional test, for 2 x 2 tables.
    :param strata: In place of | in the formula.
    """
    x, y = inputs(x, y, formula, data)
    side = read_alternative(alternative)
    check_choice("correct", correct, (True, False))
    check_choice("exact", exact, (True, False))
    level = read_level(level, conf_level)
    x, after_bar = split_strata(x) if isinstance(x, str) else (x, None)
    strata, *again = [given for given in (after_bar, z, strata) if given is not None] or [None]
    if again:
        raise FarrError("The strata are given twice. Give them after |, as z, or as strata.")
    counts = two_way(in_strata(counted(x, y, subset=subset, weights=weights, strata=strata)))
    rows, columns, layers = counts.table.shape
    facts = [f"Strata: {layers} (the table shows their sum)"]
    if rows > 2 or columns > 2:
        if exact or side != "two_sided" or event is not None or reference is not None:
            raise FarrError(
                "exact, alternative, event and reference are for 2 x 2 tables, "
                f"not {rows} x {columns}. Leave them out, or choose two levels of each variable."
            )
        return Test(
            method="Cochran-Mantel-Haenszel test",
            groups=shown_counts(counts),
            **chi_square(_association(counts.table, False)[0], (rows - 1) * (columns - 1)),
            **counts.about(facts),
        )
    counts = event_last(counts, event, reference)
    statistic, correction, excess = _association(counts.table, correct)
    shared: dict[str, Any] = {
        "effect_measure": COMMON_ODDS_RATIO,
        "sides": counts.levels[0][::-1],
        "null_value": 1.0,
        "conf_level": level,
        "groups": counts.frame(),
    }
    if exact:
        tables = Stratified(counts.table)
        facts.append("Estimate: conditional maximum likelihood, with the exact interval")
        return Test(
            method="Exact Mantel-Haenszel test",
            p_value=tables.p_value(1.0, side),
            estimate=tables.estimate(),
            conf_int=tables.conf_int(level, side),
            alternative=side,
            **shared,
            **counts.about(facts),
        )
    ratio, error = _common_odds_ratio(counts.table)
    no_interval = Note(
        Message(
            f"Zero cells make the common odds ratio {ratio:g}, so it has no interval. ",
            Option("exact", True),
            " gives one.",
        )
    )
    return Test(
        method=corrected("Mantel-Haenszel test", correction),
        estimate=ratio,
        conf_int=interval(
            lambda tail: ratio * math.exp(error * special.ndtri(tail)),
            lambda tail: ratio / math.exp(error * special.ndtri(tail)),
            level,
            side,
            (0.0, math.inf),
        ),
        **shared,
        **chi_square(statistic, 1, side, excess),
        **counts.about(
            [*facts, "Interval: Robins-Breslow-Greenland"],
            [no_interval] if math.isnan(error) else [],
        ),
    )


def _association(table: Floats, correct: bool) -> tuple[float, float, float]:
    """The Cochran-Mantel-Haenszel statistic, the correction made, and the first cell's excess."""
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    if df > MAX_DF:
        raise FarrError(
            f"The test would have {df:,} degrees of freedom, and the limit is {MAX_DF}. "
            "Merge levels, or cut() measurements into groups."
        )
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    n = rows.sum(axis=0)
    excess = (table[:-1, :-1] - rows[:-1, None] * columns[:-1] / n).sum(axis=2).ravel()
    covariance = np.zeros(((len(rows) - 1) ** 2, (len(columns) - 1) ** 2))
    step = max(1, _NUMBERS_AT_ONCE // max(covariance.shape))
    for part in (slice(start, start + step) for start in range(0, len(n), step)):
        scaled = _margin_covariance(rows[:, part], n[part]) / (n[part] - 1)
        covariance += scaled @ _margin_covariance(columns[:, part], n[part]).T
    by_cell = covariance.reshape(len(rows) - 1, len(rows) - 1, len(columns) - 1, len(columns) - 1)
    covariance = by_cell.transpose(0, 2, 1, 3).reshape(df, df)
    errors = np.sqrt(covariance.diagonal())
    if not errors.all() or np.linalg.eigvalsh(covariance / np.outer(errors, errors))[0] < 1e-12:
        raise FarrError(
            "The strata leave nothing to compare: some levels never meet the others within a "
            "stratum where both variables vary. Use fewer strata, or merge levels."
        )
    if df > 1:
        return float(excess @ np.linalg.solve(covariance, excess)), 0.0, excess[0]
    correction = 0.5 if correct and abs(excess[0]) >= 0.5 else 0.0
    return (abs(excess[0]) - correction) ** 2 / covariance[0, 0], correction, excess[0]


def _margin_covariance(margin: Floats, n: Floats) -> Floats:
    """The multinomial covariance of all levels but the last, as one column for each stratum."""
    kept = margin[:-1]
    return np.asarray(kept[:, None] * (np.eye(len(kept))[..., None] * n - kept) / n).reshape(
        -1, len(n)
    )


def _common_odds_ratio(table: Floats) -> tuple[float, float]:
    """Mantel and Haenszel's estimate, and the standard error of its log (Robins et al., 1986)."""
    (a, b), (c, d) = table
    n = a + b + c + d
    agree, differ, share = a * d / n, b * c / n, (a + d) / n
    above, below = float(agree.sum()), float(differ.sum())
    if not above or not below:
        return math.inf if above else 0.0, math.nan
    variance = (share / above + (b + c) / n / below) @ (agree / above + differ / below) / 2
    return above / below, math.sqrt(variance)
