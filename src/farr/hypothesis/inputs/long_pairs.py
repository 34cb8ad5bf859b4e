"""Pairs from a row for each measurement, written "value ~ occasion | subject"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import Function, Option
from farr.data.table import SINGLE_PRECISION
from farr.formula.binding import PerRow
from farr.formula.parser import unquoted
from farr.hypothesis.inputs.arguments import any_two, reference_last
from farr.hypothesis.inputs.complete_cases import Selection, select_arrays, split_strata
from farr.hypothesis.inputs.repeated import repeated


@dataclass(frozen=True, eq=False)
class _Widened(Selection):
    long_facts: Sequence[str] = ()

    def facts(self, unit: str = "Rows") -> list[str]:
        return list(self.long_facts)


def is_long(x: Any) -> bool:
    return isinstance(x, str) and split_strata(x)[1] is not None


def long_pairs(x: str, data: Any, subset: PerRow, reference: object) -> Selection:
    """A column for each of the two occasions, with any `reference` second."""
    found = repeated((x, data), None, subset)
    long, (outcome, occasion, _) = found.selection, found.selection.variables
    if found.labels[2:]:
        raise FarrError(
            f"A pair has two values, but {occasion.name} has {len(found.labels)}: "
            f"{listing(found.labels)}. Use ",
            Function("friedman_test"),
            " or a mixed model, or choose two with ",
            Option("subset"),
            ".",
            any_two(occasion.name, found.labels, long.rows.row_counts),
        )
    order = reference_last(found.labels, reference, numbered=False)
    is_single = SINGLE_PRECISION in map(long.rows.table.precision, outcome.columns)
    values = found.values[order].astype(np.float32 if is_single else np.float64)
    words, names = long.vocabulary, {}  # each new column, and its label
    what, when = (unquoted(variable.name) for variable in (outcome, occasion))
    for level in (found.labels[i] for i in order):
        label = f"{words.name(what)} for {words.name(when)} = {words.level(when, level)}"
        names[f"{what} for {when} = {level}"] = label
    wide = select_arrays(dict(zip(names, values, strict=True)), [False, False])
    units = dict.fromkeys(names, words.unit(what))
    words = replace(words, names={**words.names, **names}, units={**words.units, **units})
    return _Widened(wide.rows, wide.variables, found.notes(), words, long_facts=found.facts())
