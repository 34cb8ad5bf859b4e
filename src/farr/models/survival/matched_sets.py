"""Conditional logistic regression, which `glm` fits when its formula has strata()."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from farr.core.errors import FarrError, Note, count, listing
from farr.core.messages import Option
from farr.data.columns import Array, Floats
from farr.engine.basis import Basis, find_basis
from farr.engine.newton import Point
from farr.engine.rows import Rows
from farr.engine.starts import sound_basis
from farr.formula.frame import Frame
from farr.inference.inference import Inference
from farr.inference.measures import ODDS_RATIO
from farr.models.base.families import Binomial, Family
from farr.models.base.info import ModelInfo, Outcome, RCall, no_absolute_risk
from farr.models.base.likelihood_model import LikelihoodModel
from farr.models.base.links import Link, Logit
from farr.models.base.prediction import Prediction, PredictionRequest, Scale
from farr.models.fit import Fit
from farr.models.frames import outcomes
from farr.models.frames.aliasing import aliasing_notes
from farr.models.frames.clusters import Groups
from farr.models.frames.dropped_rows import why_fewer
from farr.models.frames.model_frame import ModelFrame
from farr.models.spec import Spec
from farr.models.survival.exact import ExactSets, SetCounts
from farr.models.survival.slopes import SlopesLikelihood, flat_columns, slope_axes

_LARGE_SETS = "Groups so large suit an ordinary logistic model: write factor() for strata()."


def conditional_logistic(
    spec: Spec, model_frame: ModelFrame, family: Family, link: type[Link], vcov: str | None
) -> Fit:
    """`spec` is what `glm` was asked, and `vcov` is what `read_vcov` made of that."""
    _require_supported(spec, model_frame, family, link, vcov)
    read, event = outcomes.binomial_outcome(model_frame, spec.options["event"], whole=True)
    assert event is not None
    model_frame = outcomes.read_with(model_frame, read)
    rows, design = model_frame.rows.cached(), model_frame.design
    sets = Groups(rows, rows.recipe.strata)
    keys = rows.collect(lambda frame: 2 * sets.codes(frame) + (frame.outcomes[0] == 0))
    cases, controls = np.bincount(keys, minlength=2 * len(sets)).reshape(-1, 2).T
    counts = SetCounts(cases + controls, cases)
    if not counts.fewer.any():
        raise FarrError(
            f"No set of {sets.name} has both a case and a control, so there is nothing to compare. "
            "strata() takes the column that a case shares with its controls. "
            f"{why_fewer(rows.row_counts)}".strip()
        )
    counts.require_feasible(len(design) - 1, "matched sets", _LARGE_SETS)
    members, basis = keys.argsort(kind="stable"), sound_basis(rows, design)
    likelihood = ConditionalLikelihood.of(rows, basis, counts, members)
    flat, directions = flat_columns(basis, likelihood.at_null, float(counts.fewer.sum()))
    notes = aliasing_notes(design, basis)
    if flat:
        notes.append(_matching_note([design.names[i] for i in flat]))
        fewer = find_basis(rows, design, without=[*np.flatnonzero(~basis.kept).tolist(), *flat])
        likelihood = ConditionalLikelihood.of(rows, fewer, counts, members)
    info = ModelInfo(
        title="Conditional logistic regression",
        method="conditional logistic regression",
        kind="conditional logistic",
        details=(
            "Cases were compared with the controls of their own matched set.",
            f"Of {len(cases):,} sets, {np.count_nonzero(counts.fewer):,} had both a case and a "
            "control, and only those contribute.",
        ),
        distribution="conditional logistic",
        outcome=Outcome.PROPORTION,
        measure=ODDS_RATIO,
        link=Logit,
        event=event.level,
        is_conditional=True,
    )
    null_space = np.hstack([basis.null_space, directions])
    model = MatchedSetsModel(model_frame, info, likelihood, null_space, counts, event)
    notes += model.separation_notes("no case is less exposed than its controls, or none more")
    return Fit.of(spec, model, notes, vcov)


def _require_supported(
    spec: Spec, model_frame: ModelFrame, family: Family, link: type[Link], vcov: str | None
) -> None:
    recipe = model_frame.rows.recipe
    start = "With strata(), this is conditional logistic regression"
    if not isinstance(family, Binomial) or family.quasi or link is not Logit:
        raise FarrError(
            f"{start}, which needs the binomial family and logit link. In another model, add a few "
            "large groups with factor(), or many small ones with (1 | group)."
        )
    if spec.options["firth"]:
        raise FarrError(f"{start}, which has no Firth's penalty. Leave out ", Option("firth"), ".")
    if model_frame.random or spec.options["quadrature"] is not None:
        raise FarrError(f"{start}, which takes no random terms or quadrature. Leave them out.")
    if recipe.weights:
        raise FarrError(
            f"{start}, which takes no weights: they could count people or whole sets. Give each "
            "person a row, and each set its own identifier."
        )
    if recipe.outcomes[1:]:
        raise FarrError(f"{start}, which needs a row for each person and a yes/no outcome.")
    if vcov not in (None, "model"):
        raise FarrError(
            f"{start}, which already allows for whatever the members of a set share. Leave out ",
            Option("cluster"),
            " and ",
            Option("vcov"),
            ".",
        )


def _matching_note(names: Sequence[str]) -> Note:
    return Note(
        f"There is no estimate (NA) for {listing(names)}: cases never differ from their own "
        "controls in that alone, as with a matching variable. The sets already adjust for such a "
        "variable, and it can still interact with an exposure."
    )


@dataclass(frozen=True, eq=False)
class ConditionalLikelihood(SlopesLikelihood):
    sets: ExactSets
    at_null: Point

    @classmethod
    def of(cls, rows: Rows, basis: Basis, counts: SetCounts, members: Array) -> Self:
        sets = ExactSets.of(rows, basis, slope_axes(basis), counts, members)
        return cls(rows, basis, sets, sets.point(np.zeros(sets.columns), True))

    def __call__(self, parameters: Floats, with_information: bool = True) -> Point:
        return self.sets.point(parameters, with_information) if parameters.any() else self.at_null

    def on_subsample(self, rows: Rows) -> Self | None:
        """Thinning the rows would break the sets."""
        return None


class WithinSets(NamedTuple):
    """For each row of the data. In a set that has no information, each is 0."""

    linear: Floats  # from the set's mean
    residual: Floats  # the outcome, less its chance given the set's number of cases
    scores: Floats


class MatchedSetsModel(LikelihoodModel):
    residual_kinds = ("response", "deviance", "dfbeta")
    likelihood: ConditionalLikelihood

    def __init__(
        self,
        model_frame: ModelFrame,
        info: ModelInfo,
        likelihood: ConditionalLikelihood,
        null_space: Floats,
        counts: SetCounts,
        event: outcomes.Event,
    ) -> None:
        self.info, self.counts, self.event = info, counts, event
        self.maximum = self.estimate(model_frame, likelihood, null_space)

    @cached_property
    def sampled_together(self) -> Sequence[Groups]:
        rows = self.model_frame.rows
        return [Groups(rows, rows.recipe.strata)]

    def effective_size(self) -> tuple[float, str]:
        return int(self.counts.fewer.sum()), "matched events"

    def statistics(self) -> dict[str, float]:
        events, sets = int(self.counts.cases.sum()), len(self.counts.cases)
        informative = int(np.count_nonzero(self.counts.fewer))
        figures = {"events": events, "sets": sets, "informative_sets": informative}
        return self.likelihood_statistics(events) | figures

    def summary_lines(self) -> list[str]:
        (sizes, cases), outcome = self.counts, self.model_frame.outcome
        lacking = {"case": (cases == 0).sum(), "control": (cases == sizes).sum()}
        idle = listing(f"{n:,} with no {who}" for who, n in lacking.items() if n)
        rows = count(int(sizes[self.counts.fewer == 0].sum()), "row")
        return [
            f"Cases ({outcome} = {self.event.level}): {cases.sum():,}; "
            f"controls ({self.event.other}): {(sizes - cases).sum():,}",
            f"Matched sets: {len(sizes):,}"
            + (f", of which {idle} ({rows}) add no information" if idle else ""),
        ]

    def r_call(self, inference: Inference, level: float) -> RCall:
        return RCall("clogit", ('method = "exact"',), "survival", covariance="vcov(model)")

    def prediction(self, inference: Inference, request: PredictionRequest) -> Prediction:
        raise no_absolute_risk("predict")

    @cached_property
    def _within(self) -> WithinSets:
        positions, height = self.model_frame.positions, self.model_frame.rows.table.height
        parameters, root = self.maximum.parameters, self.maximum.root
        found = WithinSets(np.zeros(height), np.zeros(height), np.zeros((height, root.shape[1])))
        for batch in self.likelihood.sets.batches:
            with np.errstate(all="ignore"):
                chances, linear = batch.chances(parameters, False)[1], batch.linear(parameters)
            is_member = batch.rows >= 0
            residuals = (np.arange(len(chances))[:, None] < batch.counts) - chances
            expected = (batch.x * chances).sum(axis=1, keepdims=True) / batch.counts
            linear -= linear.mean(axis=0, where=is_member)
            places = positions[batch.rows[is_member]]
            found.linear[places] = (linear * batch.signs)[is_member]
            found.residual[places] = (residuals * batch.signs)[is_member]
            found.scores[places] = ((batch.x - expected) * residuals)[:, is_member].T @ root
        return found

    def prepare(self) -> None:
        _ = self._within

    def working(self, frame: Frame, equation: int) -> tuple[Floats, Floats, Array]:
        residual = self._within.residual[frame.positions]
        size = np.abs(residual).clip(max=1)
        return self._within.linear[frame.positions], residual, size * (1 - size)

    def scores(self, frame: Frame) -> Floats:
        return np.asarray(self._within.scores[frame.positions])

    def deviance_residuals(self, frame: Frame) -> Floats:
        residual = self._within.residual[frame.positions]
        squares = -2 * np.log1p(-np.abs(residual).clip(max=1 - 1e-16))
        return np.asarray(np.copysign(np.sqrt(squares), residual))

    def fitted(self, scale: Scale) -> Floats:
        """The chance of being a case, given the set and its number of cases. It is not a risk."""
        if scale == "link":
            return np.asarray(self._within.linear[self.model_frame.positions])
        observed = self.model_frame.rows.collect(lambda frame: frame.outcomes[0])
        return np.asarray(observed - self.residuals("response"))

    def residuals(self, kind: str) -> Floats:
        within, positions = self._within, self.model_frame.positions
        if kind == "deviance":
            return self.model_frame.rows.collect(self.deviance_residuals)
        if kind == "dfbeta":
            return np.asarray(within.scores[positions] @ self.unscaled_root.T)
        return np.asarray(within.residual[positions])
