"""Cox's proportional hazards regression."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from farr.core.errors import FarrError, Note, check_choice, listing
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.engine.basis import find_basis
from farr.engine.rows import Rows
from farr.engine.starts import sound_basis
from farr.formula.binding import PerRow
from farr.inference.measures import HAZARD_RATIO
from farr.models.base.info import ModelInfo, Outcome
from farr.models.base.links import Log
from farr.models.fit import Fit
from farr.models.frames.aliasing import aliasing_notes
from farr.models.frames.copies import check_copies
from farr.models.frames.dropped_rows import why_fewer
from farr.models.frames.model_frame import ModelFrame, model_frame_of
from farr.models.frames.people import events_recur
from farr.models.frames.status import read_causes, read_status
from farr.models.frames.timeline import RiskTable, Timeline, on_timeline
from farr.models.registry import register
from farr.models.sandwich import KINDS, read_vcov
from farr.models.spec import Spec
from farr.models.survival.exact_ties import ExactPartialLikelihood
from farr.models.survival.model import TIES, CoxModel
from farr.models.survival.partial_likelihood import PartialLikelihood
from farr.models.survival.slopes import flat_columns

MAX_SUMS = 2**29  # times of events, times columns
CAUSE_SPECIFIC = (
    "Competing causes count as censored, so hazard ratios are cause-specific: they compare rates "
    "among those still free of every cause, and are not ratios of risks."
)
ALL_EVENTS = "Events recur, so hazard ratios compare the rates of all events, not only first ones."


@register(cox={})
def cox(
    formula: str,
    data: Data,
    *,
    ties: Literal["efron", "breslow", "exact"] = "efron",
    event: object = None,
    censored: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    vcov: str | None = None,
    cluster: PerRow = None,
    client: Any = None,
) -> Fit:
    """Fit a Cox proportional hazards model. Agrees with R's `survival::coxph`.

    The outcome is `Surv(time, status)`, or `Surv(start, stop, status)` for late entry and
    covariates that change. `strata(x)` gives each group its own baseline hazard. A status is 0/1,
    1/2 or true/false, or any two values with `event` naming one. As in R, errors are robust if
    there are clusters or weights that are not whole; `vcov` is "HC0" or "model" to choose.
    With competing causes, `event` names one and `censored` the value that means none; the hazard is
    then cause-specific.

    >>> fit = farr.cox("Surv(years, died) ~ treatment + age", "example:cohort")
    >>> fit.measure, fit.event
    ('hazard ratio', '1')

    :section: Fit a model (5)
    :title: Cox regression
    :sides: Surv ~ Predictors
    :purpose: Fit a Cox regression to times to an event.
    :command: farr cox "Surv(years, died) ~ treatment + age + strata(sex)" example:cohort
    :param ties: How events at the same time are handled. exact is for times that are truly
        discrete, and takes no weights or clusters.
    """
    method = ties.lower() if isinstance(ties, str) else ties
    check_choice("ties", method, TIES)
    kind = read_vcov(vcov, cluster is not None, kinds=KINDS[:1])
    if method == "exact" and (weights is not None or kind not in (None, "model")):
        raise FarrError(
            "The exact method takes no weights, clusters or robust errors. Use ",
            Option("ties", "efron"),
            ".",
        )
    options = {"weights": weights, "subset": subset, "offset": offset, "cluster": cluster}
    model_frame = model_frame_of(
        formula, data, timed=True, baseline=True, designs=True, client=client, **options
    )
    if censored is None:
        status = read_status(model_frame.rows, event, takes_censored=True)
    else:
        status = read_causes(model_frame.rows, event, censored)
    strata = [v.name for v in model_frame.rows.recipe.strata]
    rows, line = on_timeline(model_frame.rows.checked_finite().cached(), status, strata)
    copies = check_copies(rows, status, model_frame.source)
    risk_table = checked_risk_table(model_frame, rows, line)
    basis = sound_basis(rows, model_frame.design)
    whole = PartialLikelihood(rows, basis, line, risk_table, method == "efron")
    likelihood, flat, notes = without_flat_columns(whole, model_frame, method == "exact")
    ties_by = TIES[method]
    info = ModelInfo(
        title="Cox regression",
        method="Cox proportional hazards regression",
        kind=f"Cox, {ties_by.removeprefix('the ')} ties",
        details=(f"Tied times were handled by {ties_by} method.",),
        distribution=(Outcome.TIME_TO_EVENT, method),
        outcome=Outcome.TIME_TO_EVENT,
        measure=HAZARD_RATIO,
        link=Log,
        event=status.level,
        proportional="hazards",
        has_competing_causes=status.has_competing_causes,
        has_recurrent_events=events_recur(rows, line),
    )
    model = CoxModel(model_frame, info, likelihood, basis.null_space, flat)
    notes = [
        *(status.notes() if event is None and censored is None else ()),
        *copies,
        *aliasing_notes(model_frame.design, basis),
        *notes,
        *model.separation_notes("a group has no events, or has them all before the others"),
    ]
    if info.has_competing_causes:
        notes.append(Note(CAUSE_SPECIFIC, warns=False))
    if info.has_recurrent_events:
        notes.append(Note(ALL_EVENTS, warns=False))
    spec = Spec.of("cox", model_frame, ties=ties, event=status.level, censored=censored, vcov=vcov)
    return Fit.of(spec, model, notes, kind)


def checked_risk_table(model_frame: ModelFrame, rows: Rows, line: Timeline) -> RiskTable:
    status = line.status
    risk_table = line.risk_table(rows)
    if not risk_table.events.any():
        raise FarrError(
            f"There are no events ({status.name} = {status.level}) in the rows used. Check the "
            f"status and any subset. {why_fewer(rows.row_counts)}".strip()
        )
    if len(line) * len(model_frame.design) > MAX_SUMS:
        raise FarrError(
            f"{len(line):,} times of events by {len(model_frame.design) - 1} columns is past "
            f"the limit of {MAX_SUMS:,}. Round the times, or put a factor with many levels in "
            "strata()."
        )
    return risk_table


def without_flat_columns(
    whole: PartialLikelihood, model_frame: ModelFrame, is_exact: bool
) -> tuple[PartialLikelihood, Floats, list[Note]]:
    """A column can vary, yet never among those at risk together: the same within each stratum."""
    likelihood = ExactPartialLikelihood.of(whole) if is_exact else whole
    few = likelihood.subsample(len(whole.null))
    if few is not None and not _flat(few)[0]:
        return likelihood, np.zeros((len(model_frame.design), 0)), []
    columns, directions = _flat(likelihood)
    if not columns:
        return likelihood, directions, []
    without = [*np.flatnonzero(~whole.basis.kept).tolist(), *columns]
    text = (
        "Not every coefficient can be estimated (shown as NA): those at risk of an event together "
        f"never differ in {listing(model_frame.design.names[i] for i in columns)} alone, as when a "
        "variable is the same throughout each stratum."
    )
    fewer = replace(whole, basis=find_basis(whole.rows, model_frame.design, without=without))
    return ExactPartialLikelihood.of(fewer) if is_exact else fewer, directions, [Note(text)]


def _flat(cox: PartialLikelihood) -> tuple[list[int], Floats]:
    return flat_columns(cox.basis, cox(cox.null), cox.risk_table.events.sum())
