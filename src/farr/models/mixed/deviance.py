"""A linear mixed model's deviance, with the coefficients and the residual variance profiled out.

With S = C' V^-1 C and n the rows (less the coefficients, for REML), it is
log |V| + n log(residual squares), plus log |X' V^-1 X| for REML (Bates and others, 2015).
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.quasi_newton import Minimum, central_differences, positive_inverse_root
from farr.inference.small_sample import KenwardRoger, Satterthwaite
from farr.models.mixed.marginal_covariance import Evaluation, MarginalCovariance
from farr.models.mixed.structures import split

# For Kenward and Roger's second differences: a share of each variance, and of its standard error.
VARIANCE_STEP, ERROR_STEP = 1e-4, 1e-2


class GeneralisedLeastSquares(NamedTuple):
    """The fit of r on X, at some covariance."""

    evaluation: Evaluation
    inverse: Array  # of X' V^-1 X
    log_det: float  # of X' V^-1 X
    shift: Floats  # of the coefficients from those of least squares
    squares: float

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        sums = evaluation.sums
        inverse = np.linalg.inv(sums[:-1, :-1])
        shift = inverse @ sums[:-1, -1]
        log_det = float(np.linalg.slogdet(sums[:-1, :-1]).logabsdet)
        return cls(evaluation, inverse, log_det, shift, float(sums[-1, -1] - shift @ sums[:-1, -1]))


class ProfiledDeviance:
    def __init__(self, covariance: MarginalCovariance, rows: int, rank: int, reml: bool) -> None:
        self.covariance, self.reml, self.n = covariance, reml, rows - rank if reml else rows
        self._known: dict[bytes, tuple[float, Floats, GeneralisedLeastSquares]] = {}

    def matrices(self, parameters: Floats) -> list[Floats]:
        structures = self.covariance.structures
        return [s.matrix(p) for s, p in zip(structures, split(structures, parameters), strict=True)]

    def _middle(self, fit: GeneralisedLeastSquares) -> Floats:
        """The deviance's gradient in C' V^-1 C."""
        residual = np.append(-fit.shift, 1)
        middle: Floats = self.n / fit.squares * np.outer(residual, residual)
        if self.reml:
            middle[:-1, :-1] += fit.inverse
        return middle

    def _evaluated(self, parameters: Floats) -> tuple[float, Floats, GeneralisedLeastSquares]:
        if (key := parameters.tobytes()) not in self._known:
            fit = GeneralisedLeastSquares.of(self.covariance.at(self.matrices(parameters)))
            value = fit.evaluation.log_det + self.n * np.log(fit.squares)
            if self.reml:
                value += fit.log_det
            structures = self.covariance.structures
            parts = zip(
                structures,
                split(structures, parameters),
                fit.evaluation.gradient(self._middle(fit)),
                strict=True,
            )
            gradient = np.concatenate([s.gradient(p, in_matrix) for s, p, in_matrix in parts])
            without_gradient = fit.evaluation._replace(gradient=list)  # to free its memory
            self._known[key] = float(value), gradient, fit._replace(evaluation=without_gradient)
        return self._known[key]

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        try:
            with np.errstate(all="ignore"):
                value, gradient, _ = self._evaluated(parameters)
        except (np.linalg.LinAlgError, ZeroDivisionError):
            value = np.nan
        return (value, gradient) if np.isfinite(value) else (np.inf, np.zeros(len(parameters)))

    def in_matrices(self, matrices: Sequence[Floats]) -> list[Floats]:
        """Its gradient in each covariance matrix."""
        fit = GeneralisedLeastSquares.of(self.covariance.at(matrices))
        return fit.evaluation.gradient(self._middle(fit))

    def fit_at(self, parameters: Floats) -> GeneralisedLeastSquares:
        return self._evaluated(parameters)[2]

    def dispersion_at(self, parameters: Floats) -> float:
        return self.fit_at(parameters).squares / self.n

    def satterthwaite(self, minimum: Minimum, root: Floats, df: float) -> Satterthwaite:
        """`root` is that of the coefficients' covariance.

        The parameters have the covariance 2 / Hessian. Given them, the log of the residual
        variance has the variance 2 / n, which is independent.
        """

        def covariance(parameters: Floats) -> Floats:
            return self.dispersion_at(parameters) * self.fit_at(parameters).inverse

        slopes = central_differences(covariance, minimum.differentiated_at)
        by_sd = np.tensordot(np.sqrt(2) * positive_inverse_root(minimum.hessian).T, slopes, 1)
        whitening = np.linalg.inv(root)
        of_scale = np.sqrt(2 / self.n) * np.eye(len(root))
        return Satterthwaite(df, derivatives=np.array([*whitening @ by_sd @ whitening.T, of_scale]))

    def kenward_roger(
        self, parameters: Floats, root: Floats, df: float, least: float, observed: bool
    ) -> tuple[Floats, KenwardRoger]:
        """The root of the inflated covariance, and its degrees of freedom.

        Where V is linear in its parameters, the inflation is minus the sum of the covariance's
        second derivatives along their standard deviations, and their expected information is minus
        half the Hessian of log |V| + log |X' V^-1 X|. pbkrtest uses that, and mmrm the `observed`.
        Steps are a share of each variance plus `least`.
        """
        matrices, structures = self.matrices(parameters), self.covariance.structures
        directions = [
            (i, tangent * np.sqrt(np.outer(sizes := matrices[i].diagonal() + least, sizes)))
            for i, (s, p) in enumerate(zip(structures, split(structures, parameters), strict=True))
            for tangent in s.tangents(p)
        ]
        dispersion = self.dispersion_at(parameters)

        def moved(steps: Floats) -> tuple[float, Floats]:
            """The last step scales the whole of V. Gives the objective and the covariance."""
            scale, changed = 1 + steps[-1], [matrix.copy() for matrix in matrices]
            for step, (i, direction) in zip(steps, directions, strict=False):
                changed[i] += step / scale * direction
            fit = GeneralisedLeastSquares.of(self.covariance.at(changed))
            logs = fit.evaluation.log_det + fit.log_det + self.n * np.log(scale)
            value = logs + fit.squares / (dispersion * scale) if observed else -logs
            return value, dispersion * scale * fit.inverse

        size = len(directions) + 1
        steps, hessian = VARIANCE_STEP * np.eye(size), np.empty((size, size))
        for i, j in combinations_with_replacement(range(size), 2):
            corners = (
                a * b * moved(a * steps[i] + b * steps[j])[0] for a in (1, -1) for b in (1, -1)
            )
            hessian[i, j] = hessian[j, i] = sum(corners) / (2 * VARIANCE_STEP) ** 2
        # Where V is not linear in a correlation, its observed information has a further term.
        for i, curvature in enumerate(structures[0].curvatures(parameters) if observed else []):
            (gradient,) = self.in_matrices(matrices)
            hessian[i, i] += np.sum(gradient * curvature)
        sds = np.sqrt(2) * positive_inverse_root(hessian).T
        lengths = np.minimum(ERROR_STEP, 10 * VARIANCE_STEP / np.abs(sds).max(axis=1))[
            :, None, None
        ]
        up, down = (
            np.array([moved(sign * h.item() * sd)[1] for h, sd in zip(lengths, sds, strict=True)])
            for sign in (1, -1)
        )
        plain, whitening = root @ root.T, np.linalg.inv(root)
        inflated = np.linalg.cholesky(plain - ((up + down - 2 * plain) / lengths**2).sum(axis=0))
        derivatives = whitening @ ((up - down) / (2 * lengths)) @ whitening.T
        return inflated, KenwardRoger(
            df, derivatives=derivatives, to_plain=np.linalg.solve(inflated, root)
        )
