"""Detects the layout of each input file, and combines the files' cells into the raw_exports table."""

from itertools import pairwise
from pathlib import Path

import pandas as pd

from romani_assets.errors import InputError, Problem, format_suggestion
from romani_assets.form_transfer.protocol import PROTOCOL_FILE, Protocol
from romani_assets.form_transfer.readers.base import Notice, ReadContext
from romani_assets.form_transfer.readers.cldf import read_cldf_wordlist
from romani_assets.form_transfer.readers.corruption_checks import check_cell_encoding, check_coerced_ids
from romani_assets.form_transfer.readers.discovery import format_path, list_raw_files, may_be_unrelated
from romani_assets.form_transfer.readers.exports import EXPORT_LAYOUT, is_export, read_export
from romani_assets.form_transfer.readers.lingpy import is_lingpy_wordlist, read_lingpy_wordlist
from romani_assets.form_transfer.readers.predicted_forms import reject_marked_predictions
from romani_assets.form_transfer.readers.unimorph import abbreviate_slots, is_unimorph, read_unimorph
from romani_assets.form_transfer.readers.validation import add_problems, check_sample_spelling, require_cells
from romani_assets.form_transfer.readers.wide import is_wide_table, read_wide_cells
from romani_assets.tabular.grids import MAX_HEADER_ROW, TableFile

# The detector and the parser of each layout. The first that matches a file returns its raw_exports rows.
READERS = {
    is_export: read_export,
    is_lingpy_wordlist: read_lingpy_wordlist,
    is_unimorph: read_unimorph,
    is_wide_table: read_wide_cells,
}

_UNKNOWN_LAYOUT = (
    f"has no header of a known layout in its first {MAX_HEADER_ROW} rows. "
    f"Use {','.join(EXPORT_LAYOUT.required)}; or DOCULECT,CONCEPT,IPA; or meaning and a column per sample"
)


def read_raw_exports(root: Path, protocol: Protocol, context: ReadContext) -> pd.DataFrame | None:
    """Return the raw_exports table, or None if a file is unreadable."""
    problems = context.problems
    try:
        source = protocol.source.cldf
        cells = read_cldf_wordlist(root, source, context) if source else _read_raw_files(root, context)
    except InputError as error:
        problems += error.problems
        return None
    cells = require_cells(cells, ("sample_id", "item_id"), problems).reset_index(drop=True)
    samples = cells["sample_id"].unique().tolist()
    if not source:
        _check_items_in_two_files(cells, problems)
        check_coerced_ids(cells, protocol.pairs.values() or pairwise(samples), problems)
        first_rows = cells.drop_duplicates(["file", "sample_id"])
        check_sample_spelling(first_rows, protocol.samples or samples, problems)
    for sample in protocol.samples:
        if sample not in samples:
            hint = format_suggestion(sample, set(samples) - set(protocol.samples))
            message = f"no export has the sample {sample!r}. Add its rows, or remove its pair.{hint}"
            problems.append(Problem(PROTOCOL_FILE, None, message))
    return cells.assign(slot=abbreviate_slots(cells["slot"]))


def _read_raw_files(root: Path, context: ReadContext) -> pd.DataFrame:
    frames, errors = [], []
    for path in list_raw_files(root):
        display_name, reader = format_path(root, path), None
        try:
            file = TableFile(path, display_name, context.encoding)
            reject_marked_predictions(file)
            # An export with an ambiguous suffix, such as backup.txt, is more likely a copy than an input.
            if not (may_be_unrelated(path) and is_export(file, context)):
                reader = next((read for matches, read in READERS.items() if matches(file, context)), None)
            if reader is None:
                raise InputError([Problem(display_name, None, f"{_UNKNOWN_LAYOUT}.")])
            frames.append(reader(file, context))
            check_cell_encoding(frames[-1], not file.sheets, context.encoding, context.problems)
        except InputError as error:
            if reader or not may_be_unrelated(path):
                errors += error.problems
            else:
                message = "is skipped. If it holds forms, give it the suffix .tsv or .csv."
                context.notices.append(Notice(display_name, None, "skipped_file", message))
    if errors:
        raise InputError(errors)
    if not frames:
        examples = ", ".join(f"{sample}_items.csv" for sample in list(context.samples)[:6]) or "wordlist.csv"
        raise InputError([Problem("data/raw", None, f"holds no exports. Put them there: {examples}.")])
    return pd.concat(frames, ignore_index=True)


def _check_items_in_two_files(cells: pd.DataFrame, problems: list[Problem]) -> None:
    """Report overlapping files: a backup beside an export would turn every form into a duplicate."""
    sources = cells[["sample_id", "file"]].drop_duplicates()
    cells = cells[cells["sample_id"].isin(sources["sample_id"][sources.duplicated("sample_id")])]
    first_file = cells.groupby(["sample_id", "item_id"], sort=False)["file"].transform("first")
    overlaps = cells.assign(other=first_file)[first_file != cells["file"]].drop_duplicates(["file", "other"])
    message = (
        "{sample_id} item {item_id} is also in {other}. Keep one copy, and move the other out of data/raw."
    )
    add_problems(overlaps, message, problems)
