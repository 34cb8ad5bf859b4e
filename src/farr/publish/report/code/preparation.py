"""The steps that prepared the data, each with the rows that it was applied to."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Self

from farr.core.errors import FarrError
from farr.data.origin import DataOrigin, Derive, Keep, PivotLonger, RealCodes, origin_of
from farr.data.sources import Source, Step, root_and_wrappers
from farr.data.study_design import StudyDesign, design_of, imputations_of
from farr.data.table import Table
from farr.designs import match, propensity
from farr.designs.derive import DerivedSource
from farr.designs.imputation.impute import Impute, ImputedSource
from farr.designs.imputation.imputed import ImputedSets
from farr.designs.split_time import START, SplitTime
from farr.designs.survey import Survey
from farr.formula.binding import load_table
from farr.formula.expressions import find_columns
from farr.formula.parser import parse_expression
from farr.formula.syntax import Node
from farr.formula.withheld import public_text
from farr.models.fit import Fit
from farr.publish.privacy import grouping_columns, node_in_code

# The steps that change columns or rows in ways that are written out in both languages.
DESIGNS = (Survey, propensity.Propensity, match.Match, Impute, ImputedSets)
PREPARING = (Derive, Keep, PivotLonger, *DESIGNS)


class AnalysedData(NamedTuple):
    """The data of an analysis, as its code must make it again."""

    source: Source
    origin: DataOrigin
    design: StudyDesign | None
    grouping: Collection[str]  # columns that identify by their role, as clusters do
    supplied: Sequence[str] = ()  # passed as values, and so not in the data

    @classmethod
    def of(cls, source: Source, grouping: Collection[str]) -> Self:
        return cls(source, origin_of(source), design_of(source), grouping)

    @classmethod
    def of_fit(cls, fit: Fit) -> Self:
        grouping, supplied = grouping_columns(fit), supplied_columns(fit)
        return cls(fit.data.source, fit.spec.data, fit.study_design, grouping, supplied)

    @property
    def is_prepared(self) -> bool:
        return any(isinstance(step, (*PREPARING, SplitTime)) for step in self.origin.steps)

    @property
    def has_design(self) -> bool:
        return bool(self.design or imputations_of(self.source))


class AppliedStep(NamedTuple):
    step: Step
    before: Source
    after: Source
    is_repeat: bool = False  # whether it derives a column again, from imputed values

    @property
    def node(self) -> Node | None:
        match self.step:
            case Derive(_, written) | Keep(_, written):
                return parse_expression(written)
        return None

    @property
    def nodes(self) -> list[Node]:
        """Its expression, or the variables of its treatment's model."""
        if isinstance(self.after, propensity.TreatmentDesign):
            return [parse_expression(name) for name in self.after.fit.recipe.variables]
        return [node] if (node := self.node) else []

    @property
    def column_of(self) -> dict[str, str]:
        """The column that each name in its expressions stands for."""
        return find_columns(self.nodes, self.before.names)

    @property
    def uses(self) -> list[str]:
        named: list[str | None] = []
        match self.step:
            case Survey(weights, strata, psu, population, replicates):
                named = [weights, strata, psu, population, *(replicates or ())]
            case match.Match(exact=exact):
                named = list(exact or ())
            case ImputedSets(imputation):
                named = [imputation]
            case Impute(by=by):
                assert isinstance(self.after, ImputedSource)
                named = [*self.after.used, by]
        return [*self.column_of.values(), *filter(None, named)]

    @property
    def table(self) -> Table:
        return table_with(self.before, self.column_of.values())

    def in_code(self, data: AnalysedData, cell: Callable[[str, int], str]) -> str:
        """Its expression, with any identifier taken from the rows as they then were."""
        assert self.node is not None
        if not any(part.kind in ("string", "number") for part in self.node.walk()):
            return self.node.text
        return node_in_code(self.table, data.grouping, self.node, cell)

    def in_words(self, data: AnalysedData) -> str:
        """Its expression, without identifiers, among them the clusters."""
        assert self.node is not None
        return public_text(self.node, self.table, data.grouping)


def table_with(source: Source, names: Iterable[str]) -> Table:
    return load_table(source, {name: name for name in names}, {})


def data_names(fit: Fit) -> list[str]:
    """The data's own columns, and those that its steps made."""
    origin = fit.spec.data
    return [*origin.names, *(name for step in origin.steps for name in made_by(step))]


def _subset_keeps_all(fit: Fit) -> bool:
    """Whether no row was lost to the subset, either as outside it or as not known to be in it."""
    subset, row_counts = fit.recipe.subset, fit.rows
    return not (subset and (row_counts.outside_subset or row_counts.missing[subset.public_name]))


def row_options(fit: Fit) -> dict[str, str]:
    """Each as an expression. One that was given as values is named as a column would be."""
    options = fit.spec.row_options
    return {
        role: text
        for role, text in options.items()
        if role != "subset" or not _subset_keeps_all(fit)
    }


def needed_columns(fit: Fit) -> list[str]:
    names, subset = fit.table.names, fit.recipe.subset
    keeps_all = subset and _subset_keeps_all(fit) and subset.name == "subset"
    return [name for name in names if not (keeps_all and name == "subset")]


def supplied_columns(fit: Fit) -> list[str]:
    """What was passed as values, and so is not in the data."""
    names = data_names(fit)
    return [name for name in needed_columns(fit) if name not in names]


def applied_steps(data: AnalysedData, repeats: bool = False) -> list[AppliedStep]:
    """An error if a fit no longer has its data, without which identifiers cannot be told."""
    steps = []
    for wrapper in root_and_wrappers(data.source)[1]:
        # A pooled fit's design is that of its first set, in which nothing is missing.
        after = (isinstance(wrapper, StudyDesign) and data.design) or wrapper
        steps += [AppliedStep(step, wrapper.source, after) for step in wrapper.steps]
        if repeats and isinstance(wrapper, DerivedSource) and wrapper.is_repeat:
            again = Derive(wrapper.name, wrapper.node.text)
            steps.append(AppliedStep(again, wrapper.source, wrapper, is_repeat=True))
    if tuple(applied.step for applied in steps if not applied.is_repeat) != data.origin.steps:
        raise FarrError("The fit no longer has the data that its steps were applied to.")
    return steps


def split_for_r(steps: Sequence[AppliedStep]) -> tuple[int, list[AppliedStep]]:
    """How many steps come before those that R can repeat, and those."""
    first = len(steps)
    while first and isinstance(steps[first - 1].step, (*PREPARING, RealCodes)):
        first -= 1
    while first < len(steps) and isinstance(steps[first].step, RealCodes):
        first += 1
    return first, [applied for applied in steps[first:] if isinstance(applied.step, PREPARING)]


def needed_for(
    steps: Sequence[AppliedStep], columns: Iterable[str]
) -> tuple[list[AppliedStep], list[str]]:
    """The steps that these columns depend on, and the columns that must be there at the start."""
    needed, kept = dict.fromkeys(columns), list[AppliedStep]()
    for applied in reversed(steps):
        step, uses = applied.step, applied.uses
        if isinstance(step, Derive) and step.name not in needed:
            continue
        if isinstance(step, PivotLonger):
            uses = [old for new, olds in step.columns if new in needed for old in olds if old]
        made = made_by(step)
        needed = dict.fromkeys([*(name for name in needed if name not in made), *uses])
        kept.insert(0, applied)
    return kept, list(needed)


def made_by(step: Step) -> list[str]:
    if isinstance(step, PivotLonger):
        made = [step.names_to, *(new for new, _ in step.columns)]
        return [step.id, *made] if step.adds_id else made
    if isinstance(step, propensity.Propensity):
        return [propensity.SCORE, propensity.WEIGHT]
    if isinstance(step, SplitTime):  # unless the data had the first two
        return ["id", START, step.names_to]
    if isinstance(step, match.Match):
        return [propensity.SCORE, match.SET, match.WEIGHT]
    return [step.name] if isinstance(step, Derive) else []
