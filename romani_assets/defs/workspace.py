"""The workspace of `romani ui`, whose "unsynced" label is the study's own definition of stale.

Dagster derives that label from an asset's direct inputs only, and never shows it for a partitioned asset. Its
"Materialize unsynced" would therefore omit the systems and the results.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import dagster as dg
from dagster._core.definitions.data_version import (
    CachingStaleStatusResolver,
    StaleCause,
    StaleCauseCategory,
    StaleStatus,
)
from dagster._core.workspace.context import WorkspaceProcessContext, WorkspaceRequestContext
from dagster._core.workspace.load_target import ModuleTarget

from romani_assets.defs.graph import AssetGraph
from romani_assets.defs.staleness import describe_staleness
from romani_assets.errors import StudyError


class _StaleStatusResolver(CachingStaleStatusResolver):
    """Answers one GraphQL request from the files of the study at `root`."""

    def __init__(self, root: Path, request: WorkspaceRequestContext) -> None:
        super().__init__(request.instance, lambda: request.asset_graph, request)
        self._root = root

    @cached_property
    def _graph(self) -> AssetGraph:
        return AssetGraph(self._root)

    def _describe(self, name: str, partition_key: str | None) -> str | None:
        try:
            if name not in self._graph.assets:
                return None
            stale_partitions = self._graph.get_state(name).stale_partitions
            is_current = partition_key and stale_partitions and partition_key not in stale_partitions
            return None if is_current else describe_staleness(self._graph, name)
        except StudyError as error:
            return f"cannot be compared with its inputs: {error}"

    def get_stale_root_causes(
        self, key: dg.AssetKey, partition_key: str | None = None
    ) -> Sequence[StaleCause]:
        reason = self._describe(key.path[-1], partition_key)
        return [StaleCause(key, StaleCauseCategory.DATA, reason)] if reason else []

    def get_status(self, key: dg.AssetKey, partition_key: str | None = None) -> StaleStatus:
        if super().get_status(key, partition_key) == StaleStatus.MISSING:
            return StaleStatus.MISSING
        return StaleStatus.STALE if self._describe(key.path[-1], partition_key) else StaleStatus.FRESH


class StudyWorkspace(WorkspaceProcessContext):
    """Serves the code location of the study at `root`, which ROMANI_STUDY must name."""

    def __init__(self, root: Path, instance: dg.DagsterInstance) -> None:
        self._root = root
        target = ModuleTarget("romani_assets.definitions", None, instance.root_directory, None)
        super().__init__(instance, target, code_server_log_level="ERROR")

    def create_request_context(self, source: object | None = None) -> WorkspaceRequestContext:
        request = super().create_request_context(source)
        request.stale_status_loader = _StaleStatusResolver(self._root, request)
        return request
