"""Summaries laid out as R prints them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from farr.data.columns import Floats
from farr.display import numbers
from farr.display.page import Lines, Part, TextTable, Verbatim
from farr.inference.measures import DIFFERENCE, RECIPROCAL_DIFFERENCE
from farr.models.base.model import Model
from farr.models.summaries.summary import Summary
from farr.stats.quantiles import quantiles

MAX_STREAMED_RESIDUALS = 2**22  # their quartiles need them all at once


def r_layout(summary: Summary) -> list[Part]:
    model = summary.model
    parts: list[Part] = [Lines([f"{model.info.title}: {model.model_frame.formula.text}"])]
    if summary.pooling or summary.has_design:
        figures = [*_r_squared_lines(summary.statistics), *_overall_test(summary)]
        return [
            *parts,
            *(_coefficients(summary) if model.coef_index.names else []),
            Verbatim(figures),
        ]
    if model.info.is_least_squares:
        figures = _least_squares_lines(summary.statistics)
        return [*parts, *_residual_quartiles(model), *_coefficients(summary), Verbatim(figures)]
    if len(model.coef_index):
        parts += _coefficients(summary)
    return [*parts, Verbatim([*model.fit_lines(), *_overall_test(summary)])]


def _coefficients(summary: Summary) -> list[Part]:
    """R's table, then the ratios or intervals that R leaves to another call."""
    model, options, measure = summary.model, summary.options, summary.model.info.measure
    ratios = measure.is_ratio or options.exponentiate
    figures = replace(summary, options=options._replace(exponentiate=ratios)).coefficient_table()
    estimates = summary.inference.coefficients.estimates
    tests = _tests(summary, {**figures, "estimate": estimates})
    # An intercept or a threshold is a baseline, not a comparison.
    design, index = model.model_frame.design, model.coef_index
    rows = index.of_columns(range(design.intercept, len(design)))
    rows = rows if ratios and rows else list(range(len(index)))
    heading = summary.exponentiated.name if ratios else measure.name
    if not ratios and measure in (DIFFERENCE, RECIPROCAL_DIFFERENCE):
        heading = "estimate"  # the intercept is no difference
    headings = [heading.capitalize(), *numbers.bound_headings(options.level)]
    values = np.column_stack([figures[key][rows] for key in ("estimate", "conf_low", "conf_high")])
    cells = [
        [numbers.significant(v, 4 if ratios else _digits(*row[1:])) for v in row]
        for row in values.tolist()
    ]
    columns = [(text, [row[i] for row in cells]) for i, text in enumerate(headings)]
    title = f"With {numbers.percent(options.level)} confidence intervals:"
    return [tests, TextTable([("", [index.names[i] for i in rows]), *columns], title=title, gap=2)]


def _digits(low: float, high: float) -> int:
    """Four, or enough to show two digits of a narrow interval's width, and every whole digit."""
    size = max(abs(low), abs(high))
    if not 0 < high - low < math.inf:
        return 4
    whole = math.floor(math.log10(size)) + 1
    return min(10, max(4, whole, whole + 1 - math.floor(math.log10(high - low))))


def _tests(summary: Summary, figures: Mapping[str, Floats]) -> TextTable:
    names, inference = summary.model.coef_index.names, summary.inference
    together = numbers.estimates([*figures["estimate"], *figures["std_error"]])
    p_values = figures["p_value"].tolist()
    marks = [numbers.stars(p) for p in p_values]
    letter = "t" if inference.df.is_finite else "z"
    title = "Coefficients:"
    if aliased := len(names) - inference.coefficients.rank:
        title += f" ({aliased} not defined because of singularities)"
    fmi = [
        (name, [f"{v:.3f}" for v in shares]) for name, shares in summary.missing_information.items()
    ]
    legend = [numbers.SIGNIFICANCE_LEGEND] if any(marks) else []
    legend += ["fmi: the fraction of missing information"] if fmi else []
    return TextTable(
        [
            ("", names),
            ("Estimate", together[: len(names)]),
            ("Std. Error", together[len(names) :]),
            *([("df", [f"{df:.1f}" for df in figures["df"]])] if inference.df.varies else []),
            (f"{letter} value", numbers.statistics(figures["statistic"])),
            (f"Pr(>|{letter}|)", numbers.p_values(p_values)),
            ("", marks),
            *fmi,
        ],
        left=(0, 6 if inference.df.varies else 5),
        title=title,
        footer="\n".join(legend),
    )


def _residual_quartiles(model: Model) -> list[TextTable]:
    rows = model.model_frame.rows
    if rows.table.is_streamed and rows.row_counts.used > MAX_STREAMED_RESIDUALS:
        return []
    residuals = model.residuals("pearson")
    quartiles = numbers.without_noise(quantiles(residuals, np.linspace(0, 1, 5)).tolist())
    width = max(6, *map(len, quartiles))
    headings = [heading.rjust(width) for heading in ("Min", "1Q", "Median", "3Q", "Max")]
    title = "Weighted Residuals:" if rows.recipe.weights else "Residuals:"
    return [TextTable([(h, [q]) for h, q in zip(headings, quartiles, strict=True)], (), title)]


def _least_squares_lines(figures: Mapping[str, float]) -> list[str]:
    df = figures["df_residual"]
    sigma = numbers.number(float(f"{figures['sigma']:.4g}"), 4)
    lines = [f"Residual standard error: {sigma} on {df} degrees of freedom"]
    if figures["df_model"]:
        (p_value,) = numbers.p_values([figures["p_value"]], digits=4)
        lines += [
            *_r_squared_lines(figures),
            f"F-statistic: {figures['statistic']:.4g} on {figures['df_model']} and {df} DF,  "
            f"p-value: {p_value}",
        ]
    return lines


def _r_squared_lines(figures: Mapping[str, float]) -> list[str]:
    if "r_squared" not in figures or not figures["df_model"]:
        return []
    if "adj_r_squared" not in figures:
        return [f"R-squared:  {figures['r_squared']:.4g}"]
    return [
        f"Multiple R-squared:  {figures['r_squared']:.4g},  "
        f"Adjusted R-squared:  {figures['adj_r_squared']:.4g}"
    ]


def _overall_test(summary: Summary) -> list[str]:
    figures, inference = summary.statistics, summary.inference
    if not figures["df_model"]:
        return []
    (p_value,) = numbers.p_values([figures["p_value"]], digits=4)
    test = "Likelihood ratio test" if summary.likelihood_tests else "Wald test"
    df = f"{figures['df_model']}"
    if inference.df.is_finite:
        test, df = "F-statistic", f"{df} and {summary.df_denominator:.10g}"
    return [f"{test}: {numbers.number(figures['statistic'], 4)} on {df} DF,  p-value: {p_value}"]
