"""The study that is open, with its history. It lives in the server, so a reload loses nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple
from weakref import WeakValueDictionary

from farr.app.remedies import offers_for
from farr.app.results import Recent, Results
from farr.app.state import Change, Offer, State
from farr.core.errors import FarrError
from farr.core.threads import stop_if_abandoned
from farr.operations.calls import SET_ASIDE
from farr.operations.study_keys import MOST_QUESTIONS, MOST_STEPS
from farr.publish.plots.figure import Plot
from farr.publish.report.questions import Call
from farr.publish.report.study_file import AnalysisPlan

MOST_UNDONE = 200


class Stop(NamedTuple):
    """What Farr asks or refuses, with its answers."""

    text: str
    offers: Sequence[Offer] = ()


class Stopped(Exception):
    def __init__(self, text: str, offers: Sequence[Offer] = ()) -> None:
        self.stop = Stop(text, offers)


class Session:
    def __init__(self, command_line: Callable[[AnalysisPlan], str]) -> None:
        """`command_line` spells a plan of one question as a command."""
        self.command_line = command_line
        self.history, self.undone = [Change(State(), "", "data")], list[Change]()
        self.saved = self.state.plan.text()
        self.revision = 0  # a form that was drawn before the last change is refused
        self.said = ""  # what was last done, until it has been shown
        self.stop: Stop | None = None  # until it is answered, or the user moves on
        self.results, self.pictures = Results(), Recent(40)
        self.offers: dict[int, Offer] = {}
        self.plots: WeakValueDictionary[int, Plot] = WeakValueDictionary()
        self._numbers: Callable[[], int] = count(1).__next__

    @property
    def state(self) -> State:
        return self.history[-1].state

    @property
    def is_saved(self) -> bool:
        return not self.state.has_work or self.state.plan.text() == self.saved

    def number_of_offer(self, offer: Offer) -> int:
        self.offers[number := self._numbers()] = offer
        return number

    def number_of_plot(self, plot: Plot) -> int:
        known = (number for number, other in self.plots.items() if other is plot)
        self.plots[number := next(known, 0) or self._numbers()] = plot
        return number

    def make(self, change: Change) -> str:
        """Keeps the change if it works, and returns the address to show."""
        state = change.state
        if len(state.questions) > MOST_QUESTIONS or len(state.plan.steps) > MOST_STEPS:
            limits = f"{MOST_QUESTIONS} results and {MOST_STEPS} steps"
            raise Stopped(f"A study can have {limits}. Remove one, or save it and start another.")
        self._require_same_rows(change)
        try:
            state.plan.text()
            if state.file:
                self.results.labelled(state)
            if change.question is not None:
                self.results.answer(state, change.question).part("results")
        except FarrError as error:
            raise self.stopped(error, change) from None
        stop_if_abandoned()
        self.history, self.undone = [*self.history[-MOST_UNDONE:], change], []
        return self._moved(change.said, change.then)

    def stopped(self, error: FarrError, change: Change) -> Stopped:
        offers, state, place = offers_for(error.message, change), change.state, change.question
        has_design = any(step.function in SET_ASIDE for step in state.plan.steps)
        if has_design and place is not None and isinstance(call := state.questions[place], Call):
            state = state.with_question(place, replace(call, before_design=True))
            with suppress(FarrError):  # then the design is not the cause
                self.results.answer(state, place)
                offers.append(Offer("Use the data as it was before", change._replace(state=state)))
        return Stopped(error.message, offers)

    def _require_same_rows(self, change: Change) -> None:
        """A result that leaves out rows by their numbers would now leave out other people."""
        before, after = self.state, change.state
        numbered = [q for q in after.questions if "without" in q.given and q in before.questions]
        if numbered and before.file and before.rows_key != after.rows_key:
            rest = after.with_request(questions=[q for q in after.questions if q not in numbered])
            then = change.then if change.question is None else "keep"
            raise Stopped(
                "A result leaves out rows by their numbers, and this change may renumber them.",
                [Offer("Remove that result, and go on", Change(rest, change.said, then))],
            )

    def undo(self) -> str:
        if not self.history[1:]:
            raise Stopped("There is nothing to undo.")
        self.undone.append(change := self.history.pop())
        return self._moved(f"Undone: {change.said}", change.then)

    def redo(self) -> str:
        if not self.undone:
            raise Stopped("There is nothing to redo.")
        self.history.append(change := self.undone.pop())
        return self._moved(change.said, change.then)

    def _moved(self, said: str, then: str) -> str:
        self.revision, self.said, self.stop = self.revision + 1, said, None
        self.offers.clear()
        return then
