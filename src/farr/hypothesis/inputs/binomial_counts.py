"""Events out of totals, as the tests of proportions take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing
from farr.data.columns import Floats
from farr.data.suspects import spelling
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.arguments import labelled, reference_last
from farr.hypothesis.inputs.count_tables import Counts, counted, event_last
from farr.models.frames.outcomes import opposite_level

_SHAPES = (
    "Give the events and the totals, as in ([15, 25], [50, 60]); a table with a row for each group "
    'and two columns, events first; or a formula such as "outcome ~ group" and its data.'
)


@dataclass(frozen=True, eq=False)
class BinomialCounts:
    counts: Counts  # the events are last

    @property
    def events(self) -> Floats:
        return self.counts.table.reshape(-1, 2)[:, 1]

    @property
    def totals(self) -> Floats:
        return np.asarray(self.counts.table.reshape(-1, 2).sum(axis=1))

    @property
    def labels(self) -> Sequence[str]:
        return self.counts.levels[0] if self.counts.table.ndim == 2 else ["all"]

    @property
    def subject(self) -> str:
        if self.counts.labelled:
            return self.counts.subject
        pairs = zip(self.events.tolist(), self.totals.tolist(), strict=True)
        return listing(f"{events:.0f} of {total:.0f}" for events, total in pairs)

    def against(self, reference: object) -> "BinomialCounts":
        """The two groups, with the `reference` last."""
        order = reference_last(self.labels, reference, numbered=not self.counts.labelled)
        return BinomialCounts(self.counts.take(order, 0))

    def frame(self, **more: Floats) -> pl.DataFrame:
        whole = {"events": self.events.astype(np.int64), "n": self.totals.astype(np.int64)}
        shares = self.events / self.totals
        return pl.DataFrame({"group": self.labels, **whole, "proportion": shares, **more})

    def pooled(self) -> float:
        """The proportion in all groups together, which must leave something to compare."""
        if not self.events.any() or (self.events == self.totals).all():
            raise FarrError(
                f"The outcome is constant: {'every' if self.events.any() else 'no'} row has the "
                "event, so there is nothing to compare. Check the outcome and any subset."
            )
        return float(self.events.sum() / self.totals.sum())


def successes(x: Any, n: Any, event: object, subset: PerRow, weights: PerRow) -> BinomialCounts:
    """From events and totals, a table of two columns, or a formula and its data."""
    if isinstance(x, str) or n is None:
        counts = _with_both_outcomes(counted(x, n, subset=subset, weights=weights), event)
        if counts.table.ndim > 2 or (not counts.labelled and counts.table.shape[-1] != 2):
            raise FarrError(_SHAPES)
        counts = event_last(counts, 1 if event is None and not counts.labelled else event)
    elif event is not None:
        raise FarrError("event goes with a formula or a table. Here x already counts the events.")
    else:
        groups = _labels_of(x)
        if groups and _labels_of(n):
            n = one_for_each("n", n, groups)
        events = one_for_each("x", x, groups) if groups else x
        counts = counted(_as_table(events, n), subset=subset, weights=weights)
        groups = groups or [f"group {i + 1}" for i in range(len(counts.table))]
        counts = replace(counts, levels=[groups, ["no", "yes"]])
    found = BinomialCounts(counts)
    if not found.totals.all():
        empty = [found.labels[i] for i in np.flatnonzero(found.totals == 0).tolist()]
        raise FarrError(f"The total is 0 for {listing(empty)}. Leave out groups that are empty.")
    if isinstance(x, str) and counts.table.ndim == 2 and len(found.labels) == 1:
        raise FarrError(
            f"{counts.names[0]} has only the group {found.labels[0]}. Check any subset or, for one "
            f'proportion, write "{counts.names[1]} ~ 1".'
        )
    return found


def _labels_of(given: Any) -> list[str]:
    found = labelled(given)
    return list(map(str, found.levels[0])) if found and len(found.levels) == 1 else []


def _as_table(x: Any, n: Any) -> Floats:
    try:
        events, totals = (np.atleast_1d(np.asarray(given, np.float64)) for given in (x, n))
    except (TypeError, ValueError, OverflowError):
        raise FarrError(_SHAPES) from None
    if events.ndim > 1 or events.shape != totals.shape:
        raise FarrError(f"x and n need one number for each group. {_SHAPES}")
    if (events > totals).any():
        raise FarrError(f"There are more events than the total. {_SHAPES}")
    with np.errstate(invalid="ignore", over="ignore"):  # refused later, as any bad count is
        return np.column_stack([totals - events, events])


def both_outcomes(levels: Sequence[str], event: object) -> list[str]:
    """No events, or all, is still a proportion, so a yes/no outcome gets the value it lacks."""
    if len(levels) != 1:
        return list(levels)
    other = opposite_level(levels[0]) or (f"not {levels[0]}" if str(event) == levels[0] else None)
    return [*levels, other] if other else list(levels)


def _with_both_outcomes(counts: Counts, event: object) -> Counts:
    levels = both_outcomes(counts.levels[-1], event)
    if not counts.labelled or len(levels) == len(counts.levels[-1]):
        return counts
    table = np.concatenate([counts.table, np.zeros_like(counts.table)], axis=-1)
    return replace(counts, table=table, levels=[*counts.levels[:-1], levels])


def one_for_each(option: str, given: Any, levels: Sequence[str]) -> Floats:
    """An option's finite number for each level, by label if it has labels, or else in order."""
    values = given
    if found := labelled(given):
        keys, needed = _labels_of(given), list(levels)
        if set(keys) != set(needed):
            keys, needed = list(map(spelling, keys)), list(map(spelling, needed))
        named = dict(zip(keys, found.values, strict=False))
        matches = len(named) == len(keys) and set(keys) == set(needed)
        values = [named[level] for level in needed] if matches else []
    try:
        numbers = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(0)
    if numbers.shape != (len(levels),) or not np.isfinite(numbers).all():
        wanted = (
            f" for each of {listing(levels)}, in that order or in a dict by those labels"
            if len(levels) > 1
            else ""
        )
        raise FarrError(f"{option} must be one number{wanted}, not {given!r:.80}.")
    return numbers
