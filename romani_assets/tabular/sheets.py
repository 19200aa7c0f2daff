"""Reads a table with named columns from a user's file, and cleans and validates its cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import pandas as pd

from romani_assets.errors import InputError, Problem, format_suggestion
from romani_assets.tabular.grids import MAX_HEADER_ROW, Grid, TableFile, label_sheets
from romani_assets.tabular.spreadsheets import unescape_formula
from romani_assets.tabular.workbooks import UNEVALUATED_FORMULA, Row

MAX_CELL_LENGTH = 10_000

# A spreadsheet saves error values in the language of its interface: #NAME?, #NOM?, #WERT!.
_SPREADSHEET_ERROR = re.compile(r"#[¿¡]?[^\W\da-z]{3,}[?!]|#N/A|#DIV/0!|Err:5\d\d")
_UNICODE_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u2060\ufeff\x1a]")
_NEWLINE = re.compile("\r\n?")
_REQUIRED_COLUMN_SCORE = 100


@dataclass(frozen=True)
class Layout:
    """The columns of a table. An absent `optional` column is read as empty text."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    # Optional columns that affect results. Like required ones, they may hold no spreadsheet error.
    validated: tuple[str, ...] = ()
    # Columns whose leading and trailing spaces are significant.
    untrimmed: tuple[str, ...] = ()
    # Whether cells carry the apostrophe of `escape_formula`, because this package writes the table too.
    guarded: bool = False
    # Whether a row may omit trailing optional cells. Validation of the required cells then detects a shift.
    may_end_early: bool = False
    keeps_other_columns: bool = False
    # Alternative headers of a column, in order of preference, for a file that lacks its own name.
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Rows whose first cell starts with this prefix are skipped.
    comment_prefix: str | None = None
    # Whether headers are compared as typed, instead of in snake case.
    exact_headers: bool = False

    def resolve_header(self, header: Sequence[str]) -> list[str]:
        """Return the normalized column names, with aliases resolved."""
        names = list(header if self.exact_headers else map(normalize_header, header))
        for name, aliases in self.aliases.items():
            if name not in names and (alias := next((a for a in aliases if a in names), None)):
                names[names.index(alias)] = name
        return names

    def score_header(self, header: Sequence[str]) -> int:
        """Score `header` by the required columns that it has, then by the optional ones."""
        names = set(self.resolve_header(header))
        required, optional = names.intersection(self.required), names.intersection(self.optional)
        return _REQUIRED_COLUMN_SCORE * len(required) + len(optional)

    def count_missing_columns(self, header: Sequence[str]) -> int:
        """Count the required columns that `header` lacks."""
        return len(set(self.required).difference(self.resolve_header(header)))


@lru_cache(maxsize=4096)
def normalize_header(header: str) -> str:
    """Convert a header cell to snake case."""
    return re.sub(r"[\s_-]+", "_", clean_text(header).strip().strip("#").strip().lower())


def clean_text(text: str) -> str:
    """Normalize to NFC, LF and ASCII spaces, and remove invisible characters."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", _UNICODE_SPACE.sub(" ", _NEWLINE.sub("\n", text)))
    return unicodedata.normalize("NFC", text)


def read_table(
    path: Path, display_name: str, layout: Layout, encoding: str | None, problems: list[Problem]
) -> pd.DataFrame | None:
    """Return the layout's columns as text, with `file` and `row`, or None if the file is unreadable."""
    try:
        return parse_table(TableFile(path, display_name, encoding), layout, problems)
    except InputError as error:
        problems += error.problems
        return None


def parse_table(file: TableFile, layout: Layout, problems: list[Problem]) -> pd.DataFrame:
    """Concatenate the sheets of `file` that match `layout`. Raise InputError if none does."""
    frames = [parse_grid(grid, layout, problems) for grid in find_table_grids(file, layout)]
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True).fillna("")


def create_empty_table(layout: Layout) -> pd.DataFrame:
    """Return a table with the columns that `read_table` gives, and no rows."""
    return pd.DataFrame(columns=[*layout.required, *layout.optional, "file", "row"], dtype=object)


def find_table_grids(file: TableFile, layout: Layout) -> list[Grid]:
    """Return the sheets that have the layout's required columns. Unrelated sheets are skipped."""
    grids = file.split_grids(layout.score_header)
    matching = [grid for grid in grids if not layout.count_missing_columns(grid.header)]
    grids = label_sheets(grids)
    # A sheet that lacks only one of three or more columns is a malformed table, not an unrelated sheet.
    malformed = [g for g in grids if layout.count_missing_columns(g.header) == 1 and len(layout.required) > 2]
    if matching and not malformed:
        return label_sheets(matching)
    best = max(malformed or grids, key=lambda grid: layout.score_header(grid.header))
    if not layout.score_header(best.header):
        message = f"has no header in its first {MAX_HEADER_ROW} rows. Add {','.join(layout.required)}."
        raise InputError([Problem(file.display_name, None, message)])
    names = layout.resolve_header(best.header)
    unknown = [name for name in names if name not in layout.required + layout.optional]
    missing = [name for name in layout.required if name not in names]
    messages = (f"has no column {n!r}. Add or rename one.{format_suggestion(n, unknown)}" for n in missing)
    raise InputError(Problem(best.location, best.header_row, message) for message in messages)


def parse_grid(grid: Grid, layout: Layout, problems: list[Problem]) -> pd.DataFrame:
    """Return the cleaned cells of a grid that has the layout's required columns."""
    header, location = layout.resolve_header(grid.header), grid.location
    names = [*layout.required, *layout.optional]
    for name in names:
        if header.count(name) > 1:
            problems.append(Problem(location, grid.header_row, f"has two columns {name!r}. Rename one."))
    if layout.keeps_other_columns:
        names += [name for name in dict.fromkeys(header) if name and name not in [*names, "file", "row"]]
    rows = _select_valid_rows(grid, header, layout, problems)
    _check_preamble(grid, [header.index(name) for name in layout.required], problems)
    numbers = [number for number, _ in rows]
    columns = {name: [""] * len(rows) for name in names}
    for name in filter(header.__contains__, names):
        index = header.index(name)
        cells = [row[index] if index < len(row) else "" for _, row in rows]
        texts, errors = {}, {}
        for cell in set(cells):
            text = clean_text(cell) if name in layout.untrimmed else clean_text(cell).strip()
            if error := _validate_cell(text, name in layout.required + layout.validated):
                errors[cell], text = f"{name} {error}", text[:20] if len(text) > MAX_CELL_LENGTH else text
            texts[cell] = unescape_formula(text) if layout.guarded else text
        if errors:
            invalid = [(number, cell) for number, cell in zip(numbers, cells, strict=True) if cell in errors]
            problems += [Problem(location, number, errors[cell]) for number, cell in invalid]
        columns[name] = [texts[cell] for cell in cells]
    return pd.DataFrame(columns, dtype=object).assign(file=location, row=pd.Series(numbers, dtype="int64"))


def _validate_cell(text: str, affects_results: bool) -> str | None:
    if len(text) > MAX_CELL_LENGTH:
        return f"has {len(text):,} characters; the limit is {MAX_CELL_LENGTH:,}. Shorten it."
    if affects_results and text.startswith(UNEVALUATED_FORMULA):
        return (
            f"(cell {text.removeprefix(UNEVALUATED_FORMULA)}) is a formula that was never evaluated. "
            "Recalculate the workbook in a spreadsheet and save it, or format the cell as text and retype it."
        )
    if affects_results and ("\ufffd" in text or _SPREADSHEET_ERROR.fullmatch(text)):
        return (
            "has lost its text: it was turned into a date or a formula, or saved in a code "
            "page that lacks its letters. Format the cell as text and type it again."
        )
    return None


def _check_preamble(grid: Grid, required: list[int], problems: list[Problem]) -> None:
    """Report data rows above the header, which result from sorting a sheet together with its header."""
    complete = [(n, row) for n, row in grid.preamble if all(i < len(row) and row[i] for i in required)]
    if not complete:
        return
    values = {(index, cells[index]) for _, cells in grid.rows for index in required if index < len(cells)}
    for number, cells in complete:
        if not values or any((index, cells[index]) in values for index in required):
            message = f"is above the header in row {grid.header_row}. Move the header to the top."
            problems.append(Problem(grid.location, number, message))
            return


def _select_valid_rows(grid: Grid, header: list[str], layout: Layout, problems: list[Problem]) -> list[Row]:
    """Skip blank rows, comments and repeated headers, and report rows whose cells may have shifted."""
    named_width = max(index for index, name in enumerate(header) if name) + 1
    required_width = max(header.index(name) for name in layout.required) + 1
    widths = Counter(len(cells) for _, cells in grid.rows)
    modal_width = max(widths, key=widths.__getitem__, default=0)
    delimiter, width, first_name = grid.delimiter, len(header), grid.header[header.index(layout.required[0])]

    def is_shifted(cells: list[str]) -> bool:
        if len(cells) < named_width:
            return not (layout.may_end_early and len(cells) >= required_width and cells[-1].strip())
        # A surplus empty cell is a shift too, unless most rows end in one.
        return len(cells) > width and bool("".join(cells[width - (len(cells) != modal_width) :]).strip())

    def spans_records(cells: list[str], delimiter: str) -> bool:
        lines = filter(str.strip, delimiter.join(cells).splitlines())
        return all(line.count(delimiter) >= max(2, named_width - 1) for line in lines)

    rows = []
    for row in grid.rows:
        number, cells = row
        text = "".join(cells)
        is_comment = layout.comment_prefix and cells[0].startswith(layout.comment_prefix)
        if is_comment or not (text if text.isprintable() else clean_text(text)).strip():
            continue
        if delimiter and ("\n" in text or "\r" in text) and spans_records(cells, delimiter):
            message = "opens a quotation mark that encloses the rows below it. Close or remove the mark."
            problems.append(Problem(grid.location, number, message))
        elif delimiter and len(cells) != width and is_shifted(cells):
            message = (
                f"has {len(cells)} cells where the header has {width}. "
                f"Put a cell that holds {delimiter!r} between quotes, or complete or remove the row."
            )
            problems.append(Problem(grid.location, number, message))
        elif first_name not in cells or layout.count_missing_columns(cells):
            rows.append(row)
    return rows
