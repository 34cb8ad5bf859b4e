"""The Farr code that makes a report again. It names the data's file, but never its folder."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields
from functools import partial
from keyword import iskeyword
from typing import Any

from farr.core.errors import FarrError
from farr.core.messages import python_literal
from farr.data.origin import Derive, Keep, MissingCodes, PivotLonger, RandomSample, RealCodes
from farr.data.sources import Step
from farr.designs.propensity import TreatmentDesign
from farr.designs.split_time import SplitTime
from farr.display.page import one_line
from farr.models.fit import Fit
from farr.publish.privacy import formula_in_code, in_code, typed_in
from farr.publish.report.code.preparation import (
    DESIGNS,
    AnalysedData,
    AppliedStep,
    applied_steps,
    data_names,
    row_options,
)
from farr.publish.report.study import Study

LINE_WIDTH = 88
_ANY_DATA = "data = ...  # the table that was analysed"


@dataclass(frozen=True, repr=False)
class RawCode:
    """An argument that is written as it stands."""

    text: str

    def __repr__(self) -> str:
        return self.text


def call(start: str, *arguments: str, **options: Any) -> str:
    keywords = (
        f"{k}={python_literal(v)}" for k, v in options.items() if v or (v == 0 and v is not False)
    )
    parts = [*arguments, *keywords]
    line = f"{start}({', '.join(parts)})"
    return (
        line
        if len(line) <= LINE_WIDTH
        else "\n".join([f"{start}(", *(f"    {p}," for p in parts), ")"])
    )


def _step_code(step: Step, is_lazy: bool) -> list[str]:
    """Data that `is_lazy` is never read into a frame, which would lose the record of its steps."""
    match step:
        case MissingCodes(na):
            return [call(f"data = farr.{'scan' if is_lazy else 'read'}", "data", na=na)]
        case RandomSample(n, seed, replace):
            return [call("data = farr.sample", "data", str(n), seed=seed, replace=replace)]
        case RealCodes(real):  # or else the call of the model states these
            return [call("data = farr.scan", "data", real=real)] if is_lazy else []
    raise TypeError(f"There is no Python code for the step {type(step).__name__}.")


def _applied_code(data: AnalysedData, applied: AppliedStep) -> list[str]:
    written = partial(with_cells, partial(applied.in_code, data), "farr.read(data)")
    match applied.step:
        case Derive(name) if name.isascii() and name.isidentifier() and not iskeyword(name):
            return [call("data = farr.derive", "data", f"{name}={python_literal(written())}")]
        case Derive(name):
            argument = f"{{{python_literal(name)}: {python_literal(written())}}}"
            return [call("data = farr.derive", "data", argument)]
        case Keep(reason):
            condition = python_literal(written())
            argument = f"{{{python_literal(reason)}: {condition}}}" if reason else condition
            return [call("data = farr.keep", "data", argument)]
        case PivotLonger(columns, visits, names_to, id):
            lists = python_literal({new: list(olds) for new, olds in columns})
            options = {"names_to": names_to, "visits": list(visits), "id": id}
            return [call("data = farr.pivot_longer", "data", lists, **options)]
        case SplitTime(formula, at, landmark, censored, names_to):
            times = {"at": list(at or ()), "landmark": landmark, "censored": censored}
            named = None if names_to == "period" else names_to
            start, outcome = "data = farr.split_time", python_literal(formula)
            return [call(start, outcome, "data", **times, names_to=named)]
    if isinstance(applied.step, DESIGNS):
        return [_design_code(applied)]
    return _step_code(applied.step, is_lazy=True)


def _design_code(applied: AppliedStep) -> str:
    """Options that have their default are left out."""
    step, arguments = applied.step, ["data"]
    values = {f.name: getattr(step, f.name) for f in fields(step)}
    options = {
        f.name: list(values[f.name]) if isinstance(values[f.name], tuple) else values[f.name]
        for f in fields(step)
        if values[f.name] != f.default
    }
    if isinstance(applied.after, TreatmentDesign):
        write = partial(formula_in_code, applied.after.fit, str(options.pop("formula")))
        arguments.insert(0, python_literal(with_cells(write, "farr.read(data)")))
    if options.get("caliper") == math.inf:
        options["caliper"] = None
    keywords = (f"{name}={python_literal(value)}" for name, value in options.items())
    return call(f"data = farr.{step.function}", *arguments, *keywords)


def reading(data: AnalysedData, steps: int | None = None, is_lazy: bool = False) -> list[str]:
    """The code for the data after so many of its steps, by default all."""
    origin, is_lazy = data.origin, is_lazy or data.is_prepared
    try:
        if is_lazy:
            applied = applied_steps(data)[:steps]
            preparing = [line for step in applied for line in _applied_code(data, step)]
        else:
            preparing = [line for step in origin.steps for line in _step_code(step, is_lazy=False)]
    except FarrError:  # the data has gone since the fit
        return [_ANY_DATA]
    if origin.path is not None:
        reader = "scan" if is_lazy else "read"
        lines = [
            call(
                f"data = farr.{reader}",
                python_literal(origin.path.name),
                **asdict(origin.read_options),
            )
        ]
    elif origin.example is not None:
        lines = [call("data = farr.example", python_literal(origin.example))]
    else:
        lines = ["data = ...  # the table before these steps" if data.is_prepared else _ANY_DATA]
    lines += preparing
    if supplied := data.supplied:
        lines.append(
            f"# Add the values that were given apart as columns: {python_literal(list(supplied))}"
        )
    return lines


def _expression(fit: Fit, expression: str, is_formula: bool = False) -> str | RawCode:
    write = partial(formula_in_code if is_formula else in_code, fit, expression)
    return with_cells(write, "farr.read(data)" if AnalysedData.of_fit(fit).is_prepared else "data")


def with_cells(write: Callable[[Callable[[str, int], str]], str], frame: str) -> str | RawCode:
    """An expression in which any typed identifier is taken from a cell of the `frame`."""
    cells = []

    def cell(column: str, row: int) -> str:
        cells.append(f"{frame}[{python_literal(column)}][{row}]")
        return "\0"

    text = write(cell)
    if not cells:
        return text
    template = text.replace("{", "{{").replace("}", "}}").replace("\0", "{!r}")
    return RawCode(f"{python_literal(template)}.format({', '.join(cells)})")


def named_analyses(primary: Study) -> list[tuple[str, Study]]:
    """Every analysis in the report, each followed by its variations, with a name for a comment."""
    analyses = []
    for study in (primary, *primary.companions):
        analyses.append((study.title, study))
        analyses += [(f"{study.title}: {name}", each) for name, each in study.variations.items()]
    return [(one_line(name), study) for name, study in analyses]


def python_code(study: Study, title: str | None, id: str | None = None) -> str:
    lines, analyses = (
        ["import farr", "", *reading(AnalysedData.of_fit(study.fit))],
        named_analyses(study),
    )
    for i, (name, each) in enumerate(analyses, 1):
        lines += ["", f"# {name}"] if analyses[1:] else []
        lines += _analysis(each, title if i == 1 else None, id)
        lines.append(f'report.save("report{i if analyses[1:] else ""}.html")')
    return "\n".join(lines)


def _analysis(study: Study, title: str | None, id: str | None) -> Iterator[str]:
    fit, words = study.fit, study.wording.words
    options = {**fit.spec.options, **{k: _expression(fit, v) for k, v in row_options(fit).items()}}
    columns = fit.table.names
    labels: dict[str, Any] = {name: text for name, text in words.names.items() if name in columns}
    unlisted = set(data_names(fit)) - study.listed_columns
    for name, levels in words.levels.items():
        if name in unlisted:
            continue
        labels[name] = (labels[name], levels) if name in labels else levels
    units = {name: unit for name, unit in words.units.items() if name in columns}
    exposure = study.exposure_term
    if typed_in(fit, study.exposure_term):
        exposure = study.exposure.variables[0].columns[0]
    asked = {
        "exposure": exposure if study.is_named else None,
        "by": [
            by if by in data_names(fit) else _expression(model, by)
            for by, model in study.subgroup_fits.items()
        ],
        # In a trial, an exposure that was not randomised is analysed as in a cohort.
        "design": "cohort" if study.design == "trial" and not words.randomised else study.design,
        "id": id,
        "horizon": study.gives_timed_risks and study.horizon,
        "labels": labels,
        "units": units,
        "per": words.per,
        "level": study.level != 0.95 and study.level,
        "title": title,
        "independent": study.independent,
    }
    real = None if AnalysedData.of_fit(fit).is_prepared else fit.spec.data.real
    data = "data" if real is None else f"farr.scan(data, real={python_literal(real)})"
    formula = python_literal(_expression(fit, fit.formula, is_formula=True))
    yield call(f"fit = farr.{fit.spec.model}", formula, data, **options)
    for name, earlier in study.earlier_models.items():
        formula = python_literal(_expression(earlier, earlier.formula, is_formula=True))
        yield f"print(fit.refit({formula}))  # {one_line(name)}"
    yield call("report = farr.report", "fit", **asked)
