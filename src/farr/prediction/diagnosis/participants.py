"""Whose rows a diagnostic study has: who has the condition, and whether anyone appears twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from farr.core.errors import FarrError, listing
from farr.core.messages import Message, Option
from farr.data.columns import Array
from farr.data.identifiers import MOST_STREAMED_ROWS, names_a_person
from farr.data.sources import Source
from farr.data.suspects import spelling
from farr.engine.rows import Rows
from farr.formula.frame import counted
from farr.models.frames.copies import column_of
from farr.models.frames.outcomes import event_levels
from farr.stats.sorted_values import is_increasing

FEWEST_PEOPLE = 3  # a yes-or-no `patient` names nobody
_RESULTS = ({"positive", "negative"}, {"pos", "neg"}, {"+", "-"})
_POSITIVE = ("positive", "pos", "+")


def positive_levels(name: str, levels: Sequence[str], given: object) -> list[str]:
    """As `event_levels`, which does not know the words for a test's results."""
    if given is None and set(map(spelling, levels)) in _RESULTS:
        return [level for level in levels if spelling(level) in _POSITIVE]
    return event_levels(name, list(levels), given)


def require_both_groups(name: str, levels: Sequence[str]) -> None:
    """`levels` are the outcome's, in the rows used."""
    if len(set(map(spelling, levels))) < 2:
        raise FarrError(
            f"This needs people with the condition and people without it, but {name} has only "
            f"{listing(levels)}. Check the data and any subset."
        )


@dataclass(frozen=True, eq=False)
class Participants:
    """The rows of some data that an analysis used."""

    source: Source
    rows: Rows
    outcome_columns: Sequence[str] = ()

    @cached_property
    def positions(self) -> Array:
        return self.rows.collect(lambda frame: counted(frame).positions)

    def clusters(self) -> Array | None:
        """Each row's value of the cluster, if one was named."""
        if (cluster := self.rows.recipe.cluster) is None:
            return None
        return self.rows.collect(lambda frame: counted(frame).values[cluster.name])

    @property
    def _identifiers(self) -> list[str]:
        table = self.rows.table
        if table.is_streamed and table.height > MOST_STREAMED_ROWS:
            return []
        return [name for name in self.source.names if names_a_person(name)]

    def repeats(self) -> Message | None:
        """Says so if a column identifies people, and someone has several of these rows."""
        for name in self._identifiers:
            if (
                not FEWEST_PEOPLE
                <= _distinct(people := column_of(self.source, name))
                < people.count()
            ):
                continue
            people = people.gather(self.positions)
            if (distinct := _distinct(people)) < people.count():
                return Message(
                    f"The {people.count():,} rows come from {distinct:,} people ({name}), and one "
                    "person's results are seldom independent. Allow for that with ",
                    Option("cluster", name),
                    ".",
                )
        return None

    def require_one_row_each(self) -> None:
        if message := self.repeats():
            otherwise = Option("independent", True)
            raise FarrError(message, " If they are different people, say so with ", otherwise, ".")

    def in_common(self, other: "Participants") -> tuple[str, int] | None:
        """A column that identifies people, and how many of them both have, if any."""
        for name in filter(other._identifiers.__contains__, self._identifiers):
            mine, theirs = (
                column_of(each.source, name)
                .gather(each.positions)
                .drop_nulls()
                .unique()
                .cast(pl.String)
                for each in (self, other)
            )
            shared = int(mine.is_in(theirs.implode()).sum())
            if shared and len(mine) + len(theirs) - shared >= FEWEST_PEOPLE:
                return name, shared
        return None

    def has_same_data(self, other: "Participants") -> bool:
        """Whether the two tables agree, row by row, in their outcomes, markers and identifiers.

        Outcomes alone prove nothing: any two studies of 50 cases and then 50 controls agree.
        """
        if self.rows.table.height != other.rows.table.height:
            return False
        recipes = (self.rows.recipe, other.rows.recipe)
        read = {name for r in recipes for v in (*r.outcomes, *r.predictors) for name in v.columns}
        names = {*read, *self._identifiers} & {*self.source.names} & {*other.source.names}
        return bool(names - {*self.outcome_columns, *other.outcome_columns}) and all(
            column_of(self.source, name).equals(column_of(other.source, name)) for name in names
        )


def _distinct(values: pl.Series) -> int:
    values = values.drop_nulls()
    # Values that increase, or whose sorted hashes do, all differ. That is quicker than counting.
    if values.dtype.is_numeric() and is_increasing(values.to_numpy()):
        return len(values)
    return len(values) if is_increasing(np.sort(values.hash().to_numpy())) else values.n_unique()


def numbered(labels: Array) -> Array:
    """A code for each different label, from 0."""
    return np.unique(labels, return_inverse=True)[1]
