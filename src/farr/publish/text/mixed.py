"""A model's groups, variances and random effects, in words. No group is ever named."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from farr.core.errors import listing, quietly
from farr.diagnostics.grouped import random_effects_of
from farr.effects.group_counts import people_of
from farr.effects.mixed.random_effects import GroupDepartures
from farr.effects.mixed.variance_components import VarianceComponents, variance_components
from farr.formula.design import INTERCEPT
from farr.inference.measures import DIFFERENCE
from farr.models.base.links import Identity
from farr.models.base.mixed_model import RESIDUAL, MixedModel
from farr.publish.text.explanation import Explanation, explains
from farr.publish.text.rounding import amount, estimate_phrase, rough, whole
from farr.publish.text.wording import Wording


def _are_people(wording: Wording, group: str) -> bool:
    people = people_of(wording.fit)
    return bool(people and people.name == group)


def members(wording: Wording, group: str) -> str:
    """A grouping factor's groups: "people", or "groups of site"."""
    return "people" if _are_people(wording, group) else f"groups of {wording.words.name(group)}"


def groups_sentence(wording: Wording) -> str:
    fit, people = wording.fit, people_of(wording.fit)
    sizes = (
        f"{whole(len(groups))} {members(wording, groups.name)}"
        + (f" (identified by {wording.words.name(groups.name)})" if groups is people else "")
        for groups in fit.model.grouping
    )
    return f"They came from {listing(sizes)}."


def effect_scale(wording: Wording) -> str:
    """What a random intercept shifts: the outcome, or its log odds, say."""
    fit = wording.fit
    if fit.info.link is Identity:
        return fit.outcome.text if wording.is_logged else wording.outcome
    return f"{wording.outcome} on the {fit.info.link.name} scale"


def _sd(wording: Wording, row: dict[str, float], level: float, has_unit: bool) -> str:
    unit = wording.outcome_unit if has_unit and wording.scale.measure is DIFFERENCE else ""
    if not math.isfinite(row["sd_high"]):
        return amount(rough(row["sd"]), unit)
    return estimate_phrase([row["sd"], row["sd_low"], row["sd_high"]], level, unit)


def _sentences(wording: Wording, result: VarianceComponents) -> Iterator[str]:
    what, level = effect_scale(wording), result.level
    if not random_effects_of(result.fit):
        sds, correlations = (
            result.table["sd"].to_numpy(),
            result.correlations["estimate"].to_numpy(),
        )
        yield (
            f"About the fitted means, the standard deviation of {what} at a visit was "
            f"{_span(sds)}, and the correlation between two visits of one person "
            f"{_span(correlations)}."
        )
        return
    has_slopes = (result.table["term"].is_in([INTERCEPT, ""]).not_()).any()
    for row in result.table.to_dicts():
        group, term = row["group"], row["term"]
        sd = _sd(wording, row, level, term in (INTERCEPT, ""))
        if group == RESIDUAL and not term:
            yield f"The standard deviation that remained between rows was {sd}."
            continue
        subject = what if term == INTERCEPT else f"the coefficient of {wording.words.name(term)}"
        slopes = result.table.filter(pl.col("group") == group, pl.col("term") != INTERCEPT)["term"]
        if has_slopes and term == INTERCEPT and len(slopes):
            subject += f", where {listing(map(wording.words.name, slopes))} was 0,"
        yield f"Between {members(wording, group)}, {subject} had a standard deviation of {sd}."
    for group, *figures in result.icc.rows():
        size = estimate_phrase(figures, level) if math.isfinite(figures[2]) else rough(figures[0])
        one = "one person" if _are_people(wording, group) else f"one {wording.words.name(group)}"
        scale = "," if result.fit.info.link is Identity else " on the latent scale,"
        yield (
            f"The rows of {one} shared a fraction {size} of the unexplained variance{scale} which "
            "is their intraclass correlation."
        )


def _span(values: np.ndarray) -> str:
    low, high = rough(values.min()), rough(values.max())
    return low if low == high else f"from {low} to {high}"


def variance_sentences(wording: Wording, level: float) -> list[str]:
    if not isinstance(wording.fit.model, MixedModel):
        return []
    with quietly():
        return list(_sentences(wording, variance_components(wording.fit, level=level)))


def mixed_cautions(wording: Wording) -> Iterator[str]:
    fit = wording.fit
    if (effects := random_effects_of(fit)) and fit.info.link is not Identity:
        one = wording.words.name(effects[0].groups.name)
        yield (
            f"The estimates compare rows within the same {one}, or with the same random effects. "
            "They are not averages over the population."
        )
    if isinstance(fit.model, MixedModel) and fit.recipe.weights and fit.info.has_normal_errors:
        yield "The residual standard deviation is that of a row with a weight of 1."
    if isinstance(fit.model, MixedModel) and people_of(fit):
        yield "Missed measurements are taken to be missing at random, given those that were made."


def deviations_note(wording: Wording) -> Iterator[str]:
    """For the foot of a table."""
    if not isinstance(model := wording.fit.model, MixedModel):
        return
    if not model.random_effects:
        yield f"Residual SD at a visit: {_span(np.sqrt(model.covariances[0].matrix.diagonal()))}."
        return
    parts = []
    for group, terms, matrix, _ in model.covariances:
        for term, variance in zip(terms, matrix.diagonal(), strict=True):
            effect = "intercept" if term == INTERCEPT else wording.words.name(term)
            name = f"{effect} by {wording.words.name(group)}" if term else "residual"
            sd = math.sqrt(variance) if variance > 1e-16 * model.dispersion else 0
            parts.append(f"{name}, {rough(sd)}")
    yield f"SD of random effects: {'; '.join(parts)}."


@explains(VarianceComponents)
def explain_variances(wording: Wording, result: VarianceComponents) -> Explanation:
    caution = "This is the variation that is left after allowing for the model's predictors."
    return Explanation.saying(list(_sentences(wording, result)), [caution, *result.notes])


@explains(GroupDepartures)
def explain_random_effects(wording: Wording, result: GroupDepartures) -> Explanation:
    findings = []
    for (group, term), rows in result.table.group_by("group", "term", maintain_order=True):
        what = f"the coefficient of {wording.words.name(term)}"
        findings.append(
            f"Among {whole(len(rows))} {members(wording, group)}, the departures from the average "
            f"in {effect_scale(wording) if term == INTERCEPT else what} were "
            f"{_span(rows['estimate'].to_numpy())}."
        )
    caution = (
        "They are shrunk towards 0, most for small groups. Ranks are very uncertain, and do not "
        "show that one group is better than another."
    )
    return Explanation.saying(findings, [caution, *result.notes])
