"""Looking for the ways in which a model can mislead, and saying what to do about each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import listing
from farr.core.messages import Message, Option
from farr.diagnostics.checks.collinearity import collinearity
from farr.diagnostics.checks.constant_variance import constant_variance
from farr.diagnostics.checks.counts import events_per_coefficient, overdispersion
from farr.diagnostics.checks.finding import Finding, label
from farr.diagnostics.checks.groups import influential_group, random_effects_findings
from farr.diagnostics.checks.independence import independence
from farr.diagnostics.checks.influential import influential_rows
from farr.diagnostics.checks.linearity import calibration, linearity, linearity_by_refitting
from farr.diagnostics.checks.normality import normality
from farr.diagnostics.checks.proportional import proportionality
from farr.diagnostics.checks.residuals import Residuals
from farr.diagnostics.influence import model_lines, require_residuals
from farr.display.page import Lines, Page, Printable
from farr.models.base.links import Identity
from farr.models.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Check(Printable):
    """What `check` found."""

    fit: Fit
    findings: tuple[Finding, ...]
    facts: Sequence[str]
    reminder: str

    @property
    def concerns(self) -> list[str]:
        """The names of the checks that found both evidence and a size that matters."""
        return list(dict.fromkeys(finding.check for finding in self.findings if finding.concern))

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """For each check, of the findings that are no concern, the one nearest to being one."""
        others = [finding for finding in self.findings if not finding.concern]
        remarks: list[tuple[str, str]] = []
        for name in dict.fromkeys(finding.check for finding in others):
            same = [finding for finding in others if finding.check == name]
            largest = max(same, key=lambda finding: np.nan_to_num(finding.size, nan=-1))
            smaller = [label(self.fit, f.subject) for f in same if f is not largest and f.subject]
            rest = f" Any departure is smaller for {listing(smaller)}." if smaller else ""
            remarks.append((name, Message(largest.text, rest)))
        return remarks

    def tidy(self) -> pl.DataFrame:
        """One row for each finding, with the fields of `Finding` as columns."""
        schema = Finding.__annotations__ | {"remedy": str}
        return pl.DataFrame(self.findings, schema, orient="row")

    def summary(self) -> Page:
        verdict = f"Concerns: {listing(self.concerns)}." if self.concerns else ""
        parts = [Lines([verdict or "No large departure was detected.", *self.facts])]
        for finding in (finding for finding in self.findings if finding.concern):
            concern = Message(f"Concern, {finding.check}: ", finding.text)
            remedy = [Message("Try: ", finding.remedy)] if finding.remedy else []
            parts.append(Lines([concern, *remedy]))
        for name, text in self.remarks:
            heading = f"{name}, otherwise" if name in self.concerns else name
            parts.append(Lines([Message(f"{heading.capitalize()}: ", text)]))
        return Page.of([*parts, Lines([self.reminder])])


def check(fit: Fit) -> Check:
    """Look for departures from the model, and give the size of each and a remedy to type.

    It covers repeated rows of a person or site, linearity, influential rows and collinearity; for
    a linear model, constant variance and normality; for others, events per coefficient,
    calibration, overdispersion, and proportional odds or hazards; for a mixed model, its random
    effects and influential groups. A concern needs both evidence and
    a size that matters, so no concern never shows that an assumption holds. No remedy removes the
    first term, which is taken for the exposure. R has no one call for this: see `plot(fit)`,
    `car::outlierTest` and `car::vif`.

    >>> "influence" in farr.check(farr.lm("BP ~ Age", "example:bp_age")).concerns
    True

    :section: Check a model (1)
    :title: Checks of a model
    :purpose: Look for what could mislead in a fit.
    :command: farr check "sbp ~ treatment * sex + ns(age, 3) + smoking" example:cohort
    """
    fit = require_residuals(fit, "check")
    with np.errstate(all="ignore"):  # degenerate data gives nan, which is no evidence
        equations = [Residuals(fit, equation) for equation in range(len(fit.equations))]
        residuals = equations[0]
        is_grouped = bool(fit.model.grouping)
        findings = proportionality(fit, residuals.too_few)
        findings += linearity_by_refitting(residuals) if is_grouped else linearity(equations)
        if fit.info.has_normal_errors:
            findings += [constant_variance(residuals), normality(residuals)]
        if is_grouped:
            findings += [*random_effects_findings(fit), influential_group(fit)]
        else:
            findings += influential_rows(fit, residuals.sampling_weights, bool(residuals.too_few))
        findings += [*collinearity(fit), *events_per_coefficient(residuals)]
        if fit.has_mean and not (fit.info.has_normal_errors and fit.info.link is Identity):
            findings += [
                *([] if is_grouped else [calibration(residuals)]),
                *overdispersion(residuals),
            ]
        findings += independence(fit)
    facts = model_lines(fit)
    if residuals.too_few:
        facts.append(f"With so few {residuals.too_few}, these checks can miss a large departure.")
    if residuals.rows.step > 1:
        facts.append(
            f"The shape of the residuals was judged on {len(residuals):,} evenly spaced rows. "
            "Influence and collinearity use every row."
        )
    return Check(fit, tuple(findings), facts, _independence(fit))


def _independence(fit: Fit) -> str:
    start = "Independence depends on the study's design, which no check can confirm."
    if fit.info.is_conditional:
        return f"{start} The model allows for whatever the members of a matched set share."
    if cluster := fit.recipe.cluster:
        return f"{start} The errors allow for dependence within {cluster.name}, but no other."
    if names := listing(groups.name for groups in fit.model.grouping):
        return f"{start} The model allows for dependence within {names}, but no other."
    advice = " If rows share a person, family or site, name that column, as in "
    return Message(start, advice, Option("cluster", "id", example=True), ".")
