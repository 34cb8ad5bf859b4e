"""Data whose missing values are imputed when a model, a table or a file first needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, listing
from farr.core.messages import Function, Option
from farr.data.columns import Array, Column, is_missing
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Step,
    Wrapper,
    require_column,
)
from farr.data.study_design import ANY_STEP, design_of, imputations_of
from farr.data.table import Loaded, to_column
from farr.designs.derive import DerivedSource
from farr.designs.imputation.columns import (
    MOST_LEVELS,
    Chosen,
    choose,
    derived_after,
    derived_again,
    formula_columns,
    in_memory,
    nelson_aalen,
    survey_columns,
    survey_predictors,
    treatment_columns,
    underlying,
    with_derived,
)
from farr.designs.imputation.donors import (
    Drawn,
    ImputationMethod,
    default_sets,
    draw_donors,
    method_for,
)
from farr.designs.imputation.sets import PoolingSource, with_inner
from farr.designs.imputation.suitability import cluster_notes, interaction_notes, unseen_notes
from farr.designs.propensity import TreatmentDesign
from farr.designs.survey import Survey, SurveySource
from farr.formula.parser import parse_formula
from farr.formula.specials import is_surv
from farr.formula.values import as_factor
from farr.models.fit import Fit

MOST_COLUMNS = 50  # in a wider file, each model's own columns are imputed, unless some are named
LIMITS = {"m": (2, 1000), "iterations": (1, 1000), "seed": (0, 2**63 - 1)}


@dataclass(frozen=True)
class Impute(Step):
    function = "impute"
    columns: tuple[str, ...] | None = None
    m: int | None = None
    seed: int = 1
    iterations: int = 10
    by: str | None = None
    shift: Mapping[str, float] | None = None


def impute(
    data: Data,
    columns: Sequence[str] | None = None,
    *,
    m: int | None = None,
    seed: int = 1,
    iterations: int = 10,
    by: str | None = None,
    shift: Mapping[str, float] | None = None,
) -> Any:
    """Fill missing values `m` times by chained equations. Every model is then pooled, as in mice.

    Each of the `columns` is imputed from the others. By default they are all but identifiers,
    dates and free text or, in a file of over 50, those that each model uses. `m` defaults to the
    percentage of incomplete rows, from 20 to 100. `by` imputes within each group of a column.
    `shift` adds an amount to a column's imputed values, for a sensitivity analysis.

    >>> fit = farr.lm("sbp ~ age + bmi", farr.impute("example:cohort", ["sbp", "age", "bmi"]))
    >>> fit.rows.used, fit.robust
    (2000, "pooled over 20 imputed sets by Rubin's rules")

    :title: Multiple imputation
    :purpose: Fill in missing values several times, and pool each model over the sets.
    :param columns: Those that are imputed, and imputed from. Default: all but identifiers.
    :param m: Default: the percentage of incomplete rows, from 20 to 100.
    :param by: Impute within each group, such as a trial's arms.
    :without: shift
    """
    source = open_source(data, honours=ANY_STEP)
    if imputations_of(source):
        raise FarrError("This data is already imputed. Impute once, with every column needed.")
    if isinstance(design := design_of(source), TreatmentDesign):
        raise FarrError(
            f"The data has {design.kind.value}, from its complete rows. Impute first, then use ",
            Function("propensity"),
            ", which estimates the score within each set.",
        )
    numbers = {"iterations": iterations, "seed": seed} | ({} if m is None else {"m": m})
    for option, value in numbers.items():
        low, high = LIMITS[option]
        if isinstance(value, bool) or not isinstance(value, Integral) or not low <= value <= high:
            raise FarrError(Option(option), f" must be a whole number from {low} to {high:,}.")

    def named(option: str, name: str) -> str:
        return require_column(option, str(name), source.names)

    if not isinstance(shift or {}, Mapping) or not all(
        isinstance(amount, Real) and isfinite(amount) for amount in (shift or {}).values()
    ):
        raise FarrError(
            "Give each column and its amount, as in ",
            Option("shift", {"bmi": 2}, example=True),
            ".",
        )
    listed = [columns] if isinstance(columns, str | Real) else columns
    step = Impute(
        None if listed is None else tuple(named("columns", name) for name in listed),
        m,
        seed,
        iterations,
        None if by is None else named("by", by),
        {named("shift", name): amount for name, amount in shift.items()} if shift else None,
    )
    if step.columns is not None and len(set(step.columns)) < 2:
        raise FarrError(
            "Each column is imputed from the others, so ",
            Option("columns"),
            " needs at least two. List all of the model's, with its outcome.",
        )
    imputed: Source = ImputedSource(source, step)
    for derived in derived_again(source):
        imputed = DerivedSource(imputed, derived.name, derived.node, is_repeat=True)
    return imputed


class Needs(NamedTuple):
    """What an analysis asks of the imputation, beyond its own settings."""

    columns: frozenset[str] | None = None  # only these, in a wide file
    survey: Survey | None = None
    survival: str | None = None  # Surv(...)
    follow_up: frozenset[str] = frozenset()  # and its columns


class ImputedSource(PoolingSource):
    """`hazards` stand for the time to an event. Without `needs`, no analysis is known yet."""

    def __init__(
        self,
        source: Source,
        step: Impute,
        needs: Needs | None = None,
        hazards: Mapping[str, Array] | None = None,
    ) -> None:
        self.source, self.step, self.steps = source, step, (step,)
        self.is_settled, self.needs, self.hazards = bool(needs), needs or Needs(), hazards or {}
        self._suited: dict[tuple[Needs, bytes], ImputedSource] = {}

    def on(self, source: Source) -> "ImputedSource":
        return ImputedSource(source, self.step)

    def _is_wide(self, survey: Survey | None) -> bool:
        stored = {*self.source.names} - {step.name for step in derived_again(self.source)}
        return self.step.columns is None and len(stored - survey_columns(survey)) > MOST_COLUMNS

    def for_formula(self, source: Source, formula: str, event: object) -> "ImputedSource":
        """A fit's own data is already settled, so that its refits share its imputations."""
        if self.is_settled:
            return self
        later, design, outcome = (
            derived_after(source, self),
            design_of(source),
            parse_formula(formula).left,
        )
        survey = design.step if isinstance(design, SurveySource) else None
        used = underlying(formula_columns(formula, source) | treatment_columns(source), later)
        needs, hazards = Needs(frozenset(used) if self._is_wide(survey) else None, survey), {}
        if outcome and is_surv(outcome):
            rows = with_derived(self.source, later)
            times = formula_columns(f"{outcome.text} ~ 1", source)
            if times <= {*rows.names}:  # or else the rows were reshaped after imputing
                hazards = nelson_aalen(rows, outcome, event)
                predictors = formula_columns(f"~ {parse_formula(formula).right.text}", source)
                shared = underlying(predictors - times, later)  # as age is, when it is the time
                needs = needs._replace(
                    survival=outcome.text, follow_up=frozenset(underlying(times, later) - shared)
                )
        key = needs, b"".join(column.tobytes() for column in hazards.values())
        if key not in self._suited:
            self._suited[key] = ImputedSource(self.source, self.step, needs, hazards)
        return self._suited[key]

    @cached_property
    def chosen(self) -> Chosen:
        step, needs, derived = self.step, self.needs, derived_again(self.source)
        if needs.columns is not None and not needs.columns:
            raise FarrError(
                f"The data has over {MOST_COLUMNS} columns, so each model's own are imputed. "
                "Give the fit in place of the data, or impute with ",
                Option("columns"),
                ".",
            )
        asked = [*(step.columns or needs.columns or self.source.names), *(step.shift or ())]
        wanted = underlying(asked, derived) - needs.follow_up
        of_survey = underlying(survey_columns(needs.survey), derived)
        names = [name for name in self.source.names if name in wanted]
        columns, left_alone = choose(self.source, [n for n in names if n not in of_survey])
        for name in step.columns or ():
            if name in left_alone:
                raise FarrError(
                    f"{name} cannot be imputed, as it {left_alone[name]}. Leave it out of ",
                    Option("columns"),
                    ".",
                )
        if not columns:
            raise FarrError("The data has no measurements or categories to impute.")
        left_alone |= {n: "is part of the survey's design" for n in names if n in of_survey}
        return Chosen(columns, left_alone)

    @property
    def used(self) -> dict[str, Column]:
        """The data's columns that are imputed, or imputed from."""
        return self.chosen.columns

    @cached_property
    def other_predictors(self) -> dict[str, Column]:
        """By what a sentence calls them."""
        survey = self.needs.survey
        return {**self.hazards, **(survey_predictors(self.source, survey) if survey else {})}

    def _groups(self) -> dict[str, Array]:
        """The rows that are imputed together, by a phrase for messages."""
        if (by := self.step.by) is None:
            return {"": np.arange(len(next(iter(self.used.values()))))}
        groups = as_factor(to_column(by, in_memory(self.source, [by])[0]))
        if is_missing(groups).any() or len(groups.present()) > MOST_LEVELS:
            raise FarrError(
                Option("by"), f" needs a complete column with at most {MOST_LEVELS} groups."
            )
        return {
            f" where {by} is {level}": np.flatnonzero(groups.codes == groups.levels.index(level))
            for level in groups.present()
        }

    @cached_property
    def drawn(self) -> Drawn:
        step, used = self.step, self.used
        for name in step.shift or ():
            column = used.get(name)
            is_measured = (
                isinstance(column, np.ndarray) and method_for(column) != ImputationMethod.LOGISTIC
            )
            if not (is_measured and is_missing(used[name]).any()):
                raise FarrError(
                    Option("shift"), f" is for a measurement with missing values, not {name}."
                )
        columns = self.other_predictors | used
        drawn = draw_donors(columns, self._groups(), self.size, step.iterations, step.seed)
        return drawn._replace(columns={n: c for n, c in drawn.columns.items() if n in used})

    @cached_property
    def size(self) -> int:
        return self.step.m or default_sets(self.used.values())

    def completed(self, number: int) -> Source:
        return CompletedSet(self, number)

    def notes_for(self, fit: Fit) -> list[Note]:
        recipe, source, step = fit.recipe, fit.model.model_frame.source, self.step
        derived = derived_after(source, self.source)
        variables = (*recipe.outcomes, *recipe.predictors, *recipe.strata, *recipe.offsets)
        named = {name for variable in variables for name in variable.columns}
        in_model = underlying(named | treatment_columns(source), derived)
        imputed = in_model & {*self.drawn.columns}
        by = underlying(filter(None, [step.by]), derived_again(self.source))
        of_survey = underlying(survey_columns(self.needs.survey), derived)
        seen = {*self.used, *self.needs.follow_up, *by, *of_survey}
        unseen = [name for name in self.source.names if name in in_model - seen]
        notes = list(unseen_notes(self.source, unseen, step.columns or [*self.used], bool(imputed)))
        if imputed:
            notes += [note for name in sorted(imputed) for note in self.drawn.columns[name].notes]
            notes += interaction_notes(fit, derived, self.used, imputed, by)
            notes += cluster_notes(fit, derived)
        return list({note.text: note for note in notes}.values())

    def printed(self, outer: Source) -> list[str]:
        """The plan. Nothing is drawn for it."""
        suited, step = self.for_formula(outer, "~ 1", None), self.step
        if suited.needs.columns is not None and not suited.needs.columns:
            return [
                f"Imputed{_settings(step)}: each model's own columns, as there are over "
                f"{MOST_COLUMNS}"
            ]
        try:
            columns, left_alone = suited.chosen
        except FarrError as error:
            return [f"It cannot be imputed yet. {error}"]
        gaps = {name: n for name, column in columns.items() if (n := is_missing(column).sum())}
        complete = [*(name for name in columns if name not in gaps), *suited.other_predictors]
        derived = [d.name for d in derived_after(outer, self) if isinstance(d, DerivedSource)]
        others = [n for n in self.source.names if n not in (*columns, *left_alone, *derived)]
        lists = {
            "Also imputed from": complete,
            "Derived in each set": derived,
            "Left alone": [*(f"{name} ({why})" for name, why in left_alone.items()), *others],
        }
        return [
            f"Imputed in {suited.size} sets{_settings(step)}:",
            *(f"  {name}: {n:,} by {method_for(columns[name])}" for name, n in gaps.items()),
            *([] if gaps else ["  nothing is missing"]),
            *(
                f"{title}: {listing(names, MOST_COLUMNS)}"
                for title, names in lists.items()
                if names
            ),
        ]


def _settings(step: Impute) -> str:
    parts = [f"seed {step.seed}", *([f"within {step.by}"] if step.by else [])]
    parts += [f"{name} shifted by {amount:g}" for name, amount in (step.shift or {}).items()]
    return "".join(f", {part}" for part in parts)


def settled(source: Source, formula: str = "~ 1") -> Source:
    """Imputed data, suited to its design and to a use of the columns in `formula`."""
    imputations = imputations_of(source)
    assert isinstance(imputations, PoolingSource)
    suited = imputations.for_formula(source, formula, None)
    return source if suited is imputations else with_inner(source, imputations, suited)[-1]


class CompletedSet(Wrapper):
    """One imputed set."""

    can_stream = False

    def __init__(self, imputations: ImputedSource, number: int) -> None:
        self.imputations, self.number = imputations, number
        self.source, self.steps = imputations.source, imputations.steps

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        loaded = zip(names, in_memory(self.source, names), strict=True)
        return [self._filled(name, column) for name, column in loaded]

    def _filled(self, name: str, column: Any) -> Any:
        imputed = self.imputations.drawn.columns.get(name)
        # On other rows, as when a survey counts those that were not kept, nothing is imputed.
        if imputed is None or self.source is not self.imputations.source:
            return column
        rows = np.arange(len(column))
        rows[imputed.missing] = imputed.donors[self.number]
        if not (shift := (self.imputations.step.shift or {}).get(name)):
            return column[rows]
        values = np.asarray(self.imputations.used[name], np.float64)[rows]
        values[imputed.missing] += shift
        return values

    def lines(self) -> list[str]:
        drawn, step = self.imputations.drawn, self.imputations.step
        cells = listing(f"{name}: {len(one.missing)}" for name, one in drawn.columns.items())
        return [f"Imputed: {drawn.sets} sets{_settings(step)} ({cells or 'nothing was missing'})"]
