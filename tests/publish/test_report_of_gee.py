"""The R code in a GEE's report gives Farr's estimate and interval, from rows in any order."""

import subprocess

import polars as pl
import pytest
from rscript import RSCRIPT
from test_report import no_pictures  # noqa: F401

import farr


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
@pytest.mark.usefixtures("no_pictures", "quiet")
@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "site"},
        {"cluster": "id", "correlation": "ar1", "time": "week", "link": "log"},
        {"cluster": "id", "correlation": "unstructured", "time": "week", "subset": "age > 50"},
    ],
)
def test_the_r_code_sorts_the_rows(options, tmp_path, monkeypatch):
    if subprocess.run([RSCRIPT, "-e", "library(geepack)"], capture_output=True).returncode:
        pytest.skip("no geepack")
    monkeypatch.chdir(tmp_path)
    visits = farr.example("visits").with_columns(drug=(pl.col("arm") == "drug").cast(int))
    visits.sample(fraction=0.9, shuffle=True, seed=1).write_csv("d.csv")
    fit = farr.gee("dizzy ~ drug + age", "d.csv", **options)
    code = farr.report(fit, exposure="drug").r_code
    (tmp_path / "study.R").write_text(f"{code}\ncat('', compare(fit, drug = 1))\n", "utf-8")
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    expected = fit.tidy(exponentiate=True)["estimate", "conf_low", "conf_high"].row(1)
    assert [float(x) for x in ran.stdout.split()[-3:]] == pytest.approx(expected, rel=1e-5)
