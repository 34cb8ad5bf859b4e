"""Plots of results that have no model: descriptions, tables, prevalences and tests."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.patches import Rectangle

from farr.core.errors import FarrError, listing, suggestion
from farr.core.messages import Function, Option
from farr.data.vocabulary import Vocabulary
from farr.descriptive.crosstab import Crosstab
from farr.descriptive.description import Description
from farr.descriptive.group_estimates import BOUNDED, GroupEstimates
from farr.descriptive.prevalence import Prevalence
from farr.effects.predictors import plain_text
from farr.hypothesis.correlation.matrix import Correlations
from farr.hypothesis.result import Test
from farr.publish.plots import style
from farr.publish.plots.boxes_and_bars import MEDIAN_LINE, draw_shares
from farr.publish.plots.figure import Plot
from farr.publish.plots.forest import ForestRow, forest
from farr.publish.plots.kinds import (
    ANY_NUMBER,
    PlotKind,
    PlotKinds,
    PlotRequest,
    draws_data,
    plot_kinds,
)
from farr.publish.plots.style import BLUE, INK, SIZE, inches, styled, wrapped
from farr.publish.text.follow_up import quantity_of
from farr.publish.text.rounding import p_phrase, whole
from farr.publish.text.wording import capital, event_name, level_name

MAX_PANELS = 24


def of_description(result: Description, words: Vocabulary, names: Sequence[str]) -> Plot:
    known = {
        variable.name: variable
        for variable in result.variables
        if variable.kind in ("number", "span")
    }
    for name in (name for name in names if name not in known):
        raise FarrError(
            f"No measurement {name} was described. {suggestion(name, known, 'measurements')}"
        )
    if not (chosen := [known[name] for name in names or known]):
        raise FarrError(
            "Box plots need a measurement. For categories, plot the result of ",
            Function("crosstab"),
            ".",
        )
    if len(chosen) > MAX_PANELS:
        raise FarrError(
            f"That is {len(chosen)} measurements. Choose up to {MAX_PANELS} with ", Option("x"), "."
        )
    groups = [words.level(result.by, group) for group in result.groups]
    style.require_few(len(groups), "groups", style.MAX_ROWS)
    stubs = [wrapped(group, 30, 2 if len(groups) < 8 else 1) for group in groups]
    across = min(3, len(chosen))
    down = -(-len(chosen) // across)
    figure = Plot.of_size(max(2.4 * across, 4.5) + inches(stubs), down * (1 + 0.3 * len(groups)))
    for i, variable in enumerate(chosen):
        axes = styled(
            figure.add_subplot(down, across, i + 1), words.heading(variable.name), width=26
        )
        assert variable.figures is not None
        for y, (lowest, q1, median, q3, highest) in enumerate(variable.figures[:, 2:]):
            axes.hlines([y, y], [lowest, q3], [q1, highest], color=BLUE, lw=1)
            axes.add_patch(Rectangle((q1, y - 0.3), q3 - q1, 0.6, fc=(BLUE, 0.25), ec=BLUE))
            axes.plot([median] * 2, [y - 0.3, y + 0.3], color=BLUE, **MEDIAN_LINE)
        axes.set_ylim(len(groups) - 0.4, -0.6)
        axes.set_yticks(
            *((range(len(groups)), stubs) if result.by and not i % across else ([], []))
        )
    by = f" by {words.name(result.by)}" if result.by else ""
    kind = "weighted " if result.is_weighted else ""
    shown = capital(listing(words.name(variable.name) for variable in chosen))
    return figure.captioned(
        f"{shown}{by}: boxes show the {kind}median and quartiles, and whiskers the whole range."
    )


@draws_data(Crosstab, "bar")
def of_crosstab(result: Crosstab, words: Vocabulary) -> Plot:
    counts = result.counts
    levels = [
        [words.level(n, v) for v in levels]
        for n, levels in zip(counts.names, counts.levels, strict=True)
    ]
    first, table = words.name(counts.names[0]), result.totals
    kind = "" if counts.weighted is None else "weighted "
    if table.ndim == 1:
        figure, axes = style.panel(first, f"{kind}count")
        style.group_ticks(axes, levels[0])
        axes.bar(range(len(table)), table, 0.6, color=BLUE)
        return figure.captioned(capital(f"{kind}counts of {first}."))
    second = words.name(counts.names[1])
    figure, axes = style.panel(first, "share of the group")
    style.group_ticks(
        axes, levels[0], [f"n = {whole(total)}" for total in counts.table.sum(axis=1)]
    )
    style.legend(figure, levels[1][::-1], second, handles=draw_shares(axes, table)[::-1])
    return figure.captioned(f"The {kind}share in each category of {second}, by {first}.")


@draws_data(Correlations, "matrix")
def of_correlations(result: Correlations, words: Vocabulary) -> Plot:
    size = len(result.names)
    style.require_few(size, "columns", 30)
    names = [wrapped(words.name(name), 24, 2) for name in result.names]
    side = max(2.6, 0.48 * size) + inches(names)
    figure, axes = style.panel("", "", side + 0.2, side)
    below = np.where(np.tri(size, k=-1), result.matrix, np.nan)[1:, :-1]
    axes.imshow(below, cmap="RdBu", vmin=-1, vmax=1, interpolation="nearest")
    for i, j in np.argwhere(np.tri(size - 1)).tolist():
        text = "NA" if np.isnan(r := below[i, j]) else f"{round(r, 2) + 0:.2f}"
        axes.text(
            j,
            i,
            text,
            ha="center",
            va="center",
            size=SIZE - 1,
            color="white" if abs(r) > 0.6 else INK,
        )
    axes.set_xticks(range(size - 1), names[:-1], rotation=90)
    axes.set_yticks(range(size - 1), names[1:])
    axes.set_frame_on(False)
    axes.tick_params(length=0)
    return figure.captioned(
        f"{result.method} for each pair of {listing(map(words.name, result.names))}."
    )


def of_test(result: Test, words: Vocabulary) -> Plot:
    if math.isnan(result.estimate) or all(map(math.isnan, result.conf_int)):
        raise FarrError(
            f"This result ({result.method}) has no interval to draw. Plot the result of ",
            Function("describe"),
            ", ",
            Function("crosstab"),
            " or ",
            Function("kaplan_meier"),
            ".",
        )
    topic, is_ratio, subject = result.topic, result.is_ratio, words.name(result.subject)
    if topic.outcome and topic.exposures:
        subject = " by ".join(map(words.name, [topic.outcome, *topic.exposures]))
        subject += "".join(f", within {words.name(name)}" for name in topic.strata)
    null = 1.0 if is_ratio else 0.0 if result.null_value == 0 else None
    row = ForestRow(result.comparison or subject, [result.estimate, *result.conf_int])
    axis, p = f"{result.measure}: {subject}", p_phrase(result.p_value)
    remark = f"{result.method}, {p}." if p else f"{result.method}."
    return forest([row], axis, axis, result.conf_level, is_ratio=is_ratio, null=null, remark=remark)


@draws_data(Prevalence, "forest")
def of_prevalence(result: Prevalence, words: Vocabulary) -> Plot:
    by = listing(words.name(plain_text(name)) for name in result.by) if result.by else ""
    rows = [ForestRow(capital(by))] if by else []
    for group, bounds, n in zip(result.groups, result.bounds, result.figures["n"], strict=True):
        names = (level_name(words, plain_text(k), v) for k, v in zip(result.by, group, strict=True))
        rows.append(ForestRow(", ".join(names) or "All", (100 * bounds).tolist(), [whole(n)]))
    what = f"{result.quantity} of {event_name(words, plain_text(result.outcome), result.event)}"
    return forest(
        rows,
        f"{what} by {by}" if by else what,
        f"{what} (%)",
        result.level,
        is_ratio=False,
        null=None,
        headings=["n"],
    )


@plot_kinds.register
def _description_kinds(result: Description, request: PlotRequest) -> PlotKinds:
    return {
        "box": PlotKind(
            lambda: of_description(result, request.words(result), request.names),
            ANY_NUMBER,
        )
    }


@draws_data(GroupEstimates, "forest")
def of_groups(result: GroupEstimates, words: Vocabulary) -> Plot:
    labels = {plain_text(name): levels for name, levels in result.labels.items()}
    by, (what, unit) = listing(map(words.name, labels)), quantity_of(result, words)
    rows = [ForestRow(capital(by))] if labels else []
    for i, bounds in enumerate(result.tidy().select(BOUNDED).fill_null(math.nan).iter_rows()):
        names = (level_name(words, name, levels[i]) for name, levels in labels.items())
        rows.append(ForestRow(", ".join(names) or "All", list(bounds)))
    axis, what = f"{what} ({unit})" if unit else what, f"{what}, by {by}" if labels else what
    return forest(rows, what, axis, result.level, is_ratio=False, null=None)
