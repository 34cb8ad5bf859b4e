"""How many of a fit's people or rows, and of its events, are in each group of its predictors."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array, Floats
from farr.data.identifiers import names_a_person
from farr.data.sources import root_and_wrappers
from farr.designs.split_time import SplitSource
from farr.effects.predictors import Predictor
from farr.formula.frame import Frame, weights_of
from farr.formula.variables import Variable
from farr.models.fit import Fit
from farr.models.frames.clusters import Groups
from farr.models.frames.people import clusters_are_people
from farr.models.frames.weights import WeightType, weight_type
from farr.models.refit import FittedData


class Count(NamedTuple):
    n: float  # in the fit's `count_unit`; a person counts in each group that has a row of theirs
    events: float | None  # all of them, so there can be more than people
    rows: float


def people_of(fit: Fit) -> Groups | None:
    """Those of a model's own groups that are people: so named, or with one row for each visit."""
    has_visits = any(term.structure for term in fit.model.model_frame.random)
    named = (
        groups
        for groups in fit.model.grouping
        for name in groups.variables[-1].columns
        if name == fit.vocabulary.people or names_a_person(name)
    )
    return fit.model.grouping[0] if has_visits else next(named, None)


def own_cluster(fit: Fit) -> Variable | None:
    """The cluster, unless it is the sets that `match` made, in which each row is a person."""
    return None if (design := fit.study_design) and design.cluster else fit.recipe.cluster


def _people_before_split(fit: Fit) -> Array | None:
    """Whose each row is, if `split_time` made the rows from a row for each person."""
    wrappers = root_and_wrappers(fit.data)[1]
    changing = [
        w for w in wrappers if (w.is_resample if isinstance(w, FittedData) else not w.keeps_rows)
    ]
    last = changing[-1] if changing else None
    return last.pieces.row if isinstance(last, SplitSource) and not last.entry else None


def person_codes(fit: Fit) -> Callable[[Frame], Array] | None:
    """A function that says whose each row is, if the fit's cluster or groups are people."""
    if (cluster := own_cluster(fit)) and count_unit(fit) == "people":
        return lambda frame: frame.values[cluster.name]
    if (people := _people_before_split(fit)) is not None:
        return lambda frame: people[frame.positions]
    groups = people_of(fit)
    return groups.codes if groups else None


def count_unit(fit: Fit) -> Literal["people", "rows"]:
    """What `Count.n` counts. It is rows if they may repeat people, and no cluster says whose."""
    clocks = [v.name for v in fit.recipe.outcomes[:-1]] if fit.is_timed else []
    if (cluster := own_cluster(fit)) is None:
        if any(isinstance(w, SplitSource) for w in root_and_wrappers(fit.data)[1]):
            return "rows" if _people_before_split(fit) is None else "people"
        return "rows" if len(clocks) > 1 or fit.model.grouping else "people"
    is_named = cluster.columns == (fit.vocabulary.people,)
    return "people" if is_named or clusters_are_people(fit.blocks, clocks) else "rows"


def has_events(fit: Fit) -> bool:
    is_share = fit.has_mean and bool(fit.event or fit.mean.mean_range == (0, 1))
    return fit.is_timed or fit.info.is_conditional or is_share


def counts_weights(fit: Fit) -> bool:
    """Whole weights count people when the outcome is an event or a category."""
    rows = fit.blocks
    is_counted = has_events(fit) or not fit.has_mean
    return (
        is_counted
        and rows.pilot.weights is not None
        and weight_type(rows) is not WeightType.FRACTIONAL
    )


def group_counts(fit: Fit, predictors: Sequence[Predictor] = ()) -> dict[tuple[str, ...], Count]:
    """By each combination of the predictors' levels. It is empty unless they all are groups.

    A pooled fit's counts are the means over its imputed sets, to the nearest whole number.
    """
    variables = [*fit.recipe.outcomes, *(v for one in predictors for v in one.variables)]
    sets = fit.sets([column for variable in variables for column in variable.columns])
    first, *later = (_counts(one, predictors) for one in sets)
    if not later:
        return first

    def mean(values: Sequence[Any]) -> Any:
        return None if values[0] is None else float(np.mean(values).round())

    return {
        key: Count(*map(mean, zip(*(one[key] for one in (first, *later)), strict=True)))
        for key in first
    }


def _counts(fit: Fit, predictors: Sequence[Predictor]) -> dict[tuple[str, ...], Count]:
    if not all(predictor.groups for predictor in predictors):
        return {}
    level_codes = {s.variables[0].name: s.at(s.groups)[s.variables[0].name] for s in predictors}
    if any(codes.ndim > 1 or len(np.unique(codes)) < len(codes) for codes in level_codes.values()):
        return {}
    size, is_weighted = math.prod(map(len, level_codes.values())), counts_weights(fit)
    with_events = has_events(fit)

    def placed(frame: Frame) -> tuple[Array, Floats]:
        cells = np.zeros(len(frame), np.intp)
        for name, codes in level_codes.items():
            order = codes.argsort()
            edges = (codes[order[1:]].astype(float) + codes[order[:-1]]) / 2
            cells = cells * len(codes) + order[edges.searchsorted(frame.values[name])]
        weights = weights_of(frame)
        return cells, weights if is_weighted else (weights > 0).astype(float)

    def summarise(frame: Frame) -> Floats:
        cells, weights = placed(frame)
        amounts = [weights, *([weights * frame.outcomes[0]] if with_events else [])]
        return np.array([np.bincount(cells, amount, size) for amount in amounts], float)

    # A proportion times its trials is whole only to within rounding.
    rows, *events = fit.blocks.total(summarise).round(6).tolist()
    n = rows
    if count_unit(fit) == "people" and (person := person_codes(fit)):

        def people(frame: Frame) -> pl.DataFrame:
            cells, weights = placed(frame)
            ids = person(frame).astype(np.float64)
            return _once_each(pl.DataFrame({"cell": cells, "id": ids, "weight": weights}))

        each = _once_each(pl.concat(fit.blocks.map(people)))
        n = np.bincount(each["cell"].to_numpy(), each["weight"].to_numpy(), size).tolist()
    keys = product(*(predictor.levels for predictor in predictors))
    return {k: Count(n[i], events[0][i] if events else None, rows[i]) for i, k in enumerate(keys)}


def _once_each(people: pl.DataFrame) -> pl.DataFrame:
    return people.group_by("cell", "id").max()
