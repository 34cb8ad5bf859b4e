"""From text to syntax nodes, with R's precedence. Nothing is ever run as code."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from farr.core.errors import FarrError
from farr.formula.syntax import CONSTANT_NAMES, NAME_PATTERN, FormulaError, Node, error_at

MAX_LENGTH = 200_000
MAX_DEPTH = 100

_GRAMMAR = rf"""
start: either? (TILDE either)?
?either: both (OR both)* -> chain
?both: comparison (AND comparison)* -> chain
?comparison: sum (COMPARE sum)? -> chain
?sum: product (SIGN product)* -> chain
?product: special (TIMES special)* -> chain
?special: span (SPECIAL span)* -> chain
?span: signed (COLON signed)* -> chain
?signed: SIGN signed -> unary | NOT comparison -> unary | atom (POWER signed)? -> chain
atom: NAME | QUOTED | NUMBER | STRING
    | OPEN either CLOSE -> group
    | NAME OPEN (argument ("," argument)* ","?)? CLOSE -> call
?argument: either | either TILDE either -> chain
    | (NAME | QUOTED | STRING | NUMBER) "=" either -> keyword

TILDE: "~"
OR: /\|\|?/
AND: /&&?/
NOT: /!(?!=)/
COMPARE: /[<>]=?|[=!]=/
SIGN: /[-+]/
TIMES: /\*(?!\*)|\//
SPECIAL: /%(?:in|\/)?%/
COLON: ":"
POWER: /\^|\*\*/
OPEN: "("
CLOSE: ")"
NUMBER: /[0-9]+L|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?/
STRING: /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/
QUOTED: /`(?:[^`\\]|\\.)+`/
NAME: /(?:[a-z]+::)?(?!\s){NAME_PATTERN}/
%ignore /[\s\u200b]+/
"""
_ESCAPES = {"n": "\n", "t": "\t"}
_SYNONYMS = {"**": "^"}
_BACKTICKS = "A name with spaces or signs in it goes in backticks, as in `body mass`."


class Formula(NamedTuple):
    left: Node | None
    right: Node

    @property
    def text(self) -> str:
        return f"{self.left.text} ~ {self.right.text}" if self.left else f"~{self.right.text}"


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[Node | None, ...]:
    """The sides of the text, with None where `~` stands."""
    if len(text) > MAX_LENGTH:
        raise FarrError(f"A formula can have at most {MAX_LENGTH:,} characters. Use . for 'all'.")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise _syntax_error(text, error) from None
    return tuple(_node(side, text, 0) if isinstance(side, Tree) else None for side in tree.children)


def parse_formula(text: str) -> Formula:
    match _parse(text) if isinstance(text, str) else ():
        case (Node() as left, None, Node() as right):
            return Formula(left, right)
        case (None, Node() as right):
            return Formula(None, right)
    given = repr(text[:80]) if isinstance(text, str) else f"a {type(text).__name__}"
    raise FarrError(f'A formula is text such as "outcome ~ age + sex", but this is {given}.')


def parse_expression(text: str) -> Node:
    match _parse(text):
        case (Node() as node,):
            return node
    raise FarrError(f'Expected a column or an expression such as "age >= 65", not {text!r}.')


def unquoted(text: str) -> str:
    """The column that a name in backticks stands for. Any other text stays as it is."""
    with suppress(FarrError):
        if text.startswith("`") and (node := parse_expression(text)).kind == "name":
            return node.value
    return text


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _node(tree: Tree[Token], text: str, depth: int) -> Node:
    while tree.data == "chain" and len(tree.children) == 1:
        (tree,) = (child for child in tree.children if isinstance(child, Tree))
    if depth > MAX_DEPTH:
        raise FarrError(
            f"The formula nests more than {MAX_DEPTH} levels deep. "
            "Compute part of it as a column first."
        )
    tokens = [child for child in tree.children if isinstance(child, Token)]
    children = tuple(_node(c, text, depth + 1) for c in tree.children if isinstance(c, Tree))
    starts = [token.start_pos or 0 for token in tokens] + [child.start for child in children]
    ends = [token.end_pos or 0 for token in tokens] + [child.end for child in children]
    kind, value, operators = str(tree.data), str(tokens[0]), []
    if kind == "atom":
        kind, value = _atom(tokens[0])
    elif kind == "group":
        value = ""
    elif kind == "chain":
        value, operators = "", [_SYNONYMS.get(str(token), str(token)) for token in tokens]
    elif kind == "keyword":
        value = _atom(tokens[0])[1]
    elif kind == "call" and value.removeprefix("dplyr::") == "recode":
        children = (*children[:1], *map(_as_rule, children[1:]))
    return Node(kind, value, text, min(starts), max(ends), children, tuple(operators))


def _as_rule(argument: Node) -> Node:
    """dplyr's `old = new` becomes `"old" ~ new`, so that the old value is a node like any other."""
    if argument.kind != "keyword" or argument.value in (".default", ".missing"):
        return argument
    old = replace(argument, kind="string", children=(), end=argument.children[0].start)
    children = (old, *argument.children)
    return replace(argument, kind="chain", value="", children=children, operators=("~",))


def _atom(token: Token) -> tuple[str, str]:
    if token.type in ("QUOTED", "STRING"):
        inside = re.sub(r"""\\([\\"'`nt])""", lambda m: _ESCAPES.get(m[1], m[1]), token[1:-1])
        return "name" if token.type == "QUOTED" else "string", inside
    if token.type == "NUMBER":
        return "number", token.rstrip("L")
    return "constant" if token in (*CONSTANT_NAMES, ".") else "name", str(token)


def _syntax_error(text: str, error: UnexpectedInput) -> FormulaError:
    start = error.pos_in_stream or 0
    if not isinstance(error, UnexpectedToken):
        sign = text[start]
        if sign in "\"'`":
            message = f"This {sign} is never closed."
        elif not sign.isascii():
            message = f"The sign {sign} looks pasted from a document. Type it as a plain character."
        else:
            message = f"A formula cannot hold the sign {sign}. {_BACKTICKS}"
        return error_at(text, start, start + 1, message)
    token = error.token
    if token.type == "$END":
        unclosed = text.count("(") > text.count(")")
        message = "A ) is missing at the end." if unclosed else "Something is missing at the end."
        return error_at(text, len(text), len(text), message)
    if token == "=":
        message = "Write ~ between the outcome and its predictors, and == to compare."
    elif token.lower() in ("and", "or"):
        message = "Write & for and, and | for or."
    elif token.type == "COMPARE":
        message = f"{token} cannot stand here. Write a range as in age >= 18 & age < 65."
    elif token.type in ("NAME", "NUMBER", "QUOTED", "STRING"):
        message = f"An operator such as + is missing before {token}. {_BACKTICKS}"
    elif token == ",":
        message = "A comma cannot stand here. Join predictors with +."
    else:
        message = f"{token} cannot stand here."
    return error_at(text, start, start + len(token), message)
