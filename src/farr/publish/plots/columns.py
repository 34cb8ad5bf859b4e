"""A column of the data as an axis of a plot, or as what divides its rows."""

from typing import Any, NamedTuple

import numpy as np

from farr.data.columns import Array
from farr.diagnostics.plot_data.readers import no_groups, reader
from farr.effects.column_statistics import Reader
from farr.effects.covariate_patterns import Patterns, as_text
from farr.effects.predictors import Predictor, plain_name
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame
from farr.publish.text.wording import Wording, interval_in_words


class PlottedColumn(NamedTuple):
    """A column of the data that is an axis, or that divides the rows."""

    column: str
    groups: list[Any]  # none for a measurement
    names: list[str]
    name: str
    heading: str
    read: Reader

    @classmethod
    def of(cls, wording: Wording, patterns: Patterns, column: str) -> "PlottedColumn":
        groups, words = patterns.levels(column) or [], wording.words
        names = [words.level(column, as_text(group)) for group in groups]
        read = reader(wording.fit, column, groups)
        return cls(column, groups, names, words.name(column), words.heading(column), read)

    def places(self, group: int, groups: int) -> Array:
        """Side by side at each of its groups."""
        return np.arange(len(self.groups)) + 0.8 * ((group + 0.5) / groups - 0.5)

    @classmethod
    def as_written(cls, wording: Wording, predictor: Predictor) -> "PlottedColumn":
        """The values of log(x) or cut(x, 4), say. A spline is drawn along its column."""
        variable, *others = predictor.variables
        is_basis = bool(others) or (not variable.levels and variable.width > 1)
        if is_basis or isinstance(variable.expression, Lookup):
            patterns = Patterns(wording.fit)
            return cls.of(wording, patterns, patterns.column(variable.name))
        groups = predictor.groups if predictor.column is None else []
        names = [interval_in_words(wording.value(predictor, as_text(group))) for group in groups]
        name = wording.name(predictor) if groups else wording.variable_name(variable)
        unit = wording.unit(predictor) if groups else wording.words.unit(plain_name(variable))

        def read(frame: Frame) -> Array:
            values = frame.values[variable.name].ravel()
            return np.searchsorted(groups, values) if groups and not variable.levels else values

        return cls(predictor.name, groups, names, name, f"{name} ({unit})" if unit else name, read)


UNDIVIDED = PlottedColumn("", [None], [], "", "", no_groups)
