"""R code that makes the rows or counts which a test or a summary starts from."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import split_list
from farr.data.columns import Factor
from farr.data.study_design import ANY_DESIGN, DesignKind, imputations_of
from farr.formula.binding import load
from farr.formula.parser import parse_formula
from farr.formula.specials import is_surv
from farr.formula.syntax import Node, column_node
from farr.formula.terms import expand
from farr.formula.variables import bind_variable
from farr.formula.withheld import comparisons, names_individuals
from farr.hypothesis.inputs.follow_up import follow_up
from farr.hypothesis.result import Test
from farr.operations.code.asked import AskedCall
from farr.operations.table import TypedCounts
from farr.operations.typed_text import as_typed
from farr.prediction.diagnosis.measures import DiagnosticAccuracy
from farr.prediction.diagnosis.roc import Roc
from farr.publish.report.code.r_data import data_lines
from farr.publish.report.code.r_values import cell, literal, quote_reserved, symbol, vector

# The options that stand for a bar in the formula.
_BLOCKS = {"mantel_haenszel_test": "strata", "friedman_test": "id", "icc": "id"}
_SURV = {1: ["time"], 2: ["time", "status"], 3: ["start", "time", "status"]}


class RInputs(NamedTuple):
    shape: str  # as in `RTemplate`
    lines: Sequence[str] = ()
    used: Sequence[str] = ()  # the options that those lines allow for


def typed_inputs(asked: AskedCall) -> RInputs:
    counts, options = asked.call.counts or (), asked.call.options
    if asked.entry.counts is TypedCounts.EVENTS:
        pairs = zip(("events", "totals"), counts, strict=False)
        lines = [f"{name} <- {literal(values)}" for name, values in pairs]
        return RInputs("counts" if lines[1:] else "a table", lines)
    if np.ndim(table := counts[0]) > 2 or counts[1:]:
        return RInputs("several tables")
    code = f"rbind({', '.join(map(literal, table))})" if np.ndim(table) == 2 else literal(table)
    if asked.entry.counts is not TypedCounts.COMPARED or np.shape(table) != (2, 2):
        return RInputs("counts", [f"counts <- {code}"])
    is_turned = (as_typed(options.get("reference")) == "2", as_typed(options.get("event")) == "1")
    order = f"[{', '.join('2:1' if turned else '' for turned in is_turned)}]" * any(is_turned)
    return RInputs("counts", [f"counts <- {code}{order}"], ("event", "reference"))


def _in_r(asked: AskedCall, node: Node) -> str:
    return quote_reserved(asked.in_code(node, cell))


def _data_lines(asked: AskedCall, listed: Sequence[Node], others: Sequence[Node]) -> list[str]:
    """The levels of the `listed` variables are written out, unless they identify people."""
    table = asked.table_of([*listed, *others])
    compared = [name for node in listed for name, _, _ in comparisons(node)]
    names = asked.columns_in(n for node in listed for n in node.names if n not in compared)
    ordered = {n for n in names if n not in asked.data.grouping and not names_individuals(table, n)}
    written = [node.text for node in (*listed, *others)]
    return list(data_lines(asked.data, dict.fromkeys(table.names, table), written, ordered))


def _frame(asked: AskedCall, name: str, columns: dict[str, str]) -> str:
    parts = [code if key == code else f"{key} = {code}" for key, code in columns.items()]
    parts += ["check.names = FALSE"] * any("`" in key for key in columns)
    separator = ", " if sum(map(len, parts)) < 64 else ",\n  "
    frame = f"data.frame({separator.join(parts)})"
    for subset in asked.nodes_of("subset"):
        frame += f"[({_in_r(asked, subset)}) %in% TRUE, , drop = FALSE]"
    return f"{name} <- with(d, {frame})"


def column_inputs(asked: AskedCall) -> RInputs:
    """For an operation that takes data and `columns`. Rows with missing values stay."""
    if asked.data.has_design:
        return RInputs("a design")
    by = asked.nodes_of("by")
    columns = asked.nodes_of("columns") or list(map(column_node, asked.names))
    if asked.entry.name == "table_one":  # by default, it leaves out identifiers and free text
        shown = asked.result.tidy()["variable"].unique(maintain_order=True)
        columns = list(map(asked.node_of, shown))
    listed = [*by, *asked.nodes_of("columns")]
    lines = _data_lines(asked, listed, [*columns, *asked.nodes_of("subset")])
    for name, nodes in {"rows": columns, "groups": by}.items():
        named = {symbol(n.value if n.kind == "name" else n.text): _in_r(asked, n) for n in nodes}
        lines += [_frame(asked, name, named)] if nodes else []
    return RInputs("columns", lines, ("columns", "subset"))


def _roles(asked: AskedCall) -> tuple[str, dict[str, Node]]:
    """The formula in the templates' names, and the variable that each name stands for."""
    parsed, roles, left = parse_formula(asked.formulas[0]), dict[str, Node](), ""
    block = asked.nodes_of(_BLOCKS.get(asked.entry.name, ""))
    if parsed.right.operators == ("|",):
        parsed, block = parsed._replace(right=parsed.right.children[0]), [parsed.right.children[1]]
    if outcome := parsed.left:
        names = ["y"]
        if is_surv(outcome):
            names = _SURV[len(outcome.children)]
        elif outcome.is_call("Pair", "cbind"):
            names = ["x", "x2"]
        parts = [outcome] if names == ["y"] else outcome.children
        roles = dict(zip(names, parts, strict=False))
        left = "y" if names == ["y"] else f"{outcome.value}({', '.join(names)})"
    right = []
    for i, node in enumerate((node for term in expand(parsed).terms for node in term), 1):
        name, is_strata = f"x{i if i > 1 else ''}", node.is_call("strata")
        roles[name] = node
        right.append(f"strata({name})" if is_strata else name)
    roles |= dict(zip("z", block, strict=False))
    return f"{left} ~ {' + '.join(right) or 1}{' | z' if block else ''}".strip(), roles


def _event(asked: AskedCall) -> str:
    """The value of the outcome that Farr took for the event, or nothing if there is none."""
    names, options = [p.name for p in asked.entry.parameters], asked.call.options
    if "event" not in names:
        return ""
    if (left := parse_formula(asked.formulas[0]).left) and is_surv(left):
        causes = (options.get("censored"),) if "censored" in names else None
        rows = {name: options.get(name) for name in ("weights", "subset")}
        event, source = options.get("event"), asked.data.source
        return follow_up(asked.formulas[0], source, event, ANY_DESIGN, causes, **rows).status.level
    result = asked.result
    if isinstance(result, Test):
        return result.topic.event
    return str((result.scored if isinstance(result, Roc) else result).event)


def _variables(asked: AskedCall, roles: dict[str, Node], event: str) -> Iterator[tuple[str, str]]:
    """Each in R, with Farr's event and its order of the groups."""
    plain = [node for node in roles.values() if not node.is_call("strata")]
    binder, table, _ = load(asked.data.source, plain, {})
    options = asked.call.options
    has_groups = isinstance(asked.result, Test) and "y" in roles and "x2" not in roles
    groups = asked.result.topic.groups if has_groups else ()
    for name, node in roles.items():
        code = _in_r(asked, node)
        example = bind_variable(node, binder).evaluate(table.no_rows) if node in plain else None
        is_text = isinstance(example, Factor)
        operand = code if node.kind in ("name", "call", "group") else f"({code})"
        if name in ("y", "status") and event:
            code = f"{operand} == {literal(event) if is_text else event}"
            if name == "y":
                code = f"factor({code}, c(FALSE, TRUE))"
            elif any(parameter.name == "censored" for parameter in asked.entry.parameters):
                censored = split_list(as_typed(options.get("censored", 0)))
                code = f"ifelse({operand} %in% {vector(censored)}, 0, 2 - ({code}))"
        elif name == "x" and isinstance(asked.result, DiagnosticAccuracy):
            positive = literal(asked.result.positive) if is_text else asked.result.positive
            cut = options.get("threshold")
            rule = f"== {positive}" if cut is None else f">= {literal(cut)}"
            code = f"factor({operand} {rule}, c(FALSE, TRUE))"
        elif name == "x" and groups and asked.entry.counts is not TypedCounts.PAIRS:
            levels = vector(groups) if is_text else f"c({', '.join(groups)})"
            code = f"factor({code}, {levels})"
        elif isinstance(example, Factor) and example.kind != "logical" and node.kind != "name":
            code = code if name == "z" else f"factor({code}, {vector(example.levels)})"
        yield name, code


def formula_inputs(asked: AskedCall) -> RInputs:
    shape, roles = _roles(asked)
    design = asked.data.design
    is_survey = design is not None and design.kind is DesignKind.SURVEY
    if imputations_of(asked.data.source) or (design and not is_survey):
        return RInputs("a design")
    if isinstance(asked.result, Roc) and asked.result.scored.fit:
        return RInputs("a model")
    event = _event(asked)
    columns, weights = dict(_variables(asked, roles, event)), asked.nodes_of("weights")
    if weights:
        columns["w"] = _in_r(asked, weights[0])
    listed = [node for name, node in roles.items() if name != "z" and not node.is_call("strata")]
    lines = ["library(survival)"] * ("time" in roles) + ["library(survey)"] * is_survey
    lines += _data_lines(asked, listed, [*roles.values(), *weights, *asked.nodes_of("subset")])
    if is_survey:
        columns[".row"] = ".row"
    complete = "na.omit(rows[rows$w > 0, ])" if weights else "na.omit(rows)"
    keeps_levels = event and "y" in roles  # so that the event has its column, even if it is empty
    lines.append(_frame(asked, "rows", columns))
    lines.append(f"rows <- {complete if keeps_levels else f'droplevels({complete})'}")
    used = ["subset", "event", "censored", "positive", _BLOCKS.get(asked.entry.name, "")]
    used += ["threshold"] * (asked.call.options.get("positive") is None)
    used += ["reference"] * isinstance(asked.result, Test)
    if is_survey:
        lines += ["design <- subset(whole, .row %in% rows$.row)", "design$variables <- rows"]
    elif asked.entry.counts and len(roles) < 3 + ("z" in roles):
        lines += _count_lines(asked, list(roles), "w " * bool(weights))
        used += ["weights", "order"]
    return RInputs("survey: " * is_survey + shape, lines, used)


def _count_lines(asked: AskedCall, names: list[str], weights: str) -> Iterator[str]:
    if asked.entry.counts is TypedCounts.PAIRS:
        order: Any = asked.call.options.get("order")
        shared = (
            vector(map(as_typed, order)) if order else "levels(factor(c(rows[[1]], rows[[2]])))"
        )
        yield f"rows[1:2] <- lapply(rows[1:2], factor, {shared})"
    elif "y" in names and "x" in names:
        names = ["x", "y", *names[2:]]
    yield f"counts <- xtabs({weights}~ {' + '.join(names)}, rows)" + (
        "[2:1, 2:1]" if isinstance(asked.result, DiagnosticAccuracy) else ""
    )
    if asked.entry.counts is TypedCounts.EVENTS:
        rows = "counts" if names[1:] else "rbind(counts)"
        yield f"events <- {rows}[, 2]; totals <- rowSums({rows})"
