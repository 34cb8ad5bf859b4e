"""The survival that a Cox model predicts, as R's `survfit(fit, newdata)` has it."""

import numpy as np
import polars as pl

from farr.core.errors import FarrError, count, warn
from farr.data.columns import Array, Floats
from farr.display.numbers import number
from farr.engine.products import Block
from farr.engine.rows import Rows
from farr.formula.frame import Frame
from farr.inference.coefficients import Coefficients
from farr.inference.inference import Inference, Pooled, SurveyVariance
from farr.inference.wald import critical_value
from farr.models.base.info import ModelInfo
from farr.models.base.prediction import Prediction, PredictionRequest
from farr.models.frames.status import curve_caution
from farr.models.frames.timeline import TIED, Timeline, read_times
from farr.models.survival.partial_likelihood import RiskSets

# A log hazard that moved this far on the way to an infinite estimate has no finite limit.
DIVERGING = 1e-3


def survival_prediction(
    sets: RiskSets,
    inference: Inference,
    equation: Coefficients,
    request: PredictionRequest,
    info: ModelInfo,
) -> Prediction:
    cox, line, times = sets.cox, sets.cox.line, read_times(request.times)
    caution = curve_caution(info.has_competing_causes, info.has_recurrent_events)
    if caution and not info.models_incidence:
        warn(caution)
    entry, last = follow_up_span(cox.rows, line)
    critical = critical_value(request.level, inference.df.value)
    ranks = line.times.at_most(times * (1 + TIED))
    (estimates,) = inference.coef_index.by_equation(inference.coefficients)
    infinite = inference.coefficients.infinite
    root: Array = np.linalg.solve(cox.basis.transform, estimates.root)
    to_infinity = cox.axes @ (cox.parameters_of(infinite.direction) if infinite else cox.null)
    root = np.column_stack([to_infinity, root])
    hazard, variance = sets.hazard(), sets.hazard_variance()
    errors = inference.variance
    if isinstance(errors.within if isinstance(errors, Pooled) else errors, SurveyVariance):
        variance = variance * np.nan
        warn(
            "There are no intervals: that of the baseline hazard would ignore the survey's design."
        )
    slopes = sets.hazard_slopes[:, : len(line)].T @ root

    def figures(raw: Block) -> Floats:
        block, first = Block(cox.basis.layout, raw.frame), first_keys(line, last, raw.frame)
        risk, roots = np.exp(cox.linear(block, sets.parameters)), block.times(root)
        found = np.empty((3, len(times), len(risk)))
        for at_time, time, rank in zip(found.swapaxes(0, 1), times, ranks, strict=True):
            time_points = line.time_point_of(first + rank)
            moved = roots * hazard[time_points, None] - slopes[time_points]
            along, moved = moved[:, 0], moved[:, 1:]
            at_time[0] = risk * hazard[time_points]
            at_time[1] = risk * np.sqrt(variance[time_points] + np.vecdot(moved, moved))
            diverging = np.abs(along) > DIVERGING * hazard[time_points]
            at_time[0, diverging] = np.where(along[diverging] > 0, np.inf, 0)
            at_time[1, diverging] = np.nan
            stratum = line.stratum[time_points]
            at_time[2] = (time > last[stratum] * (1 + TIED)) | (time < entry[stratum] * (1 - TIED))
        return found

    def table(found: Floats, numbers: Array) -> tuple[pl.DataFrame, int]:
        total, error, beyond = found.swapaxes(1, 2).reshape(3, -1)
        total[beyond == 1], margin = np.nan, critical * error
        columns = {
            "row": numbers.repeat(len(times)),
            "time": np.tile(times, len(numbers)),
            "estimate": np.exp(-total),
            "std_error": np.exp(-total) * error,
            "conf_low": np.exp(-total - margin),
            "conf_high": np.exp(np.minimum(margin - total, 0)),
        }
        if info.models_incidence:
            opposites = {"estimate": "estimate", "conf_low": "conf_high", "conf_high": "conf_low"}
            columns |= {name: 1 - columns[other] for name, other in opposites.items()}
        return pl.DataFrame(columns, nan_to_null=True), int(np.count_nonzero(beyond == 1))

    def warning(late: int) -> str:
        end = "its stratum's follow-up" if line.strata else f"follow-up, at {number(last[0], 7)}"
        early = "before anyone had entered or " if times.min() < entry[last >= 0].max() else ""
        return f"There is no estimate for {count(late, 'time')} {early}past the end of {end}."

    work = 3 * len(times) + root.shape[1]
    return Prediction(figures, equation, work, table, warning, len(times), with_strata=True)


def follow_up_span(rows: Rows, line: Timeline) -> tuple[Floats, Floats]:
    """When each stratum's follow-up starts and ends; the end is minus infinity with no rows."""

    def latest(frame: Frame) -> Floats:
        ends, strata = np.full((2, len(line.openings)), -np.inf), line.stratum[frame.outcomes[1]]
        *start, stop = (frame.values[name].astype(np.float64) for name in line.clocks)
        np.maximum.at(ends[0], strata, -start[0] if start else 0.0)
        np.maximum.at(ends[1], strata, stop)
        return ends

    found: Floats = rows.total(latest, np.maximum)
    return -found[0], found[1]


def first_keys(line: Timeline, last: Floats, frame: Frame) -> Array:
    first = np.broadcast_to(line.first_key(frame), len(frame))
    time_points = line.time_point_of(first)
    known = (line.keys[time_points] == first) & (last[line.stratum[time_points]] > -np.inf)
    for variable, fitted in line.strata:
        values = frame.values[variable.name]
        known &= fitted.values[fitted.at_most(values) - 1] == values
    if not known.all():
        raise FarrError(
            f"Row {frame.positions[known.argmin()] + 1} is in a stratum that the fitted rows lack, "
            "so it has no baseline hazard. Give it one of the fitted strata."
        )
    return first
