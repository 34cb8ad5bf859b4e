"""The HTML report, opened in headless Chromium."""

import pytest

import farr

pytestmark = pytest.mark.usefixtures("quiet")


@pytest.mark.parametrize("outcome", ["care", "Surv(years, died)"])
def test_it_opens_cleanly_on_a_phone_and_a_desktop(browser, outcome, tmp_path):
    labels = {"smoking": "W" * 90, "bmi": "<img src=x onerror=alert(1)>"}
    data = farr.example("cohort", rows=500)
    farr.report(data, outcome, "smoking", ["bmi"], labels=labels).save(path := tmp_path / "r.html")
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    for width in (320, 390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert drawn
    assert min(drawn) > 0
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def test_the_last_of_three_models_shows_without_scrolling(browser, tmp_path):
    models = {"Model 1": ["age"], "Model 2": ["age", "sex"], "Model 3": ["age", "sex", "sbp"]}
    data = farr.example("cohort", rows=500)
    farr.report(data, "died", "smoking", models=models).save(path := tmp_path / "r.html")
    page = browser.new_page(viewport={"width": 1000, "height": 800})
    page.goto(path.as_uri())
    hidden = (
        "[...document.querySelectorAll('.farr-scroll')].map(t => t.scrollWidth - t.clientWidth)"
    )
    assert max(page.evaluate(hidden)) == 0
