"""A distribution, with the values that were asked about shaded."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from farr.core.errors import FarrError
from farr.display.numbers import number
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.style import BLUE, INK, RED, SIZE, look, panel
from farr.stats.probability import Probability

POINTS = 400


@plot_kinds.register
def _probability_kinds(result: Probability, request: PlotRequest) -> PlotKinds:
    return {"density": PlotKind(lambda: shaded_tail(result))}


def _span(result: Probability) -> tuple[float, float]:
    """The bulk of the distribution, and the ends of the shading unless they are far beyond it."""
    first, lower, upper, last = result.call("q", [0.0002, 0.1, 0.9, 0.9998])
    reach = 3 * (upper - lower) + result.is_count  # cuts a heavy tail short
    if not np.isfinite(reach) or reach <= 0:
        raise FarrError("This distribution is too wide or too narrow to draw.")
    first, last = max(first, lower - reach), min(last, upper + reach)
    ends = [e for pair in result.ranges for e in pair if first - 3 * reach < e < last + 3 * reach]
    least, most = result.call("q", [0, 1])
    return (
        max(least, min([first, *ends]) - reach / 20),
        min(most, max([last, *ends]) + reach / 20),
    )


def shaded_tail(result: Probability) -> Plot:
    first, last = _span(result)
    figure, axes = panel(*(("events", "probability") if result.is_count else ("value", "density")))
    if result.is_count:
        x = np.unique(np.linspace(np.floor(first), np.ceil(last), POINTS).round())
        inside = np.any([(x >= low) & (x <= high) for low, high in result.ranges], axis=0)
        width = 0.8 if len(x) < 80 else np.diff(x).max()
        axes.bar(x, result.call("d", x), width, color=[RED if i else BLUE for i in inside])
        axes.xaxis.set_major_locator(MaxNLocator(10, steps=[1, 2, 5, 10], integer=True))
    else:
        x = np.linspace(first, last, POINTS)
        x = x[np.isfinite(result.call("d", x))]  # with df = 1, chi-square's is infinite at 0
        axes.plot(x, result.call("d", x), **look(0).line, gid="curve")
        for low, high in result.ranges:
            shaded = np.linspace(np.clip(low, x[0], x[-1]), np.clip(high, x[0], x[-1]), POINTS)
            axes.fill_between(shaded, result.call("d", shaded), color=RED, alpha=0.6, lw=0)
        axes.set_xlim(first, last)
    axes.set_ylim(0, None)
    answer = f"Probability of {result.event}: {number(result.probability, 4)}"
    axes.set_title(answer, size=SIZE + 1, color=INK)
    return figure.captioned(f"The {result.name}, with the values of {result.event} in orange.")
