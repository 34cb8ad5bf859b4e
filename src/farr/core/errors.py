"""Errors, warnings and notes, and the phrases that their messages share."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any, NamedTuple

from farr.core.messages import Message, Offers, Option, Reference


class FarrError(Exception):
    """A problem with the data, the formula or an option. The message names the remedy.

    >>> try:
    ...     farr.lm("BP ~ Agee", "example:bp_age")
    ... except farr.FarrError as error:
    ...     print(str(error).splitlines()[0])
    There is no column Agee. Did you mean Age?
    """

    def __init__(self, *parts: str | Reference) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class FarrWarning(UserWarning):
    """Something that changes how a result should be read. It also stays in the result's notes.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=farr.FarrWarning):
    ...     len(farr.lm("BP ~ Age + I(2 * Age)", "example:bp_age").notes)
    1
    """


class UnknownNameError(FarrError, KeyError):
    """A name that a result lacks. It is a KeyError too, so results behave as mappings."""

    def __str__(self) -> str:
        return str(self.args[0])


class Note(NamedTuple):
    """A remark printed with a result; one that `warns` is raised as a warning as well."""

    text: str
    warns: bool = True


_QUIET: ContextVar[list[str] | None] = ContextVar("quiet", default=None)


@contextmanager
def quietly() -> Iterator[list[str]]:
    """For inner work, whose warnings are handed to its caller instead. Other threads still warn."""
    held: list[str] = []
    token = _QUIET.set(held)
    try:
        yield held
    finally:
        _QUIET.reset(token)


def warn(message: str) -> None:
    """Raise a FarrWarning that points at the user's own line."""
    if (held := _QUIET.get()) is not None:
        held.append(message)
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("farr."):
        level, frame = level + 1, frame.f_back
    warnings.warn(FarrWarning(message), stacklevel=level)


def announce(notes: Iterable[Note]) -> tuple[str, ...]:
    """Raise the warnings among `notes`, and give every text once, to keep on the result."""
    distinct = dict.fromkeys(notes)
    for note in distinct:
        if note.warns:
            warn(note.text)
    return tuple(note.text for note in distinct)


def listing(items: Iterable[object], limit: int = 8, last: str = "and") -> str:
    """'a, b and c', cut short after `limit` items."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words[limit:] = [f"{len(words) - limit:,} more"]
    return f" {last} ".join([", ".join(words[:-1]), words[-1]]) if words[1:] else "".join(words)


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside brackets, as expressions hold commas too."""
    items = [""]
    for piece in text.split(","):
        items[-1] += piece
        if items[-1].count("(") > items[-1].count(")") or items[-1].count("`") % 2:
            items[-1] += ","
        else:
            items.append("")
    return [item.strip() for item in items if item.strip()]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def nearest(word: str, candidates: Iterable[str]) -> list[str]:
    """The candidates that `word` is most likely a slip for."""
    from difflib import get_close_matches

    by_folded: dict[str, list[str]] = {}
    for candidate in candidates:
        by_folded.setdefault(candidate.casefold(), []).append(candidate)
    close = get_close_matches(word.casefold(), by_folded, n=2, cutoff=0.6)
    return [candidate for folded in close for candidate in by_folded[folded]]


def suggestion(word: str, candidates: Collection[str], plural: str) -> str:
    """Offer the nearest candidates or, when none is near, list them."""
    if close := nearest(word, candidates):
        return f"Did you mean {listing(close, last='or')}?"
    return f"The {plural} are {listing(candidates, limit=40)}."


def check_choice(option: str, value: object, choices: Collection[object], when: str = "") -> None:
    """`when` starts the sentence, if the choices depend on something else."""
    if not isinstance(value, str | int | None) or value not in choices:
        allowed = listing(map(repr, choices), limit=20, last="or")
        values = [choice for choice in choices if choice is not None and option.isidentifier()]
        offers = Offers(Option(option, choices=values))
        raise FarrError(f"{when}{option} must be {allowed}, not {value!r}.", offers)


def check_whole(what: str, value: Any, least: int, most: int) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not least <= value <= most or value % 1:
        raise FarrError(f"{what} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def check_level(level: float) -> None:
    if not isinstance(level, float | int) or not 0 < level < 1:
        raise FarrError(
            f"The confidence level must lie between 0 and 1, not {level!r}. For 95% write 0.95."
        )
