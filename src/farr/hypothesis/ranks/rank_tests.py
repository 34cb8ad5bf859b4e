"""Tests on ranks: Wilcoxon's rank-sum and signed-rank tests, and the Kruskal-Wallis test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import FarrError, Note, announce, check_choice, count
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.data.table import SINGLE_PRECISION
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.complete_cases import Selection, inputs
from farr.hypothesis.inputs.samples import Samples, independent, is_pair, matched
from farr.hypothesis.measures import LOCATION_SHIFT, PSEUDOMEDIAN, PSEUDOMEDIAN_DIFFERENCE
from farr.hypothesis.ranks import null_distributions as rank_nulls
from farr.hypothesis.ranks.hodges_lehmann import PairSums, exact_depth, normal_depth
from farr.hypothesis.result import Test, interval, read_alternative, read_level
from farr.stats.frequencies import Frequencies, frequencies_on_grid
from farr.stats.quantiles import ordered_quantiles
from farr.stats.ranks import Ranking, rank

# The significant digits of a difference that storage and subtraction leave intact.
DOUBLE_DIGITS = 14
SINGLE_DIGITS = 6
SMALLEST, LARGEST = 1e-280, 1e300

# Counts by group, or each row's value and group.
_Values = Frequencies | tuple[Array, Array]


class _Wilcoxon(NamedTuple):
    """What the rank-sum and signed-rank tests have in common."""

    name: str
    statistic: float
    largest: int  # that the statistic could be
    sd: float
    sd_given_ties: Callable[[Array], float]
    small: bool
    obstacle: str  # to an exact p-value
    chances: Callable[[], Floats]
    pairs: Callable[[], PairSums]
    pairs_offset: float
    about: dict[str, Any]
    notes: list[Note]
    interval_notes: Sequence[Note] = ()


def _digits(selections: Sequence[Selection]) -> int:
    single = any(
        selection.rows.table.precision(column) == SINGLE_PRECISION
        for selection in selections
        for variable in selection.variables
        if variable.levels is None
        for column in variable.columns
    )
    return SINGLE_DIGITS if single else DOUBLE_DIGITS


def _magnitude(values: Array) -> float:
    largest = max(float(values.max()), -float(values.min()))
    if largest > LARGEST:
        raise FarrError("The values are too large to subtract. Express them in larger units.")
    return largest


def _decimal_difference(first: Floats, second: Floats, mu: float, digits: int) -> Floats:
    """first - second - mu as on paper, where 0.3 - 0.1 equals 0.2."""
    largest = max(_magnitude(first), _magnitude(second), abs(mu))
    result = first - second - mu
    if largest < SMALLEST:
        return result
    result = result.round(max(0, digits - 1 - math.floor(math.log10(largest))))
    # Rows of much smaller values are rounded on a finer scale.
    limit = largest / 10 ** (digits // 4)
    if abs(mu) < limit and (small := (abs(first) < limit) & (abs(second) < limit)).any():
        result[small] = _decimal_difference(first[small], second[small], mu, digits)
    return result


def _tie_sum(ties: Array) -> float:
    sizes = ties[ties > 1].astype(np.float64)
    return float((sizes**3 - sizes).sum())


def _signed_rank(shifted: Floats, mu: float, about: dict[str, Any], notes: list[Note]) -> _Wilcoxon:
    nonzero = shifted if shifted.all() else shifted.compress(shifted != 0)
    n, zeros = len(nonzero), len(shifted) - len(nonzero)
    if not n:
        raise FarrError(
            f"The data is constant: every difference from mu in {about['subject']} is zero, so "
            "there is nothing to rank. Check the columns."
        )
    ranking, positive = rank(np.abs(nonzero)), nonzero > 0
    above = np.count_nonzero(positive)

    def sd(ties: Array) -> float:
        return math.sqrt(n * (n + 1) * (2 * n + 1) / 24 - _tie_sum(ties) / 48)

    signs = f"Differences from mu: {above} positive, {n - above} negative"
    if zeros:
        signs += f", {zeros} zero and so not ranked"
    left_out = f"As in R, the estimate and its interval leave out {count(zeros, 'zero')}."
    return _Wilcoxon(
        name="signed-rank",
        statistic=float((ranking.centred() * positive).sum() + above * (n + 1) / 2),
        largest=n * (n + 1) // 2,
        sd=sd(ranking.counts),
        sd_given_ties=sd,
        small=n < rank_nulls.EXACT_BELOW,
        obstacle=" and ".join((["ties"] if ranking.tied else []) + (["zeros"] if zeros else [])),
        chances=partial(rank_nulls.signed_rank_pmf, n),
        pairs=partial(PairSums.walsh_averages, nonzero),
        pairs_offset=mu,
        about={**about, "statistic_name": "V", "facts": [*about["facts"], signs]},
        notes=notes,
        interval_notes=[Note(left_out, warns=False)] if zeros else [],
    )


def _of_pairs(x: Any, y: Any, mu: float, subset: PerRow, reference: object) -> _Wilcoxon:
    selection = matched(x, y, subset, reference)
    first, second = (column.astype(np.float64, copy=False) for column in selection.columns())
    about = {
        "subject": " and ".join(selection.names),
        "rows": selection.rows.row_counts,
        "topic": selection.as_pair("ranks"),
        "facts": selection.facts("Pairs"),
        "effect_measure": PSEUDOMEDIAN_DIFFERENCE,
        "sides": selection.names,
    }
    shifted = _decimal_difference(first, second, mu, _digits([selection]))
    return _signed_rank(shifted, mu, about, selection.notes())


def _about(samples: Samples, kept: Array) -> dict[str, Any]:
    return {
        "subject": samples.subject,
        "rows": samples.row_counts,
        "facts": samples.facts(),
        "topic": samples.topic("ranks", kept),
    }


def _grouped(samples: Samples, may_count: bool = True) -> tuple[_Values, Array]:
    """The values, and the size of each group."""
    groups = len(samples.labels)
    if not (counted := may_count and samples.frequencies()):
        values, codes = samples.stacked()
        if not (counted := may_count and groups > 1 and frequencies_on_grid(values, codes, groups)):
            return (values, codes), np.bincount(codes, minlength=groups)
    return counted, counted.counts.sum(axis=1)


def _rank_groups(
    samples: Samples, given: _Values, sizes: Array, kept: Array
) -> tuple[Ranking, Floats, pl.DataFrame]:
    """The ranking, and for the groups that are `kept`, their sums of centred ranks and a table."""
    if isinstance(given, Frequencies):
        ranking = _from_counts(given.values, given.counts.sum(axis=0))
        sums = given.counts[kept] @ ranking.centred_by_value()
    else:
        ranking = rank(given[0])
        sums = np.bincount(given[1], ranking.centred())[kept].astype(np.float64)
    if ranking.constant:
        raise FarrError(
            f"The data is constant in {samples.subject}, so it has no order. Check the column."
        )
    mean_ranks = sums / sizes[kept] + (ranking.size + 1) / 2
    labels = [samples.labels[i] for i in kept.tolist()]
    figures = {"n": sizes[kept], "median": _medians(given, kept), "mean_rank": mean_ranks}
    return ranking, sums, pl.DataFrame({"group": labels, **figures})


def _medians(given: _Values, kept: Array) -> Floats:
    if isinstance(given, Frequencies):
        totals = given.counts[kept].cumsum(axis=1)
        return np.array([ordered_quantiles(given.values, 0.5, each) for each in totals])
    rows = pl.DataFrame({"value": given[0], "group": given[1]}).cast({"value": pl.Float64})
    by_group = dict(rows.group_by("group").median().rows())
    return np.array([by_group[group] for group in kept.tolist()])


def _from_counts(values: Floats, counts: Array) -> Ranking:
    return Ranking(np.empty(0, np.intp), counts, values)


def _of_groups(x: Any, y: Any, mu: float, subset: PerRow, reference: object) -> _Wilcoxon:
    samples = independent(x, y, subset=subset)
    given, sizes = _grouped(samples, may_count=not mu)
    kept = samples.ordered(samples.present(sizes, 1, 2, "kruskal_test"), reference)
    about, notes = _about(samples, kept), samples.notes(sizes)
    shifted = given
    if mu:
        values, codes = given
        shift, digits = np.where(codes == kept[0], mu, 0.0), _digits(samples.selections)
        shifted = _decimal_difference(values.astype(float), shift, 0, digits), codes
    if len(kept) == 1:
        about["effect_measure"] = PSEUDOMEDIAN
        return _signed_rank(shifted[0].astype(float), mu, about, notes)
    ranking, sums, groups = _rank_groups(samples, shifted, sizes, kept)
    if mu:  # the ranks are of shifted values
        groups = groups.with_columns(median=_medians(given, kept))
    m, n = sizes[kept].tolist()
    per_square = m * n / ((m + n) * (m + n - 1))

    def pairs() -> PairSums:
        values, codes = given
        _magnitude(values)
        if isinstance(given, Frequencies):
            first, other = given.counts[kept]
            negated = _from_counts(-values[::-1], other[::-1])
            return PairSums.differences(_from_counts(values, first), negated)
        first, second = (values[codes == group].astype(np.float64) for group in kept)
        return PairSums.differences(rank(first), rank(-second))

    about |= {"statistic_name": "W", "effect_measure": LOCATION_SHIFT, "groups": groups}
    return _Wilcoxon(
        name="rank-sum",
        statistic=float(sums[0] + m * n / 2),
        largest=m * n,
        sd=math.sqrt(per_square * ranking.squares),
        sd_given_ties=lambda t: math.sqrt(per_square * ((m + n) ** 3 - m - n - _tie_sum(t)) / 12),
        small=max(m, n) < rank_nulls.EXACT_BELOW,
        obstacle="ties" if ranking.tied else "",
        chances=partial(rank_nulls.rank_sum_pmf, m, n),
        pairs=pairs,
        pairs_offset=0.0,
        about={**about, "sides": groups["group"].to_list()},
        notes=notes,
    )


def _with_interval(
    test: Test, ranked: _Wilcoxon, chances: Floats | None, correction: float, level: float
) -> tuple[Test, list[Note]]:
    """The bounds are the shifts at which the test would just reject."""
    pairs, notes = ranked.pairs(), list(ranked.interval_notes)
    tails = 2 if test.alternative == "two_sided" else 1
    asked = (1 - level) / tails
    if chances is None:
        depth, tail = normal_depth(pairs.size, ranked.sd_given_ties(pairs.ties), correction, asked)
    else:
        depth, tail = exact_depth(chances, asked)
    bounds = interval(
        lambda _: ranked.pairs_offset + pairs.smallest(depth),
        lambda _: ranked.pairs_offset + pairs.smallest(pairs.size + 1 - depth),
        level,
        test.alternative,
    )
    if tail > asked:
        level = 1 - tails * tail
        notes.append(Note(f"With so few values, the confidence level can reach only {level:.1%}."))
    estimate = ranked.pairs_offset + pairs.median()
    facts = [*test.facts, "Estimate and interval: Hodges-Lehmann"]
    return replace(test, estimate=estimate, conf_int=bounds, conf_level=level, facts=facts), notes


def wilcoxon_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    reference: object = None,
    paired: bool = False,
    mu: float = 0.0,
    exact: bool | None = None,
    correct: bool = True,
    conf_int: bool = False,
    level: float | None = None,
    conf_level: float | None = None,
    alternative: str = "two_sided",
    subset: PerRow = None,
) -> Test:
    """Wilcoxon's rank-sum (Mann-Whitney) and signed-rank tests. Agrees with R 4.5's `wilcox.test`.

    Give ("outcome ~ group", data), ("outcome ~ 1", data), or one or two arrays. With `paired`,
    give ("~ after + before", data) or two arrays; "outcome ~ occasion | subject" pairs data with
    a row for each measurement. The p-value is exact for fewer than 50 values
    in each group, without ties or zeros. Differences that are equal in decimal are ties, which
    in R they may not be. `conf_int` adds the Hodges-Lehmann estimate and its interval. The shift is
    the first group minus the second, or the other group minus the `reference`.

    >>> result = farr.wilcoxon_test([1.1, 2.0, 4.0], [3.0, 5.5, 6.1, 7.2])
    >>> result.statistic, round(result.p_value, 4)
    (1.0, 0.1143)

    :section: Compare measurements (3)
    :title: Wilcoxon or Mann-Whitney test
    :sides: Measurement ~ Groups, or else two paired measurements
    :purpose: Rank-sum and signed-rank tests.
    :command: farr wilcoxon-test "crp ~ sex" example:cohort
    :param reference: The group to subtract. Default: the second.
    :param conf_int: Estimate the shift.
    """
    x, y = inputs(x, y, formula, data)
    side = read_alternative(alternative)
    for name, option in (("paired", paired), ("correct", correct), ("conf_int", conf_int)):
        check_choice(name, option, (True, False))
    level = read_level(level, conf_level)
    if not isinstance(mu, int | float | np.integer | np.floating) or not abs(float(mu)) <= LARGEST:
        raise FarrError(f"mu must be a number, not {mu!r}.")
    ranked = (_of_pairs if paired or is_pair(x) else _of_groups)(x, y, float(mu), subset, reference)
    is_exact, notes = rank_nulls.choose_exact(exact, ranked.small, ranked.obstacle)
    chances, correction = ranked.chances() if is_exact else None, 0.5 * correct
    if chances is None:
        excess = ranked.statistic - ranked.largest / 2
        p_value = rank_nulls.normal_p(excess, ranked.sd, correction, side)
        method = f"Wilcoxon {ranked.name} test" + (" with continuity correction" if correct else "")
    else:
        p_value = rank_nulls.exact_p(chances, ranked.statistic, side)
        method = f"Wilcoxon {ranked.name} exact test"
    test = Test(
        method=method,
        statistic=ranked.statistic,
        p_value=p_value,
        null_value=float(mu),
        alternative=side,
        **ranked.about,
    )
    if conf_int:
        test, interval_notes = _with_interval(test, ranked, chances, correction, level)
        notes += interval_notes
    return replace(test, notes=announce([*ranked.notes, *notes]))


def kruskal_test(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    subset: PerRow = None,
) -> Test:
    """Compare several groups by their ranks. Agrees with R's `kruskal.test`.

    Give ("outcome ~ group", data), (values, groups), an array for each group, or a list of them.
    `dunn_test` says which groups differ.

    >>> farr.kruskal_test("crp ~ smoking", "example:cohort").df
    2.0

    :section: Compare measurements (4)
    :title: Kruskal-Wallis test
    :sides: Measurement ~ Groups
    :purpose: Compare several groups by ranks.
    :command: farr kruskal-test "crp ~ smoking" example:cohort
    :without: plot
    """
    x, y = inputs(x, y, formula, data)
    return kruskal_wallis(independent(x, y, *more, subset=subset, several=True))[0]


def kruskal_wallis(samples: Samples) -> tuple[Test, float]:
    """The test, and the variance of the ranks."""
    given, sizes = _grouped(samples)
    kept = samples.present(sizes, 2, None)
    ranking, sums, groups = _rank_groups(samples, given, sizes, kept)
    variance = ranking.squares / (ranking.size - 1)
    statistic = float((sums**2 / sizes[kept]).sum() / variance)
    test = Test(
        method="Kruskal-Wallis rank-sum test",
        statistic=statistic,
        statistic_name="chi-squared",
        df=len(kept) - 1.0,
        p_value=float(special.chdtrc(len(kept) - 1, statistic)),
        groups=groups,
        notes=announce(samples.notes(sizes)),
        **_about(samples, kept),
    )
    return test, variance
