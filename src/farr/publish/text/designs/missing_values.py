"""Sentences for what is missing."""

from farr.core.errors import listing
from farr.data.vocabulary import Vocabulary
from farr.descriptive.baseline_characteristics import standardised_difference
from farr.descriptive.missingness import Missingness
from farr.designs.balance import THRESHOLD
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.rounding import fixed, whole

LISTED = 5


@explains_data(Missingness)
def _explain_missingness(result: Missingness, words: Vocabulary) -> Explanation:
    rows = result.rows
    if not result.incomplete:
        return Explanation.saying([f"No values were missing in the {whole(rows)} rows."], [])

    def share(size: int) -> str:
        return f"{fixed(100 * size / rows, 1)}%" if size / rows >= 0.001 else "under 0.1%"

    lacking = (f"{words.name(name)} ({whole(n)}, {share(n)})" for name, n in result.lacking)
    findings = [
        f"Of {whole(rows)} rows, {whole(result.incomplete)} ({share(result.incomplete)}) lacked "
        "at least one value.",
        f"Values were missing for {listing(lacking, LISTED)}.",
    ]
    differences = [(standardised_difference(v), words.name(v.name)) for v in result.compared]
    if large := sorted((pair for pair in differences if pair[0] > THRESHOLD), reverse=True):
        names = listing((f"{name} ({fixed(size, 2)})" for size, name in large), LISTED)
        findings.append(
            f"The standardised difference between rows with gaps and complete rows was above "
            f"{THRESHOLD} for {names}."
        )
    elif differences:
        findings.append(
            "No standardised difference between rows with gaps and complete rows was above "
            f"{THRESHOLD}."
        )
    cautions = ["The data cannot show whether being missing depends on the missing value itself."]
    # A standardised difference has a standard error of about the root of 1/n + 1/n'.
    if (
        differences
        and 1 / result.incomplete + 1 / (rows - result.incomplete) > (THRESHOLD / 2) ** 2
    ):
        cautions.append(
            f"In groups of this size, chance alone can give differences above {THRESHOLD}."
        )
    return Explanation.saying(findings, cautions)
