"""A call with its data: the columns that it uses, the models that it fits, and its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from farr.data.sources import Source, find_column
from farr.data.table import Table
from farr.formula.parser import parse_expression, parse_formula
from farr.formula.syntax import Node, column_node
from farr.formula.withheld import looked_for
from farr.models.fit import Fit
from farr.operations.calls import answer, data_of, inputs_for, operation_of, uses_data
from farr.operations.fitting import fit_model
from farr.operations.parameters import DEFAULT_LEVEL, Kind
from farr.operations.table import Operation
from farr.publish.privacy import grouping_columns, node_in_code
from farr.publish.report.code.preparation import AnalysedData, table_with
from farr.publish.report.questions import Call, Request

_OF_PEOPLE = ("cluster", "id")  # options whose columns identify, whatever they are called
_EXPRESSIONS = (Kind.COLUMN, Kind.COLUMNS, Kind.CONDITION)


@dataclass(eq=False)
class AskedCall:
    call: Call
    request: Request
    source: Source | None
    known_result: Any = None  # if it need not be worked out again

    def __post_init__(self) -> None:
        self.source = data_of(self.call, self.source)

    @cached_property
    def entry(self) -> Operation:
        return operation_of(self.call.function)

    @property
    def has_data(self) -> bool:
        return uses_data(self.call)

    @property
    def level(self) -> float:
        return float(self.call.options.get("level", DEFAULT_LEVEL))

    @property
    def formulas(self) -> list[str]:
        formula = self.call.formula
        return [formula] if isinstance(formula, str) else list(formula or ())

    @cached_property
    def result(self) -> Any:
        if self.known_result is not None:
            return self.known_result
        return answer(self.call, self.source, self.request).result

    @property
    def model_settings(self) -> dict[str, Any]:
        """The options of the model that it is, or is applied to."""
        if not self.entry.is_model:
            return {name: value for name, value in self.call.fit.items() if name != "model"}
        methods = [method.name for method in self.entry.methods]
        return {name: value for name, value in self.call.options.items() if name not in methods}

    @cached_property
    def fits(self) -> list[Fit]:
        """Before any rows are left out by number."""
        if not self.entry.is_model:
            inputs = inputs_for(self.entry, self.call, self.source)
            return [fit for fit in inputs if isinstance(fit, Fit)]
        if "without" not in self.call.options:
            return [self.result]
        return [fit_model(self.formulas[0], self.source, self.model_settings, [self.entry.name])]

    @cached_property
    def data(self) -> AnalysedData:
        assert self.source is not None
        named = [self.request.id, self.request.matched, *map(self.call.options.get, _OF_PEOPLE)]
        grouping = set(self.columns_in(map(self.node_of, filter(None, named))))
        for formula in map(parse_formula, self.formulas if not self.fits else ()):
            if formula.right.operators == ("|",):
                grouping.update(self.columns_in(formula.right.children[1:]))
        return AnalysedData.of(self.source, grouping.union(*map(grouping_columns, self.fits)))

    def node_of(self, written: str) -> Node:
        """An option names a column, however oddly, or else is an expression."""
        is_column = find_column(written, self.names) is not None
        return column_node(written) if is_column else parse_expression(written)

    @property
    def names(self) -> list[str]:
        return list(self.source.names) if self.source is not None else []

    def columns_in(self, nodes: Iterable[Node]) -> list[str]:
        found = (find_column(name.value, self.names) for node in nodes for name in node.names)
        return list(dict.fromkeys(filter(None, found)))

    def table_of(self, nodes: Iterable[Node]) -> Table:
        return table_with(self.data.source, self.columns_in(nodes))

    def in_code(self, node: Node, cell: Callable[[str, int], str]) -> str:
        """With any identifier that was typed into it taken from a `cell` of the data."""
        if not any(looked_for(node)):
            return node.text
        return node_in_code(self.table_of([node]), self.data.grouping, node, cell)

    def holds_expressions(self, option: str) -> bool:
        kinds = {p.name: p.kind for p in self.entry.parameters}
        of_a_fit = option in ("weights", "subset", "offset", "cluster")
        return self.has_data and (of_a_fit or option == "by" or kinds.get(option) in _EXPRESSIONS)

    def nodes_of(self, option: str) -> list[Node]:
        value = self.call.options.get(option)
        texts = [value] if isinstance(value, str) else value or ()
        return list(map(self.node_of, texts))
