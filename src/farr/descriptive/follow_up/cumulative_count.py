"""The mean cumulative count of recurrent events, by Nelson and Aalen's estimator."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_level
from farr.core.messages import Option
from farr.data.columns import Array
from farr.data.identifiers import has_id_name
from farr.data.reading import open_source
from farr.data.sources import Data
from farr.data.study_design import ANY_STEP
from farr.descriptive.follow_up.curve_variance import ProductLimit, curve_variance
from farr.descriptive.follow_up.curves import CumulativeCurves
from farr.engine.rows import Rows
from farr.formula.binding import PerRow
from farr.formula.frame import Frame
from farr.hypothesis.inputs.follow_up import follow_up
from farr.models.frames.clusters import cluster_codes
from farr.models.frames.timeline import Timeline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeanCumulativeCount(CumulativeCurves):
    """For each group, the mean number of events that a person has had by each time. `survival` is
    1 throughout, as an event ends nobody's follow-up."""

    title = "Mean cumulative count (Nelson-Aalen)"
    upper_limit = np.inf

    people: Array  # in each group

    def totals(self) -> pl.DataFrame:
        """Each group's people, `n`, and events."""
        return super().totals().with_columns(n=self.people)

    def differences(self, time: float) -> pl.DataFrame:
        """Each group's mean count by `time` minus the first group's, with Wald's interval."""
        return self._differences(time, np.inf)

    def risk_differences(self, time: float) -> NoReturn:
        raise FarrError("A mean count is not a risk. Compare the groups with differences(time).")


def mean_cumulative_count(
    formula: str,
    data: Data,
    *,
    id: str | None = None,
    event: object = None,
    subset: PerRow = None,
    level: float = 0.95,
) -> MeanCumulativeCount:
    """The mean number of recurrent events by each time. Agrees with `cumhaz` of R's `survfit`.

    The formula is "Surv(start, stop, event) ~ group", with a row for each stretch of a person's
    time at risk. The errors allow for some people having more events than others.

    >>> rows = farr.split_time("Surv(years, died)", "example:cohort", at=1)
    >>> farr.mean_cumulative_count("Surv(start, years, died) ~ sex", rows, id="id").at(5).height
    2

    :section: Describe (8)
    :sides: Surv ~ Groups
    :command: farr mean-cumulative-count "Surv(years, died) ~ sex" example:cohort --id id
    :param id: The column that identifies people.
    """
    check_level(level)
    given = follow_up(formula, data, event, cluster=id, subset=subset)
    if (person := given.rows.recipe.cluster) is None:
        names = filter(has_id_name, open_source(data, honours=ANY_STEP).names)
        remedy = Option("id", "id", example=True, choices=list(names))
        raise FarrError("Name the column that identifies people, as in ", remedy, ".")
    rows, line = given.on_curves()
    people, table = _people(rows, line, person.name), line.risk_table(rows)
    notes = given.notes(rows)
    per_person = line.per_person(table)
    # A row's influence has the form of that on log survival, with all at risk in place of those
    # left, and the sum of events / at_risk**2 in place of Greenwood's.
    ones = np.ones(len(line))
    fitted = ProductLimit(ones, line.accumulate(table.events * per_person**2), table.at_risk)
    clustered = curve_variance(None, rows, line, fitted)
    error = np.sqrt(np.maximum(clustered.variance(), 0))
    error[people[line.stratum] < 2] = np.nan
    if given.status.has_competing_causes:
        text = (
            "The other causes count as censored. If they end a person's events, as death does, "
            "the curve overstates the mean number that people have."
        )
        notes.append(Note(text))
    return MeanCumulativeCount(
        formula=given.formula,
        vocabulary=given.vocabulary,
        line=line,
        risk_table=table,
        survival=ones,
        estimate=line.accumulate(table.events * per_person),
        std_error=error,
        people=people[people > 0],
        clustered=clustered,
        level=level,
        facts=[*given.facts(rows, table.events.sum()), "Intervals: robust, on the log scale"],
        notes=announce(notes),
    )


def _people(rows: Rows, line: Timeline, id: str) -> Array:
    """How many there are in each stratum. Nobody may be at risk twice at once."""

    def read(frame: Frame) -> list[Array]:
        *start, stop = line.ranks(frame)
        return [line.stratum[frame.outcomes[1]], start[0] if start else np.zeros_like(stop), stop]

    stratum, start, stop = map(np.concatenate, zip(*rows.map(read), strict=True))
    person, n = cluster_codes(rows)
    order = np.argsort(person * line.span + start)
    before, after = order[:-1], order[1:]
    if ((person[before] == person[after]) & (start[after] < stop[before])).any():
        raise FarrError(
            f"Some rows with the same {id} overlap in time. Write Surv(start, stop, event), with "
            "each row starting no earlier than that person's last one stopped."
        )
    return np.bincount(np.unique(stratum * n + person) // n, minlength=len(line.openings))
