"""The exact binomial test and Clopper and Pearson's interval, for many samples at once."""

import numpy as np
from scipy import special

from farr.data.columns import Array, Floats
from farr.hypothesis.result import Alternative
from farr.stats.distribution_kernels import binom_density, binom_tail, first_reached

TIED = 1e-7  # a count is as unlikely as the observed one if its log-probability is this close


@np.errstate(all="ignore")
def exact_p_values(
    events: Floats, totals: Floats, chances: Floats, side: Alternative = "two_sided"
) -> Floats:
    """Two-sided, the probability of all the counts that are no more likely than the observed."""

    def at_most(counts: Floats) -> Floats:
        return binom_tail(counts, totals, chances).on_side(True, log=False)

    def at_least(counts: Floats) -> Floats:
        return binom_tail(counts - 1, totals, chances).on_side(False, log=False)

    if side != "two_sided":
        return at_most(events) if side == "less" else at_least(events)
    expected = totals * chances
    is_low, observed = events < expected, binom_density(events, totals, chances) + TIED
    start = np.where(is_low, np.ceil(expected), np.floor(expected))

    def opposite(steps: Array) -> Floats:
        """Counts on the other side of the expected one, which grow less likely with each step."""
        return np.asarray(start + np.where(is_low, steps, -steps))

    most = np.where(is_low, totals - start, start).astype(np.int64) + 1
    other = opposite(
        first_reached(lambda k: binom_density(opposite(k), totals, chances) <= observed, most)
    )
    both = at_most(np.minimum(events, other)) + at_least(np.maximum(events, other))
    return np.where(events == expected, 1.0, np.minimum(both, 1))


def lower_bound(events: Floats, totals: Floats, tail: float) -> Floats:
    return np.where(events > 0, special.betaincinv(events, totals - events + 1, tail), 0.0)


def upper_bound(events: Floats, totals: Floats, tail: float) -> Floats:
    return np.where(events < totals, special.betainccinv(events + 1, totals - events, tail), 1.0)
