"""Telling apart what users hand to a test: a column of observations, or counts with labels."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, listing
from farr.core.messages import Offers, Option
from farr.data.columns import Array, Column, Factor
from farr.data.memory import is_from, load_values
from farr.data.suspects import reads_as_number, spelling
from farr.data.table import to_column
from farr.display.numbers import label
from farr.formula.frame import RowCounts
from farr.models.frames.outcomes import as_value, as_written, opposite_level
from farr.stats.codes import MAX_CODES_WITH_HINT, are_codes

# What pandas and Polars call the figures that value_counts and group_by make.
_COUNT_NAMES = ("count", "len", "proportion")
_MARGIN_NAMES = ("all", "total", "totals", "sum", "overall", "grand total")
_SAMPLE_SIZE = 2000
_MANY_CATEGORIES = 30
_MOST_PAIRED = 6  # groups, which make 15 pairs


class LabelledCounts(NamedTuple):
    """Figures with a name and labels for each axis. A missing label is None."""

    values: Any
    names: Sequence[str]
    levels: Sequence[Sequence[str | None]]


def is_column(given: Any) -> bool:
    if isinstance(given, list | tuple | range):
        return not len(given) or not isinstance(given[0], list | tuple | np.ndarray | pl.Series)
    if isinstance(given, np.ndarray):
        return given.ndim == 1
    return (
        isinstance(given, pl.Series)
        or is_from("pandas", given, "Series", "Index", "Categorical")
        or is_from("pyarrow", given, "Array", "ChunkedArray")
    )


def unwrapped(given: Any) -> Any:
    """A frame of one column is that column."""
    if isinstance(given, pl.DataFrame) and given.width == 1:
        return given.to_series()
    is_single = is_from("pandas", given, "DataFrame") and given.shape[1] == 1
    return given.iloc[:, 0] if is_single and given.columns.name is None else given


def series_name(given: Any, default: str) -> str:
    name = getattr(given, "name", None)
    return name if isinstance(name, str) and name else default


def as_column(given: Any) -> Column | None:
    """None if it is not one column. Whatever reads it next says what is wrong with it."""
    try:
        return to_column("x", load_values("x", given, copy=False)) if is_column(given) else None
    except (FarrError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return None


def _distinct(values: Array) -> Array:
    """The distinct values in a systematic sample of the column."""
    seen = values[np.linspace(0, len(values) - 1, min(len(values), _SAMPLE_SIZE)).astype(int)]
    return np.unique(seen[np.isfinite(seen)])


def looks_like_groups(codes: Array, values: Array) -> bool:
    """Whether `codes` has a few whole numbers, beside `values` with many."""
    few = _distinct(codes)
    is_coded = len(few) >= 2 and are_codes(few, MAX_CODES_WITH_HINT)
    return is_coded and len(_distinct(values)) > 2 * len(few)


def is_observations(given: Any) -> bool:
    """Whether this has a value for each person: categories, or only 0 and 1."""
    column = as_column(given)
    if column is None or not len(column):
        return False
    if isinstance(column, Factor):
        return True
    name = series_name(given, "")
    # Two bare numbers are the events and the others.
    if name in _COUNT_NAMES or (len(column) <= 2 and (not name or _has_labels(given))):
        return False
    return bool(((column == 0) | (column == 1) | np.isnan(column)).all())


def raw_data_notes(given: Any, table: Array) -> list[Note]:
    """Many counts that keep repeating are more likely to be a column of data."""
    name = series_name(given, "")
    if table.ndim != 1 or len(table) < _MANY_CATEGORIES or name in _COUNT_NAMES:
        return []
    if 3 * len(np.unique(table)) > len(table):
        return []
    problem = f"{name or 'x'} looks like a value for each person, not {len(table):,} counts."
    remedy = f'To count its values, give "~ {name or "x"}" and the data.'
    if name:
        raise FarrError(f"{problem} {remedy} If they are counts, give them as a list.")
    return [Note(f"{problem} They were read as counts. {remedy}")]


def level_text(value: Any) -> str | None:
    """A label as a column of such values would spell it."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        return None if np.isnan(value) else label(value)
    return str(value).upper() if isinstance(value, bool) else str(value)


def labelled(given: Any) -> LabelledCounts | None:
    """A dict, a pandas Series or a frame with its labels, or None if it has only positions."""
    if isinstance(given, Mapping):
        if not all(map(np.isscalar, given.values())):
            return None
        return LabelledCounts(list(given.values()), ["category"], [list(map(level_text, given))])
    if _has_labels(given):
        if given.index.nlevels == 2 and given.index.is_unique:
            return labelled(given.unstack(fill_value=0))
        return LabelledCounts(given, [series_name(given.index, "category")], [_labels(given.index)])
    if isinstance(given, pl.DataFrame):
        if given.columns == [f"column_{i}" for i in range(given.width)]:
            return None
        return _from_columns(given.columns, given.get_columns())
    if not is_from("pandas", given, "DataFrame"):
        return None
    if _is_numbered(given.columns) and type(given.columns).__name__ == "RangeIndex":
        return None  # pandas' own numbers are positions, not the codes 0 and 1
    names = [series_name(given.index, "row"), series_name(given.columns, "column")]
    if _is_numbered(given.index) and given.columns.size:
        columns = [given.iloc[:, i] for i in range(given.shape[1])]
        return _from_columns(_labels(given.columns), columns, names[1])
    return LabelledCounts(given, names, [_labels(given.index), _labels(given.columns)])


def _is_numbered(axis: Any) -> bool:
    is_whole = axis.name is None and axis.dtype.kind in "iu"
    return is_whole and np.array_equal(axis, np.arange(len(axis)))


def _has_labels(given: Any) -> bool:
    if not is_from("pandas", given, "Series") or _is_numbered(given.index):
        return False
    # A column taken from a filtered frame keeps its row numbers, which label nothing.
    row_numbers = given.index.name is None and given.index.dtype.kind in "iu"
    return not row_numbers or given.name is None or given.name in _COUNT_NAMES


def _labels(values: Any) -> list[str | None]:
    return [level_text(v[0] if isinstance(v, tuple) and len(v) == 1 else v) for v in values]


def _from_columns(
    headings: Sequence[str | None], columns: Sequence[Any], across: str = "column"
) -> LabelledCounts:
    first, name = as_column(columns[0]), str(headings[0])
    if headings[-1] in _COUNT_NAMES and len(columns) == 2:
        return LabelledCounts(columns[1], [name], [_labels(columns[0])])
    if headings[-1] in _COUNT_NAMES and len(columns) > 2:
        raise FarrError(
            "This frame has a row for each cell. Give a formula such as "
            f'"{headings[1]} ~ {name}", the frame, and ',
            Option("weights", headings[-1]),
            ".",
        )
    if isinstance(first, Factor) and columns[1:]:
        rows, headings, columns = _labels(columns[0]), headings[1:], columns[1:]
    elif first is not None and not isinstance(first, Factor) and _could_label(first, headings):
        raise FarrError(
            f"The first column, {name}, could be labels or counts. If it is labels, make it text. "
            "If it is counts, give the table as .to_numpy()."
        )
    else:
        name, rows = "row", _labels(range(len(columns[0])))
    cells = np.column_stack([column.to_numpy().astype(object) for column in columns])
    return LabelledCounts(cells, [name, across], [rows, headings])


def _could_label(first: Array, headings: Sequence[str | None]) -> bool:
    """Whether a first column of numbers runs on like codes, or is headed unlike the others."""
    is_value = [
        reads_as_number(heading) or opposite_level(heading) is not None
        for heading in map(str, headings)
        if spelling(heading) not in _MARGIN_NAMES
    ]
    if len(is_value) < 3 or is_value[0] or len(np.unique(first)) < len(first):
        return False
    return all(is_value[1:]) or bool((np.diff(np.sort(first)) == 1).all())


def counts_only(table: Array, found: LabelledCounts) -> tuple[Array, list[list[str]], list[Note]]:
    """The table and its labels, without margins and without the counts of missing values."""
    levels, notes = [], []
    for axis, (name, labels) in enumerate(zip(found.names, found.levels, strict=True)):
        lines, total = np.moveaxis(table, axis, 0), table.sum(axis=axis)
        kept = {}
        for i, text in enumerate(labels):
            if text is None:
                notes.append(Note(f"Left out, as {name} is missing: {lines[i].sum():.0f}.", False))
            elif (
                len(labels) > 2
                and spelling(text) in _MARGIN_NAMES
                and np.array_equal(2 * lines[i], total)
            ):
                line = ("row", "column")[axis]
                notes.append(Note(f"The {line} {text} holds the sums, and was left out.", False))
            else:
                kept[i] = text
        if not kept or len(set(kept.values())) < len(kept):
            raise FarrError(
                f"A table has each label once, but {name} has {listing(kept.values()) or 'none'}. "
                'For a row per person, give a formula such as "outcome ~ exposure" and the data.'
            )
        table = table.take(list(kept), axis)
        levels.append(list(kept.values()))
    return table, levels, notes


def level_position(option: str, given: object, levels: Sequence[str], numbered: bool) -> int:
    """Of the level that an option names. `numbered` levels may be given by place, from 1."""
    wanted = label(given) if isinstance(given, float) else str(given)
    if wanted in levels:
        return levels.index(wanted)
    for position, level in enumerate(levels):
        if spelling(wanted) == (str(position + 1) if numbered else spelling(level)):
            return position
    raise FarrError(
        f"{option} must be {listing(map(repr, levels), last='or')}, not {given!r}.",
        Offers(Option(option, choices=list(map(as_value, levels)))),
    )


def reference_last(labels: Sequence[str], reference: object, numbered: bool) -> list[int]:
    """The order of a test's groups, in which a difference is the first minus the second."""
    if reference is None:
        return list(range(len(labels)))
    if len(labels) != 2:
        raise not_two_groups()
    last = level_position("reference", reference, labels, numbered)
    return [1 - last, last]


def any_two(variable: str, levels: Sequence[str], rows: RowCounts | None) -> Offers:
    """A `subset` for each pair of a few groups, unless it would replace one of the user's."""
    if rows is None or rows.outside_subset or len(levels) > _MOST_PAIRED:
        return Offers()
    pairs = combinations(map(as_written, levels), 2)
    return Offers(Option("subset", choices=[f"{variable} %in% c({a}, {b})" for a, b in pairs]))


def not_two_groups() -> FarrError:
    return FarrError(
        Option("reference"),
        " names one of two groups that are compared with each other. Leave it out. For pairs, "
        "the difference is the first column minus the second.",
        Offers(Option("reference", None)),
    )
