"""The columns, groups and subset that `describe` is asked for, bound to one table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, listing
from farr.core.messages import Message
from farr.core.threads import in_order
from farr.data.codes.detection import AmbiguousCodeError
from farr.data.columns import MISSING, Array, Factor
from farr.data.sources import Source, Wrapper, find_column, load_named
from farr.data.study_design import design_of
from farr.data.table import Loaded, Streamed, Table, as_series, table_of, to_column
from farr.descriptive.description import Kind
from farr.descriptive.groups import THREADED_ROWS
from farr.designs.propensity import SCORE
from farr.designs.survey import SurveySource
from farr.engine.rows import Rows
from farr.formula.binding import PerRow, check_option, load
from farr.formula.code_check import check_codes
from farr.formula.expressions import Apply, Lookup
from farr.formula.frame import counted
from farr.formula.parser import parse_expression
from farr.formula.recipe import Recipe
from farr.formula.syntax import column_node
from farr.formula.values import as_factor, vector
from farr.formula.variables import Variable, bind_variable
from farr.hypothesis.inputs.complete_cases import as_categories, no_rows_of

_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"


class RequestedColumn(NamedTuple):
    variable: Variable
    kind: Kind = "number"  # if it is not categories
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class _Loaded(Wrapper):
    """A source that does not open again the columns that are at hand."""

    source: Source
    columns: Mapping[str, Loaded]

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        found = {
            **self.columns,
            **load_named(self.source, [n for n in names if n not in self.columns]),
        }
        return [found[name] for name in names]


def gather(
    source: Source, columns: list[str] | None, by: list[str], subset: PerRow, notes: list[Note]
) -> tuple[Rows, list[RequestedColumn]]:
    """The rows, with the groups as their predictors, and what to describe in them."""
    column_of = {text: find_column(text, source.names) for text in [*by, *(columns or ())]}
    nodes = {text: parse_expression(text) for text, name in column_of.items() if name is None}
    stored = load_named(source, list(dict.fromkeys(n for n in column_of.values() if n is not None)))

    def names_of(texts: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(t if (n := column_of[t]) is None else n for t in texts))

    by, names = names_of(by), names_of(columns or ())
    if columns is None:
        unwanted = {*by, *_design_columns(source)}
        stored |= (
            others := _readable(source, [n for n in source.names if n not in unwanted], notes)
        )
        names = list(others)
    if not names:
        raise FarrError(
            Message.joining(" ", ["There are no columns to describe.", *(n.text for n in notes)])
        )
    loaded: dict[str, Loaded] = {}
    bound, condition, is_streamed = {}, None, any(isinstance(c, Streamed) for c in stored.values())
    design, weights = design_of(source), None
    given = {"subset": subset, "weights": design and design.weights}
    if nodes or subset is not None or given["weights"]:
        known = _Loaded(source, stored) if is_streamed else source
        binder, table, options = load(known, list(nodes.values()), given)
        bound = {text: bind_variable(node, binder) for text, node in nodes.items()}
        if "weights" in options:
            weights = bind_variable(options["weights"], binder)
            check_option("weights", weights, table)
        if "subset" in options:
            condition = bind_variable(options["subset"], binder)
            check_option("subset", condition, table)
        notes += binder.notes
        loaded = {name: table.loaded(name) for name in table.names}
    if not (height := len(next(iter((stored or loaded).values())))):
        raise FarrError("The data has no rows.")

    def add(name: str, column: Loaded, role: str) -> Variable:
        """A column in another form than it is stored in must not displace that from formulas."""
        is_as_stored = isinstance(column, Streamed) or column is stored[name]
        key = name if is_as_stored else f"{name}\0{role}"
        loaded[key] = column
        return Variable(name, Lookup(key), (key,))

    plain_names = [name for name in names if name not in bound]
    each = in_order if height > THREADED_ROWS and not is_streamed else map
    found = {}
    for name, (column, kind, days, reading_notes) in zip(
        plain_names, each(lambda name: _prepared(name, stored[name]), plain_names), strict=True
    ):
        variable = add(name, column, "described")
        if days is not None:
            decode = partial(Factor.lookup, by_level=days, missing=np.nan, dtype=np.float64)
            rule = Apply(column_node(name), decode, [variable.expression])
            variable = replace(variable, expression=rule)
        found[name] = RequestedColumn(variable, kind, reading_notes)
    factors = {n: bound.get(n) or add(n, _for_groups(n, stored[n]), "groups") for n in by}
    table = table_of(loaded, height)
    for variable in bound.values():
        if not isinstance(example := variable.evaluate(table.no_rows), Factor):
            vector(example)
    groups = [_as_groups(name, v, stored.get(name), table) for name, v in factors.items()]
    rows = Rows(table, Recipe(groups, weights=weights, subset=condition), 1).cached()
    if weights:
        rows = rows.adjusted(counted)
    if isinstance(design, SurveySource):
        design.require_complete(rows)
    wanted = [found.get(name) or RequestedColumn(replace(bound[name], name=name)) for name in names]
    measured = [column.variable for column in wanted if column.kind == "number"]
    measured += [bound[name] for name in by if name in bound]
    if check := check_codes(source, table, measured, condition, groups):
        check.run(table)
    return rows, wanted


def _design_columns(source: Source) -> list[str | None]:
    """Those that say how people were sampled, weighted or matched, and not what they are like."""
    design = design_of(source)
    if isinstance(design, SurveySource):
        return [design.weights, design.step.population, *design.columns]
    return [design.weights, design.cluster, SCORE] if design else []


def _readable(source: Source, names: Sequence[str], notes: list[Note]) -> dict[str, Loaded]:
    """One column that cannot be read must not hide the others."""
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        notes.append(Note(f"Columns that share a name are left out: {listing(repeated)}."))
        names = [name for name in names if name not in repeated]
    try:
        found = load_named(source, names)
        for column in found.values():
            no_rows_of(column)  # which fails if its type cannot be streamed
        return found
    except AmbiguousCodeError:
        raise
    except (FarrError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        if names[1:]:
            return {n: c for name in names for n, c in _readable(source, [name], notes).items()}
        cause = str(error).strip().partition("\n")[0]
        notes.append(Note(f"{listing(names)} is left out, because it cannot be read: {cause}"))
        return {}


def _prepared(name: str, loaded: Loaded) -> tuple[Loaded, Kind, Array | None, list[Note]]:
    """A column as a table takes it, its kind, the days of its levels if it needs them, notes."""
    example = no_rows_of(loaded := _with_dates(loaded))
    try:
        to_column(name, example)
    except FarrError:
        return _only_counted(name, as_series(name, loaded))
    if isinstance(loaded, Streamed) and isinstance(example, Factor) and example.kind == "text":
        levels = _with_dates(pl.Series(example.levels, dtype=pl.String))
        if _kind(levels) == "date":
            return loaded, "date", vector(to_column(name, levels)), []
    is_text = isinstance(loaded, pl.Series) and loaded.dtype in (pl.String, pl.Categorical, pl.Enum)
    return to_column(name, loaded) if is_text else loaded, _kind(example), None, []


def _only_counted(name: str, series: pl.Series) -> tuple[Loaded, Kind, None, list[Note]]:
    kind = series.dtype.base_type()
    codes = np.where(series.is_null().to_numpy(), np.int8(MISSING), np.int8(0))
    text = f"{name} holds values of type {kind}, not numbers or categories, so it is only counted."
    return Factor(codes, (f"({kind} values)",)), "category", None, [Note(text, warns=False)]


def _with_dates(loaded: Loaded) -> Loaded:
    """Text files hold dates as text. Only year-month-day is safe to read without being told."""
    if not (isinstance(loaded, pl.Series) and loaded.dtype == pl.String):
        return loaded
    if not all(re.match(_ISO_DATE, text) for text in loaded[:8].to_list() if text is not None):
        return loaded
    if not loaded.count() or not loaded.str.contains(_ISO_DATE).all():
        return loaded
    try:
        dates = loaded.str.to_datetime(time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        return loaded
    return dates if dates.null_count() == loaded.null_count() else loaded


def _kind(loaded: Loaded) -> Kind:
    if not (isinstance(loaded, pl.Series) and loaded.dtype.is_temporal()):
        return "number"
    return "time" if loaded.dtype == pl.Time else "span" if loaded.dtype == pl.Duration else "date"


def _dtype(loaded: Loaded | None) -> Any:
    example = None if loaded is None else no_rows_of(loaded)
    return example.dtype if isinstance(example, pl.Series) else pl.Null


def _for_groups(name: str, loaded: Loaded) -> Loaded:
    if _dtype(loaded) in (pl.Datetime, pl.Time):
        loaded = as_series(name, loaded).cast(pl.String)
    return loaded if isinstance(loaded, Streamed) else as_factor(to_column(name, loaded))


def _as_groups(name: str, variable: Variable, stored: Loaded | None, table: Table) -> Variable:
    node = column_node(name)
    variable = as_categories(node, replace(variable, name=name), table)
    if _dtype(stored) != pl.Date:
        return variable
    days = pl.Series(variable.suffixes, dtype=pl.String).cast(pl.Float64).cast(pl.Int32)
    dates = tuple(days.cast(pl.Date).cast(pl.String))
    rule = Apply(node, partial(replace, levels=dates), [variable.expression])
    return replace(variable, expression=rule, levels=dates)
