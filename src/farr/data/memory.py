"""Columns that are already in Python, from pandas, Arrow, NumPy or lists."""

import math
import sys
import weakref
from collections.abc import Iterable, Mapping, Set
from dataclasses import is_dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError
from farr.core.forks import check_not_forked
from farr.data.columns import MISSING, Array, Factor, Origin
from farr.data.table import COPIED_ROWS, Loaded, to_numbers
from farr.display.numbers import label

_IN_NUMPY = frozenset({pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt8})


def is_from(library: str, value: object, *classes: str) -> bool:
    """An isinstance test that never imports the library: if it is not loaded, it made nothing."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c) for c in classes))


def load_values(name: str, values: Any, copy: bool = True) -> Loaded:
    """The user's values. A result that keeps them needs a `copy`, safe from later edits."""
    check_not_forked()
    if isinstance(values, pl.Series | Factor):
        return values
    if is_from("pandas", values, "Series", "Index", "Categorical"):
        return _from_pandas(name, sys.modules["pandas"].Series(values, copy=copy))
    if is_from("pyarrow", values, "Array", "ChunkedArray"):
        return _from_arrow(name, values)
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(name, values.tolist())
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values.copy() if copy else values)
    if isinstance(values, Mapping | Set):
        raise FarrError(
            f"{name} is a {type(values).__name__}, not a list of values. "
            'Pass a pandas frame as it is, or use to_dict("list").'
        )
    if is_dataclass(values):  # a fit or another result, on which Polars would panic
        raise FarrError(
            f"{name} is a {type(values).__name__}, not a list of values. Give values, such as "
            "a fit's residuals(), or a formula and its data."
        )
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    return _from_objects(name, list(values))


def detached(column: Loaded) -> Loaded:
    """A copy of a short column, as a frame does not tell whether it wraps the user's array."""
    if isinstance(column, np.ndarray):
        return column if column.flags.owndata or len(column) > COPIED_ROWS else column.copy()
    if not isinstance(column, pl.Series):
        return column
    kind = column.dtype
    if type(kind) is pl.String or len(column) > COPIED_ROWS:
        return column
    if type(kind) in _IN_NUMPY:
        return to_numbers(column).copy()
    may_wrap = kind.is_numeric() or kind.is_temporal()
    return column.gather(np.arange(len(column))) if may_wrap else column


def common_index(columns: Mapping[str, Any], index: Any = None) -> Any:
    """The one index of the data, if it has one, and of any pandas Series among `columns`.

    pandas would pair values by label, and R by position. Where the two differ, either may be meant.
    """
    owner = "the data's"
    for name, values in columns.items():
        if values is None or not is_from("pandas", values, "Series"):
            continue
        if index is None:
            index, owner = values.index, f"that of {name}"
        elif len(values) == len(index) and not values.index.equals(index):
            raise FarrError(
                f"The index of {name} differs from {owner}, so it is not clear which values belong "
                "together. To pair them by index, make them columns of one pandas frame. To pair "
                "them by position, use .to_numpy()."
            )
    return index


def pandas_column(name: str, series: Any) -> Loaded:
    """A view where that is safe from later edits, and otherwise a copy."""
    copies_on_write = int(sys.modules["pandas"].__version__.split(".")[0]) >= 3
    return _from_pandas(name, series if copies_on_write else series.copy())


def _from_pandas(name: str, series: Any) -> Loaded:
    kind = series.dtype
    if isinstance(kind, np.dtype) and kind.kind != "O":
        view = series.to_numpy()
        if kind.kind in "iuf" and len(view) <= COPIED_ROWS:
            view = view.copy()
        elif kind.kind in "iuf":
            # pandas copies before an edit only while it knows of another holder.
            view = view.view()
            weakref.finalize(view, id, series)
        return _from_numpy(name, view)
    if isinstance(kind, sys.modules["pandas"].CategoricalDtype):
        return _from_codes(name, series.array.codes.copy(), kind.categories.tolist(), kind.ordered)
    if hasattr(array := series.array, "__arrow_array__") and "pyarrow" in sys.modules:
        return _from_arrow(name, array.copy().__arrow_array__())
    if kind.kind in "iuf":
        return pl.Series(name, series.to_numpy(np.float64, copy=True, na_value=np.nan))
    return _from_objects(name, series.to_numpy(object, na_value=None).tolist())


def _from_arrow(name: str, array: Any) -> Loaded:
    arrow = sys.modules["pyarrow"]
    if (getattr(array.type, "tz", None) or "").startswith(("+", "-")):  # Polars refuses +05:30
        array = array.cast(arrow.timestamp(array.type.unit, "UTC"))
    if not arrow.types.is_dictionary(array.type):
        return pl.Series(name, array)
    # Polars would forget the dictionary's order, and with it the reference level.
    whole = array.combine_chunks() if isinstance(array, arrow.ChunkedArray) else array
    codes = whole.indices.cast(arrow.int32()).fill_null(-1).to_numpy()
    return _from_codes(name, codes, whole.dictionary.to_pylist(), whole.type.ordered)


def _from_codes(name: str, codes: Array, categories: list[Any], ordered: bool) -> Loaded:
    labels = [as_label(category) for category in categories]
    levels = tuple(dict.fromkeys(text for text in labels if text is not None))
    if len(levels) < len(labels):
        places = [MISSING if text is None else levels.index(text) for text in labels]
        codes = Factor(codes, ()).lookup(places, MISSING, np.intp)
    return Factor(codes, levels, "factor", Origin(name, codes, bool(ordered)))


def _from_numpy(name: str, array: Array) -> Loaded:
    if array.ndim != 1 or array.dtype.kind == "c":
        raise FarrError(f"{name} must be one column of real numbers or categories.")
    if array.dtype.kind in "OUS":
        return _from_objects(name, array.tolist())
    if array.dtype.kind in "mM":
        array = array.astype(f"{array.dtype.kind}8[us]")
    elif array.dtype.kind == "f" and array.dtype != np.float32:
        array = array.astype(np.float64, copy=False)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return array if array.dtype.kind in "iuf" else pl.Series(name, array)


def _from_objects(name: str, values: list[Any]) -> Loaded:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} and float in kinds:
        return pl.Series(name, values, pl.Float64)
    if len(kinds) > 1 or any(issubclass(kind, np.generic | bytes) for kind in kinds):
        values = [_plain(value) for value in values]
        if any(isinstance(value, str) for value in values):
            values = [as_label(value) for value in values]
    if any(issubclass(kind, datetime) for kind in kinds):  # Polars takes only one zone
        values = [v.astimezone(UTC) if getattr(v, "tzinfo", None) else v for v in values]
    return pl.Series(name, values, strict=False)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    absent = type(value).__name__ in ("NAType", "NaTType")
    return None if absent or (isinstance(value, float) and math.isnan(value)) else value


def as_label(value: Any) -> str | None:
    value = _plain(value)
    if isinstance(value, bool):
        return str(value).upper()
    return label(value) if isinstance(value, float) else None if value is None else str(value)
