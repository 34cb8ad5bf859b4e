"""The variance of Kaplan-Meier curves: Greenwood's, robust, clustered, or from a survey."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.designs.linearisation import sampling
from farr.designs.replicates import replicate_df, replicate_weights
from farr.designs.survey import SurveySource
from farr.engine.groups import Entry, grouped_total
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted, weights_of
from farr.models.frames.clusters import Groups
from farr.models.frames.timeline import RiskTable, Timeline


class ProductLimit(NamedTuple):
    """At each time point."""

    survival: Floats
    greenwood: Floats  # Greenwood's variance of its log
    left: Floats  # the weight at risk that does not have the event

    @property
    def per_survivor(self) -> Floats:
        """1 / `left`, or 0 where nobody is left."""
        return np.divide(1, self.left, out=np.zeros(len(self.left)), where=self.left > 0)

    @property
    def finite_greenwood(self) -> Floats:
        """0 once the curve has fallen to 0."""
        return np.where(np.isfinite(self.greenwood), self.greenwood, 0)


def product_limit(line: Timeline, table: RiskTable) -> ProductLimit:
    events, eventful = table.events, table.events > 0
    left = np.where(table.at_risk > events * (1 + 1e-12), table.at_risk - events, 0)
    with np.errstate(all="ignore"):
        lost = np.where(left > 0, events / table.at_risk, eventful)
        survival = np.exp(line.accumulate(np.log1p(-lost)))
        return ProductLimit(survival, line.accumulate(np.where(eventful, lost / left, 0)), left)


def robust_variance(rows: Rows, line: Timeline, fitted: ProductLimit) -> Floats:
    """The infinitesimal jackknife: the sum of each row's squared influence on the log of survival.

    While a row is at risk, that is how far Greenwood's sum has grown since the row entered.
    """
    greenwood, jumps = fitted.finite_greenwood, fitted.per_survivor

    def entries(frame: Frame) -> Iterator[Entry]:
        (event, time_point), entered = frame.outcomes[:2], line.entry_time_points(frame.outcomes)
        squares, before = np.square(np.asarray(frame.weights)), greenwood[entered]
        yield (
            0,
            time_point,
            squares * (greenwood[time_point] - before - event * jumps[time_point]) ** 2,
        )
        for power in range(3):
            yield 1 + power, entered, squares * before**power
            yield 1 + power, time_point, -squares * before**power

    # For the rows that have left; then, over those at risk, sums of w^2 before^k, for k = 0, 1, 2.
    ended, s0, s1, s2 = line.accumulate(grouped_total(rows, entries, 4, len(line)))
    return np.asarray(ended + s0 * greenwood**2 - 2 * s1 * greenwood + s2)


def reweighted(rows: Rows, weights: Callable[[Frame], Floats]) -> Rows:
    return rows.adjusted(lambda frame: replace(frame, weights=weights(frame)))


@dataclass(frozen=True, eq=False)
class LinearisedCurves:
    """A row's influence on log survival is a + b G, where G is Greenwood's sum.

    Its a and b change only when it enters and when it leaves. So do those of a unit or a stratum,
    and one sort of the changes gives the sum of their squares at every time.
    """

    line: Timeline
    survival: Floats
    greenwood: Floats
    time_points: Array  # of each change
    changes: Floats  # in a, and in b
    # For units and for strata: each change's, and what multiplies the square of each one's total.
    totals: Sequence[tuple[Array, Floats]]
    df: float

    def variance(self) -> Floats:
        """Of survival, at each time point."""
        line, sums = self.line, np.zeros((3, len(self.line)))
        for codes, factors in self.totals:
            order = np.argsort(codes * len(line) + self.time_points)
            time_points, code, changes = (
                self.time_points[order],
                codes[order],
                self.changes[:, order],
            )
            is_first = (
                np.diff(code, prepend=-1) | np.diff(line.stratum[time_points], prepend=-1)
            ) != 0
            after = changes.cumsum(axis=1)
            after -= (after - changes)[:, is_first][:, is_first.cumsum() - 1]
            before = after - changes
            for total, (i, j) in zip(sums, ((0, 0), (0, 1), (1, 1)), strict=True):
                growth = factors[code] * (after[i] * after[j] - before[i] * before[j])
                total += np.bincount(time_points, growth, len(line))
        aa, ab, bb = line.accumulate(sums)
        return np.asarray((aa + self.greenwood * (2 * ab + self.greenwood * bb)) * self.survival**2)

    def of_difference(self, first: int, second: int) -> float:
        """The variance of survival at one time point minus that at another."""
        influence, curves = np.zeros(len(self.time_points)), self.line.stratum
        for time_point, sign in ((first, 1), (second, -1)):
            applies = (curves[self.time_points] == curves[time_point]) & (
                self.time_points <= time_point
            )
            a, b = self.changes[:, applies]
            influence[applies] += (
                sign * self.survival[time_point] * (a + b * self.greenwood[time_point])
            )
        return float(sum(f @ np.bincount(c, influence, len(f)) ** 2 for c, f in self.totals))


@dataclass(frozen=True, eq=False)
class ReplicatedCurves:
    curves: Floats  # a row for each replicate
    scales: Floats
    df: float

    def variance(self) -> Floats:
        return np.asarray(self.scales @ (self.curves - self.curves.mean(axis=0)) ** 2)

    def of_difference(self, first: int, second: int) -> float:
        gaps = self.curves[:, first] - self.curves[:, second]
        return float(self.scales @ (gaps - gaps.mean()) ** 2)


CurveVariance = LinearisedCurves | ReplicatedCurves


def curve_variance(
    survey: SurveySource | None, rows: Rows, line: Timeline, fitted: ProductLimit
) -> CurveVariance:
    """Without a survey, the rows' clusters are the units, as in R's `survfit` with `cluster`."""
    if survey is None:
        assert rows.recipe.cluster is not None
        sets = Groups(rows, [rows.recipe.cluster])
        return _linearised(rows, line, fitted, [(rows.collect(_codes(sets)), np.ones(len(sets)))])
    survey.require_complete(rows)
    if names := survey.step.replicates:
        df = replicate_df(rows, names)[0]
        each = (reweighted(rows, partial(_replicate, rows, name)) for name in names)
        curves = np.array([product_limit(line, line.risk_table(r)).survival for r in each])
        return ReplicatedCurves(curves, survey.scales, survey.step.df or df)
    strata, units, factors, centring = sampling(rows, survey.strata, survey.step.lonely)
    stratum = rows.collect(_codes(strata))
    unit = np.arange(len(stratum)) if units is None else rows.collect(_codes(units))
    by_unit = np.zeros(unit.max() + 1)
    by_unit[unit] = factors[stratum]
    found = _linearised(rows, line, fitted, [(unit, by_unit), (stratum, -centring)])
    return replace(found, df=survey.step.df or len(by_unit) - len(strata))


def _replicate(rows: Rows, name: str, frame: Frame) -> Floats:
    return replicate_weights(rows, [name], frame)[0]


def _codes(groups: Groups) -> Callable[[Frame], Array]:
    return lambda frame: groups.codes(counted(frame))


def _linearised(
    rows: Rows, line: Timeline, fitted: ProductLimit, totals: Sequence[tuple[Array, Floats]]
) -> LinearisedCurves:
    """`totals` has codes for the rows that have weight."""
    greenwood, jumps = fitted.finite_greenwood, fitted.per_survivor

    def read(frame: Frame) -> list[Array]:
        frame = counted(frame)
        return [*frame.outcomes[:2], line.entry_time_points(frame.outcomes), weights_of(frame)]

    event, time_point, entered, weights = map(np.concatenate, zip(*rows.map(read), strict=True))
    b = np.append(weights, -weights)
    a = -b * np.append(greenwood[entered], greenwood[time_point] - event * jumps[time_point])
    twice = [(np.tile(codes, 2), factors) for codes, factors in totals]
    time_points = np.append(entered, time_point)
    return LinearisedCurves(
        line, fitted.survival, greenwood, time_points, np.array([a, b]), twice, np.inf
    )
