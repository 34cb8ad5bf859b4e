"""The figures of a Table 1: summaries by group, how far the groups differ, and tests of that."""

import math
from collections.abc import Collection
from itertools import combinations

import numpy as np

from farr.core.errors import FarrError, Note
from farr.data.columns import Floats
from farr.data.identifiers import has_id_name, is_text_identifier
from farr.data.sources import Source
from farr.data.study_design import ANY_DESIGN
from farr.descriptive.column_summary import GroupedValues, looks_coded, summarise
from farr.descriptive.description import VariableSummary
from farr.formula.binding import PerRow
from farr.formula.parser import parse_expression
from farr.formula.syntax import quoted
from farr.formula.values import labels
from farr.hypothesis.design_based import equal_means_test, rao_scott
from farr.hypothesis.inputs.complete_cases import select
from farr.hypothesis.result import Test
from farr.models.frames.model_frame import IDENTIFIER_LEVELS
from farr.stats.codes import MAX_CODES, MAX_CODES_WITH_HINT

MOST_CATEGORIES = 250
_SKEW = 0.2  # how many SDs the mean is from the median
_NORMAL_IQR = 1.349  # the interquartile range of the standard normal distribution


def characterise(
    column: GroupedValues, *, numbers: Collection[str], codes: Collection[str]
) -> tuple[VariableSummary, list[Note]]:
    """With every level, and the groups together too. Columns in `numbers` are never codes."""
    pooled = column.pooled()
    whole, notes = summarise(pooled, MOST_CATEGORIES)
    if whole.kind == "number" and column.name not in numbers and whole.counts.any():
        is_labelled = column.name in codes
        if is_labelled or looks_coded(whole, pooled) or _is_flag(whole):
            values = pooled.parts[0].few_values(MAX_CODES_WITH_HINT if is_labelled else MAX_CODES)
            levels = [str(text) for text in labels(values)]
            if values is not None and (is_labelled or all(map(str.isdigit, levels))):
                whole = pooled.tallied(values, levels)
                return column.tallied(values, levels)._replace(overall=whole), notes
    by_group = summarise(column, MOST_CATEGORIES)[0] if column.parts[1:] else whole
    return by_group._replace(overall=whole), notes


def _is_flag(whole: VariableSummary) -> bool:
    return whole.figures is not None and {*whole.figures[0, [2, -1]].tolist()} <= {0, 1}


def is_identifier(whole: VariableSummary) -> bool:
    """Text with too many values to be groups, a row number, or a number named as an ID."""
    n = int(whole.counts.sum())
    if whole.figures is None:
        return whole.is_cut_short or is_text_identifier(whole.name, len(whole.levels), n)
    _, sd, low, *_, high = whole.figures[0].tolist()
    counts_up = high - low == n - 1 and math.isclose(sd, math.sqrt(n * (n + 1) / 12))
    return whole.kind == "number" and bool(
        has_id_name(whole.name) or (counts_up and n >= 2 * IDENTIFIER_LEVELS)
    )


def is_skewed(whole: VariableSummary) -> bool:
    """Whether the mean is well away from the median, by more than chance would put it."""
    if whole.figures is None or (n := int(whole.counts.sum())) < 3:
        return False
    mean, sd, _, q1, median, q3, _ = whole.figures[0].tolist()
    spread = min(sd, (q3 - q1) / _NORMAL_IQR or sd)  # a long tail inflates the SD
    return bool(abs(mean - median) > spread * max(_SKEW, 2 / math.sqrt(n)))


def standardised_difference(summary: VariableSummary) -> float:
    """The mean over all pairs of groups, as R's tableone has it."""
    if len(summary.counts) < 2 or not summary.counts.any(axis=1).all():
        return math.nan
    if summary.figures is None:
        pairs = combinations(summary.percents[:, 1:] / 100, 2)
        return float(np.mean([_between_shares(*pair) for pair in pairs]))
    first, second = (summary.figures[i] for i in np.triu_indices(len(summary.figures), 1))
    with np.errstate(all="ignore"):
        gaps = np.abs(first[:, 0] - second[:, 0])
        sizes = gaps / np.sqrt((first[:, 1] ** 2 + second[:, 1] ** 2) / 2)
    return float(np.where(gaps == 0, 0, sizes).mean())


def _between_shares(first: Floats, second: Floats) -> float:
    """Yang and Dalton's Mahalanobis distance between two sets of proportions."""
    gap = first - second
    if not gap.any():
        return 0.0
    spread = (np.diag(first + second) - np.outer(first, first) - np.outer(second, second)) / 2
    inverse = np.linalg.pinv(spread, rtol=math.sqrt(np.finfo(float).eps), hermitian=True)
    if not np.allclose(spread @ inverse @ gap, gap):  # the groups have no category in common
        return math.inf
    return math.sqrt(gap @ inverse @ gap)


def summary_test(summary: VariableSummary) -> Test:
    """Welch's test of means; for counts Pearson's test, or Fisher's if they are small."""
    from farr.hypothesis.contingency.chi_square import chisq_test
    from farr.hypothesis.contingency.fisher import fisher_test
    from farr.hypothesis.contingency.pearson_statistic import LEAST_EXPECTED, expected_counts
    from farr.hypothesis.means import oneway_test, t_test

    filled = summary.counts.any(axis=1)
    table = summary.counts[filled]
    if summary.figures is not None:
        mean, sd = summary.figures[filled, :2].T.tolist()
        test = t_test if len(table) == 2 else oneway_test
        return test(mean=mean, sd=sd, n=table[:, 0].tolist())
    table = table[:, table.any(axis=0)]
    if min(table.shape) < 2:
        raise FarrError("A test needs two groups and two categories.")
    is_small = expected_counts(table).min() < LEAST_EXPECTED
    return fisher_test(table) if is_small else chisq_test(table)


def rank_test(summary: VariableSummary, by: str, source: Source, subset: PerRow) -> Test:
    from farr.hypothesis.ranks.rank_tests import kruskal_test, wilcoxon_test

    test = wilcoxon_test if np.count_nonzero(summary.counts) == 2 else kruskal_test
    return test(" ~ ".join(_terms([summary.name, by], source)), source, subset=subset)


def _terms(names: list[str], source: Source) -> list[str]:
    return [quoted(name) if name in source.names else f"I({name})" for name in names]


def survey_test(
    summary: VariableSummary, by: str, source: Source, subset: PerRow, of_ranks: bool
) -> Test:
    """The Rao-Scott test of categories, or Wald's test of means or of mean ranks."""
    nodes = list(map(parse_expression, _terms([summary.name, by], source)))
    is_category = summary.figures is None
    selection = select(nodes, [is_category, True], source, subset=subset, honours=ANY_DESIGN)
    return rao_scott(selection) if is_category else equal_means_test(selection, of_ranks)
