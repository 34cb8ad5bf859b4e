"""The one Newton loop, which maximises any log-likelihood.

Parameters should be scaled so that a step of length 1 changes a typical row's linear predictor by
about 1. The loop can then tell an optimum from a slope that flattens out towards infinity.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.triangles import as_dense, inverse_factor, solved, solved_sparse, upper_factor

MAX_ITERATIONS = 300
MAX_HALVINGS = 50
MAX_EVALUATIONS = 400  # steps and halvings together, since each is a pass over the rows
# Steps are sized in standard errors. Towards an infinite estimate each is exp(-1/2) times the last,
# and the information falls by a factor of e; towards a finite one, both changes soon vanish. So a
# step below DIVERGING_SIZE diverges if both its ratio to the last and that change exceed SLOW.
DIVERGING_SIZE = 1e-3
SLOW = 0.3
ROUNDING_SIZE = 1e-7  # a step this small is taken on trust, as rounding hides its effect
SHORT_STEP = 1e-6  # relative to the parameters; a longer one has not converged, whatever its size
VALUE_NOISE = 1e-11  # the relative error of a sum over many rows
OVERSHOOT = 0.9  # Wolfe's condition: the slope may reverse, up to this share of what it was
LONGEST_STEP = 8  # in the linear predictor: odds or hazards change by at most 3,000 times


class Point(NamedTuple):
    value: float  # NaN or -inf outside the parameter space
    gradient: Floats
    information: Floats  # the negative Hessian or a positive definite stand-in; sparse if wide
    dispersion: float = 1.0  # the unit in which differences of `value` count
    exact: bool = True  # whether `information` is the negative Hessian


Objective = Callable[[Floats], Point]


class Start(NamedTuple):
    """Where a search begins. An `earlier` point shows how fast the information changes."""

    parameters: Floats
    earlier: Point | None = None
    distance: float = 0.0  # from that point, in standard errors along the next step


class Optimum(NamedTuple):
    parameters: Floats
    point: Point  # the last one evaluated, with its value carried to `parameters`
    step: Floats
    status: Literal["converged", "diverging", "failed"]


def _factor(information: Array, method: Callable[[Array], Floats | None] = upper_factor) -> Floats:
    """A matrix that is singular by rounding is nudged until it is not."""
    information = as_dense(information)
    nudge, upper = 0.0, method(information)
    while upper is None:
        nudge = 100 * nudge or 1e-15 * abs(float(np.trace(information))) or 1e-300
        if not nudge < np.inf:
            return np.full(information.shape, np.nan)
        upper = method(information + nudge * np.eye(len(information)))
    return upper


def inverse_root(information: Array) -> Floats:
    """S, with S S' the inverse."""
    return _factor(information, inverse_factor)


def newton_step(point: Point, free: Floats | None) -> Floats:
    if free is None:
        is_sparse = not isinstance(point.information, np.ndarray)
        if is_sparse and (step := solved_sparse(point.information, point.gradient)) is not None:
            return step
        return solved(_factor(point.information), point.gradient)
    return free @ solved(_factor(free.T @ point.information @ free), point.gradient @ free)


def orthogonal_to(row: Floats) -> Floats:
    """The directions that leave `row` times the parameters unchanged."""
    return np.asarray(np.linalg.qr(row[:, None], mode="complete").Q[:, 1:], np.float64)


def is_valid(point: Point) -> bool:
    return math.isfinite(point.value) and math.isfinite(point.information.trace())


def maximise(
    objective: Objective,
    start: Floats | Start,
    precision: float,
    free: Floats | None = None,
    *,
    stop_on_divergence: bool = True,
    iterations: int = MAX_ITERATIONS,
    step_scales: Floats | None = None,
) -> Optimum:
    """Newton-Raphson with step halving, from `start`, along the columns of `free` if given.

    It ends when the last step, which is taken but not evaluated, would change the information by
    a share of less than `precision`, judging from what the step before did. The rows of
    `step_scales` give how far a step moves linear predictors, which keeps it from leaping onto a
    plateau where rounding hides the slope.
    """
    position, before, size_before = start if isinstance(start, Start) else Start(start)
    point, step = objective(position), np.zeros(len(position))
    correction, evaluations = np.zeros(point.information.shape), 0
    for _ in range(iterations if is_valid(point) else 0):
        with np.errstate(all="ignore"):
            known = (
                point if point.exact else point._replace(information=point.information + correction)
            )
            step = newton_step(known, free)
            # Twice the rise that a parabola predicts: the squared size of the step.
            decrement = max(float(step.dot(point.gradient)), 0.0)
            size = float(np.sqrt(np.float64(decrement) / point.dispersion))
            length, reach = math.sqrt(step.dot(step)), math.sqrt(position.dot(position))
            settled = size < precision or length <= 1e-14 * reach or not decrement
            diverging = settled  # if the step is long all the same, the slope has flattened out
            if before is not None:
                # The next change in the information is about the last times `shrinkage`.
                shrinkage = size / size_before
                then, now = (
                    step.dot(before.information.dot(step)),
                    step.dot(point.information.dot(step)),
                )
                change = abs(float(then / now) - 1)
                settled |= point.exact and shrinkage * change * max(1, size) < precision
                if 0 < shrinkage <= SLOW and change <= SLOW:
                    diverging = False  # closing in on a maximum, however flat
                elif size < DIVERGING_SIZE and shrinkage > SLOW and change > SLOW:
                    diverging = True
        short = length <= max(SHORT_STEP, precision) * (1 + reach)
        if settled and short:
            last = point._replace(value=point.value + decrement / 2)
            return Optimum(position + step, last, step, "converged")
        if stop_on_divergence and diverging and not short:
            # Along an exponential tail, what is left to decrement is twice what a parabola says.
            return Optimum(
                position, point._replace(value=point.value + decrement), step, "diverging"
            )
        most = 1.0
        if step_scales is not None and (further := largest_move(step_scales, step)) > LONGEST_STEP:
            most = min(1.0, (LONGEST_STEP + largest_move(step_scales, position)) / further)
        found = _line_search(objective, position, point, step, size, most)
        if found is None:
            break
        share, reached = found
        evaluations += 1 + round(math.log2(most / share))
        if evaluations > MAX_EVALUATIONS:
            break
        if not reached.exact:
            correction = _corrected(correction, share * step, point, reached)
        before, size_before = point if share == 1 else None, size
        position, point = position + share * step, reached
    return Optimum(position, point, step, "failed")


def largest_move(step_scales: Floats, parameters: Floats) -> float:
    return float(np.abs(step_scales @ parameters).max(initial=0))


def _corrected(correction: Floats, step: Floats, before: Point, after: Point) -> Floats:
    """Learn what a stand-in for the information lacks, by the symmetric rank-one update.

    Without it, convergence can be linear and slow.
    """
    assumed = (before.information + after.information) / 2 + correction
    error = before.gradient - after.gradient - assumed @ step
    along = float(error @ step)
    if abs(along) > 1e-3 * np.linalg.norm(error) * np.linalg.norm(step):
        correction = correction + np.outer(error, error) / along
    root = inverse_root(after.information)
    values, vectors = np.linalg.eigh(root.T @ correction @ root)
    back = after.information @ root @ vectors
    return np.asarray(back * np.maximum(values, -0.999) @ back.T)  # the sum stays positive definite


def _line_search(
    objective: Objective, position: Floats, point: Point, step: Floats, size: float, most: float
) -> tuple[float, Point] | None:
    """Halve the step until the value rises. Near the maximum only slopes can tell that."""
    slope = step.dot(point.gradient)
    noise = VALUE_NOISE * (abs(point.value) + point.dispersion)
    for halvings in range(MAX_HALVINGS):
        share = most * 0.5**halvings
        trial = objective(position + share * step)
        if not is_valid(trial):
            continue
        level = trial.value >= point.value - noise and step.dot(trial.gradient) > -OVERSHOOT * slope
        if level or size < ROUNDING_SIZE:
            return share, trial
    return None
