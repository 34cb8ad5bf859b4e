"""Raters' categories, lined up on one scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.core.messages import Function, Message, Option
from farr.data.columns import dictionary_order
from farr.data.memory import as_label
from farr.data.suspects import lookalikes, reads_as_number
from farr.models.frames.outcomes import as_value

MAX_CATEGORIES = 1000
MANY_NUMBERS = 20  # more distinct ratings than this look like a measurement
_ORDER_SHOWN = 12
_FOR_MEASUREMENTS = Message(
    "For measurements, use ", Function("icc"), " or ", Function("bland_altman"), "."
)


def shared_categories(
    levels: Sequence[Sequence[str]],
    order: Sequence[Any] | None,
    is_weighted: bool,
    is_declared: bool,
) -> tuple[list[str], list[Note]]:
    """Every rater's categories in one list, whose order can be trusted if `is_weighted`.

    `is_declared` says that the levels come from the columns' types, and not from sorting text.
    """
    longest_first = sorted(levels, key=len, reverse=True)
    found = list(dict.fromkeys(level for own in longest_first for level in own))
    if order is not None:
        return _given_order(order, found), []
    if all(map(reads_as_number, found)):
        found.sort(key=float)
        return found, _number_notes(list(map(float, found)), is_weighted)
    # An order is the data's own only if one rater has it in full, and no other contradicts it.
    is_stated = len(found) == len(longest_first[0]) and all(
        [level for level in found if level in own] == list(own) for own in levels
    )
    is_alphabetical = tuple(found) in (dictionary_order(found), (*sorted(found),))
    if not is_weighted or len(found) < 3 or (is_stated and not is_alphabetical):
        return (found if is_stated else list(dictionary_order(found))), []
    usage = Option("order", list(map(as_value, found[:_ORDER_SHOWN])), example=True)
    if not (is_stated and is_declared):
        raise FarrError(
            "Weights need the categories in order, and that of the alphabet is not assumed. "
            "List them from lowest to highest, rearranging ",
            usage,
            ".",
        )
    text = "The order is the columns' own, but also that of the alphabet. Confirm or correct it: "
    return found, [Note(Message(text, usage, "."))]


def require_one_coding(names: Sequence[str], levels: Sequence[Sequence[str]]) -> None:
    found = dict.fromkeys(level for own in levels for level in own)
    if len(found) > MAX_CATEGORIES:
        raise FarrError(
            f"The ratings have {len(found):,} values, and the limit is {MAX_CATEGORIES:,}. ",
            _FOR_MEASUREMENTS,
        )
    if alike := lookalikes(found):
        raise FarrError(
            f"The raters spell a category differently: {listing(map(repr, alike[0]))}. "
            "Spell it one way."
        )
    for i, own in enumerate(levels):
        others = dict.fromkeys(v for j, theirs in enumerate(levels) if j != i for v in theirs)
        if others.keys().isdisjoint(own):
            raise FarrError(
                f"Raters must share their categories, but {names[i]} has {listing(own)}, against "
                f'{listing(others)}. Give each rater a column, as in "~ a + b", coded alike.'
            )


def _given_order(order: Sequence[Any], found: Sequence[str]) -> list[str]:
    """It may hold categories that nobody used, which are steps on the scale all the same."""
    if isinstance(order, str | set | dict) or not hasattr(order, "__len__"):
        raise FarrError(f"order is a list of the categories, lowest first, not {order!r:.60}.")
    scale = [str(as_label(value)) for value in order[: MAX_CATEGORIES + 1]]
    if len(set(scale)) < len(order) or len(order) > MAX_CATEGORIES:
        raise FarrError(f"order must name each category once, and at most {MAX_CATEGORIES:,}.")
    if absent := [level for level in found if level not in scale]:
        raise FarrError(
            f"The ratings have {listing(absent)}, which order lacks. Add every category to order, "
            "or leave such rows out with subset."
        )
    return scale


def _number_notes(numbers: Sequence[float], is_weighted: bool) -> list[Note]:
    if len(numbers) > MANY_NUMBERS:
        text = f"The ratings have {len(numbers)} values, and each was taken as a category. "
        return [Note(Message(text, _FOR_MEASUREMENTS))]
    steps = np.diff(numbers)
    if not is_weighted or np.allclose(steps, steps[:1]):
        return []
    low, high = int(numbers[0]), int(numbers[-1])
    is_short = high - low < _ORDER_SHOWN and not any(number % 1 for number in numbers)
    text = Message(
        f"The weights take {listing((f'{number:g}' for number in numbers), MANY_NUMBERS)} as "
        "equal steps. If the scale has categories that nobody used, give them all in ",
        Option("order", list(range(low, high + 1)) if is_short else ...),
        ".",
    )
    return [Note(text)]
