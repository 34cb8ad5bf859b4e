"""Values in R: literals, columns, and Farr's meaning of dates and single-precision numbers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from farr.data.table import Table
from farr.data.times import text_days
from farr.formula.syntax import CONSTANT_NAMES, Node
from farr.formula.values import is_dates

_KEYWORDS = ("if", "else", "for", "in", "next", "break", "while", "repeat", "function")
_RESERVED = (*CONSTANT_NAMES, *_KEYWORDS)
_WORDS = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1|%in%|[\w.]+""")  # quoted text is one word

_DECIMALS = """\
# Single-precision numbers as the decimals that they stand for: 5.7, not 5.69999981.
as_decimals <- function(x) {
  half_step <- 2^(floor(log2(abs(x))) - 24)
  scale <- 10^pmin(pmax(floor(-log10(2 * half_step)), 0), 22)
  decimals <- round(x * scale) / scale
  ifelse(is.finite(x) & abs(decimals - x) <= half_step, decimals, x)
}"""

_DAYS = """\
# Dates and times count in days since 1970, in UTC if they have an offset.
in_days <- function(x) {
  if (is.numeric(x) || is.logical(x)) return(x)
  form <- "^([0-9]{4}-..-..)[T ]?([0-9]*):?([0-9]*):?([0-9.]*)Z?([-+]?)([0-9]{0,2}):?([0-9]*)$"
  if (!all(is.na(x) | grepl(form, x))) return(x)
  part <- function(i) sub(form, paste0("\\\\", i), x)
  n <- function(i) as.numeric(paste0("0", ifelse(is.na(x), "", part(i))))
  offset <- ifelse(grepl("-", part(5)), -1, 1) * (n(6) * 3600 + n(7) * 60)
  day <- as.numeric(base::as.Date(part(1)))
  (day * 86400 + n(2) * 3600 + n(3) * 60 + n(4) - offset) / 86400
}"""

_AS_DATE = "as.Date <- function(x) floor(in_days(x))"
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "%in%")
_DIFFERENCE = """\
# A difference of two times is rounded to 10 microseconds, so that 8 hours is exactly 8 / 24.
`-` <- function(a, b) {
  if (missing(b)) return(base::`-`(a))
  a <- in_days(a); b <- in_days(b); plain <- base::`-`(a, b)
  are_times <- which(a > 2100 & b > 2100)
  replace(plain, are_times, round(plain[are_times] * 8.64e9) / 8.64e9)
}"""


def text(value: Any) -> str:
    """An R string literal. JSON's escapes are also R's."""
    return json.dumps(str(value), ensure_ascii=False)


def vector(values: Iterable[Any]) -> str:
    return f"c({', '.join(map(text, values))})"


def literal(value: Any) -> str:
    """A plain value: a list becomes a vector, and a mapping a list."""
    if isinstance(value, Mapping):
        return f"list({', '.join(f'{symbol(k)} = {literal(v)}' for k, v in value.items())})"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(literal, value))})"
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    return f"{value:.15g}".replace("inf", "Inf") if isinstance(value, int | float) else text(value)


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", name)) and name not in _RESERVED


def column(name: str) -> str:
    """R's reserved words cannot follow a dollar sign."""
    return f"d${name}" if _is_plain(name) else f"d[[{text(name)}]]"


def symbol(name: str) -> str:
    return name if _is_plain(name) else "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def quote_reserved(code: str) -> str:
    """An expression, with backticks around any column that is named as one of R's keywords."""
    return _WORDS.sub(lambda word: symbol(word[0]) if word[0] in _KEYWORDS else word[0], code)


def cell(name: str, row: int) -> str:
    return f"{column(name)}[{row + 1}]"


def example_of(table: Table, name: str) -> Any:
    return table.no_rows[name]


def definitions(tables: Mapping[str, Table], nodes: Sequence[Node]) -> Iterator[str]:
    """The functions that these columns, and the expressions with these nodes, need."""
    if any(name in table.single for name, table in tables.items()):
        yield _DECIMALS
    dated = {
        name.casefold()
        for name, table in tables.items()
        if name in table.dates or is_dates(example_of(table, name))
    }
    on_dates = [
        node
        for node in nodes
        if any(name.value.casefold() in dated for name in node.names)
        or any(part.kind == "string" and text_days(part.value) is not None for part in node.walk())
    ]
    if dated or on_dates:
        yield _DAYS
    if any(node.is_call("as.Date") for node in on_dates):
        yield _AS_DATE
    operators = {operator for node in on_dates for operator in node.operators}
    for name in (name for name in _COMPARISONS if name in operators):
        yield f"`{name}` <- function(a, b) base::`{name}`(in_days(a), in_days(b))"
    if "-" in operators:
        yield _DIFFERENCE
