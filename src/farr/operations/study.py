"""Running a study file: opening its data, applying its steps and answering its questions."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from farr.core.errors import FarrError, quietly, warn
from farr.data.files.opening import located
from farr.data.reading import EXAMPLE_PREFIX, scan
from farr.data.sources import Source, step_lines
from farr.operations.calls import OpenOther, answer, uses_data
from farr.operations.code import scripts
from farr.operations.code.asked import AskedCall
from farr.operations.steps import apply_step
from farr.operations.study_keys import as_keys, plan_in, within
from farr.operations.toml_text import BACKSLASHES, read_toml
from farr.publish.report.questions import Call, Request
from farr.publish.report.reporting import Report, report_of
from farr.publish.report.study_file import AnalysisPlan, StudyData, toml_literal


def run(study: str | os.PathLike[str]) -> Report:
    """Run a study file, which names the data, the steps that prepare it, and the questions.

    >>> with open("study.toml", "w") as file:
    ...     _ = file.write('''version = 1
    ...         data = "example:bp_age"
    ...         [[question]]
    ...         outcome = "BP"
    ...         exposure = "Age"
    ...     ''')
    >>> farr.run("study.toml").fit.formula
    'BP ~ Age'

    :section: Write up (3)
    :purpose: Run a study file: its data, steps and questions, as one report.
    :command: farr run study.toml -o paper.docx
    """
    if not isinstance(study, str | os.PathLike):
        raise FarrError(f"run takes the path of a study file, not {type(study).__name__}.")
    path = located(study)

    def open_file(name: str | None, reading: Mapping[str, Any]) -> Source:
        return scan(data_location(name, path.resolve().parent), **reading)

    with within(f"{os.fspath(study)}: "), quietly() as warnings:
        plan, places = plan_in(read_toml(path))
        source = None
        if needs_data(plan):
            with within(f"In data = {toml_literal(plan.data)}: " if plan.data else ""):
                source = open_file(plan.data, plan.reading)
            for i, (place, step) in enumerate(zip(places, plan.steps, strict=True)):
                with within(place):
                    source = apply_step(source, step, later=plan.steps[i + 1 :])
            step_lines(source)  # tests the conditions now, so their faults are not a question's
        result = answered(source, plan.request, open_file)
    for warning in dict.fromkeys(warnings):
        warn(as_keys(warning))
    data = StudyData.of(source or scan({}), study_file=path)
    return replace(result, study_data=data)


def needs_data(plan: AnalysisPlan) -> bool:
    """A study that only plans a size, or tests typed counts, has none."""
    questions = plan.request.questions
    is_used = (not isinstance(question, Call) or uses_data(question) for question in questions)
    return bool(plan.data or plan.steps) or any(is_used)


def data_location(name: str | None, folder: Path) -> str | Path:
    """An example's name, or the path of the data for a study file in `folder`."""
    if not name:
        raise FarrError('Name the data above every [table], as in data = "cohort.csv".')
    if re.search(r"[\x00-\x1f]", name):
        raise FarrError(f"data holds a control character: {toml_literal(name)}. {BACKSLASHES}")
    name = name.replace("\\", "/")
    if re.match(r"([a-zA-Z][\w+.-]+:)?//", name):
        raise FarrError(
            "data cannot be a URL or a network address. Name a file, from the study file's folder."
        )
    if name.startswith(EXAMPLE_PREFIX):
        return name
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path's can raise)


def answered(
    source: Source | None, request: Request, open_other: OpenOther | None = None
) -> Report:
    """The document for a study's questions, from its prepared data."""
    answers, numbered = {}, list(enumerate(request.questions, 1))
    for number, question in numbered:
        if isinstance(question, Call):
            with within(f"In question {number}: "):
                answers[question] = answer(question, source, request, open_other)
    asked = [AskedCall(call, request, source, part.result) for call, part in answers.items()]
    code = scripts(asked) if asked else None
    try:
        return report_of(source, request, answers, code)
    except FarrError:
        for number, question in numbered if numbered[1:] else ():
            if not isinstance(question, Call):  # each is asked alone, to find which is at fault
                with within(f"In question {number}: "):
                    report_of(source, replace(request, questions=[question]))
        raise
