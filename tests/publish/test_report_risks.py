"""Reports of competing causes, adjusted risks, restricted means and split follow-up."""

import re
import subprocess

import numpy as np
import polars as pl
import pytest
from rscript import RSCRIPT

import farr

pytestmark = pytest.mark.usefixtures("quiet")
FILE = "study.csv"


@pytest.fixture(autouse=True)
def simulated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, arm = np.random.default_rng(1), np.arange(300) % 2
    cause = rng.choice(["alive", "relapse", "death"], 300, p=[0.2, 0.6, 0.2])
    years = (0.01 + 3 * rng.weibull(np.where(arm, 3, 0.8))).round(3)
    columns = {"arm": np.where(arm, "drug", "control"), "age": rng.normal(60, 9, 300).round()}
    columns |= {"years": years, "cause": cause, "ended": (cause != "alive").astype(int)}
    pl.DataFrame(columns).write_csv(FILE)


def table(report, words):
    (found,) = (table for table in report.tables if words in table.title)
    return found


def again(report):
    names = {}
    exec(report.python_code.replace("report.save(", "str("), names)
    return names["report"]


def test_competing_causes():
    causes, outcome = {"event": "relapse", "censored": "alive"}, "Surv(years, cause)"
    report = farr.report(FILE, outcome, "arm", "age", design="cohort", horizon=2, **causes)
    incidence = farr.cumulative_incidence(f"{outcome} ~ arm", FILE, **causes).at(2)
    assert table(report, "cumulative incidence").tidy()["estimate"].equals(incidence["estimate"])
    assert "Gray's test" in report.methods
    assert "could not be made" not in report.html()
    fit = farr.fine_gray(f"{outcome} ~ arm + age", FILE, **causes)
    ratio = np.exp(fit.coef["armdrug"])
    assert table(report, "two hazard ratios").rows[0].cells[3].startswith(f"{ratio:.2f}")
    assert again(report).answer == report.answer
    report.save("study.toml")
    assert farr.run("study.toml").answer == report.answer
    of_fit = farr.report(fit, exposure="arm")
    assert "subdistribution" in of_fit.answer
    assert "cause-specific" not in of_fit.answer + of_fit.methods
    if RSCRIPT:
        code = f"if (!requireNamespace('cmprsk')) quit(status = 9)\n{report.r_code}"
        done = subprocess.run([RSCRIPT, "-"], input=code, capture_output=True, text=True)
        if done.returncode == 9:
            pytest.skip("R lacks cmprsk")
        assert done.returncode == 0, done.stderr
        in_r = np.array(re.findall(r"\d+\.\d+", done.stdout), float)
        assert np.abs(in_r - ratio).min() < 1e-5


def test_a_trial_with_crossing_hazards_and_exclusions():
    data = farr.keep(FILE, "age > 45")
    report = farr.report(data, "Surv(years, ended)", "arm", "age", design="trial", horizon=2)
    risks = farr.marginal(report.fit, "arm", times=2).means.tidy()
    adjusted = table(report, "Adjusted risk of")
    assert adjusted.tidy()["estimate"].to_list() == pytest.approx(risks["estimate"].to_list())
    assert "number needed to treat" in adjusted.footnotes[-1]
    means = farr.kaplan_meier("Surv(years, ended) ~ arm", data).restricted_mean(2).tidy()
    assert table(report, "restricted mean").tidy()["estimate"].equals(means["estimate"])
    assert "at baseline, after exclusions" in report.tables[0].title


def test_split_follow_up():
    split = farr.split_time("Surv(years, ended)", FILE, at=[1, 2], landmark=0.5)
    report = farr.report(split, "Surv(start, years, ended)", "arm", "age", design="cohort")
    assert again(report).answer == report.answer
    assert "farr.split_time(" in report.r_code
    assert f"{report.fit.rows.used} participants" not in report.html()
    assert "could not be made" not in report.html()
