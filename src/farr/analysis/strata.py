"""A fit's rows, divided into groups by a column or an expression."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from farr.data.columns import MISSING, Array, Factor, Floats
from farr.errors import FarrError, Note, count
from farr.formula.binding import load
from farr.formula.frame import Frame
from farr.formula.values import as_factor, recode, vector
from farr.formula.variables import bind_variable
from farr.models.fit import Fit
from farr.models.refitting import FittedData
from farr.models.robust import cluster_codes

MAX_CODES = 12  # numbers with more values than this are a measurement, unless factor() says not
MAX_GROUPS = 250


class Strata:
    """The rows that count in a fit and have a group. `variable` spells the groups in a formula."""

    def __init__(self, fit: Fit, by: str) -> None:
        self.fit, sample = fit, fit.sample
        binder, table, nodes = load(FittedData(sample.rows.table, sample.source), [], {"by": by})
        node = nodes["by"]
        self.name = by
        values = bind_variable(node, binder).evaluate(table)[sample.positions]
        is_bare = isinstance(values, Factor) and node.kind in ("name", "call")
        self.variable = node.text if is_bare else f"factor({node.text})"
        counted = np.ones(len(values), bool)
        if fit.rows.weightless:
            counted = sample.rows.collect(lambda frame: np.asarray(frame.weights) > 0)
        if not isinstance(values, Factor) and self.variable not in fit.design.variables:
            _refuse_measurement(node.text, vector(values)[counted])
        groups = as_factor(values)
        self._kept = counted & (groups.codes != MISSING)
        self.levels = groups[self._kept].present()
        if not 2 <= len(self.levels) <= MAX_GROUPS:
            raise FarrError(
                f"{by} has {count(len(self.levels), 'group')} in the rows used, but subgroups "
                f"needs from 2 to {MAX_GROUPS}. Choose another column, or regroup this one."
            )
        self.codes = recode(groups[self._kept], self.levels, by).codes.astype(np.intp)
        self.positions = sample.positions[self._kept]
        self.sizes = np.bincount(self.codes)
        self.notes = list(binder.notes)
        if lost := fit.rows.used - len(self.codes):
            text = (
                f"{by} is missing in {lost} of the model's {fit.rows.used} rows, so its "
                f"subgroups use the other {len(self.codes)}."
            )
            self.notes.append(Note(text))

    def _collect(self, per_row: Callable[[Frame], Array]) -> Array:
        return np.asarray(self.fit.sample.rows.collect(per_row)[self._kept])

    @cached_property
    def constants(self) -> list[dict[str, bool]]:
        """For each group, the variables that do not vary in it, and whether each is zero."""
        example = np.zeros(len(self.levels), np.intp)
        example[self.codes] = np.arange(len(self.codes))
        found: list[dict[str, bool]] = [{} for _ in self.levels]
        for name, variable in self.fit.design.variables.items():
            values = self._values(name)
            differs = (values != values[example][self.codes]).any(axis=1)
            for group in np.flatnonzero(np.bincount(self.codes, differs) == 0):
                found[group][name] = not (variable.levels or values[example[group]].any())
        return found

    def _values(self, name: str) -> Array:
        return self._collect(lambda frame: frame.values[name]).reshape(len(self.codes), -1)

    def events(self) -> Floats | None:
        """Each group's events, if the outcome is binary, a count or a time to an event."""
        kind = self.fit.model.kind.lower()
        if not any(name in kind for name in ("binomial", "poisson", "cox")):
            return None
        is_share = self.fit.event is None and self.fit.mean.mean_range[1] == 1

        def events(frame: Frame) -> Array:
            trials = frame.weights if is_share and frame.weights is not None else 1.0
            return np.asarray(frame.outcomes[0] * trials)

        return np.asarray(np.bincount(self.codes, self._collect(events)), np.float64).round(6)

    @cached_property
    def clusters(self) -> tuple[Array, bool] | None:
        """How many clusters each group has, and whether any cluster has rows in several groups."""
        if self.fit.sample.rows.recipe.cluster is None:
            return None
        codes = cluster_codes(self.fit.sample.rows)[0][self._kept]
        owners, groups = np.divmod(np.unique(codes * MAX_GROUPS + self.codes), MAX_GROUPS)
        return np.bincount(groups), bool((owners[1:] == owners[:-1]).any())


def _refuse_measurement(name: str, values: Floats) -> None:
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > MAX_CODES:
        raise FarrError(
            f"{name} has {len(distinct)} different values, so it looks like a measurement. Divide "
            f'it, as in by="cut({name}, 3)", or write factor({name}) if the values are groups.'
        )
