"""Reads and rewrites wide tables, which have one row per item and one column per sample."""

import codecs
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from romani_assets.errors import InputError, Problem
from romani_assets.storage.atomic import write_text
from romani_assets.tabular.grids import Grid, TableFile, label_sheets
from romani_assets.tabular.sheets import Layout, clean_text, normalize_header, parse_grid
from romani_assets.tabular.spreadsheets import escape_formula, format_csv, write_csv
from romani_assets.tabular.workbooks import is_workbook
from romani_assets.tabular.writing import replace_cells, write_workbook

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
MEANING_HEADERS = ("meaning", "concept", "gloss", "parameter", "concepticon_gloss", "translation")
SLOT_HEADERS = ("slot", "features")
# In order of preference.
_ID_HEADERS = ("item_id", "item", "cogid", "concept_id", "parameter_id", "id", "lemma", *MEANING_HEADERS)
_ROW_NUMBER_HEADERS = {"", "no", "no.", "nr", "nr.", "number", "index", "row", "unnamed:_0"}
METADATA_HEADERS = {
    *_ID_HEADERS,
    *_ROW_NUMBER_HEADERS,
    *SLOT_HEADERS,
    *("note", "notes", "comment", "comments", "remark", "remarks", "source", "sources", "concepticon_id"),
    *("pos", "part_of_speech", "category", "semantic_field", "domain", "checked", "date"),
}


class WideTable(NamedTuple):
    """`cells` has the cleaned text of the named columns, indexed by row number."""

    cells: pd.DataFrame
    id_column: str
    sample_columns: list[str]
    file: TableFile
    grid: Grid
    column_indices: dict[str, int]


def is_wide_header(header: Sequence[str], samples: Collection[str] = ()) -> bool:
    """Return whether `header` names one of `samples` or an id column, and has another column."""
    return score_wide_header(header, samples) >= 10_000


def score_wide_header(header: Sequence[str], samples: Collection[str] = ()) -> int:
    """Score `header` by whether it names one of `samples`, then an id column, then by its width."""
    names = [clean_text(cell).strip() for cell in header]
    width = sum(map(bool, names[1:]))
    if not width or any("\t" in name or name.count(";") > 1 for name in names):  # split at a wrong delimiter
        return 0
    has_id = any(normalize_header(name) in _ID_HEADERS for name in names)
    return 20_000 * any(name in samples for name in names[1:]) + 10_000 * has_id + width


def read_wide_table(path: Path, encoding: str | None = None) -> WideTable:
    """Read the wide table of a CSV, TSV or xlsx file. Of several sheets, read the best match."""
    file = TableFile(path, str(path), encoding)
    grid = max(file.split_grids(score_wide_header), key=lambda grid: score_wide_header(grid.header))
    problems: list[Problem] = []
    table = parse_wide_grid(file, grid, (), problems)
    if problems:
        raise InputError(problems)
    return table


def find_wide_grids(file: TableFile, samples: Collection[str]) -> list[Grid]:
    """Return the sheets that have a recognized header or, if none has, the sheet with the widest one."""
    score = partial(score_wide_header, samples=samples)
    grids = file.split_grids(score)
    recognized = [grid for grid in grids if is_wide_header(grid.header, samples)]
    return label_sheets(recognized) or [max(grids, key=lambda grid: score(grid.header))]


def parse_wide_grid(
    file: TableFile, grid: Grid, samples: Collection[str], problems: list[Problem]
) -> WideTable:
    """Classify the columns of `grid` and clean its cells. A header in `samples` is always a sample."""
    header = [clean_text(cell).strip() for cell in grid.header]
    keys = {index: normalize_header(name) for index, name in enumerate(header) if name not in samples}
    sample_indices = [index for index in range(len(header)) if keys.get(index) not in METADATA_HEADERS]
    id_index = _find_id_column(grid, keys, sample_indices)
    sample_indices = [index for index in sample_indices if index != id_index]
    if not sample_indices:
        message = "has no header with an id column followed by one column per sample. Add one."
        raise InputError([Problem(grid.location, None, message)])
    header[id_index] = header[id_index] or "item_id"
    sample_columns = [header[index] for index in sample_indices]
    if repeated := [name for name in [header[id_index], *sample_columns] if header.count(name) > 1]:
        message = f"has two columns {repeated[0]!r}. Rename one."
        raise InputError([Problem(grid.location, grid.header_row, message)])
    indices = {name: index for index, name in enumerate(header) if name}
    # The prefix keeps these names apart from `file` and `row`, which `parse_grid` adds.
    labels = [name and f"column {name!r}" for name in header]
    required = tuple(labels[index] for index in [id_index, *sample_indices])
    layout = Layout(required, guarded=True, keeps_other_columns=True, exact_headers=True)
    rows = [row for row in grid.rows if row[1] != grid.header]
    cells = parse_grid(replace(grid, header=labels, rows=rows), layout, problems)
    cells = cells.set_index("row")[[labels[i] for i in indices.values()]].set_axis(list(indices), axis=1)
    return WideTable(cells, header[id_index], sample_columns, file, grid, indices)


def _find_id_column(grid: Grid, keys: Mapping[int, str], sample_indices: list[int]) -> int:
    """Return the column with an id header, else an unnamed column of text, else the first column."""
    for name in _ID_HEADERS:
        if name in keys.values():
            return next(index for index, key in keys.items() if key == name)
    first = sample_indices[0] if sample_indices else 0
    for index in reversed(range(first)):
        values = [cells[index] for _, cells in grid.rows if index < len(cells) and cells[index]]
        if values and (first not in keys or not all(map(str.isdigit, values))):
            return index
    return first


def write_wide_table(table: WideTable, output: Path, replacements: Mapping[tuple[int, str], str]) -> None:
    """Write `table` to `output` with the (row number, column) cells replaced, and highlighted in xlsx.

    If `output` has the format of the input, all other content is kept. Otherwise only the table is written.
    """
    file, grid = table.file, table.grid
    cells = {(row, table.column_indices[name] + 1): text for (row, name), text in replacements.items()}
    if grid.sheet and is_workbook(output):
        replace_cells(file.path, output, grid.sheet.part_name, cells, highlight=True)
    elif grid.delimiter and output.suffix.lower() == file.path.suffix.lower():
        bom = "\ufeff" * file.path.read_bytes().startswith(_BYTE_ORDER_MARKS)
        write_text(output, bom + _replace_text_cells(file, grid.header_row, grid.delimiter, cells))
    else:
        _convert_table(table, output, replacements)


def _replace_text_cells(
    file: TableFile, header_row: int, delimiter: str, cells: Mapping[tuple[int, int], str]
) -> str:
    """Return the file's text with only the records of `cells` formatted anew."""
    # TSV is read by programs, which would take the apostrophe of an escaped formula for a letter.
    escape = str if delimiter == "\t" else escape_formula
    changed_rows = {row for row, _ in cells}
    start = file.get_body_offset(header_row)
    chunks = [file.text[:start]]
    for number, record, end in file.iterate_records(header_row, delimiter):
        chunk = file.text[start:end]
        if number in changed_rows:
            texts = [escape(cells[number, i]) if (number, i) in cells else c for i, c in enumerate(record, 1)]
            chunk = format_csv([texts], delimiter, file.newline, guarded=False)
        chunks.append(chunk)
        start = end
    return "".join(chunks)


def _convert_table(table: WideTable, output: Path, replacements: Mapping[tuple[int, str], str]) -> None:
    frame = table.cells.copy()
    for (row, name), text in replacements.items():
        frame.at[row, name] = text
    if is_workbook(output):
        write_workbook(output, "table", frame)
        rows = {row: number for number, row in enumerate(frame.index, 2)}
        columns = {name: number for number, name in enumerate(frame.columns, 1)}
        cells = {(rows[row], columns[name]): text for (row, name), text in replacements.items()}
        replace_cells(output, output, "xl/worksheets/sheet1.xml", cells, highlight=True)
    elif output.suffix.lower() == ".csv":
        write_csv(output, list(frame.columns), frame.to_numpy().tolist())
    else:
        write_text(output, format_csv([list(frame.columns), *frame.to_numpy().tolist()], "\t", guarded=False))
