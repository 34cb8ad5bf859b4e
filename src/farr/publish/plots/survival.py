"""Curves of survival, cumulative incidence or a mean count, with the numbers at risk."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from farr.core.errors import listing
from farr.data.vocabulary import Vocabulary
from farr.descriptive.follow_up.cumulative_count import MeanCumulativeCount
from farr.descriptive.follow_up.curves import Curves
from farr.descriptive.follow_up.kaplan_meier import KaplanMeier
from farr.descriptive.group_estimates import BOUNDED
from farr.display.numbers import percent
from farr.effects.predictors import plain_text
from farr.models.frames.status import curve_name
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import draws_data
from farr.publish.plots.style import INK, MAX_BANDS, SIZE, inches, look, styled, wrapped
from farr.publish.text.rounding import whole
from farr.publish.text.wording import level_name

MAX_CENSOR_MARKS = 200
MAX_STEPS = 1500


@draws_data(Curves, "survival")
def of_curves(result: Curves, words: Vocabulary) -> Plot:
    line, risk_table, groups = result.line, result.risk_table, result.groups
    style.require_few(len(groups), "curves")
    written = line.labels(np.array([time_points[0] for time_points in groups]))
    labels = {plain_text(name): values for name, values in written.items()}
    names = [
        ", ".join(level_name(words, n, v[i]) for n, v in labels.items()) or "All"
        for i in range(len(groups))
    ]
    stubs, end = (
        [wrapped(name, 26, 1) for name in names],
        max(line.time[time_points[-1]] for time_points in groups) or 1,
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
    for i, time_points in enumerate(groups):
        times = line.time[time_points]
        if len(time_points) > MAX_STEPS:  # steps this close cannot be told apart
            places = np.searchsorted(times, np.linspace(times[0], times[-1], MAX_STEPS), "right")
            time_points = time_points[np.unique(places - 1)]
        figures = [
            np.append(1 - result.is_incidence, result.bands[k][time_points]) for k in BOUNDED
        ]
        x = np.append(result.entries[i], line.time[time_points])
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
