"""Every form gives what the library gives, and its study file gives it again."""

import html
import shlex

import polars as pl
import pytest

import farr
from farr.cli.commands import make_command
from farr.cli.fitting import PREFIX
from farr.operations.calls import callable_operations, parameters_of
from farr.operations.table import Takes
from farr.operations.typed_text import as_typed

pytestmark = pytest.mark.usefixtures("quiet")


def fields_of_example(entry):
    """The operation's example command, as its form would send it."""
    arguments = shlex.split(entry.example)[2:]
    given = make_command(entry).make_context(entry.name, arguments).params
    fields = {"function": entry.name, "formula": given.get("formula") or ""}
    if entry.takes is Takes.FITS:
        fields["formula"] = "\n".join(given["formulas"])
    for prefix, own, parameters in (
        ("", "", parameters_of(entry)),
        ("fit.", PREFIX, entry.fit_parameters),
    ):
        for parameter in parameters:
            if (
                value := given.get(own + parameter.name, given.get(PREFIX + parameter.name))
            ) not in (None, ()):
                is_ticked = parameter.kind.name == "COLUMNS"
                text = "true" if value is True else as_typed(value)
                fields[prefix + parameter.name] = value if is_ticked else text
    return fields, given


def test_every_operation_works_from_its_form_and_again_when_it_is_reopened(open_client):
    client, done = open_client(), []
    for entry in callable_operations().values():
        fields, given = fields_of_example(entry)
        client.do("open-example", name=(given.get("data") or "cohort").removeprefix("example:"))
        for name, _, text in (step.partition("=") for step in given.get("derive", ())):
            client.do("add-column", name=name, how="expression", expression=text)
        if entry.name == "balance":
            client.do("set-step", function="match", formula="treatment ~ age", event="drug")
        assert (
            html.escape(entry.title).replace("x27", "39")
            in client.get(f"ask?function={entry.name}").text
        )
        client.do("ask-operation", fields)
        assert "<article>" in client.get("result?result=0").text
        plan = client.session.state.plan.text()
        assert client.upload("study.toml", plan.encode()).status == 200
        assert client.session.state.plan.text() == plan
        done.append(entry.name)
    assert len(done) > 70


@pytest.mark.parametrize(
    ("fields", "expression"),
    [
        ({"how": "condition", "comparison": ">=", "value": "30"}, "bmi >= 30"),
        ({"how": "condition", "comparison": "in", "value": "25, 30"}, "bmi == 25 | bmi == 30"),
        ({"how": "condition", "comparison": "present"}, "!is.na(bmi)"),
        (
            {"how": "condition", "column": "sex", "comparison": "!=", "value": "male"},
            "sex != 'male'",
        ),
        ({"how": "quantiles", "groups": "3"}, "quantile_groups(bmi, 3)"),
        ({"how": "log"}, "log(bmi)"),
        ({"how": "arithmetic", "operator": "/", "operand": "AGE"}, "bmi / age"),
        (
            {"how": "cut", "points": "30, 25"},
            "case_when(bmi < 25 ~ '<25', bmi < 30 ~ '25 to <30', bmi >= 30 ~ '30+')",
        ),
    ],
)
def test_a_simple_form_makes_the_column_that_it_says(open_client, fields, expression):
    client = open_client("example:cohort")
    client.do("add-column", {"name": "new", "column": "bmi"} | fields)
    made = farr.read(client.session.results.prepared(client.session.state).source)["new"]
    expected = farr.read(farr.derive("example:cohort", new=expression))["new"]
    assert made.equals(expected)


@pytest.mark.parametrize(
    ("example", "step"),
    [
        ("survey", {"function": "survey", "weights": "weight", "strata": "stratum", "psu": "psu"}),
        ("cohort", {"function": "impute", "columns": ["sbp", "sex", "bmi"], "m": 3}),
        ("cohort", {"function": "propensity", "formula": "sex ~ age", "event": "male"}),
        ("cohort", {"function": "match", "formula": "sex ~ age", "event": "male"}),
    ],
    ids=lambda value: value["function"] if isinstance(value, dict) else "",
)
def test_a_design_changes_the_answers_as_it_does_in_the_library(open_client, example, step):
    client, options = open_client(f"example:{example}"), dict(step)
    client.do("ask-question", outcome="sbp", exposure="sex", adjust="bmi")
    before = client.get("result-opening?result=0").text
    client.do("set-step", step)
    client.get("participants")
    data = getattr(farr, options.pop("function"))(data=f"example:{example}", **options)
    answer = farr.report(data, "sbp", "sex", ["bmi"]).answer
    assert answer in html.unescape(client.get("result-opening?result=0").text)
    assert answer not in html.unescape(before)


def test_repeated_rows_are_allowed_for_or_stop_a_test(open_client):
    client = open_client("example:visits")
    assert client.attempt("ask-question", outcome="sbp", exposure="arm").status == 422
    client.accept("Person's identifier: id")
    assert "mixed" in client.get("result?result=0").text
    refused = client.attempt("ask-operation", function="t_test", formula="sbp ~ arm")
    assert "would take them as independent" in refused.text
    client.do("ask-operation", function="t_test", formula="sbp ~ arm", subset="week == 12")


def test_reordering_never_makes_another_exposure_the_randomised_one(open_client):
    client = open_client("example:cohort")
    study = """version = 1
        data = "example:cohort"
        design = "trial"
        [[question]]
        outcome = "sbp"
        exposure = ["treatment", "sex"]"""
    client.upload("trial.toml", study.encode())
    answers = [client.get(f"result-opening?result={i}").text for i in (0, 1)]
    client.do("arrange", up=1)
    assert [client.get(f"result-opening?result={i}").text for i in (1, 0)] == answers
    assert ["associated" in answer for answer in answers] == [False, True]


def test_leaving_out_influential_rows_adds_a_result_and_keeps_the_first(open_client, run):
    client = open_client("example:bp_age")
    client.do("ask-question", outcome="BP", exposure="Age")
    client.get("result?result=0")
    client.accept("Add an analysis")
    first, second = client.session.state.questions
    fit = client.session.results.answer(client.session.state, 1).write_up.result
    assert (first.subset, fit.rows.used) == (None, 20 - len(second.options["without"]))
    plan = client.session.state.with_request(questions=[second]).plan
    assert run(*shlex.split(client.session.command_line(plan))[1:]).stdout == f"{fit}\n"


def test_new_patients_are_a_second_upload(open_client):
    client, new = open_client("example:cohort"), farr.example("cohort", rows=300, seed=2)
    client.upload("later.csv", new.write_csv().encode(), **{"for": "ask?function=validate"})
    client.do("ask-operation", function="validate", formula="died ~ age", new="later.csv")
    shown = client.session.results.answer(client.session.state, 0).write_up.result
    assert shown.auc == farr.validate(farr.glm("died ~ age", "example:cohort"), new).auc
    assert "later.csv" in client.get("download?as=html").text


def test_typed_counts_come_back_into_their_form(open_client):
    client = open_client()
    form = client.do("ask-operation", function="odds_ratio", counts="86  29\r\n44, 30\r\n")
    assert "86 29\n44 30" in form
    result = client.session.results.answer(client.session.state, 0).write_up.result
    assert result.estimate == farr.odds_ratio([[86, 29], [44, 30]]).estimate


def test_a_document_lists_no_identifier(open_client):
    client = open_client("example:visits")
    for fields in (
        {"function": "crosstab", "formula": "~ id"},
        {"function": "describe", "by": "id"},
    ):
        assert "identifies people" in client.attempt("ask-operation", fields).text
    client.do("ask-operation", function="random_effects", formula="sbp ~ arm + (1 | id)")
    assert "<table" not in client.get("result?result=0").text


def test_the_browser_gets_one_page_of_rows_and_columns(open_client, tmp_path):
    pl.DataFrame({f"c{i}": range(5000) for i in range(100)}).write_parquet(
        tmp_path / "wide.parquet"
    )
    client = open_client(str(tmp_path / "wide.parquet"))
    page = client.get("data?row=4990&from=80").text
    assert page.count("<td>") == 10 * 20
    assert client.get("data?row=0").text.count("<td>") == 50 * 40
    assert "c99" in client.get("data?find=C99").text


def test_a_step_that_a_later_one_needs_is_not_removed(open_client):
    client = open_client("example:cohort")
    client.do("add-column", name="old", how="expression", expression="age > 70")
    client.do("set-column", column="old", label="over 70")
    client.do("add-exclusion", how="expression", expression="old")
    assert "later step" in client.attempt("remove-step", step=0).text
    client.do("remove-step", step=1)
    client.do("remove-step", step=0)
    assert not client.session.state.has_work


def test_lines_that_were_left_out_of_one_file_are_not_left_out_of_the_next(open_client):
    client, rows = open_client(), b"y,x\n1,20\n2,50\n4,60\n5,90\n"
    client.upload("first.csv", rows + b"Total,220\n")
    client.accept("Lines to skip: 6")
    client.do("ask-question", outcome="y", exposure="x")
    client.upload("second.csv", rows + b"7,70\n9,95\n")
    assert "6 rows" in client.accept("Use it in this study")


def test_rows_that_are_left_out_by_number_are_never_other_people(open_client):
    client = open_client("example:bp_age")
    client.do("ask-operation", function="lm", formula="BP ~ Age", without="4")
    client.do("add-column", name="old", how="expression", expression="Age > 50")
    assert "renumber" in client.attempt("add-exclusion", how="expression", expression="old").text
    client.accept("Remove that result")
    assert (len(client.session.state.plan.steps), client.session.state.questions) == (2, [])


def test_a_remedy_keeps_the_confidence_level(open_client):
    client = open_client("example:cohort")
    client.do("ask-operation", function="lm", formula="crp ~ bmi", level="90%")
    client.get("result?result=0")
    client.accept("Refit with Robust")
    assert client.session.state.questions[0].options == {"vcov": "HC3", "level": 0.9}


def test_small_whole_numbers_get_no_slope_unasked(open_client):
    client, asked = open_client("example:cohort"), {"outcome": "sbp", "exposure": "code"}
    client.do("add-column", name="code", how="expression", expression="as.numeric(smoking)")
    assert "codes for categories" in client.attempt("ask-question", asked).text
    client.accept("Amounts")
    client.do("ask-question", asked, result=0, adjust="age")
    assert "Each additional" in client.get("result?result=0").text
    client.attempt("ask-question", asked)
    client.accept("Categories: code")
    assert "code = 2 rather than 1" in client.get("result?result=1").text


@pytest.mark.parametrize(
    "fields",
    [
        {"function": "table_one", "columns": ["sbp", "age"]},
        {"function": "chisq_test", "counts": "3 4 9"},
        {"function": "mantel_haenszel_test", "counts": "[[[5, 2], [3, 9]], [[4, 1], [2, 8]]]"},
    ],
    ids=lambda fields: fields["function"],
)
def test_a_results_form_comes_back_as_it_was_filled_in(open_client, fields):
    form = open_client("example:cohort").do("ask-operation", fields)
    if "counts" in fields:
        assert fields["counts"].replace(" ", "") in form.replace(".0", "").replace(" ", "")
    else:
        assert form.index('name="columns" value="sbp"') < form.index('name="columns" value="age"')


@pytest.mark.parametrize(
    ("words", "title"),
    [
        ("chi-squared", "Chi-square test"),
        ("relative risk", "Risk ratio"),
        ("paired t test", "t-test"),
        ("anova", "One-way ANOVA"),
        ("mann whitney", "Wilcoxon or Mann-Whitney test"),
        ("imputation", "Multiple imputation"),
        ("sensitivity specificity", "Diagnostic accuracy"),
    ],
)
def test_a_search_puts_the_usual_method_first(open_client, words, title):
    found = open_client("example:bp_age").get(f"operations?find={words.replace(' ', '+')}").text
    assert found.split("<strong>")[1].startswith(f"{title}</strong>")


def test_a_prediction_has_predictors_and_no_exposure(open_client, tmp_path):
    farr.example("cohort", rows=300).write_csv(tmp_path / "data.csv")
    client = open_client(str(tmp_path / "data.csv"))
    client.do("set-design", design="prediction")
    form = client.do("ask-question", outcome="diabetes", adjust=["age", "bmi"])
    assert ("Predictors" in form, 'name="exposure"' in form) == (True, False)
    assert "optimism" in client.get("result?result=0").text
    assert "diabetes, by age,bmi" in client.get("keep").text


@pytest.mark.parametrize(
    "step",
    [
        {"function": "impute", "m": 2},
        {"function": "match", "formula": "sex ~ age", "event": "male"},
    ],
    ids=lambda step: step["function"],
)
def test_a_result_that_a_later_design_stops_can_use_the_data_as_it_was(open_client, run, step):
    client = open_client("example:cohort")
    client.do("ask-operation", function="wilcoxon_test", formula="bmi ~ sex")
    answer = client.get("result-opening?result=0").text
    client.do("set-step", step)
    assert client.send("GET", "result?result=0").status == 422
    client.accept("Use the data as it was")
    assert client.get("result-opening?result=0").text == answer
    assert "before imputing, weighting or matching" in client.get("download?as=html").text
    code = client.get("result-code?result=0").text
    assert (f"farr.{step['function']}" in code, f"--{step['function']}" in code) == (False, False)


def test_a_file_that_has_gone_leaves_a_screen_that_can_save_the_study(open_client, tmp_path):
    farr.example("bp_age").write_csv(path := tmp_path / "data.csv")
    client = open_client(str(path))
    client.do("ask-question", outcome="BP", exposure="Age")
    client.do("open-example", name="cohort")
    path.unlink()
    client.do("undo")
    assert "There is no file" in (screen := client.get("keep").text)
    assert "Save study" in screen
