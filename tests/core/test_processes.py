"""Farr in a worker process, and as a command on Windows."""

import subprocess
import sys

import click
import pytest

from farr.cli import main

POOL = """
import multiprocessing, sys
import farr, polars as pl

def fit(data):
    try:
        if data == "test":
            return farr.chisq_test(list("ab") * 20, list("aabb") * 10).p_value
        return farr.lm("y ~ x", pl.scan_csv(sys.argv[2]) if data == "lazy" else data).rows.used
    except farr.FarrError as error:
        return error

if __name__ == "__main__":
    columns = {"x": list("ababa"), "y": [1, 3, 2, 5, 4]}
    {parent}
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        for data in (columns, sys.argv[2], "lazy", "test", "example:screening"):
            print(pool.apply_async(fit, [data]).get(30))
"""


def in_pool(folder, method, parent):
    (folder / "d.csv").write_text("x,y\na,1\nb,3\na,2\nb,5\na,4\n")
    (folder / "pool.py").write_text(POOL.replace("{parent}", parent))
    command = [sys.executable, folder / "pool.py", method, folder / "d.csv"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.parametrize("parent", ["fit(sys.argv[2])", "pl.read_csv(sys.argv[2])"])
def test_a_forked_worker_stops_and_names_spawn(parent, tmp_path):
    assert ['get_context("spawn")' in line for line in in_pool(tmp_path, "fork", parent)] == [
        True
    ] * 5


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.parametrize(("method", "parent"), [("spawn", "fit(columns)"), ("fork", "pass")])
def test_other_workers_fit(method, parent, tmp_path):
    assert in_pool(tmp_path, method, parent)[:4] == ["5", "5", "5", "1.0"]


def test_click_is_told_not_to_expand_arguments_on_windows(monkeypatch):
    given = {}
    monkeypatch.setattr(click.Group, "main", lambda self, **options: given.update(options))
    for name in ("disable", "freeze"):
        monkeypatch.setattr(main.gc, name, lambda: None)
    monkeypatch.setattr(sys, "stdout", None)
    main.main()
    assert given["windows_expand_args"] is False
