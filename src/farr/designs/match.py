"""Greedy nearest-neighbour matching on the logit of the propensity score, without replacement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import FarrError, Note, count, listing, split_list
from farr.core.messages import Function, Message, Option
from farr.data.columns import Array, Floats
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Step,
    find_column,
    load_named,
    require_column,
    root_and_wrappers,
)
from farr.data.study_design import DesignKind
from farr.data.table import Loaded, as_series
from farr.designs.propensity import SCORE, TreatmentDesign, require_new_columns
from farr.engine.products import Block
from farr.formula.frame import Frame
from farr.inference.inference import Inference
from farr.models.base.links import Logit
from farr.models.base.model import Model
from farr.models.refit import FittedData
from farr.models.sandwich import inference_for
from farr.models.spec import Spec

SET, WEIGHT = "matched_set", "match_weight"
DECIMALS = 12  # of a logit; later ones are rounding error, which would follow the order of rows
SAME_DISTANCE = 5e-12


@dataclass(frozen=True)
class Match(Step):
    function = "match"
    formula: str
    caliper: float = 0.2  # infinite for none
    ratio: int = 1
    exact: tuple[str, ...] | None = None
    event: Any = None


def match(
    formula: str,
    data: Data,
    *,
    caliper: float | None = 0.2,
    ratio: int = 1,
    exact: str | Sequence[str] | None = None,
    event: object = None,
) -> Any:
    """Match each treated row to the `ratio` nearest controls, and leave out the rest.

    It agrees with R's `matchit(link = "linear.logit")`, except in which of tied rows it takes. The
    `caliper` is the greatest distance, in standard deviations of the logit of the propensity score,
    or None. Matches share their values of the `exact` columns. `event` names the treated level. It
    adds the columns propensity, matched_set and match_weight. Models cluster their errors by set.

    >>> data = farr.match("treatment ~ age + sbp_before", "example:cohort", event="drug")
    >>> "clustered by matched_set" in farr.lm("sbp ~ treatment", data).robust
    True

    :title: Propensity matching
    :purpose: Match each treated row to similar controls, and leave out the rest.
    :sides: Treatment ~ Confounders
    :param caliper: The greatest distance, in standard deviations of the score's logit.
    :param ratio: The controls for each treated row.
    :param exact: Matches share their values of these.
    :param event: Which value is the treatment.
    """
    width = np.inf if caliper is None else caliper
    if not isinstance(width, Real) or isinstance(width, bool) or not width > 0:
        raise FarrError(
            Option("caliper"),
            f" is a number of standard deviations above 0, such as 0.2; not {caliper!r}.",
        )
    if not isinstance(ratio, Integral) or isinstance(ratio, bool) or ratio < 1:
        raise FarrError(
            Option("ratio"), f" is a whole number of controls for each treated row; not {ratio!r}."
        )
    source = open_source(data)
    columns = tuple(named_columns("exact", exact, source))
    return MatchedSource(source, Match(formula, float(width), int(ratio), columns or None, event))


def named_columns(option: str, given: str | Sequence[str] | None, source: Source) -> list[str]:
    if isinstance(given, str):
        given = [given] if find_column(given, source.names) else split_list(given)
    columns = (require_column(option, str(name), source.names) for name in given or ())
    return list(dict.fromkeys(columns))


def nearest_controls(treated: Floats, controls: Floats, caliper: float) -> Array:
    """For each treated score in turn, the place of the nearest unused control, or -1.

    Both are in decreasing order. So the unused controls above a score form a stack, with the
    nearest on top, and those below are all from `below` on. Of two as near, the higher is taken.
    """
    scores, chosen = [*controls.tolist(), -np.inf], []
    above: list[int] = []
    below, caliper = 0, min(caliper, 1e300)
    ends = np.searchsorted(-controls, -treated).tolist()
    for score, end in zip(treated.tolist(), ends, strict=True):
        if end > below:
            above.extend(range(below, end))
            below = end
        down = score - scores[below]
        if above and (up := scores[above[-1]] - score) <= caliper and up < down + SAME_DISTANCE:
            chosen.append(above.pop())
        elif down <= caliper:
            chosen.append(below)
            below += 1
        else:
            chosen.append(-1)
    return np.array(chosen, np.intp)


def matched_sets(logits: Floats, treated: Array, caliper: float, ratio: int) -> Array:
    """For rows in decreasing order of logit, the place of the treated row of each one's set, or -1.

    Every treated row has its turn at a first control before any has a second.
    """
    sets = np.full(len(logits), -1)
    seeking, unused = np.flatnonzero(treated), np.flatnonzero(~treated)
    for _ in range(ratio):
        if not (len(seeking) and len(unused)):
            break
        chosen = nearest_controls(logits[seeking], logits[unused], caliper)
        seeking, chosen = seeking[chosen >= 0], chosen[chosen >= 0]
        sets[seeking] = sets[unused[chosen]] = seeking
        unused = np.delete(unused, chosen)
    return sets


def _tie_breakers(source: Source, rows: Array) -> Array:
    """A hash of each row's values, and of how many identical rows came before it.

    It acts as a random order, but does not depend on the order of the rows. Taking the first of
    tied rows would bias a comparison in a file that is sorted by date or by outcome.
    """
    stored = root_and_wrappers(source)[0].names  # deriving a column must not change the matches
    names = sorted({name for name in source.names if name in stored} or source.names)
    pairs = load_named(source, names).items()
    columns = [as_series(name, column[rows]) for name, column in pairs]
    texts = pl.DataFrame(
        column.cast(pl.Float64) if column.dtype.is_numeric() else column
        for column in columns
        if not (column.dtype.is_nested() or column.dtype.is_object())
    ).select(row=pl.concat_str(pl.all().cast(pl.String), separator="|", ignore_nulls=True))
    numbered = texts.select(pl.format("{}|{}", "row", pl.int_range(pl.len()).over("row")))
    digests = (blake2b(text.encode(), digest_size=8).digest() for text in numbered.to_series())
    return np.frombuffer(b"".join(digests), "<u8")


class Matching(NamedTuple):
    rows: Array  # the matched rows' places in the data, in order
    columns: dict[str, Array]  # those that matching adds, for these rows
    given: int
    eligible: Array  # the places of the rows that have every variable
    # Controls, then the treated: how many have every variable, and how many are matched.
    complete: tuple[int, int]
    matched: tuple[int, int]


class MatchedSource(TreatmentDesign):
    kind, cluster, estimand = DesignKind.MATCHED, SET, "ATT"
    keeps_rows = can_stream = False
    step: Match

    def __init__(self, source: Source, step: Match) -> None:
        self.source, self.step, self.steps = source, step, (step,)
        self.weights = WEIGHT if step.ratio > 1 else None
        require_new_columns((SCORE, SET, WEIGHT), source)

    def on(self, source: Source) -> "MatchedSource":
        return MatchedSource(source, self.step)

    def on_resample(self, source: Source) -> Source:
        """The matching stands (Abadie and Spiess, 2022). A set that is drawn twice is two sets."""
        if isinstance(source, FittedData) and source.draws is not None:
            return replace(source, renamed={*source.renamed, SET})
        return source

    @property
    def names(self) -> list[str]:
        return [*self.source.names, SCORE, SET, WEIGHT]

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        rows, added = self.matching.rows, self.matching.columns
        loaded = load_named(self.source, [name for name in names if name not in added])
        return [added[name] if name in added else loaded[name][rows] for name in names]

    def _strata(self, rows: Array) -> Array:
        """A number for each combination of the exact columns, and -1 where one is missing."""
        pairs = load_named(self.source, list(self.step.exact or ())).items()
        values = pl.DataFrame(as_series(n, column[rows]) for n, column in pairs).fill_nan(None)
        is_known = pl.all_horizontal(pl.all().is_not_null())
        codes = pl.when(is_known).then(pl.struct(pl.all()).rank("dense").cast(pl.Int64))
        return values.select(codes.otherwise(-1)).to_series().to_numpy()

    @cached_property
    def matching(self) -> Matching:
        step, fit = self.step, self.fit
        layout, coefficients = self.score_model.layout, self.score_model.coefficients
        blocks = fit.blocks.map(
            lambda frame: (
                frame.positions,
                Block(layout, frame).times(coefficients),
                frame.outcomes[0] == 1,
            )
        )
        rows, linear, treated = map(np.concatenate, zip(*blocks, strict=True))
        logits = linear.round(DECIMALS)
        caliper = step.caliper * logits.std(ddof=1) if np.isfinite(step.caliper) else np.inf
        order = np.argsort(-logits)
        if (repeats := np.diff(logits[order]) == 0).any():
            tied = np.r_[repeats, False] | np.r_[False, repeats]
            some = np.sort(order[tied])
            order[tied] = some[np.lexsort((_tie_breakers(self.source, rows[some]), -logits[some]))]
        starts: list[int] = []
        if step.exact:
            strata = self._strata(rows)
            order = order[strata[order] >= 0]
            order = order[np.argsort(strata[order], kind="stable")]
            starts = (np.flatnonzero(np.diff(strata[order])) + 1).tolist()
        sets = np.full(len(rows), -1)
        for start, end in pairwise([0, *starts, len(order)]):
            some = order[start:end]
            found = matched_sets(logits[some], treated[some], caliper, step.ratio)
            sets[some] = np.where(found < 0, -1, start + found)
        if not len(kept := np.flatnonzero(sets >= 0)):
            raise FarrError(
                "No treated row has a control that is near enough. Widen ",
                Option("caliper"),
                ", or match exactly on fewer columns." if step.exact else ".",
            )
        sets, is_treated = np.cumsum(np.bincount(sets[kept]) > 0)[sets[kept]], treated[kept]
        n_treated, n_sets = int(treated[order].sum()), int(is_treated.sum())
        # A set's controls share one weight, scaled as MatchIt does to a mean of 1 among controls.
        shares = (len(kept) - n_sets) / n_sets / (np.bincount(sets)[sets] - 1)
        return Matching(
            rows[kept],
            {SCORE: Logit(linear[kept]).mean, SET: sets, WEIGHT: np.where(is_treated, 1, shares)},
            fit.table.height,
            rows[order],
            (len(order) - n_treated, n_treated),
            (len(kept) - n_sets, n_sets),
        )

    @property
    def incomplete_variables(self) -> list[str]:
        """Those that may be why a row could not be matched."""
        has_more = len(self.matching.eligible) < self.fit.rows.used
        return [*self.fit.rows.missing, *((self.step.exact or ()) if has_more else ())]

    def row_weights(self) -> Callable[[Frame, Logit], Floats]:
        weights = np.zeros(self.matching.given)
        weights[self.matching.rows] = self.matching.columns[WEIGHT]
        return lambda frame, _: weights[frame.positions]

    def notes(self) -> list[Note]:
        matching, notes = self.matching, []
        (controls, treated), (_, sets) = matching.complete, matching.matched
        if incomplete := matching.given - controls - treated:
            text = f"Matching left out {count(incomplete, 'row')} with missing values."
            notes.append(Note(text, warns=incomplete > 0.1 * matching.given))
        if sets < treated:
            text = (
                f"{treated - sets} of the {treated} treated ({1 - sets / treated:.1%}) had no "
                "match. The comparison is for the treated who were matched, not all the treated."
            )
            notes.append(Note(text, warns=sets < 0.9 * treated))
        if treated > controls:
            text = Message(
                f"There are more treated ({treated}) than controls ({controls}), so some cannot "
                "be matched. Name the smaller group with ",
                Option("event"),
                ", or weight with ",
                Function("propensity"),
                ".",
            )
            notes.append(Note(text))
        return notes

    def inference(self, spec: Spec, model: Model) -> tuple[Inference, list[Note]]:
        """As `cluster=` would give, and R's `vcovCL`."""
        inference, notes = inference_for(model, "HC1" if spec.model == "lm" else "HC0")
        return inference, [*notes, *self.model_notes(model)]

    def lines(self) -> list[str]:
        step, (controls, sets) = self.step, self.matching.matched
        within = f", within {step.caliper:g} SD" if np.isfinite(step.caliper) else ""
        exactly = f", and exactly on {listing(step.exact)}" if step.exact else ""
        return [
            f"Matched: {sets} of {self.matching.complete[1]} treated ({self.treated}) to "
            f"{count(controls, 'control')}, on the logit of the propensity score{within}{exactly}"
        ]
