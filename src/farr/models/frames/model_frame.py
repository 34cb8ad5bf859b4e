"""From a formula and data to the rows and design of a model, with the checks all models share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, count, listing
from farr.core.messages import Function
from farr.data.codes.declared import without_data
from farr.data.columns import Array
from farr.data.identifiers import is_text_identifier
from farr.data.reading import open_source
from farr.data.sources import Data, Source, Wrapper
from farr.data.study_design import ANY_DESIGN, SavedDesign, design_of, require_honoured
from farr.data.suspects import reads_as_number
from farr.data.table import PILOT_ROWS
from farr.engine.rows import Rows
from farr.formula.binding import PerRow, bind, parse_with_people
from farr.formula.design import Design, build_design
from farr.formula.expressions import Lookup
from farr.formula.frame import Frame
from farr.formula.parser import Formula, parse_formula
from farr.formula.random_terms import RandomTerm, random_terms, without_random_terms
from farr.formula.recipe import Recipe
from farr.formula.specials import require_outcome
from farr.formula.terms import Terms, expand
from farr.formula.variables import Variable
from farr.models.frames.dropped_rows import dropping_notes, none_left, why_fewer
from farr.stats.codes import MAX_CODES, are_codes

# A factor with at least this many levels, nearly all of one row, is an identifier.
IDENTIFIER_LEVELS = 10
IDENTIFIER_SHARE = 0.9


class RandomDesign(NamedTuple):
    """A `RandomTerm`, bound to the data. With a `structure`, its one variable is the visit."""

    design: Design
    groups: Sequence[Variable]
    is_correlated: bool
    structure: str | None


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The rows that a model is fitted to, and the columns that they turn into."""

    formula: Formula
    rows: Rows
    design: Design
    early_notes: Sequence[Note]
    source: Source
    random: Sequence[RandomDesign] = ()
    random_terms: Sequence[str] = ()  # as they are written

    def __getstate__(self) -> dict[str, Any]:
        """A pickled fit holds the columns that it used, and no others."""
        source, design = without_data(self.source), design_of(self.source)
        state = {**self.__dict__, "source": SavedDesign(source, design) if design else source}
        return {
            name: value
            for name, value in state.items()
            if name not in ("positions", "systematic_sample")
        }

    @property
    def outcome(self) -> str:
        return self.formula.left.text if self.formula.left else ""

    @cached_property
    def positions(self) -> Array:
        """The complete rows' places in the data, from 0."""
        return self.rows.collect(lambda frame: frame.positions)

    @cached_property
    def systematic_sample(self) -> Frame:
        """Evenly spaced rows. Unlike the pilot sample, they are the same wherever the data is."""
        rows, table = self.rows, self.rows.table
        if not table.is_streamed:
            return rows.pilot
        step = 1 if table.height <= rows.block_rows else max(1, table.height // PILOT_ROWS)
        return rows.recipe.frame(table.batch(table.positions[::step]))

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The span of each data column that enters the model as a number."""
        variables = (v for v in self.design.variables.values() if v.levels is None)
        names = dict.fromkeys(name for v in variables for name in v.columns)
        examples = self.rows.table.no_rows
        numeric = [name for name in names if isinstance(examples[name], np.ndarray)]

        def ends(frame: Frame) -> Array:
            columns = (np.asarray(frame.data(name), np.float64) for name in numeric)
            return np.array(
                [
                    [np.fmin.reduce(x, initial=np.inf), -np.fmax.reduce(x, initial=-np.inf)]
                    for x in columns
                ]
            )

        found = self.rows.total(ends, lambda a, b: np.fmin(a, b)).tolist() if numeric else []
        return {name: (low, -high) for name, (low, high) in zip(numeric, found, strict=True)}

    def notes(self) -> list[Note]:
        """Ask after fitting: by then the rows are counted, at no cost of its own."""
        return [*self.early_notes, *dropping_notes(self.rows), *_coding_notes(self)]


def model_frame_of(
    formula: str,
    data: Data,
    *,
    timed: bool = False,
    baseline: bool = False,
    mixed: bool = False,
    matched: bool = False,
    designs: bool = False,
    client: Any = None,
    **options: PerRow,
) -> ModelFrame:
    """A `timed` outcome is Surv(). A model with its own `baseline` is coded with an intercept.

    A model that can be `matched` takes strata(), and each stratum then has its own baseline.
    One that has rows' scores, and ends in `Fit.of`, can honour study `designs`.
    """
    parsed = parse_formula(formula)
    if parsed.left is None:
        raise FarrError(f'The formula needs an outcome before the ~, as in "y {formula.strip()}".')
    require_outcome(parsed, timed)
    source = open_source(data, client=client, honours=ANY_DESIGN if designs else ())
    if timed:  # copies of a person's follow-up are looked for
        parse_with_people(source, [parsed.left, parsed.right])
    fixed, written = without_random_terms(parsed) if mixed else (parsed, [])
    if written:
        require_honoured(source, (), "A mixed model")
    if (study := design_of(source)) and isinstance(source, Wrapper) and source.is_resample:
        source = study.on_resample(source)
    random = [
        (term, expand(Formula(None, term.effects)))
        for node in written
        for term in random_terms(node)
    ]
    table, recipe, terms, notes = bind(
        fixed,
        source,
        options,
        effects=[node for _, effects in random for node in effects.variables],
        groups=[node for term, _ in random for node in term.groups],
    )
    if recipe.strata and not timed:
        require_honoured(source, (), "Conditional logistic regression")
    if recipe.strata and not (timed or matched):
        raise FarrError(
            "This model takes no strata(). A few large groups can be added with factor(). For "
            "matched sets of cases and controls, use strata() in ",
            Function("glm"),
            ", which fits conditional logistic regression.",
        )
    widths = {variable.name: variable.width for variable in recipe.predictors}
    names = [tuple(node.text for node in term) for term in terms.terms]
    rows = Rows(table, recipe, 2 + sum(prod(widths[name] for name in term) for term in names))
    if not rows.pilot.row_counts.used and not rows.row_counts.used:
        raise none_left("fit", rows.row_counts, notes)
    if narrowed := _without_unused_levels(rows, notes):
        rows = rows.with_recipe(recipe.with_variables(narrowed))
    for variable in rows.recipe.predictors:
        _check_levels(variable, rows)
    variables = {variable.name: variable for variable in rows.recipe.predictors}
    design = build_design(names, terms.intercept or baseline or bool(recipe.strata), variables)
    if rows.pilot.row_counts.used < len(design) and rows.row_counts.used < len(design):
        raise FarrError(
            f"The model has {len(design)} coefficients but only "
            f"{count(rows.row_counts.used, 'row')}. "
            f"Use fewer terms or more data. {why_fewer(rows.row_counts)}".strip()
        )
    effects_of = [_random_design(term, effects, rows.recipe) for term, effects in random]
    notes = [*notes, *design.notes]
    return ModelFrame(
        parsed, rows, design, notes, source, effects_of, [node.text for node in written]
    )


def _random_design(term: RandomTerm, effects: Terms, recipe: Recipe) -> RandomDesign:
    variables = {node.text: recipe.variables[node.text] for node in effects.variables}
    names = [tuple(node.text for node in nodes) for nodes in effects.terms]
    design = build_design([] if term.structure else names, effects.intercept, variables)
    if not len(design):
        raise term.effects.error("This random term has no effect in it. Write (1 | id).")
    groups = [recipe.variables[node.text] for node in term.groups]
    return RandomDesign(design, groups, term.is_correlated, term.structure)


def _without_unused_levels(rows: Rows, notes: list[Note]) -> list[Variable]:
    """The factors that lose levels. The pilot sample usually shows them all, and saves a pass."""

    def counts(frame: Frame, variables: Sequence[Variable]) -> tuple[Array, ...]:
        return tuple(np.bincount(frame.values[v.name], minlength=v.size) for v in variables)

    factors = [
        v
        for v in {v.name: v for v in (*rows.recipe.effects, *rows.recipe.predictors)}.values()
        if v.levels is not None
    ]
    doubtful = [v for v in factors if not _has_every_code(rows.pilot.values[v.name], v.size)]
    if not doubtful:
        return []
    narrowed = []
    for variable, found in zip(doubtful, rows.total(lambda f: counts(f, doubtful)), strict=True):
        present = dict(zip(variable.suffixes, found.tolist(), strict=True))
        if unused := [level for level, number in present.items() if not number]:
            levels = tuple(level for level, number in present.items() if number)
            narrowed.append(replace(variable, levels=levels))
            text = f"No rows are left for {listing(unused)} in {variable.name}"
            moved = levels[0] != variable.suffixes[0]
            first = f", so its first level is {levels[0]}"
            if is_text_identifier(variable.columns[0], variable.size, rows.table.height):
                text = f"No rows are left for {count(len(unused), 'level')} of {variable.name}"
                first = ", among them the first"
            notes.append(Note(f"{text}{first if moved else ''}.", moved))
    return narrowed


def _has_every_code(codes: Array, size: int) -> bool:
    """The first few rows usually show it."""
    return len(set(codes[:64].tolist())) == size or np.count_nonzero(np.bincount(codes)) == size


def _check_levels(variable: Variable, rows: Rows) -> None:
    if variable.levels is None:
        return
    if variable.size == 1:
        raise FarrError(
            f"{variable.name} has only one level, {variable.levels[0]}, in the rows used, so there "
            "is nothing to compare. Remove it from the formula. "
            f"{why_fewer(rows.row_counts)}".strip()
        )
    many = variable.size >= max(IDENTIFIER_LEVELS, IDENTIFIER_SHARE * rows.pilot.row_counts.used)
    if many and variable.size >= IDENTIFIER_SHARE * rows.row_counts.used:
        raise FarrError(
            f"{variable.name} has {variable.size} levels in {rows.row_counts.used} rows, so it "
            "is an identifier or a measurement, not a set of groups. Leave an identifier (ID) "
            "out of the formula; use a measurement as a number."
        )


def _coding_notes(model_frame: ModelFrame) -> list[Note]:
    """Columns whose storage suggests the other reading: codes as numbers, numbers as text."""
    notes = []
    values: Mapping[str, Array] = model_frame.rows.pilot.values
    for name, variable in model_frame.design.variables.items():
        if not isinstance(variable.expression, Lookup):
            continue
        if variable.levels is None and (codes := _few_codes(values[name], variable, model_frame)):
            text = (
                f"{name} takes only the values {listing(codes)}, and is fitted as a straight line. "
                f"If they are codes for groups, factor({name}) would compare the groups."
            )
            notes.append(Note(text, warns=False))
        elif variable.size > MAX_CODES and all(map(reads_as_number, variable.suffixes)):
            text = (
                f"{name} is stored as text, so it is fitted as {variable.size} categories. "
                f"If it is a measurement, write as.numeric({name})."
            )
            if getattr(model_frame.rows.pilot.columns[variable.columns[0]], "kind", "") == "text":
                notes.append(Note(text))
    return notes


def _few_codes(pilot_values: Array, variable: Variable, model_frame: ModelFrame) -> list[int]:
    if not len(pilot_values) or not (0 <= pilot_values[0] <= 99 and pilot_values[0] % 1 == 0):
        return []
    first = set(pilot_values[:64].tolist())
    if len(first) > MAX_CODES or (
        len(first) < 3 and pilot_values.max() < 2 + float(pilot_values.min())
    ):
        return []
    distinct = np.unique(pilot_values)
    if 2 < len(distinct) <= MAX_CODES and not model_frame.rows.pilot_is_all:
        distinct = model_frame.rows.total(lambda f: np.unique(f.values[variable.name]), np.union1d)
    codes = len(distinct) > 2 and are_codes(distinct) and distinct[0] >= 0 and distinct[-1] <= 99
    small = codes and distinct[-2] < 10
    return [int(code) for code in distinct] if small else []
