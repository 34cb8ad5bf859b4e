"""A journal table, which prints itself and is saved in several formats."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.data.saving import Input, check_destination, write_whole
from farr.display.page import Lines, Page, Printable, TextTable
from farr.publish.tables import html, plain
from farr.publish.tables.layout import TableLayout

_ENDINGS = {"docx": "docx", "html": "html", "htm": "html", "md": "md", "tex": "tex", "csv": "csv"}


@dataclass(frozen=True, eq=False, repr=False)
class JournalTable(TableLayout, Printable):
    figures: pl.DataFrame | None = None
    inputs: Sequence[Input] = ()  # the data's files, which are never saved over

    def tidy(self) -> pl.DataFrame:
        """The unrounded numbers, or the cells of a table that has none."""
        if self.figures is not None:
            return self.figures
        columns: dict[str, list[str]] = {}
        for i, name in enumerate(self.flat_headings):
            while not name or name in columns:
                name = f"{name or 'column'}_{i + 1}"
            columns[name] = [row.cells[i] for row in self.body]
        return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))

    def summary(self) -> Page:
        lines = [[("  " if row.indent else "") + row.cells[0], *row.cells[1:]] for row in self.body]
        lines = [*([self.spanner_cells] if self.spanners else []), list(self.headings), *lines]
        columns = [(heading, cells) for heading, *cells in zip(*lines, strict=True)]
        return Page.of([Lines([self.title]), TextTable(columns, gap=2), Lines(self.footnotes)])

    def _repr_html_(self) -> str:
        return f"<style>{html.TABLE_CSS}</style>{html.table_html(self)}"

    def text(self, form: str = "text") -> str:
        """The table as "text", "html", "md", "tex" or "csv"."""
        from farr.publish.tables import latex  # pylatexenc is slow to load

        forms: dict[str, Callable[[JournalTable], str]] = {
            "text": lambda table: f"{table}\n",
            "html": html.table_page,
            "md": plain.markdown,
            "tex": latex.latex,
            "csv": plain.csv,
        }
        check_choice("form", form, list(forms))
        return forms[form](self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Word, HTML, Markdown, LaTeX or CSV file, as the name's ending says."""
        is_name = isinstance(path, str | os.PathLike) and "\0" not in str(path)
        file = Path(path if is_name else "")
        with suppress(RuntimeError):  # a name that starts with ~ but is nobody's home
            file = file.expanduser()
        form = _ENDINGS.get(file.suffix[1:].lower())
        if form is None:
            raise FarrError(
                f"Cannot save a table as {path!s:.80}. "
                "Give a file name that ends in .docx, .html, .md, .tex or .csv."
            )
        check_destination(file, self.inputs)
        if form == "docx":
            from farr.publish.tables.word import table_docx

            content = table_docx(self)
        else:  # Excel reads a CSV file as UTF-8 only if it starts with the mark
            content = self.text(form).encode("utf-8-sig" if form == "csv" else "utf-8", "replace")
        write_whole(file, content)
