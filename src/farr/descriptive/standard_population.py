"""The standard population of a directly standardised prevalence or rate."""

from collections.abc import Sequence

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.data.columns import Floats
from farr.hypothesis.inputs.binomial_counts import one_for_each


def require_age_and_standard(age: object, standard: object) -> None:
    if (age is None) != (standard is None):
        raise FarrError(
            "To standardise, give both ", Option("age"), " and ", Option("standard"), "."
        )


def standard_shares(given: object, ages: Sequence[str]) -> Floats:
    sizes = one_for_each("standard", given, ages)
    if (sizes <= 0).any():
        raise FarrError(
            "The standard population must be above 0 in each age group. Leave out others with ",
            Option("subset"),
            ".",
        )
    return np.asarray(sizes / sizes.sum())


def standard_line(age: str, bands: Sequence[str], shares: Floats) -> str:
    each = (f"{band} {share:.1%}" for band, share in zip(bands, shares, strict=True))
    return f"Standard population, by {age}: {', '.join(each)}"
