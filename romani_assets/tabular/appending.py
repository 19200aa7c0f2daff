"""Appends rows to a user's table atomically, in the file's own format."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path

import webencodings

from romani_assets.errors import StudyError
from romani_assets.storage.atomic import write_bytes
from romani_assets.tabular.grids import TableFile
from romani_assets.tabular.sheets import Layout, find_table_grids
from romani_assets.tabular.spreadsheets import format_csv, write_csv
from romani_assets.tabular.writing import replace_cells

_ENCODING_BY_BOM = {codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}


def append_rows(
    path: Path, display_name: str, layout: Layout, encoding: str | None, records: Sequence[Mapping[str, str]]
) -> None:
    """Append `records` to the table at `path`. Create a missing file as CSV, with the first record's keys."""
    if not path.exists():
        write_csv(path, list(records[0]), [list(record.values()) for record in records])
        return
    file = TableFile(path, display_name, encoding)
    grid = find_table_grids(file, layout)[-1]
    header = layout.resolve_header(grid.header)
    if missing := sorted({name for record in records for name in record if record[name]} - set(header)):
        raise StudyError(f"{display_name} has no column {missing[0]!r}. Add it, so that nothing is lost.")
    if grid.rows and grid.delimiter:  # some programs end every row except the header with a delimiter
        header += [""] * (len(grid.rows[0][1]) - len(header))
    rows = [[record.get(name, "") for name in header] for record in records]
    if grid.sheet:
        last_row = max((number for number, cells in grid.rows if any(cells)), default=grid.header_row)
        cells = {(r, c): text for r, row in enumerate(rows, last_row + 1) for c, text in enumerate(row, 1)}
        replace_cells(path, path, grid.sheet.part_name, cells)
        return
    content = path.read_bytes()
    text = "" if file.text.endswith(("\n", "\r")) else file.newline
    text += format_csv(rows, grid.delimiter or ",", file.newline)
    encoding = _ENCODING_BY_BOM.get(content[:2], file.encoding)
    try:
        write_bytes(path, content + webencodings.encode(text, encoding))
    except UnicodeEncodeError as error:
        message = f"{display_name} is in {encoding}, which has no {text[error.start]!r}. Save it as UTF-8."
        raise StudyError(message) from None
