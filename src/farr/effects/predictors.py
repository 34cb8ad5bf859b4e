"""A model's predictors as a reader knows them: age, however many terms it takes to fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from farr.core.errors import FarrError, suggestion
from farr.data.columns import Array, Factor, Floats
from farr.data.sources import find_column
from farr.effects.column_statistics import ColumnStatistics, column_statistics, finite
from farr.effects.covariate_patterns import Patterns, as_text, level_values
from farr.formula.design import Term
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame, counted
from farr.formula.parser import parse_expression, unquoted
from farr.formula.syntax import Node
from farr.formula.values import labels
from farr.formula.variables import Variable
from farr.models.fit import Fit

# A "log" is a straight line in the log. A "basis" has no one column to draw its curve along.
Shape = Literal["groups", "slope", "log", "curve", "basis"]
_RELABELLING = ("factor", "as.factor", "relevel", "cut", "quantile_groups", "strata")
_CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "%in%", "%%", "%/%")


def plain_name(variable: Variable) -> str:
    """The column, if a variable only stores or groups it; otherwise its text, without I()."""
    if isinstance(variable.expression, Lookup):
        return variable.columns[0]
    node = _unwrapped(variable.name)
    return variable.columns[0] if node.kind == "name" else node.text


def plain_text(name: str) -> str:
    """As `plain_name`, from a variable's name alone. What is no expression stays as it is."""
    try:
        node = _unwrapped(name)
    except FarrError:
        return name
    return str(node.value) if node.kind == "name" else node.text if "(" in name else name


def _unwrapped(name: str) -> Node:
    node: Node = parse_expression(name)
    while node.is_call("I", *_RELABELLING) and node.children[0].kind != "keyword":
        node = node.children[0]
    return node


@dataclass(frozen=True, eq=False)
class Predictor:
    """The variables that are made from the same columns."""

    fit: Fit
    variables: tuple[Variable, ...]

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.fit)

    @cached_property
    def column(self) -> str | None:
        """The column whose values it is described by, if it is not by its one variable's."""
        first = self.variables[0]
        if (
            len(first.columns) > 1
            or (first.levels and not self.variables[1:])
            or self._indicator_values
        ):
            return None
        is_text = isinstance(self.fit.table.no_rows[first.columns[0]], Factor)
        return None if is_text and not self.variables[1:] else first.columns[0]

    @cached_property
    def _indicator_values(self) -> list[float]:
        """The two values of a variable such as ifelse(age > 50, 1, 0), which is two groups."""
        first = self.variables[0]
        if self.variables[1:] or first.levels or first.width > 1 or not _has_condition(first):
            return []
        rows = self.fit.blocks

        def few(frame: Frame) -> Array:
            return np.unique(frame.values[first.name])[:3]

        values = few(rows.pilot)
        if len(values) < 3 and not rows.pilot_is_all:
            values = rows.total(few, lambda one, other: np.union1d(one, other)[:3])
        return [float(value) for value in values] if len(values) == 2 else []

    @cached_property
    def name(self) -> str:
        return self.column or plain_name(self.variables[0])

    @property
    def terms(self) -> list[Term]:
        names = {variable.name for variable in self.variables}
        return [term for term in self.fit.design.terms if not names.isdisjoint(term.variables)]

    @cached_property
    def groups(self) -> list[Any]:
        """The values that stand for its groups, the reference first; none for a measurement."""
        if self.column is None:
            return list(self.variables[0].levels or self._indicator_values)
        return self._patterns.levels(self.column) or []

    @property
    def levels(self) -> list[str]:
        return [as_text(value) for value in self.groups]

    @cached_property
    def _line(self) -> tuple[Shape, float]:
        """The shape, and the step in the column that changes a straight variable by 1."""
        first, column = self.variables[0], self.column
        if self.groups:
            return "groups", 1.0
        if self.variables[1:] or first.width > 1:
            return "curve" if column else "basis", 1.0
        if column is None or isinstance(first.expression, Lookup):
            return "slope", 1.0
        x = np.unique(self.observed.quantiles(np.linspace(0, 1, 41)))
        values = self.at(x.tolist())[first.name]
        if _is_straight(x, values):
            return "slope", float(f"{abs(np.ptp(x) / np.ptp(values)):.12g}")
        return "log" if x[0] > 0 and _is_straight(np.log(x), values) else "curve", 1.0

    @property
    def shape(self) -> Shape:
        return self._line[0]

    @property
    def is_comparable(self) -> bool:
        """A slope holds within strata, but groups or distant points can lie in different ones."""
        columns = self.variables[0].columns
        return not self.fit.recipe.strata_of(columns) or self.shape in ("slope", "log")

    @property
    def natural_step(self) -> float:
        """10 for I(age/10), and one SD for scale(age)."""
        return self._line[1]

    @cached_property
    def observed(self) -> ColumnStatistics:
        """A measurement's values in the rows that count."""
        rows, name = self.fit.blocks, self.variables[0].name
        if self.column is None:
            return ColumnStatistics(rows, lambda frame: finite(counted(frame).values[name].ravel()))
        return column_statistics(rows, self.column)

    @cached_property
    def low_middle_high(self) -> list[float]:
        """A low, a middle and a high value in round figures: the quartiles, unless they tie."""
        quantiles = self.observed.quantiles([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
        middle = quantiles[3]
        low = next((value for value in quantiles[2::-1] if value < middle), middle)
        high = next((value for value in quantiles[4:] if value > middle), middle)
        gap = min(abs(middle - end) for end in (low, high) if end != middle) if low < high else 1
        decimals = max(0 if gap < 1000 else -1, 1 - int(np.floor(np.log10(gap))) - (gap >= 3))
        return list(
            np.round([low, middle, high], decimals).clip(quantiles[0], quantiles[-1]).tolist()
        )

    def examples(self) -> dict[str, Any]:
        """For groups that are made from one column, a value of it in each, by the group's name."""
        (variable,), rows = self.variables, self.fit.blocks

        def firsts(frame: Frame) -> dict[float, int]:
            values, places = np.unique(frame.values[variable.name], return_index=True)
            return dict(zip(values.tolist(), frame.positions[places].tolist(), strict=True))

        first_rows = rows.total(firsts, lambda earlier, later: later | earlier)
        places = np.array(
            [first_rows[code] for code in self.at(self.groups)[variable.name].tolist()]
        )
        values = rows.table.take(variable.columns[0], places)
        if isinstance(values, Factor):
            return dict(zip(self.levels, level_values(values, labels(values)), strict=True))
        return dict(zip(self.levels, values.tolist(), strict=True))

    def at(self, values: Sequence[Any]) -> dict[str, Array]:
        """Its variables, as the design takes them, at some of its values."""
        first = self.variables[0]
        if self.column is None:
            codes = [first.levels.index(value) for value in values] if first.levels else values
            return {first.name: np.array(codes)}
        table = self.fit.new_table({self.column: list(values)})
        return {v.name: v.coded(v.evaluate(table)) for v in self.variables}


def _has_condition(variable: Variable) -> bool:
    if isinstance(variable.expression, Lookup):
        return False
    nodes = parse_expression(variable.name).walk()
    return any(operator in _CONDITIONS for node in nodes for operator in node.operators)


def _is_straight(x: Floats, y: Array) -> bool:
    line = y[0] + (x - x[0]) * (y[-1] - y[0]) / (x[-1] - x[0] or 1)
    return bool(np.ptp(y) > 0 and np.abs(y - line).max() <= 1e-9 * np.abs(y).max())


def predictors_of(fit: Fit) -> list[Predictor]:
    made_from: dict[object, list[Variable]] = {}
    for variable in fit.design.variables.values():
        key = variable.columns if len(variable.columns) == 1 else variable.name
        made_from.setdefault(key, []).append(variable)
    return [Predictor(fit, tuple(variables)) for variables in made_from.values()]


def comparable(predictors: Sequence[Predictor]) -> list[Predictor]:
    return [predictor for predictor in predictors if predictor.is_comparable]


def find_predictor(predictors: Sequence[Predictor], wanted: object) -> Predictor:
    """By its name, its column, or the text of one of its variables."""
    known: Mapping[str, Predictor] = {
        name: predictor
        for predictor in predictors
        for variable in predictor.variables
        for name in (
            predictor.name,
            variable.name,
            *(variable.columns if len(variable.columns) == 1 else ()),
        )
    }
    text = wanted if isinstance(wanted, str) else ""
    match = find_column(unquoted(text), list(known))
    if match is None and "(" in text:
        match = find_column(parse_expression(text).text, list(known))
    if match is None:
        hint = suggestion(str(wanted), [predictor.name for predictor in predictors], "predictors")
        raise FarrError(
            f"The model has no predictor {wanted}. {hint if predictors else ''}".strip()
        )
    return known[match]
