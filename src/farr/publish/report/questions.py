"""What a report was asked, as plain data. A study file holds the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from farr.core.errors import FarrError, split_list
from farr.data.vocabulary import DesignName, Labels, Per, Units
from farr.formula.binding import PerRow

Names = str | Sequence[str] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Question:
    """The arguments of `report` that can differ within one document. None is "not given".

    Several outcomes or exposures stand for one analysis of each pair.
    """

    outcome: Names = None
    exposure: Names = None
    adjust: Names = None
    by: Names = None
    model: str | None = None
    models: Mapping[str, Names] | None = None
    sensitivity: Mapping[str, Mapping[str, Any]] | None = None
    horizon: float | None = None
    control: object = None
    event: object = None
    censored: object = None
    order: Sequence[Any] | None = None
    reference: object = None
    firth: bool | None = None
    weights: PerRow = None
    subset: PerRow = None
    offset: PerRow = None
    vcov: str | None = None
    cluster: PerRow = None

    @property
    def given(self) -> dict[str, Any]:
        """As keyword arguments of `report`."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True, eq=False)
class Call:
    """A question that one named function answers, such as `t_test` or `power_means`."""

    function: str
    formula: Names = None  # several, for a function that compares fits
    counts: Sequence[Any] | None = None  # the first arguments of a test, in place of data
    fit: Mapping[str, Any] = field(default_factory=dict)  # the `model` to fit, and its options
    before_design: bool = False  # of the data before it was imputed, weighted or matched
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def given(self) -> dict[str, Any]:
        """As a study file's keys."""
        own = {name: value for name, value in vars(self).items() if value and name != "options"}
        return own | dict(self.options)


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """The questions, and the arguments of `report` that hold for the whole document."""

    questions: Sequence[Question | Call] = ()
    design: DesignName | None = None
    arm: str | None = None
    id: str | None = None
    visit: str | None = None
    matched: str | None = None
    title: str | None = None
    level: float = 0.95
    independent: bool = False
    labels: Labels = None
    units: Units = None
    per: Per = None

    @property
    def given(self) -> dict[str, Any]:
        """As keyword arguments of `report`, without the questions or any default."""
        values = ((option, getattr(self, option.name)) for option in fields(self)[1:])
        return {option.name: value for option, value in values if value != option.default}

    @property
    def associations(self) -> list[Question]:
        """The questions that are about an outcome and an exposure."""
        return [question for question in self.questions if isinstance(question, Question)]


def names_in(option: str, value: Names) -> list[str]:
    names = split_list(value) if isinstance(value, str) else [] if value is None else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise FarrError(
            f'{option} is a list of columns or expressions, as ["age", "factor(race)"].'
        )
    return list(names)
