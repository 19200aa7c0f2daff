"""The cache of predictions: one Parquet file per system, scope, seed and held-out set."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from romani_assets.form_transfer.outputs.tables import CORRESPONDENCE_PARTS, OUTPUTS
from romani_assets.storage.tables import PartKey, Store


class OutputKey(NamedTuple):
    """Identifies cached predictions. `held_out` is dev, test or the name of an experiment's condition."""

    system: str
    scope: str
    seed: int | None
    held_out: str
    # A hash of the system's version or settings, and of the rows that it trained on and predicted.
    fingerprint: str

    @property
    def part(self) -> PartKey:
        return self.system, self.scope, "" if self.seed is None else self.seed, self.held_out


class Output(NamedTuple):
    """Predictions to cache. `predictions` has `row_id`, `prediction` and any optional column of OUTPUTS."""

    key: OutputKey
    predictions: pd.DataFrame
    correspondences: pd.DataFrame | None = None


class PredictionCache:
    """Lets an asset recompute only the outputs whose fingerprint has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __contains__(self, key: OutputKey) -> bool:
        return self._store.read_data_version(OUTPUTS, key.part) == key.fingerprint

    def find_missing(self, keys: Iterable[OutputKey]) -> list[OutputKey]:
        """Return those of `keys` that are not cached."""
        return [key for key in keys if key not in self]

    def save(self, outputs: Iterable[Output]) -> None:
        """Store each of `outputs` as soon as it is produced."""
        for key, predictions, correspondences in outputs:
            if correspondences is not None:
                self._store.save(CORRESPONDENCE_PARTS, correspondences, key.fingerprint, key.part)
            self._store.save(
                OUTPUTS, predictions, key.fingerprint, key.part, system=key.system, seed=key.seed
            )

    def load(self, keys: Iterable[OutputKey]) -> pd.DataFrame:
        """Return the predictions of those of `keys` that are cached."""
        return self._store.load_parts(OUTPUTS, [(key.part, key.fingerprint) for key in keys])

    def load_correspondences(self, keys: Iterable[OutputKey]) -> pd.DataFrame:
        """Return the correspondences that were cached with `keys`."""
        return self._store.load_parts(CORRESPONDENCE_PARTS, [(key.part, key.fingerprint) for key in keys])
