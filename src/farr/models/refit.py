"""Fitting a model again, in the same way, with another formula or on other rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farr.core.errors import FarrError, quietly
from farr.core.messages import Function
from farr.data.columns import Array, Factor
from farr.data.sources import Source
from farr.data.table import Loaded, Table
from farr.data.vocabulary import LabelledSource, Vocabulary
from farr.formula.design import Term
from farr.formula.parser import parse_expression, parse_formula
from farr.formula.syntax import Node
from farr.formula.variables import Variable
from farr.models.base.model import Model
from farr.models.frames.model_frame import ModelFrame
from farr.models.registry import model_function
from farr.models.spec import Spec

# These have a value exactly where their first argument has one.
_SAME_MISSING = ("ns", "bs", "poly", "scale", "I", "offset")
# These have none where their first argument has none, and perhaps in other rows too.
_NEED_FIRST = (*_SAME_MISSING, "log", "log2", "log10", "log1p", "sqrt", "factor", "cut", "relevel")
_ROLES = ("weights", "cluster", "offset")
_NEED_ALL = ("Surv", "cbind", "strata")
_ARITHMETIC = {"+", "-", "*", "/", "^", ":"}


@dataclass(frozen=True, eq=False)
class FittedData(LabelledSource):
    """The columns that a fit used, as it used them, and any others from where those came."""

    table: Table
    source: Source
    rows: Array | None = None  # positions to take, perhaps with repeats
    vocabulary: Vocabulary | None = None
    # Which draw each of the `rows` came from, and the columns whose values differ between draws.
    draws: Array | None = None
    renamed: Collection[str] = ()
    keeps_rows = follows_keep = can_stream = False

    def on(self, source: Source) -> "FittedData":
        return replace(self, source=source)

    @property
    def is_resample(self) -> bool:
        return self.rows is not None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.source.names, *self.table.names]))

    def load(self, names: Sequence[str]) -> list[Loaded]:
        others = [name for name in names if name not in self.table.names]
        loaded = dict(zip(others, self.source.load(others) if others else [], strict=True))
        if any(len(column) != self.table.height for column in loaded.values()):
            raise FarrError("The data has changed since the model was fitted. Fit it again.")
        columns = [loaded[name] if name in loaded else self.table.loaded(name) for name in names]
        if self.rows is None:
            return columns
        return [
            self._by_draw(name) if name in self.renamed else column[self.rows]
            for name, column in zip(names, columns, strict=True)
        ]

    def _by_draw(self, name: str) -> Array:
        assert self.rows is not None
        assert self.draws is not None
        column = self.table[name][self.rows]
        values = column.codes if isinstance(column, Factor) else column
        distinct, codes = np.unique(values, return_inverse=True)
        return np.asarray(self.draws * len(distinct) + codes)


def group_columns(model: Model) -> set[str]:
    """The columns to rename by draw, so that a group that is drawn twice becomes two groups."""
    recipe = model.model_frame.rows.recipe
    in_formula = {variable.name for variable in (*recipe.groups, *recipe.strata)}
    others = (*recipe.predictors, *recipe.outcomes, *recipe.offsets, *recipe.effects)
    taken = {name for v in (*others, *filter(None, [recipe.weights])) for name in v.columns}
    found: set[str] = set()
    for groups in model.sampled_together:
        if written := [v for v in groups.variables if v.name in in_formula]:
            plain = (v for v in written if _innermost(parse_expression(v.name)).kind == "name")
            if not (free := {name for v in plain for name in v.columns} - taken):
                raise FarrError(
                    f"The groups of {groups.name} can be resampled only if a column names them "
                    "and is in no other term. Make such a column with ",
                    Function("derive"),
                    ".",
                )
            found |= free
    return found


def formula_with(
    model_frame: ModelFrame, terms: Sequence[Term | str], strata: Sequence[Variable] | None = None
) -> str:
    """These terms, with the model's outcome, intercept, offsets and, by default, strata."""

    def bracketed(name: str) -> str:
        return f"({name})" if parse_expression(name).kind in ("chain", "unary") else name

    names = [t if isinstance(t, str) else ":".join(map(bracketed, t.variables)) for t in terms]
    offsets = [v.name for v in model_frame.rows.recipe.offset_terms]
    within = [
        f"strata({v.name})" for v in (model_frame.rows.recipe.strata if strata is None else strata)
    ]
    right = [
        *([] if model_frame.design.intercept else ["0"]),
        *names,
        *offsets,
        *within,
        *model_frame.random_terms,
    ]
    return f"{model_frame.outcome} ~ {' + '.join(right) or '1'}"


def fitted_rows(model_frame: ModelFrame, within: Array | None = None) -> Array | None:
    """The complete rows, or those of them `within`, as a subset; None for every row."""
    rows = model_frame.rows
    if within is None and not (rows.row_counts.outside_subset or rows.row_counts.incomplete):
        return None
    if within is not None and np.asarray(within).dtype == bool and len(within) == rows.table.height:
        return within
    chosen = np.zeros(rows.table.height, bool)
    if within is None:
        for span, kept in rows.map(lambda frame: (frame.span, frame.kept)):
            chosen[span[0] : span[-1] + 1][slice(None) if kept is None else kept] = True
    else:
        chosen[within] = True
    return chosen


def _required(node: Node) -> Iterator[str]:
    """Expressions without whose value `node` certainly has none."""
    yield node.text
    inner: Sequence[Node] = ()
    if node.is_call(*_NEED_FIRST):
        inner = node.children[:1]
    elif node.is_call(*_NEED_ALL) or (node.kind == "chain" and {*node.operators} <= _ARITHMETIC):
        inner = node.children
    for child in inner:
        yield from _required(child)


def _innermost(node: Node) -> Node:
    """The simplest expression that is missing in the same rows."""
    is_plain_factor = node.is_call("factor") and len(node.children) == 1
    if (node.is_call(*_SAME_MISSING) or is_plain_factor) and node.children[0].kind != "keyword":
        return _innermost(node.children[0])
    return node


def _same_rows(
    model_frame: ModelFrame, formula: str, options: Mapping[str, Any]
) -> str | Array | None:
    """The subset that holds a new model to the fitted rows, as a condition if one can say it.

    Rows that the new model would drop by itself are left to it, so it counts them as missing.
    """
    recipe = model_frame.rows.recipe
    subset = recipe.subset.name if recipe.subset else None
    variables = recipe.variables | {variable.name: variable for variable in recipe.removed}
    lacking = [variables[name] for name in model_frame.rows.row_counts.missing if name in variables]
    if not lacking:
        return subset
    parsed = parse_formula(formula)
    required = {text for node in (parsed.left, parsed.right) if node for text in _required(node)}
    required |= {options[role] for role in _ROLES if isinstance(options.get(role), str)}
    conditions = []
    for variable in lacking:
        whole = parse_expression(variable.name)
        if required.isdisjoint([whole.text, (inner := _innermost(whole)).text]):
            if variable.width > 1 and variable.levels is None and inner is whole:
                return fitted_rows(model_frame)
            conditions.append(f"!is.na({inner.text})")
    if not conditions:
        return subset
    return " & ".join(dict.fromkeys([f"({subset})", *conditions] if subset else conditions))


def refit(
    spec: Spec,
    model_frame: ModelFrame,
    data: FittedData,
    formula: str | None,
    within: Array | None,
    changes: Mapping[str, Any],
) -> Any:
    options: dict[str, Any] = {r: spec.row_options[r] for r in _ROLES if r in spec.row_options}
    options |= changes
    formula = formula or formula_with(model_frame, model_frame.design.terms)
    if data.rows is None and "subset" not in options:
        options["subset"] = (
            _same_rows(model_frame, formula, options)
            if within is None
            else fitted_rows(model_frame, within)
        )
    with quietly():
        return model_function(spec.model)(formula, data, **{**spec.options, **options})
