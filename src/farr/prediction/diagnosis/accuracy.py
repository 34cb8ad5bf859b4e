"""Sensitivity, specificity, predictive values and likelihood ratios of a yes/no test."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from farr.core.errors import FarrError, Note, announce, check_level, listing
from farr.core.messages import Function, Message, Option
from farr.data.columns import Array, Floats
from farr.data.reading import open_source
from farr.data.sources import Data
from farr.data.suspects import reads_as_number, spelling
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, counted
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.hypothesis.inputs import count_tables
from farr.hypothesis.inputs.binomial_counts import both_outcomes
from farr.hypothesis.inputs.complete_cases import Selection, inputs, select, sides
from farr.hypothesis.inputs.count_tables import Counts, tabulate
from farr.models.frames.outcomes import as_value, as_written
from farr.prediction.diagnosis.measures import (
    PREVALENCE_NOTE,
    DiagnosticAccuracy,
    check_prevalence,
    measures_of,
)
from farr.prediction.diagnosis.participants import (
    Participants,
    numbered,
    positive_levels,
    require_both_groups,
)
from farr.prediction.sampling_units import cluster_notes

_USAGE = 'Write "disease ~ test" and the data, or give a 2 x 2 table such as [[90, 20], [10, 80]].'


def diagnostic_accuracy(
    x: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Data | None = None,
    event: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    prevalence: float | None = None,
    weights: PerRow = None,
    cluster: PerRow = None,
    independent: bool = False,
    subset: PerRow = None,
    level: float = 0.95,
) -> DiagnosticAccuracy:
    """Sensitivity, specificity, predictive values and likelihood ratios of a yes/no test.

    Give ("disease ~ test", data), or a table as textbooks print it: [[true positives, false
    positives], [false negatives, true negatives]]. Proportions have Wilson's interval, as in R's
    `prop.test(correct = FALSE)`.

    >>> found = farr.diagnostic_accuracy([[90, 20], [10, 80]], prevalence=0.02)
    >>> found.sensitivity, round(found.measures["positive_predictive_value"].estimate, 3)
    (0.9, 0.084)

    :section: Diagnosis, prediction and agreement (1)
    :purpose: Sensitivity, specificity, predictive values and likelihood ratios of a yes/no test.
    :command: farr diagnostic-accuracy "diabetes ~ I(bmi >= 30)" example:cohort
    :sides: Disease ~ Test result
    :counts: diagnostic
    :param event: Which value means that the disease is present.
    :param positive: Which result of the test is positive.
    :param threshold: For a measurement: values at or above this are positive.
    :param prevalence: Give predictive values at this prevalence, such as 0.05.
    :param independent: The rows are different people, although an identifier repeats.
    """
    x, y = inputs(x, y, formula, data)
    check_level(level)
    check_prevalence(prevalence)
    selection = None
    if isinstance(x, str):
        left, right = sides(x)
        if len(left) != 1 or len(right) != 1 or y is None:
            raise FarrError(_USAGE)
        source = open_source(y)
        if threshold is not None:
            right = [_at_least(right[0], threshold)]
        options = {"subset": subset, "weights": weights, "cluster": cluster}
        selection = select([*right, *left], [True, True], source, **options)
        counts = tabulate(selection, keep_empty=True)
    elif cluster is not None or threshold is not None:
        option = "threshold" if cluster is None else "cluster"
        raise FarrError(Option(option), " goes with a formula and its data.")
    else:
        counts = count_tables.counted(x, y, subset=subset, weights=weights, keep_empty=True)
    is_positive, is_ill, names = _read_levels(counts, event, positive)
    cell_of = 2 * ~is_positive[:, None] + ~is_ill
    cells = by_cluster = np.bincount(cell_of.ravel(), counts.table.ravel(), 4).astype(np.float64)
    facts, notes = list(counts.facts), list(counts.notes)
    if not (cells[::2].any() and cells[1::2].any()):
        raise FarrError("The table needs people with the condition and people without it.")
    if selection and selection.rows.recipe.cluster:
        by_cluster = _cells_by_cluster(selection, Participants(source, selection.rows), cell_of)
        facts.append(f"Clusters: {by_cluster.shape[1]} of {selection.rows.recipe.cluster.name}")
        notes += cluster_notes(by_cluster.shape[1])
    elif selection and not independent:
        Participants(source, selection.rows).require_one_row_each()
    found = DiagnosticAccuracy(
        cells=cells,
        measures=measures_of(by_cluster, level, prevalence),
        level=level,
        stated_prevalence=prevalence,
        is_clustered=by_cluster.ndim > 1,
        rows=counts.row_counts,
        vocabulary=counts.vocabulary,
        **names,
    )
    if counts.labelled:
        facts += [f"Condition: {found.outcome} = {found.event}", f"Positive: {found.rule}"]
    notes += _notes(found, counts, is_positive)
    return replace(found, facts=facts, notes=announce(notes))


def _at_least(marker: Node, threshold: object) -> Node:
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise FarrError(Option("threshold"), f" is a number, not {threshold!r:.40}.")
    return parse_expression(f"I({marker.text} >= {float(threshold)!r})")


def _not_two_results(test: str, levels: Sequence[str]) -> FarrError:
    cause = f"A test is positive or negative, but {test} has {listing(levels, limit=6)}. "
    if not all(map(reads_as_number, levels)):
        condition = f"I({test} == {as_written(levels[-1])})"
        how = f"Say which are positive with a condition, such as {condition}. For a grade, use "
        return FarrError(cause, how, Function("roc"), ".")
    middle = sorted(levels, key=float)[len(levels) // 2]
    return FarrError(
        f"{cause}Give the cut-off that you chose beforehand, as in ",
        Option("threshold", float(middle), example=True),
        f" or I({test} >= {middle}). To see every cut-off, use ",
        Function("roc"),
        ".",
    )


def _read_levels(counts: Counts, event: Any, positive: Any) -> tuple[Array, Array, dict[str, Any]]:
    """Which rows are positive and which columns have the condition, and their names."""
    if counts.table.ndim != 2 or (not counts.labelled and counts.table.shape != (2, 2)):
        raise FarrError(_USAGE)
    if not counts.labelled:
        for option, given in (("positive", positive), ("event", event)):
            if str(given) not in ("None", "1", "2"):
                raise FarrError(
                    "In a table without labels, ", Option(option), f" is 1 or 2, not {given!r:.40}."
                )
        first = np.array([True, False])
        return first ^ (str(positive) == "2"), first ^ (str(event) == "2"), {}
    (test, outcome), (results, states) = counts.names, counts.without_empty().levels
    require_both_groups(outcome, states)
    ill = positive_levels(outcome, states, event)
    # Everyone may have had one result, and then the other is known only from the coding.
    known = counts.levels[0] if len(counts.levels[0]) == 2 else both_outcomes(results, positive)
    if len(set(map(spelling, known))) > 2:
        raise _not_two_results(test, known)
    if positive is None and {*map(spelling, known)} <= {*map(spelling, states)}:
        known, positive = states, ill[0]  # the test is coded as the condition is
    try:
        raised = positive_levels(test, known, positive)
    except FarrError:
        cause = "which is positive is not clear" if positive is None else f"not {positive!r:.40}"
        choices = (Option("positive", as_value(level)) for level in known[::-1])
        raise FarrError(
            f"{test} has the values {listing(known)}, and {cause}. Name it with ",
            Message.joining(" or ", choices),
            ".",
        ) from None
    is_positive, is_ill = (
        np.array([spelling(level) == spelling(chosen[0]) for level in levels])
        for levels, chosen in zip(counts.levels, (raised, ill), strict=True)
    )
    names = {"outcome": outcome, "event": ill[0], "test": test, "positive": raised[0]}
    return is_positive, is_ill, names


def _cells_by_cluster(selection: Selection, people: Participants, cell_of: Array) -> Floats:
    def cells(frame: Frame) -> Array:
        frame = counted(frame)
        return np.asarray(cell_of[tuple(frame.values[name] for name in selection.names)])

    clusters = numbered(np.asarray(people.clusters()))
    if (size := int(clusters.max()) + 1) < 2:
        raise FarrError("All the rows are in one cluster, so there can be no interval.")
    weights = None
    if selection.rows.recipe.weights:
        weights = selection.rows.collect(lambda frame: np.asarray(counted(frame).weights))
    places = selection.rows.collect(cells) * size + clusters
    return np.bincount(places, weights, 4 * size).reshape(4, size).astype(np.float64)


def _notes(found: DiagnosticAccuracy, counts: Counts, is_positive: Array) -> list[Note]:
    notes = [] if found.stated_prevalence else [PREVALENCE_NOTE]
    if not (found.cells[:2].any() and found.cells[2:].any()):
        result = "positive" if found.cells[:2].any() else "negative"
        return [Note(f"Every result is {result}, so some measures are not defined."), *notes]
    if found.sensitivity + found.specificity < 1 - 1e-12:
        row = int(np.argmax(~is_positive & ~counts.empty(0)))
        text = Message(
            "The test is positive more often without the condition than with it. If its other "
            "result is the positive one, use ",
            Option("positive", as_value(counts.levels[0][row]) if counts.labelled else row + 1),
            ".",
        )
        notes.insert(0, Note(text))
    if not counts.labelled:
        text = Message(
            "Check the 2 x 2 table: in counts without labels, the positive row and the column with "
            "the condition come first, unless ",
            Option("positive"),
            " or ",
            Option("event"),
            " is 2.",
        )
        notes.append(Note(text, warns=False))
    return notes
