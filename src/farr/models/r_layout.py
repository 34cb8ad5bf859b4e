"""Summaries laid out as R prints them."""

import numpy as np

from farr.data.quantiles import quantiles
from farr.display import numbers
from farr.display.page import Lines, Part, Table, Verbatim
from farr.models.fit import Fit


def coefficients(fit: Fit) -> Table:
    figures = fit.coefficient_table(0.95)
    width = len(fit.design)
    together = numbers.estimates([*figures["estimate"], *figures["std_error"]])
    p_values = figures["p_value"].tolist()
    marks = [numbers.stars(p) for p in p_values]
    letter = "z" if fit.df_inference == np.inf else "t"
    undefined = f" ({len(fit.aliased)} not defined because of singularities)"
    return Table(
        [
            ("", fit.design.names),
            ("Estimate", together[:width]),
            ("Std. Error", together[width:]),
            (f"{letter} value", numbers.statistics(figures["statistic"])),
            (f"Pr(>|{letter}|)", numbers.p_values(p_values)),
            ("", marks),
        ],
        left=(0, 5),
        title="Coefficients:" + undefined * bool(fit.aliased),
        footer=numbers.SIGNIFICANCE_LEGEND * any(marks),
    )


def _residual_quartiles(fit: Fit) -> Table:
    residuals = fit.residuals("pearson")
    quartiles = numbers.without_noise(quantiles(residuals, np.linspace(0, 1, 5)).tolist())
    width = max(6, *map(len, quartiles))
    headings = [heading.rjust(width) for heading in ("Min", "1Q", "Median", "3Q", "Max")]
    title = "Weighted Residuals:" if fit.sample.rows.recipe.weights else "Residuals:"
    return Table([(h, [q]) for h, q in zip(headings, quartiles, strict=True)], (), title)


def linear(fit: Fit) -> list[Part]:
    figures = fit.glance()
    df = figures["df_residual"]
    sigma = numbers.number(float(f"{figures['sigma']:.4g}"), 4)
    lines = [f"Residual standard error: {sigma} on {df} degrees of freedom"]
    if figures["df_model"]:
        (p_value,) = numbers.p_values([figures["p_value"]], digits=4)
        lines += [
            f"Multiple R-squared:  {figures['r_squared']:.4g},  "
            f"Adjusted R-squared:  {figures['adj_r_squared']:.4g}",
            f"F-statistic: {figures['statistic']:.4g} on {figures['df_model']} and {df} DF,  "
            f"p-value: {p_value}",
        ]
    heading = Lines([f"{fit.title}: {fit.formula}"])
    return [heading, _residual_quartiles(fit), coefficients(fit), Verbatim(lines)]
