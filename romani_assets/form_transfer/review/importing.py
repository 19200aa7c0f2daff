"""Validates the decisions of a queue, and appends them to the reviews table atomically."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pandas as pd

from romani_assets.errors import InputError, Problem, StudyError
from romani_assets.form_transfer.forms import split_cell
from romani_assets.form_transfer.preparation.alignment import align_forms, select_population
from romani_assets.form_transfer.preparation.cells import split_cells
from romani_assets.form_transfer.preparation.reviews import (
    FORM_KEY,
    find_stale_reviews,
    join_reviews,
    mark_applying_reviews,
)
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.readers.annotations import (
    REVIEWS_LAYOUT,
    check_reviewed_forms,
    parse_reviews,
)
from romani_assets.form_transfer.readers.discovery import find_table_file, format_path
from romani_assets.form_transfer.readers.validation import add_problems
from romani_assets.form_transfer.review.corpus import Corpus, read_corpus
from romani_assets.form_transfer.review.exporting import QUEUE_FORMAT_VERSION, hash_rows
from romani_assets.storage.locks import acquire_lock
from romani_assets.tabular.appending import append_rows
from romani_assets.tabular.sheets import Layout, read_table

QUEUE_LAYOUT = Layout(REVIEWS_LAYOUT.required[1:], ("note", "checksum"), guarded=True)

_CONTENT = ["source_cell", "form", "slot", "decision", "note"]
_UNDECIDED = (
    "was edited, but has no decision. Choose one (pending keeps the edit for later), or delete the row."
)
_CONFLICT = "decides form {form_index} of {sample_id} item {item_id}, as another row does. Keep one decision."


@dataclass(frozen=True)
class ImportResult:
    """`superseded_rows` were imported before, and a review from another source has replaced them since."""

    file: str
    added: pd.DataFrame
    existing_count: int
    superseded_rows: list[int]
    undecided_count: int


def import_queue(root: Path, protocol: Protocol, path: Path) -> ImportResult:
    """Append the new decisions of the queue at `path` to the study's reviews, or raise and append none."""
    with acquire_lock(root, "inputs"):
        corpus = read_corpus(root, protocol)
        decided, undecided_count = _read_decisions(path, corpus)
        added, superseded_rows = _select_new_reviews(decided, corpus.inputs.reviews)
        target = find_table_file(root, "reviews")
        if not added.empty:
            _check_pairs_keep_forms(added, corpus, str(path))
            columns = [*REVIEWS_LAYOUT.required, "note"]
            records = [dict(zip(columns, map(str, row), strict=True)) for row in added[columns].to_numpy()]
            append_rows(target, format_path(root, target), REVIEWS_LAYOUT, protocol.encoding, records)
    existing_count = len(decided) - len(added) - len(superseded_rows)
    return ImportResult(format_path(root, target), added, existing_count, superseded_rows, undecided_count)


def _read_decisions(path: Path, corpus: Corpus) -> tuple[pd.DataFrame, int]:
    """Return the rows that have a decision, as reviews, and the number of other rows."""
    problems: list[Problem] = []
    table = read_table(path, str(path), QUEUE_LAYOUT, corpus.protocol.encoding, problems)
    if table is None:
        raise InputError(problems)
    if (pd.to_numeric(table["checksum"].str.extract(r"^q(\d+)-", expand=False)) > QUEUE_FORMAT_VERSION).any():
        raise StudyError(f"{path} was written by a newer romani-assets. Upgrade it to import this queue.")
    undecided, decided = table[table["decision"] == ""], table[table["decision"] != ""]
    is_edited = [not c.endswith(h) for c, h in zip(undecided["checksum"], hash_rows(undecided), strict=True)]
    add_problems(undecided.loc[is_edited], _UNDECIDED, problems)

    raw_exports = corpus.inputs.raw_exports
    decided = decided.assign(review_id=decided["checksum"].replace("", "imported"))
    decided = _clear_unchanged_forms(parse_reviews(decided, raw_exports, problems), corpus)
    decided = decided.drop_duplicates([*FORM_KEY, *_CONTENT]).assign(applies=True)
    add_problems(decided[decided.duplicated(FORM_KEY, keep=False)], _CONFLICT, problems)
    check_reviewed_forms(decided, raw_exports, problems)
    # A decision that is already in the table adds nothing, so it cannot be stale.
    stale = find_stale_reviews(corpus.corrected_forms, _select_new_reviews(decided, corpus.inputs.reviews)[0])
    add_problems(stale, "is stale: {cause} Delete the row, and find the form in a new queue.", problems)
    if problems:
        raise InputError(sorted(problems, key=lambda problem: problem.row or 0))
    return decided, len(undecided)


def _clear_unchanged_forms(decided: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Empty `form` where it equals the form in the reviewed cell."""
    joined = join_reviews(split_cells(corpus.corrected_forms), decided)
    current_forms = dict(joined.loc[joined["is_current"], ["review_label", "form_raw"]].to_numpy())
    forms = []
    for label, form, cell, index in decided[["form", "source_cell", "form_index"]].itertuples():
        originals = [cell, *split_cell(cell)[index - 1 : index]]
        is_unchanged = form == current_forms[label] if label in current_forms else form in originals
        forms.append("" if is_unchanged else form)
    return decided.assign(form=pd.Series(forms, decided.index, object))


def _select_new_reviews(decided: pd.DataFrame, reviews: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """Return the decisions to append, with unique ids, and the row numbers of the superseded ones."""
    histories = defaultdict(list)
    for review_id, sample, item, index, *content in reviews[["review_id", *FORM_KEY, *_CONTENT]].to_numpy():
        histories[sample, item, index].append((review_id, content))
    used_ids = set(reviews["review_id"])
    new_ids, superseded_rows = {}, []
    rows = decided[["row", "review_id", *FORM_KEY, *_CONTENT]].itertuples()
    for label, row, checksum, sample, item, index, *content in rows:
        history = histories[sample, item, index]
        if history and history[-1][1] == content:
            continue
        imported = [review for review in history if review[0].startswith(f"{checksum}-")]
        if any(review[1] == content for review in imported) and history[-1] not in imported:
            superseded_rows.append(row)
            continue
        new_ids[label] = next(name for n in count(1) if (name := f"{checksum}-{n}") not in used_ids)
        used_ids.add(new_ids[label])
    return decided.loc[list(new_ids)].assign(review_id=list(new_ids.values())), superseded_rows


def _check_pairs_keep_forms(added: pd.DataFrame, corpus: Corpus, display_name: str) -> None:
    def list_populated_pairs(state: Corpus) -> set[str]:
        return set(select_population(align_forms(state.canonical_forms, state.protocol.pairs)[0])["pair"])

    reviews = mark_applying_reviews(pd.concat([corpus.inputs.reviews, added], ignore_index=True))
    updated = replace(corpus, inputs=replace(corpus.inputs, reviews=reviews))
    if emptied := sorted(list_populated_pairs(corpus) - list_populated_pairs(updated)):
        message = "would leave the pair {!r} with no forms. Remove the pair from the protocol first."
        raise InputError(Problem(display_name, None, message.format(pair)) for pair in emptied)
