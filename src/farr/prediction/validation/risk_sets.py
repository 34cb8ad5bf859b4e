"""Risk sets up to the horizon, for the estimates that every bootstrap draw needs.

The rows are sorted once, longest follow-up first, so that each risk set is the start of that order.
A fitted model would give the same figures, at several times the cost.
"""

import math

import numpy as np

from farr.data.columns import Array, Floats, code_type
from farr.engine.newton import Objective, Point
from farr.stats.inversions import marked_ascents


class SortedRiskSets:
    """At a tied time, those without the event come first. No row has a competing cause."""

    def __init__(self, time_points: Array, last: int, event: Array, weights: Floats) -> None:
        keys = 2 * (last - time_points) + event
        self.order = keys.astype(code_type(2 * last + 2)).argsort(kind="stable")
        self.keys, self.weights = keys.take(self.order), weights.take(self.order)
        self.events = np.flatnonzero(event.take(self.order))
        # For each event, where the run of those tied with it starts and stops.
        sizes = np.bincount(self.keys)
        tied, ends = sizes.take(of_events := self.keys.take(self.events)), sizes.cumsum()
        self.stops = ends.take(of_events)
        self.starts = self.stops - tied
        # Efron's method lets tied events leave in equal steps, each with their mean weight.
        self.gone = (self.events - self.starts) / tied
        self.steps = np.bincount(self.keys, self.weights).take(of_events) / tied

    def _at_risk(self, values: Floats, efron: bool = True) -> Floats:
        """Sums of sorted values over each event's risk set."""
        running = np.cumulative_sum(values, axis=-1, include_initial=True)
        sums: Floats = running.take(self.stops, -1)
        if efron:
            sums -= self.gone * (sums - running.take(self.starts, -1))
        return sums

    def baseline_hazard(self, relative: Floats, efron: bool) -> float:
        """The cumulative one at the horizon, from each row's relative hazard."""
        at_risk = self._at_risk(self.weights * relative.take(self.order), efron)
        return float((self.steps / at_risk).sum())

    def partial_likelihood(self, x: Floats) -> Objective:
        """Cox's, of the coefficient of one centred variable."""
        x = x.take(self.order)
        powers = self.weights * np.array([np.ones(len(x)), x, x * x])
        observed = float(powers[1].take(self.events).sum())

        def objective(slope: Floats) -> Point:
            total, *sums = self._at_risk(powers * np.exp(slope[0] * x))
            mean, square = sums[0] / total, sums[1] / total
            value = float(slope[0] * observed - self.steps @ np.log(total))
            gradient, information = observed - self.steps @ mean, self.steps @ (square - mean**2)
            return Point(value, np.array([gradient]), np.array([[information]]))

        return objective

    def concordance(self, ranks: Array) -> float:
        """Harrell's, of unweighted rows, from the ranks of their risks."""
        if not (pairs := int(self.starts.sum())):
            return math.nan
        size, ranks = len(ranks), ranks.take(self.order)
        # Tied events go in order of falling risk, so that no pair of them counts.
        falling = np.sort(self.starts * size - ranks.take(self.events))
        ranks[self.events] = self.starts * size - falling
        is_event = self.keys & 1
        # Among equal risks, an event's comparable rows are those before its own run of times.
        bits = max(1, int(self.keys[-1]).bit_length())
        same = np.sort(ranks << bits | self.keys)
        tied = (_run_starts(same) - _run_starts(same >> bits)) @ (same & 1)
        return (marked_ascents(ranks, is_event) + int(tied) / 2) / pairs


def _run_starts(values: Array) -> Array:
    places = np.arange(len(values))
    places[1:] *= values[1:] != values[:-1]
    return np.maximum.accumulate(places)
