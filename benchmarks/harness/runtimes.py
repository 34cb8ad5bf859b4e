"""Finds each interpreter. Peers have their own, so their requirements never constrain Farr's."""

import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from harness import HOME, WORK
from harness.records import Runtime


class NotInstalledError(Exception):
    """A contender that this machine cannot run."""


class Runtimes:
    def __init__(self, peers_python: str | None, rscript: str | None) -> None:
        self._given_python = peers_python
        self._rscript = rscript or shutil.which("Rscript")

    def interpreter(self, runtime: Runtime) -> str:
        if runtime == "farr":
            return sys.executable
        if runtime == "r":
            found, remedy = self._rscript, "no Rscript on PATH; give --rscript"
        else:
            found, remedy = self._python, "the peers did not install; give --peers-python"
        if not found:
            raise NotInstalledError(remedy)
        return str(Path(found).absolute())  # not resolved: that would step out of a venv

    @cached_property
    def _python(self) -> str | None:
        return self._given_python or _install_peers()


def _install_peers() -> str | None:
    folder, wanted = WORK / "peers", HOME / "peers.txt"
    python, installed = folder / "bin" / "python", folder / wanted.name
    if not (python.exists() and installed.exists() and installed.read_text() == wanted.read_text()):
        print(f"Installing the Python peers in {folder}", file=sys.stderr)
        create = [sys.executable, "-m", "venv", "--clear", folder]
        install = [python, "-m", "pip", "install", "-q", "-r", wanted]
        if any(subprocess.run(step, stdout=sys.stderr).returncode for step in (create, install)):
            return None
        shutil.copyfile(wanted, installed)
    return str(python)
