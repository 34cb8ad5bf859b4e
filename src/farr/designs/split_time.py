"""A row for each period of each person's follow-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, count, listing
from farr.core.messages import Function, Option
from farr.data.columns import Array, Factor, Floats
from farr.data.identifiers import names_a_person
from farr.data.origin import Keep, origin_of
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Step,
    Wrapper,
    find_column,
    require_column,
)
from farr.data.table import Loaded, Streamed, as_series, nan_as_null, to_column
from farr.designs.keep import keep
from farr.display.numbers import label
from farr.formula.parser import parse_formula
from farr.formula.specials import require_outcome, surv_parts
from farr.formula.syntax import quoted
from farr.formula.values import vector
from farr.models.frames.status import STATUS_CODINGS
from farr.models.frames.timeline import TIED, read_times

START = "start"


@dataclass(frozen=True)
class SplitTime(Step):
    function = "split_time"
    formula: str
    at: tuple[float, ...] | None
    landmark: float | None
    censored: str | float | None
    names_to: str


def split_time(
    formula: str,
    data: Data,
    *,
    at: Sequence[float] | float | None = None,
    landmark: float | None = None,
    censored: str | float | None = None,
    names_to: str = "period",
) -> Any:
    """Split each row's follow-up `at` these times. Agrees with R's `survival::survSplit`.

    The formula is "Surv(time, status)" or "Surv(start, stop, status)", with names of columns. The
    data gains `start` unless it has start times, `period` (or `names_to`), counted from 1, and `id`
    unless a column identifies people. All rows but a person's last take the `censored` status,
    which need be named only if it is not 0/1, 1/2 or true/false. With a `landmark`, only those who
    are followed past it are kept, and their follow-up starts there.

    >>> split = farr.split_time("Surv(t, died)", {"t": [7], "died": [1]}, at=[5])
    >>> farr.read(split)
    shape: (2, 5)
    ┌─────┬──────┬─────┬───────┬────────┐
    │ t   ┆ died ┆ id  ┆ start ┆ period │
    │ --- ┆ ---  ┆ --- ┆ ---   ┆ ---    │
    │ f64 ┆ i64  ┆ i64 ┆ f64   ┆ i64    │
    ╞═════╪══════╪═════╪═══════╪════════╡
    │ 5.0 ┆ 0    ┆ 1   ┆ 0.0   ┆ 1      │
    │ 7.0 ┆ 1    ┆ 1   ┆ 5.0   ┆ 2      │
    └─────┴──────┴─────┴───────┴────────┘

    :title: A row for each period of follow-up
    :purpose: For rates, or hazard ratios, that change with time.
    :sides: Surv ~
    :param at: The times at which to split, such as 1, 5.
    :param landmark: Or else start at this time, with those who are still followed.
    :param censored: The status that means no event, unless it is 0/1, 1/2 or true/false.
    :param names_to: The new column of periods.
    """
    source = open_source(data)
    if at is None and landmark is None:
        raise FarrError(
            "Give the times to split ", Option("at"), ", or a ", Option("landmark"), "."
        )
    cuts = None if at is None else tuple(np.unique(read_times(at)).tolist())
    if landmark is not None:
        if np.ndim(landmark):
            raise FarrError(Option("landmark"), " is one time.")
        landmark = float(read_times(landmark)[0])
        stop = quoted(_columns(formula, source)[-2])
        time = np.format_float_positional(landmark, trim="-")
        followed = Keep(f"Followed past {time}", f"{stop} > {time}")
        if followed not in origin_of(source).steps:  # it is there when the steps are repeated
            source = keep(source, followed.call().value)
    return SplitSource(source, SplitTime(formula, cuts, landmark, censored, str(names_to)))


def _columns(formula: str, source: Source) -> list[str]:
    """Those of any start, the stop and the status."""
    parsed = parse_formula(f"{formula} ~ 1" if "~" not in str(formula) else formula)
    if parsed.left is None:
        raise FarrError('Name the time and the status, as in "Surv(time, status)".')
    require_outcome(parsed, timed=True)
    columns = []
    for part in surv_parts(parsed):
        if part.kind != "name":
            raise FarrError(
                f"The times and the status are rewritten, so {part.text} must be a column. "
                "Make it one with ",
                Function("derive"),
                ".",
            )
        columns.append(require_column("Surv()", part.value, source.names))
    return columns


class Pieces(NamedTuple):
    """For each new row."""

    row: Array  # that it comes from
    period: Array  # from 0
    start: Floats
    stop: Floats
    is_last: Array


class SplitSource(Wrapper):
    """The columns that are asked for are held in memory."""

    keeps_rows = can_stream = False

    def __init__(self, source: Source, step: SplitTime) -> None:
        self.source, self.step, self.steps = source, step, (step,)
        *self.entry, self.stop, self.status = _columns(step.formula, source)
        self.start = self.entry[0] if self.entry else START
        # With start times, a row need not be a person, so rows are not numbered.
        has_id = self.entry or any(map(names_a_person, source.names))
        self.added = [*([] if has_id else ["id"]), *([] if self.entry else [START]), step.names_to]
        for place, name in enumerate(self.added):
            if found := find_column(name, [*source.names, *self.added[:place]]):
                raise FarrError(
                    f"There would be two columns called {found}. ",
                    *(
                        ["Name the periods otherwise, with ", Option("names_to", "interval"), "."]
                        if name == step.names_to
                        else [
                            f"Rename it or, if it is the time of entry, write Surv({found}, ...)."
                        ]
                    ),
                )

    def on(self, source: Source) -> "SplitSource":
        return SplitSource(source, self.step)

    @cached_property
    def names(self) -> list[str]:
        return [*self.source.names, *self.added]

    def _whole(self, names: Sequence[str]) -> list[Any]:
        columns = self.source.load(names) if names else []
        return [c.whole() if isinstance(c, Streamed) else c for c in columns]

    def _times(self, name: str) -> Floats:
        column = self._whole([name])[0]
        if not (dtype := as_series(name, column).dtype).is_numeric():
            raise FarrError(
                f"{name} holds {dtype.base_type()}, not numbers. Make a column of times with ",
                Function("derive"),
                ".",
            )
        return np.asarray(vector(to_column(name, as_series(name, column))), np.float64)

    @cached_property
    def pieces(self) -> Pieces:
        """A row that has a missing time, or no follow-up, is left whole."""
        cuts, stop = np.array(self.step.at or [], np.float64), self._times(self.stop)
        start = self._times(self.start) if self.entry else np.zeros(len(stop))
        if self.step.landmark is not None:
            start = np.maximum(start, self.step.landmark)
        # A time within rounding of a cut is at it, as it is for the models.
        first = (cuts * (1 - TIED)).searchsorted(np.nan_to_num(start), "right")
        last = np.where(stop > start, (cuts * (1 + TIED)).searchsorted(stop), 0).clip(first)
        sizes = last - first + 1
        row = np.repeat(np.arange(len(stop)), sizes)
        period = np.arange(len(row)) - (sizes.cumsum() - sizes - first)[row]
        edges, is_last = np.concatenate([[np.nan], cuts, [np.nan]]), period == last[row]
        starts = np.where(period == first[row], start[row], edges[period])
        return Pieces(row, period, starts, np.where(is_last, stop[row], edges[period + 1]), is_last)

    @cached_property
    def _status(self) -> Any:
        """A missing status stays missing in all of a person's rows, so that none is used."""
        pieces, column = self.pieces, self._whole([self.status])[0]
        series = nan_as_null(as_series(self.status, column))
        found = {_spelt(value): value for value in series.drop_nulls().unique().sort()}
        if self.step.censored is not None:
            censored = _spelt(self.step.censored)
        else:
            censored = next((pair[0] for pair in STATUS_CODINGS if found.keys() <= set(pair)), "")
        kept = pieces.is_last | series.is_null().to_numpy()[pieces.row]
        if censored in found:
            return column[np.where(kept, pieces.row, (series == found[censored]).arg_max() or 0)]
        if censored and series.dtype.is_numeric() and censored.isdigit():  # nobody is censored
            return series.gather(pieces.row).scatter(np.flatnonzero(~kept), int(censored))
        if censored == "false" and not isinstance(column, Factor):
            return series.gather(pieces.row).scatter(np.flatnonzero(~kept), False)
        raise FarrError(
            f"{self.status} has {listing(found, limit=6)}. Say which of them means censored, with ",
            Option("censored", choices=list(found.values())),
            ".",
        )

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        pieces = self.pieces
        made: dict[str, Any] = {self.start: pieces.start, self.stop: pieces.stop}
        made[self.step.names_to] = pieces.period + 1
        if "id" in self.added:
            made["id"] = pieces.row + 1
        if self.status in names:
            made[self.status] = self._status
        others = [name for name in names if name not in made]
        made |= {n: c[pieces.row] for n, c in zip(others, self._whole(others), strict=True)}
        return [made[name] for name in names]

    def check_times(self, columns: set[str]) -> None:
        if self.step.at and self.stop in columns and self.start not in columns:
            written = ", ".join(map(quoted, (self.start, self.stop, self.status)))
            raise FarrError(
                "Follow-up was split, so without its start each row would count as another "
                f"person followed from time 0. Write Surv({written})."
            )

    def lines(self) -> list[str]:
        step, pieces = self.step, self.pieces
        parts = [f"from {label(step.landmark)}"] if step.landmark is not None else []
        parts += [f"split at {listing(map(label, step.at))}"] if step.at else []
        given = f"{int(pieces.is_last.sum())} {'rows' if self.entry else 'people'}"
        return [f"Follow-up {', '.join(parts)}: {given} in {count(len(pieces.row), 'row')}"]


def _spelt(value: object) -> str:
    return label(value) if isinstance(value, float) else str(value).strip().casefold()
