"""The predictions for the sealed test."""

from collections.abc import Mapping, Sequence

import dagster as dg
import pandas as pd
from pydantic import Field

from romani_assets.defs import records
from romani_assets.defs.assets import AssetJob, AssetState, table_asset
from romani_assets.defs.form_transfer import gaps, results
from romani_assets.defs.form_transfer.selection import SystemSelection, build_cache_state
from romani_assets.defs.instance import acquire_training_lock
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.errors import StudyError
from romani_assets.form_transfer.final_test import map_test_keys, open_test
from romani_assets.form_transfer.lora.plans import plan_allowed_fits
from romani_assets.form_transfer.outputs.baselines import list_baseline_keys
from romani_assets.form_transfer.outputs.cache import OutputKey, PredictionCache
from romani_assets.form_transfer.protocol import Compute
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.study import TASK
from romani_assets.form_transfer.systems.registry import list_allowed_systems
from romani_assets.storage.layout import TEST
from romani_assets.storage.ledger import read_openings

GROUP = "sealed_test"

JOB = AssetJob(
    "final_test", [GROUP, gaps.RESULTS_GROUP, results.GROUP, records.GROUP], "Opening the sealed test"
)


class FinalTestConfig(SystemSelection):
    confirm: bool = Field(False, description="Set it to true to open the test. Every opening is recorded.")
    gap_filling: bool = Field(True, description="Whether the opening also covers the gap-filling systems.")


def _list_keys(dataset: AuditedDataset, cache: PredictionCache) -> list[OutputKey]:
    if read_openings(dataset.study.root, TASK).empty:
        return []
    baselines = list_baseline_keys(dataset, cache, list_allowed_systems(dataset.protocol), TEST)
    return [*baselines, *map_test_keys(dataset, plan_allowed_fits(dataset))]


def _get_state(snapshot: StudySnapshot, config: Mapping[str, object]) -> AssetState:
    """The asset is never stale: outdated test predictions are dropped, and only an opening adds new ones."""
    keys = _list_keys(snapshot.dataset, snapshot.cache) if snapshot.is_audited else []
    stored = [key for key in keys if key in snapshot.cache]
    return build_cache_state(stored, stored)


def _load(snapshot: StudySnapshot, partition_keys: Sequence[str] | None) -> pd.DataFrame:
    return snapshot.cache.load(_list_keys(snapshot.dataset, snapshot.cache))


@table_asset(
    group_name=GROUP,
    code_version="1",
    optional=["baseline_predictions", "lora_predictions", "fill_excluded_items"],
    get_state=_get_state,
    load=_load,
)
def test_predictions(
    context: dg.AssetExecutionContext,
    config: FinalTestConfig,
    dataset: AuditedDataset,
    cache: PredictionCache,
    compute: Compute,
) -> Mapping[str, object]:
    """The test predictions of the models frozen on dev. It does nothing without `confirm: true`."""
    if config.confirm:
        with acquire_training_lock(dataset.study.root):
            includes_gap_filling = config.gap_filling or not dataset.protocol.pairs
            open_test(dataset, cache, *config.resolve(dataset.protocol), compute, includes_gap_filling)
    elif context.job_name.endswith(JOB.name):
        raise StudyError(
            "The test stays sealed. To open it, set `confirm: true` in the config of test_predictions."
        )
    return {
        "dagster/row_count": len(cache.load(_list_keys(dataset, cache))),
        "openings": len(read_openings(dataset.study.root, TASK)),
    }
