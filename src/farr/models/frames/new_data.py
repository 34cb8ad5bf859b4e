"""New rows, given the names and types of the columns that were fitted."""

from collections.abc import Sequence

from farr.core.errors import FarrError, listing
from farr.data.columns import Column, Factor
from farr.data.sources import Source, find_column
from farr.data.suspects import reads_as_number
from farr.data.table import Table
from farr.data.value_labels import labelled_like
from farr.display.numbers import label
from farr.formula.binding import load_table
from farr.formula.values import as_factor, vector
from farr.models.frames.model_frame import ModelFrame


def find_needed(source: Source, needed: Sequence[str]) -> dict[str, str]:
    """The new data's name for each column that is needed."""
    found = {name: column for name in needed if (column := find_column(name, source.names))}
    if absent := [name for name in needed if name not in found]:
        raise FarrError(
            f"The new data has no column {listing(absent, last='or')}. "
            f"A prediction needs {listing(needed, limit=40)}."
        )
    return found


def as_fitted(
    model_frame: ModelFrame, source: Source, needed: Sequence[str], positions: range | None = None
) -> Table:
    """Some columns of new rows, with the fitted columns' names and types."""
    given = load_table(source, find_needed(source, needed), {})
    fitted = model_frame.rows.table.no_rows
    columns = {name: _like(name, given, fitted[name]) for name in needed}
    return Table(columns, given.height, positions)


def _like(name: str, given: Table, fitted: Column) -> Column:
    """A few new rows can suggest another type than the fitted column had: 1.0 for "1.0"."""
    values = given[name]
    if not isinstance(fitted, Factor):
        return vector(values) if isinstance(values, Factor) else values
    if fitted.value_labels:
        return labelled_like(as_factor(values), fitted)
    if isinstance(values, Factor) or fitted.kind == "logical":
        return values
    spelt = {label(float(level)): level for level in fitted.levels if reads_as_number(level)}
    numbers = as_factor(values)
    levels = tuple(
        text if text in fitted.levels else spelt.get(text, text) for text in numbers.levels
    )
    return Factor(numbers.codes, levels, fitted.kind)
