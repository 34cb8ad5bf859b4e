"""Text columns that are probably not what they seem: spoilt numbers, and levels spelt two ways."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import compress

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import Message, Option
from farr.data.columns import MAX_LEVELS, Factor, cached_if_few

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_ROWS_SHOWN = 5


def reads_as_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def stray_text(factor: Factor) -> Message | None:
    """If a text column is numbers but for some values, say which those are and where."""
    if factor.kind != "text" or factor.origin is None:
        return None
    if not any(map(_NUMBER.fullmatch, factor.levels)):
        return None
    is_number = np.fromiter(map(reads_as_number, factor.levels), bool, len(factor.levels))
    if is_number.all():
        return None
    origin, column = factor.origin, Factor(factor.origin.codes, factor.levels)
    counts = np.bincount(column.codes + np.intp(1), origin.counts, len(factor.levels) + 1)[1:]
    # A measurement shows as most rows, or as most of the different values, being numbers.
    if counts[is_number].sum() < counts[~is_number].sum() and is_number.mean() <= 0.5:
        return None
    rows = np.flatnonzero(column.lookup(~is_number, False, bool))
    places = (rows if origin.rows is None else origin.rows[rows])[:_ROWS_SHOWN].tolist()
    shown = [
        f"{column.levels[column.codes[r]]!r} in row {place + 1}"
        for r, place in zip(rows, places, strict=False)
    ]
    more = int(counts[~is_number].sum()) - len(shown)
    if more:
        shown.append(f"{more} more")
    name, words = factor.origin.name, list(compress(factor.levels, ~is_number))
    return Message(
        f"The column {name} holds numbers, but also text: {listing(shown)}. "
        "Correct those values, or treat them as missing: name them in ",
        Option("na", choices=[{name: words}], adds=True),
        f", or write as.numeric({name}). If the values are categories, write factor({name}).",
    )


def not_numeric_error(factor: Factor) -> FarrError:
    name = f"The column {factor.origin.name}" if factor.origin else "This value"
    shown = listing(map(repr, factor.levels[:MAX_LEVELS]), limit=4)
    remedy = (
        "Write as.numeric() round it."
        if factor.kind == "text" and all(map(reads_as_number, factor.levels))
        else 'To use a category as 0 or 1, compare it, as in I(arm == "drug").'
    )
    return FarrError(
        stray_text(factor) or f"{name} holds text ({shown}) where numbers are needed. {remedy}"
    )


def spelling(level: str) -> str:
    """What is left of a level once case, outer spaces and a final full stop are set aside.

    Unicode's forms of one letter are one: full-width or not, with its accent joined or apart.
    """
    return unicodedata.normalize("NFKC", level).strip().removesuffix(".").casefold()


def lookalikes(levels: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for level in levels:
        groups.setdefault(spelling(level), []).append(level)
    return [group for group in groups.values() if len(group) > 1]


@cached_if_few
def _are_distinct_words(levels: tuple[str, ...]) -> bool:
    return not any(map(_NUMBER.fullmatch, levels)) and not lookalikes(levels)


def check_categories(factor: Factor) -> None:
    """Refuse to take a column as categories when that would hide a fault in the data."""
    if factor.origin is None or len(factor.levels) > MAX_LEVELS:
        return
    if _are_distinct_words(factor.levels):
        return
    if message := stray_text(factor):
        raise FarrError(message)
    if groups := lookalikes(factor.levels):
        name = factor.origin.name
        pairs = "; ".join(listing(map(repr, group)) for group in groups[:_ROWS_SHOWN])
        raise FarrError(
            f"The column {name} has levels that differ only by case, spaces, a final full stop or "
            f"the way a letter is stored: {pairs}. "
            f"Spell each one way or, if they really differ, write factor({name})."
        )
