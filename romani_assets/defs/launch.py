"""Materializing a study's stale assets in this process, as the CLI and the API do."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition

from romani_assets.defs.builder import build_assets, build_job, build_resources
from romani_assets.defs.graph import AssetGraph, find_stale_assets
from romani_assets.defs.instance import open_instance
from romani_assets.defs.names import Namespace
from romani_assets.defs.resources import StudyResource
from romani_assets.defs.staleness import build_staleness_checks
from romani_assets.errors import StudyError
from romani_assets.migrations import migrate_study
from romani_assets.progress import logger


def list_default_jobs(root: Path) -> list[str]:
    """Return the names of the jobs that `romani run` launches, in order."""
    orders = {job.name: job.run_order for job in AssetGraph(root).jobs.values() if job.run_order is not None}
    return sorted(orders, key=orders.__getitem__)


def materialize_stale(
    root: Path,
    job_names: Sequence[str],
    config: Mapping[str, object] | None = None,
    force: Collection[str] = (),
    features: Collection[str] | None = None,
    device: str | None = None,
) -> list[str]:
    """Launch each job on its stale assets and their dependents, and return the keys that were selected.

    `config` holds run config values by field name. The assets in `force` run even if they are current.
    `features` names the OptionalGroups to include, and None includes all. The caller publishes the warehouse.
    """
    migrate_study(root)
    materialized: list[str] = []
    graph = AssetGraph(root, config)
    skipped = [o.groups for o in graph.optional_groups if features is not None and o.feature not in features]
    with ExitStack() as stack:
        get_instance = cache(lambda: stack.enter_context(open_instance(root)))
        for job in map(graph.jobs.__getitem__, job_names):
            groups = set(job.groups).difference(*skipped)
            forced = set(force).intersection(graph.list_keys(groups))
            stale, previous = find_stale_assets(graph, groups), None
            # Dagster skips the dependents of a partially materialized asset, so they may need a second run.
            while (stale or forced) and stale != previous:
                if previous is None:
                    logger.info(job.description, extra={"is_heading": True})
                keys = _add_dependents(graph, groups, {*stale, *forced})
                configs = {graph.assets[key].name: graph.resolve_config(graph.assets[key]) for key in keys}
                partition_keys = [key for state in stale.values() for key in state.stale_partitions]
                definition = build_job(job, keys, Namespace())
                execute_job(get_instance(), graph, definition, configs, partition_keys, device)
                materialized += keys
                graph, forced, previous = AssetGraph(root, config), set(), stale
                stale = find_stale_assets(graph, groups)
    return materialized


def _add_dependents(graph: AssetGraph, groups: Collection[str], keys: set[str]) -> list[str]:
    selected: list[str] = []
    for key in graph.list_keys(groups):
        if key in keys or not graph.dependencies[graph.assets[key]].keys().isdisjoint(selected):
            selected.append(key)
    return selected


def _build_range_tags(partitions: dg.PartitionsDefinition, keys: Collection[str]) -> dict[str, str]:
    """Return the run tags of the smallest range, in each dimension, that contains `keys`."""
    dimensions = (
        [dimension.partitions_def for dimension in partitions.partitions_defs]
        if isinstance(partitions, dg.MultiPartitionsDefinition)
        else [partitions]
    )
    selected = [{key.split("|")[index] for key in keys} for index in range(len(dimensions))]
    ranges = [
        [value for value in dimension.get_partition_keys() if value in values or not keys]
        for dimension, values in zip(dimensions, selected, strict=True)
    ]
    return {
        "dagster/asset_partition_range_start": "|".join(values[0] for values in ranges),
        "dagster/asset_partition_range_end": "|".join(values[-1] for values in ranges),
    }


def execute_job(
    instance: dg.DagsterInstance,
    graph: AssetGraph,
    definition: dg.JobDefinition | UnresolvedAssetJobDefinition,
    op_configs: Mapping[str, Mapping[str, object]],
    partition_keys: Collection[str] = (),
    device: str | None = None,
) -> dg.ExecuteInProcessResult:
    """Run the job `definition` with the study's assets and resources. Raise its Failure as a StudyError."""
    namespace = Namespace()
    resources = build_resources(graph, namespace, device)
    resources[namespace.study_key] = StudyResource(root=str(graph.snapshot.root), publishes=False)
    assets, checks = build_assets(graph, namespace), [build_staleness_checks(graph, namespace)]
    definitions = dg.Definitions(assets, asset_checks=checks, jobs=[definition], resources=resources)
    job = definitions.resolve_job_def(definition.name)
    run_config = {
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        "ops": {name: {"config": config} for name, config in op_configs.items() if config},
    }
    tags = _build_range_tags(job.partitions_def, partition_keys) if job.partitions_def else {}
    try:
        return job.execute_in_process(run_config, instance, tags=tags)
    except dg.Failure as failure:
        raise StudyError(failure.description) from None
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
