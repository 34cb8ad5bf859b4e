"""Models that publish/ was not written for are described from their typed facts alone."""

import re
import subprocess

import numpy as np
import pytest
from rscript import RSCRIPT

import farr

pytestmark = pytest.mark.usefixtures("quiet")
MODELS = {
    "probit": ("ordinal", "response", {"link": "probit"}, "probit difference"),
    "cloglog": ("ordinal", "response", {"link": "cloglog"}, "log-log difference"),
    "theta": ("glm", "admissions", {"family": "negative_binomial", "theta": 2}, "rate ratio"),
}


@pytest.fixture(params=MODELS, scope="module")
def case(request, tmp_path_factory):
    model, outcome, options, measure = MODELS[request.param]
    path = tmp_path_factory.mktemp("links") / "study.parquet"
    farr.example("cohort", rows=500).write_parquet(path)
    fit = getattr(farr, model)(f"{outcome} ~ sex + age", path, **options)
    return fit, farr.report(fit, exposure="sex"), measure, path.parent


def test_the_words_name_the_models_measure(case):
    fit, report, measure, _ = case
    page = re.sub(r"base64,[^\"]*", "", report.html())
    assert measure in str(farr.regression_table(fit)).lower()
    for text in (farr.explain(fit), farr.regression_table(fit), farr.plot(fit).caption, page):
        assert fit.info.measure.quantity in str(text).lower()
        assert not re.search(r"odds|logistic", str(text), re.IGNORECASE)
    assert "odds" not in farr.explain(farr.check(fit))


@pytest.mark.skipif(not RSCRIPT, reason="RSCRIPT is not set")
def test_the_code_gives_the_same_numbers(case, monkeypatch):
    fit, report, _, folder = case
    monkeypatch.chdir(folder)
    exec(report.python_code.replace("report.save", "str"), names := {})
    assert names["report"].answer == report.answer
    exec("\n".join(["import farr", *re.findall(r"(?m)^#   (.*)", report.r_code)]), {})
    (folder / "study.R").write_text(f"{report.r_code}\ncat('', compare(fit, sexmale = 1))\n")
    ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    row = fit.tidy(exponentiate=fit.is_ratio).filter(term="sexmale")
    expected = row.select("estimate", "conf_low", "conf_high").row(0)
    np.testing.assert_allclose(list(map(float, ran.stdout.split()[-3:])), expected, rtol=1e-5)


@pytest.mark.parametrize("function", [farr.explain, farr.plot])
def test_a_result_of_unknown_type_is_refused(function):
    with pytest.raises(farr.FarrError, match="this ellipsis"):
        function(...)
