"""Which value of a status column is the event."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.core.messages import Function, Message, Option
from farr.data.columns import MISSING, Array, Factor
from farr.data.sources import find_column
from farr.data.suspects import reads_as_number, spelling
from farr.display.numbers import label
from farr.engine.rows import Rows
from farr.formula.expressions import Apply, Fold
from farr.formula.frame import Frame
from farr.formula.recipe import Recipe
from farr.formula.specials import is_implied_status
from farr.formula.values import vector
from farr.formula.variables import Variable
from farr.formula.withheld import comparisons
from farr.models.frames.outcomes import (
    as_value,
    as_written,
    counted_values,
    distinct_outcomes,
    event_levels,
    named_values,
)
from farr.stats.sorted_values import distinct

# What R's Surv reads, with the event second. A column of ones alone is all events.
STATUS_CODINGS = (("0", "1"), ("1", "2"), ("false", "true"))
MAX_CAUSES = 50
# Reasons for censoring, of which a status may have several without any being a cause.
_CENSORED = re.compile(r"alive|censor|lost|ltfu|withdr|emigrat|moved|end of|event.free|none$|$")


class Status(NamedTuple):
    name: str
    level: str
    other: str | None
    codes: list[float]
    has_competing_causes: bool = False
    is_implied: bool = False  # by Surv(time)
    censored_codes: Sequence[float] | None = None  # if the other values are competing causes
    competing: str | None = None  # those, in words

    def is_censored(self, frame: Frame) -> Array:
        return np.isin(frame.values[self.name], self.censored_codes or ())

    def competed(self, frame: Frame) -> Array:
        """Whether each row ended in another cause."""
        return ~np.isin(frame.values[self.name], [*self.codes, *(self.censored_codes or ())])

    def happened(self, frame: Frame) -> Array:
        values = frame.values[self.name]
        event = values == self.codes[0] if len(self.codes) == 1 else np.isin(values, self.codes)
        return np.asarray(event if frame.weights is None else event & (frame.weights > 0))

    def notes(self) -> list[Note]:
        if (self.other, self.level) != ("1", "2"):
            return []
        text = Message(
            f"As in R, {self.name} = 2 is taken for the event and 1 for censored. If 1 is the "
            "event, set ",
            Option("event", 1),
            ".",
        )
        return [Note(text, warns=False)]

    def line(self, events: float, total: float, weighted: bool) -> str:
        censored = f"; censored: {self.name} = {self.other}" if self.other is not None else ""
        counts = f"{events:.10g} of {total:.10g}{', weighted' if weighted else ''}"
        competing = f"; competing: {self.competing}" if self.competing else ""
        if self.is_implied:
            return f"Event: every time, as there is no status ({counts})"
        return f"Event: {self.name} = {self.level} ({counts}){censored}{competing}"


def curve_caution(has_competing_causes: bool, has_recurrent_events: bool) -> str:
    """Why a survival curve is not the share of people who are free of the event, if it is not."""
    cautions = []
    if has_competing_causes:
        cautions.append(
            "There are competing causes, which count as censored. One minus survival therefore "
            "overstates the share who have the event, and the curve gives no median time to it. "
            "The cumulative incidence allows for them."
        )
    if has_recurrent_events:
        cautions.append(
            "Events recur, and the curve falls with each of them, so it is not the share of "
            "people who have had none. For that, keep each person's rows up to their first event. "
            "The mean cumulative count describes them all."
        )
    return " ".join(cautions)


def curve_name(has_competing_causes: bool, has_recurrent_events: bool) -> str:
    """What a plot's axis calls such a curve."""
    if has_recurrent_events:
        return "curve of all events, first and later"
    return "survival with competing causes censored" if has_competing_causes else "survival"


def _status_rows(rows: Rows) -> tuple[list[Variable], Variable, Rows]:
    """The times, the status, and the status of every row, whatever the subset."""
    *times, status = rows.recipe.outcomes
    for time in times:
        if time.levels is not None or time.width > 1:
            vector(time.evaluate(rows.table.no_rows))
    if status.width > 1:
        raise FarrError(f"{status.name} has several columns, so it cannot be a status.")
    return times, status, Rows(rows.table, Recipe([], [status]), 1)


def read_causes(rows: Rows, event: object, censored: object) -> Status:
    """A status that says which cause ended follow-up. No order of levels says which is which."""
    _, status, whole = _status_rows(rows)
    values = whole.total(lambda f: distinct(counted_values(f))[: MAX_CAUSES + 1], np.union1d)
    found = named_values(values.tolist(), status)
    has = f"{status.name} has {listing(found, limit=8)}"
    if len(found) > MAX_CAUSES:
        raise FarrError(
            f"{status.name} has over {MAX_CAUSES} values. Group them into a few causes."
        )

    column = status.evaluate(rows.table.no_rows)
    labels = column.value_labels if isinstance(column, Factor) else ()
    # The labels of a Stata or SPSS file, by the codes that it stores.
    by_code = {spelling(c) if isinstance(c, str) else label(c): spelling(v) for c, v in labels}
    known = set(map(spelling, found))

    def levels(option: str, given: object, possible: Iterable[str]) -> list[str]:
        chosen = []
        if isinstance(given, str) and spelling(given) not in known:
            given = [part.strip() for part in given.split(",")]
        for value in given if isinstance(given, list | tuple) else [given]:
            text = spelling(str(value))
            spellings = {text, label(float(text)) if reads_as_number(text) else text}
            if not spellings & known:
                spellings = {by_code[code] for code in spellings if code in by_code}
            chosen += (same := [level for level in found if spelling(level) in spellings])
            if not same and (option, text) != ("censored", "0"):
                raise FarrError(_any_of(option, possible), f" is {value}, but {has}.")
        return chosen

    if censored is None and not set(found) & {"0", "FALSE"}:
        likely = [level for level in found if _CENSORED.match(spelling(level))]
        together = [list(map(as_value, likely))] if likely[1:] else []
        raise FarrError(
            f"{has}. Say which means that nothing had happened, as in ",
            Option(
                "censored",
                as_value((likely or [*found])[0]),
                choices=[*together, *map(as_value, found)],
            ),
            ". If nobody was censored, write ",
            Option("censored", 0, example=any(map(_is_named_censored, found))),
            ".",
        )
    none = (
        levels("censored", censored, found)
        if censored is not None
        else [*{"0", "FALSE"} & {*found}]
    )
    if not none and (named := [v for v in found if _is_named_censored(v)]):
        hint = _any_of("censored", found, named[0])
        raise FarrError(f"{has}, and no 0. Name the censoring by its value, as in ", hint, ".")
    causes = [level for level in found if level not in none]
    events = levels("event", event, causes) if event is not None else causes
    if len(set(map(spelling, events))) != 1 or not set(events) <= set(causes):
        hint = _any_of("event", causes, *causes[:1])
        raise FarrError(f"{has}. Name one cause, which is not censoring, as in ", hint, ".")
    others = [level for level in causes if level not in events]
    return Status(
        status.name,
        events[0],
        listing(none) or None,
        [found[level] for level in events],
        has_competing_causes=bool(others),
        censored_codes=[found[level] for level in none],
        competing=listing(others) or None,
    )


def _is_named_censored(level: str) -> bool:
    return spelling(level).startswith("censor")


def _any_of(option: str, levels: Iterable[str], shown: str | None = None) -> Option:
    value = ... if shown is None else as_value(shown)
    return Option(option, value, choices=list(map(as_value, levels)))


def read_status(rows: Rows, event: object, takes_censored: bool = False) -> Status:
    """As in R the whole column decides, so that a subset cannot turn 1 from censored to dead.

    A caller that `takes_censored` can be told which of several values that is.
    """
    times, status, whole = _status_rows(rows)
    found = distinct_outcomes(whole, status)
    coding = next(
        (c for c in STATUS_CODINGS if {spelling(level) for level in found} <= set(c)), None
    )
    if event is not None and len(set(map(spelling, found))) == 2:
        events = event_levels(status.name, list(found), event)
    elif event is not None and len(set(map(spelling, found))) == 1:
        events = [level for level in found if spelling(level) == spelling(str(event))]
    elif coding:
        events = [level for level in found if spelling(level) == coding[1]]
    else:
        last = list(found)[-1]
        remedy = _any_of("event", found, last) if len(found) <= 2 else "a condition"
        raise FarrError(
            f"A status is 0/1, 1/2 or true/false, but {status.name} has {listing(found, limit=6)}. "
            "Say which is the event with ",
            remedy,
            f", as in Surv({times[-1].name}, {status.name} == {as_written(last)}). "
            "Every other value then counts as censored. If some are competing causes, use ",
            Function("cumulative_incidence"),
            ", or name the ",
            Option("event"),
            " and the ",
            _any_of("censored", found if takes_censored and len(found) > 2 else ()),
            " value in a model.",
        )
    if not events:
        raise FarrError(
            f"There are no events: {status.name} is {next(iter(found))} in every row. "
            "Check the column, and which value is the event."
        )
    other = next((level for level in found if level not in events), None)
    read = Status(status.name, events[0], other, [found[level] for level in events])
    return read._replace(
        has_competing_causes=_causes_compete(whole, status, read),
        is_implied=is_implied_status(status.name, times[-1].name),
    )


def _matched_columns(variable: Variable) -> list[str]:
    """The columns that a condition matches with values, as `cause` in `cause == 1`."""
    match variable.expression:
        case Apply(node) | Fold(_, [*_, (node, _, _)]):
            names = [name.value for name, _, by in comparisons(node) if by in ("==", "!=", "%in%")]
            return [column for name in names if (column := find_column(name, variable.columns))]
    return []


def _causes_compete(rows: Rows, variable: Variable, status: Status) -> bool:
    """Whether such a column has two values that are never the event: one at most is censoring."""

    def values(column: str, frame: Frame) -> set[tuple[str, bool]]:
        data, event = frame.data(column), status.happened(frame)
        found = set()
        for is_event in (False, True):
            if isinstance(data, Factor):
                codes = np.unique(data.codes[event == is_event]).tolist()
                names = [spelling(data.levels[c]) if c != MISSING else "" for c in codes]
            else:
                names = list(map(str, np.unique(data[event == is_event])[:100].tolist()))
            found |= {("" if _CENSORED.match(name) else name, is_event) for name in names}
        return found

    for column in _matched_columns(variable):
        seen = {pair for pairs in rows.map(partial(values, column)) for pair in pairs}
        if sum((name, True) not in seen for name, _ in seen) > 1:
            return True
    return False
