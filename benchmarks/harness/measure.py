"""Gets a time and an answer from each of a job's contenders."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import CORES
from harness.process import ProcessError, execute
from harness.records import Answer, Call, Contender, Job, Result
from harness.runtimes import NotInstalledError, Runtimes

# Peers get these already encoded, and so does Farr's pandas frame.
FACTORS = ["SEX", "BTH_G", "DIS", "site", "arm", "practice", "fa", "fb", "fc", "fd", "fe", "ff"]


def measure(
    job: Job,
    contenders: list[Contender],
    files: dict[str, str],
    runtimes: Runtimes,
    runs: int,
    patience: float,
) -> list[Result]:
    task = {"method": job.method, "calls": job.calls, "runs": runs, "patience": patience}
    task |= {"cores": CORES, "factors": FACTORS, **files, **job.spec}
    results = [Result(contender) for contender in contenders]
    commands = []
    for result in results:
        contender = result.contender
        with recording_trouble(result):
            interpreter = runtimes.interpreter(contender.runtime)
            if isinstance(contender, Call):
                result.times, result.megabytes, result.answer = _time_call(
                    contender, interpreter, task
                )
            else:
                line = [interpreter, *(part.format(**files) for part in contender.arguments)]
                # These untimed runs also compile the bytecode and warm the file cache.
                result.answer = read_answer(execute([*line, "--format", "csv"]).output)
                execute(line)
                commands.append((result, line))
    # Taking turns spreads a slow spell of the machine over all the commands.
    for result, line in commands * runs:
        with recording_trouble(result):
            finished = execute(line)
            result.times.append(finished.seconds)
            result.megabytes = max(result.megabytes or 0, finished.megabytes)
    return results


@contextmanager
def recording_trouble(result: Result) -> Iterator[None]:
    try:
        yield
    except NotInstalledError as error:
        result.skipped = str(error)
    except ProcessError as error:
        result.failure = str(error)


def _time_call(
    call: Call, interpreter: str, task: dict
) -> tuple[list[float], float | None, Answer]:
    # The reply comes in a file, since some peers print as they work.
    with TemporaryDirectory() as folder:
        reply = Path(folder, "reply")
        task = {**task, **call.options, "adapter": call.adapter, "reply": str(reply)}
        if call.runtime == "r":
            execute([interpreter, "adapters/worker.R", *_as_pairs(task)])
        else:
            execute([interpreter, "-m", "adapters.worker", json.dumps(task)])
        times, memory, answer = reply.read_text().split("\n", 2)
    megabytes = float(memory) if memory else None
    return [float(seconds) for seconds in times.split()], megabytes, read_answer(answer)


def _as_pairs(task: dict) -> Iterator[str]:
    """key=value, repeated for a list, because R alone does not read JSON."""
    for key, value in task.items():
        yield from (f"{key}={item}" for item in (value if isinstance(value, list) else [value]))


def read_answer(text: str) -> Answer:
    try:
        rows = map(itemgetter("term", "estimate", "std_error"), csv.DictReader(text.splitlines()))
        return {term: (float(value), float(se) if se else None) for term, value, se in rows}
    except (KeyError, ValueError) as error:
        raise ProcessError(f"its answer cannot be read: {error!r}") from None
