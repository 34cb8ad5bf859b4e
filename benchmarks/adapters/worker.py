"""Times one Python adapter. It replies with a line of times, a line of megabytes, then CSV."""

import csv
import gc
import json
import sys
import time
from importlib import import_module
from pathlib import Path

from adapters import memory
from adapters.task import Task


def time_once(work, calls: int) -> tuple[float, object]:
    gc.collect()
    start = time.perf_counter()
    for _ in range(calls):
        result = work()
    return time.perf_counter() - start, result


def main(task: Task) -> None:
    work, read = getattr(import_module(f"adapters.{task.adapter}"), task.method)(task)
    loaded = memory.reset_peak() if task.adapter == "farr" else None
    times = []
    while len(times) < task.runs and sum(times) < task.patience:
        result = None  # freed here, off the clock
        seconds, result = time_once(work, task.calls)
        times.append(seconds)
    megabytes = "" if loaded is None else max(0, memory.peak() - loaded)
    with Path(task.reply).open("w", newline="") as reply:
        print(*times, file=reply)
        print(megabytes, file=reply)
        csv.writer(reply).writerows([("term", "estimate", "std_error"), *read(result)])


if __name__ == "__main__":
    main(Task(**json.loads(sys.argv[1])))
