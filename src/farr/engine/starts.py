"""Starting a large fit from some of its rows, which spares passes over them all."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Floats
from farr.engine.basis import Basis, find_basis
from farr.engine.newton import Objective, Optimum, Point, maximise, newton_step
from farr.engine.rows import Rows
from farr.formula.design import Design

# The subsample's estimates are some 4 standard errors from those of all the rows, so there is no
# use in finding them to better than this many.
NEAR = 0.02
MAX_WARM_ITERATIONS = 12  # about twice what is usual
MAX_STEPS = 10  # of the quasi-Newton method
# A first step moves linear predictors by about sqrt(parameters / subsample's rows). One much longer
# than this shows that the subsample's information cannot be trusted.
LONGEST_FIRST_STEP = 0.3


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
    for slot in design.slots[design.intercept :]:
        values = rows.pilot.product(slot.numerics)
        low, high = (0, 0) if values is None or not len(values) else (values.min(), values.max())
        ranges[slot.columns] = (float(high) - float(low)) / 2 or 1
    for column in basis.layout.replaced:
        ranges[column] = 0  # such coefficients are large, and cancel
    return ranges[:-1]


def step_scales(basis: Basis, rows: Rows) -> Floats:
    """Rows of the design that say how far each level or measurement moves a linear predictor."""
    design = basis.layout.design
    picks = np.eye(len(design) + 1, len(design)) * half_ranges(basis, rows)  # zeros for a reference
    scales = [np.zeros((0, len(design)))]
    for slot in design.slots[design.intercept :]:
        picked = picks.take(sorted({*slot.columns.tolist()}), axis=0)
        # Levels are measured from each other, so that the reference is one like the rest.
        scales.append(picked - picked.sum(axis=0) / len(picked) if slot.factors else picked)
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


def quasi_newton_start(
    rough: Optimum,
    few: Rows,
    rows: Rows,
    gradient: Callable[[Floats], Floats],
    free: Floats | None,
    basis: Basis,
) -> Iterator[Floats]:
    """A Newton step with the gradient of all the rows and the information of the subsample.

    With many measurements a gradient costs far less than the information, so more steps follow,
    and each improves that information by the BFGS update.
    """
    if rough.status != "converged":
        return
    position, information = rough.parameters, rough.point.information
    last: tuple[Floats, Floats] | None = None
    for _ in range(
        MAX_STEPS if len(basis.layout.dense_columns) >= tuning.quasi_newton_columns else 1
    ):
        slope = gradient(position) * (few.row_counts.weight / rows.row_counts.weight)
        if last is not None:
            fall, assumed = last[1] - slope, information @ last[0]
            if not fall @ last[0] > 0:
                break
            information = information + np.outer(fall, fall) / (fall @ last[0])
            information -= np.outer(assumed, assumed) / (assumed @ last[0])
        step = newton_step(rough.point._replace(gradient=slope, information=information), free)
        longest = (
            LONGEST_FIRST_STEP * (1 + len(step) / 100) if last is None else np.linalg.norm(last[0])
        )
        if not np.linalg.norm(step) < longest:
            break
        position, last = position + step, (step, slope)
        if (
            step @ slope * rows.row_counts.weight / few.row_counts.weight
            < NEAR**2 * rough.point.dispersion
        ):
            break
    if last is not None:
        yield position
