"""Dunn's (1964) comparisons of pairs of groups, after the Kruskal-Wallis test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice, count
from farr.data.sources import Data
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Printable, note_lines
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.arguments import level_position
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.samples import independent
from farr.hypothesis.ranks.rank_tests import kruskal_wallis
from farr.hypothesis.result import Test, Topic
from farr.inference.multiplicity import adjusted

MAX_GROUPS = 500
_ADJUSTMENTS = {
    "holm": "Holm's adjustment",
    "bonferroni": "Bonferroni's adjustment",
    "none": "no adjustment",
}


@dataclass(frozen=True, eq=False, repr=False)
class DunnTest(Printable):
    overall: Test  # Kruskal-Wallis
    table: pl.DataFrame
    adjustment: str  # in words

    @property
    def topic(self) -> Topic:
        return self.overall.topic

    @property
    def facts(self) -> Sequence[str]:
        return self.overall.facts

    @property
    def notes(self) -> tuple[str, ...]:
        return self.overall.notes

    def tidy(self) -> pl.DataFrame:
        """A row for each pair. `estimate` is the mean rank of `first` minus that of `second`."""
        return self.table

    def summary(self) -> Page:
        title = f"Dunn's test: differences in mean rank, with {self.adjustment}"
        contrast = pl.format("{} minus {}", "first", "second").alias("contrast")
        shown = self.table.select(contrast, "estimate", z="statistic", p_value="p_value")
        overall = replace(self.overall, facts=(), notes=()).summary().parts
        table = frame_table(shown, title, limit=50)
        return Page.of([*overall, table, Lines(self.facts), note_lines(self.notes)])


def dunn_test(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    adjust: Literal["holm", "bonferroni", "none"] = "holm",
    reference: object = None,
    subset: PerRow = None,
) -> DunnTest:
    """Which groups differ, after the Kruskal-Wallis test: Dunn's test of each pair.

    Give what `kruskal_test` takes. The ranks are those of all groups together, and the p-values
    are two-sided and allow for ties. With a `reference`, the others are compared with it alone.

    >>> farr.dunn_test("crp ~ smoking", "example:cohort")
    Kruskal-Wallis rank-sum test: crp by smoking
    ...
    Dunn's test: differences in mean rank, with Holm's adjustment for 3 comparisons
    contrast              estimate        z     p_value
    never minus former     -45.149  -1.4531  1.4621e-01
    never minus current   -172.725  -5.1890  6.3422e-07
    former minus current  -127.576  -3.3478  1.6292e-03
    ...

    :section: Compare measurements (5)
    :title: Dunn's pairwise tests
    :purpose: Compare pairs of groups by ranks, after Kruskal-Wallis.
    :command: farr dunn-test "crp ~ smoking" example:cohort
    :sides: Measurement ~ Groups
    :param adjust: How p-values allow for the number of comparisons.
    :param reference: Compare only with this group. Default: every pair.
    """
    x, y = inputs(x, y, formula, data)
    check_choice("adjust", adjust, _ADJUSTMENTS)
    samples = independent(x, y, *more, subset=subset, several=True)
    overall, variance = kruskal_wallis(samples)
    assert overall.groups is not None
    labels, sizes, ranks = overall.groups["group", "n", "mean_rank"].get_columns()
    if (k := len(labels)) > MAX_GROUPS:
        raise FarrError(f"{overall.subject} has {k:,} groups, and the limit is {MAX_GROUPS}.")
    first, second = np.triu_indices(k, 1)
    if reference is not None:
        place = level_position("reference", reference, labels.to_list(), numbered=False)
        first, second = np.delete(np.arange(k), place), np.full(k - 1, place)
    estimate = (ranks[first] - ranks[second]).to_numpy()
    error = np.sqrt(variance * (1 / sizes[first] + 1 / sizes[second]).to_numpy())
    table = {"first": labels[first], "second": labels[second], "estimate": estimate}
    table |= {"std_error": error, "statistic": estimate / error}
    table["p_value"], _ = adjusted(estimate / error, len(first), np.inf, 0.95, adjust)
    words = f"{_ADJUSTMENTS[adjust]} for {count(len(first), 'comparison')}"
    return DunnTest(overall, pl.DataFrame(table), words)
