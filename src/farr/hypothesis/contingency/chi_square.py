"""Chi-square tests of tables: independence, fit, trend, symmetry, and within strata."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import FarrError, Note, check_choice, count, listing
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.data.study_design import DesignKind
from farr.display.numbers import label
from farr.formula.binding import PerRow
from farr.hypothesis.contingency.fisher_network import usual_draws
from farr.hypothesis.contingency.hypergeometric import Stratified
from farr.hypothesis.contingency.mantel_haenszel import association, common_odds_ratio
from farr.hypothesis.contingency.pearson_statistic import (
    chi_square,
    corrected,
    expected_counts,
    pearson,
    small_expected,
    yates,
)
from farr.hypothesis.contingency.simulation import check_draws, random_tables, simulated_p
from farr.hypothesis.design_based import rao_scott
from farr.hypothesis.inputs.binomial_counts import one_for_each, successes
from farr.hypothesis.inputs.complete_cases import has_design, inputs, split_strata
from farr.hypothesis.inputs.count_tables import Counts, categories, counted, event_last
from farr.hypothesis.inputs.table_shapes import in_strata, square, two_way
from farr.hypothesis.measures import COMMON_ODDS_RATIO, TREND_IN_PROPORTIONS
from farr.hypothesis.result import Test, interval, read_alternative, read_level

_COLUMNS_SHOWN = 50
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

    >>> round(farr.chisq_test([[413, 89], [376, 122]], correct=False).statistic, 4)
    6.8804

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
        groups=_shown(counts),
        **chi_square(pearson(counts.table, expected, correction), (rows - 1) * (columns - 1)),
        **counts.about(notes=small_expected(expected, _USE_FISHER)),
    )


def _shown(counts: Counts) -> Callable[[], pl.DataFrame] | None:
    return counts.frame if counts.table.shape[1] <= _COLUMNS_SHOWN else None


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
        groups=_with_expected(counts, expected) if is_fit else _shown(counts),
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


def trend_test(
    x: Any = None,
    n: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    score: Any = None,
    event: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """The Cochran-Armitage test for a trend in proportions. Agrees with R's `prop.trend.test`.

    Give the groups as to `prop_test`. Their scores are 1, 2, 3 and so on, even if the groups are
    numbers, unless `score` gives others, in order or in a dict by group.

    >>> round(farr.trend_test([15, 10, 5], [30, 30, 30]).statistic, 4)
    7.5

    :section: Compare counts and survival (5)
    :title: Test for trend
    :sides: Outcome ~ Ordered groups
    :purpose: The chi-square test for a trend in proportions.
    :command: farr trend-test "died ~ smoking" example:cohort
    :counts: events
    :without: plot
    """
    x, n = inputs(x, n, formula, data)
    found = successes(x, n, event, subset, weights)
    if (groups := len(found.labels)) < 2:
        raise FarrError('A trend needs two or more groups, as in "outcome ~ group".')
    pooled, totals = found.pooled(), found.totals
    scores = one_for_each("score", range(1, groups + 1) if score is None else score, found.labels)
    if scores.min() == scores.max():
        raise FarrError("The scores are all the same. Give scores that order the groups.")
    unit = 2.0 ** (math.frexp(np.abs(scores).max())[1] - 1)  # exact, and keeps squares in range
    centred = scores / unit - scores[0] / unit
    centred -= np.average(centred, weights=totals)
    spread = float(totals @ centred**2)
    slope = float(centred @ (found.events - totals * pooled)) / spread
    used = listing(f"{g} = {label(s)}" for g, s in zip(found.labels, scores, strict=True))
    return Test(
        method="Chi-square test for trend in proportions",
        estimate=slope / unit,
        effect_measure=TREND_IN_PROPORTIONS,
        groups=found.frame(score=scores),
        **chi_square(slope**2 * spread / (pooled * (1 - pooled)), 1),
        **found.counts.about([f"Scores: {used}"], subject=found.subject, kind="trend"),
    )


def mcnemar_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    correct: bool = True,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Compare paired categories. Agrees with R's `mcnemar.test`.

    Give ("~ before + after", data), two arrays, or a square table of pairs. More than two
    categories give Bowker's test of symmetry. There, two categories that no pair moves between
    are left out with their degree of freedom, where R gives no p-value.

    >>> round(farr.mcnemar_test([[30, 17], [7, 46]]).p_value, 4)
    0.0662

    :section: Compare counts and survival (6)
    :title: McNemar's test
    :sides: Second of the pair ~ First of the pair
    :purpose: McNemar's test of paired outcomes.
    :command: farr mcnemar-test "I(sbp > 140) ~ I(sbp_before > 140)" example:cohort
    :counts: pairs
    :without: plot
    """
    x, y = inputs(x, y, formula, data)
    check_choice("correct", correct, (True, False))
    counts = square(counted(x, y, subset=subset, weights=weights))
    upper = np.triu_indices(len(counts.table), 1)
    one_way, other_way = counts.table[upper], counts.table.T[upper]
    if not (moved := one_way + other_way > 0).any():
        raise FarrError("The two values agree in every pair, so there is no change to test.")
    gaps, discordant = np.abs(one_way - other_way)[moved], (one_way + other_way)[moved]
    correction = float(correct and len(moved) == 1 and gaps[0] > 0)
    notes, fact = [], f"Discordant pairs: {discordant.sum():.0f}"
    if not moved.all():
        unused = count(len(moved) - len(gaps), "degree")
        notes = [Note(f"No pair moves between some categories, which takes {unused} of freedom.")]
    if len(moved) == 1:
        rows, columns = (
            [(f"{name} = " if counts.labelled else "") + level for level in levels]
            for name, levels in zip(counts.names, counts.levels, strict=True)
        )
        fact += (
            f" ({one_way[0]:.0f} with {rows[0]} and {columns[1]};"
            f" {other_way[0]:.0f} with {rows[1]} and {columns[0]})"
        )
        remedy = Message(
            "Use ", Function("binom_test", (float(one_way[0]), float(discordant[0]))), "."
        )
        notes = small_expected(np.repeat(discordant / 2, 2), remedy)
    method = "McNemar's test" if len(moved) == 1 else "McNemar-Bowker test of symmetry"
    paired = replace(counts, facts=[line.replace("Rows:", "Pairs:", 1) for line in counts.facts])
    return Test(
        method=corrected(method, correction),
        groups=_shown(counts),
        **chi_square(((gaps - correction) ** 2 / discordant).sum(), len(gaps)),
        **paired.about([fact], notes, listing(counts.names) if counts.labelled else "", "symmetry"),
    )


def mantel_haenszel_test(
    x: Any = None,
    y: Any = None,
    z: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    strata: PerRow = None,
    correct: bool = True,
    exact: bool = False,
    alternative: str = "two_sided",
    level: float | None = None,
    conf_level: float | None = None,
    event: object = None,
    reference: object = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Test:
    """Test for association within strata. Agrees with R's `mantelhaen.test`.

    Give ("outcome ~ exposure | strata", data), three arrays (exposure, outcome, strata), or a table
    of rows by columns by strata. The strata can be given as `strata` instead. For 2 x 2 tables it
    gives the common odds ratio of the event, in the second row against the first, or against
    `reference`. With `exact`, the test, estimate and interval are conditional on each stratum's
    margins. Larger tables get the generalised test.

    >>> table = [[[10, 6], [5, 9]], [[4, 3], [11, 12]]]
    >>> round(farr.mantel_haenszel_test(table).estimate, 4)
    3.8723

    :section: Compare counts and survival (7)
    :title: Mantel-Haenszel test
    :sides: Outcome ~ Exposure
    :purpose: Test an association within strata.
    :command: farr mantel-haenszel-test "died ~ treatment | sex" example:cohort
    :counts: strata
    :param exact: The exact conditional test, for 2 x 2 tables.
    :param strata: In place of | in the formula.
    """
    x, y = inputs(x, y, formula, data)
    side = read_alternative(alternative)
    check_choice("correct", correct, (True, False))
    check_choice("exact", exact, (True, False))
    level = read_level(level, conf_level)
    x, after_bar = split_strata(x) if isinstance(x, str) else (x, None)
    strata, *again = [given for given in (after_bar, z, strata) if given is not None] or [None]
    if again:
        raise FarrError("The strata are given twice. Give them after |, as z, or as strata.")
    counts = two_way(in_strata(counted(x, y, subset=subset, weights=weights, strata=strata)))
    rows, columns, layers = counts.table.shape
    facts = [f"Strata: {layers} (the table shows their sum)"]
    if rows > 2 or columns > 2:
        if exact or side != "two_sided" or event is not None or reference is not None:
            raise FarrError(
                "exact, alternative, event and reference are for 2 x 2 tables, "
                f"not {rows} x {columns}. Leave them out, or choose two levels of each variable."
            )
        return Test(
            method="Cochran-Mantel-Haenszel test",
            groups=_shown(counts),
            **chi_square(association(counts.table, False)[0], (rows - 1) * (columns - 1)),
            **counts.about(facts),
        )
    counts = event_last(counts, event, reference)
    statistic, correction, excess = association(counts.table, correct)
    shared: dict[str, Any] = {
        "effect_measure": COMMON_ODDS_RATIO,
        "sides": counts.levels[0][::-1],
        "null_value": 1.0,
        "conf_level": level,
        "groups": counts.frame(),
    }
    if exact:
        tables = Stratified(counts.table)
        facts.append("Estimate: conditional maximum likelihood, with the exact interval")
        return Test(
            method="Exact Mantel-Haenszel test",
            p_value=tables.p_value(1.0, side),
            estimate=tables.estimate(),
            conf_int=tables.conf_int(level, side),
            alternative=side,
            **shared,
            **counts.about(facts),
        )
    ratio, error = common_odds_ratio(counts.table)
    no_interval = Note(
        Message(
            f"Zero cells make the common odds ratio {ratio:g}, so it has no interval. ",
            Option("exact", True),
            " gives one.",
        )
    )
    return Test(
        method=corrected("Mantel-Haenszel test", correction),
        estimate=ratio,
        conf_int=interval(
            lambda tail: ratio * math.exp(error * special.ndtri(tail)),
            lambda tail: ratio / math.exp(error * special.ndtri(tail)),
            level,
            side,
            (0.0, math.inf),
        ),
        **shared,
        **chi_square(statistic, 1, side, excess),
        **counts.about(
            [*facts, "Interval: Robins-Breslow-Greenland"],
            [no_interval] if math.isnan(error) else [],
        ),
    )
