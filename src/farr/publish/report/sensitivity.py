"""Several analyses in one table: a report's questions, or the variations of one."""

from collections.abc import Iterator, Mapping

import polars as pl

from farr.core.errors import listing
from farr.effects.group_counts import group_counts
from farr.publish.privacy import in_words, with_public_names
from farr.publish.report.accounting import condition_name
from farr.publish.report.document import Block, Heading, Items, Prose
from farr.publish.report.study import Study
from farr.publish.tables.entries import count_format
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row
from farr.publish.text.associations import sized
from farr.publish.text.fits import adjustment_phrase
from farr.publish.text.rounding import figures_of, interval_name, p_cell
from farr.publish.text.wording import capital

MAIN = "Main analysis"


def sensitivity(study: Study) -> Iterator[Block]:
    if not study.variations:
        return
    main = MAIN if MAIN not in study.variations else f"{MAIN} (as above)"
    notes = [
        f"{name}: {text}." for name, v in study.variations.items() if (text := _changes(v, study))
    ]
    yield Heading("Sensitivity analyses")
    if text := _range_sentence(study):
        yield Prose(text)
    title = f"Sensitivity analyses of the {study.relation}"
    yield analyses_table({main: study, **study.variations}, title, notes)


def complete_cases(study: Study) -> Iterator[Block]:
    if not (complete := study.complete_case):
        return
    yield Heading("Complete cases")
    yield analyses_table(
        {"Multiple imputation": study, "Complete cases": complete},
        f"The {study.relation}, with and without imputation",
        ["Complete cases have an observed value of every variable in the analysis."],
    )


def variation_notes(study: Study) -> list[Block]:
    """For the supplement: what the further fits say of themselves, and the main one does not."""
    fits = {**study.earlier_models, **{name: v.fit for name, v in study.variations.items()}}
    notes = [
        (f"{name}.", with_public_names(fit, note), "")
        for name, fit in fits.items()
        for note in fit.notes
        if note not in study.fit.notes
    ]
    return [Heading("Notes on the other models"), Items(notes)] if notes else []


def _range_sentence(study: Study) -> str:
    """Only where every analysis estimates the same quantity."""
    if any(
        comparison_labels(v) != comparison_labels(study) or v.relation != study.relation
        for v in study.variations.values()
    ):
        return ""
    scales = {v.adjusted.scale for v in (study, *study.variations.values())}
    if len(study.adjusted.comparisons) != 1 or len(scales) > 1:
        return ""
    main, *others = (
        sized(v.wording, v.adjusted, v.adjusted.comparisons[0])
        for v in (study, *study.variations.values())
    )
    if not all(size.is_finite for size in (main, *others)):
        return ""
    low, high = (pick(others, key=lambda size: size.estimate).text.estimate for pick in (min, max))
    found = f"was {low}" if low == high else f"ranged from {low} to {high}"
    return f"The {main.name} {found}, against {main.text.estimate} in the main analysis."


def _described(study: Study) -> dict[str, str]:
    fit, recipe = study.fit, study.fit.recipe
    subset = recipe.subset and condition_name(study, recipe.subset.name)
    weights = recipe.weights and study.wording.words.name(in_words(fit, recipe.weights.name))
    return {
        "outcome": f"the outcome was {study.wording.outcome}",
        "exposure": f"the exposure was {study.exposure_name}",
        "model": fit.info.method,
        "adjustment": adjustment_phrase(study.wording, study.others) or "not adjusted",
        "subset": f"limited to those with {subset}" if subset else "everyone",
        "weights": f"weighted by {weights}" if weights else "unweighted",
        "errors": f"standard errors were {fit.robust or 'from the model'}",
    }


def _changes(variation: Study, main: Study) -> str:
    before = _described(main)
    return "; ".join(text for key, text in _described(variation).items() if text != before[key])


def comparison_labels(study: Study) -> list[str]:
    """What each of the study's estimates compares."""
    wording, effect, labels = study.wording, study.adjusted, []
    for one in effect.comparisons:
        if one.value is None or effect.reference is None:
            what = f"per {wording.step(effect)}"
        else:
            what = " vs ".join(
                wording.value(study.exposure, v) for v in (one.value, effect.reference)
            )
        outcome = [wording.category(one.outcome)] if one.outcome else []
        labels.append("; ".join([what, *wording.where(effect, one.where), *outcome]))
    return labels


def analyses_table(studies: Mapping[str, Study], title: str, notes: list[str]) -> JournalTable:
    """Each analysis's main estimates. A column is headed by what its cells share."""
    measures = dict.fromkeys(study.wording.scale.measure for study in studies.values())
    formats = {name: count_format(study.fit) for name, study in studies.items()}
    counted = dict.fromkeys(shown.heading for shown in formats.values())
    rows, records = [], []
    for name, study in studies.items():
        effect, count = study.adjusted, group_counts(study.fit)[()]
        lead = [name, formats[name].cell(count)]
        measure = [capital(effect.scale.measure.name)] if len(measures) > 1 else []
        for label, one in zip(comparison_labels(study), effect.comparisons, strict=True):
            figures = figures_of(one.estimate, one.conf_low, one.conf_high, effect.scale.is_ratio)
            rows.append(Row([*lead, label, *measure, figures.cell, p_cell(one.p_value)]))
            records.append(
                [name, label, effect.scale.measure.name, count.n, count.events, *one[3:]]
            )
            lead = ["", ""]
        if not effect.comparisons:
            rows.append(Row([*lead, "all terms", *measure, "", p_cell(effect.p_overall)]))
    level = next(iter(studies.values())).level
    estimate = "Estimate" if len(measures) > 1 else capital(next(iter(measures)).name)
    headings = ["Analysis", listing(counted, last="or"), "Comparison"]
    headings += [
        *(["Measure"] if len(measures) > 1 else []),
        f"{estimate} ({interval_name(level)})",
        "p",
    ]
    numbers = ("n", "events", "estimate", "conf_low", "conf_high", "p_value")
    schema = {
        **dict.fromkeys(("analysis", "comparison", "measure"), pl.String),
        **dict.fromkeys(numbers, pl.Float64),
    }
    table = pl.DataFrame(records, schema, orient="row").fill_nan(None)
    return JournalTable(
        title, headings, rows, footnotes=[*notes, "CI: confidence interval."], figures=table
    )
