"""Patterns of missing values, the chains of an imputation, and imputed beside observed values."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from farr.core.errors import FarrError
from farr.core.messages import Function, Option
from farr.data.columns import Factor, Floats, is_missing
from farr.data.sources import Source, Wrapper, find_column, no_column_error
from farr.data.study_design import imputations_of
from farr.data.vocabulary import Vocabulary
from farr.descriptive.missingness import Missingness
from farr.designs.imputation.donors import ImputationMethod
from farr.designs.imputation.impute import ImputedSource, settled
from farr.formula.syntax import quoted
from farr.formula.values import as_factor
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import (
    ANY_NUMBER,
    PlotKind,
    PlotKinds,
    PlotRequest,
    draws_data,
    plot_kinds,
)
from farr.publish.plots.style import (
    BLUE,
    COLOURS,
    MAX_ROWS,
    RED,
    as_percent,
    legend,
    panel,
    require_few,
    styled,
    wrapped,
)

PATTERNS, PANELS, SETS = 20, 24, 20  # the most that are drawn
PRESENT = "#dddddd"


@draws_data(Missingness, "patterns")
def pattern_plot(result: Missingness, words: Vocabulary) -> Plot:
    if not (lacking := result.lacking):
        raise FarrError("Nothing is missing, so there are no patterns to draw.")
    require_few(len(lacking), "variables with gaps", MAX_ROWS)
    gaps = result.gaps[:PATTERNS, [result.names.index(name) for name, _ in lacking]].T
    figure, axes = panel(
        "Rows with each pattern", "", max(4.5, 3 + 0.3 * gaps.shape[1]), 1.3 + 0.3 * len(gaps)
    )
    axes.pcolormesh(gaps, cmap=ListedColormap([PRESENT, RED]), vmin=0, vmax=1, ec="white", lw=1)
    names = [f"{wrapped(words.name(name), 30, 1)} ({n / result.rows:.1%})" for name, n in lacking]
    sizes = [f"{size:,}" for size in result.sizes[:PATTERNS]]
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.set_xticks(np.arange(len(sizes)) + 0.5, sizes, rotation=90 if sizes[5:] else 0)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    legend(figure, ["Missing", "Known"], "", handles=[Patch(color=RED), Patch(color=PRESENT)])
    rest = result.sizes[PATTERNS:].sum()
    return figure.captioned(
        "Patterns of missing values, from the commonest, with each variable's share missing.",
        f"Rarer patterns, in {rest:,} rows, are not shown." if rest else "",
    )


@plot_kinds.register
def _data_kinds(data: Wrapper, request: PlotRequest) -> PlotKinds:
    if not isinstance(imputations_of(data), ImputedSource):
        raise FarrError(
            "Of data, only that from ",
            Function("impute"),
            ' has a plot. Give a formula and the data, as in plot("sbp ~ age", data).',
        )
    words = Vocabulary.of_source(data).updated(request.labels, request.units, request.per)
    return {
        "values": PlotKind(lambda: value_plot(*_shown(data, request.names), words), ANY_NUMBER),
        "chains": PlotKind(lambda: chain_plot(*_shown(data, request.names), words), ANY_NUMBER),
    }


def _shown(data: Source, asked: Sequence[str]) -> tuple[ImputedSource, list[str]]:
    source = imputations_of(settled(data, " + ".join(["~ 1", *map(quoted, asked)])))
    assert isinstance(source, ImputedSource)
    imputed = [name for name, column in source.used.items() if is_missing(column).any()]
    if not imputed:
        raise FarrError("Nothing is imputed, so there is nothing to draw.")
    names = [find_column(name, imputed) or name for name in asked] or imputed
    if others := [name for name in names if name not in imputed]:
        if find_column(others[0], data.names) is None:
            raise no_column_error("x", others[0], data.names)
        raise FarrError(f"{others[0]} is not imputed.")
    if len(names) > PANELS:
        raise FarrError(
            f"A plot can show {PANELS} imputed columns. Name them with ", Option("x"), "."
        )
    return source, names


def chain_plot(source: ImputedSource, names: Sequence[str], words: Vocabulary) -> Plot:
    figure = Plot.of_size(6.4, 0.7 + 1.5 * len(names))
    for name, pair in zip(names, figure.subplots(len(names), 2, squeeze=False), strict=True):
        for axes, what, trace in zip(
            pair, ("Mean", "SD"), source.drawn.columns[name].trace, strict=True
        ):
            styled(axes, "Iteration" if name == names[-1] else "", what, 30)
            axes.set_title(wrapped(words.heading(name), 36, 1), size=9, loc="left")
            axes.set_prop_cycle(color=COLOURS[:-1])
            axes.plot(np.arange(1, trace.shape[1] + 1), trace[:SETS].T, ".-", lw=0.7, ms=2)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure.captioned(
        "The mean and standard deviation of the imputed values, or of a category's codes, at each "
        f"iteration of {min(SETS, source.size)} sets. Chains that have converged mingle, with no "
        "trend."
    )


def value_plot(source: ImputedSource, names: Sequence[str], words: Vocabulary) -> Plot:
    across = min(len(names), 2 if len(names) < 5 else 3)
    down = -(-len(names) // across)
    figure = Plot.of_size(0.8 + 2.7 * across, 0.4 + 2.2 * down)
    for place, name in enumerate(names, 1):
        axes = styled(figure.add_subplot(down, across, place), words.heading(name), "", 30)
        column, imputed = source.used[name], source.drawn.columns[name]
        shift = (source.step.shift or {}).get(name, 0)
        known, donors = ~is_missing(column), imputed.donors[:SETS]
        if isinstance(column, Factor) or (
            imputed.method is not ImputationMethod.MATCHING and not shift
        ):
            factor = as_factor(column)
            levels = [words.level(name, level) for level in factor.levels]
            _shares(
                axes, levels, factor[known].counts(), [factor[rows].counts() for rows in donors]
            )
        else:
            _distributions(axes, column[known], column[donors] + float(shift))
    keys = [Patch(color=BLUE, alpha=0.35, lw=0), Line2D([], [], color=RED, lw=1)]
    legend(figure, ["Observed", "Imputed"], "", handles=keys)
    return figure.captioned(
        f"The distribution of the observed values, and of the imputed ones in each of "
        f"{min(SETS, source.size)} sets. They may differ, if people with gaps differ in other ways."
    )


def _shares(axes: Axes, levels: Sequence[str], observed: Floats, sets: Sequence[Floats]) -> None:
    places = np.arange(np.count_nonzero(present := observed > 0))
    axes.barh(places, observed[present] / observed.sum(), color=BLUE, alpha=0.35)
    for counts in sets:
        axes.plot(counts[present] / counts.sum(), places, "|", color=RED, ms=9, alpha=0.5)
    axes.set_yticks(places, [wrapped(levels[i], 16, 1) for i in np.flatnonzero(present).tolist()])
    axes.invert_yaxis()
    as_percent(axes.xaxis)


def _distributions(axes: Axes, observed: Floats, sets: Floats) -> None:
    """Cumulative shares need no bins or bandwidth, and so suit few values as well as many."""
    shares = np.linspace(0, 1, 201)
    points = np.quantile(observed, shares, method="inverted_cdf")
    axes.step(points, shares, where="pre", color=BLUE, alpha=0.35, lw=5)
    for points in np.quantile(sets, shares, axis=1, method="inverted_cdf").T:
        axes.step(points, shares, where="pre", color=RED, alpha=0.5, lw=0.5)
    axes.set_ylabel("At or below", size=9)
    as_percent(axes.yaxis)
