"""Ordinal regression, and the score test that its slopes are the same at every cut."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from farr.core.errors import FarrError, check_choice
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.engine.products import Block, Sums
from farr.engine.starts import sound_basis
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, weighted
from farr.inference.inference import Inference
from farr.inference.measures import LOG_LOG_DIFFERENCE, ODDS_RATIO, PROBIT_DIFFERENCE, Measure
from farr.models.base.category_model import CategoryModel
from farr.models.base.info import ModelInfo, Outcome, RCall
from farr.models.base.links import Cloglog, Link, Logit, Probit
from farr.models.base.model import Departures
from farr.models.categorical.cumulative_link import CumulativeLink, ProportionalOdds
from farr.models.fit import Fit
from farr.models.frames.categories import Categories, category_weights
from farr.models.frames.model_frame import model_frame_of
from farr.models.registry import register
from farr.models.sandwich import KINDS, read_vcov
from farr.models.spec import Spec

MAX_DEPARTURES = 2000  # cuts times columns
# Each link with its likelihood, its measure, and the model's name.
_LINKS: dict[str, tuple[type[Link], type[CumulativeLink], Measure, str]] = {
    "logit": (Logit, ProportionalOdds, ODDS_RATIO, "logistic"),
    "probit": (Probit, CumulativeLink, PROBIT_DIFFERENCE, "probit"),
    "cloglog": (Cloglog, CumulativeLink, LOG_LOG_DIFFERENCE, "complementary log-log"),
}


@register(ordinal={})
def ordinal(
    formula: str,
    data: Data,
    *,
    order: Sequence[Any] | None = None,
    link: Literal["logit", "probit", "cloglog"] = "logit",
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    client: Any = None,
) -> Fit:
    """Fit a proportional odds model to ordered categories.

    Agrees with R's `MASS::polr` and `ordinal::clm`, which take the same values of `link`.
    `order` lists the categories from lowest to highest. Numbers, and columns with an order of
    their own, need none. An odds ratio above 1 means higher categories. Whole weights count people.

    >>> fit = farr.ordinal("response ~ treatment + age", "example:cohort")
    >>> list(fit.coef)
    ['treatmentdrug', 'age', 'none|partial', 'partial|full']

    :section: Fit a model (3)
    :title: Ordinal regression
    :command: farr ordinal "response ~ treatment + age" example:cohort --order none,partial,full
    """
    check_choice("link", link, _LINKS)
    kind = read_vcov(vcov, cluster is not None, kinds=KINDS[:2])
    options = {"weights": weights, "subset": subset, "offset": offset, "cluster": cluster}
    model_frame = model_frame_of(
        formula, data, baseline=True, designs=True, client=client, **options
    )
    found = Categories(
        replace(model_frame, rows=model_frame.rows.checked_finite()), "An ordinal model"
    )
    names, notes = found.in_order(order)
    model_frame = found.coded(names)
    rows = model_frame.rows.cached()
    totals = category_weights(rows, len(names))
    to_probability, likelihood, measure, name = _LINKS[link]
    assumption = " (proportional odds)" if to_probability is Logit else ""
    info = ModelInfo(
        title=f"Ordinal {name} regression",
        method=f"ordinal {name}{assumption} regression",
        kind="ordinal" if to_probability is Logit else f"ordinal, {link} link",
        distribution=(Outcome.ORDERED, to_probability),
        outcome=Outcome.ORDERED,
        measure=measure,
        link=to_probability,
        categories=tuple(names),
        proportional="odds",
    )
    basis = sound_basis(rows, model_frame.design)
    model = OrdinalModel(model_frame, info, likelihood(rows, basis, names, totals, to_probability))
    chosen = {} if to_probability is Logit else {"link": link}
    spec = Spec.of("ordinal", model_frame, order=names, **chosen, vcov=vcov)
    return Fit.of(spec, model, [*notes, *model.notes()], kind)


class OrdinalModel(CategoryModel):
    likelihood: CumulativeLink

    def summary_lines(self) -> list[str]:
        order, measure = " < ".join(self.info.categories), self.info.measure
        reading = "the odds are" if measure.is_ratio else f"the {measure.quantity} is that"
        line = f"Order of {self.model_frame.outcome}: {order}; {reading} of being higher"
        return [line, self.count_line()]

    def effective_size(self) -> tuple[float, str]:
        totals = self.counts
        return float(totals.sum() - totals.max()), "rows outside the commonest category"

    def r_call(self, inference: Inference, level: float) -> RCall:
        link = () if self.info.link is Logit else (f'link = "{self.info.link.name}"',)
        return RCall("ordinal::clm", link, prediction="predict(fit, {new})$fit")

    def departures(self, transform: str = "km") -> Departures:
        """Towards the model that has its own slopes at each cut, with expected information."""
        slopes, cuts = self.likelihood.axes, len(self.info.categories) - 1
        axes = np.hstack([np.eye(len(slopes), 1), slopes])
        if cuts < 2:
            raise FarrError(
                "With two categories there is only one cut, so there is nothing to test."
            )
        if cuts * axes.shape[1] > MAX_DEPARTURES:
            raise FarrError(
                "There are too many categories and terms to test. Merge some categories."
            )
        score, information = self._by_cut(axes)
        # Each cut has an intercept and slopes. The model lets only the intercepts differ.
        contrasts, picks = (
            np.linalg.qr(np.ones((cuts, 1)), mode="complete").Q,
            np.eye(axes.shape[1]),
        )
        common = np.kron(contrasts[:, :1], picks[:, 1:])
        fitted = np.hstack([np.kron(np.eye(cuts), picks[:, :1]), common])
        extra = np.kron(contrasts[:, 1:], picks[:, 1:])
        shared, unadjusted = fitted.T @ information @ extra, extra.T @ information @ extra
        regression = np.linalg.solve(fitted.T @ information @ fitted, shared)
        return Departures(
            score @ (extra - fitted @ regression),
            unadjusted - shared.T @ regression,
            unadjusted,
            float(information.reshape(cuts, len(picks), cuts, -1)[:, 0, :, 0].trace()),
            self.likelihood.to_coefficients[: len(axes) - 1, : slopes.shape[1]],
        )

    def _by_cut(self, axes: Floats) -> tuple[Floats, Floats]:
        """The score and the expected information, which links each cut only to its neighbours."""
        layout, cuts, rank = self.basis.layout, len(self.info.categories) - 1, axes.shape[1]

        def summarise(frame: Frame) -> tuple[Floats, tuple[Sums, ...], tuple[Sums, ...]]:
            block, linear = Block(layout, frame), self.linear_predictors(self.block(frame))
            scores = weighted(self.likelihood.log_gradient(linear, frame.outcomes[0]), frame)
            density = self.info.link(linear).slope
            inverse = weighted(1 / np.maximum(self.likelihood.probabilities(linear), 1e-300), frame)
            diagonal = density * density * (inverse[:-1] + inverse[1:])
            neighbours = density[:-1] * density[1:] * inverse[1:-1]
            return (
                np.array([block.transposed_times(score) for score in scores]),
                tuple(block.cross(weights, last=False) for weights in diagonal),
                tuple(block.cross(weights, last=False) for weights in neighbours),
            )

        score, diagonal, neighbours = self.model_frame.rows.total(summarise)
        information = np.zeros((cuts, rank, cuts, rank))
        for cut, sums in enumerate(diagonal):
            information[cut, :, cut] = axes.T @ layout.gram(sums) @ axes
        for cut, sums in enumerate(neighbours):
            shared = -axes.T @ layout.gram(sums) @ axes
            information[cut, :, cut + 1] = information[cut + 1, :, cut] = shared
        return (score @ axes).ravel(), information.reshape(cuts * rank, -1)
