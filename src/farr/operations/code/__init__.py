"""The Python and R code of a question that names a function."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from farr.core.errors import quietly
from farr.data.sources import Source
from farr.operations.code.asked import AskedCall
from farr.operations.code.python_calls import python_script
from farr.operations.code.r_calls import r_script
from farr.publish.report.questions import Call
from farr.publish.report.study_file import AnalysisPlan


def code_of(
    call: Call, plan: AnalysisPlan, source: Source | None, result: Any = None
) -> tuple[str, str]:
    """In Python, and in R. `source` is the prepared data, or None if the call uses none.

    The code names the event and the reference that were taken, so giving the `result` saves time.
    """
    return scripts([AskedCall(call, plan.request, source, result)])


def scripts(calls: Sequence[AskedCall]) -> tuple[str, str]:
    """For calls on one study's data. Each call's R code stands alone, as it changes its data."""
    with quietly():
        in_r = [
            (f"# ---- {asked.entry.title} ----\n" if calls[1:] else "") + r_script(asked)
            for asked in calls
        ]
        heading = ["# Each section that follows stands alone, and reads the data again."]
        runs = groupby(calls, lambda asked: asked.call.before_design)
        in_python = "\n\n".join(python_script(list(run)) for _, run in runs)
        return in_python, "\n\n".join(heading + in_r if calls[1:] else in_r)
