"""Decision curves (Vickers and Elkin, 2006): the net benefit of acting on predicted risks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce
from farr.core.messages import Function, Message, Option
from farr.data.columns import Floats
from farr.data.sources import Data
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.formula.binding import PerRow
from farr.models.fit import Fit
from farr.prediction.validation.cohort import Cohort, cohort_of
from farr.prediction.validation.predictions import PredictedOutcomes, Predicts

MAX_THRESHOLDS = 1000
ROWS_SHOWN = 12
_HEADINGS = {"treated": "Treated", "net_benefit": "Net benefit", "treat_all": "Treat all"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DecisionCurve(Printable):
    """At each threshold, everyone whose predicted risk is at least that is treated."""

    cohort: Cohort
    table: pl.DataFrame  # all but the threshold are for each person of the whole cohort
    facts: Sequence[str]
    notes: tuple[str, ...]

    @property
    def fit(self) -> Fit | None:
        return self.cohort.fit

    @property
    def vocabulary(self) -> Vocabulary:
        return self.cohort.vocabulary

    @property
    def useful(self) -> list[tuple[float, float]]:
        """The runs of thresholds at which the predictions beat treating all and treating none."""
        gain = pl.col("net_benefit") - pl.max_horizontal("treat_all", "treat_none")
        runs = self.table.with_columns(better=(gain > 1e-12).fill_null(False))
        runs = runs.with_columns(run=pl.col("better").rle_id()).filter("better")
        threshold = pl.col("threshold")
        ends = runs.group_by("run", maintain_order=True).agg(
            low=threshold.min(), high=threshold.max()
        )
        return ends.drop("run").rows()

    def tidy(self) -> pl.DataFrame:
        return self.table.clone()

    def summary(self) -> Page:
        shown, cohort = self.table, self.cohort
        if len(shown) > ROWS_SHOWN:  # some round thresholds, up to the first that treats nobody
            shown = shown.filter(pl.col("treated").shift(fill_value=1) > 0)
            percents = pl.col("threshold").mul(100).round(9)
            step = next(s for s in (1, 2, 5, 10) if len(shown) <= s * ROWS_SHOWN or s == 10)
            rounded = shown.filter(percents % step == 0)
            shown = (
                rounded if len(rounded) > 2 else shown.gather_every(-(-len(shown) // ROWS_SHOWN))
            )
        columns = [("Threshold", [numbers.percent(round(t, 9)) for t in shown["threshold"]])]
        for name, heading in _HEADINGS.items():
            cells = ["NA" if value is None else f"{value + 0.0:.4f}" for value in shown[name]]
            columns.append((heading, cells))
        title = (
            f"Decision curve for the predictions of {cohort.quantity.outcome}{cohort.by_horizon}"
        )
        table = TextTable(columns, left=(), gap=2)
        return Page.of([Lines([title]), table, Lines(self.facts), note_lines(self.notes)])


def decision_curve(
    fit: Fit | str,
    new: Data = None,
    *,
    thresholds: Sequence[float] | float | None = None,
    horizon: float | None = None,
    event: object = None,
    censored: object = None,
    weights: PerRow = None,
    subset: PerRow = None,
    cluster: PerRow = None,
) -> DecisionCurve:
    """The net benefit of treating those at or above each risk, against treating all or none.

    Net benefit is the share of people who are treated and have the event, less the share who are
    treated and do not, times the odds of the threshold. By a `horizon`, the risk of those treated
    is the Kaplan-Meier or Aalen-Johansen estimate. The other arguments are as in `validate`.

    >>> fit = farr.glm("diabetes ~ age + bmi", "example:cohort")
    >>> farr.decision_curve(fit, thresholds=0.2)
    Decision curve for the predictions of diabetes
    Threshold  Treated  Net benefit  Treat all
          20%   0.4162       0.0496     0.0033
    ...

    :section: Diagnosis, prediction and agreement (21)
    :purpose: The net benefit of acting on predicted risks.
    :command: farr decision-curve "died ~ treatment + age + smoking" example:cohort
        --family binomial
    :models: glm, cox, fine_gray
    :without: event, censored, weights, subset, cluster
    :param horizon: For times to an event: the time by which the risk is predicted.
    :param new: Data that the model was not fitted to. Default: its own rows.
    :param thresholds: The risks at which one would treat. Default: 0.01 to 0.99.
    """
    cuts = _read_thresholds(thresholds)
    of_rows = {"event": event, "censored": censored, "weights": weights, "subset": subset}
    cohort = cohort_of("decision_curve", fit, new, horizon, **of_rows, cluster=cluster)
    if (rows := cohort.rows).predicts is Predicts.MEAN:
        raise FarrError(
            "A decision curve needs predicted risks of a yes/no outcome, as from ",
            Option("family", "binomial"),
            ", or of an event by a horizon.",
        )
    treated, true = _treated_with_event(rows, cuts)
    odds, risk = cuts / (1 - cuts), rows.observed_mean
    table = {
        "threshold": cuts,
        "net_benefit": true - (treated - true) * odds,
        "treat_all": risk - (1 - risk) * odds,
        "treat_none": 0 * cuts,
        "treated": treated,
        "true_positives": true,
        "false_positives": treated - true,
    }
    notes = []
    if cohort.is_development:
        text: str = Message(
            "The model was fitted to these same rows, so the curve flatters it. ",
            Function("validate"),
            " shows how much it is overfitted.",
        )
        notes.append(Note(text, warns=False))
    if np.isnan(true).any():
        text = (
            "At some thresholds nobody who is treated is followed to the horizon, so there is no "
            "net benefit."
        )
        notes.append(Note(text, warns=False))
    guide = "Net benefit is in true positives for each person. That of treating none is 0."
    return DecisionCurve(
        cohort=cohort,
        table=pl.DataFrame(table, nan_to_null=True),
        facts=[*cohort.lines(), guide],
        notes=announce([*cohort.notes, *notes]),
    )


def _read_thresholds(given: Sequence[float] | float | None) -> Floats:
    try:
        cuts = np.arange(1, 100) / 100 if given is None else np.unique(np.asarray(given, float))
    except (TypeError, ValueError):
        cuts = np.zeros(0)
    if not 0 < len(cuts) <= MAX_THRESHOLDS or not ((cuts >= 0) & (cuts < 1)).all():
        raise FarrError(
            Option("thresholds"),
            f" takes up to {MAX_THRESHOLDS:,} risks from 0 to under 1, not {given!r:.60}. For 10% "
            "write 0.1.",
        )
    return cuts


def _treated_with_event(rows: PredictedOutcomes, cuts: Floats) -> tuple[Floats, Floats]:
    """The shares of all people who are treated at each threshold, and who have the event too."""
    reached = np.searchsorted(cuts * (1 - 1e-12), rows.predicted, "right")

    def at_or_above(weights: Floats) -> Floats:
        totals = np.bincount(reached, weights, len(cuts) + 1)
        return np.asarray(totals[:0:-1].cumsum()[::-1] / rows.weights.sum())

    treated = at_or_above(rows.weights)
    if rows.follow_up is None:
        return treated, at_or_above(rows.known.events)
    true = np.zeros(len(cuts))
    for place in np.flatnonzero(treated):
        rows, reached = rows.some(kept := reached > place), reached[kept]
        true[place] = treated[place] * rows.observed_mean
    return treated, true
