"""Descriptions of data in words: columns, counts, correlations and survival curves."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import listing
from farr.core.messages import Function, Message
from farr.data.columns import Floats
from farr.data.vocabulary import Vocabulary
from farr.descriptive.crosstab import Crosstab
from farr.descriptive.description import WEIGHTED, Description, VariableSummary
from farr.descriptive.follow_up.cumulative_count import MeanCumulativeCount
from farr.descriptive.follow_up.cumulative_incidence import CumulativeIncidence
from farr.descriptive.follow_up.curves import Curves
from farr.descriptive.follow_up.kaplan_meier import KaplanMeier
from farr.descriptive.prevalence import Prevalence
from farr.effects.predictors import plain_text
from farr.hypothesis.correlation.matrix import Correlations
from farr.publish.text.associations import at_most
from farr.publish.text.explanation import Explanation, explains_data
from farr.publish.text.hypothesis_tests import CORRELATION, share
from farr.publish.text.rounding import (
    amount,
    decimals_for,
    estimate_phrase,
    fixed,
    interval_name,
    rough,
    whole,
)
from farr.publish.text.wording import capital, event_name, level_name, setting, settings


def _shares(
    words: Vocabulary, key: str, levels: list[str], counts: list[float], weights: Floats | None
) -> str:
    cells = [share(n, sum(counts)) for n in counts]
    if weights is not None:
        each = zip((100 * weights / weights.sum()).tolist(), counts, strict=True)
        cells = [f"{fixed(percent, 1)}% (n = {whole(n)})" for percent, n in each]
    return listing(
        f"{level_name(words, key, v)} in {c}" for v, c in zip(levels, cells, strict=True)
    )


def _variable(words: Vocabulary, variable: VariableSummary, group: int) -> str:
    key = plain_text(variable.name)
    name, counts = words.name(key), variable.counts[group].tolist()
    missing = f", with {whole(variable.missing[group])} missing" if variable.missing[group] else ""
    if not sum(counts):
        return f"there were no values of {name}"
    if variable.figures is None:
        weights = None if variable.weights is None else variable.weights[group]
        shares = _shares(words, key, [*variable.levels], counts, weights)
        return f"the value of {name} was {shares}{missing}"
    if variable.kind in ("date", "time"):
        return f"there were {whole(counts[0])} {variable.kind}s in {name}{missing}"
    figures = variable.figures[group].tolist()
    places = max(0, decimals_for(figures[1] if figures[1] > 0 else abs(figures[0]), 3))
    mean, sd, _, low, median, high, _ = (fixed(value, places) for value in figures)
    spread = "" if math.isnan(figures[1]) else f" (SD {sd})"
    unit = "days" if variable.kind == "span" else words.unit(key)
    return (
        f"the mean {name} was {amount(mean, unit)}{spread} and the median "
        f"{median} (quartiles {low} to {high}){missing}"
    )


@explains_data(Description)
def explain_description(result: Description, words: Vocabulary) -> Explanation:
    def sentences() -> Iterator[str]:
        for variable in result.variables:
            for i, group in enumerate(result.groups):
                where = (
                    f"where {setting(words, plain_text(result.by), group)}, " if result.by else ""
                )
                yield capital(f"{where}{_variable(words, variable, i)}.")

    opening = f"The description covers {whole(result.rows.used)} rows."
    if result.is_weighted:
        opening += f" {WEIGHTED}"
    return Explanation.saying([opening, *at_most(sentences(), 60)], result.notes)


@explains_data(Crosstab)
def explain_crosstab(result: Crosstab, words: Vocabulary) -> Explanation:
    """The shares are within rows, unless the table's are within columns."""
    counts = result.counts
    order = -1 if result.percent == "column" else 1
    keys, levels = [plain_text(name) for name in counts.names][::order], counts.levels[::order]
    table = counts.table.T if order < 0 else counts.table
    totals = np.atleast_2d(result.totals.T if order < 0 else result.totals)
    findings = [] if counts.weighted is None else [WEIGHTED]
    for i, row in enumerate(np.atleast_2d(table).tolist()):
        where = ""
        if table.ndim == 2:
            group = levels[0][i]
            where = (
                f"where {setting(words, keys[0], group)}, " if counts.labelled else f"in {group}, "
            )
        weights = None if counts.weighted is None else totals[i]
        shares = _shares(words, keys[-1], [*levels[-1]], row, weights) if sum(row) else "never seen"
        what = f"value of {words.name(keys[-1])}" if counts.labelled else "category"
        findings.append(capital(f"{where}the {what} was {shares}."))
    caution = Message(
        "These are counts, not a test. For one, use ",
        Function("chisq_test"),
        " or ",
        Function("fisher_test" if counts.weighted is None else "glm"),
        ".",
    )
    return Explanation.saying(at_most(findings), [caution, *result.notes])


@explains_data(Prevalence)
def explain_prevalence(result: Prevalence, words: Vocabulary) -> Explanation:
    event, findings = event_name(words, plain_text(result.outcome), result.event), []
    counts = zip(result.figures["events"].tolist(), result.figures["n"].tolist(), strict=True)
    for group, bounds, (events, n) in zip(result.groups, result.bounds, counts, strict=True):
        where = settings(words, result.by, group)
        text = (
            f"the {result.quantity} of {event} was "
            f"{estimate_phrase((100 * bounds).tolist(), result.level, '%')}; "
            f"the sample had {whole(events)} of {whole(n)}."
        )
        findings.append(capital(f"where {where}, {text}" if where else text))
    cautions = []
    if result.age:
        cautions.append(
            f"These figures are for a standard distribution of {words.name(plain_text(result.age))}"
            ", so they compare only with others that use the same standard."
        )
    return Explanation.saying(at_most(findings), [*cautions, *result.notes])


@explains_data(Correlations)
def explain_correlations(result: Correlations, words: Vocabulary) -> Explanation:
    pairs = [row for row in result.tidy().iter_rows() if not math.isnan(row[2])]
    findings = [
        f"{result.method} between {words.name(x)} and {words.name(y)} was {fixed(r, 2)} "
        f"({whole(n)} rows)."
        for x, y, r, n in sorted(pairs, key=lambda row: -abs(row[2]))
    ]
    caution = CORRELATION.format("linear" if result.is_linear else "monotonic")
    return Explanation.saying(
        at_most(findings) or ["No correlation could be computed."], [caution, *result.notes]
    )


def _median(figures: list[float | None], unit: str, level: float) -> str:
    median, *ends = figures
    if median is None:
        return "not reached"
    span = " to ".join("not reached" if end is None else rough(end) for end in ends)
    return f"{amount(rough(median), unit)} ({interval_name(level)} {span})"


def _by_group(
    result: Curves, table: pl.DataFrame, words: Vocabulary
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """For each row of a table of groups: how its sentence opens, and its figures."""
    names = [variable.name for variable, _ in result.line.strata]
    for row in table.iter_rows():
        where = settings(words, names, row[: len(names)])
        yield f"Where {where}" if where else "In all", row[len(names) :]


@explains_data(CumulativeIncidence)
def explain_incidence(result: CumulativeIncidence, words: Vocabulary) -> Explanation:
    event = event_name(words, plain_text(result.status), result.event, is_timed=True)
    findings = []
    by = amount(rough(result.horizon), words.unit(plain_text(result.time)))
    for opening, (n, events, competing, _, *figures) in _by_group(result, result.overview(), words):
        text = (
            f"{whole(events)} of {whole(n)} had {event}, and {whole(competing)} a competing event"
        )
        if None not in figures:
            estimate, low, high = (f"{100 * value:.1f}" for value in figures)
            interval = f"{interval_name(result.level)} {low} to {high}"
            text += f"; the cumulative incidence by {by} was {estimate}% ({interval})"
        findings.append(f"{opening}, {text}.")
    caution = "The estimates assume that those who were censored had the same outlook as the rest."
    return Explanation.saying(at_most(findings), [caution, *result.notes])


@explains_data(MeanCumulativeCount)
def explain_mean_count(result: MeanCumulativeCount, words: Vocabulary) -> Explanation:
    findings = []
    by = amount(rough(result.horizon), words.unit(plain_text(result.time)))
    for opening, (n, events, _, mean, low, high) in _by_group(result, result.overview(), words):
        text = f"the number of events was {whole(events)}, and of people {whole(n)}"
        if mean is not None:
            places = max(0, decimals_for(mean or 1, 3))
            text += f"; the mean number per person by {by} was {fixed(mean, places)}"
            if low is not None:
                span = f"{fixed(low, places)} to {fixed(high, places)}"
                text += f" ({interval_name(result.level)} {span})"
        findings.append(f"{opening}, {text}.")
    caution = (
        "The estimates assume that people would have gone on having events at the same rate as "
        "the rest while they were not followed. Where many die, that overstates the number."
    )
    return Explanation.saying(at_most(findings), [caution, *result.notes])


@explains_data(KaplanMeier)
def explain_curves(result: KaplanMeier, words: Vocabulary) -> Explanation:
    event = event_name(words, plain_text(result.status), result.event, is_timed=True)
    event = "the event" if result.line.status.is_implied else event
    unit, findings = words.unit(plain_text(result.time)), []
    median_name = "weighted median" if result.is_weighted else "median"
    table = result.totals() if result.caution else result.median()
    rows = _by_group(result, table, words)
    for (opening, (n, events, *median)), entry in zip(rows, result.entries.tolist(), strict=True):
        if result.line.clocks[1:]:
            text = f"{whole(events)} of {whole(n)} rows of follow-up ended in "
        else:
            text = f"{whole(events)} of {whole(n)} had "
        if not median:
            text += event
        else:
            given = f"among those with none by {amount(rough(entry), unit)} " if entry else ""
            text += f"an event, and {given}the {median_name} time to {event} was "
            text += _median(median, unit, result.level)
        findings.append(f"{opening}, {text}.")
    cautions = []
    if not result.caution:
        cautions.append(
            "The estimates assume that those who were censored had the same outlook as those who "
            "remained."
        )
    if result.line.strata:
        tests = Message(Function("cox"))
        if not (result.is_weighted or result.clustered):
            tests = Message(Function("logrank_test"), " or ", tests)
        cautions.append(Message("To compare the groups, use ", tests, "."))
    return Explanation.saying(at_most(findings), [*cautions, *result.notes])
