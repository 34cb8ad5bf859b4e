"""Options and functions as the page names them: by the labels of its forms."""

from collections.abc import Mapping
from typing import Any

from farr.core.messages import Function, Message, Method, Option, Reference, Refit, WithoutRows
from farr.data.files.missing_words import EVERY_COLUMN
from farr.operations.table import operation
from farr.operations.typed_text import as_typed

# Any other is labelled by its name.
_LABELS = {
    "adjust": "Adjust for",
    "at": "At",
    "by": "Groups",
    "ci": "Intervals",
    "conf_int": "Confidence interval",
    "conf_type": "Scale of intervals",
    "control": "Reference group",
    "correct": "Continuity correction",
    "dates": "Order of dates",
    "decimal": "Decimal mark",
    "df": "Degrees of freedom",
    "firth": "Firth's penalty",
    "icc": "ICC",
    "id": "Person's identifier",
    "independent": "Rows are independent",
    "level": "Confidence level",
    "lines": "Lines to leave out",
    "lonely": "Lonely units",
    "m": "Number of imputations",
    "matched": "Matched sets",
    "mu": "Null value",
    "n": "n",
    "na": "Missing",
    "p1": "First proportion",
    "p2": "Second proportion",
    "psu": "Sampling units",
    "real": "Real value",
    "reml": "REML",
    "sd": "SD",
    "sep": "Separator",
    "skip": "Lines to skip",
    "var_equal": "Equal variances",
    "vcov": "Robust errors",
    "without": "Without rows",
    "xlabel": "Label of the x axis",
    "ylabel": "Label of the y axis",
}
_VALUES = {
    ",": "comma",
    ".": "point",
    ";": "semicolon",
    "\t": "tab",
    "dmy": "day first",
    "mdy": "month first",
    "case_control": "case-control",
    "cross_sectional": "cross-sectional",
    "log_binomial": "log-binomial",
    "negative_binomial": "negative binomial",
    "one_sample": "one sample",
    "two_sample": "two samples",
    "two_sided": "two-sided",
    "fine_gray": "Fine-Gray",
    "cox": "Cox",
    "poisson": "Poisson",
    "gee": "GEE",
}


def label_of(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def value_in_words(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case None:
            return "none"
        case Mapping():
            places = ("" if key == EVERY_COLUMN else f" in {key}" for key in value)
            return "; ".join(map(str.__add__, map(value_in_words, value.values()), places))
        case list() | tuple():
            return ", ".join(map(value_in_words, value))
        case WithoutRows(rows):
            return f"all but rows {value_in_words(rows)}"
    return _VALUES.get(text := as_typed(value), text)


def option_in_words(option: Option) -> str:
    label = label_of(option.name)
    return label if option.value is ... else f"{label}: {value_in_words(option.value)}"


def reference_in_words(reference: Reference) -> str:
    match reference:
        case Option():
            return option_in_words(reference)
        case Function(name):
            return entry.title if (entry := operation(name)) else label_of(name)
        case Method(name):
            return label_of(name)
        case Refit(formula, options, model):
            parts = [*([reference_in_words(Function(model))] if model else []), formula or ""]
            return ", ".join(filter(None, [*parts, *map(option_in_words, options)]))


def in_words(text: str) -> str:
    if not isinstance(text, Message):
        return text
    return text.spelt(lambda reference: f"\u201c{reference_in_words(reference)}\u201d")
