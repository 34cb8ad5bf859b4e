"""Tests of terms, checks and measures of prediction, in words."""

import math
from dataclasses import replace

from farr.core.errors import listing
from farr.core.messages import Message
from farr.diagnostics.check import Check, check
from farr.diagnostics.influence import Influence
from farr.diagnostics.proportionality import Proportionality
from farr.diagnostics.variance_inflation import Inflation
from farr.effects.anova.tables import Anova
from farr.effects.predictors import plain_text
from farr.prediction.bootstrap import Bootstrap
from farr.publish.text.associations import at_most, evidence
from farr.publish.text.explanation import Explanation, explains
from farr.publish.text.rounding import estimate_phrase, fixed, p_phrase, rough, whole
from farr.publish.text.wording import Wording

_ORDER_OF_TESTS = {
    1: "Each term is tested after those before it in the formula, so their order matters.",
    2: "Each term is tested after all others that do not contain it.",
    3: "Each term is tested after all others, and averaged over any groups that it interacts with.",
    None: "Each model is tested against its neighbour, on the same rows.",
}


def _term(wording: Wording, name: str) -> str:
    variables = {term.name: term.variables for term in wording.fit.design.terms}.get(name, [name])
    names = listing(wording.words.name(plain_text(variable)) for variable in variables)
    return f"the interaction of {names}" if variables[1:] else names


@explains(Anova)
def explain_anova(wording: Wording, result: Anova) -> Explanation:
    findings, rows = [], result.table.to_dicts()
    for i, row in enumerate(rows):
        if row["p_value"] is None or math.isnan(row["p_value"]):
            continue
        if result.type is None:
            smaller, larger = [rows[i - 1]["term"], row["term"]][:: 1 if row["df"] > 0 else -1]
            claim = f"the model {larger} fitted better than {smaller}"
        else:
            claim = f"{_term(wording, row['term'])} was associated with {wording.outcome}"
        findings.append(
            f"There was {evidence(row['p_value'])} that {claim} ({result.test} test on "
            f"{abs(row['df'])} df, {p_phrase(row['p_value'])})."
        )
    cautions = [
        _ORDER_OF_TESTS[result.type],
        "A test says nothing of an association's size or direction.",
    ]
    return Explanation.saying(
        at_most(findings, 40) or ["There was nothing to test."], [*cautions, *result.notes]
    )


@explains(Bootstrap)
def explain_bootstrap(_: Wording, result: Bootstrap) -> Explanation:
    findings, coef_index = [], result.fit.coef_index
    slopes = {
        coef_index.names[i]
        for i in coef_index.of_columns(range(result.fit.design.intercept, len(result.fit.design)))
    }
    for raw, shown in zip(
        result.table.iter_rows(), result.tidy(result.is_log).iter_rows(), strict=True
    ):
        is_ratio = result.is_log and raw[0] in slopes
        term, estimate, _error, low, high = shown if is_ratio else raw
        what = f"{result.measure if is_ratio else 'estimate'} for {term}"
        phrase = estimate_phrase([estimate, low, high], result.level, is_ratio=is_ratio)
        findings.append(f"The {what} was {phrase}.")
    draws = len(result.replicates) - result.failed - result.lost_level
    method = f"Intervals are percentiles of {whole(draws)} bootstrap draws."
    caution = (
        "A coefficient is for one unit of its term, or against its reference level. Those of a "
        "curve or an interaction are not read one by one."
    )
    is_coefficients = tuple(result.table["term"]) == coef_index.names
    return Explanation.saying(
        [*at_most(findings, 40), method], [*([caution] if is_coefficients else []), *result.notes]
    )


@explains(Check)
def explain_check(wording: Wording, result: Check) -> Explanation:
    if wording.words.names != result.fit.vocabulary.names:
        result = check(replace(result.fit, vocabulary=wording.words))
    concerns = [item for item in result.findings if item.concern]
    checks = listing(dict.fromkeys(item.check for item in result.findings if item.unit), limit=20)
    verdict = f"raised concerns about {listing(result.concerns)}"
    verdict = verdict if concerns else "detected no large departure"
    findings = [f"Checks of the model ({checks}) {verdict}.", *(item.text for item in concerns)]
    remedies = [Message(f"For {c.check}, try: ", c.remedy) for c in concerns if c.remedy]
    return Explanation.saying(findings, [*remedies, result.reminder])


@explains(Inflation)
def explain_inflation(wording: Wording, result: Inflation) -> Explanation:
    known = result.table.drop_nans("adjusted").drop_nulls("adjusted")
    findings = ["No term has a variance inflation factor."]
    if len(known):
        row = known.sort("adjusted").row(-1, named=True)
        findings = [
            f"Collinearity was greatest for {_term(wording, row['term'])} (variance inflation "
            f"factor {fixed(row['gvif'], 2)} on {row['df']} df), whose intervals are "
            f"{fixed(row['adjusted'], 2)} times as wide as if it were unrelated to the other terms."
        ]
    caution = "Collinearity widens intervals. It is no reason to leave out a confounder."
    return Explanation.saying(findings, [caution, *result.notes])


@explains(Influence)
def explain_influence(_: Wording, result: Influence) -> Explanation:
    top = result.table.drop_nans("cooks_d").top_k(3, by="cooks_d").sort("cooks_d", descending=True)
    rows = listing(f"row {row} ({rough(d, 2)})" for row, d in top.select("row", "cooks_d").rows())
    finding = f"Of {whole(len(result.table))} rows, Cook's distance was largest for {rows}."
    caution = "Influence is a reason to check a row's values, not to delete it."
    return Explanation.saying(
        [finding if rows else "No row has a Cook's distance."], [caution, *result.notes]
    )


@explains(Proportionality)
def explain_proportionality(wording: Wording, result: Proportionality) -> Explanation:
    *terms, (_, overall) = result.table.select("term", "p_value").rows()
    varied = "over time" if result.fit.is_timed else "between the cuts of the outcome"
    findings = [
        f"There was {evidence(overall)} that the {wording.scale.measure.plural} varied {varied} "
        f"(global test, {p_phrase(overall) or 'no p-value'})."
    ]
    if departing := [f"{_term(wording, t)} ({p_phrase(p)})" for t, p in terms if p < 0.05]:
        findings.append(f"Term by term, there was evidence of that for {listing(departing)}.")
    kind = "ratio" if wording.scale.is_ratio else "difference"
    caution = (
        f"A large p-value does not show that one {kind} "
        "holds throughout, and in a large study a "
        "small one may reflect a departure too slight to matter."
    )
    return Explanation.saying(findings, [caution])
