"""Scores, statistics and the report."""

from collections.abc import Iterator

import dagster as dg
import pandas as pd

from romani_assets.defs import records
from romani_assets.defs.assets import AssetJob, OptionalGroups, source_asset, table_asset
from romani_assets.defs.form_transfer import corpus, experiments, gaps
from romani_assets.defs.metadata import build_preview
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.form_transfer.evaluation import tables
from romani_assets.form_transfer.evaluation.error_analysis import classify_errors, compute_edits
from romani_assets.form_transfer.evaluation.summaries import evaluate_predictions
from romani_assets.form_transfer.lora.plans import plan_allowed_fits
from romani_assets.form_transfer.lora.tables import FITS, TRAINING_CURVES, build_fit_tables, count_parameters
from romani_assets.form_transfer.lora.training import find_coverage_gaps
from romani_assets.form_transfer.outputs.baselines import list_baseline_keys
from romani_assets.form_transfer.outputs.cache import PredictionCache
from romani_assets.form_transfer.outputs.scoring import score_complete_outputs
from romani_assets.form_transfer.outputs.submissions import list_submission_files, read_submissions
from romani_assets.form_transfer.outputs.tables import CORRESPONDENCES, OUTSIDE_PREDICTIONS, OUTSIDE_SYSTEMS
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import list_allowed_systems
from romani_assets.storage.files import hash_file

GROUP = "results"

JOB = AssetJob(
    "score_and_report",
    [GROUP, experiments.GROUP, gaps.GROUP, gaps.RESULTS_GROUP, records.GROUP],
    "Scoring and writing the report",
    run_order=90,
)
OPTIONAL_GROUPS = OptionalGroups("gap_filling", [gaps.GROUP, gaps.RESULTS_GROUP])


@source_asset(corpus.INPUT_GROUP)
def submission_files(snapshot: StudySnapshot) -> object:
    """The predictions that `romani score` stored under data/predictions/."""
    return [hash_file(path) for path in list_submission_files(snapshot.root)]


@table_asset(
    OUTSIDE_SYSTEMS,
    OUTSIDE_PREDICTIONS,
    group_name=GROUP,
    code_version="1",
    deps=["submission_files"],
    settings=lambda snapshot: list(snapshot.protocol.custom_systems),
)
def outside_systems(dataset: AuditedDataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    return read_submissions(dataset)


@table_asset(
    FITS,
    TRAINING_CURVES,
    group_name=GROUP,
    code_version="3",
    optional=["lora_adapters", "lora_predictions"],
    check_specs=[
        dg.AssetCheckSpec(
            "specialized_cover_shared_rows",
            asset="fits",
            description="For each seed, the specialized adapters predict the shared adapter's rows.",
        )
    ],
)
def fits(
    dataset: AuditedDataset, lora_predictions: pd.DataFrame
) -> Iterator[pd.DataFrame | dg.AssetCheckResult]:
    yield from build_fit_tables(dataset.study.root, plan_allowed_fits(dataset))
    gaps = find_coverage_gaps(lora_predictions) if len(lora_predictions) else lora_predictions
    metadata = {"rows_not_covered": dg.MetadataValue.int(len(gaps)), "rows": build_preview(gaps)}
    yield dg.AssetCheckResult(
        check_name="specialized_cover_shared_rows", passed=gaps.empty, metadata=metadata
    )


@table_asset(CORRESPONDENCES, group_name=GROUP, code_version="1", optional=["baseline_predictions"])
def correspondences(dataset: AuditedDataset, cache: PredictionCache) -> pd.DataFrame:
    keys = list_baseline_keys(dataset, cache, list_allowed_systems(dataset.protocol))
    incomplete = {key.system for key in cache.find_missing(keys)}
    return cache.load_correspondences(key for key in keys if key.system not in incomplete)


@table_asset(
    *(tables.PREDICTIONS, tables.ANSWER_KINDS, tables.ANSWER_EDITS),
    group_name=GROUP,
    code_version="2",
    optional=["baseline_predictions", "lora_predictions", "test_predictions"],
)
def scores(
    dataset: AuditedDataset,
    baseline_predictions: pd.DataFrame,
    lora_predictions: pd.DataFrame,
    test_predictions: pd.DataFrame,
    outside_predictions: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    if not dataset.protocol.pairs:
        return tables.PREDICTIONS.empty(), tables.ANSWER_KINDS.empty(), tables.ANSWER_EDITS.empty()
    outputs = [baseline_predictions, lora_predictions, test_predictions, outside_predictions]
    scored = score_complete_outputs(dataset, outputs)
    return (
        scored,
        classify_errors(scored, dataset.scoring_options),
        compute_edits(scored, dataset.scoring_options),
    )


@table_asset(tables.SUMMARY, tables.LEADERBOARD, tables.COMPARISONS, group_name=GROUP, code_version="2")
def summary(
    dataset: AuditedDataset, predictions: pd.DataFrame, fits: pd.DataFrame
) -> tuple[pd.DataFrame, ...]:
    return evaluate_predictions(
        predictions, dataset.scoring_options, count_parameters(fits, dataset.protocol.pairs)
    )
