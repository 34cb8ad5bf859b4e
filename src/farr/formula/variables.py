"""A variable of a model: a bound expression, and whether it gives numbers or categories."""

from dataclasses import dataclass, replace

import numpy as np

from farr.core.errors import Note
from farr.data.columns import Array, Column, Factor, is_missing
from farr.data.table import Table
from farr.formula.binder import Binder
from farr.formula.expressions import Apply, Columns, Expression, Lookup
from farr.formula.syntax import Node
from farr.formula.values import as_factor, numbers, recode
from farr.formula.withheld import public_text


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    expression: Expression
    columns: tuple[str, ...]  # the data's columns that it is made from
    levels: tuple[str, ...] | None = None  # None for numbers
    width: int = 1  # more for a basis
    masked_name: str | None = None  # if the name holds identifiers
    # Only strata() has one, which goes before each level in the names of its columns.
    stratum_prefix: str | None = None

    @property
    def public_name(self) -> str:
        """As results state a subset, weights or an offset."""
        return self.masked_name or self.name

    @property
    def size(self) -> int:
        return self.width if self.levels is None else len(self.levels)

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What follows the variable's name in the names of its columns."""
        if self.levels is not None:
            return self.levels
        return tuple(str(i + 1) for i in range(self.width)) if self.width > 1 else ("",)

    def typed(self, example: Column) -> "Variable":
        """This variable, with the levels or the width that an example of its values shows."""
        if isinstance(example, Factor):
            return replace(self, levels=example.levels, width=1)
        return replace(self, width=example.shape[1]) if example.ndim > 1 else self

    def evaluate(self, columns: Columns) -> Column:
        value: Column = self.expression(columns)
        return value

    def coded(self, value: Column) -> Array:
        """Values as the design takes them: numbers, or positions in this variable's levels."""
        if isinstance(value, Factor) and value.levels is self.levels:
            return value.codes
        if self.levels is not None:
            return recode(value, self.levels, self.name).codes
        return numbers(value) if isinstance(value, Factor) else value


def bind_stratum(node: Node, binder: Binder) -> Variable:
    """strata(g) in an interaction: a factor whose columns are named as in R, "g=1" for numbers."""
    (groups,) = node.children
    example = binder.variable(groups)(binder.table.no_rows)
    is_named = isinstance(example, Factor) and example.kind != "logical"
    variable = bind_variable(replace(node, value="factor"), binder)
    return replace(variable, name=node.text, stratum_prefix="" if is_named else f"{groups.text}=")


def bind_cluster(node: Node, binder: Binder) -> Variable:
    """As in a random term, site:id is each combination of the two. It is given as a number."""
    if set(node.operators) != {":"}:
        return bind_variable(node, binder)
    parts = [
        bind_variable(replace(c, kind="call", value="factor", children=(c,), operators=()), binder)
        for c in node.children
    ]
    columns = tuple(dict.fromkeys(name for part in parts for name in part.columns))
    return Variable(node.text, Apply(node, _combination, [p.expression for p in parts]), columns)


def _combination(*parts: Column) -> Array:
    cell = np.zeros(1)
    for part in parts:
        factor = as_factor(part)
        cell = cell * len(factor.levels) + np.where(is_missing(factor), np.nan, factor.codes)
    return cell


def bind_typed(node: Node, binder: Binder, table: Table) -> tuple[Variable, Factor | None]:
    """A variable with its levels or width in `table`, and an example if it gives categories."""
    if node.kind == "name" and (column := binder.column_of.get(node.value)) is not None:
        factor, lookup = table.categories(column), Lookup(column, binder.in_decimals)
        levels = None if factor is None else factor.levels
        return Variable(node.text, lookup, (column,), levels), factor
    variable = bind_variable(node, binder)
    example = variable.evaluate(table.no_rows)
    return variable.typed(example), example if isinstance(example, Factor) else None


def bind_variable(node: Node, binder: Binder) -> Variable:
    if node.kind == "name" and (column := binder.column_of.get(node.value)) is not None:
        return Variable(node.text, Lookup(column, binder.in_decimals), (column,))
    names = (binder.column_of.get(name.value) for name in node.names)
    columns = tuple(dict.fromkeys(name for name in names if name is not None))
    earlier = len(binder.notes)
    expression, public = binder.variable(node), public_text(node, binder.table)
    if public == node.text:
        return Variable(node.text, expression, columns)
    if binder.notes[earlier:]:  # they would quote the identifiers, and suggest others
        text = f"In {public}, a value is in no row, or the data also spells it another way."
        binder.notes[earlier:] = [Note(f"{text} Check the spelling.")]
    return Variable(node.text, expression, columns, masked_name=public)
