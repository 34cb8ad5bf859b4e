"""ROC curves, and a test's accuracy and predictive values."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from farr.data.vocabulary import Vocabulary
from farr.diagnostics.plot_data.bins import binned_roc
from farr.display.numbers import percent
from farr.prediction.diagnosis.auc import CountsByRisk
from farr.prediction.diagnosis.comparison import RocComparison
from farr.prediction.diagnosis.measures import (
    PROPORTIONS,
    RATIOS,
    DiagnosticAccuracy,
    after_result,
    measure_names,
)
from farr.prediction.diagnosis.roc import Roc, roc
from farr.publish.plots.figure import Plot
from farr.publish.plots.forest import ForestRow, forest
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, draws_data, plot_kinds
from farr.publish.plots.style import (
    BLUE,
    GREY,
    INK,
    RED,
    SIZE,
    band,
    legend,
    look,
    unit_square,
    wrapped,
)
from farr.publish.text.hypothesis_tests import p_of
from farr.publish.text.prediction.diagnosis import (
    condition,
    curve_name,
    curve_names,
    positive_result,
)
from farr.publish.text.rounding import Figures, figures_of, rough, whole
from farr.publish.text.wording import Wording, capital

EXACT_ROC_ROWS = 50_000
MOST_POINTS = 4000


def _roc_axes() -> tuple[Plot, Axes]:
    figure, axes = unit_square("false positives (1 - specificity)", "sensitivity")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return figure, axes


def _draw_curve(axes: Axes, curve: pl.DataFrame, group: int = 0) -> None:
    curve = curve[np.linspace(0, len(curve) - 1, min(len(curve), MOST_POINTS)).round().astype(int)]
    false, true = 1 - curve["specificity"].to_numpy(), curve["sensitivity"].to_numpy()
    axes.plot(false, true, **look(group).line, gid="curve")


def _area(result: Roc) -> Figures:
    return figures_of(result.estimate, *result.conf_int, False)


def _write_area(axes: Axes, area: str) -> None:
    axes.text(0.98, 0.03, f"AUC {area}", ha="right", size=SIZE, color=INK)


def of_fit(wording: Wording, level: float) -> Plot:
    if wording.fit.rows.used <= EXACT_ROC_ROWS:
        return of_roc(roc(wording.fit, level=level), wording.words)
    false, true, area = binned_roc(wording.fit)
    figure, axes = _roc_axes()
    axes.plot(false, true, **look(0).line, gid="curve")
    _write_area(axes, text := f"about {area:.2f}")
    return figure.captioned(
        f"ROC curve for {wording.outcome} in the fitted rows; the area under it is {text}.",
        "It is drawn from all rows, in bins of fitted risk.",
    )


def of_apparent_risks(counts: CountsByRisk, outcome: str, is_timed: bool) -> Plot:
    """It gives no area, so that a report's corrected one is not mistaken for this curve's."""
    figure, axes = _roc_axes()
    _draw_curve(axes, counts.curve())
    return figure.captioned(
        f"ROC curve for {outcome}, not corrected for optimism.",
        "It allows for censoring." if is_timed else "",
    )


@draws_data(Roc, "roc")
def of_roc(result: Roc, words: Vocabulary) -> Plot:
    figure, axes = _roc_axes()
    _draw_curve(axes, result.curve)
    _write_area(axes, area := _area(result).phrase(result.level))
    placed: list[tuple[float, float]] = []
    for accuracy, is_youden in sorted(result.shown, key=lambda each: not each[1]):
        x, y = 1 - accuracy.specificity, accuracy.sensitivity
        axes.plot(
            x, y, "D" if is_youden else "o", color=RED if is_youden else BLUE, ms=5, clip_on=False
        )
        if all(abs(y - y0) > 0.04 or abs(x - x0) > 0.4 for x0, y0 in placed):
            placed.append((x, y))
            text = wrapped(positive_result(accuracy, words), 30, 1) + " (Youden)" * is_youden
            # Below and to the right of a point is clear of the curve, as is above and to the left.
            shift, side = ((6, -10), "left") if x < 0.6 else ((-6, 5), "right")
            axes.annotate(
                text,
                (x, y),
                shift,
                textcoords="offset points",
                ha=side,
                size=SIZE - 1,
                bbox={"fc": "white", "lw": 0, "pad": 0.5},
            )
    ill = condition(result.scored, words)
    what = (
        f"for {ill} in the fitted rows"
        if result.fit
        else f"of {curve_name(result.scored, words)} for {ill}"
    )
    marks = "Points mark thresholds." if result.shown else ""
    return figure.captioned(f"ROC curve {what}; the area under it is {area}.", marks)


@draws_data(RocComparison, "roc")
def of_comparison(result: RocComparison, words: Vocabulary) -> Plot:
    figure, axes = _roc_axes()
    names, keys, areas = curve_names(result, words), [], []
    for i, (name, curve) in enumerate(zip(names, result.curves, strict=True)):
        _draw_curve(axes, curve.curve, i)
        keys.append(f"{capital(name)}: AUC {_area(curve).estimate}")
        areas.append(_area(curve).phrase(curve.level))
    legend(figure, keys, "", markers=False)
    return figure.captioned(
        f"ROC curves for {condition(result.curves[0].scored, words)}. The area is {areas[0]} for "
        f"{names[0]} and {areas[1]} for {names[1]} ({p_of(result)}, DeLong's test)."
    )


def of_accuracy(result: DiagnosticAccuracy, words: Vocabulary) -> Plot:
    rows = [
        ForestRow(
            name,
            [100 * value for value in result.measures[term]],
            ["/".join(map(whole, result.counts(term) or ()))],
        )
        for term, name in zip(PROPORTIONS, measure_names(), strict=False)
    ]
    return forest(
        rows,
        f"accuracy of {positive_result(result, words)}",
        "percentage",
        result.level,
        is_ratio=False,
        null=None,
        headings=["n/N"],
        remark=f"Predictive values are at a prevalence of {rough(100 * result.prevalence)}%.",
    )


def of_predictive_values(result: DiagnosticAccuracy, words: Vocabulary) -> Plot:
    figure, axes = unit_square("chance before the test (prevalence)", "chance after the test")
    before = np.linspace(1e-6, 1 - 1e-6, 401)
    for i, term in enumerate(RATIOS):
        band(axes, before, after_result(result.measures[term], before), look(i), shaded=True)
    axes.axvline(result.prevalence, color=GREY, lw=0.8, ls=":")
    axes.set(xlim=(0, 1), ylim=(-0.01, 1.01))
    legend(figure, ["Positive result", "Negative result"], "", markers=False)
    return figure.captioned(
        f"The chance of the condition after each result of {positive_result(result, words)}, by "
        f"prevalence, with {percent(result.level)} confidence bands.",
        f"The dotted line is at {rough(100 * result.prevalence)}%.",
    )


@plot_kinds.register
def _accuracy_kinds(result: DiagnosticAccuracy, request: PlotRequest) -> PlotKinds:
    words = request.words(result)
    return {
        "forest": PlotKind(lambda: of_accuracy(result, words)),
        "predictive_values": PlotKind(lambda: of_predictive_values(result, words)),
    }
