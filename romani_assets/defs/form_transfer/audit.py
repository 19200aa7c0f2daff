"""The item split, and the audit that everything downstream must pass."""

from collections.abc import Iterator

import dagster as dg
import pandas as pd

from romani_assets.defs.assets import AssetJob, source_asset, table_asset
from romani_assets.defs.form_transfer import corpus
from romani_assets.defs.metadata import build_preview
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.form_transfer.splits import tables
from romani_assets.form_transfer.splits.audit import BOUNDARIES, KINDS, Audit
from romani_assets.form_transfer.splits.dataset import (
    build_audited_tables,
    compute_inputs_hash,
    find_audited_dataset,
    run_audit,
)
from romani_assets.form_transfer.splits.split_file import resolve_split
from romani_assets.form_transfer.study import TASK, Study
from romani_assets.form_transfer.tables import INPUT_FILES
from romani_assets.storage.layout import TEST
from romani_assets.storage.ledger import seal_items
from romani_assets.storage.tables import Store

GROUP = "audit"
# They are loaded on demand, because a study with pairs rarely needs canonical_forms here.
_CORPUS_TABLES = ("aligned_pairs", "canonical_forms", "samples")

JOB = AssetJob("prepare_and_audit", [corpus.GROUP, GROUP], "Preparing and auditing the data", run_order=20)


@source_asset(corpus.INPUT_GROUP)
def split_file(snapshot: StudySnapshot) -> object:
    """data/split.csv, which the first run writes if it is absent."""
    return snapshot.study.split_hashes


@table_asset(
    tables.ITEM_SPLITS,
    group_name=GROUP,
    code_version="2",
    deps=["split_file", *_CORPUS_TABLES],
    writes_inputs=True,
)
def item_splits(study: Study, store: Store) -> pd.DataFrame:
    return resolve_split(study, store.load, write=True)


@table_asset(
    INPUT_FILES,
    group_name=GROUP,
    code_version="1",
    deps=["protocol_file", "corpus_files", "split_file", "item_splits"],
)
def input_files(study: Study) -> pd.DataFrame:
    return INPUT_FILES.from_rows(study.input_hashes.items())


def _get_check_name(boundary: str, kind: str) -> str:
    return f"{boundary.replace('/', '_')}_no_{kind}"


def _build_check_results(audit: Audit) -> Iterator[dg.AssetCheckResult]:
    for boundary, kind, passed, conflict_count, excluded_count in audit.checks.itertuples(False, None):
        rows = audit.conflicts[(audit.conflicts["boundary"] == boundary) & (audit.conflicts["kind"] == kind)]
        preview = {} if passed else {"offending_rows": build_preview(rows.drop(columns=["boundary", "kind"]))}
        yield dg.AssetCheckResult(
            check_name=_get_check_name(boundary, kind),
            passed=passed,
            description=None if passed else rows["reason"].iloc[0],
            metadata={"conflicts": conflict_count, "train_items_excluded": excluded_count, **preview},
        )


@table_asset(
    *(
        tables.AUDIT_CHECKS,
        tables.AUDIT_CONFLICTS,
        tables.EXCLUDED_ITEMS,
        tables.AUDITED_ROWS,
        tables.AUDIT_PASS,
    ),
    group_name=GROUP,
    code_version="2",
    deps=["form_segments", *_CORPUS_TABLES],
    has_files=lambda snapshot: find_audited_dataset(snapshot.study) is not None,
    check_specs=[
        dg.AssetCheckSpec(
            _get_check_name(boundary, kind),
            asset="audited_rows",
            description=f"{boundary}: {rule}",
            blocking=True,
        )
        for boundary in map("/".join, BOUNDARIES)
        for kind, rule in KINDS.items()
    ],
)
def audited_rows(
    study: Study, store: Store, item_splits: pd.DataFrame
) -> Iterator[pd.DataFrame | dg.AssetCheckResult]:
    audit = run_audit(study, store.load)
    yield from _build_check_results(audit)
    yield from (audit.checks, audit.conflicts, audit.excluded)
    # A backfill continues past failed checks if the asset was materialized, so the step must fail first.
    rows, sizes = build_audited_tables(study, audit)
    seal_items(study.root, TASK, item_splits["item_id"][item_splits["partition"] == TEST])
    yield rows
    yield sizes.assign(inputs_hash=compute_inputs_hash(study))
