"""Time six everyday calls against R, from a data frame to a tidy table, on small studies.

Each call cycles through several simulated studies, so nothing that is kept from one call's rows can
help the next. Every tool gets its categories as text, and some values are missing. The exit status
is 1 if an answer differs from R's.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import HOME
from harness.report import print_columns

import farr

SIZES = (200, 5_000, 50_000)
STUDIES = 5
TOLERANCE = 1e-3  # of each figure, or of 0.01 if that is larger: R's glm stops early
TERMS = "age + bmi + sex + arm + smoking"
COEFFICIENTS = ["estimate", "std_error"]
# Each call, and the columns of its table that are checked. scripts/everyday.R has R's calls.
CALLS = {
    "lm": (lambda d: farr.lm(f"sbp ~ {TERMS}", d), COEFFICIENTS),
    "glm": (lambda d: farr.glm(f"died ~ {TERMS}", d, "binomial"), COEFFICIENTS),
    "cox": (lambda d: farr.cox(f"Surv(days, died) ~ {TERMS}", d), COEFFICIENTS),
    "t_test": (lambda d: farr.t_test("sbp ~ arm", d), ["statistic", "df", "p_value"]),
    "chisq_test": (lambda d: farr.chisq_test("smoking ~ arm", d), ["statistic", "df", "p_value"]),
    "kaplan_meier": (
        lambda d: farr.kaplan_meier("Surv(days, died) ~ arm", d),
        ["time", "n_risk", "n_event", "estimate", "conf_low", "conf_high"],
    ),
}


def study(rows: int, seed: int) -> pl.DataFrame:
    """A simulated trial, in which 2% of three columns are missing."""
    random = np.random.default_rng([rows, seed])
    age, bmi = random.normal(60, 9, rows).round(), random.normal(27, 4, rows).round(1)
    sex, arm = random.choice(["female", "male"], rows), random.choice(["drug", "placebo"], rows)
    smoking = random.choice(["never", "former", "current"], rows, p=[0.5, 0.3, 0.2])
    risk = (age - 60) / 30 + (bmi - 27) / 30 + (smoking == "current") / 2 - (arm == "drug") / 4
    death, exit_ = random.exponential(2500 * np.exp(-risk)), random.uniform(365, 1825, rows)
    frame = pl.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "age": age.astype(int),
            "bmi": bmi,
            "sex": sex,
            "arm": arm,
            "smoking": smoking,
            "sbp": random.normal(135 + 8 * risk, 15).round(1),
            "days": np.ceil(np.minimum(death, exit_)).astype(int),
            "died": (death < exit_).astype(int),
        }
    )
    return frame.with_columns(
        pl.when(pl.Series(random.random(rows) > 0.02)).then(name).alias(name)
        for name in ("bmi", "smoking", "sbp")
    )


def seconds_per_call(call: Callable, frames: Sequence, options: argparse.Namespace) -> float:
    """The best of many short runs, each of whole cycles through the frames."""
    clock = time.process_time if options.cpu else time.perf_counter
    best, spent = math.inf, 0.0
    while spent < options.seconds:
        start, calls, elapsed = clock(), 0, 0.0
        while elapsed < shortest_run(options):
            for frame in frames:
                call(frame).tidy()
            calls, elapsed = calls + len(frames), clock() - start
        best, spent = min(best, elapsed / calls), spent + elapsed
    return best


def shortest_run(options: argparse.Namespace) -> float:
    return 0.02 if options.cpu else 0.002  # R counts processor time in milliseconds


def in_r(paths: Sequence[Path], options: argparse.Namespace) -> dict[str, tuple[float, np.ndarray]]:
    """Each call's time, and its figures for all the studies."""
    settings = [TERMS, ",".join(options.calls), options.cpu, options.seconds, shortest_run(options)]
    command = [options.rscript, HOME / "scripts" / "everyday.R", *map(str, settings), *paths]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {
        name: (float(seconds), np.array(figures, float))
        for name, seconds, *figures in map(str.split, lines.replace("NA", "nan").splitlines())
    }


def agrees(name: str, frames: Sequence, expected: np.ndarray) -> bool:
    call, columns = CALLS[name]
    found = np.concatenate([call(d).tidy()[columns].to_numpy().ravel("F") for d in frames])
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=TOLERANCE, atol=TOLERANCE / 100, equal_nan=True
    )


def compare_at(rows: int, options: argparse.Namespace) -> bool:
    """Print the times and ratios for one size, and say whether every answer agrees."""
    frames = [study(rows, seed) for seed in range(STUDIES)]
    inputs = {"Polars": frames, "pandas": [frame.to_pandas() for frame in frames]}
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.csv") for i in range(STUDIES)]
        for frame, path in zip(frames, paths, strict=True):
            frame.write_csv(path)
        reference = in_r(paths, options)
    lines = [["", "R ms", "Polars ms", "ratio", "pandas ms", "ratio", "answers"]]
    ratios: dict[str, list[float]] = {kind: [] for kind in inputs}
    verdicts = []
    for name, (r_seconds, expected) in reference.items():
        cells = [name, f"{1000 * r_seconds:.3f}"]
        verdicts.append(all(agrees(name, given, expected) for given in inputs.values()))
        for kind, given in inputs.items():
            seconds = seconds_per_call(CALLS[name][0], given, options)
            ratios[kind].append(r_seconds / seconds)
            cells += [f"{1000 * seconds:.3f}", f"{r_seconds / seconds:.2f}"]
        lines.append([*cells, "agree" if verdicts[-1] else "DIFFER"])
    means = [cell for each in ratios.values() for cell in ("", f"{geometric_mean(each):.2f}")]
    print(f"\n{rows:,} rows; a ratio is R's time over Farr's")
    print_columns([*lines, ["geometric mean", "", *means, ""]], "<>>>>><")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("calls", nargs="*", default=list(CALLS), help=f"any of {', '.join(CALLS)} (default: all)")
    add("--rows", type=int, action="append", help=f"repeat it for several (default: {SIZES})")
    add("--seconds", type=float, default=0.5, help="spent on each timing (default: 0.5)")
    add("--cpu", action="store_true", help="count processor time, over all threads")
    add("--rscript", default=os.environ.get("FARR_RSCRIPT") or "Rscript")
    options = parser.parse_args()
    if unknown := [name for name in options.calls if name not in CALLS]:
        parser.error(f"there is no call {unknown[0]}")
    agreed = [compare_at(rows, options) for rows in options.rows or SIZES]
    return not all(agreed)


if __name__ == "__main__":
    sys.exit(main())
