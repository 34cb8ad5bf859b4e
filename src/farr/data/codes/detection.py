"""Numbers such as 999 and -9 that stand for a missing value, told by their distance from the rest.

A number is taken for a code only if it is a customary one and lies far from every other value.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, count, listing
from farr.core.messages import Option, PythonOnly
from farr.data.columns import Array
from farr.display.numbers import label

_LONG_CODES = [
    *(digit * (10**width - 1) // 9 for width in range(2, 10) for digit in (7, 8, 9)),  # 77, 888
    *(10**width - less for width in range(2, 10) for less in (2, 3)),  # 98, 997
    *(99.9, 999.9, 9999.9, 99.99, 999.99, 9999.99),
]
# These count only beside a usual code: -7 alone is more often a day before baseline.
_COMPANIONS = frozenset({7, 8, -2, -3, -4, -5, -6, -7})
CODES = frozenset({*_LONG_CODES, *(-c for c in _LONG_CODES), 9, -1, -8, -9, -9.9, *_COMPANIONS})
_CODE_ARRAY = np.array(sorted(CODES), np.float64)
_SHORT = 2**14
_FIRST_VALUES = 100
_FEW_CODES = 8  # beyond, bisection beats a comparison with each
_LOWEST_KEPT = 10
_MANY_VALUES = 20
WHERE_TO_SET = PythonOnly(
    " Pass the setting to farr.scan with the file, frame or dict of columns, and use its result as "
    "the data."
)


def value_range(values: Array) -> tuple[float, float]:
    """The minimum and maximum, as far as they could be codes. Most columns need no other look."""
    if not len(values):
        return 0, 0
    if len(values) > _SHORT:
        # Read as unsigned integers, the largest is the maximum if no value is negative or NaN.
        # Then no other pass is needed. Otherwise it is the minimum, if the values are floats.
        low = high = values.view(f"u{values.itemsize}").max().view(values.dtype).item()
        if low <= 0:
            low, high = (
                low if values.dtype.kind == "f" else values.min().item(),
                values.max().item(),
            )
        if not math.isnan(high):
            return low, high
    return np.fmin.reduce(values).item(), np.fmax.reduce(values).item()


def codes_among(values: Iterable[float]) -> list[float]:
    return [code for code in map(_as_code, values) if code in CODES]


def could_hold_code(values: Array) -> bool:
    """Whether it ends in a customary code, and its first values leave that in doubt."""
    codes = codes_among(value_range(values))
    return bool(codes) and any(could_be_far(code, values[:_FIRST_VALUES]) for code in codes)


def _as_code(value: float) -> float:
    """Single precision holds 999.9 as 999.90002."""
    return round(value * 100) / 100 if abs(value) < 1e10 else math.inf


def is_among(values: Array, codes: Collection[float] | Array) -> Array:
    """An array of `codes` must be sorted."""
    wanted = codes if isinstance(codes, np.ndarray) else np.array(sorted(codes), np.float64)
    if values.dtype == np.float32:
        wanted = wanted[np.abs(wanted) < 2**24].astype(np.float32)
    if len(wanted) <= _FEW_CODES:
        return np.isin(values, wanted)
    return np.asarray(wanted.take(wanted.searchsorted(values), mode="clip") == values)


def code_counts(values: Array) -> Counter[float]:
    found, times = np.unique(values, return_counts=True)
    return Counter(dict(zip(map(_as_code, found.tolist()), times.tolist(), strict=True)))


class ValueSummary(NamedTuple):
    """A column's customary codes, and a summary of its other finite values."""

    codes: Counter[float]
    n: int
    total: float
    lowest: Array  # a few distinct values, in order
    high: float

    @classmethod
    def of(cls, values: Array) -> "ValueSummary":
        is_code = is_among(values, _CODE_ARRAY)
        others = values[~is_code & np.isfinite(values)].astype(np.float64)
        with np.errstate(all="ignore"):
            total = float(others.sum())
        lowest, high = np.unique(others)[:_LOWEST_KEPT], float(others.max(initial=-np.inf))
        return cls(code_counts(values[is_code]), len(others), total, lowest, high)

    def merge(self, other: "ValueSummary") -> "ValueSummary":
        return ValueSummary(
            self.codes + other.codes,
            self.n + other.n,
            self.total + other.total,
            np.union1d(self.lowest, other.lowest)[:_LOWEST_KEPT],
            max(self.high, other.high),
        )

    def with_ordinary(self, codes: Sequence[float]) -> "ValueSummary":
        """The summary once these codes are counted among the other values."""
        n, total = sum(self.codes[c] for c in codes), sum(c * self.codes[c] for c in codes)
        high = max(codes, default=-np.inf)
        return self.merge(ValueSummary(Counter(), n, total, np.array(codes, np.float64), high))


def could_be_far(code: float, some_values: Array) -> bool:
    """False if a sample of a column already has values too near the code, which saves a pass."""
    others = some_values[~is_among(some_values, _CODE_ARRAY) & np.isfinite(some_values)]
    if not len(others):
        return True
    low, high = float(others.min()), float(others.max())
    if code > 0:
        return high <= 2 if code <= 9 else code - high > (high - low) / 2
    return (low >= 0 and low - code >= 2) or low - code > (high - low) / 2


def far_codes(summary: ValueSummary) -> list[float]:
    """On each side of 0, the largest group of outermost codes that is far from the rest."""
    found: list[float] = []
    low = summary.lowest.min(initial=np.inf)
    inside = [code for code in summary.codes if low < code < summary.high]
    for sign in (-1, 1):
        side = sorted((c for c in summary.codes if sign * c > 0 and c not in inside), key=abs)
        for inner in range(len(side)):
            group, others = side[inner:], summary.with_ordinary([*inside, *side[:inner]])
            if _is_far(group, sum(summary.codes[code] for code in group), others):
                found += group
                break
    return sorted(found)


def _is_far(group: Sequence[float], times: int, others: ValueSummary) -> bool:
    """`group` runs outwards from the code nearest the `others`, and fills `times` rows."""
    if others.n < 3 or _COMPANIONS.issuperset(group):
        return False
    code, low, high = group[0], float(others.lowest[0]), others.high
    spread, is_large = high - low, others.n >= _MANY_VALUES
    if 0 < code <= 9:  # only beside a yes or no
        return is_large and others.lowest.tolist() in ([0, 1], [1, 2])
    if code < 0 <= low and is_large and group[-1] != -high:  # -1 and 1 are a contrast
        # The only negative values of a measurement that stops at 0, however long its upper tail.
        gap, lower_tail = low - code, float(others.lowest[-1]) - low
        if gap >= 2 and gap >= min(spread / 2, lower_tail * (4, 2, 1)[min(times, 3) - 1]):
            return True
    nearest = high if code > 0 else low
    if abs(code) < 10 or nearest / code > 2 / 3:  # 99 is near 95, however narrow the range
        return False
    # One value may be the end of a long tail, as of costs. A tail seldom repeats its last value.
    is_skewed = abs(nearest - others.total / others.n) > spread * 2 / 3
    ranges = 0.5 if times >= 3 else 1 if times == 2 or (is_large and not is_skewed) else 5
    return abs(code - nearest) > ranges * spread


class AmbiguousCodeError(FarrError):
    """A number that may be either a real value or a code for a missing one."""


class FoundCodes(NamedTuple):
    """A column's codes with their counts, and the range of its other values."""

    counts: Mapping[float, int]
    low: float
    high: float


def codes_error(found: Mapping[str, FoundCodes]) -> AmbiguousCodeError:
    """One message for all the columns, with settings that can be copied as they stand."""
    causes = [
        f"The column {name} has "
        + listing(f"{_number(code)} in {count(times, 'row')}" for code, times in counts.items())
        + f", far from its other values ({low:.6g} to {high:.6g})."
        for name, (counts, low, high) in found.items()
    ]
    setting = {name: _one_or_list(list(codes.counts)) for name, codes in found.items()}
    singly = [{name: codes} for name, codes in setting.items()]
    return AmbiguousCodeError(
        f"{' '.join(causes)} Such numbers are often codes for a missing value. If they are, set ",
        Option("na", setting, choices=singly, adds=True),
        ". If they are real, set ",
        Option("real", setting, choices=singly, adds=True),
        ".",
        WHERE_TO_SET,
    )


def _one_or_list(codes: list[float]) -> float | list[float]:
    return codes[0] if len(codes) == 1 else codes


def _number(code: float) -> str:
    return str(int(code)) if float(code).is_integer() else label(code)


def is_ordinary(value: float, low: float, high: float) -> bool:
    """Whether a value lies in the range of a column's other values, or within a tenth of it."""
    margin = (high - low) / 10
    return low - margin <= value <= high + margin and not value < 0 <= low


def ordinary_code_error(
    name: str, code: float, times: int, settings: Sequence[object]
) -> AmbiguousCodeError:
    return AmbiguousCodeError(
        f"{_number(code)} was given as missing for every column, but in {name} it lies among the "
        f"ordinary values, and {count(times, 'row')} would be lost. Name the columns in which it "
        "means missing, as in ",
        Option("na", {"COLUMN": code}, example=True, choices=settings),
        ".",
    )
