"""The log-likelihood of a generalised linear model, with Firth's penalty on request."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np

from farr.core.errors import FarrError
from farr.core.tuning import tuning
from farr.data.columns import Array, Floats
from farr.engine.newton import (
    Optimum,
    Point,
    Start,
    inverse_root,
    is_valid,
    maximise,
    newton_step,
)
from farr.engine.products import Block
from farr.engine.profile import Maximiser
from farr.engine.quadratic import QuadraticForm
from farr.engine.rows import Rows
from farr.engine.starts import half_ranges, sound_basis, step_scales, warm_start, warm_start_rows
from farr.engine.triangles import as_dense, inverted
from farr.formula.design import Design
from farr.formula.frame import Frame, weighted, weighted_sum
from farr.inference.coefficient_index import CoefficientIndex
from farr.models.base.families import Binomial, Family
from farr.models.base.likelihood import LogLikelihood
from farr.models.base.links import Link, Logit

# Outcomes at an end of the range are moved inside by these amounts in turn. That is a logarithmic
# barrier, which leads Newton's method to an optimum on the boundary without stalling there.
BARRIERS = (1e-3, 1e-5, 1e-7, 1e-9)
ITERATIONS_BEFORE_BARRIER = 15


# Projections onto the design add this share of the information's diagonal, which settles at zero
# the coefficient of any level that the rows lack.
RIDGE = 1e-10
LEAST_VARIANCE = 0.1  # of a 0/1 outcome, in a first guess; a rare one's own would overshoot
AT_BOUNDARY = 1e-6  # a mean this near to the end of its range is at it; the last barrier is nearer


@dataclass(frozen=True, eq=False)
class GlmLikelihood(LogLikelihood):
    """Minus half the deviance, as a function of parameters along `axes` of Z.

    Those are orthonormal or, in a wide design, just Z's columns scaled, as a sparse matrix.
    """

    axes: Any
    family: Family
    link: type[Link]
    mean_outcome: float  # of the rows that a start is taken from
    is_sparse: bool
    firth: bool = False
    barrier: float = 0.0
    single: bool = False  # whether the information is multiplied out in single precision

    @cached_property
    def to_coefficients(self) -> Floats:
        return self.basis.in_x(self.axes.toarray() if self.basis.is_wide else self.axes)

    @property
    def coef_index(self) -> CoefficientIndex:
        return CoefficientIndex.plain(self.basis.layout.design)

    def parameters_of(self, coefficients: Floats) -> Floats:
        """An aliased column counts as the combination of the others that it equals."""
        return np.asarray(self._from_coefficients @ coefficients)

    @cached_property
    def _from_coefficients(self) -> Floats:
        if self.basis.is_wide:
            return inverted(np.array(self.to_coefficients, order="F"))
        return np.asarray(self.basis.triangle() / np.sqrt(self.basis.weight))

    @property
    def is_bounded(self) -> bool:
        """Whether the mean can reach the end of its range at finite coefficients."""
        return any(self._bounded_ends)

    @property
    def _bounded_ends(self) -> tuple[bool, bool]:
        family, link = self.family, self.link
        return family.lower is not None and not link.reaches_zero, (
            family.upper is not None and not link.reaches_one
        )

    @property
    def _inner_mean(self) -> float:
        at_an_end = self.mean_outcome in (self.family.lower, self.family.upper)
        return 0.5 if at_an_end else self.mean_outcome

    def at(self, block: Block, in_z: Floats) -> Link:
        linear, frame = block.times(in_z), block.frame
        if frame.offset is not None:
            linear += frame.offset
        if frame.weights is not None and not frame.weights.all():
            # A row that does not count must not overflow, or hold the others inside its bounds.
            linear[frame.weights == 0] = self.link.of(np.array(self._inner_mean))
        return self.link(linear)

    def _total(
        self, parameters: Floats, by_row: Callable[[Block, Link], tuple[float, Array, Array]]
    ) -> Point:
        """Sum a value, and carry each row's score and information to the parameters."""
        in_z = self.axes @ parameters

        def summarise(frame: Frame) -> tuple[float, Floats, tuple[Floats, ...]]:
            block = Block(self.basis.layout, frame)
            value, score, information = by_row(block, self.at(block, in_z))
            gradient = block.transposed_times(score)
            return value, gradient, block.cross(information, single=self.single)

        value, gradient, sums = self.rows.total(summarise)
        row_counts = self.rows.row_counts
        with np.errstate(all="ignore"):
            layout = self.basis.layout
            gram = layout.sparse_gram(sums) if self.is_sparse else layout.gram(sums)
            information = self.axes.T @ gram @ self.axes
            unit = -2 * value if self.family.estimates_dispersion else row_counts.weight
            return Point(
                value,
                gradient @ self.axes,
                information,
                max(unit / max(1, row_counts.used), 1e-300),
            )

    def __call__(self, parameters: Floats, with_information: bool = True) -> Point:
        if self.firth:
            return self._penalised(parameters)
        point = self._total(parameters, self._plain)
        return point if self._is_concave else point._replace(exact=False)

    @property
    def _is_concave(self) -> bool:
        """If not, a row's observed information can be negative, and Fisher's scoring is used."""
        return self.link not in self.family.not_concave

    def _plain(self, block: Block, at: Link, expected: bool = False) -> tuple[float, Array, Array]:
        frame, family = block.frame, self.family
        y = frame.outcomes[0]
        if self.barrier:
            below, above = self._bounded_ends
            y = y + self.barrier * (below * self.mean_outcome * (y == 0) - above * (y == 1))
        half_deviance, score, information = family.half_deviance_and_derivatives(y, at)
        if expected or not self._is_concave:
            information = family.expected_information(at)
        value = -weighted_sum(half_deviance, frame)
        return value, weighted(score, frame), weighted(information, frame)

    def gradient(self, parameters: Floats) -> Floats:
        """At about half the cost of the value and information too."""
        in_z = self.axes @ parameters

        def summarise(frame: Frame) -> Floats:
            block = Block(self.basis.layout, frame)
            score = self.family.score(frame.outcomes[0], self.at(block, in_z))
            return block.transposed_times(weighted(score, frame))

        with np.errstate(all="ignore"):
            return np.asarray(self.rows.total(summarise) @ self.axes)

    def saturated(self) -> float:
        """The part of the log-likelihood that depends on no mean."""
        return self.rows.total(lambda frame: weighted_sum(self.family.saturated(frame), frame))

    def expected_information(self, optimum: Optimum) -> Floats:
        """R's standard errors come from this. Often it is already at hand."""
        if self.link is self.family.canonical or not self._is_concave:
            return optimum.point.information
        return self._total(optimum.parameters, partial(self._plain, expected=True)).information

    def _penalised(self, parameters: Floats) -> Point:
        """Firth's penalty, which adds to each row half an event and half a non-event times its
        leverage. The information is that of the rows so augmented, as in logistf."""
        plain = self._total(parameters, self._plain)
        if not is_valid(plain):
            return plain
        root = self.axes @ inverse_root(plain.information)
        form = QuadraticForm(self.basis.layout, root @ root.T)

        def augmented(block: Block, at: Link) -> tuple[float, Array, Array]:
            leverage = weighted(at.slope, block.frame) * form(block)
            return 0.0, leverage * (0.5 - at.mean), leverage * at.slope

        extra = self._total(parameters, augmented)
        return Point(
            plain.value + float(np.linalg.slogdet(as_dense(plain.information)).logabsdet) / 2,
            plain.gradient + extra.gradient,
            plain.information + extra.information,
            exact=False,
        )

    def maximise_from(
        self, start: Floats | Start, free: Floats | None = None, stop_on_divergence: bool = True
    ) -> Optimum:
        may_diverge = (
            stop_on_divergence and self.family.lower is not None and self.link.reaches_zero
        )
        run = partial(
            maximise,
            precision=self.precision,
            free=free,
            stop_on_divergence=may_diverge and not self.firth,
        )
        if not self.is_bounded:
            return run(self, start)
        optimum = run(self, start, iterations=ITERATIONS_BEFORE_BARRIER)
        if optimum.status != "failed" or not is_valid(optimum.point):
            return optimum
        for barrier in BARRIERS:
            optimum = run(self._with_barrier(barrier), start, precision=tuning.precision)
            start = optimum.parameters
        if self.on_boundary(end := optimum.parameters):
            return optimum._replace(point=optimum.point._replace(value=self(end).value))
        return run(self, end)

    def _with_barrier(self, barrier: float) -> Self:
        if isinstance(self.family, Binomial):
            return replace(self, family=replace(self.family, binary=False), barrier=barrier)
        return replace(self, barrier=barrier)

    @property
    def step_back(self) -> Maximiser | None:
        def with_wide_barrier(start: Floats, free: Floats) -> Optimum:
            return maximise(self._with_barrier(0.05), start, 1e-3, free)

        return with_wide_barrier if self.is_bounded else None

    def on_boundary(self, parameters: Floats) -> int:
        """How many rows have a fitted mean at an end of its range."""
        if not self.is_bounded:
            return 0
        below, above = self._bounded_ends
        in_z = self.axes @ parameters

        def count(frame: Frame) -> int:
            at = self.at(Block(self.basis.layout, frame), in_z)
            at_zero = below & (at.mean < AT_BOUNDARY * self.mean_outcome)
            return int(np.count_nonzero(at_zero | (above & (at.complement < AT_BOUNDARY))))

        return self.rows.total(count)

    def not_converged(self, last: Optimum) -> FarrError:
        return FarrError(
            f"The model did not converge with the {self.link.name} link. Try another link, fewer "
            "terms, or merging rare levels, and look for extreme values in the data."
        )

    def on_subsample(self, rows: Rows) -> Self:
        return replace(self, rows=rows, firth=False, single=self._suits_single_precision)

    def guide(self, parameters: Floats) -> Point:
        return self.on_subsample(self.rows)(parameters)

    @property
    def _suits_single_precision(self) -> bool:
        """Whether it pays, and would neither overflow nor lose more than half its digits."""
        basis = self.basis
        squares = basis.gram.diagonal()[basis.kept]
        return bool(
            len(basis.layout.dense_columns) >= tuning.single_precision_columns
            and basis.amplification[basis.kept].max(initial=1) < 1e3
            and (np.abs(np.log10(squares)) < 25).all()
        )

    @property
    def null(self) -> Floats:
        return self._project(None, near_outcomes=False)

    @cached_property
    def step_scales(self) -> Floats:
        if self.is_sparse:  # each level from the reference, which keeps the information sparse
            return cast(Floats, self.axes.multiply(half_ranges(self.basis, self.rows)[:, None]))
        return np.asarray(step_scales(self.basis, self.rows) @ self.axes)

    def starts(self, free: Floats | None) -> Iterator[Floats | Start]:
        """Near the outcomes, as R starts, and failing that ever nearer to one mean for all."""
        if (few := self.subsample(self.axes.shape[1])) is None:
            yield self._project(free, near_outcomes=True)
            yield self._project(free, near_outcomes=False)
            return
        near = few._project(free, near_outcomes=not self.is_bounded)
        rough = warm_start(few, few.rows, self.step_scales, near, free)
        if not self.is_bounded:
            yield from self.improved(rough, few, free)
        yield rough.parameters
        flat = self._project(free, near_outcomes=False)
        for share in (0.9, 0.5, 0):
            yield flat + share * (rough.parameters - flat) if share else flat

    def _project(self, free: Floats | None, near_outcomes: bool) -> Floats:
        """The parameters nearest to a guess at each row's linear predictor."""
        is_binary = isinstance(self.family, Binomial) and self.family.binary
        from_one_risk = (
            is_binary and self.link is Logit and (self.rows.is_small or self.rows.step > 1)
        )

        def by_row(block: Block, _: Link) -> tuple[float, Array, Array]:
            frame = block.frame
            weights = np.ones(len(frame)) if frame.weights is None else frame.weights
            offset = np.zeros(1) if frame.offset is None else frame.offset
            if near_outcomes and from_one_risk:
                # Newton's step from one risk for all, which spares one pass in seven.
                risk = self._inner_mean
                variance = max(risk * (1 - risk), LEAST_VARIANCE)
                guess = math.log(risk / (1 - risk)) + (frame.outcomes[0] - risk) / variance
            elif near_outcomes:
                guess = self.link.of(self.family.first_guess(frame.outcomes[0], weights))
                weights = weights * self.family.expected_information(self.link(guess))
            else:  # the same mean for all, or less where the offset is less
                guess = self.link.of(np.array([self._inner_mean]))
                offset = np.array([self._most_offset])
            return 0.0, weights * (guess - offset), weights

        point = self._total(np.zeros(self.axes.shape[1]), by_row)
        if not is_valid(point):
            return np.full(self.axes.shape[1], np.nan)
        ridge = RIDGE * point.information.diagonal().max(initial=0)
        point = point._replace(information=point.information + ridge * self._identity)
        return newton_step(point, free)

    @property
    def _identity(self) -> Any:
        return self.axes.sign() if self.basis.is_wide else np.eye(self.axes.shape[1])

    @cached_property
    def _most_offset(self) -> float:
        offset = self.rows.pilot.offset
        return 0.0 if offset is None or not len(offset) else float(offset.max())


def glm_likelihood(
    rows: Rows, design: Design, family: Family, link: type[Link], without: Array | None = None
) -> GlmLikelihood:
    basis = sound_basis(rows, design, [] if without is None else without.tolist())
    if basis.is_wide:
        from scipy.sparse import diags_array

        axes: Any = diags_array(np.sqrt(basis.weight / basis.gram.diagonal()))
    else:
        axes = basis.orthonormal * np.sqrt(basis.weight)
    mean = _mean_outcome(few := warm_start_rows(rows, len(design)))
    if few is not rows and mean in (family.lower, family.upper):
        mean = _mean_outcome(rows)
    return GlmLikelihood(rows, basis, axes, family, link, mean, basis.is_sparse)


def _mean_outcome(rows: Rows) -> float:
    total = rows.total(lambda frame: weighted_sum(frame.outcomes[0], frame))
    return total / rows.row_counts.weight if rows.row_counts.weight else 0.5
