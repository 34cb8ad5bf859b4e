"""The two kinds of column: numbers, and categories held as integer codes."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, wraps
from itertools import compress, count
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
# Each code that a Stata or SPSS file stores, with its label, in the order of the codes.
ValueLabels: TypeAlias = tuple[tuple[float | str, str], ...]
Levels = TypeVar("Levels", bound=Collection[str | None])
V = TypeVar("V")

MISSING = -1
LOGICAL_LEVELS = ("FALSE", "TRUE")
# Far more than a model can take. Beyond it levels are neither named one by one nor collated.
MAX_LEVELS = 50_000
GLANCE_ROWS = 8192
CACHED_LEVELS = 16  # more may be names or identifiers, which no cache should keep


class Origin(NamedTuple):
    """The whole column that a factor was cut from, so that messages can name its rows."""

    name: str
    codes: Array
    ordered: bool | None = None  # whether the order of its levels means something, if that is said
    # For a column on disk, `codes` has each different value once, with its first row and count.
    rows: Array | None = None
    counts: Array | None = None


@dataclass(frozen=True, slots=True)
class Factor:
    """Categories: `codes` are positions in `levels`, or MISSING.

    "text" has levels only because it was sorted; a "factor" was declared to be categories.
    """

    codes: Array
    levels: tuple[str, ...]
    kind: Literal["text", "factor", "logical"] = "factor"
    origin: Origin | None = None
    value_labels: ValueLabels = ()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.kind, self.origin, self.value_labels)

    def lookup(self, by_level: Sequence[Any] | Array, missing: Any, dtype: type) -> Array:
        """Each row's entry of `by_level`. MISSING wraps round to the entry added last."""
        return np.array([*by_level, missing], dtype).take(self.codes, mode="wrap")

    def counts(self) -> Array:
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.levels))

    def present(self) -> tuple[str, ...]:
        """The levels that have rows. A glance at some rows often shows them all."""
        seen = np.zeros(len(self.levels) + 1, bool)
        for step in (1 + len(self) // GLANCE_ROWS, 1):
            seen[self.codes[::step]] = True
            if step == 1 or seen[:-1].all():
                break
        return tuple(compress(self.levels, seen.tolist()))


def code_type(levels: int) -> type:
    """The narrowest type for codes, since moving them through memory is most of their cost."""
    return np.int8 if levels < 2**7 else np.int16 if levels < 2**15 else np.int64


# Numbers keep their storage type until they are used, and NaN is missing.
Column: TypeAlias = Array | Factor


def is_missing(column: Column) -> Array:
    if isinstance(column, Factor):
        return np.asarray(column.codes == MISSING)
    missing: Array = np.isnan(column)
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))


def logical(truth: Array, missing: Array | None = None) -> Factor:
    codes = truth.astype(np.int8)
    if missing is not None and missing.any():
        codes = np.where(missing, np.int8(MISSING), codes)
    return Factor(codes, LOGICAL_LEVELS, "logical")


def cached_if_few(function: Callable[[Levels], V]) -> Callable[[Levels], V]:
    """For a function of levels alone, which a simulation or bootstrap meets again and again."""
    cached: Callable[[Any], V] = lru_cache(maxsize=128)(function)

    @wraps(function)
    def call(levels: Levels) -> V:
        return cached(levels) if len(levels) <= CACHED_LEVELS else function(levels)

    return call


@cached_if_few
def _coding(texts: frozenset[str | None]) -> tuple[tuple[str, ...], dict[str | None, int]]:
    levels = dictionary_order(texts)
    return levels, dict(zip((None, *levels), count(MISSING)))


def text_factor(values: Sequence[str | None]) -> Factor:
    levels, code_of = _coding(frozenset(values))
    codes = map(code_of.__getitem__, values)
    return Factor(np.fromiter(codes, code_type(len(levels)), len(values)), levels, "text")


# Unicode's collation order for what is not a letter or digit, which R follows in most locales.
_SIGNS = "\t\n _-\u2013\u2014,;:!?.'\u2019\"()[]{}@*/\\&#%`^\xb0+\xb1<=>|~\u2264\u2265$\xa3\u20ac"
_PLAIN = {ord(sign): chr(rank) for rank, sign in enumerate(_SIGNS)} | str.maketrans(
    {"\xf8": "o", "\xe6": "ae", "\u0153": "oe", "\u0142": "l", "\u0111": "d"}
)
_ACCENTS = (
    "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304\u0309\u0323"
)
_ACCENT_RANKS = str.maketrans(_ACCENTS, "".join(sorted(_ACCENTS)))


def _collation_key(text: str) -> tuple[str, str, str]:
    folded = text.casefold()
    if text.isascii():
        return folded if folded.isalnum() else folded.translate(_PLAIN), folded, text.swapcase()
    accented = unicodedata.normalize("NFKD", folded)
    letters = "".join(c for c in accented if not unicodedata.combining(c))
    return letters.translate(_PLAIN), accented.translate(_ACCENT_RANKS), text.swapcase()


def dictionary_order(texts: Iterable[str | None]) -> tuple[str, ...]:
    """Sort as a dictionary does, on every locale: by letters, then accents, then case.

    None is left out.
    """
    return tuple(sorted([text for text in texts if text is not None], key=_collation_key))
