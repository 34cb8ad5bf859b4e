"""Plots of results that have no model: survival curves, descriptions, tables and tests."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from farr.core.errors import FarrError, listing, suggestion
from farr.core.messages import Function, Option
from farr.data.columns import Array
from farr.data.vocabulary import Vocabulary
from farr.descriptive.crosstab import Crosstab
from farr.descriptive.description import Description
from farr.descriptive.follow_up.cumulative_count import MeanCumulativeCount
from farr.descriptive.follow_up.curves import Curves
from farr.descriptive.follow_up.kaplan_meier import KaplanMeier
from farr.descriptive.prevalence import Prevalence
from farr.designs.flow import Flow
from farr.display.numbers import percent
from farr.effects.predictors import plain_text
from farr.hypothesis.correlation.matrix import Correlations
from farr.hypothesis.result import Test
from farr.models.frames.status import curve_name
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.flow_diagram import of_flow
from farr.publish.plots.forest import ForestRow, forest
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.style import INK, MAX_BANDS, SIZE, Look, inches, look, styled, wrapped
from farr.publish.text.rounding import p_phrase, whole
from farr.publish.text.wording import capital, event_name, level_name

MAX_CENSOR_MARKS = 200
MAX_STEPS = 1500
MAX_PANELS = 24
HATCHES = ("", "///", "...", "xxx", "\\\\\\")
_BEHIND = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"}  # a figure on hatching


def draw_box(
    axes: Axes,
    at: float,
    width: float,
    figures: Array,
    appearance: Look,
    beyond: Array | None = None,
) -> None:
    if np.isnan(figures).any():
        return
    (lowest, low, middle, high, highest), left = figures, at - width / 2
    axes.add_patch(
        Rectangle(
            (left, low),
            width,
            high - low,
            fc=(appearance.color, 0.25),
            ec=appearance.color,
            ls=appearance.linestyle,
        )
    )
    axes.plot([at] * 5, [lowest, low, np.nan, high, highest], color=appearance.color, lw=1)
    axes.plot(
        [left, left + width],
        [middle] * 2,
        color=appearance.color,
        lw=2,
        solid_capstyle="butt",
        gid="median",
    )
    if beyond is not None and len(beyond):
        axes.plot(
            [at] * len(beyond),
            beyond,
            ls="",
            marker=appearance.marker,
            color=appearance.color,
            ms=3,
            mew=0,
            alpha=0.6,
        )


def of_curves(result: Curves, words: Vocabulary) -> Plot:
    line, risk_table, groups = result.line, result.risk_table, result.groups
    style.require_few(len(groups), "curves")
    written = line.labels(np.array([slots[0] for slots in groups]))
    labels = {plain_text(name): values for name, values in written.items()}
    names = [
        ", ".join(level_name(words, n, v[i]) for n, v in labels.items()) or "All"
        for i in range(len(groups))
    ]
    stubs, end = (
        [wrapped(name, 26, 1) for name in names],
        max(line.time[slots[-1]] for slots in groups) or 1,
    )
    start = result.entries.min()
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(start, end))
    ticks, tall = ticks[(ticks >= start) & (ticks <= end)], 0.19 * len(groups) + 0.1
    figure = Plot.of_size(5.6 + inches(stubs), 4.2 + tall)
    axes, table = figure.subplots(2, 1, height_ratios=[3.3, tall])
    quantity, method = "cumulative incidence", "Aalen-Johansen"
    if isinstance(result, KaplanMeier):
        quantity = curve_name(result.has_competing_causes, result.has_recurrent_events)
        method = "Kaplan-Meier"
    elif isinstance(result, MeanCumulativeCount):
        quantity, method = "mean cumulative count", "Nelson-Aalen"
    styled(axes, words.heading(line.clocks[-1]), quantity)
    censored = risk_table.leaving - risk_table.events > 1e-9
    # A start-stop row may end only because the next begins.
    is_marked = 0 < censored.sum() <= MAX_CENSOR_MARKS and not (
        line.clocks[1:] or result.is_incidence
    )
    for i, slots in enumerate(groups):
        times = line.time[slots]
        if len(slots) > MAX_STEPS:  # steps this close cannot be told apart
            places = np.searchsorted(times, np.linspace(times[0], times[-1], MAX_STEPS), "right")
            slots = slots[np.unique(places - 1)]
        figures = [
            np.append(1 - result.is_incidence, result.bands[k][slots])
            for k in ("estimate", "conf_low", "conf_high")
        ]
        x = np.append(result.entries[i], line.time[slots])
        style.band(axes, x, np.array(figures), look(i), len(groups) <= MAX_BANDS, step=True)
        if is_marked:
            marked = groups[i][censored[groups[i]]]
            axes.plot(line.time[marked], result.survival[marked], "|", color=look(i).color, ms=6)
    limits = (start - 0.02 * (end - start), end + 0.02 * (end - start))
    tops = np.fmax(result.bands["estimate"], result.bands["conf_high"])
    highest = np.nanmax(tops, initial=0.01) if result.is_incidence else 1
    axes.set(xlim=limits, ylim=(0, 1.02 * highest), xticks=ticks)
    if not isinstance(result, MeanCumulativeCount):
        style.as_percent(axes.yaxis)
    at_risk = result.at(ticks.tolist())["n_risk"].to_numpy().reshape(len(groups), -1)
    for (i, j), n in np.ndenumerate(at_risk):
        table.text(
            ticks[j], i, whole(round(n)), ha="center", va="center", size=SIZE - 0.5, color=INK
        )
    table.set(xlim=limits, ylim=(len(groups) - 0.5, -0.5), xticks=[], frame_on=False)
    table.set_yticks(range(len(groups)), stubs)
    table.tick_params(length=0, labelsize=SIZE, pad=6 + 2.6 * len(whole(round(at_risk.max()))))
    table.set_title("Number at risk", loc="left", size=SIZE, color=INK)
    by = listing(map(words.name, labels)) if labels else ""
    if labels:
        style.legend(figure, names, by, markers=False)
    shaded = f"{percent(result.level)} confidence bands and " if len(groups) <= MAX_BANDS else ""
    return figure.captioned(
        f"{method} {quantity}{f' by {by}' if by else ''}, with {shaded}the numbers at risk.",
        result.caution,
        "The curves are weighted, and the numbers are not." if result.is_weighted else "",
        "Each curve starts at its group's first entry." if result.entries.any() else "",
        "Ticks mark censored times." if is_marked else "",
    )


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
        keys = ("whislo", "q1", "med", "q3", "whishi")
        for y, figures in enumerate(variable.figures[:, 2:]):
            box = dict(zip(keys, figures, strict=True))
            axes.hlines([y, y], figures[[0, 3]], figures[[1, 4]], color=style.BLUE, lw=1)
            axes.add_patch(
                Rectangle(
                    (box["q1"], y - 0.3),
                    box["q3"] - box["q1"],
                    0.6,
                    fc=(style.BLUE, 0.25),
                    ec=style.BLUE,
                )
            )
            axes.plot(
                [box["med"]] * 2,
                [y - 0.3, y + 0.3],
                color=style.BLUE,
                lw=2,
                solid_capstyle="butt",
                gid="median",
            )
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
        axes.bar(range(len(table)), table, 0.6, color=style.BLUE)
        return figure.captioned(capital(f"{kind}counts of {first}."))
    second = words.name(counts.names[1])
    figure, axes = style.panel(first, "share of the group")
    style.group_ticks(
        axes, levels[0], [f"n = {whole(total)}" for total in counts.table.sum(axis=1)]
    )
    style.legend(figure, levels[1][::-1], second, handles=draw_shares(axes, table)[::-1])
    return figure.captioned(f"The {kind}share in each category of {second}, by {first}.")


def draw_shares(axes: Axes, table: Array) -> list[Patch]:
    """A stacked bar for each row of the table. Returns the legend's key for each column."""
    style.require_few(table.shape[1], "categories")
    totals, keys = table.sum(axis=1), []
    shares = table / np.where(totals, totals, 1)[:, None]
    for i, (heights, top) in enumerate(zip(shares.T, shares.cumsum(axis=1).T, strict=True)):
        colour, hatch = look(i).color, HATCHES[i % len(HATCHES)]
        keys.append(Patch(fc=(colour, 0.35), ec=colour, hatch=hatch))
        axes.bar(
            range(len(heights)),
            heights,
            0.6,
            top - heights,
            fc=(colour, 0.35),
            ec=colour,
            hatch=hatch,
        )
        for place in np.flatnonzero(heights >= 0.05).tolist() if len(table) <= 7 else ():
            middle, text = top[place] - heights[place] / 2, f"{heights[place]:.0%}"
            axes.text(place, middle, text, ha="center", va="center", size=SIZE - 1, bbox=_BEHIND)
    axes.set_ylim(0, 1)
    style.as_percent(axes.yaxis)
    return keys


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
def _prevalence_kinds(result: Prevalence, request: PlotRequest) -> PlotKinds:
    return {"forest": PlotKind(lambda: of_prevalence(result, request.words(result)))}


@plot_kinds.register
def _flow_kinds(flow: Flow, request: PlotRequest) -> PlotKinds:
    return {"flow": PlotKind(lambda: of_flow(flow, request.words(flow)))}
