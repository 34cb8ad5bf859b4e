"""Marked identifiers, planted in every role, reach no report, table, figure, JSON or code."""

import re
import subprocess
import zipfile

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from rscript import RSCRIPT

import farr
from farr.publish.plots.figure import Plot

pytestmark = pytest.mark.usefixtures("quiet")
MARK = re.compile(r"ZQ\d|(?<![\d.])7,?310,?\d{3}")
SURVIVAL = "Surv(years, died)"
QUESTIONS = {
    "text cluster": ("sbp", ["age"], {"cluster": "tag", "subset": 'tag != "ZQ17"'}),
    "number cluster": ("died", [], {"cluster": "key", "subset": "!(key %in% c(7310021, 7310999))"}),
    "text strata": (SURVIVAL, ["strata(tag)"], {"subset": '!(tag %in% c("ZQ3", "ZQ5", "ZQ1x"))'}),
    "number strata": (SURVIVAL, ["age", "strata(key)"], {"cluster": "tag"}),
    "few people": ("sbp", [], {"cluster": "ward", "subset": 'ward != "ZQ2" & mrn >= 7310014'}),
    "weights": ("died", ["age"], {"weights": 'ifelse(tag == "ZQ4", 2, 1)'}),
    "offset": ("admissions", [], {"model": "poisson", "offset": "ifelse(mrn == 7310014, 1, 0)"}),
    "adjusted for": ("sbp", ["tag"], {"subset": 'tag != "ZQ8"'}),
}  # fmt: skip


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Sixty people with five rows each. One row lacks its identifiers."""
    monkeypatch.chdir(tmp_path)
    person = pl.when(pl.int_range(300) != 40).then(pl.int_range(300) // 5)
    data = farr.example("cohort", rows=300).select(
        "sbp", "age", "sex", "died", "years", "admissions",
        tag=pl.format("ZQ{}", person),
        ward=pl.format("ZQ{}", person % 12),
        key=7310000 + 7 * person,
        mrn=7310000 + 7 * person,
        unused=pl.format("ZQ{}", pl.int_range(300)),
    )  # fmt: skip
    data.write_csv("study.csv")
    return tmp_path / "study.csv"


def assert_unmarked(*texts):
    for text in texts:
        found = MARK.search(text := re.sub(r"base64,[^\"]*", "", str(text)))
        assert not found, text[max(0, found.start() - 200) : found.end() + 50]


def texts_of(figure):
    return [figure.caption, *(text.get_text() for text in figure.findobj(Text))]


def table_texts(table, folder):
    for ending in ("tex", "csv", "md", "html"):
        table.save(file := folder / f"table.{ending}")
        yield file.read_text("utf-8")
    yield table.tidy().write_json()


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_report_lists_no_identifier_and_its_code_still_runs(name, path, monkeypatch):
    drawn, png = [], (Plot.of_size(0.1, 0.1)).png()
    monkeypatch.setattr(Plot, "png", lambda figure: drawn.extend(texts_of(figure)) or png)
    outcome, adjust, options = QUESTIONS[name]
    report = farr.report(path, outcome, "sex", adjust, independent=name == "offset", **options)
    report.save("study.docx")
    with zipfile.ZipFile("study.docx") as word:
        assert_unmarked(word.read("word/document.xml").decode(), report.html(), *drawn)
    assert drawn
    assert "could not be made" not in report.html()
    for table in report.tables:
        assert_unmarked(*table_texts(table, path.parent))
    exec(report.python_code, names := {})
    assert names["report"].answer == report.answer
    if RSCRIPT:
        exec("\n".join(["import farr", *re.findall(r"(?m)^#   (.*)", report.r_code)]), {})
        path.with_name("study.R").write_text(f"options(digits = 12)\n{report.r_code}\n", "utf-8")
        ran = subprocess.run([RSCRIPT, "study.R"], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        printed = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", ran.stdout), float)
        expected = report.tidy().select("estimate", "conf_low", "conf_high").drop_nulls()
        for value in expected.to_numpy().ravel():
            assert np.isclose(printed, value, rtol=1e-4).any(), (value, ran.stdout)


def test_a_subset_of_groups_or_measurements_is_still_stated(path):
    subset = 'sex == "male" & age != 999 & sbp > 100'
    assert subset in str(farr.lm("sbp ~ age", path, subset=subset))
    assert "Subset: tag != <withheld>" in str(farr.lm("sbp ~ age", path, subset='tag != "ZQ1"'))


def test_default_columns_leave_identifiers_out(path):
    data = farr.read(path).drop("key").rename({"ward": "patient"})
    table = farr.table_one(data, by="sex", subset='tag != "ZQ17" & tag != "ZQ1x"')
    assert "Left out as identifiers or free text: tag, patient, mrn and unused." in table.footnotes
    described = farr.describe(data, by="sex", subset="mrn != 7310014")
    assert_unmarked(*table_texts(table, path.parent), described, described.tidy().write_json())
    assert_unmarked(farr.explain(described), *texts_of(farr.plot(described)))


@pytest.mark.parametrize(
    "command",
    [
        ["lm", "sbp ~ sex", "--cluster", "tag", "--check", "--weights", "1 + (key == 7310007)"],
        ["cox", f"{SURVIVAL} ~ age + strata(tag)", "--check"],
        ["t-test", "sbp ~ sex"],
        ["kaplan-meier", f"{SURVIVAL} ~ sex"],
        ["logrank-test", f"{SURVIVAL} ~ sex + strata(tag)"],
    ],
    ids=lambda command: command[0],
)
def test_json_lists_no_identifier(command, path, run):
    subset = '!(tag %in% c("ZQ1", "ZQ2x")) & mrn != 7310014'
    result = run(
        *command[:2], path, *command[2:], "--subset", subset, "--explain", "--format", "json"
    )
    assert result.exit_code == 0, result.stderr
    assert_unmarked(result.stdout)


def test_curves_and_checks_of_a_stratified_fit_list_no_stratum(path):
    fit = farr.cox(f"{SURVIVAL} ~ age + sex + strata(tag)", path)
    for kind in ("fit", "forest", "diagnostics"):
        assert_unmarked(*texts_of(farr.plot(fit, kind)))
    assert_unmarked(fit, farr.check(fit), farr.regression_table(fit), farr.explain(fit))


def test_a_misspelt_identifier_is_reported_but_not_repeated(path):
    (note,) = farr.lm("sbp ~ age", path, subset='tag != "ZQ1x"').notes
    assert note.startswith("In tag != <withheld>, a value is in no row")
