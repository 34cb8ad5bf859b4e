"""A report's Table 1, which counts people where it can, and says so where it counts rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from farr.data.columns import Array
from farr.data.origin import RandomSample
from farr.data.sources import find_column
from farr.data.table import as_series
from farr.designs.flow import flow
from farr.designs.imputation.impute import ImputedSource
from farr.effects.group_counts import counts_weights, person_codes
from farr.effects.predictors import Predictor
from farr.formula.frame import Frame, counted
from farr.formula.parser import parse_expression
from farr.formula.syntax import quoted
from farr.formula.values import vector
from farr.publish.report.study import Study
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.table_one import table_one
from farr.publish.text.rounding import whole

MOST_PEOPLE = 20_000_000  # that Table 1 spreads a table of counts into


def participant_tables(study: Study) -> list[JournalTable]:
    """A trial's includes those who lack a value, and a case-control study's is by case status."""
    fit, studies = study.fit, (study, *study.companions)
    grouping = _case_status(study) or study.grouping
    predictors = [p for each in studies for p in (each.exposure, *each.listed_others)]
    if grouping == study.grouping and grouping:
        predictors = [p for p in predictors if p.variables[0].name != study.exposure_term]
    strata = [variable.name for each in studies for variable in each.listed_strata]
    columns = [*map(_described, predictors), *strata]
    if study.design == "trial":  # subgroups are by what was known at baseline
        columns += [by for each in studies for by in each.by if by in study.data.names]
    with_outcomes = () if study.design == "trial" else studies
    outcomes = [name for each in with_outcomes for name in _described_outcomes(each)]
    if _case_status(study):
        outcomes = [name for name in outcomes if name not in _described_outcomes(study)]
    if not (columns or outcomes):
        return []
    is_start_stop = fit.is_timed and len(fit.recipe.outcomes) > 2
    if not person_codes(fit):
        noun = study.wording.words.rows
        if study.design == "trial" and not is_start_stop:
            eligible = fit.spec.row_options.get("subset")
            whom = "after exclusions" if _excludes_anyone(study) else "as randomised"
            return [_table(study, f"The {noun} at baseline, {whom}", columns, grouping, eligible)]
        title = f"The {noun} analysed"
        return [_table(study, title, [*columns, *outcomes], grouping, study.used)]
    rows = _rows_of_people(study, fit.recipe.outcomes[0].name if is_start_stop else None)
    first = np.zeros(fit.table.height, bool)
    first[rows.unique("person", keep="first")["row"].to_numpy()] = True
    if is_start_stop:
        title, shown = (
            "The participants at the start of follow-up",
            columns or [study.exposure_term],
        )
        return [_table(study, title, shown, grouping if columns else None, first)]
    columns += outcomes
    fixed = [name for name in columns if _is_fixed(study, rows, name)]
    varying = [name for name in columns if name not in fixed]
    tables = []
    if fixed:
        by = grouping if grouping and _is_fixed(study, rows, grouping) else None
        tables.append(_table(study, "The participants analysed", fixed, by, first))
    if varying:
        title = f"The repeated observations of {whole(int(first.sum()))} participants"
        tables.append(_table(study, title, varying, grouping, study.used))
    return tables


def _excludes_anyone(study: Study) -> bool:
    """By a step or the subset. The data does not say if that was before randomisation."""
    fit, subset = study.fit, study.fit.recipe.subset
    if subset and (fit.rows.outside_subset or fit.rows.missing[subset.public_name]):
        return True
    if any(isinstance(step, RandomSample) for step in fit.spec.data.steps):
        return True
    return any(step.kind == "keep" and step.excluded for step in flow(fit).steps)


def _case_status(study: Study) -> str | None:
    """If Table 1 is by outcome, and each person has a row, an expression for its groups."""
    if study.design == "prediction" and study.fit.event and not study.fit.is_timed:
        labels = 'c("With the event", "Without")'
        return f"factor({study.event_condition}, levels = c(TRUE, FALSE), labels = {labels})"
    if study.design != "case_control":
        return None
    if study.fit.event is None:
        return _described_outcomes(study)[0] if study.fit.info.categories else None
    is_case = study.event_condition
    return f'factor({is_case}, levels = c(TRUE, FALSE), labels = c("Cases", "Controls"))'


def described_columns(study: Study) -> list[str]:
    """Every variable of the model that a table may describe."""
    predictors = map(_described, (study.exposure, *study.listed_others))
    strata = (variable.name for variable in study.listed_strata)
    return list(dict.fromkeys([*predictors, *strata, *_described_outcomes(study)]))


def _table(
    study: Study, title: str, columns: Sequence[str], by: str | None, rows: Array | str | None
) -> JournalTable:
    is_by_status = by is not None and by == _case_status(study)
    status = study.wording.outcome if study.design == "prediction" else "case status"
    title += f", by {status if is_by_status else study.exposure_name}" if by else ""
    data, people = study.observed, _row_of_each_person(study)
    if people is not None:
        data = replace(study.fit.data, source=data, rows=people)
        rows = rows[people] if isinstance(rows, np.ndarray) else rows
    table = table_one(data, list(dict.fromkeys(columns)), by, subset=rows, title=title)
    if is_by_status:
        table = replace(table, spanners=())
    if study.imputations:
        note = "Values are as observed, before imputation."
        if not isinstance(study.imputations, ImputedSource):
            note = "Values are those of the first imputed set."
        table = replace(table, footnotes=[*table.footnotes, note])
    if study.fit.study_design or not study.fit.recipe.weights:
        return table
    if people is not None:
        return replace(table, footnotes=[*table.footnotes, "Counts are sums of the weights."])
    note = "No figure here uses the weights, so the table describes the sample as it was collected."
    return replace(table, title=f"{title}, unweighted", footnotes=[*table.footnotes, note])


def _row_of_each_person(study: Study) -> Array | None:
    """If weights count people, each row's position as many times as its weight."""
    fit, weights = study.fit, study.fit.recipe.weights
    if weights is None or not counts_weights(fit) or fit.robust or study.imputations:
        return None
    counts = vector(weights.evaluate(fit.table.batch(range(fit.table.height)).columns))
    counts = np.where(counts > 0, counts, 0)
    if counts.sum() > MOST_PEOPLE:
        return None
    return np.repeat(np.arange(len(counts)), counts.astype(np.intp))


def _rows_of_people(study: Study, start: str | None) -> pl.DataFrame:
    """Each row's position and person, earliest first if rows have a `start`."""
    person = person_codes(study.fit)
    assert person is not None

    def columns(frame: Frame) -> pl.DataFrame:
        frame = counted(frame)
        order = frame.values[start] if start else frame.positions
        return pl.DataFrame({"row": frame.positions, "person": person(frame), "order": order})

    return pl.concat(study.fit.blocks.map(columns), how="vertical_relaxed").sort("order")


def _is_fixed(study: Study, rows: pl.DataFrame, expression: str) -> bool:
    """Whether each person has one value of every column in it."""
    names = study.data.names
    written = (
        [expression]
        if expression in names
        else [n.value for n in parse_expression(expression).names]
    )
    columns = [column for name in written if (column := find_column(name, names))]
    return all(
        rows.select("person", as_series("value", loaded).gather(rows["row"])).n_unique()
        == rows["person"].n_unique()
        for loaded in study.observed.load(columns)
    )


def _described(predictor: Predictor) -> str:
    """A predictor as Table 1 shows it: its column, not its spline or logarithm."""
    first = predictor.variables[0]
    if predictor.column is None:
        return first.name if first.width == 1 else quoted(first.columns[0])
    return f"factor({quoted(predictor.column)})" if len(predictor.groups) > 2 else predictor.column


def _described_outcomes(study: Study) -> list[str]:
    if study.wording.is_logged:
        return [study.wording.outcome_key]
    *times, last = study.fit.recipe.outcomes
    is_coded = (study.fit.event or not study.fit.has_mean) and not last.levels
    return [*(time.name for time in times), f"factor({last.name})" if is_coded else last.name]
