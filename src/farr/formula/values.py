"""What expressions evaluate to, and R's conversions between those values.

A value is a column: numbers or a factor. A constant is a short column, which NumPy broadcasts,
and a basis such as a spline's is a matrix with one row for each row of data.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from farr.core.errors import FarrError, listing
from farr.data.columns import (
    MAX_LEVELS,
    MISSING,
    Array,
    Column,
    Factor,
    Floats,
    code_type,
    is_missing,
    logical,
)
from farr.data.suspects import not_numeric_error
from farr.data.times import text_days
from farr.display.numbers import label

# As a part of a message, this is replaced by the variable's text where that is known.
THIS_VARIABLE = "This variable"
TRUE, FALSE = logical(np.array([True])), logical(np.array([False]))
NA = logical(np.array([False]), np.array([True]))
_UNSEEN = -2
# Whole numbers that span no more than this are coded by subtraction, with no sort.
_SHORT_SPAN = 4096
_FEW_EDGES = 32
_NO_ROWS = Factor(np.zeros(0, np.int8), ())
# For each value of a single-precision number's sign and exponent, 10 to the power of the number of
# decimal places that it holds. Powers of ten above the 22nd are not exact.
_PLACES = np.clip(np.floor((150 - np.arange(512) % 256) * np.log10(2)), 0, 22)
_SCALES = np.array([float(10 ** int(places)) for places in _PLACES])


def as_decimals(value: Column) -> Column:
    """Single-precision numbers as the decimals that they stand for: 5.7, not 5.69999981."""
    if isinstance(value, Factor) or value.dtype != np.float32:
        return value
    scales = _SCALES.take(value.view(np.uint32) >> 23)
    decimals = np.rint(value * scales) / scales
    return np.where(decimals.astype(np.float32) == value, decimals, value)


def numbers(value: Column | None) -> Floats:
    """Float64 whatever the storage, so that a byte column cannot overflow. TRUE is 1."""
    if value is None:
        raise FarrError("NULL cannot stand where a number is needed.")
    if not isinstance(value, Factor):
        return value.astype(np.float64, copy=False)
    if value.kind == "logical":
        return value.lookup([0.0, 1.0], np.nan, np.float64)
    if not is_dates(value):
        raise not_numeric_error(value)
    return value.lookup(_days_of(value.levels), np.nan, np.float64)


def is_dates(value: Column) -> bool:
    """Text such as "2020-01-31" or "2020-01-31 08:30" counts in days, as a column of dates does."""
    if not (isinstance(value, Factor) and value.kind == "text"):
        return False
    starts_with_date = all(text_days(level) is not None for level in value.levels[:1])
    return starts_with_date and not np.isnan(_days_of(value.levels)).any()


@lru_cache(maxsize=8)  # every block of rows has the same levels
def _days_of(levels: tuple[str, ...]) -> Floats:
    return np.array([text_days(level) for level in levels], np.float64)


def vector(value: Column | None) -> Floats:
    result = numbers(value)
    if result.ndim > 1:
        raise FarrError("This needs one column of numbers, not a basis of several.")
    return result


def observed(value: Column) -> Floats:
    """The values that are not missing, which is what functions learn from."""
    values = vector(value)
    missing = np.isnan(values)
    values = values[~missing] if missing.any() else values
    if not len(values):
        raise FarrError("Every value of this variable is missing.")
    return values


def scalar(value: Column | float | None, what: str) -> float:
    if isinstance(value, float | int):
        return value
    if value is None or len(value) != 1 or is_missing(value)[0]:
        raise FarrError(f"{what} must be a single number.")
    return float(vector(value)[0])


def whole(value: Column | int | None, what: str, least: int, most: int) -> int:
    result = float(scalar(value, what))
    if not (result.is_integer() and least <= result <= most):
        raise FarrError(f"{what} must be a whole number from {least} to {most}.")
    return int(result)


def flag(value: Column | bool, what: str) -> bool:
    if not isinstance(value, bool) and (len(value) != 1 or is_text(value)):
        raise FarrError(f"{what} must be TRUE or FALSE.")
    return bool(scalar(value, what))


def is_text(value: Column | None) -> bool:
    """Whether the value is categories other than TRUE and FALSE."""
    return isinstance(value, Factor) and value.kind != "logical"


def labels(value: Column | None) -> list[str | None]:
    """Each value of a short column, as text."""
    if value is None:
        return []
    if len(value) > MAX_LEVELS:
        raise FarrError("This needs a short list of values, not a whole column.")
    factor = as_factor(value)
    return [None if code == MISSING else factor.levels[code] for code in factor.codes.tolist()]


def as_factor(value: Column) -> Factor:
    """Numbers as categories, in numeric order. Some of the levels may have no rows."""
    if isinstance(value, Factor):
        return value
    if value.dtype.kind == "f":
        value = vector(as_decimals(value))
    if not len(value):
        return _NO_ROWS
    low, high = np.fmin.reduce(value).item(), np.fmax.reduce(value).item()
    if high - low < min(_SHORT_SPAN, 4 * len(value)) and low % 1 == 0 and abs(low) < 1e14:
        levels = _whole_labels(int(low), int(high))
        codes = _steps_above(value, int(low), code_type(len(levels)))
        if codes is not None:
            return Factor(codes, levels)
    return _sorted_factor(value)


def _steps_above(value: Array, low: int, kind: type) -> Array | None:
    if value.dtype.kind != "f":
        # Both wrap round alike in the narrow type, so their difference is right.
        steps: Array = value.astype(kind)
        return np.subtract(steps, np.array(low).astype(kind), out=steps)
    steps = np.fmax(value - low, MISSING)  # fmax turns NaN into MISSING
    codes: Array = steps.astype(kind)
    return codes if (codes == steps).all() else None


@lru_cache(maxsize=64)
def _whole_labels(low: int, high: int) -> tuple[str, ...]:
    return tuple(map(str, range(low, high + 1)))


def _sorted_factor(value: Array) -> Factor:
    ordered = np.sort(value[~np.isnan(value)])
    distinct = ordered[np.flatnonzero(ordered[1:] != ordered[:-1])]
    distinct = np.concatenate([distinct, ordered[-1:]])
    if len(distinct) > MAX_LEVELS:
        raise FarrError(
            THIS_VARIABLE,
            f" has {len(distinct)} different values, too many to be categories. "
            "Leave an identifier out; use a measurement as it is, or cut() it.",
        )
    # Numbers that agree to 15 digits share a label, and so a level.
    names = [str(v) if isinstance(v, int) else label(v) for v in distinct.tolist()]
    codes = count_below(distinct, value, inclusive=False)
    codes[codes == len(distinct)] = MISSING
    return relabel(Factor(codes, tuple(names)), names, tuple(dict.fromkeys(names)))


def relabel(factor: Factor, names: Sequence[str | None], levels: tuple[str, ...]) -> Factor:
    """Rename each level by `names`. What is then not among `levels` becomes missing."""
    code_of: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    codes = factor.lookup(
        [code_of.get(name, MISSING) for name in names], MISSING, code_type(len(levels))
    )
    return Factor(codes, levels)


def recode(value: Column, levels: tuple[str, ...], name: str) -> Factor:
    """The value coded by `levels`, which must cover it."""
    factor = as_factor(value)
    if factor.levels is levels or factor.levels == levels or not len(factor):
        return Factor(factor.codes, levels, "factor", factor.origin)
    code_of = {level: code for code, level in enumerate(levels)}
    mapping = [code_of.get(level, _UNSEEN) for level in factor.levels]
    first, kind = mapping[0] if mapping else _UNSEEN, code_type(len(levels))
    is_run = first >= 0 and mapping == list(range(first, first + len(mapping)))
    if is_run and factor.codes.min(initial=0) != MISSING:  # as in a block of a sorted file
        return Factor(np.add(factor.codes, first, dtype=kind, casting="unsafe"), levels)
    codes = factor.lookup(mapping, MISSING, kind)
    if _UNSEEN in mapping and (codes == _UNSEEN).any():
        unseen = factor[codes == _UNSEEN].present()
        raise FarrError(
            name,
            f" has {'the level' if len(unseen) == 1 else 'the levels'} {listing(unseen)}, "
            f"which the model was not fitted to. Use {listing(levels, limit=20, last='or')}.",
        )
    return Factor(codes, levels)


def count_below(edges: Array, values: Array, inclusive: bool) -> Array:
    """How many sorted edges lie below each value. For a few edges, comparing beats bisection."""
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, values, side="right" if inclusive else "left")
    at_or_above = np.zeros(len(values), np.int8)
    for edge in edges:
        at_or_above += (values < edge if inclusive else values <= edge).view(np.int8)
    return np.subtract(len(edges), at_or_above, dtype=np.intp)
