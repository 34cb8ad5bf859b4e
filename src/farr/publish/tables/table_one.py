"""Table 1: who was in the study, by group."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice, listing, quietly, suggestion
from farr.core.messages import Function, Option
from farr.data.columns import Floats
from farr.data.reading import open_source
from farr.data.saving import inputs_of
from farr.data.sources import Data, Source, find_column
from farr.data.study_design import ANY_STEP, DesignKind, design_of, imputations_of
from farr.data.suspects import spelling
from farr.data.vocabulary import Labels, Units, Vocabulary
from farr.descriptive import baseline_characteristics as characteristics
from farr.descriptive.describe import Names, described, name_list
from farr.descriptive.description import WEIGHTED, Description, VariableSummary, moment_cells
from farr.designs.linearisation import DesignError
from farr.formula.binding import PerRow
from farr.formula.parser import parse_expression
from farr.hypothesis.result import Test
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row, Spanner
from farr.publish.text.rounding import decimals_for, fixed, p_cell, whole
from farr.publish.text.wording import capital, level_name

MOST_GROUPS = 30
_NO_AND_YES = (("0", "1"), ("false", "true"), ("no", "yes"))
_KEEPS_MEANING = ("factor", "as.factor", "as.numeric", "relevel", "cut", "quantile_groups", "I")


def table_one(
    data: Data,
    columns: Names = None,
    by: str | None = None,
    *,
    subset: PerRow = None,
    median: Names = None,
    tests: bool = False,
    overall: bool = True,
    labels: Labels = None,
    units: Units = None,
    title: str = "Characteristics of the participants",
) -> JournalTable:
    """Describe the participants, by group. Agrees with R's `tableone::CreateTableOne`.

    Measurements get a mean (SD), but those in `median`, by default the clearly skewed ones, get a
    median (quartiles). Categories, and columns of a few whole codes, get counts and percentages;
    `as.numeric(x)` keeps codes as numbers. `tests=True` adds p-values, by Welch's test for means.
    Under a study design, counts are of the sample, and all else is weighted. A survey's tests are
    design-based. Of imputed data, figures are averages over the sets.

    >>> farr.table_one("example:cohort", ["age", "smoking"], by="sex").rows[0].cells[0]
    'Age, mean (SD)'

    :section: Describe (2)
    :title: Table 1
    :purpose: Describe the participants, as a journal's first table does.
    :command: farr table-one example:cohort --columns age,sex,bmi --by treatment -o table1.docx
    :param by: The groups to set side by side.
    :param median: Default: the skewed columns.
    :param tests: Add p-values.
    :param overall: A column for everyone.
    """
    for option, value in (("tests", tests), ("overall", overall)):
        check_choice(option, value, (True, False))
    if len(grouping := name_list("by", by)) > 1:
        raise FarrError("by takes one column. To cross two, make a column that combines them.")
    if tests and not grouping:
        raise FarrError("Tests compare groups. Name a column of groups with ", Option("by"), ".")
    source = open_source(data, honours=ANY_STEP)
    if tests and imputations_of(source):
        raise FarrError(
            "This table's tests would take the imputed values as known. Leave out ",
            Option("tests"),
            ", and compare the groups with a model, which is pooled.",
        )
    if tests and (design := design_of(source)) and design.kind is not DesignKind.SURVEY:
        raise FarrError(
            f"With {design.kind.value}, groups are compared by their standardised differences, "
            "and p-values would mislead. Leave out ",
            Option("tests"),
            ".",
        )
    words = Vocabulary.of_source(source).updated(labels, units)
    medians = [find_column(name, source.names) or name for name in name_list("median", median)]
    expressions = [n for n in name_list("columns", columns) if not find_column(n, source.names)]
    numbers = {
        *medians,
        *(text for text in expressions if parse_expression(text).is_call("as.numeric")),
    }
    summariser = partial(characteristics.characterise, numbers=numbers, codes=words.levels)
    with quietly():  # its notes become footnotes
        description = described(source, columns, grouping, subset, summariser)
    if len(description.groups) > MOST_GROUPS:
        raise FarrError(
            f"{description.by} has {len(description.groups)} values, too many for a column each. "
            "Use cut() to put a measurement into groups, or use ",
            Function("describe"),
            ".",
        )
    left_out = [
        v.name
        for v in description.variables
        if columns is None and characteristics.is_identifier(v.overall or v)
    ]
    variables = [v for v in description.variables if v.name not in left_out]
    if not variables:
        raise FarrError(f"{listing(left_out)} seem to be identifiers. Name the columns to show.")
    measured = [v.name for v in variables if v.figures is not None]
    for name in (name for name in medians if name not in measured):
        hint = suggestion(name, measured, "measurements") if measured else "Leave it out."
        raise FarrError(f"median names {name}, which is no measurement in the table. {hint}")
    if median is None:
        medians = [v.name for v in variables if characteristics.is_skewed(v.overall or v)]
    layout = _Layout(replace(description, variables=variables), words, source, medians, overall)
    p_values, test_notes = layout.tested(subset) if tests else (None, [])
    notes = [f"Left out as identifiers or free text: {listing(left_out)}."] if left_out else []
    return layout.table(title, p_values, [*test_notes, *notes])


@dataclass(frozen=True)
class _Layout:
    description: Description
    words: Vocabulary
    source: Source
    medians: Sequence[str]
    overall: bool

    @property
    def has_overall(self) -> bool:
        """Without groups, the one column is the overall one."""
        return self.overall and bool(self.description.by)

    def key(self, name: str) -> str:
        """factor(race) has the labels of race."""
        if name in self.source.names or name in self.words.names:
            return name
        node = parse_expression(name)
        while node.is_call(*_KEEPS_MEANING) and node.children[0].kind != "keyword":
            node = node.children[0]
        return (node.kind == "name" and find_column(node.value, self.source.names)) or node.text

    def level(self, name: str, level: str) -> str:
        return level_name(self.words, self.key(name), level)

    def _test(self, v: VariableSummary, subset: PerRow) -> Test:
        of_ranks, by = v.name in self.medians or v.kind in ("date", "time"), self.description.by
        if self.description.design:
            return characteristics.survey_test(v, by, self.source, subset, of_ranks)
        if of_ranks:
            return characteristics.rank_test(v, by, self.source, subset)
        return characteristics.summary_test(v)

    def tested(self, subset: PerRow) -> tuple[dict[str, float], list[str]]:
        p_values, methods = {}, dict[str, list[str]]()
        for v in self.description.variables:
            try:
                with quietly():
                    test = self._test(v, subset)
                p_values[v.name], method = test.p_value, test.method
            except DesignError:
                raise
            except FarrError:
                p_values[v.name], method = (
                    math.nan,
                    "none, for too few values or too little variation",
                )
            methods.setdefault(method, []).append(self.words.name(self.key(v.name)))
        parts = (f"{method} ({', '.join(names)})" for method, names in methods.items())
        return p_values, [f"Tests: {'; '.join(parts)}."]

    def table(
        self, title: str, p_values: dict[str, float] | None, notes: list[str]
    ) -> JournalTable:
        description = self.description
        groups = [
            capital(self.level(description.by, g)) if description.by else "Overall"
            for g in description.groups
        ]
        sizes = [*([("Overall", description.rows.used)] if self.has_overall else [])]
        sizes += zip(groups, description.sizes.tolist(), strict=True)
        extras: dict[str, dict[str, float]] = {}
        if groups[1:]:
            smd = characteristics.standardised_difference
            extras["smd"] = {v.name: smd(v) for v in description.variables}
        if p_values is not None:
            extras["p_value"] = p_values
        rows = []
        for v in description.variables:
            first, *rest = self._rows(v)
            cells = [*first.cells, *[""] * (1 + len(sizes) - len(first.cells))]
            cells += [_extra_cell(kind, values[v.name]) for kind, values in extras.items()]
            rows += [first._replace(cells=cells), *rest]
        headings = ["Characteristic", *(f"{name} (n = {whole(n)})" for name, n in sizes)]
        headings += [{"smd": "SMD", "p_value": "p"}[kind] for kind in extras]
        by = capital(self.words.heading(self.key(description.by))) if description.by else ""
        spanners = [Spanner(by, 1 + self.has_overall, len(groups))] if by else []
        footnotes = [*self._footnotes(), *notes, *description.notes]
        figures = self._figures(extras)
        return JournalTable(
            title, headings, rows, spanners, footnotes, figures, inputs_of(self.source)
        )

    def _rows(self, v: VariableSummary) -> Iterator[Row]:
        total = v.overall or v
        parts = [*([total] if self.has_overall else []), v]
        name = capital(self.words.heading(self.key(v.name)))
        if total.figures is not None:
            what = "median (quartiles)" if v.name in self.medians else "mean (SD)"
            what = "median (range)" if v.kind in ("date", "time") else what
            name += " (days)" if v.kind == "span" else ""
            decimals = _decimals(total.figures[0].tolist(), v.name in self.medians)
            lines = np.concatenate([part.figures for part in parts if part.figures is not None])
            if v.name in self.medians and not (lines[:, 3:6].round() - lines[:, 3:6]).any():
                decimals = 0
            yield Row([f"{name}, {what}", *(self._cell(v, line, decimals) for line in lines)])
        else:
            counts = np.concatenate([part.counts for part in parts]).T.tolist()
            shares = np.concatenate([part.percents for part in parts]).T.tolist()
            shown = [
                (self.level(v.name, level), list(map(_count_cell, counts[j], shares[j])))
                for j, level in enumerate(v.levels)
                if total.counts[0, j]
            ]
            if tuple(spelling(level) for level, _ in shown) in _NO_AND_YES:
                yield Row([f"{name}, n (%)", *shown[1][1]])
            else:
                yield Row([f"{name}, n (%)"], heading=True)
                yield from (Row([level, *cells], indent=True) for level, cells in shown)
        if v.missing.any():
            missing = np.concatenate([part.missing for part in parts]).tolist()
            yield Row(["Missing", *map(whole, missing)], indent=True)

    def _cell(self, v: VariableSummary, line: Floats, decimals: int) -> str:
        mean, sd, _, q1, median, q3, _ = (fixed(value, decimals) for value in line.tolist())
        if np.isnan(line).all():
            return ""
        if v.kind in ("date", "time"):
            first, middle, last = moment_cells(line, v.kind)
            return f"{middle} ({first} to {last})"
        return f"{median} ({q1} to {q3})" if v.name in self.medians else f"{mean} ({sd})"

    def _footnotes(self) -> Iterator[str]:
        description = self.description
        if description.is_weighted:
            yield WEIGHTED
        if any(v.levels and v.missing.any() for v in description.variables):
            yield "Percentages are of the values that are not missing."
        if description.groups[1:]:
            pairs = ", averaged over all pairs of groups" if description.groups[2:] else ""
            yield f"SMD: absolute standardised mean difference{pairs}."
            if math.inf in map(characteristics.standardised_difference, description.variables):
                yield "NE: not estimable, as the groups have no value in common."
        if lacking := description.rows.incomplete:
            names = [
                self.words.name(self.key(n)) if n == description.by else n
                for n in description.rows.missing
            ]
            either = listing(names, last="or")
            yield f"Rows with no value for {either} are left out: {whole(lacking)}."

    def _figures(self, extras: dict[str, dict[str, float]]) -> pl.DataFrame:
        """As `describe` gives them, with a null group for all groups together."""
        frames = []
        for v in self.description.variables:
            of_variable = v.frame(self.description.groups)
            if self.has_overall and v.overall:
                total = v.overall.frame([""]).with_columns(group=pl.lit(None, pl.String))
                of_variable = pl.concat([total, of_variable])
            added = {kind: pl.lit(values[v.name], pl.Float64) for kind, values in extras.items()}
            frames.append(of_variable.with_columns(**added))
        frame = pl.concat(frames).fill_nan(None)
        return frame if self.description.by else frame.drop("group")


def _decimals(figures: list[float], is_median: bool) -> int:
    """Enough for two digits of the spread, and one decimal for a mean unless it is in hundreds."""
    mean, sd, _, q1, _, q3, _ = figures
    spread = (q3 - q1 if is_median else 0) or sd or abs(mean)
    return max(decimals_for(spread), int(not is_median and spread < 100), 0)


def _count_cell(count: int, percent: float) -> str:
    if math.isnan(percent):
        return ""
    text = "<0.1" if 0 < percent < 0.05 else ">99.9" if 99.95 <= percent < 100 else f"{percent:.1f}"
    return f"{whole(count)} ({text})"


def _extra_cell(kind: str, value: float) -> str:
    if math.isinf(value):
        return "NE"
    return p_cell(value) if kind == "p_value" or math.isnan(value) else fixed(value, 2)
