"""From a column for each visit to a row for each visit."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError, count, listing, suggestion
from farr.core.messages import Option
from farr.data.columns import Factor, Origin, code_type
from farr.data.identifiers import names_a_person
from farr.data.origin import PivotLonger
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Wrapper,
    find_column,
    require_column,
)
from farr.data.study_design import DesignKind
from farr.data.suspects import reads_as_number
from farr.data.table import Loaded, Streamed, as_series, nan_as_null, to_column
from farr.data.value_labels import with_value_labels

Columns = Mapping[str, str | Sequence[str | None]] | Sequence[str] | str
# After a stub comes a separator, a digit or a capital: sbp_1, sbp1 and sbpBase, but not sbpmed.
_SUFFIX = re.compile(r"[\W_]+(.+)|(\d.*)|(?<=[a-z])([A-Z].*)")
_TEXT = "text"
_EXAMPLE = 'Give stubs, as in ["sbp", "dbp"], or lists, as in {"sbp": ["before", "after"]}.'


def pivot_longer(
    data: Data,
    columns: Columns,
    *,
    names_to: str = "visit",
    visits: Sequence[str | float] | None = None,
    id: str | None = None,
) -> Any:
    """Turn a column for each visit into a row for each visit.

    `columns` are stubs: "sbp" gathers sbp_0, sbp_6 and so on. A dict gives each new column its stub
    or its list of columns, with None for a visit that lacks it. The column `names_to` has the
    visits in the order of their columns. `visits` picks and orders those of stubs, or names those
    of lists. `id` identifies the wide rows; if the data has no such column, they are numbered.

    >>> wide = {"arm": ["a", "b"], "pain_week2": [5, 6], "pain_week10": [3, 2]}
    >>> farr.read(farr.pivot_longer(wide, "pain"))
    shape: (4, 4)
    ┌─────┬─────┬────────┬──────┐
    │ id  ┆ arm ┆ visit  ┆ pain │
    │ --- ┆ --- ┆ ---    ┆ ---  │
    │ i64 ┆ str ┆ enum   ┆ i64  │
    ╞═════╪═════╪════════╪══════╡
    │ 1   ┆ a   ┆ week2  ┆ 5    │
    │ 1   ┆ a   ┆ week10 ┆ 3    │
    │ 2   ┆ b   ┆ week2  ┆ 6    │
    │ 2   ┆ b   ┆ week10 ┆ 2    │
    └─────┴─────┴────────┴──────┘

    :title: A row for each visit
    :purpose: For data with a column for each visit.
    :param columns: How their names start: sbp gathers sbp_0, sbp_6 and so on.
    :param names_to: The new column of visits.
    :param id: The column that identifies people.
    :without: visits
    """
    source = open_source(data, honours={DesignKind.IMPUTED})
    if not isinstance(visits, list | tuple | range | None) or not isinstance(names_to, str):
        raise FarrError("visits is a list, and names_to is the name of one column.")
    given = None if visits is None else [str(visit) for visit in visits]
    gathered, levels = _columns_by_visit(_requests(columns), source.names, given)
    used = Counter(old for olds in gathered.values() for old in olds if old is not None)
    if repeated := [old for old, times in used.items() if times > 1]:
        raise FarrError(f"{repeated[0]} is listed twice. Give each column one place.")
    others = [name for name in source.names if name not in used]
    id, adds_id = _identifier(source, others, id)
    new = [*([id] if adds_id else []), names_to, *gathered]
    for place, name in enumerate(new):
        if find_column(name, [*others, *new[:place]]):
            raise FarrError(
                f"There would be two columns called {name}. Give the new one another name, with ",
                Option("names_to", "time") if name == names_to else 'a dict: {"new": "stub"}',
                ".",
            )
    step = PivotLonger(tuple(gathered.items()), tuple(levels), names_to, id, adds_id)
    return PivotedSource(source, step)


def _requests(columns: Any) -> dict[str, str | Sequence[str | None]]:
    def is_list(value: Any) -> bool:
        return isinstance(value, list | tuple) and all(isinstance(v, str | None) for v in value)

    stubs = [columns] if isinstance(columns, str) else columns
    if is_list(stubs) and all(stubs):
        columns = {stub.strip("_. "): stub for stub in stubs}
    if not (isinstance(columns, Mapping) and columns) or not all(
        isinstance(name, str) and name and (isinstance(old, str) or is_list(old)) and any(old)
        for name, old in columns.items()
    ):
        raise FarrError(_EXAMPLE)
    return dict(columns)


def _columns_by_visit(
    requests: Mapping[str, str | Sequence[str | None]],
    names: Sequence[str],
    given: list[str] | None,
) -> tuple[dict[str, tuple[str | None, ...]], list[str]]:
    stubs = {new: old for new, old in requests.items() if isinstance(old, str)}
    by_stub = {new: _with_stub(stub, list(stubs.values()), names) for new, stub in stubs.items()}
    lists = {
        new: [require_column("columns", old, names) if old else None for old in olds]
        for new, olds in requests.items()
        if new not in stubs
    }
    found = _merged([list(by_visit) for by_visit in by_stub.values()])
    if stubs and (unknown := [visit for visit in given or () if visit not in found]):
        raise FarrError(f"No column is for the visit {unknown[0]}. They are {listing(found)}.")
    first = next(iter(lists.values()), [])
    numbered = [str(i + 1) for i in range(len(first))]
    named = list(filter(None, first)) if len(lists) == 1 and all(first) else numbered
    visits = given or found or named
    if len(set(visits)) < max(2, len(visits)):
        raise FarrError(f"There must be two or more different visits, not {listing(visits)}.")
    for new, olds in lists.items():
        if len(olds) != len(visits):
            raise FarrError(
                f"{new} has {count(len(olds), 'column')} for {len(visits)} visits. "
                'Write "" for a visit at which it was not measured.'
            )
    every = lists | {new: list(map(by_visit.get, visits)) for new, by_visit in by_stub.items()}
    if empty := [new for new, olds in every.items() if not any(olds)]:
        raise FarrError(f"{empty[0]} has no column for the visits {listing(visits)}.")
    return {new: tuple(every[new]) for new in requests}, visits


def _visit(stub: str, name: str) -> str | None:
    stub = stub.rstrip("_. ")
    suffix = name[: len(stub)].lower() == stub.lower() and _SUFFIX.fullmatch(name, len(stub))
    return "".join(suffix.groups("")) if suffix else None


def _with_stub(stub: str, stubs: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each visit's column. One that fits two stubs belongs to the longer."""
    longer = [other for other in stubs if len(other) > len(stub)]
    found: dict[str, str] = {}
    for name in names:
        if not (visit := _visit(stub, name)) or any(_visit(other, name) for other in longer):
            continue
        if found.setdefault(visit, name) != name:
            raise FarrError(f"{found[visit]} and {name} name one visit. List the columns.")
    if not found:
        raise FarrError(
            f"No column's name is {stub} and then a visit, as {stub}_1 would be. {_EXAMPLE} "
            + suggestion(stub, names, "columns")
        )
    return found


def _merged(orders: Sequence[list[str]]) -> list[str]:
    """The longest order, with each visit that it lacks after the one that it follows elsewhere."""
    merged: list[str] = []
    for order in sorted(orders, key=len, reverse=True):
        if merged and set(order).isdisjoint(merged):
            raise FarrError(
                f"The stubs share no visit: one has {listing(merged)}, another {listing(order)}. "
                "List the columns of each, in the order of the visits."
            )
        place = 0
        for visit in order:
            if visit not in merged:
                merged.insert(place, visit)
            place = merged.index(visit) + 1
    return merged


def _identifier(source: Source, others: Sequence[str], id: str | None) -> tuple[str, bool]:
    """The column that identifies the wide rows, and whether it must be added."""

    def identifies(name: str) -> bool:
        values = nan_as_null(as_series(name, source.load([name])[0]))
        return values.drop_nulls().n_unique() == len(values)

    if id is not None and not isinstance(id, str):
        raise FarrError("id is the name of one column.")
    if id is None and (found := next(filter(identifies, filter(names_a_person, others)), None)):
        return found, False
    if (column := find_column(id or "id", others)) is None:
        return id or "id", True
    if not identifies(column):
        raise FarrError(
            f"{column} is missing or repeated in some rows, so it does not identify them. Correct "
            "it, or number the rows in a new column, with ",
            Option("id", "row"),
            ".",
        )
    return column, False


class PivotedSource(Wrapper):
    """The columns that are asked for are held in memory."""

    keeps_rows = can_stream = False

    def __init__(self, source: Source, step: PivotLonger) -> None:
        self.source, self.step, self.steps = source, step, (step,)

    def on(self, source: Source) -> "PivotedSource":
        return PivotedSource(source, self.step)

    @cached_property
    def names(self) -> list[str]:
        step = self.step
        used = {old for _, olds in step.columns for old in olds}
        others = [name for name in self.source.names if name not in used]
        return [*([step.id] if step.adds_id else []), *others, step.names_to, *dict(step.columns)]

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        step, gathered = self.step, dict(self.step.columns)
        made = (step.names_to, step.id) if step.adds_id else (step.names_to,)
        needed = [old for n in names if n not in made for old in gathered.get(n, [n]) if old]
        needed = list(dict.fromkeys(needed or self.source.names[:1]))
        wide = {
            name: column.whole() if isinstance(column, Streamed) else column
            for name, column in zip(needed, self.source.load(needed), strict=True)
        }
        height = len(wide[needed[0]])
        row, visit = np.divmod(np.arange(height * len(step.visits)), len(step.visits))

        def long(name: str) -> Any:
            if name in made:
                return _visits(name, step.visits, visit) if name == step.names_to else row + 1
            if name not in gathered:
                return wide[name][row]
            parts = [(old, wide[old]) if old else None for old in gathered[name]]
            return _stacked(name, parts, height)[visit * height + row]

        return [long(name) for name in names]

    def lines(self) -> list[str]:
        return [f"Reshaped: a row for each {self.step.names_to} ({listing(self.step.visits)})"]


def _visits(name: str, levels: tuple[str, ...], places: Any) -> Factor:
    """Visits named by numbers keep them as codes, so that as.numeric gives weeks, not positions."""
    codes = places.astype(code_type(len(levels)))
    factor = Factor(codes, levels, origin=Origin(name, codes, True))
    if not all(map(reads_as_number, levels)):
        return factor
    return replace(factor, value_labels=tuple((float(level), level) for level in levels))


def _stacked(name: str, parts: Sequence[tuple[str, Loaded] | None], height: int) -> Any:
    """One visit's rows after another's. A column with no values fits any type."""
    series = [nan_as_null(as_series(*p)) if p else pl.Series([None] * height) for p in parts]
    filled = [s for s in series if s.null_count() < height]
    kinds = {_kind(column): column.name for column in reversed(filled)}
    if len(kinds) > 1:
        held = listing(f"{column} holds {kind}" for kind, column in kinds.items())
        raise FarrError(
            f"The columns of {name} differ: {held}. If a word stands for a missing value, name it "
            "with ",
            Option("na", ["word"], example=True),
            ".",
        )
    declared = [s.dtype.categories.to_list() for s in filled if isinstance(s.dtype, pl.Enum)]
    frames = [
        (s if s.null_count() < height else pl.Series([None] * height)).alias(name).to_frame()
        for s in (s.cast(pl.String) if _TEXT in kinds else s for s in series)
    ]
    column = pl.concat(frames, how="vertical_relaxed").to_series()
    if not declared:
        return column
    factors = [part[1] for part in parts if part and isinstance(part[1], Factor)]
    labels = list(dict.fromkeys(pair for factor in factors for pair in factor.value_labels))
    in_code_order = [label for _, label in sorted(labels, key=lambda p: (type(p[0]) is str, p[0]))]
    widest = [level for levels in sorted(declared, key=len, reverse=True) for level in levels]
    levels = dict.fromkeys([*in_code_order, *widest, *column.drop_nulls().unique().sort()])
    factor = to_column(name, column.cast(pl.Enum(list(levels))))
    assert isinstance(factor, Factor)
    return with_value_labels(factor, labels) if labels else factor


def _kind(column: pl.Series) -> str:
    if column.dtype.is_numeric():
        return "numbers"
    if column.dtype.is_temporal():
        return "dates" if column.dtype in (pl.Date, pl.Datetime) else "times"
    return "TRUE and FALSE" if column.dtype == pl.Boolean else _TEXT
