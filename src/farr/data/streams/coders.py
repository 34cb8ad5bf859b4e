"""One type for a column from the summaries of all its pieces, and how each is converted to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from farr.data.columns import MISSING, Array, Column, Factor, Origin, code_type
from farr.data.files.cells import without_codes
from farr.data.files.missing_words import MissingWords
from farr.data.streams.levels import declared_order, has_text
from farr.data.streams.pieces import Coded, PieceSummary, Raw
from farr.data.table import to_column
from farr.data.value_labels import with_value_labels


@dataclass(frozen=True, eq=False)
class Plain:
    """Numbers, dates or logicals, of which a piece may have a narrower type, or none."""

    dtype: pl.DataType
    ends: tuple[int, int] | None
    functions: tuple[Callable[[Any], Any], ...] = ()  # applied to each piece, in order

    def mapped(self, name: str, function: Callable[[Any], Any]) -> "Plain":
        return Plain(self.dtype, None, (*self.functions, function))

    @property
    def example(self) -> pl.Series:
        return pl.Series(dtype=self.dtype)

    def __call__(self, raw: Raw) -> Array | pl.Series:
        if isinstance(raw, Coded):  # text with no values
            return self.example.extend_constant(None, len(raw.codes))
        is_single = raw.dtype == (pl.Float32 if isinstance(raw, pl.Series) else np.float32)
        if is_single and self.dtype == pl.Float64:
            # Beside parts in double precision, 5.7 must stay 5.7 and not become 5.69999981.
            raw = pl.Series(raw).cast(pl.String)
        column = raw.cast(self.dtype) if isinstance(raw, pl.Series) else raw
        for function in self.functions:
            column = function(column)
        return column


@dataclass(frozen=True, eq=False)
class Recoded:
    """Text. Each of the `values` has a meaning, and after those comes that of a missing value."""

    values: pl.Series
    meanings: Factor | pl.Series
    first_rows: Array  # of each value that occurs

    @property
    def example(self) -> Factor | pl.Series:
        return self.meanings[:0]

    def mapped(self, name: str, function: Callable[[Any], Any]) -> "Recoded":
        meanings, before = function(self.meanings), self.meanings
        if isinstance(before, Factor) and isinstance(meanings, pl.Series):
            factor, origin = to_column(name, meanings), before.origin
            assert isinstance(factor, Factor)
            assert origin is not None
            origin = Origin(name, factor.codes[:-1], origin.ordered, origin.rows, origin.counts)
            meanings = replace(factor, origin=origin)
        return replace(self, meanings=meanings)

    @cached_property
    def _index(self) -> tuple[pl.Series, Array]:
        """The values in order, and their places. A cast to an Enum would go through them all."""
        order = self.values.arg_sort()
        return self.values.gather(order), order.to_numpy()

    def _places(self, values: pl.Series) -> Array:
        """A category with no rows is unknown, and counts as missing."""
        ordered, order = self._index
        if not len(ordered):
            return np.zeros(len(values), np.intp)
        near = ordered.search_sorted(values).to_numpy().clip(max=len(ordered) - 1)
        return np.where((ordered.gather(near) == values).to_numpy(), order[near], len(ordered))

    def __call__(self, raw: Raw) -> Factor | pl.Series:
        if not isinstance(raw, Coded):
            raw = Coded(self.values[:0], np.full(len(raw), MISSING))
        places = np.append(self._places(raw.values).astype(np.int64), len(self.values))
        meanings = self.meanings[places]
        if isinstance(meanings, Factor):
            return replace(meanings, codes=meanings.codes.take(raw.codes, mode="wrap"))
        return meanings.gather(raw.codes)  # MISSING, being -1, picks the last


@dataclass(frozen=True, eq=False)
class AsRead:
    """A column that is computed, and so needs no recoding. Nothing is known of its values."""

    example: Any
    functions: tuple[Callable[[Any], Any], ...] = ()
    ends = None

    def mapped(self, name: str, function: Callable[[Any], Any]) -> "AsRead":
        return AsRead(function(self.example), (*self.functions, function))

    def __call__(self, raw: Any) -> Any:
        return reduce(lambda column, function: function(column), self.functions, raw)


Coder = Plain | Recoded | AsRead


def value_kind(seen: PieceSummary) -> str | None:
    """What cannot be mixed in one column. A piece with no values fits with any."""
    if seen.value_counts is not None or seen.dtype == pl.Null:
        return "text" if has_text(seen) else None
    if getattr(seen.dtype, "time_zone", None):
        return "times with a zone"
    if seen.dtype in (pl.Time, pl.Duration):
        return "durations"
    if seen.dtype.is_numeric() or seen.dtype in (pl.Date, pl.Datetime):
        return "numbers" if seen.dtype.is_numeric() else "dates"
    return f"values of type {seen.dtype.base_type()}"


def plain(seen: Sequence[PieceSummary]) -> Plain:
    known = [piece for piece in seen if value_kind(piece)]
    kinds = list(dict.fromkeys(piece.dtype for piece in known))
    if len({getattr(kind, "time_zone", None) for kind in kinds}) > 1:
        kinds = [pl.Datetime("us", "UTC")]
    elif len(kinds) > 1 and pl.Time() in kinds:
        kinds = [pl.Duration("us")]
    frames = [pl.DataFrame(schema={"": kind}) for kind in kinds]
    dtype = pl.concat(frames, how="vertical_relaxed").dtypes[0] if frames else pl.Float64()
    ends = [piece.ends for piece in known if piece.ends]
    if not ends or len(ends) < len(known):
        return Plain(dtype, None)
    return Plain(dtype, (min(low for low, _ in ends), max(high for _, high in ends)))


def distinct_values(seen: Sequence[PieceSummary], starts: Sequence[int]) -> pl.DataFrame:
    """Each value that occurs in pieces that begin at `starts`, with its count and first row."""
    frames = [
        piece.value_counts.with_columns(
            first=pl.when(pl.col("count") > 0).then(pl.col("first") + start)
        )
        for piece, start in zip(seen, starts, strict=False)
        if piece.value_counts is not None
    ]
    value_counts = (
        pl.concat(frames).group_by("value").agg(pl.col("count").sum(), pl.col("first").min())
    )
    return value_counts.drop_nulls("first").sort("first")


def recoded(
    name: str,
    seen: Sequence[PieceSummary],
    starts: Array,
    typed: Callable[[pl.Series, Array], pl.Series] | None,
    missing: MissingWords,
) -> Recoded:
    """If the values are text cells, `typed` gives their meanings, from them and their rows."""
    value_counts = distinct_values(seen, starts.tolist())
    values, rows = value_counts["value"].alias(name), value_counts["first"].to_numpy()
    cells = values.extend_constant(None, 1)
    meanings: Any = without_codes(cells, missing)
    if order := declared_order(seen):
        meanings = meanings.cast(pl.Enum(order.levels))
    elif typed is not None:
        meanings = typed(cells, rows)
    if meanings.dtype in (pl.String, pl.Enum):
        factor: Column = to_column(name, meanings)
        assert isinstance(factor, Factor)
        flags = {piece.ordered for piece in seen if piece.declared}
        ordered = flags.pop() if order and len(flags) == 1 else None
        if order and not order.is_determined:
            ordered = False
        origin = Origin(name, factor.codes[:-1], ordered, rows, value_counts["count"].to_numpy())
        codes: Array = factor.codes.astype(code_type(len(factor.levels)))
        meanings = replace(factor, codes=codes, origin=origin)
        if order and order.value_labels:
            meanings = with_value_labels(meanings, order.value_labels)
    return Recoded(values, meanings, rows)
