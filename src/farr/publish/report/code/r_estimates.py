"""R code for sums of a fit's coefficients, with the errors and intervals that Farr gives them."""

import re
from collections.abc import Iterator

import numpy as np

from farr.display.page import one_line
from farr.effects.associations import Effect, Scale
from farr.models.base.links import Identity
from farr.models.fit import Fit
from farr.publish.report.code.r_formulas import expression
from farr.publish.report.code.r_imputation import POOL
from farr.publish.report.code.r_models import covariance_call, has_survey, is_stacked, r_call
from farr.publish.report.code.r_values import text
from farr.publish.text.associations import difference_in
from farr.publish.text.wording import Wording


def _df(fit: Fit) -> str:
    """For imputed data, those of one set, as mice takes them."""
    if fit.imputed is None:
        return r_call(fit).df if fit.inference.df.is_finite else "Inf"
    if (
        has_survey(fit)
        or fit.model.df.is_finite
        or (fit.model.grouping and fit.info.link is Identity)
    ):
        return r_call(fit).df
    return f"{'model$nevent' if fit.is_timed else fit.rows.used} - length(b)"


def estimate_function(fit: Fit) -> Iterator[str]:
    yield "# A sum of coefficients times the multipliers w, its error and its degrees of freedom"
    if fit.imputed is None:
        yield "estimate <- function(model, w) {"
    else:
        yield "in_one_set <- function(model, set, w) {"
        yield "  d <- set$d" + (
            "; treatment_model <- set$treatment_model" if is_stacked(fit) else ""
        )
    yield f"  v <- {covariance_call(fit)}"
    if fit.coef_index.outcomes:
        yield "  b <- setNames(c(t(coef(model))), colnames(v))"
    else:
        yield f"  b <- {r_call(fit).coefficients}"
    if len(fit.coef_index.outcomes) == 1:  # R then leaves the outcome out of the names
        yield '  names(w) <- sub("^[^:]*:", "", names(w))'
    yield "  error <- sqrt(drop(w %*% v[names(w), names(w)] %*% w))"
    yield f"  c(sum(w * b[names(w)]), error, {_df(fit)})"
    yield "}"
    if fit.imputed is not None:
        yield POOL


def compare_function(fit: Fit, scale: Scale, level: float) -> Iterator[str]:
    tail = (1 - level) / 2
    yield from estimate_function(fit)
    yield "# That estimate, with its interval"
    yield "compare <- function(model, ...) {"
    yield "  w <- c(...); one <- estimate(model, w)"
    yield f"  found <- one[1] + one[2] * qt(c(0.5, {tail:.10g}, {1 - tail:.10g}), one[3])"
    if fit.info.is_penalised and fit.imputed is None:
        yield "  if (length(w) == 1) found[2:3] <- sort(w * confint(model)[names(w), ])"
    factor = f" * {scale.factor:.15g}" if scale.factor != 1 else ""
    yield f"  {f'exp(found{factor})' if scale.is_ratio else 'found'}"
    yield "}"


def _multipliers(fit: Fit, row: np.ndarray) -> str:
    kept = np.flatnonzero((np.abs(row) > 1e-12 * np.abs(row).max()) & fit.coefficients.kept)
    return ", ".join(f"{text(coefficient_name(fit, i))} = {row[i]:.12g}" for i in kept.tolist())


def compare_calls(name: str, fit: Fit, rows: np.ndarray, step: float = 1) -> Iterator[str]:
    """A call of `compare` on the model `name` for each row with a finite estimate, per `step`."""
    for row in rows:
        if row.any() and fit.coefficients.finite[row.argmax()]:
            yield f"compare({name}, {_multipliers(fit, row * step)})"


def coefficient_name(fit: Fit, place: int) -> str:
    """R names a coefficient after its variables, as the script writes them."""
    name = fit.coef_index.names[place]
    for variable in fit.recipe.predictors:
        if (written := expression(fit, variable.name)) != variable.name:
            start = f"(?:^|(?<=:)){re.escape(variable.name)}"
            whole = start if variable.levels else f"{start}(?![A-Za-z_.])"
            name = written.join(re.split(whole, name))
    return name


def comparison_lines(wording: Wording, model: str, kind: str, effect: Effect) -> Iterator[str]:
    for comparison, row in zip(effect.comparisons, effect.rows, strict=True):
        cause, where = difference_in(wording, effect, comparison), comparison.where
        what = "; ".join(filter(None, [comparison.outcome, cause, *wording.where(effect, where)]))
        yield f"# {kind}: {one_line(what)}"
        if np.isfinite(comparison.conf_low + comparison.conf_high) and row.any():
            yield f"compare({model}, {_multipliers(effect.predictor.fit, row)})"
        else:
            yield "# has no finite estimate"
