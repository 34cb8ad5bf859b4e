"""Likelihoods that compare rows within sets, so that the intercept cancels, as some columns may."""

from functools import cached_property

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Floats
from farr.engine.basis import Basis
from farr.engine.newton import Point
from farr.engine.triangles import upper_factor
from farr.inference.coefficient_index import CoefficientIndex
from farr.models.base.likelihood import LogLikelihood

# Information this small for each event, in a column of unit variance, is rounding.
NO_INFORMATION = 1e-10


def slope_axes(basis: Basis) -> Floats:
    """Centred, uncorrelated combinations of unit variance. The intercept's axis cancels."""
    return np.asarray(basis.orthonormal[:, 1:] * np.sqrt(basis.weight))


class SlopesLikelihood(LogLikelihood):
    @cached_property
    def axes(self) -> Floats:
        return slope_axes(self.basis)

    @cached_property
    def coef_index(self) -> CoefficientIndex:
        return CoefficientIndex.without_intercept(self.basis.layout.design)

    @cached_property
    def to_coefficients(self) -> Floats:
        return np.asarray(self.basis.transform @ self.axes)[1:]

    @property
    def null(self) -> Floats:
        return np.zeros(self.axes.shape[1])


def flat_columns(basis: Basis, at_null: Point, events: float) -> tuple[list[int], Floats]:
    """The columns that add no information to earlier ones, and the combinations that show it."""
    left = at_null.information / events
    if not np.isfinite(left).all():
        raise FarrError("The offset is too large: it is added to the log of the hazard or odds.")
    directions, flat = np.eye(len(left)), []
    if upper_factor(left - NO_INFORMATION * directions) is None:  # an eigenvalue is less
        for axis in range(len(left)):
            if left[axis, axis] < NO_INFORMATION:
                flat.append(axis)
                continue
            slopes = left[axis, axis + 1 :] / left[axis, axis]
            left[axis + 1 :, axis + 1 :] -= np.outer(left[axis + 1 :, axis], slopes)
            directions[:, axis + 1 :] -= np.outer(directions[:, axis], slopes)
    columns = np.flatnonzero(basis.kept)[1:][flat].tolist()
    return columns, np.asarray(basis.transform @ slope_axes(basis) @ directions[:, flat])
