"""The rows of a question about times to an event, in groups and strata."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from farr.core.errors import FarrError, Note
from farr.core.messages import Function, Message
from farr.data.reading import open_source
from farr.data.sources import Data
from farr.data.study_design import DesignKind, StudyDesign, design_of
from farr.data.vocabulary import Vocabulary
from farr.engine.rows import Rows
from farr.formula.binding import PerRow, bind, parse_with_people
from farr.formula.parser import parse_formula
from farr.formula.specials import require_outcome
from farr.formula.variables import Variable
from farr.models.frames.copies import check_copies
from farr.models.frames.dropped_rows import dropping_notes, none_left, rows_line
from farr.models.frames.status import Status, read_causes, read_status
from farr.models.frames.timeline import Timeline, on_timeline
from farr.models.frames.weights import require_counts
from farr.stats.codes import MAX_GROUP_CODES
from farr.stats.sorted_values import SortedValues


class FollowUp(NamedTuple):
    formula: str
    subject: str  # as a test names it: the outcome by the groups
    rows: Rows
    status: Status
    groups: list[str]
    strata: list[str]
    early_notes: Sequence[Note]
    vocabulary: Vocabulary
    design: StudyDesign | None

    def on_curves(self) -> tuple[Rows, Timeline]:
        """A timeline with a stratum for each curve, and a time point for every time."""
        names = list(dict.fromkeys([*self.groups, *self.strata]))
        rows, line = on_timeline(self.rows, self.status, names, every_time=True)
        for variable, values in line.strata[: len(self.groups)]:
            require_groups(variable, values)
        return rows, line

    def facts(self, rows: Rows, events: float) -> list[str]:
        recipe, row_counts = rows.recipe, rows.row_counts
        if self.design:
            counted = self.status.line(events, row_counts.used, False)
            return [rows_line(row_counts), counted, *recipe.option_lines(), *self.design.lines()]
        return [
            rows_line(row_counts),
            self.status.line(events, row_counts.weight, bool(recipe.weights)),
            *recipe.option_lines(),
        ]

    def notes(self, rows: Rows) -> list[Note]:
        require_counts(rows)
        return [*self.early_notes, *dropping_notes(rows)]


def follow_up(
    formula: str,
    data: Data,
    event: object,
    honours: Collection[DesignKind] = (),
    causes: tuple[object] | None = None,
    **options: PerRow,
) -> FollowUp:
    """`causes` holds the value for censoring, if the status says which cause ended follow-up."""
    parsed = parse_formula(formula)
    if parsed.left is None:
        raise FarrError('The formula needs an outcome, as in "Surv(time, status) ~ group".')
    require_outcome(parsed, timed=True)
    source = open_source(data, honours=honours)
    parse_with_people(source, [parsed.left, parsed.right])
    table, recipe, terms, notes = bind(parsed, source, options, grouping=True)
    if recipe.offsets or any(term[1:] for term in terms.terms):
        raise parsed.right.error(
            Message("Join the groups with +, as in sex + arm. For more, use ", Function("cox"), ".")
        )
    rows = Rows(table, recipe, 2 * len(recipe.variables)).checked_finite().cached()
    if not rows.pilot.row_counts.used and not rows.row_counts.used:
        raise none_left("follow", rows.row_counts, notes)
    groups, strata = ([v.name for v in each] for each in (recipe.predictors, recipe.strata))
    status = read_causes(rows, event, *causes) if causes else read_status(rows, event)
    notes += status.notes() if event is None and not causes else []
    notes += check_copies(rows, status, source)
    subject, vocabulary = f"{parsed.left.text} by {parsed.right.text}", Vocabulary.of_source(source)
    return FollowUp(
        parsed.text, subject, rows, status, groups, strata, notes, vocabulary, design_of(source)
    )


def require_groups(variable: Variable, values: SortedValues) -> None:
    if variable.levels is None and len(values) > MAX_GROUP_CODES:
        name = variable.name
        raise FarrError(
            f"{name} has {len(values)} different values, so it looks like a measurement. Divide "
            f"it, as in cut({name}, 3), write factor({name}) if they are groups, or use ",
            Function("cox"),
            ".",
        )
