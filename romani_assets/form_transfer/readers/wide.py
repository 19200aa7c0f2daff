"""Reads wide tables, which have one row per item and one column per sample."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from romani_assets.form_transfer.forms import SLOT_SPELLINGS, WIDE, is_asjp_code, is_placeholder, is_segmented
from romani_assets.form_transfer.readers.base import ReadContext, build_raw_exports
from romani_assets.form_transfer.readers.predicted_forms import reject_recorded_predictions
from romani_assets.tabular import wide
from romani_assets.tabular.grids import TableFile
from romani_assets.tabular.sheets import normalize_header


def is_wide_table(file: TableFile, context: ReadContext) -> bool:
    """Return whether the header names a sample or an id column. Without pairs, three columns suffice."""
    header = file.find_header(partial(wide.score_wide_header, samples=context.samples))
    is_plausible = not context.samples and file.path.suffix.lower() not in ("", ".txt")
    return (is_plausible and wide.score_wide_header(header) > 1) or wide.is_wide_header(
        header, context.samples
    )


def read_wide_cells(file: TableFile, context: ReadContext) -> pd.DataFrame:
    """Return the raw_exports rows of `file`, one per sample and row."""
    frames = []
    for grid in wide.find_wide_grids(file, context.samples):
        table = wide.parse_wide_grid(file, grid, context.samples, context.problems)
        reject_recorded_predictions(table)
        frames.append(_melt_table(table, context))
    cells = pd.concat(frames, ignore_index=True)
    if not is_segmented(cells["romani_phrase"]):
        return build_raw_exports(cells, WIDE, is_asjp_code(cells["romani_phrase"]), context)
    cells["romani_phrase"] = cells["romani_phrase"].str.split(r"\s*[,;]\s+")
    cells = cells.explode("romani_phrase")
    is_missing = cells["romani_phrase"].map(is_placeholder)
    cells["segments"] = cells["romani_phrase"].mask(is_missing, "")
    # `build_raw_exports` spells the form from its segments.
    cells["romani_phrase"] = cells["romani_phrase"].where(is_missing, "")
    return build_raw_exports(cells, WIDE, True, context)


def _melt_table(table: wide.WideTable, context: ReadContext) -> pd.DataFrame:
    cells = table.cells
    headers = {normalize_header(name): name for name in cells.columns.drop(table.sample_columns)}

    def get_column(names: Sequence[str]) -> pd.Series:
        return next((cells[headers[n]] for n in names if n in headers), pd.Series("", cells.index, object))

    rows = pd.DataFrame({"item_id": cells[table.id_column], "file": table.grid.location, "row": cells.index})
    rows["meaning"], rows["cognate_set"] = get_column(wide.MEANING_HEADERS), get_column(["cogid"])
    rows["slot"] = get_column(wide.SLOT_HEADERS).map(lambda slot: SLOT_SPELLINGS.get(slot.lower(), slot))
    message = "repeats an earlier row's id, so its forms are synonyms. Otherwise change the id, or add slots."
    context.add_notices(rows[rows.duplicated(["item_id", "slot"])], "repeated_item", message)
    return pd.concat(rows.assign(sample_id=name, romani_phrase=cells[name]) for name in table.sample_columns)
