"""Whole studies, done in Chromium as a user would do them."""

import threading

import docx
import polars as pl
import pytest
from playwright.sync_api import expect

import farr
from farr.app.screens import keep
from farr.display.progress import steps

pytestmark = pytest.mark.usefixtures("quiet")
expect.set_options(timeout=30_000)


def go(page, screen):
    page.get_by_role("navigation", name="Steps").get_by_role("link", name=screen).click()
    expect(page).to_have_title(f"{screen} · Farr")


def fill(page, form, button, **fields):
    form = page.locator(f"#{form}")
    for name, value in fields.items():
        control = form.locator(f"[name={name}]:enabled, [data-picks={name}]")
        if isinstance(value, list):
            for item in value:
                control.and_(page.locator(f"[value='{item}']")).check()
        elif control.evaluate("e => e.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)
    if button:
        form.get_by_role("button", name=button).click()


def ask(page, **fields):
    go(page, "Ask")
    fill(page, "question", "Get the answer", **fields)


def find(page, words, title):
    go(page, "Ask")
    page.get_by_role("link", name="All tests").click()
    page.get_by_role("searchbox").fill(words)
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.get_by_role("link", name=title).first.click()


def drop(page, path):
    page.locator("input[type=file]").set_input_files(path)


def download(page, name, path):
    with page.expect_download() as pending:
        page.get_by_role("link", name=name, exact=True).first.click()
    pending.value.save_as(path)
    return path


def test_a_cohort_goes_from_a_file_to_a_paper_that_farr_run_repeats(open_page, tmp_path):
    farr.example("cohort", rows=600).write_csv(data := tmp_path / "my cohort.csv")
    page = open_page()
    drop(page, data)
    expect(page.get_by_text("600 rows and 17 columns")).to_be_visible()
    page.get_by_role("link", name="Edit sbp", exact=True).click()
    fill(page, "column", "Apply", label="blood pressure", unit="mmHg")
    page.get_by_role("link", name="Edit smoking").click()
    fill(page, "column", "Apply", reference="never")
    expect(page.get_by_text("never, current and former")).to_be_visible()

    go(page, "Prepare")
    page.get_by_text("Make a new column").click()
    fill(page, "derive", "Make the column", name="obese", column="bmi", value="30")
    expect(page.get_by_text("obese = bmi >= 30")).to_be_visible()
    page.get_by_text("Choose who is in the study").click()
    fill(page, "keep", "Keep these", column="age", comparison="<", value="80", reason="Under 80")
    kept = (pl.read_csv(data)["age"] < 80).sum()
    expect(page.locator(".flow")).to_contain_text(f"Under 80 {kept}")
    page.get_by_text("Kind of study").click()
    fill(page, "design", "Apply", design="cohort")
    expect(page.locator("[data-stated]")).to_have_count(1)

    go(page, "Ask")
    fill(page, "question", None, outcome="died", time="years")
    expect(page.locator(".proposal")).to_contain_text("Cox regression, because")
    fill(page, "question", "Get the answer", exposure="treatment", adjust=["age", "obese"])
    expect(page.locator(".answer")).to_contain_text("hazard ratio")
    page.wait_for_function("() => document.images[0]?.naturalWidth > 0")
    assert download(page, "SVG", tmp_path / "figure.svg").read_text().count("<svg") == 1
    page.get_by_role("button", name="Copy for Word").first.click()
    expect(page.locator("#said")).to_have_text("Copied.")
    pasted = """async () => {
        const [item] = await navigator.clipboard.read({unsanitized: ["text/html"]});
        return (await item.getType("text/html")).text() }"""
    assert "border-collapse" in page.evaluate(pasted)
    page.get_by_text("Python, command and R code").click()
    expect(page.locator("pre")).to_contain_text(["farr.cox(", "farr report", "coxph("])

    find(page, "t test", "t-test")
    fill(page, "operation", "Get the answer", outcome="sbp", terms=["sex"])
    expect(page.locator(".answer")).to_contain_text("mmHg")
    ask(page, outcome="sbp", exposure="smoking")
    expect(page.locator(".answer")).to_contain_text("compared with never")

    go(page, "Keep")
    page.get_by_role("button", name="Move up: blood pressure, by smoking").click()
    expect(page.locator(".document h2")).to_contain_text(["died", "smoking", "t-test"])
    expect(page.get_by_role("button", name="Move up: blood pressure, by smoking")).to_be_focused()
    study = download(page, "Save study", tmp_path / "study.toml")
    assert download(page, "HTML", tmp_path / "paper.html").read_text() == farr.run(study).html()
    word = docx.Document(download(page, "Word", tmp_path / "paper.docx"))
    assert "t-test" in [paragraph.text for paragraph in word.paragraphs]

    again = open_page()
    drop(again, study)
    expect(again.get_by_text("Drop my cohort.csv here")).to_be_visible()
    drop(again, data)
    expect(again.get_by_role("heading", name="my cohort.csv")).to_be_visible()
    go(again, "Keep")
    expect(again.locator(".answer")).to_have_text(page.locator(".answer").all_inner_texts())


def test_farrs_questions_come_with_their_answers_as_buttons(open_page, tmp_path):
    table = farr.example("cohort", rows=200).select(
        "sbp",
        age=pl.when(pl.int_range(200) < 3).then(999).otherwise("age"),
        visit=pl.lit("01/02/2020"),
        state=pl.col("died").replace_strict({0: "stable", 1: "relapsed"}),
    )
    table.write_csv(data := tmp_path / "untidy.csv")
    page = open_page()
    drop(page, data)
    expect(page.get_by_role("button", name="month first")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="day first").click()
    expect(page.get_by_text("2020-02-01 to")).to_be_visible()
    page.get_by_role("button", name="Missing: 999 in age").click()
    expect(page.get_by_role("row", name="age")).to_contain_text("1.5%")
    ask(page, outcome="state", exposure="age")
    page.get_by_role("button", name="Event: relapsed").click()
    expect(page.locator(".answer")).to_contain_text("relapsed")


def test_a_mistake_or_a_reload_loses_nothing(open_page, tmp_path):
    page = open_page("example:cohort")
    ask(page, outcome="sbp", exposure="age")
    answer = page.locator(".answer").inner_text()
    fill(page, "question", None, exposure="bmi", adjust=["sex"])
    page.reload()
    expect(page.locator(".answer")).to_have_text(answer)
    expect(page.get_by_label("Exposure", exact=True)).to_have_value("bmi")
    fill(page, "question", "Update", exposure="sbp")
    expect(page.get_by_role("alert")).to_contain_text("the same column")
    expect(page.get_by_role("group", name="Adjust for").get_by_label("sex")).to_be_checked()

    go(page, "Keep")
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Your results gather here")).to_be_visible()
    page.keyboard.press("Control+z")
    expect(page.locator(".answer")).to_have_text(answer)

    (bad := tmp_path / "scan.xlsx").write_bytes(b"not a workbook")
    go(page, "Data")
    page.get_by_role("link", name="Open another file").click()
    drop(page, bad)
    page.get_by_role("button", name="Start a new study").click()
    expect(page.get_by_role("alert")).to_contain_text("scan.xlsx")
    go(page, "Keep")
    expect(page.locator(".answer")).to_have_text(answer)


def test_a_checks_remedy_is_one_click(open_page, tmp_path):
    table = farr.example("cohort", rows=500)
    table.with_columns(y=(pl.col("age") - 60) ** 2 / 9 + pl.col("sbp")).write_csv(
        tmp_path / "u.csv"
    )
    page = open_page(str(tmp_path / "u.csv"))
    ask(page, outcome="y", exposure="sex", adjust=["age"])
    page.get_by_role("button", name="ns(age").first.click()
    expect(page.locator("#said")).to_have_text("Refitted.")
    expect(page.get_by_role("heading", name="Checks")).to_be_visible()
    expect(page.get_by_role("button", name="ns(age")).to_have_count(0)
    (question,) = page.server.session.state.questions
    assert question.exposure == "sex"
    assert [term[:6] for term in question.adjust] == ["ns(age"]


def test_a_size_is_planned_with_no_data_and_no_mouse(open_page):
    page = open_page()
    page.get_by_role("link", name="No data yet?").press("Enter")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("sample size means")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(page.locator(".cards a").first).to_contain_text("Sample size or power: means")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    fill(page, "operation", None, difference="5", sd="12", power="0.9")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_contain_text("123")


def test_long_work_shows_its_progress_and_can_be_cancelled(open_page, monkeypatch):
    def endless(*arguments):
        for _ in steps(6000, "Bootstrap"):
            threading.Event().wait(0.01)

    monkeypatch.setattr(keep, "answered", endless)
    page = open_page("example:bp_age")
    ask(page, outcome="BP", exposure="Age")
    expect(page.locator(".answer")).to_be_visible()
    go(page, "Keep")
    page.get_by_role("link", name="Word").click()
    expect(page.locator("#busy")).to_contain_text("Bootstrap")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Cancelled")
    expect(page.locator("#busy")).to_be_hidden()


@pytest.mark.parametrize("width", [768, 1280])
def test_names_and_cells_stay_text_and_every_screen_fits_and_is_labelled(
    open_page, tmp_path, width
):
    attack = "<img src=x onerror=alert(1)>"
    table = farr.example("cohort", rows=200).select("sbp", "age", pl.col("sex").cast(pl.String))
    table = table.with_columns(pl.col("sex").replace("male", f'"{attack}'))
    table.rename({"sex": attack, "age": "W" * 90}).write_csv(data := tmp_path / "<b>x.csv")
    page = open_page(str(data), width)
    ask(page, outcome="sbp", exposure=attack)
    expect(page.locator(".answer")).to_contain_text(attack)
    unlabelled = """() => [...document
        .querySelectorAll("input:not([type=hidden]), select, textarea")]
        .filter(e => !e.labels.length && !e.ariaLabel).map(e => e.outerHTML)"""
    screens = ["data", "data?row=0", f"data?column={attack}", "data?open", "prepare?open=derive"]
    for address in [*screens, "ask?result=0", "ask?browse", "ask?function=means", "keep"]:
        page.goto(page.server.guard.address + address)
        expect(page.locator("h1")).to_have_count(1)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.locator("img[src=x], b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address
        assert page.evaluate(unlabelled) == []


def test_an_outcome_copied_onto_visits_is_counted_once_for_each_person(open_page, tmp_path):
    people = farr.example("cohort", rows=400).select("id", "died", "treatment")
    rows = people.join(pl.DataFrame({"visit": [1, 2, 3]}), how="cross")
    rows.filter(pl.col("visit") <= 3 - 2 * pl.col("died")).write_csv(data := tmp_path / "long.csv")
    page = open_page()
    drop(page, data)
    expect(page.get_by_text("rows and 4 columns")).to_be_visible()
    go(page, "Ask")
    fill(page, "question", "Get the answer", outcome="died", exposure="treatment")
    page.get_by_role("button", name="Person's identifier: id").click()
    expect(page.get_by_text("400 people would be counted as")).to_be_visible()
    page.get_by_role("button", name="visit == 1").click()
    share = people.filter(treatment="drug")["died"].mean()
    expect(page.locator(".answer")).to_contain_text(f"{share:.1%} for treatment = drug")
