"""The R of operations that fit a model again in other ways. It holds under any study design."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from farr.effects.associations import Scale, crude_effect, effect_of
from farr.effects.confounding import Confounding
from farr.effects.exposure import Exposure
from farr.effects.subgroups import Subgroups
from farr.models.fit import Fit
from farr.operations.code.asked import AskedCall
from farr.publish.privacy import grouping_columns
from farr.publish.report.code.r_code import fitting_line, preparation_lines, rows_lines
from farr.publish.report.code.r_estimates import compare_calls, compare_function, comparison_lines
from farr.publish.tables.regression import chosen_predictors
from farr.publish.text.wording import Wording


def preparation(fits: Sequence[Fit]) -> Iterator[str]:
    listed = {name for fit in fits for name in set(fit.table.names) - grouping_columns(fit)}
    return preparation_lines(fits, listed)


def _regression_table(asked: AskedCall) -> Iterator[str]:
    fits, level, options = asked.fits, asked.level, asked.call.options
    yield from preparation(fits)
    for fit, predictors in zip(fits, chosen_predictors(fits, options.get("exposure")), strict=True):
        wording = Wording.of(fit, asked.request.labels, asked.request.units, asked.request.per)
        yield from rows_lines(fit)
        yield fitting_line("fit", fit, fit, level)
        yield from compare_function(fit, wording.scale, level)
        for effect in (effect_of(one, wording.words.per, level) for one in predictors):
            yield from comparison_lines(wording, "fit", "Estimate", effect)
            crude = crude_effect(effect, wording.words.per) if options.get("crude") else effect
            if crude is not effect:
                yield fitting_line("crude", crude.predictor.fit, fit, level)
                yield from comparison_lines(wording, "crude", "Crude", crude)


def _confounding(asked: AskedCall) -> Iterator[str]:
    result: Confounding = asked.result
    fit, exposure = result.fit, Exposure(result.fit, result.variable, "confounding")
    yield from preparation([fit])
    yield from rows_lines(fit)
    yield from compare_function(fit, Scale(fit.info.measure), asked.level)
    for name, model in (("crude", result.crude_fit), ("adjusted", fit)):
        yield fitting_line(name, model, fit, asked.level)
        yield from compare_calls(name, model, exposure.rows(model))
    yield "# This script does not give each covariate's part."


def _subgroups(asked: AskedCall) -> Iterator[str]:
    result: Subgroups = asked.result
    fit, models = result.fit, result.models.values()
    yield from preparation([fit, *(model for model, _ in models)])
    yield from rows_lines(fit)
    yield from compare_function(fit, Scale(fit.info.measure), asked.level)
    for model, rows in models:
        yield fitting_line("groups", model, fit, asked.level)
        yield from compare_calls("groups", model, rows)
    yield "# This script does not give the test of interaction."


REFITS: Mapping[str, Callable[[AskedCall], Iterator[str]]] = {
    "regression_table": _regression_table,
    "confounding": _confounding,
    "subgroups": _subgroups,
}
