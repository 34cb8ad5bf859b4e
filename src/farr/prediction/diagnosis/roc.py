"""How well fitted risks rank those with the event above those without."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce
from farr.core.messages import Function, Message, Option, Placeholder
from farr.data.study_design import DesignKind
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, note_lines
from farr.effects.covariate_patterns import require_mean
from farr.effects.estimates import model_facts
from farr.inference.wald import critical_value
from farr.models.fit import Fit
from farr.prediction.diagnosis.auc import CountsByRisk, clustered_variance, delong_variance
from farr.prediction.sampling_units import (
    FittedOutcomes,
    are_whole,
    fitted_outcomes,
    is_binary,
    population_lines,
    units_of,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Roc(Printable):
    """The area under the ROC curve. In `curve`, a risk above the threshold predicts the event."""

    fit: Fit
    estimate: float
    std_error: float
    conf_int: tuple[float, float]
    level: float
    curve: pl.DataFrame
    facts: Sequence[str]
    notes: tuple[str, ...]

    def tidy(self) -> pl.DataFrame:
        figures = (self.estimate, self.std_error, *self.conf_int)
        names = ("estimate", "std_error", "conf_low", "conf_high")
        return pl.DataFrame({"measure": ["auc"], **dict(zip(names, figures, strict=True))})

    def summary(self) -> Page:
        auc, low, high = (numbers.significant(v, 4) for v in (self.estimate, *self.conf_int))
        lines = [
            f"Area under the ROC curve (AUC), in-sample: {auc} "
            f"({numbers.percent(self.level)} CI {low} to {high})",
            "It is the chance that someone with the event has a higher fitted risk than someone "
            "without; a coin gives 0.5.",
        ]
        return Page.of([Lines(lines), Lines(self.facts), note_lines(self.notes)])


def roc(fit: Fit, *, level: float = 0.95) -> Roc:
    """The in-sample ROC curve and its area. Agrees with `pROC::ci.auc(y, fitted(fit))`.

    The interval is DeLong's or, if the fit has clusters, Obuchowski's (1997) extension of it.
    Weights and `cbind` counts are numbers of people, but in a weighted robust or quasi fit the
    rows are the units. A higher risk always predicts the event, as with pROC's `direction = "<"`.

    >>> fit = farr.glm("diabetes ~ age + bmi", "example:cohort")
    >>> round(farr.roc(fit).estimate, 3)
    0.678

    :section: Check a model (6)
    :purpose: The area under the ROC curve.
    :command: farr roc "died ~ treatment + age + smoking" example:cohort --family binomial
    :models: glm
    """
    require_mean(fit, "roc")
    if fit.study_design and fit.study_design.kind is DesignKind.SURVEY:
        raise FarrError(
            "The interval of an AUC would ignore the survey's strata and sampling units. For the "
            "weighted curve alone, fit the data without its design, with ",
            Option("weights", fit.study_design.weights, example=True),
            ".",
        )
    critical, observed = critical_value(level, np.inf), fitted_outcomes(fit)
    if not is_binary(fit, observed):
        raise FarrError(
            "An ROC curve needs a yes/no outcome, or counts of events, with ",
            Option("family", "binomial", example=True),
            ". To see how well another model predicts, use ",
            Function("cross_validate"),
            ".",
        )
    units = units_of(fit)
    observed = observed.some(units.used)
    table = CountsByRisk.of(observed)
    auc = table.auc
    # A fit that does not take its weights for numbers of people must not have them counted so.
    sampled = fit.recipe.weights and (fit.inference.variance or fit.inference.df.is_finite)
    by_unit = bool(units.cluster or sampled)
    error = math.sqrt(
        clustered_variance(table, observed, units.codes) if by_unit else delong_variance(table)
    )
    low, high = np.clip([auc - critical * error, auc + critical * error], 0, 1).tolist()
    method = f"Obuchowski's, for {units.size} {units.noun}" if by_unit else "DeLong's"
    events, others = (numbers.number(n.sum(), 12) for n in (table.events, table.others))
    return Roc(
        fit=fit,
        estimate=auc,
        std_error=error,
        conf_int=(low, high),
        level=level,
        curve=table.curve(),
        facts=[
            *model_facts(fit),
            *population_lines(fit),
            f"With the event: {events}; without: {others}",
            f"Interval: {method}",
        ],
        notes=announce(_notes(observed, error, by_unit)),
    )


def _notes(observed: FittedOutcomes, error: float, clustered: bool) -> list[Note]:
    text: str = Message(
        "The model was fitted to these same rows, so this AUC flatters it. ",
        Function("cross_validate", (Placeholder("fit"),)),
        " estimates the AUC in new people.",
    )
    notes = [Note(text, warns=False)]
    if math.isnan(error):
        who = "clusters" if clustered else "people"
        notes.append(Note(f"An interval needs at least two {who} with the event and two without."))
    elif error < 1e-15:
        text = (
            "The risks separate the outcomes completely, or are all equal, so the interval has no "
            "width and understates the uncertainty."
        )
        notes.append(Note(text))
    if not clustered and not are_whole(observed.weights):
        text = (
            "The interval counts weights as numbers of people, but these are not whole. "
            "For sampling weights, use bootstrap(fit, lambda f: farr.roc(f).estimate)."
        )
        notes.append(Note(text))
    return notes
