"""Generalised estimating equations: effects in the population, from rows that come in clusters."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from farr.core.errors import FarrError, Note, check_choice, count, listing
from farr.core.messages import Function, Message, Option
from farr.data.identifiers import has_id_name
from farr.data.reading import open_source
from farr.data.sources import Data
from farr.data.study_design import ANY_STEP
from farr.engine.groups import Entry, grouped_total
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, counted
from farr.models.base.families import NegativeBinomial
from farr.models.base.info import ModelInfo
from farr.models.fit import Fit
from farr.models.frames.clusters import Groups
from farr.models.frames.model_frame import model_frame_of
from farr.models.frames.visits import repeated_visit_notes
from farr.models.frames.weights import WeightType
from farr.models.gee.correlation import (
    Autoregressive,
    Exchangeable,
    Independence,
    UnstructuredCorrelation,
    WorkingCorrelation,
)
from farr.models.gee.model import CORRECTED, GeeModel
from farr.models.glm.glm import choose_family, glm_info, glm_notes, read_outcome
from farr.models.glm.likelihood import glm_likelihood
from farr.models.glm.model import GeneralisedModel
from farr.models.registry import register
from farr.models.sandwich import read_vcov
from farr.models.spec import Spec

FEW_CLUSTERS = 40  # with fewer, the plain sandwich is too small
VERY_FEW_CLUSTERS = 8
_IN_ANY_ORDER = {"independence": Independence, "exchangeable": Exchangeable}
_OVER_VISITS = {"ar1": Autoregressive, "unstructured": UnstructuredCorrelation}


@register(gee={})
def gee(
    formula: str,
    data: Data,
    cluster: PerRow = None,
    family: str = "binomial",
    *,
    correlation: Literal["independence", "exchangeable", "ar1", "unstructured"] = "exchangeable",
    time: PerRow = None,
    link: str | None = None,
    event: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    client: Any = None,
) -> Fit:
    """Fit generalised estimating equations. Agrees with R's `geepack::geeglm`.

    Rows that share a `cluster` may be correlated, and may come in any order. "ar1" and
    "unstructured" need the visit, in `time`. Errors are robust to the choice of `correlation`.
    With fewer than 40 clusters they have Mancl and DeRouen's correction, and tests are t tests;
    `vcov` is "Mancl-DeRouen", "HC0" or "model" to choose otherwise. The rest is as in `glm`.

    >>> fit = farr.gee("dizzy ~ arm + week", "example:visits", cluster="id")
    >>> fit.measure
    'odds ratio'

    :section: Fit a model (2)
    :title: Generalised estimating equations
    :purpose: Fit generalised estimating equations to repeated or clustered rows.
    :command: farr gee "dizzy ~ arm + week" example:visits --cluster id
    :param cluster: The patient, clinic or other cluster of each row.
    :param family: binomial, poisson, gamma or gaussian.
    :param correlation: The working correlation within a cluster.
    :param time: The visit of each row, for ar1 and unstructured.
    :param vcov: Mancl-DeRouen (the default with under 40 clusters), HC0 or model.
    """
    check_choice("correlation", correlation, [*_IN_ANY_ORDER, *_OVER_VISITS])
    kind = read_vcov(vcov, False, kinds=("HC0", CORRECTED))
    chosen, to_mean = choose_family(family, link, False, event, None)
    if isinstance(chosen, NegativeBinomial):
        raise FarrError(
            "For counts, use ", Option("family", "poisson"), ": a GEE allows for overdispersion."
        )
    if cluster is None:
        names = filter(has_id_name, open_source(data, honours=ANY_STEP).names)
        remedy = Option("cluster", choices=list(names))
        raise FarrError("Name the patient, clinic or other cluster with ", remedy, ".")
    if time is None and correlation in _OVER_VISITS:
        raise FarrError(
            f"The {correlation} correlation needs each row's visit, which the order of the rows "
            "does not give. Name its column with ",
            Option("time"),
            ".",
        )
    model_frame = model_frame_of(
        formula,
        data,
        weights=weights,
        subset=subset,
        offset=offset,
        cluster=cluster,
        time=time,
        client=client,
    )
    model_frame = replace(model_frame, rows=model_frame.rows.checked_finite())
    model_frame, chosen, levels = read_outcome(model_frame, chosen, event)
    info = glm_info(model_frame, chosen, to_mean, False, False, levels)
    likelihood = glm_likelihood(model_frame.rows.cached(), model_frame.design, chosen, to_mean)
    independent = GeneralisedModel(model_frame, info, likelihood, False, levels)
    _require_finite_estimates(independent)
    working, notes = _working_correlation(independent, correlation)
    size = len(working.clusters)
    notes += _error_notes(independent, working, kind)
    kind = kind or (CORRECTED if size < FEW_CLUSTERS else "HC0")
    model = GeeModel(independent, _info(info, working, kind), working, likelihood.rows, kind)
    visit = next((variable.name for variable in model_frame.rows.recipe.effects), None)
    options = {"family": family, "correlation": correlation, "time": visit, "link": link}
    spec = Spec.of("gee", model_frame, **options, event=event, vcov=vcov)
    return Fit.of(spec, model, [*glm_notes(independent), *notes, *model.notes], vcov="model")


def _require_finite_estimates(independent: GeneralisedModel) -> None:
    if independent.coefficients.infinite:
        raise FarrError(
            f"Separation: {listing(independent.infinite_names()[0])} can predict the outcome "
            "perfectly in some rows, so the estimating equations have no finite solution. Merge "
            "rare levels, or leave the term out."
        )
    if independent.on_boundary:
        raise FarrError(
            f"With the {independent.link.name} link, some fitted means are at the end of their "
            "range, where a GEE has no solution. For ratios of risks, use ",
            Option("family", "poisson"),
            "; otherwise, another link.",
        )
    outcomes = independent.model_frame.rows.pilot.outcomes[0]
    rounding = (1e-13 * np.abs(outcomes).max(initial=0)) ** 2 * len(outcomes)
    is_exact = independent.family.has_scale and independent.sum_of_squares("response") <= rounding
    if is_exact or not independent.coefficients.rank or not independent.df_residual:
        raise FarrError("A GEE needs a term or an intercept, and some variation left after those.")


def _working_correlation(
    independent: GeneralisedModel, name: str
) -> tuple[WorkingCorrelation, list[Note]]:
    rows, layout = independent.model_frame.rows, independent.basis.layout
    assert rows.recipe.cluster is not None
    clusters, visit = Groups(rows, [rows.recipe.cluster]), rows.recipe.effects
    if len(clusters) < 2:
        text = f"{clusters.name} has only one cluster in the rows used. Without clusters, use "
        raise FarrError(text, Function("glm"), ".")
    if len(clusters) == rows.row_counts.used:
        text = (
            f"Each cluster of {clusters.name} has one row, so there is no correlation to estimate. "
            "This is the fit to independent rows."
        )
        return Independence(layout, clusters), [Note(text)]
    cells = Groups(rows, [rows.recipe.cluster, *visit]) if visit else None
    if cells is not None and (repeats := rows.row_counts.used - len(cells)):
        raise FarrError(
            f"In {count(repeats, 'row')}, {clusters.name} and {visit[0].name} are the same as in "
            "another row. If the ids start again at each site, give each person their own, as in ",
            Option("cluster", f"site:{clusters.name}", example=True),
            ". Otherwise, remove the repeated rows.",
        )
    if name in _IN_ANY_ORDER:
        return _IN_ANY_ORDER[name](layout, clusters), repeated_visit_notes(clusters)
    visits = Groups(rows, visit)
    is_text = getattr(visit[0].evaluate(rows.pilot.columns), "kind", None) == "text"
    if name == "ar1" and is_text and len(visits) > 2:
        raise FarrError(
            f"{visits.name} is text, so the order of the visits is not known. Give their numbers, "
            f"or factor({visits.name}, levels = c(...)) with the first visit first."
        )
    return _OVER_VISITS[name](layout, clusters, visits), []


def _error_notes(
    independent: GeneralisedModel, working: WorkingCorrelation, vcov: str | None
) -> list[Note]:
    notes, size = [], len(working.clusters)
    if size < VERY_FEW_CLUSTERS:
        text = f"With only {size} clusters, no method gives reliable errors for a GEE."
        notes.append(Note(text))
    elif size < FEW_CLUSTERS and vcov == "HC0":
        notes.append(Note(f"With only {size} clusters, uncorrected errors tend to be too small."))
    if size < FEW_CLUSTERS and vcov is None:
        text = (
            f"With fewer than {FEW_CLUSTERS} clusters, the errors have Mancl and DeRouen's "
            "correction, and tests use the t distribution. For those of geeglm, set "
        )
        notes.append(Note(Message(text, Option("vcov", "HC0"), "."), warns=False))
    is_sampled = independent.weight_type is WeightType.FRACTIONAL
    if is_sampled and not isinstance(working, Independence) and _weights_vary(working.clusters):
        text = (
            "The weights vary within clusters. If they are sampling or inverse probability "
            "weights, the estimates can be biased unless you set "
        )
        notes.append(Note(Message(text, Option("correlation", "independence"), ".")))
    return notes


def _weights_vary(clusters: Groups) -> bool:
    """Within any cluster."""

    def entries(frame: Frame) -> list[Entry]:
        codes = clusters.codes(frame := counted(frame))
        return [(power, codes, np.asarray(frame.weights) ** power) for power in range(3)]

    sizes, sums, squares = grouped_total(clusters.rows, entries, 3, len(clusters))
    return not np.allclose(sizes * squares, sums**2, atol=0)


def _info(of_glm: ModelInfo, working: WorkingCorrelation, vcov: str) -> ModelInfo:
    reading = "The estimates compare averages in the whole population, not within one cluster."
    details = [reading]
    if vcov == CORRECTED:
        details.append(
            "Standard errors had Mancl and DeRouen's correction for few clusters. Tests and "
            "intervals used the t distribution, with degrees of freedom equal to the number of "
            "clusters less the number of cluster-level coefficients."
        )
    return replace(
        of_glm,
        title="Generalised estimating equations",
        method=f"generalised estimating equations ({of_glm.kind}) with an {working.name} working "
        "correlation",
        kind=f"GEE, {of_glm.kind}, {working.name}",
        details=tuple(details),
        reading=reading,
        distribution=("GEE", of_glm.distribution, working.name),
        has_normal_errors=False,
        has_fixed_dispersion=False,
        has_unit_dispersion=False,
        models_correlation=True,
        has_comparable_deviance=False,
        for_few_events=None,
        for_overdispersion=None,
    )
