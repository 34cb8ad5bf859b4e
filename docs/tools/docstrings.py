"""Turns the docstrings of public names into Markdown, for mkdocstrings."""

import re
from pathlib import Path

import griffe

from farr.core import public
from farr.operations.table import operation

PAGES = [page for page in Path(__file__).parents[1].rglob("*.md") if "internals" not in page.parts]
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)


class AsMarkdown(griffe.Extension):
    def on_package(self, *, pkg, **_):
        for name, module in public.modules().items():
            subject = pkg.modules_collection[f"{module}.{name}"]
            for member in list(subject.members.values()):
                # A class shows the members that the manual names. The rest serve Farr itself.
                if not re.search(rf"[`.]{member.name}[`(]|\bfit\.{member.name}\b", MANUAL):
                    del subject.members[member.name]
                elif member.docstring:
                    member.docstring.value = prose_and_examples(member.docstring.value)
            subject.overloads = {} if subject.is_class else None
            subject.docstring.value = prose_and_examples(subject.docstring.value) + usage(name)


def prose_and_examples(docstring):
    """Without the fields that end it, and with each `>>>` example as a block of code."""
    text = re.split(r"(?m)^:[\w ]+:", docstring)[0]
    return "\n\n".join(
        f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else literal(paragraph)
        for paragraph in text.strip().split("\n\n")
    )


def literal(text):
    """Only backticks are markup in a docstring, so `a * b` and `<` outside them are escaped."""
    return re.sub(r"(`[^`]*`)|[<*|\[]", lambda found: found[1] or f"&#{ord(found[0])};", text)


def usage(name):
    """A function's options and its command, from the same fields as `--help`."""
    if (entry := operation(name)) is None:
        return ""
    parts = [""]
    if rows := [f"| `{p.name}` | {literal(p.help)} |" for p in entry.parameters if p.help]:
        parts += [
            "## Options",
            "\n".join(["| Option | Meaning, as the command's help gives it |", "|---|---|", *rows]),
        ]
    parts.append("## On the command line")
    if entry.example:
        parts.append(f"```sh\n{entry.example}\n```")
    parts.append(f"`farr {name.replace('_', '-')} --help` lists every option.")
    return "\n\n".join(parts)
