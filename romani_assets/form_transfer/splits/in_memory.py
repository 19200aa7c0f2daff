"""Preparing and auditing a study without storing anything, for commands that only read it."""

from collections.abc import Mapping

import pandas as pd

from romani_assets.form_transfer.preparation.alignment import align_forms
from romani_assets.form_transfer.preparation.canonical import canonicalize_forms
from romani_assets.form_transfer.preparation.corrections import apply_corrections
from romani_assets.form_transfer.preparation.segmentation import segment_forms
from romani_assets.form_transfer.splits.dataset import AuditedDataset, build_audited_tables, run_audit
from romani_assets.form_transfer.splits.split_file import read_valid_inputs, resolve_split
from romani_assets.form_transfer.splits.tables import AUDIT_PASS, AUDITED_ROWS, ITEM_SPLITS
from romani_assets.form_transfer.study import Study
from romani_assets.form_transfer.tables import (
    ALIGNED_PAIRS,
    CANONICAL_FORMS,
    FORM_SEGMENTS,
    PRONOUNS,
    SAMPLES,
)
from romani_assets.storage.schema import Table


def align_cells(
    cells: pd.DataFrame,
    corrections: pd.DataFrame,
    reviews: pd.DataFrame,
    pronouns: pd.DataFrame,
    pairs: Mapping[str, tuple[str, str]],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the CANONICAL_FORMS and ALIGNED_PAIRS that the corpus assets compute from `cells`."""
    forms, _ = canonicalize_forms(apply_corrections(cells, corrections), reviews, pronouns)
    return forms, align_forms(forms, pairs)[0]


def prepare_corpus(study: Study) -> dict[Table, pd.DataFrame]:
    """Return the forms and aligned pairs of the files in data/, with the samples, pronouns and segments."""
    inputs = read_valid_inputs(study)
    forms, aligned = align_cells(
        inputs.raw_exports, inputs.corrections, inputs.reviews, inputs.pronouns, study.protocol.pairs
    )
    return {
        ALIGNED_PAIRS: aligned,
        CANONICAL_FORMS: forms,
        FORM_SEGMENTS: segment_forms(forms, inputs.raw_exports, inputs.orthography_profile),
        SAMPLES: inputs.samples,
        PRONOUNS: inputs.pronouns,
    }


def prepare_dataset(study: Study) -> AuditedDataset:
    """Return the audited rows of the files now in data/. Raise StudyError if the audit fails."""
    tables = prepare_corpus(study)
    tables[ITEM_SPLITS] = resolve_split(study, tables.__getitem__, write=False)
    audit = run_audit(study, tables.__getitem__)
    tables[AUDITED_ROWS], tables[AUDIT_PASS] = build_audited_tables(study, audit)
    return AuditedDataset(study, tables.__getitem__)
