"""The non-neural systems' dev predictions, partitioned by pair."""

from collections.abc import Collection, Mapping, Sequence

import dagster as dg
import pandas as pd

from romani_assets.defs.assets import AssetJob, AssetState, table_asset
from romani_assets.defs.form_transfer.selection import (
    UNKNOWN_STATE,
    PartitionMetadata,
    SystemSelection,
    build_cache_state,
    describe_predictions,
)
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.form_transfer.outputs.baselines import list_baseline_keys, predict_baselines
from romani_assets.form_transfer.outputs.cache import OutputKey, PredictionCache
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import list_allowed_systems, select_systems
from romani_assets.storage.layout import DEV

GROUP = "systems"

JOB = AssetJob("fit_baselines", [GROUP], "Fitting the non-neural systems", run_order=30)


def _list_keys(dataset: AuditedDataset, cache: PredictionCache) -> list[OutputKey]:
    return list_baseline_keys(dataset, cache, list_allowed_systems(dataset.protocol))


def _select_pairs(keys: Sequence[OutputKey], pairs: Collection[str] | None) -> list[OutputKey]:
    scopes = {SHARED_SCOPE, *(pairs or ())}
    return [key for key in keys if pairs is None or key.scope in scopes]


def _get_state(snapshot: StudySnapshot, config: Mapping[str, object]) -> AssetState:
    if not snapshot.is_audited:
        return UNKNOWN_STATE
    dataset, cache = snapshot.dataset, snapshot.cache
    systems, _ = SystemSelection.model_validate(config).resolve(snapshot.protocol)
    keys = _list_keys(dataset, cache)
    missing = dict.fromkeys(cache.find_missing(keys))
    stale_pairs = (pair for key in missing if key.system in systems for pair in dataset.list_pairs(key.scope))
    return build_cache_state(keys, [key for key in keys if key not in missing], stale_pairs)


def _load(snapshot: StudySnapshot, pairs: Sequence[str] | None) -> pd.DataFrame:
    return snapshot.cache.load(_select_pairs(_list_keys(snapshot.dataset, snapshot.cache), pairs))


@table_asset(
    group_name=GROUP,
    code_version="1",
    partitions=lambda snapshot: dg.StaticPartitionsDefinition(list(snapshot.protocol.pairs)),
    is_enabled=lambda snapshot: bool(snapshot.protocol.pairs),
    get_state=_get_state,
    load=_load,
)
def baseline_predictions(
    context: dg.AssetExecutionContext,
    config: SystemSelection,
    dataset: AuditedDataset,
    cache: PredictionCache,
) -> PartitionMetadata:
    """The dev predictions of the non-neural systems, each fitted on both directions of one pair."""
    keys = list_baseline_keys(dataset, cache, config.resolve(dataset.protocol)[0])
    cache.save(predict_baselines(dataset, cache.find_missing(_select_pairs(keys, context.partition_keys))))

    keys, rows = list_baseline_keys(dataset, cache, select_systems(dataset.protocol)), dataset.get_rows([DEV])
    missing = {pair for key in cache.find_missing(keys) for pair in dataset.list_pairs(key.scope)}
    complete = set(context.partition_keys) - missing
    predictions = cache.load(_select_pairs(keys, complete))
    metadata = describe_predictions(
        predictions, rows, predictions["row_id"].map(rows.set_index("row_id")["pair"])
    )
    return {pair: metadata.get(pair, {}) for pair in complete}
