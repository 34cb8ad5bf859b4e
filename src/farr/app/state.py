"""The study at one moment. It never changes, so undoing is going back to an earlier one."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from typing import Any, NamedTuple, Self

from farr.app.files import GivenFile
from farr.app.forms import Form, place_in
from farr.core.errors import FarrError
from farr.data.sources import Source, StepCall
from farr.publish.report.questions import Call, Question, Request
from farr.publish.report.study_file import AnalysisPlan

# The steps that state a design. Those that the page adds go before them.
DESIGNS = ("survey", "impute", "imputed", "propensity", "match")


@dataclass(frozen=True, eq=False)
class State:
    plan: AnalysisPlan = field(default_factory=AnalysisPlan)
    file: GivenFile | None = None  # None too while a reopened study waits for its data
    other_files: Mapping[str, GivenFile] = field(default_factory=dict)  # such as new patients

    @property
    def request(self) -> Request:
        return self.plan.request

    @property
    def questions(self) -> Sequence[Question | Call]:
        return self.plan.request.questions

    @property
    def has_work(self) -> bool:
        return bool(self.plan.steps or self.questions or self.request.given)

    @property
    def design_place(self) -> int:
        """How many steps come before the first design."""
        steps = self.plan.steps
        return next((i for i, step in enumerate(steps) if step.function in DESIGNS), len(steps))

    @property
    def rows_key(self) -> object:
        """States with the same key number their rows alike. A last new column moves no row."""
        steps = list(dropwhile(lambda step: step.function == "derive", self.plan.steps[::-1]))
        return self.file, self.plan.reading, steps

    def on_disk(self) -> AbstractContextManager[object]:
        return self.file.on_disk() if self.file else nullcontext()

    def open_other(self, name: str, reading: Mapping[str, Any]) -> Source:
        if (file := self.other_files.get(name)) is None:
            raise FarrError(f"This needs the file {name}. Add it in this result's form.")
        return file.open(reading)

    def with_plan(self, **changes: Any) -> Self:
        return replace(self, plan=replace(self.plan, **changes))

    def with_request(self, **changes: Any) -> Self:
        return self.with_plan(request=replace(self.request, **changes))

    def with_step(self, place: int, step: StepCall, replaces: bool = False) -> Self:
        steps = self.plan.steps
        return self.with_plan(steps=[*steps[:place], step, *steps[place + replaces :]])

    def with_question(self, place: int, question: Question | Call) -> Self:
        """In place of the one that is there, or else at the end."""
        questions = self.questions
        return self.with_request(questions=[*questions[:place], question, *questions[place + 1 :]])


class Change(NamedTuple):
    """A state that the user asked for. It is kept only if it works."""

    state: State
    said: str  # what was done, for the user
    then: str  # the address to show next
    question: int | None = None  # which must be answered first
    step: int | None = None  # which a remedy is for


class Offer(NamedTuple):
    """A button."""

    label: str
    change: Change


def asking(state: State, question: Question | Call, form: Form) -> Change:
    """The question takes the place of the result that the form names, or else comes last."""
    place = place_in(form, "result", state.questions)
    said = "Added to the document." if place is None else "Updated in the document."
    place = len(state.questions) if place is None else place
    return Change(state.with_question(place, question), said, f"ask?result={place}", place)
