"""The first look at a table."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from farr.core.errors import FarrError, Note, announce, listing, quietly
from farr.core.messages import Option
from farr.core.threads import in_order
from farr.data.columns import Array
from farr.data.reading import open_source
from farr.data.sources import Data, Source, find_column
from farr.data.study_design import ANY_STEP, design_of, imputations_of
from farr.data.vocabulary import Vocabulary
from farr.descriptive.averaged_sets import averaged
from farr.descriptive.column_summary import GroupedValues, looks_coded, summarise, summarise_unnamed
from farr.descriptive.description import WEIGHTED, Description, VariableSummary
from farr.descriptive.groups import THREADED_ROWS, GroupedRows
from farr.descriptive.inputs import RequestedColumn, gather
from farr.formula.binding import PerRow
from farr.formula.frame import RowCounts
from farr.formula.syntax import quoted
from farr.hypothesis.inputs.arguments import is_column, series_name
from farr.models.frames.dropped_rows import rows_line
from farr.stats.order_statistics import OrderStatistics

Names = str | Sequence[str] | None
Summariser = Callable[[GroupedValues], tuple[VariableSummary, list[Note]]]


def describe(
    data: Data | Sequence[Any] | Array | pl.Series,
    columns: Names = None,
    by: Names = None,
    *,
    subset: PerRow = None,
) -> Description:
    """Summarise each column. Agrees with R's `summary`, `sd` and `table`, and `tapply` of them.

    `columns` and `by` are names or formula expressions, such as "factor(stage)". Each column
    uses all the values that it has. Of more than 15 categories, the 5 commonest are given, and
    `crosstab` gives them all. A column that looks faulty gets a note, but a code such as 999,
    far from every other value, stops it: see `na` and `real` in `scan`.
    An identifier is only counted, unless `columns` names it.
    `data` can also be one column: a Series, an array or a list.
    Under a study design, counts are of the sample, and all else is weighted. Of imputed data,
    figures are averages over the sets.

    >>> farr.describe("example:cohort", ["age", "smoking"], by="sex")
    Rows: 2000 used of 2000
    Measurements
         sex        n  missing   mean     sd  min  q1  median  q3  max
    age  female  1033        0  59.73  11.56   33  51      60  68   86
         male     967        0  60.34  11.44   31  52      60  69   88
    ...

    :section: Describe (1)
    :title: Summary statistics
    :purpose: A first look at a file: every column's size, gaps and spread.
    :command: farr describe example:cohort --by sex
    :param by: Describe each group.
    """
    table: Any = {series_name(data, "x"): data} if is_column(data) else data
    summariser: Summariser = summarise_unnamed if columns is None and table is data else summarise
    return described(open_source(table, honours=ANY_STEP), columns, by, subset, summariser)


def described(
    source: Source, columns: Names, by: Names, subset: PerRow, summariser: Summariser
) -> Description:
    if not imputations_of(source):
        return _described(source, columns, by, subset, summariser)
    from farr.designs.imputation.impute import settled
    from farr.designs.imputation.sets import completed

    texts = [*name_list("columns", columns), *name_list("by", by)] if columns else []
    terms = (quoted(text) if find_column(text, source.names) else f"I({text})" for text in texts)
    sets = completed(settled(source, " + ".join(["~ 1", *terms])))
    found = [_described(next(sets), columns, by, subset, summariser)]
    with quietly():
        found += (_described(one, columns, by, subset, summariser) for one in sets)
    if len({one.rows.used for one in found}) > 1:
        raise FarrError(
            "The imputed sets have different rows. Choose rows by columns that are complete, or "
            "make groups with ",
            Option("by"),
            ".",
        )
    return averaged(found)


def _described(
    source: Source, columns: Names, by: Names, subset: PerRow, summariser: Summariser
) -> Description:
    notes: list[Note] = []
    grouping, named = (
        name_list("by", by),
        None if columns is None else name_list("columns", columns),
    )
    rows, wanted = gather(source, named, grouping, subset, notes)
    groups, table, recipe = GroupedRows.of(rows, notes), rows.table, rows.recipe
    no_rows, hints = (
        table.no_rows,
        columns is None and summariser in (summarise, summarise_unnamed),
    )

    def one(
        task: tuple[RequestedColumn, list[OrderStatistics] | None],
    ) -> tuple[VariableSummary, list[Note], bool]:
        (variable, kind, reading_notes), counted = task
        parts = counted or groups.sorted_values(variable)
        example, weighted = (
            variable.evaluate(no_rows),
            groups.weighted(variable) if recipe.weights else (),
        )
        column = GroupedValues(variable.name, kind, example, parts, groups.sizes, weighted)
        summary, column_notes = summariser(column)
        return summary, [*reading_notes, *column_notes], hints and looks_coded(summary, column)

    tasks = zip(
        wanted, groups.counted_values([request.variable for request in wanted]), strict=True
    )
    # From disk, only one column is held at a time.
    in_turn = table.is_streamed or table.height <= THREADED_ROWS
    found = list(map(one, tasks) if in_turn else in_order(one, list(tasks)))
    variables = [summary for summary, _, _ in found]
    notes += [note for _, column_notes, _ in found for note in column_notes]
    if empty := [variable.name for variable in variables if not variable.counts.any()]:
        notes.append(Note(f"Every value is missing in {listing(empty)}.", warns=False))
    if coded := [summary.name for summary, _, is_coded in found if is_coded]:
        text = f"Only a few whole numbers occur in {listing(coded, limit=5)}. If they are codes"
        notes.append(Note(f"{text}, describe factor({quoted(coded[0])}) for counts.", warns=False))
    is_cut = recipe.predictors or recipe.subset or recipe.weights
    row_counts = (
        rows.row_counts if is_cut else RowCounts(table.height, 0, 0, Counter(), weight=table.height)
    )
    facts = [rows_line(row_counts), *recipe.option_lines()]
    if design := design_of(source):
        facts += [*design.lines(), WEIGHTED] if design.weights else design.lines()
    names, words = ", ".join(v.name for v in recipe.predictors), Vocabulary.of_source(source)
    return Description(
        variables,
        names,
        groups.labels,
        groups.sizes,
        row_counts,
        facts,
        announce(notes),
        words,
        design.kind if design else None,
        recipe.weights is not None,
    )


def name_list(option: str, given: Names) -> list[str]:
    texts = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise FarrError(f'{option} must be a name or a list of names, such as ["age", "log(crp)"].')
    return list(texts)
