"""An outcome's categories, in the order that a model takes them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, listing, suggestion
from farr.core.messages import Message, Offers, Option
from farr.data.columns import Factor, Floats, dictionary_order
from farr.data.memory import as_label
from farr.data.suspects import check_categories, reads_as_number, spelling
from farr.engine.rows import Rows
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.outcomes import as_value, constant_outcome, counted_values
from farr.models.frames.timeline import level_names
from farr.stats.sorted_values import SortedValues, distinct

# A column's levels always have some order. It is taken for a scale only if it reads as one.
_GRADES = {
    word: rank
    for rank, words in enumerate(
        [
            "none|no|never|absent|normal|very low|very poor|strongly disagree|i",
            "minimal|rarely|low|poor|mild|slight|light|few|small|worse|disagree|ii",
            "partial|some|several|sometimes|moderate|medium|middle|fair|same|neutral|iii",
            "often|most|high|good|severe|heavy|large|better|full|complete|agree|iv",
            "always|very high|very good|very severe|strongly agree|v",
            "excellent|critical",
        ]
    )
    for word in words.split("|")
}
MOST_PERMUTED = 4  # categories, whose 24 orders can all be offered
MAX_CATEGORIES = 100


class Categories:
    """The categories that the rows used have, in the column's own order."""

    def __init__(self, model_frame: ModelFrame, model: str) -> None:
        self.model_frame, (self.outcome, *more) = model_frame, model_frame.rows.recipe.outcomes
        if more or self.outcome.width > 1:
            raise FarrError(f"{model} takes one outcome. Give any counts of people as weights.")
        self.example = self.outcome.evaluate(model_frame.rows.table.no_rows)
        if isinstance(self.example, Factor):
            check_categories(self.example)
        self.values = model_frame.rows.total(_some_values, np.union1d)
        if len(self.values) > MAX_CATEGORIES:
            raise FarrError(
                f"{model_frame.outcome} has more than {MAX_CATEGORIES} values, which is the "
                "limit for categories. Fit a measurement with lm, or group it with cut()."
            )
        self.names = level_names(self.outcome, self.values)
        if len(self.names) < 2:
            raise constant_outcome(model_frame, self.names[0])

    def find(self, given: Any) -> str | None:
        """The category that a user means, in any letter case if only one fits."""
        text = as_label(given) or ""
        if text in self.names:
            return text
        if reads_as_number(text):
            alike = [n for n in self.names if reads_as_number(n) and float(n) == float(text)]
        else:
            alike = [name for name in self.names if spelling(name) == spelling(text)]
        return alike[0] if len(alike) == 1 else None

    def with_first(self, reference: Any) -> list[str]:
        first = self.names[0] if reference is None else self.find(reference)
        if first is None:
            hint = suggestion(str(reference), self.names, "categories")
            raise FarrError(
                f"No row used has {self.model_frame.outcome} = {reference}. {hint}",
                Offers(Option("reference", choices=list(map(as_value, self.names)))),
            )
        return [first, *(name for name in self.names if name != first)]

    def in_order(self, order: Sequence[Any] | None) -> tuple[list[str], list[Note]]:
        name = self.model_frame.outcome
        if order is None:
            return self.names, self._own_order_notes()
        if isinstance(order, str | set | dict) or not hasattr(order, "__len__"):
            raise FarrError(f"order is a list of the categories, lowest first, not {order!r:.60}.")
        found = [self.find(given) for given in order]
        names = [category for category in found if category is not None]
        if len(set(names)) < len(names):
            raise FarrError("order names a category twice. Give each one once, lowest first.")
        if absent := [category for category in self.names if category not in names]:
            raise FarrError(
                f"{name} has {listing(absent)}, which order lacks. Add every category to order, "
                "or leave such rows out with subset."
            )
        unused = [given for given, category in zip(order, found, strict=True) if category is None]
        text = f"No rows are left for {listing(unused)} in {name}, so the order goes without."
        return names, ([Note(text)] if unused else [])

    def _own_order_notes(self) -> list[Note]:
        """An order that is merely alphabetical is never assumed."""
        example, left = self.example, self.model_frame.formula.left
        if not isinstance(example, Factor) or example.kind == "logical" or left is None:
            return []
        # relevel() chooses the first level, and says nothing of the order of the rest.
        relevelled = left.is_call("relevel") and len(example.levels) > 2
        rest = example.levels[relevelled:]
        by_letter = rest in (dictionary_order(rest), (*sorted(rest),))
        numbers = [float(level) for level in example.levels if reads_as_number(level)]
        is_numeric = len(numbers) == len(example.levels) and numbers == sorted(numbers)
        spelt_out = left.kind == "call" and len(left.children) > 1 and example.kind != "text"
        spelt_out &= not relevelled
        is_lookup = isinstance(self.outcome.expression, Lookup)
        if is_numeric or not by_letter or (spelt_out and not _only_flags(left.children[1:])):
            return []
        orders = [*filter(None, [by_grade(self.names)])]
        orders += map(list, permutations(self.names)) if len(self.names) <= MOST_PERMUTED else []
        choices = [list(map(as_value, order)) for order in orders]
        usage = Option("order", list(map(as_value, self.names[:8])), example=True, choices=choices)
        if (
            example.kind == "text"
            or not is_lookup
            or (example.origin and example.origin.ordered is False)
        ):
            raise FarrError(
                f"The categories of {left.text} have no order of their own, and that of the "
                f"alphabet is not assumed. List them from lowest to highest, rearranging ",
                usage,
                ".",
            )
        text = Message(
            f"The order of {left.text} is the column's own, but it is also that of the alphabet: "
            f"{' < '.join(self.names)}. Confirm or correct it with ",
            usage,
            ".",
        )
        return [Note(text)]

    def coded(self, names: Sequence[str]) -> ModelFrame:
        """The model frame, with each row's outcome its category's place in `names`."""
        places = np.array([0, *(names.index(name) for name in self.names)])
        read = partial(_as_places, SortedValues(self.values), places)
        return replace(self.model_frame, rows=self.model_frame.rows.read_by(read))


def by_grade(names: Sequence[str]) -> list[str] | None:
    """Lowest first, if they read as a scale, as none, mild and severe do."""
    words = [spelling(name).removeprefix("stage ").removeprefix("grade ") for name in names]
    ranks = [float(word) if reads_as_number(word) else _GRADES.get(word) for word in words]
    by_rank = {rank: name for rank, name in zip(ranks, names, strict=True) if rank is not None}
    return [by_rank[rank] for rank in sorted(by_rank)] if len(by_rank) == len(names) else None


def _only_flags(arguments: Sequence[Any]) -> bool:
    return all(part.kind == "keyword" and part.value == "ordered" for part in arguments)


def _some_values(frame: Frame) -> Floats:
    return distinct(counted_values(frame))[: MAX_CATEGORIES + 1]


def _as_places(values: SortedValues, places: Any, frame: Frame) -> None:
    frame.outcomes = [places.take(values.at_most(frame.outcomes[0]))]


def category_weights(rows: Rows, size: int) -> Floats:
    totals = rows.total(lambda frame: np.bincount(frame.outcomes[0], frame.weights, size))
    return np.asarray(totals, np.float64)
