import gzip
import shutil
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from parts import ROWS, write_parts

import farr
from farr.cli.main import app
from farr.core.tuning import tuning


@pytest.fixture
def shared_data():
    """Public data that may not be committed. Tests that need it are skipped where it is absent."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data")
    return folder


@pytest.fixture
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", farr.FarrWarning)
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no Chromium")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def use_blocks(monkeypatch):
    """Send small data down the path of large data: many blocks, threads, and sums by cell."""

    def use(size):
        monkeypatch.setattr(tuning, "dense_work", 0)
        for name in ("min_block_rows", "max_block_rows", "pilot_rows"):
            monkeypatch.setattr(tuning, name, size)

    return use


@pytest.fixture
def run():
    return lambda *arguments: CliRunner().invoke(app, [str(a) for a in arguments])


@pytest.fixture(scope="session")
def trial():
    """A simulated table with no gaps, except in `gappy`."""
    rng, n = np.random.default_rng(11), 400
    x, z = rng.normal(50, 10, n), rng.gamma(3, 2, n)
    arm, site = rng.integers(0, 3, n), rng.integers(0, 12, n)
    return pl.DataFrame(
        {
            "y": 2 + 0.3 * x - 0.5 * z + arm + np.sin(site) + rng.normal(size=n),
            "x": x,
            "z": z,
            "arm": np.array(["control", "High", "low"])[arm],
            "site": site,
            "female": rng.random(n) < 0.5,
            "w": rng.integers(1, 4, n),
            "gappy": pl.Series(np.where(rng.random(n) < 0.1, np.nan, z * x), nan_to_null=True),
        }
    )


@pytest.fixture(scope="module")
def awkward():
    """Sorted. A level, a decimal, a gap and a code each appear first in the last part."""
    rng, late = np.random.default_rng(9), np.arange(ROWS) >= ROWS - 300
    x, stage = np.sort(rng.normal(50, 10, ROWS)), np.sort(rng.integers(1, 4, ROWS)) + 5 * late
    arm = np.where(late & (rng.random(ROWS) < 0.5), "Added", rng.choice(["b", "c"], ROWS))
    dose = rng.integers(0, 40, ROWS) + 0.5 * late
    score = 0.04 * (x - 50) + 0.4 * (arm == "c") + 0.01 * dose
    return pl.DataFrame(
        {
            "x": x.round(3),
            "stage": stage,
            "arm": arm,
            "dose": dose,
            "gappy": pl.Series(rng.normal(size=ROWS).round(2)).scatter(
                np.flatnonzero(late)[::7], None
            ),
            "clinic": rng.integers(0, 400, ROWS),
            "w": rng.integers(0, 4, ROWS),
            "y": (score + rng.normal(size=ROWS)).round(4),
            "sick": (rng.logistic(score) > 1).astype(int),
            "visits": rng.poisson(np.exp(score) * rng.gamma(2, 0.5, ROWS)),
            "grade": np.digitize(rng.logistic(score), [-0.5, 1]),
            "time": np.ceil(rng.exponential(100 * np.exp(-score))),
        }
    )


@pytest.fixture
def as_large(monkeypatch, use_blocks):
    """Nothing is held in memory, and files are cut into many pieces."""

    def use(size=700):
        use_blocks(size)
        monkeypatch.setattr(tuning, "pilot_rows", 60)
        for module, name, value in (
            (tuning, "large_text_bytes", 0),
            (tuning, "whole_text_bytes", 0),
            (tuning, "large_file_values", 0),
            (tuning, "stretch_bytes", 70_000),
            (tuning, "opening_bytes", 20_000),
            (tuning, "piece_rows", size),
            (tuning, "query_batch_rows", 1100),
            (tuning, "held_values", 0),
            (tuning, "scratch_memory_bytes", 0),
            (tuning, "task_rows", 2000),
        ):
            monkeypatch.setattr(module, name, value)

    return use


@pytest.fixture(scope="module")
def forms(awkward, tmp_path_factory):
    root = tmp_path_factory.mktemp("forms")
    awkward.write_csv(root / "one.csv")
    awkward.write_parquet(root / "one.parquet", row_group_size=900)
    (root / "one.csv.gz").write_bytes(gzip.compress((root / "one.csv").read_bytes()))
    untidy = awkward.write_csv(separator=";", decimal_comma=True, null_value="NA")
    (root / "untidy.csv").write_text(f"Export of visits\n\n{untidy}", newline="\r\n")
    awkward.write_parquet(root / "hive", partition_by="stage")
    (root / "hive" / "_SUCCESS").touch()
    return {
        **{
            kind: write_parts(awkward, root / kind, f".{kind}")
            for kind in ("parquet", "csv", "arrow")
        },
        **{
            name: root / name
            for name in ("one.csv", "one.parquet", "one.csv.gz", "untidy.csv", "hive")
        },
        "glob": str(root / "csv" / "part-*.csv"),
        "lazy": pl.scan_parquet(root / "one.parquet"),
    }


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **settings)
    with cluster, Client(cluster, set_as_default=False) as own:
        yield own
