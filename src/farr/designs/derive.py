"""New columns, written in the formula language and computed when they are used."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import polars as pl

from farr.core.errors import FarrError, announce, count, warn
from farr.data.columns import Factor, Origin
from farr.data.origin import Derive
from farr.data.reading import open_source
from farr.data.sources import Data, Source, Wrapper, find_column, folded, load_named
from farr.data.study_design import ANY_STEP, design_of
from farr.data.table import Loaded, Table
from farr.formula.binding import load
from farr.formula.code_check import check_codes
from farr.formula.expressions import find_columns
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.formula.variables import Variable, bind_variable
from farr.models.frames.dropped_rows import variable_fails

# These give a date if their first argument that is not a condition is one.
_KEEP_DATES = ("pmin", "pmax", "coalesce", "ifelse", "recode", "case_when", "I", "floor")
_CAN_BE_UNDEFINED = ("cut", "log", "log2", "log10", "sqrt", "as.numeric", "as.integer", "case_when")
_ORDERED = ("cut", "quantile_groups")


def derive(data: Data, expressions: Mapping[str, str] | None = None, /, **named: str) -> Any:
    """Add columns, or replace them. Each expression may use those before it.

    Expressions are in the formula language. They are computed when they are used, for data of any
    size. Whatever they learn, such as quartiles or a mean, comes from the rows that `keep` keeps.
    A dict gives names that Python's keywords cannot.

    >>> data = farr.derive("example:cohort", obese="bmi >= 30", decades="age / 10")
    >>> list(farr.lm("sbp ~ obese + decades", data).coef)
    ['(Intercept)', 'obeseTRUE', 'decades']
    """
    if not isinstance(expressions, Mapping | None) or not (expressions or named):
        raise FarrError('Name each new column and its expression, as in obese="bmi >= 30".')
    source = open_source(data, honours=ANY_STEP)
    for name, expression in {**(expressions or {}), **named}.items():
        if not (isinstance(name, str) and name.strip() and isinstance(expression, str)):
            raise FarrError(
                f'A new column has a name and an expression in quotes, as in obese="bmi >= 30"; '
                f"not {name}={expression!r:.60}."
            )
        source = DerivedSource(source, name.strip(), parse_expression(expression))
        design = design_of(source) if source.name in source.source.names else None
        if design and source.name in (design.weights, design.cluster, *design.columns):
            raise FarrError(
                f"{source.name} is part of {design.kind.value}, so it cannot be replaced "
                "afterwards. Give the new column another name, or derive it first."
            )
    return source


class DerivedSource(Wrapper):
    def __init__(self, source: Source, name: str, node: Node, is_repeat: bool = False) -> None:
        """A repeat derives the column again from imputed values, and is no step of its own."""
        self.is_repeat = is_repeat
        self.source, self.node = source, node
        self.name = find_column(name, source.names) or name
        self.uses = set(find_columns([node], source.names).values())
        self.steps = () if is_repeat else (Derive(self.name, node.text),)

    def on(self, source: Source) -> "DerivedSource":
        return DerivedSource(source, self.name, self.node, self.is_repeat)

    @cached_property
    def names(self) -> list[str]:
        names = list(self.source.names)
        return names if self.name in names else [*names, self.name]

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        loaded = load_named(self.source, [name for name in names if name != self.name])
        return [self._column if name == self.name else loaded[name] for name in names]

    @cached_property
    def _column(self) -> Loaded:
        variable, table = bound_step(self.source, self.node)
        example = variable.evaluate(table.no_rows)
        if not isinstance(example, Factor) and example.ndim > 1:
            raise FarrError(
                f"{self.node.text} has several columns, so it cannot be the one column "
                f"{self.name}. Write it in the model's formula."
            )
        date_type = _date_type(self.node, self.source, table)
        compute = partial(_evaluated, self.name, variable, date_type, self.node.is_call(*_ORDERED))
        if not table.is_streamed:
            column: Loaded = compute(table)
        else:
            from farr.data.streams.views import computed_column

            no_rows = Table(table.no_rows, 0)
            column = computed_column(self.name, cast(Any, table), compute, compute(no_rows))
        self._warn_of_undefined(variable, table)
        return column

    def _warn_of_undefined(self, variable: Variable, table: Table) -> None:
        """Such as a value beyond the breaks of cut(), or one that no rule of case_when() fits."""
        if not any(node.is_call(*_CAN_BE_UNDEFINED) for node in self.node.walk()):
            return
        if any(node.text == "NA" for node in self.node.walk()):
            return
        by_piece = table.map(
            lambda piece: [variable_fails(variable, piece).sum()], variable.columns
        )
        if rows := int(sum(by_piece)):
            warn(
                f"{self.name} = {variable.public_name} has no value in {count(rows, 'row')} where "
                "the data is not missing."
            )


def bound_step(source: Source, node: Node, is_condition: bool = False) -> tuple[Variable, Table]:
    """A step's expression bound to the rows, once codes such as 999 are ruled out."""
    binder, table, _ = load(source, [node], {})
    variable = bind_variable(node, binder)
    announce(binder.notes)
    variables, condition = ([], variable) if is_condition else ([variable], None)
    if check := check_codes(source, table, variables, condition):
        check.run(table)
    return variable, table


def _evaluated(
    name: str, variable: Variable, date_type: pl.DataType | None, is_ordered: bool, table: Table
) -> Any:
    values = variable.evaluate(table)
    if isinstance(values, Factor):
        if values.kind == "logical":
            return values
        ordered = is_ordered or (values.origin.ordered if values.origin else None)
        return replace(values, origin=Origin(name, values.codes, ordered))
    if date_type is None:
        return values
    microseconds = pl.Series(name, np.rint(values * 86_400e6), nan_to_null=True).cast(pl.Int64)
    return microseconds.cast(pl.Datetime("us")).cast(date_type)


def _date_type(node: Node, source: Source, table: Table) -> pl.DataType | None:
    """A date has no time of day if its parts have none, and only whole days are added to them."""
    if not _is_date(node, {folded(name) for name in table.dates}):
        return None
    whole = {
        folded(name)
        for name, column in zip(table.names, source.load(table.names), strict=True)
        if isinstance(column, pl.Series) and (column.dtype.is_integer() or column.dtype == pl.Date)
    }

    def is_whole(part: Node) -> bool:
        if part.kind == "name":
            return folded(part.value) in whole
        if part.kind == "number":
            return part.value.isdigit()
        is_exact = part.kind != "call" or part.is_call("as.Date", *_KEEP_DATES)
        return is_exact and not {"/", "^"} & set(part.operators) and ":" not in part.value

    return pl.Date() if all(map(is_whole, node.walk())) else pl.Datetime("us")


def _is_date(node: Node, dates: Collection[str]) -> bool:
    """Formulas count dates in days. This says which results are still dates, and not spans."""
    if node.kind == "name":
        return folded(node.value) in dates
    if node.operators == ("~",):
        return _is_date(node.children[1], dates)
    if node.kind == "chain":
        if not set(node.operators) <= {"+", "-"}:
            return False
        signs = [1, *(1 if operator == "+" else -1 for operator in node.operators)]
        return (
            sum(s * _is_date(part, dates) for s, part in zip(signs, node.children, strict=True))
            == 1
        )
    passes_on = node.kind in ("group", "keyword") or node.is_call(*_KEEP_DATES)
    return node.is_call("as.Date") or (passes_on and any(_is_date(c, dates) for c in node.children))
