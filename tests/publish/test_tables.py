"""Journal tables: each cell is the fit's or the data's, and text stays text in every form."""

import csv
import io
import math
import re
import shutil
import subprocess
from html import unescape

import docx
import numpy as np
import polars as pl
import pytest

import farr
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import Row, Spanner

pytestmark = pytest.mark.usefixtures("quiet")
COHORT = farr.example("cohort")
NASTY = ["<b>x</b> & y", "a_b $5|$6", "[1] 50% \\end", "=1+1", "two\nlines"]


def lines(table):
    return {row.cells[0]: list(row.cells[1:]) for row in table.body}


def assert_shows(cell, values):
    """Each number in the cell is its value, rounded."""
    shown = re.findall(r"-?\d+\.?\d*", cell.replace(",", "").replace("\N{MINUS SIGN}", "-"))
    for text, value in zip(shown, values, strict=True):
        assert abs(float(text) - value) <= 0.5001 * 10 ** -len(text.partition(".")[2]), cell


def figures(fit, term, times=1, ratio=True, **where):
    row = fit.tidy().filter(term=term, **where).select("estimate", "conf_low", "conf_high").row(0)
    return np.exp(np.multiply(row, times)) if ratio else np.multiply(row, times)


def logistic(formula, data=COHORT, **options):
    return farr.glm(formula, data, family="binomial", **options)


def test_table_one_cells_are_the_data():
    table = farr.table_one(COHORT, ["bmi", "crp", "smoking", "died"], by="sex")
    found, men = lines(table), COHORT.filter(sex="male")
    assert table.headings[3] == f"Male (n = {len(men)})"
    assert_shows(found["bmi, mean (SD)"][0], [COHORT["bmi"].mean(), COHORT["bmi"].std()])
    assert_shows(found["bmi, mean (SD)"][2], [men["bmi"].mean(), men["bmi"].std()])
    assert_shows(found["crp, median (quartiles)"][2], np.quantile(men["crp"], [0.5, 0.25, 0.75]))
    assert found["Missing"][2] == str(men["bmi"].null_count())
    assert_shows(found["Died, n (%)"][2], [men["died"].sum(), 100 * men["died"].mean()])
    former = men["smoking"] == "former"
    assert_shows(found["former"][2], [former.sum(), 100 * former.mean()])


def test_codes_identifiers_and_many_levels():
    row = np.arange(120)
    data = {"row": row + 1, "name": [f"p{i}" for i in row], "race": row % 3 + 1}
    data["site"] = [f"s{i % 20}" for i in row]
    table = farr.table_one(data, labels={"race": {1: "white"}})
    assert lines(table)["white"] == ["40 (33.3)"]
    assert sum(row.indent for row in table.rows) == 23
    assert "row and name" in table.footnotes[-1]
    assert_shows(farr.table_one(data, "as.numeric(race)", median=[]).rows[0].cells[1], [2, 0.82])


def test_overall_is_the_groups_together():
    data = {"x": [1.5, 2.5, 3.5, 4.5, 99.0, 77.0], "g": ["a", "a", "b", "b", None, "b"]}
    table = farr.table_one(data, "x", "g", subset=np.arange(6) < 5)
    assert table.tidy()["mean"].to_list() == [3, 2, 4]
    assert "no value for g" in table.footnotes[-1]


def test_small_counts_get_fishers_test_and_constants_none():
    data = {"x": [0, 0, 0, 1, 1, 1, 1, 0], "k": [7.5] * 8, "g": [*"aaaabbbb"]}
    table = farr.table_one(data, by="g", tests=True)
    assert table.tidy()["p_value"][0] == pytest.approx(34 / 70)
    assert table.body[1].cells[-1] == ""
    assert "Fisher" in table.footnotes[1]


def test_crude_and_adjusted_are_on_the_same_rows():
    fit = logistic("diabetes ~ smoking + age + cholesterol")
    used = COHORT.drop_nulls("cholesterol")
    found = lines(farr.regression_table(fit, crude=True, units={"age": "years"}, per={"age": 10}))
    events = used.filter(smoking="former")["diabetes"] == "yes"
    assert found["never"][1::2] == ["ref", "ref"]
    assert_shows(found["former"][0], [events.sum(), len(events), 100 * events.mean()])
    assert_shows(found["former"][1], figures(logistic("diabetes ~ smoking", used), "smokingformer"))
    assert_shows(found["former"][3], figures(fit, "smokingformer"))
    assert_shows(found["Age, per 10 years"][3], figures(fit, "age", 10))


@pytest.mark.parametrize(
    ("model", "outcome", "measure"),
    [
        (farr.lm, "sbp", "Difference"),
        (farr.lm, "log(crp)", "Ratio of geometric means"),
        (farr.ordinal, "response", "Odds ratio"),
        (farr.cox, "Surv(years, died)", "Hazard ratio"),
    ],
)
def test_each_model_has_its_measure(model, outcome, measure):
    fit = model(f"{outcome} ~ treatment + age", COHORT)
    table = farr.regression_table(fit, exposure="treatment")
    assert table.headings[2] == f"{measure} (95% CI)"
    assert list(lines(table)) == ["Treatment", "control", "drug"]
    assert_shows(lines(table)["drug"][1], figures(fit, "treatmentdrug", ratio=outcome != "sbp"))
    assert "Adjusted for age." in table.footnotes[0]


def test_multinomial_has_a_block_for_each_outcome():
    fit = farr.multinomial("care ~ sex", COHORT)
    table = farr.regression_table(fit)
    assert [spanner.text for spanner in table.spanners] == ["Rehabilitation", "Nursing"]
    assert_shows(lines(table)["male"][3], figures(fit, "sexmale", outcome="nursing"))


def test_interactions_and_curves():
    fit = farr.lm("sbp ~ age * sex + ns(bmi, 3)", COHORT)
    p = dict(
        farr.regression_table(fit).tidy().select(pl.coalesce("level", "section"), "p_value").rows()
    )
    smaller = fit.refit("sbp ~ age * sex")
    assert p["bmi (curve)"] == pytest.approx(
        farr.anova(smaller, fit).tidy()["p_value"][-1], 1e-6, 0
    )
    assert p["p for interaction"] == pytest.approx(
        fit.tidy().filter(term="age:sexmale")["p_value"][0]
    )
    men = farr.contrast(fit, {"age": 61, "sex": "male"}, {"age": 60, "sex": "male"})
    assert_shows(lines(farr.regression_table(fit))["Sex = male"][1], [men.estimate, *men.conf_int])


def test_models_share_counts_only_on_the_same_rows():
    fits = {name: logistic(f"diabetes ~ sex + {name}") for name in ("age", "crp", "bmi")}
    table = farr.regression_table(fits, exposure="sex")
    assert [i for i, text in enumerate(table.headings) if text.startswith("Events")] == [1, 6]
    assert_shows(lines(table)["male"][6], figures(fits["bmi"], "sexmale"))


def test_a_crude_model_keeps_an_intercept_that_a_factor_stood_in_for():
    table = farr.regression_table(farr.lm("sbp ~ 0 + sex + age", COHORT), crude=True)
    expected = figures(farr.lm("sbp ~ age", COHORT), "age", ratio=False)
    assert_shows(lines(table)["Age, per unit"][1], expected)


def test_grouped_counts_and_separation():
    data = {"k": [1, 5, 9, 0], "n": [10, 10, 12, 8], "x": [*"abac"]}
    table = farr.regression_table(logistic("cbind(k, n - k) ~ x", data))
    assert [row.cells[1] for row in table.rows[1:]] == ["10/22 (45.5)", "5/10 (50.0)", "0/8 (0.0)"]
    assert table.tidy()["estimate"][-1] == 0
    assert math.isclose(table.tidy()["estimate"][-2], 1.2, rel_tol=1e-6)
    assert any("separation" in note for note in table.footnotes)


@pytest.fixture
def nasty():
    rows = [Row([text, "-4.1 (-5.2 to -3.0)", "-2"], indent=True) for text in NASTY]
    return JournalTable(NASTY[0], ["", "a", "a"], rows, [Spanner(NASTY[1], 1, 2)], ["1. x\0y"])


def test_text_stays_text(nasty):
    cells = re.findall(r'<th scope="row"[^>]*>([^<]*)</th>', nasty.text("html"))
    assert list(map(unescape, cells)) == [text.replace("\n", " ") for text in NASTY]
    markdown = nasty.text("md")
    grid = [line for line in markdown.splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in grid] == [4] * 7
    assert "<b>" not in markdown
    assert r"a\_b \$5\textbar{}\$6" in nasty.text("tex")
    assert r"{[}1{]} 50\% \textbackslash{}end" in nasty.text("tex")
    rows = list(csv.reader(io.StringIO(nasty.text("csv"))))
    assert rows[4] == ["'=1+1", "-4.1 (-5.2 to -3.0)".replace("-", "\N{MINUS SIGN}"), "-2"]


def test_word_has_a_real_table(nasty, tmp_path):
    nasty.save(tmp_path / "t.DOCX")
    document = docx.Document(tmp_path / "t.DOCX")
    rows = document.tables[0].rows
    assert [row.cells[0].text for row in rows[2:]] == NASTY
    assert ["tblHeader" in row._tr.xml for row in rows[:3]] == [True, True, False]
    assert (document.paragraphs[-1].text, document.core_properties.author) == ("1. xy", "")


def test_the_data_is_never_saved_over(tmp_path):
    COHORT.write_csv(path := tmp_path / "d.csv")
    before, data = path.read_bytes(), farr.labelled(path)
    for table in (farr.table_one(data, "age"), farr.regression_table(farr.lm("sbp ~ age", data))):
        with pytest.raises(farr.FarrError, match="is an input"):
            table.save(path)
        with pytest.raises(farr.FarrError, match=r"ends in \.docx"):
            table.save(tmp_path / "t.pdf")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: farr.table_one(COHORT, tests=True), "by="),
        (lambda: farr.table_one(COHORT, by="bmi"), "too many"),
        (lambda: farr.table_one(COHORT, by=["sex", "site"]), "one column"),
        (lambda: farr.table_one(COHORT, median="sex"), "no measurement"),
        (lambda: farr.table_one(COHORT, "id", title=3), "title"),
        (farr.regression_table, "fitted model"),
        (lambda: farr.regression_table(farr.lm("sbp ~ 1", COHORT)), "no predictors"),
        (lambda: farr.regression_table(farr.lm("sbp ~ age", COHORT), exposure="bmi"), "bmi"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(farr.FarrError, match=message):
        call()


SYMBOLS = ["β blocker", "βhCG", "µg", "μmol", "pH", "eGFR", "mRNA", "mmol per litre", "χ", "t"]
SIGNS = "CD4⁺ min⁻¹ m² Ca²⁺ SpO₂ HbA₁c 10⁹ ≤≥⩽⩾≠≈±\xd7÷·°℃"
SIGNS += "‰→↑↓½™®†‡•…—“”∞√∆✓♀♂€£ ㎎ ㎡ Ⅱ Å é ő \u2011\u202f"


def test_symbols_keep_their_case():
    data = {name: [1.5, 2.5, 4.0] for name in [*SYMBOLS, "âge", "ηλικία"]}
    names = [row.cells[0].split(",")[0] for row in farr.table_one(data).rows]
    assert names == [*SYMBOLS, "Âge", "Ηλικία"]


def test_latex_compiles_with_greek_and_clinical_signs(tmp_path):
    greek = "".join(chr(code) for code in range(0x391, 0x3CA) if chr(code).isalpha())
    table = farr.table_one({name: [1.5, 2.5, 4.0] for name in [*SYMBOLS, SIGNS, greek]})
    assert r"min\textsuperscript{$-$1}" in table.text("tex")
    assert r"CD4\textsuperscript{+}" in table.text("tex")
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex")
    table.save(tmp_path / "table.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{array,booktabs,longtable}"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout


def test_groups_with_no_value_in_common_have_no_standardised_difference():
    data = {"g": ["a", "b"] * 10, "same": ["x", "y"] * 10, "dose": [0.5, 10.5] * 10}
    text = str(farr.table_one(data, by="g"))
    assert "infinity" not in text
    assert "NE: not estimable" in text
