"""E-values (VanderWeele and Ding, 2017): how strong an unmeasured confounder would have to be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
import polars as pl

from farr.core.errors import FarrError, check_choice, check_level, listing
from farr.core.messages import Function, Option
from farr.designs.propensity import TreatmentDesign
from farr.display.frames import frame_table
from farr.display.page import Lines, Page, Printable
from farr.effects.estimates import Estimates
from farr.formula.design import INTERCEPT
from farr.inference.measures import HAZARD_RATIO, ODDS_RATIO, RISK_RATIO, Measure
from farr.models.fit import Fit

MEASURES = {"risk": RISK_RATIO, "odds": ODDS_RATIO, "hazard": HAZARD_RATIO}


@dataclass(frozen=True, repr=False)
class EValue(Printable):
    ratio: float
    interval: tuple[float, float] | None
    measure: Measure
    rare: bool
    term: str | None = None

    def as_risk_ratio(self, ratio: float) -> float:
        """VanderWeele's (2020) approximations, for an outcome that is not rare."""
        if self.rare or self.measure.is_collapsible:
            return ratio
        if self.measure == ODDS_RATIO:
            return math.sqrt(ratio)
        return math.expm1(-math.log(2) * ratio**0.5) / math.expm1(-math.log(2) / ratio**0.5)

    def _of(self, ratio: float) -> float:
        risk_ratio = max(self.as_risk_ratio(ratio), 1 / self.as_risk_ratio(ratio))
        return risk_ratio + math.sqrt(risk_ratio * (risk_ratio - 1))

    @property
    def estimate(self) -> float:
        """The E-value of the ratio."""
        return self._of(self.ratio)

    @property
    def _nearest_limit(self) -> float | None:
        return None if self.interval is None else min(max(1.0, self.interval[0]), self.interval[1])

    @property
    def limit(self) -> float | None:
        """The E-value of the confidence limit nearer to 1, which is 1 if the interval holds 1."""
        return None if self._nearest_limit is None else self._of(self._nearest_limit)

    @property
    def assumptions(self) -> list[str]:
        if self.measure.is_collapsible:
            return []
        if self.rare:
            return [f"The {self.measure} was taken as a risk ratio, as the outcome is rare."]
        return [
            f"The {self.measure} was converted to an approximate risk ratio, as for an outcome "
            "that more than 15% have. For a rarer one, this understates the E-value."
        ]

    def tidy(self) -> pl.DataFrame:
        """ratio, risk_ratio and e_value, for the estimate and its interval's value nearest 1."""
        ratios = {"estimate": self.ratio, "confidence limit": self._nearest_limit}
        rows = [(of, r, self.as_risk_ratio(r), self._of(r)) for of, r in ratios.items() if r]
        return pl.DataFrame(rows, ["term", "ratio", "risk_ratio", "e_value"], orient="row")

    def summary(self) -> Page:
        title = f"E-value for the {self.measure}" + (f" of {self.term}" if self.term else "")
        lines = ["The confidence interval includes 1."] if self.limit == 1 else []
        return Page.of([frame_table(self.tidy(), title), Lines([*lines, *self.assumptions])])


def e_value(
    ratio: float | Fit | Estimates,
    term: str | None = None,
    *,
    interval: Sequence[float] | None = None,
    measure: Literal["risk", "odds", "hazard"] | None = None,
    rare: bool = False,
    level: float = 0.95,
) -> EValue:
    """How strong an unmeasured confounder would have to be to explain a ratio away.

    Give a number, with its `interval` and its `measure` if it is no risk ratio; or a fit and one
    `term`; or a ratio from `marginal` or `contrast`. Odds and hazard ratios are converted to risk
    ratios, unless the outcome is `rare` (under 15%).

    >>> found = farr.e_value(3.9, interval=(1.8, 8.7))
    >>> round(found.estimate, 2), round(found.limit, 2)
    (7.26, 3.0)

    :section: Check a model
    :title: E-value
    :purpose: The confounding that would explain a ratio away.
    :command: farr e-value 3.9 --interval 1.8,8.7
    :param ratio: A risk, odds or hazard ratio.
    :param term: What the ratio compares.
    :param interval: The ratio's two confidence limits.
    :param measure: What the ratio is of; risk unless given.
    :param rare: Under 15% have the outcome, so odds or hazards are like risks.
    :without: plot
    """
    check_choice("rare", rare, (True, False))
    check_choice("measure", measure, (None, *MEASURES))
    check_level(level)
    kind = MEASURES[measure or "risk"]
    if isinstance(ratio, Fit | Estimates):
        if interval is not None or measure:
            raise FarrError("A result has its own interval and measure. Leave those out.")
        kind = ratio.info.measure if isinstance(ratio, Fit) else ratio.effect_measure
        if not kind.is_ratio:
            raise FarrError(
                f"An E-value is for a ratio of risks, odds or hazards, not for this {kind}. For a "
                "binary outcome, ask for one with ",
                Function("glm"),
                ".",
            )
        term, ratio, *interval = _of_result(ratio, term, level)
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 0 < ratio < math.inf:
        raise FarrError(f"An E-value needs a finite ratio above 0, or a fit; not {ratio!r:.40}.")
    if interval is None:
        return EValue(float(ratio), None, kind, rare, term)
    ends = np.ravel(interval)
    if ends.dtype.kind not in "fiu" or len(ends) != 2 or not 0 <= ends[0] <= ratio <= ends[1]:
        raise FarrError(
            Option("interval"), f" is two limits, below and above {ratio:g}; not {interval!r:.40}."
        )
    return EValue(float(ratio), (float(ends[0]), float(ends[1])), kind, rare, term)


def _of_result(
    result: Fit | Estimates, term: str | None, level: float
) -> tuple[str | None, float, float, float]:
    """The ratio's name, estimate and limits. A fit's default is its treatment or only term."""
    if isinstance(result, Estimates):
        if result.is_log:
            return term, result.ratio, *result.ratio_conf_int
        return term, result.estimate, *result.conf_int
    design, names = result.design, list(result.coef_index.names)
    by_term = {t.name: [design.names[c] for c in t.columns] for t in design.terms if t.variables}
    if term is None and isinstance(study := result.study_design, TreatmentDesign):
        treatment = study.fit.recipe.outcomes[0].columns
        term = next((n for n, v in design.variables.items() if v.columns == treatment), None)
    ratios = [name for columns in by_term.values() for name in columns if name in names]
    ratios = ratios or [name for name in names if not name.endswith(INTERCEPT)]
    if not ratios:
        raise FarrError("This model has no ratio. Add the exposure to its formula.")
    chosen = ratios if term is None else [term] if term in ratios else by_term.get(term, [])
    if len(chosen) != 1 or chosen[0] not in names:
        raise FarrError(
            "Name one coefficient with ",
            Option("term", choices=ratios),
            f": {listing(ratios, last='or')}.",
        )
    own = next((t for t in design.terms if chosen[0] in by_term.get(t.name, ())), None)
    others = (t for t in design.terms if own and t is not own)
    if own and any(not set(own.variables).isdisjoint(t.variables) for t in others):
        raise FarrError(
            f"{own.name} is in an interaction, so it has no one ratio. Give the result of ",
            Function("marginal"),
            " or ",
            Function("contrast"),
            ".",
        )
    table = result.tidy(level, exponentiate=True).select("estimate", "conf_low", "conf_high")
    estimate, low, high = table.row(names.index(chosen[0]))
    return chosen[0], estimate, low, high
