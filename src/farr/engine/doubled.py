"""Products with the design in twice the working precision, from plain doubles on any platform.

The error-free sum is Knuth's, the error-free product Dekker's, and exact summation on a common
grid is Rump, Ogita and Oishi's.
"""

from typing import NamedTuple

import numpy as np

from farr.data.columns import Array, Floats
from farr.formula.design import Design
from farr.formula.frame import Frame

_SPLITTER = 2.0**27 + 1


class Pair(NamedTuple):
    """A number held as its nearest double and what that leaves over."""

    high: Floats
    low: Floats


def two_sum(a: Floats, b: Floats) -> Pair:
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def _halves(a: Floats) -> Pair:
    scaled = a * _SPLITTER
    high = scaled - (scaled - a)
    return Pair(high, a - high)


def two_product(a: Array, b: Array) -> Pair:
    a, b = a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)
    product, (a1, a2), (b1, b2) = a * b, _halves(a), _halves(b)
    return Pair(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


def scaled(value: Pair, by: Array | None) -> Pair:
    if by is None:
        return value
    high, low = two_product(value.high, by)
    return Pair(high, low + value.low * by)


def exact(values: Array) -> Pair:
    return Pair(values.astype(np.float64), np.zeros(len(values)))


def combine(design: Design, frame: Frame, coefficients: Floats, start: Pair | None = None) -> Pair:
    """start + X coefficients."""
    high, low = start or exact(np.zeros(len(frame)))
    low = low.copy()
    padded = np.append(coefficients, 0.0)
    for subterm in design.subterms:
        term = padded[subterm.columns]
        if not term.any():
            continue
        if subterm.factors:
            term = term.take(frame.cells(subterm.factors))
        if (values := frame.product(subterm.numerics)) is not None:
            term, error = two_product(values, term)
            low += error
        high, error = two_sum(high, term)
        low += error
    return two_sum(high, low)


def correlate(design: Design, frame: Frame, vector: Pair) -> Floats:
    """X' vector, as two rows whose sum it is. Add them, across blocks too, with `math.fsum`."""
    result = np.zeros((2, len(design) + 1))
    for subterm in design.subterms:
        high, low = scaled(vector, frame.product(subterm.numerics))
        # Adding and taking away a large power of two rounds to a grid on which sums are exact.
        grid = np.ldexp(2.0, np.frexp(np.abs(high).sum())[1])
        coarse = (high + grid) - grid
        for row, part in zip(result, (coarse, (high - coarse) + low), strict=True):
            if subterm.factors:
                row[subterm.columns] = np.bincount(
                    frame.cells(subterm.factors), part, len(subterm.columns)
                )
            else:
                row[subterm.columns] = part.sum()
    return result[:, :-1]
