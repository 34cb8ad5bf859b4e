"""Cholesky's factor and its inverse. SciPy takes longer to load than a small matrix to solve."""

from typing import Any

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Array, Floats


def upper_factor(matrix: Array) -> Floats | None:
    """U, with U'U the matrix, if that is positive definite."""
    if len(matrix) < tuning.wide_columns:
        try:
            return np.asarray(np.linalg.cholesky(matrix).T)
        except np.linalg.LinAlgError:
            return None
    from scipy.linalg import lapack

    upper, fault = lapack.dpotrf(matrix.T)
    return None if fault else np.asarray(upper)


def inverted(upper: Floats) -> Floats:
    """It may take the place of the factor."""
    if len(upper) < tuning.wide_columns:
        return np.asarray(np.linalg.inv(upper))
    from scipy.linalg import lapack

    return np.asarray(lapack.dtrtri(upper, overwrite_c=1)[0])


def solved(upper: Floats, vector: Floats) -> Floats:
    """The inverse of U'U, times a vector."""
    if len(upper) < tuning.wide_columns:
        root = inverted(upper)
        return np.asarray(root.dot(vector.dot(root)))
    from scipy.linalg import lapack

    return np.asarray(lapack.dpotrs(upper, vector)[0])


def as_dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def solved_sparse(matrix: Any, vector: Floats) -> Floats | None:
    """None if the matrix is singular."""
    from scipy.sparse.linalg import splu

    try:
        factors = splu(matrix.tocsc(), "COLAMD", 0.0, options={"SymmetricMode": True})
    except RuntimeError:
        return None
    return np.asarray(factors.solve(vector)) if (factors.U.diagonal() > 0).all() else None


def symmetric_inverse(matrix: Floats) -> tuple[Floats, float]:
    """Of a positive definite matrix, with its log-determinant."""
    from scipy.linalg import lapack

    upper, failed = lapack.dpotrf(matrix.T, clean=True)
    if failed:
        raise np.linalg.LinAlgError("not positive definite")
    log_det = 2 * float(np.log(upper.diagonal()).sum())
    half = lapack.dpotri(upper, overwrite_c=True)[0]
    inverse = half.T + half
    np.fill_diagonal(inverse, half.diagonal())
    return inverse, log_det
