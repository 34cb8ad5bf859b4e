"""Raters' categories against each other, and the Bland-Altman plot."""

import numpy as np

from farr.data.vocabulary import Vocabulary
from farr.diagnostics.plot_data.thinning import Thinned, even_sample
from farr.display.numbers import percent
from farr.effects.predictors import plain_text
from farr.hypothesis.agreement.bland_altman import BlandAltman
from farr.hypothesis.agreement.kappa import Kappa
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import draws_data
from farr.publish.plots.style import GREY, INK, RED, SIZE
from farr.publish.text.hypothesis_tests import occasion_names, unit_of
from farr.publish.text.prediction.agreement import bias_and_limits, coefficient
from farr.publish.text.rounding import whole
from farr.publish.text.wording import level_name

MOST_CATEGORIES = 30


@draws_data(Kappa, "table")
def of_ratings(result: Kappa, words: Vocabulary) -> Plot:
    table, raters = result.table, occasion_names(result.topic, words)
    style.require_few(size := len(table), "categories", MOST_CATEGORIES)
    key = plain_text(result.topic.groups[0]) if raters else ""
    names = [level_name(words, key, category) for category in result.categories]
    pair = ["one rater", "another rater"] if raters[2:] else ["the first rater", "the second rater"]
    down, across = raters if len(raters) == 2 else pair
    stubs = [style.wrapped(name, 24, 2) for name in names]
    side = max(3.6, 1 + size * max(0.4, style.inches([whole(table.max())]) + 0.1))
    figure, axes = style.panel(across, down, side + style.inches(stubs), side)
    axes.imshow(table, cmap="Blues", vmin=0, interpolation="nearest")
    for (i, j), n in np.ndenumerate(table):
        ink = "white" if n > 0.6 * table.max() else INK if n else GREY
        axes.text(j, i, whole(n), ha="center", va="center", size=SIZE, color=ink)
    steps = np.arange(size)
    axes.bar(steps, 1, 1, steps - 0.5, fill=False, ec=INK, lw=1.2, clip_on=False)
    style.group_ticks(axes, names)
    axes.set_yticks(steps, stubs)
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    what = f"Subjects by the ratings of {down} and {across}"
    if raters[2:]:
        what = f"Every pair of the {len(raters)} ratings of each subject, counted both ways round"
    style.footnote(figure, finding := f"{result.method}: {coefficient(result)}. n = {result.n:,}.")
    return figure.captioned(f"{what}. Outlined cells agree.", finding)


@draws_data(BlandAltman, "bland_altman")
def of_limits(result: BlandAltman, words: Vocabulary) -> Plot:
    names, unit = occasion_names(result.topic, words), unit_of(result.topic, words)
    units, is_ratio, n = f" ({unit})" if unit else "", result.is_ratio, len(result.means)
    x = f"{'geometric ' * is_ratio}mean of {' and '.join(names)}{units}"
    y = result.comparing(names) + (" (log scale)" if is_ratio else units)
    figure, axes = style.panel(x, y, 7)
    rows = Thinned.of([result.means, result.differences], even_sample(np.arange(n), n), 2)
    style.dots(axes, *(np.exp(rows.columns) if is_ratio else rows.columns))
    axes.axhline(float(is_ratio), color=GREY, lw=0.6)
    titles = ("Bias", "Lower limit", "Upper limit")
    for title, (at, low, high), (figure_text, _) in zip(
        titles, result.figures, bias_and_limits(result, unit), strict=True
    ):
        colour, dashes = (INK, "-") if title == titles[0] else (RED, "--")
        axes.axhspan(low, high, color=colour, alpha=0.1, lw=0)
        axes.axhline(at, color=colour, ls=dashes, lw=1.2, gid="limits")
        if result.sd or title == titles[0]:
            place = ("axes fraction", "data")
            text = f"{title}\n{figure_text}"
            axes.annotate(text, (1.01, at), xycoords=place, va="center", size=SIZE, color=colour)
    axes.use_sticky_edges = False
    if is_ratio:
        axes.set_yscale("log")
        style.ratio_ticks(axes.yaxis, *axes.get_ylim())
    bands = f"Bands are {percent(result.level)} confidence intervals. n = {n:,}."
    style.footnote(figure, bands)
    return figure.captioned(
        f"Bland-Altman plot of {result.comparing(names)} against their mean, with the bias and the "
        f"{percent(result.coverage)} limits of agreement.",
        bands,
        style.thinning(rows, "pairs"),
    )
