"""Reads and validates all input tables of a study together."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from romani_assets.errors import InputError, Problem
from romani_assets.form_transfer.preparation.corrections import apply_corrections
from romani_assets.form_transfer.preparation.reviews import find_stale_reviews
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.readers import annotations
from romani_assets.form_transfer.readers.base import ReadContext
from romani_assets.form_transfer.readers.discovery import find_table_file, format_path, list_profile_files
from romani_assets.form_transfer.readers.notices import find_cell_notices, find_similar_item_ids
from romani_assets.form_transfer.readers.registry import read_raw_exports
from romani_assets.form_transfer.readers.samples import SAMPLES_LAYOUT, build_samples
from romani_assets.form_transfer.readers.validation import (
    add_problems,
    check_form_limits,
    check_sample_spelling,
)
from romani_assets.form_transfer.tables import INPUT_NOTICES, PRONOUNS, RAW_EXPORTS
from romani_assets.tabular.grids import TableFile
from romani_assets.tabular.sheets import Layout, create_empty_table, parse_table, read_table

_PROFILE_LAYOUT = Layout(("grapheme",), may_end_early=True)
_STALE_REVIEW = "review {review_id} is stale: {cause} Remove the row, or decide again: romani review export."


@dataclass(frozen=True)
class Inputs:
    """One field per table of INPUT_TABLES, with the table's name."""

    raw_exports: pd.DataFrame
    samples: pd.DataFrame
    pronouns: pd.DataFrame
    corrections: pd.DataFrame
    reviews: pd.DataFrame
    orthography_profile: pd.DataFrame
    input_notices: pd.DataFrame


def read_optional_table(
    root: Path, name: str, layout: Layout, encoding: str | None, problems: list[Problem]
) -> pd.DataFrame:
    """Read the table `name` from data/. The result is empty if its file is absent or unreadable."""
    try:
        if (path := find_table_file(root, name)).exists():
            return parse_table(TableFile(path, format_path(root, path), encoding), layout, problems)
    except InputError as error:
        problems += error.problems
    return create_empty_table(layout)


def read_inputs(
    root: Path, protocol: Protocol, problems: list[Problem], allow_stale_reviews: bool = False
) -> Inputs | None:
    """Read the study in `root`, appending errors to `problems`. Return None if its forms are unreadable."""

    def read(name: str, layout: Layout) -> pd.DataFrame:
        return read_optional_table(root, name, layout, protocol.encoding, problems)

    context = ReadContext(protocol.samples, protocol.encoding, problems)
    raw_exports = read_raw_exports(root, protocol, context)
    cells = RAW_EXPORTS.empty() if raw_exports is None else raw_exports
    metadata = read("samples", SAMPLES_LAYOUT)
    profile = _read_orthography_profile(root, context)
    pronouns = annotations.parse_pronouns(read("pronouns", annotations.PRONOUNS_LAYOUT), problems)
    problem_count = len(problems)
    corrections = annotations.parse_corrections(read("corrections", annotations.CORRECTIONS_LAYOUT), problems)
    # Without the corrections, every review of a corrected cell would be reported as stale.
    has_corrections = len(problems) == problem_count or not corrections.empty
    reviews = annotations.parse_reviews(read("reviews", annotations.REVIEWS_LAYOUT), cells, problems)
    annotations.check_reviewed_forms(reviews, cells, problems)
    if raw_exports is None:
        return None
    samples = build_samples(raw_exports, metadata, context)
    check_sample_spelling(pronouns, set(samples["sample_id"]), problems)
    corrected_forms = apply_corrections(raw_exports, corrections, problems)
    check_form_limits(corrected_forms, "cell", problems)
    if has_corrections and not allow_stale_reviews:
        add_problems(find_stale_reviews(corrected_forms, reviews), _STALE_REVIEW, problems)
    context.notices += [*find_similar_item_ids(raw_exports), *find_cell_notices(corrected_forms, reviews)]
    notices = INPUT_NOTICES.from_rows(context.notices).astype({"row": "Int64"})
    return Inputs(raw_exports, samples, pronouns[PRONOUNS.names], corrections, reviews, profile, notices)


def _read_orthography_profile(root: Path, context: ReadContext) -> pd.DataFrame:
    """Return the graphemes of all profiles, without the ^ and $ that anchor one to a word boundary."""
    graphemes: set[str] = set()
    for path in list_profile_files(root):
        table = read_table(path, format_path(root, path), _PROFILE_LAYOUT, context.encoding, context.problems)
        if table is not None:
            graphemes.update(grapheme.removeprefix("^").removesuffix("$") for grapheme in table["grapheme"])
    return pd.DataFrame({"grapheme": sorted(graphemes - {""})}, dtype=object)
