"""Fine and Gray's (1999) regression for the cumulative incidence of one of competing causes.

It is Cox's model, with Breslow's ties, in which those who had another cause at a time s stay at
risk afterwards with the weight G(t-) / G(s-), where G is the Kaplan-Meier curve of censoring.
That weight is a product, so a risk set is Cox's sum over later rows plus one over earlier rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note
from farr.core.messages import Function
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.engine.groups import Entry, grouped_total
from farr.engine.products import Block
from farr.engine.rows import Rows
from farr.engine.starts import sound_basis
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, weighted
from farr.inference.inference import Inference
from farr.inference.measures import SUBDISTRIBUTION_HAZARD_RATIO
from farr.models.base.info import ModelInfo, Outcome, RCall
from farr.models.base.links import Log
from farr.models.fit import Fit
from farr.models.frames.aliasing import aliasing_notes
from farr.models.frames.copies import check_copies
from farr.models.frames.model_frame import model_frame_of
from farr.models.frames.status import read_causes
from farr.models.frames.timeline import on_timeline
from farr.models.registry import register
from farr.models.sandwich import KINDS, read_vcov
from farr.models.spec import Spec
from farr.models.survival.cox import checked_risk_table, without_flat_columns
from farr.models.survival.model import CoxModel
from farr.models.survival.partial_likelihood import PartialLikelihood, RiskSets


@register(fine_gray={})
def fine_gray(
    formula: str,
    data: Data,
    *,
    event: object = None,
    censored: object = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    client: Any = None,
) -> Fit:
    """Fit Fine and Gray's model for one of competing causes. Agrees with R's `cmprsk::crr`.

    The outcome is `Surv(time, cause)`. `event` names the cause of interest, and `censored` the
    value or values that mean none, by default 0. Errors are robust, and allow for estimating the
    censoring. `strata(x)` gives each group its own baseline and censoring. `predict(times=)` gives
    the cumulative incidence.

    >>> data = farr.derive("example:cohort", cause="died * (1 + (care == 'nursing'))")
    >>> farr.fine_gray("Surv(years, cause) ~ treatment + age", data, event=1).measure
    'subdistribution hazard ratio'

    :section: Fit a model (6)
    :title: Fine-Gray regression
    :sides: Surv ~ Predictors
    :purpose: Fit a Fine-Gray regression to the incidence of one of competing causes.
    :command: farr fine-gray "Surv(years, cause) ~ treatment + age" example:cohort
        --derive "cause = died * (1 + (care == 'nursing'))" --event 1
    """
    kind = read_vcov(vcov, cluster is not None, kinds=KINDS[:1])
    options = {"subset": subset, "offset": offset, "cluster": cluster}
    model_frame = model_frame_of(
        formula, data, timed=True, baseline=True, designs=True, client=client, **options
    )
    recipe = model_frame.rows.recipe
    if recipe.outcomes[2:]:
        raise FarrError(
            "Fine and Gray's model needs everyone followed from time 0, with one row each. For "
            "late entry or covariates that change, fit the cause-specific hazard with ",
            Function("cox"),
            ".",
        )
    status, strata = read_causes(model_frame.rows, event, censored), [v.name for v in recipe.strata]
    rows, line = on_timeline(model_frame.rows.checked_finite().cached(), status, strata, True)
    risk_table = checked_risk_table(model_frame, rows, line)
    basis = sound_basis(rows, model_frame.design)
    whole = SubdistributionLikelihood(rows, basis, line, risk_table, efron=False)
    likelihood, flat, notes = without_flat_columns(whole, model_frame, is_exact=False)
    notes += check_copies(rows, status, model_frame.source)
    info = ModelInfo(
        title="Fine-Gray regression",
        method="Fine and Gray's regression for the subdistribution hazard",
        kind="Fine-Gray",
        distribution=(Outcome.TIME_TO_EVENT, "subdistribution"),
        outcome=Outcome.TIME_TO_EVENT,
        measure=SUBDISTRIBUTION_HAZARD_RATIO,
        link=Log,
        event=status.level,
        proportional="hazards",
        has_competing_causes=True,
        models_incidence=True,
    )
    model = FineGrayModel(model_frame, info, likelihood, basis.null_space, flat)
    all_notes: list[Note] = [
        *aliasing_notes(model_frame.design, basis),
        *notes,
        *model.separation_notes("a group has no events of this cause"),
    ]
    spec = Spec.of("fine_gray", model_frame, event=status.level, censored=censored, vcov=vcov)
    return Fit.of(spec, model, all_notes, kind or "HC0")


@dataclass(frozen=True, eq=False)
class SubdistributionLikelihood(PartialLikelihood):
    """A row with another cause has a cell of its own time point's, past the time points."""

    @property
    def cell_count(self) -> int:
        return 2 * len(self.line)

    def cells(self, frame: Frame) -> Array:
        return np.asarray(frame.outcomes[1] + len(self.line) * self.line.status.competed(frame))

    @cached_property
    def censoring(self) -> Floats:
        """The share of those at risk who are censored at each time point."""

        def entries(frame: Frame) -> Iterator[Entry]:
            yield 0, frame.outcomes[1], weighted(1.0 * self.line.status.is_censored(frame), frame)

        censored: Floats = grouped_total(self.rows, entries, 1, len(self.line))[0]
        return censored * self.per_person

    @cached_property
    def per_person(self) -> Floats:
        return self.line.per_person(self.risk_table)

    @cached_property
    def followed(self) -> Floats:
        """G(t-). Only a stratum's last time can censor everyone, and nothing comes after that."""
        logs = np.log1p(-np.where(self.censoring < 1 - 1e-12, self.censoring, 0))
        return np.asarray(np.exp(self.line.accumulate(logs.copy()) - logs))

    def before(self, of_others: Floats) -> Floats:
        """Sums over the rows that had another cause earlier, each over its G."""
        scaled = of_others / self.followed
        return self.line.accumulate(scaled.copy()) - scaled

    def from_then(self, steps: Floats) -> Floats:
        """Sums over this and later times, each times its G."""
        return self.line.accumulate(steps * self.followed, backwards=True)

    def risk_sets(self, parameters: Floats, with_information: bool = True) -> RiskSets:
        _ = self.followed  # a pass, which the threads that sum the risk sets cannot start
        return SubdistributionRiskSets(self, parameters, with_information)

    def on_subsample(self, rows: Rows) -> None:
        return None


class SubdistributionRiskSets(RiskSets):
    cox: SubdistributionLikelihood

    def _over_risk_sets(self, by_cell: Floats) -> Floats:
        cox = self.cox
        own, of_others = np.split(by_cell, 2, axis=-1)
        later = cox.line.accumulate(own + of_others, backwards=True)
        return later + cox.followed * cox.before(of_others)

    def accumulated(self, steps: Floats, excluded: Floats) -> Floats:
        afterwards = self.cox.from_then(steps) / self.cox.followed - steps
        sums = self.cox.line.accumulate(steps)
        return np.concatenate([sums, sums + afterwards], axis=-1)


class FineGrayModel(CoxModel):
    residual_kinds = ("martingale", "schoenfeld", "score", "dfbeta")
    likelihood: SubdistributionLikelihood

    @cached_property
    def _through_censoring(self) -> tuple[Floats, Floats]:
        """By time point, what estimating G adds to a censored row's score, and takes from all."""
        cox, sets = self.likelihood, self.risk_sets

        def entries(frame: Frame) -> Iterator[Entry]:
            others = frame.some(np.flatnonzero(cox.line.status.competed(frame)))
            block = Block(cox.basis.layout, others)
            risk = weighted(np.exp(cox.linear(block, sets.parameters)), others)
            return ((column, others.outcomes[1], values) for column, values in block.entries(risk))

        earlier = cox.before(
            grouped_total(cox.rows, entries, len(cox.axes) + 1, len(cox.line))[:-1]
        )
        steps = cox.risk_table.events * sets.inverse
        effect = earlier * cox.from_then(steps) - earlier[0] * cox.from_then(steps * sets.means)
        effect *= cox.per_person
        return effect, cox.line.accumulate(effect * cox.censoring)

    def prepare(self) -> None:
        super().prepare()
        _ = self._through_censoring

    def _scores(self, frame: Frame, matrix: Array) -> Floats:
        (of_censored, of_all), time_point = self._through_censoring, frame.outcomes[1]
        added = of_censored.take(time_point, axis=1) * self.likelihood.line.status.is_censored(
            frame
        )
        added -= of_all.take(time_point, axis=1)
        return np.asarray(super()._scores(frame, matrix) + np.dot(added.T, matrix))

    @cached_property
    def _statistics(self) -> dict[str, float]:
        """The weighted likelihood is no true one, and so has no AIC."""
        kept = ("nobs", "df_model", "df_residual", "statistic", "p_value")
        figures = self.likelihood_statistics(self.events)
        return {name: figures[name] for name in kept} | {"events": self.events}

    @property
    def pseudo_r_squared(self) -> float:
        return np.nan

    def fit_lines(self) -> list[str]:
        return []

    def summary_lines(self) -> list[str]:
        return super().summary_lines()[:1]

    def r_call(self, inference: Inference, level: float) -> RCall:
        """R's crr takes no formula, so a report's script defines this function around it."""
        return RCall("fine_gray", library="survival", covariance="vcov(model)")
