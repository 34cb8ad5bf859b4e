"""The phrases for a fit's outcome and predictors, which sentences, tables and plots share."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from farr.core.errors import listing
from farr.data.suspects import reads_as_number, spelling
from farr.data.vocabulary import Labels, Per, Units, Vocabulary
from farr.display.case import capitalised
from farr.effects.associations import Effect, Scale, reporting_scale
from farr.effects.predictors import Predictor, plain_name, plain_text
from farr.formula.parser import parse_expression
from farr.formula.specials import is_implied_status
from farr.formula.syntax import quoted
from farr.formula.variables import Variable
from farr.inference.measures import DIFFERENCE, GEOMETRIC_MEAN_RATIO
from farr.models.fit import Fit
from farr.publish.privacy import in_words, public_names
from farr.publish.text.rounding import MINUS, amount, rough, singular

_PRESENT = ("1", "true", "yes")
# A short run of letters that no English word starts with.
_INITIALS = re.compile(
    r"(?![bcdfgpt]r[aeiouy]|[bcfgps]l[aeiouy]|[cstw]h|s[ckmnptw][aeiouy])"
    r"[b-df-hj-np-tv-xz]{2}[a-z]{0,2}"
)


@dataclass(frozen=True, eq=False)
class Wording:
    fit: Fit
    words: Vocabulary

    @classmethod
    def of(cls, fit: Fit, labels: Labels = None, units: Units = None, per: Per = None) -> "Wording":
        words = fit.vocabulary.updated(labels, units, per)
        return cls(fit, replace(words, names={**public_names(fit), **words.names}))

    @cached_property
    def scale(self) -> Scale:
        return reporting_scale(self.fit)

    @cached_property
    def outcome_key(self) -> str:
        """The name under which the outcome, or a survival status, is labelled."""
        outcomes = self.fit.recipe.outcomes
        variable, left = outcomes[-1 if self.fit.is_timed else 0], self.fit.outcome
        if left and self.is_logged:
            inner = left.children[0]
            return variable.columns[0] if inner.kind == "name" else inner.text
        return plain_name(variable)

    @property
    def outcome_unit(self) -> str:
        return self.words.unit(self.outcome_key)

    @cached_property
    def outcome(self) -> str:
        """What was measured or counted, or the event."""
        if self.fit.event is None:
            return self.words.name(self.outcome_key)
        names = [variable.name for variable in self.fit.recipe.outcomes]
        if self.fit.is_timed and is_implied_status(names[-1], names[-2]):
            return "the event"
        return event_name(self.words, self.outcome_key, self.fit.event, self.fit.is_timed)

    @property
    def subtracts_offset(self) -> bool:
        return bool(self.fit.recipe.offsets) and self.scale.measure is DIFFERENCE

    @property
    def net_outcome(self) -> str:
        """What coefficients describe: in a linear model, the outcome minus any offset."""
        offsets = self.fit.recipe.offsets if self.subtracts_offset else ()
        names = map(self.variable_name, offsets)
        terms = (f"({name})" if " + " in name or " - " in name else name for name in names)
        return " minus ".join([self.outcome, *terms])

    def variable_name(self, variable: Variable) -> str:
        """Of an offset or weights, without any identifier that was typed into it."""
        public = in_words(self.fit, variable.name)
        if public != variable.name:
            return public
        node = parse_expression(variable.name) if variable.name.startswith("offset(") else None
        return self.words.name(plain_text(node.children[0].text) if node else plain_name(variable))

    @property
    def outcomes(self) -> Sequence[str | None]:
        """One for each of the model's equations, as `quantity` takes them."""
        return self.fit.coef_index.outcomes or [None]

    @property
    def is_logged(self) -> bool:
        return self.scale.measure is GEOMETRIC_MEAN_RATIO

    def without_outcome_unit(self) -> "Wording":
        units = {key: unit for key, unit in self.words.units.items() if key != self.outcome_key}
        return replace(self, words=replace(self.words, units=units))

    def category(self, level: str) -> str:
        return self.words.level(self.outcome_key, level)

    def quantity(self, outcome: str | None = None, net: bool = True) -> str:
        """What is higher or lower: "odds of diabetes", or "mean weight".

        `net` is False for a comparison of predictions, which include the offset.
        """
        if self.fit.info.categories:
            if not self.fit.coef_index.outcomes:
                return self.scale.measure.of(f"a higher category of {self.outcome}")
            reference = self.category(self.fit.info.categories[0])
            which = (
                f"{self.outcome} = {self.category(outcome)}" if outcome else f"each {self.outcome}"
            )
            return self.scale.measure.of(f"{which} rather than {reference}")
        return self.scale.measure.of(self.net_outcome if net else self.outcome)

    def relation(self, exposure: str, outcome: str) -> str:
        """Only a randomised exposure has an "effect"."""
        if self.words.randomised:
            return f"effect of {exposure} on {outcome}"
        return f"association of {exposure} with {outcome}"

    def name(self, predictor: Predictor) -> str:
        return self.words.name(self._key(predictor))

    def _key(self, predictor: Predictor) -> str:
        written = predictor.variables[0].name
        return written if written in self.words.names else predictor.name

    def unit(self, predictor: Predictor) -> str:
        return self.words.unit(predictor.variables[0].name) or self.words.unit(predictor.name)

    def value(self, predictor: Predictor, value: str) -> str:
        """A group's label, or a measurement with its unit."""
        if predictor.shape == "groups":
            return level_name(self.words, predictor.name, value)
        return amount(_signed(value), self.unit(predictor))

    def step(self, effect: Effect) -> str:
        """What a slope is for: "10 lb", "year", "SD (4.5 kg)" or "doubling"."""
        predictor, step = effect.predictor, effect.step or 1
        if predictor.shape == "log":
            return (
                "doubling"
                if step == 2
                else f"{rough(step)}-fold increase"
                if step > 2
                else f"{rough(100 * (step - 1))}% increase"
            )
        unit = self.unit(predictor) or "units"
        node = parse_expression(predictor.variables[0].name)
        if node.is_call("scale") and step == predictor.natural_step != 1:
            is_sd = math.isclose(step, predictor.observed.std(ddof=1), rel_tol=0.2)
            if is_sd and len(node.children) == 1:
                return f"SD ({amount(rough(step), unit)})"
        return singular(unit) if step == 1 and unit[0].isalpha() else amount(rough(step, 6), unit)

    def where(self, effect: Effect, values: tuple[str, ...]) -> list[str]:
        """Each modifier with its value: "sex = female"."""
        pairs = zip(effect.modifiers, values, strict=True)
        return [f"{self.name(other)} = {self.value(other, value)}" for other, value in pairs]


def words_of(result: Any, labels: Labels, units: Units, per: Per) -> Vocabulary:
    """For a result that has no fit. A test keeps its vocabulary in its topic."""
    vocabulary: Vocabulary = getattr(result, "topic", result).vocabulary
    return vocabulary.updated(labels, units, per)


def level_name(words: Vocabulary, key: str, level: str) -> str:
    text = words.level(key, level)
    return {"TRUE": "yes", "FALSE": "no"}.get(text, _signed(text))


def _signed(value: str) -> str:
    """A value that is a negative number gets a true minus sign."""
    return value.replace("-", MINUS) if value.startswith("-") and reads_as_number(value) else value


def interval_in_words(level: str) -> str:
    """An interval of cut() as it is said: (50,60] is "over 50 to 60"."""
    match = re.fullmatch(r"([(\[])([-+.\de]+|-Inf), ?([-+.\de]+|Inf)([)\]])", level)
    if not match:
        return level
    left, low, high, right = (part.replace("-", MINUS) for part in match.groups())
    if low == f"{MINUS}Inf":
        return f"{'under' if right == ')' else 'up to'} {high}"
    if high == "Inf":
        return f"over {low}" if left == "(" else f"{low} or more"
    return f"{'over ' if left == '(' else ''}{low} to {'under ' if right == ')' else ''}{high}"


def value_name(words: Vocabulary, key: str, value: str) -> str:
    """A group's label, or a number with its unit."""
    text = level_name(words, key, value)
    is_number = words.level(key, value) == value and reads_as_number(value.replace(MINUS, "-"))
    return amount(interval_in_words(text), words.unit(key) if is_number else "")


def setting(words: Vocabulary, key: str, value: str) -> str:
    """A column at one value: "sex = female", "age = 50 years", or "age >= 65 is true"."""
    if key not in words.names and value in ("TRUE", "FALSE") and any(c in key for c in "<>="):
        return f"{key} is {value.lower()}"
    joint = "=" if interval_in_words(value) == value else "is"
    return f"{words.name(key)} {joint} {value_name(words, key, value)}"


def settings(words: Vocabulary, names: Iterable[str], values: Iterable[str]) -> str:
    """A group: "sex = female and site = north". `names` are as in the formula."""
    pairs = zip(names, values, strict=True)
    return listing(setting(words, plain_text(name), value) for name, value in pairs)


def one_against_another(name: str, value: str, reference: str) -> str:
    """The subject of a sentence: "treatment (drug compared with control)".

    Bare numbers mean nothing without their column, and a name such as bmi cannot open a sentence.
    """
    are_numbers = all(reads_as_number(text.replace(MINUS, "-")) for text in (value, reference))
    is_code = name.islower() and " " not in name and (capital(name) == name or len(name) < 3)
    if are_numbers or is_code:
        is_plain = " " not in value or value[0].isdigit()
        return f"having {name} {'= ' if is_plain else ''}{value} rather than {reference}"
    return f"{name} ({value} compared with {reference})"


def _label_of_value(words: Vocabulary, condition: str) -> str | None:
    """For `cause == 1`, the label that the value 1 of cause was given."""
    for column, labels in words.levels.items():
        for value, label in labels.items():
            if condition in (f"{quoted(column)} == {value}", f'{quoted(column)} == "{value}"'):
                is_answer = spelling(label) in (*_PRESENT, "no", "false")
                return event_name(words, column, value) if is_answer else label
    return None


def event_name(words: Vocabulary, key: str, event: str, is_timed: bool = False) -> str:
    name, level = words.name(key), words.level(key, event)
    if key not in words.names and level == "TRUE" and (label := _label_of_value(words, key)):
        return label
    if is_timed and key not in words.names:
        return f"the event ({name}{'' if level == 'TRUE' else f' = {level}'})"
    plain = spelling(level) in _PRESENT or (is_timed and level == event == "2")
    return name if plain else f"{name} = {level}"


def capital(text: str) -> str:
    """Symbols such as β, µg, pH and p53, and initials such as bmi, keep their first letter."""
    word = text.partition(" ")[0].rstrip(",:").replace("'", "")
    is_word = word.isalpha() and word.islower() and not _INITIALS.fullmatch(word)
    return capitalised(text) if is_word else text
