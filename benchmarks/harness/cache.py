"""Workload files, simulated once and kept until the code that makes them changes."""

import hashlib
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from harness import HOME, WORK


def files(workload: str, rows: int) -> dict[str, str]:
    folder = _folder(workload, rows, "table")
    return {kind: str(folder / f"table.{kind}") for kind in ("csv", "parquet")}


def parts(workload: str, rows: int) -> Path:
    return _folder(workload, rows, "parts")


def _folder(workload: str, rows: int, layout: str) -> Path:
    script, examples = HOME / "workloads.py", Path(find_spec("farr.data.examples").origin)
    version = hashlib.sha256(script.read_bytes() + examples.read_bytes()).hexdigest()
    home = WORK / f"{workload}-{rows}-{layout}"
    folder = home / "data"
    done = home / version  # written last, so that an interrupted file is never used
    if not done.exists():
        shutil.rmtree(home, ignore_errors=True)
        folder.mkdir(parents=True)
        if subprocess.run([sys.executable, script, workload, str(rows), folder, layout]).returncode:
            sys.exit(f"The {workload} table could not be made.")
        done.touch()
    return folder
