"""The pickers that write a formula, so that nobody has to know how to."""

from typing import NamedTuple

from farr.app.forms import Choices, Field
from farr.core.errors import FarrError
from farr.formula.parser import parse_formula
from farr.formula.specials import is_surv
from farr.formula.syntax import quoted
from farr.operations.table import Operation


class FormulaPickers(NamedTuple):
    """A picker is None if the operation's formulas have no such part."""

    text: str
    outcome: Field | None
    time: Field | None
    terms: Field


def pickers_of(entry: Operation, text: str, columns: Choices) -> FormulaPickers:
    """Set as far as they can be to the formula `text`."""
    outcome, time, terms = "", "", list[str]()
    try:
        formula = parse_formula(text.splitlines()[0] if text else "")
        left, right = formula.left, formula.right
        terms = [term.text for term in (right.children if "+" in right.operators else [right])]
        outcome = left.text if left else ""
        if left and is_surv(left) and len(left.children) == 2:
            time, outcome = (part.text for part in left.children)
    except FarrError:
        pass
    choices = [(quoted(name), shown) for name, shown in columns]

    def picker(name: str, label: str, value: str, empty: str = "") -> Field:
        extra = [(value, value)] if value and value not in dict(choices) else []
        return Field(name, label, "select", [value], choices=[*extra, *choices], default=empty)

    left_label, right_label = entry.sides
    is_timed = left_label == "Surv"
    may_be_timed = entry.has_fit and (not entry.models or "cox" in entry.models)
    event = picker("outcome", "Event" if is_timed else left_label, outcome)
    follow_up = picker("time", "Follow-up time", time, "" if is_timed else "none")
    return FormulaPickers(
        text,
        event if left_label else None,
        follow_up if is_timed or may_be_timed else None,
        Field("terms", right_label, "checkboxes", terms, choices=choices),
    )
