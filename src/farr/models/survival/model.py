"""What a fitted Cox model says of each row: residuals, relative hazards and survival."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl

from farr.data.columns import Array, Floats
from farr.display.frames import beside
from farr.display.numbers import number
from farr.engine.concordance import concordance
from farr.engine.products import Block
from farr.engine.repeated_rows import RepeatedRows
from farr.formula.frame import Frame, weighted, weighted_sum, weights_of
from farr.inference.inference import Inference
from farr.models.base.hazard_model import Baseline, HazardModel
from farr.models.base.info import ModelInfo, RCall
from farr.models.base.likelihood_model import LikelihoodModel
from farr.models.base.links import Identity, Log
from farr.models.base.model import Departures
from farr.models.base.prediction import (
    Prediction,
    PredictionRequest,
    Scale,
    interval_table,
    linear_figures,
)
from farr.models.frames.clusters import cluster_codes
from farr.models.frames.model_frame import ModelFrame
from farr.models.frames.status import Status
from farr.models.frames.weights import WeightType
from farr.models.survival.curves import first_keys, follow_up_span, survival_prediction
from farr.models.survival.partial_likelihood import PartialLikelihood, RiskSets
from farr.models.survival.proportional_hazards import time_departures
from farr.models.survival.resampled import repeated_risk_sets

TIES = {"efron": "Efron's", "breslow": "Breslow's", "exact": "the exact"}
MOST_RANKED = 20_000_000  # the concordance holds some 150 bytes for each row


class CoxModel(HazardModel, LikelihoodModel):
    residual_kinds: tuple[str, ...] = ("martingale", "deviance", "schoenfeld", "score", "dfbeta")
    likelihood: PartialLikelihood

    def __init__(
        self,
        model_frame: ModelFrame,
        info: ModelInfo,
        likelihood: PartialLikelihood,
        null_space: Floats,
        flat: Floats,
    ) -> None:
        """Combinations of columns in `null_space` are 0 in all rows; `flat` ones, in risk sets."""
        self.info, self.null_space = info, null_space
        self.maximum = self.estimate(model_frame, likelihood, np.hstack([null_space, flat]))

    @cached_property
    def risk_sets(self) -> RiskSets:
        with np.errstate(all="ignore"):
            return self.likelihood.risk_sets(self.maximum.parameters)

    @cached_property
    def cumulative(self) -> Floats:
        return self.risk_sets.hazard()

    @property
    def events(self) -> int:
        return int(self.likelihood.risk_table.ties.sum())

    @property
    def event_times(self) -> Floats:
        return np.asarray(self.likelihood.line.time[self.likelihood.risk_table.events > 0])

    def effective_size(self) -> tuple[float, str]:
        return self.events, "events"

    def repeated_rows(self, frame: Frame) -> RepeatedRows | None:
        cox = self.likelihood
        if type(cox) is not PartialLikelihood or cox.line.has_start_times or self.sampled_together:
            return None
        return repeated_risk_sets(cox, self.maximum.parameters, frame)

    @property
    def _is_too_long(self) -> bool:
        rows = self.likelihood.rows
        return rows.table.is_streamed and rows.row_counts.used > MOST_RANKED

    def _concordance(self) -> tuple[float, float]:
        rows = self.likelihood.rows

        def columns(frame: Frame) -> list[Array]:
            return [self._at(frame)[1], weights_of(frame), *frame.outcomes]

        linear, weights, *outcomes = map(np.concatenate, zip(*rows.map(columns), strict=True))
        clusters = cluster_codes(rows)[0] if rows.recipe.cluster else None
        return concordance(self.likelihood.line.stratum, outcomes, linear, weights, clusters)

    @cached_property
    def _statistics(self) -> dict[str, float]:
        share, error = (np.nan, np.nan) if self._is_too_long else self._concordance()
        figures = {"events": self.events, "concordance": share, "concordance_std_error": error}
        return self.likelihood_statistics(self.events) | figures

    def statistics(self) -> dict[str, float]:
        return dict(self._statistics)

    def fit_lines(self) -> list[str]:
        share, error = self._statistics["concordance"], self._statistics["concordance_std_error"]
        return [*super().fit_lines(), f"Concordance: {number(share, 3)}  (se = {number(error, 2)})"]

    def summary_lines(self) -> list[str]:
        cox = self.likelihood
        counts, is_counted = cox.rows.row_counts, self.weight_type is WeightType.FREQUENCY
        events = (
            (cox.risk_table.events.sum(), counts.weight)
            if is_counted
            else (self.events, counts.used)
        )
        lines = [
            cox.line.status.line(events[0], events[1], is_counted),
            f"Tied times: {TIES[cox.ties]} method",
        ]
        if self._is_too_long:
            lines.append(f"Concordance is not computed above {MOST_RANKED:,} streamed rows")
        return lines

    def r_call(self, inference: Inference, level: float) -> RCall:
        arguments = (
            f'ties = "{self.likelihood.ties}"',
            f"robust = {'FALSE' if inference.is_model_based else 'TRUE'}",
        )
        return RCall("coxph", arguments, "survival", takes_cluster=True, covariance="vcov(model)")

    def _at(self, frame: Frame) -> tuple[Block, Floats]:
        block = Block(self.likelihood.basis.layout, frame)
        return block, self.likelihood.linear(block, self.maximum.parameters)

    def _martingale(self, cumulative: Floats, frame: Frame) -> Floats:
        expected = np.exp(self._at(frame)[1]) * self.risk_sets.over_follow_up(cumulative, frame)
        return np.asarray(frame.outcomes[0] - expected)

    def prepare(self) -> None:
        """Make the tables that blocks read, since a block cannot start a pass of its own."""
        _ = self.cumulative, self.risk_sets.event_means, self.risk_sets.hazard_slopes

    def working(self, frame: Frame, equation: int) -> tuple[Floats, Floats, Array]:
        martingale = self._martingale(self.cumulative, frame)
        return (
            self._at(frame)[1],
            weighted(martingale, frame),
            weighted(frame.outcomes[0] - martingale, frame),
        )

    def deviance_residuals(self, frame: Frame) -> Floats:
        martingale, event = self._martingale(self.cumulative, frame), frame.outcomes[0]
        squares = -2 * (martingale + np.log(np.where(event, 1 - martingale, 1)))
        return np.asarray(np.copysign(np.sqrt(np.maximum(squares, 0)), martingale))

    def _scores(self, frame: Frame, matrix: Array) -> Floats:
        """Each row's score in the coefficients of Z, times a matrix."""
        (block, linear), (event, time_point) = self._at(frame), frame.outcomes[:2]
        of_means = self.risk_sets.over_follow_up(self.risk_sets.hazard_slopes, frame) * np.exp(
            linear
        )
        of_means -= self.risk_sets.event_means.take(time_point, axis=1) * event
        of_row = block.times(matrix) * self._martingale(self.cumulative, frame)[:, None]
        return np.asarray(of_row + np.dot(of_means.T, matrix))

    def scores(self, frame: Frame) -> Floats:
        return weighted(self._scores(frame, self.likelihood.axes @ self.maximum.root).T, frame).T

    def residuals(self, kind: str) -> Floats:
        rows, to_x = self.likelihood.rows, np.linalg.inv(self.likelihood.basis.transform)[:, 1:]
        self.prepare()
        match kind:
            case "martingale":
                return rows.collect(partial(self._martingale, self.cumulative))
            case "deviance":
                return rows.collect(self.deviance_residuals)
            case "score":
                return rows.collect(partial(self._scores, matrix=to_x))
            case "dfbeta":
                return rows.collect(lambda frame: self.scores(frame) @ self.unscaled_root.T)
        return self._schoenfeld(to_x)[1]

    def _schoenfeld(self, matrix: Array) -> tuple[Array, Floats]:
        """Each event's time point, and its row of Z less the expected row there, times a matrix."""
        expected = self.risk_sets.event_means.T @ matrix

        def of_events(frame: Frame) -> tuple[Array, Floats]:
            events = frame.some(np.flatnonzero(frame.outcomes[0]))
            time_points = events.outcomes[1]
            observed = Block(self.likelihood.basis.layout, events).times(matrix)
            return time_points, observed - expected[time_points]

        time_points, residuals = map(
            np.concatenate, zip(*self.likelihood.rows.map(of_events), strict=True)
        )
        order = time_points.argsort(kind="stable")
        return time_points[order], residuals[order]

    def centre(self) -> tuple[Floats, float]:
        """R's reference row and offset: the means, but 0 for a column of only 0, 1 and -1."""
        width, is_late = len(self.model_frame.design), self.likelihood.line.has_start_times

        def sums(frame: Frame) -> tuple[Floats, Floats, float]:
            block, measured = self.block(frame), np.zeros(width + 1)
            for columns, values in block.entries(np.ones(len(frame))):
                other = (values != 0) & (np.abs(values) != 1)
                measured[np.broadcast_to(columns, len(frame))[other]] = 1
            weights = weights_of(frame)
            # With start times, R's means take no account of weights.
            totals = block.transposed_times(np.sign(weights) if is_late else weights)
            offset = 0.0 if frame.offset is None else weighted_sum(frame.offset, frame)
            return totals, measured[:-1], offset

        totals, measured, offset = self.likelihood.rows.total(sums)
        means = np.where(measured > 0, totals, 0) / totals[0]
        return means, offset / self.likelihood.rows.row_counts.weight

    def _relative(self, inference: Inference, level: float) -> Callable[[Block], Floats]:
        """The figures of the log hazard ratio against the `centre`."""
        (equation,) = self.coef_index.by_equation(inference.coefficients)
        centre, offset = self.centre()
        return lambda block: (
            linear_figures(inference, equation, block, level, centre) - [[offset], [0], [0]]
        )

    def fitted(self, scale: Scale) -> Floats:
        link, (centre, offset) = Log if scale == "response" else Identity, self.centre()
        shift = centre @ self.equations[0].values + offset
        return self.model_frame.rows.collect(lambda f: link(self.linear_predictor(f) - shift).mean)

    def prediction(self, inference: Inference, request: PredictionRequest) -> Prediction:
        equation = self.equations[0]._replace(null_space=self.null_space)
        if request.times is not None:
            return survival_prediction(self.risk_sets, inference, equation, request, self.info)
        link = Log if request.scale == "response" else Identity

        def table(found: Floats, _: Array) -> tuple[pl.DataFrame, int]:
            return interval_table(link, *found), 0

        figures = self._relative(inference, request.level)
        return Prediction(figures, equation, equation.root.shape[1] // 8, table)

    def baseline_hazard(self, centered: bool) -> pl.DataFrame:
        cox, (row, offset) = self.likelihood, self.centre()
        in_x = self.basis.transform @ cox.axes @ self.maximum.parameters
        linear = in_x[0] + (row[1:] @ in_x[1:] + offset if centered else 0) - cox.offset_centre
        time_points = np.flatnonzero(cox.risk_table.events)
        with np.errstate(over="ignore"):
            figures = {
                "time": self.event_times,
                "hazard": self.cumulative[time_points] * np.exp(linear),
            }
        return pl.DataFrame(beside(cox.line.labels(time_points), figures))

    @property
    def status(self) -> Status:
        return self.likelihood.line.status

    def baseline(self, inference: Inference) -> Baseline:
        sets, line = self.risk_sets, self.likelihood.line
        (estimates,) = inference.coef_index.by_equation(inference.coefficients)
        root = np.linalg.solve(self.likelihood.basis.transform, estimates.root)
        ends, time_points = follow_up_span(self.likelihood.rows, line)[1], len(line)
        return Baseline(
            line,
            self.cumulative[:time_points],
            sets.hazard_variance(),
            sets.hazard_slopes[:, :time_points].T @ root,
            ends,
            partial(self._against_baseline, ends, root),
        )

    def _against_baseline(
        self, ends: Floats, root: Array, frame: Frame
    ) -> tuple[Array, Floats, Floats]:
        line, (block, linear) = self.likelihood.line, self._at(frame)
        return (
            line.stratum[line.time_point_of(first_keys(line, ends, frame))],
            linear,
            block.times(root),
        )

    def scaled_schoenfeld(self, places: Sequence[int]) -> tuple[Floats, Floats]:
        """As `cox.zph` has them: the estimate plus events times covariance times residual."""
        root = self.unscaled_root
        scale = self.likelihood.risk_table.events.sum() * root @ root[places].T
        time_points, residuals = self._schoenfeld(
            np.linalg.inv(self.basis.transform)[:, 1:] @ scale
        )
        return self.likelihood.line.time[time_points], residuals + self.coefficients.values[places]

    def departures(self, transform: str = "km") -> Departures:
        return time_departures(self.risk_sets, transform)
