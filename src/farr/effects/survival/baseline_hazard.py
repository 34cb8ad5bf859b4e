"""The cumulative baseline hazard of a model of times to an event."""

import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.models.base.hazard_model import HazardModel
from farr.models.fit import Fit


def hazard_model(fit: object, function: str) -> HazardModel:
    if not isinstance(fit, Fit) or not isinstance(fit.model, HazardModel):
        raise FarrError(f'{function} takes a Cox model: farr.cox("Surv(time, status) ~ x", data).')
    return fit.model


def baseline_hazard(fit: Fit, *, centered: bool = True) -> pl.DataFrame:
    """The cumulative hazard at each time of an event, by stratum: R's `basehaz`.

    It is that of someone at the reference levels, with each measurement at its mean or, unless
    `centered`, at 0. Multiplied by `fit.fitted()`, the centred one gives each row's own.
    An offset counts as a measurement; R leaves it at its mean either way.

    >>> fit = farr.cox("Surv(years, died) ~ age + strata(sex)", "example:cohort")
    >>> farr.baseline_hazard(fit).columns
    ['sex', 'time', 'hazard']

    :section: Ask a model (10)
    :sides: Surv ~ Predictors
    :purpose: A Cox model's cumulative hazard.
    :command: farr baseline-hazard "Surv(years, died) ~ treatment + age" example:cohort
    :models: cox
    :without: plot, explain
    :param centered: At the means, or else at 0.
    """
    model = hazard_model(fit, "baseline_hazard")
    fit.require_one_set("The baseline hazard")
    check_choice("centered", centered, (True, False))
    return model.baseline_hazard(centered)
