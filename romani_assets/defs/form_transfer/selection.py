"""The run config that selects systems and seeds, and the state of assets in the prediction cache."""

from collections.abc import Iterable, Mapping, Sequence

import dagster as dg
import pandas as pd
from pydantic import Field

from romani_assets.defs.assets import AssetState
from romani_assets.defs.metadata import build_preview
from romani_assets.form_transfer.lora.plans import select_seeds
from romani_assets.form_transfer.outputs.cache import OutputKey
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.systems.registry import select_systems
from romani_assets.storage.files import compute_fingerprint

type PartitionMetadata = dict[str, Mapping[str, object]]

# The state of an asset that depends on audited rows while there are none.
UNKNOWN_STATE = AssetState("", None, is_stale=True)


class SystemSelection(dg.Config):
    """The systems and seeds that a step computes."""

    systems: list[str] = Field([], description="Empty for all systems that the protocol runs.")
    seeds: list[int] = Field([], description="Empty for all of the protocol's seeds.")

    def resolve(self, protocol: Protocol) -> tuple[list[str], list[int]]:
        """Return the selected systems, including the controls, and the selected seeds."""
        return select_systems(protocol, self.systems), select_seeds(protocol, self.seeds)


def build_cache_state(
    keys: Sequence[OutputKey], stored: Sequence[OutputKey], stale_partitions: Iterable[str] = ()
) -> AssetState:
    """Return the state of an asset whose possible outputs are `keys`, of which `stored` are cached."""
    partitions = list(dict.fromkeys(stale_partitions))
    available_version = compute_fingerprint(stored) if stored else None
    return AssetState(compute_fingerprint(keys), available_version, bool(partitions), partitions)


def describe_predictions(
    predictions: pd.DataFrame, rows: pd.DataFrame, partition_keys: pd.Series
) -> PartitionMetadata:
    """Return the row count and a preview of each partition. `partition_keys` has one key per prediction."""
    examples = (
        predictions.assign(key=partition_keys).groupby(["key", "system"]).head(3).merge(rows, on="row_id")
    )
    previews = examples[["system", "source_form", "prediction", "target_form"]].groupby(examples["key"])
    counts = partition_keys.value_counts()
    return {
        str(key): {
            "dagster/partition_row_count": int(counts[key]),
            "preview": build_preview(frame, counts[key]),
        }
        for key, frame in previews
    }
