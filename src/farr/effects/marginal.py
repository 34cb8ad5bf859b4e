"""Standardisation: what the model predicts for the whole sample at each value of one predictor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, check_level, listing, quietly
from farr.core.messages import Message, Option
from farr.data.columns import Array, Floats
from farr.designs.survey import SurveySource
from farr.designs.survey_means import survey_means
from farr.display.frames import frame_table
from farr.display.page import Part
from farr.effects.covariate_patterns import Patterns, as_text, require_fit, require_room, value_list
from farr.effects.estimates import (
    SEPARATION_ADVICE,
    Estimates,
    Sides,
    comparison,
    facts_of,
    labelled_table,
    mean_measure,
    response_figures,
    scale_of,
)
from farr.effects.survival.standardised_risks import (
    curve_times,
    require_risks,
    risk_curves,
    with_strata,
)
from farr.engine.products import Block, Layout
from farr.formula.frame import Frame, counted, weighted
from farr.inference.inference import DegreesOfFreedom, Inference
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
from farr.models.base.category_model import NEGLIGIBLE, CategoryModel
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
# What can be wrong at a value of the predictor. Each is a column of the arrays named `flags`.
NOT_ESTIMABLE, SEPARATED, OUT_OF_RANGE = range(3)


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
    sets = [_standardised(next(fits), column, chosen, at)]
    with quietly():
        sets += [_standardised(one, column, chosen, at) for one in fits]
    notes = list(_flag_notes(column, names, np.sum([one.flags for one in sets], axis=0)))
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
        mean, root, inference = _over_sets(fit, sets)
        linear = link.of(flat(mean))
        link_root = flat(root) / link(linear).slope[:, None]
        figures, impossible = response_figures(
            replace(fit, inference=inference), linear, link_root, level
        )
        if is_ratio:
            logs = [s._replace(mean=np.log(s.mean), root=s.root / s.mean[..., None]) for s in sets]
            mean, root, inference = _over_sets(fit, logs)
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


class _SetMeans(NamedTuple):
    mean: Floats  # outcomes by values
    root: Floats  # of their covariance
    df: DegreesOfFreedom
    flags: Floats


def _standardised(fit: Fit, column: str, values: list[Any], times: Floats | None) -> _SetMeans:
    if times is not None:
        risks, root = risk_curves(with_strata(fit), column, values).at(times)
        return _SetMeans(risks, root, fit.inference.df, np.zeros((len(values), 3)))
    standardise = _by_category if fit.info.categories else _standardise
    mean, gradient, flags = standardise(Patterns(fit), column, values)
    mean = mean.reshape(-1, len(values))
    gradient, of_variances = np.split(gradient.reshape(*mean.shape, -1), [len(fit.coef)], axis=2)
    root = gradient @ fit.coefficients.root
    if isinstance(fit.model, MixedModel):
        root = fit.model.joint_roots(root, of_variances)
    if isinstance(design := fit.study_design, SurveySource):
        sampled = _sampling_root(fit, design, column, values).reshape(*mean.shape, -1)
        root = np.concatenate([root, sampled], axis=2)
    mean[:, flags[:, NOT_ESTIMABLE] > 0] = np.nan
    root[:, flags[:, [NOT_ESTIMABLE, SEPARATED]].any(axis=1)] = np.nan
    return _SetMeans(mean, root, fit.inference.df, flags)


def _sampling_root(fit: Fit, design: SurveySource, column: str, values: list[Any]) -> Floats:
    """A root of the covariance that comes from sampling the other predictors: that of the
    survey's mean of the rows' predictions (Graubard and Korn, 1999)."""
    settings, model = [Patterns(fit).setting(column, value) for value in values], fit.model

    def predicted(block: Block) -> Floats:
        if isinstance(model, CategoryModel):
            return model.likelihood.probabilities(model.linear_predictors(block))
        return fit.mean.population_mean(block.frame, fit.equation.linear(block))[0][None]

    def read(frame: Frame) -> tuple[Array, Floats]:
        each = np.stack([predicted(model.block(setting(frame))) for setting in settings], axis=1)
        return np.zeros(len(frame), np.intp), np.nan_to_num(each.reshape(-1, len(frame)))

    size = len(values) * (len(fit.info.categories) or 1)
    sizes, axes = np.linalg.eigh(survey_means(design, fit.blocks, read, 1, size).covariance)
    return np.asarray(axes * np.sqrt(sizes.clip(0)))


def _over_sets(fit: Fit, sets: Sequence[_SetMeans]) -> tuple[Floats, Floats, Inference]:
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


def _standardise(
    patterns: Patterns, column: str, values: list[Any]
) -> tuple[Floats, Floats, Floats]:
    """For each value: the mean prediction, its gradient in the coefficients and then in any
    random effects' covariances, and its flags."""
    fit = patterns.fit
    is_parallel = (
        fit.mean.link is Identity
        and fit.mean.mean_range[0] == -np.inf
        and not (fit.aliased or fit.recipe.offsets or patterns.interacting([column]))
    )
    if not is_parallel:
        return _average_rows(patterns, column, values)
    # Every row then moves by the same amount, so many levels cost no more than one.
    mean, gradient, flags = _average_rows(patterns, column, values[:1])
    steps, _ = patterns.differences({column: values})
    return mean + steps @ fit.equation.values, gradient + steps, flags.repeat(len(steps), 0)


def _average_rows(
    patterns: Patterns, column: str, values: list[Any]
) -> tuple[Floats, Floats, Floats]:
    fit, settings = patterns.fit, [patterns.setting(column, value) for value in values]
    layout = Layout(fit.design, patterns.table.height)

    def summarise(frame: Frame) -> tuple[float, Floats, Floats, Floats]:
        frame = counted(frame)
        weights = np.ones(len(frame)) if frame.weights is None else frame.weights
        as_fitted = fit.model.linear_predictor(frame) if fit.equation.infinite else None
        sums, gradients, flags = [], [], []
        for setting in settings:
            block = Block(layout, setting(frame))
            linear = fit.equation.linear(block)
            mean, slope = fit.mean.population_mean(block.frame, linear)
            slope = slope if as_fitted is None else np.where(np.isinf(linear), 0, slope)
            sums.append(np.dot(weights, mean))
            gradient = block.transposed_times(weights * slope)
            if isinstance(fit.model, MixedModel):
                of_variances = fit.model.variance_gradient(block.frame, linear, weights)
                gradient = np.append(gradient, of_variances)
            gradients.append(gradient)
            flags.append(_flags(fit, block, linear, mean, as_fitted))
        return weights.sum(), np.array(sums), np.array(gradients), np.array(flags, np.float64)

    weight, sums, gradients, flags = fit.blocks.total(summarise)
    if (infinite := fit.equation.infinite) and np.isnan(
        infinite.limits[patterns.places(column)]
    ).any():
        flags[:, NOT_ESTIMABLE] = 1
    flags[:, NOT_ESTIMABLE] += ~np.isfinite(sums)
    return sums / weight, gradients / weight, flags


def _by_category(
    patterns: Patterns, column: str, values: list[Any]
) -> tuple[Floats, Floats, Floats]:
    """As `_standardise`, for one category after another."""
    fit, settings = patterns.fit, [patterns.setting(column, value) for value in values]
    model, infinite = fit.model, fit.coefficients.infinite
    assert isinstance(model, CategoryModel)
    predictor = fit.equation._replace(null_space=fit.model.basis.null_space)

    def summarise(frame: Frame) -> tuple[Floats, Floats, Floats]:
        frame = counted(frame)
        as_fitted = model.probabilities(frame) < NEGLIGIBLE if infinite else None
        sums, gradients, flags = [], [], []
        for setting in settings:
            block = fit.model.block(setting(frame))
            linear = model.linear_predictors(block)
            probabilities = model.likelihood.probabilities(linear)
            separated = as_fitted is not None and (as_fitted != (probabilities < NEGLIGIBLE)).any()
            probabilities = weighted(probabilities, frame)
            slopes = model.log_gradients(linear) * probabilities[:, None]
            sums.append(probabilities.sum(axis=1))
            gradients.append([[block.transposed_times(slope) for slope in row] for row in slopes])
            flags.append([not predictor.estimable(block).all(), separated, False])
        return np.array(sums), np.array(gradients), np.array(flags, np.float64)

    sums, gradients, flags = fit.blocks.total(summarise)
    by_predictor = model.likelihood.by_predictor(np.eye(len(fit.coef_index)))
    gradient = np.einsum("vkcp,cpq->kvq", gradients, by_predictor, optimize=True)
    if infinite:
        limits = infinite.limits[fit.coef_index.of_columns(patterns.places(column))]
        flags[:, NOT_ESTIMABLE] += np.isnan(limits).all()
        flags[:, SEPARATED] += limits.any()
    return sums.T / fit.rows.weight, gradient / fit.rows.weight, flags


def _flags(
    fit: Fit, block: Block, linear: Floats, mean: Floats, as_fitted: Floats | None
) -> list[bool]:
    """Under separation, `as_fitted` is the linear predictor at each row's observed values."""
    unknown, separated = bool(fit.aliased) and not fit.equation.estimable(block).all(), False
    if as_fitted is not None:
        unknown |= bool((np.isinf(linear) & (linear == -as_fitted)).any())
        separated = bool((np.isinf(linear) & np.isfinite(as_fitted)).any())
    low, high = fit.mean.mean_range
    outside = mean.min(initial=low) < low - 1e-6 or mean.max(initial=high) > high + 1e-6
    return [unknown, separated, bool(outside)]


def _flag_notes(column: str, names: Sequence[str], flags: Floats) -> Iterator[Note]:
    def where(flag: int) -> str:
        return f"{column} = {listing(np.array(names)[flags[:, flag] > 0])}"

    if flags[:, NOT_ESTIMABLE].any():
        yield Note(
            f"There is no estimate for {where(NOT_ESTIMABLE)}: the data cannot show what some rows "
            "would have there."
        )
    if flags[:, SEPARATED].any():
        cause = f"Because of separation, there is no interval for {where(SEPARATED)}. "
        yield Note(Message(cause, SEPARATION_ADVICE))
    if flags[:, OUT_OF_RANGE].any():
        yield Note(
            f"For {where(OUT_OF_RANGE)}, this link predicts an impossible mean for some rows. "
            "Consider another link."
        )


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
