"""The variables of a plot of the data: which are categories, and what each is called."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.messages import Function, Option
from farr.data.columns import Array, Column, Factor
from farr.data.identifiers import MOST_GROUPS, is_text_identifier
from farr.data.reading import open_source
from farr.data.sources import Data, find_column
from farr.data.study_design import ANY_DESIGN
from farr.data.vocabulary import Vocabulary
from farr.diagnostics.plot_data.histograms import cell_counts
from farr.diagnostics.plot_data.readers import typical_of
from farr.effects.predictors import plain_name
from farr.engine.rows import Rows
from farr.formula.binding import PerRow
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame
from farr.formula.parser import parse_expression, parse_formula
from farr.formula.specials import is_surv
from farr.formula.syntax import column_node
from farr.formula.terms import expand
from farr.formula.values import is_dates
from farr.formula.variables import Variable
from farr.formula.withheld import is_identifier, names_individuals
from farr.hypothesis.inputs.complete_cases import Selection, as_categories, select
from farr.models.frames.dropped_rows import none_left
from farr.publish.plots.columns import PlottedColumn
from farr.publish.text.wording import interval_in_words, level_name

MOST_CODES = 6  # so few whole numbers are taken for categories
_BASES = ("ns", "bs", "poly")


def selected(formula: str, data: Data, x: str | None, by: str | None, subset: PerRow) -> Selection:
    """The formula's variables in their order, but with any `x` second and `by` last."""
    parsed = parse_formula(formula)
    if is_surv(parsed.left):
        raise FarrError("For survival, plot the result of ", Function("kaplan_meier"), ".")
    source = open_source(data, honours=ANY_DESIGN)
    nodes = [*filter(None, [parsed.left]), *expand(parsed).variables]
    nodes = [
        node.children[0] if node.is_call(*_BASES) and node.children else node for node in nodes
    ]
    for name, place in ((x, 1), (by, len(nodes) + 1)):
        if name is not None:
            named = column_node(name) if find_column(name, source.names) else parse_expression(name)
            nodes = [node for node in nodes if node.text != named.text]
            nodes.insert(place, named)
    if not 1 + (by is not None) <= len(nodes) <= 3:
        raise FarrError(
            'Name one to three variables: "~ y", "y ~ x" or "y ~ x + group". For more, plot a fit.'
        )
    found = select(nodes, [None] * len(nodes), source, subset=subset, honours=ANY_DESIGN)
    # Text files hold dates as text.
    are_dates = [v.size > MOST_CODES and is_dates(_example(found, v)) for v in found.variables]
    if not any(are_dates):
        return found
    pairs = zip(nodes, are_dates, strict=True)
    nodes = [parse_expression(f"as.Date({n.text})") if is_date else n for n, is_date in pairs]
    return select(nodes, [None] * len(nodes), source, subset=subset, honours=ANY_DESIGN)


def _example(selection: Selection, variable: Variable) -> Column:
    return variable.evaluate(selection.rows.table.no_rows)


def _key(variable: Variable) -> str:
    """The name under which it is labelled, with no identifier in it."""
    is_date = parse_expression(variable.name).is_call("as.Date")
    return variable.masked_name or (variable.columns[0] if is_date else plain_name(variable))


@dataclass(frozen=True, eq=False)
class Observed:
    """Complete rows, and the words for their variables."""

    selection: Selection
    words: Vocabulary

    @property
    def rows(self) -> Rows:
        return self.selection.rows

    @property
    def variables(self) -> Sequence[Variable]:
        return self.selection.variables

    @property
    def is_weighted(self) -> bool:
        return self.rows.recipe.weights is not None

    @cached_property
    def _typical(self) -> Frame:
        """Rows from all over the data. A narrow subset can miss the pilot sample."""
        if not self.rows.row_counts.used:
            raise none_left("plot", self.rows.row_counts, self.selection.early_notes)
        self.selection.require_rows()
        return typical_of(self.rows, self.rows.pilot)

    def _distinct(self, variable: Variable) -> Array:
        return np.unique(self._typical.values[variable.name])

    def is_measured(self, variable: Variable) -> bool:
        """Numbers are categories if they have labels, or are two values or a few whole ones."""
        if variable.levels is not None or plain_name(variable) in self.words.levels:
            return False
        values = self._distinct(variable)
        if np.isin(values, [0, 1]).all():
            return False
        if len(values) > MOST_CODES or len(self._typical) < 2 * len(values):
            return True
        return len(values) > 2 and bool((values % 1).any())

    def is_date(self, variable: Variable) -> bool:
        if isinstance(variable.expression, Lookup):
            return variable.columns[0] in self.rows.table.dates
        return parse_expression(variable.name).is_call("as.Date")

    def grouped(self, variables: Sequence[Variable]) -> "Observed":
        """The same rows, with these variables as categories."""
        changed = {}
        for variable in (variable for variable in variables if variable.levels is None):
            if len(self._distinct(variable)) > MOST_GROUPS:
                self._refuse_identifier(variable)
                raise FarrError(
                    f"This plot needs groups, and {variable.public_name} has over {MOST_GROUPS} "
                    f"values. Make groups with cut({variable.public_name}, 4), say."
                )
            node = parse_expression(variable.name)
            changed[variable.name] = as_categories(node, variable, self.rows.table)
        if not changed:
            return self
        rows = self.rows.with_recipe(self.rows.recipe.with_variables(list(changed.values())))
        variables = [changed.get(variable.name, variable) for variable in self.variables]
        return replace(self, selection=replace(self.selection, rows=rows, variables=variables))

    def _refuse_identifier(self, variable: Variable) -> None:
        example, table = _example(self.selection, variable), self.rows.table
        is_condition = isinstance(example, Factor) and example.kind == "logical"
        names = () if is_condition or self.is_date(variable) else variable.columns
        if any(names_individuals(table, name) for name in names):
            raise FarrError(
                f"{variable.public_name} identifies people, so its values are not drawn. To join "
                "each person's rows, give it as ",
                Option("id"),
                ".",
            )

    def column(self, variable: Variable) -> PlottedColumn:
        """Of categories, only those that have rows."""
        key = _key(variable)
        name, heading = self.words.name(key), self.words.heading(key)
        self._refuse_identifier(variable)

        def read(frame: Frame) -> Array:
            return frame.values[variable.name]

        if variable.levels is None:
            if np.abs(read(self._typical)).max() > 1e300:
                raise FarrError(f"{key} has values too large to draw. Give it in other units.")
            return PlottedColumn(key, [], [], name, heading, read)
        is_present = cell_counts(self.rows, read, variable.size)[0] > 0
        groups = [variable.levels[i] for i in np.flatnonzero(is_present)]
        is_many = is_text_identifier(key, len(groups), self.rows.row_counts.used)
        if is_many and any(is_identifier(self.rows.table, name) for name in variable.columns):
            raise FarrError(
                f"{key} has {len(groups):,} values, which may identify people, so they are not "
                "drawn. Merge some with recode(), or choose a few with ",
                Option("subset"),
                ".",
            )
        names = [interval_in_words(level_name(self.words, key, g)) for g in groups]
        places = is_present.cumsum()
        if key in self.rows.table.dates and all(map(str.isdecimal, groups)):
            names = [str(np.datetime64(int(days), "D")) for days in groups]
        return PlottedColumn(key, groups, names, name, heading, lambda f: places[read(f)] - 1)


def rows_sentence(parts: Sequence[Observed]) -> str:
    """How many rows are drawn, and why the others are not."""
    first, *others = parts
    counts = first.rows.row_counts
    for part in others:
        counts = counts.merge(part.rows.row_counts)
    public = {v.name: _key(v) for v in first.variables}
    lacking = listing((first.words.name(public.get(n, n)) for n in counts.missing), last="or")
    reasons = [
        (counts.outside_subset, "outside the subset"),
        (counts.incomplete, f"with no value of {lacking}" if lacking else ""),
        (counts.weightless, "with weight 0"),
    ]
    left_out = listing(f"{number:,} {reason}" for number, reason in reasons if number)
    used = f"n = {counts.used:,}"
    if design := first.selection.design:
        used += f", with {design.kind.value}"
    return f"{used}. Left out: {left_out}." if left_out else f"{used}."
