"""Each row's pull on a fit, which robust errors and diagnostics are both made from."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.engine.products import Block
from farr.engine.quadratic import QuadraticForm
from farr.formula.frame import Frame

if TYPE_CHECKING:
    from farr.models.fit import Fit


class Pull(NamedTuple):
    """For a block of rows. Scores and working weights include the prior weights."""

    block: Block  # in the model's well-conditioned basis
    linear: Floats
    score: Floats  # the slope of minus half the deviance in the linear predictor
    working: Array  # the expected information in the linear predictor
    leverage: Callable[[], Floats]


class Pulls:
    def __init__(self, fit: "Fit") -> None:
        self.fit, self.basis = fit, fit.model.basis
        # S, where S S' is the inverse information for the columns of Z, with no dispersion.
        self.root = np.linalg.solve(self.basis.transform, fit.model.unit_root)

    @cached_property
    def _form(self) -> QuadraticForm:
        return QuadraticForm(self.basis.layout, np.asarray(self.root @ self.root.T, np.float64))

    def __call__(self, frame: Frame) -> Pull:
        block, linear = Block(self.basis.layout, frame), self.fit.linear_predictor(frame)
        score, working = self.fit.model.scores(frame, linear)
        return Pull(
            block, linear, score, working, lambda: np.minimum(working * self._form(block), 1)
        )
