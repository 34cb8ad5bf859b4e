"""McNemar's test of paired categories, and Bowker's test of symmetry."""

from dataclasses import replace
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, check_choice, count, listing
from farr.core.messages import Function, Message
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.pearson_statistic import (
    chi_square,
    corrected,
    shown_counts,
    small_expected,
)
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.count_tables import counted
from farr.hypothesis.inputs.table_shapes import square
from farr.hypothesis.result import Test
from farr.models.frames.dropped_rows import rows_line


def mcnemar_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    correct: bool = True,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Compare paired categories. Agrees with R's `mcnemar.test`.

    Give ("~ before + after", data), two arrays, or a square table of pairs. More than two
    categories give Bowker's test of symmetry. There, two categories that no pair moves between
    are left out with their degree of freedom, where R gives no p-value.

    >>> farr.mcnemar_test([[30, 17], [7, 46]])
    McNemar's test with continuity correction: a 2 x 2 table
    ...
    X-squared = 3.375, df = 1, p-value = 0.06619
    ...

    :section: Compare counts and survival (6)
    :title: McNemar's test
    :sides: Second of the pair ~ First of the pair
    :purpose: McNemar's test of paired outcomes.
    :command: farr mcnemar-test "I(sbp > 140) ~ I(sbp_before > 140)" example:cohort
    :counts: pairs
    :without: plot
    """
    x, y = inputs(x, y, formula, data)
    check_choice("correct", correct, (True, False))
    counts = square(counted(x, y, subset=subset, weights=weights))
    upper = np.triu_indices(len(counts.table), 1)
    one_way, other_way = counts.table[upper], counts.table.T[upper]
    if not (moved := one_way + other_way > 0).any():
        raise FarrError("The two values agree in every pair, so there is no change to test.")
    gaps, discordant = np.abs(one_way - other_way)[moved], (one_way + other_way)[moved]
    correction = float(correct and len(moved) == 1 and gaps[0] > 0)
    notes, fact = [], f"Discordant pairs: {discordant.sum():.0f}"
    if not moved.all():
        unused = count(len(moved) - len(gaps), "degree")
        notes = [Note(f"No pair moves between some categories, which takes {unused} of freedom.")]
    if len(moved) == 1:
        rows, columns = (
            [(f"{name} = " if counts.labelled else "") + level for level in levels]
            for name, levels in zip(counts.names, counts.levels, strict=True)
        )
        fact += (
            f" ({one_way[0]:.0f} with {rows[0]} and {columns[1]};"
            f" {other_way[0]:.0f} with {rows[1]} and {columns[0]})"
        )
        remedy = Message(
            "Use ", Function("binom_test", (float(one_way[0]), float(discordant[0]))), "."
        )
        notes = small_expected(np.repeat(discordant / 2, 2), remedy)
    method = "McNemar's test" if len(moved) == 1 else "McNemar-Bowker test of symmetry"
    if counts.row_counts is not None:  # then the first fact is the count of rows
        counts = replace(counts, facts=[rows_line(counts.row_counts, "Pairs"), *counts.facts[1:]])
    return Test(
        method=corrected(method, correction),
        groups=shown_counts(counts),
        **chi_square(((gaps - correction) ** 2 / discordant).sum(), len(gaps)),
        **counts.about([fact], notes, listing(counts.names) if counts.labelled else "", "symmetry"),
    )
