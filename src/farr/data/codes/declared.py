"""What the user declares of codes: which are missing (`na`), and which are real (`real`)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from farr.core.errors import FarrError, quietly
from farr.core.messages import Option
from farr.data.codes import detection
from farr.data.columns import Array, Factor
from farr.data.files.cells import without_codes
from farr.data.files.missing_words import EVERY_COLUMN, MissingWords, Na, combined
from farr.data.files.opening import FileSource
from farr.data.origin import MissingCodes, RealCodes, origin_of
from farr.data.sources import LoadedSource, Source, Wrapper, find_column, no_column_error
from farr.data.suspects import reads_as_number
from farr.data.table import Loaded, Streamed, Table, as_series, table_of


class DeclaredCodes(Wrapper):
    """A file's reader applies `na` itself, so `na` here is for data that is already open."""

    def __init__(self, source: Source, na: Na = None, real: Na = None) -> None:
        self.source, self.na, self.real = source, na, real
        if na is not None:
            self.steps += (MissingCodes(na),)
        if real is not None:
            self.steps += (RealCodes(real),)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return _load_without_codes(self.source, names, MissingWords.from_option(self.na))


def with_real(source: Source, real: Na) -> Source:
    if real is None:
        return source
    words = MissingWords.from_option(real)
    codes = [*words.everywhere, *(word for _, listed in words.by_column for word in listed)]
    if not all(map(reads_as_number, codes)):
        example = Option("real", {"age": 999}, example=True)
        raise FarrError("real takes numbers by column, as in ", example, f", not {real!r}.")
    require_columns("real", words, source.names)
    return DeclaredCodes(source, real=real)


def require_columns(option: str, words: MissingWords, names: Sequence[str]) -> None:
    for name, _ in words.by_column:
        if name not in names and find_column(name, names) is None:
            raise no_column_error(option, name, names)


def without_data(source: Source) -> Source:
    """What a pickled fit keeps of its source: no column, but which codes are real."""
    return DeclaredCodes(LoadedSource({}), real=origin_of(source).real)


def _load_without_codes(source: Source, names: Sequence[str], words: MissingWords) -> list[Loaded]:
    """`source` is data in Python, with its `words`, or a file, whose reader has its own."""
    columns = dict(zip(names, source.load(names), strict=True))
    cleaned = {name: _without(name, column, words) for name, column in columns.items()}
    file = source if isinstance(source, FileSource) and not words else None
    every = file.options.missing_words if file else words
    for name, column in cleaned.items():
        named = MissingWords((), every.by_column).numbers(name)
        bare = [code for code in every.numbers(name) if code not in named]
        if bare and (ordinary := _within_range(name, column, bare)):
            raw = _read_with_numbers(file, name, every) if file else columns[name]
            _refuse_present(name, raw, ordinary, every)
    return list(cleaned.values())


def _without(name: str, column: Loaded, words: MissingWords) -> Loaded:
    if not words.of(name):
        return column
    if isinstance(column, Streamed):
        return column.mapped(partial(_without, name, words=words))
    series = without_codes(as_series(name, column), words)
    if isinstance(column, Factor) and column.kind == "factor":  # it keeps its order
        codes = np.where(series.is_null().to_numpy(), -1, column.codes)
        return replace(column, codes=codes)
    return series


def _pieces(name: str, column: Loaded) -> Table | None:
    example = column[0:0] if isinstance(column, Streamed) else column
    is_number = example.dtype.is_numeric() if isinstance(example, pl.Series) else False
    return (
        table_of({name: column}, len(column))
        if is_number or isinstance(example, np.ndarray)
        else None
    )


def _within_range(name: str, column: Loaded, codes: Sequence[float]) -> list[float]:
    """The codes that could be ordinary values of a column from which they were removed."""

    def ends(piece: Table) -> list[Array]:
        values = np.asarray(piece[name], np.float64)
        finite = values[np.isfinite(values)]
        return [np.array([finite.min(initial=np.inf), finite.max(initial=-np.inf)])]

    if (table := _pieces(name, column)) is None:
        return []
    found = np.array(list(table.map(ends, [name])))
    low, high = float(found[:, 0].min()), float(found[:, 1].max())
    return [code for code in codes if detection.is_ordinary(code, low, high)]


def _read_with_numbers(file: FileSource, name: str, words: MissingWords) -> Loaded:
    """The column again, with the numbers that were given for all columns left in."""
    kept = [word for word in words.everywhere if not reads_as_number(word)]
    options = replace(file.options, na={EVERY_COLUMN: kept, **dict(words.by_column)})
    with quietly():
        return file.reopened(options).load([name])[0]


def _refuse_present(name: str, column: Loaded, codes: Sequence[float], words: MissingWords) -> None:
    if (table := _pieces(name, column)) is None:
        return
    for code in codes:

        def times(piece: Table, code: float = code) -> list[int]:
            return [int(detection.is_among(np.asarray(piece[name]), [code]).sum())]

        if found := sum(table.map(times, [name])):
            raise detection.ordinary_code_error(name, code, found, _settings(words, name, code))


def _settings(words: MissingWords, name: str, code: float) -> list[Na]:
    """`na` without the code, which is then asked about by column; and with it in this one too."""
    same = [word for word in words.everywhere if reads_as_number(word) and float(word) == code]
    others = [word for word in words.everywhere if word not in same]
    by_column = dict(words.by_column)
    return [
        combined({EVERY_COLUMN: others}, by_column) or None,
        combined({EVERY_COLUMN: words.everywhere, **by_column}, {name: same}),
    ]
