"""The area under an ROC curve, and its variance."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array, Floats
from farr.prediction.sampling_units import FittedOutcomes
from farr.stats.ranks import rank

# Risks this close differ only by rounding, which must not break a tie.
TIED = 1e-13


class CountsByRisk(NamedTuple):
    """The distinct risks in increasing order, and how many with and without the event have each."""

    risks: Floats
    events: Floats
    others: Floats
    codes: Array  # each row's place among the risks

    @classmethod
    def of(cls, observed: FittedOutcomes) -> "CountsByRisk":
        codes, counts, values = rank(observed.fitted)
        present = np.flatnonzero(counts)
        is_new = np.zeros(len(values), bool)
        is_new[present] = np.diff(values[present], prepend=-np.inf) > TIED * values[present]
        codes = (is_new.cumsum() - 1)[codes]
        sums = (np.bincount(codes, people) for people in (observed.events, observed.others))
        events, others = (np.asarray(total, np.float64) for total in sums)
        return cls(values[is_new], events, others, codes)

    @property
    def auc(self) -> float:
        if not (self.events.any() and self.others.any()):
            return math.nan
        return min(1.0, float(np.average(_share_below(self.others), weights=self.events)))

    def curve(self) -> pl.DataFrame:
        between = (self.risks[1:] + self.risks[:-1]) / 2
        above, below = self.events[::-1].cumsum()[::-1], self.others.cumsum()
        return pl.DataFrame(
            {
                "threshold": np.concatenate([[-np.inf], between, [np.inf]]),
                "sensitivity": np.append(above / above[0], 0),
                "specificity": np.append(0, below / below[-1]),
            }
        )


def _share_below(people: Floats) -> Floats:
    """At each risk, counting half of those who tie."""
    running = people.cumsum()
    return np.asarray((running - people / 2) / running[-1])


def _deviations(table: CountsByRisk) -> tuple[Floats, Floats]:
    """How far one person at each risk moves the AUC, if they have the event and if they do not."""
    auc = table.auc
    return (
        (_share_below(table.others) - auc) / table.events.sum(),
        (1 - _share_below(table.events) - auc) / table.others.sum(),
    )


def _correction(size: float) -> float:
    return size / (size - 1) if size > 1 else math.nan


def delong_variance(table: CountsByRisk) -> float:
    """DeLong, DeLong and Clarke-Pearson (1988): from the variances of the placement values."""
    sides = zip((table.events, table.others), _deviations(table), strict=True)
    return sum(_correction(people.sum()) * float(people @ moves**2) for people, moves in sides)


def clustered_variance(table: CountsByRisk, observed: FittedOutcomes, clusters: Array) -> float:
    """Obuchowski (1997): the placement values are summed by cluster, and their covariance added."""
    variance, sums = 0.0, []
    for people, moves in zip((observed.events, observed.others), _deviations(table), strict=True):
        sums.append(total := np.bincount(clusters, people * moves[table.codes]))
        occupied = int(np.count_nonzero(np.bincount(clusters, people)))
        variance += _correction(occupied) * float(total @ total)
    return float(np.maximum(variance + 2 * _correction(len(sums[0])) * sums[0] @ sums[1], 0))
