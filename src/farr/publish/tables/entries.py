"""What one predictor's effect puts in a regression table, and where."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from farr.effects.associations import Comparison, Effect, trend_of
from farr.effects.group_counts import Count, count_unit, group_counts, has_events
from farr.models.fit import Fit
from farr.publish.text.rounding import figures_of, p_cell, whole
from farr.publish.text.wording import Wording, capital


class Place(NamedTuple):
    """Models that fill the same place share a row."""

    predictor: str
    section: str
    line: str = ""  # empty for the section's own row
    value: str = ""  # as stored, since two values can be given one label


class Entry(NamedTuple):
    place: Place
    outcome: str | None  # which of a multinomial model's
    estimate: str = ""
    p_value: float = math.nan
    row_counts: Count | None = None
    comparison: Comparison | None = None
    is_reference: bool = False

    @property
    def cells(self) -> list[str]:
        return [self.estimate, p_cell(self.p_value)]


class CountFormat(NamedTuple):
    """How a fit's counts are headed and written, so that rows never pass for people."""

    heading: str
    has_share: bool = True  # whether events are a share of what is counted
    has_several_rows: bool = False  # for some person
    is_by_row: bool = False  # each row has its own yes or no, so people are counted apart
    is_case_control: bool = False  # the share of cases was set by sampling, so it is not given

    def cell(self, count: Count | None) -> str:
        if count is None or count.events is None:
            return whole(count.n) if count else ""
        total = count.rows if self.is_by_row else count.n
        if self.is_case_control:
            return f"{whole(count.events)}/{whole(total - count.events)}"
        share = f" ({100 * count.events / total:.1f})" if total and self.has_share else ""
        people = f"; {whole(count.n)}" if self.is_by_row else ""
        return f"{whole(count.events)}/{whole(total)}{share}{people}"


def count_format(fit: Fit) -> CountFormat:
    with_events = has_events(fit)
    if with_events and (fit.info.is_conditional or fit.vocabulary.design == "case_control"):
        return CountFormat("Cases/controls", is_by_row=True, is_case_control=True)
    if count_unit(fit) == "rows":
        if fit.is_timed:
            return CountFormat("Events/rows", has_share=False)
        return CountFormat("Events/rows (%)" if with_events else "Rows")
    total = group_counts(fit)[()] if fit.recipe.cluster else None
    if total is None or total.n == total.rows:
        events = "Cases" if fit.vocabulary.design == "cross_sectional" else "Events"
        if with_events and fit.study_design and fit.recipe.weights:  # the share would be unweighted
            return CountFormat(f"{events}/N", has_share=False)
        return CountFormat(f"{events}/N (%)" if with_events else "n")
    if fit.info.has_recurrent_events:
        return CountFormat("Events/people", has_share=False, has_several_rows=True)
    if fit.is_timed or not with_events:
        return CountFormat("Events/people (%)" if with_events else "People", has_several_rows=True)
    return CountFormat("Events/rows (%); people", has_several_rows=True, is_by_row=True)


def entries_of(
    wording: Wording, effect: Effect, counted: bool = True, trend: bool = False
) -> Iterator[Entry]:
    predictor, fit = effect.predictor, effect.predictor.fit
    name, first = capital(wording.name(predictor)), next(iter(fit.coef_index.outcomes or [None]))
    is_curve = predictor.shape in ("curve", "basis")
    name += " (curve)" if is_curve else ""
    if not effect.comparisons:
        yield Entry(Place(predictor.name, name), first, "not shown", effect.p_overall)
        return
    has_levels = predictor.shape == "groups"
    by = [*effect.modifiers, *([predictor] if has_levels else [])]
    counts = group_counts(fit, by) if counted else {}
    started, place = set(), Place(predictor.name, name)
    for comparison in effect.comparisons:
        where = ", ".join(wording.where(effect, comparison.where))
        if effect.reference is None or comparison.value is None:
            section, key = f"{name}, per {wording.step(effect)}", comparison.where
            place = Place(predictor.name, section, capital(where), ", ".join(key))
        else:
            section, key = (
                name + (f", where {where}" if where else ""),
                (*comparison.where, comparison.value),
            )
            place = Place(
                predictor.name,
                section,
                wording.value(predictor, comparison.value),
                comparison.value,
            )
            if (comparison.outcome, comparison.where) not in started:
                started.add((comparison.outcome, comparison.where))
                if comparison.outcome == first and (
                    is_curve or (predictor.groups[2:] and not where)
                ):
                    # A curve's points are not groups, so its rows are counted in its heading.
                    p_value = math.nan if where else effect.p_overall
                    row_counts = counts.get(comparison.where) if is_curve else None
                    yield Entry(Place(predictor.name, section), first, "", p_value, row_counts)
                base = effect.reference
                reference = Place(predictor.name, section, wording.value(predictor, base), base)
                yield Entry(
                    reference,
                    comparison.outcome,
                    "ref",
                    row_counts=counts.get((*comparison.where, base)),
                    is_reference=True,
                )
        yield Entry(
            place,
            comparison.outcome,
            _cell(effect, comparison),
            comparison.p_value,
            counts.get(key),
            comparison,
        )
    if trend and (across := trend_of(effect)):
        yield Entry(Place(predictor.name, name, "p for trend"), first, p_value=across.p_value)
    if effect.modifiers:
        tests = {"p for interaction": effect.p_interaction}
        for line, p in (tests | ({"p overall": effect.p_overall} if is_curve else {})).items():
            row = (place.section, line) if effect.reference is None else (f"{name}, {line}", "")
            if not math.isnan(p):
                yield Entry(Place(predictor.name, *row), first, p_value=p)


def _cell(effect: Effect, comparison: Comparison) -> str:
    if math.isnan(comparison.estimate):
        return "not estimable"
    estimate, is_ratio = comparison.estimate, effect.scale.is_ratio
    text = figures_of(estimate, comparison.conf_low, comparison.conf_high, is_ratio)
    is_finite = math.isfinite(estimate) and not (is_ratio and estimate == 0)
    return f"{text.cell} (no CI)" if is_finite and not text.has_interval else text.cell
