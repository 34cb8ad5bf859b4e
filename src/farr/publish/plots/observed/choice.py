"""Which charts suit some variables, or the data that a test was made on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from farr.core.errors import announce
from farr.formula.variables import Variable
from farr.hypothesis.inputs.complete_cases import Selection
from farr.hypothesis.result import Test
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.observed import charts
from farr.publish.plots.observed.variables import Observed, rows_sentence
from farr.publish.plots.style import footnote
from farr.publish.plots.summaries import of_test
from farr.publish.text.rounding import figures_of, p_phrase
from farr.publish.text.wording import capital

Charts = dict[str, Callable[[], Plot]]


def data_kinds(selection: Selection, request: PlotRequest, has_x: bool) -> PlotKinds:
    """`has_x` is False for "~ y" with `by`, which asks for one distribution in each group."""
    data = Observed(selection, request.words(selection))
    if data.variables[2:] and request.by is None:
        y, x, by = data.variables
        if data.is_measured(by) and not data.is_measured(x):
            data = _ordered(data, y, by, x)
    found = _charts(data, has_x)
    announce(selection.notes())
    return _noted(found, [data])


def _charts(data: Observed, has_x: bool) -> Charts:
    y, *others = data.variables
    is_x_measured = has_x and data.is_measured(others[0])
    if not data.is_measured(y) and is_x_measured and y.levels is not None:
        return _charts(_swapped(data), has_x)
    of_numbers = {"histogram": charts.of_histogram, "box": charts.of_boxes}
    of_numbers |= {"scatter": charts.of_scatter} if has_x else {}
    possible = {**(of_numbers if y.levels is None else {}), "bar": charts.of_bars}
    found: Charts = {name: partial(chart, data) for name, chart in possible.items()}
    if data.is_measured(y):
        default = "scatter" if is_x_measured else "box" if has_x else "histogram"
    elif is_x_measured:  # codes such as 0 and 1, against a measurement
        found |= {name: partial(of_numbers[name], _swapped(data)) for name in ("histogram", "box")}
        default = "box"
    else:
        default = "bar"
    return {default: found[default], **found}


def _swapped(data: Observed) -> Observed:
    """Categories against a measurement are drawn as the measurement in each category."""
    first, second, *rest = data.variables
    return _ordered(data, second, first, *rest)


def _ordered(data: Observed, *variables: Variable) -> Observed:
    return replace(data, selection=replace(data.selection, variables=variables))


def _noted(found: Charts, parts: Sequence[Observed], *findings: str) -> PlotKinds:
    """The count of rows goes in the picture too, since that travels without its caption."""

    def noted(draw: Callable[[], Plot]) -> Plot:
        figure, rows = draw(), rows_sentence(parts)
        footnote(figure, *findings, rows)
        return figure.captioned(figure.caption, *findings, rows)

    return {name: PlotKind(partial(noted, draw)) for name, draw in found.items()}


def _findings(test: Test) -> list[str]:
    tested = ", ".join(filter(None, [test.method, p_phrase(test.p_value)]))
    if math.isnan(test.estimate):
        return [f"{tested}."]
    shown = figures_of(test.estimate, *test.conf_int, test.is_ratio)
    what = capital(test.measure) + (f" ({test.comparison})" if test.comparison else "")
    return [f"{what}: {shown.phrase(test.level)}.", f"{tested}."]


@plot_kinds.register
def _test_kinds(test: Test, request: PlotRequest) -> PlotKinds:
    words = request.words(test)
    estimate = {"forest": PlotKind(lambda: of_test(test, words))}
    if not (parts := [Observed(selection, words) for selection in test.topic.data]):
        return estimate
    data, has_means = parts[0], test.topic.kind == "means"
    found: Charts
    if parts[1:]:
        found = {"box": partial(charts.of_samples, parts, has_means)}
    elif test.topic.kind == "correlation":
        found = {"scatter": partial(charts.of_scatter, data)}
    elif test.topic.pair:
        found = {"pairs": partial(charts.of_pairs, data)}
        found["scatter"] = partial(charts.of_scatter, data)
    else:
        found = {"histogram": partial(charts.of_histogram, data)}
        box = {"box": partial(charts.of_boxes, data, has_means)}
        found = {**box, **found} if data.variables[1:] else {**found, **box}
    return _noted(found, parts, *_findings(test)) | estimate
