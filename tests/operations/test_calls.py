"""Questions that name a function, and any result as a document."""

import docx
import pytest

import farr
from farr.publish.report.document import Heading

pytestmark = pytest.mark.usefixtures("quiet")
COHORT = 'data = "example:cohort"\n'
T_TEST = '[[question]]\nfunction = "t_test"\nformula = "sbp ~ sex"\n'
ASSOCIATION = '[[question]]\noutcome = ["sbp", "died"]\nexposure = "sex"\n'


@pytest.fixture
def study(tmp_path):
    def run(text):
        (tmp_path / "study.toml").write_text(f"version = 1\n{text}")
        return farr.run(tmp_path / "study.toml")

    return run


def test_results_stand_in_the_order_of_their_questions_and_are_saved_in_it(study, tmp_path):
    kappa = '[[question]]\nfunction = "kappa"\ncounts = [[[20, 5], [10, 15]]]\n'
    report = study(COHORT + T_TEST + ASSOCIATION + kappa)
    headings = [block.text for block in report.blocks if isinstance(block, Heading)]
    first = headings.index("t-test")
    assert headings[first : first + 4] == ["t-test", "Sex and sbp", headings[first + 2], "Kappa"]
    assert farr.explain(farr.t_test("sbp ~ sex", "example:cohort")).findings[0] in report.html()
    report.save(tmp_path / "again.toml")
    assert farr.run(tmp_path / "again.toml").html() == report.html()


def test_a_study_of_sizes_needs_no_data(study, tmp_path):
    report = study('[[question]]\nfunction = "power_means"\ndifference = 5\nsd = 12\npower = 0.9')
    assert report.answer == " ".join(
        farr.explain(farr.power_means(difference=5, sd=12, power=0.9)).findings
    )
    report.save(tmp_path / "again.toml")
    assert farr.run(tmp_path / "again.toml").answer == report.answer


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COHORT + T_TEST.replace("t_test", "ttest"), "Did you mean t_test"),
        (COHORT + T_TEST.replace("t_test", "write"), "cannot use the function write"),
        (COHORT + T_TEST + "pared = true", "Did you mean paired"),
        (COHORT + T_TEST + 'mu = "five"', "mu must be a number"),
        (COHORT + T_TEST.replace("t_test", "means"), "means needs variable"),
        (COHORT + T_TEST.replace("t_test", "vif") + 'fit.model = "run"', "model must be"),
        (COHORT + T_TEST + T_TEST.replace("sex", "sexx"), "In question 2: .*Did you mean sex"),
        (T_TEST, "Name the data"),
        (COHORT + 'arm = "treatment"\n' + ASSOCIATION, 'is for design = "trial"'),
        (COHORT + 'design = "trial"\narm = "treatmnt"\n' + ASSOCIATION, "Did you mean treatment"),
    ],
)
def test_a_fault_is_named(study, text, cause):
    with pytest.raises(farr.FarrError, match=cause):
        study(text)


def test_only_the_named_arm_is_called_a_cause():
    trial = {"data": "example:cohort", "outcome": "sbp", "design": "trial", "arm": "treatment"}
    assert "associated" in farr.report(exposure="sex", **trial).answer
    assert "associated" not in farr.report(exposure="treatment", **trial).answer


@pytest.mark.parametrize(
    "command",
    [
        ["t-test", "sbp ~ sex", "example:cohort"],
        ["glm", "died ~ age", "example:cohort", "--level", "0.9"],
        ["kaplan-meier", "Surv(years, died) ~ sex", "example:cohort", "--times", "1,5"],
    ],
    ids=lambda command: command[0],
)
def test_any_result_saves_as_word_with_its_sentences_table_and_plot(run, command, tmp_path):
    assert run(*command, "-o", tmp_path / "result.docx").exit_code == 0
    document = docx.Document(tmp_path / "result.docx")
    (answer,) = (p.text for p in document.paragraphs if p.style.name == "Answer")
    assert answer in run(*command, "--explain").stdout
    assert (len(document.tables) > 0, len(document.inline_shapes)) == (True, 1)


def call(function, formula=None, more=""):
    formula = f"formula = '{formula}'\n" if formula else ""
    return f"[[question]]\nfunction = '{function}'\n{formula}{more}"


@pytest.mark.parametrize(
    "question",
    [
        call("risk_ratio", "died ~ sex"),
        call("prevalence", "died ~ sex"),
        call("kaplan_meier", "Surv(years, died) ~ sex"),
        call("glm", "died ~ sex", "link = 'log'"),
        call("marginal", "died ~ sex + age", "variable = 'sex'"),
    ],
)
def test_a_case_control_study_gets_no_risks(study, question):
    with pytest.raises(farr.FarrError, match="sets its own share of cases"):
        study(COHORT + "design = 'case_control'\n" + question)


@pytest.mark.parametrize(
    "rest",
    [
        call("table_one", more="by = 'arm'"),
        "[propensity]\nformula = 'arm ~ age'\nevent = 'drug'\n" + call("lm", "sbp ~ arm"),
    ],
)
def test_a_persons_rows_are_not_taken_for_several_people(study, rest):
    with pytest.raises(farr.FarrError, match="take them as independent"):
        study("data = 'example:visits'\nid = 'id'\n" + rest)


@pytest.mark.parametrize(
    "question",
    [
        call("crosstab", "~ who"),
        call("describe"),
        call("kaplan_meier", "Surv(years, died) ~ strata(id)"),
        call("lm", "sbp ~ . - who"),
        "[[question]]\noutcome = 'sbp'\nexposure = 'id'",
        "[[question]]\noutcome = 'sbp'\nexposure = 'age'\nby = ['who']",
    ],
)
def test_no_identifier_gets_into_a_document(study, question):
    with pytest.raises(farr.FarrError, match="identifies people"):
        study(COHORT + "id = 'who'\n[derive]\nwho = 'id + 5000'\n" + question)


def test_no_identifier_gets_into_a_commands_document(run, tmp_path):
    refused = run("crosstab", "id ~ sex", "example:cohort", "-o", tmp_path / "table.docx")
    assert ("identifies people" in refused.stderr, list(tmp_path.iterdir())) == (True, [])
