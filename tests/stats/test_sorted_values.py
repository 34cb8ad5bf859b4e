import numpy as np
import pytest

from farr.stats.sorted_values import SortedValues, distinct


@pytest.mark.parametrize("rows", [40, 3000])
@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [("i1", -128, 127), ("i8", 5, 30), ("i8", 0, 10**6), ("i8", 2**60, 2**60 + 9), ("f8", 0, 900)],
)
def test_places_are_those_of_bisection(rows, kind, low, high):
    limits = np.random.default_rng(1).integers(low, high, rows, endpoint=True).astype(kind)
    inner = limits[(limits > limits.min()) & (limits < limits.max())]
    values = distinct(inner)
    assert values.tolist() == sorted(set(inner.tolist()))
    found = SortedValues(values).at_most(limits)
    np.testing.assert_array_equal(found, np.searchsorted(values, limits, "right"))
