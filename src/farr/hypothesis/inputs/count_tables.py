"""Tables of counts as tests take them: rows are the exposure, and columns the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, listing
from farr.core.messages import Function
from farr.data.columns import Array, Floats
from farr.data.vocabulary import Vocabulary
from farr.display.frames import columns_frame
from farr.engine.products import sums_by_code
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, RowCounts
from farr.hypothesis.inputs.arguments import (
    counts_only,
    is_observations,
    labelled,
    level_position,
    raw_data_notes,
    unwrapped,
)
from farr.hypothesis.inputs.complete_cases import Selection, select_arrays, sides
from farr.hypothesis.inputs.subjects import select_subjects
from farr.hypothesis.result import TestKind, Topic
from farr.models.frames.outcomes import event_levels
from farr.models.frames.weights import STATE_THE_DESIGN, require_counts

MAX_CELLS = 5_000_000  # 40 MB
MAX_COUNT = 1e15  # whole numbers are exact up to here


@dataclass(frozen=True, eq=False)
class Counts:
    """One axis for each variable: the exposure, then the outcome, then any strata."""

    table: Floats
    names: Sequence[str]
    levels: Sequence[Sequence[str]]
    labelled: bool  # False if the levels are only positions in a bare table
    row_counts: RowCounts | None = None
    facts: Sequence[str] = ()
    notes: Sequence[Note] = ()
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    weighted: Floats | None = None  # under a study design; `table` then counts the sample's rows

    def topic(self, kind: TestKind) -> Topic:
        """With two outcomes, the event is the last."""
        names, axis = self.names if self.labelled else [], min(1, self.table.ndim - 1)
        table = self.table.sum(axis=2) if self.table.ndim == 3 else self.table
        topic = Topic(kind, self.vocabulary, "".join(names[axis : axis + 1]))
        if kind == "symmetry":
            cells = [(0, 1), (1, 0)] if len(table) == 2 else []
            moves = [(table[i, j], (self.levels[0][i], self.levels[1][j])) for i, j in cells]
            return topic._replace(pair=names, moves=moves)
        if axis:
            strata = self.names[2:] if self.labelled else ["the table"] * (self.table.ndim - 2)
            topic = topic._replace(exposures=names[:1], groups=self.levels[0], strata=strata)
        if table.shape[-1] != 2 or kind == "fit" or self.weighted is not None:
            return topic
        shares = [(row[1], sum(row)) for row in table.reshape(-1, 2).tolist()]
        return topic._replace(event=self.levels[axis][1], shares=shares)

    @property
    def subject(self) -> str:
        if not self.labelled:
            return (
                f"a {' x '.join(map(str, self.table.shape))} table"
                if self.table.ndim > 1
                else "counts"
            )
        return " by ".join(self.names[1::-1]) + "".join(f", within {n}" for n in self.names[2:])

    def take(self, positions: Sequence[int] | Array, axis: int) -> "Counts":
        """With only these levels of one variable, in this order."""
        levels = list(self.levels)
        levels[axis] = [levels[axis][i] for i in positions]
        weighted = None if self.weighted is None else self.weighted.take(positions, axis)
        return replace(
            self, table=self.table.take(positions, axis), levels=levels, weighted=weighted
        )

    def empty(self, axis: int) -> Array:
        """Which levels of one variable have no counts."""
        others = tuple(i for i in range(self.table.ndim) if i != axis)
        return np.asarray(~self.table.any(axis=others))

    @property
    def is_full(self) -> bool:
        """Whether every cell has a count, so that no level can be empty."""
        return bool(np.count_nonzero(self.table) == self.table.size)

    def without_empty(self) -> "Counts":
        if self.is_full:
            return self
        counts = self
        for axis in range(self.table.ndim):
            if (empty := self.empty(axis)).any():
                counts = counts.take(np.flatnonzero(~empty), axis)
        return counts

    def about(
        self,
        facts: Sequence[str] = (),
        notes: Sequence[Note] = (),
        subject: str = "",
        kind: TestKind = "table",
    ) -> dict[str, Any]:
        """What a `Test` says of its input, with these facts and notes too. Raises the warnings."""
        return {
            "subject": subject or self.subject,
            "topic": self.topic(kind),
            "rows": self.row_counts,
            "facts": [*self.facts, *facts],
            "notes": announce([*self.notes, *notes]),
        }

    def frame(self) -> pl.DataFrame:
        """The counts to print, summed over any strata."""
        table = self.table.sum(axis=2) if self.table.ndim == 3 else self.table
        table = table.astype(np.int64) if not (table % 1).any() else table
        if table.ndim == 1:
            return columns_frame({self.names[0]: self.levels[0], "count ": table})
        prefix = f"{self.names[1]} = " if self.labelled else ""
        columns = {prefix + level: table[:, i] for i, level in enumerate(self.levels[1])}
        return columns_frame({self.names[0] if self.labelled else " ": self.levels[0], **columns})


def counted(
    x: Any,
    y: Any = None,
    *,
    subset: PerRow = None,
    weights: PerRow = None,
    strata: PerRow = None,
    keep_empty: bool = False,
) -> Counts:
    """From ("outcome ~ exposure", data), ("~ exposure + outcome", data), one variable, one column
    of categories, two arrays (exposure, outcome), or a table. `weights` is a column of counts.

    Levels with no rows are dropped, unless `keep_empty`. A given table stays as it is.
    """
    options = {"subset": subset, "weights": weights, "strata": strata}
    if isinstance(x, str):
        return tabulate(categories(x, y, **options), keep_empty)
    if y is not None:
        return tabulate(select_arrays({"x": x, "y": y}, [True, True], **options), keep_empty)
    if is_observations(x := unwrapped(x)):
        return tabulate(select_arrays({"x": x}, [True], **options), keep_empty)
    if any(option is not None for option in options.values()):
        raise FarrError("subset, weights and strata go with a formula, not with a table of counts.")
    given = getattr(x, "counts", x)  # as a crosstab has
    if isinstance(given, Counts) and given.weighted is not None:
        raise FarrError("This table has lost its study design. Give the formula and the data.")
    return given if isinstance(given, Counts) else _given_table(x)


def categories(formula: str, data: Any, **options: Any) -> Selection:
    """The exposure, if there is one, then the outcome. The options are those of `select`."""
    left, right = sides(formula)
    if len(nodes := right + left) > 2:
        first, second, third = (node.text for node in (left + right)[:3])
        raise FarrError(
            f"A table crosses two variables, but this formula has {len(nodes)}: "
            f'{listing(node.text for node in left + right)}. Take two at a time, as in "{first} ~ '
            f'{second}". To allow for {third}, use ',
            Function("mantel_haenszel_test"),
            f' with "{first} ~ {second} | {third}", or ',
            Function("glm"),
            ".",
        )
    if not nodes:
        raise FarrError('Write "outcome ~ exposure", or "~ variable" for one, then the data.')
    return select_subjects(nodes, [True] * len(nodes), data, **options)


def event_last(counts: Counts, event: object = None, reference: object = None) -> Counts:
    """With the event in the last of two columns, and any `reference` exposure in the first row.

    The event is found as `glm` finds it. In a bare table it is the second column, and `event`
    and `reference` are positions counted from 1.
    """
    axis = min(1, counts.table.ndim - 1)
    name, levels = counts.names[axis], list(counts.levels[axis])
    if len(levels) != 2:
        raise FarrError(
            f"This needs an outcome with two values, but {name if counts.labelled else 'the table'}"
            f" has {'only ' if len(levels) == 1 else ''}{listing(levels)}. Check the outcome "
            "and any subset, or say which values are the event with a condition, such as "
            'I(stage == "IV").'
        )
    if counts.labelled:
        last = levels.index(event_levels(name, levels, event)[0])
    else:
        last = 1 if event is None else _position(counts, axis, "event", event)
    prefix = f"{name} = " if counts.labelled else ""
    fact = f"Event: {prefix}{levels[last]} (against {levels[1 - last]})"
    facts = [*counts.facts, fact]
    return reference_first(replace(counts.take([1 - last, last], axis), facts=facts), reference)


def reference_first(counts: Counts, reference: object) -> Counts:
    if reference is None:
        return counts
    first = _position(counts, 0, "reference", reference)
    return counts.take([first, *(i for i in range(len(counts.table)) if i != first)], 0)


def _position(counts: Counts, axis: int, option: str, given: object) -> int:
    return level_position(option, given, counts.levels[axis], numbered=not counts.labelled)


def tabulate(selection: Selection, keep_empty: bool = False) -> Counts:
    names, shape = tuple(selection.names), [variable.size for variable in selection.variables]
    if prod(shape) > MAX_CELLS:
        raise FarrError(
            f"The table would have {prod(shape):,} cells, and the limit is {MAX_CELLS:,}. "
            "Leave out identifiers, and cut() measurements into groups."
        )

    def summarise(frame: Frame) -> Floats:
        if frame.weights is not None and not _are_whole(frame.weights):
            raise FarrError(
                "Weights here are counts of people, so must be whole numbers. ", STATE_THE_DESIGN
            )
        return sums_by_code(frame.cells(names), prod(shape))(frame.weights)

    def rows_and_weights(frame: Frame) -> Floats:
        total, weights = sums_by_code(frame.cells(names), prod(shape)), np.asarray(frame.weights)
        return np.array([total(np.sign(weights)), total(weights)])

    weighted = None
    if selection.design and selection.design.weights:
        both = selection.rows.total(rows_and_weights)
        table, weighted = (line.reshape(shape, order="F") for line in both)
    else:
        table = selection.rows.total(summarise).reshape(shape, order="F")
        weighted = table if selection.design else None
    selection.require_rows()
    levels = [list(variable.suffixes) for variable in selection.variables]
    facts, notes = selection.facts(), selection.notes()
    if selection.rows.recipe.weights and not selection.design:
        facts.append(f"Total count: {table.sum():.0f}")
        require_counts(selection.rows)
    if selection.rows.recipe.weights:
        table = _checked(table.ravel()).reshape(shape)
    counts = Counts(
        np.ascontiguousarray(table),
        names,
        levels,
        True,
        selection.rows.row_counts,
        facts,
        notes,
        selection.vocabulary,
        weighted,
    )
    return counts if keep_empty else counts.without_empty()


def _given_table(given: Any) -> Counts:
    found = labelled(given)
    try:
        table = _checked(np.array(found.values if found else given, np.float64))
    except (TypeError, ValueError, OverflowError):
        raise FarrError(
            "A table of counts is numbers in rows of equal length, such as [[10, 5], [3, 12]]. "
            'For a row per person, give a formula such as "outcome ~ exposure" and the data.'
        ) from None
    notes = raw_data_notes(given, table)
    if found:
        table, labels, left_out = counts_only(table, found)
        return Counts(table, found.names, labels, True, notes=[*notes, *left_out])
    names = ["category"] if table.ndim == 1 else ["row", "column", "stratum"][: table.ndim]
    levels = [
        [f"{name} {i + 1}" for i in range(n)] for name, n in zip(names, table.shape, strict=True)
    ]
    return Counts(table, names, levels, False, notes=notes)


def _are_whole(counts: Array) -> bool:
    return bool((np.abs(counts - counts.round()) < 1e-7).all())


def _checked(table: Array) -> Floats:
    if not 1 <= table.ndim <= 3 or not table.size:
        raise FarrError("A table of counts has one, two or three dimensions, and is not empty.")
    in_range = ((table > -1e-7) & (table <= MAX_COUNT)).all()
    if not in_range or not _are_whole(table):
        raise FarrError(
            f"Counts must be whole numbers, from 0 to {MAX_COUNT:g}. Give counts, not percentages."
        )
    return np.abs(table.round())
