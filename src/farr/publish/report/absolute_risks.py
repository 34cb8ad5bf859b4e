"""How common the outcome is, which a ratio does not say: risks and prevalences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from farr.descriptive.group_estimates import BOUNDED
from farr.effects.marginal import Marginal
from farr.inference.measures import number_needed_to_treat
from farr.publish.report.study import Study
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.text.rounding import (
    Figures,
    figures_of,
    interval_name,
    whole,
)
from farr.publish.text.wording import capital

NEGLIGIBLE = 1e-9  # a difference in risks that is only rounding


def percents(row: Mapping[str, Any], decimals: int = 1) -> Figures:
    estimate, low, high = (100 * row[name] for name in BOUNDED)
    return figures_of(estimate, low, high, is_ratio=False, decimals=decimals)


def _decimals(risks: Marginal) -> int:
    """The same for every risk and difference: one, or more for a rare outcome."""
    rows = ([100 * row[name] for name in BOUNDED] for row in risks.means.table.to_dicts())
    needed = (figures_of(risk, low, high, is_ratio=False).decimals for risk, low, high in rows)
    return max(1, min(needed))


def risk_sentence(study: Study) -> str:
    """The last value of the exposure against the first, or nothing if there are no such risks."""
    if not study.risks or not study.fit.has_mean:
        return ""
    risks, last = study.risks.means.table.to_dicts(), study.risks.table.to_dicts()[-1]
    if not np.isfinite([*(risk["estimate"] for risk in risks), last["conf_low"]]).all():
        return ""
    wording, values, decimals = study.wording, list(study.standard_values), _decimals(study.risks)
    first, second = (
        f"{percents(risks[i], decimals).estimate}% for {study.group_name(values[i])}"
        for i in (0, -1)
    )
    difference = percents(last, decimals)
    return (
        f"The {study.probability_of(wording.outcome)} was {second} and {first} (difference "
        f"{difference.estimate} percentage points, {interval_name(study.level)} "
        f"{difference.span}). " + number_needed_sentence(study, last)
    ).strip()


def prevalence_sentence(study: Study) -> str:
    if not study.prevalence:
        return ""
    row = study.prevalence.tidy().fill_null(np.nan).row(0, named=True)
    share = percents(row)
    return (
        f"The weighted {study.probability.of(study.wording.outcome)} was {share.estimate}% "
        f"({interval_name(study.level)} {share.span}), from {whole(row['events'])} of "
        f"{whole(row['n'])} {study.wording.words.rows}."
    )


def number_needed(difference: Mapping[str, Any]) -> tuple[str, str, str] | None:
    """The number needed to treat, "fewer" or "more", and its interval.

    Where the difference may be 0, the interval passes through infinity (Altman, BMJ 1998).
    Whether the event is good or bad is not known, so "fewer" and "more" stand for his labels.
    """
    estimate, low, high = (difference[name] for name in BOUNDED)
    if not np.isfinite([estimate, low, high]).all() or abs(estimate) < NEGLIGIBLE:
        return None
    needed, *ends = (f"{number_needed_to_treat(value):,}" for value in (estimate, low, high))
    near, far = ends if estimate < 0 else ends[::-1]
    same, other = ("fewer", "more") if estimate < 0 else ("more", "fewer")
    if low * high > 0:
        return needed, same, f"{near} to {far}"
    beyond = f" to {far} for one {other}" if low * high else ""
    return needed, same, f"{near} for one {same} to infinity{beyond}"


def number_needed_sentence(study: Study, difference: Mapping[str, Any]) -> str:
    if not (study.wording.words.randomised and (found := number_needed(difference))):
        return ""
    needed, direction, span = found
    return (
        f"The number needed to treat for one {direction} participant to have "
        f"{study.wording.outcome} was {needed} ({interval_name(study.level)} {span})."
    )


def number_needed_notes(study: Study, differences: pl.DataFrame | None) -> list[str]:
    """For a table of three or more arms, whose answer gives no one difference."""
    if differences is None or len(differences) < 2 or not study.wording.words.randomised:
        return []
    pairs = zip(study.exposure.groups[1:], differences.fill_null(np.nan).to_dicts(), strict=True)
    return [
        f"{capital(study.group_name(group))}: {text}"
        for group, row in pairs
        if (text := number_needed_sentence(study, row))
    ]


def _subject(study: Study) -> str:
    each = "" if study.fit.has_mean else "each category of "
    return study.probability_of(each + study.wording.outcome)


def risk_table(study: Study, risks: Marginal) -> JournalTable:
    wording, values, decimals = study.wording, list(study.standard_values), _decimals(risks)
    has_categories, rows = not study.fit.has_mean, []
    differences = iter(risks.table.to_dicts())
    for i, risk in enumerate(risks.means.table.to_dicts()):
        place = i % len(values)
        if has_categories and place == 0:
            outcome = f"{wording.outcome} = {wording.category(risk['outcome'])}"
            rows.append(Row([capital(outcome), "", ""], heading=True))
        value = wording.value(study.exposure, values[place])
        difference = percents(next(differences), decimals).cell if place else "ref"
        rows.append(Row([value, percents(risk, decimals).cell, difference], indent=has_categories))
    weighted = "weighted " if study.is_weighted else ""
    footnotes = [f"Each is the {weighted}average of what the model predicts if all had that value."]
    if not np.isfinite(risks.table["conf_low"].to_numpy()).all():
        is_separated = study.fit.coefficients.infinite
        cause = "that is not finite" if is_separated else "that has no standard error"
        footnotes.append(f"A figure with no interval rests on an estimate {cause}.")
    interval, more = interval_name(study.level), []
    if ratios := study.risk_ratios:
        more.append(f"Risk ratio ({interval})")
        figures = ratios.tidy().fill_null(np.nan).select(BOUNDED).rows()
        cells = ["ref", *(figures_of(ratio, low, high, True).cell for ratio, low, high in figures)]
        rows = [Row([*row.cells, cell]) for row, cell in zip(rows, cells, strict=True)]
    if not has_categories:
        footnotes += number_needed_notes(study, risks.table)
    return JournalTable(
        title=capital(_subject(study)),
        headings=[
            capital(study.exposure_name),
            f"{capital(study.probability.noun)}, % ({interval})",
            f"Difference, percentage points ({interval})",
            *more,
        ],
        rows=rows,
        footnotes=footnotes,
        figures=risks.means.tidy(),
    )
