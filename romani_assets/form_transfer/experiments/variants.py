"""The train and dev rows that the pipeline gives when one of its choices is changed."""

from collections.abc import Callable

import pandas as pd

from romani_assets.form_transfer import tables as corpus
from romani_assets.form_transfer.evaluation.overlap import extract_edit_patterns, extract_stems
from romani_assets.form_transfer.preparation.alignment import SELECTED, align_forms
from romani_assets.form_transfer.preparation.canonical import PARADIGM_FORM
from romani_assets.form_transfer.splits.audit import attach_partitions, audit_rows
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.splits.in_memory import align_cells
from romani_assets.form_transfer.splits.tables import ITEM_SPLITS
from romani_assets.storage.layout import DEV, TEST, TRAIN

# The tables that the variants load.
INPUT_TABLES = (
    corpus.RAW_EXPORTS,
    corpus.PRONOUNS,
    corpus.CANONICAL_FORMS,
    corpus.ALIGNED_PAIRS,
    ITEM_SPLITS,
)


def _audit_aligned(dataset: AuditedDataset, aligned: pd.DataFrame) -> pd.DataFrame:
    """Apply the study's split and the audit's exclusions to other aligned rows."""
    rows = audit_rows(attach_partitions(aligned, dataset.load_table(ITEM_SPLITS)), dataset.verbatim).rows
    return rows[rows["partition"] != TEST]


def _omit_corrections(dataset: AuditedDataset) -> pd.DataFrame:
    cells, pronouns = dataset.load_table(corpus.RAW_EXPORTS), dataset.load_table(corpus.PRONOUNS)
    _, aligned = align_cells(
        cells, corpus.CORRECTIONS.empty(), corpus.REVIEWS.empty(), pronouns, dataset.protocol.pairs
    )
    return _audit_aligned(dataset, aligned)


def _align_by_position(dataset: AuditedDataset) -> pd.DataFrame:
    """Pair the n-th form of a paradigm with the partner's n-th form.

    A system still sees the source's slot.
    """
    forms = dataset.load_table(corpus.CANONICAL_FORMS)
    # Where each slot has a row of its own, the position is that of the row within its item.
    row_positions = forms.groupby(["sample_id", "item_id"]).cumcount() + 1
    positions = forms["form_index"].mask(forms["allows_synonyms"], row_positions).astype(str)
    positional = forms.assign(slot=forms["slot"].mask(forms["form_type"] == PARADIGM_FORM, positions))
    aligned = align_forms(positional, dataset.protocol.pairs)[0]
    keys = positional[["sample_id", "item_id", "slot"]].itertuples(False, None)
    slots = dict(zip(keys, forms["slot"], strict=True))
    source_slots = [
        slots[key] for key in aligned[["source_sample", "item_id", "slot"]].itertuples(False, None)
    ]
    return _audit_aligned(dataset, aligned.assign(slot=source_slots))


def _include_check_rows(dataset: AuditedDataset) -> pd.DataFrame:
    aligned = dataset.load_table(corpus.ALIGNED_PAIRS)
    return _audit_aligned(dataset, aligned.assign(status=aligned["status"].replace("check", SELECTED)))


def _remove_dev_stems(dataset: AuditedDataset) -> pd.DataFrame:
    """Remove each train item that shares a stem with a dev row."""
    train, dev = dataset.get_rows([TRAIN]), dataset.get_rows([DEV])
    held_out = set(extract_stems(dev))
    items = {
        item for item, stem in zip(train["item_id"], extract_stems(train), strict=True) if stem in held_out
    }
    return pd.concat([train[~train["item_id"].isin(items)], dev])


def _remove_dev_patterns(dataset: AuditedDataset) -> pd.DataFrame:
    """Remove each train row that shares its edit pattern with a dev row of the same direction."""
    train, dev = dataset.get_rows([TRAIN]), dataset.get_rows([DEV])
    held_out = set(extract_edit_patterns(dev))
    return pd.concat([train.loc[[pattern not in held_out for pattern in extract_edit_patterns(train)]], dev])


ROW_VARIANTS: dict[str, Callable[[AuditedDataset], pd.DataFrame]] = {
    "no_corrections": _omit_corrections,
    "positional_alignment": _align_by_position,
    "with_check_rows": _include_check_rows,
    "stem_disjoint": _remove_dev_stems,
    "pattern_disjoint": _remove_dev_patterns,
}
