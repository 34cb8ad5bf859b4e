"""Arithmetic, comparison and logic, where a missing value gives a missing result as in R."""

from collections.abc import Callable
from functools import partial

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Column, Factor, Floats, is_missing, logical
from farr.data.suspects import reads_as_number, stray_text
from farr.formula.values import (
    as_factor,
    is_dates,
    is_text,
    labels,
    numbers,
    relabel,
    scalar,
    vector,
)

MAX_SEQUENCE = 10_000


def _arithmetic(operation: np.ufunc, left: Column, right: Column) -> Floats:
    a, b = numbers(left), numbers(right)
    if a.ndim != b.ndim:
        a, b = (a[:, None], b) if a.ndim == 1 else (a, b[:, None])
    if a.ndim == 2 and len({a.shape[1], b.shape[1]} - {1}) > 1:
        raise FarrError("These bases have different numbers of columns.")
    if operation is np.power and b.shape == (1,):
        return np.asarray(a ** float(b[0]))  # NumPy is quick for squares and roots by this route
    return np.asarray(operation(a, b))


def _compare(operation: np.ufunc, left: Column, right: Column) -> Factor:
    a, b = vector(left), vector(right)
    return logical(operation(a, b), np.isnan(a) | np.isnan(b))


def _equality(operation: np.ufunc, left: Column, right: Column) -> Factor:
    if not (is_text(left) or is_text(right)) or (is_dates(left) and is_dates(right)):
        return _compare(operation, left, right)
    left, right = _comparable(left, right), _comparable(right, left)
    if not (isinstance(left, Factor) and isinstance(right, Factor)):
        return _compare(operation, left, right)
    same_codes = relabel(right, right.levels, left.levels).codes
    return logical(operation(left.codes, same_codes), is_missing(left) | is_missing(right))


def _comparable(value: Column, other: Column) -> Column:
    """A common type for numbers and text: `code == "2"` compares numbers, `group == 2` labels."""
    if not isinstance(other, Factor):
        if is_dates(value):
            return numbers(value)
        if isinstance(value, Factor) and (message := stray_text(value)):
            raise FarrError(message)
        return text_as_numbers(value) if _is_written_number(value) else value
    return value if _is_written_number(other) or is_dates(other) else as_factor(value)


def _is_written_number(value: Column) -> bool:
    return (
        isinstance(value, Factor)
        and value.kind == "text"
        and all(map(reads_as_number, value.levels))
    )


def text_as_numbers(value: Column) -> Floats:
    factor = as_factor(value)
    by_level = [float(level) if reads_as_number(level) else np.nan for level in factor.levels]
    return factor.lookup(by_level, np.nan, np.float64)


def _among(left: Column, right: Column) -> Factor:
    """As in R, a missing value is simply not among the choices, unless NA is one of them."""
    are_dates = is_dates(left) and is_dates(right)
    if isinstance(left, Factor) and (is_text(left) or is_text(right)) and not are_dates:
        choices = set(labels(right))
        return logical(left.lookup([v in choices for v in left.levels], None in choices, bool))
    values = vector(left)
    found = np.isin(
        values, text_as_numbers(right) if is_text(right) and not is_dates(right) else vector(right)
    )
    return logical(found | np.isnan(values) if is_missing(right).any() else found)


def _connective(decisive: bool, left: Column, right: Column) -> Factor:
    """One TRUE decides `|`, and one FALSE decides `&`, even beside a missing value."""
    a, b = truth(left), truth(right)
    decided = (a.codes == decisive) | (b.codes == decisive)
    return logical(decided == decisive, ~decided & (is_missing(a) | is_missing(b)))


def truth(value: Column) -> Factor:
    if isinstance(value, Factor) and value.kind == "logical":
        return value
    values = vector(value)
    return logical(values != 0, np.isnan(values))


def _negate(value: Column) -> Factor:
    return logical(truth(value).codes == 0, is_missing(value))


def _minus(value: Column) -> Floats:
    return -numbers(value)


def steps(first: float, last: float, step: float) -> Floats:
    count = (last - first) / step if step else -1
    if not 0 <= count < MAX_SEQUENCE:
        raise FarrError(f"A sequence must lead to its end within {MAX_SEQUENCE} steps.")
    values = first + step * np.arange(int(count + 1e-10) + 1, dtype=np.float64)
    return np.minimum(values, last) if step > 0 else np.maximum(values, last)


def _span(left: Column, right: Column) -> Floats:
    what = "Inside a function, each side of : (for a product, use *)"
    first, last = scalar(left, what), scalar(right, what)
    return steps(first, last, 1 if last >= first else -1)


UNARY: dict[str, Callable[[Column], Column]] = {"-": _minus, "+": numbers, "!": _negate}
BINARY: dict[str, Callable[[Column, Column], Column]] = {
    "+": partial(_arithmetic, np.add),
    "-": partial(_arithmetic, np.subtract),
    "*": partial(_arithmetic, np.multiply),
    "/": partial(_arithmetic, np.divide),
    "^": partial(_arithmetic, np.power),
    "%%": partial(_arithmetic, np.mod),
    "%/%": partial(_arithmetic, np.floor_divide),
    "<": partial(_compare, np.less),
    "<=": partial(_compare, np.less_equal),
    ">": partial(_compare, np.greater),
    ">=": partial(_compare, np.greater_equal),
    "==": partial(_equality, np.equal),
    "!=": partial(_equality, np.not_equal),
    "&": partial(_connective, False),
    "&&": partial(_connective, False),
    "|": partial(_connective, True),
    "||": partial(_connective, True),
    "%in%": _among,
    ":": _span,
}
