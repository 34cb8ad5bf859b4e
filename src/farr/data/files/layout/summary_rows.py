"""Rows of means, totals and the like at the foot of a table, recognised by their values.

Each of the last rows is compared with the statistics of the rows above it. Agreement can be a
coincidence, above all among small whole numbers, so it is weighed by a rough probability that an
ordinary row would agree as closely.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np
import polars as pl

from farr.data.columns import Array
from farr.data.files.amounts import UNIT
from farr.data.files.cells import Conventions
from farr.data.files.layout import margins
from farr.data.files.layout.margins import Line

MAX_ROWS = 12  # in a block of summaries
MAX_COLUMNS = 40  # that are compared
_FEWEST_ABOVE = 3
_SAMPLE = 2000
# Small enough that an ordinary table is very rarely refused, though 120 comparisons are made.
_SIGNIFICANT = 2e-5
# Factors of the probability: for a label; for a gap or blank line; and for a number or row that is
# no known statistic.
_LABELLED, _SET_APART, _UNEXPLAINED = 2e-4, 0.01, 100.0
_KINDS = 10  # of statistic, any of which might agree
_MEAN, _MEDIAN, _SD, _MIN, _MAX, _COUNT, _SUM, _POPULATION_SD, _VARIANCE, _SE = range(_KINDS)
_DECIMAL_PLACES = (
    pl.first().str.len_bytes() - pl.first().str.find(".", literal=True) - 1
).fill_null(0)


class Numbers(NamedTuple):
    """Rows by columns, with NaN where a cell is no number."""

    values: Array
    steps: Array  # the last place shown: 0.01 for 54.20

    @classmethod
    def of(cls, columns: Sequence[pl.Series], decimal: str | None) -> "Numbers":
        text = pl.concat(columns)
        values = text.cast(pl.Float64, strict=False)
        if decimal == "," or values.count() < text.count():
            text = text.str.replace_all(rf"{UNIT}|[\s']", "")
            thousands = r"[.](\d{3})\b" if decimal == "," else r",(\d{3})\b"
            text = text.str.replace_all(thousands, "${1}").str.replace(",", ".", literal=True)
            values = text.cast(pl.Float64, strict=False)
        places = text.to_frame().select(_DECIMAL_PLACES).to_series()
        parsed, steps = (
            array.reshape(len(columns), -1).T
            for array in (values.to_numpy(), 0.1 ** places.to_numpy())
        )
        is_number = np.abs(parsed) < 1e100
        return cls(np.where(is_number, parsed, np.nan), np.where(is_number, steps, np.nan))


def numeric_places(lines: Sequence[Line]) -> list[int]:
    """The columns worth comparing, which are those that start or end with a digit in some row."""
    columns = enumerate(margins.columns_of(lines)[: 10 * MAX_COLUMNS])
    return [i for i, cells in columns if any(map(_has_outer_digit, set(cells)))][:MAX_COLUMNS]


def _has_outer_digit(cell: str) -> bool:
    return cell[:1].isdigit() or cell.rstrip("%")[-1:].isdigit()


class Preceding(NamedTuple):
    """By column, the rows of a streamed file that come before its last stretch."""

    n: Array
    total: Array
    squares: Array  # about `centre`, which keeps the variance accurate
    centre: Array
    low: Array
    high: Array
    sample: Array  # every `step`th row, for the median
    step: int


def count_summaries(
    numbers: Numbers,
    lines: Sequence[Line],
    places: Sequence[int],
    conventions: Conventions,
    stretches: Sequence[Callable[[], bytes]] = (),
) -> int:
    """How many of the last rows summarise the others. `lines` are some rows, ending with the last.

    `numbers` are the fields at `places`. If `stretches` of the file precede them, they serve as a
    sample, and those stretches are read again only if one of the last rows is unusual.
    """
    count = _count_matching(numbers, lines, is_sample=bool(stretches))
    if stretches and (count or _ends_unusually(numbers, lines)):
        with suppress(pl.exceptions.PolarsError):  # a malformed stretch reports its fault itself
            preceding = _read_preceding(stretches, numbers, places, conventions)
            return max(count, _count_matching(numbers, lines, preceding=preceding))
    return count


def _ends_unusually(numbers: Numbers, lines: Sequence[Line]) -> bool:
    """Whether one of the last rows is set apart, has more decimals than the rows above, leaves
    their range, or is at an end of it in every column."""
    size = min(MAX_ROWS, len(lines) // 2)
    if len(numbers.values) < _SAMPLE or any(margins.set_apart(lines[-size:], lines[:-size])):
        return True
    above, last = numbers.values[:-size], numbers.values[-size:]
    low, high = np.fmin.reduce(above), np.fmax.reduce(above)
    is_finer = numbers.steps[-size:] < 0.5 * np.fmin.reduce(numbers.steps[:-size])
    # Row numbers and other sorted columns go on past their range, but not by far.
    changes, width = np.diff(above, axis=0), high - low
    lowest = np.where((changes <= 0).all(axis=0), low - width, low)
    highest = np.where((changes >= 0).all(axis=0), high + width, high)
    # The share of rows that are as extreme in every column, if the columns were independent.
    shares = np.where(last <= low, (above == low).mean(axis=0), (above == high).mean(axis=0))
    is_extreme = ~((last > low) & (last < high)).any(axis=1)
    is_rare = np.where((last == low) | (last == high), shares, 1).prod(axis=1) < 1e-3
    return bool((is_finer | (last < lowest) | (last > highest)).any() or any(is_extreme & is_rare))


def _read_preceding(
    stretches: Sequence[Callable[[], bytes]],
    last: Numbers,
    places: Sequence[int],
    conventions: Conventions,
) -> Preceding:
    centre, step = np.nan_to_num(np.fmin.reduce(last.values)), len(stretches)
    parts = []
    for read in stretches:
        text = pl.scan_csv(
            read(),
            has_header=False,
            separator=conventions.sep,
            infer_schema=False,
            truncate_ragged_lines=True,
            encoding="utf8-lossy",
        ).select(pl.nth(places))
        values = Numbers.of(text.collect().get_columns(), conventions.mark).values
        sums = [
            np.nansum(terms, axis=0)
            for terms in (~np.isnan(values), values, (values - centre) ** 2)
        ]
        parts.append((*sums, np.fmin.reduce(values), np.fmax.reduce(values), values[::step].copy()))
    n, total, squares, low, high, samples = zip(*parts, strict=True)
    return Preceding(
        np.sum(n, axis=0),
        np.sum(total, axis=0),
        np.sum(squares, axis=0),
        centre,
        np.fmin.reduce(low),
        np.fmax.reduce(high),
        np.vstack(samples),
        step,
    )


def _count_matching(
    numbers: Numbers,
    lines: Sequence[Line],
    is_sample: bool = False,
    preceding: Preceding | None = None,
) -> int:
    """The size of the likeliest block of summaries. For a sample, sampling error is allowed for."""
    size = min(MAX_ROWS, len(numbers.values) - _FEWEST_ABOVE, len(lines) - 1)
    if size < 1:
        return 0
    first = len(numbers.values) - size
    values, steps = numbers.values[first:, None], numbers.steps[first:, None]
    with np.errstate(all="ignore"):
        statistics = _statistics(numbers.values, size, preceding)
        slack = _slack(statistics, np.fmin.reduce(numbers.steps[:first]), is_sample)
        if preceding:  # the median is that of a sample; its standard error is about SD / sqrt(n)
            slack[:, _MEDIAN] = 4 * statistics[:, _SE] * np.sqrt(preceding.step)
    # The axes are: where the block starts, the row, the statistic, and the column.
    distance = np.abs(values - statistics[:, None])
    rounding = np.maximum(steps / 2 * (1 + 1e-6), 1e-12 * np.abs(values))
    tolerance = np.where(distance <= rounding, rounding, rounding + slack[:, None])
    agrees = distance <= tolerance
    compared = ~np.isnan(values) & (statistics[:, None, _COUNT, None] >= _FEWEST_ABOVE)
    agrees &= compared
    others = (compared & ~agrees).sum(axis=3)
    unknown = (compared[:, :, 0] & ~agrees.any(axis=2)).sum(axis=2)
    is_candidate = (agrees.sum(axis=3) >= np.maximum(others, 1)) & (
        agrees.sum(axis=3) > unknown[:, :, None]
    )
    is_candidate &= np.triu(np.ones((size, size), bool))[:, :, None]

    best, count = _SIGNIFICANT, 0
    for start in np.flatnonzero(is_candidate.any(axis=(1, 2)))[::-1].tolist():
        above = Numbers(*(array[: first + start][-_SAMPLE:] for array in numbers))
        apart = margins.set_apart(lines[start - size :], lines[: start - size])
        if not (apart[0] or is_candidate[start, start].any()):
            continue
        chances: list[float] = []
        taken: set[int] = set()  # a block has each statistic once
        for row in range(start, size):
            options = [(1.0 if apart[row - start] else _UNEXPLAINED, -1)]
            is_labelled = margins.has_label(lines[row - size], lines[: start - size])
            support = _LABELLED if is_labelled else _SET_APART
            for kind in set(np.flatnonzero(is_candidate[start, row]).tolist()) - taken:
                same = agrees[start, row, kind]
                chance = _chance(
                    Numbers(above.values[:, same], above.steps[:, same]),
                    Numbers(values[row, 0, same], steps[row, 0, same]),
                    tolerance[start, row, kind, same],
                )
                chance *= 5.0 ** others[start, row, kind] * _UNEXPLAINED ** unknown[start, row]
                # A label or gap adds to the evidence of the values, but is none alone.
                is_supported = apart[row - start] and chance < 0.2
                options.append((chance * (support if is_supported else _KINDS), kind))
            chance, kind = min(options)
            chances.append(chance)
            taken.add(kind)
        if (chance := prod(chances)) < best:
            best, count = chance, size - start
    return count


def _statistics(values: Array, size: int, preceding: Preceding | None) -> Array:
    """Of the rows above each of the last `size`: an array of rows by statistics by columns."""
    base, tail = values[:-size], values[-size:-1]

    def running(operation: np.ufunc, base: Array, tail: Array) -> Array:
        return np.asarray(operation.accumulate(np.vstack([operation.reduce(base), tail])))

    def sums(terms: Array) -> Array:
        terms = np.where(np.isnan(values), 0.0, terms)
        return running(np.add, terms[:-size], terms[-size:-1])

    low, high = running(np.fmin, base, tail), running(np.fmax, base, tail)
    centre = preceding.centre if preceding else low[-1]
    n, total = sums(np.ones(1)), sums(values)
    deviations, squares = sums(values - centre), sums((values - centre) ** 2)
    if preceding:
        n, total, squares = n + preceding.n, total + preceding.total, squares + preceding.squares
        deviations += preceding.total - preceding.n * centre
        low, high = np.fmin(low, preceding.low), np.fmax(high, preceding.high)
        base = np.vstack([preceding.sample, base[:: preceding.step]])
    variance = np.maximum(squares - deviations**2 / n, 0) / (n - 1)
    sd, median = np.sqrt(variance), _medians(base, tail)
    spreads = [sd * np.sqrt(1 - 1 / n), variance, sd / np.sqrt(n)]
    return np.stack([total / n, median, sd, low, high, n, total, *spreads], axis=1)


def _medians(base: Array, tail: Array) -> Array:
    """Of `base` with none, one, two ... of the rows of `tail`. Only its middle values matter."""
    size, ordered = len(tail) + 1, np.sort(base, axis=0)
    counts = (~np.isnan(base)).sum(axis=0)
    trimmed = np.maximum(counts // 2 - size, 0)
    places = trimmed + np.arange(2 * size + 1)[:, None]
    middle = np.take_along_axis(ordered, np.minimum(places, len(base) - 1), axis=0)
    middle[places >= counts - trimmed] = np.nan
    added = np.where(np.tri(size, size - 1, -1, bool)[:, :, None], tail, np.nan)
    pooled = np.sort(np.hstack([np.broadcast_to(middle, (size, *middle.shape)), added]), axis=1)
    n = (~np.isnan(pooled)).sum(axis=1, keepdims=True)
    lower, upper = (np.take_along_axis(pooled, i, axis=1)[:, 0] for i in ((n - 1) // 2, n // 2))
    return np.asarray((lower + upper) / 2)


def _slack(statistics: Array, steps: Array, is_sample: bool) -> Array:
    """How far a statistic may be off because the data were rounded after it was computed."""
    root_n, slack = np.sqrt(statistics[:, _COUNT]), np.zeros_like(statistics)
    error = np.where(steps < 1, 0.75 * steps, 0)  # 2.6 standard deviations of a rounding error
    slack[:, _SUM] = error * root_n
    if is_sample:
        error = error + 4 * statistics[:, _SD]
    slack[:, [_MEAN, _SD, _POPULATION_SD]] = (error / root_n)[:, None]
    if is_sample:
        slack[:, _MEDIAN] = error / root_n
    return slack


def _chance(above: Numbers, row: Numbers, tolerance: Array) -> float:
    """That an ordinary row would be within `tolerance` of given numbers in all these columns."""
    chance, among_few, matching = 1.0, 1.0, np.ones(len(above.values), bool)
    for cells, steps, value, step, within in zip(
        above.values.T, above.steps.T, row.values, row.steps, tolerance, strict=True
    ):
        seen = cells[~np.isnan(cells)]
        n = len(seen)
        if n < _FEWEST_ABOVE or (seen[-1] != seen[-2] and value == 2 * seen[-1] - seen[-2]):
            continue  # row numbers
        is_near = np.abs(cells - value) <= within
        matching &= is_near
        # The greater of the observed share and that at the peak of a normal distribution.
        share = min(1, max(is_near.sum() / n, 0.8 * within / max(seen.std(), within)))
        if step < 0.5 * np.fmin.reduce(steps):  # more decimals than any other value
            chance *= share * max(0.5**n, 1e-3)
            matching[:] = False
        elif not is_near.any():
            is_far = max(seen.min() - value, value - seen.max()) > np.ptp(seen) / 2
            chance *= share * max(0.5**n, 1e-3) if is_far else share
        elif len(np.unique(seen)) <= 11:
            among_few *= max(share, (is_near.sum() + 1) / (n + 1))
        else:
            chance *= max(share, (is_near.sum() + 1) / (n + 1))
    # Ratings and indicators go together, so a row at the bottom of every scale is no surprise.
    return float(max(chance * max(among_few, 0.05), 0.05 * matching.any(), matching.mean()))


def may_end_with_summaries(lines: Sequence[Line], decimal: str | None) -> bool:
    """A quick look at the first and last rows of a long table, to see if all need comparing."""
    size = min(MAX_ROWS, len(lines) // 2)
    if any(margins.set_apart(lines[-size:], lines[:-size])):
        return True
    if not (places := numeric_places(lines)):
        return False
    cells = margins.columns_of(lines)
    columns = [pl.Series([cell or None for cell in cells[i]], dtype=pl.String) for i in places]
    values, steps = Numbers.of(columns, decimal)
    if (steps[-size:] < 0.5 * np.fmin.reduce(steps[:-size])).any():
        return True
    above, last = values[:-size], values[-size:]
    low, high = np.fmin.reduce(above), np.fmax.reduce(above)
    is_sorted = (np.diff(values, axis=0) >= 0).all(axis=0) & (last[-1] < 2 * high - low)
    varies = (low < high) & ~is_sorted
    outside = ((last < low) | (last > high))[:, varies]
    n = np.maximum((~np.isnan(above)).sum(axis=0), 1)
    mean = np.nansum(above, axis=0) / n
    central = np.abs(last - mean) < np.sqrt(np.nansum((above - mean) ** 2, axis=0) / n) / 3
    # The mean of a sorted column is outside the range of the last stretch.
    is_central = (central[:, varies] | outside).all(axis=1) & (varies.sum() > 2)
    return bool((2 * outside.sum(axis=1) >= max(varies.sum(), 1)).any() or is_central.any())
