"""The one result of every classical test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

import polars as pl

from farr.core.errors import FarrError, check_choice, check_level
from farr.data.study_design import DesignKind
from farr.data.vocabulary import Vocabulary
from farr.display import numbers
from farr.display.case import capitalised
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Part, Printable, note_lines
from farr.formula.frame import RowCounts
from farr.inference.measures import Measure

Alternative = Literal["two_sided", "less", "greater"]
TestKind = Literal[
    "means",
    "incidence",  # of one of competing causes
    "ranks",
    "correlation",
    "table",  # association in a contingency table
    "fit",  # goodness of fit
    "symmetry",
    "proportions",  # compared with each other
    "given",  # proportions, compared with given ones
    "trend",
    "survival",
    "coefficients",
]
_RELATIONS = {"two_sided": "not equal to", "less": "less than", "greater": "greater than"}


def read_alternative(given: str) -> Alternative:
    """R's "two.sided" and SciPy's "two-sided" are taken too."""
    name = given.replace(".", "_").replace("-", "_") if isinstance(given, str) else given
    check_choice("alternative", name, _RELATIONS)
    return cast(Alternative, name)


def read_level(level: float | None, conf_level: float | None) -> float:
    """The confidence level, by Farr's name for it or by R's. Without either it is 95%."""
    given = [value for value in (level, conf_level) if value is not None]
    for value in given:
        check_level(value)
    if len(set(given)) > 1:
        raise FarrError("level and conf_level are two names for one option. Give only one.")
    return given[0] if given else 0.95


def tail_p(below: float, above: float, alternative: Alternative) -> float:
    """The p-value from both tail areas, each computed directly so that it keeps its digits."""
    by_side = {"less": below, "greater": above, "two_sided": min(1.0, 2 * min(below, above))}
    return float(by_side[alternative])


def interval(
    low: Callable[[float], float],
    high: Callable[[float], float],
    level: float,
    alternative: Alternative,
    widest: tuple[float, float] = (-math.inf, math.inf),
) -> tuple[float, float]:
    """Each bound from the tail area that it leaves out. A one-sided interval is open at one end."""
    check_level(level)
    tail = (1 - level) / (2 if alternative == "two_sided" else 1)
    return (
        widest[0] if alternative == "less" else float(low(tail)),
        widest[1] if alternative == "greater" else float(high(tail)),
    )


def t_figures(
    estimate: float, error: float, df: float, mu: float, side: Alternative, level: float
) -> dict[str, Any]:
    """The fields of a `Test` that an estimate is `mu`, by Student's t."""
    from scipy import special

    statistic = (estimate - mu) / error
    below, above = (float(special.stdtr(df, t)) for t in (statistic, -statistic))
    return {
        "estimate": estimate,
        "statistic": statistic,
        "statistic_name": "t",
        "df": float(df),
        "p_value": tail_p(below, above, side),
        "conf_int": interval(
            lambda tail: estimate + error * float(special.stdtrit(df, tail)),
            lambda tail: estimate - error * float(special.stdtrit(df, tail)),
            level,
            side,
        ),
        "conf_level": level,
        "null_value": mu,
        "alternative": side,
    }


class Tested(tuple[Any, ...]):
    """The `Selection`s of rows that a test was made on, for `plot`. A pickle leaves them out."""

    __test__ = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Tested, ()


class Topic(NamedTuple):
    """What a test was about, for `explain`. Names are empty where the input had none."""

    kind: TestKind = "table"
    vocabulary: Vocabulary = Vocabulary()
    outcome: str = ""
    event: str = ""
    exposures: Sequence[str] = ()
    groups: Sequence[str] = ()  # in the order of the test's table
    strata: Sequence[str] = ()
    pair: Sequence[str] = ()  # two measurements of each row
    shares: Sequence[Sequence[float]] = ()  # each group's events, and its total or those expected
    moves: Sequence[tuple[float, Sequence[str]]] = ()  # pairs that disagree: number and levels
    hypothesis: str = ""
    is_estimation: bool = False  # the method is named for its measure, as in `odds_ratio`
    design: DesignKind | None = None
    data: Tested = Tested()


class _DeferredFrame:
    """A test's `groups`, given as a frame or as a function that makes it when it is first read."""

    def __get__(self, test: object, owner: type) -> pl.DataFrame | None:
        if test is None:  # the field's default
            return None
        if callable(given := vars(test)["groups"]):
            given = vars(test)["groups"] = given()
        return cast(pl.DataFrame | None, given)

    def __set__(
        self, test: object, given: pl.DataFrame | Callable[[], pl.DataFrame | None] | None
    ) -> None:
        vars(test)["groups"] = given


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Test(Printable):
    """The result of a test. A figure that a test does not have is nan.

    >>> result = farr.t_test("sbp ~ sex", "example:cohort")
    >>> result.method, result.measure, result.comparison
    ('Welch two-sample t-test', 'difference in means', 'female minus male')
    """

    __test__ = False  # users' test runners must not collect it

    method: str
    subject: str  # what was tested, such as "sbp by sex"
    p_value: float
    statistic: float = math.nan
    statistic_name: str = ""
    z: float = math.nan  # the signed root of a chi-square for one proportion or a difference
    df: float | tuple[float, float] = math.nan
    estimate: float = math.nan
    effect_measure: Measure | None = None  # what the estimate is
    sides: Sequence[str] = ()  # the group or column that it is for, then its reference
    conf_int: tuple[float, float] = (math.nan, math.nan)
    conf_level: float = math.nan
    null_value: float = math.nan
    alternative: Alternative = "two_sided"
    groups: _DeferredFrame = _DeferredFrame()  # the counts or summaries behind the test
    rows: RowCounts | None = None  # None if the input was a table of counts or summary figures
    facts: Sequence[str] = ()  # lines on rows, the event and the interval's method
    notes: tuple[str, ...] = ()
    topic: Topic = field(default_factory=Topic)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "groups": self.groups}

    @property
    def level(self) -> float:
        """`conf_level`, by the name that every other result gives it."""
        return self.conf_level

    @property
    def measure(self) -> str:
        """What the estimate is, such as "odds ratio"."""
        return self.effect_measure.name if self.effect_measure else ""

    @property
    def is_ratio(self) -> bool:
        return self.effect_measure is not None and self.effect_measure.is_ratio

    @property
    def comparison(self) -> str:
        """The estimate's direction, such as "1 divided by 0"."""
        return self.comparing(self.sides)

    def comparing(self, sides: Sequence[str]) -> str:
        """`comparison`, with other names for the sides."""
        return (" divided by " if self.is_ratio else " minus ").join(sides)

    def tidy(self) -> pl.DataFrame:
        """The result as one row. `df2` is an F test's second degrees of freedom."""
        df, df2 = self.df if isinstance(self.df, tuple) else (self.df, math.nan)
        figures = {"estimate": self.estimate, "statistic": self.statistic, "df": df, "df2": df2}
        figures |= {"p_value": self.p_value, "conf_low": self.conf_int[0]}
        figures |= {"conf_high": self.conf_int[1]}
        words = {"method": self.method, "measure": self.measure, "comparison": self.comparison}
        numeric = {name: float(value) for name, value in figures.items()}
        return pl.DataFrame([{**numeric, **words, "alternative": self.alternative}])

    def summary(self) -> Page:
        parts: list[Part] = [Lines([f"{self.method}: {self.subject}"])]
        if self.groups is not None:
            parts.append(frame_table(self.groups, limit=50))
        parts.append(Lines([self._test_line(), *self._estimate_lines()]))
        return Page.of([*parts, Lines(self.facts), note_lines(self.notes)])

    def _test_line(self) -> str:
        figures = []
        if not math.isnan(self.statistic):
            figures.append(f"{self.statistic_name} = {numbers.number(self.statistic, 5)}")
        dfs = self.df if isinstance(self.df, tuple) else (self.df,)
        if not math.isnan(dfs[0]):
            figures.append(f"df = {' and '.join(numbers.number(df, 5) for df in dfs)}")
        if not math.isnan(self.z):
            figures.append(f"z = {numbers.number(self.z, 5)}")
        return ", ".join([*figures, f"p-value {numbers.p_equals(self.p_value, 4)}"])

    def _estimate_lines(self) -> list[str]:
        what = self.measure + (f" ({self.comparison})" if self.comparison else "")
        lines = []
        if not math.isnan(self.null_value):
            relation = f"{_RELATIONS[self.alternative]} {numbers.number(self.null_value, 7)}"
            lines.append(f"Alternative: the true {what} is {relation}")
        if not math.isnan(self.estimate):
            lines.append(f"{capitalised(what)}: {numbers.number(self.estimate, 7)}")
        if not all(map(math.isnan, self.conf_int)):
            low, high = (numbers.number(bound, 7) for bound in self.conf_int)
            lines.append(f"{numbers.percent(self.conf_level)} confidence interval: {low} to {high}")
        return lines
