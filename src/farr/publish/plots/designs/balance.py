"""The Love plot of standardised differences, and the overlap of propensity scores."""

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from farr.data.vocabulary import Vocabulary
from farr.designs.balance import BINS, THRESHOLD, Balance
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.style import (
    BLUE,
    GREY,
    MAX_ROWS,
    RED,
    REFERENCE_LINE,
    legend,
    panel,
    require_few,
    wrapped,
)


@plot_kinds.register
def _balance_kinds(result: Balance, request: PlotRequest) -> PlotKinds:
    return {
        "balance": PlotKind(lambda: love_plot(result, request.words(result))),
        "overlap": PlotKind(lambda: overlap_plot(result)),
    }


def love_plot(result: Balance, words: Vocabulary) -> Plot:
    covariates = sorted(result.covariates, key=lambda c: np.nan_to_num(abs(c.before)))
    require_few(len(covariates), "variables and levels", MAX_ROWS)
    figure, axes = panel(
        "Absolute standardised mean difference", "", height=1.2 + 0.24 * len(covariates)
    )
    places = range(len(covariates))
    axes.grid(axis="y", color="#eeeeee")
    axes.axvline(THRESHOLD, **REFERENCE_LINE)
    keys: list[Line2D] = []
    for values, colour, fill in (
        ([c.before for c in covariates], RED, "white"),
        ([c.after for c in covariates], BLUE, BLUE),
    ):
        keys += axes.plot(np.abs(values), places, "o", color=colour, mfc=fill, ms=5, clip_on=False)
    axes.set_yticks(places, [wrapped(c.name(words), 36, 1) for c in covariates])
    axes.set(xlim=(0, max(axes.get_xlim()[1], 1.2 * THRESHOLD)), ylim=(-0.6, len(places) - 0.4))
    legend(figure, [f"Before {result.method}", f"After {result.method}"], "", handles=keys)
    return figure.captioned(
        f"Standardised mean differences between the groups, before and after {result.method}.",
        f"The dashed line is at {THRESHOLD}.",
    )


def overlap_plot(result: Balance) -> Plot:
    figure, axes = panel("Propensity score", "Share of the group")
    filled = np.flatnonzero(result.histograms[0].sum(axis=0))
    width = next(width for width in (1, 2, 5) if filled[-1] - filled[0] < 40 * width)
    binned = result.histograms.reshape(2, 2, -1, width).sum(axis=3)
    shown = slice(filled[0] // width, filled[-1] // width + 1)
    shares = (binned / binned.sum(axis=2, keepdims=True))[..., shown]
    edges = np.arange(shown.start, shown.stop + 1) * width / BINS
    keys: list[Patch] = []
    for group, sign, colour in ((1, 1, BLUE), (0, -1, RED)):
        keys.append(axes.stairs(sign * shares[0, group], edges, fill=True, color=colour, alpha=0.3))
        keys.append(axes.stairs(sign * shares[1, group], edges, color=colour, lw=1.4))
    axes.axhline(0, color=GREY, lw=0.8)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * abs(value):.6g}%"))
    names = [f"{g}, {stage}" for g in ("Treated", "Controls") for stage in ("before", "after")]
    legend(figure, names, "", handles=keys)
    return figure.captioned(
        f"Propensity scores of the treated (above) and controls (below), before {result.method} "
        "(shaded) and after it (lines)."
    )
