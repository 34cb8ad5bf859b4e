"""Summaries laid out as Stata prints them. Coefficients keep R's names, except for _cons."""

from collections.abc import Mapping, Sequence

import numpy as np

from farr.display.numbers import percent, stata_fixed, stata_general
from farr.display.page import Part, Verbatim, cell_width, pad
from farr.formula.design import INTERCEPT
from farr.inference.coefficient_index import NOWHERE
from farr.inference.measures import HAZARD_RATIO, ODDS_RATIO, RATE_RATIO, RISK_RATIO
from farr.models.base.mean_model import MeanModel
from farr.models.base.mixed_model import MixedModel
from farr.models.summaries.summary import Summary

_NAME_WIDTH = 12
_FIGURES_WIDTH = 64
_RATIO_HEADINGS = {
    ODDS_RATIO: "Odds ratio",
    RISK_RATIO: "Risk ratio",
    RATE_RATIO: "IRR",
    HAZARD_RATIO: "Haz. ratio",
}


def stata_layout(summary: Summary) -> list[Part]:
    is_regress = summary.model.info.is_least_squares and not (summary.pooling or summary.has_design)
    return _regress(summary) if is_regress else _maximised(summary)


def _coefficients(summary: Summary) -> Verbatim:
    model, options, design = summary.model, summary.options, summary.model.model_frame.design
    figures, heading = summary.coefficient_table(), "Coefficient"
    if options.exponentiate:
        heading = _RATIO_HEADINGS.get(model.info.measure, "exp(b)")
        figures["std_error"] = figures["std_error"] * figures["estimate"]  # by the delta method
    names = [name.replace(INTERCEPT, "_cons") for name in model.coef_index.names]
    equations = np.roll(model.coef_index.places, -design.intercept, axis=1)
    order = [*equations[equations != NOWHERE].tolist(), *model.coef_index.thresholds]
    outcome = model.model_frame.outcome
    width = max(_NAME_WIDTH, *map(cell_width, [outcome, *names]))
    letter = "t" if summary.inference.df.is_finite else "z"
    interval = f"[{percent(options.level)} conf. interval]"
    rule = "-" * (width + 2 + _FIGURES_WIDTH)
    lines = [
        rule,
        f"{pad(outcome, width)} | {heading:>11}  Std. err.      {letter}    P>|{letter}|"
        + interval.rjust(25),
        "-" * (width + 1) + "+" + "-" * _FIGURES_WIDTH,
    ]
    for i in order:
        row = {key: float(column[i]) for key, column in figures.items()}
        cells = (
            f"{int(options.exponentiate):>11}  (omitted)"
            if not model.coefficients.kept[i]
            else _figures(row)
        )
        lines.append(f"{pad(names[i], width)} |{cells}")
    return Verbatim([*lines, rule])


def _figures(row: Mapping[str, float]) -> str:
    return (
        f"{stata_general(row['estimate']):>11}{stata_general(row['std_error']):>11}"
        f" {stata_fixed(row['statistic'], 2):>8}{stata_fixed(row['p_value'], 3):>8}"
        f"{stata_general(row['conf_low']):>13}{stata_general(row['conf_high']):>12}"
    )


def _beside(
    left: Sequence[str], right: Sequence[tuple[str, str]], least: tuple[int, int]
) -> list[str]:
    width = max(least[0], *(len(name) + 1 for name, _ in right))
    figures = max(least[1], *(len(value) for _, value in right))
    return [
        f"{text}   {name:<{width}}= {value:>{figures}}"
        for text, (name, value) in zip(left, right, strict=True)
    ]


def _regress(summary: Summary) -> list[Part]:
    figures, rows = summary.statistics, summary.model.model_frame.rows
    # Stata scales analytic weights to average 1, which changes the sums of squares alone.
    scale = rows.row_counts.used / rows.row_counts.weight
    df_model, df = int(figures["df_model"]), int(figures["df_residual"])
    residual, total = figures["deviance"] * scale, figures["null_deviance"] * scale

    def source(name: str, squares: float, df: int) -> str:
        mean = stata_general(squares / df if df else np.nan, 9)
        return f"{name:>12} | {stata_general(squares, 9):>11} {df:>9,} {mean:>11}"

    rule = "-" * 13 + "+" + "-" * 34
    sums = [
        "      Source |       SS           df       MS   ",
        rule,
        source("Model", total * figures["r_squared"], df_model),
        source("Residual", residual, df),
        rule,
        source("Total", total, df_model + df),
    ]
    beside = [
        ("Number of obs", f"{figures['nobs']:,}"),
        (f"F({df_model}, {df})", stata_fixed(figures["statistic"], 2)),
        ("Prob > F", stata_fixed(figures["p_value"], 4)),
        ("R-squared", stata_fixed(figures["r_squared"], 4)),
        ("Adj R-squared", stata_fixed(figures["adj_r_squared"], 4)),
        ("Root MSE", stata_general(figures["sigma"] * scale**0.5, 5)),
    ]
    weighted = [f"(sum of wgt is {rows.row_counts.weight:,.10g})"] if rows.recipe.weights else []
    table = _coefficients(summary)
    return [Verbatim(weighted), Verbatim(_beside(sums, beside, (16, 9))), table]


def _headed(summary: Summary, left: Sequence[str], right: Sequence[tuple[str, str]]) -> list[Part]:
    """The title and the lines `left`, with the figures `right` beside them; then the table."""
    lines = [summary.model.info.title, *left, *[""] * (len(right) - len(left) - 1)]
    header = _beside([text.ljust(53) for text in lines], right, (14, 6))
    return [Verbatim(header), _coefficients(summary)]


def _maximised(summary: Summary) -> list[Part]:
    figures, model, inference = summary.statistics, summary.model, summary.inference
    df = f"{figures['df_model']}"
    test, tail = f"{'LR' if summary.likelihood_tests else 'Wald'} chi2({df})", "Prob > chi2"
    if inference.df.is_finite:
        test, tail = f"F({df}, {summary.df_denominator:.10g})", "Prob > F"
    beside = [
        ("Number of obs", f"{figures['nobs']:,}"),
        (test, stata_fixed(figures.get("statistic", np.nan), 2)),
        (tail, stata_fixed(figures.get("p_value", np.nan), 4)),
        ("Pseudo R2", stata_fixed(model.pseudo_r_squared, 4)),
    ]
    if summary.pooling:  # as mi estimate, with no figure of one set
        largest = np.fmax.reduce(summary.missing_information["fmi"], initial=0)
        beside[-1] = ("Largest FMI", stata_fixed(float(largest), 4))
        return _headed(summary, ["Multiple-imputation estimates"], beside)
    if summary.has_design:  # as svy, with no likelihood
        share = figures.get("r_squared")
        beside[-1:] = [] if share is None else [("R-squared", stata_fixed(share, 4))]
        return _headed(summary, [], beside)
    has_dispersion = "dispersion" in figures and model.dispersion != 1
    other = "Theta" if "theta" in figures else "Dispersion" if has_dispersion else ""
    if isinstance(model, MixedModel):
        beside[-1] = ("No. of groups", f"{len(model.grouping[0]):,}")
    left = [
        "",
        other and f"{other} = {stata_general(figures[other.lower()])}",
        f"Log likelihood = {stata_general(figures.get('log_lik', np.nan), 8)}",
    ]
    parts = _headed(summary, left, beside)
    if isinstance(model, MixedModel):
        parts.append(Verbatim(model.fit_lines()))
    has_baseline = model.model_frame.design.intercept and isinstance(model, MeanModel)
    if summary.options.exponentiate and has_baseline:
        parts.append(Verbatim([f"_cons estimates the baseline {model.info.measure.quantity}."]))
    return parts
