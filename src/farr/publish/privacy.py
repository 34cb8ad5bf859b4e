"""What reports, tables and plots may not list. Code finds an identifier by a row that holds it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import python_literal
from farr.data.columns import Factor
from farr.data.identifiers import has_id_name, is_named_identifier, is_text_identifier
from farr.data.sources import Source, find_column, load_frame
from farr.data.table import Table
from farr.data.value_labels import code_of_each_label
from farr.display.numbers import label
from farr.effects.predictors import plain_name
from farr.formula.parser import parse_expression, parse_formula
from farr.formula.syntax import Node
from farr.formula.variables import Variable
from farr.formula.withheld import (
    WITHHELD,
    TypedValue,
    comparisons,
    looked_for,
    rewritten,
    typed_identifiers,
)
from farr.models.fit import Fit

_MOST_STRATA = 9


def refuse_identifiers(names: Iterable[str], source: Source, id: str | None = None) -> None:
    """Stops if one of these is `id`, the column of people, or is named as such a column is."""
    people = id and find_column(id, source.names)
    for name in dict.fromkeys(filter(None, (find_column(n, source.names) for n in names))):
        if name == people or has_id_name(name):
            column = load_frame(source, [name]).to_series()
            if name == people or is_named_identifier(name, column.n_unique(), len(column)):
                raise FarrError(
                    f"{name} identifies people, so a document cannot list it. Choose other columns "
                    "or, if it only holds groups, copy it to a new column with another name."
                )


def grouping_columns(fit: Fit) -> set[str]:
    """Clusters, groups, and strata unless they are few, may be people whatever they are called."""
    recipe = fit.recipe
    strata = [variable for variable in recipe.strata if identifies(fit, variable)]
    return {name for v in (recipe.cluster, *recipe.groups, *strata) if v for name in v.columns}


def _distinct(variable: Variable, table: Table) -> int:
    parts = table.map(
        lambda piece: [np.unique(variable.coded(variable.evaluate(piece)))], variable.columns
    )
    return len(np.unique(np.concatenate(list(parts))))


def identifies(fit: Fit, variable: Variable) -> bool:
    """Whether the levels of a stratum or predictor are identifiers, or it names one."""
    table, is_stratum = fit.table, variable in fit.recipe.strata
    if not is_stratum and typed_in(fit, variable.name):
        return True
    if variable.levels is None and not is_stratum:
        return False
    size = variable.size if variable.levels else _distinct(variable, table)
    if is_stratum and size > _MOST_STRATA:
        return True
    return any(is_text_identifier(name, size, table.height) for name in variable.columns)


def typed_in(fit: Fit, expression: str) -> list[TypedValue]:
    """The identifiers that an expression holds, as I(id == "PT17") does."""
    node = parse_expression(expression)
    if not any(looked_for(node)):
        return []
    return typed_identifiers(node, fit.table, grouping_columns(fit))


def in_words(fit: Fit, expression: str) -> str:
    return rewritten(parse_expression(expression), typed_in(fit, expression), lambda _: WITHHELD)


def naming_variables(fit: Fit) -> list[Variable]:
    """The formula's variables that have an identifier typed into them."""
    recipe = fit.recipe
    variables = (*recipe.outcomes, *recipe.predictors, *recipe.strata, *recipe.offsets)
    return [variable for variable in variables if typed_in(fit, variable.name)]


def public_names(fit: Fit) -> dict[str, str]:
    """Labels for those variables, under their names with and without I(), the longer first."""
    return {
        name: in_words(fit, plain_name(variable))
        for variable in naming_variables(fit)
        for name in (variable.name, plain_name(variable))
        if name not in variable.columns
    }


def with_public_names(fit: Fit, text: str) -> str:
    """For notes and checks, which quote the variables as the formula has them."""
    for name, public in public_names(fit).items():
        text = text.replace(name, public).replace(python_literal(name)[1:-1], public)
    return text


def in_code(fit: Fit, expression: str, cell: Callable[[str, int], str]) -> str:
    """`cell` is the code for a column's value in a row, which counts from 0."""
    return _in_code(fit, parse_expression(expression), cell)


def formula_in_code(fit: Fit, formula: str, cell: Callable[[str, int], str]) -> str:
    if not naming_variables(fit):
        return formula
    parsed = parse_formula(formula)
    return " ~ ".join(_in_code(fit, side, cell) for side in (parsed.left, parsed.right) if side)


def _in_code(fit: Fit, node: Node, cell: Callable[[str, int], str]) -> str:
    return node_in_code(fit.table, grouping_columns(fit), node, cell)


def node_in_code(
    table: Table, known: Collection[str], node: Node, cell: Callable[[str, int], str]
) -> str:
    """As `in_code`, for any table. `known` are the columns that identify by their role."""
    values = typed_identifiers(node, table, known)
    labels = {value: _label(value) for value in values}
    # A row holds a label and not its code, so as.numeric(id) != 4 becomes id != <that label>.
    conversions: dict[TypedValue, str] = {}
    for name, compared, _ in comparisons(node):
        calls = (n for n in node.walk() if n.is_call("as.numeric", "as.integer"))
        call = next((n for n in calls if list(n.names) == [name]), None)
        for value in (v for v in values if not v.is_bound and v.node in compared.walk()):
            example = table.no_rows[value.column]
            if call and isinstance(example, Factor) and example.value_labels:
                codes = code_of_each_label(example.value_labels)
                by_code = {label(code): text for text, code in codes.items()}
                labels[value] = by_code.get(labels[value], labels[value])
                conversions[value._replace(node=call)] = name.text
    rows: dict[tuple[str, str], int] = {}
    for column in {value.column for value in values}:
        wanted = [labels[value] for value in values if value.column == column]
        for text, row in _first_rows(table, column, wanted):
            rows.setdefault((column, text), row)

    def code(value: TypedValue) -> str:
        if value in conversions:
            return conversions[value]
        example = table.no_rows[value.column]
        is_code = isinstance(example, Factor) and value.node.kind == "number"
        if (row := rows.get((value.column, labels[value]))) is not None:
            return cell(value.column, row)
        is_converted = any(other.column == value.column for other in conversions)
        if value.is_bound or (is_code and not is_converted):  # as.numeric may match it
            return value.node.text
        return '""' if value.node.kind == "string" or is_code else "Inf"  # which no row has either

    return rewritten(node, [*values, *conversions], code)


def _label(value: TypedValue) -> str:
    return value.node.value if value.node.kind == "string" else label(float(value.node.value))


def _first_rows(table: Table, column: str, wanted: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Where these values first occur in each piece of the table."""
    texts = set(wanted)

    def of_piece(piece: Table) -> list[tuple[str, int]]:
        values = piece[column]
        codes = values.codes if isinstance(values, Factor) else values
        distinct, rows = np.unique(codes, return_index=True)
        if isinstance(values, Factor):
            names = [values.levels[code] if code >= 0 else None for code in distinct.tolist()]
        else:
            names = list(map(label, distinct.tolist()))
        pairs = zip(names, (piece.positions.start + rows).tolist(), strict=True)
        return [(name, row) for name, row in pairs if name is not None and name in texts]

    yield from table.map(of_piece, [column])
