"""The sentences for one predictor's association."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

from farr.core.errors import listing
from farr.effects.associations import Comparison, Effect, Scale
from farr.inference.measures import (
    DIFFERENCE,
    GEOMETRIC_MEAN_RATIO,
    HAZARD_RATIO,
    MEAN_DIFFERENCE,
    ODDS_RATIO,
    RATE_RATIO,
    RISK_DIFFERENCE,
    SUBDISTRIBUTION_HAZARD_RATIO,
)
from farr.publish.text.rounding import (
    MINUS,
    amount,
    figures_of,
    fixed,
    interval_name,
    p_phrase,
)
from farr.publish.text.wording import Wording, capital, interval_in_words, one_against_another

MOST_COMPARISONS = 12
READINGS = {
    ODDS_RATIO: "An odds ratio compares odds, not probabilities; with a common outcome it is "
    "further from 1 than their ratio is.",
    HAZARD_RATIO: "A hazard ratio compares how fast the event occurs among those who can "
    "still have it, and is taken to be the same throughout follow-up.",
    SUBDISTRIBUTION_HAZARD_RATIO: "A subdistribution hazard ratio says which way the cumulative "
    "incidence differs, allowing for competing causes. It is neither a ratio of risks, nor one of "
    "rates among those who can still have the event.",
    RATE_RATIO: "A rate ratio compares expected counts over the same time or exposure.",
    GEOMETRIC_MEAN_RATIO: "The outcome was logged, so percentages compare geometric means.",
}


class Sized:
    """An estimate with its interval, in words: "12% lower odds of ...", and the figures."""

    is_one_sided = False
    is_causal = False  # for a randomised exposure

    def __init__(
        self, scale: Scale, level: float, figures: Sequence[float], quantity: str, unit: str = ""
    ) -> None:
        self.scale, self.level, self.quantity = scale, level, quantity
        self.estimate, self.low, self.high, self.p_value = figures
        of_means = scale.measure in (DIFFERENCE, MEAN_DIFFERENCE)
        self.name = "difference in means" if of_means else scale.measure.name
        in_points = scale.measure is RISK_DIFFERENCE
        self.unit = "percentage points" if in_points else unit if of_means else ""
        estimate, low, high = (value * (100 if in_points else 1) for value in figures[:3])
        self.text = figures_of(estimate, low, high, scale.is_ratio)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.estimate) and not (self.scale.is_ratio and self.estimate == 0)

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out the null value."""
        return self.low > self.scale.null or self.high < self.scale.null

    @property
    def comparative(self) -> str | None:
        """Such as "12% higher". None if the difference rounds to nothing."""
        direction = "higher" if self.estimate > self.scale.null else "lower"
        if not self.scale.is_ratio:
            size = self.text.estimate.removeprefix(MINUS)
            if not size.strip("0."):
                return None
            return f"{amount(size, self.unit or 'units')} {direction}"
        if round(self.estimate, self.text.decimals) >= 2:
            return "higher"  # the ratio itself says how much
        share = fixed(100 * abs(self.estimate - 1), self.text.decimals - 2)
        if not share.strip("0."):
            return None
        return f"{'over 99' if self.estimate < 0.01 else share}% {direction}"

    @property
    def change(self) -> str:
        return f"{self.comparative or 'almost the same'} {self.quantity}"

    @property
    def evidence(self) -> str:
        """What stands in brackets: the measure, its interval and the p-value."""
        return self._brackets(
            f"{self.name} {amount(self.text.estimate, self.unit)}, ", self.text.span
        )

    @property
    def statement(self) -> str:
        size = amount(self.text.estimate, self.unit)
        return f"the {self.name} was {size} ({self._brackets('', self.text.span)})"

    @property
    def support(self) -> str:
        """The evidence that follows `change`, which has already given the size of a difference."""
        if self.scale.is_ratio or not self.comparative:
            return self.evidence
        return self._brackets("", self.text.directed_span)

    def _brackets(self, estimate: str, span: str) -> str:
        interval = "no confidence interval could be calculated"
        if self.text.has_interval:
            interval = f"{interval_name(self.level, self.is_one_sided)} {span}"
        return "; ".join(filter(None, [estimate + interval, p_phrase(self.p_value)]))

    def sentence(self, cause: str, ending: str = "", opening: str = "") -> str:
        """`cause` is what differs between those compared, such as "each additional year of age"."""
        if math.isnan(self.estimate):
            text = f"the association of {cause} with the {self.quantity} could not be estimated"
        elif not self.is_finite:
            direction = "higher" if self.estimate > self.scale.null else "lower"
            text = (
                f"{cause} went with {direction} {self.quantity}, but there is no finite estimate "
                "of how much, because some outcomes were predicted perfectly (separation)"
            )
        elif self.low == self.high == self.scale.null:
            text = f"the model's form leaves the {self.quantity} the same for {cause}"
        elif self.is_clear:
            verb = "led to" if self.is_causal else "was associated with"
            text = f"{cause} {verb} {self.change} ({self.support}){ending}"
        elif not self.text.has_interval:
            text = f"in this sample, {cause} went with {self.change} ({self.support}){ending}"
        else:
            verb = "affected" if self.is_causal else "was associated with"
            text = (
                f"there was no clear evidence that {cause} {verb} the {self.quantity}"
                f"{ending}: the estimate was {self.change.removesuffix(' ' + self.quantity)} "
                f"({self.support})"
            )
        return capital(f"{opening}{text}.")


def at_most(sentences: Iterable[str], limit: int = MOST_COMPARISONS) -> list[str]:
    everything = list(sentences)
    rest = f"The other {len(everything) - limit:,} results are not described here."
    return everything if len(everything) <= limit + 1 else [*everything[:limit], rest]


def sized(wording: Wording, effect: Effect, comparison: Comparison) -> Sized:
    quantity = wording.quantity(comparison.outcome)
    size = Sized(effect.scale, effect.level, comparison[-4:], quantity, wording.outcome_unit)
    size.is_causal = wording.words.randomised
    return size


def difference_in(wording: Wording, effect: Effect, comparison: Comparison) -> str:
    """What differs between the people who are compared."""
    predictor, name = effect.predictor, wording.name(effect.predictor)
    if comparison.value is None or effect.reference is None:
        each = "each additional" if predictor.shape == "slope" else "each"
        return f"{each} {wording.step(effect)} of {name}"
    value, reference = (
        interval_in_words(wording.value(predictor, v)) for v in (comparison.value, effect.reference)
    )
    return one_against_another(name, value, reference)


def effect_sentences(wording: Wording, effect: Effect, ending: str = "") -> list[str]:
    """`ending` says what was adjusted for, and goes into the first sentence."""
    name, many = wording.name(effect.predictor), len(effect.comparisons) > MOST_COMPARISONS
    sentences = []
    if effect.predictor.shape in ("curve", "basis") or many or not effect.comparisons:
        sentences.append(_overall(wording, effect, ending))
        ending = ""
    if many:
        sentences += _ranges(wording, effect)
    for comparison in effect.comparisons if not many else []:
        opening = (
            f"where {listing(wording.where(effect, comparison.where))}, "
            if comparison.where
            else ""
        )
        cause = difference_in(wording, effect, comparison)
        sentences.append(sized(wording, effect, comparison).sentence(cause, ending, opening))
        ending = ""
    if effect.predictor.shape == "groups" and len(effect.predictor.groups) > 2 and not many:
        sentences += [_overall(wording, effect, "")] if not math.isnan(effect.p_overall) else []
    if effect.modifiers and not math.isnan(p_value := effect.p_interaction):
        others = listing(map(wording.name, effect.modifiers), last="or")
        sentences.append(
            f"There was {evidence(p_value, effect.level)} that the "
            f"{wording.relation(name, wording.net_outcome)} differed by {others} "
            f"({p_phrase(p_value, 'p for interaction')})."
        )
    return sentences


def evidence(p_value: float, level: float = 0.95) -> str:
    return "evidence" if p_value < 1 - level else "no clear evidence"


def _overall(wording: Wording, effect: Effect, ending: str) -> str:
    predictor, p_value = effect.predictor, effect.p_overall
    how = f"across its {len(predictor.groups)} groups" if predictor.groups else "fitted as a curve"
    how = how if predictor.shape in ("groups", "curve", "basis") else "over all its terms"
    what = f"{wording.name(predictor)}, {how},"
    if math.isnan(p_value):
        fit = predictor.fit
        places = fit.coef_index.of_terms(predictor.terms)
        is_finite = (fit.coefficients.finite == fit.coefficients.kept)[places].all()
        reason = "have a standard error" if is_finite else "are finite"
        return f"There is no overall test of {what} as not all its estimates {reason}."
    tests = filter(None, [p_phrase(p_value), p_phrase(effect.p_nonlinear, "p for non-linearity")])
    verb = "affected" if wording.words.randomised else "was associated with"
    return (
        f"There was {evidence(p_value, effect.level)} that {what} {verb} "
        f"{wording.net_outcome} ({'; '.join(tests)}){ending}."
    )


def _ranges(wording: Wording, effect: Effect) -> list[str]:
    """Too many comparisons to read out are given by their extremes."""
    sentences = []
    for outcome, comparisons in groupby(effect.comparisons, lambda comparison: comparison.outcome):
        known = [c for c in comparisons if sized(wording, effect, c).is_finite]
        ends = [pick(known, key=lambda c: c.estimate) for pick in (min, max)] if known else []
        for word, end in zip(("lowest", "highest"), ends, strict=False):
            where = f" where {listing(wording.where(effect, end.where))}" if end.where else ""
            what = f"{difference_in(wording, effect, end)}{where}"
            sentences.append(
                f"Of {len(known)} comparisons of the {wording.quantity(outcome)}, the {word} was "
                f"for {what} ({sized(wording, effect, end).evidence})."
            )
    return sentences
