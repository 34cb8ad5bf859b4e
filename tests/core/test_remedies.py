"""A stop that asks for a choice offers every answer, and each answer settles it as it stands."""

import pickle
from functools import partial

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import farr
from farr.core.messages import Message, Offers, Option
from farr.data.files.missing_words import combined

pytestmark = pytest.mark.usefixtures("quiet")

rng, N = np.random.default_rng(1), 120
PERSON, TIME = np.arange(N) // 3, np.linspace(0.1, 7.95, N)
DATA = pl.DataFrame(
    {
        "patient_id": PERSON,
        "x": rng.normal(size=N),
        "y": rng.normal(size=N),
        "repeated": 3 * rng.normal(size=N)[PERSON] + rng.normal(size=N),
        "time": TIME,
        "died": rng.integers(0, 2, N) * (TIME < 7),
        "code": rng.integers(1, 5, N),
        "arm": rng.choice(["red", "blue"], N),
        "the site": rng.choice(["a", "b", 'c"d'], N),
        "fate": rng.choice(["left", "stayed"], N),
        "cause": rng.choice(["alive", "lost", "stroke", "cancer"], N),
        "pain": rng.choice(["none", "mild", "severe"], N),
        "grade": rng.choice(["none", "mild", "moderate", "severe", "critical"], N),
    }
)
ROWS = DATA.drop("patient_id")
report = partial(farr.report, ROWS)


def asked(call, **options):
    with pytest.raises(farr.FarrError) as stop:
        call(**options)
    return stop.value.message


def applied(remedy, options):
    before = options.get(remedy.name) if remedy.adds else None
    return options | {remedy.name: combined(before, remedy.value)}


def require_answers(call, options, expected):
    """An answer may lead to another question, whose own first answer must lead on to a result."""
    question = asked(call, **options)
    assert [str(remedy) for remedy in question.remedies] == expected
    for remedy in question.remedies:
        answered, seen = applied(remedy, options), [question]
        while True:
            try:
                call(**answered)
                break
            except farr.FarrError as error:
                following = error.message
            assert following.remedies, following
            assert following not in seen
            seen.append(following)
            answered = applied(following.remedies[0], answered)


def each(name, *values):
    return [str(Option(name, value)) for value in values]


def test_choices_are_expanded_and_examples_left_out():
    message = Message(
        Option("a", 1, choices=[1, 2]), Option("b", 3, example=True), Offers(Option("c", None))
    )
    assert message == "a=1b=3"
    assert message.remedies == [Option("a", 1), Option("a", 2), Option("c", None)]
    assert pickle.loads(pickle.dumps(message)).remedies == message.remedies


BODY = "".join(f"{i},{40 + i}\n" for i in range(1, 30))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a\tb\n1,234\t1\n2,345\t2\n", {}, each("decimal", ".", ",")),
        ("a,b\n01/02/2020,1\n03/04/2020,2\n", {}, each("dates", "dmy", "mdy")),
        ("a,b\n" + BODY, {"dates": "ymd"}, each("dates", "dmy", "mdy")),
        ("a,b\nkg,years\n" + BODY, {}, each("skip", [2], 1, 0)),
        ("a,b\n" + BODY + "Total,1595\n", {}, each("skip", [31], 0)),
        ("Title\n\na,b\n" + BODY + "1,2,3\n" + BODY + "4,5,6\n", {}, each("skip", [1, 33, 63])),
        ("a;b\n1,5;2\n2,5;3\n", {"sep": ","}, each("sep", ";")),
        ("a,b\nJosé,1\n".encode("cp1252"), {}, each("encoding", "cp1252", "cp1250", "cp1251")),
        ("a,b\n1,2\n".encode("utf-16"), {}, each("encoding", "utf-16")),
        ("a,b\n1,2\n".encode("utf-16-be"), {}, each("encoding", "utf-16-be")),
    ],
    ids=range(10),
)
def test_reading_text(tmp_path, content, options, expected):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    require_answers(partial(farr.read, path), options, expected)


def test_every_sheet_is_offered(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Blank")
        for name in ("2", "Visits"):
            pl.DataFrame({"a": [1, 2]}).write_excel(book, name)
    for sheet in ("Blank", "Vists"):
        require_answers(partial(farr.read, path), {"sheet": sheet}, each("sheet", "2", "Visits"))
    with pytest.warns(farr.FarrWarning) as warned:
        farr.read(path)
    assert [remedy.value for remedy in warned[0].message.args[0].remedies] == ["2", "Visits"]


def fit_of(data):
    return lambda **options: farr.lm("a ~ b", farr.scan(data, **options))


def test_codes_are_settled_together_or_one_column_at_a_time():
    data = {"a": [*range(40, 70), 999], "b": [999, *range(50, 20, -1)]}
    settings = {"a": 999, "b": 999}, {"a": 999}, {"b": 999}
    require_answers(fit_of(data), {}, [*each("na", *settings), *each("real", *settings)])


def test_a_code_among_ordinary_values():
    data = {"a": [*range(80, 111)], "b": [99, *rng.integers(1, 9, 30)]}
    require_answers(fit_of(data), {"na": 99}, each("na", None, {"*": ["99"], "a": ["99"]}))


def test_words_among_numbers_add_up(tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b\n" + BODY + "refused,50\n7,unsure\n" + BODY)
    require_answers(fit_of(path), {}, each("na", {"b": ["unsure"]}))


CAUSES = ["alive", "cancer", "lost", "stroke"]
ORDERS = ["none mild severe", "mild none severe", "mild severe none"]
ORDERS += ["none severe mild", "severe mild none", "severe none mild"]
PAIRS = ['"a", "b"', '"a", "c\\"d"', '"b", "c\\"d"']
SUBSETS = each("subset", *(f"`the site` %in% c({pair})" for pair in PAIRS))
BY_CAUSE = "Surv(time, cause) ~ arm"


def lonely(**options):
    data = ROWS.with_columns(stratum=pl.int_range(N).clip(0, 1), w=1.5)
    return farr.lm("y ~ x", farr.survey(data, weights="w", strata="stratum", **options))


# fmt: off
STOPS = {
    "event": (partial(farr.glm, "fate ~ x", ROWS), {}, each("event", "stayed", "left")),
    "event of a status": (
        partial(farr.cox, "Surv(time, fate) ~ x", ROWS), {}, each("event", "stayed", "left")),
    "event of a test": (
        partial(farr.prop_test, "fate ~ arm", ROWS), {}, each("event", "stayed", "left")),
    "event of a report": (partial(report, "fate", "arm"), {}, each("event", "stayed", "left")),
    "censored in cox": (partial(farr.cox, BY_CAUSE, ROWS), {}, each("censored", *CAUSES)),
    "censored in a report": (
        partial(report, "Surv(time, cause)", "arm"), {}, each("censored", *CAUSES)),
    "censored": (
        partial(farr.cumulative_incidence, BY_CAUSE, ROWS), {},
        each("censored", "alive", ["alive", "lost"], *CAUSES[1:], 0)),
    "cause": (
        partial(farr.fine_gray, BY_CAUSE, ROWS), {"censored": ["alive", "lost"]},
        each("event", "cancer", "stroke")),
    "censored in split_time": (
        lambda **o: farr.read(farr.split_time("Surv(time, fate)", ROWS, at=[2], **o)), {},
        each("censored", "left", "stayed")),
    "order": (partial(farr.ordinal, "pain ~ x", ROWS), {}, each("order", *map(str.split, ORDERS))),
    "order of many": (
        partial(farr.ordinal, "grade ~ x", ROWS), {},
        each("order", ["none", "mild", "moderate", "severe", "critical"])),
    "reference outcome": (
        partial(farr.multinomial, "pain ~ x", ROWS), {"reference": "nil"},
        each("reference", "mild", "none", "severe")),
    "reference group": (
        partial(farr.t_test, "y ~ arm", ROWS), {"reference": "green"},
        each("reference", "blue", "red")),
    "no reference": (
        partial(farr.t_test, "y ~ 1", ROWS), {"reference": "red"}, each("reference", None)),
    "two groups": (partial(farr.wilcoxon_test, "y ~ `the site`", ROWS), {}, SUBSETS),
    "two rows": (partial(farr.risk_ratio, "died ~ `the site`", ROWS), {}, SUBSETS),
    "paired": (partial(farr.t_test, "~ x + y", ROWS), {}, each("paired", True)),
    "lonely": (lonely, {}, each("lonely", "adjust", "average", "certainty")),
    "term": (
        lambda **o: farr.e_value(farr.cox("Surv(time, died) ~ x + y", ROWS), rare=True, **o), {},
        each("term", "x", "y")),
    "model": (
        partial(report, "code", "arm"), {},
        each("model", "linear", "ordinal", "multinomial", "poisson", "negative_binomial")),
    "an option of another model": (partial(report, "y", "arm"), {"event": 1}, each("event", None)),
    "independent": (
        partial(farr.report, DATA, "repeated", "x"), {},
        [*each("id", "patient_id"), *each("independent", True)]),
    "id": (partial(farr.report, DATA, "y", "arm"), {"visit": "code"}, each("id", "patient_id")),
    "control": (partial(report, "y", "arm"), {"control": "green"}, each("control", "blue", "red")),
    "design": (
        partial(report, "y", "arm"), {"design": "case_control"},
        each("design", "cohort", "trial", "cross_sectional")),
    "design with follow-up": (
        partial(report, "Surv(time, died)", "arm"), {"design": "cross_sectional"},
        each("design", "cohort", "trial")),
    "design or model": (
        partial(report, "died", "arm"), {"design": "case_control", "model": "poisson"},
        [*each("design", "cohort", "trial", "cross_sectional"), *each("model", "logistic")]),
    "cluster": (partial(farr.gee, "died ~ x", DATA), {}, each("cluster", "patient_id")),
    "randomised": (
        lambda **o: farr.report(farr.lm("y ~ arm + fate", ROWS), **o), {"design": "trial"},
        each("exposure", "arm", "fate")),
    "horizon": (partial(report, "Surv(time, died)", "arm"), {"horizon": 50}, each("horizon", 7.6)),
    "no horizon": (partial(report, "y", "arm"), {"horizon": 5}, each("horizon", None)),
}
# fmt: on


@pytest.mark.parametrize("name", STOPS)
def test_analyses(name):
    require_answers(*STOPS[name])


def test_a_study_file_keeps_the_answers(tmp_path):
    ROWS.write_csv(tmp_path / "data.csv")
    study = 'version = 1\ndata = "data.csv"\n[[question]]\noutcome = "fate"\nexposure = "arm"\n'
    (path := tmp_path / "study.toml").write_text(study)
    assert [remedy.value for remedy in asked(partial(farr.run, path)).remedies] == [
        "stayed",
        "left",
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda: farr.t_test(mean=[1, 2]),
        lambda: farr.report(ROWS),
        lambda: farr.marginal(farr.lm("y ~ x", ROWS), "x"),
        lambda: farr.mantel_haenszel_test("died ~ arm", ROWS),
        lambda: farr.cox("Surv(time, died) ~ x + cluster(code)", ROWS),
        lambda: farr.scan(ROWS, real="many"),
    ],
)
def test_an_illustration_is_not_offered(call):
    assert asked(call).remedies == []
