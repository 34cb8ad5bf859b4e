"""People's trajectories, and groups' random effects. No group is named."""

import numpy as np
from matplotlib.collections import LineCollection

from farr.data.columns import Array, Floats
from farr.diagnostics.grouped import effect_name, random_effects_of
from farr.diagnostics.plot_data.bins import binned, edges_for
from farr.diagnostics.plot_data.fitted_curves import predicted_means
from farr.diagnostics.plot_data.readers import typical_rows
from farr.diagnostics.plot_data.thinning import Thinned, even_sample
from farr.display.numbers import percent
from farr.effects.group_counts import people_of
from farr.effects.mixed.random_effects import GroupDepartures
from farr.formula.frame import Frame, counted
from farr.inference.wald import critical_value
from farr.models.fit import Fit
from farr.models.frames.clusters import Groups
from farr.models.frames.visits import NAMES_A_TIME, numbered_order
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.models.comparisons import outcome_axis
from farr.publish.plots.models.fitted import PredictorView
from farr.publish.plots.style import BLUE, MAX_BANDS, REFERENCE_LINE, look
from farr.publish.text.mixed import effect_scale, members
from farr.publish.text.wording import Wording, capital

MOST_LINES = 60
MOST_POINTS = 200  # on one line, on average
MOST_TIMES = 15  # with more, means are taken in bins
MOST_INTERVALS = 300


def time_column(fit: Fit) -> str | None:
    """The predictor that is a visit, has a random slope, or is named as a time."""
    columns = [column for variable in fit.design.variables.values() for column in variable.columns]
    varying = [column for variable in fit.recipe.effects for column in variable.columns]
    named = filter(NAMES_A_TIME.fullmatch, columns)
    return next((name for name in (*varying, *named) if name in columns), None)


def of_fit(wording: Wording, x: str | None, by: str | None, level: float) -> Plot:
    fit = wording.fit
    view = PredictorView(wording, x or time_column(fit), by)
    return trajectories(view, people_of(fit) or fit.model.grouping[0], level)


def trajectories(view: PredictorView, people: Groups, level: float | None) -> Plot:
    """With no level, the thick lines are the observed means."""
    fit, x, outcome = view.fit, view.x, outcome_axis(view.wording)
    ranks = numbered_order(x.names) if x.groups else None
    places = np.arange(len(x.groups)) if ranks is None else ranks
    shown = even_sample(np.arange(len(people)), len(people), MOST_LINES)

    def rows(frame: Frame) -> Floats:
        codes = people.codes(frame := counted(frame))
        along = places[x.read(frame)] if x.groups else x.read(frame)
        columns = np.array([along, frame.outcomes[0], view.by.read(frame), codes], float)
        is_drawn = even_sample(frame.positions, fit.rows.used, MOST_POINTS * len(people))
        return np.asarray(columns[:, shown[codes] & is_drawn])

    table = np.hstack(list(fit.blocks.map(rows)))
    table = table[:, np.lexsort(table[[1, 0, 2, 3]])]
    lines = np.split(table, 1 + np.flatnonzero(np.diff(table[2:]).any(axis=0)), axis=1)
    figure, axes = style.panel(x.heading, outcome)
    colours = [look(int(line[2, 0])).color for line in lines]
    paths = [line[:2].T for line in lines]
    axes.add_collection(LineCollection(paths, colors=colours, lw=0.7, alpha=0.3, gid="people"))
    axes.scatter(table[0], table[1], 4, [look(int(i)).color for i in table[2]], alpha=0.3, lw=0)
    for i, (at, figures) in enumerate(_means(view, places, level)):
        style.band(axes, at, figures, look(i), not x.groups and view.size <= MAX_BANDS)
        axes.lines[-1].set_linewidth(2.6)
        if x.groups or level is None:
            style.whiskers(axes, at, figures, look(i))
    if x.groups:
        style.group_ticks(axes, [x.names[i] for i in places.argsort()])
    if view.by.column:
        style.legend(figure, view.by.names, view.by.heading, markers=bool(x.groups) or not level)
    who = "people" if level is None else members(view.wording, people.name)
    some = "the" if shown.all() else f"a sample of {shown.sum()} of the"
    means = "means of those who were measured at about each time"
    if level is not None:
        has_bounds = x.groups or view.size <= MAX_BANDS
        means = "fitted means" + (
            f", with {percent(level)} confidence limits" if has_bounds else ""
        )
    return figure.captioned(
        f"{capital(outcome)} by {view.title}. Thin lines are {some} {len(people):,} {who}, and "
        f"thick lines the {means}.",
        view.averaged() if level else "",
    )


def _means(view: PredictorView, places: Array, level: float | None) -> list[tuple[Floats, Floats]]:
    """For each group of `by`, where its means are drawn, and those with their bounds."""
    x, typical = view.x, view.x.read(typical_rows(view.fit))
    if level is None:
        times, parts = np.unique(typical), min(max(len(typical) // (15 * view.size), 4), 10)
        edges = times[1:] if len(times) <= MOST_TIMES else edges_for(typical, parts)
        edges = np.arange(1, len(x.groups)) if x.groups else edges
        bins = binned(view.fit, x.read, edges, view.by.read, view.size)
        at, means = bins.x, bins.mean.reshape(bins.x.shape)
        figures = np.array([means, *np.full((2, *means.shape), np.nan)])
    else:
        at = np.tile(np.arange(len(x.groups)) if x.groups else view.values(typical), (view.size, 1))
        figures = predicted_means(view.patterns, view.grid(view.values(typical)), level)
        figures = figures.reshape(3, view.size, -1)
    if x.groups:  # side by side, so that no interval hides another
        at = places + 0.15 * ((np.arange(view.size)[:, None] + 0.5) / view.size - 0.5)
    orders = [o[np.isfinite(figures[0, i, o])] for i, o in enumerate(at.argsort(axis=1))]
    return [(at[i, order], figures[:, i, order]) for i, order in enumerate(orders)]


def of_random_effects(wording: Wording, level: float) -> Plot:
    factors, critical = random_effects_of(wording.fit), critical_value(level, np.inf)
    panels = [(effects, i) for effects in factors for i in range(len(effects.terms))]
    style.require_few(len(panels), "panels", 12)
    across, is_thinned = min(len(panels), 2 if len(panels) == 4 else 3), False
    down = -(-len(panels) // across)
    figure = Plot.of_size(max(5.2, 3.2 * across), 3.4 * down)
    for place, (effects, i) in enumerate(panels, 1):
        order = effects.values[i].argsort()
        ranks = np.arange(1, len(order) + 1)
        some = Thinned.of([ranks], even_sample(ranks, len(ranks), MOST_INTERVALS), 1)
        ranks, is_thinned = some.columns[0].astype(int), is_thinned or not some.is_all
        values = effects.values[i, order[ranks - 1]]
        margins = critical * np.sqrt(np.maximum(effects.conditional_covariance[i, i], 0))
        margins = margins[order[ranks - 1]]
        name = effect_name(wording.words, effects, effects.terms[i])
        axes = style.styled(figure.add_subplot(down, across, place), "rank", name, 30)
        axes.locator_params("x", integer=True)
        axes.axhline(0, **REFERENCE_LINE)
        width = 1.4 if len(ranks) <= 40 else 0.6
        axes.vlines(ranks, values - margins, values + margins, color=BLUE, lw=width, alpha=0.5)
        axes.plot(ranks, values, "o", color=BLUE, ms=2.6 * width, gid="estimates")
    who = (f"{len(each.groups):,} {members(wording, each.groups.name)}" for each in factors)
    return figure.captioned(
        f"Random effects in {effect_scale(wording)} for {' and '.join(who)}, in order, with "
        f"{percent(level)} intervals. They are shrunk towards 0, and their ranks are uncertain.",
        "Of many groups, an even sample and the extremes are drawn." if is_thinned else "",
    )


@plot_kinds.register
def _random_effects_kinds(result: GroupDepartures, request: PlotRequest) -> PlotKinds:
    wording = request.wording(result.fit)
    return {"random_effects": PlotKind(lambda: of_random_effects(wording, request.level))}
