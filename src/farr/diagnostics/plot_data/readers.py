"""A fit's rows as a plot reads them: numbers, or places among groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from farr.data.columns import Array, Factor
from farr.effects.column_statistics import Reader
from farr.effects.covariate_patterns import as_text
from farr.engine.rows import Rows
from farr.formula.frame import Frame, counted
from farr.models.fit import Fit
from farr.models.frames.pieces import detached


def reader(fit: Fit, column: str, groups: Sequence[Any] | None = None) -> Reader:
    """Gives a column's numbers or, with `groups`, each row's place among those."""
    places = {as_text(group): place for place, group in enumerate(groups or ())}

    def read(frame: Frame) -> Array:
        values = frame.data(column)
        if isinstance(values, Factor):
            return values.lookup([places.get(name, 0) for name in values.levels], 0, np.intp)
        if not groups:
            return values
        order = np.argsort(groups)
        return np.asarray(order[np.searchsorted(np.sort(groups)[:-1], values)])

    return read


def no_groups(frame: Frame) -> Array:
    return np.zeros(len(frame), np.intp)


def typical_rows(fit: Fit) -> Frame:
    return typical_of(fit.blocks, fit.systematic_sample)


def typical_of(rows: Rows, sample: Frame) -> Frame:
    """Rows from all over the data, to place bins by. A narrow subset can miss the `sample`."""
    if len(sample := counted(sample)) >= min(rows.row_counts.used, 200):
        return sample
    return max(rows.map(lambda frame: detached(rows.recipe, counted(frame))), key=len)
