"""A diagnostic test's accuracy, an ROC curve and a comparison of two, in words."""

import math
from dataclasses import replace

from farr.core.errors import listing
from farr.data.vocabulary import Vocabulary
from farr.effects.predictors import plain_text
from farr.prediction.diagnosis.comparison import RocComparison, told_apart
from farr.prediction.diagnosis.measures import (
    PREVALENCE_NOTE,
    RATIOS,
    DiagnosticAccuracy,
    as_percentage,
)
from farr.prediction.diagnosis.roc import Roc
from farr.prediction.diagnosis.scores import ScoredRows
from farr.publish.text.associations import evidence
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.hypothesis_tests import p_of, rows_used
from farr.publish.text.rounding import (
    amount,
    estimate_phrase,
    figures_of,
    interval_name,
    rough,
    whole,
)
from farr.publish.text.wording import Wording, event_name, level_name

_CLUSTERED = "The intervals allow for the clustering of rows."


def condition(scored: ScoredRows, words: Vocabulary) -> str:
    if scored.fit:
        return Wording.of(replace(scored.fit, vocabulary=words)).outcome
    return event_name(words, plain_text(scored.outcome), scored.event)


def curve_name(scored: ScoredRows, words: Vocabulary) -> str:
    if scored.fit is None:
        return words.name(plain_text(scored.name))
    columns = dict.fromkeys(name for v in scored.fit.recipe.predictors for name in v.columns)
    return f"the model with {listing(map(words.name, columns)) or 'no predictor'}"


def curve_names(result: RocComparison, words: Vocabulary) -> list[str]:
    first, second = (curve.scored for curve in result.curves)
    return told_apart([curve_name(first, words), curve_name(second, words)], first, second)


def positive_result(result: DiagnosticAccuracy, words: Vocabulary) -> str:
    """Such as "CRP ≥ 3 mg/L"."""
    if not result.test:
        return "the test"
    key = plain_text(result.test)
    if result.relation == "=":
        return event_name(words, key, result.positive)
    value = amount(level_name(words, key, result.positive), words.unit(key))
    return f"{words.name(key)} {'≥' if result.relation == '>=' else '≤'} {value}"


def _measure(result: DiagnosticAccuracy, term: str) -> str:
    estimate, low, high = result.measures[term]
    if math.isnan(estimate):
        return "not estimable"
    if term in RATIOS:
        if math.isinf(estimate):
            lower = figures_of(low, low, high, True).low
            return f"infinite (lower limit of the {interval_name(result.level)}, {lower})"
        return estimate_phrase([estimate, low, high], result.level, is_ratio=True)
    share, lower, upper = map(as_percentage, (estimate, low, high))
    counts = result.counts(term)
    of = f"{whole(counts[0])} of {whole(counts[1])}; " if counts else ""
    return f"{share} ({of}{interval_name(result.level)} {lower} to {upper})"


def _proportions(result: DiagnosticAccuracy) -> str:
    return (
        f"a sensitivity of {_measure(result, 'sensitivity')} and a specificity of "
        f"{_measure(result, 'specificity')}"
    )


def _predictive(result: DiagnosticAccuracy) -> str:
    whose = "an assumed" if result.stated_prevalence else "this sample's"
    return (
        f"At {whose} prevalence of {rough(100 * result.prevalence)}%, the positive predictive "
        f"value was {_measure(result, 'positive_predictive_value')} and the negative predictive "
        f"value {_measure(result, 'negative_predictive_value')}."
    )


@explains_data(DiagnosticAccuracy)
def explain_accuracy(result: DiagnosticAccuracy, words: Vocabulary) -> Explanation:
    ill = event_name(words, plain_text(result.outcome), result.event) if result.event else ""
    findings = [
        f"For detecting {ill or 'the condition'}, {positive_result(result, words)} had "
        f"{_proportions(result)}.",
        _predictive(result),
        f"The likelihood ratio was {_measure(result, RATIOS[0])} for a positive result and "
        f"{_measure(result, RATIOS[1])} for a negative one.",
        *[_CLUSTERED] * result.is_clustered,
        *rows_used(result.rows),
    ]
    caution = (
        "These figures take the reference standard to be right, and hold for people like these."
    )
    return Explanation.saying(findings, [caution, *result.notes])


def _area(curve: Roc) -> str:
    return estimate_phrase([curve.estimate, *curve.conf_int], curve.level)


@explains_data(Roc)
def explain_roc(result: Roc, words: Vocabulary) -> Explanation:
    scored = result.scored
    ill = condition(scored, words)
    if scored.fit:
        findings = [
            f"The area under the ROC curve for {ill} was {_area(result)}: the chance that someone "
            "with the event has a higher fitted probability than someone without."
        ]
    else:
        findings = [
            f"For detecting {ill}, the area under the ROC curve of {curve_name(scored, words)} was "
            f"{_area(result)}: the chance that someone with the condition has a "
            f"{scored.direction} value than someone without."
        ]
    for accuracy, is_youden in result.shown:
        rule = positive_result(accuracy, words)
        if is_youden:
            findings.append(
                f"The threshold with the largest Youden's index in these data, {rule}, had "
                f"{_proportions(accuracy)}; chosen on the same data, these are optimistic."
            )
        else:
            findings.append(f"The threshold {rule} had {_proportions(accuracy)}.")
        findings += [_predictive(accuracy)] * bool(result.stated_prevalence)
    if not scored.fit:
        findings += [_CLUSTERED] * (scored.units is not None)
        findings += rows_used(scored.participants.rows.row_counts)
    # The notes on thresholds belong with the printed tables, which a document also shows.
    printed = {PREVALENCE_NOTE.text, *(note for each, _ in result.shown for note in each.notes)}
    return Explanation.saying(findings, [note for note in result.notes if note not in printed])


@explains_data(RocComparison)
def explain_comparison(result: RocComparison, words: Vocabulary) -> Explanation:
    (first, second), names = result.curves, curve_names(result, words)
    one_sided = result.alternative != "two_sided"
    claim = {
        "two_sided": "the areas differed",
        "less": "the first area was the smaller",
        "greater": "the first area was the larger",
    }[result.alternative]
    difference = estimate_phrase([result.estimate, *result.conf_int], result.level, "", one_sided)
    who = "in the same people" if result.is_paired else "in separate samples"
    findings = [
        f"For detecting {condition(first.scored, words)}, the area under the ROC curve was "
        f"{_area(first)} for {names[0]} and {_area(second)} for {names[1]}, {who}.",
        f"The difference was {difference}.",
        f"There was {evidence(result.p_value, result.level)} that {claim} "
        f"({p_of(result)}; DeLong's test).",
        *[_CLUSTERED] * (first.scored.units is not None),
        *rows_used(result.rows),
    ]
    cautions = ["Curves with equal areas can still differ at the threshold that would be used."]
    if result.p_value >= 1 - result.level:
        cautions.insert(0, "A lack of clear evidence does not show that the two are equally good.")
    return Explanation.saying(findings, [*cautions, *result.notes])
