"""A report's Python and R code repeat the steps that prepared its data, from the raw file."""

import datetime as dt
import pickle
import re
import subprocess

import numpy as np
import polars as pl
import pytest
from rscript import RSCRIPT
from test_report import no_pictures  # noqa: F401

import farr
from farr.data import sampling

pytestmark = pytest.mark.usefixtures("no_pictures", "quiet")
N = 160
RNG = np.random.default_rng(8)
DATA = pl.DataFrame(
    {
        "id": [f"PT{i:03}" for i in range(N)],
        "y": RNG.normal(size=N).round(3),
        "x": RNG.normal(size=N).round(3),
        "Age": pl.Series(RNG.integers(15, 90, N)).scatter([2, 9, 30], None),
        "bmi": pl.Series(RNG.normal(27, 4, N).round(1)).scatter(range(0, N, 13), None),
        "site": RNG.choice(["east", "north", "south", "west"], N),
        "born": [dt.date(1950, 1, 1) + dt.timedelta(int(i)) for i in RNG.integers(0, 9000, N)],
    }
)


def thirds(data):
    data = farr.derive(data, z="cut(bmi, quantile(bmi, 0:3 / 3), include.lowest = TRUE)", no="x")
    return farr.keep(data, {"Adults": "age >= 18", "Not in the east": 'site != "east"'})


def replaced(data):
    data = farr.derive(data, bmi="bmi - mean(bmi)", z='ifelse(bmi > 2, "heavy", site)')
    return farr.derive(farr.keep(data, "bmi < 6"), x="scale(x)")


def dated(data):
    data = farr.derive(data, {"z": '(as.Date("2020-01-01") - born) / 365.25', "over 50": "z > 50"})
    return farr.keep(data, {"Over 50": "`over 50`", "Born by 1968": 'born < "1969-01-01"'})


def withdrawn(data):
    data = farr.keep(data, {"Adults": "Age >= 18", "Consented": '!id %in% c("PT017", "PT101")'})
    return farr.keep(farr.derive(data, z='ifelse(id == "PT044", 0, bmi)'), 'id != "PT150"')


def recoded(data):
    data = farr.derive(
        data,
        years='years_between(born, "2020-06-30")',
        site='recode(site, c("north", "west") ~ "upper", .default = "lower")',
        score="coalesce(row_sum(bmi, Age, min_answered = 1), 0)",
        z="quantile_groups(score + years, 3)",
        x='case_when(x < 0 ~ "low", x < 1 ~ "middle", .default = "high")',
    )
    return farr.keep(data, {"Not near": '!startsWith(site, "n")', "Over 47": "years > 47"})


def sampled(data):
    return thirds(sampling.sampled(farr.keep(data, "y > -2"), 120, seed=1))


def check_code(report, folder, starts_from_file=True):
    exec(report.python_code.replace("report.save", "str"), names := {})
    if starts_from_file:
        assert names["report"].fit.spec.data == report.fit.spec.data
    assert names["report"].answer == report.answer
    export = re.findall(r"(?m)^#   (.*)", report.r_code)
    assert bool(export) != starts_from_file
    if not RSCRIPT:
        pytest.skip("no R")
    exec("\n".join(["import farr", *export]), {})
    (folder / "study.R").write_text(
        f"{report.r_code}\ncat('\\n', coef(summary(fit))[, 1])\n", "utf-8"
    )
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    in_r = list(map(float, ran.stdout.splitlines()[-1].split()))
    assert in_r == pytest.approx(list(report.fit.coef.values()), rel=1e-5)


@pytest.mark.parametrize(
    ("prepare", "file"),
    [
        (thirds, "d.csv"),
        (thirds, "d.dta"),
        (thirds, "d.parquet"),
        (replaced, "d.csv"),
        (dated, "d.csv"),
        (withdrawn, "d.csv"),
        (recoded, "d.csv"),
        (sampled, "d.csv"),
    ],
)
def test_the_code_repeats_every_step(prepare, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if file == "d.dta":
        frame = DATA.drop("born").to_pandas().astype({"site": "category"})
        frame.to_stata(file, write_index=False)
    else:
        (DATA.write_csv if file == "d.csv" else DATA.write_parquet)(file)
    adjust = ["z"] if prepare is replaced else ["z", "site"]
    report = farr.report(prepare(file), "y", "x", adjust)
    assert not re.search(r"PT\d\d\d", re.sub(r"base64,[^\"]*", "", report.html()))
    check_code(report, tmp_path, file != "d.parquet" and prepare is not sampled)


def test_r_reads_the_file_with_the_same_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coded = DATA.with_columns(pl.col("Age").fill_null(999), pl.col("site").replace("west", "süd"))
    table = coded.write_csv(separator=";", decimal_comma=True, null_value="unbekannt")
    (tmp_path / "d.csv").write_text(f"Export\n{table}", "cp1252")
    na = {"*": "unbekannt", "Age": 999}
    data = farr.scan("d.csv", sep=";", decimal=",", skip=1, encoding="cp1252", na=na)
    check_code(farr.report(thirds(data), "y", "x", ["z", "site"]), tmp_path)


def test_a_fit_without_its_data_shows_no_step():
    fit = pickle.loads(pickle.dumps(farr.lm("y ~ x + z", withdrawn(DATA))))
    report = farr.report(fit)
    assert "PT0" not in report.python_code + report.r_code
    assert "the table that was analysed" in report.python_code


def test_a_cluster_that_is_typed_into_a_step_is_withheld():
    data = farr.keep(DATA.with_columns(home=pl.int_range(N) % 20 + 700), "home != 713")
    report = farr.report(data, "y", "x", cluster="home")
    assert "home != &lt;withheld&gt;" in report.html()
    assert "713" not in report.python_code + report.r_code


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
@pytest.mark.parametrize("design", ["trial", "cross_sectional"])
def test_the_code_gives_every_analysis_of_a_report(design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("d.csv")
    report = farr.report(
        farr.derive(thirds("d.csv"), ill="x > 0"),
        ["y", "ill"],
        "site",
        design=design,
        control="west",
        models={"Model 1": ["Age"], "Model 2": ["Age", "z"]},
        sensitivity={"Under 70": {"subset": "Age < 70", "adjust": ["bmi"]}},
    )
    answers = []
    code = re.sub(r"report.save.*", "answers.append(report.answer)", report.python_code)
    exec(code, {"answers": answers})
    assert " ".join(answers[::2]) == report.answer
    (tmp_path / "study.R").write_text(f"options(digits = 12)\n{report.r_code}\n", "utf-8")
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    printed = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", ran.stdout), float)
    for name, fit in report.fits.items():
        slope = list(fit.coef.values())[1]
        assert np.isclose(printed, np.exp(slope) if fit.is_ratio else slope, rtol=1e-4).any(), name


@pytest.mark.parametrize("columns", [["id", "site", "Age"], ["site", "Age"]])
def test_reshaped_data_is_counted_in_people_and_reshaped_in_code(columns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.select(*columns, pain_6="y", pain_12="x", pain_24=pl.col("bmi") / 10).write_csv("d.csv")
    long = farr.pivot_longer(farr.keep("d.csv", {"Adults": "Age >= 18"}), "pain")
    report = farr.report(long, "pain", "site", ["visit"], id="id")
    adults = DATA.filter(pl.col("Age") >= 18)
    lost, lacking = N - len(adults), adults["bmi"].null_count()
    check_code(report, tmp_path)
    assert f"Of {N} participants ({3 * N} observations), we excluded {3 * lost} " in report.html()
    assert f"left {len(adults)} participants ({3 * len(adults) - lacking} obs" in report.html()
