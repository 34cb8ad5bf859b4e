"""One or more fitted models as a journal's table of estimates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import polars as pl

from farr.core.errors import FarrError, check_choice, check_level, listing, quietly
from farr.data.saving import inputs_of
from farr.data.vocabulary import Labels, Per, Units
from farr.effects.associations import Effect, crude_effect, effect_of
from farr.effects.covariate_patterns import require_fit
from farr.effects.group_counts import Count, counts_weights
from farr.effects.predictors import Predictor, comparable, find_predictor, predictors_of
from farr.inference.measures import DIFFERENCE
from farr.models.fit import Fit
from farr.models.frames.weights import WeightType
from farr.publish.privacy import in_words, with_public_names
from farr.publish.tables.entries import (
    CountFormat,
    Entry,
    Place,
    count_format,
    entries_of,
)
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row, Spanner
from farr.publish.text.fits import (
    adjustment_phrase,
    mutual_adjustment,
    people_sentences,
    rows_sentence,
)
from farr.publish.text.mixed import deviations_note
from farr.publish.text.rounding import MINUS, interval_name
from farr.publish.text.wording import Wording, capital
from farr.stats.row_hashes import checksums

_TEXTS = ("model", "outcome", "variable", "section", "level")
_NUMBERS = ("n", "events", "estimate", "conf_low", "conf_high", "p_value")


def regression_table(
    *fits: Fit | Mapping[str, Fit],
    crude: bool = False,
    exposure: str | Sequence[str] | None = None,
    labels: Labels = None,
    units: Units = None,
    per: Per = None,
    level: float = 0.95,
    title: str | None = None,
) -> JournalTable:
    """Each predictor's estimates, with reference rows and counts, for models side by side.

    Give fits, or one dict of named fits. `crude=True` adds each predictor's estimate without the
    others, on the same rows. With an `exposure`, only its rows are shown.

    >>> fit = farr.glm("diabetes ~ smoking + age", "example:cohort", family="binomial")
    >>> farr.regression_table(fit, crude=True, per={"age": 10}).rows[-1].cells[0]
    'Age, per 10 units'

    :section: Write up (1)
    :purpose: Set one or more models in a journal's table.
    :command: farr regression-table "died ~ treatment + age" example:cohort --family binomial
        --crude
    :param crude: Crude beside adjusted estimates.
    :param exposure: Show only this predictor.
    """
    check_choice("crude", crude, (True, False))
    check_level(level)
    wordings = {name: Wording.of(fit, labels, units, per) for name, fit in _named(fits).items()}
    return models_table(wordings, crude, exposure, level, title)


def models_table(
    wordings: Mapping[str, Wording],
    crude: bool,
    exposure: str | Sequence[str] | None,
    level: float,
    title: str | None,
    in_report: bool = False,
) -> JournalTable:
    """In a report, ordered groups have a test of trend, and the fits' notes go elsewhere."""
    named = {name: wording.fit for name, wording in wordings.items()}
    chosen = chosen_predictors(list(named.values()), exposure)
    models = []
    for (name, wording), predictors in zip(wordings.items(), chosen, strict=True):
        with quietly():
            effects = [effect_of(predictor, wording.words.per, level) for predictor in predictors]
        models.append(_Model(name, wording, effects, level, in_report))
    if not any(chosen):
        raise FarrError("The model has no predictors, so there is nothing to tabulate.")
    is_adjusted = (predictors_of(fit)[1:] or fit.recipe.strata for fit in named.values())
    crude = crude and any(is_adjusted)  # or it only repeats
    blocks = list(_blocks(models, crude))
    headings, spanners = ["Characteristic"], []
    for block in blocks:
        headings += block.headings
        spanners += [Spanner(block.name, len(headings) - 2, 2)] if block.name else []
    places = _places(blocks)
    rows = [
        Row(
            [place.line or place.section, *(cell for b in blocks for cell in b.cells(place))],
            indent=bool(place.line),
            heading=not place.line and any(following.line for following in places[i + 1 : i + 2]),
        )
        for i, place in enumerate(places)
    ]
    if title is None:
        outcomes = dict.fromkeys(model.wording.outcome for model in models)
        title = f"Associations with {listing(outcomes)}"
    files = [file for fit in named.values() for file in inputs_of(fit.data)]
    footnotes = _footnotes(models, crude)
    return JournalTable(title, headings, rows, spanners, footnotes, _figures(blocks), files)


def _named(arguments: Sequence[Fit | Mapping[str, Fit]]) -> dict[str, Fit]:
    fits: Sequence[object] = arguments
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        fits = arguments[0]
    named: Mapping[str, object] = {
        (f"Model {i}" if fits[1:] else ""): f for i, f in enumerate(fits, 1)
    }
    if len(arguments) == 1 and isinstance(arguments[0], Mapping):
        named = arguments[0]
    pairs = named.items() or [("", None)]
    return {str(name): require_fit(fit, "regression_table", pooled=True) for name, fit in pairs}


def chosen_predictors(
    fits: Sequence[Fit], exposure: str | Sequence[str] | None
) -> list[list[Predictor]]:
    """An exposure need not be in every model, but it must be in one."""
    everything = [predictors_of(fit) for fit in fits]
    if exposure is None:
        return list(map(comparable, everything))
    pool = [predictor for predictors in everything for predictor in predictors]
    exposures = exposure if isinstance(exposure, list | tuple) else [exposure]
    names = dict.fromkeys(find_predictor(pool, name).name for name in exposures)
    if not names:
        raise FarrError("exposure is empty. Name a predictor, or leave it out to show them all.")
    return [
        [s for name in names for s in predictors if s.name == name] for predictors in everything
    ]


@dataclass(frozen=True, eq=False)
class _Model:
    name: str
    wording: Wording
    effects: Sequence[Effect]
    level: float
    in_report: bool

    def has_rows_of(self, other: "_Model") -> bool:
        """Whether the two have the same outcome in the same rows, and so the same counts."""
        first, second = self.wording.fit, other.wording.fit
        if first.outcome.text != second.outcome.text or first.event != second.event:
            return False
        return self.row_checksum == other.row_checksum

    @cached_property
    def row_checksum(self) -> int:
        """The same for the same rows, however they are split into blocks."""
        return int(self.wording.fit.blocks.total(lambda frame: checksums(frame.positions))[0])

    def crude(self, effect: Effect) -> Effect:
        return crude_effect(effect, self.wording.words.per)


@dataclass(frozen=True, eq=False)
class _Block:
    """An estimate and its p-value, after a column of counts if there is one."""

    model: _Model
    is_crude: bool
    has_crude: bool  # whether the table has any crude estimates
    outcome: str | None
    entries: dict[Place, Entry]
    counts: dict[Place, Count] | None
    count_format: CountFormat

    @property
    def name(self) -> str:
        outcome = self.outcome and capital(self.model.wording.category(self.outcome))
        adjusted = "Adjusted" if self.has_crude and not self.model.name else ""
        kind = "Crude" if self.is_crude else adjusted
        is_shared = self.model.in_report and self.is_crude  # by all of a report's models
        return ", ".join(filter(None, ["" if is_shared else self.model.name, outcome, kind]))

    @property
    def headings(self) -> list[str]:
        wording = self.model.wording
        estimate = f"{capital(wording.scale.measure.name)} ({interval_name(self.model.level)})"
        return [*([self.count_format.heading] if self.counts is not None else []), estimate, "p"]

    def cells(self, place: Place) -> list[str]:
        cells = self.entries[place].cells if place in self.entries else ["", ""]
        return (
            cells
            if self.counts is None
            else [self.count_format.cell(self.counts.get(place)), *cells]
        )


def _blocks(models: Sequence[_Model], crude: bool) -> Iterator[_Block]:
    """Neighbouring models share their counts, and their crude estimates, if those are the same."""
    counts: dict[Place, Count] = {}
    crudes: dict[str | None, dict[Place, Entry]] = {}
    for i, model in enumerate(models):
        wording, shown = model.wording, count_format(model.wording.fit)
        trend = model.in_report
        entries = [e for effect in model.effects for e in entries_of(wording, effect, True, trend)]
        model_counts = {entry.place: entry.row_counts for entry in entries if entry.row_counts}
        is_new = not i or not model.has_rows_of(models[i - 1])
        is_new = is_new or any(
            counts.get(place, count) != count for place, count in model_counts.items()
        )
        if is_new:
            counts, crudes = {}, {}
        counts |= model_counts
        effects = map(model.crude, model.effects) if crude else ()
        alone = [e for effect in effects for e in entries_of(wording, effect, False, trend)]
        for outcome in wording.fit.coef_index.outcomes or [None]:
            by_place = {entry.place: entry for entry in alone if entry.outcome == outcome}
            known = crudes.get(outcome)
            if known and all(known.get(place, e).cells == e.cells for place, e in by_place.items()):
                known |= by_place
            elif crude:
                crudes[outcome] = by_place
                yield _Block(
                    model, True, crude, outcome, by_place, counts if is_new else None, shown
                )
                is_new = False
            by_place = {entry.place: entry for entry in entries if entry.outcome == outcome}
            yield _Block(model, False, crude, outcome, by_place, counts if is_new else None, shown)
            is_new = False


def _places(blocks: Sequence[_Block]) -> list[Place]:
    """Every block's places, with each predictor's together and each section under its own row."""
    by_predictor: dict[str, dict[str, dict[Place, None]]] = {}
    for place in (place for block in blocks for place in block.entries):
        sections = by_predictor.setdefault(place.predictor, {})
        sections.setdefault(place.section, {Place(*place[:2]): None})[place] = None
    return [
        place
        for sections in by_predictor.values()
        for section in sections.values()
        for place in section
    ]


def _figures(blocks: Sequence[_Block]) -> pl.DataFrame:
    records, counts = [], dict[Place, Count]()
    for block in blocks:
        counts = counts if block.counts is None else block.counts
        model = "crude" if block.is_crude else block.model.name or "adjusted"
        for place, entry in block.entries.items():
            comparison = entry.comparison
            null = block.model.wording.scale.null if entry.is_reference else None
            numbers = (
                (comparison.estimate, comparison.conf_low, comparison.conf_high)
                if comparison
                else (null, None, None)
            )
            section, line = (text.replace(MINUS, "-") for text in (place.section, place.line))
            names = [model, block.outcome, place.predictor, section, line or None]
            count = counts.get(place)
            sizes = (count.n, count.events) if count else (None, None)
            records.append([*names, *sizes, *numbers, entry.p_value])
    schema = {**dict.fromkeys(_TEXTS, pl.String), **dict.fromkeys(_NUMBERS, pl.Float64)}
    return pl.DataFrame(records, schema, orient="row").fill_nan(None)


def _footnotes(models: Sequence[_Model], crude: bool) -> list[str]:
    """What holds for every model is said once."""
    # A report's smaller models are fitted to the rows of its last, which says why any were lost.
    notes = [list(_model_notes(m, (models[-1] if m.in_report else m).wording)) for m in models]
    shared = [note for note in notes[0] if all(note in of_model for of_model in notes)]
    lines = [
        f"{model.name}: {' '.join(rest)}"
        for model, of_model in zip(models, notes, strict=True)
        if (rest := [note for note in of_model if note not in shared])
    ]
    effects = [effect for model in models for effect in model.effects]
    tests = (
        "Wald" if not m.wording.fit.info.is_penalised else "penalised likelihood-ratio"
        for m in models
    )
    test = " or ".join(dict.fromkeys(tests))
    rows, fits = models[0].wording.words.rows, [model.wording.fit for model in models]
    keys = {
        "ref: the reference for comparison.": any(e.reference is not None for e in effects),
        f"Crude estimates leave out the other predictors, and use the same {rows}.": crude,
        "They keep the random terms.": crude
        and any(model.wording.fit.recipe.groups for model in models),
        "They keep the weights.": crude
        and any(model.wording.fit.weight_type is WeightType.FRACTIONAL for model in models),
        "They are not stratified by other variables.": crude
        and any(fit.recipe.strata and not fit.info.is_conditional for fit in fits),
        "They keep what the predictor interacts with.": crude and any(e.modifiers for e in effects),
        "A curve is shown at a low and a high value, against the rounded median.": any(
            e.predictor.shape == "curve" for e in effects
        ),
        f"A p-value with no estimate is a {test} test of all the terms concerned.": any(
            e.modifiers or e.predictor.groups[2:] or e.predictor.shape in ("curve", "basis")
            for e in effects
        ),
    }
    key = " ".join(["CI: confidence interval.", *(text for text, holds in keys.items() if holds)])
    remarks = {note for model in models for note in model.wording.fit.notes}
    merged = [" ".join(group) for _, group in groupby(shared, remarks.__contains__)]
    return [*lines, *merged, key]


def _model_notes(model: _Model, of_rows: Wording) -> Iterator[str]:
    wording, fit = model.wording, model.wording.fit
    predictors = predictors_of(fit)
    unit = wording.outcome_unit if wording.scale.measure is DIFFERENCE else ""
    yield f"{fit.title}; estimates compare the {wording.quantity()}{f' ({unit})' if unit else ''}."
    if fit.info.categories:
        order = " < ".join(map(wording.category, fit.info.categories))
        joint = "A test of several terms covers all the outcomes."
        yield joint if fit.coef_index.outcomes else f"The order is {order}."
    shown = [s for e in model.effects for s in (e.predictor, *e.modifiers)]
    is_reweighted = fit.weight_type is WeightType.FRACTIONAL
    if len(model.effects) == 1:
        others = [s for s in predictors if s.name not in {each.name for each in shown}]
        plain = "weighted, with no other adjustment" if is_reweighted else "not adjusted"
        yield capital(adjustment_phrase(wording, others) or plain) + "."
    elif model.effects:
        yield mutual_adjustment(wording, predictors)
    yield rows_sentence(of_rows)
    yield from people_sentences(wording)
    yield from deviations_note(wording)
    if count_format(fit).has_several_rows:
        yield "A person with rows in several groups is counted in each."
    if fit.recipe.weights:
        yield f"Counts are {'sums of the weights' if counts_weights(fit) else 'unweighted'}."
    if offsets := fit.recipe.offsets:
        yield f"Offset: {listing(in_words(fit, offset.name) for offset in offsets)}."
    df, errors = fit.inference.df, f". Standard errors: {fit.robust}" if fit.robust else ""
    method = "profile-likelihood" if fit.info.is_penalised else "t" if df.is_finite else "Wald"
    yield f"Intervals {f'use {df}' if df.varies else f'are {method} intervals'}{errors}."
    if not model.in_report:
        yield from (with_public_names(fit, note) for note in fit.notes)
