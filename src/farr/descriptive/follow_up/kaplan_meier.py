"""Kaplan-Meier curves, with R's intervals and medians."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, check_level, warn
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.data.study_design import ANY_DESIGN, DesignKind
from farr.descriptive.follow_up.curve_variance import (
    curve_variance,
    product_limit,
    reweighted,
    robust_variance,
)
from farr.descriptive.follow_up.curves import GROUPS_SHOWN, Curves
from farr.descriptive.follow_up.restricted_mean import RestrictedMeans, areas, read_horizon
from farr.designs.survey import SurveySource
from farr.display import numbers
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, note_lines
from farr.formula.binding import PerRow
from farr.hypothesis.design_based import require_df
from farr.hypothesis.inputs.follow_up import follow_up
from farr.models.frames.people import events_recur
from farr.models.frames.status import curve_caution
from farr.models.frames.timeline import TIED, Timeline
from farr.models.frames.weights import WeightType, weight_type

Scale = Literal["log", "log-log", "plain"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KaplanMeier(Curves):
    """A survival curve for each group. It prints each group's size, events and median."""

    # With either of these, one minus the curve is not a risk.
    has_competing_causes: bool
    has_recurrent_events: bool
    error: Floats  # of its log
    scale: Scale
    has_sampling_weights: bool  # weights that are not counts

    @cached_property
    def bands(self) -> dict[str, Floats]:
        estimate, margin = self.survival, self.critical * self.error
        with np.errstate(all="ignore"):
            if self.scale == "log":
                low, high = estimate * np.exp(-margin), estimate * np.exp(margin)
            elif self.scale == "plain":
                low, high = estimate * (1 - margin), estimate * (1 + margin)
            else:
                power = np.exp(-margin / np.log(estimate))
                low, high = estimate**power, estimate ** (1 / power)
        bounds = {"conf_low": low.clip(0, 1), "conf_high": high.clip(0, 1)}
        return {"estimate": estimate, "std_error": estimate * self.error, **bounds}

    @property
    def caution(self) -> str:
        """Why a curve is not the share of people who are free of the event; empty if it is."""
        return curve_caution(self.has_competing_causes, self.has_recurrent_events)

    def quantile(self, share: float) -> pl.DataFrame:
        """The time by which this share of each group has had the event; null if never reached."""
        if not isinstance(share, float | int) or not 0 < share < 1:
            raise FarrError(f"The share must lie between 0 and 1, not {share!r}.")
        if self.caution:
            warn(self.caution)
        return self._quantile(share)

    def _quantile(self, share: float) -> pl.DataFrame:
        figures = self._totals()
        for name in ("estimate", "conf_low", "conf_high"):
            curves = (
                (self.line.time[time_points], self.bands[name][time_points])
                for time_points in self.groups
            )
            figures[name] = np.array([_crossing(*curve, 1 - share) for curve in curves])
        return self._table(self._first_time_points, figures)

    def overview(self) -> pl.DataFrame:
        return self.median()

    def median(self) -> pl.DataFrame:
        """Each group's median time, with its interval: R's `quantile(fit, 0.5)`."""
        return self.quantile(0.5)

    def follow_up(self) -> pl.DataFrame:
        """Each group's events, total time at risk, and median follow-up by reverse Kaplan-Meier.

        The median is null for rows with start and stop times, and where causes compete.

        >>> curves = farr.kaplan_meier("Surv(years, died) ~ 1", "example:cohort")
        >>> curves.follow_up().columns
        ['events', 'person_time', 'median']
        """
        line, table, totals, medians = self.line, self.risk_table, [], []
        for time_points in self.groups:
            if line.has_start_times:
                same = line.stratum == line.stratum[time_points[0]]
                observed = np.flatnonzero(same & line.is_observed(table))
                totals.append(
                    table.at_risk[observed] @ (line.time[observed] - line.time[observed - 1])
                )
            else:
                totals.append(table.leaving[time_points] @ line.time[time_points])
            censored = table.leaving[time_points] - table.events[time_points]
            followed = np.cumprod(1 - censored / table.at_risk[time_points], dtype=np.float64)
            is_known = not (line.has_start_times or self.has_competing_causes)
            medians.append(_crossing(line.time[time_points], followed, 0.5) if is_known else np.nan)
        figures = {"events": self._totals()["events"], "person_time": np.array(totals)}
        return self._table(self._first_time_points, figures | {"median": np.array(medians)})

    def restricted_mean(self, horizon: float) -> RestrictedMeans:
        """Each group's mean time free of the event up to `horizon`: R's `summary(fit, rmean)`.

        Its `.difference()` and `.ratio()` compare each group with the first.

        >>> curves = farr.kaplan_meier("Surv(years, died) ~ treatment", "example:cohort")
        >>> curves.restricted_mean(5)
        Restricted mean survival from 0 to 5: Surv(years, died) ~ treatment
        treatment   mean   2.5%  97.5%
        control    4.416  4.339  4.492
        drug       4.270  4.177  4.363
        ...
        """
        if self.caution:
            raise FarrError(f"There is no restricted mean. {self.caution}")
        if self.is_weighted or self.clustered or self.has_sampling_weights:
            raise FarrError(
                "The errors of a restricted mean cannot allow for a study design or sampling "
                "weights. Compare survival at set times instead."
            )
        line, groups, start = self.line, self.groups, float(self.entries[0])
        end = read_horizon(horizon, line, groups, self.entries)
        span = f"from {numbers.label(start)} to {numbers.label(end)}"
        return RestrictedMeans(
            title=f"Restricted mean survival {span}: {self.formula}",
            time=self.time,
            status=line.status,
            labels=line.labels(self._first_time_points),
            figures=areas(line, self.risk_table, groups, start, end, self.level),
            start=start,
            horizon=end,
            level=self.level,
            vocabulary=self.vocabulary,
            facts=[*self.facts[:-1], "Intervals: Wald's, with Greenwood's errors; ratios by logs"],
            notes=self.notes,
        )

    def summary(self) -> Page:
        shown = self.totals() if self.caution else self.median()
        headings = ["rows" if self.line.has_start_times else "n", "events"]
        if not self.caution:
            headings += ["median", *numbers.bound_headings(self.level)]
        table, labels = frame_table(shown, limit=GROUPS_SHOWN), len(self.line.strata)
        named = zip(headings, (cells for _, cells in table.columns[labels:]), strict=True)
        table = replace(table, columns=[*table.columns[:labels], *named])
        unreached = ["NA: follow-up ended before that."] if any(shown.null_count().row(0)) else []
        title = Lines([f"Kaplan-Meier estimate: {self.formula}"])
        return Page.of([title, table, Lines([*unreached, *self.facts]), note_lines(self.notes)])


def _crossing(times: Floats, curve: Floats, height: float) -> float:
    """Where the curve first falls to a height, or the middle of a stretch that lies on it."""
    reached, passed = curve <= height + TIED, curve < height - TIED
    if not reached.any():
        return np.nan
    return float(times[reached.argmax()] + times[passed.argmax() if passed.any() else -1]) / 2


def kaplan_meier(
    formula: str,
    data: Data,
    *,
    event: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
    level: float = 0.95,
    conf_type: Scale = "log",
) -> KaplanMeier:
    """Estimate survival in each group. Agrees with R's `survival::survfit`.

    The formula is "Surv(time, status) ~ group", or "~ 1" for everyone; the outcome is as in `cox`.
    Whole weights count people. Others are sampling weights, and give robust errors as in R.
    Under a study design, curves and errors follow it, and the counts are of the sample.

    >>> curves = farr.kaplan_meier("Surv(years, died) ~ treatment", "example:cohort")
    >>> curves.at(5).columns[:4]
    ['treatment', 'time', 'n_risk', 'events_so_far']

    :section: Describe (5)
    :title: Kaplan-Meier curves
    :sides: Surv ~ Groups
    :command: farr kaplan-meier "Surv(years, died) ~ treatment" example:cohort --times 1,5
    :param weights: Counts of people, or sampling weights.
    :param conf_type: The scale on which intervals are made.
    """
    check_level(level)
    check_choice("conf_type", conf_type, ("log", "log-log", "plain"))
    given = follow_up(formula, data, event, ANY_DESIGN, weights=weights, subset=subset)
    rows, line = given.on_curves()
    risk_table, notes = line.risk_table(rows), given.notes(rows)
    survival, variance, _ = fitted = product_limit(line, risk_table)
    survey = given.design if isinstance(given.design, SurveySource) else None
    clustered, method = None, "Greenwood's"
    with np.errstate(all="ignore"):
        if survey or rows.recipe.cluster:
            clustered = curve_variance(survey, rows, line, fitted)
            require_df(clustered.df)
            variance, method = (
                clustered.variance() / survival**2,
                "design-based" if survey else "clustered",
            )
        elif weight_type(rows) is WeightType.FRACTIONAL:
            variance, method = robust_variance(rows, line, fitted), "robust"
    if rows.recipe.has_design_weights:
        risk_table = line.risk_table(
            reweighted(rows, lambda frame: np.sign(np.asarray(frame.weights)))
        )
        notes.append(
            Note("The curves are weighted; counts are of people in the sample.", warns=False)
        )
    if given.design and given.design.kind is DesignKind.PROPENSITY:
        notes.append(Note("The robust errors take the weights as known.", warns=False))
    later = line.accumulate(risk_table.leaving.copy(), backwards=True) - risk_table.leaving
    if ((survival == 0) & (later > 1e-9 * risk_table.leaving.max())).any():
        text = (
            "Everyone at risk had the event before others entered, so a curve falls to 0 and stays "
            "there. Start from a later time, when more are at risk."
        )
        notes.append(Note(text))
    recurs = events_recur(rows, line)
    if caution := curve_caution(given.status.has_competing_causes, recurs):
        notes.append(Note(caution, warns=False))
    if line.has_start_times and _has_gap(line, line.is_observed(risk_table), survival):
        text = "For a time nobody was at risk, and a curve goes on as if no event occurred then."
        notes.append(Note(text))
    return KaplanMeier(
        formula=given.formula,
        vocabulary=given.vocabulary,
        has_competing_causes=given.status.has_competing_causes,
        has_recurrent_events=recurs,
        line=line,
        risk_table=risk_table,
        survival=survival,
        error=np.where(survival > 0, np.sqrt(np.maximum(variance, 0)), np.nan),
        level=level,
        scale=conf_type,
        facts=[
            *given.facts(rows, risk_table.events.sum()),
            f"Intervals: {method} errors, on the {conf_type} scale",
        ],
        notes=announce(notes),
        has_sampling_weights=weight_type(rows) is WeightType.FRACTIONAL,
        is_weighted=rows.recipe.has_design_weights,
        clustered=clustered,
    )


def _has_gap(line: Timeline, observed: Array, survival: Floats) -> bool:
    """Whether some curve passes through a time with nobody at risk."""
    before, after = (line.accumulate(observed * 1.0, backwards) for backwards in (False, True))
    return bool((~observed & (before > 0) & (after > 0) & (survival > 0)).any())
