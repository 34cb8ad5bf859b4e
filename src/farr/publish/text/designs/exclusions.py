"""The flow of participants in words, for its sentences and its diagram."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from farr.core.errors import listing
from farr.data.vocabulary import Vocabulary
from farr.designs.flow import Flow, FlowStep
from farr.formula.syntax import Node
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.rounding import whole
from farr.publish.text.wording import level_name, value_name

_COMPARISONS = {"==": "=", "!=": "≠", "<": "<", "<=": "≤", ">": ">", ">=": "≥", "%in%": "="}
_JOINTS = {"&": " and ", "|": " or "}


class Size(NamedTuple):
    rows: int
    people: int | None = None  # None where each row is counted as one

    @property
    def is_one_each(self) -> bool:
        """Whether rows and people were both counted, and are as many."""
        return self.people == self.rows

    def in_words(self, noun: str) -> str:
        """`noun` is what a row is, in the singular."""
        if self.is_one_each:
            return _counted(self.rows, "participant")
        rows = _counted(self.rows, noun)
        return f"{_counted(self.people, 'participant')} ({rows})" if self.people else rows


class Exclusion(NamedTuple):
    reason: str
    size: Size
    unknown: int  # of its rows, those for which the criterion could not be judged


class Stage(NamedTuple):
    """Consecutive exclusions of one sort: by the criteria, or for lack of data."""

    is_eligibility: bool
    exclusions: list[Exclusion]
    excluded: Size
    remaining: Size


def _counted(number: int, noun: str) -> str:
    return f"{whole(number)} {noun}{'' if number == 1 else 's'}"


def has_repeats(flow: Flow) -> bool:
    return any(step.people not in (None, step.remaining) for step in flow.steps)


def row_noun(flow: Flow, without_id: str = "row") -> str:
    if flow.id is None:
        return without_id
    return "observation" if has_repeats(flow) else "participant"


def size_after(flow: Flow, step: FlowStep) -> Size:
    return Size(step.remaining, step.people if has_repeats(flow) else None)


def condition_in_words(node: Node, words: Vocabulary) -> str:
    """`sex == 2 & age < 70` as "sex = women and age < 70 years". Other forms stay as written."""
    if node.kind == "group":
        return condition_in_words(node.children[0], words)
    if node.operators and set(node.operators) <= _JOINTS.keys():
        first, *rest = (
            f"({text})" if part.kind == "group" else text
            for part in node.children
            for text in [condition_in_words(part, words)]
        )
        return first + "".join(_JOINTS[o] + t for o, t in zip(node.operators, rest, strict=True))
    is_negated = node.kind == "unary" and node.value == "!"
    inner = node.children[0] if is_negated else node
    if inner.kind == "name":
        value = level_name(words, inner.value, "FALSE" if is_negated else "TRUE")
        return f"{words.name(inner.value)} = {value}"
    if inner.is_call("is.na") and inner.children[0].kind == "name":
        return f"{'a' if is_negated else 'no'} value for {words.name(inner.children[0].value)}"
    return _comparison_in_words(node, words) or node.text


def _comparison_in_words(node: Node, words: Vocabulary) -> str | None:
    if len(node.operators) != 1 or (operator := node.operators[0]) not in _COMPARISONS:
        return None
    column, right = node.children
    if column.kind == right.kind == "name":
        return f"{words.name(column.value)} {_COMPARISONS[operator]} {words.name(right.value)}"
    values = right.children if operator == "%in%" and right.is_call("c") else [right]
    is_plain = all(v.kind in ("number", "string") or v.text in ("TRUE", "FALSE") for v in values)
    if column.kind != "name" or not is_plain:
        return None
    # The label of a code would mislead after < or >, since labels do not show their order.
    known = words if operator in ("==", "!=", "%in%") else replace(words, levels={})
    names = [value_name(known, column.value, value.value) for value in values]
    return f"{words.name(column.value)} {_COMPARISONS[operator]} {listing(names, len(names), 'or')}"


def _reason(step: FlowStep, words: Vocabulary) -> str:
    if step.kind == "missing":
        return f"no value for {words.name(step.column or '')}"
    if step.kind == "match":
        return "no match"
    if step.kind == "weight":
        return "a weight of 0"
    return f"not meeting the criterion “{step.step}”"


def stages(flow: Flow, words: Vocabulary) -> Iterator[Stage]:
    def lost(before: FlowStep, after: FlowStep) -> int | None:
        return (before.people or 0) - (after.people or 0) if has_repeats(flow) else None

    for is_eligibility, group in groupby(
        pairwise(flow.steps), lambda pair: pair[1].kind in ("keep", "subset")
    ):
        pairs = list(group)
        exclusions = [
            Exclusion(_reason(step, words), Size(step.excluded, lost(before, step)), step.unknown)
            for before, step in pairs
        ]
        first, last = pairs[0][0], pairs[-1][1]
        excluded = Size(sum(step.excluded for _, step in pairs), lost(first, last))
        yield Stage(is_eligibility, exclusions, excluded, size_after(flow, last))


def not_known(exclusion: Exclusion) -> str:
    if exclusion.size.people is None:
        return f"not known for {whole(exclusion.unknown)}"
    return f"not known for {_counted(exclusion.unknown, 'observation')}"


def counting_rules(flow: Flow) -> list[str]:
    rules = []
    if sum(bool(step.excluded) for step in flow.steps) > 1:
        rules.append("Where several reasons apply, only the first is counted.")
    if has_repeats(flow) and flow.steps[1:]:
        rules.append("A participant counts as excluded when none of their observations remains.")
    return rules


def flow_sentences(flow: Flow, words: Vocabulary, noun: str) -> list[str]:
    start = size_after(flow, flow.steps[0]).in_words(noun)
    excluding = [stage for stage in stages(flow, words) if stage.excluded.rows]
    if not excluding:
        return [f"All {start} were included."]

    def each(exclusion: Exclusion) -> str:
        unknown = f" ({not_known(exclusion)})" if exclusion.unknown else ""
        size = exclusion.size
        number = _counted(size.rows, noun) if has_repeats(flow) else whole(size.rows)
        if size.is_one_each:
            number = size.in_words(noun)
        elif size.people:
            number += f" (and with them {_counted(size.people, 'participant')})"
        return f"{number} for {exclusion.reason}{unknown}"

    sentences, among = [], f"Of {start}"
    for stage in excluding:
        reasons = [
            exclusion._replace(reason=f"having {exclusion.reason}")
            if not stage.is_eligibility
            else exclusion
            for exclusion in stage.exclusions
            if exclusion.size.rows
        ]
        sentences.append(f"{among}, we excluded {listing(map(each, reasons), len(reasons))}.")
        among = f"Of the remaining {stage.remaining.in_words(noun)}"
        if stage.excluded.people == 0:  # it took observations, but left everybody some
            among = "Of the same participants"
    return [*sentences, f"That left {excluding[-1].remaining.in_words(noun)}."]


@explains_data(Flow)
def _explain_flow(flow: Flow, words: Vocabulary) -> Explanation:
    return Explanation.saying(flow_sentences(flow, words, row_noun(flow)), counting_rules(flow))
