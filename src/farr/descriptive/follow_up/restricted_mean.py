"""Restricted mean survival: the area under a Kaplan-Meier curve, up to a horizon."""

from dataclasses import dataclass

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats
from farr.descriptive.follow_up.curve_variance import product_limit
from farr.descriptive.group_estimates import GroupEstimates
from farr.display.numbers import number
from farr.inference.wald import critical_value
from farr.models.frames.timeline import TIED, RiskTable, Timeline, read_times


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RestrictedMeans(GroupEstimates):
    """Each group's mean time free of the event, from `start` to `horizon`."""

    heading = "mean"
    start: float
    horizon: float


def read_horizon(given: object, line: Timeline, groups: list[Array], entries: Floats) -> float:
    """It must lie within every group's follow-up, which must start at one time."""
    horizon, *others = read_times(given).tolist()
    if np.ptp(entries) > 0:
        raise FarrError(
            "The groups are first followed at different times, so their mean survival would cover "
            f"different spans. Start all at {number(entries.max(), 7)} or later, with the landmark "
            "of split_time."
        )
    if others or horizon <= entries[0]:
        raise FarrError(
            f"The horizon is one time after {number(entries[0], 7)}, not {given!r:.60}."
        )
    last = min((time_points[-1] for time_points in groups), key=line.time.__getitem__)
    if horizon > line.time[last] * (1 + TIED):
        where = ", ".join(f"{name} = {v[0]}" for name, v in line.labels(np.array([last])).items())
        raise FarrError(
            f"Follow-up ends at {number(line.time[last], 10)}{f' for {where}' if where else ''}, "
            f"so survival up to {number(horizon, 10)} is not known. Choose a horizon no later."
        )
    return float(horizon)


def areas(
    line: Timeline, table: RiskTable, groups: list[Array], start: float, end: float, level: float
) -> dict[str, Floats]:
    """The variance sums, over events, Greenwood's term times the square of the area after it."""
    survival, _, left = product_limit(line, table)
    terms = np.divide(table.events, table.at_risk * left, out=np.zeros(len(line)), where=left > 0)

    def area(time_points: Array) -> tuple[float, float]:
        times = np.minimum(line.time[time_points], end)
        after = (np.diff(times, append=end) * survival[time_points])[::-1].cumsum()[::-1]
        return times[0] - start + after[0], np.sqrt(terms[time_points] @ after**2)

    estimate, error = np.array([area(time_points) for time_points in groups]).T
    margin = critical_value(level, np.inf) * error
    low, high = np.clip([estimate - margin, estimate + margin], 0, end - start)
    return {"estimate": estimate, "std_error": error, "conf_low": low, "conf_high": high}
