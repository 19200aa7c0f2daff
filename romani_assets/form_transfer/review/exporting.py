"""Writes the review queue as a workbook under reports/analysis/."""

from datetime import datetime
from itertools import count
from pathlib import Path

import pandas as pd

from romani_assets.form_transfer.forms import NO_SLOT, SLOTS
from romani_assets.form_transfer.preparation.reviews import DECISIONS
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import ANALYSIS
from romani_assets.storage.locks import acquire_lock
from romani_assets.tabular.sheets import MAX_CELL_LENGTH, clean_text
from romani_assets.tabular.writing import write_workbook

QUEUE_FORMAT_VERSION = 1

_COLUMN_WIDTHS = {
    "sample_id": 14,
    "item_id": 10,
    "form": 24,
    "slot": 8,
    "decision": 11,
    "note": 22,
    "kind": 15,
    "why": 44,
    "expected_form": 20,
    "sealed": 9,
    "meaning": 18,
    "partner_forms": 30,
    "source_cell": 50,
    "form_index": 13,
    "current_slot": 14,
    "file": 26,
    "row": 7,
    "checksum": 28,
}
_EDITABLE_COLUMNS = ("form", "slot", "decision", "note")


def hash_rows(rows: pd.DataFrame) -> list[str]:
    """Hash each queue row's text as `read_table` returns it, so that an import can detect edits."""
    cells = rows[["sample_id", "form_index", "source_cell", "form", "slot", "note"]].to_numpy()
    return [compute_fingerprint([clean_text(str(cell)).strip() for cell in row])[:8] for row in cells]


def write_queue(root: Path, rows: pd.DataFrame) -> Path:
    """Write the `rows` of a queue to a new file, as an earlier one may be open or hold decisions."""
    timestamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    with acquire_lock(root, "review"):
        for number in count(1):
            queue_id = timestamp if number == 1 else f"{timestamp}.{number}"
            path = root / ANALYSIS / f"review_queue_{queue_id}.xlsx"
            if not path.exists():
                break
        checksums = [f"q{QUEUE_FORMAT_VERSION}-{queue_id}-{n}-{h}" for n, h in enumerate(hash_rows(rows), 2)]
        frame = rows.assign(checksum=checksums)[list(_COLUMN_WIDTHS)].map(lambda c: str(c)[:MAX_CELL_LENGTH])
        unused = [name for name in ("expected_form", "sealed") if not frame[name].any()]
        choices = {"slot": (*SLOTS, NO_SLOT), "decision": DECISIONS}
        frame = frame.drop(columns=unused)
        write_workbook(path, "review queue", frame, _COLUMN_WIDTHS, _EDITABLE_COLUMNS, choices, "D2")
    return path
