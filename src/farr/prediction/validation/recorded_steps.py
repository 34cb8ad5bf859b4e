"""The steps that made a fit's data, done again on other rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from farr.core.errors import FarrError
from farr.core.messages import Function
from farr.data.codes.declared import DeclaredCodes
from farr.data.sources import Source, Wrapper, find_column, root_and_wrappers
from farr.data.vocabulary import LabelledSource
from farr.designs.derive import DerivedSource
from farr.designs.keep import KeptSource
from farr.formula.expressions import find_columns
from farr.models.fit import Fit
from farr.prediction.stateful_transforms import learns

RowStep = DerivedSource | KeptSource


class LearnedElsewhere(Wrapper):
    """A step that is put on these rows learns its quantiles and centres from the `others`."""

    def __init__(self, source: Source, others: Source) -> None:
        self.source, self.learns_from = source, others


def as_learned(step: RowStep, source: Source) -> Source:
    """The step on other rows, with what it learned from its own."""
    return step.on(LearnedElsewhere(source, step.source) if learns(step.node.text) else source)


def _steps_behind(source: Source, columns: Collection[str], keeps: bool) -> list[RowStep]:
    """The steps that made these columns and, with `keeps`, that chose the rows. In order."""
    needed, steps = set(columns), list[RowStep]()
    for step in reversed(root_and_wrappers(source)[1]):
        is_derived = isinstance(step, DerivedSource) and step.name in needed
        if isinstance(step, RowStep) and (is_derived or (keeps and isinstance(step, KeptSource))):
            needed |= set(find_columns([step.node], step.source.names).values())
            steps.insert(0, step)
    return steps


def with_derived(fit: Fit, new: Source, columns: Collection[str]) -> Source:
    """New data with the columns that were derived for the fit, by the same cut points."""
    own = [s for s in root_and_wrappers(new)[1] if isinstance(s, DerivedSource)]
    for step in _steps_behind(fit.model.model_frame.source, columns, keeps=False):
        assert isinstance(step, DerivedSource)
        is_learned = learns(step.node.text)
        if step.name in step.source.names and not step.is_repeat:
            if is_learned or step.steps not in [other.steps for other in own]:
                raise FarrError(
                    Function("derive"),
                    f" replaced {step.name} in the model's data, so the new data's {step.name} "
                    "may mean something else. Give the derived column a name of its own.",
                )
        elif all(find_column(name, new.names) for name in step.uses) and (
            is_learned or not find_column(step.name, new.names)
        ):
            new = as_learned(step, new)
    return new


class LearningSteps(NamedTuple):
    """The data before the first step that learns from the rows, and the steps from that one on."""

    before: Source
    steps: Sequence[RowStep]


def learning_steps(fit: Fit) -> LearningSteps | None:
    """None if nothing but the formula learns, so that the fit's own rows can be resampled."""
    source, subset = fit.model.model_frame.source, fit.recipe.subset
    steps = _steps_behind(source, fit.table.names, keeps=True)
    first = next((step for step in steps if learns(step.node.text)), None)
    if first is None:
        return LearningSteps(source, ()) if subset and learns(subset.name) else None
    wrappers = root_and_wrappers(source)[1]
    for later in wrappers[wrappers.index(first) :]:
        if not isinstance(later, RowStep | LabelledSource | DeclaredCodes):
            raise FarrError(
                f"{first.node.text} is learned from the rows, so each draw must learn it again, "
                "but a later step reshapes or samples them. Put that step first, or write the "
                "expression in the formula."
            )
    return LearningSteps(first.source, steps[steps.index(first) :])


def require_fixed_outcome(fit: Fit, sample: str) -> None:
    """An outcome such as `sbp > median(sbp)` cannot be predicted from one `sample` for another."""
    if any(learns(outcome.name) for outcome in fit.recipe.outcomes):
        raise FarrError(
            f"The outcome {fit.outcome.text} would mean something else in each {sample}. "
            "Write it with fixed numbers, or compute it as a column first."
        )
