"""Access to audited rows. Everything that trains, predicts or scores reads them through AuditedDataset."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np
import pandas as pd

from romani_assets import __version__
from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions
from romani_assets.form_transfer.preparation.comparable_forms import select_comparable_forms, uses_gap_filling
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.readers.samples import has_verbatim_forms
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.splits.audit import Audit, attach_partitions, audit_rows
from romani_assets.form_transfer.splits.form_audit import (
    attach_form_partitions,
    audit_forms,
    find_duplicate_items,
)
from romani_assets.form_transfer.splits.tables import (
    ALL_SAMPLES,
    AUDIT_PASS,
    AUDITED_ROWS,
    ITEM_SPLITS,
    TableLoader,
)
from romani_assets.form_transfer.study import TASK, Study
from romani_assets.form_transfer.tables import ALIGNED_PAIRS, CANONICAL_FORMS, FORM_SEGMENTS, SAMPLES
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import DEV, TEST, TRAIN
from romani_assets.storage.ledger import read_sealed_items
from romani_assets.storage.tables import Store


def _group_row_indices(rows: pd.DataFrame) -> dict[tuple[str, str], list[int]]:
    groups = rows.groupby(["pair", "partition"]).indices.items()
    return {cast(tuple[str, str], key): cast(np.ndarray, indices).tolist() for key, indices in groups}


def summarize_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the row count, item count and fingerprint of each pair and partition."""
    fields = [rows[name].tolist() for name in ("row_id", "source_form", "target_form", "form_type")]
    fields.append(list(map("\x1f".join, rows["accepted"].tolist())))
    lines, item_ids = list(map("\x1f".join, zip(*fields, strict=True))), rows["item_id"].to_numpy()
    records = [
        (*key, len(indices), len(set(item_ids[indices])), _hash_lines([lines[index] for index in indices]))
        for key, indices in sorted(_group_row_indices(rows).items())
    ]
    return pd.DataFrame(records, columns=AUDIT_PASS.names[:-1])


def _hash_lines(lines: list[str]) -> str:
    return hashlib.sha256("\x1e".join(lines).encode()).hexdigest()[:20]


def hash_forms(forms: pd.DataFrame) -> str:
    """Return the fingerprint of comparable forms, without their partitions."""
    fields = [forms[name].tolist() for name in ("sample_id", "item_id", "slot", "form", "form_type")]
    return _hash_lines(list(map("\x1f".join, zip(*fields, strict=True))))


def _load_forms(study: Study, load_table: TableLoader) -> pd.DataFrame:
    forms = select_comparable_forms(load_table(CANONICAL_FORMS))
    return attach_form_partitions(forms, load_table(ITEM_SPLITS), read_sealed_items(study.root, TASK))


def run_audit(study: Study, load_table: TableLoader) -> Audit:
    """Audit the rows of the study's pairs or, if it has none, its forms."""
    verbatim = has_verbatim_forms(load_table(SAMPLES))
    if study.protocol.pairs:
        return audit_rows(attach_partitions(load_table(ALIGNED_PAIRS), load_table(ITEM_SPLITS)), verbatim)
    forms = _load_forms(study, load_table)
    return audit_forms(forms, find_duplicate_items(forms, verbatim))


def build_audited_tables(study: Study, audit: Audit) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return AUDITED_ROWS, and AUDIT_PASS without inputs_hash. Raise StudyError unless `audit` passed."""
    audit.require_pass()
    if study.protocol.pairs:
        return audit.rows, summarize_rows(audit.rows)
    records = [
        (ALL_SAMPLES, partition, len(forms), forms["item_id"].nunique(), hash_forms(forms))
        for partition, forms in audit.rows.groupby("partition")
    ]
    return AUDITED_ROWS.empty(), pd.DataFrame(records, columns=AUDIT_PASS.names[:-1])


class AuditedDataset:
    """Rows with a partition each. `load_table` supplies AUDITED_ROWS, AUDIT_PASS and the corpus tables."""

    def __init__(self, study: Study, load_table: TableLoader) -> None:
        self.study, self.protocol, self.load_table = study, study.protocol, load_table
        self.sizes, self.samples = load_table(AUDIT_PASS), load_table(SAMPLES)
        self.verbatim = has_verbatim_forms(self.samples)
        keys = zip(self.sizes["pair"], self.sizes["partition"], strict=True)
        self._fingerprints = dict(zip(keys, self.sizes["fingerprint"], strict=True))
        self._scope_hashes: dict[tuple[str, bool], str] = {}

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self.load_table(AUDITED_ROWS)

    @cached_property
    def scoring_options(self) -> ScoringOptions:
        return ScoringOptions(self.verbatim, SegmentCodec.from_table(self.load_table(FORM_SEGMENTS)))

    @cached_property
    def varieties(self) -> dict[str, str]:
        return dict(zip(self.samples["sample_id"], self.samples["variety"], strict=True))

    @property
    def uses_gap_filling(self) -> bool:
        return uses_gap_filling(self.protocol, self.samples)

    @cached_property
    def forms(self) -> pd.DataFrame:
        """The comparable forms of all samples and partitions, before the audit's exclusions."""
        return _load_forms(self.study, self.load_table)

    @cached_property
    def duplicate_items(self) -> pd.DataFrame:
        return find_duplicate_items(self.forms, self.verbatim)

    @cached_property
    def form_audit(self) -> Audit:
        """The audit of gap filling. Raises StudyError if an item is in two partitions."""
        audit = audit_forms(self.forms, self.duplicate_items)
        audit.require_pass(partitions=())
        return audit

    def get_forms(self, partitions: Sequence[str] = (TRAIN, DEV)) -> pd.DataFrame:
        """Return the audited forms of all samples in `partitions`, which exclude test by default."""
        forms = self.form_audit.rows
        return forms[forms["partition"].isin(partitions)]

    def with_rows(self, rows: pd.DataFrame) -> AuditedDataset:
        """Return the same study with other rows or partitions, for an experiment."""
        tables = {AUDITED_ROWS: rows, AUDIT_PASS: summarize_rows(rows), SAMPLES: self.samples}
        dataset = AuditedDataset(self.study, tables.__getitem__)
        dataset.scoring_options = self.scoring_options
        return dataset

    def list_pairs(self, scope: str) -> list[str]:
        """Return the pairs that `scope`, a pair's name or SHARED_SCOPE, covers."""
        if scope != SHARED_SCOPE and scope not in self.protocol.pairs:
            raise StudyError(
                f"The protocol has no pair {scope!r} any more. Reload the definitions in the UI."
            )
        return sorted(self.protocol.pairs) if scope == SHARED_SCOPE else [scope]

    def hash_rows(self, scope: str, partition: str = DEV) -> str:
        """Hash the train and dev rows of `scope`, and its test rows if `partition` is test."""
        if (key := (scope, partition == TEST)) not in self._scope_hashes:
            partitions = (TRAIN, DEV, TEST) if partition == TEST else (TRAIN, DEV)
            pairs = self.list_pairs(scope) or [ALL_SAMPLES]
            hashes = [self._fingerprints.get((pair, name)) for pair in pairs for name in partitions]
            self._scope_hashes[key] = compute_fingerprint(self.verbatim, hashes)
        return self._scope_hashes[key]

    def get_rows(self, partitions: Sequence[str] = (TRAIN, DEV), scope: str = SHARED_SCOPE) -> pd.DataFrame:
        """Return the rows of `scope` in `partitions`, which exclude test by default."""
        if scope == SHARED_SCOPE:
            return self._rows[self._rows["partition"].isin(partitions)]
        indices = (self._row_indices.get((scope, partition), ()) for partition in set(partitions))
        return self._rows.take(sorted(chain(*indices)))

    @cached_property
    def _row_indices(self) -> dict[tuple[str, str], list[int]]:
        return _group_row_indices(self._rows)


def compute_inputs_hash(study: Study) -> str:
    """Return the hash of the input files, the settings, and the stored tables that the audit covers."""
    tables = (AUDITED_ROWS, SAMPLES, FORM_SEGMENTS, CANONICAL_FORMS, ITEM_SPLITS)
    versions = list(map(Store(study.root).read_data_version, tables))
    return compute_fingerprint(
        __version__, study.corpus_hashes, study.split_hashes, study.corpus_settings, versions
    )


def find_audited_dataset(study: Study) -> AuditedDataset | None:
    """Return the stored audited rows, or None if inputs_hash differs from that of the last passing audit."""
    store = Store(study.root)
    stored_hashes = set(store.load(AUDIT_PASS).get("inputs_hash", ()))
    return AuditedDataset(study, store.load) if stored_hashes == {compute_inputs_hash(study)} else None


def load_audited_dataset(study: Study) -> AuditedDataset:
    """Return the stored audited rows. Raise StudyError unless the audit passed on the current inputs.

    Dagster's blocking checks stop only their own run, so this is the gate for every later one.
    """
    if dataset := find_audited_dataset(study):
        return dataset
    raise StudyError(
        "The leakage audit has not passed on the files now in data/. "
        "Run `romani audit`, or materialize audited_rows with its upstream assets."
    )
