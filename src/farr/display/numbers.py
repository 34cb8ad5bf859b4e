"""Numbers as R and Stata print them."""

import math
import sys
from collections.abc import Iterable, Sequence

SIGNIFICANCE_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def _not_finite(value: float) -> str:
    return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def _shape(value: float, digits: int) -> tuple[int, int]:
    """The power of ten of `value`, and how many of `digits` significant digits it needs."""
    mantissa, power = f"{abs(value):.{digits - 1}e}".split("e")
    return int(power), max(1, len(mantissa.replace(".", "").rstrip("0")))


def aligned(values: Iterable[float], digits: int) -> list[str]:
    """One format for all values, giving each at least `digits` significant digits.

    Like R's `format`, it turns to scientific notation when that is shorter.
    """
    numbers = [float(value) + 0.0 for value in values]  # adding zero clears a negative zero
    finite = [value for value in numbers if math.isfinite(value)] or [0.0]
    powers, needed = zip(*(_shape(value, digits) for value in finite), strict=True)
    decimals = max(0, *(n - power - 1 for power, n in zip(powers, needed, strict=True)))
    whole = max(max(1, power + 1) + (v < 0) for power, v in zip(powers, finite, strict=True))
    fixed_width = whole + decimals + bool(decimals)
    significant = max(needed)
    scientific_width = (min(finite) < 0) + significant + (significant > 1) + 4
    style = f".{decimals}f" if fixed_width <= scientific_width else f".{significant - 1}e"
    return [format(v, style) if math.isfinite(v) else _not_finite(v) for v in numbers]


def number(value: float, digits: int = 15) -> str:
    return aligned([value], digits)[0]


def significant(value: float, digits: int) -> str:
    """With trailing zeros, so that 1.000 is seen to be as precise as 1.023."""
    if not math.isfinite(value) or not value:
        return number(value)
    return f"{value:#.{digits}g}".removesuffix(".")


def label(value: float) -> str:
    """A number as a level's name or in a sentence: whole numbers are always written out."""
    whole = abs(value) < 1e15 and value == int(value)
    return str(int(value)) if whole else number(value)


def estimates(values: Sequence[float], digits: int = 4) -> list[str]:
    """Estimates and their standard errors, rounded where the smallest has `digits` digits."""
    smallest = min((abs(v) for v in values if v and math.isfinite(v)), default=1.0)
    decimals = max(1, digits - 1 - math.floor(math.log10(smallest)))
    return aligned((round(float(value), decimals) for value in values), digits)


def statistics(values: Iterable[float], digits: int = 4) -> list[str]:
    return aligned((round(float(value), digits - 1) for value in values), digits)


def without_noise(values: Sequence[float], digits: int = 4) -> list[str]:
    """Values of one kind, where what is tiny beside the largest prints as zero."""
    largest = max((abs(v) for v in values if math.isfinite(v)), default=0.0) or 1.0
    decimals = max(0, math.floor(digits + 1.5 - math.log10(largest)))
    return aligned((round(float(value), decimals) for value in values), digits)


def p_values(values: Sequence[float], digits: int = 3) -> list[str]:
    """P-values as in R's tables: moderate and tiny ones each share a format."""
    floor = sys.float_info.epsilon
    texts = ["NA"] * len(values)
    for low, high in ((floor, 1e-4), (1e-4, math.inf)):
        places = [i for i, p in enumerate(values) if low <= p < high]
        for i, text in zip(places, aligned((values[i] for i in places), digits), strict=True):
            texts[i] = text
    gap = " " if max(map(len, texts), default=0) > 6 or digits > 3 else ""
    below = f"<{gap}{number(floor, max(1, digits - 2))}"
    return [below if p < floor else text for p, text in zip(values, texts, strict=True)]


def p_equals(p: float, digits: int = 3) -> str:
    """What follows "p" in a line of text: "= 0.031", or "< 2e-16"."""
    floor = sys.float_info.epsilon
    return (
        f"< {number(floor, max(1, digits - 2))}" if p < floor else f"= {p_values([p], digits)[0]}"
    )


def stars(p: float) -> str:
    marks = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
    return next((mark for limit, mark in marks if p <= limit), "")


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def bound_headings(level: float) -> tuple[str, str]:
    """Of a confidence interval's columns, as in R: 2.5% and 97.5%."""
    tail = (1 - level) / 2
    return percent(tail), percent(1 - tail)


def stata_general(value: float, digits: int = 7) -> str:
    """Stata's general format: as many decimals as fit in `digits` digits, and no leading zero."""
    if math.isnan(value):
        return "."
    if value == 0 or math.isinf(value):
        return label(value)
    if not 10.0 ** (2 - digits) <= abs(value) < 10.0**digits:
        return f"{value:.{max(1, digits - 5)}e}"
    whole_digits = max(0, math.floor(math.log10(abs(value))) + 1)
    text = f"{abs(value):#.{digits - whole_digits}f}".rstrip("0").rstrip(".").lstrip("0")
    return "-" + text if value < 0 else text


def stata_fixed(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return "."
    return f"{value:.{decimals}f}" if abs(value) < 1e7 else f"{value:.1e}"
