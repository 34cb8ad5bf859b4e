"""Time Farr beside its peers, one process at a time, and check that the answers agree.

Run it with a Python that has Farr installed, on Linux or macOS. The exit status is 1 if an answer
differs or a contender fails. The jobs are defined in jobs.py. See also large.py and sweep.py.
"""

import argparse
import math
import sys
from importlib.util import find_spec

from harness import cache, report
from harness.agreement import compare
from harness.measure import measure
from harness.options import add_runtimes, positive, seconds
from harness.runtimes import Runtimes
from jobs import GROUPS, HEADLINE, JOBS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    known = f"{', '.join(JOBS)}, or the groups {', '.join(GROUPS)}"
    add("jobs", nargs="*", metavar="JOB", help=f"any of {known} (default: all)")
    add("--rows", type=positive, default=1_000_000, help="default: 1e6")
    add("--runs", type=positive, default=5, help="runs to take the best of (default: 5)")
    add(
        "--patience",
        type=seconds,
        default=10,
        metavar="SECONDS",
        help="stop repeating a call once its runs have taken this long (default: 10)",
    )
    add("--all", action="store_true", help="add the slow peers")
    add_runtimes(parser)
    options = parser.parse_intermixed_args()
    chosen = (job for name in options.jobs for job in GROUPS.get(name, [name]))
    options.jobs = list(dict.fromkeys(chosen))
    if unknown := [name for name in options.jobs if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]}; the jobs are {known}")
    if not find_spec("farr"):
        parser.error("Farr is not installed in this Python; run: pip install -e '.[test]'")
    return options


def main() -> int:
    options = parse_options()
    runtimes = Runtimes(options.peers_python, options.rscript)
    report.preamble(options.runs, options.patience)
    everything = {}
    for name in options.jobs or JOBS:
        job = JOBS[name]
        rows = job.rows or math.ceil(options.rows / job.rows_divisor)
        report.heading(name, job, rows)
        contenders = [*job.contenders, *(job.slow if options.all else [])]
        files = cache.files(job.workload, rows)
        results = measure(job, contenders, files, runtimes, options.runs, options.patience)
        compare(results, job.tolerance)
        report.table(results)
        everything[name] = results
    report.summary(everything, HEADLINE)
    return any(result.failure for results in everything.values() for result in results)


if __name__ == "__main__":
    sys.exit(main())
