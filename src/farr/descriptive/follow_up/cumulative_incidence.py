"""The cumulative incidence of one of competing causes, by Aalen and Johansen's estimator."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import FarrError, announce, check_level
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.descriptive.follow_up.curve_variance import product_limit
from farr.descriptive.follow_up.curves import CumulativeCurves
from farr.engine.groups import Entry, grouped_total
from farr.engine.rows import Rows
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, weighted, weights_of
from farr.hypothesis.inputs.follow_up import follow_up
from farr.models.frames.people import events_recur
from farr.models.frames.timeline import RiskTable, Timeline
from farr.models.frames.weights import WeightType, weight_type


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CumulativeIncidence(CumulativeCurves):
    """For each group, the chance of having had the event by each time. `survival` is that of
    having had no cause at all."""

    title = "Cumulative incidence (Aalen-Johansen)"
    upper_limit = 1

    competing: Floats  # the other causes' events, at each time point

    def _overview_counts(self) -> pl.DataFrame:
        competing = np.array([self.competing[time_points].sum() for time_points in self.groups])
        return self.totals().with_columns(competing=self._counts(competing))


def cumulative_incidence(
    formula: str,
    data: Data,
    *,
    event: object = None,
    censored: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
    level: float = 0.95,
) -> CumulativeIncidence:
    """The chance of one cause by each time, when others compete. Agrees with R's `survfit`.

    The formula is "Surv(time, cause) ~ group", with a start time for late entry. `event` names the
    cause, and `censored` the value or values that mean none: by default 0. If nobody was
    censored, give 0.
    Whole weights count people. Others are sampling weights.

    >>> data = farr.derive("example:cohort", cause="died * (1 + (care == 'nursing'))")
    >>> farr.cumulative_incidence("Surv(years, cause) ~ sex", data, event=1).at(5).height
    2

    :section: Describe (6)
    :sides: Surv ~ Groups
    :command: farr cumulative-incidence "Surv(years, cause) ~ treatment" example:cohort
        --derive "cause = died * (1 + (care == 'nursing'))" --event 1 --times 1,5
    :param weights: Counts of people, or sampling weights.
    """
    check_level(level)
    given = follow_up(formula, data, event, causes=(censored,), weights=weights, subset=subset)
    rows, line = given.on_curves()
    if events_recur(rows, line):
        raise FarrError("Rows go on after an event. Keep each person's rows up to their first.")

    def others(frame: Frame) -> Iterator[Entry]:
        yield 0, frame.outcomes[1], weighted(1.0 * given.status.competed(frame), frame)

    table, competing = line.risk_table(rows), grouped_total(rows, others, 1, len(line))[0]
    of_any_cause = product_limit(line, table._replace(events=table.events + competing))
    survival, of_any = of_any_cause.survival, of_any_cause.per_survivor
    of_event = line.just_before(survival) * line.per_person(table)
    incidence = line.accumulate(of_event * table.events)
    variance = _jackknife(rows, line, table, competing, of_event, of_any, incidence)
    return CumulativeIncidence(
        formula=given.formula,
        vocabulary=given.vocabulary,
        line=line,
        risk_table=table,
        survival=survival,
        estimate=incidence,
        std_error=np.sqrt(np.maximum(variance, 0)),
        competing=competing,
        level=level,
        facts=given.facts(rows, table.events.sum()),
        notes=announce(given.notes(rows)),
    )


def _jackknife(
    rows: Rows,
    line: Timeline,
    table: RiskTable,
    competing: Floats,
    of_event: Floats,
    of_any: Floats,
    incidence: Floats,
) -> Floats:
    """The infinitesimal jackknife: the sum of the rows' squared influences on the incidence F.

    A row's influence at t is a - F(t) b. An event of this cause adds `of_event` to a; one of any
    cause adds `of_any` to b, and that times F to a; and time at risk subtracts what is expected of
    those, A and B. So sums by time point of products of a and b give the variance at every time.
    """
    share = line.per_person(table)
    steps = of_any * (table.events + competing) * share
    big_a = line.accumulate(of_event * table.events * share + incidence * steps)
    big_b, status = line.accumulate(steps), line.status
    power = 2 if weight_type(rows) is WeightType.FRACTIONAL else 1

    def entries(frame: Frame) -> Iterator[Entry]:
        (event, time_point), entry = frame.outcomes[:2], line.entry_time_points(frame.outcomes)
        weights: Array = weights_of(frame) ** power
        a, b, ended = big_a[entry], big_b[entry], of_any[time_point] * ~status.is_censored(frame)
        for place, product in enumerate((1, a, b, a * a, a * b, b * b)):  # while it is at risk
            yield place, entry, weights * product
            yield place, time_point, -weights * product
        a = a - big_a[time_point] + event * of_event[time_point] + ended * incidence[time_point]
        b = b - big_b[time_point] + ended
        for place, product in enumerate((a * a, a * b, b * b), 3):
            yield place, time_point, weights * product

    people, a, b, aa, ab, bb = line.accumulate(grouped_total(rows, entries, 6, len(line)))
    expected = big_a - incidence * big_b
    squares = aa - 2 * incidence * ab + incidence**2 * bb
    return np.asarray(squares - 2 * expected * (a - incidence * b) + people * expected**2)
