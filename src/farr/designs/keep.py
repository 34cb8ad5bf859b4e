"""Eligibility: the rows that meet some conditions, with a count of those that each excludes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from farr.core.errors import FarrError, count, listing
from farr.core.messages import Option
from farr.core.threads import in_order
from farr.data.columns import Array, Factor, is_missing
from farr.data.origin import Keep
from farr.data.reading import open_source
from farr.data.sources import Data, Source, Wrapper, load_named
from farr.data.study_design import ANY_STEP
from farr.data.table import Loaded, Table
from farr.designs.derive import DerivedSource, bound_step
from farr.formula.binding import check_option
from farr.formula.expressions import find_columns
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.formula.variables import Variable


def keep(data: Data, conditions: Mapping[str, str] | Sequence[str] | str) -> Any:
    """Keep the rows that meet every condition, and record how many each one excludes.

    `conditions` gives each its reason, which `flow` and `report` show. A row for which a condition
    is missing is excluded, and counted apart. Rows are then numbered among those kept.

    >>> data = farr.keep("example:cohort", {"Under 80": "age < 80", "Not obese": "bmi < 30"})
    >>> farr.flow(data)
    Flow of participants
    step       excluded  unknown  remaining
    All rows          0        0       2000
    Under 80         93        0       1907
    Not obese       462       54       1445
    unknown: of those excluded, the rows for which the condition was missing.
    """
    given: Any = [conditions] if isinstance(conditions, str) else conditions
    pairs = list(given.items()) if isinstance(given, Mapping) else [(None, c) for c in given or ()]
    if not pairs or not all(isinstance(r, str | None) and isinstance(c, str) for r, c in pairs):
        raise FarrError('Give each reason and its condition, as in {"Adults": "age >= 18"}.')
    source = open_source(data, honours=ANY_STEP)
    for reason, condition in pairs:
        node = parse_expression(condition)
        source = _kept_before_derived(source, partial(KeptSource, reason=reason, node=node), node)
    return source


def _kept_before_derived(source: Source, kept: Callable[[Source], Source], node: Node) -> Source:
    """Columns that the condition does not need are derived after it, and so learn from its rows."""
    needed = set(find_columns([node], source.names).values())
    before: list[Wrapper] = []
    after: list[Wrapper] = []
    while isinstance(source, DerivedSource) or (
        isinstance(source, Wrapper) and source.follows_keep
    ):
        if isinstance(source, DerivedSource):
            # It must also stay before a step that replaces one of the columns that it uses.
            replaced = {step.name for step in before if isinstance(step, DerivedSource)}
            if source.name in needed or not replaced.isdisjoint({*source.uses, source.name}):
                needed |= source.uses
                before.append(source)
                source = source.source
                continue
        elif added := needed & {*source.names} - {*source.source.names}:
            raise FarrError(
                f"{listing(added)} is estimated from the rows that are kept, so it cannot "
                "choose them. To leave out extreme propensity scores, use ",
                Option("trim"),
                " or ",
                Option("caliper"),
                ".",
            )
        after.append(source)
        source = source.source
    for wrapper in reversed(before):
        source = wrapper.on(source)
    source = kept(source)
    for wrapper in reversed(after):
        source = wrapper.on(source)
    return source


class Criteria(NamedTuple):
    mask: Any  # an array, or a `PackedMask` for streamed rows
    given: int
    failed: int  # rows for which the condition is false
    unknown: int  # and those for which it is missing
    condition: str  # without any identifier that was typed into it

    @property
    def remaining(self) -> int:
        return self.given - self.failed - self.unknown


class KeptSource(Wrapper):
    keeps_rows = False

    def __init__(self, source: Source, reason: str | None, node: Node) -> None:
        self.source, self.node, self._reason = source, node, reason
        self.steps = (Keep(reason, node.text),)

    def on(self, source: Source) -> "KeptSource":
        return KeptSource(source, self._reason, self.node)

    @property
    def reason(self) -> str:
        return self._reason or self.selection.condition

    @cached_property
    def selection(self) -> Criteria:
        variable, table = bound_step(self.source, self.node, is_condition=True)
        check_option("subset", variable, table, called="A condition")
        pieces = list(
            table.map(partial(_meets_condition, variable, table.is_streamed), variable.columns)
        )
        masks, kept, unknown = zip(*pieces, strict=True)
        mask: Any = masks[0]
        if table.is_streamed:
            from farr.data.streams.views import PackedMask

            mask = PackedMask(masks, kept)
        failed = table.height - sum(kept) - sum(unknown)
        if not sum(kept):
            raise FarrError(
                f"No rows are left: {variable.public_name} is false in {count(failed, 'row')} and "
                f"missing in {sum(unknown)}. Check the condition, and the units of its columns."
            )
        return Criteria(mask, table.height, failed, sum(unknown), variable.public_name)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        mask = self.selection.mask
        columns = load_named(self.source, names)
        if isinstance(mask, np.ndarray):
            return list(in_order(partial(_filtered, pl.Series(mask), mask), list(columns.values())))
        from farr.data.streams.views import kept_rows

        return list(kept_rows(cast(Any, columns), mask).values())

    def lines(self) -> list[str]:
        selection = self.selection
        unknown = f"; {selection.unknown} not known" if selection.unknown else ""
        return [f"Kept: {selection.remaining} of {selection.given} rows ({self.reason}{unknown})"]


def _meets_condition(
    variable: Variable, packed: bool, table: Table
) -> list[tuple[Array, int, int]]:
    """Which rows meet the condition, how many do, and for how many it is missing."""
    value = variable.evaluate(table)
    mask = (value.codes if isinstance(value, Factor) else value) == 1
    counts = int(np.count_nonzero(mask)), int(np.count_nonzero(is_missing(value)))
    return [(np.packbits(mask) if packed else mask, *counts)]


def _filtered(series: pl.Series, mask: Array, column: Loaded) -> Loaded:
    """Polars filters numbers several times as fast as NumPy does."""
    if isinstance(column, np.ndarray):
        return pl.Series(column).filter(series).to_numpy()
    if isinstance(column, Factor):
        return replace(column, codes=pl.Series(column.codes).filter(series).to_numpy())
    return column.filter(series) if isinstance(column, pl.Series) else column[mask]
