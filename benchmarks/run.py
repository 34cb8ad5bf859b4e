"""Time Farr beside its peers, one process at a time, and check that the answers agree.

Run it on Linux or macOS, with a Python that has Farr's requirements. It times the Farr of this
checkout. The exit status is 1 if an answer differs or a contender fails. The group `everyday` runs
alone, and has options of its own: see `run.py everyday --help`.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import public_api
from harness import CHECKOUT, HOME, cache, report
from harness.agreement import compare
from harness.measure import measure
from harness.records import Contender, Job
from harness.runtimes import Runtimes
from jobs import GROUPS, HEADLINE, JOBS

SELECTIONS = {**GROUPS, "headline": HEADLINE, "all": JOBS}


def positive(text: str) -> int:
    number = float(text)
    if number < 1 or not number.is_integer():
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(number)


def program(text: str) -> str:
    if not (path := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"there is no program {text}")
    return path


def checkout(text: str) -> Path:
    if not Path(text, "src", "farr", "__init__.py").exists():
        raise argparse.ArgumentTypeError(f"{text} is not a checkout of Farr")
    return Path(text).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", help=f"jobs, or any of {', '.join(SELECTIONS)} (default: headline)")
    add("--list", action="store_true", help="list the jobs and stop")
    add("--rows", type=positive, action="append", help="repeat it to see growth (default: 1e6)")
    add("--runs", type=positive, default=5, help="runs to take the best of (default: 5)")
    add("--patience", type=positive, default=10, help="seconds that end the repeats (default: 10)")
    add("--slow", action="store_true", help="add the slow contenders")
    add("--no-peers", action="store_true", help="time only Farr")
    add("--baseline", type=checkout, metavar="FOLDER", help="also time another checkout of Farr")
    add(
        "--peers-python",
        type=program,
        default=os.environ.get("FARR_PEERS_PYTHON") or None,
        help="a Python with the packages of peers.txt (default: $FARR_PEERS_PYTHON, or make one)",
    )
    add(
        "--rscript",
        type=program,
        default=os.environ.get("FARR_RSCRIPT") or None,
        help="an Rscript, best with fixest and data.table (default: $FARR_RSCRIPT, or from PATH)",
    )
    options = parser.parse_intermixed_args()
    names = [job for name in options.jobs or ["headline"] for job in SELECTIONS.get(name, [name])]
    if unknown := [name for name in names if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]}; see --list")
    if {"functions", "commands", "all"} & set(options.jobs) and (missing := public_api.missing()):
        parser.error(f"public_api.py has no case for {', '.join(missing)}")
    options.jobs = list(dict.fromkeys(names))
    return options


def contenders_of(job: Job, options: argparse.Namespace) -> list[Contender]:
    chosen = []
    for contender in [*job.contenders, *job.slow] if options.slow else job.contenders:
        is_farr = contender.runtime == "farr"
        if is_farr or not options.no_peers:
            chosen.append(contender)
        if is_farr and options.baseline:
            chosen.append(replace(contender, baseline=options.baseline, in_ratio=False))
    return chosen


def main() -> int:
    if sys.argv[1:2] == ["everyday"]:  # its calls are too short to start a process for each
        command = [sys.executable, HOME / "everyday.py", *sys.argv[2:]]
        environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "src")}
        return subprocess.run(command, env=environment).returncode
    options = parse_options()
    if options.list:
        lines = [[g, name, job.about] for g, jobs in GROUPS.items() for name, job in jobs.items()]
        report.print_columns([["group", "job", "what"], *lines], "<<<")
        return 0
    runtimes = Runtimes(options.peers_python, options.rscript)
    report.preamble(options.runs, options.patience)
    results = {}
    for name in options.jobs:
        job = JOBS[name]
        sizes = {job.rows or math.ceil(rows * job.scale) for rows in options.rows or [10**6]}
        for rows in sorted(sizes):
            report.heading(name, job, rows)
            files = cache.files(job.workload, rows, job.in_parts)
            contenders = contenders_of(job, options)
            timed = measure(job, contenders, files, runtimes, options.runs, options.patience)
            if job.tolerance is not None:
                compare(timed, job.tolerance)
            report.table(timed)
            results[name, rows] = timed
    report.summary(results, HEADLINE)
    return any(result.failure for timed in results.values() for result in timed)


if __name__ == "__main__":
    sys.exit(main())
