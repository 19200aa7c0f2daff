"""The decorators that declare assets and jobs. `definitions.py` builds Dagster definitions from them."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import dagster as dg
import pandas as pd

from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.storage.schema import Table

type StudyFunction[T] = Callable[[StudySnapshot], T]

# Asset keys that differ from the name of their table.
_ASSET_KEYS = {"predictions": "scores", "latest_report": "report"}
# Parameters of an asset function that do not name an input table.
SNAPSHOT_PARAMETERS = ("root", "store", "study", "protocol", "dataset", "cache")
_RUN_PARAMETERS = ("context", "config", "compute", "tables")


def get_asset_key(name: str) -> str:
    """Return the asset key of the table or asset `name`."""
    return _ASSET_KEYS.get(name, name)


class AssetState(NamedTuple):
    """An asset's expected data version, and how its stored data compares."""

    data_version: str
    # The version of what is stored and current. It is None if nothing is.
    available_version: str | None
    is_stale: bool
    stale_partitions: Sequence[str] = ()


@dataclass(frozen=True)
class SourceAsset:
    """An observable source asset. `observe` returns a JSON-serializable value, such as file hashes."""

    observe: StudyFunction[object]
    group_name: str

    @property
    def name(self) -> str:
        return self.observe.__name__


@dataclass(frozen=True, eq=False)
class PipelineAsset:
    """An asset function with its outputs and everything else that determines their data version.

    `tables`: the outputs, in the order in which `function` returns or yields them.
    `settings`: returns the settings that `function` reads.
    `deps`: upstream assets that are not parameters, such as sources.
    `optional`: inputs that may be stale or absent. `function` then receives an empty frame.
    `input_tables`: further inputs, which `function` receives by name in its `tables` parameter.
    `is_enabled`: whether the study has this asset. Its dependents are absent if it is.
    `has_files`: whether the files that `function` writes beside its tables exist.
    `writes_inputs`: `function` changes its own sources or settings, so its version is computed afterwards.
    `metadata`: returns additional materialization metadata for the first output.

    An asset without `tables` keeps its data in a cache of its own. It provides `get_state`, and `load` if
    other assets can take it as a DataFrame. It returns its metadata: by partition key if it is partitioned,
    and then only for the partitions that are complete.
    """

    function: Callable[..., object]
    tables: Sequence[Table]
    group_name: str
    code_version: str
    settings: StudyFunction[object] = lambda snapshot: None
    deps: Sequence[str] | StudyFunction[Sequence[str]] = ()
    optional: Collection[str] = ()
    input_tables: Sequence[Table] = ()
    is_enabled: StudyFunction[bool] = lambda snapshot: True
    has_files: StudyFunction[bool] = lambda snapshot: True
    writes_inputs: bool = False
    metadata: StudyFunction[Mapping[str, dg.MetadataValue]] = lambda snapshot: {}
    check_specs: Sequence[dg.AssetCheckSpec] = ()
    pool: StudyFunction[str | None] = lambda snapshot: None
    partitions: StudyFunction[dg.PartitionsDefinition] | None = None
    get_state: Callable[[StudySnapshot, Mapping[str, object]], AssetState] | None = None
    load: Callable[[StudySnapshot, Sequence[str] | None], pd.DataFrame] | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def keys(self) -> list[str]:
        return [get_asset_key(table.name) for table in self.tables] or [self.name]

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @cached_property
    def input_names(self) -> list[str]:
        return [name for name in self.parameters if name not in (*SNAPSHOT_PARAMETERS, *_RUN_PARAMETERS)]

    @property
    def config_class(self) -> type[dg.Config] | None:
        return self.parameters["config"].annotation if "config" in self.parameters else None

    def list_dependencies(self, snapshot: StudySnapshot) -> dict[str, bool]:
        """Map the key of each upstream asset to whether it is optional."""
        names = [
            *self.input_names,
            *(table.name for table in self.input_tables),
            *(["audited_rows"] if "dataset" in self.parameters else []),
            *(self.deps(snapshot) if callable(self.deps) else self.deps),
            *self.optional,
        ]
        return {get_asset_key(name): name in self.optional for name in names}


def table_asset(
    *tables: Table, group_name: str, code_version: str, **options: object
) -> Callable[[Callable[..., object]], PipelineAsset]:
    """Declare an asset that returns one DataFrame per table, and takes upstream tables as parameters.

    A generator may also yield AssetCheckResults. Increase `code_version` when its output changes.
    `options` are the other fields of PipelineAsset.
    """
    return partial(PipelineAsset, tables=tables, group_name=group_name, code_version=code_version, **options)  # type: ignore[arg-type]


def source_asset(group_name: str) -> Callable[[StudyFunction[object]], SourceAsset]:
    """Declare an observable source asset, whose data version is the hash of the function's result.

    `group_name` must hold only sources, because the UI refuses to materialize a group that has one.
    """
    return partial(SourceAsset, group_name=group_name)


@dataclass(frozen=True)
class AssetJob:
    """A job over asset groups. `romani run` launches those that have a `run_order`, in ascending order."""

    name: str
    groups: Sequence[str]
    description: str
    run_order: int | None = None


@dataclass(frozen=True)
class OptionalGroups:
    """Asset groups that a run for named systems materializes only if it requests `feature`."""

    feature: str
    groups: Sequence[str]
