"""The area under an ROC curve, and its variance."""

import math
from collections.abc import Sequence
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
    def of(cls, observed: FittedOutcomes, tied: float = TIED) -> "CountsByRisk":
        """Risks that differ by no more than the share `tied` count as equal."""
        codes, counts, risks = rank(observed.fitted)
        present = counts > 0
        values = risks if present.all() else risks[present]
        is_new = np.append(True, np.diff(values) > tied * values[1:])
        if not (present.all() and is_new.all()):
            present[present] = is_new
            codes, risks = (present.cumsum() - 1).take(codes), values[is_new]
        sums = (np.bincount(codes, people) for people in (observed.events, observed.others))
        events, others = (np.asarray(total, np.float64) for total in sums)
        return cls(risks, events, others, codes)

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


def deviations(table: CountsByRisk) -> tuple[Floats, Floats]:
    """One person's influence on the AUC at each risk, if they have the event and if they do not."""
    by_event, events = _share_below(table.others), table.events.sum()
    auc = np.einsum("i,i", by_event, table.events) / events
    return (by_event - auc) / events, (1 - auc - _share_below(table.events)) / table.others.sum()


def _correction(size: float) -> float:
    return size / (size - 1) if size > 1 else math.nan


def row_deviations(table: CountsByRisk) -> list[Floats]:
    return [by_risk.take(table.codes) for by_risk in deviations(table)]


def delong_variance(table: CountsByRisk) -> float:
    return variance_by_person((table.events, table.others), deviations(table))


def clustered_variance(table: CountsByRisk, observed: FittedOutcomes, clusters: Array) -> float:
    return variance_by_cluster((observed.events, observed.others), row_deviations(table), clusters)


def variance_by_person(people: Sequence[Floats], influences: Sequence[Floats]) -> float:
    """DeLong, DeLong and Clarke-Pearson (1988): from the variances of the placement values.

    Each argument is for those with the event, then for those without.
    """
    sides = zip(people, influences, strict=True)
    return sum(_correction(n.sum()) * float(np.einsum("i,i,i", n, by, by)) for n, by in sides)


def variance_by_cluster(
    people: Sequence[Floats], influences: Sequence[Floats], clusters: Array
) -> float:
    """Obuchowski (1997): the placement values are summed by cluster, and their covariance added."""
    variance, sums = 0.0, []
    for n, by in zip(people, influences, strict=True):
        sums.append(total := np.bincount(clusters, n * by))
        occupied = int(np.count_nonzero(np.bincount(clusters, n)))
        variance += _correction(occupied) * float(total @ total)
    return float(np.maximum(variance + 2 * _correction(len(sums[0])) * sums[0] @ sums[1], 0))
