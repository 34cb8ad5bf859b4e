"""Options that mean the same in every command."""

import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from click import BadParameter, Choice, Context, Option, Parameter, get_current_context
from click import Path as PathType

import farr
from farr.cli import steps
from farr.cli.parameters import as_click, reader
from farr.core.errors import FarrError
from farr.operations.parameters import DEFAULT_LEVEL, HELP, TIMES, WITHOUT


def option(*names: str, **settings: Any) -> Option:
    return Option(names, **settings)


def only_set(values: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, so that the function's defaults hold for the rest."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def _lines(context: Context, parameter: Parameter, text: str | None) -> int | list[int] | None:
    try:
        numbers = [int(piece) for piece in (text or "").split(",") if piece.strip()]
    except ValueError:
        raise BadParameter("give a number, or line numbers such as 2,40.") from None
    return None if text is None else numbers if "," in text or not numbers else numbers[0]


def _separator(context: Context, parameter: Parameter, text: str | None) -> str | None:
    return "\t" if text in ("tab", "\\t") else text


def _kept(*names: str, **settings: Any) -> Option:
    """An option that no command needs to pass on, as whoever acts on it asks `kept`."""

    def keep(context: Context, parameter: Parameter, value: Any) -> None:
        context.meta[f"farr.{parameter.name}"] = value

    return option(*names, callback=keep, expose_value=False, **settings)


def kept(name: str) -> Any:
    return get_current_context().meta.get(f"farr.{name}")


explain = _kept("--explain", is_flag=True, help="Say it in sentences too.")
plot = _kept(
    "--plot", type=PathType(path_type=Path), help="Draw it too: a .png, .svg or .pdf file."
)
plot_kind = _kept("--plot-kind", metavar="KIND", help="Such as fit, forest, diagnostics or roc.")
check = _kept("--check", is_flag=True, help="Check the fit too.")
exposure = _kept("--exposure", metavar="COLUMN", help="The one predictor to explain or draw.")
_READING = ("sheet", "skip", "na", "encoding", "sep", "decimal", "dates")
OF_THE_FILE = ("sample", "seed", *_READING, *steps.NAMES)
DATA_OPTIONS = (
    *steps.OPTIONS,
    option("--sample", type=int, metavar="N", help="First draw N rows, as R's sample() does."),
    option("--seed", type=int, help="The seed of --sample, as in R's set.seed()."),
    option("--sheet", help="A workbook's sheet, by name or counting from 1."),
    option(
        "--skip",
        metavar="N",
        callback=_lines,
        help="Lines above the header or, with commas, the lines to leave out: 2,40 or 2,",
    ),
    option("--na", multiple=True, help="A word or number that means missing; by column, age=999."),
    _kept("--real", multiple=True, metavar="COLUMN=NUMBER", help="Not a code for missing: age=99."),
    option("--encoding", help="Of a file that is not UTF-8, such as cp1252 or cp949."),
    option("--sep", callback=_separator, help="The separator, if it is not found."),
    option("--decimal", type=Choice([".", ","]), help="The decimal mark, if it is unclear."),
    option("--dates", type=Choice(["dmy", "mdy"]), help="Day or month first, if it is unclear."),
    _kept("--scheduler", metavar="ADDRESS", help="Of a Dask cluster, whose workers do the work."),
    _kept("--label", multiple=True, metavar="COLUMN=TEXT", help="Or of a value: sex:1=men."),
    _kept("--unit", multiple=True, metavar="COLUMN=UNIT", help="Such as lwt=lb."),
    _kept("--per", multiple=True, metavar="COLUMN=STEP", help="A slope's step in words: age=10."),
)
without = _kept("--without", type=reader(WITHOUT.kind), metavar="N,N,...", help=WITHOUT.help)
level = option("--level", default=DEFAULT_LEVEL, help=HELP["level"])
times = as_click(TIMES)


_OUTPUT = "Write to this file. As .docx or .html, it has the sentences and the plot too."


def output(*more_formats: str) -> list[Parameter]:
    formats = Choice(["text", *more_formats, "csv", "json"], case_sensitive=False)
    return [
        option("--format", type=formats, help="By default text, or the output file's kind."),
        option(
            "--output",
            "-o",
            type=PathType(path_type=Path),
            help=_OUTPUT,
        ),
    ]


def words_by_column(texts: Sequence[str] | None) -> Any:
    """Values for all columns, or by column as in age=998,999,bmi=-9. "<=5" names no column."""
    from farr.data.files.missing_words import EVERY_COLUMN

    by_column: dict[str, list[Any]] = {}
    for text in texts or ():
        if not re.match(r"[^=]*[^=<>!]=", text):
            by_column.setdefault(EVERY_COLUMN, []).append(text)
            continue
        first, _, rest = text.partition("=")
        column = first.strip()
        for i, piece in enumerate(rest.split(",")):
            if i and (pair := re.fullmatch(r"([^=]*[^=<>!])=(.*)", piece)):
                column, piece = pair[1].strip(), pair[2]
            by_column.setdefault(column, []).append(piece)
    return by_column[EVERY_COLUMN] if list(by_column) == [EVERY_COLUMN] else by_column or None


def take_data(path: str, values: dict[str, Any]) -> Any:
    """The data that a command works on. Its options are removed from `values`."""
    from farr.data.codes.declared import with_real
    from farr.data.files.options import ReadOptions
    from farr.data.reading import open_source

    sample, seed = values.pop("sample", None), values.pop("seed", None)
    if (sample is None) != (seed is None):
        raise FarrError("--sample and --seed go together, so that the draw can be repeated.")
    values["na"] = words_by_column(values.get("na"))
    client = None
    if address := kept("scheduler"):
        from farr.data.streams.cluster import connect

        client = get_current_context().with_resource(connect(address))
    read_options = ReadOptions(*(values.pop(field.name, None) for field in fields(ReadOptions)))
    source = with_real(open_source(path, read_options, client), words_by_column(kept("real")))
    if sample is not None:
        from farr.data.sampling import sampled

        source = sampled(source, sample, seed)
    source = steps.prepared(source, values)
    return _with_words(source) if any(map(kept, ("label", "unit", "per"))) else source


def _pairs(name: str, columns: Sequence[str]) -> dict[str, str]:
    """A comma starts another pair only before a column's name, since a label can hold commas."""
    starts = rf",(?=\s*(?i:{'|'.join(map(re.escape, columns))})(?::[^=,]*)?\s*=)"
    pairs = [part.partition("=") for text in kept(name) or () for part in re.split(starts, text)]
    if not all(equals for _, equals, _ in pairs):
        raise FarrError(f"Write --{name} COLUMN=VALUE for each column.")
    return {column.strip(): value for column, _, value in pairs}


def _with_words(source: Any) -> Any:
    labels: dict[str, list[Any]] = {}
    for key, text in _pairs("label", source.names).items():
        column, of_value, value = (key, "", "") if key in source.names else key.partition(":")
        labels.setdefault(column, []).append({value: text} if of_value else text)
    try:
        per = {column: float(step) for column, step in _pairs("per", source.names).items()}
    except ValueError:
        raise FarrError("--per takes a number, as in --per age=10.") from None
    units = _pairs("unit", source.names)
    return farr.labelled(source, labels, units=units, per=per)  # type: ignore[arg-type]
