"""Who is at risk when. Each row gets a time point: the last in its stratum at which it is at risk.

Time points are numbered in order of time, stratum after stratum, and each stratum opens with one
that comes before any time. Sums by time point, accumulated within strata, then give every risk set
with no sorting of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats, cached_if_few
from farr.display.numbers import label
from farr.engine.groups import Entry, grouped_total
from farr.engine.rows import Rows
from farr.formula.frame import Frame
from farr.formula.variables import Variable
from farr.models.frames.outcomes import refuse
from farr.models.frames.status import Status
from farr.stats.sorted_values import SortedValues, distinct

# Times this close, or this close beside their mean, are one time, as in R's aeqSurv.
TIED = 2.0**-26
# Up to this many, every time gets a time point in every stratum, which spares a pass.
# A curve, having no columns to sum at each time point, can afford more.
FULL_GRID = 8192


class RiskTable(NamedTuple):
    """For each time point. All but `ties` are sums of weights."""

    leaving: Floats
    events: Floats
    ties: Floats  # rows with the event
    at_risk: Floats


@dataclass(frozen=True, eq=False)
class Timeline:
    """A key is a stratum's cell times `span`, plus the rank of a time from 1."""

    status: Status
    clocks: Sequence[str]  # the variables of the start, if there is one, and of the stop
    times: SortedValues
    strata: Sequence[tuple[Variable, SortedValues]]
    chosen: SortedValues | None = None  # the keys that have a time point, unless all have

    @property
    def has_start_times(self) -> bool:
        return len(self.clocks) > 1

    @cached_property
    def span(self) -> int:
        return len(self.times) + 1

    @cached_property
    def cells(self) -> int:
        return prod(len(values) for _, values in self.strata)

    def __len__(self) -> int:
        return self.cells * self.span if self.chosen is None else len(self.chosen)

    @cached_property
    def keys(self) -> Array:
        return np.arange(len(self)) if self.chosen is None else self.chosen.values.astype(np.int64)

    @cached_property
    def time(self) -> Floats:
        """Of each time point. That which opens a stratum has minus infinity."""
        return np.asarray(np.concatenate([[-np.inf], self.times.values])[self.keys % self.span])

    @cached_property
    def openings(self) -> Array:
        if self.chosen is None:
            return np.arange(0, len(self), self.span)
        return np.flatnonzero(self.keys % self.span == 0) if self.strata else np.zeros(1, np.intp)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.openings, append=len(self))

    @cached_property
    def stratum(self) -> Array:
        """Of each time point, counting from 0."""
        return np.repeat(np.arange(len(self.openings)), self.sizes)

    def first_key(self, frame: Frame) -> Array | int:
        cell: Array | int = 0
        for variable, values in self.strata:
            cell = cell * len(values) + values.at_most(frame.values[variable.name]) - 1
        return cell * self.span

    def time_point_of(self, keys: Array) -> Array:
        return keys if self.chosen is None else self.chosen.at_most(keys) - 1

    def place(self, frame: Frame) -> None:
        """Make the outcomes the event, the time point and, with late entry, the last one missed."""
        first, ranks = self.first_key(frame), self.ranks(frame)
        time_points = [
            self.time_point_of(first + rank if self.strata else rank) for rank in reversed(ranks)
        ]
        frame.outcomes = [self.status.happened(frame), *time_points]

    def entry_time_points(self, outcomes: Sequence[Array]) -> Array:
        """Each row's last time point before it is at risk, from the outcomes that `place` makes."""
        return outcomes[2] if self.has_start_times else self.openings[self.stratum[outcomes[1]]]

    def ranks(self, frame: Frame) -> list[Array]:
        ranks = [self.times.at_most(frame.values[name]) for name in self.clocks]
        if ranks[1:]:
            start, stop = self.clocks
            rule = (
                f"it must come after {start}, where follow-up starts. Correct the times or leave "
                "such rows out with subset. For an event on the day of entry, add half a day."
            )
            refuse(ranks[1] <= ranks[0], frame, stop, frame.values[stop], rule)
        return ranks

    @cached_property
    def _equal_sized(self) -> list[Array | slice]:
        """The time points of the strata of each size, which can be accumulated as one array."""
        if not self.strata:
            return [slice(None)]
        sizes = self.sizes
        starts = ((size, self.openings[sizes == size]) for size in np.unique(sizes).tolist())
        return [
            first[:, None] + np.arange(size) if len(first) > 1 else slice(first[0], first[0] + size)
            for size, first in starts
        ]

    def accumulate(self, table: Floats, backwards: bool = False) -> Floats:
        """Running sums over time, in place. Each stratum starts afresh, losing no digits."""
        order = slice(None, None, -1 if backwards else 1)
        if self.chosen is None and table.flags.c_contiguous:  # every stratum has every time
            in_order = table.reshape(-1, self.span)[:, order]
            np.add.accumulate(in_order, axis=-1, out=in_order)
            return table
        for time_points in self._equal_sized:
            part = table[..., time_points]
            np.add.accumulate(in_order := part[..., order], axis=-1, out=in_order)
            if not isinstance(time_points, slice):
                table[..., time_points] = part
        return table

    def risk_table(self, rows: Rows) -> RiskTable:
        def entries(frame: Frame) -> Iterator[Entry]:
            event, time_point, *missed = frame.outcomes
            weights = 1.0 if frame.weights is None else frame.weights
            yield 0, 2 * time_point + event, weights
            if frame.weights is not None:
                yield 1, 2 * time_point + event, 1.0
            if missed:
                yield 2, 2 * missed[0], weights

        lines = 3 if self.has_start_times else 1 + bool(rows.recipe.weights)
        table = grouped_total(rows, entries, lines, 2 * len(self))
        leaving, events = table[0, ::2] + table[0, 1::2], table[0, 1::2].copy()
        change = leaving - table[2, ::2] if self.has_start_times else leaving.copy()
        ties = table[1, 1::2].copy() if rows.recipe.weights else events
        return RiskTable(leaving, events, ties, self.accumulate(change, backwards=True))

    def is_observed(self, table: RiskTable) -> Array:
        """Whether anyone is at risk at each time point, despite rounding in sums of weights."""
        return np.asarray(table.at_risk > 1e-9 * table.leaving[table.leaving > 0].min(initial=1))

    def per_person(self, table: RiskTable) -> Floats:
        """1 / the number at risk at each time point, or 0 where nobody is."""
        return np.divide(1, table.at_risk, out=np.zeros(len(self)), where=self.is_observed(table))

    def just_before(self, survival: Floats) -> Floats:
        """S(t-), from S(t) at each time point."""
        before = np.roll(survival, 1, axis=-1)
        before[..., self.openings] = 1
        return before

    def labels(self, time_points: Array) -> dict[str, pl.Series]:
        """Each variable of the strata, at these time points."""
        if not self.strata:
            return {}
        shape = [len(values) for _, values in self.strata]
        places = np.unravel_index(self.keys[time_points] // self.span, shape)
        return {
            variable.name: _texts(tuple(level_names(variable, values.values)))[pl.Series(at)]
            for (variable, values), at in zip(self.strata, np.array(places, np.uint32), strict=True)
        }


@cached_if_few
def _texts(names: tuple[str, ...]) -> pl.Series:
    return pl.Series(names, dtype=pl.String)


def level_names(variable: Variable, values: Floats) -> list[str]:
    levels = variable.levels
    return [levels[int(value)] if levels else label(value) for value in values.tolist()]


def on_timeline(
    rows: Rows, status: Status, strata: Sequence[str], every_time: bool = False
) -> tuple[Rows, Timeline]:
    """The rows with their time points as outcomes. Only times of events need one, unless asked."""
    clocks = [variable.name for variable in rows.recipe.outcomes[:-1]]
    rows = rows.read_by(None)
    found = zip(*rows.map(partial(_distinct, clocks, strata)), strict=True)
    times, *groups = (distinct(np.concatenate(parts)) if parts[1:] else parts[0] for parts in found)
    apart = np.ones(len(times), bool)
    apart[1:] = times[1:] - times[:-1] > TIED * max(1.0, times.mean())
    variables = [rows.recipe.variables[name] for name in strata]
    by_variable = list(zip(variables, map(SortedValues, groups), strict=True))
    line = Timeline(status, clocks, SortedValues(times[apart]), by_variable)
    if line.cells * line.span > 2**53:
        raise FarrError("The strata have too many combinations. Make them one column of codes.")
    if line.cells * line.span > FULL_GRID * (8 if every_time else 1) and (strata or not every_time):
        keys = distinct(np.concatenate(list(rows.map(partial(_keys, line, every_time)))))
        line = replace(line, chosen=SortedValues(keys))
    return rows.read_by(line.place), line


def _distinct(clocks: Sequence[str], strata: Sequence[str], frame: Frame) -> list[Floats]:
    times = distinct(np.concatenate([frame.values[name] for name in clocks]))
    if len(times) and times[0] < 0:
        rule = "a time cannot be negative. Correct it, or count time from an earlier origin."
        for name in clocks:
            refuse(frame.values[name] < 0, frame, name, frame.values[name], rule)
    if wide := [name for name in strata if frame.values[name].ndim > 1]:
        raise FarrError(f"{wide[0]} has several columns, so it cannot make groups. Use cut().")
    return [times, *(distinct(frame.values[name]) for name in strata)]


def _keys(line: Timeline, every_time: bool, frame: Frame) -> Floats:
    first = np.atleast_1d(line.first_key(frame))
    if every_time:
        return distinct(np.concatenate([first, *(first + rank for rank in line.ranks(frame))]))
    events = np.flatnonzero(line.status.happened(frame))
    ranks = line.times.at_most(frame.values[line.clocks[-1]].take(events))
    return distinct(np.concatenate([first, ranks + (first.take(events) if line.strata else 0)]))


def read_times(given: Any) -> Floats:
    try:
        times = np.atleast_1d(np.asarray(given, np.float64))
    except (TypeError, ValueError):
        times = np.zeros(0)
    if times.ndim > 1 or not len(times) or not (np.isfinite(times) & (times >= 0)).all():
        raise FarrError(
            f"Times are numbers from 0, in the data's unit, as in [1, 5]; not {given!r:.60}."
        )
    return times
