"""Starting a large fit from some of its rows, which spares passes over them all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Floats
from farr.engine.basis import Basis, find_basis
from farr.engine.newton import (
    Objective,
    Optimum,
    Point,
    Start,
    is_valid,
    largest_move,
    maximise,
    newton_step,
)
from farr.engine.rows import Rows
from farr.formula.design import Design

# The subsample's estimates are some 4 standard errors from those of all the rows, so there is no
# use in finding them to better than this many.
NEAR = 0.02
MAX_WARM_ITERATIONS = 12  # about twice what is usual
# A first step moves linear predictors by about sqrt(parameters / subsample's rows). One much longer
# than this shows that the subsample's information cannot be trusted.
LONGEST_FIRST_STEP = 0.3
LONGEST_MOVE = 2.0  # of a level's linear predictor; a longer step needs a search along it
# A step changes the information of all rows by about this share, or less, of its largest change.
AVERAGE_SHARE = 0.25
SLOWEST_RATE = 0.5  # if a step is not this much shorter than the last, Newton's method takes over


def sound_basis(rows: Rows, design: Design, without: Sequence[int] = ()) -> Basis:
    """If some of the rows already show a sound design, no pass over all is spent on it."""
    few = rows.thinned(tuning.warm_start_step)
    basis = find_basis(few, design, without=without)
    if few is not rows and (basis.layout.replaced or not basis.kept.all()):
        basis = find_basis(rows, design, without=without, indicators=basis.needed_indicators())
    return basis


def warm_start_rows(rows: Rows, coefficients: int) -> Rows:
    """The rows to start from, which are all of them unless some are enough."""
    few = rows.thinned(tuning.warm_start_step)
    enough = few is not rows and few.row_counts.used >= tuning.warm_start_rows * max(
        10, coefficients
    )
    return few if enough else rows


def half_ranges(basis: Basis, rows: Rows) -> Floats:
    """Half the range of each column of the design, or 1 for a level. The intercept has 0."""
    design = basis.layout.design
    ranges = np.zeros(len(design) + 1)
    for subterm in design.subterms[design.intercept :]:
        values = rows.pilot.product(subterm.numerics)
        low, high = (0, 0) if values is None or not len(values) else (values.min(), values.max())
        ranges[subterm.columns] = (float(high) - float(low)) / 2 or 1
    for column in basis.layout.replaced:
        ranges[column] = 0  # such coefficients are large, and cancel
    return ranges[:-1]


def step_scales(basis: Basis, rows: Rows) -> Floats:
    """Rows of the design that say how far each level or measurement moves a linear predictor."""
    design = basis.layout.design
    picks = np.eye(len(design) + 1, len(design)) * half_ranges(basis, rows)  # zeros for a reference
    scales = [np.zeros((0, len(design)))]
    for subterm in design.subterms[design.intercept :]:
        picked = picks.take(sorted({*subterm.columns.tolist()}), axis=0)
        # Levels are measured from each other, so that the reference is one like the rest.
        scales.append(picked - picked.sum(axis=0) / len(picked) if subterm.factors else picked)
    return np.concatenate(scales)


def warm_start(
    likelihood: Objective, few: Rows, scales: Floats, start: Floats, free: Floats | None
) -> Optimum:
    """The posterior mode on the subsample `few`, under a normal prior worth about one row.

    Without the prior, a level that these rows lack or separate would start far out.
    """
    prior = scales.T @ scales * (few.row_counts.weight / few.row_counts.used)

    def objective(parameters: Floats) -> Point:
        point, penalty_slope = likelihood(parameters), prior @ parameters
        value = point.value - float(penalty_slope @ parameters) / 2
        return Point(
            value, point.gradient - penalty_slope, point.information + prior, point.dispersion
        )

    return maximise(objective, start, NEAR, free, iterations=MAX_WARM_ITERATIONS)


class Approach(NamedTuple):
    """The way from a subsample's estimates to those of all rows, at the least cost in passes."""

    subsample: Objective
    whole: Objective
    gradient: Callable[[Floats], Floats]  # of the whole, at less cost
    weight_ratio: Callable[[], float]  # of the whole to the subsample, once a pass has counted it
    scales: Floats
    free: Floats | None

    def first_step(self, rough: Optimum) -> Floats | None:
        """A Newton step with the gradient of all the rows and the information of the subsample."""
        slope = self.gradient(rough.parameters) / self.weight_ratio()
        step = newton_step(rough.point._replace(gradient=slope), self.free)
        is_short = np.linalg.norm(step) < LONGEST_FIRST_STEP * (1 + len(step) / 100)
        return rough.parameters + step if is_short else None

    def further(self, origin: Floats, precision: float, steps: int) -> Start:
        """On to where, as a rule, one exact pass shows that the search has ended.

        It takes a Newton step on all the rows. How the subsample's gradient and information change
        along that step corrects both the step and the information. Up to so many `steps` with that
        information then need only the gradient.
        """
        if not is_valid(first := self.whole(origin)):
            return Start(origin)

        def step_by(slope: Floats, information: Floats) -> tuple[Floats, float]:
            """With how far it moves the linear predictor of a typical row, or of any level."""
            step = newton_step(first._replace(gradient=slope, information=information), self.free)
            return step, np.maximum(np.linalg.norm(step), largest_move(self.scales, step))

        step, first_move = step_by(first.gradient, first.information)
        if not first_move < LONGEST_MOVE:
            return Start(origin)
        position, last, ratio = origin + step, first_move, self.weight_ratio()
        before, after = self.subsample(origin), self.subsample(position)
        if not (is_valid(before) and is_valid(after)):
            return Start(origin)
        expected = ratio * (before.information @ step)
        slope = ratio * (after.gradient - before.gradient) + expected
        information = first.information + ratio * (after.information - before.information)
        # The next step should be this share of the present one: at first, the subsample's error.
        rate = step_by(first.gradient - expected, first.information)[1] / first_move
        step, move = step_by(slope, information)
        bend = 2 * move / first_move**2  # the share by which a move of 1 changes the information
        for taken in range(steps + 1):
            if taken:
                step, move = step_by(slope := self.gradient(position), information)
                rate = move / last if taken > 1 else 2 * move / first_move + bend * last
            if not move < SLOWEST_RATE * (last if taken > 1 else first_move):
                break
            position, last = position + step, move
            if AVERAGE_SHARE * rate * move * bend < precision:  # Newton's loop will test this
                size = float(np.sqrt(step @ slope / first.dispersion))
                return Start(position, first if size > 0 else None, size * first_move / move)
        return Start(position)
