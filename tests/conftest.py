import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import farr
from farr.cli.main import app
from farr.engine import products, rows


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


@pytest.fixture
def use_blocks(monkeypatch):
    """Send small data down the path of large data: many blocks, threads, and sums by cell."""

    def use(size):
        monkeypatch.setattr(products, "LITTLE_WORK", 0)
        for name in ("MIN_BLOCK_ROWS", "MAX_BLOCK_ROWS", "PROBE_ROWS"):
            monkeypatch.setattr(rows, name, size)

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
