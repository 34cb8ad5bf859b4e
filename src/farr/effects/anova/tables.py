"""Tests of whole terms, and of one model against a larger one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Function, Option
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.effects.anova.nested_models import check_nested, sharing_imputations
from farr.effects.anova.random_terms import check_random_terms_nested, covariance_terms
from farr.effects.anova.term_tests import Reduction, TermTest, sequential_wald_tests, term_tests
from farr.inference.inference import WaldTest
from farr.inference.wald import chi_square_tail, f_tail
from farr.models.fit import Fit
from farr.models.frames.dropped_rows import rows_line

_MEANINGS = {
    1: "type 1: each term after those above it",
    2: "type 2: each term after all that do not contain it",
    3: "type 3: each term after all others, with sum-to-zero coding",
}
_HEADINGS = {
    "df_residual": "Res.Df",
    "parameters": "Parameters",
    "aic": "AIC",
    "denominator_df": "Den.Df",
    "rss": "RSS",
    "df": "Df",
    "sum_sq": "Sum Sq",
    "mean_sq": "Mean Sq",
    "deviance": "Deviance",
    "log_lik": "LogLik",
    "residual_deviance": "Resid. Dev",
}
_F_HEADINGS = {"statistic": "F value", "p_value": "Pr(>F)"}
_CHI_SQUARE_HEADINGS = {"statistic": "Chisq", "p_value": "Pr(>Chi)"}
_BOUNDARY = (
    "A variance cannot be below 0, so the p-value for a random effect is too large. If one "
    "variance alone is tested, halve it."
)
# What a linear model calls the same figures.
_LINEAR_NAMES = {"deviance": "sum_sq", "residual_deviance": "rss"}


@dataclass(frozen=True, eq=False, repr=False)
class Anova(Printable):
    """A table of tests, one row for each term or model."""

    heading: Sequence[str]
    labels: Sequence[str]
    table: pl.DataFrame
    facts: Sequence[str]
    notes: tuple[str, ...]
    test: Literal["F", "chi-square"]
    fit: Fit  # the largest, of several
    type: int | None = None  # None for a comparison of models

    def tidy(self) -> pl.DataFrame:
        return self.table.clone()

    def summary(self) -> Page:
        figures = self.table.drop("term")
        marks = [numbers.stars(1 if p is None else p) for p in figures["p_value"]]
        headings = _HEADINGS | (_F_HEADINGS if self.test == "F" else _CHI_SQUARE_HEADINGS)
        if self.test != "F":
            figures = figures.drop("deviance", strict=False)  # it is the statistic
        columns = [(headings[column.name], _cells(column)) for column in figures]
        table = TextTable(
            [("", self.labels), *columns, ("", marks)],
            left=(0, len(columns) + 1),
            footer=numbers.SIGNIFICANCE_LEGEND if any(marks) else "",
        )
        return Page.of([Lines(self.heading), table, Lines(self.facts), note_lines(self.notes)])


def _cells(column: pl.Series) -> list[str]:
    present = column.drop_nulls().to_list()
    if column.dtype.is_integer():
        texts = [str(value) for value in present]
    elif column.name == "p_value":
        texts = numbers.p_values(present, digits=4)
    elif column.name == "statistic":
        texts = numbers.statistics(present, digits=5)
    else:
        texts = numbers.without_noise(present, digits=5)
    return ["" if value is None else texts.pop(0) for value in column]


def anova(fit: Fit, *others: Fit, type: int = 1) -> Anova:
    """Test each term of a fit or, given several nested fits, each against the one before.

    Type 1 and nested models agree with R's `anova`; types 2 and 3 with `car::Anova`, type 3
    under sum-to-zero coding whatever the fit used. A generalised linear model is tested by the
    likelihood ratio, or by F if its dispersion is estimated. A mixed model's terms are tested by F
    on its own degrees of freedom, and nested ones by the likelihood ratio, after refitting by
    maximum likelihood as lme4 does. Pooled fits are tested by mice's `D1`.

    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> farr.anova(fit)
    Analysis of variance, type 1: each term after those above it
    Model: BP ~ Age
              Df Sum Sq Mean Sq F value    Pr(>F)
    Age        1 6043.0 6043.01  39.537 6.284e-06 ***
    Residuals 18 2751.2  152.84
    ...

    :section: Ask a model (1)
    :title: ANOVA or likelihood-ratio tests
    :purpose: Test the terms of one model, or compare several nested ones.
    :command: farr anova "sbp ~ age" "sbp ~ age + smoking" example:cohort
    :without: plot
    :param type: 1: terms in order. 2: after other terms. 3: after all.
    """
    check_choice("type", type, _MEANINGS)
    if not all(isinstance(model, Fit) for model in (fit, *others)):
        raise FarrError("anova takes fitted models, as in anova(farr.lm(formula, data), type=2).")
    if fit.likelihood_tests is None and not others and (fit.aliased or fit.coefficients.infinite):
        raise FarrError(
            f"{'Robust' if fit.first_set.robust else 'Wald'} tests of terms need every "
            "coefficient to have a finite estimate. "
            "Remove the aliased or separating term, or use ",
            Function("wald_test"),
            ".",
        )
    if others and type != 1:
        raise FarrError("type is for the terms of one model. Leave it out to compare models.")
    if not others:
        return replace(_by_term(fit, type), type=type)
    fits = sharing_imputations([fit, *others])
    is_mixed = any(each.info.for_likelihood_ratios is not None for each in fits)
    if is_mixed and all(each.inference.is_model_based for each in fits):
        return _compare_mixed(fits)
    return _compare(fits)


def _figures(test: TermTest, largest: Fit) -> dict[str, Any]:
    """A reduction in deviance is scaled by the dispersion of the `largest` model, as in R."""
    if not test.df:
        return {"df": 0}
    if isinstance(test, WaldTest):
        figures = {"df": test.df, "denominator_df": test.df_denominator}
        return figures | {"statistic": test.statistic, "p_value": test.p_value}
    df, deviance = test
    with np.errstate(divide="ignore", invalid="ignore"):
        f = float(np.float64(deviance) / df / largest.model.dispersion)
    statistic = f if largest.inference.df.is_finite else deviance
    p_value = f_tail(f, df, largest.inference.df.value)
    return {"df": df, "deviance": deviance, "statistic": statistic, "p_value": p_value}


def _result(
    fit: Fit, heading: list[str], rows: Sequence[Mapping[str, Any]], columns: Sequence[str]
) -> Anova:
    counts = ("df", "df_residual", "parameters")
    schema = {name: pl.Int64 if name in counts else pl.Float64 for name in columns}
    table = pl.DataFrame(rows, schema={"term": pl.String, **schema})
    linear, facts = fit.info.is_least_squares, [rows_line(fit.rows), *fit.model.summary_lines()]
    if fit.likelihood_tests is None:
        tests = "Wald tests (D1)" if fit.pooling else "Wald tests"
        facts.append(f"{tests}, {fit.robust}" if fit.robust else tests)
    if "denominator_df" in columns:
        facts += fit.info.details
    of_variance = linear or "denominator_df" in columns
    return Anova(
        [f"Analysis of {'variance' if of_variance else 'deviance'}, {heading[0]}", *heading[1:]],
        [row.get("label", row["term"]) for row in rows],
        table.rename(_LINEAR_NAMES, strict=False) if linear else table,
        facts,
        fit.notes,
        "F" if fit.inference.df.is_finite else "chi-square",
        fit,
    )


def _by_term(fit: Fit, kind: int) -> Anova:
    rows = [
        {"term": term.name, **_figures(test, fit)}
        for term, test in zip(fit.design.terms, term_tests(fit, kind), strict=True)
    ]
    heading = [_MEANINGS[kind], f"Model: {fit.formula}"]
    if fit.likelihood_tests is None:
        dfs = ["df", "denominator_df"] if fit.inference.df.varies else ["df"]
        return _result(fit, heading, rows, [*dfs, "statistic", "p_value"])
    figures, columns = fit.glance(), ["df", "deviance"]
    df_residual, deviance = figures["df_residual"], figures["deviance"]
    if fit.info.is_least_squares:
        rows.append({"term": "Residuals", "df": df_residual, "deviance": deviance})
        for row in rows:
            row["mean_sq"] = row["deviance"] / row["df"] if row["df"] else None
        columns.append("mean_sq")
    elif kind == 1 and not fit.info.is_penalised:  # penalised reductions do not add up
        for row in reversed(rows):
            row |= {"df_residual": df_residual, "residual_deviance": deviance}
            df_residual, deviance = df_residual + row["df"], deviance + row.get("deviance", 0)
        columns += ["df_residual", "residual_deviance"]
    return _result(fit, heading, rows, [*columns, "statistic", "p_value"])


def _nested_test(smaller: Fit, larger: Fit) -> TermTest:
    check_nested(smaller, larger)
    if covariance_terms(smaller) != covariance_terms(larger):
        larger.require_one_set("A test of random terms")
        raise FarrError(
            "With robust errors, only fixed effects can be tested. Give the models the same random "
            "terms, or fit both with ",
            Option("vcov", "model"),
            " and no cluster.",
        )
    df = larger.coefficients.rank - smaller.coefficients.rank
    if larger.likelihood_tests is not None:
        return Reduction(df, max(0, larger.likelihood_tests.reduction_from(smaller.model)))
    inner = larger.coef_index.picks(smaller.model.estimated_names)
    outer = np.eye(len(larger.coef_index))[:, ~inner.any(axis=1)]
    added = np.flatnonzero(outer.any(axis=1)).tolist()
    return next(sequential_wald_tests(larger, [inner, outer], [added])) if df else Reduction(0, 0)


def _compare(fits: Sequence[Fit]) -> Anova:
    largest = max(fits, key=lambda fit: fit.coefficients.rank)
    rows: list[dict[str, Any]] = [
        {"label": str(i), "term": fit.formula, "df_residual": fit.rows.used - fit.coefficients.rank}
        for i, fit in enumerate(fits, 1)
    ]
    for row, fit in zip(rows, fits, strict=True):
        if fit.study_design and not fit.pooling:  # a survey has its own
            row["df_residual"] = fit.glance()["df_residual"]
    for row, (before, after) in zip(rows[1:], pairwise(fits), strict=True):
        grows = after.coefficients.rank >= before.coefficients.rank
        test = _nested_test(before, after) if grows else _nested_test(after, before)
        row |= _figures(test, largest)
        if not grows:  # R shows a step to a smaller model as negative
            row |= {name: -row[name] for name in ("df", "deviance") if name in row}
    columns = ["df", "denominator_df"] if largest.pooling else ["df_residual", "df"]
    if largest.likelihood_tests is not None:
        for row, fit in zip(rows, fits, strict=True):
            figures = fit.glance()
            row |= {"residual_deviance": figures["deviance"], "log_lik": figures["log_lik"]}
        # Deviances at different thetas cannot be set side by side.
        measure = "residual_deviance" if largest.info.has_comparable_deviance else "log_lik"
        columns = ["df_residual", measure, "df", "deviance"]
    return _result(largest, _models_heading(rows), rows, [*columns, "statistic", "p_value"])


def _models_heading(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    models = [f"Model {row['label']}: {row['term']}" for row in rows]
    return ["each model against the one before", *models]


def _compare_mixed(fits: Sequence[Fit]) -> Anova:
    """By the likelihood ratio, with a degree of freedom for each coefficient and variance."""
    rows: list[dict[str, Any]] = []
    for i, fit in enumerate(fits, 1):
        options = fit.info.for_likelihood_ratios
        figures = (fit.refit(**options) if options else fit).glance()
        log_lik, aic = figures.get("log_lik", np.nan), figures.get("aic", np.nan)
        if not np.isfinite(aic):
            raise FarrError(f"{fit.formula} has no likelihood, so no test compares the models.")
        row = {"label": str(i), "term": fit.formula, "log_lik": log_lik, "aic": aic}
        rows.append(row | {"parameters": round(aic / 2 + log_lik)})
    for (before, after), pair in zip(pairwise(rows), pairwise(fits), strict=True):
        after["df"] = df = after["parameters"] - before["parameters"]
        smaller, larger = pair if df >= 0 else pair[::-1]
        check_nested(smaller, larger)
        check_random_terms_nested(smaller, larger)
        if df:
            statistic = max(0, 2 * np.sign(df) * (after["log_lik"] - before["log_lik"]))
            after["statistic"] = statistic
            after["p_value"] = chi_square_tail(statistic, abs(df))
    largest = fits[int(np.argmax([row["parameters"] for row in rows]))]
    facts = [rows_line(largest.rows), *largest.model.summary_lines(), "Likelihood-ratio tests"]
    if any(fit.info.for_likelihood_ratios for fit in fits):
        facts.append("The models were refitted by maximum likelihood, in place of REML")
    # A covariance between visits has no parameter at its limit under a simpler structure.
    terms = [covariance_terms(fit) for fit in fits]
    of_visits = any(term.structure for term in largest.model.model_frame.random)
    notes = largest.notes
    if not of_visits and len({frozenset(t for t in each if t[1] == t[2]) for each in terms}) > 1:
        notes += (_BOUNDARY,)
    columns = ["parameters", "aic", "log_lik", "df", "statistic", "p_value"]
    result = _result(largest, _models_heading(rows), rows, columns)
    return replace(result, test="chi-square", facts=facts, notes=notes)
