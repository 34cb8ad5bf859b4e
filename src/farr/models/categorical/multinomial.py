"""Multinomial logistic regression: the log odds of each category against a reference."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from farr.core.errors import FarrError
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.engine.newton import Point
from farr.engine.products import Block, Sums
from farr.engine.starts import sound_basis
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, weighted, weighted_sum
from farr.formula.terms import MAX_COLUMNS
from farr.inference.coefficient_index import CoefficientIndex
from farr.inference.inference import Inference
from farr.inference.measures import ODDS_RATIO
from farr.models.base.category_model import CategoryLikelihood, CategoryModel
from farr.models.base.info import ModelInfo, Outcome, RCall
from farr.models.base.links import Logit
from farr.models.fit import Fit
from farr.models.frames.categories import Categories, category_weights
from farr.models.frames.model_frame import model_frame_of
from farr.models.registry import register
from farr.models.sandwich import KINDS, read_vcov
from farr.models.spec import Spec


@register(multinomial={})
def multinomial(
    formula: str,
    data: Data,
    *,
    reference: Any = None,
    weights: PerRow = None,
    subset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    client: Any = None,
) -> Fit:
    """Fit a multinomial logistic regression. Agrees with R's `nnet::multinom`, fully converged.

    Each category is compared with the `reference`, by default the first. A coefficient's name is
    its outcome and term, as in "nursing:age". Whole weights count people.

    >>> fit = farr.multinomial("care ~ age", "example:cohort")
    >>> list(fit.coef)
    ['rehabilitation:(Intercept)', 'rehabilitation:age', 'nursing:(Intercept)', 'nursing:age']

    :section: Fit a model (4)
    :title: Multinomial regression
    :purpose: Fit a multinomial logistic regression to unordered categories.
    :command: farr multinomial "care ~ age + sex" example:cohort --reference home
    """
    kind = read_vcov(vcov, cluster is not None, kinds=KINDS[:2])
    model_frame = model_frame_of(
        formula, data, designs=True, weights=weights, subset=subset, cluster=cluster, client=client
    )
    if model_frame.rows.recipe.offsets or not len(model_frame.design):
        raise FarrError("A multinomial model needs a term or an intercept, and takes no offset.")
    found = Categories(
        replace(model_frame, rows=model_frame.rows.checked_finite()), "A multinomial model"
    )
    names = found.with_first(reference)
    if (size := (len(names) - 1) * len(model_frame.design)) > MAX_COLUMNS:
        raise FarrError(
            f"The model has {size} coefficients, and the limit is {MAX_COLUMNS}. "
            "Merge rare categories, or use fewer terms."
        )
    model_frame = found.coded(names)
    rows = replace(model_frame.rows, width=model_frame.rows.width + 2 * len(names)).cached()
    totals = category_weights(rows, len(names))
    info = ModelInfo(
        title="Multinomial logistic regression",
        method="multinomial logistic regression",
        kind="multinomial",
        distribution=Outcome.UNORDERED,
        outcome=Outcome.UNORDERED,
        measure=ODDS_RATIO,
        link=Logit,
        categories=tuple(names),
    )
    likelihood = MultinomialLikelihood(rows, sound_basis(rows, model_frame.design), names, totals)
    model = MultinomialModel(model_frame, info, likelihood)
    spec = Spec.of("multinomial", model_frame, reference=names[0], vcov=vcov)
    return Fit.of(spec, model, model.notes(), kind)


class MultinomialModel(CategoryModel):
    def summary_lines(self) -> list[str]:
        reference = f"{self.model_frame.outcome} = {self.info.categories[0]}"
        return [f"Reference outcome: {reference}; the odds are against that", self.count_line()]

    def effective_size(self) -> tuple[float, str]:
        totals = self.counts
        return float(totals.min()), f"rows of {self.info.categories[totals.argmin()]}"

    def r_call(self, inference: Inference, level: float) -> RCall:
        converged = "Hess = TRUE, reltol = 1e-15, maxit = 5000, MaxNWts = 1e4, trace = FALSE"
        plain = "vcov(model)  # R has no robust errors for this model, so its intervals differ"
        return RCall(
            "nnet::multinom",
            (converged,),
            covariance=None if inference.is_model_based else plain,
            prediction='predict(fit, {new}, type = "probs")',
        )


class MultinomialLikelihood(CategoryLikelihood):
    @cached_property
    def axes(self) -> Floats:
        return np.asarray(self.basis.orthonormal * np.sqrt(self.basis.weight))

    @cached_property
    def coef_index(self) -> CoefficientIndex:
        return CoefficientIndex.by_outcome(self.basis.layout.design, self.categories[1:])

    @cached_property
    def to_coefficients(self) -> Array:
        return np.kron(np.eye(len(self.categories) - 1), self.basis.transform @ self.axes)

    @cached_property
    def null(self) -> Floats:
        parameters = np.zeros((len(self.categories) - 1, self.axes.shape[1]))
        if self.basis.layout.design.intercept:
            parameters[:, 0] = np.log(self.totals[1:] / self.totals[0]) / self.axes[0, 0]
        return parameters.ravel()

    def __call__(self, parameters: Floats, with_information: bool = True) -> Point:
        size, layout, rank = len(self.categories), self.basis.layout, self.axes.shape[1]
        in_z = parameters.reshape(size - 1, rank) @ self.axes.T
        pairs = list(combinations(range(size), 2)) if with_information else []

        def summarise(frame: Frame) -> tuple[float, Floats, tuple[Sums, ...]]:
            block, category = Block(layout, frame), frame.outcomes[0]
            each = self.probabilities(np.array([block.times(values) for values in in_z]))
            observed = each.ravel().take(category * len(frame) + np.arange(len(frame)))
            logs = np.log(
                observed if frame.weights is None else np.where(frame.weights > 0, observed, 1)
            )
            scores = (weighted((category == k) - each[k], frame) for k in range(1, size))
            gradient = np.array([block.transposed_times(score) for score in scores])
            # Each pair of categories adds information as a logistic regression of the two would.
            sums = (block.cross(weighted(each[j] * each[k], frame), False) for j, k in pairs)
            return weighted_sum(logs, frame), gradient, tuple(sums)

        value, gradient, sums = self.rows.total(summarise)
        information = np.zeros((size, rank, size, rank))
        with np.errstate(all="ignore"):
            for (j, k), of_pair in zip(pairs, sums, strict=True):
                gram = self.axes.T @ layout.gram(of_pair) @ self.axes
                information[j, :, k] = information[k, :, j] = -gram
                information[j, :, j] += gram
                information[k, :, k] += gram
        square = information[1:, :, 1:].reshape(len(parameters), -1)
        unit = self.rows.row_counts.weight / self.rows.row_counts.used
        return Point(value, (gradient @ self.axes).ravel(), square, unit)

    def by_predictor(self, coefficients: Floats) -> Floats:
        return coefficients.reshape(len(self.categories) - 1, len(self.axes), coefficients.shape[1])

    def probabilities(self, linear: Floats) -> Floats:
        odds = np.vstack([np.zeros(linear.shape[1]), linear])
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        return np.asarray(np.multiply(odds, 1 / odds.sum(axis=0), out=odds))

    def log_gradient(self, linear: Floats, category: Array) -> Floats:
        chosen = category == np.arange(1, len(self.categories))[:, None]
        return np.asarray(chosen - self.probabilities(linear)[1:])

    def working(self, linear: Floats, category: Array, equation: int) -> tuple[Floats, Floats]:
        """Those of a logistic regression of the one outcome against the reference."""
        share = 1 / (1 + np.exp(-linear[equation]))
        either = (category == 0) | (category == equation + 1)
        return either * ((category != 0) - share), either * share * (1 - share)
