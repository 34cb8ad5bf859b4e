"""Kappa, the intraclass correlation and limits of agreement, in words."""

import math
from collections.abc import Sequence

from farr.core.errors import listing
from farr.data.vocabulary import Vocabulary
from farr.display.numbers import percent
from farr.effects.predictors import plain_text
from farr.hypothesis.agreement.bland_altman import BlandAltman
from farr.hypothesis.agreement.icc import IntraclassCorrelation
from farr.hypothesis.agreement.kappa import Kappa
from farr.hypothesis.result import Topic
from farr.publish.text.associations import evidence
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.hypothesis_tests import occasion_names, rows_used, unit_of
from farr.publish.text.rounding import amount, figures_of, interval_name, p_phrase, rough, whole

_FORM_MEANS = {
    "agreement": "A rater who is always higher than the others counts as disagreeing.",
    "consistency": "It ignores that one rater may always be higher than another.",
    "one_way": "It treats each subject's raters as different ones.",
}


def coefficient(result: Kappa | IntraclassCorrelation) -> str:
    """As in "0.62 (95% CI 0.48 to 0.76)", with more decimals only for a narrow interval."""
    low, high = result.conf_int
    shown = figures_of(result.estimate, low, high, False, 3 if high - low < 0.03 else 2)
    return shown.phrase(result.level)


@explains_data(Kappa)
def explain_kappa(result: Kappa, words: Vocabulary) -> Explanation:
    names = occasion_names(result.topic, words)
    raters = listing(names) if names else "the two raters"
    observed, expected = (f"{rough(100 * share)}%" for share in (result.observed, result.expected))
    how = "agreement" if result.weighting == "none" else "weighted agreement"
    between = f"between pairs of {raters}" if names[2:] else f"between {raters}"
    findings = [
        f"In {whole(result.n)} subjects, {how} {between} was {observed}, where chance alone would "
        f"give {expected}.",
        f"{result.method} was {coefficient(result)}, on a scale where 0 is chance and 1 is perfect "
        "agreement.",
    ]
    p = p_phrase(result.p_value)
    if result.estimate < 0 and result.p_value < 1 - result.level:
        findings.append(f"There was evidence of less agreement than by chance ({p}).")
    elif not math.isnan(result.p_value):
        strength = evidence(result.p_value, result.level)
        findings.append(f"There was {strength} of agreement beyond chance ({p}).")
    cautions = [
        "Kappa depends on how common each category is, so it does not carry over to other "
        "populations. Raters who agree may still both be wrong."
    ]
    if result.weighting == "none" and len(result.categories) > 2:
        cautions.append("Every disagreement counts the same, however near the categories are.")
    return Explanation.saying([*findings, *rows_used(result.rows)], [*cautions, *result.notes])


def _of_outcome(topic: Topic, words: Vocabulary) -> str:
    return f" of {words.name(plain_text(topic.outcome))}" if topic.outcome else ""


@explains_data(IntraclassCorrelation)
def explain_icc(result: IntraclassCorrelation, words: Vocabulary) -> Explanation:
    raters = listing(occasion_names(result.topic, words))
    findings = [
        f"In {whole(result.ratings.shape[1])} subjects, the intraclass correlation"
        f"{_of_outcome(result.topic, words)} between {raters} was {coefficient(result)}.",
        f"Its form was {result.form_in_words}.",
    ]
    cautions = [
        _FORM_MEANS[result.form],
        *["It is the reliability of the mean; one rating alone is less reliable."] * result.average,
        "The same errors give a higher intraclass correlation where subjects differ more.",
    ]
    return Explanation.saying([*findings, *rows_used(result.rows)], [*cautions, *result.notes])


def bias_and_limits(result: BlandAltman, unit: str) -> Sequence[tuple[str, str]]:
    """Each with its interval, all to the decimals that a limit's interval supports."""
    estimate, low, high = result.figures[2].tolist()
    decimals = figures_of(estimate, low, high, result.is_ratio).decimals
    shown = (figures_of(a, b, c, result.is_ratio, decimals) for a, b, c in result.figures.tolist())
    return [(amount(text.estimate, "" if result.is_ratio else unit), text.span) for text in shown]


@explains_data(BlandAltman)
def explain_limits(result: BlandAltman, words: Vocabulary) -> Explanation:
    comparison = result.comparing(occasion_names(result.topic, words))
    bias, lower, upper = (
        f"{figure} ({interval_name(result.level)} {span})"
        for figure, span in bias_and_limits(result, unit_of(result.topic, words))
    )
    what, mean = ("ratio", "geometric mean") if result.is_ratio else ("difference", "mean")
    findings = [
        f"In {whole(len(result.means))} subjects, the {mean} {what}"
        f"{_of_outcome(result.topic, words)} ({comparison}) was {bias}.",
        f"The {percent(result.coverage)} limits of agreement, between which that share of {what}s "
        f"is expected to lie, were {lower} and {upper}.",
    ]
    cautions = [
        "Whether the methods agree well enough depends on how large a difference matters in "
        f"practice, not on a p-value. The limits assume that the {'log ' * result.is_ratio}{what}s "
        "are about normal, with one pair for each subject."
    ]
    trend, spread, alpha = result.proportional_bias, result.spread, 1 - result.level
    if not math.isnan(trend.p_value):
        change = "changed" if trend.p_value >= alpha else "rose" if trend.slope > 0 else "fell"
        findings.append(
            f"There was {evidence(trend.p_value, result.level)} of proportional bias, that is, "
            f"that the {what} {change} with the size measured ({p_phrase(trend.p_value)})."
        )
    if spread.p_value < alpha:
        findings.append(
            f"The {what}s were {'more' if spread.slope > 0 else 'less'} scattered for larger "
            f"measurements ({p_phrase(spread.p_value)})."
        )
    if trend.p_value < alpha or spread.p_value < alpha:
        cautions.append("One pair of limits may not suit the whole range of measurements.")
    return Explanation.saying([*findings, *rows_used(result.rows)], [*cautions, *result.notes])
