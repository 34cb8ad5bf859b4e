"""`farr app`, which serves the web page."""

import gc

import click

from farr.cli.printing import USER_ERROR
from farr.core.errors import FarrError
from farr.operations.table import Operation

APP = Operation("app", "Open Farr in your browser: all of it, with no code.", "Without code")


def make_command() -> click.Command:
    parameters = [
        click.Argument(["file"], required=False),
        click.Option(["--port"], type=click.IntRange(0, 65535), help="By default, any free one."),
        click.Option(["--browser/--no-browser"], default=True, help="Or only print the address."),
    ]
    help = f"{APP.purpose}\n\nFILE is data, a study file or example:NAME. Ctrl-C stops it."
    return click.Command("app", callback=_serve, params=parameters, help=help)


def _serve(file: str | None, port: int | None, browser: bool) -> None:
    from farr.app.launch import serve
    from farr.app.session import Session
    from farr.cli.spelling import command_line

    gc.enable()  # unlike other commands, this one runs for hours
    try:
        serve(Session(command_line), file, port or 0, browser)
    except FarrError as error:
        click.echo(f"Error: {error}", err=True)
        raise click.exceptions.Exit(USER_ERROR) from None
