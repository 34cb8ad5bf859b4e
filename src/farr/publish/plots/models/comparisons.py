"""Forest plots of a fit and of the analyses that follow from it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, groupby, product

import numpy as np
import polars as pl

from farr.core.errors import listing
from farr.effects.adjusted_means import PairwiseComparisons
from farr.effects.associations import Effect, Scale, effect_of, steps_of
from farr.effects.confounding import Confounding
from farr.effects.covariate_patterns import as_text
from farr.effects.estimates import Estimates, comparison
from farr.effects.group_counts import Count, group_counts
from farr.effects.group_counts import has_events as counts_events
from farr.effects.marginal import Marginal, StandardisedMeans
from farr.effects.predictors import (
    Predictor,
    comparable,
    find_predictor,
    plain_name,
    plain_text,
    predictors_of,
)
from farr.effects.subgroups import Subgroups
from farr.inference.measures import DIFFERENCE, ESTIMATE, GEOMETRIC_MEAN_RATIO, MEAN, RISK, Measure
from farr.prediction.bootstrap import Bootstrap
from farr.publish.plots.figure import Plot
from farr.publish.plots.forest import ForestRow, forest
from farr.publish.plots.kinds import draws
from farr.publish.plots.style import (
    wrapped,
)
from farr.publish.tables.entries import count_format
from farr.publish.text.estimates import figures_in
from farr.publish.text.exposures import model_figures
from farr.publish.text.follow_up import time_name
from farr.publish.text.rounding import p_cell
from farr.publish.text.wording import Wording, capital, interval_in_words, level_name, value_name


def effect_axis(wording: Wording, measure: Measure, net: bool = True) -> str:
    if measure is not DIFFERENCE:
        return f"{measure} for {wording.outcome}"
    return f"difference in {wording.quantity(net=net)}" + (
        f" ({wording.outcome_unit})" if wording.outcome_unit else ""
    )


def _effect_rows(wording: Wording, effect: Effect) -> list[ForestRow]:
    predictor, rows = effect.predictor, []
    name = capital(wording.name(predictor))
    for (outcome, where), group in groupby(effect.comparisons, lambda c: (c.outcome, c.where)):
        context = [*wording.where(effect, where), *([wording.category(outcome)] if outcome else [])]
        suffix = f" ({'; '.join(context)})" if context else ""
        if effect.reference is None:
            rows += [
                ForestRow(f"{name}, per {wording.step(effect)}{suffix}", c[3:6]) for c in group
            ]
            continue
        reference = wording.value(predictor, effect.reference)
        rows.append(ForestRow(name + suffix))
        rows.append(ForestRow(reference, is_reference=True, is_indented=True))
        for c in group:
            rows.append(
                ForestRow(wording.value(predictor, c.value or ""), c[3:6], is_indented=True)
            )
    return rows or [ForestRow(name, [np.nan] * 3)]


def _reach(effect: Effect) -> float:
    """How far its intervals extend from the null line, along the axis."""
    figures = np.array([comparison[3:6] for comparison in effect.comparisons], float)
    with np.errstate(all="ignore"):
        distances = np.abs(np.log(figures) if effect.scale.is_ratio else figures)
    return float(distances[np.isfinite(distances)].max(initial=0))


def _with_visible_steps(
    wording: Wording, effects: Sequence[Effect], level: float
) -> Iterator[Effect]:
    """Where some would be lost on the null line, a slope per unit takes another power of ten.

    That is the greatest within the predictor's middle 80%. A step that the user chose stays.
    """
    reaches = np.array([_reach(effect) for effect in effects])
    is_lost = (reaches > 0) & (reaches < 0.15 * reaches.max(initial=0))
    for effect, reach, lost in zip(effects, reaches, is_lost, strict=True):
        predictor, hides_others = effect.predictor, is_lost.any() and reach == reaches.max()
        is_free = predictor.shape == "slope" and predictor.name not in wording.words.per
        if is_free and effect.step == 1 and (lost or hides_others):
            spread = np.ptp(predictor.observed.quantiles([0.1, 0.9])) or 1
            step = 10.0 ** math.floor(math.log10(spread))
            if step > 1 if lost else step < 1:
                yield effect_of(predictor, {predictor.name: step}, level)
                continue
        yield effect


def coefficient_name(wording: Wording, place: int) -> str:
    """In words: "celltype (smallcell vs squamous)" for celltypesmallcell."""
    coef_index, design = wording.fit.coef_index, wording.fit.design
    name = coef_index.names[place]
    if name in wording.words.names or place in coef_index.thresholds:
        return wording.words.name(name)
    equation, column = np.argwhere(coef_index.places == place)[0].tolist()
    term = next((term for term in design.terms if column in term.columns), None)
    if term is None or not term.variables:
        return "intercept"
    # Within a term's columns, the first variable changes fastest.
    parts, within = [], column - term.columns.start
    for variable in (design.variables[name] for name in term.variables):
        is_contrast = variable.name in term.contrasted
        suffixes = variable.suffixes[is_contrast:]
        within, i = divmod(within, len(suffixes))
        key, suffix = plain_name(variable), suffixes[i]
        if variable.levels:
            levels = [suffix, *variable.levels[:is_contrast]]
            suffix = " vs ".join(
                interval_in_words(level_name(wording.words, key, v)) for v in levels
            )
        parts.append(wording.variable_name(variable) + (f" ({suffix})" if suffix else ""))
    outcome = (
        f", for {wording.category(coef_index.outcomes[equation])}" if coef_index.outcomes else ""
    )
    return " \N{MULTIPLICATION SIGN} ".join(parts) + outcome


def of_predictors(wording: Wording, names: Sequence[str], level: float) -> Plot:
    predictors = predictors_of(wording.fit)
    chosen = [find_predictor(predictors, name) for name in names] or comparable(predictors)
    effects = [effect_of(predictor, wording.words.per, level) for predictor in chosen]
    rows = [
        row
        for effect in _with_visible_steps(wording, effects, level)
        for row in _effect_rows(wording, effect)
    ]
    axis = effect_axis(wording, wording.scale.measure)
    what = (
        "adjusted " if len(predictors) > 1 else ""
    ) + f"{axis}, by {listing(map(wording.name, chosen))}"
    remark = (
        f"Each compares the {wording.quantity()}."
        if not wording.fit.has_mean and not wording.fit.is_timed
        else ""
    )
    return forest(
        rows,
        what,
        axis,
        level,
        is_ratio=wording.scale.is_ratio,
        null=wording.scale.null,
        remark=remark,
    )


def scale_for(wording: Wording, result: Estimates | Confounding) -> Scale:
    return (
        wording.scale
        if result.effect_measure == wording.fit.info.measure
        else Scale(result.effect_measure)
    )


def _term(wording: Wording, predictor: Predictor, term: str) -> tuple[str, float]:
    """What one of an exposure's coefficients compares, and its multiple for the step."""
    variable, coef_index = predictor.variables[0], wording.fit.coef_index
    names = coef_index.in_each([variable.name + suffix for suffix in variable.suffixes])
    meanings = product(coef_index.outcomes or [None], variable.suffixes)
    outcome, level = dict(zip(names, meanings, strict=True))[term]
    suffix = f" ({wording.category(outcome)})" if outcome else ""
    if variable.levels:
        return (
            f"{wording.value(predictor, level)} vs "
            f"{wording.value(predictor, variable.levels[0])}{suffix}",
            1,
        )
    if predictor.shape in ("curve", "basis"):
        return f"per unit of {variable.name}{suffix}", 1
    effect = effect_of(predictor, wording.words.per)
    _, (factor, *_) = steps_of(predictor, wording.words.per)
    if effect.reference is None:
        return f"per {wording.step(effect)}{suffix}", factor
    reference, other = (wording.value(predictor, level) for level in predictor.levels[:2])
    return f"{other} vs {reference}{suffix}", factor


@draws(Subgroups, "forest")
def of_subgroups(wording: Wording, result: Subgroups) -> Plot:
    predictor = find_predictor(predictors_of(wording.fit), result.variable)
    scale = scale_for(wording, result)
    terms = {
        term: _term(wording, predictor, term)
        for term in result.table["term"].unique(maintain_order=True)
    }
    counts = {by: result.counts(by) for by in result.table["by"].unique()}
    # Counts of events, as in a Poisson model, are not split by arm.
    has_events = "events" in result.table.columns
    is_by_arm = all(counts.values()) and has_events == counts_events(wording.fit)
    shown = count_format(wording.fit)._replace(has_share=False)
    what = "n" if not has_events else "cases/controls" if shown.is_case_control else "events/n"
    headings, rows, arms = [capital(what)], [], {}
    if is_by_arm:
        reference, *compared = predictor.levels
        arms = dict(zip(terms, cycle(compared)))
        first = "group compared" if compared[1:] else wording.value(predictor, compared[0])
        names = (first, wording.value(predictor, reference))
        headings = [f"{wrapped(capital(name), 16, 1)},\n{what}" for name in names]

    def sizes(counted: Mapping[tuple[str, ...], Count], term: str, *group: str) -> list[str]:
        return [shown.cell(counted.get((*group, arm))) for arm in (arms[term], reference)]

    def label(text: str, term: str) -> str:
        return text + (f": {terms[term][0]}" if len(terms) > 1 else "")

    overall = effect_of(predictor, wording.words.per, result.level)
    if not overall.modifiers and len(overall.comparisons) == len(terms):
        totals = group_counts(wording.fit, [predictor] if is_by_arm else [])
        for term, found in zip(terms, overall.comparisons, strict=True):
            cells = sizes(totals, term) if is_by_arm else [shown.cell(totals[()])]
            cells = cells if has_events == counts_events(wording.fit) else [""]
            rows.append(ForestRow(label("Overall", term), found[3:6], [*cells, ""]))
    for (by,), table in result.table.group_by("by", maintain_order=True):
        key = plain_text(by)
        test = [*[""] * len(headings), p_cell(table["p_interaction"][0])]
        rows.append(ForestRow(capital(wording.words.name(key)), cells=test))
        for record in table.iter_rows(named=True):
            term, group = record["term"], record["group"]
            total = Count(record["n"], record.get("events"), record["n"])
            cells = sizes(counts[by], term, group) if is_by_arm else [shown.cell(total)]
            rows.append(
                ForestRow(
                    label(value_name(wording.words, key, group), term),
                    figures_in(record, scale, terms[term][1])[:3],
                    [*cells, ""],
                    is_indented=True,
                )
            )
    which = f", {next(iter(terms.values()))[0]}" if len(terms) == 1 else ""
    axis = f"{effect_axis(wording, scale.measure)}: {wording.name(predictor)}{which}"
    return forest(
        rows,
        f"{axis}, in each subgroup",
        axis,
        result.level,
        is_ratio=scale.is_ratio,
        null=scale.null,
        headings=[*headings, "p for interaction"],
    )


@draws(Confounding, "forest")
def of_confounding(wording: Wording, result: Confounding) -> Plot:
    predictor = find_predictor(predictors_of(wording.fit), result.variable)
    scale = scale_for(wording, result)
    rows = []
    for record in result.table.iter_rows(named=True):
        words, factor = _term(wording, predictor, record["term"])
        rows.append(ForestRow(f"{capital(wording.name(predictor))}, {words}"))
        for name in ("crude", "adjusted"):
            figures = model_figures(record, name, scale, factor)[:3]
            rows.append(ForestRow(name, figures, is_indented=True))
    axis = effect_axis(wording, scale.measure)
    what = f"crude and adjusted {axis}, by {wording.name(predictor)}"
    return forest(rows, what, axis, result.level, is_ratio=scale.is_ratio, null=scale.null)


def _label(wording: Wording, result: Estimates, column: str, row: int) -> str:
    text, words = as_text(result.table[column][row]), wording.words
    if column == "outcome":
        return wording.category(text)
    if column == "contrast" and isinstance(result, PairwiseComparisons | Marginal):
        sides = result.means.sides[1:] if isinstance(result, Marginal) else result.sides
        first, second = (
            words.level(result.variable, as_text(side[result.variable]))
            for side in sides[row % len(sides)][:2]
        )
        return comparison(first, second, result.effect_measure.is_ratio)
    if (
        column == "time"
        and result.fit.is_timed
        and isinstance(result, Marginal | StandardisedMeans)
    ):
        return (
            f"by {time_name(words, plain_text(result.fit.recipe.outcomes[-2].name), float(text))}"
        )
    if column == "term" and text in (names := result.fit.coef_index.names):
        return coefficient_name(wording, names.index(text))
    if column in ("contrast", "term"):
        return words.name(text)
    text = words.level(column, text)
    return text if column == result.variable else f"{words.name(column)} = {text}"


@draws(Estimates, "forest")
def of_estimates(wording: Wording, result: Estimates) -> Plot:
    """Means, pairs, contrasts, marginal effects and bootstraps."""
    table, scale = result.table, scale_for(wording, result)
    if isinstance(result, Bootstrap) and result.is_log:  # these have no ratio to show
        coef_index = wording.fit.coef_index
        levels = [
            coef_index.names[i]
            for i in coef_index.thresholds
            + coef_index.of_columns([0] * wording.fit.design.intercept)
        ]
        table = table.filter(~pl.col("term").is_in(levels)) if len(levels) < len(table) else table
    result = replace(result, table=table)
    names = table.columns[: table.columns.index("estimate")]
    rows = [
        ForestRow(
            "; ".join(_label(wording, result, n, i) for n in names),
            figures_in(record, scale)[:3],
        )
        for i, record in enumerate(table.iter_rows(named=True))
    ]
    is_mean, axis = (
        result.effect_measure in (MEAN, RISK),
        effect_axis(wording, scale.measure, net=False),
    )
    if is_mean:
        axis = f"adjusted {result.measure} of {outcome_axis(wording)}"
    elif result.effect_measure is ESTIMATE:
        axis = f"estimate from the model for {outcome_axis(wording)}"
    elif (
        isinstance(result, Marginal | StandardisedMeans)
        and wording.scale.measure is GEOMETRIC_MEAN_RATIO
    ):
        axis = f"{result.measure} for {outcome_axis(wording)}"
    by = f", by {wording.words.name(result.variable)}" if result.variable else ""
    remarks: dict[type, str] = {
        Bootstrap: "The intervals are bootstrap percentiles.",
        PairwiseComparisons: f"{result.facts[0]}.",
    }
    remarks[Marginal] = remarks[StandardisedMeans] = (
        "The estimates are standardised over the sample."
    )
    return forest(
        rows,
        axis + by,
        axis,
        result.level,
        is_ratio=scale.is_ratio,
        null=None if is_mean else scale.null,
        remark=remarks.get(type(result), ""),
    )


def outcome_axis(wording: Wording) -> str:
    """The outcome on the scale on which it was fitted."""
    if wording.scale.measure is GEOMETRIC_MEAN_RATIO:
        return f"{wording.fit.outcome.value} of {wording.words.heading(wording.outcome_key)}"
    return wording.outcome + (f" ({wording.outcome_unit})" if wording.outcome_unit else "")
