"""Measurements as tests take them: in independent groups, or in pairs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.core.messages import Function, Option
from farr.data.columns import Array, Factor, Floats
from farr.data.identifiers import has_id_name
from farr.data.study_design import DesignKind
from farr.engine.products import sums_by_code
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, RowCounts
from farr.formula.parser import parse_formula
from farr.formula.syntax import quoted
from farr.hypothesis.inputs.arguments import (
    any_two,
    as_column,
    looks_like_groups,
    not_two_groups,
    reference_last,
    series_name,
)
from farr.hypothesis.inputs.complete_cases import Selection, select_arrays, sides
from farr.hypothesis.inputs.long_pairs import is_long, long_pairs
from farr.hypothesis.inputs.subjects import select_subjects
from farr.hypothesis.result import Tested, TestKind, Topic
from farr.models.frames.dropped_rows import none_left, rows_line, why_fewer
from farr.stats.frequencies import Frequencies, frequencies, merged
from farr.stats.moments import Moments


def moments(
    values: Array, codes: Array | None = None, groups: int = 1, origin: float = 0.0
) -> Moments:
    deviations = np.subtract(values, origin, dtype=np.float64)

    def whole(values: Array | None) -> Floats:
        return np.array([len(deviations) if values is None else values.sum()], np.float64)

    total = whole if codes is None else sums_by_code(codes, groups)
    n, mean = total(None), np.zeros(groups)
    # The second round takes out the first's rounding error, which would pass for spread.
    for _ in range(2):
        shift = total(deviations) / np.maximum(n, 1)
        deviations -= shift if codes is None else shift.take(codes, mode="clip")
        mean += shift
    return Moments(n, mean, total(np.square(deviations, out=deviations)), origin)


@dataclass(frozen=True, eq=False)
class Samples:
    """Independent groups: one selection of a measurement by a factor, or one for each group."""

    selections: Sequence[Selection]
    labels: Sequence[str]  # of every group, with rows or without
    input_notes: Sequence[Note] = ()

    @property
    def outcome(self) -> str:
        return self.selections[0].names[0] if len(self.selections) == 1 else "the values"

    @property
    def subject(self) -> str:
        one = len(self.selections) == 1
        return " by ".join(self.selections[0].names) if one else listing(self.labels)

    @property
    def row_counts(self) -> RowCounts:
        return reduce(RowCounts.merge, (selection.rows.row_counts for selection in self.selections))

    def topic(self, kind: TestKind, kept: Array) -> Topic:
        first, groups = self.selections[0], [self.labels[i] for i in kept.tolist()]
        outcome, *exposures = first.names if len(self.selections) == 1 else [""]
        data = Tested(self.selections)
        return Topic(kind, first.vocabulary, outcome, exposures=exposures, groups=groups, data=data)

    def facts(self) -> list[str]:
        one = len(self.selections) == 1
        return self.selections[0].facts() if one else [rows_line(self.row_counts, "Values")]

    def moments(self) -> Moments:
        """Of every group in `labels`, in one pass."""
        probed = self.selections[0].rows.pilot.values[self.selections[0].names[0]]
        origin = float(probed[0]) if len(probed) else 0.0

        def of(selection: Selection) -> Moments:
            outcome, *group = selection.names
            size = len(self.labels) if group else 1

            def summarise(frame: Frame) -> Moments:
                codes = frame.values[group[0]] if group else None
                return moments(frame.values[outcome], codes, size, origin)

            return selection.rows.total(summarise, Moments.merge)

        first, *others = map(of, self.selections)
        if not others:
            return first
        n, centred, squares = np.hstack([found[:3] for found in (first, *others)])
        return Moments(n, centred, squares, origin)

    def frequencies(self) -> Frequencies | None:
        """For groups on disk, the counts of their values, unless those are too many."""
        rows, (outcome, *group) = self.selections[0].rows, self.selections[0].names
        if not (group and rows.table.is_streamed):
            return None
        size = len(self.labels)
        found = rows.total(
            lambda frame: frequencies(frame.values[outcome], frame.values[group[0]], size), merged
        )
        self.selections[0].require_rows()
        return found

    def stacked(self) -> tuple[Array, Array]:
        """All the values, as stored, and the position in `labels` of each one's group."""
        parts = [selection.columns() for selection in self.selections]
        if len(parts[0]) == 2:
            return parts[0][0], parts[0][1]
        sizes = [len(values) for (values,) in parts]
        return np.concatenate([values for (values,) in parts]), np.repeat(range(len(parts)), sizes)

    def present(self, sizes: Array, least: int, most: int | None, other_test: str = "") -> Array:
        """The positions of the groups that have rows, of which there must be `least` to `most`."""
        (found,) = sizes.nonzero()
        least = 2 if self.selections[0].names[1:] else least  # a formula that names groups
        names = [self.labels[i] for i in found.tolist()]
        empty = [label for label, size in zip(self.labels, sizes.tolist(), strict=True) if not size]
        if len(found) < least or (empty and len(self.selections) > 1):
            if not len(found):
                raise none_left("test", self.row_counts, self.selections[0].early_notes)
            cause = _are_empty(empty) if empty else f"there is only {listing(names)}"
            raise FarrError(
                f"This test needs values in {'a group' if least == 1 else 'two groups'}, but in "
                f"{self.subject}, {cause}. {why_fewer(self.row_counts)}".strip()
            )
        if most is not None and len(found) > most:
            raise FarrError(
                f"This test compares two groups, but {self.subject} has {len(found)}: "
                f"{listing(names)}. To compare them all, use ",
                Function(other_test),
                ". Or choose two with ",
                Option("subset"),
                ".",
                *(any_two(group, names, self.row_counts) for group in self.selections[0].names[1:]),
            )
        return found

    def ordered(self, kept: Array, reference: object) -> Array:
        """The groups that are `present`, with any `reference` last."""
        if reference is None:
            return kept
        labels = [self.labels[i] for i in kept.tolist()]
        return kept[reference_last(labels, reference, numbered=len(self.selections) > 1)]

    def notes(self, sizes: Array) -> list[Note]:
        notes = [note for selection in self.selections for note in selection.notes()]
        if empty := [
            label for label, size in zip(self.labels, sizes.tolist(), strict=True) if not size
        ]:
            notes.append(Note(f"No rows are left for {listing(empty)}.", warns=False))
        return [*self.input_notes, *notes]


def _are_empty(groups: Sequence[object]) -> str:
    return f"{listing(groups)} {'are' if groups[1:] else 'is'} empty"


def independent(
    x: Any,
    y: Any,
    *more: Any,
    subset: PerRow = None,
    several: bool = False,
    honours: Collection[DesignKind] = (),
) -> Samples:
    """From ("outcome ~ group", data), ("outcome ~ 1", data), (values, groups), an array for each
    group, or a dict or list of them. `several` is for tests that take any number of groups.
    """
    if isinstance(x, str):
        left, right = sides(x)
        nodes = [*left, *right]
        if len(nodes) == 2 and not (left and right) and not several:
            raise FarrError(
                "For two measurements of each row, add ",
                Option("paired", True),
                '. For two groups, write "outcome ~ group".',
            )
        if len(left) > 1 or len(right) > 1 or not nodes or more:
            raise FarrError(
                'Write "outcome ~ group", or "outcome ~ 1" for one sample, then the data.'
            )
        kinds = [False, True][: len(nodes)]
        selection = select_subjects(nodes, kinds, y, subset=subset, honours=honours)
        return Samples([selection], selection.variables[-1].levels or selection.names)
    if subset is not None:
        raise FarrError("subset goes with a formula and its data. Filter arrays before the call.")
    if isinstance(x, Mapping) and not x:
        raise FarrError("The dict is empty. Give it the values of each group.")
    input_notes = []
    values, groups = (None, None) if more or y is None else (as_column(x), as_column(y))
    if values is not None and groups is not None and len(values) == len(groups) > 0:
        if not isinstance(groups, Factor):
            if not isinstance(values, Factor) and looks_like_groups(groups, values):
                input_notes.append(
                    _group_codes_note(series_name(x, "x"), series_name(y, "y"), several)
                )
        # Two logical arrays are two samples to R's tests of two groups.
        elif several or not isinstance(values, Factor) or groups.kind != "logical":
            selection = select_arrays({"x": x, "y": y}, [False, True])
            return Samples([selection], selection.variables[1].levels or ())
    arrays = [x, *([] if y is None else [y]), *more]
    if len(arrays) == 1 and isinstance(x, list | tuple) and len(x) and np.ndim(x[0]):
        arrays = list(x)
    keys = ["x", "y"] if len(arrays) <= 2 else [f"group {i + 1}" for i in range(len(arrays))]
    given = x if isinstance(x, Mapping) and y is None else dict(zip(keys, arrays, strict=False))
    if empty := [
        key for key, values in given.items() if hasattr(values, "__len__") and not len(values)
    ]:
        raise FarrError(f"{_are_empty(empty)}. Each group needs values.")
    selections = [select_arrays({str(key): values}, [False]) for key, values in given.items()]
    names = [selection.variables[0].columns[0] for selection in selections]
    distinct = len(set(names)) == len(names) and given is not x
    return Samples(selections, names if distinct else [str(key) for key in given], input_notes)


def _group_codes_note(values: str, codes: str, several: bool) -> Note:
    problem = f"{codes} looks like codes for groups, not a second sample."
    as_groups = f'For groups, give "{values} ~ {codes}" and the data.'
    as_samples = f"a list of samples, [{values}, {codes}]"
    if several:
        raise FarrError(f"{problem} {as_groups} For two samples, give {as_samples}.")
    return Note(f"{problem} It was read as a sample. {as_groups} To confirm, give {as_samples}.")


def is_pair(x: Any) -> bool:
    """Whether this is a paired test's formula: R's "Pair(a, b) ~ 1", or "y ~ x | subject"."""
    left = parse_formula(x).left if isinstance(x, str) else None
    return left is not None and (left.is_call("Pair") or is_long(x))


def paired(x: Any, y: Any, subset: PerRow = None, any_second: bool = False) -> Selection:
    """Two measurements of each row, from ("~ a + b", data), ("a ~ b", data) or two arrays."""
    kinds = [False, None if any_second else False]
    if not isinstance(x, str):
        if y is None:
            raise FarrError("This needs two measurements of each row, but only one was given.")
        return select_arrays({"x": x, "y": y}, kinds, subset=subset)
    left, right = sides(x)
    if len(left + right) != 2:
        raise FarrError('Name the two columns, as in "~ after + before".')
    return select_subjects(left + right, kinds, y, subset=subset)


def matched(x: Any, y: Any, subset: PerRow = None, reference: object = None) -> Selection:
    """The two columns of a paired test. "outcome ~ group" does not say which rows are pairs."""
    if is_long(x):
        return long_pairs(x, y, subset, reference)
    if reference is not None:
        raise not_two_groups()
    selection = paired(x, y, subset, any_second=True)
    is_coded = isinstance(x, str) and all(sides(x)) and _is_binary(selection)
    if is_coded or selection.variables[1].levels is not None:
        value, group = selection.names
        subject = next(filter(has_id_name, selection.vocabulary.columns or ()), "id")
        raise FarrError(
            f"{group} looks like a group, and the order of rows cannot be trusted to make pairs. "
            f'Say whose each row is, as in "{value} ~ {group} | {quoted(subject)}". With each '
            'pair in one row, write "~ after + before".'
        )
    return selection


def _is_binary(selection: Selection) -> bool:
    rows, name = selection.rows, selection.names[1]
    if len(np.unique(rows.pilot.values[name])) > 2:
        return False
    seen = rows.total(lambda frame: np.unique(frame.values[name])[:3], np.union1d)
    selection.require_rows()
    return len(seen) <= 2
