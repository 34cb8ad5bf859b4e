"""Recoding, reshaping and writing. R's values for the functions are in the topic `recoding`."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from parts import write_parts
from polars.testing import assert_frame_equal

import farr
from farr.cli.main import app
from farr.operations.steps import apply_step

pytestmark = pytest.mark.usefixtures("quiet")
FORMATS = [".csv", ".parquet", ".dta", ".sav"]
WIDE = {
    "arm": ["a", "b"],
    "pain_week2": [5, 6],
    "pain_week10": [3.5, None],
    "pain_max_week10": [9, 8],
    "painkiller": ["yes", "no"],
}


@pytest.fixture(scope="module")
def cohort():
    return farr.example("cohort", rows=300)


def derived(data, expression):
    return farr.read(farr.derive(data, new=expression))["new"]


def test_quantile_groups_keep_ties_together_in_any_order_of_rows():
    random = np.random.default_rng(1)
    for _ in range(5):
        x = random.integers(0, 15, 80)
        groups = [
            set(zip(v.tolist(), derived({"x": v}, "quantile_groups(x, 3)"), strict=True))
            for v in (x, random.permutation(x))
        ]
        assert groups[0] == groups[1]
        assert len(groups[0]) == len(set(x))


def test_quantile_groups_learn_from_the_rows_kept_and_are_frozen(cohort):
    kept = farr.keep(farr.derive(cohort, q="quantile_groups(age, 2)"), "age > 65")
    assert set(farr.read(kept)["q"]) == {"Q1", "Q2"}
    fit = farr.lm("sbp ~ quantile_groups(age, 2)", cohort)
    assert_allclose(fit.predict({"age": [5, 6, 200]})["estimate"], np.cumsum(fit.coef)[[0, 0, 1]])


def test_a_derived_date_has_a_time_only_if_it_can_need_one():
    data = pl.DataFrame({"seen": [date(2020, 1, 1)], "days": [31], "at": [datetime(2020, 1, 1, 6)]})
    assert derived(data, "pmin(seen + days, seen + 90)").to_list() == [date(2020, 2, 1)]
    assert derived(data, "seen + days / 2").to_list() == [datetime(2020, 1, 16, 12)]
    assert derived(data, "seen + 0.25").to_list() == [datetime(2020, 1, 1, 6)]
    assert derived(data, "pmax(seen, at)").to_list() == [datetime(2020, 1, 1, 6)]


def test_rules_keep_dates():
    data = {"died": [date(2020, 3, 1), None], "seen": [date(2020, 1, 1)] * 2}
    assert derived(data, "coalesce(died, '2021-01-01')").dt.year().to_list() == [2020, 2021]
    assert derived(data, "case_when(is.na(died) ~ seen, TRUE ~ died)").dt.month().to_list() == [
        3,
        1,
    ]
    assert derived(data, "case_when(died > seen ~ 1)").dtype == pl.Float64


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("case_when(bmi < 30 ~ 'no', TRUE ~ 'yes')", r"\.missing = NA"),
        ("case_when(bmi < 30, 'no')", "Write rules with ~"),
        ("case_when(age ~ 1)", "goes a condition"),
        ("case_when(age < 60 ~ 1, TRUE ~ 'old')", "mix text with numbers"),
        ("recode(smoking, never = 0, current = 1)", "also has former"),
        ("recode(smoking, never ~ 0)", "no column never"),
        ("recode(smoking, 'never' ~ 'a', 'never' ~ 'b')", "two rules"),
        ("log(age ~ 1)", "only for case_when"),
        ("ntile(age, 4)", "quantile_groups"),
        ("quantile_groups(age > 60, 4)", "too many equal values"),
        ("row_sum(age, bmi, min_answered = 3)", "from 1 to 2"),
        ("startsWith(age, '6')", "is not text"),
        ("years_between(year, '2020-01-01')", "holds years"),
    ],
)
def test_bad_recoding_names_the_cause(expression, message, cohort):
    with pytest.raises(farr.FarrError, match=message):
        derived(cohort.with_columns(year=2020 - pl.col("age")), expression)


@pytest.mark.parametrize(
    "condition",
    [
        "!startsWith(code, 'PT17')",
        "recode(code, PT17 = FALSE, .default = TRUE)",
        "case_when(code == 'PT17' ~ FALSE, TRUE ~ TRUE)",
    ],
)
def test_identifiers_are_withheld(condition, cohort):
    data = cohort.with_columns(
        code=pl.format("PT{}", "id"), icd=pl.format("I{}", pl.col("id") % 40)
    )
    text = str(farr.flow(farr.keep(data, [condition, "!startsWith(icd, 'I21')"])).tidy().rows())
    assert "PT17" not in text
    assert "I21" in text


def recoded(data):
    return farr.derive(
        data,
        band="case_when(x > 52 ~ 'high', x > 49 ~ 'middle', .default = 'low', .missing = NA)",
        pair="recode(arm, c('b', 'c') ~ 'other')",
        third="quantile_groups(coalesce(gappy, 0) + x, 3)",
        score="row_mean(x, gappy, min_answered = 1)",
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_streamed_recoding_and_writing(awkward, as_large, tmp_path, suffix):
    def written(data, name):
        fit = farr.lm("y ~ band + pair + third + score + gappy", farr.keep(recoded(data), "x > 45"))
        columns = ["y", "arm", "band", "pair", "third", "score"]
        return fit, farr.write(fit, tmp_path / f"{name}{suffix}", columns=columns, residuals=True)

    _, expected = written(awkward, "memory")
    expected = farr.read(expected)
    as_large()
    fit, path = written(write_parts(awkward, tmp_path / "parts", ".parquet"), "streamed")
    assert fit.table.is_streamed
    assert_frame_equal(farr.read(path), expected, check_dtypes=False)


def test_pivot_longer_by_stubs():
    long = farr.read(farr.pivot_longer(WIDE, ["pain_max", "pain"]))
    assert long.columns == ["id", "arm", "painkiller", "visit", "pain_max", "pain"]
    assert long["visit"].dtype.categories.to_list() == ["week2", "week10"]
    assert long.drop("painkiller").rows() == [
        (1, "a", "week2", None, 5),
        (1, "a", "week10", 9, 3.5),
        (2, "b", "week2", None, 6),
        (2, "b", "week10", 8, None),
    ]


def test_pivot_longer_by_lists_keeps_the_id_and_the_order_of_categories():
    grades = pl.Enum(["mild", "bad"])
    wide = pl.DataFrame({"PatID": [7, 3], "a": ["bad", "mild"], "b": ["mild", None]})
    wide = wide.with_columns(pl.col("a", "b").cast(grades))
    long = farr.pivot_longer(wide, {"grade": ["a", None, "b"]}, visits=[0, 6, 12])
    table = farr.read(farr.derive(long, month="as.numeric(visit)"))
    assert table.columns == ["PatID", "visit", "grade", "month"]
    assert table["month"].to_list() == [0, 6, 12] * 2
    assert table["grade"].to_list() == ["bad", None, "mild", "mild", None, None]
    assert table["grade"].dtype == grades


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("pian", {}, "No column's name is pian"),
        ("pain_max", {}, "two or more"),
        ({"x": ["pain_week2", "arm"]}, {}, "arm holds text"),
        ({"x": ["pain_week2", "pain_week2"]}, {"visits": [1, 2]}, "listed twice"),
        ({"x": ["pain_week2", "pain_week10"], "y": ["arm"]}, {}, "1 column for 2 visits"),
        ("pain", {"names_to": "arm"}, "two columns called arm"),
        ("pain", {"visits": ["week3"]}, "No column is for the visit week3"),
        ("pain", {"id": "site"}, "does not identify"),
        (3, {}, "Give stubs"),
    ],
)
def test_bad_reshaping_names_the_cause(columns, options, message):
    with pytest.raises(farr.FarrError, match=message):
        farr.read(farr.pivot_longer(WIDE | {"site": [1, 1]}, columns, **options))


@pytest.mark.parametrize("suffix", FORMATS)
def test_what_is_written_reads_back(suffix, tmp_path):
    table = pl.DataFrame(
        {
            "id": [1, 2, 5_000_000_000],
            "n": [1, None, 3],
            "x": [0.1 + 0.2, None, -1e-9],
            "text": ['né, "a"', None, "b"],
            "grade": pl.Series(["mild", "bad", None], dtype=pl.Enum(["mild", "bad"])),
            "day": [date(2020, 2, 29), None, date(1931, 1, 1)],
            "time": [datetime(2020, 2, 29, 8, 30), None, datetime(1999, 1, 1)],
            "yes": [True, False, None],
        }
    )
    back = farr.read(farr.write(table, tmp_path / f"out{suffix}"))
    assert back.rows() == table.rows()
    assert back["grade"].dtype == (pl.String if suffix == ".csv" else table["grade"].dtype)


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_labels_and_codes_are_kept(suffix, tmp_path):
    words = {"sex": {0: "men", 5: "women"}, "age": "Age"}
    data = farr.labelled({"sex": [5, 0], "age": [40, 50]}, words, units={"age": "years"})
    copy = farr.write(farr.write(data, tmp_path / f"a{suffix}"), tmp_path / f"b{suffix}")
    assert farr.variable_labels(copy) == {"age": "Age (years)"}
    assert farr.read(copy)["sex"].to_list() == ["women", "men"]
    assert derived(copy, "as.numeric(sex)").to_list() == [5, 0]


def test_fitted_values_are_in_their_rows(cohort, tmp_path):
    fit = farr.lm("sbp ~ bmi", cohort, subset="age > 50")
    back = farr.read(farr.write(fit, tmp_path / "fit.csv", fitted=True, residuals=True))
    used = back.drop_nulls("fitted")
    assert (len(back), len(used)) == (len(cohort), fit.rows.used)
    assert_allclose(used["fitted"], fit.coef["(Intercept)"] + fit.coef["bmi"] * used["bmi"])
    assert_allclose(used["fitted"] + used["residual"], used["sbp"])
    groups = farr.multinomial("smoking ~ age", cohort)
    assert "fitted_never" in farr.read(farr.write(groups, tmp_path / "g.csv", fitted=True)).columns


def test_writing_is_safe(tmp_path):
    path = farr.write({"a b": ["=1+1", "x"]}, tmp_path / "in.csv")
    assert path.read_text() == "a b\n'=1+1\nx\n"
    data = farr.derive(path, x="is.na(`a b`)")
    for name, message in [
        ("in.csv", "is an input"),
        ("o.dta", "called a b"),
        ("o.xls", "saved as"),
    ]:
        with pytest.raises(farr.FarrError, match=message):
            farr.write(data, tmp_path / name)
    assert list(tmp_path.iterdir()) == [path]


def test_the_command(tmp_path):
    path = tmp_path / "out.dta"
    words = ["write", "example:bp_age", "--keep", "Age > 45", "--formula", "BP ~ Age", "--fitted"]
    result = CliRunner().invoke(app, [*words, "-o", str(path)])
    assert result.exit_code == 0, result.output
    assert farr.read(path)["Age"].min() > 45
    assert "fitted" in farr.read(path).columns


def test_one_column_keeps_its_missing_rows(tmp_path):
    path = farr.write({"a": [1, None, 3]}, tmp_path / "one.csv")
    assert farr.read(path)["a"].to_list() == [1, None, 3]


@pytest.mark.parametrize(
    "expression", ["case_when(age < 60 ~ 1, age > 60 ~ 2,)", "as.numeric(word)"]
)
def test_values_are_not_lost_in_silence(expression):
    with pytest.warns(farr.FarrWarning, match="has no value in 1 row"):
        derived({"age": [50, 60], "word": ["1", "two"]}, expression)


def test_a_report_withholds_a_prefix_that_names_a_person(cohort, tmp_path):
    data = cohort.with_columns(code=pl.format("PT{}", "id"))
    report = farr.report(data, "sbp", "sex", ["age"], subset="!startsWith(code, 'PT170')")
    report.save(tmp_path / "report.html")
    assert "PT170" not in (tmp_path / "report.html").read_text("utf-8")


def test_flow_follows_people_through_reshaping():
    wide = farr.keep({"a": [1, 2, 3, 4], "y_1": [1, 2, 3, 5], "y_2": [2, None, 5, 3]}, "a > 1")
    table = farr.flow(farr.lm("y ~ visit", farr.pivot_longer(wide, "y")), id="id").tidy()
    assert table["remaining"].to_list() == [8, 6, 5]
    assert table["people_remaining"].to_list() == [4, 3, 3]


def test_the_recorded_step_repeats_the_reshaping():
    columns = {"pain": ["pain_week2", None, "pain_week10"]}
    long = farr.pivot_longer(WIDE, columns, visits=[2, 6, 10], names_to="week")
    (step,) = long.steps
    assert_frame_equal(farr.read(apply_step(farr.scan(WIDE), step.call())), farr.read(long))
