"""The R script of one call, or else a comment that says why there is none."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from farr.core.errors import listing
from farr.effects.dose_response import GRID_POINTS, DoseResponse
from farr.models.base.links import Identity, Logit
from farr.models.fit import Fit
from farr.operations.code import r_rows
from farr.operations.code.asked import AskedCall
from farr.operations.code.r_refits import REFITS, preparation
from farr.operations.code.r_rows import RInputs
from farr.operations.code.r_templates import (
    NOT_OF_THE_NUMBERS,
    R_NAMES,
    R_VALUES,
    TEMPLATES,
    RTemplate,
)
from farr.operations.table import Takes
from farr.publish.report.code import r_code, r_estimates, r_models
from farr.publish.report.code.r_values import literal, vector

_PLACEHOLDER = re.compile(r"\{(\w+)(=?)\}")
_COEFFICIENTS = """\
found <- t(sapply({names}, function(name) estimate(fit, setNames(1, name))))
margin <- found[, 2] * qt({tail:.10g}, found[, 3])
cbind(estimate = found[, 1], std_error = found[, 2], conf_low = found[, 1] - margin,
  conf_high = found[, 1] + margin, p_value = 2 * pt(-abs(found[, 1] / found[, 2]), found[, 3]))"""


def r_script(asked: AskedCall) -> str:
    entry = asked.entry
    if any(map(r_models.is_beyond_crr, asked.fits)):
        return r_models.BEYOND_CRR
    if entry.is_model:
        return "\n".join([*_fitting(asked), *_coefficients(asked)])
    if entry.name in REFITS:
        if asked.call.options.get("separate"):
            return _no_code(asked, "separate")
        return "\n".join(REFITS[entry.name](asked))
    if entry.name not in TEMPLATES:
        return _no_code(asked, "")
    inputs = _inputs(asked)
    values, given = _values(asked, inputs)
    fitting = [t for t in TEMPLATES[entry.name] if _fits(t, inputs.shape, values, given)]
    if not fitting:
        has_design = asked.has_data and asked.data.has_design
        what = "this model" if asked.fits else "input of this form"
        return _no_code(asked, "this study's design" if has_design else what)
    unused = [[n for n in given if n not in (*inputs.used, *_mentioned(t))] for t in fitting]
    fewest = min(unused, key=len)
    if fewest:
        return _no_code(asked, listing(fewest))
    return "\n".join([*inputs.lines, _filled(fitting[unused.index([])], values, given)])


def _no_code(asked: AskedCall, cause: str) -> str:
    """A function of a fit still gets the code of that fit."""
    what = f"{asked.entry.name} with {cause}" if cause else asked.entry.name
    comment = f"# Farr has no R code that gives the same numbers as {what}."
    return "\n".join([*_fitting(asked), comment]) if asked.fits else comment


def _inputs(asked: AskedCall) -> RInputs:
    if asked.fits:
        return RInputs(_shape(asked.fits), list(_fitting(asked)))
    if asked.call.counts:
        return r_rows.typed_inputs(asked)
    if asked.entry.takes is Takes.DATA:
        return r_rows.column_inputs(asked)
    return r_rows.formula_inputs(asked) if asked.formulas else RInputs("")


def _values(asked: AskedCall, inputs: RInputs) -> tuple[dict[str, Any], list[str]]:
    """Of every option, and the names of those that do not have their default."""
    defaults = {p.name: p.default for p in (*asked.entry.parameters, *asked.entry.methods)}
    options = {k: v for k, v in asked.call.options.items() if k not in NOT_OF_THE_NUMBERS}
    given = [name for name, value in options.items() if value not in (None, defaults.get(name))]
    formula = inputs.shape.removeprefix("survey: ")
    code = {"formula": formula, "right": formula.partition("~ ")[2]}
    if fits := asked.fits:
        defaults["is_simple_logistic"] = _is_simple_logistic(fits[0])
        code["fits"] = ", ".join(_fit_names(fits))
        code["rows"] = f"d[{r_models.used_rows(fits[0])}, ]"
        # Or else emmeans would take as.numeric(), around the outcome, for a transformation.
        link = ', type = "response", options = list(tran2 = NULL)'
        code["scale"] = "" if fits[0].info.link is Identity else link
        code["scale"] += ', lmer.df = "satterthwaite"' * bool(fits[0].model.grouping)
    if "variable" in options:  # R's packages take the column of factor(x)
        columns = asked.columns_in(asked.nodes_of("variable"))
        options["variable"] = columns[0] if len(columns) == 1 else options["variable"]
    if asked.entry.name == "dose_response":
        code["doses"], options["reference"] = _doses(asked.result), asked.result.reference
    if asked.entry.name == "table_one":
        shown = asked.result.tidy().unique("variable", keep="first", maintain_order=True)
        options["counted"] = (shown["level"].is_not_null().arg_true() + 1).to_list()
    if "center" in defaults:  # R takes the function itself
        code["center"] = options.get("center", defaults["center"])
    return defaults | options | {name: _RCode(text) for name, text in code.items()}, given


def _doses(curve: DoseResponse) -> str:
    doses = [side.first[curve.variable] for side in curve.sides]
    if len(doses) < GRID_POINTS or doses != np.linspace(doses[0], doses[-1], len(doses)).tolist():
        return literal(doses)
    return f"seq({literal(doses[0])}, {literal(doses[-1])}, length.out = {len(doses)})"


class _RCode(str):
    """A value that is written as it stands."""


def _fits(template: RTemplate, shape: str, values: Mapping[str, Any], given: Sequence[str]) -> bool:
    return bool(re.fullmatch(template.shape, shape)) and all(
        name in given if value is ... else values[name] == value
        for name, value in template.when.items()
    )


def _mentioned(template: RTemplate) -> list[str]:
    return [*template.when, *(name for name, _ in _PLACEHOLDER.findall(template.code))]


def _filled(template: RTemplate, values: Mapping[str, Any], given: Sequence[str]) -> str:
    def placeholder(match: re.Match[str]) -> str:
        name, is_argument = match.groups()
        value = values[name]
        if name in R_VALUES:
            value = R_VALUES[name].get(value, value)
        code = value if isinstance(value, _RCode) else literal(value)
        if not is_argument:
            return code
        return f", {R_NAMES.get(name, name)} = {code}" if name in given else ""

    return _PLACEHOLDER.sub(placeholder, template.code)


def _is_plain(fit: Fit) -> bool:
    """Whether R's own functions of the fit give Farr's figures."""
    if fit.study_design or fit.imputed is not None or r_models.variance_of(fit):
        return False
    if fit.recipe.weights or (fit.recipe.outcomes[1:] and not fit.is_timed):  # R averages otherwise
        return False
    if fit.model.grouping:
        return fit.spec.options.get("df") != "kenward-roger"
    return r_models.covariance_call(fit) == "vcov(model)"


def _is_simple_logistic(fit: Fit) -> bool:
    """With nothing that a bootstrap would have to learn again."""
    recipe = fit.recipe
    has_more = recipe.offsets or recipe.offset_option or fit.spec.data.steps
    are_columns = all(variable.name in variable.columns for variable in recipe.predictors)
    return bool(fit.event and fit.info.link is Logit and are_columns and not has_more)


def _shape(fits: Sequence[Fit]) -> str:
    functions = {r_models.r_call(fit).function if _is_plain(fit) else "" for fit in fits}
    return " and ".join(sorted(functions))


def _fit_names(fits: Sequence[Fit]) -> list[str]:
    return ["fit", *(f"fit{i}" for i, _ in enumerate(fits[1:], 2))]


def _fitting(asked: AskedCall) -> Iterator[str]:
    fits = asked.fits
    yield from preparation(fits)
    for name, fit in zip(_fit_names(fits), fits, strict=True):
        yield from r_code.rows_lines(fit, asked.call.options.get("without", ()))
        fitted = asked.result if asked.entry.is_model else fit
        yield r_code.fitting_line(name, fitted, fit, asked.level)


def _coefficients(asked: AskedCall) -> Iterator[str]:
    fit, level = asked.result, asked.level
    function = _shape([fit])
    if function in ("lm", "glm", "coxph"):  # Farr's intervals for a glm are Wald's
        is_z = function == "glm" and not fit.inference.df.is_finite
        if is_z or function != "glm":
            yield "summary(fit)"
            yield f"confint{'.default' * is_z}(fit, level = {level:g})"
            return
    if fit.info.is_penalised and fit.imputed is None:
        yield "summary(fit)"
        return
    shown = np.flatnonzero(fit.coefficients.kept & fit.coefficients.finite).tolist()
    names = vector(r_estimates.coefficient_name(fit, place) for place in shown)
    yield from r_estimates.estimate_function(asked.fits[0])
    yield _COEFFICIENTS.format(names=names, tail=(1 + level) / 2)
