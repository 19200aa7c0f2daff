"""Conversion between gold lines and the tibetan_gold table."""

from collections.abc import Sequence
from sys import intern

import pandas as pd

from romani_assets.storage.layout import PARTITIONS
from romani_assets.tibetan import tables
from romani_assets.tibetan.gold.lines import Line
from romani_assets.tibetan.gold.partitions import Gold
from romani_assets.tibetan.script import get_starts


def join_items(items: Sequence[str] | None) -> str | None:
    """Return words or tags as a table cell."""
    return " ".join(items) if items else None


def split_items(cell: object) -> tuple[str, ...] | None:
    """Return the words or tags in a table cell, or None if it is NULL."""
    return tuple(map(intern, cell.split())) if isinstance(cell, str) else None


def build_gold_frame(gold: Gold, base_output: dict[Line, list[str]], is_model_written: bool) -> pd.DataFrame:
    """Return the rows of tibetan_gold."""
    reviewed = set(gold.reviewed)
    return tables.GOLD.from_rows(
        (
            *(line.file, line.row, partition, line in reviewed, join_items(line.words), is_model_written),
            *(line.text, join_items(line.tags), join_items(base_output.get(line))),
        )
        for partition in PARTITIONS
        for line in gold.lines[partition]
    )


def build_excluded_frame(gold: Gold) -> pd.DataFrame:
    """Return the rows of tibetan_set_aside."""
    return tables.SET_ASIDE.from_rows(
        (line.file, line.row, partition, reason, detail, join_items(line.words))
        for line, partition, reason, detail in gold.excluded
    )


def parse_lines(rows: pd.DataFrame) -> list[Line]:
    """Return the lines in `rows` of tibetan_gold."""
    lines = []
    for file, row, cell, tags, text in rows[["file", "row", "gold", "tags", "text"]].itertuples(False, None):
        words, offsets = split_items(cell) or (), get_starts(text.split())[1:]
        spaces = [i for i, start in enumerate(get_starts(words)) if start in offsets] if offsets else ()
        lines.append(Line(file, row, words, split_items(tags), frozenset(spaces)))
    return lines
