"""Correlation: Pearson's, Spearman's and Kendall's tests, and matrices of coefficients."""

import math
from typing import Any, Literal

import numpy as np
from scipy import special

from farr.core.errors import FarrError, Note, announce, check_choice, count, listing
from farr.core.messages import Option
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.correlation import coefficients
from farr.hypothesis.correlation.matrix import Correlations, correlations
from farr.hypothesis.inputs.complete_cases import Selection, inputs
from farr.hypothesis.inputs.samples import paired
from farr.hypothesis.measures import KENDALL_TAU, PEARSON_R, SPEARMAN_RHO
from farr.hypothesis.ranks import null_distributions as rank_nulls
from farr.hypothesis.result import Alternative, Test, interval, read_alternative, read_level, tail_p
from farr.models.frames.dropped_rows import why_fewer
from farr.stats.ranks import Ranking, concordance, tied_pairs

MAX_SPEARMAN_EXACT = 9  # as in R: all 9! = 362,880 orders can be listed
MAX_SPEARMAN_SERIES = 1290  # as in R, where n^3 must fit in 32 bits

# The fields of the result that depend on the method, and notes.
Figures = tuple[dict[str, Any], list[Note]]


def _require_variation(selection: Selection, constant: list[bool], least: int) -> None:
    row_counts = selection.rows.row_counts
    if row_counts.used < least:
        raise FarrError(
            f"This needs at least {least} complete pairs, but the data has "
            f"{count(row_counts.used, 'pair')}. {why_fewer(row_counts)}".strip()
        )
    if flat := [name for name, is_flat in zip(selection.names, constant, strict=True) if is_flat]:
        raise FarrError(
            f"The data is constant in {listing(flat)}, so there is no correlation. "
            "Check the column."
        )


def _pearson_r(selection: Selection, least: int) -> float:
    found = coefficients.pearson(selection)
    _require_variation(selection, found.constant.diagonal().tolist(), least)
    return float(found.r[0, 1])


def _rankings(selection: Selection) -> list[Ranking]:
    rankings = coefficients.rank_each(selection.columns())
    _require_variation(selection, [ranking.constant for ranking in rankings], 2)
    return rankings


def _t_test(r: float, df: int, side: Alternative) -> tuple[float, float]:
    """t = r sqrt(df / (1 - r^2)), and its p-value."""
    t = r * math.sqrt(df / ((1 - r) * (1 + r))) if abs(r) < 1 else math.copysign(math.inf, r)
    return t, tail_p(float(special.stdtr(df, t)), float(special.stdtr(df, -t)), side)


def _pearson(selection: Selection, side: Alternative, level: float) -> Figures:
    """The interval takes Fisher's z = atanh(r) as normal, with variance 1 / (n - 3)."""
    r, n = _pearson_r(selection, 3), selection.rows.row_counts.used
    t, p_value = _t_test(r, n - 2, side)
    figures = {"estimate": r, "statistic": t, "statistic_name": "t", "df": n - 2.0}
    figures |= {"p_value": p_value, "effect_measure": PEARSON_R, "method": "test"}
    if n == 3:
        return figures, [Note("An interval needs at least 4 pairs.", warns=False)]
    z, error = math.atanh(r) if abs(r) < 1 else t, 1 / math.sqrt(n - 3)
    bounds = interval(
        lambda tail: math.tanh(z + error * special.ndtri(tail)),
        lambda tail: math.tanh(z - error * special.ndtri(tail)),
        level,
        side,
        widest=(-1.0, 1.0),
    )
    return {**figures, "conf_int": bounds, "conf_level": level}, []


def _spearman(
    x: Ranking, y: Ranking, side: Alternative, exact: bool | None, continuity: bool
) -> Figures:
    n, rho = len(x.codes), coefficients.spearman(x, y)
    mean, tied = (n**3 - n) / 6, x.tied or y.tied
    s = mean * (1 - rho)
    figures = {
        "estimate": rho,
        "statistic": s,
        "statistic_name": "S",
        "effect_measure": SPEARMAN_RHO,
    }
    has_series = n <= MAX_SPEARMAN_SERIES
    is_exact, notes = rank_nulls.choose_exact(exact, has_series, "ties" if tied else "")
    if is_exact and has_series:
        figures["statistic"] = s = float(round(s))
        if n <= MAX_SPEARMAN_EXACT:
            # S falls as the correlation rises, and its distribution is symmetric.
            p_value = rank_nulls.exact_p(rank_nulls.spearman_pmf(n), 2 * mean - s, side)
            return {**figures, "p_value": p_value, "method": "exact test"}, notes
        below, above = (rank_nulls.spearman_series(n, tail) for tail in (s, 2 * mean - s))
        if (p_value := min(1.0, tail_p(below, above, side))) > 0:
            return {**figures, "p_value": p_value, "method": "test by Edgeworth series"}, notes
        text = "So far in the tail the series fails (R gives 0), so the p-value is from t."
        notes.append(Note(text, warns=False))
    elif is_exact:
        notes.append(Note(f"Beyond {MAX_SPEARMAN_SERIES} pairs the p-value is approximate."))
    if n < 3:
        raise FarrError(
            "The approximation needs at least 3 pairs. Leave out ",
            Option("exact", False, example=True),
            ".",
        )
    _, p_value = _t_test(1 - s / (mean + 1) if continuity else rho, n - 2, side)
    if is_exact and has_series:
        one_order = math.exp(-math.lgamma(n + 1))  # no exact tail is smaller
        p_value = max(p_value, tail_p(one_order, one_order, side))
    method = "test by t approximation" + (" with continuity correction" if continuity else "")
    return {**figures, "p_value": p_value, "method": method}, notes


def _score_variance(x: Ranking, y: Ranking) -> float:
    """Of Kendall's score, given the ties. It is written so that heavy ties cancel no digits."""
    n = len(x.codes)
    pairs = [n * (n - 1) - 2 * tied_pairs(ranking.counts) for ranking in (x, y)]
    triples = [4 * ranking.squares - untied for ranking, untied in zip((x, y), pairs, strict=True)]
    variance = pairs[0] * pairs[1] / (2 * n * (n - 1))
    return variance + (triples[0] * triples[1] / (n * (n - 1) * (n - 2)) if n > 2 else 0.0)


def _kendall(
    x: Ranking, y: Ranking, side: Alternative, exact: bool | None, continuity: bool
) -> Figures:
    n, score = len(x.codes), concordance(x, y)
    figures = {"estimate": coefficients.tau_b(score, x, y), "effect_measure": KENDALL_TAU}
    small = n < rank_nulls.EXACT_BELOW
    is_exact, notes = rank_nulls.choose_exact(exact, small, "ties" if x.tied or y.tied else "")
    if is_exact:
        statistic, name, method = (score + math.comb(n, 2)) / 2, "T", "exact test"
        p_value = rank_nulls.exact_p(rank_nulls.kendall_pmf(n), statistic, side)
    else:
        statistic = (score - continuity * int(np.sign(score))) / math.sqrt(_score_variance(x, y))
        name, p_value = "z", rank_nulls.normal_p(statistic, 1.0, 0.0, side)
        method = "test by normal approximation" + (
            " with continuity correction" if continuity else ""
        )
    figures |= {"statistic": statistic, "statistic_name": name}
    return {**figures, "p_value": p_value, "method": method}, notes


def cor_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    exact: bool | None = None,
    continuity: bool = False,
    subset: PerRow = None,
) -> Test:
    """Test a correlation: "pearson", "spearman" or "kendall". Agrees with R's `cor.test`.

    Give ("~ a + b", data) or two arrays. Only Pearson's has an interval, by Fisher's z. Without
    ties, Spearman's p-value is exact to 9 pairs and from a series to 1290, and Kendall's is exact
    below 50. `continuity` corrects their approximations.

    >>> result = farr.cor_test([1, 2, 3, 4, 5], [2, 1, 4, 3, 5], method="spearman")
    >>> result.estimate, round(result.p_value, 4)
    (0.8, 0.1333)

    :section: Compare measurements (5)
    :title: Correlation
    :sides: ~ Two measurements
    :purpose: Test a correlation.
    :command: farr cor-test "~ sbp + age" example:cohort
    :param continuity: Correct for continuity.
    """
    x, y = inputs(x, y, formula, data)
    side = read_alternative(alternative)
    check_choice("method", method, coefficients.TITLES)
    check_choice("exact", exact, (None, True, False))
    check_choice("continuity", continuity, (True, False))
    level = read_level(level, conf_level)
    selection = paired(x, y, subset)
    if method == "pearson":
        figures, notes = _pearson(selection, side, level)
    else:
        first, second = _rankings(selection)
        of_ranks = _spearman if method == "spearman" else _kendall
        figures, notes = of_ranks(first, second, side, exact, continuity)
    return Test(
        method=f"{coefficients.TITLES[method]} {figures.pop('method')}",
        subject=" and ".join(selection.names),
        topic=selection.as_pair("correlation"),
        null_value=0.0,
        alternative=side,
        rows=selection.rows.row_counts,
        facts=selection.facts("Pairs")
        + (["Interval: Fisher's z"] if "conf_int" in figures else []),
        notes=announce([*selection.notes(), *notes]),
        **figures,
    )


def cor(
    data: Any,
    columns: Any = None,
    *,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    use: Literal["pairwise", "complete"] = "pairwise",
    subset: PerRow = None,
) -> Correlations | float:
    """Correlations between `columns`, by default all the numeric ones; of two arrays, one number.

    Agrees with R's `cor(use = "pairwise.complete.obs")`: each pair uses the rows that have both
    values. With `use="complete"`, all pairs use only the rows that have every value.

    >>> farr.cor("example:cohort", ["age", "sbp", "bmi"]).tidy().columns
    ['x', 'y', 'estimate', 'n']
    >>> farr.cor([1, 2, 3, 4, 5], [2, 1, 4, 3, 5], method="kendall")
    0.6

    :section: Describe (4)
    :title: Correlation matrix
    :purpose: The correlations between numeric columns.
    :command: farr cor example:cohort --columns age,sbp,bmi
    :param use: The rows that have both values, or every value.
    """
    check_choice("method", method, coefficients.TITLES)
    check_choice("use", use, ("pairwise", "complete"))
    if not isinstance(data, list | tuple | range) and len(getattr(data, "shape", ())) != 1:
        return correlations(data, columns, method, use, subset)
    selection = paired(data, columns, subset)
    if method == "pearson":
        return _pearson_r(selection, 2)
    of_ranks = coefficients.spearman if method == "spearman" else coefficients.kendall
    return of_ranks(*_rankings(selection))
