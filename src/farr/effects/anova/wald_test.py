"""Wald's test of linear hypotheses about coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from farr.core.errors import FarrError, check_level, listing
from farr.core.messages import Function
from farr.data.columns import Floats
from farr.effects.covariate_patterns import as_text, require_fit
from farr.effects.estimates import (
    facts_of,
)
from farr.formula.design import Term
from farr.hypothesis.measures import LINEAR_COMBINATION
from farr.hypothesis.result import Test, Topic
from farr.models.fit import Fit


def wald_test(
    fit: Fit,
    hypothesis: str | Mapping[str, float] | Sequence[Any],
    value: float | Sequence[float] = 0.0,
    *,
    level: float = 0.95,
) -> Test:
    """Test that combinations of coefficients equal `value`. Agrees with `car::linearHypothesis`.

    A hypothesis is a term's or coefficient's name, a mapping of coefficients to multipliers such
    as {"a": 1, "b": -1}, a row of multipliers, or a list of those to test jointly.

    >>> fit = farr.lm("sbp ~ age + smoking", "example:cohort")
    >>> farr.wald_test(fit, "smoking").df
    (2.0, 1996.0)

    :section: Ask a model (2)
    :purpose: Test that some terms or coefficients are all 0.
    :command: farr wald-test "sbp ~ treatment * sex + ns(age, 3) + smoking" example:cohort smoking
    :without: plot
    :param value: The value under the null hypothesis.
    """
    require_fit(fit, "wald_test", pooled=True)
    check_level(level)
    try:
        single = isinstance(hypothesis, str | Mapping) or not all(
            isinstance(part, str | Mapping) or np.ndim(part) for part in hypothesis
        )
        rows = np.vstack(
            [_multipliers(fit, part) for part in ([hypothesis] if single else hypothesis)]
        )
        target = np.broadcast_to(np.asarray(value, np.float64), len(rows))
    except (TypeError, ValueError, OverflowError):
        raise FarrError(
            f"Give names, a mapping such as {{'a': 1, 'b': -1}}, or rows of {len(fit.coef_index)} "
            "multipliers, with one value or one for each."
        ) from None
    if not ((np.abs(rows) < 1e100).all() and (np.abs(target) < 1e100).all()):
        raise FarrError("The multipliers and values of a hypothesis must be finite numbers.")
    estimate, root = rows @ fit.coefficients.values, rows @ fit.coefficients.root
    if rows[:, ~fit.coefficients.finite].any() or not np.isfinite(root).all() or not rows.any():
        raise FarrError(
            "This hypothesis has no Wald test, as it involves a coefficient with no standard "
            "error, or none at all. Compare two fits with ",
            Function("anova"),
            ".",
        )
    test = fit.inference.df.joint_test(estimate - target, root)
    _require_testable(rows, target, test.df)
    one = fit.inference.figures(estimate, root, level) if len(rows) == 1 else None
    statement = listing(
        f"{_combination(fit, row)} = {as_text(v)}" for row, v in zip(rows, target, strict=True)
    )
    return Test(
        method="Wald test",
        topic=Topic("coefficients", fit.vocabulary, hypothesis=statement),
        subject=statement,
        statistic=test.statistic,
        statistic_name="F" if test.is_f else "Chi-square",
        df=(float(test.df), float(test.df_denominator)) if test.is_f else float(test.df),
        p_value=test.p_value,
        estimate=float(estimate[0]) if one else np.nan,
        effect_measure=LINEAR_COMBINATION,
        conf_int=(one["conf_low"][0], one["conf_high"][0]) if one else (np.nan, np.nan),
        conf_level=level,
        rows=fit.rows,
        facts=facts_of(fit),
    )


def _require_testable(rows: Floats, target: Floats, df: int) -> None:
    """Parts may repeat each other, but not conflict, nor exceed `df`, their covariance's rank."""
    both = np.column_stack([rows, target])
    for axis in (0, 1):
        largest = np.abs(both).max(axis=axis, keepdims=True)
        both /= np.where(largest > 0, largest, 1)
    rank = np.linalg.matrix_rank(both[:, :-1])
    if np.linalg.matrix_rank(both) > rank:
        raise FarrError("The parts of this hypothesis contradict each other. Check their values.")
    if df < rank:
        raise FarrError(
            f"The standard errors cannot support a joint test of {rank} things: there are too few "
            "clusters, or the estimates are almost collinear. Test fewer, or use ",
            Function("anova"),
            ".",
        )


def _terms_called(fit: Fit, name: str) -> list[Term]:
    """A term, or else those made from that column alone, as factor(race) is from race."""
    terms, variables = fit.design.terms, fit.design.variables
    if (named := [term for term in terms if term.name == name]) or name in fit.coef:
        return named
    return [t for t in terms if all(variables[v].columns == (name,) for v in t.variables)]


def _multipliers(fit: Fit, part: Any) -> Floats:
    width = len(fit.coef_index)
    if isinstance(part, str) and (terms := _terms_called(fit, part)):
        columns = fit.coef_index.of_terms(terms)
        return np.eye(width)[[column for column in columns if fit.coefficients.kept[column]]]
    if isinstance(part, str | Mapping):
        row = np.zeros((1, width))
        for name, multiplier in ({part: 1} if isinstance(part, str) else part).items():
            row[0, fit.coef.place(name)] = multiplier
        return row
    return np.asarray(part, np.float64).reshape(1, width)


def _combination(fit: Fit, row: Floats) -> str:
    parts = [
        f"{'-' if weight < 0 else '+'} "
        + (f"{abs(weight):g} * " if abs(weight) != 1 else "")
        + name
        for name, weight in zip(fit.coef_index.names, row.tolist(), strict=True)
        if weight
    ]
    return " ".join(parts).removeprefix("+ ")
