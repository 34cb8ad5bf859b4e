"""Cox's partial likelihood for discrete times: each risk set with tied events is a matched set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from farr.core.messages import Message, Option
from farr.data.columns import Array, Floats
from farr.engine.newton import Point
from farr.engine.rows import Rows
from farr.models.survival.exact import ExactSets, SetCounts
from farr.models.survival.partial_likelihood import PartialLikelihood

_REMEDY = Message("Use ", Option("ties", "efron"), ".")


@dataclass(frozen=True, eq=False)
class ExactPartialLikelihood(PartialLikelihood):
    """Residuals and the baseline hazard are Breslow's at these estimates, as in R."""

    sets: ExactSets

    @classmethod
    def of(cls, cox: PartialLikelihood) -> Self:
        table, rows = cox.risk_table, cox.rows
        tied = np.flatnonzero(table.ties > 1)
        counts = SetCounts(*(np.rint(n[tied]).astype(np.intp) for n in (table.at_risk, table.ties)))
        counts.require_feasible(cox.axes.shape[1], "risk sets with ties", _REMEDY)
        sets = ExactSets.of(rows, cox.basis, cox.axes, counts, _members(cox, tied))
        return cls(rows, cox.basis, cox.line, table, False, sets)

    @property
    def ties(self) -> str:
        return "exact"

    def on_subsample(self, rows: Rows) -> Self | None:
        return None

    @cached_property
    def _untied(self) -> PartialLikelihood:
        table = self.risk_table._replace(events=self.risk_table.events * (self.risk_table.ties < 2))
        return PartialLikelihood(self.rows, self.basis, self.line, table, False)

    def __call__(
        self, parameters: Floats, with_information: bool = True, time_weights: Floats | None = None
    ) -> Point:
        is_tied = self.risk_table.ties > 1
        weights = np.ones(len(is_tied)) if time_weights is None else time_weights
        single = self._untied(parameters, with_information, np.where(is_tied, 0, weights))
        tied = self.sets.point(parameters, with_information, weights[is_tied])
        return Point(
            single.value + tied.value,
            single.gradient + tied.gradient,
            single.information + tied.information,
        )


def _members(cox: PartialLikelihood, tied: Array) -> Array:
    """The rows at risk at each of the `tied` time points in turn, with its events first."""
    outcomes = [*map(np.concatenate, zip(*cox.rows.map(lambda f: f.outcomes), strict=True))]
    (event, last), before = outcomes[:2], cox.line.entry_time_points(outcomes)
    first, end = (tied.searchsorted(time_points, "right") for time_points in (before, last))
    rows = np.repeat(np.arange(len(last)), end - first)
    sets = np.arange(len(rows)) + (end - (end - first).cumsum())[rows]
    is_case = (event[rows] > 0) & (last[rows] == tied[sets])
    return np.asarray(rows[(2 * sets + ~is_case).argsort(kind="stable")])
