"""Standardised means and risks at each value of one predictor, and their differences or ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, announce, check_choice, check_level, quietly
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.designs.survey import SurveySource
from farr.display.frames import frame_table
from farr.display.page import Part
from farr.effects.covariate_patterns import Patterns, as_text, require_fit, require_room, value_list
from farr.effects.estimates import (
    Estimates,
    Sides,
    comparison,
    facts_of,
    labelled_table,
    mean_measure,
    response_figures,
    scale_of,
)
from farr.effects.standardisation import AveragePredictions, average_predictions, flag_notes
from farr.effects.survival.standardised_risks import (
    curve_times,
    require_risks,
    with_strata,
)
from farr.inference.inference import Inference
from farr.inference.measures import (
    MEAN,
    MEAN_DIFFERENCE,
    MEAN_RATIO,
    RISK,
    RISK_DIFFERENCE,
    RISK_RATIO,
    number_needed_to_treat,
)
from farr.inference.pooling import pool_estimates
from farr.models.base.info import no_absolute_risk
from farr.models.base.links import Identity
from farr.models.base.mixed_model import MixedModel
from farr.models.fit import Fit
from farr.models.frames.timeline import read_times

_MEASURES = {
    (MEAN, "difference"): MEAN_DIFFERENCE,
    (MEAN, "ratio"): MEAN_RATIO,
    (RISK, "difference"): RISK_DIFFERENCE,
    (RISK, "ratio"): RISK_RATIO,
}


class StandardisedMeans(Estimates):
    """The average prediction over the fitted rows, at each value of one predictor."""

    def curves(self) -> pl.DataFrame:
        """A survival model's risks at the times of events, or at 400 of them if there are more."""
        if not self.fit.is_timed:
            raise FarrError("Curves of risk over time need a model of times to an event.")
        values, times = [side.first[self.variable] for side in self.sides], curve_times(self.fit)
        with quietly():
            found = marginal(self.fit, self.variable, values=values, times=times, level=self.level)
        return found.means.tidy()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Marginal(Estimates):
    """Comparisons of the standardised `means`. A ratio is always given as the ratio itself."""

    means: StandardisedMeans
    uses_mover: bool = False  # for a risk difference whose delta interval would pass -1 or 1

    def tidy(self, exponentiate: bool = False) -> pl.DataFrame:
        """One row for each comparison. For a ratio, `std_error` is that of its log."""
        return super().tidy(exponentiate or self.is_log)

    def number_needed(self) -> pl.DataFrame:
        """How many must be treated for one `event` fewer or more, rounded up, with its interval.

        If the difference may be 0, `conf_high` is infinite, and the interval goes on from there
        to `opposite`, the least number for one event the other way (Altman, BMJ 1998; 317: 1309).
        """
        if self.effect_measure is not RISK_DIFFERENCE:
            raise FarrError("The number needed to treat comes from a difference in risks.")
        table = self.table
        estimate, *bounds = table.select("estimate", "conf_low", "conf_high").to_numpy().T
        far, near = np.sort(np.where(estimate < 0, -1, 1) * np.array(bounds), axis=0)
        risks = {
            "estimate": estimate,
            "conf_low": near,
            "conf_high": far.clip(0),
            "opposite": np.where(far < 0, far, np.nan),
        }
        needed = {
            name: [None if np.isnan(d) else float(number_needed_to_treat(d)) for d in each.tolist()]
            for name, each in risks.items()
        }
        labels = table.select(table.columns[: table.columns.index("estimate")])
        labels = labels.with_columns(event=pl.Series(np.where(estimate < 0, "fewer", "more")))
        return labels.hstack(pl.DataFrame(needed, dict.fromkeys(needed, pl.Float64)))

    def body(self) -> list[Part]:
        parts = [*self.means.body(), *super().body()]
        if self.fit.is_timed and not self.is_log:
            parts.append(frame_table(self.number_needed(), "Number needed to treat, for one event"))
        return parts


def marginal(
    fit: Fit,
    variable: str,
    *,
    measure: Literal["difference", "ratio"] = "difference",
    values: Sequence[Any] | None = None,
    times: Sequence[float] | float | None = None,
    level: float = 0.95,
) -> Marginal:
    """The mean or risk if every fitted row had each value, each compared with the first value.

    Agrees with `weighted.mean(predict(fit, transform(d, variable = value), type = "response"), w)`,
    where `w` is the prior weights or trials. Intervals are by the delta method, and take the
    other predictors as fixed, except in a survey, where they agree with `svypredmeans`.
    Where that of a risk difference would pass -1 or 1, it is by Zou and
    Donner's MOVER. A measurement needs `values`; the means themselves are `.means`.
    An ordinal or multinomial model gives the risk of each outcome. A mixed model's predictions are
    averaged over its random effects, and the intervals allow for estimating their variances.
    A survival model gives the risk by each of `times`, with intervals that include the variance of
    the baseline hazard; `.means.curves()` has the whole curves.

    >>> fit = farr.glm("died ~ age + sex", "example:cohort", family="binomial")
    >>> farr.marginal(fit, "sex", measure="ratio")
    Standardised risk of died, by sex
    sex       Risk  Std. Error    2.5%   97.5%
    female  0.2276     0.01247  0.2041  0.2530
    male    0.3216     0.01408  0.2947  0.3498
    contrast                Risk ratio   2.5%  97.5%   p-value
    male divided by female       1.413  1.231  1.621  8.33e-07
    ...

    :section: Ask a model (5)
    :title: Marginal effects
    :purpose: Risk differences and ratios, by standardisation.
    :command: farr marginal "died ~ treatment + age + smoking" example:cohort
        --family binomial treatment --measure ratio
    :param measure: How the means or risks are compared.
    :param times: For a survival model, the times by which risks are wanted.
    """
    patterns = Patterns(require_fit(fit, "marginal", pooled=True))
    if fit.info.is_conditional:
        raise no_absolute_risk("marginal")
    if fit.is_timed:
        require_risks(fit, times)
        patterns = with_strata(fit)
    elif times is not None:
        raise FarrError(Option("times"), " is for a model of times to an event. Leave it out.")
    at = None if times is None else read_times(times)
    check_choice("measure", measure, ("difference", "ratio"))
    check_level(level)
    column, is_ratio, noun = patterns.column(variable), measure == "ratio", mean_measure(fit)
    outcome = fit.outcome
    if is_ratio and outcome.is_call("log", "log2", "log10", "log1p", "scale"):
        raise FarrError(
            f"A ratio of means of {outcome.text} depends on its units. Use ",
            Option("measure", "difference"),
            "; for log(), its exponential is the ratio of geometric means.",
        )
    chosen = patterns.levels(column) if values is None else value_list(values, "values")
    if chosen is None or len(chosen) < 2:
        raise FarrError(
            f"Say which values of {column} to compare, the reference first, as in ",
            Option("values", [50, 70], example=True),
            ". A measurement has no levels of its own.",
        )
    require_room(len(chosen) * (len(fit.design) + 5000))
    names = [as_text(value) for value in chosen]
    outcomes = fit.info.categories if at is None else at.tolist()
    fits = fit.sets()
    sets = [average_predictions(next(fits), column, chosen, at)]
    with quietly():
        sets += [average_predictions(one, column, chosen, at) for one in fits]
    notes = list(flag_notes(column, names, np.sum([one.flags for one in sets], axis=0)))
    if is_ratio and any((one.mean < 0).any() for one in sets):
        raise FarrError(
            "A ratio needs means above 0, and these are not. Use ",
            Option("measure", "difference"),
            ".",
        )

    def flat(values: Floats) -> Floats:
        return values.reshape(len(values) * values.shape[1], *values.shape[2:])

    def labelled(name: str, labels: Sequence[Any], figures: dict[str, Floats]) -> pl.DataFrame:
        each = [outcome for outcome in outcomes for _ in labels]
        by_outcome = [("outcome" if at is None else "time", each)] if outcomes else []
        return labelled_table([*by_outcome, (name, list(labels) * len(mean))], figures)

    link = scale_of(fit)[0]
    with np.errstate(all="ignore"):
        mean, root, inference = _pooled(fit, sets)
        linear = link.of(flat(mean))
        link_root = flat(root) / link(linear).slope[:, None]
        figures, impossible = response_figures(
            replace(fit, inference=inference), linear, link_root, level
        )
        if is_ratio:
            logs = [s._replace(mean=np.log(s.mean), root=s.root / s.mean[..., None]) for s in sets]
            mean, root, inference = _pooled(fit, logs)
        steps = (flat(values[:, 1:] - values[:, :1]) for values in (mean, root))
        compared = inference.figures(next(steps), next(steps), level)
    beyond = (compared["conf_low"] < -1) | (compared["conf_high"] > 1)
    facts = _method(fit, column, is_ratio)
    if uses_mover := noun is RISK and not is_ratio and bool(beyond.any()):
        for name, bound in zip(("conf_low", "conf_high"), _mover(figures, root), strict=True):
            compared[name] = np.where(beyond, bound, compared[name])
        facts.append(
            "A difference whose interval would pass -1 or 1 has Zou and Donner's (MOVER) interval"
        )
    words = [comparison(name, names[0], is_ratio) for name in names[1:]]
    shared: dict[str, Any] = {
        "title": f"Standardised {noun} of {fit.outcome.text}, by {column}",
        "fit": fit,
        "variable": column,
        "level": level,
        "facts": [*facts, *facts_of(fit)],
        "notes": announce([*notes, *impossible]),
    }
    return Marginal(
        table=labelled("contrast", words, compared),
        effect_measure=_MEASURES[noun, measure],
        is_log=is_ratio,
        uses_mover=uses_mover,
        means=StandardisedMeans(
            table=labelled(column, chosen, figures),
            effect_measure=noun,
            sides=[Sides({column: value}, {column: chosen[0]}, {}) for value in chosen],
            **shared,
        ),
        **shared,
    )


def _pooled(fit: Fit, sets: Sequence[AveragePredictions]) -> tuple[Floats, Floats, Inference]:
    """The means, their root and its inference, by Rubin's rules if there are several sets."""
    first = sets[0]
    if fit.pooling is None:
        return first.mean, first.root, fit.inference
    each = [(s.mean.ravel(), s.root.reshape(s.mean.size, -1), s.df) for s in sets]
    mean, root, df = pool_estimates(each, fit.inference.df.value)
    shape = first.mean.shape
    return mean.reshape(shape), root.reshape(*shape, -1), replace(fit.inference, df=df)


def _mover(risks: dict[str, Floats], root: Floats) -> tuple[Floats, Floats]:
    """Bounds for each risk minus the first, from the risks' own intervals and their correlation.

    This is the method of variance estimates recovery (Zou and Donner, Stat Med 2008; 27: 1693).
    `root` is a root of the risks' covariance, by outcome and value.
    """
    risk, low, high = (
        risks[name].reshape(root.shape[:2]) for name in ("estimate", "conf_low", "conf_high")
    )
    with np.errstate(all="ignore"):
        unit = root / np.linalg.norm(root, axis=2, keepdims=True)
    correlation = np.nan_to_num(np.vecdot(unit[:, 1:], unit[:, :1])).clip(-1, 1)

    def margin(own: Floats, of_first: Floats) -> Floats:
        own, of_first = own[:, 1:], of_first[:, :1]
        return np.asarray(np.sqrt((own - of_first) ** 2 + 2 * (1 - correlation) * own * of_first))

    difference, below, above = risk[:, 1:] - risk[:, :1], risk - low, high - risk
    return (difference - margin(below, above)).ravel(), (difference + margin(above, below)).ravel()


def _method(fit: Fit, column: str, is_ratio: bool) -> list[str]:
    recipe, link = fit.recipe, scale_of(fit)[0]
    rows = f"Predictions were averaged over the rows used, with {column} set to each value"
    if recipe.weights or recipe.outcomes[1:]:
        rows += ", weighted as in the fit"
    if recipe.offsets:
        rows += ", each row with its own offset"
    if isinstance(fit.model, MixedModel) and link is not Identity:
        rows += ", and over the random effects"
    if fit.pooling:
        rows += ", in each imputed set"
    intervals = "Intervals: delta method, with the other predictors taken as fixed"
    if isinstance(fit.study_design, SurveySource):
        intervals = "Intervals: delta method, allowing for the sampling of the other predictors"
    if fit.is_timed:
        intervals += " and the baseline hazard as estimated"
    if link is not Identity:
        intervals += f"; each {mean_measure(fit)} on the {link.name} scale"
    return [rows, intervals + ("; ratios on the log scale" if is_ratio else "")]
