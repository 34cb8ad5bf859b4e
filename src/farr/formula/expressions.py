"""Bound expressions: each holds what it learned from the data, and reads only its own row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from farr.core.errors import FarrError, suggestion
from farr.core.messages import Message
from farr.data.columns import MAX_LEVELS, Column, Factor
from farr.data.sources import find_column
from farr.data.table import PILOT_ROWS, Table, joined
from farr.formula.functions.catalogue import (
    NEEDS,
)
from farr.formula.syntax import FormulaError, Node, quoted
from farr.formula.values import FALSE, THIS_VARIABLE, TRUE, as_decimals

T = TypeVar("T")

# These names mean a constant only when no column has them.
DEFAULT_NAMES = {"T": TRUE, "F": FALSE, "pi": np.array([np.pi])}


class Columns(Protocol):
    def __getitem__(self, name: str, /) -> Column: ...


@dataclass(frozen=True)
class Constant:
    value: Any

    def __call__(self, columns: Columns) -> Any:
        return self.value


@dataclass(frozen=True)
class Lookup:
    name: str
    in_decimals: bool = False

    def __call__(self, columns: Columns) -> Column:
        return as_decimals(columns[self.name]) if self.in_decimals else columns[self.name]


@dataclass(frozen=True)
class Apply:
    node: Node
    function: Callable[..., Any]
    arguments: Sequence["Expression"]
    keywords: Mapping[str, "Expression"] = field(default_factory=dict)

    def __call__(self, columns: Columns) -> Column:
        value: Column = _call(self.node, self.function, self.arguments, self.keywords, columns)
        is_one_column_basis = not isinstance(value, Factor) and value.shape[1:] == (1,)
        return np.ravel(np.asarray(value)) if is_one_column_basis else value

    def learn(self, table: Table) -> Any:
        """For a learning function: what it makes of the whole table."""
        argument, *options = self.arguments
        if table.is_streamed and not isinstance(argument, Constant):
            argument = Constant(_gathered(argument, table, NEEDS.get(self.function, "values")))
        return _call(self.node, self.function, [argument, *options], self.keywords, table)


@dataclass(frozen=True)
class Fold:
    """Operators applied from the left, in a loop: a sum of many items needs no deep stack."""

    first: "Expression"
    steps: Sequence[tuple[Node, Callable[..., Column], "Expression"]]

    def __call__(self, columns: Columns) -> Column:
        value: Column = self.first(columns)
        for node, operator, operand in self.steps:
            value = _call(node, operator, (Constant(value), operand), {}, columns)
        return value


Expression: TypeAlias = Constant | Lookup | Apply | Fold


def columns_in(expression: Expression) -> set[str]:
    match expression:
        case Lookup(name):
            return {name}
        case Apply(_, _, arguments, keywords):
            return set().union(*map(columns_in, (*arguments, *keywords.values())))
        case Fold(first, steps):
            return columns_in(first).union(*(columns_in(operand) for *_, operand in steps))
    return set()


def _gathered(expression: Expression, table: Table, need: str) -> Column:
    """Of a table on disk, all an expression's "values", or just its "distinct" ones or "ends"."""
    column = expression.name if isinstance(expression, Lookup) and need != "values" else None
    if column and (known := table.known_values(column, PILOT_ROWS)) is not None:
        return expression({column: known})

    def shortened(values: Column) -> Column:
        if isinstance(values, Factor):
            return values if need == "values" else replace(values, codes=np.unique(values.codes))
        if need == "values" or values.ndim > 1 or not len(values):
            return values
        if need == "ends":
            return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        return np.unique(values)[: MAX_LEVELS + 1]

    def merge(first: Column, second: Column) -> Column:
        return shortened(joined([first, second]))

    found = table.map(lambda piece: [shortened(expression(piece))], columns_in(expression))
    whole: Column = joined(list(found)) if need == "values" else reduce(merge, found)
    return whole


@np.errstate(all="ignore")  # NaN and infinity are accounted for by row, later
def _call(
    node: Node,
    function: Callable[..., T],
    arguments: Sequence[Expression],
    keywords: Mapping[str, Expression],
    columns: Columns,
) -> T:
    try:
        values = [evaluate(columns) for evaluate in arguments]
        return function(*values, **{key: value(columns) for key, value in keywords.items()})
    except FormulaError:
        raise
    except FarrError as error:
        argument = node.children[0].text if node.kind == "call" and node.children else node.text
        parts = [argument if part is THIS_VARIABLE else part for part in error.message.parts]
        raise node.error(Message(*parts)) from None


def find_columns(nodes: Iterable[Node], names: Sequence[str]) -> dict[str, str]:
    """The data's column for each name that the nodes use."""
    found: dict[str, str] = {}
    for name in (name for node in nodes for name in node.names):
        if name.value in found or (name.value in DEFAULT_NAMES and name.value not in names):
            continue
        column = find_column(name.value, names)
        if column is None:
            hint = suggestion(name.text, [quoted(name) for name in names], "columns")
            raise name.error(f"There is no column {name.text}. {hint}")
        found[name.value] = column
    return found
