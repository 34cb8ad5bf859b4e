"""Remakes docs/images: the plots that the examples save, and pictures of a report and the page.

Needs the `test` extra, and Chromium on the path.
"""

import contextlib
import doctest
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import farr

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"
STUDY = """version = 1
data = "example:cohort"
design = "cohort"
labels = { died = "death" }

[[question]]
outcome = "Surv(years, died)"
exposure = "treatment"
adjust = ["age", "sex", "smoking"]
"""


def keep_small(name, scale):
    """Copy a picture from the working folder to the manual, scaled and in 256 colours."""
    with Image.open(name) as picture:
        size = round(picture.width * scale), round(picture.height * scale)
        picture = picture.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)


def plots(page):
    text = page.read_text("utf-8")
    shown = [name for name in re.findall(r"images/([\w-]+\.png)", text) if f'"{name}"' in text]
    if shown:
        session = {"farr": farr}
        for example in doctest.DocTestParser().get_examples(text):
            exec(example.source, session)
    for name in shown:
        keep_small(name, 0.55)


def report():
    """Two parts of the report that the README's command writes, side by side."""
    command = re.search(r"(?m)^\$ (farr report .*)", (ROOT / "README.md").read_text("utf-8"))[1]
    subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 900})
        page.goto(Path("study.html").resolve().as_uri())
        first_end = page.get_by_role("heading", name="Estimates").bounding_box()["y"]
        second_start = page.get_by_text("Table 3.").bounding_box()["y"] - 20
        second_end = page.get_by_text("Figure 1.").bounding_box()["y"] + 40
        whole = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture = Image.new("RGB", (1800, round(max(first_end, second_end - second_start))), "white")
    picture.paste(whole.crop((0, 0, 900, first_end)), (0, 0))
    picture.paste(whole.crop((0, second_start, 900, second_end)), (900, 0))
    picture.save("report.png")
    keep_small("report.png", 0.7)


def app():
    """The page, with the answer to a question about the simulated cohort."""
    Path("study.toml").write_text(STUDY)
    command = [sys.executable, "-m", "farr", "app", "study.toml", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 900})
                page.goto(server.stdout.readline().split()[-1] + "ask?result=0")
                page.locator("article").wait_for()
                page.locator("#said:empty").wait_for(state="attached")
                page.screenshot(path="app.png")
        finally:
            server.kill()
    keep_small("app.png", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in (ROOT / "docs").rglob("*.md"):
            plots(page)
        report()
        app()
