"""Tests of what other tests assume: normality by Shapiro and Wilk, and equal spread by Levene."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, listing
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, note_lines
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.samples import Samples, independent
from farr.hypothesis.result import Test
from farr.stats.moments import ROUNDING, too_large_to_square

MOST_FOR_SHAPIRO = 5000  # Royston (1995) fitted the p-value for 3 to 5,000 values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShapiroTest(Test):
    """By group there is no one `statistic` or `p_value`: `tidy()` has a row for each."""

    groups: pl.DataFrame
    values: Sequence[Floats]  # of each group

    def tidy(self) -> pl.DataFrame:
        return self.groups.with_columns(method=pl.lit(self.method))

    def summary(self) -> Page:
        table = frame_table(self.groups.rename({"statistic": "W"}), limit=50)
        figures = table if self.values[1:] else Lines([self._test_line()])
        title = Lines([f"{self.method}: {self.subject}"])
        return Page.of([title, figures, Lines(self.facts), note_lines(self.notes)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeveneTest(Test):
    groups: pl.DataFrame


def _by_group(samples: Samples) -> tuple[list[Floats], Array]:
    """The values and the size of every group, with rows or without."""
    values, codes = samples.stacked()
    sizes = np.bincount(codes, minlength=len(samples.labels))
    order = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")  # a radix sort
    return np.split(values[order].astype(np.float64, copy=False), sizes.cumsum()[:-1]), sizes


def shapiro_test(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    subset: PerRow = None,
) -> ShapiroTest:
    """The Shapiro-Wilk test of normality, in one sample or in each group. As R's `shapiro.test`.

    Give ("~ outcome", data), ("outcome ~ group", data), or arrays such as a fit's residuals. Above
    5,000 values, where R stops, there is W but no p-value. A large p-value does not show that
    the data is normal.

    >>> farr.shapiro_test("~ BP", "example:bp_age")
    Shapiro-Wilk test: BP
    W = 0.94572, p-value = 0.3067
    ...

    :section: Compare measurements (7)
    :title: Shapiro-Wilk test
    :purpose: Test for a departure from normality.
    :command: farr shapiro-test "crp ~ sex" example:cohort
    :sides: Measurement ~ Groups
    """
    x, y = inputs(x, y, formula, data)
    samples = independent(x, y, *more, subset=subset, several=True)
    values, sizes = _by_group(samples)
    kept = samples.present(sizes, 1, None)
    labels, values = [samples.labels[i] for i in kept], [values[i] for i in kept]
    statistics, p_values = np.array(list(map(_shapiro_wilk, values))).T
    notes = samples.notes(sizes)
    if untested := [label for label, w in zip(labels, statistics, strict=True) if math.isnan(w)]:
        problem = f"The test needs at least 3 values, not all equal, and {listing(untested)} "
        problem += f"{'do' if untested[1:] else 'does'} not have that."
        if len(untested) == len(labels):
            raise FarrError(f"{problem} Check the column and any subset.")
        notes.append(Note(problem))
    if sizes.max() > MOST_FOR_SHAPIRO:
        text = (
            f"Above {MOST_FOR_SHAPIRO:,} values the test has no p-value, and would flag departures "
            "too small to matter. Judge by W, which is 1 for normal data, and by the plot."
        )
        notes.append(Note(text))
    figures = {"n": sizes[kept], "statistic": statistics, "p_value": p_values}
    return ShapiroTest(
        method="Shapiro-Wilk test",
        subject=samples.subject,
        statistic=math.nan if labels[1:] else float(statistics[0]),
        statistic_name="W",
        p_value=math.nan if labels[1:] else float(p_values[0]),
        groups=pl.DataFrame({"group": labels, **figures}),
        values=values,
        rows=samples.row_counts,
        facts=samples.facts(),
        notes=announce(notes),
        topic=samples.topic("ranks", kept),
    )


def _shapiro_wilk(values: Floats) -> tuple[float, float]:
    from scipy.stats import shapiro

    if len(values) < 3 or (low := values.min()) == (high := values.max()):
        return math.nan, math.nan
    values = values / (high / 2 - low / 2)  # SciPy takes a range under 1e-19 for none
    if len(values) <= MOST_FOR_SHAPIRO:
        return tuple(shapiro(values))  # type: ignore[return-value]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # it is of the p-value
        return float(shapiro(values).statistic), math.nan


def levene_test(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    center: Literal["median", "mean"] = "median",
    subset: PerRow = None,
) -> LeveneTest:
    """Levene's test of whether groups differ in spread. Agrees with car's `leveneTest`.

    Give ("outcome ~ group", data), (values, groups), or an array for each group. Distances are
    from each group's median, as Brown and Forsythe advise; `center="mean"` is Levene's own test.
    A large p-value does not show that the variances are equal.

    >>> farr.levene_test("sbp ~ smoking", "example:cohort").df
    (2.0, 1997.0)

    :section: Compare measurements (8)
    :title: Levene's test
    :purpose: Test whether groups differ in spread.
    :command: farr levene-test "crp ~ smoking" example:cohort
    :sides: Measurement ~ Groups
    :param center: What distances are measured from.
    """
    from scipy.stats import levene

    x, y = inputs(x, y, formula, data)
    check_choice("center", center, ("median", "mean"))
    samples = independent(x, y, *more, subset=subset, several=True)
    values, sizes = _by_group(samples)
    kept = samples.present(sizes, 2, None)
    values = [values[i] for i in kept]
    with np.errstate(all="ignore"):
        statistic, p_value = levene(*values, center=center)
        sds = [group.std(ddof=1) if len(group) > 1 else math.nan for group in values]
    if np.isinf(sds).any():
        raise too_large_to_square()
    if not statistic < ROUNDING**-1:
        raise FarrError(
            f"In {samples.subject}, each group's values are all equally far from its {center}, "
            "so there is nothing to test against. Groups need 3 or more values that vary."
        )
    topic = samples.topic("ranks", kept)
    return LeveneTest(
        method=f"Levene's test, about the {center}",
        subject=samples.subject,
        statistic=float(statistic),
        statistic_name="F",
        df=(len(kept) - 1.0, float(sizes.sum() - len(kept))),
        p_value=float(p_value),
        groups=pl.DataFrame({"group": topic.groups, "n": sizes[kept], "sd": sds}),
        rows=samples.row_counts,
        facts=samples.facts(),
        notes=announce(samples.notes(sizes)),
        topic=topic,
    )
