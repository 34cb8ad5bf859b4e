import numpy as np
import pytest
from scipy.stats import binom

from farr.hypothesis.exact_binomial import exact_p_values


@pytest.mark.parametrize("chance", [0, 1e-4, 0.2, 1 / 3, 0.5, 0.93, 1])
@pytest.mark.parametrize("total", [1, 6, 15, 400])
def test_a_p_value_is_the_probability_of_all_counts_that_are_no_more_likely(total, chance):
    counts = np.arange(total + 1.0)
    each = binom.pmf(counts, total, chance)
    expected = (each <= each[:, None] * (1 + 1e-7)) @ each
    found = exact_p_values(counts, np.full_like(counts, total), np.full_like(counts, chance))
    np.testing.assert_allclose(found, expected, 1e-10, 1e-280)
