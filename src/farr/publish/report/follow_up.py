"""What a report says of time to an event: follow-up, rates, and risk or survival at one time."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from farr.descriptive.follow_up.kaplan_meier import KaplanMeier
from farr.descriptive.group_estimates import BOUNDED
from farr.display.case import capitalised
from farr.effects.covariate_patterns import as_text
from farr.effects.group_counts import count_unit, group_counts, own_cluster
from farr.formula.parser import parse_expression
from farr.publish.report.absolute_risks import (
    number_needed_notes,
    number_needed_sentence,
    percents,
)
from farr.publish.report.analysis.survival_study import SurvivalStudy, hazard_name
from farr.publish.report.sensitivity import comparison_labels
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.text.rounding import (
    amount,
    figures_of,
    fixed,
    interval_name,
    p_cell,
    p_phrase,
    rough,
    whole,
)
from farr.publish.text.wording import capital

_IN_A_YEAR = {"years": 1.0, "months": 12.0, "weeks": 365.25 / 7, "days": 365.25}


def _clock(study: SurvivalStudy) -> str:
    return study.fit.recipe.outcomes[-2].name


def _unit(study: SurvivalStudy) -> str:
    """The time's unit, if it was given, is the column's name, or follows from days / 365.25."""
    clock = _clock(study)
    if unit := study.wording.words.unit(clock):
        return unit
    node = parse_expression(clock)
    if node.operators == ("/",) and node.children[-1].text in ("365", "365.24", "365.25"):
        return "years"
    return clock.lower() if clock.lower() in _IN_A_YEAR else ""


def _duration(study: SurvivalStudy, time: float, digits: int = 3) -> str:
    text, unit = rough(time, digits), _unit(study)
    return amount(text, unit) if unit else f"{study.wording.words.name(_clock(study))} = {text}"


def _person_time(study: SurvivalStudy) -> tuple[str, float]:
    """Its name, and what the sum of times is divided by."""
    unit = _unit(study)
    if per_year := _IN_A_YEAR.get(unit.lower().removesuffix("s") + "s"):
        return "person-years", per_year
    return f"person-{unit}" if unit else "units of person-time", 1.0


def follow_up_sentence(study: SurvivalStudy) -> str:
    if study.follow_up is None:
        return ""
    name, divisor = _person_time(study)
    everyone = study.follow_up.everyone.row(0, named=True)
    text = f"There were {whole(everyone['events'])} events in {_total(everyone, divisor)} {name}."
    if (median := everyone["median"]) is not None:
        time = amount(rough(median), _unit(study) or "units of time")
        text += f" Median follow-up was {time}."
    return text


def _total(row: Mapping[str, Any], divisor: float) -> str:
    time = row["person_time"] / divisor
    return whole(round(time)) if time >= 100 else fixed(time, 1)


def has_rate_intervals(study: SurvivalStudy) -> bool:
    """Poisson intervals need independent events, each of which counts once."""
    if study.follow_up is None or study.follow_up.groups is None:
        return False
    fit = study.fit
    return not (study.is_weighted or fit.inference.variance or fit.info.has_recurrent_events)


def _rate_cell(study: SurvivalStudy, events: float, time: float) -> str:
    """Per 1,000 units of time, with Garwood's exact interval, as in R's poisson.test."""
    tail = (1 - study.level) / 2
    counts = (
        events,
        special.gammaincinv(events, tail) if events else 0.0,
        special.gammainccinv(events + 1, tail),
    )
    rates = (1000 * float(count) / time if time else np.nan for count in counts)
    rate, low, high = (fixed(rate, 1) if rate >= 1 else rough(rate) for rate in rates)
    return f"{rate} ({low} to {high})" if time and has_rate_intervals(study) else rate


def rates_table(study: SurvivalStudy) -> JournalTable | None:
    if study.follow_up is None or (groups := study.follow_up.groups) is None:
        return None
    (name, divisor), rows = _person_time(study), []
    for row in groups.to_dicts():
        group = study.wording.value(study.exposure, as_text(row[groups.columns[0]]))
        cells = [
            whole(row["events"]),
            _total(row, divisor),
            _rate_cell(study, row["events"], row["person_time"] / divisor),
        ]
        rows.append(Row([group, *cells]))
    interval = f" ({interval_name(study.level)})" if has_rate_intervals(study) else ""
    return JournalTable(
        title=capital(f"events and rates, by {study.exposure_name}"),
        headings=[
            capital(study.exposure_name),
            "Events",
            capitalised(name),
            f"Rate per 1,000 {name}{interval}",
        ],
        rows=rows,
        footnotes=[
            "Counts and rates are unweighted." if study.is_weighted else "Rates are not adjusted."
        ],
        figures=groups,
    )


def _risk(survival: Mapping[str, Any]) -> dict[str, float]:
    estimate, low, high = (1 - survival[name] for name in ("estimate", "conf_high", "conf_low"))
    return {"estimate": estimate, "conf_low": low, "conf_high": high}


def horizon_sentence(study: SurvivalStudy) -> str:
    """The second group's risk against the first's, where the design makes it a risk."""
    if not (study.curves and study.gives_risks and len(study.exposure.groups) == 2):
        return ""
    at = study.curves.at(study.landmark).fill_null(np.nan)
    if at["estimate"].is_nan().any() or (at["estimate"] == 0).all():
        return ""
    wording, when = study.wording, _duration(study, study.landmark, 6)
    # Crude risks could point the other way from the adjusted ratio that they follow.
    if not wording.words.randomised and (adjusted := study.adjusted_risks):
        risks = zip(adjusted.means.table.to_dicts(), study.standard_values.values(), strict=True)
        first, second = (f"{percents(r).estimate}% for {study.group_name(v)}" for r, v in risks)
        return f"The adjusted risk of {wording.outcome} by {when} was {second} and {first}."
    first, second = (
        f"{percents(_risk(row)).estimate}% for {study.group_name(row[at.columns[0]])}"
        for row in at.to_dicts()
    )
    text = f"The {study.unadjusted} risk of {wording.outcome} by {when} was {second} and {first}"
    if (differences := study.risk_differences) is None:
        return f"{text}."
    row = differences.fill_null(np.nan).row(0, named=True)
    if not (difference := percents(row)).has_interval:
        return f"{text}."
    return (
        f"{text} (difference {difference.estimate} percentage points, {interval_name(study.level)} "
        f"{difference.span}). {number_needed_sentence(study, row)}"
    ).strip()


def _median_cell(row: Mapping[str, Any]) -> str:
    median, low, high = ("not reached" if np.isnan(row[k]) else rough(row[k]) for k in BOUNDED)
    return median if np.isnan(row["estimate"]) else f"{median} ({low} to {high})"


def survival_table(study: SurvivalStudy, curves: KaplanMeier) -> JournalTable:
    wording, medians = study.wording, curves.median().fill_null(np.nan)
    key, rows = medians.columns[0] if study.grouping else None, []
    counts = group_counts(study.fit, [study.exposure] if key else [])
    survivals = curves.at(study.landmark).fill_null(np.nan)
    for median, survival in zip(medians.to_dicts(), survivals.to_dicts(), strict=True):
        group = wording.value(study.exposure, as_text(median[key])) if key else "All"
        count = counts[(as_text(median[key]),) if key else ()]
        events = f"{whole(count.events or 0)}/{whole(count.n)}"
        share = percents(_risk(survival) if study.gives_risks else survival)
        rows.append(Row([group, events, _median_cell(median), share.cell]))
    interval, when = interval_name(study.level), _duration(study, study.landmark, 6)
    unit = _unit(study) or wording.words.name(_clock(study))
    headings = [
        capital(study.exposure_name) if key else "",
        "Events/N" if count_unit(study.fit) == "people" else "Events/observations",
        f"Median time to the event, {unit} ({interval})",
        f"{'Risk by' if study.gives_risks else 'Free of the event at'} {when}, % ({interval})",
    ]
    if (differences := study.risk_differences) is not None:
        headings.append(f"Difference, percentage points ({interval})")
        cells = ["ref", *(percents(row).cell for row in differences.fill_null(np.nan).to_dicts())]
        rows = [Row([*row.cells, cell]) for row, cell in zip(rows, cells, strict=True)]
    footnotes = ["Kaplan-Meier estimates."]
    if study.is_weighted:
        footnotes.append("Counts are unweighted.")
    if cluster := own_cluster(study.fit):
        footnotes.append(
            "These intervals, and the bands of the curves, take observations to be independent. "
            f"They do not allow for clustering by {wording.words.name(cluster.name)}."
        )
    footnotes += number_needed_notes(study, differences)
    if study.logrank:
        footnotes.append(f"Log-rank test: {p_phrase(study.logrank.p_value)}.")
    title = capital(f"{study.unadjusted} {'risk and ' if study.gives_risks else ''}survival")
    return JournalTable(title, headings, rows, footnotes=footnotes)


def _by_group(
    study: SurvivalStudy,
    title: str,
    headings: list[str],
    columns: list[list[str]],
    footnotes: list[str],
) -> JournalTable:
    """The first of `columns` has the groups' values."""
    groups = [study.wording.value(study.exposure, v) if study.grouping else v for v in columns[0]]
    first, interval = capital(study.exposure_name), interval_name(study.level)
    return JournalTable(
        capital(f"{title} {_duration(study, study.landmark, 6)}"),
        [first if study.grouping else "", *(f"{heading} ({interval})" for heading in headings)],
        [Row(list(cells)) for cells in zip(groups, *columns[1:], strict=True)],
        footnotes=footnotes,
    )


def _percent_cells(table: pl.DataFrame) -> list[str]:
    return [percents(row).cell for row in table.select(BOUNDED).fill_null(np.nan).to_dicts()]


def incidence_sentence(study: SurvivalStudy) -> str:
    if not (study.incidence and study.gives_risks and len(study.exposure.groups) == 2):
        return ""
    at = study.incidence.at(study.landmark)
    if at["estimate"].null_count():
        return ""
    first, second = (
        f"{percents(row).estimate}% for {study.group_name(row[at.columns[0]])}"
        for row in at.fill_null(np.nan).to_dicts()
    )
    return (
        f"The {study.unadjusted} cumulative incidence of {study.wording.outcome} by "
        f"{_duration(study, study.landmark, 6)} was {second} and {first}."
    )


def competing_tables(study: SurvivalStudy) -> Iterator[JournalTable]:
    if study.incidence:
        at = study.incidence.at(study.landmark)
        groups = list(map(as_text, at[:, 0])) if study.grouping else ["All"]
        notes = ["Aalen-Johansen estimates, which allow for the competing causes."]
        notes += [f"Gray's test: {p_phrase(study.gray.p_value)}."] if study.gray else []
        title = f"{study.unadjusted} cumulative incidence of {study.wording.outcome} by"
        columns = [groups, _percent_cells(at)]
        table = _by_group(study, title, ["Cumulative incidence, %"], columns, notes)
        yield replace(table, figures=at)
    if study.other_hazard and study.adjusted.comparisons:
        headings, rows = ["Comparison"], [[label] for label in comparison_labels(study)]
        for effect in (study.adjusted, study.other_hazard):
            headings += [f"{hazard_name(effect.predictor.fit)} ({interval_name(study.level)})", "p"]
            for row, one in zip(rows, effect.comparisons, strict=True):
                ratio = figures_of(one.estimate, one.conf_low, one.conf_high, True)
                row += [ratio.cell, p_cell(one.p_value)]
        note = (
            "Both models have the same terms. The cause-specific ratio compares rates among those "
            "still free of every cause. The subdistribution ratio says whether the cumulative "
            "incidence is higher or lower, which also depends on the competing causes."
        )
        title = f"The two hazard ratios for the {study.relation}"
        yield JournalTable(title, headings, list(map(Row, rows)), footnotes=[note])


def adjusted_survival_tables(study: SurvivalStudy) -> Iterator[JournalTable]:
    if risks := study.adjusted_risks:
        columns = [
            list(study.standard_values),
            _percent_cells(risks.means.table),
            ["ref", *_percent_cells(risks.table)],
        ]
        notes = ["Each is the average of what the model predicts if all had that value."]
        notes += number_needed_notes(study, risks.table)
        if len(risks.table) == 1:
            difference = risks.table.fill_null(np.nan).row(0, named=True)
            notes += filter(None, [number_needed_sentence(study, difference)])
        title = f"adjusted risk of {study.wording.outcome} by"
        headings = ["Risk, %", "Difference, percentage points"]
        table = _by_group(study, title, headings, columns, notes)
        yield replace(table, figures=risks.means.tidy())
    if means := study.restricted_means:
        each, differences = (
            [
                figures_of(estimate, low, high, False).cell
                for estimate, low, high in part.select(BOUNDED).fill_null(np.nan).rows()
            ]
            for part in (means.tidy(), means.difference())
        )
        columns = [list(map(as_text, means.tidy()[:, 0])), each, ["ref", *differences]]
        title = f"{study.unadjusted} restricted mean time free of {study.wording.outcome}, up to"
        note = "Given because the check of proportional hazards failed. It does not assume them."
        table = _by_group(study, title, ["Mean time", "Difference"], columns, [note])
        yield replace(table, figures=means.tidy())
