"""Cholesky's factor and its inverse. SciPy takes longer to load than a small matrix to solve."""

from typing import Any

import numpy as np

from farr.core.tuning import tuning
from farr.data.columns import Array, Floats

LEVELS_AT_ONCE = 64
SOLVED_BY_INVERSE = 24  # up to this size, one call that inverts is quicker than two that solve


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


def inverse_factor(matrix: Array) -> Floats | None:
    """The inverse of U, with U'U the matrix, if that is positive definite."""
    if len(matrix) >= tuning.wide_columns:
        levels = _diagonal_block(matrix)
        if len(levels) > 0.75 * len(matrix):
            return _inverse_factor_by_levels(matrix, levels)
    return _plain_inverse_factor(matrix)


def _plain_inverse_factor(matrix: Array) -> Floats | None:
    upper = upper_factor(matrix)
    return None if upper is None else inverted(upper)


def _diagonal_block(matrix: Array) -> range:
    """A long run of columns with no products among them, as the levels of one factor have."""
    ends = np.concatenate([[0], np.flatnonzero(matrix.diagonal(1)) + 1, [len(matrix)]])
    start, stop = ends[np.diff(ends).argmax() :][:2].tolist()
    size = stop - start
    filled = np.array(np.divmod(np.flatnonzero(matrix[start:stop, start:stop] != 0), size))
    first, second = filled[:, filled[0] < filled[1]]
    # Of two columns that have a product, the one nearer to an end of the run leaves it.
    is_early = first + second < size
    return range(
        start + first[is_early].max(initial=-1) + 1, start + second[~is_early].min(initial=size)
    )


def _inverse_factor_by_levels(matrix: Array, levels: range) -> Floats | None:
    """In time proportional to its entries, since levels meet only through the columns before them.

    Each column of the result is what is left of that column after all earlier ones, of length 1.
    """
    start, stop = levels.start, levels.stop
    squares, products = matrix.diagonal()[start:stop], matrix[:start, start:stop]
    within = np.array(matrix[:start, :start])  # the first columns, within the levels so far
    if not (squares > 0).all() or (root := _plain_inverse_factor(within)) is None:
        return None
    means = (products / squares).T
    result = np.zeros(matrix.shape)
    result[:start, :start] = root
    for done in range(0, len(levels), LEVELS_AT_ONCE):
        some = slice(done, min(done + LEVELS_AT_ONCE, len(levels)))
        if (root := _plain_inverse_factor(within)) is None:
            return None
        shared = root.T @ products[:, some]
        if (own := _plain_inverse_factor(np.diag(squares[some]) - shared.T @ shared)) is None:
            return None
        slopes, columns = root @ shared @ own, result[:, start + done : start + some.stop]
        columns[:start] = -slopes
        np.matmul(means[:done], slopes, out=columns[start : start + done])
        columns[start + done : start + some.stop] = own
        within -= products[:, some] @ means[some]
    if stop < len(matrix):
        earlier = result[:stop, :stop]
        shared = earlier.T @ matrix[:stop, stop:]
        if (own := _plain_inverse_factor(matrix[stop:, stop:] - shared.T @ shared)) is None:
            return None
        result[:stop, stop:], result[stop:, stop:] = earlier @ (shared @ -own), own
    return result


def solved(upper: Floats, vector: Floats) -> Floats:
    """The inverse of U'U, times a vector."""
    if len(upper) < tuning.wide_columns:
        return _substituted(upper, vector)
    from scipy.linalg import lapack

    return np.asarray(lapack.dpotrs(upper, vector)[0])


def _substituted(upper: Floats, vector: Floats) -> Floats:
    if len(upper) <= SOLVED_BY_INVERSE:
        root = inverted(upper)
        return np.asarray(root.dot(vector.dot(root)))
    # Reversed, U' is upper triangular, which `solve` takes by back substitution.
    return np.asarray(
        np.linalg.solve(upper, np.linalg.solve(upper.T[::-1, ::-1], vector[::-1])[::-1])
    )


def as_dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def sparse_rows(values: Floats, places: Array, width: int) -> Any:
    """A sparse matrix whose rows each have as many `values`, in the columns `places`."""
    from scipy.sparse import csr_array

    starts = values.shape[1] * np.arange(len(values) + 1)
    return csr_array((values.ravel(), places.ravel(), starts), (len(values), width))


def covariance_root(covariance: Floats) -> Floats:
    """S, where S S' is the covariance, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))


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
