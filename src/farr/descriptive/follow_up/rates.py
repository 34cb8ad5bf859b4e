"""Events per unit of person-time: by group, compared, and standardised for age."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from farr.core.errors import FarrError, Note, announce, check_level
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.descriptive.group_estimates import GroupEstimates
from farr.descriptive.standard_population import (
    require_age_and_standard,
    standard_line,
    standard_shares,
)
from farr.formula.binding import PerRow
from farr.formula.frame import Frame
from farr.hypothesis.exact_binomial import exact_p_values, lower_bound, upper_bound
from farr.hypothesis.inputs.follow_up import follow_up, require_groups
from farr.models.frames.people import events_recur
from farr.models.frames.timeline import level_names, on_timeline

_RECURRENT = Message(
    "Events recur. The intervals take them to be independent, so are too narrow if some people "
    "are more prone than others. To allow for that, use ",
    Function("cox", options=(Option("cluster"),)),
    ".",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rates(GroupEstimates):
    """Each group's events, person-time, and rate for `per` units of that time."""

    heading = "rate"
    per: float
    age: str  # the variable that they are standardised for, if any

    def _ratios(self) -> dict[str, Floats]:
        """Given two groups' total of events, the number in one is binomial."""
        figures = super()._ratios()
        if self.age:
            return figures
        events, time = self.figures["events"].astype(np.float64), self.figures["person_time"]
        some = np.flatnonzero(events[1:] + events[0])
        own, relative = events[1:][some], time[1:][some] / time[0]
        totals = own + events[0]
        for name, bound in {"conf_low": lower_bound, "conf_high": upper_bound}.items():
            shares = bound(own, totals, (1 - self.level) / 2)
            with np.errstate(divide="ignore"):
                figures[name][some] = shares / (1 - shares) / relative
        figures["p_value"][some] = exact_p_values(own, totals, relative / (1 + relative))
        return figures


def rates(
    formula: str,
    data: Data,
    *,
    per: float = 1000,
    event: object = None,
    age: str | None = None,
    standard: Mapping[str, float] | Sequence[float] | None = None,
    subset: PerRow = None,
    level: float = 0.95,
) -> Rates:
    """Events, person-time and rates in each group. Agrees with R's `poisson.test`.

    The formula is "Surv(time, status) ~ group", or "~ 1" for everyone; the outcome is as in `cox`.
    `.ratio()` and `.difference()` compare each group with the first. To standardise directly, name
    the age groups with `age`, and give the `standard` population's number or share in each.

    >>> farr.rates("Surv(years, died) ~ sex", "example:cohort").tidy().columns[:4]
    ['sex', 'events', 'person_time', 'estimate']

    :section: Describe (7)
    :title: Incidence rates
    :sides: Surv ~ Groups
    :purpose: Events per person-time: by group, compared, or age-standardised.
    :command: farr rates "Surv(years, died) ~ sex" example:cohort --per 100
    :param per: Rates are for this much person-time, in the unit of the time.
    :param age: The age groups to standardise over: a column, or cut() of one.
    :param standard: The standard population in each age group, in order.
    """
    check_level(level)
    if not isinstance(per, int | float | np.integer) or not 1e-100 < per < 1e100:
        raise FarrError(
            Option("per"),
            f" is a number above 0 and of ordinary size, such as 1000; not {per!r:.40}.",
        )
    require_age_and_standard(age, standard)
    given = follow_up(formula, data, event, subset=subset)
    written, names = given.formula, list(dict.fromkeys([*given.groups, *given.strata]))
    if age is not None:
        given = follow_up(f"{written} + {age}", data, event, subset=subset)
        if len(added := [name for name in given.groups if name not in names]) != 1:
            raise FarrError(Option("age"), " is one variable of groups that is not in the formula.")
        names += added
    rows, line = on_timeline(given.rows, given.status, names)
    for variable, values in line.strata:
        require_groups(variable, values)

    def totals(frame: Frame) -> Floats:
        happened, time_point = frame.outcomes[:2]
        *start, stop = (frame.values[name].astype(np.float64) for name in line.clocks)
        each = (None, happened, stop - start[0] if start else stop)
        return np.array(
            [np.bincount(line.stratum[time_point], v, len(line.openings)) for v in each]
        )

    sums: Floats = rows.total(totals)
    time_points, sums = line.openings[sums[0] > 0], sums[1:, sums[0] > 0]
    ages = level_names(line.strata[-1][0], line.strata[-1][1].values) if age else [""]
    shares = standard_shares(standard, ages) if age else np.ones(1)
    group, band = np.divmod(line.keys[time_points] // line.span, len(ages))
    _, firsts, group = np.unique(group, return_index=True, return_inverse=True)
    events, time = table = np.zeros((2, len(firsts), len(ages)))
    table[:, group, band] = sums
    labels = line.labels(time_points[firsts])
    age = names[-1] if age else ""
    labels.pop(age, None)
    for empty, band in np.argwhere(time == 0)[:1].tolist():
        cell = [f"{name} = {levels[empty]}" for name, levels in labels.items()]
        where = ", ".join([*cell, f"{age} = {ages[band]}"] if age else cell) or "these rows"
        remedy = "Use wider age groups." if age else "Check the times."
        raise FarrError(f"There is no person-time for {where}, so there is no rate. {remedy}")
    facts = given.facts(rows, events.sum())
    if age:
        facts.append(standard_line(age, ages, shares))
        facts.append("Intervals: Fay and Feuer's for rates; Wald's for differences and log ratios")
    else:
        facts.append("Intervals: exact for rates and ratios; Wald's for differences")
    notes = given.notes(rows)
    if events_recur(rows, line):
        notes.append(Note(_RECURRENT))
    counts = {"events": events.sum(axis=1).astype(np.int64), "person_time": time.sum(axis=1)}
    return Rates(
        title=f"{'Standardised rates' if age else 'Rates'} per {per:,.10g}: {written}",
        time=line.clocks[-1],
        status=given.status,
        labels=labels,
        figures=counts | _weighted_counts(events, per * shares / time, level),
        per=per,
        age=age,
        level=level,
        vocabulary=given.vocabulary,
        facts=facts,
        notes=announce(notes),
    )


def _weighted_counts(events: Floats, weights: Floats, level: float) -> dict[str, Floats]:
    """Each row's weighted sum of Poisson counts, with Fay and Feuer's gamma interval.

    For one count it is the exact Poisson interval (Stat Med 1997; 16: 791).
    """
    total, variance = np.vecdot(events, weights), np.vecdot(events, weights**2)
    largest, tail = weights.max(axis=1), (1 - level) / 2

    def quantile(mean: Floats, variance: Floats, share: float) -> Floats:
        with np.errstate(invalid="ignore"):
            found = special.gammaincinv(mean**2 / variance, share) * variance / mean
        return np.where(mean > 0, found, 0)

    return {
        "estimate": total,
        "std_error": np.sqrt(variance),
        "conf_low": quantile(total, variance, tail),
        "conf_high": quantile(total + largest, variance + largest**2, 1 - tail),
    }
