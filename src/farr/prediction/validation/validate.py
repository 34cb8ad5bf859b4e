"""`validate`: discrimination and calibration in new rows, or corrected for optimism."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_level, listing
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.formula.binding import PerRow
from farr.inference.wald import critical_value
from farr.models.fit import Fit
from farr.prediction.sampling_units import cluster_notes, read_count
from farr.prediction.validation import calibration
from farr.prediction.validation.cohort import Cohort, cohort_of
from farr.prediction.validation.measures import (
    GUIDES,
    MEASURES,
    METHODS,
    HasMeasures,
    certainty_notes,
    measure,
)
from farr.prediction.validation.optimism import corrected, draw_and_judge
from farr.prediction.validation.predictions import PredictedOutcomes, Predicts
from farr.prediction.validation.recorded_steps import require_fixed_outcome

MAX_DRAWS = 10_000
FEW_EVENTS = 100  # in new data, with or without the event (Vergouwe and others, 2005)
_HEADINGS = {"apparent": "Apparent", "optimism": "Optimism", "estimate": "Corrected"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Optimism:
    """How the bootstrap corrected the figures."""

    draws: int  # that gave a model
    failed: int
    seed: int
    units: int  # how many rows or clusters each one drew
    groups: pl.DataFrame  # the calibration groups, corrected


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(HasMeasures, Printable):
    """Measures of prediction with their intervals, and the calibration curve."""

    cohort: Cohort
    table: pl.DataFrame
    level: float
    optimism: Optimism | None  # None if the rows are new to the model
    facts: Sequence[str]
    notes: tuple[str, ...]

    @property
    def fit(self) -> Fit | None:
        return self.cohort.fit

    @property
    def vocabulary(self) -> Vocabulary:
        return self.cohort.vocabulary

    @property
    def estimates(self) -> Mapping[str, float]:
        return dict(self.table.select("measure", "estimate").rows())

    @cached_property
    def groups(self) -> pl.DataFrame:
        """The mean prediction and the observed outcome in up to ten groups of equal size."""
        if self.optimism:
            return self.optimism.groups
        rows, sampling = self.cohort.rows, self.cohort.sampling
        return calibration.calibration_groups(
            rows, calibration.group_edges(rows), sampling, self.level
        )

    @cached_property
    def curve(self) -> pl.DataFrame:
        """Observed against predicted: a smooth curve in new rows, or else through the `groups`."""
        if self.optimism:
            return self.groups.drop("rows")
        return calibration.smooth_curve(self.cohort.rows, self.cohort.sampling, self.level)

    def tidy(self) -> pl.DataFrame:
        return self.table.clone()

    def summary(self) -> Page:
        (low, high), cohort = numbers.bound_headings(self.level), self.cohort
        headings = dict(_HEADINGS) if self.optimism else {"estimate": "Estimate"}
        headings |= {"conf_low": low, "conf_high": high}
        columns = [("", [MEASURES[name].label for name in self.table["measure"]])]
        for name, heading in headings.items():
            # An apparent intercept of 0 is so only to within rounding.
            values = (0.0 if abs(v) < 1e-9 and self.optimism else v for v in self.table[name])
            columns.append((heading, [numbers.significant(value, 4) for value in values]))
        kind = "Bootstrap validation" if self.optimism else "Validation"
        where = " in new data" if self.fit and not self.optimism else ""
        title = f"{kind} of the predictions of {cohort.quantity.outcome}{cohort.by_horizon}{where}"
        table = TextTable(columns, gap=2)
        return Page.of([Lines([title]), table, Lines(self.facts), note_lines(self.notes)])


def validate(
    fit: Fit | str,
    new: Data = None,
    *,
    horizon: float | None = None,
    draws: int = 200,
    seed: int = 1,
    level: float = 0.95,
    event: object = None,
    censored: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
    cluster: PerRow = None,
) -> Validation:
    """How well a model predicts for `new` people or, without them, after correcting for optimism.

    A risk gets `.auc`, `.brier`, `.calibration_slope`, `.calibration_intercept` and
    `.observed_expected`. A risk by a `horizon`, from `cox` or `fine_gray`, gets `.concordance` in
    place of the intercept, and allows for censoring. A mean gets `.rmse`, `.r_squared`, the slope
    and the intercept. `.tidy()` has the intervals, and `.curve` and `.groups` the calibration.

    Without `new` it is Harrell's bootstrap, with the draws of R's `set.seed(seed)` and
    `rms::validate`. Each draw learns knots and cut points anew, in `derive` and `keep` too.

    In place of a fit, give a formula such as "died ~ risk" and the data, to judge predictions that
    are already made. The options from `event` on are for that.

    >>> cohort = farr.example("cohort")
    >>> fit = farr.glm("diabetes ~ age + bmi", cohort.head(1000))
    >>> round(farr.validate(fit, cohort.tail(1000)).auc, 2)
    0.65

    :section: Diagnosis, prediction and agreement (20)
    :title: Validation of a prediction model
    :purpose: How well a model or a published score predicts for new people.
    :command: farr validate "died ~ treatment + age + smoking" example:cohort --family binomial
        --draws 50
    :models: lm, glm, cox, fine_gray
    :without: event, censored, weights, subset, cluster
    :param horizon: For times to an event: the time by which the risk is predicted.
    :param new: Data that the model was not fitted to. Without it, the bootstrap corrects the
        figures of the model's own rows.
    """
    check_level(level)
    of_rows = {"event": event, "censored": censored, "weights": weights, "subset": subset}
    draws = read_count("draws", draws, MAX_DRAWS)
    cohort = cohort_of("validate", fit, new, horizon, **of_rows, cluster=cluster)
    rows, critical = cohort.rows, critical_value(level, np.inf)
    if rows.predicts is not Predicts.MEAN and not 0 < rows.observed_mean < 1:
        raise FarrError(
            f"{'Nobody' if not rows.outcome.any() else 'Everybody'} in these {len(rows)} rows has "
            f"the event{cohort.by_horizon}, so the "
            "predictions cannot be judged. Check the outcome."
        )
    if cohort.is_development:
        table, optimism, method, notes = _by_bootstrap(cohort, draws, seed, critical)
    else:
        table, optimism, notes = _in_new_rows(cohort, critical), None, list(_size_notes(cohort))
        units = f"allowing for clusters of {cohort.cluster}" if cohort.cluster else ""
        method = [f"Intervals: {units}"] if units else []
    if unknown := [MEASURES[name].phrase for name, value, *_ in table.rows() if math.isnan(value)]:
        text = "the rows are too few, or the predictions are all equal or separate the outcomes"
        if rows.follow_up and rows.follow_up.competed.any() and (rows.weights != 1).any():
            text = "Fine and Gray's model, which would give it, takes no weights"
        notes.append(Note(f"There is no {listing(unknown, last='or')}: {text}."))
    return Validation(
        cohort=cohort,
        table=table,
        level=level,
        optimism=optimism,
        facts=[*cohort.lines(), *method, GUIDES[rows.predicts]],
        notes=announce([*cohort.notes, *certainty_notes(rows), *notes]),
    )


def _in_new_rows(cohort: Cohort, critical: float) -> pl.DataFrame:
    table = []
    for name in METHODS[cohort.rows.predicts]:
        (estimate, error), info = measure(name, cohort.rows, cohort.sampling), MEASURES[name]
        error = error if cohort.people > 1 else math.nan
        margins = critical * error * np.array([-1, 1])
        ends = estimate + margins
        if info.log_from is not None and (distance := estimate - info.log_from):
            ends = info.log_from + distance * np.exp(margins / distance)
        table.append((name, estimate, error, *np.clip(ends, *info.bounds).tolist()))
    names = ["measure", "estimate", "std_error", "conf_low", "conf_high"]
    return pl.DataFrame(table, names, orient="row")


def _size_notes(cohort: Cohort) -> Iterator[Note]:
    if (events := cohort.events) is not None and min(events, cohort.people - events) < FEW_EVENTS:
        yield Note(
            f"With {events:.10g} of {cohort.people:.10g} having the event, these figures are "
            f"imprecise. A validation usually needs {FEW_EVENTS} with it, and as many without.",
            warns=False,
        )
    if cohort.cluster and cohort.sampling.units is not None:
        yield from cluster_notes(int(np.count_nonzero(np.bincount(cohort.sampling.units))))


def _figures(edges: Floats, rows: PredictedOutcomes) -> Floats:
    """The measures, and then the errors of calibration in the groups."""
    measures = [measure(name, rows).estimate for name in METHODS[rows.predicts]]
    return np.append(measures, calibration.group_errors(rows, edges))


def _by_bootstrap(
    cohort: Cohort, draws: int, seed: int, critical: float
) -> tuple[pl.DataFrame, Optimism, list[str], list[Note]]:
    fit, rows, names = cohort.fit, cohort.rows, list(METHODS[cohort.rows.predicts])
    assert fit is not None
    require_fixed_outcome(fit, "draw")
    if cohort.people > len(rows) and not cohort.cluster:
        raise FarrError(
            "Each row stands for several people, but the bootstrap must draw people. Give each "
            "their own row, or judge the model on new data."
        )
    edges = calibration.group_edges(rows)
    apparent = _figures(edges, rows)
    found = draw_and_judge(cohort, partial(_figures, edges), draws, seed)
    sides = zip(apparent, np.transpose(found.training), np.transpose(found.test), strict=True)
    figures = np.array([corrected(*side, critical) for side in sides])
    (estimate, low, high, training, test), of_groups = (
        figures[: len(names)].T,
        figures[len(names) :],
    )
    bounds = np.transpose([MEASURES[name].bounds for name in names])
    table = {
        "measure": names,
        "estimate": estimate,
        "conf_low": low.clip(*bounds),
        "conf_high": high.clip(*bounds),
        "apparent": apparent[: len(names)],
        "optimism": training - test,
    }
    groups = calibration.calibration_groups(rows, edges, cohort.sampling, 0.95)
    observed = groups["predicted"].to_numpy() + of_groups[:, :3].T
    observed = observed if rows.predicts is Predicts.MEAN else observed.clip(0, 1)
    columns = dict(zip(calibration.CURVE_COLUMNS[1:], observed, strict=True))
    optimism = Optimism(
        draws=len(found.test),
        failed=found.failures.total(),
        seed=seed,
        units=found.units.size,
        groups=groups.with_columns(**columns).fill_nan(None),
    )
    method = (
        f"Optimism: from {optimism.draws} of {draws} draws, each of {found.units.size} "
        f"{found.units.noun} with replacement (seed {seed})"
    )
    notes = [*found.notes(), *(cluster_notes(found.units.size) if cohort.cluster else ())]
    return pl.DataFrame(table), optimism, [method], notes
