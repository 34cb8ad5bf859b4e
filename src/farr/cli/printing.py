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

from farr.errors import FarrError, FarrWarning

if TYPE_CHECKING:
    import polars as pl

    from farr.formula.frame import Tally

USER_ERROR = 2
_OTHER_KINDS = {"xlsx", "xls", "docx", "pdf", "html", "parquet", "dta", "sav", "png", "gz", "zip"}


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
    ) -> None:
        """Make only the form that was asked for. JSON has the details, then the table."""
        from farr.data.saving import csv_text, write_whole

        if self.format == "csv":
            self.printed = csv_text(table())
        elif self.format == "json":
            content = _plain({**details(), "table": table().to_dicts()})
            self.printed = json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n"
        else:
            self.printed = text() + "\n"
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

    def on_screen(self, message: str) -> bool:
        watched = not self.output and sys.stdout is not None and sys.stdout.isatty()
        return watched and " ".join(message.split()) in " ".join(self.printed.split())


def rows_details(tally: "Tally") -> dict[str, Any]:
    counts = {name: value for name, value in tally._asdict().items() if name != "log_weight"}
    return {"used": tally.used, **counts}


def _plain(value: Any) -> Any:
    """JSON has no nan or infinity: they become null, "Inf" and "-Inf"."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return value


@contextmanager
def reporting(format: str | None, output: Path | None, *inputs: str | None) -> Iterator[Printer]:
    """Run a command: a user's error becomes one message and status 2."""
    output = None if output == Path("-") else output
    by_suffix = output.suffix.lower()[1:] if output else None
    printer = Printer(format or by_suffix or "text", output)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FarrWarning)
        try:
            if output:
                from farr.data.saving import check_destination

                if by_suffix in _OTHER_KINDS:
                    raise FarrError(
                        f"This command cannot write {output.suffix}. Use .txt, .csv or .json."
                    )
                check_destination(output, filter(None, inputs))
            yield printer
        except FarrError as error:
            click.echo(f"Error: {error}", err=True)
            raise click.exceptions.Exit(USER_ERROR) from None
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if not printer.on_screen(message):
            click.echo(f"Warning: {message}", err=True)
