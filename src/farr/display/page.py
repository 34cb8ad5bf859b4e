"""What a result looks like, apart from the medium: paragraphs and tables, as text or HTML."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Protocol, Self

from farr.core.arguments import with_checked_methods
from farr.core.messages import Message

LINE_WIDTH = 88


def pad(text: str, width: int, align: str = ">") -> str:
    space = " " * (width - cell_width(text))
    return text + space if align == "<" else space + text


def cell_width(text: str) -> int:
    """How many terminal cells the text fills: two for each Korean or Chinese letter."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def one_line(text: str) -> str:
    """Users' labels can hold line breaks and terminal controls, which would wreck a table."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\N{NO-BREAK SPACE}" else " " for c in text)


class Part(Protocol):
    def text(self) -> str: ...
    def html(self) -> str: ...


@dataclass(frozen=True)
class Lines:
    """Statements that each start a line, and wrap when long."""

    lines: Sequence[str]

    def text(self) -> str:
        wrapper = textwrap.TextWrapper(
            LINE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        return "\n".join(wrapper.fill(one_line(line)) for line in self.lines)

    def html(self) -> str:
        return f"<p>{'<br>'.join(map(escape, self.lines))}</p>"


@dataclass(frozen=True)
class Paragraph:
    """Prose on one line, so that it can be pasted."""

    words: str

    def text(self) -> str:
        return one_line(self.words)

    def html(self) -> str:
        return f"<p>{escape(self.words)}</p>"


@dataclass(frozen=True)
class Verbatim:
    """Lines whose spacing is their layout."""

    lines: Sequence[str]

    def text(self) -> str:
        return "\n".join(one_line(line).rstrip() for line in self.lines)

    def html(self) -> str:
        return f"<pre>{escape(self.text())}</pre>"


@dataclass(frozen=True)
class TextTable:
    """Columns of formatted cells, each under its heading."""

    columns: Sequence[tuple[str, Sequence[str]]]
    left: Sequence[int] = (0,)  # the columns that hold words, not numbers
    title: str = ""
    footer: str = ""
    gap: int = 1

    def _rows(self) -> list[tuple[str, ...]]:
        return list(zip(*([heading, *cells] for heading, cells in self.columns), strict=True))

    def text(self) -> str:
        rows = [[one_line(cell) for cell in row] for row in self._rows()]
        widths = [max(map(cell_width, column)) for column in zip(*rows, strict=True)]
        aligns = ["<" if i in self.left else ">" for i in range(len(widths))]
        lines = [(" " * self.gap).join(map(pad, row, widths, aligns)).rstrip() for row in rows]
        footer = ["---", self.footer] if self.footer else []
        return "\n".join(([self.title] if self.title else []) + lines + footer)

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            sides = ["left" if i in self.left else "right" for i in range(len(cells))]
            inside = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(inside)}</tr>"

        heading, *body = self._rows()
        return (
            (f"<p><b>{escape(self.title)}</b></p>" if self.title else "")
            + f"<table><thead>{row(heading, 'th')}</thead>"
            + f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody></table>"
            + (f"<p><small>{escape(self.footer)}</small></p>" if self.footer else "")
        )


class Page(str):
    """Printed output. It is its own plain text, and renders as HTML in a notebook."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, parts: Iterable[Part]) -> Self:
        shown = {i: (part, text) for i, part in enumerate(parts) if (text := part.text())}
        page = cls("\n\n".join(text for _, text in shown.values()))
        page.parts = tuple(part for part, _ in shown.values())
        return page

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # The classes stop notebooks from reading two dollar signs in labels as mathematics.
        body = "\n".join(part.html() for part in self.parts)
        return f'<div class="farr tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


class Printable:
    """Makes a result print, and render in a notebook, as its `summary()`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        with_checked_methods(cls)

    def summary(self, *args: Any, **kwargs: Any) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def note_lines(notes: Iterable[str]) -> Lines:
    return Lines([Message("Note: ", note) for note in notes])
