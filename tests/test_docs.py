"""The examples in the README, the manual and the docstrings run, and print what they show."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import farr
from farr.cli.main import app
from farr.formula.functions.catalogue import LEARNED, ROWWISE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [
    m.name for m in pkgutil.walk_packages(farr.__path__, "farr.") if "__main__" not in m.name
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

pytestmark = pytest.mark.usefixtures("quiet")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(page, run):
    for study in blocks(page, "toml")[:1]:
        Path("study.toml").write_text(study, "utf-8")
    # To doctest a blank line ends an example. FLAGS ignore those that the example prints.
    session = re.sub(r"\n\s*\n", "\n", "".join(blocks(page, "pycon")))
    test = doctest.DocTestParser().get_doctest(session, {"farr": farr}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test).failed == 0
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ farr (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            result = run(*shlex.split(command))
            assert result.exit_code == (2 if shown.startswith("Error") else 0), result.output
            printed = result.stderr if result.exit_code else result.stdout
            assert doctest.OutputChecker().check_output(shown or "...", printed, FLAGS), printed


def test_docstrings():
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"farr": farr}, optionflags=FLAGS)
        for name in MODULES
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_reference_names_every_formula_function():
    reference = (ROOT / "docs/reference/formulas.md").read_text("utf-8")
    assert [name for name in [*ROWWISE, *LEARNED] if f"`{name}(" not in reference] == []


def test_the_reference_lists_every_public_name_and_command_once():
    reference = (ROOT / "docs/reference/index.md").read_text("utf-8")
    assert sorted(re.findall(r"^\| `(\w+)` \|", reference, re.M)) == sorted(farr.__all__)
    assert sorted(re.findall(r"\| `farr ([\w-]+)` \|", reference)) == sorted(app.commands)


@pytest.mark.parametrize("name", farr.__all__)
def test_a_public_name_has_an_example(name):
    subject = getattr(farr, name)
    assert inspect.unwrap(subject).__module__ in MODULES  # so test_docstrings runs it
    examples = doctest.DocTestParser().get_examples(subject.__doc__ or "")
    assert [example for example in examples if not example.options.get(doctest.SKIP)]


def test_the_index_lists_every_page():
    index = ROOT / "docs/index.md"
    listed = {(index.parent / path).resolve() for path, _ in links(index)}
    assert [page for page in PAGES[1:] if page not in {*listed, index}] == []


def links(page):
    return re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages():
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"
