"""Rebuilding a study's input files from a release and a copy of its exports."""

from pathlib import Path

import pandas as pd

from romani_assets.errors import InputError, Problem, StudyError, format_truncated
from romani_assets.form_transfer.protocol import PROTOCOL_FILE
from romani_assets.form_transfer.readers.base import ReadContext
from romani_assets.form_transfer.readers.discovery import list_raw_files
from romani_assets.form_transfer.readers.registry import read_raw_exports
from romani_assets.form_transfer.release import records
from romani_assets.form_transfer.release.exports import copy_cldf_dataset, copy_files
from romani_assets.form_transfer.release.locking import decrypt_content
from romani_assets.form_transfer.release.manifest import (
    CLDF_DIRECTORY,
    EXPORTS_DIRECTORY,
    Manifest,
    read_manifest,
    read_portable_protocol,
)
from romani_assets.form_transfer.splits.in_memory import prepare_dataset
from romani_assets.form_transfer.study import Study
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import hash_file
from romani_assets.storage.ledger import LEDGER_FILE
from romani_assets.tabular.spreadsheets import format_csv

DIFFERENT, MISSING, EXTRA, UNVERIFIABLE = "different", "missing", "extra", "unverifiable"
_MESSAGES = {
    DIFFERENT: "{sample_id} item {item_id} differs from the released study's cell.",
    MISSING: "{sample_id} item {item_id} is missing or empty.",
    EXTRA: "{sample_id} item {item_id} is not in the released study. Remove it.",
    UNVERIFIABLE: "{sample_id} differs in too many cells for them to be listed.",
}
# The tables whose readers remove the apostrophe that guards a formula.
_GUARDED_TABLES = ("split", "corrections", "reviews")


class CellMismatchError(InputError):
    """The exports differ from the released study's. `cells` has sample_id, item_id, status, file and row."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        rows = cells.to_dict("records")
        super().__init__(Problem(r["file"], r["row"], _MESSAGES[r["status"]].format_map(r)) for r in rows)

    def __str__(self) -> str:
        summary = f"The exports have {len(self.cells):,} difference(s), so nothing was written:"
        return f"{summary}\n{super().__str__()}"


def rebuild_inputs(release: Path, exports: Path | None, root: Path) -> Manifest:
    """Write data/ and the ledger into the empty directory `root`, and verify their audited rows.

    `exports` may be None for a release with forms. Raise CellMismatchError if cells differ.
    """
    manifest = read_manifest(release)
    if exports is None and not manifest.with_forms:
        raise StudyError("This release contains no forms. Pass your copy of its exports with --exports DIR.")
    if not (path := release / records.RECORDS_FILE).is_file() or hash_file(path) != manifest.records_sha256:
        raise StudyError(f"{path} is {'damaged' if path.exists() else 'missing'}. Get the release again.")
    write_text(root / PROTOCOL_FILE, read_portable_protocol(release))
    cells = _copy_and_read_exports(exports or release / EXPORTS_DIRECTORY, Study(root), manifest.samples)
    study_record, sample_records = _decrypt_records(release, manifest, cells, Study(root))
    _write_tables(root, [study_record.tables, *(record.tables for record in sample_records)])
    write_text(root / LEDGER_FILE, "".join(f"{entry.model_dump_json()}\n" for entry in study_record.ledger))
    actual = records.list_row_fingerprints(prepare_dataset(Study(root)))
    if differing := {*map(tuple, actual)} ^ {*map(tuple, study_record.row_fingerprints)}:
        parts = format_truncated(sorted({f"{pair} {partition}" for pair, partition, _ in differing}))
        raise StudyError(
            f"Every cell passes its check, but the audited rows differ from the released ones in: {parts}. "
            "Use the release's protocol.toml unchanged, exports in the same layout, and "
            f"romani-assets {manifest.package_version}, which wrote the release."
        )
    return manifest


def _copy_and_read_exports(exports: Path, study: Study, samples: list[str]) -> pd.DataFrame:
    """Copy the files in `exports` that the readers use, and return the cells of `samples`."""
    root, source = study.root, study.protocol.source.cldf
    subdirectory, name = (CLDF_DIRECTORY, Path(source).name) if source else ("raw", "")
    candidates = (exports / "data" / subdirectory, exports / subdirectory, exports)
    directory = next((path for path in candidates if (path / name).exists()), None)
    if directory is None or not directory.is_dir():
        raise StudyError(f"{exports} is not a directory that holds {name or 'the exports'}.")
    copy = root / "data" / subdirectory
    if source:
        copy_cldf_dataset(directory / name, copy)
    else:
        copy_files(directory.iterdir(), directory, copy)
        for path in set(copy.iterdir()).difference(list_raw_files(root)):
            path.unlink()
    context = ReadContext(study.protocol.samples, study.protocol.encoding, [])
    raw_exports = read_raw_exports(root, study.protocol, context)

    def format_original_path(file: str) -> str:
        return file.replace(f"data/{subdirectory}", directory.as_posix(), 1)

    if context.problems or raw_exports is None:
        raise InputError(p._replace(file=format_original_path(p.file)) for p in context.problems)
    cells = records.select_cells(raw_exports, samples)
    if absent := sorted(set(samples) - set(cells["sample_id"])):
        raise StudyError(f"{directory} has no forms of the released sample(s) {format_truncated(absent)}.")
    return cells.assign(file=cells["file"].map(format_original_path))


def _decrypt_records(
    release: Path, manifest: Manifest, cells: pd.DataFrame, study: Study
) -> tuple[records.StudyRecord, list[records.SampleRecord]]:
    digests = records.hash_cells(cells)
    key_cells = records.select_key_cells(digests, manifest.key_items)
    content = decrypt_content((release / records.RECORDS_FILE).read_bytes(), key_cells)
    if content is None:
        hashes = set(study.corpus_hashes.values())
        files = format_truncated(name for name, sha in manifest.input_hashes.items() if sha not in hashes)
        raise StudyError(
            "The exports differ from the released study's in too many cells (over about a tenth) for "
            "them to be listed. Check the samples, the item ids, the encoding and the date of the export."
            + (f" You have no identical copy of: {files}." if files else "")
        )
    study_record = records.StudyRecord.model_validate_json(content)
    all_by_sample, key_by_sample = records.group_by_sample(digests), records.group_by_sample(key_cells)
    sample_records, differences = [], list[tuple[str, str | None, str]]()
    for sample, encrypted in study_record.samples.items():
        if (content := decrypt_content(encrypted, key_by_sample[sample])) is None:
            differences.append((sample, None, UNVERIFIABLE))
            continue
        sample_records.append(record := records.SampleRecord.model_validate_json(content))
        expected, actual = record.check_values, records.compute_check_values(all_by_sample[sample])
        differences += [
            (sample, item, MISSING if item not in actual else EXTRA if item not in expected else DIFFERENT)
            for item in expected | actual
            if expected.get(item) != actual.get(item)
        ]
    if differences:
        raise CellMismatchError(_add_locations(differences, cells))
    return study_record, sample_records


def _add_locations(differences: list[tuple[str, str | None, str]], cells: pd.DataFrame) -> pd.DataFrame:
    key = ["sample_id", "item_id"]
    located = pd.DataFrame(differences, columns=[*key, "status"]).merge(
        cells[[*key, "file", "row"]].drop_duplicates(key).astype({"row": "Int64"}), on=key, how="left"
    )
    sample_files = located["sample_id"].map(cells.groupby("sample_id")["file"].first())
    return located.assign(file=located["file"].where(located["file"].notna(), sample_files))


def _write_tables(root: Path, parts: list[records.TableRows]) -> None:
    for name, columns in records.TABLE_COLUMNS.items():
        if rows := [row for tables in parts for row in tables.get(name, [])]:
            # The byte-order mark overrides the protocol's `encoding`.
            text = "\ufeff" + format_csv([columns, *rows], guarded=name in _GUARDED_TABLES)
            write_text(root / "data" / f"{name}.csv", text)
