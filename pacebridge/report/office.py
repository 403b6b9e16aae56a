"""Writes printed tables for Word and for Excel. Every cell is text, so none runs as a formula."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt, RGBColor
from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter

from pacebridge.figures.print_table import PrintTable

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_A4, _MARGIN = (210, 297), 20
_LETTER, _PADDING = 1.6, 6  # millimetres, at 9 points
_LONGEST_LABEL = 45


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def _letters(table: PrintTable) -> list[int]:
    """What each column must hold in a line. A header may break at any space."""
    body = [row.cells for row in table.rows if len(row.cells) > 1]
    words = [max(title.split(), key=len, default="") for title in table.header]
    first, *rest = (max(map(len, column)) for column in zip(words, *body, strict=True))
    return [min(first + 2, _LONGEST_LABEL), *rest]


def _spans(table: PrintTable) -> Iterator[tuple[str, int, int]]:
    """Each text, with its first and last column."""
    first = 0
    for text, width in table.spans:
        yield text, first, first + width - 1
        first += width


def write_word(tables: Sequence[PrintTable], path: Path) -> None:
    """A page for each table, with rules above, below and under the header."""
    document: Any = Document()
    properties = document.core_properties
    properties.author, properties.comments = "pacebridge", ""
    normal, caption = document.styles["Normal"], document.styles["Caption"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(9)
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(1.5)
    normal.paragraph_format.line_spacing = 1
    caption.font.size, caption.font.color.rgb = Pt(10), RGBColor(0, 0, 0)
    caption.paragraph_format.space_after = Pt(6)
    styles = {}
    for name in ("Label", "Indented", "Number", "Group", "Column"):
        style = document.styles.add_style(f"Table {name}", WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.bold = normal, name in ("Group", "Column")
        style.paragraph_format.left_indent = Mm(3 * (name == "Indented"))
        if name in ("Number", "Column"):
            style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
        styles[name] = style.style_id
    for number, table in enumerate(tables):
        page = document.add_section() if number else document.sections[0]
        widths = [_PADDING + _LETTER * letters for letters in _letters(table)]
        turned = sum(widths) > _A4[0] - 2 * _MARGIN
        across, down = _A4[::-1] if turned else _A4
        page.orientation = WD_ORIENT.LANDSCAPE if turned else WD_ORIENT.PORTRAIT
        page.page_width, page.page_height = Mm(across), Mm(down)
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(_MARGIN)
        # By its ID, or python-docx would search the styles for every table.
        document.add_paragraph(_clean(table.title))._p.style = caption.style_id
        scale = (across - 2 * _MARGIN) / sum(widths)
        _word_table(document, table, [width * scale for width in widths], styles)
        document.add_paragraph(_clean(" ".join(table.notes))).paragraph_format.space_before = Pt(4)
    document.save(str(path))


def _word_table(
    document: Any, table: PrintTable, widths: list[float], styles: dict[str, str]
) -> None:
    """Rows are written as XML, since python-docx is many times slower cell by cell."""

    def cell(text: str, style: str, first: int, last: int, *rules: str, low: bool = False) -> str:
        span = f'<w:gridSpan w:val="{last - first + 1}"/>' * (last > first)
        lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in rules)
        borders = f"<w:tcBorders>{lines}</w:tcBorders>" * bool(rules)
        placing = '<w:vAlign w:val="bottom"/>' * low
        words = "<w:br/>".join(
            f'<w:t xml:space="preserve">{escape(line)}</w:t>' for line in _clean(text).split("\n")
        )
        width = Mm(sum(widths[first : last + 1])).twips
        return (
            f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{width}"/>{span}{borders}{placing}</w:tcPr>'
            f'<w:p><w:pPr><w:pStyle w:val="{styles[style]}"/></w:pPr>'
            f"<w:r>{words}</w:r></w:p></w:tc>"
        )

    def add_row(cells: Iterable[str], is_header: bool = False) -> None:
        repeat = "<w:trPr><w:tblHeader/></w:trPr>" * is_header
        grid._tbl.append(parse_xml(f"<w:tr {nsdecls('w')}>{repeat}{''.join(cells)}</w:tr>"))

    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Mm(width)
    if table.spans:
        above = (
            cell(text, "Column", first, last, "top", *["bottom"] * bool(text))
            for text, first, last in _spans(table)
        )
        add_row(above, is_header=True)
    rules = ["bottom"] if table.spans else ["top", "bottom"]
    titles = (
        cell(text, "Column" if at else "Group", at, at, *rules, low=True)
        for at, text in enumerate(table.header)
    )
    add_row(titles, is_header=True)
    for number, row in enumerate(table.rows, 1):
        rules = ["bottom"] * (number == len(table.rows))
        label = "Indented" if row.indented else "Label"
        if len(row.cells) == 1:
            add_row([cell(row.cells[0], "Group", 0, len(widths) - 1)])
        else:
            add_row(
                cell(text, "Number" if at else label, at, at, *rules)
                for at, text in enumerate(row.cells)
            )


def write_excel(tables: Sequence[PrintTable], path: Path) -> None:
    """A sheet for each table."""
    book = Workbook()
    book.remove(book.active)
    for number, table in enumerate(tables, 1):
        _excel_sheet(book.create_sheet(f"Table {number}"), table)
    book.save(path)


def _excel_sheet(sheet: Any, table: PrintTable) -> None:
    bold, rule = Font(name="Calibri", size=11, bold=True), Border(bottom=Side("thin"))
    centred, indented = Alignment("center", wrap_text=True), Alignment("left", indent=1)

    def put(line: int, column: int, text: str, **look: object) -> None:
        cell = sheet.cell(line, column + 1, _clean(text) or None)
        if text:
            cell.data_type, cell.quotePrefix = "s", True  # it stays text when it is edited, too
        for name, value in look.items():
            setattr(cell, name, value)

    put(1, 0, table.title, font=bold)
    for text, first, last in _spans(table):
        put(3, first, text, font=bold, alignment=centred)
        sheet.merge_cells(None, 3, first + 1, 3, last + 1)
        sheet.row_dimensions[3].height = 32
    top = 4 if table.spans else 3
    for column, text in enumerate(table.header):
        put(top, column, text, font=bold, border=rule, alignment=centred if column else Alignment())
    for line, row in enumerate(table.rows, top + 1):
        look = (
            {"font": bold}
            if len(row.cells) == 1
            else {"alignment": indented}
            if row.indented
            else {}
        )
        put(line, 0, row.cells[0], **look)
        for column, text in enumerate(row.cells[1:], 1):
            put(line, column, text, alignment=centred)
    for line, text in enumerate(table.notes, top + len(table.rows) + 2):
        put(line, 0, text)
    for column, letters in enumerate(_letters(table), 1):
        sheet.column_dimensions[get_column_letter(column)].width = letters + 3
    sheet.freeze_panes = sheet.cell(top + 1, 2)
