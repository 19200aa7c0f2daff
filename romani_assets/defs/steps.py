"""Executing one PipelineAsset as a Dagster step."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import cast

import dagster as dg
import pandas as pd

from romani_assets.defs.assets import SNAPSHOT_PARAMETERS, PipelineAsset, get_asset_key
from romani_assets.defs.graph import AssetGraph
from romani_assets.defs.io_manager import TableOutput, load_asset, require_current, save_table
from romani_assets.defs.names import Namespace
from romani_assets.errors import StudyError
from romani_assets.progress import logger

DATA_VERSION_TAG = "dagster/data_version"

type Metadata = Mapping[str, dg.MetadataValue]
type StepEvent = dg.Output | dg.AssetCheckResult


class _EventLogHandler(logging.Handler):
    def __init__(self, context: dg.AssetExecutionContext | dg.OpExecutionContext) -> None:
        super().__init__()
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        self._context.log.log(record.levelno, record.getMessage())


@contextmanager
def forward_logs(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Iterator[None]:
    """Copy the package's log records, such as progress, to the run's event log."""
    handler = _EventLogHandler(context)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def convert_errors_to_failure() -> Iterator[None]:
    """Raise a StudyError as a Dagster Failure, whose message the UI shows without a traceback."""
    try:
        yield
    except StudyError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def list_observations(
    instance: dg.DagsterInstance, graph: AssetGraph, namespace: Namespace, names: Iterable[str]
) -> list[dg.AssetObservation]:
    """Return an observation for each source among `names` whose data version `instance` does not have yet."""
    observations = []
    for name in graph.sources.keys() & set(names):
        key, version = namespace.get_key(name), graph.get_state(name).data_version
        latest = [record.asset_observation for record in instance.fetch_observations(key, limit=1).records]
        if not any(event and event.tags.get(DATA_VERSION_TAG) == version for event in latest):
            observations.append(dg.AssetObservation(key, tags={DATA_VERSION_TAG: version}))
    return observations


def _build_output(
    name: str, data_version: str, value: TableOutput | None = None, metadata: Metadata | None = None
) -> dg.Output:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.Output(value, name, metadata, dg.DataVersion(data_version))


class Step:
    """One execution of `asset`. If its tables are current, they are reported and not recomputed."""

    def __init__(
        self, asset: PipelineAsset, root: Path, namespace: Namespace, context: dg.AssetExecutionContext
    ) -> None:
        self._asset, self._root, self._namespace, self._context = asset, root, namespace, context

    def execute(self) -> Iterator[StepEvent]:
        """Yield the step's outputs and check results."""
        with convert_errors_to_failure(), forward_logs(self._context):
            self._graph = AssetGraph(self._root, self._context.op_execution_context.op_config)
            if self._asset not in self._graph.dependencies:
                raise StudyError(f"The study has no {self._asset.name} any more. Reload the definitions.")
            self._config = self._graph.resolve_config(self._asset)
            yield from self._compute_tables() if self._asset.tables else self._update_cache()

    def _call_function(self) -> object:
        asset, graph = self._asset, self._graph
        # The audit is verified first, because its message is the most specific.
        for key in sorted(graph.dependencies[asset], key=lambda key: key != "audited_rows"):
            if not graph.dependencies[asset][key]:
                require_current(graph, key)
        # The warehouse must not keep the results of an asset that the protocol has turned off.
        for table in graph.absent_tables:
            graph.snapshot.store.get_path(table).unlink(missing_ok=True)
        return asset.function(**{name: self._get_argument(name) for name in asset.parameters})

    def _get_argument(self, name: str) -> object:
        match name:
            case "context":
                return self._context
            case "config" if self._asset.config_class:
                return self._asset.config_class(**self._config)
            case "compute":
                return getattr(self._context.resources, self._namespace.compute_key)
            case "tables":
                return {table.name: self._load_input(table.name) for table in self._asset.input_tables}
        return getattr(self._graph.snapshot, name) if name in SNAPSHOT_PARAMETERS else self._load_input(name)

    def _load_input(self, name: str) -> pd.DataFrame:
        graph, key = self._graph, get_asset_key(name)
        if key not in graph.assets:
            return next((t.empty() for t in self._asset.input_tables if t.name == name), pd.DataFrame())
        if (
            name in self._asset.optional
            and (table := graph.get_table(key))
            and not graph.get_state(key).available_version
        ):
            # The warehouse must not show stale results beside the ones that this step computes without them.
            if graph.has_stored_rows(key):
                config = graph.resolve_config(graph.assets[key])
                for sibling in graph.assets[key].tables:
                    save_table(graph.snapshot.store, TableOutput(sibling, sibling.empty(), "", config))
            return table.empty()
        return load_asset(graph, key)

    def _compute_tables(self) -> Iterator[StepEvent]:
        asset, context = self._asset, self._context
        is_stale = self._graph.get_state(asset.keys[0]).is_stale
        results = self._call_function() if is_stale or asset.check_specs else [None] * len(asset.tables)
        outputs = iter(zip(asset.keys, asset.tables, strict=True))
        checks: list[dg.AssetCheckResult] = []
        try:
            for result in [results] if isinstance(results, pd.DataFrame) else cast(Iterable[object], results):
                if isinstance(result, dg.AssetCheckResult):
                    checks.append(result)
                    continue
                key, table = next(outputs)
                if key == asset.keys[0]:
                    version = self._get_final_version()
                frame = cast(pd.DataFrame, result) if is_stale else None
                output = TableOutput(table, frame, version, self._config)
                if self._namespace.get_key(key) not in context.selected_asset_keys:
                    save_table(self._graph.snapshot.store, output)
                    continue
                if key == asset.keys[0]:
                    output = output._replace(get_metadata=partial(asset.metadata, self._graph.snapshot))
                yield _build_output(key, version, output)
        except StudyError:
            yield from self._select_checks(checks)
            raise
        yield from self._select_checks(checks)

    def _get_final_version(self) -> str:
        """Return the data version of the outputs, and record the source versions that it derives from."""
        asset, context = self._asset, self._context
        graph = AssetGraph(self._root, self._config) if asset.writes_inputs else self._graph
        for observation in list_observations(
            context.instance, graph, self._namespace, graph.dependencies[asset]
        ):
            context.instance.report_runless_asset_event(observation)
            context.get_step_execution_context().wipe_input_asset_version_info(observation.asset_key)
        return graph.get_state(asset.keys[0]).data_version

    def _select_checks(self, checks: list[dg.AssetCheckResult]) -> Iterator[dg.AssetCheckResult]:
        selected = {key.name: key.asset_key for key in self._context.selected_asset_check_keys}
        for check in checks:
            if check.check_name in selected:
                yield check._replace(asset_key=selected[check.check_name])

    def _update_cache(self) -> Iterator[StepEvent]:
        """Run an asset without tables."""
        asset, context = self._asset, self._context
        result = self._call_function()
        version = AssetGraph(self._root).get_state(asset.name).data_version
        if asset.partitions is None:
            yield _build_output(asset.name, version, metadata=cast(Metadata, result))
            return
        complete = cast(Mapping[str, Metadata], result)
        if complete.keys() >= set(context.partition_keys):
            for partition_key in context.partition_keys:
                context.add_asset_metadata(complete[partition_key], partition_key=partition_key)
            yield _build_output(asset.name, version)
            return
        # An Output would mark every partition of the run as materialized.
        for partition_key in complete.keys() & set(context.partition_keys):
            key, tags = self._namespace.get_key(asset.name), {DATA_VERSION_TAG: version}
            context.log_event(
                dg.AssetMaterialization(key, None, complete[partition_key], partition_key, tags)
            )
