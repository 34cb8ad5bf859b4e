"""An operation's parameters as Click's arguments and options."""

from collections.abc import Callable
from typing import Any

import click

from farr.core.errors import FarrError
from farr.operations.parameters import Kind, Parameter
from farr.operations.typed_text import READERS


def reader(kind: Kind) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            return READERS.get(kind, str)(text)
        except FarrError as error:
            raise click.BadParameter(error.message) from None

    return read


# What stands for a value in the help.
_METAVARS = {
    Kind.INTEGER: "INTEGER",
    Kind.INTEGERS: "N,N,...",
    Kind.NUMBER: "FLOAT",
    Kind.NUMBERS: "N,N,...",
    Kind.NUMBER_OR_NUMBERS: "N,N,...",
    Kind.COLUMN: "COLUMN",
    Kind.COLUMNS: "A,B,...",
    Kind.DATA: "FILE",
    Kind.CONDITION: "CONDITION",
    Kind.LEVEL: "LEVEL",
    Kind.LEVELS: "A,B,...",
    Kind.VALUES: "V,V,...",
}


class _OffByDefault(click.Option):
    """A flag whose --no- form works, but is not worth listing."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self.opts[0], self.help or ""


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _joined(context: click.Context, option: click.Parameter, lists: Any) -> list[str]:
    return [name for names in lists for name in names]


def as_click(parameter: Parameter, *flags: str, key: str | None = None) -> click.Parameter:
    """An option that is not given has no value, so that the function's own default holds."""
    kind, default = parameter.kind, parameter.default
    names = [*(flags or [flag(parameter.name)]), key or parameter.name]
    convert: Any = reader(kind)
    metavar = _METAVARS.get(kind, "TEXT")
    if kind is Kind.CHOICE:
        convert = click.Choice(parameter.choices, case_sensitive=False)
        metavar = f"[{'|'.join(parameter.choices)}]"
    if parameter.required and kind is not Kind.COLUMNS and key is None:
        count = -1 if kind is Kind.TERMS else 1
        return click.Argument([parameter.name], required=True, type=convert, nargs=count)
    if kind is Kind.FLAG:
        names[0] = f"{names[0]}/--no-{names[0][2:]}"
        if default is False:
            return _OffByDefault(names, default=None, help=parameter.help)
        default = default and parameter.name.replace("_", "-")
    help = parameter.help
    if default is not None:
        shown = f"{default:g}" if isinstance(default, float) else default
        help += f"  [default: {'two-sided' if shown == 'two_sided' else shown}]"
    if kind is Kind.FLAG:
        return click.Option(names, default=None, help=help)
    is_repeated_list = parameter.required and kind is Kind.COLUMNS
    return click.Option(
        names,
        type=convert,
        metavar=metavar,
        help=help,
        required=parameter.required,
        multiple=is_repeated_list or kind is Kind.PATTERN,
        callback=_joined if is_repeated_list else None,
    )
