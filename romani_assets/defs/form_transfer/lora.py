"""The backbone, and the LoRA adapters with their dev predictions, partitioned by scope and seed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial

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
from romani_assets.defs.metadata import build_preview
from romani_assets.defs.resources import GPU_POOL
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.form_transfer.lora.plans import (
    FitPlan,
    find_study_backbone,
    list_fits,
    plan_allowed_fits,
    plan_fits,
    prepare_study_backbone,
)
from romani_assets.form_transfer.lora.tables import build_fit_tables
from romani_assets.form_transfer.lora.training import read_dev_outputs, train_adapters
from romani_assets.form_transfer.outputs.cache import PredictionCache
from romani_assets.form_transfer.protocol import Compute
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.study import Study
from romani_assets.form_transfer.systems.registry import filter_neural, list_allowed_systems, select_systems
from romani_assets.storage.layout import DEV

GROUP = "lora"

JOB = AssetJob("train_adapters", [GROUP], "Training LoRA adapters", run_order=40)


def has_lora(snapshot: StudySnapshot) -> bool:
    """Return whether the protocol allows a LoRA system."""
    return bool(snapshot.protocol.pairs and filter_neural(list_allowed_systems(snapshot.protocol)))


def _build_partitions(snapshot: StudySnapshot) -> dg.PartitionsDefinition:
    return dg.MultiPartitionsDefinition(
        {
            "scope": dg.StaticPartitionsDefinition(snapshot.protocol.scopes),
            "seed": dg.StaticPartitionsDefinition([str(seed) for seed in snapshot.protocol.lora.seeds]),
        }
    )


def _select_partitions(plans: Sequence[FitPlan], partition_keys: Sequence[str] | None) -> list[FitPlan]:
    return [plan for plan in plans if partition_keys is None or f"{plan.scope}|{plan.seed}" in partition_keys]


def _is_trained(cache: PredictionCache, plan: FitPlan) -> bool:
    return plan.read_result() is not None


def _has_predictions(cache: PredictionCache, plan: FitPlan) -> bool:
    return plan.get_output_key() in cache


def _get_state(
    is_stored: Callable[[PredictionCache, FitPlan], bool],
    snapshot: StudySnapshot,
    config: Mapping[str, object],
) -> AssetState:
    fits = list_fits(snapshot.protocol, *SystemSelection.model_validate(config).resolve(snapshot.protocol))
    if not snapshot.is_audited:
        return UNKNOWN_STATE
    plans = plan_allowed_fits(snapshot.dataset)
    stored = [plan.get_output_key() for plan in plans if is_stored(snapshot.cache, plan)]
    stored_fits = {(key.system, key.scope, key.seed) for key in stored}
    stale_partitions = (
        f"{scope}|{seed}" for system, scope, seed in fits if (system, scope, seed) not in stored_fits
    )
    return build_cache_state([plan.get_output_key() for plan in plans], stored, stale_partitions)


def _list_complete_partitions(
    context: dg.AssetExecutionContext, dataset: AuditedDataset, is_stored: Callable[[FitPlan], bool]
) -> dict[str, list[FitPlan]]:
    """Map each of the run's partitions whose default systems are all stored to their plans."""
    plans = plan_fits(dataset, select_systems(dataset.protocol), dataset.protocol.lora.seeds)
    partitions = {key: _select_partitions(plans, [key]) for key in context.partition_keys}
    return {key: members for key, members in partitions.items() if all(map(is_stored, members))}


def _list_requested_partitions(context: dg.AssetExecutionContext) -> Sequence[str]:
    """Return the partitions of the run or, if it belongs to a backfill, those of the whole backfill.

    Dagster launches one run per seed. The first then trains all seeds together, which is faster.
    """
    backfill_id = context.run.tags.get("dagster/backfill")
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    if backfill and backfill.asset_backfill_data:
        subset = backfill.asset_backfill_data.get_target_partitions_subset(context.asset_key)
        return list(subset.get_partition_keys())
    return (backfill and backfill.partition_names) or context.partition_keys


def _get_backbone_state(snapshot: StudySnapshot, config: Mapping[str, object]) -> AssetState:
    if located := find_study_backbone(snapshot.study):
        return AssetState(located.revision, located.revision, is_stale=False)
    systems, _ = SystemSelection.model_validate(config).resolve(snapshot.protocol)
    return AssetState("", None, is_stale=bool(filter_neural(systems)))


@table_asset(group_name=GROUP, code_version="1", is_enabled=has_lora, get_state=_get_backbone_state)
def backbone(config: SystemSelection, study: Study) -> Mapping[str, object]:
    """The frozen checkpoint under every adapter: a Hub model, a directory, or `tiny`."""
    return asdict(prepare_study_backbone(study))


@table_asset(
    group_name=GROUP,
    code_version="1",
    deps=["backbone"],
    is_enabled=has_lora,
    pool=lambda snapshot: GPU_POOL,
    partitions=_build_partitions,
    get_state=partial(_get_state, _is_trained),
)
def lora_adapters(
    context: dg.AssetExecutionContext,
    config: SystemSelection,
    dataset: AuditedDataset,
    cache: PredictionCache,
    compute: Compute,
) -> PartitionMetadata:
    """PEFT adapters, with early stopping on dev.

    The fits of one run or backfill train together, and finished ones are kept.
    """
    prepare_study_backbone(dataset.study)
    plans = plan_fits(dataset, *config.resolve(dataset.protocol))
    train_adapters(dataset, _select_partitions(plans, _list_requested_partitions(context)), compute)
    metadata: PartitionMetadata = {}
    for key, members in _list_complete_partitions(context, dataset, partial(_is_trained, cache)).items():
        fits, curves = build_fit_tables(dataset.study.root, members)
        measures = fits[["backbone", "best_epoch", "dev_cer", "seconds", "peak_memory_mb", "fingerprint"]]
        metadata[key] = {
            "dagster/partition_row_count": len(fits),
            "preview": build_preview(fits),
            "curve": build_preview(curves),
            **{
                str(name): value
                for record in measures.head(1).to_dict("records")
                for name, value in record.items()
            },
        }
    return metadata


def _load_predictions(snapshot: StudySnapshot, partition_keys: Sequence[str] | None) -> pd.DataFrame:
    plans = _select_partitions(plan_allowed_fits(snapshot.dataset), partition_keys)
    return snapshot.cache.load(plan.get_output_key() for plan in plans)


@table_asset(
    group_name=GROUP,
    code_version="1",
    deps=["lora_adapters"],
    is_enabled=has_lora,
    partitions=_build_partitions,
    get_state=partial(_get_state, _has_predictions),
    load=_load_predictions,
)
def lora_predictions(
    context: dg.AssetExecutionContext,
    config: SystemSelection,
    dataset: AuditedDataset,
    cache: PredictionCache,
) -> PartitionMetadata:
    """Each adapter's dev predictions, as the model decoded them."""
    plans = _select_partitions(plan_fits(dataset, *config.resolve(dataset.protocol)), context.partition_keys)
    cache.save(read_dev_outputs(dataset, [plan for plan in plans if not _has_predictions(cache, plan)]))
    metadata: PartitionMetadata = {}
    for key, members in _list_complete_partitions(context, dataset, partial(_has_predictions, cache)).items():
        predictions = cache.load(plan.get_output_key() for plan in members)
        keys = pd.Series(key, predictions.index, object)
        metadata[key] = describe_predictions(predictions, dataset.get_rows([DEV]), keys).get(key, {})
    return metadata
