"""R code that reads a fit's data, with the types and the order of levels that Farr used."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from farr.data.columns import Factor
from farr.data.files.options import ReadOptions
from farr.data.sources import Origin, find_column, origin_of
from farr.formula.parser import parse_expression
from farr.formula.syntax import CONSTANT_NAMES
from farr.models.fit import Fit
from farr.publish.report.python_code import reading, supplied_columns

_READERS = {
    ".csv": 'read.csv({}, check.names = FALSE, na.strings = c("NA", ""), encoding = "UTF-8")',
    ".xlsx": 'as.data.frame(readxl::read_excel({}, na = c("NA", ""), guess_max = 2^20))',
    ".dta": "as.data.frame(haven::read_dta({}))",
    ".sav": "as.data.frame(haven::read_sav({}))",
    ".sas7bdat": "as.data.frame(haven::read_sas({}))",
}
_RESERVED = (
    *CONSTANT_NAMES,
    "if",
    "else",
    "for",
    "in",
    "next",
    "break",
    "while",
    "repeat",
    "function",
)
_EXPORT = "farr_data.csv"
_LARGEST_COMPARED = 2**28  # bytes


def text(value: Any) -> str:
    """R reads JSON's strings alike."""
    return json.dumps(str(value), ensure_ascii=False)


def vector(values: Iterable[Any]) -> str:
    return f"c({', '.join(map(text, values))})"


def column(name: str) -> str:
    """R's reserved words cannot follow a dollar sign."""
    is_plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", name) and name not in _RESERVED
    return f"d${name}" if is_plain else f"d[[{text(name)}]]"


def data_lines(fit: Fit, expressions: Iterable[str]) -> list[str]:
    origin = origin_of(fit.sample.source)
    if origin.path is not None and not supplied_columns(fit) and _reads_alike(fit, origin):
        suffix = origin.path.suffix.lower()
        lines = [f"d <- {_READERS[suffix].format(text(origin.path.name))}"]
        if "haven" in lines[0]:
            lines.append("d[] <- lapply(d, function(x) if (is.character(x)) trimws(x) else x)")
        return [*lines, *_typing(fit, expressions, is_labelled="haven" in lines[0])]
    export = [*"\n".join(reading(fit)).split("\n"), f'farr.read(data).write_csv("{_EXPORT}")']
    return [
        "# So that R reads what Farr read, first save it from Python:",
        *(f"#   {line}" for line in export),
        f"d <- {_READERS['.csv'].format(text(_EXPORT))}",
        *_typing(fit, expressions, is_labelled=False),
    ]


def _reads_alike(fit: Fit, origin: Origin) -> bool:
    """Whether a reader that takes the file as it stands, as R's do, finds what Farr found."""
    path, table = origin.path, fit.sample.rows.table
    assert path is not None
    suffix = path.suffix.lower()
    if suffix not in _READERS or origin.draw or origin.options != ReadOptions() or table.dates:
        return False
    if suffix not in (".csv", ".xlsx"):
        return True
    try:
        if path.stat().st_size > _LARGEST_COMPARED:
            return False
        if suffix == ".csv":
            plain = pl.read_csv(path, columns=table.names, null_values=["NA", ""], glob=False)
        else:
            plain = pl.read_excel(path, drop_empty_rows=False, drop_empty_cols=False)[table.names]
    except (OSError, pl.exceptions.PolarsError):
        return False
    examples = table.batch(range(0)).columns
    return len(plain) == table.height and all(_is_like(own, examples[own.name]) for own in plain)


def _is_like(plain: pl.Series, example: Any) -> bool:
    if not isinstance(example, Factor):
        return plain.dtype.is_numeric()
    if example.kind == "logical":
        return plain.dtype == pl.Boolean
    return plain.dtype == pl.String and set(plain.drop_nulls().unique()) == set(example.levels)


def _typing(fit: Fit, expressions: Iterable[str], is_labelled: bool) -> Iterator[str]:
    table = fit.sample.rows.table
    examples = table.batch(range(0)).columns
    nodes = [node for written in expressions for node in parse_expression(written).walk()]
    converted = [node for node in nodes if node.is_call("as.numeric", "as.integer")]
    as_numbers = {find_column(n.value, table.names) for node in converted for n in node.names}
    for name in table.names:
        example, own = examples[name], column(name)
        if name in table.dates:
            yield f'{own} <- as.numeric(as.POSIXct(sub("T", " ", {own}), tz = "UTC")) / 86400'
        elif not isinstance(example, Factor):
            yield from [f"{own} <- as.numeric({own})"] * is_labelled
        elif example.kind == "logical":
            yield f"{own} <- as.logical({own})"
        elif example.kind == "factor" or name not in as_numbers:
            values = f"haven::as_factor({own})" if is_labelled else own
            yield f"{own} <- factor({values}, levels = {vector(example.levels)})"
    for spelt in dict.fromkeys(node.value for node in nodes if node.kind == "name"):
        if (found := find_column(spelt, table.names)) and found != spelt:
            yield f"{column(spelt)} <- {column(found)}"
