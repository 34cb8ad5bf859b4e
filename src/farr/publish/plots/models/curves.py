"""Curves that follow from a fit: dose-response, and standardised risks over time."""

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Floats
from farr.descriptive.group_estimates import BOUNDED
from farr.display.numbers import percent
from farr.effects.covariate_patterns import as_text
from farr.effects.dose_response import DoseResponse
from farr.effects.marginal import Marginal, StandardisedMeans
from farr.effects.predictors import (
    plain_text,
)
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, draws, plot_kinds
from farr.publish.plots.models.comparisons import effect_axis, of_estimates, scale_for
from farr.publish.plots.style import (
    GREY,
    MAX_BANDS,
    REFERENCE_LINE,
    band,
    legend,
    look,
    panel,
    ratio_ticks,
    require_few,
)
from farr.publish.text.rounding import amount, rough
from farr.publish.text.wording import Wording, capital


@draws(DoseResponse, "dose_response")
def of_dose_response(wording: Wording, result: DoseResponse) -> Plot:
    scale, column, outcomes = (
        scale_for(wording, result),
        result.variable,
        wording.fit.coef_index.outcomes,
    )
    axis, size = effect_axis(wording, scale.measure, net=False), len(outcomes) or 1
    require_few(size, "curves")
    figure, axes = panel(
        wording.words.heading(column), axis + (" (log scale)" if scale.is_ratio else "")
    )
    doses = result.table[:, int(bool(outcomes))].to_numpy().reshape(size, -1)[0]
    order = doses.argsort()
    values: Floats = result.table.select(BOUNDED).to_numpy().T.reshape(3, size, -1)[..., order]
    if not np.isfinite(values[0]).any() or not values[0][np.isfinite(values[0])].any():
        raise FarrError(f"{column} has no finite curve to draw. See the notes of the fit.")
    if scale.is_ratio:
        seen = np.append(values[np.isfinite(values)] * scale.factor, 0).clip(-14, 14)
        ends = np.exp([seen.min() - 0.05 * np.ptp(seen), seen.max() + 0.05 * np.ptp(seen)])
        axes.set_yscale("log")
        axes.set_ylim(*ends)
        ratio_ticks(axes.yaxis, *ends)
    for i in range(size):
        band(axes, doses[order], scale.shown(values[:, i]), look(i), size <= MAX_BANDS)
    axes.axhline(scale.null, **REFERENCE_LINE)
    axes.plot(result.reference, scale.null, "s", ms=5, color=GREY, mfc="white", zorder=4)
    if outcomes:
        legend(
            figure, [wording.category(name) for name in outcomes], wording.outcome, markers=False
        )
    reference = amount(rough(result.reference, 4), wording.words.unit(column))
    shaded = (
        f", with a pointwise {percent(result.level)} confidence band" if size <= MAX_BANDS else ""
    )
    return figure.captioned(
        f"{capital(axis)} along {wording.words.name(column)}, against {reference} (square){shaded}."
    )


def of_risk_curves(wording: Wording, means: StandardisedMeans) -> Plot:
    words, column, size = wording.words, means.variable, len(means.sides)
    require_few(size, "curves")
    table, clock = means.curves(), plain_text(means.fit.recipe.outcomes[-2].name)
    what, is_shaded = f"standardised risk of {wording.outcome}", size <= MAX_BANDS
    figure, axes = panel(words.heading(clock), what)
    for i in range(size):
        curve = table.gather_every(size, i).select("time", *BOUNDED).to_numpy().T
        band(axes, curve[0], curve[1:], look(i), is_shaded, step=True)
    axes.set_ylim(bottom=0)
    style.as_percent(axes.yaxis)
    names = [words.level(column, as_text(side.first[column])) for side in means.sides]
    legend(figure, names, words.name(column), markers=False)
    bands = f", with pointwise {percent(means.level)} confidence bands" if is_shaded else ""
    return figure.captioned(
        capital(f"{what} over time, by {words.name(column)}{bands}."),
        "Each curve averages the model's predictions over the whole sample.",
    )


@plot_kinds.register
def _marginal_kinds(result: Marginal | StandardisedMeans, request: PlotRequest) -> PlotKinds:
    wording = request.wording(result.fit)
    means = result.means if isinstance(result, Marginal) else result
    kinds = {"forest": PlotKind(lambda: of_estimates(wording, result))}
    if result.fit.is_timed:
        return {"curves": PlotKind(lambda: of_risk_curves(wording, means)), **kinds}
    return kinds
