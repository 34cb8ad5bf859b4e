"""Prints the times and the ratios."""

import platform
from statistics import geometric_mean

from harness import CORES
from harness.records import Job, Result


def preamble(runs: int, patience: float) -> None:
    print(f"{platform.system()} {platform.machine()}, {CORES} cores.")
    print(f"Times are the best of {runs} runs, or of fewer when calls pass {patience:g} s in all.")
    print("Peers and Farr's pandas frame start with factors encoded; Farr's Polars frame does not.")
    print("Agreement is the largest gap from Farr in an estimate or its error, in standard errors.")
    print("For a figure that has no standard error, such as a test's statistic, it is relative.")
    print("Peak MB is beyond the loaded data and libraries, but for a command it is everything.")


def heading(name: str, job: Job, rows: int) -> None:
    print(f"\n{name}: {job.about}; {rows:,} rows; tolerance {job.tolerance:.0e}", flush=True)


def table(results: list[Result]) -> None:
    first = results[0]
    lines = [["", "seconds", "/ Farr", "runs", "peak MB", "agreement"]]
    for result in results:
        figures, remark = ["", "", "", ""], _trouble(result) or result.agreement
        if result.times:
            relative = f"{result.seconds / first.seconds:.2f}" if first.times else ""
            memory = "" if result.megabytes is None else f"{result.megabytes:.0f}"
            figures = [f"{result.seconds:.4f}", relative, str(len(result.times)), memory]
            if result.contender.yardstick and first.times:
                remark = f"(the first row costs {first.seconds / result.seconds:.1f} of these)"
        lines.append([result.contender.label, *figures, remark])
    print_columns(lines, "<>>>><")


def summary(everything: dict[str, list[Result]], headline: list[str]) -> None:
    ratios = {name: row for name, results in everything.items() if (row := _ratio(name, results))}
    if ratios:
        print("\nThe fastest peer's time over Farr's, worst first")
        lines = [["job", "Farr s", "fastest peer", "peer s", "ratio", "from pandas"]]
        print_columns(lines + [cells for _, cells in sorted(ratios.values())], "<><>>>")
    if counted := [ratios[name][0] for name in headline if name in ratios]:
        print(
            f"\nGeometric mean over {', '.join(name for name in headline if name in ratios)}",
            end="",
        )
        print(
            f" ({len(counted)} of the {len(headline)} headline jobs): {geometric_mean(counted):.2f}"
        )
    jobs_by_trouble: dict[str, list[str]] = {}
    for name, results in everything.items():
        for result in filter(_trouble, results):
            text = f"{result.contender.label} {_trouble(result)}"
            jobs_by_trouble.setdefault(text, []).append(name)
    print()
    for text, names in jobs_by_trouble.items():
        print(f"{text} ({', '.join(names)})")
    if not jobs_by_trouble:
        print("Every contender ran, and all the answers agree.")


def _ratio(name: str, results: list[Result]) -> tuple[float, list[str]] | None:
    """The first contender's ratio, and the job's line in the summary."""
    rated = [r for r in results if r.contender.rated and r.times and not r.failure]
    peers = [result for result in rated if result.contender.runtime != "farr"]
    if not peers or rated[0] is not results[0]:
        return None
    own, peer = results[0], min(peers, key=lambda result: result.seconds)
    ratio = peer.seconds / own.seconds
    from_pandas = [
        f"{peer.seconds / r.seconds:.2f}" for r in rated[1:] if r.contender.runtime == "farr"
    ]
    times = [f"{own.seconds:.4f}", peer.contender.label, f"{peer.seconds:.4f}"]
    return ratio, [name, *times, f"{ratio:.2f}", " ".join(from_pandas)]


def _trouble(result: Result) -> str:
    if result.failure:
        return f"FAILED: {result.failure}"
    return f"skipped: {result.skipped}" if result.skipped else ""


def print_columns(lines: list[list[str]], alignments: str) -> None:
    """Columns with nothing under their heading are left out."""
    columns = [
        [f"{cell:{alignment}{max(map(len, cells))}}" for cell in cells]
        for alignment, *cells in zip(alignments, *lines, strict=True)
        if any(cells[1:])
    ]
    for cells in zip(*columns, strict=True):
        print(("  " + "  ".join(cells)).rstrip(), flush=True)
