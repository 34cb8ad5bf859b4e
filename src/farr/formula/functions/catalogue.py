"""Every function that a formula may call. To add one, add an entry to a table below.

Keywords are R's, in snake case: `include.lowest` arrives as `include_lowest`.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Function, Message, Option
from farr.data.columns import (
    MISSING,
    Column,
    Factor,
    Floats,
    dictionary_order,
    is_missing,
    logical,
    text_factor,
)
from farr.data.value_labels import require_no_lost_codes, stored_codes
from farr.formula.functions import bases, categories, recoding
from farr.formula.functions.operators import MAX_SEQUENCE, steps, text_as_numbers, truth
from farr.formula.values import (
    flag,
    is_dates,
    is_text,
    labels,
    numbers,
    observed,
    relabel,
    scalar,
    vector,
    whole,
)
from farr.stats.quantiles import quantiles


def _identity(x: Column) -> Column:
    return x


def _numeric(x: Column) -> Floats:
    return vector(x)


def _as_date(x: Column) -> Floats:
    """Whole days since 1970: as in R, the time of day is dropped."""
    return np.floor(vector(x))


def _elementwise(operation: np.ufunc, x: Column) -> Floats:
    return np.asarray(operation(numbers(x)))


def _log(x: Column, base: Column | None = None) -> Floats:
    if base is None:
        return np.log(numbers(x))
    radix = scalar(base, "The base")
    if radix in (2, 10):
        return np.log2(numbers(x)) if radix == 2 else np.log10(numbers(x))
    return np.asarray(np.log(numbers(x)) / np.log(radix))


def _round(x: Column, digits: Column | int = 0) -> Floats:
    """The nearer of the two neighbouring decimals, or the even one when both are as near."""
    values, scale = numbers(x), 10.0 ** whole(digits, "digits", -15, 15)
    steps_down = np.floor(values * scale)
    down, up = steps_down / scale, np.ceil(values * scale) / scale
    below, above = values - down, up - values
    return np.where((below < above) | ((below == above) & (steps_down % 2 == 0)), down, up)


def _extreme(
    strict: np.ufunc, lenient: np.ufunc, x: Column, *others: Column, na_rm: Column | bool = False
) -> Floats:
    return np.asarray(
        reduce(lenient if flag(na_rm, "na.rm") else strict, map(vector, (x, *others)))
    )


def _ifelse(test: Column, yes: Column, no: Column) -> Column:
    codes = truth(test).codes
    if is_text(yes) or is_text(no):
        branches = [_text_branch(yes), _text_branch(no)]
        levels = dictionary_order({level for branch in branches for level in branch.levels})
        if_yes, if_no = (relabel(branch, branch.levels, levels).codes for branch in branches)
        chosen = np.where(codes == MISSING, MISSING, np.where(codes == 1, if_yes, if_no))
        return Factor(chosen, levels, "text")
    values = np.where(codes == MISSING, np.nan, np.where(codes == 1, vector(yes), vector(no)))
    both_logical = isinstance(yes, Factor) and isinstance(no, Factor)
    return truth(values) if both_logical else values


def _text_branch(value: Column) -> Factor:
    if isinstance(value, Factor) and is_text(value):
        return value
    if len(value) != 1:
        raise FarrError("ifelse cannot mix a column of numbers with text.")
    return text_factor(labels(value))


def _as_numeric(x: Column) -> Floats:
    """As in R: text is read as numbers, labels give their codes, and a factor its positions."""
    if isinstance(x, Factor) and x.value_labels:
        return stored_codes(x)
    if not isinstance(x, Factor) or x.kind == "logical" or is_dates(x):
        return numbers(x)
    if x.kind == "text":
        return text_as_numbers(x)
    require_no_lost_codes(x)
    return x.lookup(np.arange(1, len(x.levels) + 1), np.nan, np.float64)


def _as_integer(x: Column) -> Floats:
    return np.trunc(_as_numeric(x))


def _is_na(x: Column) -> Factor:
    return logical(is_missing(x))


def _combine(first: Column, *others: Column) -> Column:
    parts = (first, *others)
    if any(part is None or len(part) > MAX_SEQUENCE for part in parts):
        raise FarrError("c() joins single values, not columns.")
    if any(map(is_text, parts)):
        return text_factor([text for part in parts for text in labels(part)])
    values = np.concatenate([vector(part) for part in parts])
    return truth(values) if all(isinstance(part, Factor) for part in parts) else values


def _seq(from_: Column, to: Column, by: Column | None = None, length_out: Any = None) -> Floats:
    first, last = scalar(from_, "from"), scalar(to, "to")
    if length_out is not None:
        return np.linspace(first, last, whole(length_out, "length.out", 1, MAX_SEQUENCE))
    return steps(first, last, scalar(by, "by") if by is not None else np.sign(last - first) or 1)


def _summary(statistic: Callable[[Floats], Any], x: Column, *, na_rm: Any = None) -> Floats:
    return np.array([statistic(observed(x))])


def _overall(
    statistic: Callable[[Floats], Any], x: Column, *more: Column, na_rm: Any = None
) -> Floats:
    return np.array([statistic(np.concatenate([observed(part) for part in (x, *more)]))])


def _quantile(x: Column, probs: Column | None = None, na_rm: Any = None) -> Floats:
    shares = np.linspace(0, 1, 5) if probs is None else vector(probs)
    if len(shares) > MAX_SEQUENCE or not ((shares >= 0) & (shares <= 1)).all():
        raise FarrError("The probabilities must lie between 0 and 1: write 0.25 for 25%.")
    return quantiles(observed(x), shares)


def _variance(values: Floats) -> float:
    return float(values.var(ddof=1)) if len(values) > 1 else np.nan


def _interquartile_range(values: Floats) -> float:
    return float(np.ptp(quantiles(values, [0.25, 0.75])))


# Each row's result depends on that row alone.
ROWWISE: dict[str, Callable[..., Column]] = {
    "I": _identity,
    "offset": _numeric,
    "log": _log,
    "log2": partial(_elementwise, np.log2),
    "log10": partial(_elementwise, np.log10),
    "log1p": partial(_elementwise, np.log1p),
    "exp": partial(_elementwise, np.exp),
    "sqrt": partial(_elementwise, np.sqrt),
    "abs": partial(_elementwise, np.abs),
    "sin": partial(_elementwise, np.sin),
    "cos": partial(_elementwise, np.cos),
    "floor": partial(_elementwise, np.floor),
    "ceiling": partial(_elementwise, np.ceil),
    "round": _round,
    "pmin": partial(_extreme, np.minimum, np.fmin),
    "pmax": partial(_extreme, np.maximum, np.fmax),
    "ifelse": _ifelse,
    "is.na": _is_na,
    "as.numeric": _as_numeric,
    "as.integer": _as_integer,
    "as.Date": _as_date,
    "case_when": recoding.case_when,
    "recode": recoding.recode,
    "coalesce": recoding.coalesce,
    "row_sum": recoding.row_sum,
    "row_mean": recoding.row_mean,
    "years_between": recoding.years_between,
    "startsWith": recoding.starts_with,
    "endsWith": recoding.ends_with,
}
# How to call those whose arguments are rules, written with ~.
RULE_EXAMPLES = {
    "case_when": 'case_when(age < 40 ~ "young", age < 65 ~ "middle", .default = "old")',
    "recode": 'recode(stage, c(1, 2) ~ "early", 3 ~ "late", .default = NA)',
}

# Called once, on all rows of the first argument, when the model is fitted. The result is a
# constant or a rowwise rule for that argument, and predictions reuse it.
LEARNED: dict[str, Callable[..., Column | Callable[[Column], Column]]] = {
    "c": _combine,
    "seq": _seq,
    "mean": partial(_summary, np.mean),
    "median": partial(_summary, np.median),
    "var": partial(_summary, _variance),
    "sd": partial(_summary, lambda values: _variance(values) ** 0.5),
    "min": partial(_overall, np.min),
    "max": partial(_overall, np.max),
    "IQR": partial(_summary, _interquartile_range),
    "quantile": _quantile,
    "factor": categories.factor,
    "as.factor": categories.factor,
    "relevel": categories.relevel,
    "cut": categories.cut,
    "quantile_groups": categories.quantile_groups,
    "scale": bases.scale,
    "poly": bases.poly,
    "ns": bases.ns,
    "bs": bases.bs,
}

# What these can learn from in place of a whole column, which for data on disk is far less.
NEEDS: dict[object, str] = {
    **{LEARNED[name]: "distinct" for name in ("factor", "relevel")},
    **{LEARNED[name]: "ends" for name in ("cut", "min", "max")},
}

# What people bring from other tools, and the way to say it here.
OTHER_SPELLINGS = {
    "C": "factor",
    "ordered": "factor",
    "ln": "log",
    "center": "scale",
    "case_match": "recode",
    "if_else": "ifelse",
}
_SPLINE = "For a smooth curve, use a natural spline, as in ns(age, 4)."
_RANDOM = Message(
    "For errors that allow for rows in groups, use ", Option("cluster", "id", example=True), "."
)
# Functions of R's packages that Farr lacks, and the nearest thing that it has.
ALTERNATIVES: dict[str, str] = {
    **dict.fromkeys(
        ("pspline", "rcs", "s", "te", "ti", "lo", "nsk", "lsp", "fp", "spline", "cr"), _SPLINE
    ),
    **dict.fromkeys(
        ("frailty", "frailty.gamma", "frailty.gaussian", "frailty.t", "Error"), _RANDOM
    ),
    "tt": Message(
        "To see whether an effect changes with time, use ",
        Function("ph_test"),
        ". To fit the change, give each period a row, with Surv(start, stop, status).",
    ),
    **dict.fromkeys(
        ("ntile", "xtile", "qcut", "cut2", "cut_number"),
        "For quartiles that keep equal values together, write quantile_groups(bmi, 4).",
    ),
    **dict.fromkeys(
        ("sum", "rowSums", "rowMeans", "rowtotal"),
        "For each row's score, write row_sum(q1, q2, q3) or row_mean(q1, q2, q3).",
    ),
    **dict.fromkeys(
        ("grepl", "substr", "str_detect", "str_starts"),
        'For codes that start alike, write startsWith(code, c("I21", "I22")).',
    ),
    "between": "Write a range as in age >= 18 & age <= 65.",
    "pol": "For a polynomial, write poly(age, 2).",
    "strat": "Write strata(site).",
    "interaction": "For an interaction, write a * b.",
    "ridge": "Farr fits no ridge penalty.",
    "Pair": Message(
        "Pair(a, b) ~ 1 is for ", Function("t_test"), " and ", Function("wilcoxon_test"), "."
    ),
}
