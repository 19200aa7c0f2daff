"""The differences from the previous report: forms, rows, exclusions and scores."""

import shutil
from collections import defaultdict

import pandas as pd

from romani_assets.form_transfer.evaluation.tables import LEADERBOARD
from romani_assets.form_transfer.gaps.tables import FILL_LEADERBOARD
from romani_assets.form_transfer.splits.tables import AUDITED_ROWS, EXCLUDED_ITEMS
from romani_assets.form_transfer.tables import CANONICAL_FORMS
from romani_assets.storage.atomic import atomic_write
from romani_assets.storage.layout import ARTIFACTS
from romani_assets.storage.schema import Column, Table
from romani_assets.storage.tables import Store

CHANGES = Table(
    "changes",
    "What differs between the latest report and the one before it.",
    (
        Column("kind", "text", "form, row, exclusion or score."),
        Column("change", "text", "added, removed or changed."),
        Column("subject", "text", "Which form, row, item or system."),
        Column("before", "text", "Its earlier value.", nullable=True),
        Column("after", "text", "Its current value.", nullable=True),
    ),
)

_FORM_KEY = ["sample_id", "item_id", "form_index"]
_ROW_KEY = ["source_sample", "target_sample", "item_id", "slot", "source_index"]
_SCORES = ["item_macro_cer", "item_macro_exact_match"]
# Each compared table with its kind of change, its key columns and its value columns.
_COMPARED = {
    CANONICAL_FORMS: ("form", _FORM_KEY, ["form_normalized", "slot", "quality_flag"]),
    AUDITED_ROWS: ("row", _ROW_KEY, ["source_form", "target_form", "partition"]),
    EXCLUDED_ITEMS: ("exclusion", ["item_id"], ["reason"]),
    LEADERBOARD: ("score", ["partition", "system"], _SCORES),
    FILL_LEADERBOARD: ("score", ["partition", "system"], _SCORES),
}


def _get_previous_store(store: Store) -> Store:
    return Store(store.root / ARTIFACTS / "last_report")


def _format_rows(records: pd.DataFrame) -> list[str]:
    rows = records.to_numpy(object)
    return [" ".join(f"{v:.4f}" if isinstance(v, float) else str(v) for v in row) for row in rows]


def find_changes(store: Store) -> pd.DataFrame:
    """Return CHANGES between the tables in `store` and their copies from any previous report."""
    previous, changes = _get_previous_store(store), []
    for table, (kind, key, values) in _COMPARED.items():
        if previous.read_data_version(table) in (None, store.read_data_version(table)):
            continue
        both = pd.concat(
            version.load(table, key + values).round(4).drop_duplicates().assign(side=side)
            for side, version in (("before", previous), ("after", store))
        )
        differing = both[~both.duplicated(key + values, keep=False)]
        subjects: dict[str, dict[str, str]] = defaultdict(dict)
        names, texts = _format_rows(differing[key]), _format_rows(differing[values])
        for subject, side, text in zip(names, differing["side"], texts, strict=True):
            subjects[subject][side] = text
        for subject, sides in subjects.items():
            change = "changed" if len(sides) == 2 else "added" if "after" in sides else "removed"
            changes.append((kind, change, subject, sides.get("before"), sides.get("after")))
    return CHANGES.from_rows(changes)


def copy_compared_tables(store: Store) -> None:
    """Keep copies of the compared tables, for the next call of `find_changes`."""
    previous = _get_previous_store(store)
    for table in _COMPARED:
        if not store.get_path(table).exists():
            previous.save(table, table.empty(), data_version="")
            continue
        with atomic_write(previous.get_path(table)) as copy:
            shutil.copyfile(store.get_path(table), copy)


def describe_changes(changes: pd.DataFrame) -> list[str]:
    """Return one line of counts each for forms, rows and exclusions, and one line per changed score."""
    lines = []
    for kind in ("form", "row", "exclusion"):
        counts = changes["change"][changes["kind"] == kind].value_counts()
        phrases = ", ".join(f"{count:,} {change}" for change, count in counts.items())
        lines.append(f"{kind.capitalize()}s: {phrases or 'the same'}")
    scores = changes[changes["kind"] == "score"]
    for subject, before, after in zip(scores["subject"], scores["before"], scores["after"], strict=True):
        change = f"{before or 'none'} → {after or 'none that is up to date'}"
        lines.append(f"CER and exact match, {subject}: {change}")
    return lines if len(scores) else [*lines, "Scores: the same"]
