"""Cohen's and Fleiss's kappa, with or without weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from farr.core.errors import FarrError, Note, announce, check_choice, listing
from farr.data.columns import Array, Factor, Floats
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.formula.expressions import Lookup
from farr.formula.frame import weights_of
from farr.formula.variables import Variable
from farr.hypothesis.agreement.categories import require_one_coding, shared_categories
from farr.hypothesis.inputs.complete_cases import Selection, inputs
from farr.hypothesis.inputs.count_tables import Counts, counted, tabulate
from farr.hypothesis.inputs.repeated import side_by_side
from farr.hypothesis.result import Test, Topic, read_level
from farr.inference.measures import Measure
from farr.inference.wald import critical_value, two_sided_p

Weighting: TypeAlias = Literal["none", "linear", "quadratic"]
KAPPA = Measure("kappa", "kappas", "agreement")
MOST_PRINTED = 12  # categories
ROUNDING = 1e-12  # a standard deviation of weights that is this small is 0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Kappa(Test):
    """A `Test`, with the shares of agreement behind it. Those are weighted if kappa is."""

    std_error: float
    observed: float
    expected: float  # by chance
    n: int  # subjects
    weighting: Weighting
    categories: Sequence[str]
    table: Floats  # the first rater by the second or, with more, every pair of raters both ways


class _Ratings(NamedTuple):
    """Each combination of ratings, and how many subjects had it."""

    names: Sequence[str]
    levels: Sequence[Sequence[str]]
    codes: Sequence[Array]  # for each rater, positions in that rater's levels
    sizes: Floats
    source: Counts
    is_declared: bool


def kappa(
    x: Any = None,
    y: Any = None,
    *more: Any,
    formula: str | None = None,
    data: Data | None = None,
    weighting: Literal["none", "linear", "quadratic"] = "none",
    order: Sequence[Any] | None = None,
    level: float | None = None,
    conf_level: float | None = None,
    subset: PerRow = None,
    weights: PerRow = None,
) -> Kappa:
    """Agreement on categories beyond chance: Cohen's kappa for two raters, and Fleiss's for more.

    Give ("~ a + b", data), an array for each rater, or a square table of two raters' counts.
    `weighting` gives partial credit to near misses on an ordered scale. Text has no order until
    `order` gives it one. The test of no agreement is that of irr's `kappa2` and `kappam.fleiss`.
    The interval comes from the variance at the estimate, not from the test's.

    >>> result = farr.kappa([[20, 5], [10, 15]])
    >>> result
    Cohen's kappa: a 2 x 2 table
    ...
    Kappa: 0.4
    95% confidence interval: 0.1510923 to 0.6489077
    ...

    :section: Diagnosis, prediction and agreement (20)
    :purpose: Agreement between raters on categories.
    :command: farr kappa "~ I(sbp_before > 140) + I(sbp > 140)" example:cohort
    :sides: ~ Raters
    :counts: pairs
    :param weighting: Partial credit for near misses, on an ordered scale.
    """
    x, y = inputs(x, y, formula, data)
    check_choice("weighting", weighting, get_args(Weighting))
    level = read_level(level, conf_level)
    ratings = _read([x, y, *more], subset, weights)
    names, sizes, source = ratings.names, ratings.sizes, ratings.source
    is_weighted = weighting != "none"
    categories, notes = shared_categories(ratings.levels, order, is_weighted, ratings.is_declared)
    place, k, n = {name: i for i, name in enumerate(categories)}, len(categories), sizes.sum()
    codes = [
        np.array([place[name] for name in own]).take(rated)
        for own, rated in zip(ratings.levels, ratings.codes, strict=True)
    ]
    margins = np.array([np.bincount(rated, sizes, k) for rated in codes], np.float64)
    if np.count_nonzero(margins.sum(axis=0)) < 2:
        raise FarrError(
            "Kappa needs ratings in at least two categories, or chance alone would agree fully. "
            "Check the columns and any subset."
        )
    is_cohen = len(codes) == 2
    used = [[categories[i] for i in np.flatnonzero(margin)] for margin in margins]
    if is_cohen and len(used[0]) == len(used[1]) == 2 and used[0] != used[1]:
        text = f"{names[0]} has {listing(used[0])}, but {names[1]} has {listing(used[1])}."
        notes.append(Note(f"{text} If these are the same two categories, code them alike."))
    shares = margins / n if is_cohen else np.tile(margins.mean(axis=0) / n, (2, 1))
    figures = _disagreement(codes, sizes, shares, _penalties(k, weighting))
    statistic = figures.estimate / figures.null_error if figures.null_error else math.nan
    margin = critical_value(level, np.inf) * figures.error
    bounds = max(-1.0, figures.estimate - margin), min(1.0, figures.estimate + margin)
    if not (figures.error and figures.null_error):
        bounds = math.nan, math.nan
        cause = "the ratings are too uniform" if figures.observed else "no ratings differ"
        notes.append(Note(f"Kappa has no standard error or interval, as {cause}."))
    shown = replace(source, table=figures.table, levels=[categories] * 2)
    if not is_cohen:
        shown = replace(shown, table=margins, names=["rater", "rating"], levels=[names, categories])
    elif source.row_counts is None and ratings.levels != source.levels:
        shown = source
    shares_line = f"{1 - figures.observed:.2%} observed, {1 - figures.expected:.2%} by chance"
    facts = [f"Agreement: {shares_line}"]
    if is_weighted:
        facts = [f"Weighted agreement: {shares_line}", f"Order: {' < '.join(categories)}"]
    return Kappa(
        method=("Cohen's kappa" if is_cohen else "Fleiss's kappa")
        + (f" with {weighting} weights" if is_weighted else ""),
        subject=listing(names) if source.labelled else source.subject,
        estimate=figures.estimate,
        effect_measure=KAPPA,
        std_error=figures.error or math.nan,
        conf_int=bounds,
        conf_level=level,
        statistic=statistic,
        statistic_name="z",
        p_value=float(two_sided_p(statistic, np.inf)),
        null_value=0.0,
        groups=shown.frame() if k <= MOST_PRINTED else None,
        rows=source.row_counts,
        facts=[*facts, *source.facts],
        notes=announce([*source.notes, *notes]),
        topic=Topic(vocabulary=source.vocabulary, groups=names if source.labelled else ()),
        observed=1 - figures.observed,
        expected=1 - figures.expected,
        n=round(n),
        weighting=weighting,
        categories=categories,
        table=figures.table if is_cohen else figures.table + figures.table.T,
    )


def _read(given: Sequence[Any], subset: PerRow, weights: PerRow) -> _Ratings:
    if isinstance(given[0], str) or given[1] is not None:
        selection = side_by_side(given, True, subset=subset, weights=weights)
        levels: list[Sequence[str]] = [variable.suffixes for variable in selection.variables]
        require_one_coding(selection.names, levels)
        is_declared = all(_is_declared(variable, selection) for variable in selection.variables)
        counts = tabulate(replace(selection, variables=selection.variables[:2]), keep_empty=True)
        if levels[2:]:
            sizes = selection.rows.collect(weights_of)
            return _Ratings(
                selection.names, levels, selection.columns(), sizes, counts, is_declared
            )
    else:
        counts = counted(given[0], subset=subset, weights=weights)
        levels, is_declared = list(counts.levels), False
        by_position = len(levels) == 2 and set(levels[0]).isdisjoint(levels[1])
        if len(levels) != 2 or (by_position and len(levels[0]) != len(levels[1])):
            raise FarrError(
                "A table of two raters' counts is square. With a row for each subject, give "
                '"~ a + b" and the data.'
            )
        if by_position and counts.row_counts is None:
            levels = [[str(i + 1) for i in range(len(counts.table))]] * 2
        require_one_coding(counts.names, levels)
        if not counts.table.any():
            raise FarrError("The table has no counts.")
    cells = np.nonzero(counts.table)
    return _Ratings(counts.names, levels, cells, counts.table[cells], counts, is_declared)


def _is_declared(variable: Variable, selection: Selection) -> bool:
    """As a stored factor is, unless it says that its levels have no order."""
    example = variable.evaluate(selection.rows.table.no_rows)
    if not (isinstance(variable.expression, Lookup) and isinstance(example, Factor)):
        return False
    return example.kind == "factor" and not (example.origin and example.origin.ordered is False)


def _penalties(k: int, weighting: Weighting) -> Floats:
    """1 minus the weights: 0 for the same category, and 1 for those furthest apart."""
    gaps = np.abs(np.subtract.outer(np.arange(k), np.arange(k))) / (k - 1)
    return np.asarray({"none": np.sign(gaps), "linear": gaps, "quadratic": gaps**2}[weighting])


class _Disagreement(NamedTuple):
    estimate: float
    error: float
    null_error: float
    observed: float  # disagreement
    expected: float
    table: Floats


def _disagreement(
    codes: Sequence[Array], sizes: Floats, shares: Floats, penalties: Floats
) -> _Disagreement:
    """Kappa is 1 minus the ratio of observed to expected disagreement, over pairs of raters.

    `shares` are the chances of each category for the first and second of a pair. The variance is
    the delta method's, which for two raters is that of Fleiss, Cohen and Everitt (1969).
    """
    k, n, pairs = len(penalties), sizes.sum(), list(combinations(codes, 2))
    of_first, of_second = penalties @ shares[1], penalties @ shares[0]
    expected = float(shares[0] @ of_first)
    table = sum(np.bincount(a * k + b, sizes, k * k) for a, b in pairs) + np.zeros(k * k)
    observed = float(table @ penalties.ravel() / table.sum())
    ratio, by_chance = observed / expected, np.add.outer(of_first, of_second)
    # What each pair of ratings adds to the ratio's error; the mean over subjects is 0.
    influence = (penalties - ratio * by_chance + observed).ravel()
    of_subjects = sum(influence.take(a * k + b) for a, b in pairs) / len(pairs)
    sd = math.sqrt(sizes @ np.square(of_subjects) / n)
    null_sd = math.sqrt(shares[0] @ (penalties - by_chance + expected) ** 2 @ shares[1])
    errors = (
        (spread > ROUNDING) * spread / expected / math.sqrt(n)
        for spread in (sd, null_sd / math.sqrt(len(pairs)))
    )
    return _Disagreement(
        1 - ratio, next(errors), next(errors), observed, expected, table.reshape(k, k)
    )
