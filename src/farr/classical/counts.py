"""Tables of counts as tests take them: rows are the exposure, and columns the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import polars as pl

from farr.classical.selection import Selection, select, select_arrays, sides
from farr.data.columns import Array, Floats
from farr.data.memory import is_from
from farr.engine.products import sums_by_code
from farr.errors import FarrError, Note
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, Tally

MAX_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Counts:
    """One axis for each variable: the exposure, then the outcome, then any strata."""

    table: Floats
    names: Sequence[str]
    levels: Sequence[Sequence[str]]
    labelled: bool  # False if the levels are only positions in a bare table
    tally: Tally | None = None
    facts: Sequence[str] = ()
    notes: Sequence[Note] = ()

    @property
    def subject(self) -> str:
        if not self.labelled:
            return (
                f"a {' x '.join(map(str, self.table.shape))} table"
                if self.table.ndim > 1
                else "counts"
            )
        return " by ".join(self.names[1::-1]) + "".join(f", within {n}" for n in self.names[2:])

    def frame(self) -> pl.DataFrame:
        """The counts to print, summed over any strata."""
        table = self.table.sum(axis=2) if self.table.ndim == 3 else self.table
        table = table.astype(np.int64) if not (table % 1).any() else table
        if table.ndim == 1:
            return pl.DataFrame({self.names[0]: self.levels[0], "count ": table})
        prefix = f"{self.names[1]} = " * self.labelled
        columns = {prefix + level: table[:, i] for i, level in enumerate(self.levels[1])}
        return pl.DataFrame({self.names[0] * self.labelled or " ": self.levels[0], **columns})


def counted(
    x: Any,
    y: Any = None,
    *,
    subset: PerRow = None,
    weights: PerRow = None,
    strata: PerRow = None,
    keep_empty: bool = False,
) -> Counts:
    """From ("outcome ~ exposure", data), ("~ exposure + outcome", data), one variable, two arrays
    (exposure, outcome), or a table. `weights` is a column of counts.

    Levels with no rows are dropped, unless `keep_empty`. A given table stays as it is.
    """
    options = {"subset": subset, "weights": weights, "strata": strata}
    if isinstance(x, str):
        left, right = sides(x)
        if not 1 <= len(nodes := right + left) <= 2:
            raise FarrError('Write "outcome ~ exposure", or "~ variable" for one, then the data.')
        return _tabulate(select(nodes, [True] * len(nodes), y, **options), keep_empty)
    if y is not None:
        return _tabulate(select_arrays({"x": x, "y": y}, [True, True], **options), keep_empty)
    if any(option is not None for option in options.values()):
        raise FarrError("subset, weights and strata go with a formula, not with a table of counts.")
    given = getattr(x, "counts", x)  # as a crosstab has
    return given if isinstance(given, Counts) else _given_table(x)


def _tabulate(selection: Selection, keep_empty: bool) -> Counts:
    names, shape = tuple(selection.names), [variable.size for variable in selection.variables]
    if prod(shape) > MAX_CELLS:
        raise FarrError(
            f"The table would have {prod(shape):,} cells, and the limit is {MAX_CELLS:,}. "
            "Leave out identifiers, and cut() measurements into groups."
        )

    def summarise(frame: Frame) -> Floats:
        return sums_by_code(frame.cells(names), prod(shape))(frame.weights)

    table = selection.rows.total(summarise).reshape(shape, order="F")
    selection.require_rows()
    levels = [list(variable.suffixes) for variable in selection.variables]
    for axis in range(table.ndim * (not keep_empty)):
        used = np.flatnonzero(np.moveaxis(table, axis, 0).reshape(shape[axis], -1).any(axis=1))
        table, levels[axis] = table.take(used, axis), [levels[axis][i] for i in used]
    facts, notes = selection.facts(), selection.notes()
    return Counts(_checked(table), names, levels, True, selection.rows.tally, facts, notes)


def _given_table(given: Any) -> Counts:
    try:
        table = _checked(np.array(given, np.float64))
    except (TypeError, ValueError):
        raise FarrError(
            "A table of counts is numbers in rows of equal length, such as [[10, 5], [3, 12]]. "
            'For a row per person, give a formula such as "outcome ~ exposure" and the data.'
        ) from None
    if is_from("pandas", given, "DataFrame"):
        axes = (given.index, given.columns)
        names = [
            str(axis.name or default) for axis, default in zip(axes, ("row", "column"), strict=True)
        ]
        return Counts(table, names, [[str(level) for level in axis] for axis in axes], True)
    names = ["category"] if table.ndim == 1 else ["row", "column", "stratum"][: table.ndim]
    levels = [
        [f"{name} {i + 1}" for i in range(n)] for name, n in zip(names, table.shape, strict=True)
    ]
    return Counts(table, names, levels, False)


def _checked(table: Array) -> Floats:
    if not 1 <= table.ndim <= 3 or not table.size:
        raise FarrError("A table of counts has one, two or three dimensions, and is not empty.")
    if not (np.isfinite(table) & (table >= 0) & (np.abs(table - table.round()) < 1e-7)).all():
        raise FarrError("Counts must be whole numbers, 0 or more. Give counts, not percentages.")
    return np.asarray(table.round())
