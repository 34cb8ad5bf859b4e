"""Checks of a model's groups: their number, their random effects, and their influence."""

from collections.abc import Iterator

import numpy as np

from farr.diagnostics.checks.finding import FEWEST_TO_TELL, Finding, judged, rough, unjudged
from farr.diagnostics.checks.influential import LARGE_SHIFT, MOST_REFITS, refitted_shift
from farr.diagnostics.checks.normality import FEWEST_ROWS, shape
from farr.diagnostics.grouped import random_effects_of, standardised_effects
from farr.formula.random_terms import FEW_GROUPS
from farr.models.fit import Fit
from farr.models.sandwich import cluster_scores

CHECK = "random effects"
TIMES_TYPICAL = 3  # of few groups, each moves the estimates far


def random_effects_findings(fit: Fit) -> Iterator[Finding]:
    for effects in random_effects_of(fit):
        name, size = fit.vocabulary.name(effects.groups.name), len(effects.groups)
        sds = np.sqrt(effects.covariance.diagonal())
        spread = sds * np.sqrt(np.square(effects.columns(fit.systematic_sample)).mean(axis=1))
        is_zero = spread.min() < 1e-4 * np.sqrt(fit.model.dispersion)
        if size < FEW_GROUPS:
            yield judged(
                "number of groups",
                effects.groups.name,
                size=size,
                unit="groups",
                matters=True,
                p_value=None,
                text=f"{name} has only {size} groups",
                remedy=None,
                advice="Their variance is barely known. Consider making them a fixed term.",
            )
        if is_zero or np.linalg.eigvalsh(effects.covariance / np.outer(sds, sds))[0] < 1e-10:
            limit = "a variance of 0" if is_zero else "a perfect correlation"
            yield judged(
                "variances",
                effects.groups.name,
                size=0,
                unit="smallest variance",
                matters=True,
                p_value=None,
                text=f"the random effects of {name} are estimated to have {limit}",
                remedy=None,
                why_harmless="The fit is that limit, and its fixed effects hold. The data may be "
                "too few to estimate so many variances.",
            )
    # The modes of a count or event's effects are not normal, even where the effects are.
    for name, values in standardised_effects(fit) if fit.info.has_normal_errors else ():
        if len(values) >= FEWEST_ROWS:
            too_few = "groups" if len(values) < FEWEST_TO_TELL else ""
            yield shape(fit, CHECK, name, values, False, too_few)


def influential_group(fit: Fit) -> Finding:
    """The groups with the largest total scores are left out in turn. A row stands for its group."""
    groups, (scores, root) = max(fit.model.grouping, key=len), cluster_scores(fit.model)
    moves = np.concatenate([np.vecdot(part, part) for part in groups.sums(scores, root)])
    codes, positions = fit.blocks.collect(groups.codes), fit.row_index
    root, shifts = root * np.sqrt(fit.model.dispersion), {}
    if fit.inference.variance:  # the standard errors are then the robust ones
        root = fit.coefficients.root
    for group in np.argsort(-moves)[:MOST_REFITS]:
        row = int(positions[codes == group][0]) + 1
        shifts[row] = np.sqrt(moves[group] / fit.model.dispersion)
        if shifts[row] < LARGE_SHIFT / 4:  # among so many groups, one Newton step is near enough
            continue
        if (moved := refitted_shift(fit, positions[codes != group], root)) is not None:
            shifts[row] = moved
    row = max(shifts, key=shifts.__getitem__)
    if not np.isfinite(shifts[row]):
        return unjudged("influence", "some estimates have no standard error")
    typical = np.sqrt(fit.coefficients.rank / len(groups))
    subject = f"the {fit.vocabulary.name(groups.name)} of row {row}"
    return judged(
        "influence",
        subject,
        size=shifts[row],
        unit="standard errors",
        matters=shifts[row] >= max(LARGE_SHIFT, TIMES_TYPICAL * typical),
        p_value=None,
        text=f"leaving out {subject} moves the estimates by up to {rough(shifts[row])} standard "
        f"errors, where {rough(typical)} is usual for one of {len(groups):,} groups",
        remedy=None,
        advice="See whether its rows were recorded correctly; if so, report results with and "
        "without them.",
    )
