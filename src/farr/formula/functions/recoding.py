"""Functions that prepare variables: rules, scores, ages and codes. `in_r` defines each in R."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from farr.core.errors import FarrError, listing
from farr.data.columns import MISSING, Array, Column, Factor, Floats, is_missing, logical
from farr.formula.functions.operators import BINARY, truth
from farr.formula.values import (
    NA,
    THIS_VARIABLE,
    as_factor,
    flag,
    is_dates,
    is_text,
    labels,
    relabel,
    vector,
    whole,
)

_LARGEST_DAY = 3e6  # about the year 10,000


def _is_na(value: Column) -> bool:
    """The constant NA, which can stand among values of any type."""
    return isinstance(value, Factor) and value.kind == "logical" and value.codes.tolist() == [-1]


def _are_categories(values: Sequence[Column]) -> bool:
    """Dates in quotes count as numbers when they stand beside a column of dates."""
    texts = [value for value in values if is_text(value)]
    if len(texts) == sum(not _is_na(value) for value in values):
        return bool(texts)
    if not all(map(is_dates, texts)):
        raise FarrError("The values mix text with numbers. Put all of them in quotes, or none.")
    return False


def _first_true(conditions: Sequence[Array], values: Sequence[Column]) -> Column:
    """Each row's value for the first condition that holds. Levels are in the order given."""
    if not _are_categories(values):
        numbers = np.select(conditions, [vector(value) for value in values], np.nan)
        is_logical = all(isinstance(value, Factor) for value in values)
        return truth(numbers) if is_logical else numbers
    factors = [as_factor(value) for value in values]
    levels = tuple(dict.fromkeys(v for f in factors if is_text(f) for v in f.levels))
    codes = [relabel(factor, factor.levels, levels).codes for factor in factors]
    return Factor(np.select(conditions, codes, MISSING), levels)


def case_when(
    *rules: Column, _default: Column | None = None, _missing: Column | None = None
) -> Column:
    """`rules` are conditions and values in turn.

    dplyr gives the default to a row whose conditions are missing, which puts people who were not
    measured in the last category. Here `.missing` must say what such rows get.
    """
    if any(not isinstance(c, Factor) or is_text(c) for c in rules[::2]):
        raise FarrError("Before each ~ goes a condition, such as age < 65.")
    codes, values = [truth(c).codes for c in rules[::2]], list(rules[1::2])
    holds = [code == 1 for code in codes]
    undecided = reduce(np.logical_or, (code == MISSING for code in codes))
    undecided = undecided & ~reduce(np.logical_or, holds)
    if _default is not None and _missing is None and (undecided & ~is_missing(_default)).any():
        raise FarrError(
            "In some rows no condition is true, but one is missing, so the default may be wrong. "
            "Add .missing = NA to leave those rows missing, or give .missing the value for them."
        )
    rest = [NA if value is None else value for value in (_default, _missing)]
    return _first_true([*holds, ~undecided, undecided], [*values, *rest])


def recode(
    x: Column, *rules: Column, _default: Column | None = None, _missing: Column | None = None
) -> Column:
    """`rules` are old and new values in turn. Other values stay, unless there is a default."""
    old, new = rules[::2], rules[1::2]
    matches = [truth(BINARY["%in%"](x, values)).codes == 1 for values in old]
    named = [text for values in old for text in dict.fromkeys(labels(values))]
    if len(set(named)) < len(named):
        raise FarrError("An old value has two rules. Give each value one.")
    given = [value for value in (*new, _missing) if value is not None and not _is_na(value)]
    keeps_others = _default is None and all(is_text(value) == is_text(x) for value in given)
    missing = is_missing(x)
    unmatched = ~(reduce(np.logical_or, matches) | missing)
    if _default is None and not keeps_others and unmatched.any():
        raise FarrError(
            THIS_VARIABLE,
            f" also has {listing(as_factor(x[unmatched]).present())}. Give each value a rule, "
            "or add .default = NA to make the others missing.",
        )
    others = x if keeps_others else NA if _default is None else _default
    values = [*new, others, NA if _missing is None else _missing]
    result = _first_true([*matches, ~missing, missing], values)
    if not (keeps_others and isinstance(x, Factor) and isinstance(result, Factor) and is_text(x)):
        return result
    # If some levels stay, the renamed ones take their old places among them.
    renamed = {text: v for o, v in zip(old, new, strict=True) for text in labels(o)}
    places = [] if set(x.levels) <= renamed.keys() else x.levels
    order = [
        *(name for v in places for name in (_levels(renamed[v]) if v in renamed else [v])),
        *(name for value in given for name in _levels(value)),
    ]
    return relabel(result, result.levels, tuple(dict.fromkeys(order)))


def _levels(value: Column) -> tuple[str, ...]:
    return as_factor(value).levels if is_text(value) else ()


def coalesce(x: Column, *others: Column) -> Column:
    values = [x, *others]
    return _first_true([~is_missing(value) for value in values], values)


def _answers(items: Sequence[Column], min_answered: Column | None) -> tuple[Floats, Array]:
    """The sum of the items answered, which is missing if they are too few, and their number."""
    size = len(items)
    least = size if min_answered is None else whole(min_answered, "min_answered", 1, size)
    total, answered = np.zeros(1), np.zeros(1, np.intp)
    for values in map(vector, items):
        present = ~np.isnan(values)
        total, answered = total + np.where(present, values, 0), answered + present
    return np.where(answered >= least, total, np.nan), answered


def row_sum(
    x: Column, *others: Column, min_answered: Column | None = None, prorate: Column | bool = True
) -> Floats:
    """With `prorate`, a missing item counts as the mean of the row's other items; without, as 0."""
    size = 1 + len(others)
    total, answered = _answers([x, *others], min_answered)
    if not flag(prorate, "prorate"):
        return total
    return np.where(answered == size, total, total * size / answered)


def row_mean(x: Column, *others: Column, min_answered: Column | None = None) -> Floats:
    total, answered = _answers([x, *others], min_answered)
    return np.asarray(total / answered)


def years_between(start: Column, end: Column) -> Floats:
    """Anniversaries passed, plus the share of the days from the last one to the next.

    In a common year, the anniversary of 29 February is 1 March.
    """
    first, last = np.broadcast_arrays(vector(start), vector(end))
    known = (np.abs(first) < _LARGEST_DAY) & (np.abs(last) < _LARGEST_DAY)
    first, last = np.where(known, first, 0), np.where(known, last, 0)
    month = np.floor(first).astype("datetime64[D]").astype("datetime64[M]")

    def month_start(years: Array) -> Array:
        return np.asarray((month + 12 * years).astype("datetime64[D]").astype(np.int64))

    into_month = first - month_start(np.zeros(1, np.int64))
    years = np.rint((last - first) / 365.2425).astype(np.int64)
    years -= month_start(years) + into_month > last
    before, after = month_start(years), month_start(years + 1)
    return np.where(known, years + (last - before - into_month) / (after - before), np.nan)


def _has_affix(test: Callable[[str, tuple[str, ...]], bool], x: Column, text: Column) -> Factor:
    if not (isinstance(x, Factor) and is_text(x)):
        raise FarrError(
            THIS_VARIABLE,
            " is not text. If its codes lost no zeros in being read as numbers, put factor() "
            "round it.",
        )
    wanted = tuple(affix for affix in labels(text) if affix)
    if not is_text(text) or len(wanted) < len(text):
        raise FarrError('Put each part of a code in quotes, as in c("I21", "I22").')
    return logical(x.lookup([test(v, wanted) for v in x.levels], False, bool), is_missing(x))


starts_with = partial(_has_affix, str.startswith)
ends_with = partial(_has_affix, str.endswith)
