"""Calibration plots and decision curves."""

from typing import Any

import numpy as np
import polars as pl

from farr.display.numbers import percent
from farr.prediction.validation.decision_curve import DecisionCurve
from farr.prediction.validation.measures import MEASURES
from farr.prediction.validation.validate import Validation
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.style import GREY, INK, REFERENCE_LINE, SIZE, Look, look, panel
from farr.publish.text.prediction.validation import PredictionWords
from farr.publish.text.rounding import figures_of

_FIGURES = ("observed", "conf_low", "conf_high")
_ON_PLOT = ("rmse", "auc", "calibration_slope", "calibration_intercept", "observed_expected")
BARS = 60
BARS_HEIGHT = 0.09  # as a share of the axis


def _columns(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return table["predicted"].to_numpy(), table.select(_FIGURES).to_numpy().T


def of_validation(result: Validation, words: PredictionWords) -> Plot:
    rows, is_risk = result.cohort.rows, result.cohort.events is not None
    outcome = f"risk of {words.outcome}" if is_risk else words.outcome
    unit = f" ({words.unit})" if words.unit and not is_risk else ""
    observed = "observed risk" if is_risk else f"observed mean{unit}"
    figure, axes = panel(f"predicted {outcome}{unit}", observed, 5, 4.9)
    groups, curve = _columns(result.groups), _columns(result.curve)
    style.band(axes, *curve, look(0), shaded=not result.optimism)
    style.whiskers(axes, *groups, Look(INK, "o", "-"), hollow=True)
    drawn = np.concatenate([groups[0], curve[0], groups[1].ravel(), curve[1][0]])
    low, high = 0 if is_risk else np.nanmin(drawn), np.nanmax(drawn)
    span = high - low or 1
    low, high = low - 0.02 * span * (not is_risk), high + 0.03 * span
    axes.plot([low, high], [low, high], **REFERENCE_LINE)
    # Where the predictions lie, in a strip of its own below the rest.
    counts, edges = np.histogram(rows.predicted, BARS, (low, high), weights=rows.weights)
    floor = low - 1.15 * BARS_HEIGHT * span
    tops = floor + BARS_HEIGHT * span * counts / (counts.max() or 1)
    axes.stairs(tops, edges, baseline=floor, fill=True, color=GREY, alpha=0.5, gid="predictions")
    axes.set(xlim=(low, high), ylim=(floor, high))
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    if is_risk:
        style.as_percent(axes.xaxis)
        style.as_percent(axes.yaxis)
    lines = [
        f"{MEASURES[name].label} {figures_of(estimate, lower, upper, False).cell}"
        for name, estimate, lower, upper in result.table.select(
            "measure", "estimate", *_FIGURES[1:]
        ).rows()
        if name in _ON_PLOT and np.isfinite(estimate)
    ]
    # In the corner that the curve leaves free.
    is_high = np.nanmean(groups[1][0] - groups[0]) > 0.1 * span
    place: dict[str, Any] = (
        {"x": 0.98, "y": 0.13, "ha": "right"} if is_high else {"x": 0.03, "y": 0.98, "va": "top"}
    )
    axes.text(s="\n".join(lines), size=SIZE - 1, color=INK, transform=axes.transAxes, **place)
    smooth = "" if result.optimism or not len(result.curve) else " and as a smooth curve"
    return figure.captioned(
        f"Calibration of the predicted {outcome}: what was observed in {len(result.groups)} groups"
        f"{smooth}, with {percent(result.level)} confidence intervals.",
        "All figures are corrected for optimism by the bootstrap." if result.optimism else "",
        "Observed risks allow for censoring." if rows.follow_up else "",
        "The diagonal is perfect calibration, and the bars show where the predictions lie.",
    )


def of_decision_curve(result: DecisionCurve, words: PredictionWords) -> Plot:
    table, risk = result.table, result.cohort.rows.observed_mean
    # Beyond these, the predictions treat hardly anyone and treating all does harm.
    matters = (pl.col("treated") >= 0.005) | (pl.col("treat_all") > 0)
    shown = table.filter(matters.shift(fill_value=True)) if len(table) > 20 else table
    figure, axes = panel(f"threshold: risk of {words.outcome}", "net benefit", 5.4, 4.2)
    names = {"net_benefit": words.predictor, "treat_all": "treat all", "treat_none": "treat none"}
    for place, column in enumerate(names):
        marker = look(place).marker if len(shown) <= 5 else ""
        axes.plot(shown["threshold"], shown[column], **look(place).line, marker=marker, gid=column)
    axes.set_ylim(-0.2 * (risk or 0.1), 1.05 * (risk or 0.1))
    style.as_percent(axes.xaxis)
    names["net_benefit"] = "model" if result.fit else words.predictor
    style.legend(figure, list(names.values()), "", markers=False)
    return figure.captioned(
        f"Net benefit of treating those whose risk of {words.outcome} from {words.predictor} "
        "reaches each threshold, against treating all and treating none.",
        "The model was fitted to these same rows." if result.cohort.is_development else "",
    )


@plot_kinds.register
def _validation_kinds(result: Validation, request: PlotRequest) -> PlotKinds:
    words = PredictionWords.of(result.cohort, request.labels, request.units, request.per)
    return {"calibration": PlotKind(lambda: of_validation(result, words))}


@plot_kinds.register
def _decision_kinds(result: DecisionCurve, request: PlotRequest) -> PlotKinds:
    words = PredictionWords.of(result.cohort, request.labels, request.units, request.per)
    return {"net_benefit": PlotKind(lambda: of_decision_curve(result, words))}
