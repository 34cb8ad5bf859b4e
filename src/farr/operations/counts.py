"""Counts and values that are typed in place of a formula and data: 10,5/3,12."""

import json
import re
from typing import Any

from farr.core.errors import FarrError
from farr.operations.table import Operation, TypedCounts

_TYPED = "In place of FORMULA and DATA, give counts, with rows split by / or a space: 10,5/3,12."
_TABLE = f"{_TYPED} Rows are the exposure, and columns the outcome."
_DIRECTION = (
    "The event is 1, true or yes, or in typed counts the second column; the reference is the first "
    "row. Change them with --event and --reference, which in typed counts are 1 or 2."
)
_PAIRS = f"{_TYPED} Rows are the first of each pair, and columns the second, in the same order."
_STRATA = f"In the table, rows are the exposure, and columns the outcome. {_DIRECTION}"
_SUCCESSES = "In place of FORMULA and DATA, give the events and the totals: 59 189, or 15,25 50,50."
HELP = {
    TypedCounts.TABLE: _TABLE,
    TypedCounts.COMPARED: f"{_TABLE} {_DIRECTION}",
    TypedCounts.PAIRS: _PAIRS,
    TypedCounts.STRATA: _STRATA,
    TypedCounts.DIAGNOSTIC: f"{_TYPED} True and false positives, then false and true negatives.",
    TypedCounts.EVENTS: _SUCCESSES,
}


def are_counts(text: str) -> bool:
    return bool(re.fullmatch(r"[-\d\s.,/;\[\]]+", text))


def read_counts(operation: Operation, texts: list[str]) -> list[Any]:
    """Several arguments are the rows of a table, in the commands that take one."""
    parts = list(map(_numbers, texts))
    if parts[1:] and operation.counts not in (None, TypedCounts.EVENTS):
        if not all(isinstance(row, list) and row and not isinstance(row[0], list) for row in parts):
            raise FarrError("Give one table, with commas within each row: 10,5/3,12 or 10,5 3,12.")
        return [parts]
    if parts[2:] and not operation.takes_many_samples:
        command = operation.name.replace("_", "-")
        raise FarrError(f"There are too many arguments. See farr {command} --help.")
    return parts


def _numbers(text: str) -> Any:
    try:
        if "[" in text:
            return json.loads(text)
        rows = [[float(cell) for cell in row.split(",")] for row in re.split("[/;]", text)]
    except (ValueError, RecursionError):
        raise FarrError(f"{text!r} is not a table of counts such as 10,5/3,12.") from None
    return rows if rows[1:] else rows[0] if rows[0][1:] else rows[0][0]
