"""R code that reads and prepares the data, with Farr's types and order of levels."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from farr.core.errors import FarrError
from farr.core.messages import python_literal
from farr.data.columns import Factor
from farr.data.files.options import ReadOptions
from farr.data.origin import RealCodes
from farr.data.sources import Source, find_column
from farr.data.table import Table
from farr.data.value_labels import code_of_each_label
from farr.formula.functions.in_r import r_definitions
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.formula.withheld import comparisons, is_identifier
from farr.hypothesis.inputs.complete_cases import no_rows_of
from farr.models.fit import Fit
from farr.publish.report.analysis.subset_constants import SUMMARIES
from farr.publish.report.code import preparation, r_reading
from farr.publish.report.code.preparation import AnalysedData, AppliedStep, row_options
from farr.publish.report.code.python_code import reading
from farr.publish.report.code.r_formulas import expression, outcome_of
from farr.publish.report.code.r_imputation import IMPUTING, imputation_lines
from farr.publish.report.code.r_steps import step_definitions, step_lines
from farr.publish.report.code.r_values import column, definitions, example_of, symbol, text, vector

_EXPORT = "farr_data.csv"
_IN_DAYS = "table = table.with_columns(pl.col({}).cast(pl.Duration('us')).cast(int) / 864e8)"

_POLY = """# R's own takes no missing values
poly <- function(x, ...) {
  known <- stats::poly(x[!is.na(x)], ...); coefs <- attr(known, "coefs")
  stats::poly(x, degree = ncol(known), coefs = coefs, raw = is.null(coefs))
}"""


def r_options(fit: Fit) -> dict[str, str]:
    """With the weights and clusters that come with the study's design."""
    design = fit.study_design
    own = {"weights": design.weights, "cluster": design.cluster} if design else {}
    given = {role: expression(fit, written) for role, written in row_options(fit).items()}
    return given | {role: symbol(name) for role, name in own.items() if name}


def _ordered_columns(fits: Sequence[Fit], listed: Collection[str]) -> set[str]:
    """The listed columns whose order of levels matters: not those only compared with values."""
    names = set()
    for rows in (fit.blocks for fit in fits):
        for variable in (*rows.recipe.outcomes, *rows.recipe.predictors):
            node = parse_expression(variable.name)
            compared = [name for name, _, _ in comparisons(node)]
            spelt = (name.value for name in node.names if name not in compared)
            names |= {find_column(name, rows.table.names) for name in spelt}
    return {name for name in listed if name in names}


class _Start(NamedTuple):
    """The data that R starts from, and the steps that it then repeats."""

    source: Source
    tables: Mapping[str, Table]  # each needed column, in a table that holds it
    steps_before: int | None  # that Python applies first; None if they cannot be shown
    steps: Sequence[AppliedStep] = ()


def _start(data: AnalysedData, tables: Mapping[str, Table]) -> _Start:
    every = _Start(data.source, tables, len(data.origin.steps))
    supplied = data.supplied
    if not data.is_prepared or (supplied and not data.has_design):
        return every
    try:
        before, steps = preparation.split_for_r(preparation.applied_steps(data, repeats=True))
        if not steps:
            return every
        source = steps[0].before
        steps, names = preparation.needed_for(steps, (n for n in tables if n not in supplied))
        table = preparation.table_with(source, names)
    except FarrError:  # the data has gone since the fit
        return every._replace(steps_before=None)
    return _Start(source, dict.fromkeys(names, table), before, steps)


def fitted_data_lines(
    fits: Sequence[Fit], expressions: Iterable[str], listed: Collection[str]
) -> Iterator[str]:
    """The first fit is the report's. The others, for subgroups, use more columns.

    Only columns that are `listed` in the report have their levels written out.
    """
    fit, ordered = fits[0], _ordered_columns(fits, listed)
    tables = dict.fromkeys(preparation.needed_columns(fit), fit.table)
    known = preparation.data_names(fit)
    for table in (other.table for other in fits[1:]):
        tables |= {name: table for name in table.names if name in known}
    return data_lines(AnalysedData.of_fit(fit), tables, expressions, ordered, outcome_of(fit))


def data_lines(
    data: AnalysedData,
    tables: Mapping[str, Table],
    expressions: Iterable[str],
    ordered: set[str],
    outcome: str = "",
) -> Iterator[str]:
    """`tables` holds each needed column. Those that are `ordered` have their levels written out.

    Only imputation needs the `outcome`, which is R code.
    """
    start = _start(data, tables)
    of_model = [node for written in expressions for node in parse_expression(written).walk()]
    of_steps = [node for step in start.steps for top in step.nodes for node in top.walk()]
    nodes = [*of_steps, *of_model]
    path = _readable_path(data, start)
    if path:
        yield from r_reading.read_lines(path, data.origin.read_options, start.tables)
    else:
        yield from _export_lines(data, start)
    yield from definitions({**tables, **start.tables}, nodes)
    yield from _function_definitions(nodes)
    is_labelled = bool(path and r_reading.is_labelled(path))
    aliases = [
        f"{column(spelt)} <- {column(actual)}"
        for spelt in dict.fromkeys(node.value for node in of_model if node.kind == "name")
        if (actual := find_column(spelt, list(tables))) and actual != spelt
    ]
    if not start.steps:
        yield from _type_conversions(start.tables, nodes, ordered, is_labelled)
        yield from aliases
        return
    yield from step_definitions({node.value for node in of_steps if node.kind == "call"})
    yield from _type_conversions(start.tables, nodes, (), is_labelled)
    lines, imputing = list[str](), None
    for step in start.steps:
        if isinstance(step.step, IMPUTING):  # the later steps are done within each set
            yield from lines
            lines, imputing = [], step
        lines += step_lines(data, step)
    if supplied := data.supplied:
        lines.append(f"# Add to d the values that were given apart: {vector(supplied)}")
    # Levels are set last, since the steps make some columns and leave some levels empty.
    made = {name for step in start.steps for name in preparation.made_by(step.step)}
    unset = ordered & (made | (tables.keys() - _converted_columns(nodes, list(tables))))
    factors = {n: t for n, t in tables.items() if n in unset and _is_factor(t, n)}
    lines += [*_type_conversions(factors, of_model, ordered, is_labelled=False), *aliases]
    yield from imputation_lines(data, imputing, lines, outcome) if imputing else lines


def _is_factor(table: Table, name: str) -> bool:
    return isinstance(example_of(table, name), Factor)


def _function_definitions(nodes: Sequence[Node]) -> Iterator[str]:
    """Functions that R lacks, and summaries that skip missing values as Farr's do."""
    calls = {node.value for node in nodes if node.kind == "call"}
    for name in (name for name in SUMMARIES if name in calls):
        original = f"{'base' if name in ('mean', 'min', 'max') else 'stats'}::{name}"
        yield f"{name} <- function(x, ...) {original}(x[!is.na(x)], ...)"
    if "poly" in calls:
        yield _POLY
    yield from r_definitions(calls)


def _readable_path(data: AnalysedData, start: _Start) -> Path | None:
    """The data's file, if R can start from it."""
    origin = data.origin
    if origin.path is None or (data.supplied and not start.steps) or _durations(data, start):
        return None
    if not all(isinstance(step, RealCodes) for step in origin.steps[: start.steps_before]):
        return None
    is_alike = r_reading.reads_alike(origin.path, origin.read_options, start.tables)
    return origin.path if is_alike else None


def _export_lines(data: AnalysedData, start: _Start) -> Iterator[str]:
    durations = _durations(data, start)
    export = [
        *"\n".join(reading(data, start.steps_before)).split("\n"),
        f"table = farr.read(data)[{python_literal(list(start.tables))}]",
        *(["import polars as pl"] if durations else []),
        *(_IN_DAYS.format(python_literal(name)) for name in durations),
        f'table.write_csv("{_EXPORT}")',
    ]
    yield "# So that R reads what Farr read, first save it from Python:"
    yield from (f"#   {line}" for line in export)
    yield from r_reading.read_lines(Path(_EXPORT), ReadOptions(), {})


def _durations(data: AnalysedData, start: _Start) -> list[str]:
    """Columns of durations or times of day, which R reads in seconds and CSV cannot hold."""
    stored = set(data.origin.names).intersection(start.source.names)
    names = [n for n, table in start.tables.items() if n in stored and not _is_factor(table, n)]
    try:  # the fit's table holds them as days, so only its source still has their type
        examples = list(map(no_rows_of, start.source.load(names))) if names else []
    except FarrError:  # the file has gone since the fit
        return []
    return [
        name
        for name, example in zip(names, examples, strict=True)
        if isinstance(example, pl.Series) and example.dtype in (pl.Duration, pl.Time)
    ]


def _stored_codes(
    name: str, example: Factor, conversions: Sequence[Node], names: Sequence[str]
) -> Iterator[str]:
    """Makes as.numeric of a labelled column give its codes, though it stays a factor."""
    calls = [
        node
        for node in conversions
        if any(n.kind == "name" and find_column(n.value, names) == name for n in node.children)
    ]
    if not calls:
        return
    target, kind = column(name), f"labelled{names.index(name) + 1}"
    pairs = code_of_each_label(example.value_labels).items()
    codes = f"c({', '.join(f'{text(label)} = {code!r}' for label, code in pairs)})"
    if any(node.is_call("as.integer") for node in calls):  # R itself needs as.integer of a factor
        yield f"{target} <- unname({codes}[as.character({target})])"
    else:
        yield f'class({target}) <- c("{kind}", "factor")'
        yield f"as.double.{kind} <- function(x, ...) unname({codes}[as.character(x)])"


def _conversions(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if node.is_call("as.numeric", "as.integer")]


def _converted_columns(nodes: Sequence[Node], names: Sequence[str]) -> set[str | None]:
    return {find_column(n.value, names) for node in _conversions(nodes) for n in node.names}


def _type_conversions(
    tables: Mapping[str, Table],
    nodes: Sequence[Node],
    ordered: Collection[str],
    is_labelled: bool,
) -> Iterator[str]:
    names = list(tables)
    converted, as_numbers = _conversions(nodes), _converted_columns(nodes, names)
    for name, table in tables.items():
        example, target = example_of(table, name), column(name)
        if name in table.dates:
            yield f"{target} <- in_days({target})"
        elif name in table.single:
            yield f"{target} <- as_decimals(as.numeric({target}))"
        elif not isinstance(example, Factor):
            if is_labelled:
                yield f"{target} <- as.numeric({target})"
        elif (
            is_labelled
            and example.value_labels
            and name in as_numbers
            and is_identifier(table, name)
        ):
            yield f"{target} <- as.numeric({target})"  # its codes, with no label listed
        elif example.kind == "logical":
            yield f"{target} <- as.logical({target})"
        elif example.kind == "factor" or name not in as_numbers:
            values = f"haven::as_factor(haven::zap_missing({target}))" if is_labelled else target
            if name in ordered or (name in as_numbers and not is_identifier(table, name)):
                yield f"{target} <- factor({values}, levels = {vector(example.levels)})"
            elif is_labelled:
                yield f"{target} <- haven::zap_empty(as.character({values}))"
            else:
                yield f"{target} <- as.character({target})"
            if example.value_labels and not is_identifier(table, name):
                yield from _stored_codes(name, example, converted, names)
