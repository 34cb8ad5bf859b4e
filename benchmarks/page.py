"""Time the page in Chromium: from the click to the answer in words, and to its last figure.

It needs Farr's test extras and `chromium` on the path. Each time is the best of 3, each of which
opens the file afresh, so no answer is reused.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from playwright.sync_api import sync_playwright

import farr

ADJUST = {"adjust": ["age", "sex", "bmi"]}
JOBS = {
    "linear": ("ask", {"outcome": "sbp", "exposure": "treatment", **ADJUST}),
    "logistic": ("ask", {"outcome": "diabetes", "exposure": "smoking", **ADJUST}),
    "ordinal": ("ask", {"outcome": "response", "exposure": "treatment", **ADJUST}),
    "cox": ("ask", {"outcome": "died", "time": "years", "exposure": "treatment", **ADJUST}),
    "t_test": ("ask?function=t_test", {"formula": "sbp ~ sex"}),
    "table_one": ("ask?function=table_one", {"by": "treatment"}),
    "plot": ("ask?function=plot", {"formula": "sbp ~ age"}),
    "roc": ("ask?function=roc", {"formula": "diabetes ~ bmi"}),
}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def time_job(page, address, fields):
    page.goto(address)
    for name, value in fields.items():
        control = page.locator(f"form.panel [name={name}]")
        control.first.wait_for()
        if isinstance(value, list):
            for item in value:
                control.and_(page.locator(f"[value={item}]")).check()
        else:
            (control.fill if name == "formula" else control.select_option)(value)
    start = perf_counter()
    page.get_by_role("button", name="Get the answer").dispatch_event("click")
    page.wait_for_function("() => document.querySelector('article')", polling="raf")
    answered = perf_counter() - start
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    return answered, perf_counter() - start


def time_session(page, path):
    command = [sys.executable, "-m", "farr", "app", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(root := server.stdout.readline().split()[-1])
            page.locator("input[type=file]").wait_for(state="attached")
            start = perf_counter()
            page.locator("input[type=file]").set_input_files(path)
            page.wait_for_function("() => document.querySelector('.columns')", polling="raf")
            times = {"upload": (perf_counter() - start,) * 2}
            return times | {n: time_job(page, root + at, f) for n, (at, f) in JOBS.items()}
        finally:
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, action="append", help="default: 5000 and 1e6")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for rows in options.rows or [5000, 1e6]:
            farr.example("cohort", rows=rows, seed=7).write_csv(path := Path(folder, "cohort.csv"))
            runs = [time_session(browser.new_page(), path) for _ in range(options.runs)]
            print(f"\n{rows:,.0f} rows: seconds to the answer, and to the figures")
            for name in runs[0]:
                answered, drawn = min(run[name] for run in runs)
                print(f"{name:<10} {answered:6.2f} {drawn:6.2f}")


if __name__ == "__main__":
    main()
