"""Reads the sheets of an xlsx file as the text that a spreadsheet displays."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from romani_assets.errors import InputError, Problem
from romani_assets.storage.files import MAX_FILE_BYTES, check_size

if TYPE_CHECKING:
    from openpyxl.cell.read_only import EmptyCell, ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

MAX_ROWS = 500_000
MAX_COLUMNS = 1000
TOO_MANY_ROWS = f"has more than the limit of {MAX_ROWS:,} rows. Split it into several files."
# Sentinels for a cell that was coerced to a date, and (followed by its coordinate) one without a result.
COERCED_VALUE = "#VALUE!"
UNEVALUATED_FORMULA = "#FORMULA! "

type Row = tuple[int, list[str]]
type _Cell = ReadOnlyCell | EmptyCell

_EMPTY_CELL = re.compile(rb'<c r="[^>]*(?:/>|></c>)')
_EMPTY_ROW = re.compile(rb'<row r="[^>]*(?:/>|></row>)')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z0-9:]+)"')
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_NEEDS_RECALCULATION = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError, SyntaxError, OSError)


class Sheet(NamedTuple):
    """A worksheet's title, the name of its XML part in the archive, and its non-empty rows."""

    title: str
    part_name: str
    rows: list[Row]


def is_workbook(path: Path) -> bool:
    """Return whether `path` has the xlsx suffix."""
    return path.suffix.lower() == ".xlsx"


def read_sheets(path: Path, display_name: str) -> list[Sheet]:
    """Read every worksheet of a Transitional or Strict OOXML workbook."""
    check_size(path, display_name)
    try:
        check_unpacked_size(path, display_name)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of every style that it skips
            return list(_parse_sheets(_preprocess_archive(path), display_name))
    except _READ_ERRORS as error:
        message = f"cannot be read as a workbook ({error}). Save it again as xlsx or CSV, with no password."
        raise InputError([Problem(display_name, None, message)]) from None


def check_unpacked_size(path: Path, display_name: str) -> None:
    """Raise InputError if the zip archive at `path` unpacks to more than MAX_FILE_BYTES."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            message = (
                f"unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MB. "
                "Delete any formatted empty rows and columns, or split it into several files."
            )
            raise InputError([Problem(display_name, None, message)])


def _preprocess_archive(path: Path) -> io.BytesIO:
    content = io.BytesIO()
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(content, "w") as copy:
        for name in original.namelist():
            part = original.read(name)
            if "worksheets/" in name:
                # Formatting whole columns can leave a million empty rows, which take minutes to parse.
                part = _EMPTY_ROW.sub(b"", _EMPTY_CELL.sub(b"", part))
            # openpyxl knows only the Transitional namespaces.
            part = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", part)
            # openpyxl drops this escape in upper case, which would turn the text _x000D_ into a newline.
            copy.writestr(name, part.replace(b"_x005F_", b"_x005f_"))
    return content


def _parse_sheets(content: io.BytesIO, display_name: str) -> Iterator[Sheet]:
    from openpyxl import load_workbook
    from openpyxl.utils import get_column_letter

    archive = zipfile.ZipFile(content)
    # Libraries that do not evaluate formulas set this flag, and store 0 or nothing as each result.
    workbook_parts = [archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml")]
    has_dummy_results = any(map(_NEEDS_RECALCULATION.search, workbook_parts))
    for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
        part_name = sheet._worksheet_path  # type: ignore[attr-defined]
        xml = archive.read(part_name)
        if xml.count(b"row>") > MAX_ROWS + 1:
            raise InputError([Problem(display_name, None, TOO_MANY_ROWS)])
        cells = dict(_iterate_rows(sheet, display_name))
        rows = {number: [_format_cell(cell) for cell in row] for number, row in cells.items()}
        if _FORMULA.search(xml):
            source = _iterate_rows(load_workbook(content, read_only=True)[sheet.title], display_name)
            for number, index in (
                (n, i) for n, row in source for i, c in enumerate(row) if c.data_type == "f"
            ):
                result = cells[number][index]
                is_missing = result.value is None and result.data_type != "str"
                if is_missing or (has_dummy_results and result.value == 0):
                    rows[number][index] = f"{UNEVALUATED_FORMULA}{get_column_letter(index + 1)}{number}"
        _fill_merged_cells(rows, [reference.decode() for reference in _MERGED_RANGE.findall(xml)])
        yield Sheet(sheet.title, part_name, list(rows.items()))


def _iterate_rows(sheet: ReadOnlyWorksheet, display_name: str) -> Iterator[tuple[int, tuple[_Cell, ...]]]:
    sheet.reset_dimensions()  # some writers record too small a range
    for number, row in enumerate(sheet.iter_rows(), 1):
        if len(row) > MAX_COLUMNS:
            message = f"has more than the limit of {MAX_COLUMNS:,} columns. Delete those beyond the table."
            raise InputError([Problem(display_name, number, message)])
        if row:
            yield number, row


def _fill_merged_cells(rows: dict[int, list[str]], ranges: list[str]) -> None:
    """Copy the value of each vertically merged cell to every row of its range."""
    from openpyxl.utils import range_boundaries

    for column, first, _, last in map(range_boundaries, ranges):
        if column and first and last and len(rows.get(first, ())) >= column:
            for cells in filter(None, map(rows.get, range(first + 1, last + 1))):
                cells += [""] * (column - len(cells))
                cells[column - 1] = rows[first][column - 1]


def _format_cell(cell: _Cell) -> str:
    """Return the displayed text: `12` for the number 12, and `007` for 7 under the format `000`."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value) if "_x" in value else value
        case bool():
            return str(value).upper()
        case date() | time() | timedelta():
            return COERCED_VALUE
    if digits := _FIXED_DIGITS.fullmatch(cell.number_format or ""):
        return f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
    return f"{value:.15g}"
