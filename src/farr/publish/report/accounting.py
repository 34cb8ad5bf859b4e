"""Who was analysed, who was left out, and how those with missing values differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from farr.core.errors import listing
from farr.data.columns import Array
from farr.data.identifiers import names_a_person
from farr.data.origin import Keep
from farr.data.sources import Source, Wrapper, find_column
from farr.data.study_design import WithoutDesign
from farr.data.table import Loaded
from farr.designs.flow import Flow, FlowStep, count_people, flow, identifiers_in
from farr.designs.split_time import SplitTime
from farr.effects.covariate_patterns import as_text
from farr.effects.group_counts import (
    count_unit,
    counts_weights,
    group_counts,
    own_cluster,
    people_of,
)
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.models.fit import Fit
from farr.models.frames.weights import WeightType
from farr.publish.plots.designs.flow_diagram import Arm, of_flow
from farr.publish.plots.figure import default_style
from farr.publish.privacy import in_words, typed_in
from farr.publish.report.code.preparation import (
    AnalysedData,
    applied_steps,
    data_names,
    supplied_columns,
)
from farr.publish.report.document import Block, Heading, Picture, Prose
from farr.publish.report.participants import described_columns, participant_tables
from farr.publish.report.study import Study
from farr.publish.report.study_designs import balance_blocks
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.table_one import table_one
from farr.publish.text.designs.exclusions import (
    Size,
    condition_in_words,
    flow_sentences,
    has_repeats,
    row_noun,
)
from farr.publish.text.fits import missing_counts, missing_names
from farr.publish.text.rounding import whole

MUCH_MISSING = 0.1
FEWEST_COMPARED = 5  # a summary of fewer is nearly their own values


def people(study: Study, id: str | None = None) -> Iterator[Block]:
    """`id` is the column that the user said identifies people."""
    fit = study.fit
    yield Heading("Who was analysed")
    if steps := study.attempt("The flow of participants", lambda: _flow(study, id)):
        noun = row_noun(steps, _noun(study))
        sentences = flow_sentences(steps, study.wording.words, noun)
        if fit.weight_type is WeightType.FREQUENCY:
            sentences.append(f"By their weights, they stand for {whole(fit.rows.weight)}.")
        if study.survey:
            sentences.append(
                "Counts are of the sample, and estimates are weighted to the population."
            )
        arms = _arms(study, steps) if any(step.excluded for step in steps.steps) else []
        if any(arm.lost for arm in arms):
            sentences.append(_losses_sentence(arms))
        eligible = fit.rows.given - fit.rows.outside_subset
        if fit.rows.incomplete > MUCH_MISSING * eligible:
            sentences.append(
                f"Missing values cost {100 * fit.rows.incomplete / eligible:.0f}% of the eligible "
                f"{noun}s, so the estimates may be biased if those differ from the rest."
            )
        yield Prose(" ".join(sentences))
        if any(step.excluded for step in steps.steps) and (
            diagram := study.attempt("The flow diagram", lambda: _diagram(study, steps, arms))
        ):
            yield diagram
    if study.treatment:
        yield from balance_blocks(study)
    else:
        yield from study.attempt("Table 1", lambda: participant_tables(study)) or []


def _noun(study: Study) -> str:
    """What one row is."""
    return study.wording.words.rows.removesuffix("s")


def _flow_of_people(fit: Fit, id: str | None) -> Flow:
    """People may have had several rows before the exclusions, though each has one in the fit."""
    cluster, names = own_cluster(fit), data_names(fit)
    people = cluster if cluster and count_unit(fit) == "people" else people_of(fit)
    if id is None and people and len(people.columns) == 1:
        id = find_column(people.columns[0], names)
    if id is not None:
        return flow(fit, id=id)
    is_split = any(isinstance(step, SplitTime) for step in fit.spec.data.steps)
    if AnalysedData.of_fit(fit).is_prepared or fit.rows.outside_subset:
        for name in filter(names_a_person, fit.data.names):
            found = flow(fit, id=name)
            has_one_row = found.steps[-1].people == found.steps[-1].remaining
            if (has_one_row or is_split) and has_repeats(found):
                return found
    return flow(fit)


def _flow(study: Study, id: str | None) -> Flow:
    fit = study.fit
    found = _flow_of_people(fit, id)
    data = AnalysedData.of_fit(fit)
    keeps = (applied for applied in applied_steps(data) if isinstance(applied.step, Keep))

    def name(step: FlowStep) -> str:
        """A report also withholds the fit's clusters, which `flow` does not know to be people."""
        if step.kind == "keep":
            applied = next(keeps)
            if reason := cast(Keep, applied.step).reason:
                return reason
            node, public = cast(Node, applied.node), applied.in_words(data)
            return condition_in_words(node, study.wording.words) if public == node.text else public
        if step.kind == "subset" and (subset := fit.recipe.subset):
            is_supplied = subset.name in supplied_columns(fit)
            return "In the chosen subset" if is_supplied else condition_name(study, subset.name)
        return step.step

    return replace(found, steps=[step._replace(step=name(step)) for step in found.steps])


def condition_name(study: Study, condition: str) -> str:
    """In words, unless an identifier has to be withheld from it."""
    if typed_in(study.fit, condition):
        return in_words(study.fit, condition)
    return condition_in_words(parse_expression(condition), study.wording.words)


def _eligible(fit: Fit) -> Array:
    """For each row, whether it is in the fit's subset."""
    if not (subset := fit.recipe.subset):
        return np.ones(fit.table.height, bool)
    pieces = fit.table.map(lambda p: [subset.coded(subset.evaluate(p)) == 1], subset.columns)
    return np.concatenate(list(pieces))


def _arms(study: Study, steps: Flow) -> list[Arm]:
    """In a trial, those analysed in each arm, and the number of its eligible who were not."""
    if not (study.design == "trial" and study.grouping):
        return []
    fit, exposure, arms = study.fit, study.exposure, []
    counts, variable = group_counts(fit, [exposure]), exposure.variables[0]
    pieces = fit.table.map(lambda p: [variable.coded(variable.evaluate(p))], variable.columns)
    codes, eligible = np.concatenate(list(pieces)), _eligible(fit)
    ids = identifiers_in(fit.data, steps.id) if steps.id and has_repeats(steps) else None

    used = eligible if study.used is None else study.used

    def size(rows: Array) -> int:
        return int(np.count_nonzero(rows)) if ids is None else count_people(ids.filter(rows))

    for group, code in zip(
        exposure.groups, exposure.at(exposure.groups)[variable.name], strict=True
    ):
        count, rows = counts[(as_text(group),)], eligible & (codes == code)
        name = f"{study.exposure_name}: {study.wording.value(exposure, group)}"
        analysed = Size(int(count.rows), None if ids is None else size(rows & used))
        # With frequency weights, `count` is of people, while the losses are of rows.
        lost = 0 if counts_weights(fit) else size(rows) - size(rows & used)
        arms.append(Arm(name, analysed, lost))
    return arms


def _losses_sentence(arms: Sequence[Arm]) -> str:
    each = (f"{whole(arm.lost)} of {whole(arm.eligible)} ({arm.name})" for arm in arms)
    return f"By arm, those not analysed were {listing(each, len(arms))}."


def _diagram(study: Study, steps: Flow, arms: Sequence[Arm]) -> Picture:
    with default_style():
        return Picture.of(of_flow(steps, study.wording.words, "Analysed", arms).with_fonts())


def missing_values(study: Study) -> Iterator[Block]:
    fit = study.fit
    if not fit.rows.incomplete:
        return
    yield Heading("Missing values")
    each = missing_counts(study.wording)
    overlap = " One can lack several." if len(missing_names(study.wording)) > 1 else ""
    yield Prose(f"Among the eligible {_noun(study)}s, there was no value for {each}.{overlap}")
    if table := study.attempt("The table of those left out", lambda: _comparison(study)):
        yield table


class _WithGroups(Wrapper):
    """The data with one more column, which is given as values."""

    def __init__(self, source: Source, groups: pl.Series) -> None:
        self.source, self.groups = source, groups

    @property
    def names(self) -> list[str]:
        return [*self.source.names, self.groups.name]

    def load(self, names: Sequence[str]) -> list[Loaded]:
        others = [name for name in names if name != self.groups.name]
        loaded = dict(zip(others, self.source.load(others), strict=True))
        return [loaded.get(name, self.groups) for name in names]


def _comparison(study: Study) -> JournalTable | None:
    """Among the eligible, those analysed beside those who lack a value."""
    fit, eligible = study.fit, _eligible(study.fit)
    if np.count_nonzero(eligible & ~study.used) < FEWEST_COMPARED:
        return None
    name = "In the analysis"
    while find_column(name, study.data.names):
        name += "_"
    groups = pl.Series(name, ["Analysed", "Left out"], pl.Enum(["Analysed", "Left out"]))
    table = table_one(
        _WithGroups(WithoutDesign(study.observed), groups.gather((~study.used).astype(np.uint8))),
        described_columns(study),
        name,
        subset=eligible,
        overall=False,
        title=f"The {_noun(study)}s analysed, and those left out for missing values",
    )
    notes = ["No figure here uses the weights."] if fit.recipe.weights else []
    return replace(table, spanners=(), footnotes=[*table.footnotes, *notes])
