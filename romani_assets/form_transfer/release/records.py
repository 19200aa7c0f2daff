"""records.bin: all of a study that quotes or checks its forms, encrypted under the cells of its exports.

The outer layer opens with most cells of the whole study. Each sample's layer inside it opens with most cells
of that sample, so that the holder of all other samples learns nothing about the remaining one.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import pandas as pd
from pydantic import BaseModel, ConfigDict

from romani_assets.form_transfer import tables as corpus
from romani_assets.form_transfer.preparation.canonical import ALL_SAMPLES
from romani_assets.form_transfer.readers import annotations
from romani_assets.form_transfer.release.locking import CellDigests, encrypt_content
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.splits.split_file import SPLIT_LAYOUT
from romani_assets.form_transfer.splits.tables import ITEM_SPLITS
from romani_assets.storage.ledger import LedgerEntry

RECORDS_FILE = "records.bin"

STUDY_SUBSET_SIZE, STUDY_LOCKER_COUNT = 64, 4096
SAMPLE_SUBSET_SIZE, SAMPLE_LOCKER_COUNT = 32, 1024
CHECK_VALUE_BYTES = 2
# Records are padded to a multiple of this size, so that their length does not reveal that of a form.
_BLOCK_SIZE = 4096

# The columns of each table that a rebuild writes to data/NAME.csv.
TABLE_COLUMNS = {
    "split": SPLIT_LAYOUT.required,
    "samples": ("sample_id", "variety", "name", "glottocode"),
    "orthography": ("grapheme",),
    "pronouns": annotations.PRONOUNS_LAYOUT.required,
    "corrections": annotations.CORRECTIONS_LAYOUT.required + annotations.CORRECTIONS_LAYOUT.optional,
    "reviews": annotations.REVIEWS_LAYOUT.required + annotations.REVIEWS_LAYOUT.optional,
}

type TableRows = dict[str, list[list[str]]]


class SampleRecord(BaseModel):
    """One sample's check value by item, and its rows of the pronouns, corrections and reviews."""

    check_values: dict[str, int]
    tables: TableRows


class StudyRecord(BaseModel):
    """`samples` has each encrypted SampleRecord, and `row_fingerprints` identifies the audited rows."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    samples: dict[str, bytes]
    tables: TableRows
    ledger: list[LedgerEntry]
    input_hashes: dict[str, str]
    row_fingerprints: list[list[str]]


def select_cells(raw_exports: pd.DataFrame, samples: Collection[str]) -> pd.DataFrame:
    """Return the non-empty rows of `raw_exports` that belong to `samples`."""
    return raw_exports[raw_exports["sample_id"].isin(samples) & (raw_exports["romani_phrase"] != "")]


def hash_cells(cells: pd.DataFrame) -> CellDigests:
    """Hash the text, slot and segments of each sample's item. The order of the items has no effect."""
    values = defaultdict(list)
    columns = ["sample_id", "item_id", "slot", "romani_phrase", "segments"]
    for sample, item, *value in cells.sort_values("slot", kind="stable")[columns].to_numpy().tolist():
        values[sample, item].append(value)
    return {key: hashlib.sha256(json.dumps([key, rows]).encode()).digest() for key, rows in values.items()}


def compute_check_values(sample_cells: CellDigests) -> dict[str, int]:
    """Return, by item, the few bits of each digest that show whether the cell differs."""
    return {item: int.from_bytes(digest[:CHECK_VALUE_BYTES]) for (_, item), digest in sample_cells.items()}


def select_key_cells(digests: CellDigests, key_items: list[str] | None) -> CellDigests:
    """Return the cells of `key_items`, or all if it is None, so that extra items do not affect decryption."""
    items = None if key_items is None else set(key_items)
    return {key: digest for key, digest in digests.items() if items is None or key[1] in items}


def group_by_sample(digests: CellDigests) -> Mapping[str, CellDigests]:
    """Return the cells of each sample. A sample without cells maps to an empty dict."""
    groups: dict[str, dict[tuple[str, str], bytes]] = defaultdict(dict)
    for key, digest in digests.items():
        groups[key[0]][key] = digest
    return groups


def list_row_fingerprints(dataset: AuditedDataset) -> list[list[str]]:
    """Return the pair, partition and fingerprint of each part of the audited rows."""
    return _format_rows(dataset.sizes, ["pair", "partition", "fingerprint"])


def encrypt_records(
    dataset: AuditedDataset, ledger: list[LedgerEntry], digests: CellDigests, key_items: list[str] | None
) -> bytes:
    """Return the content of RECORDS_FILE for the cells `digests`."""
    samples, pronouns = sorted({sample for sample, _ in digests}), dataset.load_table(corpus.PRONOUNS)
    corrections = dataset.load_table(corpus.CORRECTIONS)
    sample_tables = {
        "pronouns": pronouns,
        "corrections": corrections.assign(verified=corrections["verified"].map({True: "yes", False: "no"})),
        "reviews": dataset.load_table(corpus.REVIEWS),
    }
    key_cells = select_key_cells(digests, key_items)
    all_by_sample, key_by_sample = group_by_sample(digests), group_by_sample(key_cells)
    encrypted_samples = {}
    for sample in samples:
        tables = _format_tables({n: rows[rows["sample_id"] == sample] for n, rows in sample_tables.items()})
        record = SampleRecord(check_values=compute_check_values(all_by_sample[sample]), tables=tables)
        cells = key_by_sample[sample]
        size = min(SAMPLE_SUBSET_SIZE, max(1, len(cells) // 2))
        encrypted_samples[sample] = encrypt_content(_pad_json(record), cells, size, SAMPLE_LOCKER_COUNT)
    study_tables = {
        "split": dataset.load_table(ITEM_SPLITS),
        "samples": dataset.samples[dataset.samples["sample_id"].isin(samples)],
        "orthography": dataset.load_table(corpus.ORTHOGRAPHY_PROFILE),
        "pronouns": pronouns[pronouns["sample_id"] == ALL_SAMPLES],
    }
    study_record = StudyRecord(
        samples=encrypted_samples,
        tables=_format_tables(study_tables),
        ledger=ledger,
        input_hashes=dataset.study.input_hashes,
        row_fingerprints=list_row_fingerprints(dataset),
    )
    subset_size = min(STUDY_SUBSET_SIZE, 3 * len(key_cells) // 4)
    return encrypt_content(_pad_json(study_record), key_cells, subset_size, STUDY_LOCKER_COUNT)


def _format_rows(frame: pd.DataFrame, columns: Iterable[str]) -> list[list[str]]:
    return [list(map(str, row)) for row in frame[list(columns)].to_numpy(object, copy=True, na_value="")]


def _format_tables(frames: Mapping[str, pd.DataFrame]) -> TableRows:
    return {name: _format_rows(frame, TABLE_COLUMNS[name]) for name, frame in frames.items()}


def _pad_json(record: BaseModel) -> bytes:
    content = record.model_dump_json().encode()
    return content + b" " * (-len(content) % _BLOCK_SIZE)
