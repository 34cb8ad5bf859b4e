"""Values of predictors as they are typed: age=40,60,sex=F."""

from typing import TYPE_CHECKING, Any

import farr
from farr.core.errors import FarrError
from farr.operations.parameters import Kind
from farr.operations.table import Operation

if TYPE_CHECKING:
    import polars as pl


def read_settings(settings: list[str], fit: "farr.Fit | None") -> dict[str, "pl.Series"]:
    """The values given for each predictor, by the name of its column."""
    import polars as pl

    from farr.data.files.cells import typed
    from farr.effects.covariate_patterns import Patterns

    values: dict[str, list[str]] = {}
    current = None
    for piece in ",".join(settings).split(","):
        name, equals, value = piece.partition("=")
        # A level can hold an equals sign too, as >=65 does.
        if equals and not name.endswith(("<", ">")) and name.strip():
            column = Patterns(fit).column(name.strip()) if fit else name.strip()
            current, piece = values.setdefault(column, []), value
        if current is None or not piece.strip():
            raise FarrError("Write NAME=VALUE, as in age=60.")
        current.append(piece.strip(" \"'"))
    return {name: typed(pl.Series(name, cells, pl.String)) for name, cells in values.items()}


def read_pattern(settings: list[str], fit: "farr.Fit | None") -> dict[str, Any]:
    columns = read_settings(settings, fit)
    if many := [name for name, column in columns.items() if len(column) > 1]:
        raise FarrError(f"Give one value of {many[0]} here.")
    return {name: column.item() for name, column in columns.items()}


def read_values(text: str) -> list[Any]:
    """Those of one predictor."""
    return read_settings([f"values={text}"], None)["values"].to_list()


def with_predictor_values(
    values: dict[str, Any], operation: Operation, fit: "farr.Fit"
) -> dict[str, Any]:
    """`values`, with those that only the fit can give a meaning to now read from their text."""
    typed = dict(values)
    for parameter in (p for p in operation.parameters if p.name in values):
        name, text = parameter.name, values[parameter.name]
        if parameter.kind is Kind.PATTERN:
            typed[name] = read_pattern([text] if parameter.required else text, fit)
        elif parameter.kind is Kind.VALUES:
            typed[name] = read_values(text)
        elif parameter.kind is Kind.TERMS:
            typed[name] = list(text)
    return typed
