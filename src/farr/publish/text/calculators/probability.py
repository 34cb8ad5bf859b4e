"""A probability or a quantile, in a sentence."""

from farr.data.vocabulary import Labels, Per, Units
from farr.display.numbers import number
from farr.publish.text.explanation import Explanation, explanation_of
from farr.stats.probability import Probability


@explanation_of.register
def _explain_chance(result: Probability, labels: Labels, units: Units, per: Per) -> Explanation:
    chance = f"the probability of {result.event} is {number(result.probability, 4)}"
    if result.quantile is not None:
        chance = f"the {result.asked} quantile is {number(result.quantile, 5)}: {chance}"
    return Explanation.saying([f"In the {result.name}, {chance}."])
