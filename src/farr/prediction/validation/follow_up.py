"""Follow-up to a horizon, and the inverse probability of censoring weights (IPCW).

Those whose outcome at the horizon is known stand in for those who were censored before it, by
the Kaplan-Meier curve of censoring. A weighted share of events is then the Kaplan-Meier risk or,
with competing causes, the Aalen-Johansen one. An event comes before a censoring at the same time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from farr.data.columns import Array, Floats, code_type
from farr.models.frames.timeline import TIED
from farr.prediction.validation.risk_sets import SortedRiskSets
from farr.stats.ranks import rank


@dataclass(frozen=True, eq=False)
class FollowUpToHorizon:
    time_points: Array  # the rank of each row's time from 0; `last` for those who reach the horizon
    last: int
    event: Array  # whether each had the event by the horizon
    competed: Array  # or a competing cause
    weights: Floats

    @classmethod
    def of(
        cls, times: Floats, event: Array, competed: Array, weights: Floats, horizon: float
    ) -> Self:
        codes, counts, values = rank(np.append(np.minimum(times, horizon), horizon))
        present, is_new = np.flatnonzero(counts), np.zeros(len(values), bool)
        is_new[present] = np.diff(values[present], prepend=-np.inf) > TIED * horizon
        time_points, by_then = (is_new.cumsum() - 1)[codes], times <= horizon * (1 + TIED)
        return cls(
            time_points[:-1], int(time_points[-1]), event & by_then, competed & by_then, weights
        )

    def some(self, rows: Array) -> Self:
        chosen = (column[rows] for column in (self.event, self.competed, self.weights))
        return type(self)(self.time_points[rows], self.last, *chosen)

    @cached_property
    def censored(self) -> Array:
        """Whether each row's outcome at the horizon is unknown."""
        return np.asarray((self.time_points < self.last) & ~self.event & ~self.competed)

    @cached_property
    def risk_sets(self) -> SortedRiskSets:
        return SortedRiskSets(self.time_points, self.last, self.event, self.weights)

    def risks_by(self, groups: Array, count: int) -> Floats:
        """Each group's risk by the horizon; nan if it has no rows, or they stop short of it."""
        order = self.risk_sets.order[::-1]  # by time, with events before censorings
        if self.competed.any():
            order = order[(2 * self.time_points + self.censored).take(order).argsort(kind="stable")]
        order = order.take(groups.take(order).astype(code_type(count)).argsort(kind="stable"))
        weights, event, lost = (v.take(order) for v in (self.weights, self.event, self.censored))
        sizes, risks = np.bincount(groups, minlength=count), np.full(count, np.nan)
        for group, (stop, size) in enumerate(zip(sizes.cumsum(), sizes, strict=True)):
            if size and not lost[stop - 1]:
                # Each censored row hands its weight on to those after it.
                own = weights[rows := slice(stop - size, stop)]
                left = own[::-1].cumsum()[::-1]
                followed = (1 - own * lost[rows] / left).cumprod()
                risks[group] = (own * event[rows] / followed).sum() / left[0]
        return risks

    @cached_property
    def reaches_horizon(self) -> bool:
        """Whether the risk by the horizon is known: the longest follow-up was not censored."""
        return (
            bool(len(self.time_points))
            and not self.censored[self.time_points == self.time_points.max()].any()
        )

    def _by_time_point(self, values: Array) -> Floats:
        return np.asarray(np.bincount(self.time_points, values, self.last + 1), np.float64)

    @cached_property
    def _censoring(self) -> tuple[Floats, Floats]:
        """By time point, the hazard of censoring, and the weight of those at risk of it."""
        lost = self._by_time_point(self.weights * self.censored)
        exposed = _sums_after(self._by_time_point(self.weights)) + lost
        exposed[exposed == 0] = np.inf
        return lost / exposed, exposed

    @cached_property
    def ipcw(self) -> Floats:
        """One over each row's chance of not being censored sooner, or 0 if it was censored."""
        followed = np.cumulative_prod(1 - self._censoring[0], include_initial=True)
        return np.asarray(~self.censored / followed[self.time_points])

    def influence(self, if_known: Floats) -> Floats:
        """Each row's influence on an estimate, from that which it would have with no censoring.

        The second part comes from estimating the weights.
        """
        (hazard, exposed), own = self._censoring, self.ipcw * if_known
        later = _sums_after(self._by_time_point(self.weights * own))
        staying = exposed * np.where(hazard < 1, 1 - hazard, 1)
        jumps = later / staying
        expected = np.cumulative_sum(jumps * hazard, include_initial=True)
        return np.asarray(
            own
            + self.censored * jumps[self.time_points]
            - expected[self.time_points + self.censored]
        )


def _sums_after(values: Floats) -> Floats:
    return np.cumulative_sum(values[::-1], include_initial=True)[-2::-1].copy()
