"""Numbers as journals print them: as many digits as the interval can support."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from farr.display.numbers import percent

MOST_DECIMALS = 10
MINUS = "\N{MINUS SIGN}"  # unlike a hyphen, it is never left at the end of a line
_SINGULAR = ("year", "month", "week", "day", "hour", "minute", "gram", "pound", "point", "unit")


class Figures(NamedTuple):
    estimate: str
    low: str
    high: str
    decimals: int

    @property
    def span(self) -> str:
        return f"{self.low} to {self.high}"

    @property
    def directed_span(self) -> str:
        """A difference's interval, worded as its estimate is: "2 to 6 lower"."""
        falls, stays_below = self.low.startswith(MINUS), self.high.startswith(MINUS)
        low, high = self.low.removeprefix(MINUS), self.high.removeprefix(MINUS)
        if falls and not stays_below:
            if "infinity" in (low, high) and low != high:
                return f"at most {high} higher" if low == "infinity" else f"at most {low} lower"
            return f"{low} lower to {high} higher"
        near, far, direction = (high, low, "lower") if falls else (low, high, "higher")
        sizes = f"at least {near}" if far == "infinity" else f"{near} to {far}"
        return f"{sizes} {direction}"

    @property
    def has_interval(self) -> bool:
        return "NA" not in (self.low, self.high)

    @property
    def cell(self) -> str:
        """As in a table: 0.88 (0.78 to 0.99)."""
        return self.estimate + (f" ({self.span})" if self.has_interval else "")

    def phrase(self, level: float, unit: str = "", one_sided: bool = False) -> str:
        """As in a sentence: 12 kg (95% CI 10 to 14)."""
        interval = f" ({interval_name(level, one_sided)} {self.span})" if self.has_interval else ""
        return amount(self.estimate, unit) + interval


def fixed(value: float, decimals: int) -> str:
    return _digits(value, decimals).replace("-", MINUS)


def _digits(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    if abs(value) >= 1e9 or (value and decimals > MOST_DECIMALS):
        return f"{value:.2e}"
    rounded = round(value, decimals) + 0.0  # adding zero clears a negative zero
    return f"{rounded:{',' if abs(rounded) >= 1e4 else ''}.{max(decimals, 0)}f}"


def decimals_for(size: float, digits: int = 2) -> int:
    """How many decimals give a number of this size so many significant digits."""
    return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else digits


def rough(value: float, digits: int = 3) -> str:
    """With no trailing zeros, as for a step or a value of a predictor."""
    text = fixed(value, max(0, decimals_for(abs(value), digits)))
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def whole(count: float) -> str:
    return f"{count:,.0f}" if count == round(count) else f"{count:,.1f}"


def _supported_decimals(estimate: float, width: float, is_ratio: bool) -> int:
    if is_ratio:
        spread = max(abs(estimate - 1), width) if math.isfinite(width) else abs(estimate - 1)
        decimals = max(2, decimals_for(spread) - (spread >= 0.05), decimals_for(width, 1))
    else:
        decimals = max(0, decimals_for(width if math.isfinite(width) else abs(estimate)))
        decimals = min(
            decimals,
            max(decimals_for(abs(estimate), 3 + (abs(estimate) >= 100)), decimals_for(width, 1), 0),
        )
    return min(decimals, max(2, decimals_for(abs(estimate), 8)))  # a perfect fit has no width


def figures_of(
    estimate: float, low: float, high: float, is_ratio: bool, decimals: int | None = None
) -> Figures:
    """A bound is never rounded onto the null value, which would hide which side it is on."""
    width, null = high - low, float(is_ratio)
    if decimals is None:
        decimals = _supported_decimals(estimate, width, is_ratio)

    def text(value: float, is_bound: bool = True) -> str:
        places = decimals
        if is_ratio and 0 < value < math.inf:
            places = max(places, decimals_for(value)) if value < 100 or width < 1 else 0
        while is_bound and places < decimals + 3 and value != null and round(value, places) == null:
            places += 1
        return fixed(value, places)

    return Figures(text(estimate, False), text(low), text(high), decimals)


def p_cell(p: float) -> str:
    """Two decimals, or three near and below 0.05, and never rounded across it."""
    if math.isnan(p):
        return ""
    if p < 0.001 or p > 0.99:
        return "<0.001" if p < 0.001 else ">0.99"
    return f"{min(p, 0.049):.3f}" if p < 0.05 else f"{p:.{3 if p < 0.06 else 2}f}"


def p_phrase(p: float, name: str = "p") -> str:
    cell = p_cell(p)
    return cell and (f"{name} {cell[0]} {cell[1:]}" if cell[0] in "<>" else f"{name} = {cell}")


def interval_name(level: float, one_sided: bool = False) -> str:
    return f"{'one-sided ' * one_sided}{percent(round(level, 6))} CI"


def amount(number: str, unit: str) -> str:
    unit = singular(unit) if number == "1" else unit
    return number + (" " if unit and unit[0] not in "%°" else "") + unit


def singular(unit: str) -> str:
    return unit[:-1] if unit.lower().endswith(tuple(word + "s" for word in _SINGULAR)) else unit


def estimate_phrase(
    figures: Sequence[float],
    level: float,
    unit: str = "",
    one_sided: bool = False,
    is_ratio: bool = False,
) -> str:
    """An estimate and its bounds as "12 kg (95% CI 10 to 14)"."""
    if math.isnan(figures[0]):
        return "not estimable"
    text = figures_of(float(figures[0]), float(figures[1]), float(figures[2]), is_ratio)
    return text.phrase(level, unit, one_sided)
