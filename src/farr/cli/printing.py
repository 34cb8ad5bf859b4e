"""Results to standard output or a file; errors and warnings to standard error."""

import io
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import farr
from farr.cli import messages, steps
from farr.cli.options import kept
from farr.core.errors import FarrError, FarrWarning

if TYPE_CHECKING:
    import polars as pl

    from farr.formula.frame import RowCounts

USER_ERROR = 2
DOCUMENTS = ("docx", "html")
_OTHER_KINDS = {"xlsx", "xls", "pdf", "parquet", "dta", "sav", "png", "gz", "zip"}


@dataclass
class Printer:
    format: str
    output: Path | None
    printed: str = ""

    def show(
        self,
        text: Callable[[], str],
        table: Callable[[], "pl.DataFrame"],
        details: Callable[[], Mapping[str, Any]] = dict,
        result: object = None,
    ) -> None:
        """Make only the form that was asked for. JSON has the details, then the table."""
        from farr.data.saving import csv_text, write_whole

        if self.format in DOCUMENTS:
            raise FarrError(f"This command cannot write .{self.format}. Use .txt, .csv or .json.")
        extras = _extras(result)
        if self.format == "csv":
            self.printed = csv_text(table())
        elif self.format == "json":
            content = _plain({**details(), **extras, "table": table().to_dicts()})
            self.printed = json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n"
        else:
            self.printed = "\n\n".join([messages.of_page(text()), *extras.values()]) + "\n"
        # Nothing is written until everything has been made, and the picture can fail last.
        self.draw(result)
        if self.format == "csv":
            for extra in extras.values():
                click.echo(extra, err=True)
        if self.output:
            write_whole(self.output, self.printed.encode())
        else:
            try:
                click.echo(self.printed, nl=False)
            except BrokenPipeError:
                raise  # the reader has had enough, which Click takes quietly
            except OSError as error:
                sys.stdout = io.StringIO()  # or Python would try again, and fail, as it exits
                raise FarrError(f"Cannot print the result: {error.strerror}.") from None

    def draw(self, result: object) -> None:
        if kept("plot"):
            drawn = farr.plot(result, kept("plot_kind"), x=kept("exposure"), **_level(result))
            drawn.save(kept("plot"))

    def on_screen(self, message: str) -> bool:
        watched = not self.output and sys.stdout is not None and sys.stdout.isatty()
        return watched and self.has_said(message)

    def has_said(self, message: str) -> bool:
        return " ".join(message.split()) in " ".join(self.printed.split())


def _extras(result: Any) -> dict[str, str]:
    """The texts that --explain and --check ask for."""
    if kept("plot_kind") and not kept("plot"):
        raise FarrError("--plot-kind needs --plot, which names the picture's file.")
    if kept("exposure") and not (kept("explain") or kept("plot")):
        raise FarrError("--exposure needs --explain or --plot. Add one, or leave it out.")
    extras = {}
    if kept("explain"):
        words = farr.explain(result, kept("exposure"), **_level(result))
        extras["explanation"] = "\n\n".join(
            " ".join(map(messages.spelt, sentences))
            for sentences in (words.findings, words.cautions)
            if sentences
        )
    if kept("check"):
        extras["check"] = messages.of_page(messages.of_result(farr.check(result)).summary())
    return extras


def _level(result: Any) -> dict[str, Any]:
    level = click.get_current_context().params.get("level")
    return {"level": level} if isinstance(result, farr.Fit) and level else {}


def rows_details(row_counts: "RowCounts") -> dict[str, Any]:
    counts = {
        name: value
        for name, value in row_counts._asdict().items()
        if name not in ("log_weight", "outcome")
    }
    return {"used": row_counts.used, **counts}


def _plain(value: Any) -> Any:
    """For JSON, which has no nan or infinity: they become null, "Inf" and "-Inf"."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return messages.spelt(value)


@contextmanager
def reporting(
    format: str | None, output: Path | None, *inputs: str | None, documents: bool = False
) -> Iterator[Printer]:
    """Run a command: a user's error becomes one message and status 2."""
    output = None if output == Path("-") else output
    by_suffix = output.suffix.lower()[1:] if output else None
    printer = Printer(format or by_suffix or "text", output)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FarrWarning)
        try:
            if output and by_suffix in _OTHER_KINDS and not documents:
                raise FarrError(
                    f"This command cannot write {output.suffix}. Use .txt, .csv, .json or .docx."
                )
            if format and by_suffix in DOCUMENTS:
                raise FarrError(f"--format {format} is not for .{by_suffix}. Leave it out.")
            if output and output == kept("plot"):
                raise FarrError("--plot and --output name one file. Give each its own.")
            for destination in filter(None, (output, kept("plot"))):
                from farr.data.saving import check_destination

                check_destination(destination, filter(None, inputs))
            if output and kept("plot") and (output.is_dir() or not output.parent.is_dir()):
                # Found later, this would leave the picture behind.
                raise FarrError(f"Cannot write {output}: name a file in a folder that exists.")
            yield printer
            for line in steps.exclusions():
                if not printer.has_said(line):
                    click.echo(line, err=bool(output) or printer.format not in ("text", "stata"))
        except FarrError as error:
            click.echo(f"Error: {messages.of_exception(error)}", err=True)
            raise click.exceptions.Exit(USER_ERROR) from None
    for message in dict.fromkeys(messages.of_exception(warning.message) for warning in caught):
        if not printer.on_screen(message):
            click.echo(f"Warning: {message}", err=True)
