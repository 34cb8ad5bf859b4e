"""Everything that a model takes from a row, and the one place where rows are dropped."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import MISSING, Array, Column, Factor, is_missing
from farr.data.table import Batch, OnDemand
from farr.display.numbers import label
from farr.formula.code_check import CodeCheck
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame, RowCounts
from farr.formula.variables import Variable


@dataclass(frozen=True, eq=False)
class Recipe:
    predictors: Sequence[Variable]
    outcomes: Sequence[Variable] = ()
    offsets: Sequence[Variable] = ()
    offset_option: Variable | None = None  # the one among `offsets` that was given apart
    weights: Variable | None = None
    subset: Variable | None = None
    cluster: Variable | None = None
    strata: Sequence[Variable] = ()
    effects: Sequence[Variable] = ()  # those that random effects multiply, and visits
    groups: Sequence[Variable] = ()  # those that make a random term's groups
    design: Sequence[Variable] = ()  # the columns that a study design needs
    has_design_weights: bool = False  # so that whole ones are not counts
    # Only their missing values matter: R drops those rows even when `-` removed the variable.
    removed: Sequence[Variable] = ()
    # A model's check and recoding of the outcome, which may set the frame's outcomes and weights.
    read_outcome: Callable[[Frame], None] | None = None
    code_check: CodeCheck | None = None  # if it is left to the first pass over all rows

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The variables whose values are used."""
        options = [
            v for v in (self.weights, self.cluster, *self.strata, *self.groups, *self.effects) if v
        ]
        options = [*self.design, *options]
        return {v.name: v for v in (*self.outcomes, *self.offsets, *options, *self.predictors)}

    @cached_property
    def columns(self) -> set[str]:
        """The data's columns that it reads."""
        variables = (*self.variables.values(), *self.removed, *filter(None, [self.subset]))
        return {name for variable in variables for name in variable.columns}

    @property
    def offset_terms(self) -> list[Variable]:
        """The offsets that are written in the formula."""
        return [v for v in self.offsets if v is not self.offset_option]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {name: v.size for name, v in self.variables.items() if v.levels is not None}

    @cached_property
    def _plain_numbers(self) -> dict[str, Variable]:
        plain = (v for v in self.predictors if isinstance(v.expression, Lookup))
        return {variable.name: variable for variable in plain if variable.levels is None}

    def with_variables(self, changed: Sequence[Variable]) -> "Recipe":
        by_name = {variable.name: variable for variable in changed}
        return replace(
            self,
            predictors=[by_name.get(v.name, v) for v in self.predictors],
            effects=[by_name.get(v.name, v) for v in self.effects],
        )

    def option_lines(self, weights: str = "Weights") -> list[str]:
        """The subset and the weights, as a result states them."""
        options = (("Subset", self.subset), (weights, self.weights))
        return [f"{role}: {variable.public_name}" for role, variable in options if variable]

    def strata_of(self, columns: Iterable[str]) -> list[Variable]:
        """The strata made from any of these columns. The others adjust, as covariates do."""
        wanted = set(columns)
        return [v for v in self.strata if not wanted.isdisjoint(v.columns)]

    def for_prediction(self) -> "Recipe":
        return Recipe(self.predictors, offsets=self.offsets)

    def frame(self, batch: Batch, assume_finite: bool = False) -> Frame:
        values: dict[str, Column] = {}
        gaps: dict[str, Array] = {}
        infinite: list[str] = []
        for name, variable in self.variables.items():
            if assume_finite and name in self._plain_numbers:
                continue
            value = values[name] = variable.evaluate(batch.columns)
            if isinstance(value, Factor):
                if np.count_nonzero(gap := value.codes == MISSING):
                    gaps[name] = gap
            elif not (assume_finite or _is_finite(value)):
                gaps[name] = is_missing(value)
                if np.count_nonzero(np.isinf(value)):
                    infinite.append(name)
        for variable in self.removed:
            gaps[variable.name] = is_missing(variable.evaluate(batch.columns))
        kept, row_counts = self._complete_rows(batch, gaps)

        # A plain column of numbers is fetched when used, so a frame that is kept holds no copy.
        deferred = self._plain_numbers if assume_finite or kept is None else {}
        coded: OnDemand[Array] = OnDemand({}, partial(self._fetch, batch, kept))
        for name, value in values.items():
            if name not in deferred:
                coded[name] = self._code(name, value, kept)
        if kept is None:  # a view of the data is no copy
            for name, variable in deferred.items():
                if isinstance(view := batch.columns.get(variable.columns[0]), np.ndarray):
                    coded[name] = view
        offsets = [coded[v.name].astype(np.float64) for v in self.offsets]
        frame = Frame(
            coded,
            self.sizes,
            [coded[v.name] for v in self.outcomes],
            coded[self.weights.name].astype(np.float64, copy=False) if self.weights else None,
            sum(offsets[1:], offsets[0]) if offsets else None,
            batch.positions,
            kept,
            row_counts,
            batch.columns,
        )
        for name in infinite:
            _refuse_infinity(name, frame)
        if self.weights:
            _refuse_negative(self.weights.name, frame)
        return self.read(frame)

    def read(self, frame: Frame) -> Frame:
        """The last step in making a frame: its outcome is read, and its weights are counted."""
        if self.read_outcome:
            self.read_outcome(frame)
        if frame.weights is not None:
            frame.row_counts = frame.row_counts.weighed(frame.weights)
        return frame

    def _code(self, name: str, value: Column, kept: Array | None) -> Array:
        variable = self.variables[name]
        if kept is not None and isinstance(value, Factor) and value.levels is variable.levels:
            return value.codes.take(kept)
        return variable.coded(value if kept is None else _take(value, kept))

    def _fetch(self, batch: Batch, kept: Array | None, name: str) -> Array:
        return self._code(name, self.variables[name].evaluate(batch.columns), kept)

    def _complete_rows(
        self, batch: Batch, gaps: dict[str, Array]
    ) -> tuple[Array | None, RowCounts]:
        """`gaps` says which rows lack each variable that may be missing."""
        given = len(batch.positions)
        missing: Counter[str] = Counter()
        if not gaps and self.subset is None:
            return None, RowCounts(given, 0, 0, missing, weight=given)
        if options := [v for v in (self.weights, self.cluster, *self.offsets) if v]:
            public = {v.name: v.public_name for v in options}
            gaps = {public.get(name, name): gap for name, gap in gaps.items()}
        dropped, outside = np.zeros(given, bool), 0
        if self.subset is not None:
            # A row whose place in the subset is unknown is incomplete, not excluded by choice.
            chosen = self.subset.coded(self.subset.evaluate(batch.columns))
            dropped = chosen == 0
            gaps = {name: gap & ~dropped for name, gap in gaps.items()}
            gaps[self.subset.public_name] = np.isnan(chosen)
            outside = int(np.count_nonzero(dropped))
        if self.has_design_weights and self.weights and self.weights.name in gaps:
            # A design's weight is missing where its variables are, and those are the cause.
            weightless = gaps.pop(self.weights.name)
            gaps[self.weights.name] = weightless & ~np.logical_or.reduce([dropped, *gaps.values()])
        for name, gap in gaps.items():
            if lacking := int(np.count_nonzero(gap)):
                missing[name] = lacking
                dropped |= gap
        (kept,) = (~dropped).nonzero()
        row_counts = RowCounts(
            given, outside, given - outside - len(kept), missing, weight=len(kept)
        )
        return kept if len(kept) < given else None, row_counts


def _is_finite(values: Array) -> bool:
    return values.dtype.kind != "f" or np.count_nonzero(np.isfinite(values)) == values.size


def _take(value: Column, rows: Array) -> Column:
    if isinstance(value, Factor):
        return value[rows]
    return value.take(rows) if value.ndim == 1 else value.T.take(rows, axis=-1).T


def _refuse_infinity(name: str, frame: Frame) -> None:
    values = frame.values[name]
    if np.count_nonzero(infinite := np.isinf(values)):
        first = np.nonzero(infinite)[0][0]
        remedy = (
            "The log of 0 is infinite: leaving the zeros out would bias the fit. For a count or "
            "cost as the outcome, use glm with a log link; for a predictor, log1p or sqrt."
            if "log(" in name and not name.startswith("offset(")
            else "Correct the value, or leave such rows out with subset."
        )
        raise FarrError(f"{name} is infinite in row {frame.positions[first] + 1}. {remedy}")


def _refuse_negative(name: str, frame: Frame) -> None:
    weights = frame.values[name].astype(np.float64, copy=False)
    if len(negative := np.flatnonzero(weights < 0)):
        raise FarrError(
            f"Weights cannot be negative, but {name} is {label(weights[negative[0]])} in row "
            f"{frame.positions[negative[0]] + 1}. Correct it, or use 0 to leave a row out."
        )
