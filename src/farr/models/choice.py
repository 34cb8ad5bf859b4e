"""The model that suits an outcome, and why."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, check_choice, listing
from farr.core.messages import Message, Offers, Option
from farr.data.columns import Factor
from farr.data.sources import Source
from farr.data.suspects import check_categories, reads_as_number, spelling
from farr.engine.rows import Rows
from farr.formula.binding import load
from farr.formula.parser import parse_expression
from farr.formula.recipe import Recipe
from farr.formula.specials import is_surv
from farr.formula.syntax import Node
from farr.formula.variables import bind_variable
from farr.models.fit import Fit
from farr.models.frames.categories import by_grade
from farr.models.registry import named_models
from farr.stats.codes import MAX_CODES, are_codes
from farr.stats.sorted_values import distinct

ROWS_FOR_A_SCORE = 5


class Choice(NamedTuple):
    model: str
    reason: str
    question: Message | None = None  # if other models are as likely, so the user must choose
    is_asked: bool = False  # whether the user named the model


def choose_model(
    outcome: str, source: Source, model: str | None, is_ordered: bool, offsets: Sequence[Node] = ()
) -> Choice:
    """`is_ordered` says that the user gave the categories' order."""
    if model is not None:
        name = (
            model.lower().replace("-", "_").replace(" ", "_") if isinstance(model, str) else model
        )
        check_choice("model", name, named_models())
        return Choice(name, "it was asked for", is_asked=True)
    node = parse_expression(outcome)
    if is_surv(node):
        return Choice("cox", "the outcome is a time to an event, which some have not yet had")
    if node.is_call("cbind"):
        return Choice("logistic", "the outcome counts those with and without an event")
    binder, table, _ = load(source, [node], {})
    variable = bind_variable(node, binder)
    example = variable.evaluate(table.no_rows)
    variable = variable.typed(example)
    if variable.width > 1:
        raise FarrError(f"The outcome must be one column, which {outcome} is not.")
    rows = Rows(table, Recipe([], [variable]), 1)
    if offsets and not is_ordered and (choice := _with_offset(node, rows, offsets)):
        return choice
    limit = len(variable.levels or ()) or MAX_CODES + 1
    values = distinct(rows.pilot.outcomes[0])
    if len(values) < limit:
        values = rows.total(lambda frame: distinct(frame.outcomes[0])[:limit], np.union1d)
    names = [variable.levels[int(code)] for code in values] if variable.levels else []
    if len(set(map(spelling, names)) or values) <= 2:
        return Choice("logistic", "the outcome has two values")
    if is_ordered:
        return Choice("ordinal", "the outcome's categories were given an order")
    if isinstance(example, Factor):
        check_categories(example)
        return _for_categories(example, names, node)
    choice = Choice("linear", "the outcome is a measurement")
    if are_codes(values) and table.height >= ROWS_FOR_A_SCORE * len(values):
        question = Message(
            f"{outcome} takes only the values {listing(values.astype(int))}. Say what they are: ",
            Option("model", "linear"),
            " for a measurement, ",
            Option("model", "ordinal"),
            " for ordered categories, ",
            Option("model", "multinomial"),
            " for unordered ones, or ",
            Option("model", "poisson", choices=["negative_binomial"]),
            " for a count.",
        )
        return choice._replace(question=question)
    return choice


def _with_offset(outcome: Node, rows: Rows, offsets: Sequence[Node]) -> Choice | None:
    """Counts with a log offset are rates. None if the offset gives no sign of a rate."""
    is_log = any(node.is_call("log") for offset in offsets for node in offset.walk())
    has_levels = bool(rows.recipe.outcomes[0].levels)
    is_count = not has_levels and not rows.total(
        lambda frame: bool(np.any((frame.outcomes[0] % 1 != 0) | (frame.outcomes[0] < 0)))
    )
    rates = Choice(
        "poisson", "the outcome counts events, and the offset is the log of the time at risk"
    )
    if is_count and is_log:
        return rates
    if outcome.is_call("log") or not (is_count or is_log):
        return None
    question = Message(
        f"With this offset, {outcome.text} may or may not be meant as a rate. Choose ",
        Option("model", "poisson", example=not is_count),
        " if it counts events and the offset is the log of the time at risk, or else another "
        "model, such as ",
        Option("model", "linear"),
        ".",
    )
    return rates._replace(question=question)


def _for_categories(example: Factor, names: Sequence[str], node: Node) -> Choice:
    if example.kind == "factor" and natural_order(node, example, names) in (names, names[::-1]):
        return Choice("ordinal", f"the outcome's categories have an order: {' < '.join(names)}")
    return Choice(
        "multinomial",
        f"the outcome has {len(names)} categories, with no known order",
    )


def natural_order(node: Node, example: Factor, names: Sequence[str]) -> list[str] | None:
    """The levels `names` of an expression, lowest first, if they have an order."""
    says_ordered = any(
        child.kind == "keyword" and child.value == "ordered" and child.children[0].text == "TRUE"
        for child in node.children
    )
    if (
        node.is_call("cut", "quantile_groups")
        or says_ordered
        or (example.origin and example.origin.ordered)
    ):
        return list(names)
    if all(map(reads_as_number, names)):
        return None  # factor(race) says that the numbers are only codes
    return by_grade(names)


def fit_chosen(choice: Choice, formula: str, source: Source, options: Mapping[str, Any]) -> Fit:
    if choice.question:
        raise FarrError(choice.question)
    model = named_models()[choice.model]
    given = {name: value for name, value in options.items() if value is not None}
    if "reference" in given and "reference" not in model.options:
        raise FarrError(
            "reference is the outcome's category in a multinomial model. To choose the exposure's "
            f"reference, write it as relevel(factor(x), ref = '{given['reference']}')."
        )
    if unused := [name for name in given if name not in model.options]:
        raise FarrError(
            f"{unused[0]} is not for the {choice.model} model, which was chosen because "
            f"{choice.reason}. Leave it out, or choose another with ",
            Option("model"),
            ".",
            Offers(Option(unused[0], None)),
        )
    fit: Fit = model.function(formula, source, **model.fixed, **given)
    return fit
