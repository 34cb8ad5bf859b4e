"""Time whole processes on folders of Parquet parts, with their peak memory.

It simulates the folders that it is not given. The exit status is 1 if an answer differs or a
contender fails.
"""

import argparse
import math
import sys
from pathlib import Path

from contenders import xs
from harness import cache, report
from harness.agreement import compare
from harness.measure import read_answer, recording_trouble
from harness.options import add_runtimes, positive
from harness.process import execute
from harness.records import Command, Result
from harness.runtimes import Runtimes
from jobs import SCREENING_FORMULA

COUNT = (
    "import sys, polars as p; print(p.scan_parquet(sys.argv[1]).select(p.len()).collect()[0, 0])"
)


def farr(label: str, *arguments: str, yardstick: bool = False) -> Command:
    line = ["-m", "farr", *arguments, "{folder}", "--format", "csv"]
    return Command(label, "farr", line, rated=not yardstick, yardstick=yardstick)


def script(label: str, name: str) -> Command:
    return Command(label, "python", [f"scripts/{name}.py", "{folder}"])


LM = farr("farr lm", "lm", SCREENING_FORMULA)
LOGISTIC = "I(DIS <= 2) ~ factor(SEX) + factor(BTH_G) + BMI + FBS"
# For each folder: its workload, the divisor of --rows, and the contenders.
FOLDERS = {
    "screening": (
        "screening",
        1,
        [
            LM,
            script("DuckDB, grouping", "lm_duckdb_groups"),
            farr("farr glm, logistic", "glm", LOGISTIC, yardstick=True),
        ],
    ),
    "tenth": ("screening", 10, [LM]),
    "wide": (
        "wide",
        5,
        [
            farr("farr lm", "lm", " + ".join(["y ~ arm", *xs(10)])),
            script("DuckDB, sums of products", "lm_duckdb_sums"),
            script("Polars batches and NumPy", "lm_polars_batches"),
        ],
    ),
}


def parts_folder(text: str) -> Path:
    if not any(Path(text).glob("*.parquet")):
        raise argparse.ArgumentTypeError(f"{text} is not a folder of Parquet parts")
    return Path(text).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=positive, default=100_000_000, help="of the screening table (default: 1e8)")
    add("--runs", type=positive, default=2, help="runs to take the best of (default: 2)")
    add("--screening", type=parts_folder, metavar="FOLDER", help="parts of the screening table")
    add("--tenth", type=parts_folder, metavar="FOLDER", help="the same with a tenth of the rows")
    add(
        "--wide",
        "--cohort",
        type=parts_folder,
        metavar="FOLDER",
        help="parts with y, arm and x1 to x10",
    )
    add_runtimes(parser)
    return parser.parse_args()


def measure(
    commands: list[Command], folder: Path, sample: Path, runtimes: Runtimes, runs: int
) -> list[Result]:
    """A first run on a small sample compiles the bytecode. Then the commands take turns."""
    results = [Result(command) for command in commands]
    for data in [sample, *[folder] * runs]:
        for result in (r for r in results if not (r.skipped or r.failure)):
            with recording_trouble(result):
                command = result.contender
                arguments = [part.format(folder=data) for part in command.arguments]
                finished = execute([runtimes.interpreter(command.runtime), *arguments])
                if data is folder:
                    result.answer = read_answer(finished.output)
                    result.times.append(finished.seconds)
                    result.megabytes = max(result.megabytes or 0, finished.megabytes)
    return results


def main() -> int:
    options = parse_options()
    runtimes = Runtimes(options.peers_python, options.rscript)
    print(f"Whole processes, the best of {options.runs} runs.")
    everything, rows = {}, {}
    for name, (workload, divisor, commands) in FOLDERS.items():
        wanted = math.ceil(rows.get("screening", options.rows) / divisor)
        folder = getattr(options, name) or cache.parts(workload, wanted)
        rows[name] = int(execute([sys.executable, "-c", COUNT, f"{folder}/*.parquet"]).output)
        print(f"\n{name}: {rows[name]:,} rows", flush=True)
        results = measure(commands, folder, cache.parts(workload, 20_000), runtimes, options.runs)
        compare(results, tolerance=1e-5)
        report.table(results)
        everything[name] = results
    report.summary(everything, headline=[])
    (lm, _, logistic), (tenth,) = everything["screening"], everything["tenth"]
    if lm.times and logistic.times:
        print(f"Logistic regression takes {logistic.seconds / lm.seconds:.1f} times as long as lm.")
    if lm.times and tenth.times:
        print(
            f"{rows['screening'] / rows['tenth']:.3g} times the rows take "
            f"{lm.seconds / tenth.seconds:.1f} times the time "
            f"and {lm.megabytes / tenth.megabytes:.1f} times the memory."
        )
    return any(result.failure for results in everything.values() for result in results)


if __name__ == "__main__":
    sys.exit(main())
