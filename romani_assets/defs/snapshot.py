"""A study directory as one step or one staleness check sees it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from romani_assets.form_transfer.outputs.cache import PredictionCache
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.splits.dataset import (
    AuditedDataset,
    find_audited_dataset,
    load_audited_dataset,
)
from romani_assets.form_transfer.study import Study
from romani_assets.storage.tables import Store


@dataclass(frozen=True)
class StudySnapshot:
    """Reads each file at most once. An asset function receives any attribute by naming it as a parameter."""

    root: Path

    @cached_property
    def store(self) -> Store:
        return Store(self.root)

    @cached_property
    def study(self) -> Study:
        return Study(self.root)

    @property
    def protocol(self) -> Protocol:
        return self.study.protocol

    @cached_property
    def _audited_dataset(self) -> AuditedDataset | None:
        return find_audited_dataset(self.study)

    @property
    def is_audited(self) -> bool:
        return self._audited_dataset is not None

    @property
    def dataset(self) -> AuditedDataset:
        """The audited rows. Raises StudyError unless the audit passed on the current inputs."""
        return self._audited_dataset or load_audited_dataset(self.study)

    @cached_property
    def cache(self) -> PredictionCache:
        return PredictionCache(self.store)
