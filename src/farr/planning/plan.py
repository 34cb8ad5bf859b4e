"""The result of planning: how many people, and what they can show."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import polars as pl

from farr.display.numbers import number, percent
from farr.display.page import Lines, Page, Printable, Verbatim, note_lines
from farr.planning.questions import (
    PlannedAnalysis,
    PlannedInterval,
    PlannedTest,
    ProportionInterval,
)
from farr.planning.recruitment import Sizes


class Unknown(StrEnum):
    SIZE = "Sample size"
    POWER = "Power"
    EFFECT = "Detectable effect"
    HALF_WIDTH = "Precision"


def in_groups(sizes: tuple[int, ...], noun: str = "") -> str:
    """Never a number that could be read as either a group's or the whole study's."""
    first = f"{sizes[0]:,} {noun}".strip()
    if not sizes[1:]:
        return first
    if sizes[0] == sizes[1]:
        return f"{first} per group ({sum(sizes):,} in all)"
    return (
        f"{first} in the control group and {sizes[1]:,} in the treatment group "
        f"({sum(sizes):,} in all)"
    )


@dataclass(frozen=True, repr=False)
class StudyPlan(Sizes, Printable):
    """The effect and the target also have their arguments' names: `difference`, `power`, ..."""

    question: PlannedAnalysis
    unknown: Unknown
    effect: float
    target: float  # the power or half-width, as it was asked for or found
    notes: tuple[str, ...]

    def __getattr__(self, name: str) -> float:
        question = vars(self).get("question")
        if question and name in (question.effect_name, question.target_name):
            return self.effect if name == question.effect_name else self.target
        raise AttributeError(f"This plan has no {name}.")

    @property
    def method(self) -> str:
        return self.question.method(len(self.recruitment.shares))

    @property
    def achieved(self) -> float:
        """The power, or the half-width, after the size is rounded up."""
        return self.at(self.size)

    def at(self, n: float) -> float:
        """The power, or the half-width, with another `size`."""
        return self.question.achieved(self.effect, self.recruitment.effective(n))

    def _inputs(self) -> dict[str, Any]:
        question, recruitment = self.question, self.recruitment
        values: dict[str, Any] = {**question.assumed, question.effect_name: self.effect}
        if isinstance(question, PlannedTest):
            test = question.hypothesis
            values |= {"margin": test.margin, "alpha": test.alpha, "sides": test.sides}
            if test.margin:
                values["better"] = "higher" if test.direction > 0 else "lower"
        elif isinstance(question, PlannedInterval):
            values["level"] = question.level
        values |= {question.target_name: self.target, "dropout": recruitment.dropout or None}
        values["ratio"] = None if self.groups else recruitment.ratio
        if self.clusters:
            values |= {"icc": recruitment.icc, "design_effect": self.design_effect}
        return {name: value for name, value in values.items() if value is not None}

    def tidy(self) -> pl.DataFrame:
        """One row, of whichever apply: the sizes, and then the numbers that they go with."""
        sizes = {
            name: getattr(self, name)
            for name in ("events", "events_exact", "n", "n2", "total", "n_exact", "cluster_size")
        } | dict(zip(("clusters", "clusters2"), self.clusters, strict=False))
        known = {name: value for name, value in sizes.items() if value is not None}
        return pl.DataFrame([known | self._inputs()])

    @property
    def _found(self) -> str | None:
        """The name of what was worked out, if that is not the size."""
        if self.unknown is Unknown.EFFECT:
            return self.question.effect_name
        return None if self.unknown is Unknown.SIZE else self.question.target_name

    def _answers(self) -> list[str]:
        is_size, lines = self.unknown is Unknown.SIZE, []
        if name := self._found:
            lines.append(f"Answer: {name} = {number(getattr(self, name), 4)}")
        if self.events is not None:
            lines.append(f"Events: {self.events:,} in all")
        if self.groups:
            lines.append(f"People to enrol: {in_groups(self.groups)}")
        if self.analysed:
            lines.append(f"People to analyse: {in_groups(self.analysed)}")
        if self.clusters:
            lines.append(f"Clusters of {self.cluster_size:,}: {in_groups(self.clusters)}")
        if is_size:
            name, exact = ("n", self.n_exact) if self.groups else ("events", self.events_exact)
            lines.append(
                f"Before any rounding, {name} = {exact:,.2f}; after it, "
                f"{self.question.target_name} = {number(self.achieved, 4)}"
            )
        return lines

    def summary(self) -> Page:
        question = self.question
        title = (
            f"a {question.measure}" if isinstance(question, ProportionInterval) else question.title
        )
        heading = [f"{self.unknown}, for {title}", f"Method: {self.method}"]
        if isinstance(question, PlannedTest) and (test := question.hypothesis).margin:
            heading.append(
                f"Non-inferiority: rule out {question.effect_name} = {question.null:g} or "
                f"{'lower' if test.direction > 0 else 'higher'}, at the one-sided "
                f"{percent(test.alpha)} level"
            )
        inputs = {name: value for name, value in self._inputs().items() if name != self._found}
        width = max(map(len, inputs))
        rows = [
            f"  {name:<{width}}  {value if isinstance(value, str) else number(value, 6)}"
            for name, value in inputs.items()
        ]
        parts = Lines(heading), Verbatim(rows), Lines(self._answers()), note_lines(self.notes)
        return Page.of(parts)
