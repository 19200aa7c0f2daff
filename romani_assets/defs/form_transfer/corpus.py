"""From the input files to aligned pairs."""

from operator import attrgetter

import pandas as pd

from romani_assets.defs.assets import source_asset, table_asset
from romani_assets.defs.snapshot import StudySnapshot
from romani_assets.form_transfer import tables
from romani_assets.form_transfer.preparation.alignment import align_forms
from romani_assets.form_transfer.preparation.canonical import canonicalize_forms
from romani_assets.form_transfer.preparation.corrections import apply_corrections
from romani_assets.form_transfer.preparation.segmentation import segment_forms
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.splits.split_file import read_valid_inputs
from romani_assets.form_transfer.study import Study

GROUP, INPUT_GROUP = "corpus", "inputs"


@source_asset(INPUT_GROUP)
def corpus_files(snapshot: StudySnapshot) -> object:
    """The exports, samples, corrections, reviews and pronouns under data/."""
    return snapshot.study.corpus_hashes


@source_asset(INPUT_GROUP)
def protocol_file(snapshot: StudySnapshot) -> object:
    """data/protocol.toml."""
    return snapshot.study.protocol_hash


@table_asset(
    *tables.INPUT_TABLES,
    group_name=GROUP,
    code_version="2",
    deps=["corpus_files"],
    settings=attrgetter("study.corpus_settings"),
)
def input_tables(study: Study) -> list[pd.DataFrame]:
    inputs = read_valid_inputs(study)
    return [getattr(inputs, table.name) for table in tables.INPUT_TABLES]


@table_asset(tables.CORRECTED_FORMS, group_name=GROUP, code_version="1")
def corrected_forms(raw_exports: pd.DataFrame, corrections: pd.DataFrame) -> pd.DataFrame:
    return apply_corrections(raw_exports, corrections)


@table_asset(tables.CANONICAL_FORMS, tables.DROPPED_FORMS, group_name=GROUP, code_version="2")
def canonical_forms(
    corrected_forms: pd.DataFrame, reviews: pd.DataFrame, pronouns: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    return canonicalize_forms(corrected_forms, reviews, pronouns)


@table_asset(tables.FORM_SEGMENTS, group_name=GROUP, code_version="1")
def form_segments(
    canonical_forms: pd.DataFrame, raw_exports: pd.DataFrame, orthography_profile: pd.DataFrame
) -> pd.DataFrame:
    return segment_forms(canonical_forms, raw_exports, orthography_profile)


@table_asset(
    tables.ALIGNED_PAIRS,
    tables.UNALIGNED_FORMS,
    group_name=GROUP,
    code_version="1",
    settings=lambda snapshot: list(snapshot.protocol.pairs.items()),
)
def aligned_pairs(canonical_forms: pd.DataFrame, protocol: Protocol) -> tuple[pd.DataFrame, pd.DataFrame]:
    return align_forms(canonical_forms, protocol.pairs)
