"""Identifiers typed into an expression, as in id != "PT17", which results must not repeat."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from farr.data.columns import Factor
from farr.data.identifiers import MOST_GROUPS, has_id_name, is_named_identifier, is_text_identifier
from farr.data.sources import find_column
from farr.data.table import PILOT_ROWS, Table
from farr.formula.syntax import COMPARISONS, EQUALITIES, Node

WITHHELD = "<withheld>"
_SEARCHES = ("recode", "coalesce", "startsWith", "endsWith")
_KEEPS_VALUES = ("factor", "as.factor", "as.character", "as.numeric", "as.integer", "I")


class TypedValue(NamedTuple):
    node: Node  # a string or a number
    column: str  # that it is compared with
    is_bound: bool  # of a range, so that it need not occur in the column


def is_identifier(table: Table, name: str, by_name: bool = False) -> bool:
    """Numbers are judged by the first rows, or only `by_name`."""
    example = table.no_rows[name]
    if isinstance(example, Factor):
        return is_text_identifier(name, len(example.levels), table.height)
    if name in table.dates or (by_name and not has_id_name(name)):
        return False
    values = np.asarray(table.batch(range(min(table.height, PILOT_ROWS))).columns[name], float)
    distinct = np.unique(values := values[np.isfinite(values)])
    if is_named_identifier(name, len(distinct), len(values)):
        return True
    if len(distinct) <= MOST_GROUPS or (distinct % 1).any():
        return False
    counts_up = distinct[0] == 1 and distinct[-1] == len(distinct)
    return bool(counts_up or distinct[0] >= 1000 or len(distinct) >= 0.9 * len(values))


def comparisons(node: Node) -> Iterator[tuple[Node, Node, str]]:
    """Each name that is compared with fixed values, those values, and the operator."""
    for chain in node.walk():
        if len(chain.operators) == 1 and chain.operators[0] in COMPARISONS:
            for side, other in (chain.children, chain.children[::-1]):
                if (side := _unwrapped(side)).kind == "name" and not other.names:
                    yield side, other, chain.operators[0]


def _unwrapped(node: Node) -> Node:
    while node.kind in ("group", "keyword") or (node.is_call(*_KEEPS_VALUES) and node.children):
        node = node.children[0]
    return node


def looked_for(node: Node) -> Iterator[tuple[Node, Node, str | None]]:
    """The comparisons, and the fixed values in calls that recode a name or search it.

    The operator is None for text that need not be one of the column's values, such as a prefix.
    """
    yield from comparisons(node)
    for call in node.walk():
        function = call.value.rpartition("::")[2] if call.kind == "call" else None
        if function not in _SEARCHES or not call.children:
            continue
        name, *others = map(_unwrapped, call.children)
        has_default = any(child.value == ".default" for child in call.children)
        for other in others if name.kind == "name" else ():
            if other.operators == ("~",):
                old, other = other.children
                yield name, old, "%in%"
            if not (other.names or has_default):
                yield name, other, None


def names_individuals(table: Table, name: str) -> bool:
    """Stricter than `is_identifier`, which a column of diagnosis codes would meet."""
    example = table.no_rows[name]
    are_distinct = isinstance(example, Factor) and len(example.levels) >= table.height / 2
    return (has_id_name(name) or are_distinct) and is_identifier(table, name)


def typed_identifiers(node: Node, table: Table, known: Collection[str] = ()) -> list[TypedValue]:
    """`known` are columns that identify by their role, as clusters do."""
    found = []
    for name, values, operator in looked_for(node):
        is_order = operator not in EQUALITIES
        column = find_column(name.value, table.names)
        if column is None:
            continue
        by_value = (
            is_identifier(table, column, is_order) if operator else names_individuals(table, column)
        )
        if not (column in known or by_value):
            continue
        is_bound = is_order or any(n.operators or n.is_call("seq") for n in values.walk())
        typed = (n for n in values.walk() if n.kind in ("string", "number"))
        found += [TypedValue(n, column, is_bound) for n in typed]
    return sorted(found, key=lambda value: value.node.start)


def rewritten(node: Node, values: Collection[TypedValue], text: Callable[[TypedValue], str]) -> str:
    """The expression, with another text in the place of each of these values."""
    texts = {value.node: text(value) for value in values}

    def changed(part: Node) -> Node:
        if part in texts:
            return replace(part, kind="constant", value=texts[part])
        return replace(part, children=tuple(map(changed, part.children)))

    return changed(node).text if values else node.text


def public_text(node: Node, table: Table, known: Collection[str] = ()) -> str:
    if not node.children:
        return node.text
    return rewritten(node, typed_identifiers(node, table, known), lambda _: WITHHELD)
