"""The R code that gives a report's estimates."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from farr.analysis.effects import Effect
from farr.analysis.patterns import as_text
from farr.data.suspects import spelling
from farr.display.page import one_line
from farr.formula.parser import parse_expression
from farr.models.categorical.chances import Chances
from farr.models.fit import Fit
from farr.models.glm_model import Generalised
from farr.models.refitting import formula_with
from farr.models.survival.hazards import Hazards
from farr.publish.findings import difference_in
from farr.publish.report.python_code import row_options
from farr.publish.report.r_data import column, data_lines, text, vector
from farr.publish.report.study import Study

_SUMMARIES = ("mean", "median", "var", "sd", "min", "max", "IQR", "quantile")
_TIGHT = "control = glm.control(1e-12, 200)"


def r_code(study: Study) -> str:
    fit = study.fit
    recipe, options = fit.sample.rows.recipe, row_options(fit)
    variables = [*(v.name for v in (*recipe.variables.values(), *recipe.removed))]
    written = [*variables, *options.values(), *study.by]
    calls = {n.value for w in written for n in parse_expression(w).walk() if n.kind == "call"}
    used = f"complete.cases({', '.join(variables)})"
    used += "".join(
        f" & ({options[role]}) {test}"
        for role, test in (("subset", "%in% TRUE"), ("weights", "> 0"))
        if role in options
    )
    lines = [
        *["library(survival)"] * fit.is_timed,
        *["library(splines)"] * bool(calls & {"ns", "bs"}),
        'options(contrasts = c("contr.treatment", "contr.treatment"))',
        *data_lines(fit, written),
        *_learning(calls),
        *_categories(fit),
        f"{column(_free(fit, 'used'))} <- with(d, {used})",
        f"stopifnot(sum({column(_free(fit, 'used'))}) == {fit.rows.used})",
        "",
        f"fit <- {_model(fit)}",
        *([f"crude <- {_model(study.crude.subject.fit, fit)}"] if study.crude else []),
        "",
        *_comparer(study),
        *_comparisons(study, "fit", study.adjusted),
        *(_comparisons(study, "crude", study.crude) if study.crude else ()),
        *_risks(study),
        *_subgroups(study),
    ]
    return "\n".join(lines)


def _free(fit: Fit, name: str) -> str:
    return _free(fit, name + "2") if name in fit.sample.rows.table.names else name


def _learning(calls: set[str]) -> Iterator[str]:
    """Farr learns from the values that are there, where R would give NA or stop."""
    for name in (name for name in _SUMMARIES if name in calls):
        own = f"{'base' if name in ('mean', 'min', 'max') else 'stats'}::{name}"
        yield f"{name} <- function(x, ...) {own}(x[!is.na(x)], ...)"
    if "poly" in calls:
        yield "poly <- function(x, ...) predict(stats::poly(x[!is.na(x)], ...), x)"


def _categories(fit: Fit) -> Iterator[str]:
    if isinstance(fit.response, Chances):
        levels = vector(fit.response.categories) + ", ordered = TRUE" * (not fit.naming.outcomes)
        yield f"{column(_outcome(fit))} <- with(d, factor({fit.sample.outcome}, levels = {levels}))"


def _outcome(fit: Fit) -> str:
    outcomes = fit.sample.rows.recipe.outcomes
    last = outcomes[-1]
    plain = last.name if parse_expression(last.name).kind in ("name", "call") else f"({last.name})"
    if isinstance(fit.response, Chances):
        return _free(fit, "category")
    if fit.event is None:
        return fit.sample.outcome
    spellings = [level for level in last.levels or () if spelling(level) == spelling(fit.event)]
    event = (
        f"{plain} %in% {vector(spellings)}"
        if spellings[1:]
        else f"{plain} == {text(fit.event) if last.levels else fit.event}"
    )
    if fit.is_timed:
        return f"Surv({', '.join(time.name for time in outcomes[:-1])}, {event})"
    return f"as.numeric({event})"


def _model(fit: Fit, whole: Fit | None = None, right: str | None = None) -> str:
    """`whole` is the fit whose rows and options this one shares."""
    whole, model = whole or fit, fit.model
    options, sample = row_options(whole), fit.sample
    right = right or formula_with(sample, sample.design.terms).removeprefix(f"{sample.outcome} ~ ")
    right += f" + offset({options['offset']})" if "offset" in options else ""
    given = [f"{_outcome(whole)} ~ {right}", "data = d", f"subset = {_free(whole, 'used')}"]
    given += [f"weights = {options['weights']}"] if "weights" in options else []
    if isinstance(fit.response, Hazards):
        function, ties = "coxph", "efron" if fit.response.cox.efron else "breslow"
        given += [f"ties = {text(ties)}", f"robust = {str(bool(fit.robust)).upper()}"]
        given += [f"cluster = {options['cluster']}"] if "cluster" in options else []
    elif isinstance(fit.response, Chances):
        function = "nnet::multinom" if fit.naming.outcomes else "ordinal::clm"
        given += ["Hess = TRUE, reltol = 1e-15, maxit = 5000, MaxNWts = 1e4, trace = FALSE"] * bool(
            fit.naming.outcomes
        )
    elif not isinstance(model, Generalised):
        function = "lm"
    elif model.likelihood.firth:
        function, given[1:3] = "logistf::logistf", [f"data = d[{column(_free(whole, 'used'))}, ]"]
    elif model.theta_error is not None:
        function, given = "MASS::glm.nb", [*given, _TIGHT]
    else:
        family = model.family_name.replace("gamma", "Gamma")
        function, given = "glm", [*given, f"family = {family}({text(model.link.name)})", _TIGHT]
        if (
            model.likelihood.is_bounded
            or model.link.name == "inverse"
            or (model.family_name, model.link.name) == ("gaussian", "log")
        ):
            given.append(f"start = c({', '.join(f'{b:.12g}' for b in fit.predictor.coefficients)})")
    return f"{function}({given[0]},\n  {', '.join(given[1:])})"


def _covariance(fit: Fit) -> Iterator[str]:
    options = row_options(fit)
    if not fit.robust or fit.is_timed:
        yield "  v <- vcov(model)"
    elif fit.naming.outcomes:
        yield "  v <- vcov(model)  # R has no robust errors for this model, so its intervals differ"
    else:
        assert isinstance(fit.fitter, partial)
        kind = (
            fit.fitter.keywords["vcov"] or ("HC1" if fit.model.kind == "linear" else "HC0")
        ).upper()
        if "cluster" in options:
            clusters = f"with(d, {options['cluster']})[{column(_free(fit, 'used'))}]"
            yield f"  v <- sandwich::vcovCL(model, cluster = {clusters}, type = {text(kind)})"
        elif fit.has_mean:
            yield f"  v <- sandwich::vcovHC(model, type = {text(kind)})"
        else:
            yield f"  v <- sandwich::sandwich(model, adjust = {str(kind == 'HC1').upper()})"


def _comparer(study: Study) -> Iterator[str]:
    fit, scale, tail = study.fit, study.wording.scale, (1 - study.level) / 2
    yield "# Each estimate is a sum of coefficients times these multipliers, with its interval."
    yield "compare <- function(model, ...) {"
    yield "  w <- c(...)"
    yield from _covariance(fit)
    if fit.naming.outcomes:
        yield "  b <- setNames(c(t(coef(model))), colnames(v))"
        yield from ['  if (!is.matrix(coef(model))) names(w) <- sub("^[^:]*:", "", names(w))'] * (
            len(fit.naming.outcomes) == 1
        )
    else:
        yield "  b <- coef(model)"
    shares = f"c(0.5, {tail:.10g}, {1 - tail:.10g})"
    steps = (
        f"qnorm({shares})" if fit.df_inference == np.inf else f"qt({shares}, df.residual(model))"
    )
    yield "  error <- sqrt(drop(w %*% v[names(w), names(w)] %*% w))"
    yield f"  found <- sum(w * b[names(w)]) + error * {steps}"
    if fit.interval_method == "profile":
        yield "  if (length(w) == 1) found[2:3] <- sort(w * confint(model)[names(w), ])"
    factor = f" * {scale.factor:.15g}" * (scale.factor != 1)
    yield f"  {f'exp(found{factor})' if scale.is_ratio else 'found'}"
    yield "}"


def _multipliers(fit: Fit, row: np.ndarray) -> str:
    kept = np.flatnonzero((np.abs(row) > 1e-12 * np.abs(row).max()) & fit.parameters.kept)
    return ", ".join(f"{text(fit.naming.names[i])} = {row[i]:.12g}" for i in kept)


def _comparisons(study: Study, model: str, effect: Effect) -> Iterator[str]:
    wording = study.wording
    for comparison, row in zip(effect.comparisons, effect.rows, strict=True):
        parts = [
            difference_in(wording, effect, comparison),
            *wording.where(effect, comparison.where),
        ]
        what = "; ".join([*filter(None, [comparison.outcome]), *parts])
        if np.isfinite(comparison.conf_low + comparison.conf_high) and row.any():
            kind = "Crude" if model == "crude" else "Adjusted" if study.crude else "Estimate"
            yield f"# {kind}: {one_line(what)}"
            yield f"compare({model}, {_multipliers(effect.subject.fit, row)})"


def _risks(study: Study) -> Iterator[str]:
    fit, name = study.fit, study.exposure.variables[0].columns[0]
    if not study.risks or fit.interval_method == "profile" or fit.sample.rows.recipe.outcomes[1:]:
        return
    values = list(study.standard_values.values())
    given = (
        vector(values) if isinstance(values[0], str) else f"c({', '.join(map(as_text, values))})"
    )
    spelt = {n.value for v in study.exposure.variables for n in parse_expression(v.name).names}
    weights = row_options(fit).get("weights")
    risks = 'predict(fit, d, type = "response")'
    if not fit.has_mean:
        outcome = f"names(d) != {text(_outcome(fit))}"
        risks = (
            'predict(fit, d, type = "probs")'
            if fit.naming.outcomes
            else f"predict(fit, d[{outcome}])$fit"
        )
    yield "# Standardised risks"
    yield f"sapply({given}, function(value) {{"
    yield f"  d <- d[{column(_free(fit, 'used'))}, ]"
    yield from (f"  {column(own)}[] <- value" for own in sorted(spelt | {name}))
    each = f"weighted.mean, with(d, {weights})" if weights else "mean"
    yield f"  apply(cbind({risks}), 2, {each})"
    yield "})"


def _subgroups(study: Study) -> Iterator[str]:
    for by, (model, rows) in study.subgroups.models.items() if study.subgroups else ():
        step = np.abs(study.adjusted.rows[0]).max() if study.adjusted.step else 1.0
        yield f"# Subgroups by {one_line(by)}"
        yield f"groups <- {_model(model, study.fit)}"
        known = (row for row in rows if row.any() and model.parameters.finite[row.argmax()])
        yield from (f"compare(groups, {_multipliers(model, row * step)})" for row in known)
