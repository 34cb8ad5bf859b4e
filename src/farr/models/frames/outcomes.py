"""Reading an outcome as a model needs it, or saying why it cannot be read that way."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import Function, Message, Option, python_literal
from farr.data.columns import LOGICAL_LEVELS, Array, Factor, Floats
from farr.data.suspects import reads_as_number, spelling, stray_text
from farr.display.numbers import label
from farr.engine.rows import Rows
from farr.formula.frame import Frame
from farr.formula.variables import Variable
from farr.models.frames.dropped_rows import why_fewer
from farr.models.frames.model_frame import ModelFrame

_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes")]
_VALUES_SHOWN = 12
_QUASIPOISSON = Message("use ", Option("family", "quasipoisson"), ".")
_QUASIBINOMIAL = Message("use ", Option("family", "quasibinomial"), ".")
_RATES = Message(
    "For a rate, model the count with offset(log(time)); for other amounts, ", _QUASIPOISSON
)
_POSITIVE = Message("a gamma outcome must be above 0. With zeros, ", _QUASIPOISSON)
_PEOPLE = Message("Give numbers of people, or ", _QUASIBINOMIAL)
_TRIALS = Message("Make the weights the numbers of trials, or ", _QUASIBINOMIAL)


class Event(NamedTuple):
    """What a binary model counts as the event, and what as its absence."""

    level: str
    other: str


def numeric_outcome(model_frame: ModelFrame, model: str) -> Variable:
    """The one outcome, which must be numbers. TRUE and FALSE count as 1 and 0."""
    outcome, *more = model_frame.rows.recipe.outcomes
    if more or outcome.width > 1:
        raise FarrError(
            f"{model} takes one outcome. cbind(events, others) is for ",
            Option("family", "binomial", example=True),
            ".",
        )
    _require_numbers(outcome, model_frame, model)
    return outcome


def _require_numbers(outcome: Variable, model_frame: ModelFrame, model: str) -> None:
    if outcome.levels not in (None, LOGICAL_LEVELS):
        example = outcome.evaluate(model_frame.rows.table.no_rows)
        if isinstance(example, Factor) and (message := stray_text(example)):
            raise FarrError(message)
        raise FarrError(
            f"{model} needs one column of numbers as its outcome, but {outcome.name} has the "
            f"categories {listing(outcome.suffixes, limit=4)}. For a yes/no outcome use ",
            Function("glm"),
            " with the binomial family, and for more categories ",
            Function("ordinal"),
            " or ",
            Function("multinomial"),
            "; for numbers stored as text, write as.numeric() round it.",
        )


def _extremes(model_frame: ModelFrame) -> tuple[float, float]:
    """The least and greatest outcome, or any two that differ, in the rows that count."""

    def extremes(frame: Frame) -> tuple[float, float]:
        outcome = counted_values(frame).astype(np.float64, copy=False)
        return outcome.min(initial=np.inf), outcome.max(initial=-np.inf)

    low, high = extremes(model_frame.rows.pilot)
    if low < high:
        return low, high
    return model_frame.rows.total(extremes, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))


def is_zero_or_one(model_frame: ModelFrame) -> bool:
    def has_others(frame: Frame) -> bool:
        outcome = counted_values(frame)
        return bool(((outcome != 0) & (outcome != 1)).any())

    return not (has_others(model_frame.rows.pilot) or model_frame.rows.total(has_others))


def require_variation(model_frame: ModelFrame, unless_offset: bool = False) -> None:
    """With `unless_offset`, equal counts over unequal times pass: their rates do differ."""
    low, high = _extremes(model_frame)
    if low == high and not (unless_offset and low and model_frame.rows.recipe.offsets):
        raise constant_outcome(model_frame, f"{low:g}")


def require_both_outcomes(model_frame: ModelFrame) -> None:
    low, high = _extremes(model_frame)
    if high <= 0 or low >= 1:
        raise constant_outcome(model_frame, "without events" if high <= 0 else "all events")


def constant_outcome(model_frame: ModelFrame, value: str) -> FarrError:
    return FarrError(
        f"The outcome {model_frame.outcome} is constant: it is {value} in every row used, so "
        "there is nothing to explain. Check the column and any subset. "
        f"{why_fewer(model_frame.rows.row_counts)}".strip()
    )


def counted_values(frame: Frame, values: Array | None = None) -> Array:
    """The outcome, or other values, in the rows that have weight."""
    values = frame.outcomes[0] if values is None else values
    return values if frame.weights is None else values[frame.weights > 0]


def refuse(bad: Array, frame: Frame, name: str, values: Array, rule: str) -> None:
    if bad.any():
        first = int(bad.argmax())
        raise FarrError(
            f"{name} is {label(values[first])} in row {frame.positions[first] + 1}, but ", rule
        )


def _check_counts(name: str, values: Array, frame: Frame, remedy: str | None) -> Floats:
    """`remedy` is for values that are not whole; None allows them."""
    refuse(values < 0, frame, name, values, "a count cannot be negative. Correct the value.")
    if remedy and values.dtype.kind == "f":
        fractional = np.abs(values - np.rint(values)) > 1e-7 * np.maximum(values, 1)
        refuse(fractional, frame, name, values, Message("a count must be a whole number. ", remedy))
    return values.astype(np.float64, copy=False)


def as_counts(name: str, whole: bool, frame: Frame) -> None:
    frame.outcomes = [_check_counts(name, frame.outcomes[0], frame, _RATES if whole else None)]


def as_positive(name: str, frame: Frame) -> None:
    values = frame.outcomes[0]
    refuse(values <= 0, frame, name, values, _POSITIVE)
    as_numbers(frame)


def as_numbers(frame: Frame) -> None:
    frame.outcomes = [frame.outcomes[0].astype(np.float64, copy=False)]


def _as_trials(names: list[str], whole: bool, frame: Frame) -> None:
    remedy = _PEOPLE if whole else None
    events, others = map(partial(_check_counts, frame=frame, remedy=remedy), names, frame.outcomes)
    trials = events + others
    frame.outcomes = [events / (trials + (trials == 0)), trials]
    frame.weights = trials if frame.weights is None else trials * frame.weights


def _as_shares(name: str, whole: bool, frame: Frame) -> None:
    as_numbers(frame)
    if whole and frame.weights is not None:
        _check_counts(f"{name} times its weight", frame.outcomes[0] * frame.weights, frame, _TRIALS)


def _as_events(codes: list[float], frame: Frame) -> None:
    values = frame.outcomes[0]
    is_event = values == codes[0] if len(codes) == 1 else np.isin(values, codes)
    frame.outcomes = [is_event.astype(np.float64)]


def _as_checked_events(name: str, read: Callable[[Frame], None], frame: Frame) -> None:
    values = frame.outcomes[0]
    if np.count_nonzero(values) != np.count_nonzero(values == 1):
        event_levels(name, list(map(label, np.union1d([0, 1], _some_distinct(frame)))), None)
    read(frame)


def binomial_outcome(
    model_frame: ModelFrame, event: object, whole: bool
) -> tuple[Callable[[Frame], None], Event | None]:
    """How to turn the outcome into shares of events and, for single trials, which the event is."""
    outcomes = model_frame.rows.recipe.outcomes
    if len(outcomes) > 1:
        if len(outcomes) > 2 or event is not None:
            raise FarrError(
                "Write cbind(events, others) with two columns, and no ", Option("event"), "."
            )
        for counts in outcomes:
            _require_numbers(counts, model_frame, "cbind()")
        return partial(_as_trials, [counts.name for counts in outcomes], whole), None
    (outcome,) = outcomes
    if outcome.width > 1:
        raise FarrError(f"{outcome.name} has several columns, so it cannot be a yes/no outcome.")
    # If the pilot sample shows 0 and 1, no pass looks for a third value: each block checks.
    is_plain = (
        whole
        and not model_frame.rows.recipe.weights
        and outcome.size == (2 if outcome.levels else 1)
    )
    seen = _some_distinct(model_frame.rows.pilot).tolist()
    trusted = is_plain and seen == [0, 1] and not model_frame.rows.pilot_is_all
    names = named_values(seen, outcome) if trusted else distinct_outcomes(model_frame.rows, outcome)
    if outcome.levels is None:
        values = np.array(list(names.values()))
        are_shares = values[0] >= 0 and values[-1] <= 1 and (values % 1).any()
        if are_shares and event is None:
            if whole and not model_frame.rows.recipe.weights:
                raise FarrError(
                    f"{outcome.name} holds proportions, which need their numbers of trials. "
                    "Write cbind(events, others), or give the trials as weights."
                )
            return partial(_as_shares, outcome.name, whole), None
    if len(set(map(spelling, names))) == 1:
        raise constant_outcome(model_frame, next(iter(names)))
    events = event_levels(model_frame.outcome, list(names), event)
    others = [name for name in names if name not in events]
    read = partial(_as_events, [names[name] for name in events])
    if trusted and not outcome.levels:
        read = partial(_as_checked_events, model_frame.outcome, read)
    return read, Event(events[0], others[0])


def distinct_outcomes(rows: Rows, outcome: Variable) -> dict[str, float]:
    """Some of the outcome's values by name: all of them, if they are few."""
    return named_values(rows.total(_some_distinct, np.union1d).tolist(), outcome)


def named_values(values: list[float], outcome: Variable) -> dict[str, float]:
    levels = outcome.levels
    return {levels[int(value)] if levels else label(value): value for value in values}


def _some_distinct(frame: Frame) -> Array:
    """The least and greatest values and, if there are others, some of those."""
    values = counted_values(frame)
    if not len(values):
        return np.zeros(0)
    low, high = values.min(), values.max()
    between = values[(values != low) & (values != high)]
    others = np.unique(between)[:_VALUES_SHOWN] if len(between) else ()
    return np.array([low] if low == high else [low, *others, high], np.float64)


def event_levels(name: str, levels: list[str], event: object) -> list[str]:
    """The spellings of the event. No order of levels is ever taken to say which it is."""
    meanings = {spelling(level) for level in levels}
    if len(meanings) > 2:
        shown = (
            listing(levels[:_VALUES_SHOWN], limit=6)
            if len(levels) < 7
            else f"{', '.join(levels[:6])}, ..."
        )
        raise FarrError(
            f"A binary outcome has two values, but {name} has {shown}. Say which are the event "
            f"with a condition, such as I({name} == {as_written(levels[-1])}), or leave some "
            "out with subset. For counts of events, write cbind(events, others)."
        )
    coding = next((pair for pair in _PAIRS if meanings == set(pair)), None)
    if event is None:
        wanted = coding[1] if coding else None
    else:
        wanted = spelling(str(event))
        if wanted not in meanings and reads_as_number(wanted):
            wanted = label(float(wanted))
        # In a yes/no outcome, 1, true and yes all name one thing.
        side = next((pair.index(wanted) for pair in _PAIRS if wanted in pair), None)
        if coding and side is not None:
            wanted = coding[side]
    if wanted not in meanings:
        cause = "which is the event is not clear" if event is None else f"not {event!r}"
        raise FarrError(
            f"{name} has the values {listing(levels)}, and {cause}. Name it with ",
            Option("event", as_value(levels[-1])),
            " or ",
            Option("event", as_value(levels[0])),
            ".",
        )
    return [level for level in levels if spelling(level) == wanted]


def opposite_level(level: str) -> str | None:
    """The other half of a yes/no coding, such as "1" for "0"."""
    meaning = spelling(level)
    return next((pair[1 - pair.index(meaning)] for pair in _PAIRS if meaning in pair), None)


def as_value(level: str) -> str | float:
    """A level as an option takes it: a number, if that names it exactly."""
    return float(level) if reads_as_number(level) and label(float(level)) == level else level


def as_written(level: str) -> str:
    return python_literal(as_value(level))


def read_with(model_frame: ModelFrame, read: Callable[[Frame], None]) -> ModelFrame:
    """The model frame, with `read` applied to each frame as it is made."""
    return replace(model_frame, rows=model_frame.rows.read_by(partial(_summed, read)))


def _summed(read: Callable[[Frame], None], frame: Frame) -> None:
    read(frame)
    outcome = frame.outcomes[0]
    total = outcome.sum() if frame.weights is None else np.dot(outcome, frame.weights)
    frame.row_counts = frame.row_counts._replace(outcome=float(total))
