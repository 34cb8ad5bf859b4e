"""Checks of the numbers that a plan is given, and of which one is left out."""

import math
from numbers import Real

from farr.core.errors import FarrError
from farr.core.messages import Message, Option

MAX_PEOPLE = 10**10


def between(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A number strictly between the limits."""
    if value is None:
        raise FarrError("This plan needs ", Option(name), ".")
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        raise FarrError(Option(name), f" must be one number, not {value!r:.40}.")
    if not max(low, -1e100) < float(min(max(value, -1e100), 1e100)) < min(high, 1e100):
        allowed = f"above {low:g}" if low > -math.inf else "of an ordinary size"
        if high < math.inf:
            allowed = f"between {low:g} and {high:g}"
        raise FarrError(Option(name), f" must be a finite number {allowed}, not {value!r:.40}.")
    return float(value)


def share(name: str, value: object, *, also: float | None = None) -> float:
    """A number between 0 and 1, or the end that is `also` allowed."""
    number = between(name, value)
    if 1 < number < 100:
        raise FarrError(
            Option(name),
            f" is a share from 0 to 1. For {number:g}%, write ",
            Option(name, round(number / 100, 12)),
            ".",
        )
    return number if number == also else between(name, value, 0, 1)


def whole(name: str, value: object, least: int) -> int:
    number = between(name, value)
    if number % 1 or not least <= number <= MAX_PEOPLE:
        raise FarrError(
            Option(name), f" must be a whole number from {least} to {MAX_PEOPLE:,}, not {value}."
        )
    return int(number)


def leave_one_out(given: dict[str, object]) -> None:
    missing = [name for name, value in given.items() if value is None]
    if len(missing) == 1:
        return
    names = Message.joining(", ", map(Option, missing or given))
    if missing:
        number = "one" if len(missing) == 2 else "two"
        raise FarrError(f"Only one thing can be worked out. Give {number} of these: ", names, ".")
    raise FarrError("Nothing is left to work out. Leave out the one that you want: ", names, ".")
