"""Any log-likelihood, and how it is maximised over all its parameters or some of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from farr.core.errors import FarrError, listing
from farr.core.tuning import tuning
from farr.data.columns import Floats
from farr.engine.basis import Basis
from farr.engine.newton import Optimum, Point, Start, maximise
from farr.engine.profile import Maximiser
from farr.engine.rows import Rows
from farr.engine.starts import Approach, step_scales, warm_start, warm_start_rows
from farr.inference.coefficient_index import CoefficientIndex

# The most steps by the gradient alone, on the way from a subsample's estimates.
GRADIENT_STEPS = 3
GRADIENT_STEPS_IF_WIDE = 10


@dataclass(frozen=True, eq=False)
class LogLikelihood(ABC):
    """A function of parameters scaled so that a step of 1 moves a typical linear predictor by 1.

    `free`, where it is taken, has a column for each direction in which the parameters may move.
    """

    rows: Rows
    basis: Basis

    @abstractmethod
    def __call__(self, parameters: Floats, with_information: bool = True) -> Point:
        """The value and gradient and, unless it is not wanted, the information."""

    @property
    @abstractmethod
    def coef_index(self) -> CoefficientIndex: ...

    @property
    @abstractmethod
    def to_coefficients(self) -> Floats:
        """The matrix that turns parameters into coefficients. An aliased one's row is zero."""

    @property
    @abstractmethod
    def null(self) -> Floats:
        """The parameters at which no predictor matters."""

    @abstractmethod
    def on_subsample(self, rows: Rows) -> Self | None:
        """The same model on some of the rows, if those can say roughly where the maximum is."""

    def on(self, rows: Rows) -> Self:
        """With the same rows, held in another way."""
        return replace(self, rows=rows)

    @property
    def precision(self) -> float:
        is_one_block = self.rows.table.height <= self.rows.block_rows
        return tuning.precision_of_one_block if is_one_block else tuning.precision

    @property
    def step_back(self) -> Maximiser | None:
        """A way to well inside the parameter space, if that has a boundary."""
        return None

    @cached_property
    def step_scales(self) -> Floats:
        """Rows that give how far a step moves the linear predictor, by level or measurement."""
        scales = self.coef_index.expand(step_scales(self.basis, self.rows))
        return np.asarray(scales @ self.to_coefficients)

    @cached_property
    def typical(self) -> Floats:
        """For each coefficient, the root mean square of what it multiplies."""
        sizes = self.coef_index.expand(self.basis.typical[None]).sum(axis=0)
        sizes[self.coef_index.thresholds] = 1
        return np.asarray(sizes)

    def parameters_of(self, coefficients: Floats) -> Floats:
        """Those of aliased columns are not looked at."""
        fitted = self.to_coefficients.any(axis=1)
        return np.asarray(np.linalg.solve(self.to_coefficients[fitted], coefficients[fitted]))

    def directions(self, combinations: Floats) -> Floats:
        """`free` for the submodel that these combinations of the coefficients span."""
        return np.asarray(np.linalg.qr(self.parameters_of(combinations)).Q, np.float64)

    def maximise_from(self, start: Floats | Start, free: Floats | None = None) -> Optimum:
        return maximise(self, start, self.precision, free, step_scales=self.step_scales)

    def maximise(self, free: Floats | None = None) -> Optimum:
        """From the first of `starts` that leads to a maximum, or to infinite estimates."""
        for start in self.starts(free):
            if (optimum := self.maximise_from(start, free)).status != "failed":
                return optimum
        raise self.not_converged(optimum)

    def starts(self, free: Floats | None) -> Iterator[Floats | Start]:
        """Best first. One that is outside the parameter space costs a single pass."""
        if (few := self.subsample(len(self.null))) is not None:
            rough = warm_start(few, few.rows, self.step_scales, self.null, free)
            yield from self.improved(rough, few, free)
            yield rough.parameters
        yield self.null

    def subsample(self, parameters: int) -> Self | None:
        rows = warm_start_rows(self.rows, parameters)
        return None if rows is self.rows else self.on_subsample(rows)

    def improved(self, rough: Optimum, few: Self, free: Floats | None) -> Iterator[Start]:
        if rough.status != "converged":
            return
        way = Approach(
            few,
            self.guide,
            self.gradient,
            lambda: self.rows.row_counts.weight / few.rows.row_counts.weight,
            self.step_scales,
            free,
        )
        is_wide = len(self.basis.layout.dense_columns) >= tuning.quasi_newton_columns
        with np.errstate(all="ignore"):
            if (nearer := way.first_step(rough)) is None:
                return
            steps = GRADIENT_STEPS_IF_WIDE if is_wide else GRADIENT_STEPS
            start = way.further(nearer, self.precision, steps)
        yield start

    def guide(self, parameters: Floats) -> Point:
        """A point that guides the search and is never its result, so it may be less accurate."""
        return self(parameters)

    def gradient(self, parameters: Floats) -> Floats:
        return self(parameters, with_information=False).gradient

    def not_converged(self, last: Optimum) -> FarrError:
        sizes = np.abs(self.to_coefficients @ last.step) * self.typical
        names = self.coef_index.names
        growing = listing(names[i] for i in np.flatnonzero(sizes >= sizes.max(initial=0) / 2))
        return FarrError(
            "The model did not converge. Look for extreme values, in an offset too."
            if not (sizes.any() and growing)
            else f"The model did not converge: {growing} predicts the outcome all but perfectly, "
            "so its estimate may be infinite. Leave it out, or look for extreme values."
        )
