"""The value of a parameter, from the text that is typed for it at a shell or in a form."""

from collections.abc import Callable, Mapping
from typing import Any

from farr.core.errors import FarrError, split_list
from farr.operations.parameters import Kind


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise FarrError(f"{text!r} is not a whole number.") from None


def number(text: str) -> float:
    above, is_fraction, below = text.replace("%", "/100").partition("/")
    try:
        return float(above) / float(below) if is_fraction else float(above)
    except (ValueError, ZeroDivisionError):
        raise FarrError(f"{text!r} is not a number such as 0.25 or 1/4.") from None


def _numbers(text: str) -> list[float]:
    return [number(piece) for piece in text.split(",")]


def _number_or_numbers(text: str) -> float | list[float]:
    values = _numbers(text)
    return values if values[1:] else values[0]


def _integer_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


# Any other kind stays text.
READERS: Mapping[Kind, Callable[[str], Any]] = {
    Kind.INTEGER: _integer,
    Kind.INTEGER_OR_CHOICE: _integer_or_word,
    Kind.INTEGERS: lambda text: list(map(_integer, text.split(","))),
    Kind.NUMBER: number,
    Kind.NUMBERS: _numbers,
    Kind.NUMBER_OR_NUMBERS: _number_or_numbers,
    Kind.COLUMNS: split_list,
    Kind.LEVELS: split_list,
}


def as_typed(value: Any) -> str:
    """The text that gives this value."""
    if isinstance(value, Mapping):
        return ",".join(f"{key}={as_typed(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(as_typed, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
