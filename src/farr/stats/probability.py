"""One look-up in a distribution, as in the tables at the back of a textbook."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Message, Option
from farr.display.numbers import label, number
from farr.display.page import Lines, Page, Printable
from farr.stats import distributions
from farr.stats.distributions import Values

# Each family's name in R's functions, its name in words, and its parameters with their defaults.
_FAMILIES: dict[str, tuple[str, str, dict[str, float | None]]] = {
    "normal": ("norm", "normal", {"mean": 0, "sd": 1}),
    "t": ("t", "t", {"df": None}),
    "chisq": ("chisq", "chi-square", {"df": None}),
    "f": ("f", "F", {"df1": None, "df2": None}),
    "binomial": ("binom", "binomial", {"size": None, "prob": None}),
}


@dataclass(frozen=True, repr=False)
class Probability(Printable):
    """The chance of some `ranges` of values, whose ends are included."""

    family: str
    parameters: dict[str, float]
    ranges: tuple[tuple[float, float], ...] = ()
    quantile: float | None = None  # the value that was found, if one was asked for
    asked: float | None = None  # and the probability that it was asked for

    def call(self, kind: Literal["d", "p", "q"], x: Values, **options: bool) -> Values:
        """The density, probability or quantile function."""
        function = getattr(distributions, kind + _FAMILIES[self.family][0])
        return function(x, **self.parameters, **options)

    @property
    def is_count(self) -> bool:
        return self.family == "binomial"

    @property
    def name(self) -> str:
        given = ", ".join(f"{name} = {label(value)}" for name, value in self.parameters.items())
        return f"{_FAMILIES[self.family][1]} distribution ({given})"

    def _within(self, low: float, high: float) -> float:
        """From the nearer tail, which keeps the digits of a small probability."""
        ends = [low - self.is_count, high]
        below, above = self.call("p", ends), self.call("p", ends, lower_tail=False)
        return max(0.0, float(below[1] - below[0] if below[1] < above[0] else above[0] - above[1]))

    @property
    def probability(self) -> float:
        return sum(self._within(*ends) for ends in self.ranges)

    def _range_in_words(self, low: float, high: float) -> str:
        first, last = (
            number(end, 5) if self.quantile is not None and end % 1 else label(end)
            for end in (low, high)
        )
        if low == -math.inf:
            return f"{last} or less"
        if high == math.inf:
            return f"{first} or more"
        return f"exactly {first}" if low == high else f"{first} to {last}"

    @property
    def event(self) -> str:
        return ", or of ".join(self._range_in_words(*ends) for ends in self.ranges)

    def tidy(self) -> pl.DataFrame:
        """One row: the parameters, any quantile, and the probability."""
        found = {} if self.quantile is None else {"quantile": self.quantile}
        row = {"family": self.family, **self.parameters, **found, "event": self.event}
        return pl.DataFrame([row | {"probability": self.probability}])

    def summary(self) -> Page:
        lines = [f"The {self.name}", f"Probability of {self.event}: {number(self.probability, 5)}"]
        if self.quantile is not None:
            lines.insert(1, f"The {self.asked} quantile: {number(self.quantile, 7)}")
        return Page.of([Lines(lines)])


def distribution(
    family: Literal["normal", "t", "chisq", "f", "binomial"],
    *,
    above: float | None = None,
    below: float | None = None,
    exactly: int | None = None,
    quantile: float | None = None,
    mean: float | None = None,
    sd: float | None = None,
    df: float | None = None,
    df1: float | None = None,
    df2: float | None = None,
    size: int | None = None,
    prob: float | None = None,
) -> Probability:
    """A probability or a quantile of a distribution. For arrays, use `pnorm`, `qt` and so on.

    `above` and `below` leave out the value itself, which matters for a count. Together they give
    what lies between them or, if `below` is the smaller, both tails.

    >>> round(farr.distribution("t", df=10, below=-2.1, above=2.1).probability, 4)
    0.0621
    >>> round(farr.distribution("normal", quantile=0.975).quantile, 2)
    1.96

    :section: Plan a study (9)
    :title: Probability distribution
    :purpose: A tail area or a quantile of a distribution.
    :command: farr distribution t --df 10 --above 2.1
    :param family: The distribution.
    :param above: The probability of more than this.
    :param below: The probability of less than this. With above: between them, or both tails.
    :param exactly: Binomial: the probability of this count.
    :param quantile: Find the value that has this share at or below it, such as 0.975.
    :param mean: Normal: the mean, 0 unless given.
    :param sd: Normal: the SD, 1 unless given.
    :param df: For t and chisq: the degrees of freedom.
    :param df1: F: the numerator's degrees of freedom.
    :param df2: F: the denominator's degrees of freedom.
    :param size: Binomial: the number of trials.
    :param prob: Binomial: the chance of an event in each.
    """
    check_choice("family", family, _FAMILIES)
    asked = _numbers(above=above, below=below, exactly=exactly, quantile=quantile)
    given = _numbers(mean=mean, sd=sd, df=df, df1=df1, df2=df2, size=size, prob=prob)
    _, name, defaults = _FAMILIES[family]
    parameters = {k: v for k, v in (defaults | given).items() if v is not None}
    if parameters.keys() != defaults.keys():
        options = Message.joining(" and ", map(Option, defaults))
        raise FarrError(f"The {name} distribution is set by ", options, ", and by nothing else.")
    result = Probability(family, parameters)
    result.call("d", 0)  # checks the parameters
    if len(asked) != 1 and asked.keys() != {"above", "below"}:
        ways = Message.joining(", ", map(Option, ["above", "below", "exactly", "quantile"]))
        raise FarrError("Ask one question, with one of these or with the first two: ", ways, ".")
    if quantile is not None:
        if not 0 < quantile < 1:
            raise FarrError(Option("quantile"), " must lie between 0 and 1. For 95% write 0.95.")
        value = result.call("q", quantile)
        return replace(result, ranges=((-math.inf, value),), quantile=value, asked=float(quantile))
    if exactly is not None:
        if not result.is_count or exactly % 1:
            raise FarrError(
                "Only a whole number of binomial events has a probability of its own. Give ",
                Message.joining(" or ", map(Option, ["above", "below"])),
                ".",
            )
        return replace(result, ranges=((exactly, exactly),))
    return replace(result, ranges=_ranges(asked.get("above"), asked.get("below"), result.is_count))


def _numbers(**given: float | None) -> dict[str, float]:
    for name, value in given.items():
        if value is not None and not (isinstance(value, Real) and abs(value) < 1e308):
            raise FarrError(Option(name), f" must be one finite number, not {value!r:.40}.")
    return {name: float(value) for name, value in given.items() if value is not None}


def _ranges(
    above: float | None, below: float | None, is_count: bool
) -> tuple[tuple[float, float], ...]:
    low = -math.inf if above is None else math.floor(above) + 1 if is_count else above
    high = math.inf if below is None else math.ceil(below) - 1 if is_count else below
    if above is not None and below is not None and below <= above:
        return (-math.inf, high), (low, math.inf)
    if high < low:
        raise FarrError(f"No count is above {above:g} and below {below:g}. Widen the range.")
    return ((low, high),)
