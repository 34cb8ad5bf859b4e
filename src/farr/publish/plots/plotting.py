"""`plot`: which picture suits a result, and which options that picture takes."""

from collections.abc import Sequence
from typing import Any, Literal

from farr.core.errors import FarrError, check_level, listing, quietly
from farr.core.messages import Option
from farr.data.vocabulary import Labels, Per, Units
from farr.diagnostics.grouped import random_effects_of
from farr.effects.covariate_patterns import Patterns
from farr.effects.dose_response import dose_response
from farr.effects.group_counts import people_of
from farr.effects.predictors import predictors_of
from farr.formula.binding import PerRow
from farr.formula.parser import parse_formula
from farr.models.fit import Fit
from farr.models.frames.clusters import Groups
from farr.models.frames.model_frame import model_frame_of
from farr.models.registry import model_function
from farr.publish.plots import summaries, survival  # noqa: F401 (they register)
from farr.publish.plots.calculators import power_curve, shaded_tail  # noqa: F401 (they register)
from farr.publish.plots.designs import balance, flow_diagram, missing_values  # noqa: F401
from farr.publish.plots.figure import Plot, default_style
from farr.publish.plots.kinds import ANY_NUMBER, PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.models import comparisons, curves, diagnostics, fitted, groups
from farr.publish.plots.models.fitted import DataView, PredictorView
from farr.publish.plots.observed import subjects  # noqa: F401 (it registers)
from farr.publish.plots.observed.choice import data_kinds
from farr.publish.plots.observed.variables import selected
from farr.publish.plots.prediction import (
    agreement,  # noqa: F401 (it registers)
    diagnosis,
    validation,  # noqa: F401 (it registers)
)
from farr.publish.text.fits import imputation_sentences
from farr.publish.text.wording import Wording


def plot(
    formula: object,
    data: Any = None,
    *,
    kind: Literal["histogram", "bar", "box", "scatter"] | str | None = None,
    x: str | Sequence[str] | None = None,
    by: str | None = None,
    id: str | None = None,
    subset: PerRow = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    labels: Labels = None,
    units: Units = None,
    per: Per = None,
    level: float = 0.95,
) -> Plot:
    """A Matplotlib figure: `plot(formula, data)` of the data, or `plot(result, kind)` of a result.

    "~ y" gives a histogram or bars, "y ~ x" boxes, a scatter or stacked shares, and
    "y ~ x + group" divides those. With "y ~ time | arm", `id` names the people whose rows are
    joined. For a fit, `x` names the predictors shown, and `by` one whose groups each get a line.
    `level` is for a fit; other results keep the level that they were made with.

    >>> farr.plot("~ age", "example:cohort").caption
    'Histogram of age. n = 2,000.'
    >>> fit = farr.lm("plasma_volume ~ weight", "example:plasma")
    >>> farr.plot(fit).caption
    'plasma_volume against weight, with the fitted mean and its 95% confidence band.'

    :section: Describe (2)
    :title: Plot the data
    :purpose: Draw the data: a histogram, bars, box plots or a scatter plot.
    :command: farr plot "sbp ~ sex" example:cohort -o figure.png
    :sides: Variable ~ Against
    :without: plot, explain, x, level
    :param kind: By default, the one that suits the columns' types.
    :param by: Draw each group apart.
    :param id: Join each person's rows, in "outcome ~ time".
    :param xlabel: The label of the horizontal axis.
    :param ylabel: The label of the vertical axis.
    """
    if not all(isinstance(text, str | None) for text in (title, xlabel, ylabel)):
        raise FarrError("title, xlabel and ylabel are text.")
    check_level(level)
    names: list[Any] = [] if x is None else list(x) if isinstance(x, list | tuple) else [x]
    if not all(isinstance(name, str) for name in [*names, "" if by is None else by]):
        raise FarrError(
            "x and by are names of predictors, as in ",
            Option("x", "age", example=True),
            ", ",
            Option("by", "sex", example=True),
            ".",
        )
    request, result = PlotRequest(names, by, level, labels, units, per), formula
    if isinstance(formula, str):
        kinds = _of_data(formula, data, id, subset, request)
    elif id is not None or subset is not None:
        raise FarrError(
            Option("subset" if id is None else "id"),
            " is for a formula and data. A result knows its rows and groups.",
        )
    elif data is not None and kind is not None:
        raise FarrError("A result knows its data. Give only the result and the kind of plot.")
    with quietly():  # the result has given its warnings already
        if not isinstance(formula, str):
            kinds, kind = plot_kinds(result, request), kind if data is None else data
        kind = next(iter(kinds)) if kind is None else kind
        if not isinstance(kind, str) or kind not in kinds:
            allowed = listing(map(repr, kinds), limit=20, last="or")
            raise FarrError(
                "For these variables, " if isinstance(formula, str) else "For this result, ",
                Option("kind", choices=list(kinds)),
                f" can be {allowed}, not {kind!r:.40}.",
            )
        chosen = kinds[kind]
        if len(names) > chosen.most_x:
            most = {0: "no x", 1: "one name in x"}.get(chosen.most_x, f"{chosen.most_x} names in x")
            raise FarrError(f"This {kind} plot takes {most}.")
        if by is not None and not chosen.takes_by:
            raise FarrError(f'This {kind} plot takes no by. That is for a fit\'s "fit" and "box".')
        with default_style():
            figure = chosen.draw()
        if isinstance(fit := getattr(result, "fit", None), Fit):
            figure.captioned(
                figure.caption, *imputation_sentences(Wording.of(fit, labels, units, per))
            )
    with default_style():
        return figure.labelled(title, xlabel, ylabel).with_fonts()


@plot_kinds.register
def _fit_kinds(fit: Fit, request: PlotRequest) -> PlotKinds:
    """A pooled fit's estimates are drawn pooled, and its rows from the first set."""
    kinds = _model_kinds(fit, request)
    if fit.pooling is None:
        return kinds
    of_first = _model_kinds(fit.first_set, request)

    def saying(kind: PlotKind, sentence: str) -> PlotKind:
        return kind._replace(draw=lambda: (plot := kind.draw()).captioned(plot.caption, sentence))

    chosen, pooled = {}, "Estimates are pooled over the imputed sets"
    for name, kind in kinds.items():
        if name in ("forest", "dose_response"):
            chosen[name] = saying(kind, f"{pooled}.")
        elif name in ("fit", "box", "trajectories"):
            chosen[name] = saying(kind, f"{pooled}; the data shown is the first set.")
        elif name in ("diagnostics", "residuals"):
            chosen[name] = saying(of_first[name], "This shows the first imputed set alone.")
    return chosen


def _model_kinds(fit: Fit, request: PlotRequest) -> PlotKinds:
    wording, names, by, level = request.wording(fit), request.names, request.by, request.level
    x, predictors = next(iter(names), None), predictors_of(fit)
    kinds = {}
    if predictors:
        kinds["fit"] = PlotKind(lambda: fitted.of_fit(wording, x, by, level), 1, True)
        kinds["forest"] = PlotKind(
            lambda: comparisons.of_predictors(wording, names, level), ANY_NUMBER
        )
        if names[1:] or (predictors[1:] and x is None and by is None):
            kinds = dict(reversed(kinds.items()))
        if fit.info.is_conditional:  # it has no fitted risks to draw
            del kinds["fit"]
        kinds["dose_response"] = PlotKind(lambda: _dose_response(wording, x, level), 1)
    kinds["diagnostics"] = PlotKind(lambda: diagnostics.of_diagnostics(wording, names), ANY_NUMBER)
    if not fit.model.grouping:
        kinds["likelihood"] = PlotKind(lambda: diagnostics.of_likelihood(wording, names, level), 2)
    elif predictors and not fitted.is_share(wording):
        kinds["trajectories"] = PlotKind(lambda: groups.of_fit(wording, x, by, level), 1, True)
        if people_of(fit) and not names[1:] and (x or groups.time_column(fit)):
            kinds = {"trajectories": kinds["trajectories"], **kinds}
    if has_effects := bool(random_effects_of(fit)):
        kinds["random_effects"] = PlotKind(lambda: groups.of_random_effects(wording, level))
    if fit.has_mean and predictors:
        kinds["residuals"] = PlotKind(lambda: fitted.of_residuals(wording, x), 1)
    if fitted.is_share(wording) and not has_effects:
        kinds["roc"] = PlotKind(lambda: diagnosis.of_fit(wording, level))
        kinds["calibration"] = PlotKind(lambda: diagnostics.of_calibration(wording, level))
    elif fit.has_mean and predictors and not fitted.is_share(wording):
        kinds["box"] = PlotKind(
            lambda: fitted.box_plot(PredictorView(wording, x, by, boxed=True)), 1, True
        )
    return kinds


def _dose_response(wording: Wording, x: str | None, level: float) -> Plot:
    patterns = Patterns(wording.fit)
    measured = (n for n in patterns.columns if patterns.places(n) and not patterns.levels(n))
    if (x := x or next(measured, None)) is None:
        raise FarrError(
            "A dose-response curve needs a measurement. For groups, use ",
            Option("kind", "forest"),
            ".",
        )
    # The reference of the tables and sentences, so that their figures lie on this curve.
    column = patterns.column(x)
    matching = (s for s in predictors_of(wording.fit) if s.column == column and not s.groups)
    reference = next((predictor.low_middle_high[1] for predictor in matching), None)
    curve = dose_response(wording.fit, x, reference=reference, level=level)
    return curves.of_dose_response(wording, curve)


def _without_bar(formula: str, by: str | None) -> tuple[str, str | None]:
    """y ~ time | arm is y ~ time + arm, by arm."""
    parsed = parse_formula(formula) if "~" in formula else None
    if parsed is None or parsed.right.operators != ("|",):
        return formula, by
    along, across = (node.text for node in parsed.right.children)
    return f"{parsed.left.text if parsed.left else ''} ~ {along} + {across}", by or across


def _of_data(
    formula: str, data: Any, people: str | None, subset: PerRow, request: PlotRequest
) -> PlotKinds:
    if data is None or "~" not in formula:
        raise FarrError('Give a result, or a formula and data: farr.plot("sbp ~ sex", data).')
    formula, by = _without_bar(formula, request.by)
    x = next(iter(request.names), None)
    if people is None:
        selection = selected(formula, data, x, by, subset)
        size, has_left = len(selection.variables), parse_formula(formula).left is not None
        has_x = size > 1 + (by is not None and not has_left)
        kinds = data_kinds(selection, request._replace(by=by), has_x)
        return {name: kind._replace(most_x=1, takes_by=True) for name, kind in kinds.items()}
    with quietly():  # a linear model reads the rows, levels and people; its estimates are not drawn
        sample = model_frame_of(formula, data)
        if (outcome := sample.rows.recipe.outcomes[0]).levels:
            raise FarrError(
                f"Lines for each person need a measurement, and {outcome.name} has categories. "
                "Leave out ",
                Option("id"),
                ".",
            )
        fit = model_function("lm")(formula, sample.source, cluster=people, subset=subset)
    view = DataView(request.wording(fit), x, by)
    assert fit.recipe.cluster is not None
    everyone = Groups(fit.blocks, [fit.recipe.cluster])
    return {"trajectories": PlotKind(lambda: groups.trajectories(view, everyone, None), 1, True)}
