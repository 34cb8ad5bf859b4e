"""A fit's rows beside other columns, and a table's pieces brought to this machine in turn."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from farr.data.streams.table import StreamedTable
from farr.data.table import Loaded, Table, table_of
from farr.engine.rows import Rows
from farr.formula.frame import Frame
from farr.formula.recipe import Recipe


@dataclass(frozen=True, eq=False)
class _WithExtraColumns(Recipe):
    extra: Collection[str] = ()

    @cached_property
    def columns(self) -> set[str]:
        return super().columns | set(self.extra)


def beside(rows: Rows, other: Table, names: Mapping[str, str]) -> Rows:
    """The same rows, whose frames also give as `data` the other table's columns, newly named."""
    table, columns = rows.table, dict[str, Loaded]()
    for name, source in names.items():
        if _partitioning(other) == _partitioning(table):
            columns[name] = other.loaded(source)
        else:  # its pieces differ, so it is read into memory
            columns[name] = other[source][np.arange(table.height).clip(max=other.height - 1)]
    if columns:
        table = table_of({n: table.loaded(n) for n in table.names} | columns, table.height)
    parts = {field.name: getattr(rows.recipe, field.name) for field in fields(Recipe)}
    return Rows(table, _WithExtraColumns(**parts, extra=list(names)), rows.width)


def _partitioning(table: Table) -> object:
    if not isinstance(table, StreamedTable):
        return table.height
    return [item[0] for item in table.plan(()).items], getattr(table.runner, "client", None)


def pieces_of(
    table: StreamedTable, names: Collection[str]
) -> Iterator[tuple[range, dict[str, Loaded]]]:
    """Each piece's rows and columns. Only a few pieces are read ahead."""
    reader, items, *_ = table.plan(names)
    for item, columns in zip(items, table.runner.map(reader.columns, items), strict=True):
        yield item[0], columns


def detached(recipe: Recipe, frame: Frame) -> Frame:
    """A frame that holds its own rows and no others, so it is cheap to keep or to send."""
    return Frame(
        {name: frame.values[name] for name in recipe.variables},
        frame.sizes,
        frame.outcomes,
        frame.weights,
        frame.offset,
        frame.positions,
        None,
        frame.row_counts,
        {name: frame.data(name) for name in recipe.columns},
    )
