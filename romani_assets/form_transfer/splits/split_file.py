"""data/split.csv: written once, only appended to, and checked against the sealed test items."""

from collections.abc import Iterable
from functools import cache

import pandas as pd

from romani_assets.errors import InputError, Problem, format_truncated
from romani_assets.form_transfer.preparation.alignment import select_population
from romani_assets.form_transfer.preparation.comparable_forms import (
    select_comparable_forms,
    select_shared_forms,
    uses_gap_filling,
)
from romani_assets.form_transfer.protocol import PROTOCOL_FILE
from romani_assets.form_transfer.readers.discovery import find_table_file, format_path
from romani_assets.form_transfer.readers.inputs import Inputs, read_inputs, read_optional_table
from romani_assets.form_transfer.readers.samples import has_verbatim_forms
from romani_assets.form_transfer.readers.validation import add_problems, parse_keywords, require_cells
from romani_assets.form_transfer.splits.assignment import assign_form_items, assign_items
from romani_assets.form_transfer.splits.tables import TableLoader
from romani_assets.form_transfer.study import TASK, Study
from romani_assets.form_transfer.tables import ALIGNED_PAIRS, CANONICAL_FORMS, SAMPLES
from romani_assets.storage.layout import DEV, TEST, TRAIN
from romani_assets.storage.ledger import (
    FINAL_TEST,
    LEDGER_FILE,
    SEALED,
    read_entries,
    read_sealed_items,
    unseal_items,
)
from romani_assets.storage.locks import acquire_lock
from romani_assets.tabular.appending import append_rows
from romani_assets.tabular.coerced_ids import explain_coerced_ids
from romani_assets.tabular.sheets import Layout

SPLIT_LAYOUT = Layout(("item_id", "partition"), guarded=True)

_PARTITION_ALIASES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), DEV),
    **dict.fromkeys(("test", "testing"), TEST),
}


def read_split(study: Study, item_ids: Iterable[str], problems: list[Problem]) -> pd.DataFrame:
    """Read the split file. An item that is listed under two partitions keeps both, and fails the audit."""
    split = read_optional_table(study.root, "split", SPLIT_LAYOUT, study.protocol.encoding, problems)
    split = parse_keywords(
        require_cells(split, ("item_id",), problems), "partition", _PARTITION_ALIASES, problems
    )
    # A spreadsheet saves 007 as 7, and 1.10 as 1.1. Reassigning such an item could move it to train.
    item_ids = set(item_ids)
    unmatched = split[~split["item_id"].isin(item_ids) | split.duplicated("item_id", keep=False)]
    hints = explain_coerced_ids(unmatched["item_id"], item_ids - set(split["item_id"]))
    coerced = unmatched.assign(hint=unmatched["item_id"].map(hints)).dropna()
    add_problems(coerced, "{item_id} matches no item, or is listed twice. {hint}", problems)
    return split.drop_duplicates(["item_id", "partition"])


def read_valid_inputs(study: Study) -> Inputs:
    """Read the input tables. Raise one InputError with the problems of all files, the split included."""
    problems: list[Problem] = []
    inputs = read_inputs(study.root, study.protocol, problems)
    read_split(study, () if inputs is None else inputs.raw_exports["item_id"], problems)
    if problems or inputs is None:
        raise InputError(sorted(problems, key=lambda problem: (problem.file, problem.row or 0)))
    return inputs


def _read_valid_split(study: Study, item_ids: Iterable[str] = ()) -> pd.DataFrame:
    problems: list[Problem] = []
    split = read_split(study, item_ids, problems)
    if problems:
        raise InputError(problems)
    return split


def _build_error(study: Study, message: str) -> InputError:
    return InputError([Problem(format_path(study.root, find_table_file(study.root, "split")), None, message)])


def _select_shared_forms(load_table: TableLoader) -> pd.DataFrame:
    return select_shared_forms(select_comparable_forms(load_table(CANONICAL_FORMS)))


def _select_scored_items(study: Study, aligned: pd.DataFrame, load_table: TableLoader) -> set[str]:
    """Return the items that the split file must list. Raise InputError if a pair, or the study, has none."""
    if not study.protocol.pairs:
        if items := set(_select_shared_forms(load_table)["item_id"]):
            return items
        message = "no item has forms in two samples. Check that the samples use the same item ids."
        raise InputError([Problem("data", None, message)])
    rows = select_population(aligned[["pair", "item_id", "status"]])
    if empty_pairs := sorted(study.protocol.pairs.keys() - set(rows["pair"].unique())):
        message = "has no aligned forms. See the unaligned_forms table, or remove the pair."
        raise InputError(Problem(PROTOCOL_FILE, None, f"pair {pair!r} {message}") for pair in empty_pairs)
    return set(rows["item_id"].unique())


def _plan_new_items(study: Study, load_table: TableLoader) -> dict[str, str]:
    """Return a partition for each item that the split file lacks. A sealed item returns to test.

    The items of the pairs are assigned first, so gap filling does not affect their partitions.
    """
    aligned, samples, settings = load_table(ALIGNED_PAIRS), load_table(SAMPLES), study.protocol.split
    _select_scored_items(study, aligned, load_table)
    verbatim = has_verbatim_forms(samples)
    forms = _select_shared_forms(load_table) if uses_gap_filling(study.protocol, samples) else aligned[:0]
    item_ids = {*aligned["item_id"].unique(), *forms["item_id"].unique()}
    split = _read_valid_split(study, item_ids)
    existing = dict(zip(split["item_id"], split["partition"], strict=True))
    assigned = dict.fromkeys((read_sealed_items(study.root, TASK) & item_ids) - existing.keys(), TEST)
    if len(aligned):
        assigned |= assign_items(aligned, settings, existing | assigned, verbatim)
    if len(forms):
        assigned |= assign_form_items(forms, settings, existing | assigned, verbatim)
    return assigned


def assign_new_items(study: Study, load_table: TableLoader) -> dict[str, str]:
    """Append the items that the split file lacks, and return their partitions. No listed item moves."""
    with acquire_lock(study.root, "inputs"):
        assigned = _plan_new_items(study, load_table)
        ordered = sorted(assigned, key=lambda item: (len(item), item))
        if records := [{"item_id": item, "partition": assigned[item]} for item in ordered]:
            path = find_table_file(study.root, "split")
            append_rows(path, format_path(study.root, path), SPLIT_LAYOUT, study.protocol.encoding, records)
    return assigned


def resolve_split(study: Study, load_table: TableLoader, *, write: bool) -> pd.DataFrame:
    """Return a split that covers the population and keeps every sealed item in test.

    A new study's split is generated, and stored if `write` is true.
    """
    load_table = cache(load_table)
    if not find_table_file(study.root, "split").exists():
        if read_sealed_items(study.root, TASK):
            raise _build_error(
                study,
                f"is missing, but {LEDGER_FILE} records a sealed test. Restore the file, or run "
                "`romani assign`, which keeps the sealed items in test and assigns train and dev again.",
            )
        if not write:
            return pd.DataFrame(_plan_new_items(study, load_table).items(), columns=SPLIT_LAYOUT.required)
        assign_new_items(study, load_table)
    aligned = load_table(ALIGNED_PAIRS)
    items = _select_scored_items(study, aligned, load_table)
    split = _read_valid_split(study, items.union(aligned["item_id"].unique()))
    if missing := sorted(items - set(split["item_id"])):
        remedy = "Run `romani assign` to assign only the new items."
        raise _build_error(study, f"lacks {len(missing)} item(s): {format_truncated(missing)}. {remedy}")
    if moved := _find_moved_items(study, split):
        raise _build_error(
            study,
            f"moves {len(moved)} sealed test item(s) out of test: {format_truncated(moved)}. "
            "Move them back, or run `romani unseal`, which records the move as an opening of the test.",
        )
    return split


def _find_moved_items(study: Study, split: pd.DataFrame) -> list[str]:
    return sorted(
        read_sealed_items(study.root, TASK).intersection(split["item_id"][split["partition"] != TEST])
    )


def unseal_moved_items(study: Study) -> list[str]:
    """Record in the ledger the sealed items that the split file lists outside test, and return them."""
    if moved := _find_moved_items(study, _read_valid_split(study)):
        unseal_items(study.root, TASK, moved)
    return moved


def list_test_items(study: Study) -> set[str]:
    """Return the items that are sealed or listed as test, even if the split file has errors."""
    split = read_split(study, (), [])
    return read_sealed_items(study.root, TASK).union(split["item_id"][split["partition"] == TEST])


def list_opened_items(study: Study) -> set[str]:
    """Return the items that were sealed before the latest final test. Later test items are still sealed."""
    sealed: set[str] = set()
    opened: set[str] = set()
    for entry in read_entries(study.root):
        if entry.task == TASK and entry.kind == SEALED:
            sealed.update(entry.items)
        elif entry.task == TASK and entry.kind == FINAL_TEST:
            opened |= sealed
    return opened
