"""The checks and sensors that show stale assets in any Dagster deployment.

Dagster's "unsynced" label covers only direct dependents of a changed asset, and no partitioned asset. So each
step also has an `is_up_to_date` check, which a sensor evaluates whenever a file changes.
"""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from romani_assets.defs.graph import AssetGraph, find_stale_assets
from romani_assets.defs.names import Namespace
from romani_assets.defs.steps import convert_errors_to_failure, list_observations
from romani_assets.errors import StudyError, format_truncated

CHECK_NAME = "is_up_to_date"


def describe_staleness(graph: AssetGraph, key: str) -> str | None:
    """Return why the asset `key` must be materialized, or None if it and all its inputs are current."""
    origin, partitions = graph.find_stale_origin(key), graph.get_state(key).stale_partitions
    if origin != key:
        return origin and f"depends on {origin}, which is out of date"
    return "is out of date" + (f" in {format_truncated(partitions)}" if partitions else "")


def _list_check_keys(graph: AssetGraph, namespace: Namespace) -> list[dg.AssetCheckKey]:
    return [dg.AssetCheckKey(namespace.get_key(asset.keys[0]), CHECK_NAME) for asset in graph.dependencies]


def _evaluate_check(graph: AssetGraph, check_key: dg.AssetCheckKey) -> dg.AssetCheckEvaluation:
    key = check_key.asset_key.path[-1]
    reason = describe_staleness(graph, key)
    remedy = "Materialize all recomputes only what is out of date."
    return dg.AssetCheckEvaluation(
        check_key.asset_key,
        CHECK_NAME,
        passed=reason is None,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{key} {reason}. {remedy}" if reason else "Up to date.",
    )


def build_staleness_checks(graph: AssetGraph, namespace: Namespace) -> dg.AssetChecksDefinition:
    """Return one step that evaluates the `is_up_to_date` checks of a run's assets."""
    description = "The stored data and its inputs match the current files, settings and code versions."
    specs = [
        dg.AssetCheckSpec(CHECK_NAME, asset=key.asset_key, description=description)
        for key in _list_check_keys(graph, namespace)
    ]

    @dg.multi_asset_check(name=namespace.get_name("check_staleness"), specs=specs, can_subset=True)
    def check_staleness(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with convert_errors_to_failure():
            current = AssetGraph(graph.snapshot.root)
            for check in (_evaluate_check(current, key) for key in context.selected_asset_check_keys):
                yield dg.AssetCheckResult(
                    passed=check.passed,
                    asset_key=check.asset_key,
                    check_name=CHECK_NAME,
                    severity=check.severity,
                    description=check.description,
                )

    return check_staleness


def build_staleness_sensor(root: Path, namespace: Namespace) -> dg.SensorDefinition:
    """Return the sensor that observes the sources and updates the checks. It launches no run."""

    @dg.sensor(
        name=namespace.get_name("observe_inputs"),
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def observe_inputs(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        """Marks assets as out of date when a file under data/ changes."""
        try:
            graph = AssetGraph(root)
            checks = {key: _evaluate_check(graph, key) for key in _list_check_keys(graph, namespace)}
        except StudyError as error:
            return dg.SkipReason(str(error))
        records = context.instance.event_log_storage.get_latest_asset_check_execution_by_key(list(checks))
        changed = [
            checks[key]
            for key, record in records.items()
            if record.status.value != ("SUCCEEDED" if checks[key].passed else "FAILED")
        ]
        observations = list_observations(context.instance, graph, namespace, graph.sources)
        return dg.SensorResult(asset_events=[*observations, *changed])

    return observe_inputs


def build_audit_sensor(root: Path, namespace: Namespace, job_name: str) -> dg.SensorDefinition:
    """Return the sensor that launches the job `job_name` after each change that makes it stale."""

    @dg.sensor(
        name=namespace.get_name("audit_on_change"),
        job_name=namespace.get_name(job_name),
        minimum_interval_seconds=10,
    )
    def audit_on_change(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Reruns preparation and the audit when a file under data/ changes. It is off until you start it."""
        try:
            graph = AssetGraph(root)
            stale = find_stale_assets(graph, graph.jobs[job_name].groups)
        except StudyError as error:
            return dg.SkipReason(str(error))
        version = " ".join(graph.get_state(name).data_version for name in graph.sources)
        has_changed = version != context.cursor
        context.update_cursor(version)
        return dg.RunRequest() if stale and has_changed else dg.SkipReason("Nothing has changed.")

    return audit_on_change
