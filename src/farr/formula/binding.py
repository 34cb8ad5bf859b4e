"""Binding a formula to data: read the columns that it names, and make the recipe for its rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from farr.core.errors import FarrError, Note
from farr.core.messages import Option
from farr.data.columns import Column, Factor
from farr.data.files.opening import File
from farr.data.identifiers import names_a_person
from farr.data.memory import common_index, detached, load_values
from farr.data.reading import compute
from farr.data.sources import Source, Wrapper, find_column, index_of, root_and_wrappers
from farr.data.study_design import StudyDesign, design_of
from farr.data.suspects import check_categories
from farr.data.table import Loaded, Table, table_of
from farr.formula.binder import Binder
from farr.formula.code_check import check_codes
from farr.formula.expressions import Lookup, find_columns
from farr.formula.parser import Formula, parse_expression
from farr.formula.recipe import Recipe
from farr.formula.specials import is_strata, is_surv, surv_parts, without_strata
from farr.formula.syntax import Node, column_node
from farr.formula.terms import Terms, expand
from farr.formula.values import is_text, vector
from farr.formula.variables import Variable, bind_cluster, bind_stratum, bind_typed, bind_variable

# A value for each row: a column's name, a formula expression, a Polars expression or the values.
PerRow = Any


class Bound(NamedTuple):
    table: Table
    recipe: Recipe
    terms: Terms
    notes: list[Note]


def bind(
    formula: Formula,
    source: Source,
    options: Mapping[str, PerRow],
    grouping: bool = False,
    effects: Sequence[Node] = (),
    groups: Sequence[Node] = (),
) -> Bound:
    """`options` may hold weights, subset, offset, cluster and time, which is the visit.

    `grouping` predictors are groups. `effects` and `groups` are the variables of any random terms.
    """
    terms, strata = without_strata(expand(formula, _dot(formula, source)))
    outcomes = _outcome_nodes(formula)
    if is_timed := is_surv(formula.left):
        for wrapper in root_and_wrappers(source)[1]:
            wrapper.check_times(set(find_columns(outcomes[:-1], source.names).values()))
    design = design_of(source)
    of_design = [column_node(name) for name in design.columns] if design else []
    binder, table, nodes = load(
        source,
        [*outcomes, *terms.variables, *strata, *effects, *groups, *of_design],
        _with_design(options, design) if design else options,
    )
    by_role = {
        role: (bind_cluster if role == "cluster" else bind_variable)(node, binder)
        for role, node in nodes.items()
    }
    # Times are compared with each other, and with those at which survival is asked for.
    outcome_binder = replace(binder, in_decimals=True) if is_timed else binder

    def predictor(node: Node) -> Variable:
        example: Column | None
        if is_strata(node):
            variable = bind_stratum(node, binder)
            variable = variable.typed(example := variable.evaluate(table.no_rows))
        else:
            variable, example = bind_typed(node, binder, table)
        if isinstance(example, Factor):
            check_categories(example)
        return variable

    def others(nodes: Sequence[Node]) -> list[Variable]:
        return [bind_typed(node, outcome_binder, table)[0] for node in nodes]

    cluster = by_role.pop("cluster", None)
    if cluster:
        cluster = cluster.typed(cluster.evaluate(table.no_rows))
    visit = [predictor(nodes["time"])] if by_role.pop("time", None) else []
    used = dict.fromkeys(node for term in terms.terms for node in term)
    offsets = [bind_variable(node, binder) for node in terms.offsets]
    recipe = Recipe(
        predictors=list(map(predictor, used)),
        outcomes=others(outcomes),
        offsets=[*offsets, by_role["offset"]] if "offset" in by_role else offsets,
        offset_option=by_role.get("offset"),
        weights=by_role.get("weights"),
        subset=by_role.get("subset"),
        cluster=cluster,
        strata=list(map(predictor, strata)),
        effects=[*map(predictor, effects), *visit],
        groups=others(groups),
        design=others(of_design),
        has_design_weights=bool(design and design.weights),
        removed=[
            bind_variable(node, binder)
            for node in terms.variables
            if node not in used and node not in terms.offsets
        ],
    )
    for role, variable in by_role.items():
        check_option(role, variable, table)
    measured = [
        *recipe.outcomes,
        *(v for v in recipe.predictors if not (grouping and isinstance(v.expression, Lookup))),
        *recipe.effects,
        *recipe.offsets,
        *filter(None, [recipe.weights]),
    ]
    required = [*recipe.variables.values(), *recipe.removed]
    if check := check_codes(source, table, measured, recipe.subset, required):
        recipe = replace(recipe, code_check=check)
    return Bound(table, recipe, terms, [*terms.notes, *binder.notes])


def _with_design(options: Mapping[str, PerRow], design: StudyDesign) -> Mapping[str, PerRow]:
    own = {"weights": design.weights} | ({"cluster": design.cluster} if design.cluster else {})
    if given := [role for role in own if options.get(role) is not None]:
        raise FarrError(
            f"The data has {design.kind.value}, which sets that. Leave out ", Option(given[0]), "."
        )
    return {**options, **own}


def _outcome_nodes(formula: Formula) -> list[Node]:
    if is_surv(formula.left):
        return surv_parts(formula)
    if formula.left is None or not formula.left.is_call("cbind"):
        return [formula.left] if formula.left else []
    if not formula.left.children:
        raise formula.left.error("Write cbind(events, others).")
    return [part.children[0] if part.kind == "keyword" else part for part in formula.left.children]


def _dot(formula: Formula, source: Source) -> tuple[str, ...]:
    """Every column that is not on the left or added by a design, spelt as the formula spells it."""
    if "." not in formula.right.text or not any(node.text == "." for node in formula.right.walk()):
        return ()
    on_left = find_columns([formula.left] if formula.left else [], source.names).values()
    spelt = {column: name for name, column in find_columns([formula.right], source.names).items()}
    design = design_of(source)
    omitted = {*on_left, *({*design.names} - {*design.source.names} if design else ())}
    return tuple(spelt.get(name, name) for name in source.names if name not in omitted)


def load(
    source: Source, nodes: list[Node], options: Mapping[str, PerRow]
) -> tuple[Binder, Table, dict[str, Node]]:
    """Read what the nodes and the options need, and give each option that is set a node."""
    common_index(options, index_of(source))
    option_nodes, supplied = {}, {}
    for role, option in options.items():
        if isinstance(option, str):
            is_column = find_column(option, source.names) is not None
            option_nodes[role] = column_node(option) if is_column else parse_expression(option)
        elif option is not None:
            name = role if role not in source.names else f"{role}_given"
            option_nodes[role], supplied[name] = column_node(name), _values(role, option, source)
    column_of = find_columns([*nodes, *option_nodes.values()], [*source.names, *supplied])
    needed = [name for name in dict.fromkeys(column_of.values()) if name not in supplied]
    table = load_table(source, {name: name for name in needed}, supplied)
    if not table.height:
        raise FarrError("The data has no rows.")
    learned = table
    if isinstance(source, Wrapper) and source.learns_from:
        learned = load_table(source.learns_from, {name: name for name in needed}, supplied)
    return Binder(learned, column_of), table, option_nodes


def parse_with_people(source: Source, nodes: Sequence[Node]) -> None:
    """Parse the first column that names people with those of the nodes, to spare a second pass.

    A file keeps what it parses. Any fault is left for the call that needs the column.
    """
    root = root_and_wrappers(source)[0]
    if isinstance(root, File) and (people := list(filter(names_a_person, root.names))):
        with suppress(FarrError):
            root.load([people[0], *find_columns(nodes, root.names).values()])


def load_table(source: Source, columns: Mapping[str, str], supplied: Mapping[str, Loaded]) -> Table:
    """A table of the source's `columns` under new names, beside those `supplied` with the call."""
    wanted = list(dict.fromkeys(columns.values())) or source.names[:1]
    loaded = dict(zip(wanted, source.load(wanted), strict=True))
    height = len(loaded[wanted[0]]) if wanted else 1
    for name, values in supplied.items():
        if len(values) != height:
            raise FarrError(f"{name} has {len(values)} values, but the data has {height} rows.")
    chosen = {**{name: loaded[column] for name, column in columns.items()}, **supplied}
    return table_of({name: detached(column) for name, column in chosen.items()}, height)


def _values(role: str, option: PerRow, source: Source) -> Loaded:
    if not isinstance(option, pl.Expr):
        return load_values(role, option)
    roots = [column_node(name) for name in option.meta.root_names()]
    names = list(dict.fromkeys(find_columns(roots, source.names).values()))
    try:
        return compute(option, source, names)
    except pl.exceptions.PolarsError as error:
        raise FarrError(f"{role} cannot be computed: {str(error).splitlines()[0]}") from None


def check_option(role: str, variable: Variable, table: Table, called: str = "subset") -> None:
    example = variable.evaluate(table.no_rows)
    if role != "subset":
        vector(example)
    elif is_text(example) or not (isinstance(example, Factor) or _zero_or_one(variable, table)):
        raise FarrError(
            f"{called} must be true or false for each row, which {variable.name} is not. "
            'Write a condition, such as "age >= 65".'
        )


def _zero_or_one(variable: Variable, table: Table) -> bool:
    def fits(piece: Table) -> list[bool]:
        values = vector(variable.evaluate(piece))
        return [not (abs(values * (values - 1)) > 0).any()]

    return isinstance(variable.expression, Lookup) and all(table.map(fits, variable.columns))
