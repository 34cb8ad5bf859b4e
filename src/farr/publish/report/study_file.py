"""The study file that makes a report again. `farr.run` reads it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.messages import Function, Option
from farr.data.files.missing_words import combined
from farr.data.origin import DataOrigin, Derive, Keep, MissingCodes, RealCodes, origin_of
from farr.data.reading import EXAMPLE_PREFIX
from farr.data.sources import Source, StepCall, root_and_wrappers
from farr.data.vocabulary import Vocabulary
from farr.publish.report.questions import Request

VERSION = 1


class StudyData(NamedTuple):
    """Where a report's data came from, and what was said of it. It holds no rows."""

    origin: DataOrigin
    vocabulary: Vocabulary
    stored_vocabulary: Vocabulary  # the labels in the data's file
    study_file: Path | None = None

    @classmethod
    def of(cls, source: Source, study_file: Path | None = None) -> "StudyData":
        stored = Vocabulary.of_source(root_and_wrappers(source)[0])
        return cls(origin_of(source), Vocabulary.of_source(source), stored, study_file)


@dataclass(frozen=True, eq=False)
class AnalysisPlan:
    """What a study file holds: the data's name, how it is read and prepared, and the questions."""

    data: str | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    steps: Sequence[StepCall] = ()
    request: Request = field(default_factory=Request)

    def text(self) -> str:
        import tomlkit

        options, calls = self.request.given, _merged(self.steps)
        words = {key: options.pop(key, None) for key in ("labels", "units", "per")}
        document = tomlkit.document()
        data = {} if self.data is None else {"data": self.data}
        document.update(_items({"version": VERSION, **data, **options}))
        tables: list[tuple[str, Any]] = [("read", self.reading)]
        is_each_once = len({call.function for call in calls}) == len(calls)
        if is_each_once and all(isinstance(call.value, Mapping) for call in calls):
            tables += calls
        else:
            tables.append(("step", [{call.function: call.value} for call in calls]))
        tables += [*words.items(), ("question", [q.given for q in self.request.questions])]
        for key, table in tables:
            if table and isinstance(table, list):
                document[key] = [_items(part, tables=1) for part in table]
            elif table:
                document[key] = _items(table)
        return tomlkit.dumps(document)


def plan_of(data: StudyData | None, request: Request, folder: Path) -> AnalysisPlan:
    """For a file in `folder`. A report of a finished fit has no `data`."""
    if data is None:
        raise FarrError(
            "A study file holds questions, and not a finished fit. Make the report from the data, "
            "with ",
            Option("outcome"),
            " and ",
            Option("exposure"),
            ".",
        )
    reading, calls = _reading_and_steps(data.origin)
    request = replace(request, **_labels(data, request))
    return AnalysisPlan(_location(data.origin, folder), reading, calls, request)


def _location(origin: DataOrigin, folder: Path) -> str | None:
    if origin.example is not None:
        return EXAMPLE_PREFIX + origin.example
    if not origin.names:  # a study that needs none
        return None
    if origin.path is None:
        raise FarrError(
            "A study file names the data's file, but this data was in memory. First save it with ",
            Function("write"),
            ", and make the report from that file.",
        )
    path = origin.path.parent.resolve() / origin.path.name
    is_same_drive = path.drive == folder.drive
    return (Path(os.path.relpath(path, folder)) if is_same_drive else path).as_posix()


def _reading_and_steps(origin: DataOrigin) -> tuple[dict[str, Any], list[StepCall]]:
    """Codes that were declared before any other step are options of reading."""
    reading = {k: v for k, v in asdict(origin.read_options).items() if v is not None}
    codes = list(takewhile(lambda step: isinstance(step, MissingCodes | RealCodes), origin.steps))
    for key, value in (pair for step in codes for pair in step.call().value.items()):
        reading[key] = combined(reading.get(key), value)
    return reading, [step.call() for step in origin.steps[len(codes) :]]


def _merged(steps: Sequence[StepCall]) -> list[StepCall]:
    """Columns that are derived in a row share a table, as do conditions, until a key repeats."""
    calls: list[StepCall] = []
    for function, value in steps:
        last = calls[-1].value if calls and calls[-1].function == function else None
        are_tables = isinstance(last, dict) and isinstance(value, dict)
        is_list = function in (Derive.function, Keep.function)
        if is_list and are_tables and last and not last.keys() & value:
            value = calls.pop().value | value
        calls.append(StepCall(function, value))
    return calls


def _labels(data: StudyData, request: Request) -> dict[str, Any]:
    """Those that the user gave, with the data or with the request."""
    words = data.vocabulary.updated(request.labels, request.units, request.per)
    gone = set(data.origin.names) - set(words.columns or ())

    def given(now: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in now.items() if v != stored.get(k) and k not in gone}

    stored = data.stored_vocabulary
    labels = given(words.names, stored.names)
    for name, levels in given(words.levels, stored.levels).items():
        labels[name] = [labels[name], levels] if name in labels else levels
    units, per = given(words.units, stored.units), given(words.per, stored.per)
    return {"labels": labels, "units": units, "per": per}


def _items(table: Mapping[str, Any], tables: int = 0) -> dict[str, Any]:
    """Tables within it have headings to a depth of `tables`, and below that are inline."""
    items = {}
    for key, value in table.items():
        try:
            has_heading = tables and isinstance(value, Mapping)
            items[key] = _items(value, tables - 1) if has_heading else _inline(value)
        except TypeError:
            raise FarrError(
                f"A study file cannot hold the value of {key}. It holds text, numbers and lists, "
                "so name a column of the data, or write an expression."
            ) from None
    return items


def _inline(value: Any) -> Any:
    import tomlkit

    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({str(key): _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)
    if not isinstance(value, str | int | float):
        raise TypeError
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return tomlkit.item(int(value) if is_whole else value)


def toml_literal(value: Any) -> str:
    """A value as a message quotes it."""
    try:
        return str(_inline(value).as_string())
    except TypeError:
        return str(value)
