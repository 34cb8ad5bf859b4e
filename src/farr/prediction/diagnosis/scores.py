"""What an ROC curve ranks people by: a marker, or a model's fitted risks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, check_choice, listing
from farr.core.messages import Function, Message, Option, Placeholder
from farr.data.columns import Array
from farr.data.reading import open_source
from farr.data.sources import Data, Source
from farr.data.study_design import DesignKind
from farr.data.vocabulary import Vocabulary
from farr.effects.covariate_patterns import require_mean
from farr.effects.estimates import model_facts
from farr.formula.binding import PerRow
from farr.formula.frame import Frame, counted
from farr.formula.parser import parse_formula
from farr.formula.specials import is_surv
from farr.formula.syntax import Node
from farr.formula.variables import Variable
from farr.hypothesis.inputs.complete_cases import select
from farr.models.fit import Fit
from farr.models.frames.categories import Categories
from farr.models.frames.model_frame import model_frame_of
from farr.models.frames.weights import STATE_THE_DESIGN, WeightType, require_counts, weight_type
from farr.prediction.diagnosis.participants import (
    Participants,
    numbered,
    positive_levels,
    require_both_groups,
)
from farr.prediction.sampling_units import (
    FittedOutcomes,
    are_whole,
    cluster_notes,
    fitted_outcomes,
    is_binary,
    population_lines,
    units_of,
)

Direction: TypeAlias = Literal["higher", "lower"]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredRows:
    """In `observed`, a higher score points to the event, so a "lower" marker is negated."""

    observed: FittedOutcomes
    participants: Participants
    units: Array | None  # each row's cluster, from 0; None if every person is independent
    units_noun: str
    name: str
    outcome: str
    event: str
    vocabulary: Vocabulary
    facts: Sequence[str]
    notes: Sequence[Note]
    fit: Fit | None = None
    direction: Direction = "higher"
    categories: Sequence[str] = ()  # of an ordered marker, whose values are then 1, 2, ...

    @property
    def sign(self) -> int:
        return 1 if self.direction == "higher" else -1

    def some(self, rows: Array) -> "ScoredRows":
        if rows.all():
            return self
        units = None if self.units is None else numbered(self.units[rows])
        return replace(self, observed=self.observed.some(rows), units=units)


def fitted_scores(fit: Fit) -> ScoredRows:
    require_mean(fit, "roc")
    if fit.study_design and fit.study_design.kind is DesignKind.SURVEY:
        raise FarrError(
            "The interval of an AUC would ignore the survey's strata and sampling units. For the "
            "weighted curve alone, fit the data without its design, with ",
            Option("weights", fit.study_design.weights, example=True),
            ".",
        )
    if not is_binary(fit, observed := fitted_outcomes(fit)):
        raise FarrError(
            "An ROC curve needs a yes/no outcome, or counts of events, with ",
            Option("family", "binomial", example=True),
            ". To see how well another model predicts, use ",
            Function("cross_validate"),
            ".",
        )
    units = units_of(fit)
    # A fit that does not take its weights for numbers of people must not have them counted so.
    sampled = fit.recipe.weights and (fit.inference.variance or fit.inference.df.is_finite)
    by_unit = bool(units.cluster or sampled)
    text: str = Message(
        "The model was fitted to these same rows, so this AUC flatters it. ",
        Function("cross_validate", (Placeholder("fit"),)),
        " estimates the AUC in new people.",
    )
    notes = [Note(text, warns=False)]
    if fit.recipe.weights and not by_unit and not are_whole(observed.weights):
        text = (
            "The interval counts weights as numbers of people, but these are not whole. "
            "For sampling weights, use bootstrap(fit, lambda f: farr.roc(f).estimate)."
        )
        notes.append(Note(text))
    return ScoredRows(
        observed=observed.some(units.used),
        participants=Participants(
            fit.data, fit.blocks, [c for v in fit.recipe.outcomes for c in v.columns]
        ),
        units=units.codes if by_unit else None,
        units_noun=units.noun,
        name=fit.formula,
        outcome=fit.outcome.text,
        event=fit.event or "",
        vocabulary=fit.vocabulary,
        facts=[*model_facts(fit), *population_lines(fit)],
        notes=notes,
        fit=fit,
    )


def is_one_marker(formula: str) -> bool:
    """Whether a formula is "disease ~ marker". Any other is a model's."""
    left, right = parse_formula(formula)
    if is_surv(left):
        raise FarrError(
            "An ROC curve of a yes/no outcome would ignore censoring. Fit ",
            Function("cox"),
            ", whose summary gives the concordance.",
        )
    if left is None:
        raise FarrError('Write "disease ~ marker", then the data.')
    if right.kind == "unary":
        raise FarrError(
            "In a formula, a minus sign removes a term. If low values point to the disease, leave "
            "it out and use ",
            Option("direction", "lower", example=True),
            ".",
        )
    is_variable = right.kind in ("name", "call") and right.text != "."
    return is_variable and not (
        right.is_call("ns", "bs", "poly", "offset") or left.is_call("cbind")
    )


def marker_scores(
    outcome: Node,
    markers: Sequence[Node],
    data: Data,
    *,
    event: object,
    direction: Direction | None,
    order: Sequence[Any] | None,
    independent: bool,
    **options: PerRow,
) -> list[ScoredRows]:
    """Each marker's scores, in the rows that have them all. `options` are those of `select`."""
    if direction is not None:
        check_choice("direction", direction, ("higher", "lower"))
    source = open_source(data)
    selection = select([outcome, *markers], [True, *(None for _ in markers)], source, **options)
    rows, (disease, *variables) = selection.rows, selection.variables

    def columns(frame: Frame) -> list[Array]:
        frame = counted(frame)
        weights = [] if frame.weights is None else [frame.weights]
        return [*(frame.values[name] for name in selection.names), *weights]

    states, *values = map(np.concatenate, zip(*rows.map(columns), strict=True))
    selection.require_rows()
    if weight_type(rows) is WeightType.FRACTIONAL:
        raise FarrError(
            "Weights here are counts of people, so must be whole numbers. ", STATE_THE_DESIGN
        )
    require_counts(rows)
    weights = values.pop() if rows.recipe.weights else np.broadcast_to(1.0, len(states))
    seen = _levels_in(disease, states)
    require_both_groups(disease.name, seen)
    ill = positive_levels(disease.name, seen, event)
    is_ill = np.isin(disease.suffixes, ill).astype(np.float64).take(states)
    people, notes, units = Participants(source, rows, disease.columns), selection.notes(), None
    if (clusters := people.clusters()) is not None:
        units = numbered(clusters)
        notes += cluster_notes(int(units.max()) + 1)
    elif not independent:
        people.require_one_row_each()
    if order is not None and not any(variable.levels for variable in variables):
        raise FarrError(
            Option("order"), " is for a marker of categories. For codes, write factor() round it."
        )
    others = listing(level for level in seen if level not in ill)
    scored = []
    for variable, column in zip(variables, values, strict=True):
        categories: list[str] = []
        remarks: list[Note] = []
        scores, facts = _as_written(column), []
        if variable.levels:
            if len(used := _levels_in(variable, column)) < 2:
                raise FarrError(f"{variable.name} is {used[0]} in every row used, so ranks nobody.")
            categories, remarks = _in_order(variable, source, order, options["subset"])
            categories = [name for name in categories if name in used]
            places = {name: place for place, name in enumerate(categories, 1)}
            scores = np.array([places.get(name, 0.0) for name in variable.levels], float)[column]
            facts = [f"Order of {variable.name}: {' < '.join(categories)}"]
        scored.append(
            ScoredRows(
                observed=FittedOutcomes(
                    is_ill, weights, -scores if direction == "lower" else scores
                ),
                participants=people,
                units=units,
                units_noun=f"clusters of {rows.recipe.cluster.name}" if rows.recipe.cluster else "",
                name=variable.public_name,
                outcome=disease.public_name,
                event=ill[0],
                vocabulary=selection.vocabulary,
                facts=[
                    *selection.facts(),
                    f"Event: {disease.public_name} = {ill[0]} (against {others})",
                    *facts,
                ],
                notes=[*notes, *remarks],
                direction=direction or "higher",
                categories=categories,
            )
        )
    return scored


def _levels_in(variable: Variable, codes: Array) -> list[str]:
    return [variable.suffixes[i] for i in np.flatnonzero(np.bincount(codes)).tolist()]


def _as_written(values: Array) -> Array:
    """As doubles. A single-precision 0.7 is a little less, and would miss a threshold of 0.7."""
    if values.dtype == np.float32:
        return pl.Series(values).cast(pl.String).cast(pl.Float64).to_numpy()
    return values.astype(np.float64, copy=False)


def _in_order(
    marker: Variable, source: Source, order: Sequence[Any] | None, subset: PerRow
) -> tuple[list[str], list[Note]]:
    """A marker's categories, by the rules for an ordinal outcome."""
    sample = model_frame_of(f"{marker.name} ~ 1", source, subset=subset)
    categories = Categories(sample, "roc")
    if order is None and len(categories.names) == 2:
        with suppress(FarrError):
            (higher,) = positive_levels(marker.name, categories.names, None)
            return sorted(categories.names, key=higher.__eq__), []
    return categories.in_order(order)
