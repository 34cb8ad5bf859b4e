"""Surv() and strata(), which shape a model and are not functions of a row."""

from farr.core.messages import Function, Message, Option
from farr.formula.parser import Formula, parse_expression
from farr.formula.syntax import Node
from farr.formula.terms import Terms

_SURV_USAGE = "Write Surv(time, status), or Surv(start, stop, status) for late entry."
MISPLACED = {
    "Surv": Message(
        "Surv() is the whole outcome of ",
        Function("cox"),
        ", ",
        Function("kaplan_meier"),
        " or ",
        Function("logrank_test"),
        ".",
    ),
    "strata": Message(
        "strata() is a term of its own in ",
        Function("glm"),
        ", ",
        Function("cox"),
        " or ",
        Function("logrank_test"),
        ".",
    ),
    "cluster": Message(
        "Name the clusters outside the formula, as in ", Option("cluster", "id", example=True), "."
    ),
}


def is_surv(node: Node | None) -> bool:
    return node is not None and node.is_call("Surv", "survival::Surv")


def require_outcome(formula: Formula, timed: bool) -> None:
    if formula.left is not None and is_surv(formula.left) != timed:
        raise formula.left.error(
            f"The outcome must be a time and a status. {_SURV_USAGE}"
            if timed
            else Message(
                "For a time to an event, use ",
                Function("cox"),
                " or ",
                Function("kaplan_meier"),
                ".",
            )
        )


def surv_parts(formula: Formula) -> list[Node]:
    """The times and then the status, with keywords matched as R matches them."""
    assert formula.left is not None
    call, keywords = formula.left, ("time", "time2", "event")
    named = {part.value: part.children[0] for part in call.children if part.kind == "keyword"}
    open_places = [keyword for keyword in keywords if keyword not in named]
    unnamed = [part for part in call.children if part.kind != "keyword"]
    given = named | dict(zip(open_places, unnamed, strict=False))
    parts = [given[keyword] for keyword in keywords if keyword in given]
    if "time" not in given or len(parts) != len(call.children):
        raise call.error(f"{_SURV_USAGE} Other kinds of censoring are not fitted.")
    return parts if parts[1:] else [*parts, parse_expression(f"!is.na({parts[0].text})")]


def is_implied_status(status: str, time: str) -> bool:
    """Whether it is the status that Surv(time) is given: every time is an event."""
    return status == f"!is.na({time})"


def is_strata(node: Node) -> bool:
    return node.is_call("strata", "survival::strata")


def without_strata(terms: Terms) -> tuple[Terms, list[Node]]:
    """The other terms, in which strata may interact, and the variables that strata() names."""
    calls = [node for node in terms.variables if is_strata(node)]
    if not calls:
        return terms, []
    for call in calls:
        if not call.children or any(part.kind == "keyword" for part in call.children):
            raise call.error("Write strata(site), or strata(site, sex) for several variables.")
        within = [term for term in terms.terms if call in term]
        if not within:
            raise call.error("strata() cannot be subtracted. Leave it out.")
        if call.children[1:] and within != [(call,)]:
            first, second, *_ = (part.text for part in call.children)
            raise call.error(
                "In an interaction, strata() takes one variable. Write "
                f"x * strata({first}) * strata({second})."
            )
    others = terms._replace(
        terms=tuple(term for term in terms.terms if not all(map(is_strata, term))),
        variables=tuple(node for node in terms.variables if node not in calls),
    )
    return others, list({part.text: part for call in calls for part in call.children}.values())
