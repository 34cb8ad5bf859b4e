"""Cox's partial likelihood. One pass sums over the risk sets; a second is a Poisson model's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from farr.core.threads import in_order
from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.engine.groups import Entry, grouped_total
from farr.engine.newton import Point
from farr.engine.products import Block
from farr.engine.rows import Rows
from farr.formula.frame import Frame, weighted
from farr.models.frames.timeline import RiskTable, Timeline, on_timeline
from farr.models.survival.interval_sums import IntervalSums
from farr.models.survival.slopes import SlopesLikelihood
from farr.stats.sorted_values import firsts

AT_ONCE = 2**15  # tied events, or time points
LARGEST_LOG = 300
EVENTS_FOR_A_START = 10  # for each coefficient
MAX_INTERVAL_SUMS = 2**27  # cells times columns
# A risk set is all who leave later, less those yet to enter. It loses too many digits if, for
# each row there is, the latter have this many times its risk.
CANCELLATION = 100


class Ties(NamedTuple):
    """Efron's method lets the d events of one time leave the risk set in d equal steps.

    At step k, f = k/d of them have gone, leaving a share s of the set's risk. These are the sums
    over the steps, each with the events' mean weight, for the time points that have ties.
    """

    logs: Floats  # of log s
    plain: Floats  # of 1/s
    gone: Floats  # of f/s
    squared: Floats  # of 1/s^2
    mixed: Floats  # of f/s^2
    gone_squared: Floats  # of f^2/s^2


class RowRisks(NamedTuple):
    cells: Array
    linear: Floats
    risk: Floats  # the relative hazard, times the weight


class TiedSteps:
    """Efron's steps at the time points that have ties, with `counts` events of total `weights`."""

    def __init__(self, counts: Array, weights: Floats) -> None:
        self.counts, self.mean_weights = counts, weights / counts
        batch = counts.cumsum() // AT_ONCE
        ends = [0, *(firsts(batch)[1:].nonzero()[0] + 1).tolist(), len(counts)]
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        self._only = self._steps(self.parts[0]) if len(self.parts) == 1 else None

    def _steps(self, part: slice) -> tuple[Array, Floats]:
        d = self.counts[part]
        starts = d.cumsum() - d
        return starts, (np.arange(d.sum()) - starts.repeat(d)) / d.repeat(d)

    def sums(self, shares: Floats) -> Ties:
        """`shares` are the tied rows' part of the risk at their time."""
        if self._only:
            sums = self._of_part(shares, self.parts[0])
        else:
            sums = np.hstack([*in_order(partial(self._of_part, shares), self.parts)])
        return Ties(*sums * self.mean_weights)

    @np.errstate(all="ignore")
    def _of_part(self, shares: Floats, part: slice) -> Floats:
        starts, gone = self._only or self._steps(part)
        left = 1 - gone * shares[part].repeat(self.counts[part])
        logs, plain, of_gone, squared, mixed, gone_squared = terms = np.empty((6, len(left)))
        np.log(left, logs)
        np.reciprocal(left, plain)
        np.multiply(gone, plain, of_gone)
        np.square(plain, squared)
        np.multiply(plain, of_gone, mixed)
        np.square(of_gone, gone_squared)
        return np.add.reduceat(terms, starts, axis=1)


@dataclass(frozen=True, eq=False)
class PartialLikelihood(SlopesLikelihood):
    """Sums go by cell: a row's time point or, for a tied event, a cell past the time points."""

    line: Timeline
    risk_table: RiskTable
    efron: bool

    @property
    def ties(self) -> str:
        """The method, as R names it."""
        return "efron" if self.efron else "breslow"

    @cached_property
    def tied(self) -> Array:
        return np.flatnonzero((self.risk_table.ties > 1) & self.efron)

    @cached_property
    def has_event(self) -> Array:
        return self.risk_table.events > 0

    @cached_property
    def tied_steps(self) -> TiedSteps:
        table = self.risk_table
        return TiedSteps(table.ties[self.tied].astype(np.intp), table.events[self.tied])

    @cached_property
    def _cell_by_outcome(self) -> Array:
        cells = np.arange(len(self.line)).repeat(2)
        cells[2 * self.tied + 1] = len(self.line) + np.arange(len(self.tied))
        return cells

    @property
    def cell_count(self) -> int:
        return len(self.line) + len(self.tied)

    def risk_sets(self, parameters: Floats, with_information: bool = True) -> "RiskSets":
        return RiskSets(self, parameters, with_information)

    def cells(self, frame: Frame) -> Array:
        event, time_point = frame.outcomes[:2]
        return self._cell_by_outcome.take(2 * time_point + event) if len(self.tied) else time_point

    @cached_property
    def offset_centre(self) -> float:
        offset = self.rows.pilot.offset
        return 0.0 if offset is None or not len(offset) else float(np.median(offset))

    def linear(self, block: Block, parameters: Floats) -> Floats:
        linear, frame = block.times(self.axes @ parameters), block.frame
        if frame.offset is not None:
            linear += frame.offset - self.offset_centre
        if linear.max(initial=0) > LARGEST_LOG:  # a row that counts for nothing must not overflow
            never_at_risk = (
                np.zeros(len(frame), bool) if frame.weights is None else frame.weights == 0
            )
            if frame.outcomes:
                time_point, first = frame.outcomes[1], self.line.entry_time_points(frame.outcomes)
                seen = self.risk_table.ties.cumsum()
                never_at_risk |= seen[time_point] == seen[first]
            linear[never_at_risk] = linear[never_at_risk].clip(max=LARGEST_LOG)
        return linear

    def on_subsample(self, rows: Rows) -> Self | None:
        """Thinning would empty the risk sets of small strata, such as matched sets."""
        events = self.risk_table.ties.sum() / tuning.warm_start_step
        small = self.rows.row_counts.used < 5 * tuning.warm_start_step * len(self.line.openings)
        if small or events < EVENTS_FOR_A_START * len(self.null):
            return None
        few, line = on_timeline(rows, self.line.status, [v.name for v, _ in self.line.strata])
        return replace(self, rows=few, line=line, risk_table=line.risk_table(few))

    def __call__(
        self, parameters: Floats, with_information: bool = True, time_weights: Floats | None = None
    ) -> Point:
        if with_information and time_weights is None and not np.count_nonzero(parameters):
            return self._at_null
        with np.errstate(all="ignore"):
            return self.risk_sets(parameters, with_information).point(time_weights)

    @cached_property
    def _at_null(self) -> Point:
        """It shows which columns are flat, and the search starts from it."""
        with np.errstate(all="ignore"):
            return self.risk_sets(self.null).point()


class RiskSets:
    """The risk at each time point and, if `with_information`, the columns of Z averaged over it."""

    def __init__(
        self, cox: PartialLikelihood, parameters: Floats, with_information: bool = True
    ) -> None:
        self.cox, self.parameters, self.with_information = cox, parameters, with_information
        time_points, tied, width = len(cox.line), cox.tied, len(cox.axes)
        cells, lines, has_event = cox.cell_count, 1 + width * with_information, cox.has_event
        self.intervals: IntervalSums | None = None
        self._row_risks: dict[object, RowRisks] = {}
        is_late = cox.line.has_start_times
        table = grouped_total(cox.rows, self._entries, lines + is_late, cells)
        self.risk = self._over_risk_sets(table[0]).copy()
        if is_late:
            table, to_come = (
                table[:-1],
                cox.line.accumulate(table[-1, :time_points], backwards=True),
            )
            is_lost = to_come > CANCELLATION * cox.rows.row_counts.used * self.risk
            intervals = IntervalSums(time_points, cells)
            if is_lost[has_event].any() and intervals.size * width <= MAX_INTERVAL_SUMS:
                self.intervals = intervals
                table = grouped_total(cox.rows, self._entries, lines, cells + intervals.size)
                self.risk = self._over_risk_sets(table[0])
        self.means, tied_sums = (
            table[:width, :time_points],
            table[:width, time_points : time_points + len(tied)],
        )
        self._risk_at_events = np.where(has_event, self.risk, 1.0)
        self.inverse = has_event / self._risk_at_events
        self.means[0] = has_event
        self.tied_means = tied_sums * self.inverse[tied]
        if time_points > AT_ONCE or self.intervals:
            list(in_order(partial(self._average, table), range(1, len(self.means))))
        else:
            self._average(table, slice(1, len(self.means)))
        self.ties = cox.tied_steps.sums(self.tied_means[0])

    @np.errstate(all="ignore")
    def _average(self, table: Floats, columns: int | slice) -> None:
        np.multiply(self._over_risk_sets(table[columns]), self.inverse, self.means[columns])

    def _of_rows(self, block: Block) -> RowRisks:
        """Both passes need these. They are kept if the solver keeps the frame's columns too."""
        frame = block.frame
        if frame.written is not None and frame.span in self._row_risks:
            return self._row_risks[frame.span]
        linear = self.cox.linear(block, self.parameters)
        found = RowRisks(self.cox.cells(frame), linear, weighted(np.exp(linear), frame))
        if frame.written is not None:
            self._row_risks[frame.span] = found
        return found

    def _entries(self, frame: Frame) -> Iterator[Entry]:
        block = Block(self.cox.basis.layout, frame)
        cells, _, risk = self._of_rows(block)
        time_point, *missed = frame.outcomes[1:]
        pieces = self.intervals.cells(missed[0], time_point) if self.intervals else []
        if subtracting := bool(missed and not pieces):
            yield -1, missed[0], risk
        for column, values in block.entries(risk) if self.with_information else [(0, risk)]:
            for places in (cells, *pieces):
                yield column, places, values
            if subtracting:
                yield column, missed[0], -values

    def _over_risk_sets(self, by_cell: Floats) -> Floats:
        if self.intervals:
            return self.intervals.spread(by_cell[self.intervals.first :])
        time_points = len(self.cox.line)
        sums = by_cell[..., :time_points]
        sums.T[self.cox.tied] += by_cell.T[time_points:]
        return self.cox.line.accumulate(sums, backwards=True)

    def with_ties(self, of_tied: Floats) -> Floats:
        """One of the sums in `Ties`, for every time point. With no ties, the events' weight."""
        sums = self.cox.risk_table.events.copy()
        sums[self.cox.tied] = of_tied
        return sums

    def accumulated(self, steps: Floats, excluded: Floats) -> Floats:
        """Running sums by cell. For a tied event, the part `excluded` of its step is left out."""
        if self.intervals:
            pieces = self.intervals.gathered(steps)
            return np.concatenate([self.cox.line.accumulate(steps), -excluded, pieces], axis=-1)
        sums = self.cox.line.accumulate(steps)
        return np.concatenate([sums, sums.take(self.cox.tied, -1) - excluded], axis=-1)

    def hazard(self, time_weights: Floats | float = 1.0) -> Floats:
        """The cumulative baseline hazard, by cell."""
        scale = self.inverse * time_weights
        steps = self.with_ties(self.ties.plain) * scale
        return self.accumulated(steps, self.ties.gone * scale[self.cox.tied])

    def over_follow_up(
        self, accumulated: Floats, frame: Frame, cells: Array | None = None
    ) -> Floats:
        cells = self.cox.cells(frame) if cells is None else cells
        if self.intervals:  # Cell 0 opens a stratum, so it holds nothing.
            pieces = self.intervals.cells(frame.outcomes[2], frame.outcomes[1])
            places = [cells * (cells >= self.intervals.time_points), *pieces]
            return np.asarray(sum(accumulated.take(part, axis=-1) for part in places))
        sums = accumulated.take(cells, axis=-1)
        if frame.outcomes[2:]:
            sums -= accumulated.take(frame.outcomes[2], axis=-1)
        return sums

    def point(self, time_weights: Floats | None = None) -> Point:
        """Each time point's score and information are weighted by `time_weights`, of 0 or more."""
        cox, layout = self.cox, self.cox.basis.layout
        hazard = self.hazard(1.0 if time_weights is None else time_weights)

        def summarise(frame: Frame) -> tuple[float, Floats, tuple[Floats, ...]]:
            block, (event, time_point) = Block(layout, frame), frame.outcomes[:2]
            cells, linear, risk = self._of_rows(block)
            observed = weighted(
                event * (1.0 if time_weights is None else time_weights[time_point]), frame
            )
            expected = risk * self.over_follow_up(hazard, frame, cells)
            gradient = block.transposed_times(observed - expected)
            sums = (
                block.cross(np.maximum(expected, 0, out=expected)) if self.with_information else ()
            )
            return float(np.dot(observed, linear)), gradient, sums

        value, gradient, sums = cox.rows.total(summarise)
        events, row_counts = cox.risk_table.events, cox.rows.row_counts
        value -= float((events * np.log(self._risk_at_events)).sum() + self.ties.logs.sum())
        gram = (
            layout.gram(sums) - self._shared(time_weights)
            if self.with_information
            else np.eye(len(cox.axes))
        )
        information = cox.axes.T @ gram @ cox.axes
        return Point(value, gradient @ cox.axes, information, row_counts.weight / row_counts.used)

    def _shared(self, time_weights: Floats | None) -> Floats:
        """The products of the risk sets' means, which turn second moments into variances."""
        tied, squared, part = self.cox.tied, self.with_ties(self.ties.squared), self.tied_means
        if time_weights is not None:
            squared, part = squared * time_weights, part * time_weights[tied]
        roots = np.sqrt(squared)

        def squares(first: int) -> Floats:
            scaled = self.means[:, first : first + AT_ONCE] * roots[first : first + AT_ONCE]
            return np.asarray(np.dot(scaled, scaled.T))

        other = self.tied_means * (self.ties.gone_squared / 2)
        other -= self.means.take(tied, axis=1) * self.ties.mixed
        half = np.dot(part, other.T)
        starts = range(0, len(roots), AT_ONCE)
        return np.asarray(
            half + half.T + (sum(in_order(squares, starts)) if starts[1:] else squares(0))
        )

    @cached_property
    def event_means(self) -> Floats:
        """What the events of each time point are compared with."""
        means, tied, ties = self.means.copy(), self.cox.tied, self.ties
        sums = means[:, tied] * ties.plain - self.tied_means * ties.gone
        means[:, tied] = sums / self.cox.risk_table.events[tied]
        return means

    @cached_property
    def hazard_slopes(self) -> Floats:
        """How the cumulative baseline hazard falls with each coefficient of Z, by cell."""
        tied, ties, inverse = self.cox.tied, self.ties, self.inverse
        steps = self.means * self.with_ties(ties.squared)
        steps[:, tied] -= self.tied_means * ties.mixed
        excluded = self.means[:, tied] * ties.mixed - self.tied_means * ties.gone_squared
        return self.accumulated(steps * inverse, excluded * inverse[tied])

    def hazard_variance(self) -> Floats:
        """Of the cumulative baseline hazard at each time point, were the coefficients known."""
        return self.cox.line.accumulate(self.with_ties(self.ties.squared) * self.inverse**2)
