"""MkDocs hooks: a page for each public name, and the pages that are kept outside docs/."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

from farr.core import public

ROOT = Path(__file__).parents[2]
# Each file's place in the repository, and its place in the site.
OUTSIDE = {
    "CONTRIBUTING.md": "internals/contributing.md",
    "CHANGELOG.md": "internals/changelog.md",
    "tests/reference/README.md": "internals/reference-tests.md",
}
NAMES = {name: f"reference/names/{name}.md" for name in sorted(public.modules(), key=str.lower)}


def on_config(config):
    reference = next(part["Reference"] for part in config.nav if "Reference" in part)
    reference.append({"Functions, A to Z": [{name: path} for name, path in NAMES.items()]})


def on_files(files, config):
    for source, path in OUTSIDE.items():
        files.append(File.generated(config, path, abs_src_path=str(ROOT / source)))
    for name, path in NAMES.items():
        content = f"::: {public.modules()[name]}.{name}\n"
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown, page, **_):
    path = page.file.src_uri
    source = next((source for source in OUTSIDE if OUTSIDE[source] == path), f"docs/{path}")

    def within_site(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        target = OUTSIDE.get(target, target.removeprefix("docs/"))
        return posixpath.relpath(target, posixpath.dirname(path) or ".")

    markdown = re.sub(r"(?<=\]\()[\w./-]+\.md", within_site, markdown)
    if path == "reference/index.md":
        markdown = re.sub(r"(?m)^\| `(\w+)` \|", r"| [`\1`](names/\1.md) |", markdown)
    # GitHub needs `a \| b` for code in a table, where Python-Markdown would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)
