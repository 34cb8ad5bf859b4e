"""A report's R code selects the rows that Farr did, by dates and single-precision numbers."""

import datetime as dt
import re
import subprocess

import numpy as np
import polars as pl
import pytest
from rscript import RSCRIPT
from test_report import no_pictures  # noqa: F401

import farr

RNG = np.random.default_rng(3)
CAME = [dt.datetime(2021, 3, 27, tzinfo=dt.UTC) + dt.timedelta(hours=h) for h in range(90)]
DATA = (
    pl.DataFrame(
        {
            "y": RNG.normal(size=90),
            "x": RNG.normal(size=90),
            "hba1c": RNG.choice([5.6, 5.7, 5.8, 6.4], 90).astype(np.float32),
            "came": pl.Series(CAME).dt.convert_time_zone("America/St_Johns").scatter(3, None),
        }
    )
    .with_columns(
        left=pl.col("came") + pl.duration(hours=pl.int_range(90) % 5 + 6),
        day=pl.col("came").dt.date(),
    )
    .with_columns(stay=pl.col("left") - pl.col("came"))
)


def write_stata(path):
    """The library writes only doubles, so this one is left to pandas."""
    DATA.select("y", "x", "hba1c").to_pandas().to_stata(path, write_index=False)


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
@pytest.mark.usefixtures("no_pictures", "quiet")
@pytest.mark.parametrize(
    ("file", "subset", "adjust"),
    [
        ("d.dta", "hba1c >= 5.7", "factor(hba1c)"),
        ("d.dta", "hba1c %in% c(5.7, 5.8, 6.4)", "cut(hba1c, c(0, 5.8, 9))"),
        ("d.parquet", "hba1c != 5.7 & came >= '2021-03-28'", "day"),
        ("d.parquet", "(left - came) * 24 >= 8", "I(left - came)"),
        ("d.parquet", "stay > 0.3", "stay"),
        ("d.parquet", "came <= '2021-03-29T05:00+02:00' & day != '2021-03-27'", "hba1c"),
        ("d.parquet", "floor(came) %in% c('2021-03-28', '2021-03-29')", "hba1c"),
    ],
)
def test_the_r_code_selects_the_same_rows(file, subset, adjust, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (write_stata if file == "d.dta" else DATA.write_parquet)(file)
    report = farr.report(file, "y", "x", [adjust], subset=subset)
    exec("\n".join(["import farr", *re.findall(r"(?m)^#   (.*)", report.r_code)]), {})
    (tmp_path / "study.R").write_text(f"{report.r_code}\ncat('', coef(fit)['x'])\n", "utf-8")
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert float(ran.stdout.split()[-1]) == pytest.approx(report.fit.coef["x"], rel=1e-5)
