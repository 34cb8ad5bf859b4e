"""The `farr` command."""

import gc
import io
import sys
from typing import Annotated

import typer

import farr
from farr.cli import models

# A traceback with local variables could show patients' data.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (models.lm, models.anova, models.predict):
    app.command(no_args_is_help=True)(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"farr {farr.__version__}")
        raise typer.Exit


@app.callback()
def _farr(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Biostatistics from a data file to R's numbers.

    Try: farr lm "SBP ~ factor(SEX) + BMI" example:screening
    """


def main() -> None:
    # One short run makes few reference cycles, and looking for them slows imports and exit.
    gc.disable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="farr")
    finally:
        gc.freeze()
