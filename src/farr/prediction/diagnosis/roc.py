"""The ROC curve of a marker or a model: its area, and the accuracy at its thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_choice, check_level
from farr.core.messages import Message, Option
from farr.data.sources import Data
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.page import Lines, Page, Part, Printable, TextTable, note_lines
from farr.formula.binding import PerRow
from farr.formula.parser import parse_formula
from farr.inference.wald import critical_value
from farr.models.fit import Fit
from farr.models.registry import model_function
from farr.prediction.diagnosis.auc import CountsByRisk, clustered_variance, delong_variance
from farr.prediction.diagnosis.measures import (
    PREVALENCE_NOTE,
    DiagnosticAccuracy,
    check_prevalence,
    measure_names,
    measures_of,
)
from farr.prediction.diagnosis.scores import (
    ScoredRows,
    fitted_scores,
    is_one_marker,
    marker_scores,
)

MOST_THRESHOLDS = 100
YOUDEN = (
    "Youden's threshold has the largest sum of sensitivity and specificity in these rows. It was "
    "chosen to suit them, so its accuracy is optimistic and its intervals ignore that choice. It "
    "also takes the two kinds of error to matter equally."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Roc(Printable):
    """An ROC curve and the area under it. A value at or beyond a threshold counts as positive."""

    scored: ScoredRows
    table: CountsByRisk
    estimate: float
    std_error: float
    level: float
    thresholds: Sequence[float] = ()  # as chosen, or every one of a marker of categories
    stated_prevalence: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, scored: ScoredRows, level: float) -> "Roc":
        observed, units = scored.observed, scored.units
        table = CountsByRisk.of(observed) if scored.fit else CountsByRisk.of(observed, tied=0)
        variance = (
            delong_variance(table) if units is None else clustered_variance(table, observed, units)
        )
        error = math.sqrt(variance)
        return cls(scored=scored, table=table, estimate=table.auc, std_error=error, level=level)

    @property
    def fit(self) -> Fit | None:
        """None for a marker."""
        return self.scored.fit

    @property
    def vocabulary(self) -> Vocabulary:
        return self.scored.vocabulary

    @property
    def conf_int(self) -> tuple[float, float]:
        margin = critical_value(self.level, np.inf) * self.std_error
        low, high = np.clip([self.estimate - margin, self.estimate + margin], 0, 1).tolist()
        return low, high

    @cached_property
    def curve(self) -> pl.DataFrame:
        """threshold, sensitivity and specificity, halfway between each two observed values."""
        return self.table.curve().with_columns(pl.col("threshold") * self.scored.sign)

    @property
    def facts(self) -> list[str]:
        events, others = (
            numbers.number(n.sum(), 12) for n in (self.table.events, self.table.others)
        )
        units, method = self.scored.units, "DeLong's"
        if units is not None:
            method = f"Obuchowski's, for {units.max() + 1} {self.scored.units_noun}"
        people = f"With the event: {events}; without: {others}"
        return [*self.scored.facts, people, f"Interval: {method}"]

    def at(self, threshold: float | str) -> DiagnosticAccuracy:
        """The accuracy of calling values at or beyond this threshold, or category, positive."""
        scored, table = self.scored, self.table
        if scored.categories and isinstance(threshold, str):
            check_choice("threshold", threshold, scored.categories)
            threshold = scored.categories.index(threshold) + 1
        (threshold,) = _read_thresholds([threshold])
        first = int(table.risks.searchsorted(scored.sign * threshold))
        sides = (slice(first, None), slice(first))
        cells = by_unit = np.array(
            [n[s].sum() for s in sides for n in (table.events, table.others)]
        )
        if scored.units is not None and scored.units.any():
            is_positive = table.codes >= first
            people = scored.observed.events, scored.observed.others
            by_unit = np.array(
                [
                    np.bincount(scored.units, n * s)
                    for s in (is_positive, ~is_positive)
                    for n in people
                ]
            )
        shown = numbers.label(threshold)
        if 1 <= threshold <= len(scored.categories):
            shown = scored.categories[scored.sign * math.ceil(scored.sign * threshold) - 1]
        return DiagnosticAccuracy(
            cells=cells,
            measures=measures_of(by_unit, self.level, self.stated_prevalence),
            level=self.level,
            stated_prevalence=self.stated_prevalence,
            is_clustered=by_unit.ndim > 1,
            outcome=scored.outcome,
            event=scored.event,
            test="fitted risk" if scored.fit else scored.name,
            positive=shown,
            relation=">=" if scored.sign > 0 else "<=",
            threshold=threshold,
            rows=scored.participants.rows.row_counts,
            vocabulary=scored.vocabulary,
            facts=scored.facts,
        )

    @cached_property
    def youden(self) -> DiagnosticAccuracy | None:
        """At the best threshold by Youden's index, or of several the most sensitive.

        None if no threshold does better than chance.
        """
        table, sign = self.table, self.scored.sign
        index = (
            table.others.cumsum() / table.others.sum() - table.events.cumsum() / table.events.sum()
        )
        if not (best := float(index.max())) > 1e-12:
            return None
        last_negative, *equals = np.flatnonzero(index > best - 1e-12).tolist()
        below, above = table.risks[last_negative : last_negative + 2].tolist()
        found = self.at(sign * (middle if below < (middle := (below + above) / 2) else above))
        if not self.scored.categories:
            # As few digits as divide the values in the same way.
            rounded = (float(f"{middle:.{digits}g}") for digits in range(3, 18))
            shown = next((value for value in rounded if below < value < above), above)
            found = replace(found, positive=numbers.label(sign * shown))
        ties = f" {len(equals) + 1} thresholds tie, and this is the most sensitive." * bool(equals)
        return replace(found, notes=(YOUDEN + ties,))

    @cached_property
    def shown(self) -> list[tuple[DiagnosticAccuracy, bool]]:
        """The thresholds that are reported, and whether each is Youden's."""
        best = None if self.fit or self.estimate < 0.5 else self.youden
        if best and len(self.table.risks) == 2:  # there was nothing to choose from
            return [
                (self.at(threshold), False) for threshold in self.thresholds or [best.threshold]
            ]
        each = {threshold: (self.at(threshold), False) for threshold in self.thresholds}
        return list((each | ({best.threshold: (best, True)} if best else {})).values())

    def tidy(self) -> pl.DataFrame:
        """A row for the AUC, then one for each measure at each threshold that is printed."""
        figures = (self.estimate, self.std_error, *self.conf_int)
        names = ("estimate", "std_error", "conf_low", "conf_high")
        area = pl.DataFrame({"measure": ["auc"], **dict(zip(names, figures, strict=True))})
        more = (
            each.tidy()
            .rename({"term": "measure"})
            .with_columns(threshold=each.threshold, positive=pl.lit(each.rule), youden=is_best)
            for each, is_best in self.shown
        )
        return pl.concat([area, *more], how="diagonal")

    def summary(self) -> Page:
        auc, low, high = (numbers.significant(v, 4) for v in (self.estimate, *self.conf_int))
        whose = ", in-sample" if self.fit else f" of {self.scored.name}"
        score = "fitted risk" if self.fit else self.scored.name
        lines = [
            f"Area under the ROC curve (AUC){whose}: {auc} "
            f"({numbers.percent(self.level)} CI {low} to {high})",
            f"It is the chance that someone with the event has a {self.scored.direction} {score} "
            "than someone without; a coin gives 0.5.",
        ]
        parts = [Lines(lines), *self._accuracy_tables(), Lines(self.facts), note_lines(self.notes)]
        return Page.of(parts)

    def _accuracy_tables(self) -> list[Part]:
        if not (shown := self.shown):
            return []
        rules = [f"{each.relation} {each.positive}{' (Youden)' * best}" for each, best in shown]
        cells = [
            [f"{a} ({b} to {c})" for a, b, c in zip(*map(each.formatted, range(3)), strict=True)]
            for each, _ in shown
        ]
        columns = [(name, [row[i] for row in cells]) for i, name in enumerate(measure_names())]
        first = shown[0][0]
        tables = [
            TextTable([(first.test, rules), *columns[i : i + 2]], gap=2) for i in range(0, 6, 2)
        ]
        title = f"Accuracy at thresholds, with {numbers.percent(self.level)} confidence intervals"
        return [replace(tables[0], title=title), *tables[1:], Lines([first.prevalence_line()])]


def roc(
    formula: str | Fit,
    data: Data | None = None,
    *,
    event: Any = None,
    direction: Literal["higher", "lower"] | None = None,
    order: Sequence[Any] | None = None,
    thresholds: float | Sequence[float] | None = None,
    prevalence: float | None = None,
    weights: PerRow = None,
    cluster: PerRow = None,
    independent: bool = False,
    subset: PerRow = None,
    level: float = 0.95,
) -> Roc:
    """The ROC curve of a marker or a model, its area, and the accuracy at thresholds.

    Give ("disease ~ marker", data), or a fit. A formula with several terms is fitted by logistic
    regression. Higher values point to the disease unless `direction` is "lower", as with pROC's
    `direction = "<"`; it is never turned round to suit the data.

    The interval is DeLong's or, with clusters, Obuchowski's (1997) extension of it. Weights and
    `cbind` counts are numbers of people, but in a weighted robust or quasi fit the rows are the
    units.

    >>> round(farr.roc("diabetes ~ bmi", "example:cohort").estimate, 3)
    0.637
    >>> round(farr.roc(farr.glm("diabetes ~ age + bmi", "example:cohort")).estimate, 3)
    0.678

    :section: Diagnosis, prediction and agreement (2)
    :title: ROC curve
    :purpose: The ROC curve of a marker or a model, and its area.
    :command: farr roc "diabetes ~ bmi" example:cohort --thresholds 25,30
    :sides: Disease ~ Test result
    :models: glm
    :param event: Which value means that the disease is present.
    :param direction: Which values of the marker point to the disease. Default: higher.
    :param thresholds: Give the accuracy at these values of the marker, or at these risks.
    :param prevalence: Give predictive values at this prevalence, such as 0.05.
    :param weights: A column of counts, for grouped data.
    :param independent: The rows are different people, although an identifier repeats.
    """
    if not isinstance(formula, Fit) and (not isinstance(formula, str) or data is None):
        raise FarrError('roc takes a fitted model, or "disease ~ marker" and the data.')
    check_level(level)
    check_prevalence(prevalence)
    cuts = _read_thresholds(thresholds)
    of_rows = {"event": event, "weights": weights, "cluster": cluster, "subset": subset}
    of_marker = {"direction": direction, "order": order}
    if isinstance(formula, Fit):
        refuse_options({"data": data, **of_rows, **of_marker}, "is for a marker, not a fit")
        scored = fitted_scores(formula)
    elif is_one_marker(formula):
        outcome, marker = parse_formula(formula)
        assert outcome is not None
        (scored,) = marker_scores(
            outcome,
            [marker],
            data,
            direction=direction,
            order=order,
            independent=independent,
            **of_rows,
        )
    else:
        refuse_options(of_marker, "is for one marker, and this formula is a model's")
        scored = fitted_scores(model_function("glm")(formula, data, **of_rows))
        if scored.units is None and not independent and (text := scored.participants.repeats()):
            scored = replace(scored, notes=[*scored.notes, Note(text)])
    if scored.fit and not all(0 <= cut <= 1 for cut in cuts):
        raise FarrError("A model's ", Option("thresholds"), " are risks. For 20% write 0.2.")
    found = Roc.of(scored, level)
    if scored.categories:
        refuse_options({"thresholds": thresholds}, "is not needed, as each category's is shown")
        cuts = [place + 0.5 for place in range(1, len(scored.categories))]
    found = replace(found, thresholds=cuts, stated_prevalence=prevalence)
    notes = [*scored.notes, *_notes(found)]
    if found.estimate < 0.5 and not scored.fit and direction is None:
        text = Message(
            f"The AUC is under 0.5: {scored.name} tends to be lower in those with the event, and "
            "higher values were taken to point to it. If that is as expected, use ",
            Option("direction", "lower"),
            ".",
        )
        notes.append(Note(text))
    return replace(found, notes=announce(notes))


def refuse_options(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise FarrError(Option(name), f" {reason}. Leave it out.")


def _read_thresholds(given: Any) -> list[float]:
    try:
        values = np.atleast_1d(np.asarray(() if given is None else given, np.float64))
    except (TypeError, ValueError, OverflowError):
        values = np.array([np.nan])
    if values.ndim > 1 or len(values) > MOST_THRESHOLDS or not np.isfinite(values).all():
        raise FarrError(
            Option("thresholds"), f" must be up to {MOST_THRESHOLDS} numbers, not {given!r:.40}."
        )
    return list(dict.fromkeys(values.tolist()))


def _notes(found: Roc) -> list[Note]:
    notes, scored = [], found.scored
    if math.isnan(found.std_error):
        who = "people" if scored.units is None else "clusters"
        notes.append(Note(f"An interval needs at least two {who} with the event and two without."))
    elif found.std_error < 1e-15:
        text = (
            f"The {'risks' if scored.fit else 'values'} separate the outcomes completely, or are "
            "all equal, so the interval has no width and understates the uncertainty."
        )
        notes.append(Note(text))
    notes += [Note(text, warns=False) for each, _ in found.shown for text in each.notes]
    if found.shown and found.stated_prevalence is None:
        notes.append(PREVALENCE_NOTE)
    return notes
