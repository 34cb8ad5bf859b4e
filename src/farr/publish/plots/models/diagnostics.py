"""How well a model suits its data: residual panels, calibration and the likelihood."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes

from farr.core.errors import FarrError, listing
from farr.core.messages import Option
from farr.data.columns import Array
from farr.diagnostics.check import Check
from farr.diagnostics.grouped import standardised_effects
from farr.diagnostics.influence import require_residuals
from farr.diagnostics.plot_data.bins import risk_bins, trend
from farr.diagnostics.plot_data.fitted_curves import likelihood_surface
from farr.diagnostics.plot_data.residuals import (
    least_proportional,
    normal_scores,
    residual_rows,
    schoenfeld_rows,
)
from farr.diagnostics.plot_data.thinning import Thinned, even_sample
from farr.display.numbers import percent
from farr.effects.covariate_patterns import Patterns
from farr.models.base.links import Identity
from farr.publish.plots import style
from farr.publish.plots.columns import PlottedColumn
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import ANY_NUMBER, PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.models.comparisons import coefficient_name
from farr.publish.plots.style import (
    BLUE,
    INK,
    RED,
    REFERENCE_LINE,
    SIZE,
    dots,
    look,
    panel,
    styled,
    wrapped,
)
from farr.publish.text.wording import Wording

MAX_PREDICTORS = 8
MAX_SCHOENFELD = 6
MAX_EFFECTS = 4


def _with_trend(axes: Axes, x: Array, y: Array, even: Array, centre: float | None = 0) -> None:
    dots(axes, x, y)
    if centre is not None:
        axes.axhline(centre, **REFERENCE_LINE)
    axes.plot(*trend(x[even], y[even]), color=RED, lw=1.4, marker="s", ms=2.5, gid="trend")


def _against(axes: Axes, along: PlottedColumn, x: Array, y: Array, even: Array) -> None:
    if not along.groups:
        _with_trend(axes, x, y, even)
        return
    size = len(along.groups)
    dots(axes, x + 0.5 * style.spread(len(x)), y)
    axes.axhline(0, **REFERENCE_LINE)
    names = [
        wrapped(name, 26 // size if size <= 3 else 12, 2 if size <= 3 else 1)
        for name in along.names
    ]
    axes.set_xticks(*((range(size), names) if size <= 12 else ([], [])), rotation=90 * (size > 3))


def of_diagnostics(wording: Wording, names: Sequence[str]) -> Plot:
    fit, patterns = require_residuals(wording.fit, "this plot"), Patterns(wording.fit)
    columns = [patterns.column(n) for n in names] or list(filter(patterns.places, patterns.columns))
    shown = [PlottedColumn.of(wording, patterns, column) for column in columns[:MAX_PREDICTORS]]
    rows = residual_rows(fit, [along.read for along in shown])
    (residual_values, hat, cook, linear, number, *values), even = rows.columns, rows.even
    is_normal = fit.info.has_normal_errors
    has_spread = fit.has_mean and fit.mean.mean_range != (0, 1)
    finite = np.flatnonzero(fit.coefficients.finite).tolist() if fit.is_timed else []
    places = {place for column in columns for place in patterns.places(column)}
    timed = [i for i in finite if i + 1 in places]
    timed = least_proportional(fit, timed, MAX_SCHOENFELD)
    effects = list(standardised_effects(fit))[:MAX_EFFECTS]
    size = (
        1
        + (len(effects) if fit.model.grouping else 1)
        + len(shown)
        + is_normal
        + has_spread
        + len(timed)
    )
    across = 2 if size in (2, 4) else 3
    figure = Plot.of_size(2.7 * across, 2.3 * -(-size // across))
    grid = figure.add_gridspec(-(-size // across), across)

    def new(x: str, y: str) -> Axes:
        axes = styled(figure.add_subplot(grid[len(figure.axes)]), x, y, 26)
        axes.set_title(ascii_uppercase[len(figure.axes) - 1], loc="left", size=10, weight="bold")
        return axes

    def describe(text: str) -> None:
        """The panels that were drawn since the last call."""
        letters = ascii_uppercase[sum(map(len, parts)) : len(figure.axes)]
        parts[letters] = f"({letters[0]}{f' to {letters[-1]}' if letters[1:] else ''}) {text}"

    parts: dict[str, str] = {}  # by their letters

    kind = "standardised" if is_normal else "Pearson" if fit.has_mean else "score"
    residual = f"{'martingale' if fit.is_timed else kind} residual"
    fitted = "fitted value" if is_normal and fit.info.link is Identity else "linear predictor"
    _with_trend(new(fitted, residual), linear, residual_values, even)
    for along, x in zip(shown, values, strict=True):
        _against(new(along.heading, residual), along, x, residual_values, even)
    describe(f"{residual}s against {listing([f'the {fitted}', *(a.heading for a in shown)], 20)}")
    if is_normal:
        dots(axes := new("normal quantile", residual), *normal_scores(rows))
        axes.axline((0, 0), slope=1, **REFERENCE_LINE)
        describe("a normal Q-Q plot")
    if has_spread:
        _with_trend(
            new(fitted, "root of |residual|"), linear, np.sqrt(np.abs(residual_values)), even, None
        )
        describe("scale-location")
    for name, modes in effects:
        some = Thinned.of([modes], even_sample(np.arange(len(modes)), len(modes)), 1)
        dots(axes := new("normal quantile", name), *normal_scores(some))
        axes.axline((0, 0), slope=1, **REFERENCE_LINE)
        describe(f"a normal Q-Q plot of the standardised {name}")
    if not fit.model.grouping:
        x, y = (hat, residual_values) if fit.has_mean else (number, cook)
        dots(
            axes := new(*(("leverage", residual) if fit.has_mean else ("row", "Cook's distance"))),
            x,
            y,
        )
        axes.margins(0.12)
        if np.isfinite(cook).any():
            top = np.nanargmax(cook)
            axes.annotate(
                f"row {number[top]:.0f}",
                (x[top], y[top]),
                (0, 4),
                textcoords="offset points",
                size=SIZE - 1,
                ha="center",
                color=INK,
            )
        describe(
            f"{'leverage' if fit.has_mean else 'influence'}, with the most influential row named"
        )
    events = ""
    if timed:
        schoenfeld = schoenfeld_rows(fit, timed)
        for place, residuals in zip(timed, schoenfeld.columns, strict=False):
            axes = new(
                "time of event",
                f"log hazard ratio: {coefficient_name(wording, place)}",
            )
            _with_trend(
                axes,
                schoenfeld.columns[-1],
                residuals,
                schoenfeld.even,
                fit.coefficients.values[place],
            )
        describe("scaled Schoenfeld residuals, which stay level if hazards are proportional")
        events = style.thinning(schoenfeld, "events")
    outcomes, hidden = (
        fit.coef_index.outcomes,
        len(columns) > len(shown) or len(timed) == MAX_SCHOENFELD < len(finite),
    )
    return figure.captioned(
        f"Checks of the model for {wording.outcome}: {'; '.join(parts.values())}.",
        ("Lines with squares join means in bins." if even.sum() >= 24 else ""),
        f"The residuals are those for {wording.category(outcomes[0])}." if outcomes else "",
        ("Not every predictor is shown." if hidden else ""),
        style.thinning(rows),
        events,
    )


def of_calibration(wording: Wording, level: float) -> Plot:
    bins = risk_bins(wording.fit, int(np.clip(wording.fit.rows.weight / 15, 3, 10)))
    figure, axes = style.unit_square(f"fitted chance of {wording.outcome}", "observed proportion")
    observed = np.array([bins.mean, *bins.wilson(level)]).reshape(3, -1)
    style.whiskers(axes, bins.x[0], observed, look(0))
    top = max(np.nanmax(observed), np.nanmax(bins.x))
    axes.set(xlim=(-0.02 * top, 1.04 * top), ylim=(-0.02 * top, 1.04 * top))
    return figure.captioned(
        f"Observed proportion with {wording.outcome} in {np.count_nonzero(bins.weight)} bins of "
        f"fitted chance, with {percent(level)} confidence intervals; the diagonal is perfect "
        "calibration.",
        "The model was fitted to these same rows.",
    )


def of_likelihood(wording: Wording, names: Sequence[str], level: float) -> Plot:
    fit = require_residuals(wording.fit, "this plot")
    finite = np.flatnonzero(fit.coefficients.finite).tolist()
    slopes = [i for i in finite if i in fit.model.slopes]
    pair = [fit.coef.place(name) for name in names] or (slopes if slopes[1:] else finite)[:2]
    if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= set(finite):
        known = listing(fit.coef_index.names[i] for i in finite)
        raise FarrError(f"The contour needs two finite coefficients in x. This model has {known}.")
    if fit.coefficients.infinite or fit.info.is_penalised:
        raise FarrError(
            "The likelihood does not peak at separated or penalised estimates. Use ",
            Option("kind", "forest"),
            ".",
        )
    points, distance, is_exact = likelihood_surface(fit, pair)
    first, second = (coefficient_name(wording, i) for i in pair)
    figure, axes = panel(f"coefficient of {first}", f"coefficient of {second}", 5.2, 4.4)
    shares = np.array(sorted({0.5, 0.8, level, 0.99}))
    heights = np.sqrt(-2 * np.log1p(-shares))  # chi-square on 2 degrees of freedom
    widths = np.where(shares == level, 1.8, 0.9).tolist()
    dashes = ["-" if share == level else style.DASHES[1 + i % 4] for i, share in enumerate(shares)]
    lines = axes.contour(
        *points.transpose(2, 0, 1),
        distance,
        heights,
        colors=BLUE,
        linewidths=widths,
        linestyles=dashes,
    )
    drawn = np.vstack([np.asarray(path.vertices) for path in lines.get_paths()] + [points[0, :2]])
    margin = 0.08 * np.ptp(drawn, axis=0)
    xlim, ylim = zip(drawn.min(axis=0) - margin, drawn.max(axis=0) + margin, strict=True)
    axes.set(xlim=xlim, ylim=ylim)
    axes.locator_params("x", nbins=5)
    # Labels on the contours would overprint where the coefficients are highly correlated.
    keys = lines.legend_elements()[0]
    style.legend(figure, list(map(percent, shares)), "confidence", handles=keys)
    axes.plot(*points[0, 0], "+", color=INK, ms=9, gid="estimates")
    return figure.captioned(
        f"Contours of the likelihood for the coefficients of {first} and {second}: each bounds a "
        "joint confidence region, and the cross is the estimate.",
        ("The other coefficients follow their approximate best values." if len(finite) > 2 else ""),
        ("With so many rows, the quadratic approximation is drawn." if not is_exact else ""),
        (
            "They trust the model's own variance, not the robust one."
            if fit.inference.variance
            else ""
        ),
    )


@plot_kinds.register
def _check_kinds(result: Check, request: PlotRequest) -> PlotKinds:
    return {
        "diagnostics": PlotKind(
            lambda: of_diagnostics(request.wording(result.fit), request.names), ANY_NUMBER
        )
    }
