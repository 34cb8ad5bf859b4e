"""Vectors and matrices that are looked up by coefficient name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from farr.core.errors import FarrError, UnknownNameError, suggestion
from farr.data.columns import Floats
from farr.display.numbers import aligned
from farr.display.page import Page, Printable, TextTable
from farr.inference.coefficients import Coefficients

V = TypeVar("V")


class NamedArray(Printable, Mapping[str, V], Generic[V]):
    """A read-only mapping from names to numbers, or to rows of them. NumPy takes it as an array."""

    def __init__(self, names: Sequence[str], values: Floats) -> None:
        self._place = {name: place for place, name in enumerate(names)}
        self._values = values

    def __getitem__(self, name: str | tuple[str, str]) -> Any:
        if isinstance(name, tuple):
            return self[name[0]][name[1]]
        value = self._values[self.place(name)]
        return NamedArray(list(self), value) if value.ndim else float(value)

    def place(self, name: str) -> int:
        if name not in self._place:
            hint = suggestion(str(name), self._place, "coefficients")
            raise UnknownNameError(f"There is no coefficient {name!r}. {hint}")
        return self._place[name]

    def __contains__(self, name: object) -> bool:
        return name in self._place

    def __iter__(self) -> Iterator[str]:
        return iter(self._place)

    def __len__(self) -> int:
        return len(self._place)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return np.array(self._values, dtype)

    def summary(self) -> Page:
        headings = list(self) if self._values.ndim > 1 else [""]
        columns = (aligned(column, 7) for column in np.atleast_2d(self._values.T))
        table = TextTable([("", list(self)), *zip(headings, columns, strict=False)])
        return Page.of([table])


def with_values(at: Coefficients, estimates: NamedArray[float], given: Any) -> Coefficients:
    """The coefficients with a user's values: all of them in order, or some by name."""
    is_named, values = isinstance(given, Mapping), at.values.copy()
    places = [estimates.place(name) for name in given] if is_named else slice(None)
    try:
        numbers = list(given.values()) if is_named else given
        values[places] = np.reshape(numbers, values[places].shape)
    except (TypeError, ValueError):
        values[:] = np.inf
    values[np.isnan(values) & ~at.kept] = 0
    if not np.isfinite(values).all():
        raise FarrError(f"Give {len(values)} finite coefficients, or some of them by name.")
    # Infinite estimates stay at their limits only while none of them is given a value.
    stays_infinite = at.infinite and not at.infinite.limits[places].any()
    return at._replace(values=values, infinite=at.infinite if stays_infinite else None)
