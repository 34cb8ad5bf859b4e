"""The data and the fit together, against one predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from farr.core.errors import FarrError, listing
from farr.core.messages import Option
from farr.data.columns import Array
from farr.diagnostics.grouped import random_effects_of
from farr.diagnostics.plot_data.bins import binned, edges_for
from farr.diagnostics.plot_data.boxes import box_figures
from farr.diagnostics.plot_data.fitted_curves import (
    predicted_means,
    predicted_survival,
    typical_person,
)
from farr.diagnostics.plot_data.readers import typical_rows
from farr.diagnostics.plot_data.thinning import thinned
from farr.display.numbers import percent
from farr.effects.covariate_patterns import Patterns, as_text
from farr.effects.predictors import find_predictor, predictors_of
from farr.effects.survival.baseline_hazard import hazard_model
from farr.formula.frame import Frame
from farr.models.base.links import Identity
from farr.models.frames.status import curve_caution, curve_name
from farr.publish.plots import style
from farr.publish.plots.boxes_and_bars import box_remarks, draw_boxes
from farr.publish.plots.columns import UNDIVIDED, PlottedColumn
from farr.publish.plots.figure import Plot
from farr.publish.plots.models.comparisons import outcome_axis
from farr.publish.plots.style import INK, MAX_BANDS, Look, band, legend, look, panel, whiskers
from farr.publish.privacy import identifies
from farr.publish.text.rounding import amount, rough
from farr.publish.text.wording import Wording, capital

GRID = 80


class PredictorView:
    """Which predictor runs along the bottom, and which one has a line for each of its groups."""

    def __init__(
        self, wording: Wording, x: str | None, by: str | None, boxed: bool = False
    ) -> None:
        self.wording, self.fit, self.patterns = wording, wording.fit, Patterns(wording.fit)
        patterns = self.patterns
        self.columns = [name for name in patterns.columns if patterns.places(name)]
        by = None if by is None else self._column(by)
        free = [name for name in self.columns if name != by]
        if x is None and not free:
            raise FarrError("This plot needs a predictor for x, besides any in by. Add one.")
        if x is None:
            suited = (name for name in free if bool(patterns.levels(name)) == boxed)
            x = free[0] if self.fit.is_timed else next(suited, free[0])
        self.x = PlottedColumn.of(wording, patterns, self._column(x))
        if by is None and self.fit.has_mean:
            by = next(filter(patterns.levels, patterns.interacting([self.x.column])), None)
        self.by = UNDIVIDED if by is None else PlottedColumn.of(wording, patterns, by)
        self._check_groups(by, by == self.x.column)

    def _check_groups(self, named: str | None, is_x: bool) -> None:
        if not self.by.groups or is_x:
            raise FarrError(
                f"by takes a predictor that has groups and is not x, which {named} is not."
            )
        self.size, by = len(self.by.groups), self.by.column
        style.require_few(self.size, f"groups of {by}")
        style.require_few(self.size * len(self.x.groups), "groups", style.MAX_ROWS)
        self.title = self.x.name + (f" and {self.by.name}" if by else "")

    def _column(self, name: str) -> str:
        predictors = predictors_of(self.fit)
        if name not in self.patterns.columns and any(name == s.name for s in predictors):
            name = find_predictor(predictors, name).variables[0].name
        return self.patterns.column(name)

    def grid(self, values: Sequence[Any]) -> dict[str, list[Any]]:
        """The values of x, in each group in turn."""
        groups = {self.by.column: [group for group in self.by.groups for _ in values]}
        return {self.x.column: list(values) * self.size} | (groups if self.by.column else {})

    def values(self, x: Array) -> list[Any]:
        """Where the fit is drawn."""
        x = x[np.isfinite(x)]
        return self.x.groups or np.linspace(float(x.min()), float(x.max()), GRID).tolist()

    def averaged(self) -> str:
        shown = (self.x.column, self.by.column)
        others = [
            self.wording.words.name(name) for name in self.patterns.columns if name not in shown
        ]
        held = [f"at the average of {listing(others)}"] if others else []
        if random_effects_of(self.fit) and self.fit.info.link is not Identity:
            held.append("for a group whose random effects are 0")
        return f"The fit is {', and '.join(held)}." if held else ""

    def person(self) -> tuple[dict[str, Any], str]:
        held, words = (
            typical_person(self.patterns, [self.x.column, self.by.column]),
            self.wording.words,
        )
        fit, recipe = self.wording.fit, self.wording.fit.recipe
        variables = (*recipe.predictors, *recipe.strata)
        unlisted = {name for v in variables if identifies(fit, v) for name in v.columns}
        texts = [
            f"the commonest {words.name(n)}"
            if n in unlisted
            else f"{words.name(n)} = {words.level(n, as_text(v))}"
            for n, v in held.items()
        ]
        return held, (f"The fit is for {listing(texts)}." if held else "")

    def label(self, figure: Plot, axes: Axes, below: Sequence[str] = ()) -> None:
        if self.x.groups:
            style.group_ticks(axes, self.x.names, below)
        if self.by.column:
            legend(figure, self.by.names, self.by.heading)


class DataView(PredictorView):
    """The same for trajectories in the data, where the axes are the terms as they are written."""

    def __init__(self, wording: Wording, x: str | None, by: str | None) -> None:
        self.wording, self.fit = wording, wording.fit
        predictors = predictors_of(self.fit)
        columns = {p: PlottedColumn.as_written(wording, p) for p in predictors}
        along, across = (name and find_predictor(predictors, name) for name in (x, by))
        if not across and predictors[1:]:
            grouped = (p for p in reversed(predictors) if columns[p].groups and p is not along)
            across = next(grouped, None)
        free = [p for p in predictors if p is not across]
        if len(free) != 1:
            raise FarrError('Write "y ~ x", or "y ~ x + group". For more predictors, plot a fit.')
        self.x, self.by = columns[free[0]], columns[across] if across else UNDIVIDED
        self._check_groups(by, bool(along and along is across))


def is_share(wording: Wording) -> bool:
    return wording.fit.has_mean and wording.fit.mean.mean_range == (0, 1)


def of_fit(wording: Wording, x: str | None, by: str | None, level: float) -> Plot:
    view = PredictorView(wording, x, by)
    if wording.fit.is_timed:
        return _survival(view, level)
    if is_share(wording) or not wording.fit.has_mean:
        return _proportions(view, level)
    return box_plot(view, level) if view.x.groups else scatter(view, level)


def scatter(view: PredictorView, level: float) -> Plot:
    rows = thinned(view.fit.blocks, lambda f: [view.x.read(f), f.outcomes[0], view.by.read(f)], 2)
    (x, y, codes), outcome = rows.columns, outcome_axis(view.wording)
    figure, axes = panel(view.x.heading, outcome)
    for i in range(view.size):
        style.dots(axes, x[codes == i], y[codes == i], look(i), len(x))
    what = f"{capital(outcome)} against {view.title}"
    view.label(figure, axes)
    grid = np.array(view.values(x))
    curves = predicted_means(view.patterns, view.grid(grid.tolist()), level).reshape(
        3, view.size, -1
    )
    for i in range(view.size):
        in_group = x[codes == i] if (codes == i).sum() > 1 else x
        inside = (grid >= in_group.min() - np.ptp(grid) / GRID) & (
            grid <= in_group.max() + np.ptp(grid) / GRID
        )
        line = look(i) if view.by.column else look(0)._replace(color=INK)
        band(axes, grid[inside], curves[:, i, inside], line, view.size <= MAX_BANDS)
    shaded = f" and its {percent(level)} confidence band" if view.size <= MAX_BANDS else ""
    return figure.captioned(
        f"{what}, with the fitted mean{shaded}.", view.averaged(), style.thinning(rows)
    )


def box_plot(view: PredictorView, level: float | None = None) -> Plot:
    """With a level, the fitted means and their intervals too."""
    if not view.x.groups:
        raise FarrError(
            f"Box plots need groups, and {view.x.column} is a measurement. Use ",
            Option("kind", "fit"),
            ".",
        )
    size, across, outcome = view.size, len(view.x.groups), outcome_axis(view.wording)
    boxes = box_figures(
        view.fit.blocks,
        lambda f: f.outcomes[0],
        lambda f: view.by.read(f) * across + view.x.read(f),
        size * across,
    )
    figure, axes = panel(view.x.heading, outcome)
    draw_boxes(figure, axes, boxes, view.x, view.by)
    fitted = ""
    if level is not None:
        means = predicted_means(view.patterns, view.grid(view.x.groups), level).reshape(3, size, -1)
        for i in range(size):
            whiskers(
                axes, view.x.places(i, size) + 0.35 / size, means[:, i], look(i)._replace(color=INK)
            )
        fitted = f"Beside each is the fitted mean with its {percent(level)} confidence interval. "
        fitted = (fitted + view.averaged()).strip()
    recipe = view.fit.recipe
    what, sampled = box_remarks(
        f"{capital(outcome)} by {view.title}", boxes, recipe.has_design_weights
    )
    ignores_weights = recipe.weights and not recipe.has_design_weights
    return figure.captioned(
        what, fitted, "The boxes take no account of weights." if ignores_weights else "", sampled
    )


def _proportions(view: PredictorView, level: float) -> Plot:
    fit, wording, x = view.fit, view.wording, view.x
    if fit.info.categories and view.by.column:
        raise FarrError("This plot has a line for each category of the outcome, so leave out by.")
    typical = x.read(typical_rows(fit))
    parts = int(np.clip(fit.rows.weight / (15 * view.size), 3, 10))
    edges = np.arange(1, len(x.groups)) if x.groups else edges_for(typical, parts)
    bins = binned(fit, x.read, edges, view.by.read, view.size)
    values = view.values(np.concatenate([typical, bins.x.ravel()]))
    curves = predicted_means(view.patterns, view.grid(values), level).reshape(3, -1, len(values))
    what = f"chance of {'' if fit.has_mean else 'each category of '}{wording.outcome}"
    size = curves.shape[1]
    style.require_few(size, "categories")
    observed = np.array([bins.mean, *bins.wilson(level)]).reshape(3, size, -1)
    figure, axes = panel(x.heading, what)
    if size > MAX_BANDS:
        observed[1:] = np.nan
    for i in range(size):
        if x.groups:
            whiskers(
                axes, view.x.places(i, size) - 0.1 / size, observed[:, i], look(i), hollow=True
            )
            whiskers(axes, view.x.places(i, size) + 0.1 / size, curves[:, i], look(i))
        else:
            whiskers(axes, bins.x[i % view.size], observed[:, i], look(i), hollow=True)
            band(axes, np.array(values), curves[:, i], look(i), size <= MAX_BANDS)
    top = min(1, axes.get_ylim()[1])
    axes.set_ylim(-0.02 * top, 1.02 * top)
    style.as_percent(axes.yaxis)
    view.label(figure, axes)
    if fit.info.categories:
        legend(figure, [wording.category(name) for name in fit.info.categories], wording.outcome)
    bounds = f", with {percent(level)} confidence intervals" if size <= MAX_BANDS else ""
    return figure.captioned(
        f"Fitted {what} by {view.title}, and the unadjusted observed proportions (hollow marks)"
        f"{'' if x.groups else ' in bins'}{bounds}.",
        view.averaged(),
    )


def _survival(view: PredictorView, level: float) -> Plot:
    fit, x, words, hazards = (
        view.fit,
        view.x,
        view.wording.words,
        hazard_model(view.fit, "This plot"),
    )
    values, names = x.groups, x.names
    if not values:
        values = np.unique(
            np.nanquantile(x.read(typical_rows(fit)), [0.1, 0.5, 0.9], method="nearest")
        ).tolist()
        values = [float(f"{value:.4g}") if abs(value) < 1000 else value for value in values]
        names = [amount(rough(value, 6), words.unit(x.column)) for value in values]
    names = [f"{name}; {group}" for group in view.by.names for name in names] or names
    style.require_few(len(names), "curves")
    times = hazards.event_times
    times = np.unique(np.append(0, times) if len(times) < 200 else np.linspace(0, times.max(), 200))
    held, remark = view.person()
    curves = predicted_survival(fit, view.grid(values), held, level, times[times >= 0].tolist())
    facts = fit.info.has_competing_causes, fit.info.has_recurrent_events
    quantity = "cumulative incidence" if fit.info.models_incidence else curve_name(*facts)
    figure, axes = panel(words.heading(hazards.clock), f"predicted {quantity}")
    for i in range(len(names)):
        band(axes, times[times >= 0], curves[:, i], look(i), len(names) <= MAX_BANDS, step=True)
    axes.set_ylim(0, 1.02)
    style.as_percent(axes.yaxis)
    legend(figure, names, view.title, markers=False)
    shaded = f", with {percent(level)} confidence bands" if len(names) <= MAX_BANDS else ""
    return figure.captioned(
        f"{capital(quantity)} that the model predicts, by {view.title}{shaded}.",
        remark,
        "" if fit.info.models_incidence else curve_caution(*facts),
    )


def of_residuals(wording: Wording, x: str | None) -> Plot:
    """With other predictors there is no one line along x, so the fitted value is the axis."""
    fit, view = wording.fit, PredictorView(wording, x, None)
    along_x = x is not None or (len(view.patterns.columns) == 1 and not view.x.groups)
    if along_x and view.x.groups:
        raise FarrError(f"x must be a measurement here, and {x} has groups. Leave out x.")

    def measures(frame: Frame) -> list[Array]:
        mean, y = fit.mean.link(fit.model.linear_predictor(frame)).mean, frame.outcomes[0]
        return [view.x.read(frame) if along_x else mean, y - mean, mean]

    rows, outcome = thinned(fit.blocks, measures, 2), outcome_axis(wording)
    across, left, mean = rows.columns[:, rows.columns[0].argsort()]
    figure, axes = panel(view.x.heading if along_x else f"fitted {outcome}", outcome)
    faint = 0.9 if len(mean) <= 100 else 0.25
    axes.vlines(across, mean, mean + left, color=style.RED, lw=0.8, alpha=faint, gid="residuals")
    style.dots(axes, across, mean + left)
    if is_line := not along_x or len(view.patterns.columns) == 1:
        axes.plot(across, mean, **Look(INK, "", "-").line, gid="curve")
    return figure.captioned(
        f"{capital(outcome)} against {view.x.name if along_x else 'its fitted value'}: each "
        f"segment is a residual, from {'the line' if is_line else 'the fit'} to the data.",
        style.thinning(rows),
    )
