"""Which plots suit a result. Each type of result registers them with `plot_kinds`."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple, TypeVar

from farr.core.errors import FarrError
from farr.data.vocabulary import Labels, Per, Units, Vocabulary
from farr.models.fit import Fit
from farr.publish.plots.figure import Plot
from farr.publish.text.wording import Wording, words_of

ANY_NUMBER = 1000  # of names in x


class PlotRequest(NamedTuple):
    """The options of `plot`, with `x` as a list."""

    names: list[str]
    by: str | None
    level: float
    labels: Labels
    units: Units
    per: Per

    def wording(self, fit: Fit) -> Wording:
        return Wording.of(fit, self.labels, self.units, self.per)

    def words(self, result: object) -> Vocabulary:
        return words_of(result, self.labels, self.units, self.per)


class PlotKind(NamedTuple):
    draw: Callable[[], Plot]
    most_x: int = 0
    takes_by: bool = False


PlotKinds = dict[str, PlotKind]


@singledispatch
def plot_kinds(result: object, request: PlotRequest) -> PlotKinds:
    """By the name that `kind` gives them, with the default first."""
    raise FarrError(
        f"There is no plot of this {type(result).__name__}. plot takes a fit, a formula and data, "
        "a test, or the result of subgroups, means, pairs, marginal, contrast, bootstrap, "
        "confounding, dose_response, roc, check, flow, kaplan_meier, prevalence, "
        "describe, crosstab or cor."
    )


OfFit = TypeVar("OfFit", bound=Callable[[Wording, Any], Plot])
OfData = TypeVar("OfData", bound=Callable[[Any, Vocabulary], Plot])


def draws(result_type: type, kind: str) -> Callable[[OfFit], OfFit]:
    """Registers the one plot of a result that follows from a fit, and holds it as `fit`."""

    def register(function: OfFit) -> OfFit:
        def kinds(result: Any, request: PlotRequest) -> PlotKinds:
            return {kind: PlotKind(lambda: function(request.wording(result.fit), result))}

        plot_kinds.register(result_type, kinds)
        return function

    return register


def draws_data(result_type: type, kind: str) -> Callable[[OfData], OfData]:
    """Registers the one plot of a result that has no fit."""

    def register(function: OfData) -> OfData:
        def kinds(result: Any, request: PlotRequest) -> PlotKinds:
            return {kind: PlotKind(lambda: function(result, request.words(result)))}

        plot_kinds.register(result_type, kinds)
        return function

    return register
