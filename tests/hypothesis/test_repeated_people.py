"""A test of independent rows says so when a column that names people shows that they are not."""

import warnings

import numpy as np
import polars as pl
import pytest

import farr
from farr.data.files import opening

RNG = np.random.default_rng(5)
VISITS = pl.DataFrame(
    {
        "patient_id": np.repeat(np.arange(80), 3),
        "visit": np.tile([1, 2, 3], 80),
        "arm": np.repeat(["drug", "placebo"], 120),
        "x": RNG.normal(size=240),
        "y": RNG.normal(size=240),
        "cured": RNG.integers(0, 2, 240),
    }
)
TESTS = {
    "t_test": "y ~ arm",
    "oneway_test": "y ~ arm",
    "wilcoxon_test": "y ~ arm",
    "kruskal_test": "y ~ arm",
    "cor_test": "y ~ x",
    "chisq_test": "cured ~ arm",
    "fisher_test": "cured ~ arm",
    "prop_test": "cured ~ arm",
    "odds_ratio": "cured ~ arm",
    "risk_ratio": "cured ~ arm",
}
SAID = "240 rows are taken as separate subjects, but patient_id has only 80"


def warnings_of(name, data, **options):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        getattr(farr, name)(TESTS[name], data, **options)
    return " ".join(str(warning.message) for warning in raised)


@pytest.mark.parametrize("name", TESTS)
def test_people_with_several_rows_are_named(name):
    assert SAID in warnings_of(name, VISITS)
    assert "patient_id" not in warnings_of(name, VISITS, subset="visit == 1")
    assert "patient_id" not in warnings_of(name, VISITS.unique("patient_id"))


@pytest.mark.parametrize("form", ["shuffled", "text", "pandas", "file"])
def test_in_any_form_of_data(form, tmp_path):
    VISITS.write_csv(path := tmp_path / "visits.csv")
    forms = {
        "shuffled": VISITS.sample(fraction=1, shuffle=True, seed=1),
        "text": VISITS.with_columns(patient_id=pl.format("P{}", "patient_id")),
        "pandas": VISITS.to_pandas(),
        "file": path,
    }
    assert SAID in warnings_of("t_test", forms[form])


def test_a_test_within_people_says_nothing(recwarn):
    farr.t_test("y ~ visit | patient_id", VISITS.filter(pl.col("visit") < 3))
    assert not recwarn.list


@pytest.mark.parametrize("order", ["person", "visit"])
def test_in_a_large_table_where_one_row_in_ten_has_a_twin(order):
    people = np.append(np.arange(190_000), np.arange(10_000) * 19)
    people = np.sort(people) if order == "person" else people
    data = pl.DataFrame({"patient_id": people, "arm": people % 2, "y": np.cos(people)})
    assert "patient_id has only 190,000" in warnings_of("t_test", data)
    assert not warnings_of("t_test", data.unique("patient_id"))


@pytest.mark.parametrize(
    ("name", "formula"),
    [("t_test", "y ~ arm"), *((n, "Surv(abs(y), cured) ~ arm") for n in ("cox", "kaplan_meier"))],
)
def test_a_file_is_parsed_once_for_the_call_and_the_search(name, formula, tmp_path, monkeypatch):
    VISITS.unique("patient_id").write_csv(path := tmp_path / "people.csv")
    opened, reader_of = [], opening.reader_of
    monkeypatch.setattr(opening, "reader_of", lambda *a: opened.append(a) or reader_of(*a))
    getattr(farr, name)(formula, path)
    assert len(opened) == 1


def test_a_column_of_people_that_cannot_be_read_stops_no_test(tmp_path):
    people = VISITS.unique("patient_id", maintain_order=True)
    people.with_columns(patient_id=pl.lit("01/02/2020")).write_csv(path := tmp_path / "odd.csv")
    with pytest.raises(farr.FarrError, match="patient_id"):
        farr.read(path)
    assert farr.t_test("y ~ arm", path).p_value == pytest.approx(
        farr.t_test("y ~ arm", people).p_value
    )


@pytest.mark.parametrize("name", ["icc", "bland_altman"])
def test_agreement_finds_one_repeated_person_in_a_large_table(name):
    people = np.append(np.arange(200_000), 7)
    data = pl.DataFrame({"patient_id": people, "a": np.cos(people), "b": np.sin(people)})
    with pytest.warns(farr.FarrWarning, match="patient_id has only 200,000"):
        getattr(farr, name)("~ a + b", data)
