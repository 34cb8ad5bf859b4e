"""Time every public function and command, beside the obvious call in R, in milliseconds.

It looks for what is slow; run.py is what checks answers. The exit status is 1 if a function or
command has no case in sweep_cases.py, or if a case fails.
"""

import argparse
import inspect
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from adapters import memory
from harness import cache
from harness.options import add_runtimes, positive
from harness.process import ProcessError, execute
from harness.report import print_columns
from harness.runtimes import NotInstalledError, Runtimes
from sweep_cases import COMMANDS, FITS, FUNCTIONS, R_ON_SMALL_TABLES_ONLY

import farr
from farr.cli.main import app

FRAMES, FILES = ["polars", "pandas"], ["csv", "parquet"]
COLUMNS = {"x": "sbp", "p": "chance"}
RUNS, PATIENCE = 5, 0.25  # no more runs once they and their fits have taken this many seconds
GROWTH_LIMIT = 11
NOISE_MEGABYTES = 5  # allocators keep about this much, so a smaller peak counts as this

failures: list[str] = []


def load(rows: int, wanted: list[str]) -> dict:
    files = cache.files("clinical", rows)
    frame = pl.read_parquet(files["parquet"])
    forms = {"polars": frame, "pandas": frame.to_pandas(), **files}
    return {source: forms[source] for source in wanted}


def inputs(call, data) -> list | None:
    """None if the call does not take data in this form. Fits are new, since they keep results."""
    (name,) = inspect.signature(call).parameters
    if name in FITS:
        return [FITS[name](data)]
    if name in COLUMNS:
        return None if isinstance(data, str) else [data[COLUMNS[name]]]
    return [data] if name == "d" or isinstance(data, str) else None


def run(call, arguments: list) -> float:
    start = time.perf_counter()
    result = call(*arguments)
    if hasattr(result, "tidy"):  # some results put off their work until they are read
        result.tidy()
    return time.perf_counter() - start


def time_function(name: str, data, label: str) -> float | None:
    call, times, start = FUNCTIONS[name][0], [], time.perf_counter()
    try:
        while len(times) < RUNS and time.perf_counter() - start < PATIENCE:
            if (arguments := inputs(call, data)) is None:
                return None
            times.append(run(call, arguments))
    except Exception as error:
        failures.append(f"{name}, {label}: {error!r}")
        return None
    return min(times)


def time_command(name: str, path: str) -> float | None:
    with TemporaryDirectory() as folder:
        places = {"DATA": path, "OUT.csv": f"{folder}/out.csv", "OUT.html": f"{folder}/out.html"}
        arguments = [places.get(part, part) for part in COMMANDS[name]]
        try:
            return execute([sys.executable, "-m", "farr", name, *arguments]).seconds
        except (ProcessError, NotInstalledError) as error:
            failures.append(f"farr {name}, {path}: {error}")
            return None


def time_r(names: list[str], rows: int, runtimes: Runtimes) -> dict[str, float]:
    left_out = R_ON_SMALL_TABLES_ONLY if rows > 10_000 else ()
    calls = [f"{n}\t{FUNCTIONS[n][1]}\n" for n in names if FUNCTIONS[n][1] and n not in left_out]
    with TemporaryDirectory() as folder:
        (listing := Path(folder, "calls")).write_text("".join(calls))
        arguments = ["scripts/sweep.R", cache.files("clinical", rows)["csv"], str(listing)]
        try:
            output = execute([runtimes.interpreter("r"), *arguments]).output
        except (ProcessError, NotInstalledError) as error:
            print(f"R is left out: {error}")
            return {}
    times = {}
    for name, outcome in (line.split("\t") for line in output.splitlines() if "\t" in line):
        try:
            times[name] = float(outcome)
        except ValueError:
            print(f"R could not do {name}: {outcome}")
    return times


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{1000 * seconds:.{3 if seconds < 0.001 else 1}f}"


def print_line(name: str, cells: list[str]) -> None:
    print(f"  {name:22}", *(f"{cell:>9}" for cell in cells), flush=True)


def sweep_functions(names: list[str], rows: int, sources: list[str], runtimes: Runtimes) -> None:
    print(f"\nFunctions, {rows:,} rows. A function of a fit starts from a finished one.")
    forms, from_frames = load(rows, sources), {}
    print_line("", sources)
    for name in names:
        times = {s: time_function(name, data, f"{s}, {rows:,} rows") for s, data in forms.items()}
        print_line(name, [milliseconds(seconds) for seconds in times.values()])
        if found := [(times[source], source) for source in FRAMES if times.get(source)]:
            from_frames[name] = max(found)
    in_r = time_r(list(from_frames), rows, runtimes)
    print(f"\nR's time over Farr's from its slower frame, {rows:,} rows, worst first")
    lines = [["", "frame", "Farr", "R", "ratio"]]
    for name in sorted(in_r, key=lambda name: in_r[name] / from_frames[name][0]):
        (own, source), peer = from_frames[name], in_r[name]
        lines.append([name, source, milliseconds(own), milliseconds(peer), f"{peer / own:.2f}"])
    print_columns(lines, "<<>>>")


def sweep_commands(names: list[str], rows: int, sources: list[str]) -> None:
    print(f"\nCommands as whole processes, {rows:,} rows, one run each")
    files, kinds = cache.files("clinical", rows), [kind for kind in FILES if kind in sources]
    print_line("", kinds)
    for name in names:
        print_line(name, [milliseconds(time_command(name, files[kind])) for kind in kinds])


def cost(name: str, forms: dict, rows: int) -> tuple[float, float] | None:
    """Seconds and peak megabytes, from the first form of data that the function takes."""
    for source, data in forms.items():
        if seconds := time_function(name, data, f"{source}, {rows:,} rows"):
            call = FUNCTIONS[name][0]
            arguments = inputs(call, data)
            if (before := memory.reset_peak(settling_seconds=0)) is None:
                sys.exit("--growth needs Linux, to measure peak memory.")
            run(call, arguments)
            return seconds, memory.peak() - before
    return None


def sweep_growth(names: list[str], rows: int, sources: list[str]) -> None:
    tenth, costs = rows // 10, []
    for size in (tenth, rows):  # all the small runs first, lest they reuse the large runs' pages
        forms = load(size, sources)
        costs.append({name: cost(name, forms, size) for name in names})
    ranked = []
    for name in (name for name in names if costs[0][name] and costs[1][name]):
        (short, small), (long, large) = costs[0][name], costs[1][name]
        slower, larger = long / short, large / max(small, NOISE_MEGABYTES)
        flag = f"over {GROWTH_LIMIT}" if max(slower, larger) > GROWTH_LIMIT else ""
        times = [milliseconds(short), milliseconds(long), f"{slower:.1f}"]
        peaks = [f"{small:.0f}", f"{large:.0f}", f"{larger:.1f}"]
        ranked.append((-max(slower, larger), [name, *times, *peaks, flag]))
    print(f"\nGrowth from {tenth:,} to {rows:,} rows, worst first")
    heading = ["", "ms", "ms", "times", "MB", "MB", "times", ""]
    print_columns([heading, *(cells for _, cells in sorted(ranked))], "<>>>>>><")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="functions and commands (default: all)")
    add("--rows", type=positive, nargs="+", default=[1000, 1_000_000], help="default: 1e3 1e6")
    add("--sources", nargs="+", choices=FRAMES + FILES, default=FRAMES + FILES)
    add("--only", choices=["functions", "commands"])
    add("--growth", action="store_true", help="compare the most rows with a tenth of them")
    add_runtimes(parser)
    options = parser.parse_args()
    if unknown := set(options.names) - {*FUNCTIONS, *COMMANDS}:
        parser.error(f"there is no case for {', '.join(sorted(unknown))}")
    return options


def main() -> int:
    options = parse_options()
    public = {name for name in farr.__all__ if inspect.isfunction(getattr(farr, name))}
    if missing := [*sorted(public - set(FUNCTIONS)), *sorted(set(app.commands) - set(COMMANDS))]:
        sys.exit(f"Add to sweep_cases.py: {', '.join(missing)}")
    functions, commands = (
        [name for name in cases if not options.names or name in options.names]
        for cases in (FUNCTIONS, COMMANDS)
    )
    warnings.simplefilter("ignore", farr.FarrWarning)
    if options.only != "commands":
        for source, data in load(1000, ["polars", "csv"]).items():  # so that imports are not timed
            for name in functions:
                time_function(name, data, f"{source}, warming up")
    if options.growth:
        sweep_growth(functions, max(options.rows), options.sources)
    else:
        runtimes = Runtimes(options.peers_python, options.rscript)
        for rows in options.rows if functions and options.only != "commands" else ():
            sweep_functions(functions, rows, options.sources, runtimes)
        if commands and options.only != "functions":
            for name in ("report", "cox"):  # between them, they compile nearly all the bytecode
                time_command(name, cache.files("clinical", 1000)["csv"])
            for rows in options.rows:
                sweep_commands(commands, rows, options.sources)
    for failure in failures:
        print(f"FAILED: {failure}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
