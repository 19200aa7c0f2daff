"""Exporting audited rows for an outside system."""

import re
from pathlib import Path

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.base import Query
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import TRAIN
from romani_assets.tabular.spreadsheets import write_csv

_INPUT_COLUMNS = ["row_id", "pair", *Query._fields]
# A backslash separates the forms of an export cell, so it occurs in no RMS form.
VARIANT_SEPARATOR = "\\"


def compute_export_ids(dataset: AuditedDataset, partition: str) -> pd.Series:
    """Return the exported id of each row of `partition`, such as `dev-1a2b3c-4d5e6f7a8b9c`.

    The middle part identifies the exported data. The last part reveals neither the item nor the reverse row.
    """
    rows_hash = dataset.hash_rows(SHARED_SCOPE, partition)
    row_ids, prefix = dataset.get_rows([partition])["row_id"], f"{partition}-{rows_hash[:6]}"
    return row_ids.map(lambda row_id: f"{prefix}-{compute_fingerprint(rows_hash, row_id)[:12]}")


def plan_export(
    dataset: AuditedDataset, directory: Path, partition: str, *, for_spreadsheets: bool
) -> dict[Path, pd.DataFrame]:
    """Return the files to write: the train rows, and the inputs of `partition` for each source sample.

    One file of all inputs would hold each row's answer, as the source form of its reverse direction.
    """
    if directory.resolve().is_relative_to((dataset.study.root / "data").resolve()):
        raise StudyError("data/ holds the study's inputs. Export to another directory.")
    train = dataset.get_rows([TRAIN])
    groups, _ = pd.factorize(train["item_id"], sort=True)
    accepted = train["accepted"].map(VARIANT_SEPARATOR.join)
    tables = {TRAIN: train[[*_INPUT_COLUMNS, "target_form"]].assign(group=groups, accepted=accepted)}
    inputs = dataset.get_rows([partition]).assign(row_id=compute_export_ids(dataset, partition))
    if inputs.empty:
        raise StudyError(f"The split has no {partition} rows.")
    for sample, rows in inputs[_INPUT_COLUMNS].sort_values("row_id").groupby("source_sample"):
        name = f"{partition}_{re.sub(r'[^\w-]+', '_', str(sample))}"
        is_taken = name.casefold() in map(str.casefold, tables)
        tables[f"{name}_{len(tables)}" if is_taken else name] = rows
    suffix = "csv" if for_spreadsheets else "tsv"
    files = {directory / f"{name}.{suffix}": rows for name, rows in tables.items()}
    if existing := next(filter(Path.exists, files), None):
        remedy = "Remove it, or name another directory."
        raise StudyError(f"{existing} exists, and may hold your predictions. {remedy}")
    return files


def write_export(files: dict[Path, pd.DataFrame]) -> None:
    """Write `files`. TSV holds the exact text; CSV escapes text that a spreadsheet would evaluate."""
    for path, table in files.items():
        if path.suffix == ".csv":
            write_csv(path, list(table.columns), table.itertuples(False, None))
        else:
            write_text(path, table.to_csv(sep="\t", index=False, lineterminator="\n"))
