"""Tests of means: t-tests and one-way analysis of variance."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import FarrError, announce, check_choice, listing, quietly
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data, Source
from farr.data.study_design import ANY_DESIGN, WithoutDesign, imputations_of
from farr.designs.survey import SurveySource
from farr.display.frames import figures_frame
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, weights_of
from farr.hypothesis.design_based import require_df
from farr.hypothesis.imputed import pooled_t_test
from farr.hypothesis.inputs.arguments import not_two_groups, reference_last
from farr.hypothesis.inputs.complete_cases import has_design, inputs
from farr.hypothesis.inputs.complete_cases import sides as formula_sides
from farr.hypothesis.inputs.long_pairs import is_long
from farr.hypothesis.inputs.samples import independent, is_pair, matched, moments
from farr.hypothesis.measures import DIFFERENCE_IN_MEANS
from farr.hypothesis.result import (
    Test,
    Topic,
    read_alternative,
    read_level,
    t_figures,
)
from farr.inference.measures import MEAN, MEAN_DIFFERENCE
from farr.models.registry import model_function
from farr.stats.moments import ROUNDING, Moments, too_large_to_square

Figures = float | Sequence[float] | None


class _Groups(NamedTuple):
    moments: Moments
    labels: Sequence[str]
    about: dict[str, Any]  # the result's subject, rows, facts and notes

    def frame(self) -> pl.DataFrame:
        figures = self.moments
        spread = {"mean": figures.mean, "sd": figures.variance**0.5}
        table = figures_frame({"group": self.labels}, spread)
        return table.insert_column(1, pl.Series("n", figures.n.astype(int)))

    def require_spread(self, least_rows: int, in_each: bool, size: float | None = None) -> None:
        figures = self.moments
        sizes, squares = figures.n.tolist(), figures.squares.tolist()
        if few := [label for label, n in zip(self.labels, sizes, strict=True) if n < least_rows]:
            raise FarrError(f"A variance needs at least 2 values, but {listing(few)} has only 1.")
        if sum(sizes) <= len(self.labels):
            raise FarrError("Each group has only 1 value, so there is no variance to test against.")
        if not math.isfinite(sum(squares)):
            raise too_large_to_square()
        scale = np.abs(figures.mean) if size is None else size
        constant = (np.sqrt(figures.squares / figures.n) <= ROUNDING * scale).tolist()
        if all(constant) or (in_each and any(constant)):
            names = listing(compress(self.labels, constant))
            remedy = (
                "Check the column."
                if all(constant)
                else Message(
                    "Use ", Option("var_equal", True), " or ", Function("kruskal_test"), "."
                )
            )
            raise FarrError(f"The data is constant within {names}, so it has no variance. ", remedy)


def _from_data(
    data: Sequence[Any], subset: PerRow, least: int, most: int | None, reference: object
) -> _Groups:
    samples = independent(*data, subset=subset, several=most is None)
    all_groups = samples.moments()
    kept = samples.ordered(samples.present(all_groups.n, least, most, "oneway_test"), reference)
    about = {
        "subject": samples.subject,
        "topic": samples.topic("means", kept),
        "rows": samples.row_counts,
        "facts": samples.facts(),
        "notes": announce(samples.notes(all_groups.n)),
    }
    figures = Moments(
        all_groups.n[kept], all_groups.centred[kept], all_groups.squares[kept], all_groups.origin
    )
    return _Groups(figures, [samples.labels[i] for i in kept.tolist()], about)


def _from_figures(
    figures: Sequence[Figures], least: int, most: int | None, reference: object
) -> _Groups:
    try:
        means, sds, sizes = np.array([np.ravel(np.asarray(v, float)) for v in figures])
    except (TypeError, ValueError):
        means = sds = sizes = np.full(1, np.nan)
    sound = np.isfinite([means, sds, sizes]).all() and (sds >= 0).all()
    sound = sound and ((sizes >= 1) & (sizes <= 2**53)).all()
    if not sound or (sizes % 1).any() or not least <= len(means) <= (most or len(means)):
        raise FarrError(
            "Give the data, or mean, sd and n with one number for each group, as in ",
            Option("mean", [120, 125], example=True),
            ", ",
            Option("sd", [10, 12], example=True),
            ", ",
            Option("n", [40, 38], example=True),
            ".",
        )
    labels = [f"group {i + 1}" for i in range(len(means))]
    order = reference_last(labels, reference, numbered=True)
    labels, means, sds, sizes = [labels[i] for i in order], means[order], sds[order], sizes[order]
    return _Groups(
        Moments(sizes, means, sds**2 * (sizes - 1)),
        labels,
        {"subject": "summary figures", "topic": Topic("means", groups=labels)},
    )


@np.errstate(over="ignore", invalid="ignore")  # require_spread reports an overflow
def _groups(
    data: Sequence[Any],
    subset: PerRow,
    figures: Sequence[Figures],
    least: int,
    most: int | None,
    reference: object = None,
) -> _Groups:
    if any(part is not None for part in data) and any(figure is not None for figure in figures):
        raise FarrError("Give either the data or mean, sd and n, not both.")
    if data[0] is None:
        if subset is not None:
            raise FarrError("subset goes with a formula and its data, not with summary figures.")
        return _from_figures(figures, least, most, reference)
    if most == 1:
        return _from_pairs(data[0], data[1], subset, reference)
    return _from_data(data, subset, least, most, reference)


def _from_pairs(x: Any, y: Any, subset: PerRow, reference: object) -> _Groups:
    selection = matched(x, y, subset, reference)
    names = selection.names

    def summarise(frame: Frame) -> tuple[Moments, float]:
        first, second = (frame.values[name].astype(np.float64, copy=False) for name in names)
        return moments(first - second), max(first.max(initial=0), -first.min(initial=0))

    figures, size = selection.rows.total(
        summarise, lambda a, b: (a[0].merge(b[0]), max(a[1], b[1]))
    )
    selection.require_rows()
    about = {
        "subject": " and ".join(selection.names),
        "rows": selection.rows.row_counts,
        "topic": selection.as_pair("means"),
        "facts": selection.facts("Pairs"),
        "notes": announce(selection.notes()),
    }
    groups = _Groups(figures, [" minus ".join(selection.names)], about)
    groups.require_spread(2, in_each=False, size=size)
    return groups


def _variance(figures: Moments, var_equal: bool) -> tuple[float, float]:
    """Of one mean, or of the difference of two, with its degrees of freedom."""
    if var_equal and len(figures.n) == 2:
        df = figures.n.sum() - 2
        variance = figures.squares.sum() / df * (1 / figures.n).sum()
    else:
        # The degrees of freedom of Welch (1947) and Satterthwaite (1946).
        parts = figures.variance / figures.n
        variance = parts.sum()
        df = (
            1 / ((parts / variance) ** 2 / (figures.n - 1)).sum()
            if parts[1:].size
            else figures.n[0] - 1
        )
    return variance, df


def _under_design(
    formula: str, data: Source, subset: PerRow, paired: bool, reference: object
) -> tuple[_Groups, float, float]:
    """The weighted groups, then the variance and degrees of freedom from a linear model."""
    pairs = matched(formula, WithoutDesign(data), subset) if paired else None
    left, right = formula_sides(formula)
    if pairs:
        formula = f"I({' - '.join(node.text for node in left + right)}) ~ 1"
        left, right = formula_sides(formula)
    samples = independent(formula, data, subset=subset, honours=ANY_DESIGN)
    (selection,), size = samples.selections, len(samples.labels)
    outcome, *group = selection.names

    def sums(origins: Floats, frame: Frame) -> Floats:
        codes = frame.values[group[0]] if group else np.zeros(len(frame), np.intp)
        w = weights_of(frame)
        gaps = frame.values[outcome] - origins[codes]
        return np.array([np.bincount(codes, v, size) for v in (w > 0, w, w * gaps, w * gaps**2)])

    n, weights, totals, _ = selection.rows.total(partial(sums, np.zeros(size)))
    kept = samples.ordered(samples.present(n, 1, 2, "lm"), reference)
    weights = np.where(n > 0, weights, 1)
    squares = selection.rows.total(partial(sums, totals / weights))[3] * n / weights
    figures = Moments(n[kept], (totals / weights)[kept], squares[kept])
    topic = pairs.as_pair("means") if pairs else samples.topic("means", kept)
    design = selection.design
    assert design is not None
    about = {
        "subject": " and ".join(pairs.names) if pairs else samples.subject,
        "topic": topic._replace(design=design.kind),
        "rows": samples.row_counts,
        "facts": samples.facts(),
        "notes": announce(samples.notes(n)),
    }
    groups = _Groups(figures, [samples.labels[i] for i in kept.tolist()], about)
    groups.require_spread(2, in_each=False)
    first, *second = (node.text for node in left + right)
    with quietly():
        model = f"as.numeric({first}) ~ {f'factor({second[0]})' if second else 1}"
        fit = model_function("lm")(model, data, subset=subset)
    df = fit.inference.df.value
    if isinstance(design, SurveySource) and not (group or design.step.df):
        require_df(df := df - 1)  # as svyttest has it for one sample
    return groups, float(np.asarray(fit.se)[-1] ** 2), df


def t_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    mu: float = 0.0,
    reference: object = None,
    paired: bool = False,
    var_equal: bool = False,
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    subset: PerRow = None,
    mean: Figures = None,
    sd: Figures = None,
    n: Figures = None,
) -> Test:
    """One-sample, two-sample and paired t-tests. Agrees with R's `t.test`: Welch's by default.

    Give ("outcome ~ group", data), ("outcome ~ 1", data), one or two arrays, or the summary
    figures `mean`, `sd` and `n`. With `paired`, give ("~ after + before", data) or two arrays;
    "Pair(after, before) ~ 1" implies it, as does "outcome ~ occasion | subject" for data with a
    row for each measurement. The difference is the first group minus the second,
    or the other group minus the `reference`. Under a study design, the means are weighted and the
    error is that of `lm`, as in `svyttest`. On imputed data it is done in each set, and pooled.

    >>> farr.t_test(mean=[120, 125], sd=[10, 12], n=[40, 38])
    Welch two-sample t-test: summary figures
    ...
    t = -1.9937, df = 72.137, p-value = 0.04996
    ...
    Difference in means (group 1 minus group 2): -5
    95% confidence interval: -9.99921 to -0.00078996

    :section: Compare measurements (1)
    :title: t-test
    :sides: Measurement ~ Groups, or else two paired measurements
    :purpose: Compare one or two means.
    :command: farr t-test "sbp ~ sex" example:cohort
    :param reference: The group to subtract. Default: the second.
    """
    level = read_level(level, conf_level)
    x, y = inputs(x, y, formula, data)
    side = read_alternative(alternative)
    for name, option in (("paired", paired), ("var_equal", var_equal)):
        check_choice(name, option, (True, False))
    paired = paired or is_pair(x)
    if paired and reference is not None and not is_long(x):
        raise not_two_groups()
    if not isinstance(mu, int | float | np.number) or not math.isfinite(mu):
        raise FarrError(f"mu must be a number, not {mu!r}.")
    if isinstance(x, str) and imputations_of(y) and not is_long(x):
        test = partial(t_test, x, reference=reference, paired=paired, var_equal=var_equal)
        test = partial(test, subset=subset, mean=mean, sd=sd, n=n)
        return pooled_t_test(test, x, y, subset, paired, mu, side, level)
    if is_designed := has_design(x, y) and not is_long(x):
        if var_equal or any(figure is not None for figure in (mean, sd, n)):
            raise FarrError("With a study design, leave out var_equal, mean, sd and n.")
        groups, variance, df = _under_design(x, y, subset, paired, reference)
    else:
        groups = _groups((x, y), subset, (mean, sd, n), 1, 1 if paired else 2, reference)
        groups.require_spread(1 if groups.labels[1:] and var_equal else 2, in_each=False)
        variance, df = _variance(groups.moments, var_equal)
    figures, two = groups.moments, len(groups.labels) == 2
    estimate = float(figures.centred[0] - figures.centred[1] if two else figures.mean[0])
    if two:
        method = "Pooled two-sample t-test" if var_equal else "Welch two-sample t-test"
        measure, sides = DIFFERENCE_IN_MEANS, groups.labels
    elif paired:
        method, measure, sides = "Paired t-test", MEAN_DIFFERENCE, groups.about["topic"].pair
    else:
        method, measure, sides = "One-sample t-test", MEAN, ()
    return Test(
        method="Design-based t-test" if is_designed else method,
        effect_measure=measure,
        sides=sides,
        **t_figures(estimate, math.sqrt(variance), df, mu, side, level),
        groups=groups.frame,
        **groups.about,
    )


def oneway_test(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    var_equal: bool = False,
    subset: PerRow = None,
    mean: Figures = None,
    sd: Figures = None,
    n: Figures = None,
) -> Test:
    """Compare the means of several groups. Agrees with R's `oneway.test`: Welch's by default.

    `var_equal=True` gives the classic analysis of variance. Give ("outcome ~ group", data),
    (values, groups), an array for each group, or the summary figures `mean`, `sd` and `n`.

    >>> farr.oneway_test("sbp ~ smoking", "example:cohort", var_equal=True).df
    (2.0, 1997.0)

    :section: Compare measurements (2)
    :title: One-way ANOVA
    :sides: Measurement ~ Groups
    :purpose: Compare several means.
    :command: farr oneway-test "sbp ~ smoking" example:cohort
    :without: plot
    """
    x, y = inputs(x, y, formula, data)
    check_choice("var_equal", var_equal, (True, False))
    groups = _groups((x, y, *more), subset, (mean, sd, n), 2, None)
    groups.require_spread(1 if var_equal else 2, in_each=not var_equal)
    figures, between = groups.moments, len(groups.labels) - 1.0
    weights = figures.n if var_equal else figures.n / figures.variance
    spread = weights @ (figures.centred - np.average(figures.centred, weights=weights)) ** 2
    if var_equal:
        within = figures.n.sum() - between - 1
        statistic = spread / between / (figures.squares.sum() / within)
    else:
        # Welch (1951): the means are weighted by their precision.
        unevenness = ((1 - weights / weights.sum()) ** 2 / (figures.n - 1)).sum()
        within = between * (between + 2) / (3 * unevenness)
        statistic = spread / between / (1 + 2 * (between - 1) / (3 * within))
    return Test(
        method="One-way analysis of variance"
        if var_equal
        else "Welch's one-way analysis of variance",
        statistic=float(statistic),
        statistic_name="F",
        df=(between, float(within)),
        p_value=float(special.fdtrc(between, within, statistic)),
        groups=groups.frame,
        **groups.about,
    )
