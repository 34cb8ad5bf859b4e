"""A generalised mixed model's deviance and its gradient, with the effects integrated out."""

import math

import numpy as np

from farr.data.columns import Floats
from farr.engine.products import Block
from farr.engine.triangles import as_dense
from farr.formula.frame import weighted_sum
from farr.models.base.families import NegativeBinomial
from farr.models.base.links import Log
from farr.models.glm.model import GeneralisedModel
from farr.models.mixed.conditional import GivenEffects, Integrator, Outcomes
from farr.models.mixed.factors import GroupingFactor
from farr.models.mixed.independent_parts import independent_parts
from farr.models.mixed.laplace import Effects, Laplace
from farr.models.mixed.quadrature import Quadrature
from farr.models.mixed.structures import split

THETA_STEP = 1e-4  # in log theta


class IntegratedDeviance:
    """Of the coefficients along the plain model's axes, each factor's L, and then any log theta."""

    def __init__(self, plain: GeneralisedModel, factors: list[GroupingFactor]) -> None:
        self.rows, self.axes = plain.model_frame.rows.cached(), as_dense(plain.likelihood.axes)
        self.structures = [factor.structure for factor in factors]
        self.conditional, self.estimates_theta = GivenEffects(plain.family, plain.link), False
        frames = list(self.rows.map(lambda frame: frame))
        self.frames, self._blocks = frames, [Block(plain.basis.layout, frame) for frame in frames]
        self._ends = np.cumsum([len(frame) for frame in frames])[:-1]
        weights, offsets = [f.weights for f in frames], [f.offset for f in frames]
        self._offset: Floats | None = None if offsets[0] is None else np.concatenate(offsets)  # type: ignore[arg-type]
        self.outcomes = Outcomes(
            np.concatenate([frame.outcomes[0] for frame in frames], dtype=np.float64),
            None if weights[0] is None else np.concatenate(weights),  # type: ignore[arg-type]
        )
        self.effects = [
            Effects(
                np.concatenate([factor.groups.codes(frame) for frame in frames], dtype=np.intp),
                len(factor.groups),
                np.hstack([factor.scaled_columns(frame) for frame in frames]),
            )
            for factor in factors
        ]
        self.is_scalar = factors[0].size == len(factors[0].groups) and not factors[1:]
        codes, _, columns = self.effects[0]
        self.integrator: Integrator = (
            Quadrature(codes, columns[0], self.outcomes, 1)
            if self.is_scalar
            else Laplace(self.effects, self.outcomes, independent_parts(self.rows, factors))
        )

    def parts(self, parameters: Floats) -> tuple[Floats, list[Floats]]:
        rank, end = self.axes.shape[1], len(parameters) - self.estimates_theta
        shares = split(self.structures, parameters[rank:end])
        return parameters[:rank], [
            s.factor(p) for s, p in zip(self.structures, shares, strict=True)
        ]

    def constant(self, conditional: GivenEffects) -> float:
        """What the integrators leave out of the deviance."""
        saturated = sum(weighted_sum(conditional.family.saturated(f), f) for f in self.frames)
        return 2 * (conditional.constant(self.outcomes) - saturated)

    def with_theta(self, log_theta: float) -> GivenEffects:
        return GivenEffects(NegativeBinomial(theta=math.exp(log_theta)), Log)

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        fixed, roots = self.parts(parameters)
        linear = np.concatenate([block.times(self.axes @ fixed) for block in self._blocks])
        if self._offset is not None:
            linear += self._offset
        in_theta, constant = [], 0.0
        if self.estimates_theta:
            up, down = (
                self.integrator(near, linear, roots).deviance + self.constant(near)
                for near in (self.with_theta(parameters[-1] + h) for h in (THETA_STEP, -THETA_STEP))
            )
            in_theta = [(up - down) / (2 * THETA_STEP)]
            self.conditional = self.with_theta(parameters[-1])
            constant = self.constant(self.conditional)
        value, in_linear, in_roots = self.integrator(self.conditional, linear, roots)
        by_block = zip(self._blocks, np.split(in_linear, self._ends), strict=True)
        in_fixed = sum(block.transposed_times(part) for block, part in by_block) @ self.axes
        in_factors = (s.of_factor(g) for s, g in zip(self.structures, in_roots, strict=True))
        return value + constant, np.concatenate([in_fixed, *in_factors, in_theta])
