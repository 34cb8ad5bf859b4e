"""The power of each test, and the half-width of each interval, for a given effective size."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from scipy.optimize import brentq
from scipy.special import expit, logit, nctdtr, ndtr, ndtri, stdtrit

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Option
from farr.planning.inputs import between, share
from farr.planning.recruitment import Effective


def _upper_quantile(tail: float, df: float) -> float:
    """The value of t, or of z if `df` is infinite, that has this tail above it."""
    return -float(ndtri(tail) if df == math.inf else stdtrit(df, tail))


@dataclass(frozen=True)
class Hypothesis:
    """With a `margin`, the test is of non-inferiority, and is one-sided."""

    alpha: float
    sides: int
    direction: int = 1  # of the alternative: 1 if it is above the null value, or else -1
    margin: float | None = None

    @classmethod
    def checked(
        cls,
        alpha: float | None,
        sides: int | None,
        margin: float | None = None,
        better: str | None = None,
        change: float = 0,
    ) -> Self:
        """`change` has the sign of the expected effect, which serves if `better` is not given."""
        check_choice("sides", sides, (None, 1, 2))
        check_choice("better", better, (None, "higher", "lower"))
        if alpha is not None and (alpha := share("alpha", alpha)) >= 0.5:
            raise FarrError(
                Option("alpha"),
                " is the chance of a false positive, not a confidence level.",
                " For 95% confidence, write ",
                Option("alpha", 0.05),
                ".",
            )
        alpha = alpha and between("alpha", alpha, 1e-30, 0.5)
        direction = -1 if better == "lower" or (better is None and change < 0) else 1
        if margin is None:
            return cls(alpha or 0.05, sides or 2, direction)
        if better is None:
            raise FarrError(
                "A margin needs to know which way is worse. Give ",
                Option("better", "higher"),
                ", as for a cure, or ",
                Option("better", "lower"),
                ", as for pain or death.",
            )
        if alpha is None:
            return cls(0.025, 1, direction, margin)
        if sides is None and alpha > 0.025:
            raise FarrError(
                f"Non-inferiority is tested on one side, so an alpha of {alpha:g} could mean two "
                f"things. For a one-sided {alpha / 2:g}, which is the two-sided "
                f"{100 * (1 - alpha):g}% confidence interval, add ",
                Option("sides", 2),
                f". For a one-sided {alpha:g}, add ",
                Option("sides", 1),
                ".",
            )
        return cls(alpha / (sides or 1), 1, direction, margin)

    @property
    def shift(self) -> float:
        """The difference under the null hypothesis: 0, or worse by the margin."""
        return -self.direction * (self.margin or 0.0)

    def power(self, z: float, df: float, null_scale: float = 1) -> float:
        """Of a statistic that is `z` standard errors from its null value. The far tail is omitted.

        `null_scale` is the standard error that the test uses, over the true one.
        """
        critical, z = _upper_quantile(self.alpha / self.sides, df) * null_scale, self.direction * z
        if df == math.inf:
            return float(ndtr(z - critical))
        power = float(nctdtr(df, -z, -critical))
        return float(z > critical) if math.isnan(power) else power  # nan is far out in a tail


class PlannedAnalysis:
    """What a study is to show. `achieved` is its power, or its interval's half-width."""

    title: ClassVar[str]
    effect_name: ClassVar[str]  # as the public function has it
    target_name: ClassVar[str]
    fewest: ClassVar[int] = 2  # people in a group

    def achieved(self, effect: float, size: Effective) -> float:
        raise NotImplementedError

    def method(self, groups: int) -> str:
        raise NotImplementedError

    @property
    def assumed(self) -> dict[str, float]:
        """The other numbers that the answer rests on."""
        return {}

    def rarest_share(self, effect: float, size: Effective) -> float | None:
        """For a normal approximation to counts: the least expected count per person in group 1."""
        return None


@dataclass(frozen=True)
class PlannedTest(PlannedAnalysis):
    hypothesis: Hypothesis
    target_name = "power"
    farthest: ClassVar[float] = 16  # the largest distance that is searched

    def effect_at(self, distance: float) -> float:
        """The effect that lies this far from the null value, on a scale that has no bounds."""
        raise NotImplementedError

    @property
    def null(self) -> float:
        return self.effect_at(0)


@dataclass(frozen=True)
class MeansTest(PlannedTest):
    """The noncentral t distribution, as in R's power.t.test."""

    sd: float
    is_paired: bool
    unit: str
    title, effect_name, farthest = "a difference in means", "difference", 4096

    def method(self, groups: int) -> str:
        kind = "two-sample" if groups == 2 else "paired" if self.is_paired else "one-sample"
        return f"{kind} t test"

    @property
    def assumed(self) -> dict[str, float]:
        return {"sd": self.sd}

    def effect_at(self, distance: float) -> float:
        return self.hypothesis.shift + distance * self.sd

    def achieved(self, effect: float, size: Effective) -> float:
        z = (effect - self.hypothesis.shift) / (self.sd * math.sqrt(size.variance))
        return self.hypothesis.power(z, size.df)


@dataclass(frozen=True)
class ProportionsTest(PlannedTest):
    """The score test: R's power.prop.test and, with a margin, Farrington and Manning's (1990)."""

    p1: float
    title, effect_name = "a difference in proportions", "p2"

    def method(self, groups: int) -> str:
        if self.hypothesis.margin:
            return "Farrington-Manning score test"
        return "chi-square test without continuity correction"

    @property
    def assumed(self) -> dict[str, float]:
        return {"p1": self.p1}

    @property
    def null(self) -> float:
        return self.p1 + self.hypothesis.shift

    def effect_at(self, distance: float) -> float:
        return float(expit(logit(self.null) + distance))

    def _under_null(self, p2: float, ratio: float) -> float:
        """The first group's most likely proportion, if the second's differs by the margin."""
        if not (shift := self.hypothesis.shift):
            return (self.p1 + ratio * p2) / (1 + ratio)

        def score(p: float) -> float:
            q = p + shift
            return (self.p1 - p) * q * (1 - q) + ratio * (p2 - q) * p * (1 - p)

        return float(brentq(score, max(0, -shift), min(1, 1 - shift), xtol=1e-15))

    def achieved(self, effect: float, size: Effective) -> float:
        ratio = size.ratio or 1

        def error(p1: float, p2: float) -> float:
            return math.sqrt((p1 * (1 - p1) + p2 * (1 - p2) / ratio) / size.n)

        true, first = error(self.p1, effect), self._under_null(effect, ratio)
        scale = error(first, first + self.hypothesis.shift) / true
        return self.hypothesis.power((effect - self.null) / true, size.cluster_df, scale)

    def rarest_share(self, effect: float, size: Effective) -> float:
        ratio = size.ratio or 1
        pooled = (self.p1 + ratio * effect) / (1 + ratio)
        return min(pooled, 1 - pooled) * min(1, ratio)


@dataclass(frozen=True)
class OneProportionTest(ProportionsTest):
    """Cohen's arcsine method, with both tails, as in R's pwr.p.test."""

    title = "one proportion"

    def method(self, groups: int) -> str:
        return "test of one proportion (arcsine approximation)"

    def achieved(self, effect: float, size: Effective) -> float:
        z = 2 * (math.asin(effect**0.5) - math.asin(self.p1**0.5)) * math.sqrt(size.n)
        tails = (z, -z)[: self.hypothesis.sides]
        return sum(self.hypothesis.power(each, size.cluster_df) for each in tails)

    def rarest_share(self, effect: float, size: Effective) -> float:
        return min(self.p1, 1 - self.p1)


@dataclass(frozen=True)
class CorrelationTest(PlannedTest):
    """Fisher's z with its bias, against the t test's critical correlation (Cohen, 1988)."""

    title, effect_name, fewest = "a correlation", "r", 4

    def method(self, groups: int) -> str:
        return "test of Pearson's correlation"

    def effect_at(self, distance: float) -> float:
        return math.tanh(distance)

    def achieved(self, effect: float, size: Effective) -> float:
        n, r, sides = size.n, abs(effect), self.hypothesis.sides
        t = _upper_quantile(self.hypothesis.alpha / sides, n - 2)
        z, critical = math.atanh(r) + r / (2 * (n - 1)), math.asinh(t / math.sqrt(n - 2))
        return sum(float(ndtr((each - critical) * math.sqrt(n - 3))) for each in (z, -z)[:sides])


@dataclass(frozen=True)
class SurvivalTest(PlannedTest):
    """Schoenfeld's (1983) formula. With no `event_probability`, each person is an event."""

    event_probability: float | None
    title, effect_name = "a hazard ratio", "hazard_ratio"

    def method(self, groups: int) -> str:
        return "log-rank test (Schoenfeld's formula)"

    @property
    def assumed(self) -> dict[str, float]:
        return {"event_probability": self.event_probability} if self.event_probability else {}

    def effect_at(self, distance: float) -> float:
        return (self.hypothesis.margin or 1) * math.exp(distance)

    def achieved(self, effect: float, size: Effective) -> float:
        error = math.sqrt(size.variance / (self.event_probability or 1))
        return self.hypothesis.power(math.log(effect / self.null) / error, size.cluster_df)

    def rarest_share(self, effect: float, size: Effective) -> float:
        return (self.event_probability or 1) * min(1, size.ratio or 1)


@dataclass(frozen=True)
class PlannedInterval(PlannedAnalysis):
    level: float
    target_name = "half_width"


@dataclass(frozen=True)
class MeanInterval(PlannedInterval):
    unit: str
    title, effect_name = "a mean", "sd"

    def method(self, groups: int) -> str:
        return "t-based confidence interval"

    def achieved(self, effect: float, size: Effective) -> float:
        return _upper_quantile((1 - self.level) / 2, size.df) * effect / math.sqrt(size.n)


@dataclass(frozen=True)
class ProportionInterval(PlannedInterval):
    is_wald: bool
    measure: Literal["proportion", "sensitivity", "specificity"]
    prevalence: float | None
    title, effect_name = "a proportion", "p"

    def method(self, groups: int) -> str:
        return f"{'Wald' if self.is_wald else 'Wilson'} confidence interval"

    @property
    def assumed(self) -> dict[str, float]:
        return {"prevalence": self.prevalence} if self.prevalence else {}

    @property
    def denominator(self) -> float:
        """The share of people who count: those with the disease, or those without it."""
        if self.prevalence is None:
            return 1
        return self.prevalence if self.measure == "sensitivity" else 1 - self.prevalence

    def achieved(self, effect: float, size: Effective) -> float:
        n, z = size.n * self.denominator, _upper_quantile((1 - self.level) / 2, size.cluster_df)
        added = 0 if self.is_wald else z * z
        return z * math.sqrt(n * effect * (1 - effect) + added / 4) / (n + added)

    def rarest_share(self, effect: float, size: Effective) -> float | None:
        return min(effect, 1 - effect) * self.denominator if self.is_wald else None
