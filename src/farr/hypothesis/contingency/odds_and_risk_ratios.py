"""Odds ratio, risk ratio and risk difference: the second row of a 2 x 2 table against the first."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, listing
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.hypergeometric import Conditional
from farr.hypothesis.inputs.arguments import any_two
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.count_tables import Counts, counted, event_last
from farr.hypothesis.result import Test, read_level
from farr.inference.measures import ODDS_RATIO, RISK_DIFFERENCE, RISK_RATIO, Measure
from farr.inference.score_intervals import wilson_interval
from farr.inference.wald import critical_value, two_sided_p


class _TestedEstimate(NamedTuple):
    estimate: float
    conf_int: tuple[float, float]
    p_value: float
    z: float = math.nan


def odds_ratio(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    method: Literal["midp", "wald", "conditional"] = "midp",
    level: float | None = None,
    conf_level: float | None = None,
    correction: float = 0.0,
    event: Any = None,
    reference: Any = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """The odds of the event in the second row, divided by those in the first or `reference` row.

    Agrees with R's `epitools::oddsratio`, where "conditional" is called "fisher". The p-value is
    that of the `method`: mid-p, Fisher's, or for "wald" the z-test that `glm` gives. Give
    ("outcome ~ exposure", data), two arrays (exposure, outcome), or a table with the event in its
    second column. With "wald", `correction=0.5` adds that much to every cell.

    >>> farr.odds_ratio([[10, 3], [4, 9]], method="wald")
    Odds ratio (Wald): a 2 x 2 table
    ...
    z = 2.2606, p-value = 0.02378
    ...
    Odds ratio (row 2 divided by row 1): 7.5
    95% confidence interval: 1.307289 to 43.02798
    ...

    :section: Compare counts and survival (8)
    :sides: Outcome ~ Exposure
    :purpose: The odds ratio of a 2 x 2 table.
    :command: farr odds-ratio "died ~ sex" example:cohort
    :counts: compared
    """
    x, y = inputs(x, y, formula, data)
    check_choice("method", method, ("midp", "wald", "conditional"))
    level = read_level(level, conf_level)
    counts = _two_by_two(counted(x, y, subset=subset, weights=weights), event, reference)
    cells, notes = _corrected(counts.table, correction)
    if method == "wald":
        with np.errstate(divide="ignore"):
            odds, variance = cells[:, 1] / cells[:, 0], (1 / cells).sum()
        figures, name = _wald_ratio(odds, variance, level), "Wald"
        remedy = Message(
            "It has no Wald interval or test: use ",
            Option("method", "midp"),
            " or ",
            Option("method", "conditional"),
            ".",
        )
    elif correction:
        raise FarrError(
            "An exact method needs no correction. Leave it out, or use ",
            Option("method", "wald"),
            ".",
        )
    else:
        tables = Conditional(cells, mid=method == "midp")
        bounds = tables.conf_int(level, "two_sided")
        figures = _TestedEstimate(tables.estimate(), bounds, tables.p_value(1.0, "two_sided"))
        name = "median-unbiased, mid-p" if method == "midp" else "conditional, Fisher's exact"
        remedy = Message("Report the exact interval, which still holds.")
    if not cells.all():
        notes.append(
            Note(Message(f"A cell is 0, so the odds ratio is {figures.estimate:g}. ", remedy))
        )
    return _result(counts, ODDS_RATIO, name, figures, level, notes)


def risk_ratio(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    level: float | None = None,
    conf_level: float | None = None,
    correction: float = 0.0,
    event: Any = None,
    reference: Any = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """The risk of the event in the second row, divided by that in the first or `reference` row.

    Agrees with R's `epitools::riskratio`: a Wald interval on the log scale. The p-value is the
    z-test that matches it. The data and `correction` are as for `odds_ratio`.

    >>> farr.risk_ratio([[10, 3], [4, 9]])
    Risk ratio (Wald): a 2 x 2 table
    ...
    Risk ratio (row 2 divided by row 1): 3
    95% confidence interval: 1.042948 to 8.629386
    ...

    :section: Compare counts and survival (9)
    :sides: Outcome ~ Exposure
    :purpose: The risk ratio of a 2 x 2 table.
    :command: farr risk-ratio "died ~ sex" example:cohort
    :counts: compared
    """
    x, y = inputs(x, y, formula, data)
    level = read_level(level, conf_level)
    counts = _two_by_two(counted(x, y, subset=subset, weights=weights), event, reference)
    cells, notes = _corrected(counts.table, correction)
    (others, events), sizes = cells.T, cells.sum(axis=1)
    with np.errstate(divide="ignore"):
        variance = (others / events / sizes).sum()
    figures = _wald_ratio(events / sizes, variance, level)
    if not cells.all():
        effect = (
            "the Wald interval may be too narrow"
            if events.all()
            else f"the risk ratio is {figures.estimate:g}, with no Wald interval or test"
        )
        remedy = Message(
            "Use ",
            Function("fisher_test"),
            " or ",
            Function("odds_ratio"),
            ", which are exact, or ",
            Function("risk_difference"),
            ".",
        )
        notes.append(Note(Message(f"A cell is 0, so {effect}. ", remedy)))
    return _result(counts, RISK_RATIO, "Wald", figures, level, notes)


def risk_difference(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    method: str = "newcombe",
    level: float | None = None,
    conf_level: float | None = None,
    event: Any = None,
    reference: Any = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """The risk of the event in the second row, minus that in the first or `reference` row.

    "newcombe" (Newcombe 1998, method 10) holds with small counts and zeros. It joins the two
    Wilson intervals of R's `prop.test(x, n, correct = FALSE)`, and its p-value is that call's for
    both groups. "wald" gives that call's two-group interval, and the z-test that matches it.
    The data is as for `odds_ratio`.

    >>> farr.risk_difference([[32, 48], [14, 56]])
    Risk difference (Newcombe's interval, pooled score test): a 2 x 2 table
    ...
    Risk difference (row 2 minus row 1): 0.2
    95% confidence interval: 0.05243147 to 0.3338727
    ...

    :section: Compare counts and survival (10)
    :sides: Outcome ~ Exposure
    :purpose: The risk difference of a 2 x 2 table.
    :command: farr risk-difference "died ~ sex" example:cohort
    :counts: compared
    :param method: The interval's method.
    """
    x, y = inputs(x, y, formula, data)
    check_choice("method", method, ("newcombe", "wald"))
    level = read_level(level, conf_level)
    counts = _two_by_two(counted(x, y, subset=subset, weights=weights), event, reference)
    sizes = counts.table.sum(axis=1)
    complements, risks = counts.table.T / sizes
    estimate = float(risks[1] - risks[0])
    notes = []
    if method == "wald":
        name, error = "Wald", math.sqrt((risks * complements / sizes).sum()) or math.nan
        down = up = critical_value(level, np.inf) * error
        if not counts.table.all():
            text = Message(
                "A cell is 0, so the Wald interval fails. Use ",
                Option("method", "newcombe"),
                " or ",
                Function("fisher_test"),
                ".",
            )
            notes.append(Note(text))
    else:
        name = "Newcombe's interval, pooled score test"
        error = math.sqrt(counts.table.sum(axis=0).prod() / sizes.prod() / sizes.sum())
        # The distances from each risk to its Wilson bounds, combined in quadrature.
        lower, upper = wilson_interval(risks, sizes, level)
        below, above = risks - lower, upper - risks
        down, up = math.hypot(below[1], above[0]), math.hypot(above[1], below[0])
    low, high = np.clip([estimate - down, estimate + up], -1, 1).tolist()
    figures = _z_test(estimate, (low, high), estimate / error)
    return _result(counts, RISK_DIFFERENCE, name, figures, level, notes)


def _two_by_two(counts: Counts, event: Any, reference: Any) -> Counts:
    if counts.table.ndim != 2:
        raise FarrError(
            'Give "outcome ~ exposure" and the data, or a 2 x 2 table. For strata, use ',
            Function("mantel_haenszel_test"),
            ".",
        )
    if len(groups := counts.levels[0]) != 2:
        name = counts.names[0] if counts.labelled else "the table"
        remedy = (
            Message(
                "Keep two with ",
                Option("subset"),
                ", or compare each with a reference by ",
                Function("glm"),
                ".",
                any_two(name, groups, counts.row_counts),
            )
            if groups[1:]
            else "Check the data and any subset."
        )
        raise FarrError(f"Two groups are needed, but {name} has {listing(groups)}. ", remedy)
    counts = event_last(counts, event, reference)
    if not (counts.table.any(axis=0).all() and counts.table.any(axis=1).all()):
        raise FarrError(
            "A group is empty, or everyone has the same outcome, so nothing can be compared. "
            "Check the data, or use ",
            Function("binom_test"),
            " for the risk in one group.",
        )
    return counts


def _corrected(table: Floats, correction: float) -> tuple[Floats, list[Note]]:
    is_number = isinstance(correction, int | float | np.number) and not isinstance(correction, bool)
    if not is_number or not (correction == 0 or 1e-6 <= correction <= 1):
        raise FarrError(f"correction must be 0, or from 1e-6 to 1 such as 0.5, not {correction!r}.")
    note = Note(f"{correction:g} was added to every cell, as asked.", warns=False)
    return table + correction, ([note] if correction else [])


def _z_test(estimate: float, bounds: tuple[float, float], z: float) -> _TestedEstimate:
    return _TestedEstimate(estimate, bounds, float(two_sided_p(z, np.inf)), z)


def _wald_ratio(by_row: Floats, variance_of_log: float, level: float) -> _TestedEstimate:
    first, second = by_row.tolist()
    ratio = second / first if first else math.inf
    if math.isinf(variance_of_log):
        return _TestedEstimate(ratio, (math.nan, math.inf) if ratio else (0.0, math.nan), math.nan)
    error = math.sqrt(variance_of_log)
    with np.errstate(over="ignore"):
        low, high = (
            ratio * np.exp(np.array([-error, error]) * critical_value(level, np.inf))
        ).tolist()
    return _z_test(ratio, (low, high), math.log(ratio) / error)


def _result(
    counts: Counts,
    measure: Measure,
    name: str,
    figures: _TestedEstimate,
    level: float,
    notes: Sequence[Note],
) -> Test:
    groups, risks = counts.frame(), counts.table[:, 1] / counts.table.sum(axis=1)
    return Test(
        method=f"{measure.name.capitalize()} ({name})",
        subject=counts.subject,
        statistic=figures.z,
        statistic_name="z" if not math.isnan(figures.z) else "",
        p_value=figures.p_value,
        estimate=figures.estimate,
        effect_measure=measure,
        sides=counts.levels[0][::-1],
        conf_int=figures.conf_int,
        conf_level=level,
        null_value=measure.null,
        groups=groups.with_columns(
            pl.Series("risk" + (" " if "risk" in groups.columns else ""), risks)
        ),
        topic=counts.topic("table")._replace(is_estimation=True),
        rows=counts.row_counts,
        facts=counts.facts,
        notes=announce([*counts.notes, *notes]),
    )
