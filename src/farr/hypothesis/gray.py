"""Gray's (1988) test that groups have the same cumulative incidence of one cause."""

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Function
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.follow_up import follow_up
from farr.hypothesis.logrank import comparison_of_groups, group_table, score_statistic
from farr.hypothesis.result import Test
from farr.models.frames.timeline import Timeline, on_timeline


def gray_test(
    formula: str,
    data: Data,
    *,
    event: object = None,
    censored: object = None,
    subset: PerRow = None,
) -> Test:
    """Test whether one cause's incidence differs between groups. Agrees with `cmprsk::cuminc`.

    The formula is "Surv(time, cause) ~ group", with `strata(x)` to compare within strata. `event`
    and `censored` are as in `cumulative_incidence`.

    >>> data = farr.derive("example:cohort", cause="died * (1 + (care == 'nursing'))")
    >>> farr.gray_test("Surv(years, cause) ~ smoking", data, event=1).df
    2.0

    :section: Compare counts and survival (12)
    :title: Gray's test
    :sides: Surv ~ Groups
    :purpose: Compare the incidence of one of competing causes between groups.
    :command: farr gray-test "Surv(years, cause) ~ treatment" example:cohort
        --derive "cause = died * (1 + (care == 'nursing'))" --event 1
    :without: plot
    """
    given = follow_up(formula, data, event, causes=(censored,), subset=subset)
    if given.rows.recipe.outcomes[2:]:
        raise FarrError(
            "Gray's test needs everyone followed from time 0. With late entry, compare ",
            Function("cumulative_incidence"),
            " at a time.",
        )
    status = given.status
    rows, line = on_timeline(given.rows, status, given.strata, every_time=True)
    labels, (lost, events, others) = group_table(
        given, rows, line, lambda frame: frame.outcomes[0] + 2 * status.competed(frame)
    )
    at_risk = line.accumulate(lost + events + others, backwards=True)
    scores, variance = _scores(line, at_risk, events, others)
    statistic, df = score_statistic(given, scores, variance)
    counts = {"n": lost + events + others, "events": events, "competing": others}
    figures = {name: table.sum(axis=1).astype(np.int64) for name, table in counts.items()}
    observed = figures["events"]
    return comparison_of_groups(
        "Gray's test",
        "incidence",
        given,
        rows,
        labels,
        figures,
        statistic=statistic,
        df=df,
        events=events.sum(),
        shares=np.column_stack([observed, observed - scores]).tolist(),
        notes=given.notes(rows),
    )


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where nobody is left to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def _scores(
    line: Timeline, at_risk: Floats, events: Floats, others: Floats
) -> tuple[Floats, Floats]:
    """Each group's observed less expected events, and their covariance (Gray's equation 2.10).

    Tables are groups by time points. Ties have a hypergeometric correction, as in cmprsk.
    """
    with np.errstate(divide="ignore"):
        survival = np.exp(line.accumulate(np.log1p(-_ratio(events + others, at_risk))))
    before = line.just_before(survival)
    steps, sizes = before * _ratio(events, at_risk), _ratio(at_risk, before)
    # A group's risk set for the subdistribution, and the pooled incidence under the hypothesis.
    adjusted, all_events = sizes * (1 - line.accumulate(steps.copy()) + steps), events.sum(axis=0)
    scores = events.sum(axis=1) - _ratio(adjusted, adjusted.sum(axis=0)) @ all_events
    total = sizes.sum(axis=0)
    pooled_steps = _ratio(all_events, total)
    free = 1 - line.accumulate(pooled_steps.copy())
    hazard, variance = _ratio(pooled_steps, free + pooled_steps), np.zeros((len(sizes),) * 2)
    for k, (size, left) in enumerate(zip(sizes, _ratio(free, survival), strict=True)):
        direct = size * (np.eye(len(sizes))[k, :, None] - _ratio(sizes, total))
        later = line.accumulate(direct * hazard, backwards=True) - direct * hazard
        of_events = direct + (1 - left) * later
        ties = np.where(all_events > 1, 1 - _ratio(all_events - 1, total * before[k] - 1), 1)
        variance += of_events * (ties * _ratio(pooled_steps, size)) @ of_events.T
        ties = np.where(others[k] > 1, 1 - _ratio(others[k] - 1, at_risk[k] - 1), 1)
        variance += later * (left**2 * ties * _ratio(others[k], size**2)) @ later.T
    return scores, variance
