"""Reading the forms that `romani predict --file` is given."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from romani_assets.errors import InputError, Problem
from romani_assets.form_transfer.forms import is_placeholder
from romani_assets.tabular.grids import Grid, TableFile
from romani_assets.tabular.sheets import Layout, find_table_grids, normalize_header, parse_grid

_LAYOUT = Layout(
    ("form",), ("slot",), guarded=True, may_end_early=True, aliases={"form": ("source_form", "romani_phrase")}
)
# Excel reads such a first line as the name of the delimiter.
_DELIMITER_DECLARATION = re.compile(r"\Asep=[,;\t]\r?\n")


def read_source_forms(
    path: Path, encoding: str | None, samples: Sequence[str]
) -> list[tuple[list[str], str]]:
    """Return each row's forms of `samples` with its slot. A missing form or slot is empty text.

    The table has a column per sample and an optional `slot` column. With one sample, its column may be named
    `form` instead, and the header may be absent. Empty rows are kept, except those at the end.
    """
    file, layout = TableFile(path, str(path), encoding), _LAYOUT
    header, headerless = file.find_header(layout.score_header), _split_headerless(file)
    first_row = headerless.rows[0][1] if headerless.rows else []
    if len(samples) > 1 or (layout.count_missing_columns(header) and samples[0] in first_row):
        layout = replace(layout, required=tuple(map(normalize_header, samples)), aliases={})
    has_header = layout is not _LAYOUT or layout.score_header(header)
    problems: list[Problem] = []
    rows: list[list[str]] = []
    for grid in find_table_grids(file, layout) if has_header else [headerless]:
        table = parse_grid(grid, layout, problems).set_index("row")[[*layout.required, "slot"]]
        numbers = range(grid.header_row + 1, max(table.index, default=0) + 1)
        rows += table.reindex(numbers, fill_value="").to_numpy().tolist()
    if problems:
        raise InputError(problems)
    return [(["" if is_placeholder(form) else form for form in forms], slot) for *forms, slot in rows]


def _split_headerless(file: TableFile) -> Grid:
    """Return the rows of the first sheet, of a CSV file, or else of lines with a tab before the slot."""
    if file.sheets:
        return Grid(file.display_name, ["form", "slot"], 0, file.sheets[0].rows)
    lines = io.StringIO(_DELIMITER_DECLARATION.sub("", file.text), newline=None)
    if file.path.suffix.lower() == ".csv":
        rows = list(csv.reader(lines, delimiter=max(",;\t", key=file.text.count)))
    else:
        rows = [line.rstrip("\n").split("\t") for line in lines]
    return Grid(file.display_name, ["form", "slot"], 0, list(enumerate(rows, 1)))
