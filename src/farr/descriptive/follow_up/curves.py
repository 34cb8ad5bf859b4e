"""What curves of survival and of cumulative incidence share: groups, times and numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats
from farr.data.vocabulary import Vocabulary
from farr.descriptive.follow_up.curve_variance import CurveVariance
from farr.display.frames import beside, columns_frame, frame_table
from farr.display.page import Lines, Page, Printable, note_lines
from farr.inference.wald import critical_value
from farr.models.frames.timeline import TIED, RiskTable, Timeline, read_times

GROUPS_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curves(Printable):
    is_incidence: ClassVar[bool] = False  # whether the curves rise from 0, or fall from 1
    formula: str
    vocabulary: Vocabulary
    line: Timeline
    risk_table: RiskTable  # under a study design, of the sample's rows, without weights
    survival: Floats  # at each time point
    level: float
    facts: Sequence[str]
    notes: tuple[str, ...]
    is_weighted: bool = False  # by a study design
    clustered: CurveVariance | None = None  # if rows, and so the curves, are not independent

    @property
    def time(self) -> str:
        """The name of the outcome's variable of times."""
        return self.line.clocks[-1]

    @property
    def status(self) -> str:
        return self.line.status.name

    @property
    def event(self) -> str:
        return self.line.status.level

    @property
    def critical(self) -> float:
        return critical_value(self.level, self.clustered.df if self.clustered else np.inf)

    @cached_property
    def bands(self) -> dict[str, Floats]:
        """The estimate, its error and its interval, at each time point."""
        raise NotImplementedError

    @property
    def caution(self) -> str:
        return ""

    @cached_property
    def groups(self) -> list[Array]:
        """For each group that has rows, the time points at which some leave."""
        time_points = np.flatnonzero(self.risk_table.leaving)
        return np.split(time_points, np.flatnonzero(np.diff(self.line.stratum[time_points])) + 1)

    @cached_property
    def _first_time_points(self) -> Array:
        return np.array([time_points[0] for time_points in self.groups], np.intp)

    @cached_property
    def entries(self) -> Floats:
        """When each group's first row enters. Its curve is conditional on surviving until then."""
        if not self.line.has_start_times:
            return np.zeros(len(self.groups))
        observed = np.flatnonzero(self.line.is_observed(self.risk_table))
        firsts = np.unique(self.line.stratum[observed], return_index=True)[1]
        return np.asarray(self.line.time[observed[firsts] - 1])

    @property
    def horizon(self) -> float:
        """A round time that every group was followed to."""
        end = min(float(self.line.time[time_points[-1]]) for time_points in self.groups)
        unit = 10 ** np.floor(np.log10(end)) if end > 0 else 1
        return float(f"{end // unit * unit:.1g}")

    def _table(self, time_points: Array, figures: dict[str, Array]) -> pl.DataFrame:
        return columns_frame(beside(self.line.labels(time_points), figures), nan_to_null=True)

    @cached_property
    def _has_whole_counts(self) -> bool:
        return bool((np.rint(self.risk_table.leaving) == self.risk_table.leaving).all())

    def _counts(self, values: Floats) -> Array:
        whole = self._has_whole_counts and values.max(initial=0) < 2**53
        return values.astype(np.int64) if whole else values

    def tidy(self) -> pl.DataFrame:
        """A row for each time at which someone has the event or is censored."""
        time_points, risk_table = np.flatnonzero(self.risk_table.leaving), self.risk_table
        counts = {
            "n_risk": risk_table.at_risk,
            "n_event": risk_table.events,
            "n_censor": risk_table.leaving - risk_table.events,
        }
        figures = {"time": self.line.time[time_points]}
        figures |= {name: self._counts(values[time_points]) for name, values in counts.items()}
        return self._table(
            time_points, figures | {name: v[time_points] for name, v in self.bands.items()}
        )

    def _time_points_at(self, times: Floats) -> Array:
        """For each group in turn, the last time point by each time."""
        line, ranks = self.line, self.line.times.at_most(times * (1 + TIED))
        firsts = line.keys[self._first_time_points] // line.span * line.span
        return line.time_point_of(np.add.outer(firsts, ranks).ravel())

    def at(self, times: Sequence[float] | float) -> pl.DataFrame:
        """Each group's estimate and number at risk at these times: R's `summary(fit, times)`.

        Where nobody in a group is observed there is no estimate, unless none had survived.

        >>> curves = farr.kaplan_meier("Surv(years, died) ~ sex", "example:cohort")
        >>> curves.at([1, 5])["n_risk"].len()
        4
        """
        line, wanted = self.line, read_times(times)
        last = np.array([time_points[-1] for time_points in self.groups]).repeat(len(wanted))
        time_points, wanted = self._time_points_at(wanted), np.tile(wanted, len(self.groups))
        coming = time_points + (line.time[time_points] < wanted * (1 - TIED))
        if line.has_start_times:  # those who enter first are at risk from that moment
            entries = self.entries.repeat(len(wanted) // len(self.groups))
            coming += np.isclose(wanted, entries, rtol=TIED, atol=0)
        ended = coming > last
        coming = np.minimum(coming, last)
        unobserved = ended | ~line.is_observed(self.risk_table)[coming]
        at_risk = np.where(unobserved, 0, self.risk_table.at_risk[coming])
        events = line.accumulate(self.risk_table.events.copy())[time_points]
        figures = {"time": wanted, "n_risk": self._counts(at_risk)}
        figures["events_so_far"] = self._counts(events)
        unknown = unobserved & (self.survival[time_points] > 0)
        figures |= {
            name: np.where(unknown, np.nan, v[time_points]) for name, v in self.bands.items()
        }
        return self._table(time_points, figures)

    def totals(self) -> pl.DataFrame:
        """Each group's `n` and events. With start and stop times, `n` counts rows, not people."""
        return self._table(self._first_time_points, self._totals())

    def _totals(self) -> dict[str, Array]:
        return {
            name: self._counts(np.array([values[time_points].sum() for time_points in self.groups]))
            for name, values in (("n", self.risk_table.leaving), ("events", self.risk_table.events))
        }

    def risk_differences(self, time: float) -> pl.DataFrame:
        """Each group's risk by `time` minus the first group's, with Wald's interval.

        >>> curves = farr.kaplan_meier("Surv(years, died) ~ treatment", "example:cohort")
        >>> curves.risk_differences(5)
        shape: (1, 5)
        ┌───────────┬──────────┬───────────┬──────────┬───────────┐
        │ treatment ┆ estimate ┆ std_error ┆ conf_low ┆ conf_high │
        │ ---       ┆ ---      ┆ ---       ┆ ---      ┆ ---       │
        │ str       ┆ f64      ┆ f64       ┆ f64      ┆ f64       │
        ╞═══════════╪══════════╪═══════════╪══════════╪═══════════╡
        │ drug      ┆ 0.061701 ┆ 0.020773  ┆ 0.020987 ┆ 0.102415  │
        └───────────┴──────────┴───────────┴──────────┴───────────┘
        """
        if self.caution:
            raise FarrError(self.caution)
        return self._differences(time, 1)

    def _differences(self, time: float, largest: float) -> pl.DataFrame:
        values, error = self.at(time).select("estimate", "std_error").to_numpy().T
        risks = values if self.is_incidence else -values
        estimate, error = risks[1:] - risks[0], np.hypot(error[0], error[1:])
        if self.clustered:
            first, *others = self._time_points_at(read_times(time)).tolist()
            variances = [
                max(self.clustered.of_difference(first, time_point), 0) for time_point in others
            ]
            error = np.where(np.isnan(error), np.nan, np.sqrt(variances))
        margin = self.critical * error
        bounds = {
            "conf_low": (estimate - margin).clip(-largest),
            "conf_high": (estimate + margin).clip(None, largest),
        }
        return self._table(
            self._first_time_points[1:], {"estimate": estimate, "std_error": error, **bounds}
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CumulativeCurves(Curves):
    """Curves that rise from 0."""

    is_incidence: ClassVar = True
    title: ClassVar[str]
    upper_limit: ClassVar[float]

    estimate: Floats  # at each time point
    std_error: Floats

    @cached_property
    def bands(self) -> dict[str, Floats]:
        """On the log scale, as in `survfit`."""
        estimate = self.estimate
        ratio = np.exp(self.critical * self.std_error / np.where(estimate > 0, estimate, np.nan))
        low, high = estimate / ratio, np.minimum(estimate * ratio, self.upper_limit)
        return {
            "estimate": estimate,
            "std_error": self.std_error,
            "conf_low": low,
            "conf_high": high,
        }

    def _overview_counts(self) -> pl.DataFrame:
        return self.totals()

    def overview(self) -> pl.DataFrame:
        """Each group's counts, and its estimate by the `horizon`."""
        by_then = self.at(self.horizon)[:, -4:].drop("std_error")
        return self._overview_counts().with_columns(time=self.horizon).hstack(by_then)

    def summary(self) -> Page:
        title = Lines([f"{self.title}: {self.formula}"])
        table = frame_table(self.overview(), limit=GROUPS_SHOWN)
        return Page.of([title, table, Lines(self.facts), note_lines(self.notes)])
