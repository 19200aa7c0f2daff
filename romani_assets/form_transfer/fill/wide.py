"""Filling the `?` cells of a wide table, which has a row per item and a column per sample."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from romani_assets.errors import StudyError, format_suggestion
from romani_assets.form_transfer.fill.explanations import explain_predictions
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.fill.running import predict_cells
from romani_assets.form_transfer.forms import (
    NO_SLOT,
    is_placeholder,
    is_segmented,
    normalize_form,
    split_synonyms,
)
from romani_assets.progress import logger
from romani_assets.tabular.sheets import clean_text, normalize_header
from romani_assets.tabular.wide import METADATA_HEADERS, SLOT_HEADERS

GAP = "?"
_SEGMENTED_SYNONYM_SEPARATOR = re.compile(r"[,;]\s|\s[/~]\s|\n")


class WideCells(NamedTuple):
    """A wide table, with the id of each row and the labels of its sample columns."""

    frame: pd.DataFrame
    ids: Sequence[Hashable]
    sample_columns: Sequence[Hashable]


def fill_gaps(
    table: pd.DataFrame, train: pd.DataFrame | None = None, segmented: bool = False
) -> pd.DataFrame:
    """Return a copy of `table` with each `?` cell predicted from the other cells of its row.

    The first column, or a named or non-integer index, has the row ids. The other columns are samples, except
    those with headers such as `gloss` or `notes`. The model is fitted on `train` alone, or else on `table`.
    With `segmented`, cells are space-separated segments. A `?` with no form in its row is left unchanged.
    """
    training_cells = None if train is None else _locate_cells(train)
    predictions = predict_gaps(_locate_cells(table), training_cells, segmented)
    filled = table.copy()
    for column, rows in predictions.groupby("column"):
        values = filled[column].to_numpy(object, copy=True)
        values[rows["position"]] = rows["prediction"]
        dtype = "string" if table[column].dtype == "string" else object
        filled[column] = pd.Series(values, table.index, dtype)
    return filled


def predict_gaps(
    table: WideCells, train: WideCells | None, segmented: bool, explain: bool = False
) -> pd.DataFrame:
    """Return the row `position`, `column` and predictions of each `?` cell that has a form in its row.

    Cells that are evidently space-separated segments are read as such even without `segmented`.
    """
    cells = _melt_table(table)
    training_cells = cells if train is None else _melt_table(train)
    if not segmented and (segmented := is_segmented(training_cells["form"])):
        logger.info("The cells are read as space-separated segments.")
    gaps, sources = cells[cells["form"] == GAP], _split_forms(cells, segmented)
    training_forms = _split_forms(training_cells, segmented)
    trained_samples = set(training_forms["sample_id"])
    if train is not None and trained_samples.isdisjoint(cells["sample_id"]):
        message = "The training table has no forms under any of the table's headers. Use the same names."
        raise StudyError(message)
    for sample in sorted(set(gaps["sample_id"]) - trained_samples):
        suggestion = format_suggestion(sample, trained_samples) if train else ""
        logger.warning(f"{sample!r} has no training forms, so it gets the majority vote.{suggestion}")

    model = MultiSource(str.split, " ") if segmented else MultiSource()
    model.fit(training_forms if len(gaps) else training_forms[:0])
    predictions = predict_cells(model, sources, gaps)
    if count := len(gaps) - len(predictions):
        logger.warning(f"{count} of {len(gaps)} cells stay {GAP!r}, because their rows have no form.")
    if explain:
        predictions = explain_predictions(model, sources, predictions)
    texts = [unicodedata.normalize("NFC", text) for text in predictions["prediction"]]
    return predictions.assign(prediction=texts).sort_values("position", kind="stable")


def _locate_cells(frame: pd.DataFrame) -> WideCells:
    if frame.columns.has_duplicates:
        raise StudyError(f"The table has two columns {frame.columns[frame.columns.duplicated()][0]!r}.")
    has_id_index = frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index)
    columns = frame.columns if has_id_index else frame.columns[1:]
    samples = [column for column in columns if normalize_header(str(column)) not in METADATA_HEADERS]
    if len(samples) < 2:
        raise StudyError(f"The table needs an id column and at least two samples. It has {list(frame)}.")
    return WideCells(frame, (frame.index if has_id_index else frame.iloc[:, 0]).tolist(), samples)


def _melt_table(table: WideCells) -> pd.DataFrame:
    """Return a row per cell. Rows that repeat an id and slot become separate items."""
    frame = table.frame
    slot_columns = [column for column in frame if normalize_header(str(column)) in SLOT_HEADERS]
    slots = frame[slot_columns[0]].astype(str).tolist() if slot_columns else [NO_SLOT] * len(frame)
    occurrences: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(lambda: itertools.count(1))
    keys = zip(map(str, table.ids), slots, strict=True)
    rows = [(f"{item}\x1f{next(occurrences[item, slot])}", slot) for item, slot in keys]
    records = [
        (position, column, str(column).strip(), *rows[position], clean_text(str(cell)).strip())
        for column in table.sample_columns
        for position, cell in enumerate(frame[column])
        if pd.notna(cell)
    ]
    return pd.DataFrame(records, columns=["position", "column", "sample_id", "item_id", "slot", "form"])


def _split_forms(cells: pd.DataFrame, segmented: bool) -> pd.DataFrame:
    split = _SEGMENTED_SYNONYM_SEPARATOR.split if segmented else split_synonyms
    forms = cells.assign(form=cells["form"].map(split)).explode("form").dropna(subset="form")
    forms = forms.loc[[bool(form) and not is_placeholder(form) for form in forms["form"]]]
    return forms.assign(form=forms["form"].map(lambda form: normalize_form(" ".join(form.split()), True)))
