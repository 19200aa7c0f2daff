"""Writing the files of a release."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from romani_assets import __version__
from romani_assets.documents.run_directories import write_dataframe
from romani_assets.errors import StudyError
from romani_assets.form_transfer import tables as corpus
from romani_assets.form_transfer.experiments.tables import ABLATION_RESULTS, EXPOSURE_SUMMARY, LEARNING_CURVE
from romani_assets.form_transfer.forms import UNIMORPH
from romani_assets.form_transfer.lora.sweep import SWEEP_TRIALS
from romani_assets.form_transfer.readers.discovery import format_path, list_raw_files
from romani_assets.form_transfer.release import records
from romani_assets.form_transfer.release.cldf import write_cldf
from romani_assets.form_transfer.release.exports import copy_cldf_dataset, copy_files
from romani_assets.form_transfer.release.manifest import (
    CLDF_DIRECTORY,
    EXPORTS_DIRECTORY,
    MANIFEST_FILE,
    PROTOCOL_FILE_NAME,
    Manifest,
    format_portable_protocol,
)
from romani_assets.form_transfer.release.statement import write_statements
from romani_assets.form_transfer.report.inputs import ALL_SCORE_TABLES, ReportInputs
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.splits.tables import EXCLUDED_ITEMS, ITEM_SPLITS
from romani_assets.form_transfer.study import TASK, Study
from romani_assets.progress import logger
from romani_assets.storage.atomic import write_bytes, write_json, write_text
from romani_assets.storage.files import hash_file
from romani_assets.storage.ledger import read_entries

# An allowlist: a table is published only if no column of it can hold a form or a part of one.
RESULT_TABLES = (*ALL_SCORE_TABLES, EXPOSURE_SUMMARY, LEARNING_CURVE, ABLATION_RESULTS, SWEEP_TRIALS)
WITHHELD_ID = "(withheld)"


def write_release(
    dataset: AuditedDataset, tables: Mapping[str, pd.DataFrame], directory: Path, *, with_forms: bool
) -> None:
    """Write a release into `directory`. `tables` has the report's inputs by name."""
    # A local import, because matplotlib is slow to load.
    from romani_assets.form_transfer.report.document import write_report

    study, protocol = dataset.study, dataset.protocol
    inputs = ReportInputs(protocol, tables, include_forms=False)
    if not inputs.results and not inputs.fill_results:
        raise StudyError("The study has no up-to-date scores to release. Run `romani run`.")
    split_items, all_samples = inputs[ITEM_SPLITS]["item_id"].tolist(), dataset.samples["sample_id"].tolist()
    cells = records.select_cells(dataset.load_table(corpus.RAW_EXPORTS), all_samples)
    # Gap filling reads every sample that has an item of the split; all other results read only the pairs.
    used_samples = cells["sample_id"][cells["item_id"].isin(split_items)].unique().tolist()
    samples = used_samples if inputs.fill_results else protocol.samples
    cells = cells[cells["sample_id"].isin(samples)]
    withheld = set() if with_forms else find_revealing_items(cells, inputs[corpus.CANONICAL_FORMS])
    if withheld:
        logger.warning("%d item id(s) are forms, so only %s lists them.", len(withheld), records.RECORDS_FILE)
    key_items = None if withheld else split_items
    digests = records.hash_cells(cells)
    if not with_forms and len(digests) < 2 * records.STUDY_SUBSET_SIZE:
        message = "The study has only %d cells, and anyone who can guess most of them can decrypt %s."
        logger.warning(message, len(digests), records.RECORDS_FILE)
    ledger = [entry for entry in read_entries(study.root) if entry.task == TASK]
    encrypted = records.encrypt_records(dataset, ledger, digests, key_items)
    write_bytes(directory / records.RECORDS_FILE, encrypted)
    manifest = Manifest(
        name=protocol.name,
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        package_version=__version__,
        synthetic=protocol.synthetic,
        with_forms=with_forms,
        samples=samples,
        input_hashes=study.input_hashes if with_forms else _select_public_hashes(study, cells),
        records_sha256=hash_file(directory / records.RECORDS_FILE),
        key_items=key_items,
    )
    write_json(directory / MANIFEST_FILE, manifest.model_dump())
    write_text(directory / PROTOCOL_FILE_NAME, format_portable_protocol(protocol))
    for name, frame in _build_public_tables(inputs, cells, withheld).items():
        is_labeled = protocol.synthetic and name.startswith("results/")
        write_dataframe(directory / f"{name}.csv", frame.assign(data="synthetic") if is_labeled else frame)
    write_statements(inputs, manifest, directory)
    write_report(protocol, tables, directory / "report", include_forms=False)
    if with_forms:
        write_cldf(dataset, samples, directory / CLDF_DIRECTORY)
        _copy_exports(study, cells, directory / EXPORTS_DIRECTORY)


def find_revealing_items(cells: pd.DataFrame, forms: pd.DataFrame) -> set[str]:
    """Return the item ids that are forms: UniMorph's lemmas, and any id that is a word of its own item."""
    return set(cells["item_id"][cells["layout"] == UNIMORPH]) | {
        item
        for item, form in zip(forms["item_id"], forms["form_normalized"], strict=True)
        if f" {item.casefold()} " in f" {form.casefold()} " and not item.isdigit()
    }


def _select_public_hashes(study: Study, cells: pd.DataFrame) -> dict[str, str]:
    """Return the hashes of the exports that are too long to guess. Other files' are only in the records."""
    hashes = study.corpus_hashes
    return {file: hashes[file] for file in hashes if _count_cells(cells, file) >= records.STUDY_SUBSET_SIZE}


def _count_cells(cells: pd.DataFrame, file: str) -> int:
    """Count the distinct texts that come from `file`. A workbook's location also names the sheet."""
    return cells["romani_phrase"][cells["file"].str.startswith(file)].nunique()


def _build_public_tables(
    inputs: ReportInputs, cells: pd.DataFrame, withheld: set[str]
) -> dict[str, pd.DataFrame]:
    """Return the CSV files by name, without any free text. Ids of corrections and reviews are free text."""
    split, openings = inputs[ITEM_SPLITS][["item_id", "partition"]], inputs.openings
    keys = cells[["sample_id", "item_id"]].drop_duplicates()
    public = {
        "split": split.assign(excluded=split["item_id"].isin(inputs[EXCLUDED_ITEMS]["item_id"])),
        "corrections": inputs[corpus.CORRECTIONS][[*keys, "verified"]].merge(keys),
        "reviews": inputs[corpus.REVIEWS][[*keys, "form_index", "slot", "decision", "applies"]].merge(keys),
    }
    for frame in public.values():
        frame.loc[frame["item_id"].isin(withheld), "item_id"] = WITHHELD_ID
    lists = {name: openings[name].map(", ".join) for name in ("systems", "changed")}
    public["test_openings"] = openings[["opening", "opened_at", "kind"]].assign(**lists)
    public |= {f"results/{table.name}": inputs[table] for table in RESULT_TABLES}
    return {name: frame for name, frame in public.items() if len(frame)}


def _copy_exports(study: Study, cells: pd.DataFrame, directory: Path) -> None:
    """Copy the CLDF dataset, or those files of data/raw that hold one of `cells`."""
    if source := study.protocol.source.cldf:
        copy_cldf_dataset(study.root / "data" / source, directory)
    else:
        paths = [p for p in list_raw_files(study.root) if _count_cells(cells, format_path(study.root, p))]
        copy_files(paths, study.root / "data" / "raw", directory)
