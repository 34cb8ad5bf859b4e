"""Fisher's exact test, for a table of any size."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, announce, check_choice
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.data.suspects import spelling
from farr.formula.binding import PerRow
from farr.hypothesis.contingency import fisher_network as enumeration
from farr.hypothesis.contingency.hypergeometric import Conditional
from farr.hypothesis.contingency.simulation import check_draws, simulated_p
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.count_tables import Counts, counted, event_last, reference_first
from farr.hypothesis.result import Alternative, Test, read_alternative, read_level
from farr.inference.measures import ODDS_RATIO
from farr.models.frames.outcomes import opposite_level

EXACT = "Fisher's exact test"


def fisher_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    odds_ratio: float = 1.0,
    simulate: bool | None = None,
    draws: int | None = None,
    seed: int = 1,
    event: object = None,
    reference: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Test the independence of a table's rows and columns. Agrees with R's `fisher.test`.

    Give ("outcome ~ exposure", data), two arrays or a table. A 2 x 2 table is always exact, and
    has the conditional maximum-likelihood odds ratio; `odds_ratio` is its null value, R's `or`.
    A larger table is exact while that is quick, and otherwise simulated from `draws` tables
    (200,000, or fewer beyond 25 cells). `simulate=False` works longer for the exact value.

    The odds are of the `event`, in the second row against the first, or against `reference`. By
    default the event is 1, true or yes, or else the second column, as in R.

    >>> farr.fisher_test([[3, 1], [1, 3]], alternative="greater")
    Fisher's exact test: a 2 x 2 table
    ...
    p-value = 0.2429
    ...
    Odds ratio (row 2 divided by row 1): 6.40832
    95% confidence interval: 0.3135738 to Inf
    ...

    :section: Compare counts and survival (4)
    :title: Fisher's exact test
    :sides: Outcome ~ Exposure
    :purpose: Fisher's exact test.
    :command: farr fisher-test "died ~ sex" example:cohort
    :counts: compared
    :param odds_ratio: The value under the null hypothesis.
    :param simulate: Simulate the p-value of a table larger than 2 x 2.
    """
    x, y = inputs(x, y, formula, data)
    side = read_alternative(alternative)
    level = read_level(level, conf_level)
    check_choice("simulate", simulate, (None, True, False))
    if not isinstance(odds_ratio, int | float | np.number) or not 0 < odds_ratio < 1e308:
        raise FarrError(f"odds_ratio must be a number above 0, not {odds_ratio!r}.")
    check_draws(draws, seed)
    counts = counted(x, y, subset=subset, weights=weights)
    table = _without_empty_lines(counts)
    if counts.table.shape == (2, 2):
        counts = _oriented(counts, event, reference)
        result, notes = _two_by_two(counts, float(odds_ratio), level, side)
    elif side != "two_sided" or odds_ratio != 1 or event is not None or reference is not None:
        raise FarrError(
            "alternative, odds_ratio, event and reference need a 2 x 2 table. Leave them out, "
            "or use ",
            Option("subset"),
            " to keep two levels of each variable.",
        )
    else:
        result, notes = _larger(counts.subject, table, simulate, draws, int(seed))
    return replace(
        result,
        groups=counts.frame,
        topic=counts.topic("table"),
        rows=counts.row_counts,
        facts=[*counts.facts, *result.facts],
        notes=announce([*counts.notes, *notes]),
    )


def _oriented(counts: Counts, event: object, reference: object) -> Counts:
    other, last = counts.levels[1]
    if event is not None or opposite_level(other) == spelling(last):
        return event_last(counts, event, reference)
    fact = Message(
        f"Odds: of {last} against {other}, in R's order. To choose, give ", Option("event")
    )
    return reference_first(replace(counts, facts=[*counts.facts, fact]), reference)


def _without_empty_lines(counts: Counts) -> Floats:
    table = counts.table
    if table.ndim != 2:
        raise FarrError(
            'Fisher\'s test needs two variables: "outcome ~ exposure", or a table with rows '
            "and columns. For one variable use ",
            Function("binom_test"),
            ", and for strata ",
            Function("mantel_haenszel_test"),
            ".",
        )
    for name, size in zip(counts.names, table.shape, strict=True):
        if size < 2:
            raise FarrError(
                f"Fisher's test needs at least 2 levels of {name}. Check the data and any subset."
            )
    if not table.any():
        raise FarrError("The counts are all 0. Check the table.")
    return np.asarray(table[table.any(axis=1)][:, table.any(axis=0)])


def _empty_line_notes(empty: bool) -> list[Note]:
    return (
        [Note("All the counts are in one row or column, so nothing can be compared.")]
        if empty
        else []
    )


def _two_by_two(
    counts: Counts, null: float, level: float, side: Alternative
) -> tuple[Test, list[Note]]:
    tables = Conditional(counts.table)
    estimate = tables.estimate()
    result = Test(
        method=EXACT,
        subject=counts.subject,
        p_value=tables.p_value(null, side),
        estimate=estimate,
        effect_measure=ODDS_RATIO,
        sides=counts.levels[0][::-1],
        conf_int=tables.conf_int(level, side),
        conf_level=level,
        null_value=null,
        alternative=side,
        facts=["Estimate: conditional maximum likelihood, with the exact interval"],
    )
    notes = _empty_line_notes(math.isnan(estimate))
    if estimate in (0, math.inf):
        text = f"A cell is 0, so the odds ratio is {estimate:g}. The p-value and interval hold."
        notes.append(Note(text, warns=False))
    return result, notes


def _larger(
    subject: str, table: Floats, simulate: bool | None, draws: int | None, seed: int
) -> tuple[Test, list[Note]]:
    p_value: float | None = None
    if min(table.shape) < 2:
        p_value = 1.0
    elif table.shape == (2, 2):
        p_value = Conditional(table).p_value(1.0, "two_sided")
    elif not simulate:
        work = enumeration.QUICK_WORK if simulate is None else enumeration.MOST_WORK
        p_value = enumeration.exact_p(table, work)
    if p_value is not None:
        notes = _empty_line_notes(min(table.shape) < 2)
        return Test(method=EXACT, subject=subject, p_value=p_value), notes
    if simulate is not None and not simulate:
        raise FarrError(
            "The table is too large for an exact p-value. Use ", Option("simulate", True), "."
        )
    draws = int(draws or enumeration.usual_draws(table))
    p_value, note = simulated_p(enumeration.simulated_hits(table, draws, seed), draws)
    method = f"Fisher's test, simulated from {draws:,} tables with seed {seed}"
    return Test(method=method, subject=subject, p_value=p_value), [note]
