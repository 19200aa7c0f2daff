"""Cross-validation, the exposure experiments and the ablations."""

import pandas as pd

from romani_assets.defs.assets import OptionalGroups, StudyFunction, table_asset
from romani_assets.defs.form_transfer.lora import has_lora
from romani_assets.defs.form_transfer.selection import SystemSelection
from romani_assets.defs.resources import GPU_POOL
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.form_transfer.experiments import variants
from romani_assets.form_transfer.experiments.ablations import LORA_ABLATIONS, AblationRunner
from romani_assets.form_transfer.experiments.cross_validation import cross_validate
from romani_assets.form_transfer.experiments.exposure import measure_exposure
from romani_assets.form_transfer.experiments.tables import (
    ABLATION_PREDICTIONS,
    ABLATION_RESULTS,
    CV_TABLES,
    EXPOSURE_SUMMARY,
    LEARNING_CURVE,
)
from romani_assets.form_transfer.outputs.cache import PredictionCache
from romani_assets.form_transfer.protocol import Compute
from romani_assets.form_transfer.splits.audit import attach_partitions
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import (
    filter_non_neural,
    get_system_version,
    list_allowed_systems,
)
from romani_assets.neural.specs import TRAINER_VERSION

GROUP = "experiments"

OPTIONAL_GROUPS = OptionalGroups("experiments", [GROUP])


def _get_experiment_settings(snapshot: StudySnapshot) -> object:
    """Return the versions of the non-neural systems, and the seed that draws the experiments' splits."""
    protocol = snapshot.protocol
    systems = filter_non_neural(list_allowed_systems(protocol))
    return {name: get_system_version(name, protocol, snapshot.root) for name in systems}, protocol.split.seed


def _validates_lora(snapshot: StudySnapshot) -> bool:
    return snapshot.protocol.experiments.cross_validate_lora and has_lora(snapshot)


def _ablates_lora(snapshot: StudySnapshot) -> bool:
    return not set(LORA_ABLATIONS).isdisjoint(snapshot.protocol.experiments.ablations) and has_lora(snapshot)


def _build_options(setting: str, trains_lora: StudyFunction[bool], *deps: str) -> dict[str, object]:
    """Return the options of an experiment that reads `setting` of [experiments], and may train adapters."""

    def get_settings(snapshot: StudySnapshot) -> object:
        protocol = snapshot.protocol
        lora = protocol.lora.model_dump(exclude={"sweep"}), protocol.systems, TRAINER_VERSION
        return (
            _get_experiment_settings(snapshot),
            getattr(protocol.experiments, setting),
            trains_lora(snapshot) and lora,
        )

    return {
        "settings": get_settings,
        "deps": lambda snapshot: [*deps, "backbone"] if trains_lora(snapshot) else deps,
        "is_enabled": lambda snapshot: bool(
            snapshot.protocol.pairs and getattr(snapshot.protocol.experiments, setting)
        ),
        "pool": lambda snapshot: GPU_POOL if trains_lora(snapshot) else None,
    }


@table_asset(*CV_TABLES, group_name=GROUP, code_version="2", **_build_options("folds", _validates_lora))
def cv_leaderboard(
    config: SystemSelection, dataset: AuditedDataset, cache: PredictionCache, compute: Compute
) -> tuple[pd.DataFrame, ...]:
    return cross_validate(dataset, cache, *config.resolve(dataset.protocol), compute)


@table_asset(
    EXPOSURE_SUMMARY,
    LEARNING_CURVE,
    group_name=GROUP,
    code_version="2",
    settings=_get_experiment_settings,
    is_enabled=lambda snapshot: bool(snapshot.protocol.pairs),
)
def exposure_summary(
    config: SystemSelection,
    dataset: AuditedDataset,
    cache: PredictionCache,
    aligned_pairs: pd.DataFrame,
    item_splits: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    systems, _ = config.resolve(dataset.protocol)
    return measure_exposure(dataset, cache, attach_partitions(aligned_pairs, item_splits), systems)


@table_asset(
    ABLATION_RESULTS,
    ABLATION_PREDICTIONS,
    group_name=GROUP,
    code_version="1",
    **_build_options("ablations", _ablates_lora, *(table.name for table in variants.INPUT_TABLES)),
)
def ablation_results(
    config: SystemSelection, dataset: AuditedDataset, cache: PredictionCache, compute: Compute
) -> tuple[pd.DataFrame, pd.DataFrame]:
    return AblationRunner(dataset, cache, *config.resolve(dataset.protocol), compute).run()
