"""Weighted least squares: one pass when the data allows, refined when it does not."""

from math import fsum
from typing import NamedTuple

import numpy as np

from farr.data.columns import Floats
from farr.engine import doubled
from farr.engine.basis import MAX_AMPLIFICATION, Basis, find_basis
from farr.engine.products import Target
from farr.engine.rows import Rows
from farr.formula.design import Design
from farr.formula.frame import Frame

MAX_REFINEMENTS = 4
# Each refinement gains about ten digits, so after a step this small the next would be nothing.
SETTLED = 1e-7


class Solution(NamedTuple):
    basis: Basis
    coefficients: Floats  # zero for a column that is not kept
    root: Floats  # root root' is the inverse of X'WX
    effects: Floats  # the target along each kept column, once earlier ones are allowed for
    residual_squares: float


def least_squares(rows: Rows, design: Design, target: Target) -> Solution:
    basis = find_basis(rows, design, target)
    orthonormal = basis.orthonormal
    effects = basis.gram[:-1, -1] @ orthonormal
    root = basis.layout.in_x(orthonormal, overwrite=True)
    coefficients = root @ effects
    coefficients[:1] += basis.layout.target_centre
    squares = float(basis.pivots[-1])
    columns, outcome = basis.amplification[:-1][basis.kept].max(initial=1), basis.amplification[-1]
    if columns * outcome > MAX_AMPLIFICATION or basis.layout.replaced.keys() & set(
        np.flatnonzero(basis.kept).tolist()
    ):
        coefficients, squares = _refine(rows, design, target, coefficients, root)
    return Solution(basis, coefficients, root, effects, squares)


def _refine(
    rows: Rows, design: Design, target: Target, coefficients: Floats, root: Floats
) -> tuple[Floats, float]:
    """Correct the coefficients from residuals and their products taken in doubled precision."""

    # The corrections are kept apart, so that the coefficients too have more digits than a double.
    parts = [coefficients]

    def summarise(frame: Frame) -> tuple[Floats, float]:
        residuals = doubled.exact(target(frame))
        for part in parts:
            residuals = doubled.combine(design, frame, -part, start=residuals)
        weighted = doubled.scaled(residuals, frame.weights)
        return doubled.correlate(design, frame, weighted), float(weighted.high @ residuals.high)

    for _ in range(MAX_REFINEMENTS):
        products, squares = zip(*rows.map(summarise), strict=True)
        effects = np.array([fsum(column) for column in np.concatenate(products).T]) @ root
        parts.append(root @ effects)
        gain, before = float(effects @ effects), fsum(squares)
        if (np.abs(parts[-1]) <= SETTLED * np.abs(parts[0])).all() and gain <= SETTLED * before:
            break
    return np.sum(parts[::-1], axis=0), max(0.0, before - gain)
