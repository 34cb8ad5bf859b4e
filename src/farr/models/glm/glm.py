"""Logistic regression and the other generalised linear models."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal

from farr.core.errors import FarrError, Note, check_choice, count, listing
from farr.core.messages import Message, Option
from farr.data.columns import LOGICAL_LEVELS
from farr.data.sources import Data
from farr.display.case import capitalised
from farr.formula.binding import PerRow
from farr.inference.measures import RATE_DIFFERENCE, RATE_RATIO, RISK_DIFFERENCE, RISK_RATIO
from farr.models.base.families import (
    FAMILIES,
    Binomial,
    Family,
    Gamma,
    Gaussian,
    NegativeBinomial,
    Poisson,
)
from farr.models.base.info import ModelInfo
from farr.models.base.likelihood_model import PROFILE_REMEDY
from farr.models.base.links import Link, Log, Logit
from farr.models.fit import Fit
from farr.models.frames import outcomes
from farr.models.frames.aliasing import aliasing_notes
from farr.models.frames.model_frame import ModelFrame, model_frame_of
from farr.models.frames.weights import WeightType
from farr.models.glm.likelihood import glm_likelihood
from farr.models.glm.model import GeneralisedModel
from farr.models.registry import register
from farr.models.sandwich import read_vcov
from farr.models.spec import Spec

LARGEST_LOG_OFFSET = 30  # the log of any time at risk or population is less
_RISK_MEASURES = {RATE_RATIO: RISK_RATIO, RATE_DIFFERENCE: RISK_DIFFERENCE}
_POISSON_FOR_RISKS = Message(
    "The outcome is 0 or 1 with no offset, so the model compares risks. Its variance does not "
    "suit such an outcome, so the intervals are too wide. For counts of people, use ",
    Option("family", "binomial", example=True),
    " with ",
    Option("link", "log", example=True),
    "; for sampling weights, ",
    Option("vcov", "HC0"),
    ".",
)


@register(
    logistic={"family": "binomial"},
    log_binomial={"family": "binomial", "link": "log"},
    poisson={"family": "poisson"},
    negative_binomial={"family": "negative_binomial"},
)
def glm(
    formula: str,
    data: Data,
    family: str = "binomial",
    *,
    link: str | None = None,
    event: object = None,
    firth: bool = False,
    theta: float | None = None,
    quadrature: int | None = None,
    df: Literal["between-within", "z"] | None = None,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    client: Any = None,
) -> Fit:
    """Fit a generalised linear model. Agrees with R's `glm`, `MASS::glm.nb` and `logistf`.

    `family` is "binomial", "quasibinomial", "poisson", "quasipoisson", "negative_binomial",
    "gamma" or "gaussian", and `link` defaults to R's. A binomial outcome is 0/1, true/false,
    no/yes, `cbind(events, others)`, or any two values with `event` naming one of them. With
    such an outcome, the Poisson family gives risk ratios with robust errors.
    `firth=True` fits Firth's penalised logistic regression. A negative binomial model estimates
    its `theta`, unless that is given. Terms such as `(1 | id)` make it a mixed model, as in
    `lme4::glmer`. One random effect is integrated out by adaptive quadrature, with as many points
    as the estimates need unless `quadrature` says how many; several, by Laplace's approximation.
    `strata(set)` makes it conditional logistic regression for matched sets, as in
    `survival::clogit`. The rest is as in `lm`.

    >>> fit = farr.glm("diabetes ~ age + bmi", "example:cohort", family="binomial")
    >>> fit.measure, fit.event
    ('odds ratio', 'yes')

    :section: Fit a model (2)
    :title: Logistic or Poisson regression
    :purpose: Fit a logistic regression, or another generalised linear model.
    :command: farr glm "diabetes ~ age + bmi" example:cohort --family binomial
    :param family: binomial, quasibinomial, poisson, quasipoisson, negative_binomial, gamma or
        gaussian.
    :param theta: A negative binomial model's theta, if it is not to be estimated.
    :param quadrature: The points of quadrature for a random effect. 1 is Laplace's approximation.
    :param df: A mixed model's tests: between-within t (the default with under 40 groups), or z.
    """
    chosen, to_mean = choose_family(family, link, firth, event, theta)
    kind = read_vcov(vcov, cluster is not None)
    check_choice("df", df, (None, "between-within", "z"))
    model_frame = model_frame_of(
        formula,
        data,
        mixed=True,
        designs=True,
        matched=True,
        weights=weights,
        subset=subset,
        offset=offset,
        cluster=cluster,
        client=client,
    )
    options = {"family": family, "link": link, "event": event, "firth": firth, "theta": theta}
    spec = Spec.of("glm", model_frame, **options, quadrature=quadrature, df=df, vcov=vcov)
    model_frame = replace(model_frame, rows=model_frame.rows.checked_finite())
    if model_frame.rows.recipe.strata:
        from farr.models.survival.matched_sets import conditional_logistic

        return conditional_logistic(spec, model_frame, chosen, to_mean, kind)
    model_frame, chosen, levels = read_outcome(model_frame, chosen, event)
    estimates_theta = isinstance(chosen, NegativeBinomial) and theta is None
    info = glm_info(model_frame, chosen, to_mean, bool(firth), estimates_theta, levels)
    if model_frame.random:
        from farr.models.glm.mixed_effects import GeneralisedMixedModel, check_request

        check_request(chosen, info, is_robust=cluster is not None or kind not in (None, "model"))
    elif quadrature is not None or df:
        raise FarrError(
            Option("df" if df else "quadrature"),
            " is for a model with a random term, such as (1 | id).",
        )
    likelihood = glm_likelihood(
        model_frame.rows.cached(),
        model_frame.design,
        Poisson() if estimates_theta else chosen,
        to_mean,
    )
    likelihood = replace(likelihood, firth=bool(firth))
    if model_frame.random:
        plain = GeneralisedModel(model_frame, info, likelihood, False, levels)
        mixed = GeneralisedMixedModel(plain, estimates_theta, quadrature, df)
        return Fit.of(spec, mixed, [*_offset_notes(plain), *mixed.notes()], kind)
    model = GeneralisedModel(model_frame, info, likelihood, estimates_theta, levels)
    notes = glm_notes(model)
    if kind is None and info.measure is not chosen.measures[to_mean]:
        # A count's variance is too large for a 0/1 outcome, so its errors are robust (Zou, 2004).
        if model.weight_type is WeightType.FREQUENCY:
            notes.append(Note(_POISSON_FOR_RISKS))
        else:
            kind = "HC0"
    return Fit.of(spec, model, notes, kind)


def choose_family(
    family: str, link: str | None, firth: bool, event: object, theta: float | None
) -> tuple[Family, type[Link]]:
    name = family.lower().replace(" ", "_").replace("-", "_") if isinstance(family, str) else family
    name = name.replace("quasi_", "quasi") if isinstance(name, str) else name
    check_choice("family", name, FAMILIES)
    chosen = FAMILIES[name]
    links = {option.name: option for option in chosen.measures}
    check_choice("link", link or next(iter(links)), links, f"For the {name} family, ")
    to_mean = links[link or next(iter(links))]
    check_choice("firth", firth, (True, False))
    if firth and (name != "binomial" or to_mean is not Logit):
        raise FarrError(
            "Firth's penalty is for logistic regression: the binomial family and logit link."
        )
    if event is not None and not isinstance(chosen, Binomial | Poisson):
        raise FarrError(
            Option("event"), f" is for the binomial family. For {name}, write I(outcome == value)."
        )
    if theta is None:
        return chosen, to_mean
    if not isinstance(chosen, NegativeBinomial):
        raise FarrError(Option("theta"), " is for ", Option("family", "negative_binomial"), ".")
    if not isinstance(theta, Real) or isinstance(theta, bool) or not 0 < theta < math.inf:
        raise FarrError(f"theta must be a number above 0, not {theta!r}.")
    return NegativeBinomial(theta=float(theta)), to_mean


def read_outcome(
    model_frame: ModelFrame, family: Family, event: object
) -> tuple[ModelFrame, Family, outcomes.Event | None]:
    if isinstance(family, Binomial):
        read, levels = outcomes.binomial_outcome(model_frame, event, whole=not family.quasi)
        model_frame = outcomes.read_with(model_frame, read)
        if levels is None:
            outcomes.require_both_outcomes(model_frame)
        return model_frame, replace(family, binary=levels is not None), levels
    if isinstance(family, Poisson) and (event is not None or _is_yes_or_no(model_frame)):
        read, levels = outcomes.binomial_outcome(model_frame, event, whole=True)
        return outcomes.read_with(model_frame, read), family, levels
    name = outcomes.numeric_outcome(model_frame, f"The {family.name} family").name
    if family.lower is not None:
        model_frame = outcomes.read_with(
            model_frame, partial(outcomes.as_counts, name, not family.quasi)
        )
    elif isinstance(family, Gamma):
        model_frame = outcomes.read_with(model_frame, partial(outcomes.as_positive, name))
    else:
        model_frame = outcomes.read_with(model_frame, outcomes.as_numbers)
    outcomes.require_variation(model_frame, unless_offset=True)
    return model_frame, family, None


def glm_info(
    model_frame: ModelFrame,
    family: Family,
    link: type[Link],
    firth: bool,
    estimates_theta: bool,
    event: outcomes.Event | None,
) -> ModelInfo:
    kind = f"{family.full_name}, {link.name} link"
    name = None if family.quasi else family.titles.get(link)
    if firth:
        kind, name = f"{kind}, Firth's penalty", "Firth's logistic regression"
    details: tuple[str, ...] = ()
    if isinstance(family, NegativeBinomial) and not estimates_theta:
        kind += f", theta fixed at {family.theta:g}"
        details = (f"The dispersion parameter theta was fixed at {family.theta:g}.",)
    measure = family.measures[link]
    may_be_risk = measure in _RISK_MEASURES and not model_frame.rows.recipe.offsets
    if may_be_risk and outcomes.is_zero_or_one(model_frame):
        measure = _RISK_MEASURES[measure]
    is_poisson_risk = isinstance(family, Poisson) and event is not None
    is_logistic = isinstance(family, Binomial) and link is Logit and not family.quasi
    quasi = {"family": f"quasi{family.name}", **({"firth": False} if firth else {})}
    return ModelInfo(
        title=capitalised(name) if name else "Generalised linear model",
        method=name or f"a generalised linear model ({family.full_name} family, {link.name} link)",
        kind=kind,
        details=details,
        distribution=(
            family.full_name,
            link,
            firth,
            None if estimates_theta else getattr(family, "theta", 0),
        ),
        outcome=family.outcome,
        measure=measure,
        link=link,
        event=event.level if event else None,
        has_normal_errors=isinstance(family, Gaussian),
        has_fixed_dispersion=isinstance(family, Binomial | Poisson) and not family.quasi,
        has_unit_dispersion=not family.estimates_dispersion,
        is_penalised=firth,
        has_comparable_deviance=not estimates_theta,
        for_few_events={"firth": True} if is_logistic and not firth else None,
        for_overdispersion=quasi
        if isinstance(family, Binomial | Poisson) and not is_poisson_risk
        else None,
    )


def _offset_notes(model: GeneralisedModel) -> list[Note]:
    offset = model.model_frame.rows.pilot.offset
    if model.link is Log and offset is not None and offset.max(initial=0) > LARGEST_LOG_OFFSET:
        text = (
            f"The offset reaches {offset.max():g}, but it is on the log scale. "
            "For time at risk or a population, write offset(log(time))."
        )
        return [Note(text)]
    return []


def glm_notes(model: GeneralisedModel) -> list[Note]:
    notes = [*aliasing_notes(model.model_frame.design, model.basis), *_offset_notes(model)]
    if model.coefficients.infinite:
        notes.append(Note(_separation_text(model)))
    if model.on_boundary:
        text: str = Message(
            "The optimum is on the boundary: the fitted mean is at the end of its range in "
            f"{count(model.on_boundary, 'row')}. Wald standard errors do not hold there, so none "
            "are given. Use ",
            Option("ci", "profile"),
            " for intervals, or another link.",
        )
        notes.append(Note(text))
    if model.theta_error is not None and not isinstance(model.family, NegativeBinomial):
        text = (
            "The counts vary no more than Poisson counts, so theta is infinite: "
            "this is the Poisson fit."
        )
        notes.append(Note(text))
    if model.family.estimates_dispersion and not model.df_residual:
        notes.append(Note("There are as many coefficients as rows, so the dispersion is unknown."))
    return notes


def _separation_text(model: GeneralisedModel) -> Message:
    infinite, undetermined = model.infinite_names()
    is_complete = model.separated == model.model_frame.rows.row_counts.used
    text = (
        f"{'Complete' if is_complete else 'Quasi-complete'} separation: {listing(infinite)} "
        f"{'predicts' if len(infinite) == 1 else 'predict'} the outcome perfectly in "
        f"{count(model.separated, 'row')}, so there is no finite estimate and no Wald test."
    )
    if undetermined:
        text += f" That leaves {listing(undetermined)} undetermined."
    if isinstance(model.family, Binomial) and model.link is Logit:
        remedy = "for finite estimates, or merge rare levels."
        return Message(text, " Set ", Option("firth", True), f" {remedy}")
    return Message(text, " ", PROFILE_REMEDY)


def _is_yes_or_no(model_frame: ModelFrame) -> bool:
    outcome, *more = model_frame.rows.recipe.outcomes
    return not more and len(outcome.levels or ()) == 2 and outcome.levels != LOGICAL_LEVELS
