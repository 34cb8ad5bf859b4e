"""The log-rank test."""

from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, listing
from farr.core.messages import Function, Option
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.display.frames import beside, columns_frame
from farr.engine.groups import Entry, grouped_total
from farr.engine.rows import Rows
from farr.formula.binding import PerRow
from farr.formula.frame import Frame
from farr.hypothesis.contingency.pearson_statistic import LEAST_EXPECTED
from farr.hypothesis.inputs.complete_cases import inputs
from farr.hypothesis.inputs.follow_up import FollowUp, follow_up, require_groups
from farr.hypothesis.result import Test, TestKind, Topic
from farr.inference.wald import chi_square_tail
from farr.models.frames.people import events_recur
from farr.models.frames.timeline import Timeline, level_names, on_timeline
from farr.models.frames.weights import STATE_THE_DESIGN, WeightType, weight_type
from farr.stats.sorted_values import SortedValues, distinct

MAX_SUMS = 2**27  # groups by time points
MAX_GROUPS = 2000


def logrank_test(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    rho: float = 0.0,
    event: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
) -> Test:
    """Test whether survival differs between groups. Agrees with R's `survival::survdiff`.

    The formula is "Surv(time, status) ~ group", with `strata(x)` to compare within strata; the
    outcome is as in `cox`. `rho=1` stresses early times, as Peto and Peto do. Weights count people.

    >>> farr.logrank_test("Surv(years, died) ~ smoking + strata(sex)", "example:cohort").df
    2.0

    :section: Compare counts and survival (11)
    :title: Log-rank test
    :sides: Surv ~ Groups
    :purpose: Compare survival between groups.
    :command: farr logrank-test "Surv(years, died) ~ treatment + strata(sex)" example:cohort
    :without: plot
    :param rho: 1 stresses early times.
    """
    if not isinstance(rho, int | float | np.integer | np.floating) or not 0 <= rho <= 100:
        raise FarrError(f"rho must be a number from 0, usually 0 or 1, not {rho!r}.")
    x, y = inputs(x, y, formula, data)
    if not isinstance(x, str) or y is None:
        raise FarrError('Give a formula and its data, as in ("Surv(time, status) ~ arm", data).')
    given = follow_up(x, y, event, weights=weights, subset=subset)
    rows, line = on_timeline(given.rows, given.status, given.strata)
    if weight_type(rows) is WeightType.FRACTIONAL:
        raise FarrError(
            "These weights are not counts of people. Compare the groups with ",
            Function("cox"),
            ". ",
            STATE_THE_DESIGN,
        )
    if events_recur(rows, line):
        raise FarrError(
            "Rows go on after an event, so events recur, but the log-rank test takes them to be "
            "independent. Keep each person's rows up to their first event, or use ",
            Function("cox"),
            " with the column for people, as in ",
            Option("cluster", "id", example=True),
            ".",
        )
    labels, (censored, events, entering) = group_table(given, rows, line, lambda f: f.outcomes[0])
    at_risk = line.accumulate(censored + events - entering, backwards=True)
    observed, expected, variance = _compare(line, at_risk, events, rho)
    statistic, df = score_statistic(given, observed - expected, variance)
    figures: dict[str, Array] = {"n": (censored + events).sum(axis=1).astype(np.int64)}
    figures |= {"observed": observed if rho else observed.astype(np.int64), "expected": expected}
    notes = given.notes(rows)
    if given.status.has_competing_causes:
        text = (
            "Competing causes count as censored, so the test compares cause-specific hazards, "
            "not the shares who have the event."
        )
        notes.append(Note(text, warns=False))
    if not rho and expected.min() < LEAST_EXPECTED:
        text = f"A group expects fewer than {LEAST_EXPECTED} events, so the p-value is rough."
        notes.append(Note(text, warns=False))
    return comparison_of_groups(
        "Log-rank test" if not rho else f"Weighted log-rank test (rho = {rho:g})",
        "survival",
        given,
        rows,
        labels,
        figures,
        statistic=statistic,
        df=df,
        events=events.sum(),
        shares=[] if rho else np.column_stack([observed, expected]).tolist(),
        notes=notes,
    )


def comparison_of_groups(
    method: str,
    kind: TestKind,
    given: FollowUp,
    rows: Rows,
    labels: dict[str, pl.Series],
    figures: dict[str, Array],
    *,
    statistic: float,
    df: int,
    events: float,
    shares: list[list[float]],
    notes: list[Note],
) -> Test:
    """The result of a chi-square test. `shares` are each group's events, and those expected."""
    return Test(
        method=method,
        subject=given.subject,
        statistic=statistic,
        statistic_name="Chi-square",
        df=float(df),
        p_value=chi_square_tail(statistic, df),
        groups=partial(columns_frame, beside(labels, figures)),
        topic=Topic(
            kind,
            given.vocabulary,
            given.status.name,
            given.status.level,
            exposures=given.groups,
            groups=labels[given.groups[0]].to_list(),
            strata=given.strata,
            shares=shares,
        ),
        rows=rows.row_counts,
        facts=given.facts(rows, events),
        notes=announce(notes),
    )


def _compare(
    line: Timeline, at_risk: Floats, events: Floats, rho: float
) -> tuple[Floats, Floats, Floats]:
    """Observed and expected events in each group, and the covariance of their differences.

    Each time has the weight S(t-)^rho, where S is the pooled Kaplan-Meier estimate (Harrington and
    Fleming 1982), and the hypergeometric variance.
    """
    everyone, all_events = np.maximum(at_risk.sum(axis=0), 1), events.sum(axis=0)
    time_weights = np.ones(len(line))
    if rho:
        with np.errstate(divide="ignore"):
            time_weights[1:] = np.exp(rho * line.accumulate(np.log1p(-all_events / everyone)))[:-1]
    shares = at_risk / everyone
    variances = time_weights**2 * all_events * (everyone - all_events) / np.maximum(everyone - 1, 1)
    variance = -np.dot(shares * variances, shares.T)
    np.fill_diagonal(variance, 0)
    np.fill_diagonal(variance, -variance.sum(axis=1))
    observed, expected = events @ time_weights, shares @ (time_weights * all_events)
    return observed, expected, variance


def group_table(
    given: FollowUp, rows: Rows, line: Timeline, kind_of: Callable[[Frame], Array]
) -> tuple[dict[str, pl.Series], list[Floats]]:
    """The groups' labels, and a table of groups by time points for each of three ways to leave.

    `kind_of` gives 0 for censoring and 1 for the event. 2 is for another cause, or for entering.
    """
    if not given.groups:
        raise FarrError('Name the groups to compare, as in "Surv(time, status) ~ treatment".')
    variables = [rows.recipe.variables[name] for name in given.groups]
    found = zip(*rows.map(lambda f: [distinct(f.values[v.name]) for v in variables]), strict=True)
    sorted_levels = [SortedValues(distinct(np.concatenate(parts))) for parts in found]
    for variable, values in zip(variables, sorted_levels, strict=True):
        require_groups(variable, values)
    shape = [len(values) for values in sorted_levels]
    if prod(shape) > MAX_GROUPS or prod(shape) * len(line) > MAX_SUMS:
        raise FarrError("There are too many groups and times. Merge groups, or round the times.")

    def entries(frame: Frame) -> Iterator[Entry]:
        places = [
            levels.at_most(frame.values[v.name]) - 1
            for v, levels in zip(variables, sorted_levels, strict=True)
        ]
        group, (_, time_point, *missed) = np.ravel_multi_index(places, shape), frame.outcomes
        people = 1.0 if frame.weights is None else frame.weights
        yield group, 3 * time_point + kind_of(frame), people
        if missed:
            yield group, 3 * missed[0] + 2, people

    table = grouped_total(rows, entries, prod(shape), 3 * len(line))
    present = np.flatnonzero(table.any(axis=1))
    if not table[:, 1::3].any():
        raise FarrError(f"There are no events ({given.status.name} = {given.status.level}).")
    labels = {
        v.name: pl.Series(level_names(v, levels.values))[places]
        for v, levels, places in zip(
            variables, sorted_levels, np.unravel_index(present, shape), strict=True
        )
    }
    return labels, [table[present, kind::3] for kind in range(3)]


def score_statistic(given: FollowUp, scores: Floats, variance: Floats) -> tuple[float, int]:
    """The chi-square U' V^- U, and its degrees of freedom, which are the rank of V."""
    scale = np.sqrt(np.where(variance.diagonal() > 0, variance.diagonal(), 1))
    sizes, axes = np.linalg.eigh(variance / scale / scale[:, None])
    along = (scores / scale @ axes)[sizes > 1e-10]
    if not len(along):
        raise FarrError(
            f"No two groups of {listing(given.groups)} are at risk together at an event, so "
            "there is nothing to compare. Check the groups, and any subset or strata."
        )
    return float(along**2 @ (1 / sizes[sizes > 1e-10])), len(along)
