"""Forms that are made from an operation's parameters, and the values that come back from them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from starlette.datastructures import QueryParams

from farr.app.wording import label_of, value_in_words
from farr.core.errors import FarrError, split_list
from farr.models.base.families import FAMILIES
from farr.operations.parameters import R_SPELLINGS, Kind, Parameter
from farr.operations.patterns import read_pattern, read_values
from farr.operations.typed_text import READERS, as_typed

Form = QueryParams  # the fields of a form or an address; a name can have several values
Choices = Sequence[tuple[str, str]]  # each value, and what is shown for it

# The functions take other spellings of these too, so their annotations list none.
_USUAL = {"family": tuple(FAMILIES), "vcov": ("HC0", "HC1", "HC2", "HC3", "model")}
_YES_OR_NO = [("true", "Yes"), ("false", "No")]


class Field(NamedTuple):
    name: str
    label: str
    control: Literal["text", "select", "checkbox", "checkboxes"]
    values: Sequence[str]  # those that are chosen
    help: str = ""
    choices: Choices = ()
    default: str = ""  # what holds if it is left empty
    required: bool = False
    is_level: bool = False  # a value of one of the chosen columns

    @property
    def value(self) -> str:
        return next(iter(self.values), "")


def field_of(parameter: Parameter, value: Any, columns: Choices, prefix: str = "") -> Field:
    """`columns` are the data's. A value that is not among the choices, such as an expression,
    joins them."""
    name, kind, default = parameter.name, parameter.kind, parameter.default
    shown = "" if default is None else value_in_words(default)
    values = [] if value is None else [as_typed(value)]
    field = Field(prefix + name, label_of(name), "text", values, parameter.help, (), shown)
    field = field._replace(required=parameter.required, is_level=kind is Kind.LEVEL)
    if kind is Kind.FLAG:
        field = field._replace(values=[text.lower() for text in values], choices=_YES_OR_NO)
        return field._replace(control="checkbox" if default is False else "select")
    if kind is Kind.COLUMNS and value is not None:
        values = split_list(value) if isinstance(value, str) else list(value)
    if offered := parameter.choices if kind is Kind.CHOICE else _USUAL.get(name):
        choices: Choices = [(choice, value_in_words(choice)) for choice in offered]
        choices = [pair for pair in choices if pair[0] not in R_SPELLINGS]
    elif kind in (Kind.COLUMN, Kind.COLUMNS, Kind.DATA):
        choices = () if kind is Kind.DATA else columns
    else:
        return field
    known = dict(choices)
    if values != [name for name in known if name in values]:  # they come back in the order shown
        choices = list(({text: known.get(text, text) for text in values} | known).items())
    control: Any = "checkboxes" if kind is Kind.COLUMNS else "select"
    return field._replace(control=control, values=values, choices=choices)


def fields_of(
    parameters: Iterable[Parameter], values: Mapping[str, Any], columns: Choices, prefix: str = ""
) -> list[Field]:
    return [field_of(p, values.get(p.name), columns, prefix) for p in parameters]


def values_of(parameters: Iterable[Parameter], form: Form, prefix: str = "") -> dict[str, Any]:
    """The values that were filled in. Empty fields leave the function's defaults."""
    values: dict[str, Any] = {}
    for parameter in parameters:
        texts = [text for text in form.getlist(prefix + parameter.name) if text.strip()]
        label = label_of(parameter.name)
        if parameter.required and not texts:
            raise FarrError(f"Fill in \u201c{label}\u201d.")
        try:
            values |= {parameter.name: _value(parameter.kind, texts)} if texts else {}
        except FarrError as error:
            raise FarrError(f"In \u201c{label}\u201d: ", error.message) from None
    return values


def _value(kind: Kind, texts: list[str]) -> Any:
    match kind:
        case Kind.FLAG:
            return texts[0] == "true"
        case Kind.COLUMNS:
            return texts
        case Kind.COLUMN | Kind.DATA:
            return texts[0]
        case Kind.TERMS:
            return split_list(texts[0])
        case Kind.PATTERN:
            return read_pattern(texts, None)
        case Kind.VALUES:
            return read_values(texts[0])
    return READERS.get(kind, str)(texts[0].strip())


def place_in(form: Form, name: str, items: Sequence[object]) -> int | None:
    """The place among `items` that a field gives, if it is one."""
    text = form.get(name, "")
    return int(text) if text.isdecimal() and text[9:] == "" and int(text) < len(items) else None
