"""Each subject's measurements side by side, and quantiles against the normal distribution's."""

from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from scipy import special

from farr.data.columns import Floats
from farr.data.vocabulary import Vocabulary
from farr.diagnostics.plot_data.residuals import normal_scores
from farr.diagnostics.plot_data.thinning import Thinned, even_sample
from farr.effects.predictors import plain_text
from farr.hypothesis.agreement.icc import IntraclassCorrelation
from farr.hypothesis.assumptions import ShapiroTest
from farr.hypothesis.ranks.dunn import DunnTest
from farr.hypothesis.ranks.friedman import FriedmanTest
from farr.hypothesis.result import Test, Topic
from farr.publish.plots import style
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.style import BLUE, INK, REFERENCE_LINE, SIZE
from farr.publish.text.hypothesis_tests import occasion_names, unit_of
from farr.publish.text.prediction.agreement import coefficient
from farr.publish.text.rounding import p_phrase
from farr.publish.text.wording import capital, value_name

MOST_LINES = 100
MOST_PANELS = 12


def _outcome(topic: Topic, words: Vocabulary) -> str:
    if topic.outcome:
        return words.heading(plain_text(topic.outcome))
    return "value" + (f" ({unit})" if (unit := unit_of(topic, words)) else "")


def of_subjects(
    values: Floats, centres: Floats, centre: str, topic: Topic, words: Vocabulary, finding: str
) -> Plot:
    """`values` has a column for each subject, and `centre` says what the `centres` are."""
    (k, n), key = values.shape, "".join(map(plain_text, topic.exposures))
    figure, axes = style.panel(key and words.heading(key), _outcome(topic, words))
    names = [value_name(words, key, level) for level in topic.groups]
    style.group_ticks(axes, names if key else occasion_names(topic, words))
    shown, places = values[:, even_sample(np.arange(n), n, MOST_LINES)].T, np.arange(k)
    # Each line is moved a little sideways, so that equal scores do not hide each other.
    along = places + 0.12 * style.spread(len(shown))[:, None]
    paths = list(np.stack([along, shown], axis=2))
    axes.add_collection(LineCollection(paths, colors=BLUE, lw=0.7, alpha=0.3, gid="people"))
    style.dots(axes, along.ravel(), shown.ravel(), among=200)
    axes.plot(places, centres, "s-", color=INK, lw=2.2, ms=5, gid="centres")
    style.footnote(figure, finding, f"n = {n:,} subjects.")
    some = "the" if len(shown) == n else f"a sample of {len(shown)} of the"
    return figure.captioned(
        f"Thin lines join the measurements of {some} {n:,} subjects, and the thick line the "
        f"{centre} of all.",
        finding,
    )


def of_quantiles(test: ShapiroTest, words: Vocabulary) -> Plot:
    style.require_few(size := len(test.values), "panels", MOST_PANELS)
    across, outcome = min(size, 2 if size == 4 else 3), _outcome(test.topic, words)
    down, is_thinned = -(-size // across), False
    figure = Plot.of_size(max(4.8, 3 * across), 3.1 * down + 0.7 * (size == 1))
    for i, (name, values) in enumerate(
        zip(occasion_names(test.topic, words), test.values, strict=True)
    ):
        axes = figure.add_subplot(down, across, i + 1)
        style.styled(axes, "normal quantile", "" if i % across else outcome, 30)
        ordered = np.sort(values)
        rows = Thinned.of([ordered], even_sample(np.arange(len(values)), len(values)), 1)
        is_thinned |= not rows.is_all
        style.dots(axes, *normal_scores(rows))
        (low, high), z = np.quantile(ordered, [0.25, 0.75]), float(special.ndtri(0.75))
        axes.axline((-z, low), (z, high), **REFERENCE_LINE)
        title = [capital(name)] * (size > 1) + [
            p_phrase(test.groups["p_value"][i], "Shapiro-Wilk p")
        ]
        axes.set_title(style.wrapped(", ".join(filter(None, title)), 40), size=SIZE, color=INK)
    return figure.captioned(
        f"Normal quantile plot of {outcome}. Values from a normal distribution would lie near the "
        "line, which runs through the quartiles.",
        "Of many values, an even sample and the extremes are drawn." if is_thinned else "",
    )


@plot_kinds.register
def _icc_kinds(result: IntraclassCorrelation, request: PlotRequest) -> PlotKinds:
    words, means = request.words(result), result.ratings.mean(axis=1)
    finding = f"{result.method}: {coefficient(result)}."
    draw = partial(of_subjects, result.ratings, means, "means", result.topic, words, finding)
    return {"subjects": PlotKind(draw)}


@plot_kinds.register
def _friedman_kinds(test: FriedmanTest, request: PlotRequest) -> PlotKinds:
    words, medians = request.words(test), test.groups["median"].to_numpy()
    finding = f"{test.method}, {p_phrase(test.p_value)}."
    draw = partial(of_subjects, test.values, medians, "medians", test.topic, words, finding)
    return {"subjects": PlotKind(draw)}


@plot_kinds.register
def _shapiro_kinds(test: ShapiroTest, request: PlotRequest) -> PlotKinds:
    kinds = {"quantiles": PlotKind(lambda: of_quantiles(test, request.words(test)))}
    of_data = plot_kinds.dispatch(Test)(test, request)
    return kinds | {name: kind for name, kind in of_data.items() if name != "forest"}


@plot_kinds.register
def _dunn_kinds(result: DunnTest, request: PlotRequest) -> PlotKinds:
    return plot_kinds(result.overall, request)
