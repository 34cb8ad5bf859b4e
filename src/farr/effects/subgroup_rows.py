"""A fit's rows, divided into groups by a column or an expression."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from farr.core.errors import FarrError, Note, count
from farr.core.messages import Option
from farr.data.columns import Array, Column, Factor, Floats
from farr.effects.column_statistics import ColumnStatistics
from farr.formula.binding import load
from farr.formula.frame import Frame, counted
from farr.formula.values import as_decimals, as_factor, vector
from farr.formula.variables import Variable, bind_variable
from farr.models.base.info import Outcome
from farr.models.fit import Fit
from farr.models.frames.clusters import Groups
from farr.models.frames.pieces import beside
from farr.stats.codes import MAX_GROUP_CODES
from farr.stats.sorted_values import distinct

MAX_GROUPS = 250


class SubgroupRows:
    """The rows that count in a fit and have a group. `variable` spells the groups in a formula."""

    def __init__(self, fit: Fit, by: str) -> None:
        self.fit, self.name = fit, by
        binder, table, nodes = load(fit.first_set.data, [], {"by": by})
        node = nodes["by"]
        variable = bind_variable(node, binder)
        example = variable.evaluate(table.no_rows)
        is_bare = isinstance(example, Factor) and node.kind in ("name", "call")
        self.columns = variable.columns
        self.variable = node.text if is_bare else f"factor({node.text})"
        others = {name: name for name in variable.columns if name not in fit.table.names}
        rows = beside(fit.blocks, table, others)
        self.rows = rows.with_recipe(replace(rows.recipe, removed=[*rows.recipe.removed, variable]))
        values = ColumnStatistics(self.rows, partial(_keys, variable)).distinct
        is_declared = isinstance(example, Factor) or self.variable in fit.design.variables
        if len(values) > MAX_GROUP_CODES and not is_declared:
            raise FarrError(
                f"{node.text} has {len(values)} different values, so it looks like a measurement. "
                "Divide it, as in ",
                Option("by", f"cut({node.text}, 3)"),
                f", or write factor({node.text}) if the values are groups.",
            )
        groups = (
            Factor(values, example.levels) if isinstance(example, Factor) else as_factor(values)
        )
        self.levels = groups.present()
        if not 2 <= len(self.levels) <= MAX_GROUPS:
            raise FarrError(
                f"{by} has {count(len(self.levels), 'group')} in the rows used, but subgroups "
                f"needs from 2 to {MAX_GROUPS}. Choose another column, or regroup this one."
            )
        self._groups = replace(variable, levels=self.levels)
        is_share = fit.has_mean and fit.event is None and fit.mean.mean_range[1] == 1
        sizes, self._events = self.rows.total(partial(_sizes, self._groups, is_share))
        self.sizes = sizes.astype(np.int64)
        self.notes = list(binder.notes)
        if lost := fit.rows.used - self.rows.row_counts.used:
            text = (
                f"{by} is missing in {lost} of the model's {fit.rows.used} rows, so its "
                f"subgroups use the other {self.rows.row_counts.used}."
            )
            self.notes.append(Note(text))

    def within(self, chosen: Array) -> Array | None:
        """Whether each row of the data is in a chosen group; None if every row is."""
        if chosen.all() and self.rows.row_counts.used == self.rows.table.height:
            return None
        groups, marks = self._groups, np.zeros(self.rows.table.height, bool)
        for places in self.rows.map(lambda f: counted(f).positions[chosen[_codes(groups, f)]]):
            marks[places] = True
        return marks

    @cached_property
    def constants(self) -> list[dict[str, bool]]:
        """For each group, the variables that do not vary in it, and whether each is zero."""
        variables = list(self.fit.design.variables.values())
        # The pilot sample shows most variables to vary in every group, which spares them a pass.
        seen = zip(variables, _ranges(self._groups, variables, self.rows.pilot), strict=True)
        undecided = [v for v, (low, high) in seen if not (low < -high).any(axis=0).all()]
        constants: list[dict[str, bool]] = [{} for _ in self.levels]
        if undecided:
            ends = self.rows.total(
                partial(_ranges, self._groups, undecided), lambda a, b: list(map(np.minimum, a, b))
            )
            for variable, (low, high) in zip(undecided, ends, strict=True):
                for group in np.flatnonzero((low == -high).all(axis=0)):
                    constants[group][variable.name] = not (variable.levels or low[:, group].any())
        return constants

    def events(self) -> Floats | None:
        """Each group's events, if the outcome is binary, a count or a time to an event."""
        if self.fit.info.outcome not in (Outcome.PROPORTION, Outcome.COUNT, Outcome.TIME_TO_EVENT):
            return None
        if self.fit.pooling:  # the mean over the sets
            sets = self.fit.sets([c for v in self.fit.recipe.outcomes for c in v.columns])
            events = [SubgroupRows(one, self.name)._events for one in sets]
            return np.asarray(np.mean(events, axis=0).round())
        return np.asarray(self._events.round(6))

    @cached_property
    def clusters(self) -> tuple[Array, bool] | None:
        """How many clusters each group has, and whether any cluster has rows in several groups."""
        fit, cluster = self.fit, self.rows.recipe.cluster
        modelled = fit.model.grouping if fit.info.models_correlation else ()
        factors = [Groups(self.rows, [cluster])] if cluster else sorted(modelled, key=len)
        found = [self._count(factor) for factor in factors]
        return (found[0][0], any(is_split for _, is_split in found)) if found else None

    def _count(self, factor: Groups) -> tuple[Array, bool]:
        def of_groups(frame: Frame) -> list[Array]:
            codes, owners = _codes(self._groups, frame), factor.codes(counted(frame))
            return [distinct(owners[codes == group]) for group in range(self._groups.size)]

        parts = zip(*self.rows.map(of_groups), strict=True)
        each = [distinct(np.concatenate(clusters)) for clusters in parts]
        sizes = np.array([len(clusters) for clusters in each])
        return sizes, bool(len(distinct(np.concatenate(each))) < sizes.sum())


def _values(groups: Variable, frame: Frame) -> Column:
    values, kept = groups.evaluate(frame.columns), counted(frame).kept
    return values if kept is None else values[kept]


def _keys(groups: Variable, frame: Frame) -> Array:
    values = _values(groups, frame)
    if isinstance(values, Factor):
        return values.codes
    return vector(as_decimals(values)) if values.dtype.kind == "f" else values


def _codes(groups: Variable, frame: Frame) -> Array:
    """The group of each row that counts."""
    return groups.coded(_values(groups, frame))


def _sizes(groups: Variable, is_share: bool, frame: Frame) -> Floats:
    codes, frame = _codes(groups, frame).astype(np.intp), counted(frame)
    events = frame.outcomes[0] * (frame.weights if is_share and frame.weights is not None else 1.0)
    return np.array(
        [np.bincount(codes, weights, groups.size) for weights in (None, events)], np.float64
    )


def _ranges(groups: Variable, variables: Sequence[Variable], frame: Frame) -> list[Floats]:
    """For each variable: its least value and minus its greatest, by its columns, by group."""
    codes, frame, ranges = _codes(groups, frame).astype(np.intp), counted(frame), []
    for variable in variables:
        columns = np.atleast_2d(frame.values[variable.name].T).astype(np.float64, copy=False)
        ranges.append(np.full((2, len(columns), groups.size), np.inf))
        for low, high, values in zip(*ranges[-1], columns, strict=True):
            np.minimum.at(low, codes, values)
            np.minimum.at(high, codes, -values)
    return ranges
