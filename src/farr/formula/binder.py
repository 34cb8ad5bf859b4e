"""From syntax to bound expressions: names become columns, and calls are checked and learned."""

import inspect
import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import Note, listing, nearest, suggestion
from farr.core.messages import Message
from farr.data.columns import Column, Factor, text_factor
from farr.data.suspects import spelling
from farr.data.table import PILOT_ROWS, Table
from farr.formula.expressions import DEFAULT_NAMES, Apply, Constant, Expression, Fold, Lookup
from farr.formula.functions import dates
from farr.formula.functions.catalogue import (
    ALTERNATIVES,
    LEARNED,
    OTHER_SPELLINGS,
    ROWWISE,
    RULE_EXAMPLES,
)
from farr.formula.functions.operators import BINARY, UNARY
from farr.formula.specials import MISPLACED
from farr.formula.syntax import COMPARISONS, EQUALITIES, Node
from farr.formula.values import FALSE, NA, TRUE, is_dates, is_text, labels

_CONSTANTS: dict[str, Column | None] = {
    "TRUE": TRUE,
    "FALSE": FALSE,
    "NA": NA,
    "NaN": np.array([np.nan]),
    "Inf": np.array([np.inf]),
    "NULL": None,
}
# Functions whose result jumps at a boundary, so that 5.69999981 cannot stand for 5.7.
_STEP_FUNCTIONS = frozenset(
    {"cut", "quantile_groups", "round", "floor", "ceiling", "as.integer"}
    | {"factor", "as.factor", "recode"}
)


class Matched(NamedTuple):
    """A call's arguments, by their places in it, as its function takes them."""

    positional: tuple[int, ...]
    keywords: Mapping[str, int]
    optional: set[int]  # those that may be NULL


@lru_cache(maxsize=256)
def _matched(function: Callable[..., Any], unnamed: int, named: tuple[str, ...]) -> Matched | None:
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*range(unnamed), **{key: unnamed + i for i, key in enumerate(named)})
    except TypeError:
        return None
    optional = {i for k, i in bound.arguments.items() if signature.parameters[k].default is None}
    return Matched(bound.args, bound.kwargs, optional)


@dataclass
class Binder:
    """Binds nodes to one table, from whose whole columns functions learn."""

    table: Table
    column_of: Mapping[str, str]
    notes: list[Note] = field(default_factory=list)
    in_decimals: bool = False  # whether single-precision columns are read by `as_decimals`

    def variable(self, node: Node) -> Expression:
        """Bind a node that must give a value for each row."""
        expression = self.bind(node)
        if isinstance(expression, Constant):
            raise node.error(f"{node.text} is one fixed value, not a value for each row.")
        return expression

    def bind(self, node: Node) -> Expression:
        if not self.in_decimals and _has_boundary(node):
            return replace(self, in_decimals=True).bind(node)
        match node.kind:
            case "name" if node.value in self.column_of:
                return Lookup(self.column_of[node.value], self.in_decimals)
            case "name":
                return Constant(DEFAULT_NAMES[node.value])
            case "constant" if node.value == ".":
                raise node.error(". stands for all columns only among the predictors.")
            case "constant":
                return Constant(_CONSTANTS[node.value])
            case "number":
                return Constant(np.array([float(node.value)]))
            case "string":
                return Constant(text_factor([node.value]))
            case "group":
                return self.bind(node.children[0])
            case "unary":
                return self._rowwise(node, UNARY[node.value], [self.bind(node.children[0])], {})
            case "chain":
                return self._chain(node)
        return self._function(node)

    def _rowwise(
        self,
        node: Node,
        function: Callable[..., Column],
        arguments: Sequence[Expression],
        keywords: Mapping[str, Expression],
        lists: Sequence[Expression] = (),
    ) -> Expression:
        """`lists` are the arguments that may hold several fixed values."""
        applied = Apply(node, function, arguments, keywords)
        inputs = [*arguments, *keywords.values()]
        constants = [given.value for given in inputs if isinstance(given, Constant)]
        if any(value is None for value in constants):
            raise node.error("NULL cannot stand here.")
        matched = (i for i in inputs if not any(i is listed for listed in lists))
        sizes = {len(given.value) for given in matched if isinstance(given, Constant)} - {1}
        all_constant = len(constants) == len(inputs)
        if len(sizes) > all_constant:
            raise node.error(
                "A list of values cannot be matched to the rows one by one. "
                "To test for any of several values, use %in%."
            )
        return Constant(applied(self.table)) if all_constant else applied

    def _chain(self, node: Node) -> Expression:
        if _is_rule(node):
            raise node.error("Inside a function, ~ is only for case_when() and recode().")
        left = self.bind(node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            right = self.bind(child)
            if operator in EQUALITIES:
                self._note_unmatched(node, left, right)
            if operator in ("%in%", ":") and not isinstance(right, Constant):
                raise child.error(
                    f"Inside a function, {operator} needs fixed values here, not a column."
                    + (" For a product, use *." if operator == ":" else "")
                )
            function = self._operator(operator, (node.children[0], left), (child, right))
            step = self._rowwise(
                node, function, [left, right], {}, [left, right] if operator == "%in%" else ()
            )
            if isinstance(step, Constant):
                left = step
            else:
                so_far = left if isinstance(left, Fold) else Fold(left, ())
                left = Fold(so_far.first, (*so_far.steps, (node, function, right)))
        return left

    def _operator(self, operator: str, *sides: tuple[Node, Expression]) -> Callable[..., Column]:
        """An operator's function, which takes more care where a side is a date."""
        if operator == "-" and all(self._is_dates(side) for _, side in sides):
            return dates.difference
        if operator in COMPARISONS:
            for place, (node, fixed) in enumerate(sides):
                is_on_left, (_, other) = place == 0, sides[1 - place]
                if not isinstance(fixed, Constant) or fixed.value is None:
                    continue
                if isinstance(other, Lookup) and other.name in self.table.dates:
                    dates.check_is_date(node, fixed.value)
                is_converted = node.is_call("as.Date") and node.children[0].kind == "string"
                # as.Date() keeps only the date, which is the first ten characters.
                typed = text_factor([node.children[0].value[:10]]) if is_converted else fixed.value
                return dates.comparison(operator, typed, is_on_left)
        return BINARY[operator]

    def _is_dates(self, expression: Expression) -> bool:
        if isinstance(expression, Constant):
            return is_dates(expression.value)
        return isinstance(expression, Lookup) and (
            expression.name in self.table.dates or is_dates(expression(self.table.no_rows))
        )

    def _note_unmatched(self, node: Node, left: Expression, right: Expression) -> None:
        """A misspelt level, or one that the data spells two ways, silently misfiles rows."""
        column, wanted = (right, left) if isinstance(left, Constant) else (left, right)
        if not (isinstance(column, Lookup) and isinstance(wanted, Constant)):
            return
        if not (isinstance(values := column(self.table.no_rows), Factor) and is_text(values)):
            return
        if is_dates(values) and is_dates(wanted.value):
            return
        given = [text for text in labels(wanted.value) if text is not None]
        for text in given:
            alike = [v for v in values.levels if spelling(v) == spelling(text) and v not in given]
            if text not in values.levels:
                hint = suggestion(text, values.levels, "levels")
                self.notes.append(Note(f"In {node.text}, no row has the value {text!r}. {hint}"))
            elif alike:
                others = listing(map(repr, alike))
                self.notes.append(Note(f"In {node.text}, {text!r} does not match {others}."))

    def _lists(
        self, name: str, node: Node, arguments: Sequence[Expression]
    ) -> Sequence[Expression]:
        """The arguments that list values to look for in the first."""
        lists = arguments[1::2] if name in ("recode", "startsWith", "endsWith") else ()
        if not all(isinstance(values, Constant) and values.value is not None for values in lists):
            raise node.error(f"{name}() looks for fixed values, not a column. Put text in quotes.")
        if name == "recode":
            old = [text for values in lists for text in labels(values(self.table))]
            self._note_unmatched(node, arguments[0], Constant(text_factor(old)))
        return lists

    def _check_not_years(self, node: Node, date: Expression) -> None:
        if isinstance(date, Constant):
            dates.check_is_date(node, date.value)
        elif not self._is_dates(date) and dates.are_years(
            date(self.table.pilot(PILOT_ROWS).columns)
        ):
            raise node.error(f"{node.text} holds years, not dates. Subtract one from the other.")

    def _function(self, node: Node) -> Expression:
        name = node.value.rpartition("::")[2]
        function = ROWWISE.get(name) or LEARNED.get(name)
        if function is None:
            raise node.error(_unknown_function(name))
        unnamed = [child for child in node.children if child.kind != "keyword"]
        named = [child for child in node.children if child.kind == "keyword"]
        if name in RULE_EXAMPLES:
            unnamed, named = _rule_sides(name, node, unnamed, named)
        arguments = [self.bind(child) for child in unnamed]
        keywords = {_python_name(child.value): self.bind(child.children[0]) for child in named}
        given = [*arguments, *keywords.values()]
        if (matched := _matched(function, len(arguments), tuple(keywords))) is None:
            raise node.error(_usage(name, function))
        nulls = {
            i for i, part in enumerate(given) if isinstance(part, Constant) and part.value is None
        }
        if len(keywords) < len(named) or not nulls <= matched.optional:
            raise node.error(_usage(name, function))
        arguments = [given[i] for i in matched.positional]
        keywords = {key: given[i] for key, i in matched.keywords.items()}
        if name in ROWWISE:
            lists = self._lists(name, node, arguments)
            if name == "years_between":
                for child, date in zip([*unnamed, *named], given, strict=True):
                    self._check_not_years(child, date)
            return self._rowwise(node, ROWWISE[name], arguments, keywords, lists)
        argument, *options = [*arguments, *keywords.values()]
        if not all(isinstance(given, Constant) for given in options) or (
            name in ("c", "seq") and not isinstance(argument, Constant)
        ):
            raise node.error(f"{name}() needs fixed values here, not a column.")
        learned = Apply(node, function, arguments, keywords).learn(self.table)
        if callable(learned):
            return self._rowwise(node, learned, [argument], {})
        return Constant(learned)


def _is_rule(node: Node) -> bool:
    return node.operators == ("~",)


def _rule_sides(
    name: str, call: Node, unnamed: list[Node], named: list[Node]
) -> tuple[list[Node], list[Node]]:
    """The arguments, with each rule as its two sides. A last `TRUE ~ value` is the default."""
    subject, rules = (unnamed[:1], unnamed[1:]) if name == "recode" else ([], unnamed)
    are_known = all(option.value in (".default", ".missing") for option in named)
    if not (rules and are_known and all(map(_is_rule, rules))):
        raise call.error(f"Write rules with ~, as in {RULE_EXAMPLES[name]}.")
    if name == "case_when" and rules[1:] and rules[-1].children[0].text == "TRUE":
        last = rules.pop()
        default = replace(last, kind="keyword", value=".default", children=last.children[1:])
        named = [default, *named]
    return [*subject, *(side for rule in rules for side in rule.children)], named


def _has_boundary(node: Node) -> bool:
    if node.kind == "chain":
        return not COMPARISONS.isdisjoint(node.operators)
    return node.kind == "call" and node.value.rpartition("::")[2] in _STEP_FUNCTIONS


def _python_name(r_name: str) -> str:
    name = r_name.lower().replace(".", "_")
    return f"{name}_" if keyword.iskeyword(r_name) else name


def _usage(name: str, function: Callable[..., Any]) -> str:
    parameters = [
        "..." if parameter.kind is parameter.VAR_POSITIONAL else key.strip("_").replace("_", ".")
        for key, parameter in inspect.signature(function).parameters.items()
    ]
    if name in ("row_sum", "row_mean"):
        parameters = [parameter.replace("min.", "min_") for parameter in parameters]
    return f"These arguments do not fit {name}({', '.join(parameters)})."


def _unknown_function(name: str) -> str:
    if name in MISPLACED:
        return MISPLACED[name]
    known = [*ROWWISE, *LEARNED]
    bare = name.removeprefix("np.").rpartition("::")[2]
    if bare in ALTERNATIVES:
        return Message(f"There is no function {name} in formulas. ", ALTERNATIVES[bare])
    close = [OTHER_SPELLINGS[bare]] if bare in OTHER_SPELLINGS else nearest(bare, known)
    hint = (
        f"Did you mean {listing(close, last='or')}?"
        if close
        else f"The functions are {listing(sorted(known, key=str.lower), limit=100)}."
    )
    return f"There is no function {name} in formulas. {hint}"
