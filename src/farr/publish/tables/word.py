"""A journal table as a real table in a Word document."""

import io
import re
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor

from farr.publish.tables.layout import CaptionNumber, Row, TableLayout

_FONT = "Arial"
_SIZES = (9.0, 8.5, 8.0, 7.5, 7.0)  # in points; the first that fits the page is used
_LETTER, _DIGIT = 0.55, 0.68  # in ems, with room for a wider font where Arial is not installed
_MARGIN, _INDENT = 3, 10  # in points
_ONE_FIGURE = 9  # a column of up to so many letters has nowhere to wrap
_NARROWEST_LABEL = 18
_ROWS_ON_ONE_PAGE = 25
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def clean(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return _NOT_XML.sub("", text)


def new_document() -> Document:
    """An A4 page in one plain font, with page numbers and no author."""
    document = docx.Document()
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    sizes = {"Normal": 10, "Caption": 10, "Title": 18, "Heading 1": 13, "Heading 2": 11}
    for name, size in sizes.items():
        style: Any = document.styles[name]
        style.element.get_or_add_rPr()._remove_rFonts()  # a theme's font would win over ours
        style.font.name, style.font.size, style.font.color.rgb = _FONT, Pt(size), RGBColor(0, 0, 0)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _add_field(footer, "PAGE", "1")
    facts = document.core_properties
    facts.author = facts.last_modified_by = facts.comments = ""
    facts.created = facts.modified = datetime.now(UTC)
    return document


def _add_field(paragraph: Any, instruction: str, shown: str, style: str | None = None) -> None:
    """A value that Word computes. `shown` stands until it does."""
    code = _element("instrText")
    code.text = instruction
    paragraph.add_run(style=style)._r.append(_element("fldChar", fldCharType="begin"))
    paragraph.add_run(style=style)._r.append(code)
    paragraph.add_run(style=style)._r.append(_element("fldChar", fldCharType="separate"))
    paragraph.add_run(shown, style)
    paragraph.add_run(style=style)._r.append(_element("fldChar", fldCharType="end"))


def add_caption(document: Document, text: str, number: CaptionNumber | None) -> Any:
    """`text` starts with its number, which becomes a field, as Word's own captions have."""
    paragraph = document.add_paragraph(style="Caption")
    paragraph.paragraph_format.keep_together = True
    if number:
        paragraph.add_run(f"{number.kind} {number.prefix}", "Strong")
        sequence = "_".join(filter(None, [number.kind, number.prefix]))
        _add_field(paragraph, rf"SEQ {sequence} \* ARABIC", str(number.number), "Strong")
        paragraph.add_run(". ", "Strong")
        text = text.removeprefix(str(number))
    paragraph.add_run(clean(text))
    return paragraph


def document_bytes(document: Document) -> bytes:
    document.save(content := io.BytesIO())
    return content.getvalue()


def table_docx(table: TableLayout) -> bytes:
    """The table by itself, on a landscape page if it is wide."""
    document = new_document()
    if sum(_needed(table.widths(), _SIZES[2])) > _room(document):
        page = document.sections[0]
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, Mm(297), Mm(210)
    add_table(document, table)
    return document_bytes(document)


def add_table(document: Document, table: TableLayout) -> None:
    """The title, the table with its three rules, and the footnotes."""
    if table.title:
        title = add_caption(document, table.title, table.number).paragraph_format
        title.keep_with_next, title.space_before, title.space_after = True, Pt(10), Pt(4)
    size, widths = _fitted(table.widths(), _room(document))
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w=str(20 * _MARGIN), type="dxa") for side in ("left", "right"))
    grid._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Pt(width)
    head = [Row(table.unbroken_headings)]
    if table.spanners:
        head.insert(0, Row(table.spanner_cells))
    rows = [*head, *table.body]
    for i, row in enumerate(rows):
        line, is_head, is_last = grid.add_row(), i < len(head), i == len(rows) - 1
        for mark in ["cantSplit", *(["tblHeader"] if is_head else [])]:
            line._tr.get_or_add_trPr().append(_element(mark))
        cells, spans = dict(enumerate(line.cells)), table.spanners if not i else ()
        for span in spans:
            for j in range(span.start + 1, span.start + span.width):
                cells[span.start].merge(cells.pop(j))
        stays = is_head or row.heading or len(rows) <= _ROWS_ON_ONE_PAGE
        for j, cell in cells.items():
            is_ruled = i == len(head) - 1 or any(span.start == j for span in spans)
            _rule(cell, top=10 * (not i), bottom=10 if is_last else 4 * is_ruled)
            if is_head:
                cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            paragraph = cell.paragraphs[0]
            _write(paragraph, row.cells[j], size, is_head or (row.heading and not j))
            layout = paragraph.paragraph_format
            layout.alignment = WD_ALIGN_PARAGRAPH.CENTER if j else WD_ALIGN_PARAGRAPH.LEFT
            layout.left_indent = Pt(_INDENT * (row.indent and not j))
            layout.keep_with_next = bool(table.footnotes) if is_last else stays
    for note in table.footnotes or [""]:  # Word joins two tables that nothing separates
        _write(last := document.add_paragraph(), note, 8)
        last.paragraph_format.keep_with_next = True
    last.paragraph_format.space_after, last.paragraph_format.keep_with_next = Pt(10), False


def _room(document: Document) -> float:
    page: Any = document.sections[-1]
    return float(page.page_width.pt - page.left_margin.pt - page.right_margin.pt)


def _needed(letters: list[int], size: float) -> list[float]:
    """Labels can wrap, but figures should not."""
    least = [min(letters[0], _NARROWEST_LABEL), *letters[1:]]
    return [n * size * (_DIGIT if n <= _ONE_FIGURE else _LETTER) + 2 * _MARGIN for n in least]


def _fitted(letters: list[int], room: float) -> tuple[float, list[float]]:
    size = next((size for size in _SIZES if sum(_needed(letters, size)) <= room), _SIZES[-1])
    widths = _needed(letters, size)
    widths[0] += max(0, min(room - sum(widths), (letters[0] - _NARROWEST_LABEL) * size * _LETTER))
    rigid = [not i or count <= _ONE_FIGURE for i, count in enumerate(letters)]
    kept = sum(compress(widths, rigid))
    if sum(widths) <= room or kept > 0.6 * room:
        return size, [width * room / sum(widths) for width in widths]
    share = (room - kept) / (sum(widths) - kept)
    return size, [w if stays else w * share for w, stays in zip(widths, rigid, strict=True)]


def _write(paragraph: Any, text: str, size: float, is_bold: bool = False) -> None:
    run = paragraph.add_run(clean(text))
    run.font.size, run.bold = Pt(size), is_bold or None
    layout = paragraph.paragraph_format
    layout.space_before, layout.space_after, layout.line_spacing = Pt(2), Pt(2), 1
    mark = _element("rPr")  # the size of its end mark sets an empty cell's height
    mark.append(_element("sz", val=str(round(2 * size))))
    paragraph._p.get_or_add_pPr().append(mark)


def _rule(cell: Any, **eighths: int) -> None:
    """Lines at a cell's edges, as thick as so many eighths of a point."""
    if any(eighths.values()):
        borders = _element("tcBorders")
        borders.extend(
            _element(edge, val="single", sz=str(size), color="000000")
            for edge, size in eighths.items()
            if size
        )
        cell._tc.get_or_add_tcPr().append(borders)


def _element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})
