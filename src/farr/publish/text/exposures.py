"""An exposure's estimate by subgroup, and before and after adjustment, in words."""

import math
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any, NamedTuple

from farr.effects.associations import Comparison, Effect, Scale, steps_of
from farr.effects.confounding import Confounding, collapsing_note
from farr.effects.estimates import Estimates
from farr.effects.predictors import find_predictor, plain_text, predictors_of
from farr.effects.subgroups import Subgroups
from farr.publish.text.associations import Sized, at_most, difference_in, evidence
from farr.publish.text.estimates import figures_in, others_than
from farr.publish.text.explanation import Explanation, explains
from farr.publish.text.rounding import p_phrase
from farr.publish.text.wording import Wording, setting


class CoefficientMeaning(NamedTuple):
    """How one of an exposure's coefficients is read."""

    cause: str
    quantity: str
    times: float  # from the coefficient to the comparison that `cause` names


def _coefficient_meanings(
    wording: Wording, name: str, level: float
) -> Iterator[CoefficientMeaning]:
    predictor = find_predictor(predictors_of(wording.fit), name)
    for outcome in wording.outcomes:
        quantity = wording.quantity(outcome)
        if predictor.shape in ("curve", "basis"):
            yield CoefficientMeaning(f"each additional unit of {name}", quantity, 1.0)
            continue
        step, changes = steps_of(predictor, wording.words.per)
        values = predictor.levels if step is None else [None, None]
        effect = Effect(predictor, wording.scale, level, step, values[0], [], [])
        for value, times in zip(values[1:], changes, strict=False):
            blank = Comparison(outcome, (), value, *[math.nan] * 4)
            yield CoefficientMeaning(difference_in(wording, effect, blank), quantity, times)


def interaction_sentences(wording: Wording, result: Estimates) -> list[str]:
    """One for each way of making subgroups."""
    name, sentences = wording.name(find_predictor(predictors_of(wording.fit), result.variable)), []
    tests = result.table.select("by", "p_interaction").unique(
        "by", maintain_order=True, keep="first"
    )
    for by, p_value in tests.rows():
        what = f"the {wording.relation(name, wording.net_outcome)} differed by "
        what += wording.words.name(plain_text(by))
        sentences.append(
            f"There is no test of whether {what}."
            if math.isnan(p_value)
            else f"There was {evidence(p_value, result.level)} that {what} "
            f"({p_phrase(p_value, 'p for interaction')})."
        )
    return sentences


@explains(Subgroups)
def explain_subgroups(wording: Wording, result: Estimates) -> Explanation:
    meanings, findings = list(_coefficient_meanings(wording, result.variable, result.level)), []
    tables = result.table.partition_by("by", maintain_order=True)
    for table, test in zip(tables, interaction_sentences(wording, result), strict=True):
        key = plain_text(table["by"][0])
        sentences = []
        for row, (cause, quantity, times) in zip(table.iter_rows(named=True), cycle(meanings)):
            figures = figures_in(row, wording.scale, times)
            size = Sized(wording.scale, result.level, figures, quantity, wording.outcome_unit)
            opening = f"where {setting(wording.words, key, row['group'])}, "
            sentences.append(size.sentence(cause, opening=opening))
        findings += [test, *at_most(sentences)]
    return Explanation.saying(findings, result.notes)


def model_figures(row: Mapping[str, Any], model: str, scale: Scale, times: float) -> list[float]:
    """As `figures_in`, for the "crude" or "adjusted" model in a row of a `Confounding`."""
    ends = {"conf_low": row[f"{model}_low"], "conf_high": row[f"{model}_high"]}
    return figures_in({"estimate": row[model], **ends}, scale, times)


@explains(Confounding)
def explain_confounding(wording: Wording, result: Confounding) -> Explanation:
    ending = others_than(wording, wording.fit.design.variables[result.variable].columns)
    meanings, findings = _coefficient_meanings(wording, result.variable, result.level), []
    for row, (cause, quantity, times) in zip(
        result.table.iter_rows(named=True), meanings, strict=True
    ):
        for model, opening in (("crude", "before adjustment"), ("adjusted", ending[2:])):
            figures = model_figures(row, model, wording.scale, times)
            size = Sized(wording.scale, result.level, figures, quantity, wording.outcome_unit)
            findings.append(size.sentence(cause, opening=f"{opening or model}, "))
        ending = ending and ", after adjustment"
    # The printed note names other measures too, which a paper's reader could take for this one.
    caution = f"The {result.measure} can change with adjustment even without confounding."
    cautions = [caution if note == collapsing_note(result.fit) else note for note in result.notes]
    return Explanation.saying([*at_most(findings), "Both models used the same rows."], cautions)
