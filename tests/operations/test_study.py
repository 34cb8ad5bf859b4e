"""The study file: stored examples keep their results, and each fault is named in its spelling."""

import shutil
from pathlib import Path

import pytest

import farr

pytestmark = pytest.mark.usefixtures("quiet")
STORED = Path(__file__).with_name("version_1")
TOP = 'version = 1\ndata = "d.csv"\n'
QUESTION = '[[question]]\noutcome = "sbp"\nexposure = "age"\n'


@pytest.fixture
def study(tmp_path):
    farr.example("cohort", rows=120).write_csv(tmp_path / "d.csv")

    def written(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return tmp_path / "study.toml"

    return written


def test_version_1_with_plain_tables_gives_rs_numbers():
    report = farr.run(STORED / "tables.toml")
    assert (report.title, report.fit.rows.used) == ("Smoking in a simulated cohort", 141)
    expected = [  # coxph, lm and glm
        {"smokeryes": 0.470431048055, "age": 0.024026019795, "sex": -0.310830513537},
        {"(Intercept)": 126.846153846154, "obeseTRUE": -0.0303643724696},
        {
            "(Intercept)": -1.0795073132191,
            "smokeryes": 0.812917699036,
            "age": 0.0425204919617,
            "sex": -0.6469550112379,
        },
    ]
    for coefficients in expected:
        assert pytest.approx(coefficients) in [dict(fit.coef) for fit in report.fits.values()]
    page = report.html()
    for words in ("90% CI 1.12 to 2.29", "by 5 years", "not obese", "mmHg", "Under 70", "alone"):
        assert words in page


def test_version_1_with_numbered_steps_gives_rs_numbers():
    fit = farr.run(STORED / "steps.toml").fit
    assert fit.rows.used == 250
    expected = [104.117232725067, 5.693630867974, 0.477303874113, -0.141844257315]  # lm
    assert list(fit.coef.values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("step", "rows", "difference"),  # svyglm, a weighted lm, and matchit
    [
        ("survey", 160, 4.87004519423),
        ("propensity", 160, 6.19387916869),
        ("match", 136, 5.08823529412),
    ],
)
def test_version_1_with_a_design_gives_rs_numbers(step, rows, difference):
    fit = farr.run(STORED / f"{step}.toml").fit
    assert (fit.rows.used, fit.coef["smokeryes"]) == (rows, pytest.approx(difference))


def test_version_1_imputes_as_the_function_does():
    data = farr.read(STORED / "simulated.csv", skip=1, na={"height": 999})
    filled = farr.impute(data, ["sbp1", "smoker", "age", "height"], m=5, seed=1)
    expected, fit = farr.lm("sbp1 ~ smoker + height", filled), farr.run(STORED / "impute.toml").fit
    assert (fit.rows.used, dict(fit.coef)) == (160, pytest.approx(dict(expected.coef)))


def test_version_1_with_functions_gives_rs_numbers():
    page = farr.run(STORED / "calls.toml").html()
    # t.test, lm, a probit glm and fisher.test
    for words in ("t = -2.699", "0.43521", "0.27 units higher probit", "p-value = 0.03497"):
        assert words in page


def test_a_file_from_notepad_runs_from_any_folder(study, tmp_path):
    (tmp_path / "raw").mkdir()
    shutil.move(tmp_path / "d.csv", tmp_path / "raw")
    text = f"version = 1\ndata = 'raw\\d.csv'\n{QUESTION}".replace("\n", "\r\n")
    expected = farr.lm("sbp ~ age", tmp_path / "raw" / "d.csv")
    assert farr.run(study(text, "utf-8-sig")).fit.coef == expected.coef


FAULTS = [
    (TOP + QUESTION + 'subgroups = "sex"', "no key subgroups. Write by ="),
    (TOP + QUESTION + 'strata = "set"', "For matched sets or strata, add"),
    (TOP + '[exclude]\nOld = "age > 80"\n' + QUESTION, "say who stays in the study"),
    (TOP + QUESTION + 'sensitivity.Old = "age > 80"', "A table is written in braces"),
    ('data = "d.csv"\n' + QUESTION, "Make version = 1 the first line"),
    ("version = 2\nfuture = 1\n", "version = 2, but this Farr reads versions up to 1"),
    ('version = "1"', 'version must be a whole number, not "1"'),
    ("version = true", "version must be a whole number, not true"),
    (TOP + 'desing = "cohort"\n' + QUESTION, "no key desing. Did you mean design"),
    (TOP + 'design = "rct"\n' + QUESTION, 'design must be "cohort", "trial"'),
    (TOP + QUESTION * 2 + "ajust = []", "In question 2: There is no key ajust. Did you mean adj"),
    (TOP + QUESTION + "adjust = [1]", "adjust must be text in quotes or a list of texts"),
    (TOP + QUESTION + "weights = [1, 2]", "weights must be text in quotes"),
    (TOP + QUESTION + "event = 2020-01-01", "event must be text, a number"),
    (TOP + QUESTION + 'design = "trial"', "design is for the whole study"),
    (TOP, "needs outcome = "),
    (TOP + '[question]\noutcome = "sbp"', "[[question]], with double brackets"),
    (TOP + "[question]\n[question]", "with double brackets"),
    (TOP + QUESTION * 51, "can have 50 questions"),
    (TOP + "[derive]\n" + "".join(f'x{i} = "age"\n' for i in range(201)), "can have 200 steps"),
    (
        TOP
        + '[derive]\nx0 = "age"\n'
        + "".join(f'x{i + 1} = "x{i} + 1"\n' for i in range(199))
        + QUESTION.replace("age", "x199"),
        "derived one from another",
    ),
    (TOP + "#" * 1_000_000, "1 MB at most"),
    (TOP + "a = " + "[" * 5000, "too many brackets"),
    ('version = 1\ndata = "C:\\Users\\d.csv"', "line 2, column 13).\nWrite a path with /"),
    ('version = 1\ndata = "raw\\new.csv"\n' + QUESTION, "Write a path with /"),
    ("version = 1\ndata = \u201cd.csv\u201d", "line 2, column 8).\nUse straight quotes"),
    ("version = 1\ndata = d.csv", "Put text in quotes"),
    (TOP + "independent = True", "true or false, in small letters"),
    (TOP + '[keep]\nFirst visit = "a"', "Put a key with spaces in quotes"),
    (TOP + "[derive]\n[keep]\n[derive]", "put each under its own [[step]]"),
    (TOP + '[derive]\nlog.age = "log(age)"', "A key with a dot in it needs quotes"),
    (TOP + '[derive]\nx = "agee"\n' + QUESTION, "In [derive]: There is no column agee"),
    (TOP + '[keep]\nOld = "old"\n[derive]\nold = "age > 60"\n' + QUESTION, "before it is derived"),
    (TOP + '[derive]\nx = "age"\n[[step]]\nkeep = "x > 1"', "order of steps is unclear"),
    (TOP + '[[step]]\nkeep = "age > 1"\nderive = {x = "age"}', "holds exactly one of"),
    (TOP + "[sample]\nn = 5", "In [sample]: The key seed is needed"),
    (TOP + 'sep = ";"', "put it under [read]"),
    (TOP + QUESTION + QUESTION.replace("age", "agee"), "In question 2: There is no column agee"),
    (TOP.replace("d.csv", "dd.csv") + QUESTION, "Did you mean d.csv?"),
    ("version = 1\n" + QUESTION, "Name the data"),
    (TOP.replace("d.csv", "file:///d.csv") + QUESTION, "cannot be a URL"),
    (TOP + 'output = "paper.docx"', "cannot name an output"),
    (TOP + '[read]\nclient = "x"', "In [read]: There is no key client"),
    (TOP + 'scheduler = "x"', "There is no key scheduler"),
    (TOP + '[[step]]\nwrite = {path = "x.csv"}', "In step 1: There is no key write"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named_and_nothing_is_written(study, run, tmp_path, text, message):
    result = run("run", study(text), "-o", tmp_path / "paper.html")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: {tmp_path / 'study.toml'}: ")
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.csv", "study.toml"]


def test_a_remedy_is_spelt_as_a_key(study, tmp_path):
    (tmp_path / "d.csv").write_bytes("sbp,age,town\n1,2,Gävle\n".encode("cp1252"))
    with pytest.raises(farr.FarrError, match=r"with encoding under \[read\]"):
        farr.run(study(TOP + QUESTION.replace("age", "town")))


def test_a_file_that_is_not_utf_8_is_named(study):
    with pytest.raises(farr.FarrError, match="not UTF-8"):
        farr.run(study(TOP + QUESTION, "utf-16"))


def test_the_command_writes_the_report_but_never_over_an_input(study, run, tmp_path):
    path = study(TOP + QUESTION)
    for _ in range(2):
        assert run("run", path, "-o", tmp_path / "paper.html").exit_code == 0
    assert "<h1" in (tmp_path / "paper.html").read_text("utf-8")
    for name in ("d.csv", "study.toml"):
        before = (tmp_path / name).read_bytes()
        (tmp_path / f"{name}.html").hardlink_to(tmp_path / name)
        for output in (name, f"{name}.html"):
            assert run("run", path, "-o", tmp_path / output).exit_code == 2
        assert (tmp_path / name).read_bytes() == before
