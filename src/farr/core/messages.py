"""Text that names options and functions, which Python and the command line spell differently.

A `Message` is its own Python spelling, and keeps its parts so that another front end can spell
them its way. Joining messages with an f-string would lose the parts: pass them to `Message`.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self, TypeAlias


def python_literal(value: Any) -> str:
    """A plain value as Python code, with double quotes."""
    if isinstance(value, Mapping):
        pairs = (f"{python_literal(key)}: {python_literal(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(python_literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(python_literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


@dataclass(frozen=True)
class Option:
    """A keyword argument. With a `value`, it is a remedy that a front end can apply as it stands.

    `choices` are all the values that would answer, where the sentence spells one or none. An
    `example` is a value that only shows the form, or that is no remedy on its own. A value
    replaces the option's present one, unless it `adds` to it, as one more code does to `na`.
    """

    name: str
    value: Any = ...
    choices: Sequence[Any] = field(default=(), kw_only=True, compare=False, repr=False)
    example: bool = field(default=False, kw_only=True, repr=False)
    adds: bool = field(default=False, kw_only=True, compare=False, repr=False)

    @property
    def remedies(self) -> list["Option"]:
        own = [] if self.example or self.value is ... else [self.value]
        return [Option(self.name, value, adds=self.adds) for value in (*own, *self.choices)]

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is ... else python_literal(self.value)}"


@dataclass(frozen=True)
class Function:
    """A public function, perhaps with arguments."""

    name: str
    arguments: tuple[Any, ...] = ()
    options: tuple[Option, ...] = ()

    def __str__(self) -> str:
        written = [*map(python_literal, self.arguments), *map(str, self.options)]
        return f"{self.name}({', '.join(written)})"


@dataclass(frozen=True)
class Method:
    """A method of a result, such as tidy."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}()"


@dataclass(frozen=True, repr=False)
class WithoutRows:
    """A value for `subset`: the fitted rows less these, which count from 1."""

    rows: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"farr.influence(fit).without({', '.join(map(str, self.rows))})"


@dataclass(frozen=True, repr=False)
class Placeholder:
    """A name in an example, where the user has a value of their own."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Refit:
    """The fit at hand with another formula or options or, on the same data, another `model`."""

    formula: str | None = None
    options: tuple[Option, ...] = ()
    model: str | None = None

    def __str__(self) -> str:
        formula = [python_literal(self.formula)] if self.formula else []
        if self.model is None:
            return f"fit.refit({', '.join([*formula, *map(str, self.options)])})"
        return f"farr.{self.model}({', '.join([*formula, 'data', *map(str, self.options)])})"


Reference: TypeAlias = Option | Function | Method | Refit


class PythonOnly(str):
    """A part of a message that other front ends leave out."""


class Offers(str):
    """A part of a message with no words: remedies that the sentence does not spell as options."""

    options: tuple[Option, ...]

    def __new__(cls, *options: Option) -> Self:
        offers = super().__new__(cls, "")
        offers.options = options
        return offers


class Message(str):
    """Words and references, in order."""

    parts: tuple[str | Reference, ...]

    def __new__(cls, *parts: str | Reference) -> Self:
        flat = [p for part in parts for p in (part.parts if isinstance(part, Message) else [part])]
        message = super().__new__(cls, "".join(map(str, flat)))
        message.parts = tuple(flat)
        return message

    @classmethod
    def joining(cls, separator: str, parts: Iterable[str | Reference]) -> Self:
        """Like `str.join`, but leaves out empty parts."""
        spaced = [piece for part in parts if part for piece in (separator, part)]
        return cls(*spaced[1:])

    @property
    def remedies(self) -> list[Option]:
        """Every option and value that it proposes, once each. Any one can be applied alone."""
        parts = (part.options if isinstance(part, Offers) else [part] for part in self.parts)
        options = (part for part in chain.from_iterable(parts) if isinstance(part, Option))
        return list({str(one): one for option in options for one in option.remedies}.values())

    def spelt(self, spell: Callable[[Reference], str]) -> str:
        parts = (part for part in self.parts if not isinstance(part, PythonOnly))
        return "".join(part if isinstance(part, str) else spell(part) for part in parts)
