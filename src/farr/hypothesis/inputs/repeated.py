"""Several measurements of each subject: a column for each, or a row for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, announce, count, listing
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.formula.binding import PerRow
from farr.formula.parser import parse_expression
from farr.hypothesis.inputs.complete_cases import (
    Selection,
    select,
    select_arrays,
    sides,
    split_strata,
)
from farr.hypothesis.inputs.subjects import select_subjects
from farr.hypothesis.result import Topic

_LAYOUTS = (
    'With a row for each subject, name the columns: "~ a + b". With a row for each measurement, '
    'write "value ~ occasion | subject".'
)


@dataclass(frozen=True, eq=False)
class Repeated:
    values: Floats  # a row for each occasion or rater, and a column for each complete subject
    labels: Sequence[str]  # of those rows
    selection: Selection
    is_long: bool = False
    incomplete: int = 0  # subjects that were left out of long data

    def facts(self) -> list[str]:
        if not self.is_long:
            return self.selection.facts("Subjects")
        n = self.values.shape[1]
        return [*self.selection.facts(), f"Subjects: {n} used of {n + self.incomplete}"]

    def notes(self) -> list[Note]:
        notes, subjects = self.selection.notes(), self.values.shape[1] + self.incomplete
        if self.incomplete:
            text = f"Left out for lack of a value at some {self.selection.names[1]}: "
            notes.append(Note(f"{text}{self.incomplete} of {subjects} subjects."))
        return notes

    def about(self, facts: Sequence[str] = (), notes: Sequence[Note] = ()) -> dict[str, Any]:
        """What a `Test` says of its input, with these facts and notes too. Raises the warnings."""
        selection, subject = self.selection, listing(self.labels)
        topic = Topic(vocabulary=selection.vocabulary, groups=self.labels)
        if self.is_long:
            outcome, occasion, _ = selection.names
            topic = topic._replace(outcome=outcome, exposures=[occasion])
            subject = "{} by {}, within {}".format(*selection.names)
        return {
            "subject": subject,
            "topic": topic,
            "rows": selection.rows.row_counts,
            "facts": [*self.facts(), *facts],
            "notes": announce([*self.notes(), *notes]),
        }


def side_by_side(given: Sequence[Any], categorical: bool, **options: PerRow) -> Selection:
    """Two or more columns, from ("~ a + b + c", data) or an array for each."""
    x, y, *more = given
    if isinstance(x, str):
        nodes = [node for side in sides(x) for node in side]
        if len(nodes) > 1 and not more:
            kinds = [categorical] * len(nodes)
            advice = "the precision is overstated: keep one row of each"
            return select_subjects(nodes, kinds, y, advice=advice, most_compared=np.inf, **options)
    elif y is not None:
        keys = [f"x{i + 1}" for i in range(len(given))] if more else ["x", "y"]
        arrays = dict(zip(keys, given, strict=True))
        return select_arrays(arrays, [categorical] * len(given), **options)
    raise FarrError('Name two or more columns, as in "~ a + b", then the data; or give arrays.')


def repeated(given: Sequence[Any], id: str | None, subset: PerRow) -> Repeated:
    """From columns `side_by_side`, or from ("value ~ occasion | subject", data)."""
    x, data, *more = given
    formula, subject = split_strata(x) if isinstance(x, str) else (None, None)
    if subject and id is not None:
        raise FarrError("The formula names the subjects after |. Leave out ", Option("id"), ".")
    left, right = sides(formula) if formula else ([], [])
    if (subject := subject or id) is not None:
        if len(left) != 1 or len(right) != 1 or more or not isinstance(subject, str):
            raise FarrError(_LAYOUTS)
        nodes = [*left, *right, parse_expression(subject)]
        found = _from_long(select(nodes, [False, True, None], data, subset=subset))
    elif len(left) == 1:  # the right side could be a second measurement, or the occasion's number
        raise FarrError(_LAYOUTS)
    else:
        selection = side_by_side(given, False, subset=subset)
        found = Repeated(np.array(selection.columns(), np.float64), selection.names, selection)
    if (n := found.values.shape[1]) < 2:
        raise FarrError(
            f"This needs at least 2 subjects with every measurement, and there "
            f"{'is only 1' if n else 'are none'}. Check the columns and any subset."
        )
    return found


def _from_long(selection: Selection) -> Repeated:
    values, occasions, subjects = selection.columns()
    _, occasion, subject = selection.names
    is_used = np.bincount(occasions) > 0
    labels = [selection.variables[1].suffixes[i] for i in np.flatnonzero(is_used)]
    if len(labels) < 2:
        raise FarrError(f"{occasion} is only ever {labels[0]}, so there is nothing to compare.")
    k = len(labels)
    cells = np.unique(subjects, return_inverse=True)[1] * k + (is_used.cumsum() - 1)[occasions]
    order = cells.argsort()
    cells = cells[order]
    if repeats := np.count_nonzero(cells[1:] == cells[:-1]):
        raise FarrError(
            f"Each {subject} must have one value for each {occasion}, but there "
            f"{'is' if repeats == 1 else 'are'} {count(int(repeats), 'repeat')}. Keep one row of "
            f"each, or check that {subject} does not start again at each site."
        )
    is_complete = np.bincount(cells // k) == k
    table = values[order[is_complete[cells // k]]].reshape(-1, k).T.astype(np.float64, order="C")
    return Repeated(table, labels, selection, True, int(np.count_nonzero(~is_complete)))
