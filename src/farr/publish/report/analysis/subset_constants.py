"""Quartiles, means and SDs in a report's terms, computed from the rows of its subset.

A model computes them from all rows, as R does. Written into the terms as numbers, they are the
same in the report, in its refits and in its code.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from farr.data.columns import Floats
from farr.data.sources import Source, find_column
from farr.data.table import table_of
from farr.formula.binder import Binder
from farr.formula.binding import PerRow, check_option, load
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node, escaped
from farr.formula.values import as_factor, observed, vector
from farr.formula.variables import bind_variable

SUMMARIES = ("mean", "median", "var", "sd", "min", "max", "IQR", "quantile")


def with_subset_constants(terms: Sequence[str], source: Source, subset: PerRow) -> list[str]:
    if subset is None:
        return list(terms)
    nodes = {t: parse_expression(t) for t in terms if not find_column(t, source.names)}
    nodes = {t: n for t, n in nodes.items() if any(map(_depends_on_rows, n.walk()))}
    if not nodes:
        return list(terms)
    binder, table, options = load(source, list(nodes.values()), {"subset": subset})
    condition = bind_variable(options["subset"], binder)
    check_option("subset", condition, table)
    kept = np.flatnonzero(vector(condition.evaluate(table)) == 1)
    if not len(kept):
        return list(terms)  # the model says that no rows are left
    within = table_of({name: table.take(name, kept) for name in table.names}, len(kept))
    binder = Binder(within, binder.column_of)
    return [with_constants(nodes[t], binder, table.dates).text if t in nodes else t for t in terms]


def _depends_on_rows(node: Node) -> bool:
    return node.is_call(*SUMMARIES, "scale", "cut", "quantile_groups")


def with_constants(node: Node, binder: Binder, dates: Collection[str]) -> Node:
    """With numbers for whatever it would learn from the binder's table, but for a basis."""
    node = replace(
        node, children=tuple(with_constants(child, binder, dates) for child in node.children)
    )
    if not _depends_on_rows(node) or any(
        binder.column_of.get(n.value) in dates for n in node.names
    ):
        return node
    binder.bind(node)  # so that a wrong call has its usual error
    x, *options = (
        child.children[0] if child.kind == "keyword" else child for child in node.children
    )

    def computed(text: str) -> Floats:
        return vector(binder.bind(parse_expression(text))(binder.table))

    values = observed(binder.bind(x)(binder.table))
    if node.is_call(*SUMMARIES):
        return parse_expression(_written(computed(node.text), values))
    if node.is_call("scale") and not options:
        centre, sd = (_written(computed(f"{f}({x.text})"), values) for f in ("mean", "sd"))
        return parse_expression(f"scale({x.text}, center = {centre}, scale = {sd})")
    if node.is_call("cut") and options[0].kind == "number":  # so many intervals of equal width
        edges = np.linspace(values.min(), values.max(), int(float(options[0].value)) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * np.ptp(values) / 1000
        breaks = parse_expression(_written(edges, values))
        return replace(node, children=(node.children[0], breaks, *node.children[2:]))
    if node.is_call("quantile_groups"):
        groups = as_factor(binder.bind(node)(binder.table))
        size = len(groups.levels)
        inner = _written(computed(f"quantile({x.text}, (1:{size - 1}) / {size})"), values)
        names = ", ".join('"' + escaped(name, '"') + '"' for name in groups.levels)
        return parse_expression(f"cut({x.text}, c(-Inf, {inner}, Inf), labels = c({names}))")
    return node


def _written(numbers: Floats, values: Floats) -> str:
    """A formula keeps 15 digits. A longer observed value is moved so as to stay in its interval."""
    texts = []
    for number in numbers.tolist():
        is_rounded = float(f"{number:.15g}") != number and number in values
        shift = (-1e-14 if number == values.min() else 1e-14) if is_rounded else 0
        texts.append(f"{number + shift * abs(number):.15g}")
    if texts[1:]:
        return f"c({', '.join(texts)})"
    return f"({texts[0]})" if numbers[0] < 0 else texts[0]
