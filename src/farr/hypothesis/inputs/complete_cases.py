"""The complete rows of the few variables that a test takes, from a formula or from arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note
from farr.core.messages import Function, Message, Option
from farr.data.columns import Array, Factor
from farr.data.memory import common_index, load_values
from farr.data.reading import open_source
from farr.data.sources import Data, LoadedSource, Wrapper
from farr.data.study_design import DesignKind, StudyDesign, design_of
from farr.data.suspects import check_categories
from farr.data.table import Loaded, Table
from farr.data.vocabulary import Vocabulary
from farr.designs.survey import SurveySource
from farr.engine.rows import Rows
from farr.formula.binding import PerRow, check_option, load
from farr.formula.code_check import check_codes
from farr.formula.expressions import Apply
from farr.formula.functions.categories import factor
from farr.formula.parser import parse_formula
from farr.formula.recipe import Recipe
from farr.formula.syntax import Node, column_node
from farr.formula.terms import expand
from farr.formula.values import vector
from farr.formula.variables import Variable, bind_cluster, bind_typed, bind_variable
from farr.hypothesis.result import Tested, TestKind, Topic
from farr.models.frames.dropped_rows import dropping_notes, none_left, rows_line


@dataclass(frozen=True, eq=False)
class Selection:
    rows: Rows
    variables: Sequence[Variable]
    early_notes: Sequence[Note]
    vocabulary: Vocabulary
    design: StudyDesign | None = None

    def as_pair(self, kind: TestKind) -> Topic:
        return Topic(kind, self.vocabulary, pair=self.names, data=Tested([self]))

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def columns(self) -> list[Array]:
        """Each variable's complete values: numbers as stored, or codes for its `levels`."""
        blocks = list(self.rows.map(lambda frame: [frame.values[name] for name in self.names]))
        self.require_rows()
        return [
            np.concatenate(parts) if parts[1:] else parts[0] for parts in zip(*blocks, strict=True)
        ]

    def require_rows(self) -> None:
        if not self.rows.row_counts.used:
            raise none_left("test", self.rows.row_counts, self.early_notes)
        if isinstance(self.design, SurveySource):
            self.design.require_complete(self.rows)

    def options(self) -> list[str]:
        if self.design:
            return [*self.rows.recipe.option_lines(), *self.design.lines()]
        return self.rows.recipe.option_lines(weights="Counts")

    def facts(self, unit: str = "Rows") -> list[str]:
        return [rows_line(self.rows.row_counts, unit), *self.options()]

    def notes(self) -> list[Note]:
        return [*self.early_notes, *dropping_notes(self.rows)]


def inputs(x: Any, y: Any, formula: str | None, data: Data | None) -> tuple[Any, Any]:
    """A test's first two arguments, whether they came by position or as `formula` and `data`."""
    if formula is None and data is None:
        return x, y
    given = [part for part in (formula, x, y, data) if part is not None]
    if len(given) > 2 or not isinstance(given[0], str):
        raise FarrError(
            'Give one formula and its data, as in t_test("sbp ~ sex", data=d), or arrays alone.'
        )
    return given[0], given[1] if given[1:] else None


def split_strata(formula: str) -> tuple[str, str | None]:
    """What stands before and after the bar in "outcome ~ exposure | strata"."""
    parsed = parse_formula(formula)
    if parsed.right.operators != ("|",):
        return formula, None
    exposure, strata = parsed.right.children
    if strata.kind not in ("name", "call"):
        raise strata.error("The strata are one variable. For several, make a column of them.")
    return parsed._replace(right=exposure).text, strata.text


def sides(formula: str) -> tuple[list[Node], list[Node]]:
    """The variables on the left of ~, where Pair(a, b) is two, and those on the right."""
    parsed = parse_formula(formula)
    if parsed.right.operators == ("|",):
        raise parsed.right.error(
            Message(
                "This takes nothing after |. For strata, use ",
                Function("mantel_haenszel_test"),
                "; for subjects, ",
                Function("t_test"),
                " or ",
                Function("friedman_test"),
                ". For 'or', write I(a | b).",
            )
        )
    terms = expand(parsed)
    is_pair = parsed.left is not None and parsed.left.is_call("Pair", "cbind")
    left = [] if parsed.left is None else list(parsed.left.children) if is_pair else [parsed.left]
    if terms.offsets or len(terms.terms) != len(terms.variables) or any(t[1:] for t in terms.terms):
        raise parsed.right.error("A test takes plain variables here. For more, fit a model.")
    return left, [node for (node,) in terms.terms]


def required(data: Data | None) -> Data:
    if data is None:
        raise FarrError('A formula needs its data, as in t_test("sbp ~ sex", data).')
    return data


def select(
    nodes: Sequence[Node],
    categorical: Sequence[bool | None],
    data: Data,
    *,
    subset: PerRow = None,
    weights: PerRow = None,
    strata: PerRow = None,
    cluster: PerRow = None,
    honours: Collection[DesignKind] = (),
) -> Selection:
    """Take each node as categories, as numbers or (None) as it is. `strata` adds categories."""
    options = {"subset": subset, "weights": weights, "strata": strata, "cluster": cluster}
    source = open_source(required(data), honours=honours)
    if design := design_of(source):
        if weights is not None:
            raise FarrError(
                f"The data has {design.kind.value}, which sets that. Leave out ",
                Option("weights"),
                ".",
            )
        options["weights"] = design.weights
    of_design = list(map(column_node, design.columns)) if isinstance(design, SurveySource) else []
    binder, table, given = load(source, [*nodes, *of_design], options)
    if "strata" in given:
        nodes, categorical = [*nodes, given.pop("strata")], [*categorical, True]

    def take(node: Node, is_categorical: bool | None) -> Variable:
        variable, example = bind_typed(node, binder, table)
        if example is None:
            if variable.width > 1:
                vector(variable.evaluate(table.no_rows))
            return as_categories(node, variable, table) if is_categorical else variable
        if is_categorical or (is_categorical is None and example.kind != "logical"):
            check_categories(example)
            return variable
        vector(example[:0])
        return replace(variable, levels=None)

    variables = list(map(take, nodes, categorical))
    if len({variable.name for variable in variables}) < len(variables):
        raise FarrError("The same variable is given twice. Name different ones.")
    clusters = bind_cluster(given.pop("cluster"), binder) if "cluster" in given else None
    settings = {role: bind_variable(node, binder) for role, node in given.items()}
    for role, variable in settings.items():
        check_option(role, variable, table)
    condition = settings.get("subset")
    check = check_codes(source, table, variables, condition, variables)
    recipe = Recipe(
        variables,
        weights=settings.get("weights"),
        subset=condition,
        cluster=clusters and clusters.typed(clusters.evaluate(table.no_rows)),
        code_check=check,
    )
    rows = Rows(table, recipe, len(variables))
    if design:
        # A design's column that is also a variable here has that variable's coding.
        bound = (bind_typed(node, binder, table)[0] for node in of_design)
        columns = [recipe.variables.get(v.name, v) for v in bound]
        recipe = replace(recipe, design=columns, has_design_weights=True)
        rows = Rows(table, recipe, len(recipe.variables)).cached()
    return Selection(rows, variables, binder.notes, Vocabulary.of_source(source), design)


def has_design(formula: Any, data: Any) -> bool:
    """Whether a test's first two arguments are a formula and data with a study design."""
    return isinstance(formula, str) and isinstance(data, Wrapper) and design_of(data) is not None


def as_categories(node: Node, variable: Variable, table: Table) -> Variable:
    if isinstance(example := variable.evaluate(table.no_rows), Factor):
        return variable.typed(example)
    rule = Apply(node, factor, [variable.expression]).learn(table)
    variable = replace(variable, expression=Apply(node, rule, [variable.expression]))
    return variable.typed(variable.evaluate(table.no_rows))


def no_rows_of(loaded: Loaded) -> Loaded:
    """Enough to show a column's type and levels, wherever its rows are."""
    return loaded[0:0]


@dataclass(frozen=True, eq=False)
class _Alongside(Recipe):
    others: Sequence[Variable] = ()

    @cached_property
    def columns(self) -> set[str]:
        return super().columns.union(*(variable.columns for variable in self.others))


def alongside(rows: Rows, others: Sequence[Variable]) -> Rows:
    """Rows whose frames also have the columns of `others`, but lose no row to their gaps."""
    recipe = rows.recipe
    kept = _Alongside(
        recipe.predictors, weights=recipe.weights, subset=recipe.subset, others=others
    )
    return replace(rows, recipe=kept)


def select_arrays(
    arrays: Mapping[str, Any], categorical: Sequence[bool | None], **options: PerRow
) -> Selection:
    """Arrays of one length, each under its own name if it has one, or else under its key."""
    series_names = [getattr(values, "name", None) for values in arrays.values()]
    named = all(isinstance(name, str) and name for name in series_names) and len(
        set(series_names)
    ) == len(series_names)
    names = [str(name) for name in (series_names if named else arrays)]
    columns = {
        name: load_values(name, v, copy=False)
        for name, v in zip(names, arrays.values(), strict=True)
    }
    if len({len(column) for column in columns.values()}) > 1:
        sizes = " and ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise FarrError(f"Paired values must be of the same length, but {sizes} values.")
    source = LoadedSource(columns, common_index(dict(zip(names, arrays.values(), strict=True))))
    return select(list(map(column_node, names)), categorical, source, **options)
