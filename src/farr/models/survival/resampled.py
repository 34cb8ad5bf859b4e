"""Cox's scores in many resamples at once. An event that is drawn twice is two tied events."""

from dataclasses import replace

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.newton import LONGEST_STEP
from farr.engine.products import Block
from farr.engine.repeated_rows import Derivatives, RepeatedRows, cross_products
from farr.formula.frame import Frame, weighted
from farr.models.survival.partial_likelihood import PartialLikelihood
from farr.stats.sorted_values import SortedValues


def repeated_risk_sets(cox: PartialLikelihood, parameters: Floats, frame: Frame) -> RepeatedRows:
    """For follow-up with no late entry. `frame` has all the rows."""
    needed = cox.risk_table.ties > 0  # times without events need no time point
    needed[cox.line.openings] = True
    line = replace(cox.line, chosen=SortedValues(cox.line.keys[needed]))
    event, time_point = frame.outcomes[0], needed.cumsum()[frame.outcomes[1]] - 1
    block = Block(cox.basis.layout, frame)
    columns = np.ascontiguousarray(block.times(cox.axes).T)
    fitted_risk = weighted(np.exp(cox.linear(block, parameters)), frame)
    is_event = weighted(event * 1.0, frame)
    # Those who have the event at a time point come after those who do not.
    cell = time_point + len(line) * event

    def derivatives(counts: Floats) -> Derivatives:
        resamples, time_points = len(counts), len(line)
        cells = cell + 2 * time_points * np.arange(resamples)[:, None]

        def by_cell(values: Floats) -> Array:
            sums = np.bincount(cells.ravel(), values.ravel(), 2 * time_points * resamples)
            return sums.reshape(-1, 2, time_points)

        def over_risk_sets(sums: Floats) -> Floats:
            return line.accumulate(sums[:, 0] + sums[:, 1], backwards=True)

        # Efron's steps: one for each event drawn, at which a share of the tied ones have gone.
        observed, start = counts * is_event, counts * fitted_risk
        ties, events = by_cell(counts)[:, 1].astype(np.intp).ravel(), by_cell(observed)[:, 1]
        places = np.arange(len(ties)).repeat(ties)
        tied = ties.take(places)
        gone = (np.arange(len(places)) - (ties.cumsum() - ties).take(places)) / tied * cox.efron
        weights = events.take(places) / tied

        def by_time_point(steps: Floats) -> Array:
            return np.bincount(places, steps, len(ties)).reshape(resamples, time_points)

        def expected(risk: Floats) -> Floats:
            """Each row's expected events."""
            sums = by_cell(risk)
            left = over_risk_sets(sums).take(places) - gone * sums[:, 1].take(places)
            steps = weights / left
            sums[:, 0] = line.accumulate(by_time_point(steps))
            np.subtract(sums[:, 0], by_time_point(steps * gone), out=sums[:, 1])
            return np.asarray(risk * sums.take(cells))

        # The information is Breslow's, which is near enough to start from.
        at_risk = over_risk_sets(by_cell(start))
        hazard = np.divide(events, at_risk, out=np.zeros(events.shape), where=events > 0)
        shared = np.divide(hazard, at_risk, out=np.zeros(events.shape), where=events > 0)
        totals = np.stack([over_risk_sets(by_cell(start * x)) for x in columns], axis=1)
        squares = cross_products(columns, start * line.accumulate(hazard).take(time_point, axis=1))
        return Derivatives(
            squares - cross_products(totals, shared),
            lambda moves: observed - expected(start * np.exp(moves)),
        )

    return RepeatedRows(columns, cox.to_coefficients, derivatives, LONGEST_STEP)
