"""A document as a list of blocks, and its two forms: one HTML file, or Word."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from farr.publish.plots.figure import Plot
from farr.publish.tables.html import TABLE_CSS, table_html
from farr.publish.tables.journal_table import JournalTable
from farr.publish.tables.layout import CaptionNumber

if TYPE_CHECKING:
    from jinja2 import Environment

WIDEST_PICTURE = 6.4  # inches, within the margins of A4
TALLEST_PICTURE = 8.0
SMALL_PRINT = 9  # points
_PROSE_STYLES = {"plain": "Normal", "answer": "Answer", "aside": "Aside"}


class Heading(NamedTuple):
    text: str


class Supplement(NamedTuple):
    """What follows starts on a new page, and its tables and figures are numbered from S1."""

    title: str


class Prose(NamedTuple):
    text: str
    style: str = "plain"  # or "answer", or "aside"


Item = tuple[str, str, str]


class Items(NamedTuple):
    """A list, each item with a lead in bold and perhaps a call to type."""

    items: Sequence[Item]


class Code(NamedTuple):
    language: str
    text: str


@dataclass(frozen=True)
class Picture:
    """It is rendered only when a document is written, or a browser asks for it."""

    plot: Plot
    caption: str
    number: CaptionNumber | None = None

    @classmethod
    def of(cls, drawn: Plot) -> "Picture":
        return cls(drawn, drawn.caption)

    @cached_property
    def png(self) -> bytes:
        """Kept, since Matplotlib's layout shifts a little each time that it draws."""
        return self.plot.png()


Block = Heading | Supplement | Prose | Items | Code | Picture | JournalTable


def numbered(blocks: Sequence[Block]) -> list[Block]:
    prefix, tables, figures, result = "", count(1), count(1), []
    for block in blocks:
        if isinstance(block, Supplement):
            prefix, tables, figures = "S", count(1), count(1)
        elif isinstance(block, JournalTable) and block.title:
            number = CaptionNumber("Table", prefix, next(tables))
            block = replace(block, title=f"{number}{block.title}", number=number)
        elif isinstance(block, Picture):
            number = CaptionNumber("Figure", prefix, next(figures))
            block = replace(block, caption=f"{number}{block.caption}", number=number)
        result.append(block)
    return result


def as_html(title: str, blocks: Sequence[Block]) -> str:
    template = template_environment("farr.publish.report", ".").get_template("page.html")
    return template.render(title=title, blocks=blocks, table_css=TABLE_CSS)


def template_environment(package: str, folder: str) -> "Environment":
    """Everything that its templates are given is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=PackageLoader(package, folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["table"] = lambda table: Markup(table_html(table))
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _add_styles(document: Any) -> None:
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Pt

    for name in ("Answer", "Aside", "Code"):
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = document.styles["Normal"]
    styles = document.styles
    styles["Answer"].font.bold = True
    styles["Aside"].font.size = Pt(SMALL_PRINT)
    styles["Caption"].font.bold, styles["Caption"].font.size = False, Pt(SMALL_PRINT)
    styles["Code"].paragraph_format.line_spacing = 1
    for style in (styles["Code"], styles.add_style("Inline Code", WD_STYLE_TYPE.CHARACTER)):
        style.font.name, style.font.size, style.font.no_proof = "Courier New", Pt(8), True


def as_word(title: str, blocks: Sequence[Block]) -> bytes:
    from docx.shared import Inches

    from farr.publish.tables import word  # python-docx is slow to load

    document = word.new_document()
    _add_styles(document)
    document.core_properties.title = word.clean(title)[:255]
    document.add_heading(word.clean(title), 0)
    for block in blocks:
        match block:
            case Heading(text):
                document.add_heading(word.clean(text), 1)
            case Supplement(text):
                document.add_heading(word.clean(text), 0).paragraph_format.page_break_before = True
            case Prose(text, style):
                document.add_paragraph(word.clean(text), _PROSE_STYLES[style])
            case Items(items):
                for lead, text, call in items:
                    paragraph = document.add_paragraph(style="List Bullet")
                    paragraph.add_run(word.clean(lead) + (" " if lead else ""), "Strong")
                    paragraph.add_run(word.clean(text))
                    if call:
                        paragraph.add_run(f"\n{word.clean(call)}", "Inline Code")
            case Code(language, text):
                if language:
                    document.add_heading(language, 2)
                paragraph = document.add_paragraph(word.clean(text), "Code")
                paragraph.paragraph_format.keep_together = not language  # such as an equation
            case Picture(drawn, caption, number):
                width, height = drawn.get_size_inches()
                paragraph = document.add_paragraph()
                paragraph.paragraph_format.keep_with_next = True
                width *= min(1, WIDEST_PICTURE / width, TALLEST_PICTURE / height)
                picture = paragraph.add_run().add_picture(io.BytesIO(block.png), Inches(width))
                picture._inline.docPr.set("descr", word.clean(caption))
                word.add_caption(document, caption, number)
            case _:
                word.add_table(document, block)
    return word.document_bytes(document)
