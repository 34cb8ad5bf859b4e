"""The parsed form of a formula. Each node knows its place in the text and how R would print it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from farr.core.errors import FarrError
from farr.display.numbers import number
from farr.display.page import cell_width, one_line

# Beyond ASCII anything may be in a name, except the spaces and signs that word processors put in.
_NOT_LETTERS = r"\x00-\xa9\xb4\xd7\xf7\u2000-\u200b\u2010-\u206f\u2200-\u22ff\u3000\uff01-\uff5e"
_LETTER = rf"[^{_NOT_LETTERS}]"
NAME_PATTERN = rf"(?:[A-Za-z_]|\.(?![0-9])|{_LETTER})(?:[A-Za-z0-9_.]|{_LETTER})*"
CONSTANT_NAMES = ("TRUE", "FALSE", "NA", "NULL", "Inf", "NaN")
EQUALITIES = frozenset({"==", "!=", "%in%"})
COMPARISONS = EQUALITIES | {"<", "<=", ">", ">="}
_TIGHT_OPERATORS = ("^", ":", "/", "%%", "%/%")
_SHOWN_AROUND_AN_ERROR = 45


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    plain = re.fullmatch(NAME_PATTERN, name) and name not in (*CONSTANT_NAMES, ".")
    return name if plain else f"`{escaped(name, '`')}`"


def escaped(text: str, quote: str) -> str:
    return text.translate(
        str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t", quote: "\\" + quote})
    )


class FormulaError(FarrError):
    """An error that already shows its place in the formula."""


def error_at(formula: str, start: int, end: int, message: str) -> FormulaError:
    first = max(0, start - _SHOWN_AROUND_AN_ERROR)
    end = min(end, start + 2 * _SHOWN_AROUND_AN_ERROR)
    last = end + _SHOWN_AROUND_AN_ERROR
    before = ("..." if first > 0 else "") + one_line(formula[first:start])
    marked = one_line(formula[start:end])
    after = one_line(formula[end:last]) + ("..." if last < len(formula) else "")
    pointer = " " * cell_width(before) + "^" * max(1, cell_width(marked))
    return FormulaError(message, f"\n  {before}{marked}{after}\n  {pointer}")


@dataclass(frozen=True, eq=False)
class Node:
    """One piece of a formula.

    kind      value              children
    name      the name
    constant  the word, as TRUE
    number    the digits
    string    the text
    call      the function       its arguments
    keyword   the keyword        its value
    group                        what the brackets hold
    unary     the operator       its operand
    chain                        operands, joined from the left by `operators`
    """

    kind: str
    value: str
    formula: str
    start: int
    end: int
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()

    @cached_property
    def text(self) -> str:
        """R's spelling, which names the coefficients."""
        parts = [child.text for child in self.children]
        match self.kind:
            case "name":
                return quoted(self.value)
            case "number":
                return number(float(self.value))
            case "string":
                return '"' + escaped(self.value, '"') + '"'
            case "call" | "group":
                return f"{self.value}({', '.join(parts)})"
            case "keyword":
                return f"{quoted(self.value)} = {parts[0]}"
            case "unary":
                return self.value + parts[0]
            case "chain":
                joins = [op if op in _TIGHT_OPERATORS else f" {op} " for op in self.operators]
                return parts[0] + "".join(map(str.__add__, joins, parts[1:]))
        return self.value

    @cached_property
    def names(self) -> tuple["Node", ...]:
        return tuple(node for node in self.walk() if node.kind == "name")

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def error(self, message: str) -> FormulaError:
        return error_at(self.formula, self.start, self.end, message)


def column_node(name: str) -> Node:
    """A column that the user named without writing it into a formula."""
    spelt = quoted(name)
    return Node("name", name, spelt, 0, len(spelt))
