"""The flow of participants: who was left out, at which step, and why."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from farr.core.errors import listing
from farr.data.columns import Array, is_missing
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Wrapper,
    require_column,
    root_and_wrappers,
)
from farr.data.study_design import ANY_STEP
from farr.data.table import Table, as_series, nan_as_null
from farr.data.vocabulary import Vocabulary
from farr.designs.derive import DerivedSource
from farr.designs.keep import KeptSource
from farr.designs.match import MatchedSource
from farr.designs.pivot import PivotedSource
from farr.designs.split_time import SplitSource
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Printable
from farr.models.fit import Fit


class FlowStep(NamedTuple):
    step: str
    kind: Literal["all", "keep", "subset", "missing", "weight", "match"]
    excluded: int
    unknown: int  # of the excluded, those for whom the condition was missing
    remaining: int
    people: int | None = None  # who still have a row
    column: str | None = None  # the variable that is missing


@dataclass(frozen=True, eq=False, repr=False)
class Flow(Printable):
    """The first step is all the rows, and each later one leaves some out."""

    steps: Sequence[FlowStep]
    id: str | None
    vocabulary: Vocabulary

    def tidy(self) -> pl.DataFrame:
        """step, excluded, unknown (of those) and remaining; with `id`, the same in people."""
        names = ["step", "excluded", "unknown", "remaining"]
        table = pl.DataFrame({name: [getattr(step, name) for step in self.steps] for name in names})
        if self.id is None:
            return table
        people = pl.Series([step.people for step in self.steps])
        return table.with_columns(
            people_excluded=-people.diff().fill_null(0), people_remaining=people
        )

    def summary(self) -> Page:
        table, lines = self.tidy(), []
        if table["unknown"].sum():
            lines.append(
                "unknown: of those excluded, the rows for which the condition was missing."
            )
        else:
            table = table.drop("unknown")
        if sum(step.kind == "missing" for step in self.steps) > 1:
            lines.append("A row that lacks several variables is counted under the first.")
        return Page.of([frame_table(table, "Flow of participants"), Lines(lines)])


def flow(data: Data | Fit, *, id: str | None = None) -> Flow:
    """Account for every row: the exclusions of `keep` and a fit's subset and missing values.

    With `id`, the column that identifies people, it counts those too. `plot` draws the diagram.

    >>> adults = farr.keep("example:cohort", {"Under 80": "age < 80"})
    >>> farr.flow(farr.lm("sbp ~ bmi", adults))
    Flow of participants
    step      excluded  remaining
    All rows         0       2000
    Under 80        93       1907
    Has bmi         54       1853

    :section: Describe
    :title: Flow of participants
    :purpose: Count the rows that each exclusion leaves out.
    :command: farr flow example:cohort --keep "Under 80: age < 80" --formula "sbp ~ bmi"
    :formula: Also count the rows that this model leaves out.
    :param id: The column that identifies people, to count those too.
    """
    source = data.data if isinstance(data, Fit) else open_source(data, honours=ANY_STEP)
    wrappers = root_and_wrappers(source)[1]
    stages = [wrapper for wrapper in wrappers if isinstance(wrapper, KeptSource)]
    id = None if id is None else require_column("id", id, source.names)

    def people(stage: Source) -> int | None:
        if id is None:
            return None
        # A derived identifier may have been moved after the exclusions, so it is derived here too.
        for wrapper in wrappers:
            if (
                isinstance(wrapper, PivotedSource)
                and id == wrapper.step.id
                and id not in stage.names
            ):
                return _height(stage)  # each wide row is a person
            if isinstance(wrapper, SplitSource) and id in wrapper.added and id not in stage.names:
                return _height(stage)
            if (
                id not in stage.names
                and isinstance(wrapper, DerivedSource)
                and wrapper.name not in stage.names
            ):
                stage = wrapper.on(stage)
        return count_people(identifiers_in(stage, id))

    def visits(stage: Wrapper) -> int:
        """A row that is excluded before reshaping counts once for each visit."""
        later = wrappers[wrappers.index(stage) :]
        return prod(len(w.step.visits) for w in later if isinstance(w, PivotedSource))

    matched = next((wrapper for wrapper in wrappers if isinstance(wrapper, MatchedSource)), None)
    first = stages[0].source if stages else matched.source if matched else source
    if stages:
        height = stages[0].selection.given * visits(stages[0])
    elif matched:
        height = matched.matching.given * visits(matched)
    else:
        height = data.rows.given if isinstance(data, Fit) else _height(first)
    steps = [FlowStep("All rows", "all", 0, 0, height, people(first))]
    for stage in wrappers:
        if isinstance(stage, SplitSource) and stages:
            # Those who were excluded before the split count as one row each.
            follows = wrappers.index(stages[0]) < wrappers.index(stage)
            added = len(stage.pieces.row) - _height(stage.source) if follows else 0
            steps = [step._replace(remaining=step.remaining + added) for step in steps]
        if isinstance(stage, MatchedSource):
            known = id if id in stage.source.names else None
            steps += _of_matching(stage, visits(stage), known, people(stage))
        if not isinstance(stage, KeptSource):
            continue
        _, _, failed, unknown, _ = selection = stage.selection
        excluded, unknown, remaining = (
            rows * visits(stage) for rows in (failed + unknown, unknown, selection.remaining)
        )
        steps.append(FlowStep(stage.reason, "keep", excluded, unknown, remaining, people(stage)))
    if isinstance(data, Fit):
        steps += _of_fit(data, None if id is None else identifiers_in(source, id))
    return Flow(steps, id, Vocabulary.of_source(source))


def _of_matching(
    stage: MatchedSource, visits: int, id: str | None, people: int | None
) -> Iterator[FlowStep]:
    matching = stage.matching
    given, complete, matched = (
        rows * visits for rows in (matching.given, len(matching.eligible), len(matching.rows))
    )
    if complete < given:
        names = list(map(Vocabulary.of_source(stage).name, stage.incomplete_variables))
        left = count_people(identifiers_in(stage.source, id)[matching.eligible]) if id else None
        step = FlowStep(f"Has {listing(names)}", "missing", given - complete, 0, complete, left)
        yield step._replace(column=listing(names, last="or"))
    yield FlowStep("Matched", "match", complete - matched, 0, matched, people)


def _height(source: Source) -> int:
    return len(source.load(source.names[:1])[0])


def identifiers_in(source: Source, id: str) -> pl.Series:
    return as_series(id, source.load([id])[0])


def count_people(identifiers: pl.Series) -> int:
    """A row with no identifier counts as a person of its own."""
    identifiers = nan_as_null(identifiers)
    return identifiers.drop_nulls().n_unique() + identifiers.null_count()


def _of_fit(fit: Fit, identifiers: pl.Series | None) -> Iterator[FlowStep]:
    recipe, counts = fit.recipe, fit.rows
    every = {
        variable.public_name: variable for variable in (*recipe.variables.values(), *recipe.removed)
    }
    lacking = [variable for name, variable in every.items() if counts.missing[name]]
    tests: list[tuple[FlowStep, Callable[[Table], Array]]] = []
    if subset := recipe.subset:
        step = FlowStep(subset.public_name, "subset", 0, counts.missing[subset.public_name], 0)
        tests.append((step, lambda piece: subset.coded(subset.evaluate(piece)) != 1))
    for variable in lacking:
        name = variable.columns[0] if len(variable.columns) == 1 else variable.public_name
        step = FlowStep(f"Has {fit.vocabulary.name(name)}", "missing", 0, 0, 0, column=name)
        tests.append((step, partial(lambda v, piece: is_missing(v.evaluate(piece)), variable)))
    if counts.weightless and (weights := recipe.weights):
        step = FlowStep("Weight above 0", "weight", 0, 0, 0)
        tests.append((step, lambda piece: weights.coded(weights.evaluate(piece)) == 0))

    def steps_passed(piece: Table) -> list[Array]:
        passed = np.full(piece.height, len(tests), np.int16)
        for place in reversed(range(len(tests))):
            passed[tests[place][1](piece)] = place
        return [
            passed if identifiers is not None else np.bincount(passed, minlength=len(tests) + 1)
        ]

    pieces = list(fit.table.map(steps_passed, recipe.columns))
    passed = np.concatenate(pieces)
    sizes = sum(pieces) if identifiers is None else np.bincount(passed, minlength=len(tests) + 1)
    for place, (step, _) in enumerate(tests):
        if excluded := int(np.asarray(sizes)[place]):
            people = (
                None if identifiers is None else count_people(identifiers.filter(passed > place))
            )
            remaining = int(np.asarray(sizes)[place + 1 :].sum())
            yield step._replace(excluded=excluded, remaining=remaining, people=people)
