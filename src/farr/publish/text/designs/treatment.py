"""Sentences for the balance of weighted or matched groups, and for E-values."""

import math

from farr.data.vocabulary import Labels, Per, Units, Vocabulary
from farr.designs.balance import Balance
from farr.diagnostics.e_value import EValue
from farr.publish.text.explanation import Explanation, explains_data, explanation_of
from farr.publish.text.rounding import fixed, whole


@explains_data(Balance)
def _explain_balance(result: Balance, words: Vocabulary) -> Explanation:
    findings = []
    if known := [c for c in result.covariates if not math.isnan(c.before + c.after)]:
        before = max(known, key=lambda covariate: abs(covariate.before))
        after = max(known, key=lambda covariate: abs(covariate.after))
        findings.append(
            f"The largest standardised mean difference between the groups was "
            f"{fixed(abs(before.before), 2)} ({words.name(before.variable)}) before "
            f"{result.method}, and {fixed(abs(after.after), 2)} ({words.name(after.variable)}) "
            "after it."
        )
    (controls, treated), effective = result.rows[1], result.effective_sizes[1].round()
    sizes = f"The comparison was of {whole(treated)} treated people and {whole(controls)} controls"
    if (effective != result.rows[1]).any():
        sizes += f", with effective sample sizes of {whole(effective[1])} and {whole(effective[0])}"
    caution = "Balance in these variables says nothing of those that were not measured."
    return Explanation.saying([*findings, f"{sizes}."], [*result.notes, caution])


@explanation_of.register
def _explain_e_value(result: EValue, labels: Labels, units: Units, per: Per) -> Explanation:
    findings = [
        f"The E-value was {fixed(result.estimate, 2)}: to explain away the {result.measure} of "
        f"{fixed(result.ratio, 2)}, an unmeasured confounder that was equally associated with the "
        "exposure and the outcome would need a risk ratio of at least that with each, beyond the "
        "measured covariates."
    ]
    if result.limit == 1:
        findings.append("The confidence interval includes 1 without any such confounding.")
    elif result.limit:
        findings.append(
            f"To move the confidence interval to include 1, it would need {fixed(result.limit, 2)}."
        )
    caution = "An E-value does not address bias from selection or from measurement."
    return Explanation.saying(findings, [*result.assumptions, caution])
