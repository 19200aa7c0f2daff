"""Writes text cells to xlsx files: new workbooks, and copies of existing ones with some cells replaced."""

import copy
import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd
from lxml import etree

from romani_assets.storage.atomic import atomic_write
from romani_assets.tabular.spreadsheets import escape_formula

_HIGHLIGHT_COLOR = "FFFFF2CC"
# A color that users are unlikely to choose, so that it identifies predicted cells.
_PREDICTION_COLOR = "FFFFE9B3"
_TEXT_FORMAT_ID = "49"
_STYLES_PART = "xl/styles.xml"
# Code points that XML cannot hold, and text that would be read as OOXML's escape for one.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def _escape_text(text: str) -> str:
    """Escape `text` for a string cell. Such a cell is never evaluated, so only `'=x` needs the guard."""
    text = escape_formula(text) if text.startswith("'") else text
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04x}_", text)


def write_workbook(
    path: Path,
    title: str,
    frame: pd.DataFrame,
    widths: Mapping[str, int] | None = None,
    highlighted_columns: Collection[str] = (),
    choices: Mapping[str, Sequence[str]] | None = None,
    first_scrolling_cell: str = "A2",
) -> None:
    """Write `frame` as one sheet of text cells. `choices` gives columns a drop-down list."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.title = title
    alignment, fill = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", _HIGHLIGHT_COLOR)
    for column, (name, values) in enumerate(frame.items(), 1):
        letter = get_column_letter(column)
        sheet.column_dimensions[letter].width = (widths or {}).get(str(name), 18)
        sheet.column_dimensions[letter].number_format = "@"
        for row, value in enumerate([name, *values.astype(object).where(values.notna(), "")], 1):
            cell = sheet.cell(row, column)
            cell.number_format, cell.alignment = "@", alignment
            if value != "":
                cell.value = _escape_text(str(value))
                cell.data_type = "s"
            if name in highlighted_columns:
                cell.fill = fill
        sheet.cell(1, column).font = Font(bold=True)
        if options := (choices or {}).get(str(name)):
            rule = DataValidation("list", f'"{",".join(options)}"', allow_blank=True, showErrorMessage=True)
            rule.add(f"{letter}2:{letter}{len(frame) + 2}")
            sheet.add_data_validation(rule)
    sheet.freeze_panes = first_scrolling_cell
    sheet.auto_filter.ref = sheet.dimensions
    with atomic_write(path) as temporary:
        workbook.save(temporary)


def replace_cells(
    path: Path, output: Path, part_name: str, cells: Mapping[tuple[int, int], str], highlight: bool = False
) -> None:
    """Copy a workbook to `output` with the (row, column) `cells` of one sheet set to text, counting from 1.

    The sheet's XML is edited directly, because a round trip through openpyxl would drop images, charts, the
    results of formulas and the whitespace of rich text.
    """
    parser = etree.XMLParser(resolve_entities=False)
    with zipfile.ZipFile(path) as original:
        parts = {name: original.read(name) for name in original.namelist()}
    trees = {name: etree.fromstring(parts[name], parser) for name in parts.keys() & {part_name, _STYLES_PART}}
    elements = _set_cells(trees[part_name], cells)
    if _STYLES_PART in trees:
        _apply_text_style(trees[_STYLES_PART], elements, highlight)
    for name, tree in trees.items():
        parts[name] = etree.tostring(tree, xml_declaration=True, encoding="UTF-8", standalone=True)
    with atomic_write(output) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def has_highlighted_cells(path: Path) -> bool:
    """Return whether the workbook at `path` has a non-empty cell that `replace_cells` highlighted."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        styles = archive.read(_STYLES_PART) if _STYLES_PART in archive.namelist() else b""
    if _PREDICTION_COLOR.encode() not in styles:
        return False
    with closing(load_workbook(path, read_only=True)) as workbook:
        cells = (cell for sheet in workbook.worksheets for row in sheet.iter_rows() for cell in row)
        return any(cell.value and cell.fill.fgColor.rgb == _PREDICTION_COLOR for cell in cells)


def _append_child(parent: etree._Element, tag: str, **attributes: str) -> etree._Element:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def _set_cells(sheet: etree._Element, cells: Mapping[tuple[int, int], str]) -> list[etree._Element]:
    """Store `cells` as inline strings, and return their elements."""
    from openpyxl.utils import coordinate_to_tuple, get_column_letter

    # The recorded range is optional, and some readers skip the rows beyond it.
    etree.strip_elements(sheet, "{*}dimension")
    data = sheet.find("{*}sheetData")
    rows, number = {}, 0
    for row in data.iterfind("{*}row"):
        number = int(row.get("r", number + 1))
        row.set("r", str(number))
        rows[number] = row
    elements = []
    for (number, column), text in sorted(cells.items()):
        if number not in rows:
            rows[number] = _append_child(data, "row", r=str(number))
        row, row_cells, index = rows[number], {}, 0
        row.attrib.pop("spans", None)
        for cell in row.iterfind("{*}c"):
            index = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else index + 1
            row_cells[index] = cell
        style = row_cells[column].get("s", "0") if column in row_cells else "0"
        row_cells[column] = cell = _append_child(row, "c", s=style, t="inlineStr")
        node = _append_child(_append_child(cell, "is"), "t")
        node.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        node.text = _escape_text(text)
        elements.append(cell)
        for index, cell in row_cells.items():
            cell.set("r", f"{get_column_letter(index)}{number}")
        row[:] = [row_cells[index] for index in sorted(row_cells)]
    data[:] = [rows[number] for number in sorted(rows)]
    return elements


def _apply_text_style(styles: etree._Element, cells: list[etree._Element], highlight: bool) -> None:
    """Give each cell a copy of its format with the number format `@` and, if `highlight`, a fill."""
    formats, fills = styles.find("{*}cellXfs"), styles.find("{*}fills")
    attributes = {"numFmtId": _TEXT_FORMAT_ID, "applyNumberFormat": "1"}
    if highlight:
        attributes |= {"fillId": str(len(fills)), "applyFill": "1"}
        pattern = _append_child(_append_child(fills, "fill"), "patternFill", patternType="solid")
        _append_child(pattern, "fgColor", rgb=_PREDICTION_COLOR)
        fills.set("count", str(len(fills)))
    derived: dict[str, str] = {}
    for cell in cells:
        if (style := cell.get("s")) not in derived:
            derived[style] = str(len(formats))
            formats.append(copy.deepcopy(formats[int(style)]))
            formats[-1].attrib.update(attributes)
        cell.set("s", derived[style])
    formats.set("count", str(len(formats)))
