"""Stacks of small matrices, one for each group, with the groups along the last axis.

LAPACK would take them one at a time. Here each entry is a vector across all the groups.
"""

from functools import partial, reduce

import numpy as np

from farr.data.columns import Array, Floats

# A pivot under this share of its diagonal entry is 0: the group cannot tell that effect apart.
SINGULAR = 1e-10


def times(*stacks: Array) -> Floats:
    """The product, group by group. A plain matrix stands for the same one in every group."""
    return reduce(partial(np.einsum, "ij...,jk...->ik..."), stacks)


def transposed(stack: Floats) -> Floats:
    return stack.swapaxes(0, 1)


def cholesky(stack: Floats) -> Floats:
    """Lower triangular L with L L' the matrix, which may be singular: L then has a zero column."""
    lower = np.zeros_like(stack)
    for j in range(len(stack)):
        column = stack[j:, j] - np.einsum("ik...,k...->i...", lower[j:, :j], lower[j, :j])
        is_positive = column[0] > SINGULAR * stack[j, j]
        lower[j:, j] = column * (is_positive / np.sqrt(np.where(is_positive, column[0], 1)))
    return lower


def inverse_lower(lower: Floats) -> Floats:
    """Of a Cholesky factor, with a zero row for each of its zero columns."""
    inverse = np.zeros_like(lower)
    for i in range(len(lower)):
        inverse[i, :i] = -np.einsum("k...,kj...->j...", lower[i, :i], inverse[:i, :i])
        inverse[i, i] = 1
        inverse[i] *= np.divide(
            1, lower[i, i], out=np.zeros_like(lower[i, i]), where=lower[i, i] > 0
        )
    return inverse


def inverse_and_log_det(stack: Floats) -> tuple[Floats, Floats]:
    """Of symmetric matrices. The log is not finite for one that is not positive definite."""
    lower = cholesky(stack)
    root = inverse_lower(lower)
    with np.errstate(divide="ignore"):
        return times(transposed(root), root), 2 * np.log(np.einsum("ii...->i...", lower)).sum(
            axis=0
        )


def inverse_among(matrix: Floats, present: Array) -> tuple[Floats, Floats]:
    """For each column of `present`, the inverse and log determinant of the rows and columns that
    it marks. The inverse has zeros elsewhere."""
    both = present[:, None] & present
    padded = np.where(both, matrix[..., None], np.eye(len(matrix))[..., None])
    inverse, log_dets = inverse_and_log_det(padded)
    return inverse * both, log_dets


def plus_identity(stack: Floats) -> Floats:
    return stack + np.eye(len(stack))[..., None]
