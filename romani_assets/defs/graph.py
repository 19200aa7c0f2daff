"""The assets of one study, and the one definition of stale."""

import importlib
import pkgutil
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

from romani_assets.defs.assets import AssetJob, AssetState, OptionalGroups, PipelineAsset, SourceAsset
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import has_form_transfer, has_tibetan
from romani_assets.storage.schema import Table


def _list_declarations(root: Path) -> Iterator[object]:
    """Yield the module-level objects of every asset module of the tasks that the study has."""
    yield from vars(importlib.import_module("romani_assets.defs.records")).values()
    for task, has_task in (("form_transfer", has_form_transfer), ("tibetan", has_tibetan)):
        if has_task(root):
            package = importlib.import_module(f"romani_assets.defs.{task}")
            for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
                yield from vars(importlib.import_module(module.name)).values()


class AssetGraph:
    """A study's assets in topological order, with their states at one moment.

    `config` holds run config values by field name. Each asset reads the fields of its own config class, and
    keeps the values stored with its data for those that are absent or None.
    """

    def __init__(self, root: Path, config: Mapping[str, object] | None = None) -> None:
        self.snapshot, self.config = StudySnapshot(root), config or {}
        declared = list(_list_declarations(root))
        self.sources = {source.name: source for source in declared if isinstance(source, SourceAsset)}
        self.jobs = {job.name: job for job in declared if isinstance(job, AssetJob)}
        self.optional_groups = [groups for groups in declared if isinstance(groups, OptionalGroups)]
        assets = [asset for asset in declared if isinstance(asset, PipelineAsset)]
        enabled = {a: a.list_dependencies(self.snapshot) for a in assets if a.is_enabled(self.snapshot)}
        by_key = {key: asset for asset in enabled for key in asset.keys}
        self.assets: dict[str, PipelineAsset] = {}
        self.dependencies: dict[PipelineAsset, dict[str, bool]] = {}
        for key in TopologicalSorter({key: enabled[asset] for key, asset in by_key.items()}).static_order():
            dependencies = enabled[by_key[key]] if key in by_key else {}
            present = {
                name: value
                for name, value in dependencies.items()
                if name in self.assets or name in self.sources
            }
            # An asset is absent if a required dependency is. An absent optional dependency is ignored.
            if key in by_key and all(
                is_optional or name in present for name, is_optional in dependencies.items()
            ):
                self.assets[key], self.dependencies[by_key[key]] = by_key[key], present
        self.absent_tables = [table for a in assets if a not in self.dependencies for table in a.tables]
        self._states: dict[PipelineAsset | SourceAsset, AssetState] = {}
        self._stale_origins: dict[str, str | None] = {}

    def list_keys(self, groups: Collection[str] | None = None) -> list[str]:
        """Return the keys of the assets in `groups`, or of all assets, in topological order."""
        return [key for key, asset in self.assets.items() if groups is None or asset.group_name in groups]

    def get_table(self, key: str) -> Table | None:
        """Return the table that the asset `key` stores, if it stores one."""
        asset = self.assets[key]
        return asset.tables[asset.keys.index(key)] if asset.tables else None

    def resolve_config(self, asset: PipelineAsset) -> dict[str, object]:
        """Return the config of `asset`: the requested values, else the stored ones, else the defaults."""
        if asset.config_class is None:
            return {}
        stored = self.snapshot.store.read_metadata(asset.tables[0]) if asset.tables else None
        values = (stored.config if stored else {}) | {k: v for k, v in self.config.items() if v is not None}
        return {
            name: values.get(name, field.default) for name, field in asset.config_class.model_fields.items()
        }

    def get_state(self, key: str) -> AssetState:
        """Return the state of the asset or source `key`."""
        asset = self.sources.get(key) or self.assets[key]
        if asset not in self._states:
            self._states[asset] = self._compute_state(asset)
        return self._states[asset]

    def _compute_state(self, asset: PipelineAsset | SourceAsset) -> AssetState:
        if isinstance(asset, SourceAsset):
            version = compute_fingerprint(asset.observe(self.snapshot))
            return AssetState(version, version, is_stale=False)
        config = self.resolve_config(asset)
        if asset.get_state:
            return asset.get_state(self.snapshot, config)
        input_versions = {
            key: self.get_state(key).available_version if is_optional else self.get_state(key).data_version
            for key, is_optional in self.dependencies[asset].items()
        }
        compute_version = partial(
            compute_fingerprint, asset.code_version, asset.settings(self.snapshot), input_versions
        )
        footers = [self.snapshot.store.read_metadata(table) for table in asset.tables]
        # Data computed from the current inputs is available, even if another config is requested now.
        available = compute_version(footers[0].config) if footers[0] else None
        if not (all(f and f.data_version == available for f in footers) and asset.has_files(self.snapshot)):
            available = None
        return AssetState(compute_version(config), available, is_stale=available != compute_version(config))

    def find_stale_origin(self, key: str) -> str | None:
        """Return `key` if that asset is stale, else a stale asset upstream of it, else None.

        Results that omit a stale optional input are current but incomplete, so the UI flags them too.
        """
        if key not in self._stale_origins:
            upstream = (name for name in self.dependencies[self.assets[key]] if name in self.assets)
            origins = filter(None, map(self.find_stale_origin, upstream))
            self._stale_origins[key] = key if self.get_state(key).is_stale else next(origins, None)
        return self._stale_origins[key]

    def has_stored_rows(self, key: str) -> bool:
        """Return whether the asset `key` has a stored table with at least one row, current or not."""
        table = self.get_table(key)
        metadata = self.snapshot.store.read_metadata(table) if table else None
        return bool(metadata and metadata.row_count)


def find_stale_assets(graph: AssetGraph, groups: Collection[str] | None = None) -> dict[str, AssetState]:
    """Return the assets in `groups`, or in all groups, whose stored data version is not the expected one."""
    return {key: state for key in graph.list_keys(groups) if (state := graph.get_state(key)).is_stale}
