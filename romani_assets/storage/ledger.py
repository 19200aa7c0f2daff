"""The append-only ledger of sealed test items and test openings."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationError

from romani_assets.errors import InputError, Problem
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import read_text
from romani_assets.storage.layout import FORMAT_VERSION, check_format
from romani_assets.storage.locks import acquire_lock
from romani_assets.storage.schema import Column, Table

# In the study's root, because a study's .gitignore may exclude data/, reports/ and artifacts/.
LEDGER_FILE = "test_ledger.jsonl"
FORMAT_1_LEDGER_FILE = "reports/test_openings.jsonl"

FINAL_TEST, OUTSIDE, UNSEALED = OPENING_KINDS = ("final_test", "outside", "unsealed")
SEALED, FAILED = "sealed", "failed"

TEST_OPENINGS = Table(
    "test_openings",
    "Each time that test data was exposed. Failed final tests are not listed.",
    (
        Column("task", "text", "romani or tibetan."),
        Column("opening", "integer", "1 for the task's first opening, and so on."),
        Column("opened_at", "text", "The time, in UTC."),
        Column("systems", "text_list", "The systems that were tested."),
        Column("data_fingerprint", "text", "A hash of the train, dev and test data."),
        Column("model_fingerprints", "text", "A hash of each system's frozen models, as JSON."),
        Column("changed", "text_list", "What differs from the earlier openings: the data, or a system."),
        Column("kind", "text", "final_test; outside, for an outside system; unsealed, for items moved out."),
    ),
)


class LedgerEntry(BaseModel):
    """One line of the ledger. `items` are item ids or line hashes."""

    format: int
    task: str
    kind: str = FINAL_TEST
    time: str
    data: str = ""
    models: dict[str, str] = {}
    items: list[str] = []


def read_entries(root: Path, file: str = LEDGER_FILE) -> list[LedgerEntry]:
    """Return the ledger's entries in order."""
    # splitlines would also split at a U+2028 in an item id, which JSON does not escape.
    lines = read_text(root / file, file).split("\n") if (root / file).exists() else []
    entries = []
    for row, line in enumerate(lines, 1):
        if line.strip():
            try:
                entries.append(LedgerEntry.model_validate_json(line))
            except ValidationError:
                message = "is not a ledger entry. After a merge conflict, keep the entries of both sides."
                raise InputError([Problem(file, row, message)]) from None
            check_format(root / file, entries[-1].format)
    return entries


def _write_entries(root: Path, entries: Iterable[LedgerEntry]) -> None:
    write_text(root / LEDGER_FILE, "".join(f"{entry.model_dump_json()}\n" for entry in entries))


def append_entry(root: Path, task: str, kind: str, **fields: object) -> None:
    """Append an entry of `kind` for `task`, with the current time and the given LedgerEntry `fields`."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    entry = LedgerEntry.model_validate(dict(format=FORMAT_VERSION, task=task, kind=kind, time=time, **fields))
    with acquire_lock(root, "inputs"):
        _write_entries(root, [*read_entries(root), entry])


def migrate_ledger(root: Path) -> None:
    """Move the entries of a format 1 ledger, which lies under reports/, into LEDGER_FILE."""
    if (root / FORMAT_1_LEDGER_FILE).exists():
        with acquire_lock(root, "inputs"):
            entries = read_entries(root)
            missing = [entry for entry in read_entries(root, FORMAT_1_LEDGER_FILE) if entry not in entries]
            _write_entries(root, missing + entries)
            (root / FORMAT_1_LEDGER_FILE).unlink(missing_ok=True)


def read_sealed_items(root: Path, task: str) -> set[str]:
    """Return the items of `task` that were sealed and have not been unsealed since."""
    sealed: set[str] = set()
    for entry in read_entries(root):
        if entry.task == task and entry.kind in (SEALED, UNSEALED):
            sealed = sealed.union(entry.items) if entry.kind == SEALED else sealed.difference(entry.items)
    return sealed


def seal_items(root: Path, task: str, items: Iterable[str]) -> None:
    """Record those of `items` that are not sealed yet."""
    with acquire_lock(root, "inputs"):
        if new_items := set(items) - read_sealed_items(root, task):
            append_entry(root, task, SEALED, items=sorted(new_items))


def unseal_items(root: Path, task: str, items: Iterable[str]) -> None:
    """Record that `items` leave the test partition. This counts as an opening."""
    append_entry(root, task, UNSEALED, items=sorted(items))


@contextmanager
def record_opening(
    root: Path, task: str, data: str, models: Mapping[str, str], kind: str = FINAL_TEST
) -> Iterator[None]:
    """Record an opening if the block succeeds, and a failed attempt if it raises.

    Compute the test predictions inside the block, and store or show them only after it.
    """
    try:
        yield
    except BaseException:
        append_entry(root, task, FAILED, data=data, models=models)
        raise
    append_entry(root, task, kind, data=data, models=models)


def read_openings(root: Path, task: str | None = None) -> pd.DataFrame:
    """Return the TEST_OPENINGS rows of `task`, or of all tasks."""
    by_task: dict[str, list[LedgerEntry]] = defaultdict(list)
    for entry in read_entries(root):
        if entry.kind in OPENING_KINDS and task in (None, entry.task):
            entries = by_task[entry.task]
            # An export of the test inputs and the first file scored after it are one opening.
            if (
                entries
                and entries[-1].kind == entry.kind == OUTSIDE
                and entry.models
                and not entries[-1].models
            ):
                entries.pop()
            entries.append(entry)
    return TEST_OPENINGS.from_rows(
        (
            *(name, index + 1, entry.time, list(entry.models), entry.data, json.dumps(entry.models)),
            *(_find_changes(entries[:index], entry), entry.kind),
        )
        for name, entries in by_task.items()
        for index, entry in enumerate(entries)
    )


def _find_changes(earlier: list[LedgerEntry], entry: LedgerEntry) -> list[str]:
    if not earlier:
        return []
    known = {system: fingerprint for old in earlier for system, fingerprint in old.models.items()}
    changed = [system for system, fingerprint in entry.models.items() if known.get(system) != fingerprint]
    return ["data", *changed] if earlier[-1].data != entry.data else changed
