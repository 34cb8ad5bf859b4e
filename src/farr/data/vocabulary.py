"""What columns and their values are called in sentences, tables and plots."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, TypeVar

from farr.core.errors import FarrError, listing
from farr.data.files.opening import FileSource
from farr.data.memory import as_label
from farr.data.sources import Source, Wrapper, find_column, no_column_error

V = TypeVar("V")

# A column's label, the labels of its values, or both as a pair.
Labels = Mapping[str, str | Mapping[Any, str] | tuple[str, Mapping[Any, str]]] | None
Units = Mapping[str, str] | None
Per = Mapping[str, float] | None
DesignName = Literal["cohort", "trial", "case_control", "cross_sectional", "prediction"]

_UNIT = re.compile(
    r"(?P<name>.+?)[\s,]*(?:[(\[](?:in )?(?P<unit>[^()\[\]]{1,16})[)\]]|\bin (?P<word>\w+))\s*"
)
# What stands in brackets is as often a coding or a remark, so only what reads as a unit is one.
_KNOWN_UNIT = re.compile(
    r"%|°[CF]|(?:[mµμnpkcd]?(?:g|m|l|mol|iu|u|eq)|mm ?hg|kpa|kcal|lbs?|oz|bpm|min|h|s|yrs?|"
    r"(?:year|month|week|day|hour|minute|gram|pound|point|pack-year|inche)s?)(?:/[\w.²^/ ]+)?",
    re.IGNORECASE,
)
# An expression can be labelled too, but matches only if it is spaced as Farr prints it.
_EXPRESSION = re.compile(r"\(|\S/\S| [*<>&|]=? | %in% ")
# A comparison with one value, such as the event `cause == 1`, can be spaced and quoted in any way.
_COMPARISON = re.compile(
    r"""\s*(?P<column>[\w.]+|`[^`]+`)\s*(?P<operator>[=!<>]=|[<>])\s*"""
    r"""(?:(?P<value>-?[\w.]+)|["'](?P<text>[^"']*)["'])\s*"""
)


@dataclass(frozen=True)
class Vocabulary:
    names: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    per: Mapping[str, float] = field(default_factory=dict)
    columns: Collection[str] | None = None  # the data's, where known, so that slips are caught
    # A report sets these. The design decides what a ratio or a count is called.
    design: DesignName | None = None
    randomised: bool = False  # whether the exposure is a trial's arm, and so may be called a cause
    people: str | None = None  # the column that the user said identifies people
    rows: str = "rows"  # what they are, such as "participants"

    @classmethod
    def of_source(cls, source: Source) -> "Vocabulary":
        """What was given with the data, or else the labels in its file."""
        if isinstance(source, LabelledSource) and source.vocabulary is not None:
            return source.vocabulary
        if isinstance(source, Wrapper):
            return replace(cls.of_source(source.source), columns=tuple(source.names) or None)
        names, units = {}, {}
        for column, text in source.labels.items() if isinstance(source, FileSource) else ():
            names[column], found = text.strip(), _UNIT.fullmatch(text)
            if found and _KNOWN_UNIT.fullmatch(unit := found["unit"] or found["word"]):
                names[column], units[column] = found["name"].strip(), unit
        return cls(names, units=units, columns=tuple(source.names) or None)

    def updated(self, labels: Labels = None, units: Units = None, per: Per = None) -> "Vocabulary":
        names, levels = (
            dict(self.names),
            {name: dict(labelled) for name, labelled in self.levels.items()},
        )
        for column, given in self._by_column("labels", labels).items():
            for part in given if isinstance(given, tuple | list) else [given]:
                if isinstance(part, Mapping):
                    labelled = {as_label(value) or "": _text(text) for value, text in part.items()}
                    levels.setdefault(column, {}).update(labelled)
                    _require_distinct(column, levels[column])
                else:
                    names[column] = _text(part)
        new_units = {name: _text(unit) for name, unit in self._by_column("units", units).items()}
        steps = self._by_column("per", per)
        for column, step in steps.items():
            if not isinstance(step, Real) or isinstance(step, bool) or not 0 < step < math.inf:
                raise FarrError(f"per must be a number above 0, but for {column} it is {step!r}.")
        steps = {**self.per, **{column: float(step) for column, step in steps.items()}}
        return replace(
            self, names=names, levels=levels, units={**self.units, **new_units}, per=steps
        )

    def _by_column(self, option: str, given: Mapping[str, V] | None) -> dict[str, V]:
        if not isinstance(given, Mapping | None):
            raise FarrError(f'{option} is a dict by column, as in {{"age": ...}}.')
        return {self._column(option, str(name)): value for name, value in (given or {}).items()}

    def _column(self, option: str, name: str) -> str:
        is_column = self.columns is not None and find_column(name, list(self.columns))
        if not is_column and (parts := _COMPARISON.fullmatch(name)):
            self._column(option, parts["column"].strip("`"))  # stops at a slip in the name
            value = parts["value"] or f'"{parts["text"]}"'
            return f"{parts['column']} {parts['operator']} {value}"
        if self.columns is None:
            return name
        found = find_column(name, list(self.columns))
        if found is None and not _EXPRESSION.search(name):
            raise no_column_error(option, name, list(self.columns))
        return found or name

    def name(self, column: str) -> str:
        return self.names.get(column, column)

    def level(self, column: str, level: str) -> str:
        return self.levels.get(column, {}).get(level, level)

    def unit(self, column: str) -> str:
        return self.units.get(column, "")

    def heading(self, column: str) -> str:
        """The name with its unit, for an axis or a row of a table."""
        return self.name(column) + (f" ({self.unit(column)})" if self.unit(column) else "")


class LabelledSource(Wrapper):
    """Data with the words for its columns."""

    vocabulary: Vocabulary | None
    follows_keep = True

    def __init__(self, source: Source, vocabulary: Vocabulary) -> None:
        self.source, self.vocabulary = source, vocabulary

    def __repr__(self) -> str:
        return f"Labelled data with the columns {listing(self.names)}"


def _require_distinct(column: str, labels: Mapping[str, str]) -> None:
    for label, times in Counter(labels.values()).items():
        if times > 1:
            values = listing(value for value, text in labels.items() if text == label)
            raise FarrError(
                f'The values {values} of {column} have the same label, "{label}", so a reader '
                "could not tell them apart. Give each its own, or merge them with recode()."
            )


def _text(given: object) -> str:
    if not isinstance(given, str) or not given.strip():
        raise FarrError(
            f'A label or unit is text, not {given!r:.40}. Write {{"lwt": "weight"}} for a column, '
            'or {"sex": {1: "men", 2: "women"}} for its values.'
        )
    return " ".join(given.split())
