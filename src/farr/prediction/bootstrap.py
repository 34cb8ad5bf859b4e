"""The bootstrap: refitting a model to rows, or whole clusters, drawn with replacement."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat, tee
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_level, count, listing, quietly
from farr.core.messages import Message, Method
from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.data.sampling import Random
from farr.display.progress import steps
from farr.effects.covariate_patterns import require_fit
from farr.effects.estimates import Estimates, model_facts, scale_of
from farr.inference.measures import ESTIMATE
from farr.models.fit import Fit
from farr.models.refit import group_columns
from farr.prediction.resamples import quick_refits
from farr.prediction.sampling_units import (
    SamplingUnits,
    cause_of,
    cluster_notes,
    read_count,
    separation_notes,
    units_of,
)
from farr.prediction.stateful_transforms import learns
from farr.stats.quantiles import quantiles

Statistic = Callable[[Fit], float | Mapping[str, float]]

MAX_DRAWS = 100_000
FEW_IN_TAIL = 5  # draws beyond each end of an interval; with fewer, it varies much with the seed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bootstrap(Estimates):
    """Percentile intervals. `replicates` has a row for each draw, nan where it gave no value."""

    replicates: pl.DataFrame
    failed: int
    lost_level: int
    separated: int

    @property
    def p_value(self) -> float:
        raise FarrError(
            "The bootstrap gives intervals, not p-values. Use .conf_int or ", Method("tidy"), "."
        )


@dataclass
class Draws:
    values: Floats
    gave_values: Array
    failures: Counter[str] = field(default_factory=Counter)
    lost_level: int = 0
    separated: int = 0


def bootstrap(
    fit: Fit,
    statistic: Statistic | None = None,
    *,
    draws: int = 1000,
    seed: int = 1,
    level: float = 0.95,
) -> Bootstrap:
    """Standard errors and percentile intervals for the coefficients, or for `statistic(fit)`.

    A statistic gives a number, or a mapping of names to numbers. After R's `set.seed(seed)`, each
    draw is `sample(n, replace = TRUE)` of the n rows used or, if the fit has clusters, of
    `unique(cluster)`; the figures are then `sd` and `quantile`. A mixed model's clusters are its
    largest groups, and one that is drawn twice counts as two. Draws that fail or lose a level
    are left out. Infinite values, as from separation, count in the interval but not in the
    standard error. The notes give the number of each.

    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> round(farr.bootstrap(fit, lambda f: f.coef["Age"], draws=200).std_error, 2)
    0.28

    :section: Check a model (8)
    :purpose: Percentile intervals for the coefficients.
    :command: farr bootstrap "died ~ treatment + age + smoking" example:cohort --family binomial
        --draws 100
    """
    require_fit(fit, "bootstrap")
    check_level(level)
    draws, rng = read_count("draws", draws, MAX_DRAWS), Random(seed)
    if statistic is not None and not callable(statistic):
        raise FarrError('statistic must be a function of a fit, such as lambda f: f.coef["age"].')
    if statistic is None and not len(fit.coef):
        raise FarrError("The model has no coefficients to bootstrap. Add a term.")
    estimates = _named(statistic(fit) if statistic else fit.coef)
    units, tail = units_of(fit), (1 - level) / 2
    drawn = _draw(fit, statistic, list(estimates), units, draws, rng)
    if drawn.gave_values.sum() < 2:
        causes = Message.joining(" ", (note.text for note in _failure_notes(drawn)))
        raise FarrError("Too few draws are left for an interval. ", causes)
    errors, low, high = np.transpose([_spread(column, tail) for column in drawn.values.T])
    figures = {"std_error": errors, "conf_low": low, "conf_high": high}
    notes = [*_failure_notes(drawn), *_value_notes(drawn, estimates), *_design_notes(fit, units)]
    if drawn.gave_values.sum() * tail < FEW_IN_TAIL - 1e-9:
        notes.append(Note("So few draws leave the interval's ends rough. Raise draws.", False))
    if not statistic and (learned := list(filter(learns, fit.design.variables))):
        text = (
            f"Each draw learns {listing(learned)} anew, so those coefficients change their meaning "
            "a little from draw to draw. A contrast or prediction, as the statistic, does not."
        )
        notes.append(Note(text, warns=False))
    return Bootstrap(
        fit=fit,
        title=f"Bootstrap of {'a statistic' if statistic else 'the coefficients'}",
        table=pl.DataFrame(
            {"term": list(estimates), "estimate": list(estimates.values())} | figures
        ),
        effect_measure=fit.info.measure if fit.is_ratio and not statistic else ESTIMATE,
        is_log=fit.is_ratio and not statistic,
        level=level,
        facts=[
            *model_facts(fit),
            f"Intervals: percentiles of {drawn.gave_values.sum()} of {draws} draws, each of "
            f"{units.size} {units.noun} with replacement (seed {seed})",
        ],
        notes=announce(notes),
        replicates=pl.DataFrame(dict(zip(estimates, drawn.values.T, strict=True))),
        failed=drawn.failures.total(),
        lost_level=drawn.lost_level,
        separated=drawn.separated,
    )


def _named(value: object) -> dict[str, float]:
    named: Mapping[Any, Any] = value if isinstance(value, Mapping) else {"statistic": value}
    if not named or not all(isinstance(item, Real | np.bool_) for item in named.values()):
        raise FarrError(
            "The statistic must give one number, or a mapping of names to numbers, but it gave "
            f"this {type(value).__name__}. From a result, take a figure such as .estimate."
        )
    return {str(name): float(item) for name, item in named.items()}


def resamples_of(
    positions: Array, units: SamplingUnits, draws: int, rng: Random
) -> Iterator[tuple[Array, Array]]:
    """Positions in the data, and which pick each came from: a cluster drawn twice is two."""
    by_unit = positions[units.used][units.codes.argsort(kind="stable")]
    sizes = np.bincount(units.codes)
    ends = sizes.cumsum()
    each, at_once = np.arange(units.size), max(1, tuning.resampled_values // units.size)
    for done in range(0, draws, at_once):
        several = rng.sample(range(units.size), min(at_once, draws - done) * units.size, True)
        for picked in several.reshape(-1, units.size):
            if units.size == len(by_unit):
                yield by_unit.take(picked), each
                continue
            picks = each.repeat(sizes[picked])
            shifts = ends[picked] - sizes[picked].cumsum()
            yield by_unit[np.arange(len(picks)) + shifts[picks]], picks


def _draw(
    fit: Fit,
    statistic: Statistic | None,
    names: Sequence[str],
    units: SamplingUnits,
    draws: int,
    rng: Random,
) -> Draws:
    drawn = Draws(np.full((draws, len(names)), np.nan), np.zeros(draws, bool))
    resamples, ahead = tee(resamples_of(fit.row_index, units, draws, rng))
    renamed = group_columns(fit.model)
    quick = repeat(None) if statistic else quick_refits(fit, (rows for rows, _ in ahead))
    has_own_clusters = fit.recipe.cluster and not (fit.study_design and fit.study_design.cluster)
    for draw in steps(draws, "Bootstrap"):
        positions, picks = next(resamples)
        if (coefficients := next(quick)) is not None:
            drawn.values[draw], drawn.gave_values[draw] = coefficients, True
            continue
        changes: dict[str, Any] = {"cluster": picks} if has_own_clusters else {}
        if not statistic:  # only that can have a use for robust errors
            changes |= fit.for_estimates_only
        data = replace(fit.data, rows=positions, draws=picks, renamed=renamed)
        try:
            again = fit.refit(resample=data, **changes)
            # A lost level may be the reference, and then the same names mean other comparisons.
            alike = again.design.sizes == fit.design.sizes and len(again.coef) == len(fit.coef)
            if not alike or len(again.aliased) > len(fit.aliased):
                drawn.lost_level += 1
                continue
            with quietly():
                value = statistic(again) if statistic else None
        except (FarrError, ArithmeticError) as error:
            drawn.failures[cause_of(error)] += 1
            continue
        if statistic:
            named = _named(value)
            drawn.values[draw] = [named.get(name, np.nan) for name in names]
        else:  # by place, since the names of learned intervals vary
            drawn.values[draw] = np.asarray(again.coef)
        drawn.gave_values[draw] = True
        drawn.separated += again.equation.infinite is not None
    return drawn


def _spread(values: Floats, tail: float) -> list[float]:
    known, finite = values[~np.isnan(values)], values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        error = float(finite.std(ddof=1)) if len(finite) > 1 else np.nan
    # Draws that are all infinite show separation, not certainty.
    has_spread = len(known) > 1 and np.isfinite(known).any()
    return [error, *(quantiles(known, [tail, 1 - tail]) if has_spread else [np.nan] * 2)]


def _failure_notes(drawn: Draws) -> Iterator[Note]:
    total = len(drawn.values)
    if drawn.failures:
        yield Note(
            Message(
                f"{drawn.failures.total()} of {total} draws failed and were left out, which can "
                "make intervals too narrow. The commonest cause: ",
                drawn.failures.most_common(1)[0][0],
            )
        )
    if drawn.lost_level:
        yield Note(
            f"{drawn.lost_level} of {total} draws lacked a level, or a combination of values, that "
            "a coefficient needs, and were left out. Merge rare levels, or use fewer terms."
        )


def _value_notes(drawn: Draws, estimates: Mapping[str, float]) -> Iterator[Note]:
    yield from separation_notes(drawn.separated)
    values = drawn.values[drawn.gave_values]
    for marked, text in (
        (np.isinf(values), "Infinite values count in the intervals but not the standard errors"),
        (np.isnan(values), "Draws that gave no value were left out"),
    ):
        where = [
            f"{count(number, 'draw')} for {name}"
            for (name, estimate), number in zip(estimates.items(), marked.sum(axis=0), strict=True)
            if number and not np.isnan(estimate)
        ]
        if where:
            yield Note(f"{text}: {listing(where)}.")


def _design_notes(fit: Fit, units: SamplingUnits) -> Iterator[Note]:
    if units.cluster:
        yield from cluster_notes(units.size)
    has_counts = scale_of(fit)[1] == (0, 1) and fit.rows.weight != fit.rows.used
    if has_counts and not units.cluster:
        yield Note(
            "Whole rows were drawn, each with its weight or counts. If a row stands for several "
            "independent people, give each their own row."
        )
