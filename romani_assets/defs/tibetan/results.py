"""Predictions on dev and on the sealed test, their scores, the report, and the Tibetan jobs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import dagster as dg
import pandas as pd
from pydantic import Field

from romani_assets.defs import records
from romani_assets.defs.assets import AssetJob, AssetState, table_asset
from romani_assets.defs.metadata import build_preview
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.defs.tibetan.gold import GROUP
from romani_assets.defs.tibetan.rules import MODEL_DEPS
from romani_assets.errors import StudyError
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import DEV, TEST
from romani_assets.storage.ledger import read_openings, record_opening
from romani_assets.storage.tables import Store
from romani_assets.tibetan import summaries
from romani_assets.tibetan import tables as schemas
from romani_assets.tibetan.files import DIRECTORY, TASK, StudyFiles
from romani_assets.tibetan.opened_test import (
    compute_model_hash,
    get_test_version,
    load_test_predictions,
    resolve_max_rules,
)
from romani_assets.tibetan.report.page import INPUT_TABLES, write_report
from romani_assets.tibetan.study import load_current_model

TEST_GROUP = "tibetan_test"

TRAIN_JOB = AssetJob(
    "train_tibetan", [GROUP, records.GROUP], "Learning and scoring the Tibetan rules", run_order=10
)
FINAL_TEST_JOB = AssetJob(
    "tibetan_final_test", [GROUP, TEST_GROUP, records.GROUP], "Opening the sealed Tibetan test"
)


class PredictionConfig(dg.Config):
    verify_all: bool | None = Field(
        None, description="Run stock botok on every dev line, without its cached output. Unset: as last time."
    )


class FinalTestConfig(dg.Config):
    confirm: bool = Field(
        False, description="Set to true to open the sealed test. Every opening is recorded."
    )


def _run_systems(root: Path, gold: pd.DataFrame, export: pd.DataFrame, cached: pd.DataFrame) -> pd.DataFrame:
    from romani_assets.tibetan.botok_export.compiler import export_model
    from romani_assets.tibetan.evaluation import predict_lines

    model = load_current_model(StudyFiles(root))
    return predict_lines(model, export_model(model, resolve_max_rules(export)), gold, cached)


@table_asset(schemas.DEV_PREDICTIONS, group_name=GROUP, code_version="1", deps=MODEL_DEPS)
def tibetan_dev_predictions(
    root: Path,
    store: Store,
    tibetan_gold: pd.DataFrame,
    tibetan_export: pd.DataFrame,
    config: PredictionConfig,
) -> pd.DataFrame:
    previous = schemas.DEV_PREDICTIONS.empty() if config.verify_all else store.load(schemas.DEV_PREDICTIONS)
    return _run_systems(root, tibetan_gold[tibetan_gold["partition"] == DEV], tibetan_export, previous)


def _get_test_state(snapshot: StudySnapshot, config: Mapping[str, object]) -> AssetState:
    """Return a state that is never stale, and is available while it matches the stored export."""
    version = get_test_version(snapshot.store)
    return AssetState(version or "sealed", version, is_stale=False)


@table_asset(
    group_name=TEST_GROUP,
    code_version="1",
    deps=["tibetan_dev_predictions"],
    get_state=_get_test_state,
    load=lambda snapshot, partition_keys: load_test_predictions(snapshot.store),
)
def tibetan_test_predictions(
    context: dg.AssetExecutionContext,
    root: Path,
    store: Store,
    tibetan_gold: pd.DataFrame,
    tibetan_export: pd.DataFrame,
    config: FinalTestConfig,
) -> dict[str, dg.MetadataValue]:
    """Predictions for the sealed test lines. Nothing is predicted unless the config sets `confirm: true`."""
    if not config.confirm:
        if context.job_name.endswith(FINAL_TEST_JOB.name):
            remedy = "Set `confirm: true` in the config of tibetan_test_predictions."
            raise StudyError(f"The test stays sealed. {remedy}")
        return {
            "status": dg.MetadataValue.text("Not opened by this run. Set confirm: true to open the test.")
        }
    lines = tibetan_gold[tibetan_gold["partition"] == TEST]
    if lines.empty:
        raise StudyError(f"{DIRECTORY} has no test lines. Add test.txt.")
    files, model_hash = StudyFiles(root), tibetan_export["model_hash"].item()
    input_hashes = files.compute_input_hashes()
    models = {
        schemas.MAX_MATCH: input_hashes["pack"],
        schemas.SEGMENTER: compute_model_hash(load_current_model(files), None),
        schemas.EXPORTED_PACK: model_hash,
    }
    gold_hash = compute_fingerprint(input_hashes["gold"], input_hashes["reviews"])
    with record_opening(root, TASK, gold_hash, models):
        predictions = _run_systems(root, lines, tibetan_export, schemas.DEV_PREDICTIONS.empty())
    store.save(schemas.TEST_PREDICTIONS, predictions, model_hash, (TEST,))
    scores = summaries.compute_scores(predictions, tibetan_gold).query("words == 'all'")
    pos_scores = summaries.compute_pos_scores(predictions, tibetan_gold).query("words == 'all'")
    pos_preview = build_preview(pos_scores[["system", "accuracy", "joint_f1"]])
    return {
        "dagster/row_count": dg.MetadataValue.int(len(predictions)),
        "test_scores": build_preview(scores[["system", "precision", "recall", "f1", "f1_low", "f1_high"]]),
        **({"test_pos_scores": pos_preview} if len(pos_scores) else {}),
    }


@table_asset(
    schemas.PREDICTIONS,
    group_name=GROUP,
    code_version="2",
    optional=["tibetan_test_predictions"],
    check_specs=[
        dg.AssetCheckSpec(
            "stock_botok_agrees",
            asset=schemas.PREDICTIONS.name,
            description="Stock botok with the export gives our segmenter's words on 99.9% of dev lines.",
        )
    ],
)
def tibetan_predictions(
    tibetan_dev_predictions: pd.DataFrame, tibetan_test_predictions: pd.DataFrame
) -> Iterator[pd.DataFrame | dg.AssetCheckResult]:
    parts = tibetan_dev_predictions, tibetan_test_predictions
    yield pd.concat([part for part in parts if len(part)], ignore_index=True)
    differing, agreement = summaries.find_disagreements(tibetan_dev_predictions)
    preview = build_preview(differing[["file", "row", "prediction"]])
    metadata = {"agreement": dg.MetadataValue.float(agreement), "differing_lines": preview}
    passed = agreement >= summaries.MIN_AGREEMENT
    yield dg.AssetCheckResult(check_name="stock_botok_agrees", passed=passed, metadata=metadata)


@table_asset(schemas.SCORES, schemas.ERRORS, group_name=GROUP, code_version="2")
def tibetan_scores(tibetan_predictions: pd.DataFrame, tibetan_gold: pd.DataFrame) -> list[pd.DataFrame]:
    scores = summaries.compute_scores(tibetan_predictions, tibetan_gold)
    return [scores, summaries.list_errors(tibetan_predictions)]


@table_asset(schemas.POS_SCORES, schemas.POS_ERRORS, group_name=GROUP, code_version="1")
def tibetan_pos_scores(tibetan_predictions: pd.DataFrame, tibetan_gold: pd.DataFrame) -> list[pd.DataFrame]:
    scores = summaries.compute_pos_scores(tibetan_predictions, tibetan_gold)
    return [scores, summaries.list_pos_errors(tibetan_predictions)]


def _list_report_paths(snapshot: StudySnapshot) -> list[Path]:
    return [snapshot.root / page for page in snapshot.store.load(schemas.REPORT)["page"]]


@table_asset(
    schemas.REPORT,
    group_name=GROUP,
    code_version="2",
    input_tables=INPUT_TABLES,
    settings=lambda snapshot: (
        len(read_openings(snapshot.root, TASK)),
        StudyFiles(snapshot.root).list_skipped_files(),
    ),
    has_files=lambda snapshot: any(path.exists() for path in _list_report_paths(snapshot)),
    metadata=lambda snapshot: {"page": dg.MetadataValue.path(_list_report_paths(snapshot)[0])},
)
def tibetan_report(root: Path, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    files = StudyFiles(root)
    page = write_report(files, load_current_model(files), tables)
    return schemas.REPORT.from_rows([(files.format_path(page),)])
