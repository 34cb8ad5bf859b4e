"""A question's columns and expressions, as terms of a formula."""

from collections.abc import Sequence
from dataclasses import replace

from farr.core.errors import FarrError, listing
from farr.core.messages import Option, python_literal
from farr.data.columns import Factor
from farr.data.memory import as_label
from farr.data.sources import Source, find_column
from farr.data.suspects import spelling
from farr.data.vocabulary import Vocabulary
from farr.effects.predictors import plain_text
from farr.formula.binding import PerRow, load
from farr.formula.parser import parse_expression, unquoted
from farr.formula.syntax import Node, column_node, quoted
from farr.formula.variables import bind_variable
from farr.publish.report.analysis.designs import not_arms
from farr.publish.report.study import MOST_GROUPS

_CONTROL_NAMES = ("control", "placebo", "sham", "usual care", "standard care")


def term_of(source: Source, text: str, is_alone: bool = True) -> str:
    """Codes whose values were given labels are groups. A comparison is one variable."""
    if (column := find_column(text, source.names)) is not None:
        is_coded = len(Vocabulary.of_source(source).levels.get(column, {})) > 2
        return f"factor({quoted(column)})" if is_coded else quoted(column)
    node = parse_expression(text)
    is_whole = node.kind in ("chain", "unary") and (is_alone or not _crosses(node))
    return f"I({node.text})" if is_whole else node.text


def is_same_term(source: Source, first: str, second: str) -> bool:
    return term_of(source, first) == term_of(source, second)


def visit_term(source: Source, column: str) -> str:
    """The visits as groups."""
    node = column_node(column)
    binder, table, _ = load(source, [node], {})
    example = bind_variable(node, binder).evaluate(table.no_rows)
    return node.text if isinstance(example, Factor) else f"factor({node.text})"


def _crosses(node: Node) -> bool:
    return node.kind == "chain" and set(node.operators) <= {"+", "*", ":"}


def with_exposure(term: str, written: str, exposure: str) -> str:
    """A term such as arm:sex, with the exposure that was `written` there as the model has it."""

    def changed(node: Node) -> Node:
        if _crosses(node):
            return replace(node, children=tuple(map(changed, node.children)))
        return parse_expression(exposure) if unquoted(node.text) == unquoted(written) else node

    return changed(parse_expression(term)).text


def with_control_first(source: Source, term: str, control: object, is_arm: bool) -> str:
    """The exposure as groups, whose reference is `control` or an arm that is named like one."""
    node = parse_expression(term)
    binder, table, _ = load(source, [node], {})
    example = bind_variable(node, binder).evaluate(table.no_rows)
    grouped = parse_expression(f"factor({term})")
    levels = bind_variable(grouped, binder).evaluate(table.no_rows)
    assert isinstance(levels, Factor)
    if is_arm and len(levels.levels) > MOST_GROUPS and not isinstance(example, Factor):
        raise not_arms(plain_text(term))
    words, key = Vocabulary.of_source(source), plain_text(term)
    wanted = _CONTROL_NAMES if control is None else [spelling(as_label(control) or "")]
    found = [
        level
        for level in levels.levels
        if spelling(level) in wanted or spelling(words.level(key, level)) in wanted
    ]
    if control is not None and len(found) != 1:
        raise FarrError(
            Option("control", control, example=True, choices=levels.levels),
            f" is not one group of {key}, which has {listing(levels.levels)}.",
        )
    if (
        len(found) != 1
        or found[0] == levels.levels[0]
        or (control is None and node.is_call("relevel"))
    ):
        return term if isinstance(example, Factor) else grouped.text
    inner = term if node.is_call("factor", "cut") else grouped.text
    return f"relevel({inner}, ref = {python_literal(found[0])})"


def offsets_in(terms: Sequence[str], offset: PerRow, source: Source) -> list[Node]:
    """The offsets among the terms, and the option, which says nothing of itself if it is values."""
    nodes = (node for term in terms for node in parse_expression(term).walk())
    offsets = [node for node in nodes if node.is_call("offset")]
    if isinstance(offset, str) and not find_column(offset, source.names):
        return [*offsets, parse_expression(offset)]
    return offsets if offset is None else [*offsets, column_node("offset")]
