"""The `farr` command."""

import gc
import io
import sys
from collections.abc import Iterator, Mapping

import click

from farr.cli import commands, page, predict
from farr.operations.table import by_section, operation, operations

_BY_HAND = {"app": page.make_command, "predict": predict.make_command}  # not public functions
_JOINTS = {
    "CONDITION": ", with & between the conditions",
    **{f"{form},...": ", with commas between the items" for form in ("A,B", "N,N", "T,T", "V,V")},
}


def _refuse_repeats(command: click.Command, arguments: list[str], context: click.Context) -> None:
    """Click would keep only the last, and so drop a confounder or a subset in silence."""
    words = [word.partition("=")[0].replace("_", "-") for word in arguments]
    for option in command.params:
        is_single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if is_single and sum(map(words.count, option.opts)) > 1:
            joint = _JOINTS.get(option.metavar or "", "")
            context.fail(f"{option.opts[0]} is given more than once. Give it once{joint}.")


class _Commands(Mapping[str, click.Command]):
    """Each command is made from its operation when it is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        if name in _BY_HAND:
            return _BY_HAND[name]()
        entry = operation(name.replace("-", "_"))
        if entry is None or commands.command_name(entry) != name:
            raise KeyError(name)
        return commands.make_command(entry)

    def __iter__(self) -> Iterator[str]:
        return iter([*_BY_HAND, *map(commands.command_name, operations().values())])

    def __len__(self) -> int:
        return len(operations()) + len(_BY_HAND)


class _Sectioned(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(command, arguments, ctx)
        return name, command, arguments

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        entries = [page.APP, predict.PREDICT, *operations().values()]
        width = max(len(entry.name) for entry in entries)
        for title, section in by_section(entries).items():
            with formatter.section(title):
                formatter.write_dl(
                    [(commands.command_name(e).ljust(width), e.purpose) for e in section]
                )


@click.group(
    cls=_Sectioned,
    commands=_Commands(),
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "token_normalize_func": lambda name: name.replace("_", "-"),
    },
)
@click.version_option(package_name="farr", message="farr %(version)s")
def app() -> None:
    """Biostatistics from a data file to R's numbers.

    DATA is a file, or example:NAME. A FORMULA is R's, in quotes. Try:

    farr lm "SBP ~ factor(SEX) + BMI" example:screening
    """


def main() -> None:
    # One short run makes few reference cycles, and looking for them slows imports and exit.
    gc.disable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        # On Windows, Click would otherwise expand * and % in quoted patterns and formulas.
        app(prog_name="farr", windows_expand_args=False)
    finally:
        gc.freeze()
