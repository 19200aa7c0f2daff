"""Recognizes the outputs of `romani fill`, whose predictions would otherwise be read as attested forms.

CSV and TSV cannot mark a cell, so the predictions of each filled table are recorded in the user's cache.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from romani_assets.errors import InputError, Problem
from romani_assets.progress import logger
from romani_assets.storage.atomic import write_json
from romani_assets.storage.files import compute_fingerprint, get_cache_directory
from romani_assets.tabular.grids import TableFile
from romani_assets.tabular.sheets import normalize_header
from romani_assets.tabular.wide import WideTable
from romani_assets.tabular.workbooks import is_workbook
from romani_assets.tabular.writing import has_highlighted_cells

_RECORDS_DIRECTORY = "filled_tables"
# Attested forms often equal their predictions, but rarely this share of them.
_MIN_MATCHING_SHARE = 0.9


def reject_marked_predictions(file: TableFile) -> None:
    """Raise InputError if `file` has a column of predicted forms, or cells that are highlighted as such."""

    def has_predictions(header: Sequence[str]) -> bool:
        return "predicted_form" in map(normalize_header, header)

    is_highlighted = file.sheets and has_highlighted_cells(file.path)
    if is_highlighted or has_predictions(file.find_header(has_predictions)):
        message = (
            "holds predicted forms, which are not data. Move it out of data/raw, or, in a filled table, "
            "empty each highlighted cell and remove the highlight from those that you have verified."
        )
        raise InputError([Problem(file.display_name, None, message)])


def record_predictions(table: WideTable, output: Path, predictions: Mapping[tuple[int, str], str]) -> None:
    """Record that `output` is `table` with `predictions` in its (row number, column) cells."""
    keys = _get_row_keys(table)
    cells = [(keys[row], sample, form) for (row, sample), form in predictions.items()]
    record = {"output": output.name, "cells": cells}
    try:
        write_json(get_cache_directory() / _RECORDS_DIRECTORY / f"{compute_fingerprint(record)}.json", record)
    except OSError as error:
        logger.warning(f"A study will not recognize the predictions in {output} ({error}).")


def reject_recorded_predictions(table: WideTable) -> None:
    """Raise InputError if `table` has one output's predictions in nearly all of its predicted cells."""
    rows = {key: row for row, key in _get_row_keys(table).items()}
    columns = table.cells[table.sample_columns].to_dict()
    for path in sorted((get_cache_directory() / _RECORDS_DIRECTORY).glob("*.json")):
        record = json.loads(path.read_bytes())
        if table.grid.sheet and is_workbook(Path(record["output"])):
            continue  # In a workbook, removing a cell's highlight marks it as verified.
        shared = [(rows[key], s, form) for key, s, form in record["cells"] if key in rows and s in columns]
        matches = [row for row, sample, form in shared if columns[sample][row] == form]
        if matches and len(matches) >= _MIN_MATCHING_SHARE * len(shared):
            message = (
                f"holds {len(matches):,} form(s), from this row on, that `romani fill` predicted for "
                f"{record['output']}. Predicted forms are not data: use the table that has ? in those cells. "
                f"If you have verified every one of them, delete {path}."
            )
            raise InputError([Problem(table.grid.location, min(matches), message)])


def _get_row_keys(table: WideTable) -> dict[int, str]:
    """Map each row number to the row's id and occurrence count, which do not change when rows move."""
    ids = table.cells[table.id_column]
    return dict(zip(ids.index, ids + "#" + ids.groupby(ids).cumcount().astype(str), strict=True))
