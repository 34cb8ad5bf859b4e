"""The Python that answers calls. It names the data's file, but never its folder."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from farr.core.messages import python_literal
from farr.data.sources import find_column
from farr.formula.parser import parse_formula
from farr.formula.syntax import Node
from farr.formula.withheld import names_individuals
from farr.operations import table
from farr.operations.code.asked import AskedCall
from farr.operations.predictions import AS_GIVEN, NEW, new_read_options
from farr.publish.report.code.preparation import table_with
from farr.publish.report.code.python_code import RawCode, call, reading, with_cells


def python_script(calls: Sequence[AskedCall]) -> str:
    lines = ["import farr", ""]
    if with_data := [asked for asked in calls if asked.has_data]:
        grouping = {name for asked in with_data for name in asked.data.grouping}
        lines += reading(with_data[0].data._replace(grouping=grouping), is_lazy=True)
        lines += _labels(with_data[0], grouping)
    for asked in calls:
        lines += ["", f"# {asked.entry.title}"] if calls[1:] else []
        lines += _call_lines(asked)
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _labels(asked: AskedCall, grouping: set[str]) -> Iterator[str]:
    """The labels of an identifier's values are left out."""

    def identifies(name: str) -> bool:
        if (column := find_column(name, asked.names)) is None:
            return False
        rows = table_with(asked.data.source, [column])
        return column in grouping or names_individuals(rows, column)

    request, labels = asked.request, dict[str, Any]()
    for name, label in (request.labels or {}).items():
        parts = list(label) if isinstance(label, list | tuple) else [label]
        if parts := [part for part in parts if isinstance(part, str) or not identifies(name)]:
            labels[name] = tuple(parts) if parts[1:] else parts[0]
    if labels or request.units or request.per:
        start = "data = farr.labelled"
        yield call(start, "data", labels=labels, units=request.units, per=request.per)


def _without_identifiers(asked: AskedCall, written: str, nodes: Sequence[Node | None]) -> Any:
    """`nodes` are an expression, or the sides of a formula. It stays as written if it can."""

    def write(cell: Any) -> str:
        sides = [asked.in_code(node, cell) if node else "" for node in nodes]
        is_same = sides == [node.text if node else "" for node in nodes]
        return written if is_same else " ~ ".join(sides).strip()

    return with_cells(write, "farr.read(data)")


def _keywords(asked: AskedCall, options: Mapping[str, Any]) -> Iterator[str]:
    def safe(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(safe, value))
        return _without_identifiers(asked, value, [asked.node_of(value)])

    for name, value in options.items():
        is_expression = value is not None and asked.holds_expressions(name)
        yield f"{name}={python_literal(safe(value) if is_expression else value)}"


def _call_lines(asked: AskedCall) -> Iterator[str]:
    entry, options = asked.entry, dict(asked.call.options)
    methods = {p.name: options.pop(p.name) for p in entry.methods if p.name in options}
    formulas = []
    for written in asked.formulas:
        parsed = parse_formula(written)
        formula = _without_identifiers(asked, written, [parsed.left, parsed.right])
        formulas.append(python_literal(formula))
    if (new := options.get(NEW)) is not None:
        name, shared = (
            python_literal(PureWindowsPath(new).name),
            new_read_options(new, asked.source),
        )
        options[NEW] = RawCode(call("farr.scan", name, **shared))
    if options.pop(AS_GIVEN.name, False):
        options |= asked.call.fit
    if entry.has_fit and asked.fits:
        inputs = [f"fit{i if formulas[1:] else ''}" for i, _ in enumerate(formulas, 1)]
        settings = asked.model_settings
        if str(settings.get("family")).lower() in table.models():  # it named the model
            del settings["family"]
        for name, formula, fit in zip(inputs, formulas, asked.fits, strict=True):
            start = f"{name} = farr.{fit.spec.model}"
            yield call(start, formula, "data", *_keywords(asked, settings))
    elif asked.has_data:
        inputs = [*formulas, "data"]
    else:
        inputs = [python_literal(counts) for counts in asked.call.counts or ()]
    run = partial(call, f"result = farr.{entry.name}", *inputs)
    yield run(*_keywords(asked, options))
    if rows := methods.get("without"):  # that subset holds any earlier one
        options.pop("subset", None)
        subset = f"subset=farr.influence(result).without({', '.join(map(str, rows))})"
        yield run(*_keywords(asked, options), subset)
    yield from _showing(entry.returns, methods)


def _showing(returns: str, methods: Mapping[str, Any]) -> Iterator[str]:
    typed = {name: python_literal(value) for name, value in methods.items()}
    if "pairs" in typed:
        yield f"result = result.pairs(adjust={typed['pairs']})"
    if "times" in typed:
        yield f"print(result.at({typed['times']}))"
    if "restricted_mean" in typed:
        yield f"result = result.restricted_mean({typed['restricted_mean']})"
    if returns == "Plot":
        yield 'result.save("figure.png")'
    else:
        yield (
            f"print(result.summary(level={typed['level']}))"
            if "level" in typed
            else "print(result)"
        )
