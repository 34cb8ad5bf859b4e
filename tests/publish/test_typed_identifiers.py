"""An identifier that is typed into a formula or a subset stays out of a report and its code."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from rscript import RSCRIPT

import farr


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize(
    ("formula", "subset"),
    [
        ('y ~ x + I(id == "PT17")', None),
        ("y ~ I(id %in% c('PT17', 'PT18', 'PT19')) + x", None),
        ('y ~ x + I(id == "PT17") + I(id == "PT18")', None),
        ("y ~ x", "as.numeric(id) != 7017"),
        ("y ~ x", "!(as.integer(id) %in% c(7017, 7018, 7099))"),
    ],
)
def test_the_report_withholds_it_and_its_code_runs(formula, subset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = np.random.default_rng(1).normal(size=(2, 60))
    labels = {7000 + i: f"PT{i:02}" for i in range(60)}
    table = pd.DataFrame({"y": y, "x": x, "id": list(labels)})
    table.to_stata("d.dta", write_index=False, value_labels={"id": labels})
    fit = farr.lm(formula, "d.dta", subset=subset)
    report = farr.report(fit, exposure=fit.design.terms[0].name)
    page = re.sub(r"base64,[^\"]*", "", report.html())
    assert not re.findall(r".{0,60}(?:PT\d\d|\b70\d\d\b).{0,20}", page)
    exec(report.python_code.replace("report.save", "str"), names := {})
    assert names["report"].answer == report.answer
    if RSCRIPT:
        (tmp_path / "study.R").write_text(f"{report.r_code}\ncat('', coef(fit)['x'])\n", "utf-8")
        ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        assert "NA" not in ran.stdout
        assert float(ran.stdout.split()[-1]) == pytest.approx(fit.coef["x"], rel=1e-5)


@pytest.mark.usefixtures("quiet")
def test_subgroups_withhold_it_too():
    data = farr.example("cohort", rows=200).to_pandas().assign(id=[f"PT{i}" for i in range(200)])
    report = farr.report(data, "sbp", "age", by=['id %in% c("PT17", "PT18", "PT19")'])
    assert not re.search(r"PT\d", re.sub(r"base64,[^\"]*", "", report.html()))
    assert "id %in% c(<withheld>" in report.methods
