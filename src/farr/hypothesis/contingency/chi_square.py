"""Pearson's chi-square tests of independence and of goodness of fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.data.study_design import DesignKind
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.fisher_network import usual_draws
from farr.hypothesis.contingency.pearson_statistic import (
    chi_square,
    expected_counts,
    pearson,
    shown_counts,
    small_expected,
    yates,
)
from farr.hypothesis.contingency.simulation import check_draws, random_tables, simulated_p
from farr.hypothesis.design_based import rao_scott
from farr.hypothesis.inputs.binomial_counts import one_for_each
from farr.hypothesis.inputs.complete_cases import has_design, inputs
from farr.hypothesis.inputs.count_tables import Counts, categories, counted
from farr.hypothesis.inputs.table_shapes import two_way
from farr.hypothesis.result import Test

_USE_FISHER = Message("Use ", Function("fisher_test"), ".")
_ROUNDING_OF_STATISTIC = 1e-12  # random tables this close to the observed one are ties
_ROUNDING_OF_P = 1.5e-8  # R's tolerance: the square root of the machine epsilon


def chisq_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    correct: bool = True,
    p: Any = None,
    rescale_p: bool = False,
    simulate: bool = False,
    draws: int | None = None,
    seed: int = 1,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Pearson's test of independence, or of goodness of fit. Agrees with R's `chisq.test`.

    Give ("outcome ~ exposure", data), two arrays, or a table; a 2 x 2 table gets Yates's
    correction unless `correct=False`. One list of counts, one column or ("~ variable", data) is
    tested against the probabilities `p`, which are equal by default. With `simulate`, the p-value
    comes from `draws` random tables (200,000, or fewer beyond 25 cells), with no correction.
    On a survey it is the Rao-Scott F test, as `svychisq`.

    >>> farr.chisq_test([[413, 89], [376, 122]], correct=False)
    Pearson's chi-square test: a 2 x 2 table
    ...
    X-squared = 6.8804, df = 1, p-value = 0.008715

    :section: Compare counts and survival (3)
    :title: Chi-square test
    :sides: Outcome ~ Groups
    :purpose: The chi-square test of association or of fit.
    :command: farr chisq-test "diabetes ~ smoking" example:cohort
    :counts: table
    :without: plot
    :param rescale_p: Scale the proportions to sum to 1.
    :param simulate: Simulate the p-value, which suits small counts.
    """
    x, y = inputs(x, y, formula, data)
    for name, option in (("correct", correct), ("rescale_p", rescale_p), ("simulate", simulate)):
        check_choice(name, option, (True, False))
    check_draws(draws, seed)
    if draws is not None and not simulate:
        raise FarrError("draws is for a simulated p-value. Add ", Option("simulate", True), ".")
    if has_design(x, y):
        if simulate or p is not None:
            raise FarrError("simulate and p are not for data with a study design. Leave them out.")
        survey = [DesignKind.SURVEY]
        return rao_scott(categories(x, y, subset=subset, weights=weights, honours=survey))
    counts = counted(x, y, subset=subset, weights=weights, keep_empty=True)
    if counts.table.ndim == 2 and 1 in counts.table.shape and counts.row_counts is None:
        axis = int(len(counts.table) == 1)
        names, levels = [counts.names[axis]], [counts.levels[axis]]
        counts = replace(counts, table=counts.table.ravel(), names=names, levels=levels)
    if counts.table.ndim == 1:
        # A category with no rows counts against the fit, unless the subset left it out.
        n_given = len(p) if isinstance(p, Mapping | pl.DataFrame) else np.size(np.array(p, object))
        if subset is not None and n_given != len(counts.table):
            counts = counts.without_empty()
        expected = _expected_from_shares(counts, p, rescale_p)
        return (
            _simulated(counts, expected, draws, seed)
            if simulate
            else _goodness_of_fit(counts, expected)
        )
    if counts.table.ndim > 2:
        raise FarrError(
            "This table has strata. Use ", Function("mantel_haenszel_test"), ", or sum over them."
        )
    if p is not None:
        raise FarrError('p is for one variable: give one list of counts, or "~ variable".')
    counts = two_way(counts)
    expected = expected_counts(counts.table)
    if simulate:
        return _simulated(counts, expected, draws, seed)
    rows, columns = expected.shape
    correction = yates(counts.table - expected, correct and rows == columns == 2)
    return Test(
        method="Pearson's chi-square test" + (" with Yates's correction" if correction > 0 else ""),
        groups=shown_counts(counts),
        **chi_square(pearson(counts.table, expected, correction), (rows - 1) * (columns - 1)),
        **counts.about(notes=small_expected(expected, _USE_FISHER)),
    )


def _simulated(counts: Counts, expected: Floats, draws: int | None, seed: int) -> Test:
    table, is_fit = counts.table, counts.table.ndim == 1
    draws, statistic = int(draws or usual_draws(table)), pearson(table, expected)
    hits = 0
    for drawn in random_tables(table, draws, int(seed), expected if is_fit else None):
        statistics = ((drawn - expected) ** 2 / expected).reshape(len(drawn), -1).sum(axis=1)
        hits += int((statistics >= statistic * (1 - _ROUNDING_OF_STATISTIC)).sum())
    p_value, note = simulated_p(hits, draws)
    name = "Chi-square test of goodness of fit" if is_fit else "Pearson's chi-square test"
    return Test(
        method=f"{name}, simulated from {draws:,} tables with seed {seed}",
        statistic=statistic,
        statistic_name="X-squared",
        p_value=p_value,
        groups=_with_expected(counts, expected) if is_fit else shown_counts(counts),
        **counts.about(notes=[note], kind="fit" if is_fit else "table"),
    )


def _with_expected(counts: Counts, expected: Floats) -> pl.DataFrame:
    return counts.frame().with_columns(pl.Series("expected ", expected))


def _expected_from_shares(counts: Counts, p: Any, rescale_p: bool) -> Floats:
    observed = counts.table
    if len(observed) < 2 or not observed.any():
        raise FarrError("A test of fit needs two or more categories, and a count above 0.")
    shares = np.ones(len(observed)) if p is None else one_for_each("p", p, counts.levels[0])
    if p is None or (rescale_p and (shares > 0).all()):
        shares = shares / shares.max()
        shares /= shares.sum()
    if (shares <= 0).any():
        raise FarrError("Each p must be above 0. Leave out categories that cannot occur.")
    if shares.max() > 1 or abs(shares.sum() - 1) > _ROUNDING_OF_P:
        raise FarrError(
            "The values of p must sum to 1. To have them scaled, add ",
            Option("rescale_p", True),
            ".",
        )
    return np.asarray(observed.sum() * shares)


def _goodness_of_fit(counts: Counts, expected: Floats) -> Test:
    observed = counts.table
    remedy = (
        Message("Use ", Function("binom_test"), ".")
        if len(observed) == 2
        else Message("Merge rare categories, or use ", Option("simulate", True), ".")
    )
    return Test(
        method="Chi-square test of goodness of fit",
        groups=_with_expected(counts, expected),
        **chi_square(pearson(observed, expected), len(observed) - 1),
        **counts.about(notes=small_expected(expected, remedy), kind="fit"),
    )
