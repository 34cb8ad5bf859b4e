"""What a check reports, and the phrases that checks share."""

import math
from typing import NamedTuple

from farr.core.errors import FarrError, listing
from farr.core.messages import Function, Message, Option, Refit
from farr.display.case import capitalised
from farr.display.numbers import number
from farr.effects.predictors import plain_text
from farr.formula.design import Term
from farr.models.fit import Fit

# Each check may raise a false alarm this often, over all the predictors or rows that it tries.
EVIDENCE = 0.02
FEWEST_TO_TELL = 30  # rows or events, below which a test misses all but gross departures


class Finding(NamedTuple):
    """One thing that was looked at. The p-value allows for the others that its check tried."""

    check: str
    subject: str
    concern: bool
    size: float
    unit: str
    p_value: float
    text: str
    remedy: Message  # reads as a call to type; empty unless a concern has one


def judged(
    check: str,
    subject: str,
    *,
    size: float,
    unit: str,
    matters: bool,
    p_value: float | None,
    text: str,
    remedy: Refit | Function | None,
    advice: str = "",
    why_harmless: str = "",
    multiplier: float = 1,
    among: str = "",
    evidence: float = EVIDENCE,
    too_few: str = "",
) -> Finding:
    """A concern needs evidence, unless the size is known exactly and so has no p-value.

    `why_harmless` says why a clear departure is no concern. Bonferroni's `multiplier` allows for
    the tests that this one is `among`. `too_few` names what is too scarce to show a departure.
    """
    adjusted = math.nan if p_value is None else float(min(p_value * multiplier, 1))
    is_detected = bool(matters) and (p_value is None or adjusted < evidence)
    if p_value is not None and not math.isnan(p_value):
        allowance = ""
        if multiplier > 1 and p_value < 0.05 and adjusted >= 0.001:
            allowance = f", but {_p_phrase(adjusted)} allowing for {among or f'{multiplier} tests'}"
        text += f" ({_p_phrase(p_value)}{allowance})"
    if is_detected:
        text = Message.joining(" ", [f"{capitalised(text)}.", why_harmless or advice])
    elif too_few:
        text = f"There are too few {too_few} to tell; {text}."
    else:
        verdict = "The evidence is too weak to tell" if matters else "No large problem was detected"
        text = f"{verdict}; {text}."
    concern = is_detected and not why_harmless
    call = Message(remedy) if concern and remedy else Message()
    return Finding(check, subject, concern, float(size), unit, adjusted, text, call)


def _p_phrase(p: float) -> str:
    return "p < 0.001" if p < 0.001 else "p > 0.99" if p > 0.99 else f"p = {number(p, 2)}"


def unjudged(check: str, reason: str | FarrError) -> Finding:
    ending = Message(". ", reason.message) if isinstance(reason, FarrError) else f": {reason}."
    text = Message("Not examined", ending)
    return Finding(check, "", False, math.nan, "", math.nan, text, Message())


def refit_call(formula: str | None = None, **options: object) -> Refit:
    return Refit(formula, tuple(Option(name, value) for name, value in options.items()))


def robust_errors(fit: Fit) -> Refit:
    """A model with groups clusters its errors by them, which HC3 is not defined for."""
    return refit_call(vcov="HC1" if fit.model.grouping else "HC3")


class FunctionOfFit(Function):
    """A public function that is applied to the fit at hand."""

    def __str__(self) -> str:
        return f"farr.{self.name}({', '.join(['fit', *map(str, self.options)])})"


def rough(value: float) -> str:
    return number(value, 2).replace("-", "\N{MINUS SIGN}")


def label(fit: Fit, variable: str) -> str:
    return fit.vocabulary.name(plain_text(variable))


def term_label(fit: Fit, term: Term) -> str:
    names = listing(label(fit, variable) for variable in term.variables)
    return f"the interaction of {names}" if term.variables[1:] else names


def involves_exposure(fit: Fit, term: Term) -> bool:
    """The formula's first term is taken for the exposure, which no remedy may remove."""

    def columns(of: Term) -> set[str]:
        return {column for name in of.variables for column in fit.design.variables[name].columns}

    return not columns(term).isdisjoint(columns(fit.design.terms[0]))


def without_terms(fit: Fit, terms: list[Term]) -> Refit | None:
    """None if only the exposure's terms, or parts of an interaction that stays, are offered."""
    kept = [t for t in fit.design.terms if t not in terms or involves_exposure(fit, t)]
    kept = [t for t in fit.design.terms if any({*t.variables} <= {*k.variables} for k in kept)]
    return refit_call(fit.formula_with(kept)) if len(kept) < len(fit.design.terms) else None
