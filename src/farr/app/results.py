"""What follows from a state: its prepared data and its answers. Recent ones are kept."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from farr.app.state import State
from farr.core.errors import FarrError, quietly
from farr.data.sources import Source, find_column, step_lines
from farr.descriptive.overview import ColumnOverview, overview_of
from farr.operations.calls import answer, uses_data
from farr.operations.steps import apply_step
from farr.operations.study_keys import MOST_QUESTIONS, MOST_STEPS
from farr.publish.report.document import Block
from farr.publish.report.parts.of_request import write_up_of
from farr.publish.report.parts.write_up import WriteUp
from farr.publish.report.questions import Call, Request
from farr.publish.text.explain import labelled

T = TypeVar("T")


class Recent:
    """The values that were used last, up to a number of them."""

    def __init__(self, size: int) -> None:
        self.size, self.values = size, OrderedDict[object, Any]()

    def get(self, key: object, make: Callable[[], T]) -> T:
        if key not in self.values:
            self.values[key] = make()
        self.values.move_to_end(key)
        if len(self.values) > self.size:
            self.values.popitem(last=False)
        value: T = self.values[key]
        return value


class Prepared(NamedTuple):
    source: Source
    notes: Sequence[str]  # the warnings of reading, and of each step


@dataclass
class Answer:
    write_up: WriteUp
    notes: list[str]
    parts: dict[str, Sequence[Block]] = field(default_factory=dict)

    def part(self, name: str) -> Sequence[Block]:
        """A method of `WriteUp`, by name."""
        if name not in self.parts:
            with quietly() as warnings:
                self.parts[name] = getattr(self.write_up, name)()
            self.notes += warnings
        return self.parts[name]


class Results:
    def __init__(self) -> None:
        self._file, self._answers, self._overviews = Recent(1), Recent(1), Recent(1)

    def prepared(self, state: State, steps: int | None = None) -> Prepared:
        """The data after so many steps, by default all."""
        file, plan = state.file, state.plan
        if file is None:
            raise FarrError(f"First open {plan.data or 'a data file'}, under Data.")

        def read() -> tuple[Prepared, Recent]:
            with quietly() as notes:
                return Prepared(file.open(plan.reading), notes), Recent(MOST_STEPS)

        result, stages = self._file.get((file, repr(plan.reading)), read)
        for count in range(1, len(plan.steps[:steps]) + 1):
            result = stages.get(repr(plan.steps[:count]), partial(_stepped, result, state, count))
        return result

    def labelled(self, state: State, steps: int | None = None) -> Source:
        """With the labels of those columns that exist after so many steps."""
        source, request = self.prepared(state, steps).source, state.request
        later = set(self.prepared(state).source.names) - set(source.names)
        words = (
            {name: value for name, value in (given or {}).items() if name not in later}
            for given in (request.labels, request.units, request.per)
        )
        labels, units, per = words
        result: Source = labelled(source, labels, units=units, per=per)  # type: ignore[arg-type]
        return result

    def overview(self, state: State, name: str) -> ColumnOverview:
        source = self.prepared(state, state.design_place).source
        overviews = self._overviews.get(source, lambda: Recent(len(source.names)))
        return overviews.get(name, lambda: overview_of(source, name))

    def answer(self, state: State, place: int) -> Answer:
        question = state.questions[place]
        request = replace(state.request, questions=[question], title=None)
        is_bare = isinstance(question, Call) and not uses_data(question)
        source = None if is_bare and not state.file else self.prepared(state).source
        # Answers hold their rows, so only those of one version of the data are kept.
        answers = self._answers.get(source, lambda: Recent(MOST_QUESTIONS + 1))
        key = (repr(request), *state.other_files.values())
        return answers.get(key, lambda: _answered(source, request, state))


def _stepped(before: Prepared, state: State, count: int) -> Prepared:
    """The step is worked out at once, so that any fault in it shows now."""
    steps = state.plan.steps
    with quietly() as notes:
        source = apply_step(before.source, steps[count - 1], later=steps[count:])
        step_lines(source)
        if steps[count - 1].function == "derive":
            source.load([find_column(n.strip(), source.names) or n for n in steps[count - 1].value])
    return Prepared(source, list(dict.fromkeys([*before.notes, *notes])))


def _answered(source: Source | None, request: Request, state: State) -> Answer:
    (question,) = request.questions
    with quietly() as notes:
        if isinstance(question, Call):
            write_up: WriteUp = answer(question, source, request, state.open_other)
        else:
            write_up = write_up_of(source, request)
    result = Answer(write_up, notes)
    result.part("opening")
    return result
