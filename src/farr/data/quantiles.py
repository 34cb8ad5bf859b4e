"""Quantiles as R computes them by default (type 7)."""

import numpy as np
from numpy.typing import ArrayLike

from farr.data.columns import Floats


def quantiles(values: Floats, shares: ArrayLike) -> Floats:
    """NumPy's vectorised sort is quicker than the selection that `np.quantile` makes."""
    places = (len(values) - 1) * np.asarray(shares, np.float64)
    if not places.size:
        return places
    ordered = np.sort(values)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    part = places % 1
    with np.errstate(invalid="ignore"):  # an infinite value, where there is nothing to interpolate
        return np.asarray(np.where(below == above, below, (1 - part) * below + part * above))
