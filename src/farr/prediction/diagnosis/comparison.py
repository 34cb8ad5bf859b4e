"""DeLong's test of the difference between the areas under two ROC curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, announce, check_level
from farr.core.messages import Function, Message, Option
from farr.data.columns import Array
from farr.data.sources import Data
from farr.formula.binding import PerRow
from farr.hypothesis.inputs.complete_cases import inputs, sides
from farr.hypothesis.result import Alternative, Test, Topic, read_alternative, t_figures
from farr.inference.measures import Measure
from farr.prediction.diagnosis.auc import row_deviations, variance_by_cluster, variance_by_person
from farr.prediction.diagnosis.participants import numbered
from farr.prediction.diagnosis.roc import Roc, refuse_options
from farr.prediction.diagnosis.scores import ScoredRows, marker_scores
from farr.prediction.sampling_units import cluster_notes

AUC_DIFFERENCE = Measure("difference in AUC", "differences in AUC", "area under the ROC curve")
_USAGE = 'Give two results of roc, or "disease ~ first + second" and the data.'


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RocComparison(Test):
    """A `Test` that also holds the two `curves`, on the rows that were compared."""

    curves: tuple[Roc, Roc]
    is_paired: bool


def roc_test(
    first: Any = None,
    second: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    event: Any = None,
    direction: Literal["higher", "lower"] | None = None,
    order: Sequence[Any] | None = None,
    paired: bool | None = None,
    alternative: str = "two_sided",
    weights: PerRow = None,
    cluster: PerRow = None,
    independent: bool = False,
    subset: PerRow = None,
    level: float = 0.95,
) -> RocComparison:
    """Compare the areas under two ROC curves, by DeLong's method. Agrees with `pROC::roc.test`.

    Give two results of `roc`, or ("disease ~ first + second", data). Curves from one table are
    paired on the rows that they share, and independent if they share none. For two tables, say
    whether they are `paired`.

    >>> found = farr.roc_test("diabetes ~ age + bmi", "example:cohort")
    >>> found.method
    "DeLong's test of paired ROC curves"

    :section: Diagnosis, prediction and agreement (3)
    :title: Comparison of ROC curves
    :purpose: Compare the ROC curves of two markers.
    :command: farr roc-test "diabetes ~ age + bmi" example:cohort
    :sides: Disease ~ Two test results
    :param event: Which value means that the disease is present.
    :param direction: Which values of both markers point to the disease. Default: higher.
    :param paired: For curves from two tables: whether the rows are the same people, in order.
    :param cluster: Allow for rows that share this, such as a patient.
    :param independent: The rows are different people, although an identifier repeats.
    """
    first, second = inputs(first, second, formula, data)
    check_level(level)
    side = read_alternative(alternative)
    options = {"event": event, "direction": direction, "order": order}
    options |= {"weights": weights, "cluster": cluster, "subset": subset}
    if isinstance(first, Roc) and isinstance(second, Roc):
        refuse_options(options, "goes with a formula, and these curves have their own")
        return _compare(first, second, paired, side, level)
    if not isinstance(first, str) or second is None:
        raise FarrError(_USAGE)
    left, right = sides(first)
    if len(left) != 1 or len(right) != 2:
        raise FarrError(_USAGE)
    both = marker_scores(left[0], right, second, independent=independent, **options)
    return _compare(Roc.of(both[0], level), Roc.of(both[1], level), paired, side, level)


def _compare(
    first: Roc, second: Roc, paired: bool | None, side: Alternative, level: float
) -> RocComparison:
    shared = _shared_rows(first.scored, second.scored, paired)
    notes: list[Note] = []
    facts: list[str] = []
    if shared is None:
        notes += _people_in_both(first.scored, second.scored, paired)
        variance, df = _unpaired_variance(first, second)
    else:
        if not all(rows.all() for rows in shared):
            used, (one, other) = np.count_nonzero(shared[0]), map(len, shared)
            text = (
                f"The curves have {one:,} and {other:,} rows. Both were drawn again on the "
                f"{used:,} that they share, so that the same people are compared."
            )
            notes.append(Note(text))
            facts.append(f"Rows: {used} in both curves")
            both = first.scored.some(shared[0]), second.scored.some(shared[1])
            if not all(s.observed.events.any() and s.observed.others.any() for s in both):
                raise FarrError("In the rows that the curves share, everyone has the same outcome.")
            first, second = (Roc.of(each, level) for each in both)
        variance, df = _paired_variance(first, second), math.inf
    if not variance > 1e-30:
        raise FarrError(
            "The difference has no standard error. Either the curves rank the same people alike, "
            "or both separate them completely, or fewer than two have the event or lack it."
        )
    first, second = (replace(curve, level=level) for curve in (first, second))
    figures = t_figures(first.estimate - second.estimate, math.sqrt(variance), df, 0.0, side, level)
    if math.isinf(df):
        figures |= {"statistic_name": "z", "df": math.nan}
    scored = first.scored
    names = told_apart([scored.name, second.scored.name], scored, second.scored)
    is_one_selection = scored.participants is second.scored.participants
    if is_one_selection:
        facts += dict.fromkeys([*scored.facts, *second.scored.facts])
        notes += [*scored.notes, *second.scored.notes]
    elif scored.event:
        facts.append(f"Event: {scored.outcome} = {scored.event}")
    if scored.units is not None:
        notes += cluster_notes(int(scored.units.max()) + 1)
        facts.append(f"Variance: Obuchowski's, for {scored.units_noun}")
    return RocComparison(
        method=f"DeLong's test of {'independent' if shared is None else 'paired'} ROC curves",
        subject=f"{names[0]} and {names[1]}",
        effect_measure=AUC_DIFFERENCE,
        sides=names,
        groups=_areas(names, (first, second)),
        rows=scored.participants.rows.row_counts if is_one_selection else None,
        facts=facts,
        notes=announce([*notes, *_notes(first, second, shared is not None)]),
        topic=Topic(vocabulary=scored.vocabulary, outcome=scored.outcome, event=scored.event),
        curves=(first, second),
        is_paired=shared is not None,
        **figures,
    )


def _shared_rows(
    first: ScoredRows, second: ScoredRows, paired: bool | None
) -> tuple[Array, Array] | None:
    """Which rows of each curve the other has too. None if they have no row in common."""
    one, other = first.participants, second.participants
    if not (one is other or one.has_same_data(other)):
        if paired is None:
            raise FarrError(
                "The curves come from different tables, so they may or may not share people. If "
                "they share none, say ",
                Option("paired", False),
                "; if the rows are the same people in the same order, ",
                Option("paired", True),
                ". Otherwise draw both from one table, with ",
                Option("subset"),
                ".",
            )
        if not paired:
            return None
        if one.rows.table.height != other.rows.table.height:
            raise FarrError("Paired tables have the same number of rows. Join them into one.")
    in_both = np.zeros(one.rows.table.height, np.int8)
    in_both[one.positions] = 1
    in_both[other.positions] += 1
    shared = in_both[one.positions] == 2, in_both[other.positions] == 2
    overlap = np.count_nonzero(shared[0])
    if paired is not None and paired != bool(overlap):
        raise FarrError(
            f"The curves share {overlap:,} rows, so they are {'not ' * paired}paired. Leave out ",
            Option("paired"),
            ".",
        )
    return shared if overlap else None


def _people_in_both(first: ScoredRows, second: ScoredRows, paired: bool | None) -> list[Note]:
    """Curves with no row in common can still share people, as left and right eyes do."""
    one, other = first.participants, second.participants
    if (first.units is not None and one.has_same_data(other)) or not (
        found := one.in_common(other)
    ):
        return []
    name, shared = found
    text = Message(
        f"The curves have {shared:,} values of {name} in common. If those are the same people, the "
        "curves are not independent: draw both from one table, with ",
        Option("cluster", name),
        ".",
    )
    if paired is None:
        raise FarrError(text, " If they are different people, say ", Option("paired", False), ".")
    return [Note(text)]


def _paired_variance(first: Roc, second: Roc) -> float:
    observed, other = first.scored.observed, second.scored.observed
    if not all(a is b or np.allclose(a, b) for a, b in zip(observed[:2], other[:2], strict=True)):
        raise FarrError(
            "The same rows have different outcomes or weights in the two curves. Give both the "
            "same outcome, event and weights."
        )
    units = _same_units(first.scored.units, second.scored.units)
    influences = [
        a - b
        for a, b in zip(row_deviations(first.table), row_deviations(second.table), strict=True)
    ]
    people = (observed.events, observed.others)
    return (
        variance_by_person(people, influences)
        if units is None
        else variance_by_cluster(people, influences, units)
    )


def _same_units(one: Array | None, other: Array | None) -> Array | None:
    if one is other:
        return one
    if one is not None and other is not None:
        pairs = len(np.unique(one * (other.max() + 1) + other))
        if pairs == one.max() + 1 == other.max() + 1:
            return one
    raise FarrError(
        "The curves have different clusters. Give both the same ", Option("cluster"), "."
    )


def _unpaired_variance(first: Roc, second: Roc) -> tuple[float, float]:
    """With Welch's degrees of freedom, as in pROC, unless a cluster has rows in both curves."""
    curves, people = (first, second), [curve.scored.participants for curve in (first, second)]
    clusters = [each.clusters() for each in people]
    is_grouped = any(c.fit and c.fit.model.grouping for c in curves)
    if (is_grouped or any(c is not None for c in clusters)) and people[0].has_same_data(people[1]):
        names = {(cluster := each.rows.recipe.cluster) and cluster.name for each in people}
        if len(names) > 1 or clusters[0] is None or clusters[1] is None:
            raise FarrError(
                "A cluster may have rows in both curves. Give both the same ",
                Option("cluster"),
                ".",
            )
        if np.isin(clusters[0], clusters[1]).any():
            return _variance_across(curves, numbered(np.append(clusters[0], clusters[1]))), math.inf
    variances = np.array([curve.std_error**2 for curve in curves])
    sizes = np.array([_independent_units(curve.scored) for curve in curves])
    with np.errstate(all="ignore"):
        return float(variances.sum()), float(
            variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
        )


def _independent_units(scored: ScoredRows) -> float:
    return float(scored.observed.weights.sum() if scored.units is None else scored.units.max() + 1)


def _variance_across(curves: tuple[Roc, Roc], clusters: Array) -> float:
    """The two curves' rows as one sample, in which the second's influences change sign."""
    one, other = (curve.scored.observed for curve in curves)
    people = [np.append(one.events, other.events), np.append(one.others, other.others)]
    influences = [
        np.append(a, -b)
        for a, b in zip(*(row_deviations(curve.table) for curve in curves), strict=True)
    ]
    return variance_by_cluster(people, influences, clusters)


def told_apart(names: list[str], first: ScoredRows, second: ScoredRows) -> list[str]:
    """The two curves' names, with their samples added if the names are the same."""
    if names[0] != names[1]:
        return names
    subsets = [each.participants.rows.recipe.subset for each in (first, second)]
    samples = [subset.public_name if subset else "all rows" for subset in subsets]
    samples = samples if samples[0] != samples[1] else ["first", "second"]
    return [f"{names[0]} ({sample})" for sample in samples]


def _areas(names: Sequence[str], curves: Sequence[Roc]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "curve": name,
            "direction": curve.scored.direction,
            "events": round(curve.table.events.sum()),
            "others": round(curve.table.others.sum()),
            "auc": curve.estimate,
            **dict(zip(("conf_low", "conf_high"), curve.conf_int, strict=True)),
        }
        for name, curve in zip(names, curves, strict=True)
    )


def _under_half(scored: ScoredRows) -> Note:
    turn = "reverse its order" if scored.categories else f"write I(-{scored.name})"
    text = Message(
        f"The AUC of {scored.name} is under 0.5, so it may have been compared the wrong way round. "
        f"To turn it alone, {turn}; for both markers, use ",
        Option("direction", "lower" if scored.sign > 0 else "higher"),
        ".",
    )
    return Note(text)


def _notes(first: Roc, second: Roc, is_paired: bool) -> list[Note]:
    notes = [_under_half(c.scored) for c in (first, second) if c.estimate < 0.5 and not c.fit]
    if not (first.fit or second.fit):
        return notes
    one, other = (
        {term.name for term in curve.fit.design.terms} if curve.fit else {curve.scored.name}
        for curve in (first, second)
    )
    if is_paired and (one < other or other < one):
        text: str = Message(
            "One model contains the other, and was fitted to these same rows. DeLong's test is "
            "then not valid, and usually misses a real gain. Test the added terms with ",
            Function("anova"),
            ".",
        )
        return [*notes, Note(text)]
    text = (
        "A model's AUC is flattered by the rows that it was fitted to, and the test ignores that."
    )
    return [*notes, Note(text, warns=False)]
