"""Checks for events and counts: whether there are enough, and whether they vary too much."""

import numpy as np

from farr.core.errors import count, listing
from farr.core.messages import Refit
from farr.diagnostics.checks.finding import (
    FEWEST_TO_TELL,
    Finding,
    judged,
    refit_call,
    rough,
    term_label,
    without_terms,
)
from farr.diagnostics.checks.residuals import Residuals
from farr.display.numbers import number
from farr.inference.wald import two_sided_p
from farr.models.base.info import Outcome
from farr.models.base.mean_model import MeanModel
from farr.models.fit import Fit

# Vittinghoff and McCulloch (2007) found trouble common below 5, and uncommon from 5 to 9.
FEW_EVENTS = 5.0
LARGE_DISPERSION = 1.3


def events_per_coefficient(residuals: Residuals) -> list[Finding]:
    fit = residuals.fit
    coefficients = int(fit.equation.kept.sum()) - fit.design.intercept
    if coefficients < 1 or (scarce := residuals.effective_size) is None:
        return []
    events, kind = scarce
    each = events / coefficients
    text = (
        f"there are {number(events, 6)} {kind} for {count(coefficients, 'coefficient')}, "
        f"or {rough(each)} each"
    )
    infinite = np.any([equation.kept & ~equation.finite for equation in fit.equations], axis=0)
    separating = [term for term in fit.design.terms if infinite[term.columns].any()]
    if separating:
        names = listing(term_label(fit, term) for term in separating)
        text += f", and separation leaves {names} with no finite estimate"
    remedy: Refit | None
    if fit.info.for_few_events and fit.inference.is_model_based:
        remedy = refit_call(None, **fit.info.for_few_events)
    else:
        remedy = without_terms(fit, separating or list(fit.design.terms[-1:]))
    finding = judged(
        "events per coefficient",
        fit.outcome.text,
        size=each,
        unit=f"{kind} per coefficient",
        matters=each < FEW_EVENTS or bool(separating),
        p_value=None,
        text=text,
        remedy=remedy,
        advice="Estimates tend to be too extreme. Merge rare levels, or use fewer terms.",
        why_harmless=(
            "Firth's penalty already reduces the bias from that." if fit.info.is_penalised else ""
        ),
    )
    return [finding]


def is_overdispersed(fit: Fit) -> bool:
    with np.errstate(all="ignore"):
        return any(finding.concern for finding in overdispersion(Residuals(fit, 0)))


def overdispersion(residuals: Residuals) -> list[Finding]:
    """Farrington's form of Pearson's test, which holds for small counts too."""
    fit, model = residuals.fit, residuals.fit.model
    if not isinstance(model, MeanModel) or fit.info.for_overdispersion is None:
        return []
    if residuals.sampling_weights:  # the robust errors allow for it, and the test needs counts
        return []
    family, at = model.family, model.link(residuals.linear)
    if (terms := family.overdispersion_terms(at, residuals.working)) is None:
        return []
    slope, variance = terms
    squares, df = residuals.pearson**2, (1 - residuals.hat).sum()
    if df < 0.5 or variance < 1e-6:
        return []
    raw = residuals.collect(lambda frame: frame.outcomes[0]) - at.mean
    z = ((squares - slope * raw / family.variance(at)).sum() - df) / np.sqrt(variance)
    tail, ratio = float(two_sided_p(z, np.inf)) / 2, squares.sum() / df
    allowance = "quasi-likelihood" if family.quasi else "robust" if fit.inference.variance else ""
    named = "Poisson" if fit.info.outcome is Outcome.COUNT else "binomial"
    finding = judged(
        "overdispersion",
        fit.outcome.text,
        size=ratio,
        unit="ratio of variances",
        matters=ratio >= LARGE_DISPERSION,
        p_value=tail if z > 0 else 1 - tail,
        too_few="rows" if len(residuals) < FEWEST_TO_TELL else "",
        text=f"the variance is {rough(ratio)} times that of {named} counts",
        remedy=refit_call(None, **fit.info.for_overdispersion),
        advice=f"Intervals should be about {rough(np.sqrt(ratio))} times as wide.",
        why_harmless=f"The {allowance} errors allow for that." if allowance else "",
    )
    return [finding]
