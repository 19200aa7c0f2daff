"""The Tibetan input files, and the audit of the gold."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
import pandas as pd

from romani_assets.defs.assets import source_asset, table_asset
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.storage.layout import TEST, TRAIN
from romani_assets.storage.ledger import read_sealed_items, seal_items
from romani_assets.tibetan import tables
from romani_assets.tibetan.files import TASK, StudyFiles
from romani_assets.tibetan.gold import loading
from romani_assets.tibetan.gold.base_output import load_base_output
from romani_assets.tibetan.gold.frames import build_excluded_frame, build_gold_frame
from romani_assets.tibetan.gold.partitions import HELD_OUT_COPY, MISMATCH, Gold

GROUP, INPUT_GROUP = "tibetan", "tibetan_inputs"
CHECKS = {
    "no_held_out_line_trains": "No dev or test line trains, and no sealed line has left the test.",
    "same_syllables_as_max_match": "The gold splits a syllable only before an affixed particle.",
    "every_gold_file_is_read": "No file under data/tibetan/ is skipped because of its name.",
}
LEAK_CHECK, SYLLABLE_CHECK, FILE_CHECK = CHECKS


@source_asset(INPUT_GROUP)
def tibetan_gold_files(snapshot: StudySnapshot) -> object:
    """The gold, its split, the reviews and the base segmenter, under data/tibetan/."""
    hashes = StudyFiles(snapshot.root).compute_input_hashes()
    return hashes["gold"], hashes["reviews"]


@source_asset(INPUT_GROUP)
def tibetan_pack_files(snapshot: StudySnapshot) -> object:
    """The botok pack in data/tibetan/pack/."""
    return StudyFiles(snapshot.root).compute_input_hashes()["pack"]


@source_asset(INPUT_GROUP)
def tibetan_rules_file(snapshot: StudySnapshot) -> object:
    """The hand-written rules in data/tibetan/rules.txt."""
    files = StudyFiles(snapshot.root)
    return files.hash_files([files.manual_rules_path])


@table_asset(
    tables.SET_ASIDE,
    tables.GOLD,
    group_name=GROUP,
    code_version="3",
    deps=["tibetan_gold_files"],
    settings=lambda snapshot: sorted(read_sealed_items(snapshot.root, TASK)),
    writes_inputs=True,
    check_specs=[
        dg.AssetCheckSpec(name, asset=tables.GOLD.name, description=description, blocking=name == LEAK_CHECK)
        for name, description in CHECKS.items()
    ],
)
def tibetan_gold(root: Path) -> Iterator[pd.DataFrame | dg.AssetCheckResult]:
    files = StudyFiles(root)
    gold, skipped_files = loading.load_gold(files), files.list_skipped_files()
    yield from _run_checks(gold, skipped_files)
    loading.check_seal(gold)
    if not loading.find_empty_partitions(gold):
        seal_items(root, TASK, gold.sealed_keys | {line.key for line in gold.lines[TEST]})
    # This table is stored even if the audit then fails, because it explains the failure.
    yield build_excluded_frame(gold)
    loading.check_partitions(gold, skipped_files)
    yield build_gold_frame(gold, load_base_output(files, gold), files.is_model_written())


def _run_checks(gold: Gold, skipped_files: list[str]) -> Iterator[dg.AssetCheckResult]:
    yield dg.AssetCheckResult(
        check_name=LEAK_CHECK,
        passed=not gold.exposed and gold.held_out.keys().isdisjoint(line.key for line in gold.lines[TRAIN]),
        metadata={"copies_set_aside": sum(excluded.reason == HELD_OUT_COPY for excluded in gold.excluded)},
    )
    mismatches = [f"{e.line.location} {e.detail}" for e in gold.excluded if e.reason == MISMATCH]
    yield dg.AssetCheckResult(
        check_name=SYLLABLE_CHECK,
        passed=not mismatches,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{mismatches[0]}. The table tibetan_set_aside lists them all." if mismatches else None,
        metadata={"lines": len(mismatches)},
    )
    yield dg.AssetCheckResult(
        check_name=FILE_CHECK,
        passed=not skipped_files,
        severity=dg.AssetCheckSeverity.WARN,
        description=loading.describe_skipped_files(skipped_files) if skipped_files else None,
    )
