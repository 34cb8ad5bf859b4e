"""The share of people with a condition: by group, in a survey, and standardised for age."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from farr.core.errors import FarrError, Note, announce, check_level, listing
from farr.data.columns import Array, Floats
from farr.data.sources import Data
from farr.data.study_design import DesignKind
from farr.data.vocabulary import Vocabulary
from farr.descriptive.standard_population import (
    require_age_and_standard,
    standard_line,
    standard_shares,
)
from farr.designs.replicates import replicate_covariance
from farr.designs.survey import SurveySource
from farr.designs.survey_means import group_df, survey_means
from farr.display import numbers
from farr.display.frames import beside
from farr.display.page import Lines, Page, Printable, TextTable, note_lines
from farr.formula.binding import PerRow
from farr.formula.frame import Frame
from farr.hypothesis.design_based import codes_among
from farr.hypothesis.inputs.binomial_counts import both_outcomes
from farr.hypothesis.inputs.complete_cases import Selection, select, sides
from farr.hypothesis.inputs.count_tables import tabulate
from farr.inference.score_intervals import wilson_interval
from farr.models.frames.outcomes import event_levels

GROUPS_SHOWN = 100
_FEW_DF = 8  # below this, the US National Center for Health Statistics has an estimate reviewed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prevalence(Printable):
    """Each group's prevalence. `n` and `events` count people in the sample, without weights."""

    outcome: str
    event: str
    by: Sequence[str]
    groups: Sequence[Sequence[str]]  # each one's level of each variable in `by`
    figures: Mapping[str, Array]
    level: float
    is_survey: bool
    age: str  # the variable that it is standardised for, if any
    vocabulary: Vocabulary
    facts: Sequence[str]
    notes: tuple[str, ...]

    def tidy(self) -> pl.DataFrame:
        """A row for each group: n, events, estimate, std_error, conf_low and conf_high."""
        labels = {name: pl.Series([g[i] for g in self.groups]) for i, name in enumerate(self.by)}
        return pl.DataFrame(beside(labels, dict(self.figures)), nan_to_null=True)

    @property
    def quantity(self) -> str:
        if self.age:
            return "standardised prevalence"
        return "weighted prevalence" if self.is_survey else "prevalence"

    @property
    def bounds(self) -> Floats:
        """A row for each group: the estimate and the ends of its interval."""
        return np.array([self.figures[name] for name in ("estimate", "conf_low", "conf_high")]).T

    def summary(self) -> Page:
        shown = slice(GROUPS_SHOWN)
        columns = [(name, [g[i] for g in self.groups[shown]]) for i, name in enumerate(self.by)]
        columns += [(name, list(map(str, self.figures[name][shown]))) for name in ("n", "events")]
        headings = ("prevalence (%)", *numbers.bound_headings(self.level))
        for heading, values in zip(headings, 100 * self.bounds[shown].T, strict=True):
            columns.append((heading, [numbers.number(value, 4) for value in values.tolist()]))
        table = TextTable(
            columns,
            left=range(len(self.by)),
            title=f"{self.quantity.capitalize()} of {self.outcome} = {self.event}",
            footer="Not all groups are shown." if self.groups[GROUPS_SHOWN:] else "",
            gap=2,
        )
        return Page.of([table, Lines(self.facts), note_lines(self.notes)])


def prevalence(
    formula: str,
    data: Data,
    *,
    event: object = None,
    age: str | None = None,
    standard: Mapping[str, float] | Sequence[float] | None = None,
    subset: PerRow = None,
    level: float = 0.95,
) -> Prevalence:
    """The share with a yes/no outcome in each group, as "outcome ~ group" or "outcome ~ 1".

    The interval is Wilson's or, on a survey, the logit interval of R's `svyciprop`. To standardise
    directly, name the age groups with `age`, and give the `standard` population's number or share
    in each, in order or in a dict.

    >>> farr.prevalence("diabetes ~ sex", "example:cohort").tidy().columns
    ['sex', 'n', 'events', 'estimate', 'std_error', 'conf_low', 'conf_high']

    :section: Describe (6)
    :sides: Outcome ~ Groups
    :purpose: The share with a condition: by group, in a survey, or age-standardised.
    :command: farr prevalence "diabetes ~ sex" example:cohort
    :param age: The age groups to standardise over: a column, or cut() of one.
    :param standard: The standard population in each age group, in order.
    """
    check_level(level)
    require_age_and_standard(age, standard)
    left, right = sides(formula)
    nodes = right + left
    if len(left) != 1 and len(nodes) != 1:
        raise FarrError('Write "outcome ~ group", or "outcome ~ 1" for everyone.')
    selection = select(
        nodes, [True] * len(nodes), data, subset=subset, strata=age, honours=[DesignKind.SURVEY]
    )
    counts, axis = tabulate(selection), len(nodes) - 1
    outcome, by, ages = counts.names[axis], counts.names[:axis], counts.levels[-1]
    seen = list(counts.levels[axis])
    # A subgroup may have one of the outcome's two values.
    known = list(selection.variables[axis].suffixes)
    both = both_outcomes(known if len(known) == 2 else seen, event)
    if len(both) != 2:
        raise FarrError(
            f"A prevalence needs an outcome with two values, but {outcome} has {listing(seen)}. "
            'Say which values count with a condition, such as I(stage == "IV").'
        )
    happened = event_levels(outcome, both, event)[0]
    shares = np.ones(1) if age is None else standard_shares(standard, ages)
    table = counts.table.reshape(-1, len(seen), len(shares))
    present = np.flatnonzero(table.any(axis=(1, 2)))
    n, events = table[present].sum(axis=1), table[present][:, np.equal(seen, happened)].sum(axis=1)
    places = np.unravel_index(present, counts.table.shape[:axis]) if by else ()
    groups = [[counts.levels[i][p[g]] for i, p in enumerate(places)] for g in range(len(present))]
    names = [", ".join(map(" = ".join, zip(by, g, strict=True))) or "these rows" for g in groups]
    for group, band in np.argwhere(n == 0)[:1]:
        raise FarrError(
            f"Nobody among {names[group]} has {counts.names[-1]} = {ages[band]}, so it "
            "cannot be standardised. Use wider age groups."
        )
    design, notes = selection.design, list(counts.notes)
    if isinstance(design, SurveySource):
        cells = _Cells(selection, counts.levels, axis, present, happened)
        found, df = _in_survey(design, cells, n, events, shares, level)
        method = "Intervals: on the logit scale, with the design's degrees of freedom"
        notes += _survey_notes(np.array(names), found[0], df)
    else:
        found, method = _in_sample(n, events, shares, level), "Intervals: Wilson score"
    facts = [*counts.facts, method]
    if age is not None:
        facts.append(standard_line(counts.names[-1], ages, shares))
    figures = {"n": n.sum(axis=1).astype(np.int64), "events": events.sum(axis=1).astype(np.int64)}
    figures |= zip(("estimate", "std_error", "conf_low", "conf_high"), found, strict=True)
    return Prevalence(
        outcome=outcome,
        event=happened,
        by=by,
        groups=groups,
        figures=figures,
        level=level,
        is_survey=design is not None,
        age="" if age is None else counts.names[-1],
        vocabulary=counts.vocabulary,
        facts=facts,
        notes=announce(notes),
    )


def _estimates(means: Floats, n: Floats, events: Floats, shares: Floats) -> Floats:
    """Exactly 1 where everyone has the event, whatever the shares add up to in floating point."""
    return np.where((events == n).all(axis=1), 1.0, means @ shares)


def _in_sample(n: Floats, events: Floats, shares: Floats, level: float) -> Floats:
    """Wilson's interval, for the size of a simple sample that would give the same variance."""
    each = events / n
    p, variance = _estimates(each, n, events, shares), each * (1 - each) / n @ shares**2
    size = np.divide(p * (1 - p), variance, out=1 / (1 / n @ shares**2), where=variance > 0)
    return np.array([p, np.sqrt(variance), *wilson_interval(p, size, level)])


class _Cells:
    """Reads each row's group, its cell of group and age, and whether it has the event."""

    def __init__(
        self,
        selection: Selection,
        levels: Sequence[Sequence[str]],
        axis: int,
        present: Array,
        event: str,
    ) -> None:
        self.rows, self.sizes = selection.rows, list(map(len, levels))
        self.codes = [codes_among(selection, i, each) for i, each in enumerate(levels)]
        self.axis, self.present, self.is_event = axis, present, np.equal(levels[axis], event)

    def group(self, frame: Frame) -> Array:
        cells = np.zeros(len(frame), np.intp)
        for codes, size in zip(self.codes[: self.axis], self.sizes, strict=False):
            cells = cells * size + codes(frame)
        return np.minimum(self.present.searchsorted(cells), len(self.present) - 1)

    def __call__(self, frame: Frame) -> tuple[Array, Array]:
        cells = self.group(frame)
        if self.codes[self.axis + 1 :]:
            cells = cells * self.sizes[-1] + self.codes[-1](frame)
        return cells, self.is_event[self.codes[self.axis](frame)]


def _in_survey(
    design: SurveySource, cells: _Cells, n: Floats, events: Floats, shares: Floats, level: float
) -> tuple[Floats, Floats]:
    """The figures, and each group's degrees of freedom."""
    means = survey_means(design, cells.rows, cells, n.size)
    df = group_df(design, cells.rows, cells.group, len(n))
    p = _estimates(means.values.reshape(n.shape), n, events, shares)
    combine, is_inside = np.kron(np.eye(len(n)), shares), (p > 0) & (p < 1)
    error = np.sqrt(np.where(is_inside, np.diag(combine @ means.covariance @ combine.T), 0).clip(0))
    tail = (1 - level) / 2
    with np.errstate(all="ignore"):
        t, of_logit = -special.stdtrit(np.where(df > 0, df, np.nan), tail), error / (p * (1 - p))
        if means.replicates is not None:
            logits = special.logit(means.replicates @ combine.T)
            direct = np.sqrt(np.diag(replicate_covariance(logits, design.scales)))
            of_logit = np.where(np.isfinite(direct), direct, of_logit)
        bounds = special.expit(special.logit(p) + np.outer([-1, 1], t * of_logit))
        # Korn and Graubard (1998): with no events, the exact bound for a sample cut down for df.
        size = np.minimum(special.stdtrit(n.sum(axis=1) - 1, tail) / -t, 1) ** 2 / (
            1 / n @ shares**2
        )
        bound_at_zero = -np.expm1(np.log(tail) / size)
    bounds = np.where(is_inside, bounds, [p * (1 - bound_at_zero), p + (1 - p) * bound_at_zero])
    return np.array([p, np.where(df > 0, error, np.nan), *bounds]), df


def _survey_notes(names: Array, estimates: Floats, df: Floats) -> list[Note]:
    cases = (
        (
            df <= 0,
            "There is no interval for {}: no stratum has two sampling units with such people.",
        ),
        (
            (df > 0) & (df < _FEW_DF),
            f"With under {_FEW_DF} degrees of freedom, the interval is unreliable for {{}}.",
        ),
        (
            (df > 0) & ((estimates == 0) | (estimates == 1)),
            "At 0% or 100% a design gives no variance, so the interval for {} is Korn and "
            "Graubard's, from the number of people.",
        ),
    )
    return [
        Note(text.format(listing(names[applies].tolist())), warns=False)
        for applies, text in cases
        if applies.any()
    ]
