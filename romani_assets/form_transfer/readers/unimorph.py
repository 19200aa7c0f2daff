"""Reads UniMorph files, which have a lemma, a form and a feature bundle per row, and no header."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from romani_assets.form_transfer.forms import SLOTS, UNIMORPH
from romani_assets.form_transfer.readers.base import ReadContext, build_raw_exports
from romani_assets.form_transfer.readers.validation import add_problems, require_cells
from romani_assets.tabular.grids import TableFile, label_sheets
from romani_assets.tabular.sheets import Layout, clean_text, parse_grid

_LAYOUT = Layout(("lemma", "form", "features"), comment_prefix="#")
_PART_OF_SPEECH = re.compile(r"V(\.\w+)?|N|PROPN|ADJ|ADV|PRO|DET|ART|NUM|AUX|ADP|CONJ|COMP|PART|INTJ|CLF")
_HEADER_NAMES = {"lemma", "lexeme"}


def _parse_features(bundle: str) -> list[str]:
    """Return the part of speech, then the other features in alphabetical order."""
    features = set(re.split(r"[;|]", bundle.upper().replace(" ", ""))) - {""}
    return sorted(features, key=lambda feature: (not _PART_OF_SPEECH.fullmatch(feature), feature))


def _is_bundle(cell: str) -> bool:
    features = _parse_features(clean_text(cell))
    return len(features) > 1 and _PART_OF_SPEECH.fullmatch(features[0]) is not None


def _score_record(cells: Sequence[str]) -> int:
    """Return 1 for (lemma, form, features, ...) and for SIGMORPHON's (lemma, features, form), else 0."""
    has_bundle = len(cells) >= 3 and (_is_bundle(cells[2]) or (_is_bundle(cells[1]) and not any(cells[3:])))
    return int(has_bundle and not any(cells[4:]))


def is_unimorph(file: TableFile, context: ReadContext) -> bool:
    """Return whether an early row has a lemma, a form and a feature bundle."""
    return bool(_score_record(file.find_header(_score_record)))


def read_unimorph(file: TableFile, context: ReadContext) -> pd.DataFrame:
    """Return the raw_exports rows of `file`. Its name is the sample, and each lemma is an item."""
    frames = []
    grids = [grid for grid in file.split_grids(_score_record) if _score_record(grid.header)]
    for grid in label_sheets(grids):
        # The detected header is the first record with a bundle. Complete rows above it are records too.
        rows = [row for row in grid.preamble if len(row[1]) >= 3 and all(row[1][:3])]
        rows = [row for row in rows if row[1][0].strip().lower() not in _HEADER_NAMES]
        rows += [(grid.header_row, grid.header), *grid.rows]
        names = _LAYOUT.required if _is_bundle(grid.header[2]) else ("lemma", "features", "form")
        header = [*names, *[""] * (len(grid.header) - 3)]
        frame = parse_grid(replace(grid, header=header, rows=rows, preamble=[]), _LAYOUT, context.problems)
        name = grid.sheet.title if grid.sheet and len(grids) > 1 else file.path.name.partition(".")[0]
        frames.append(frame.assign(sample_id=clean_text(name)))
    cells = require_cells(pd.concat(frames, ignore_index=True), ["features"], context.problems)
    bundles = {bundle: _parse_features(bundle) for bundle in set(cells["features"])}
    invalid = [bundle for bundle in bundles if not any(map(_PART_OF_SPEECH.match, bundles[bundle]))]
    message = "its features are {features!r}. Write them with a part of speech, as in V;PRS;1;SG."
    add_problems(cells[cells["features"].isin(invalid)], message, context.problems)
    slots = cells["features"].map({bundle: ";".join(features) for bundle, features in bundles.items()})
    cells = cells.assign(item_id=cells["lemma"], romani_phrase=cells["form"], slot=slots)
    return build_raw_exports(cells, UNIMORPH, True, context)


def abbreviate_slots(slots: pd.Series) -> pd.Series:
    """Replace feature bundles with 1SG to 3PL, if person and number identify every bundle that has both."""
    abbreviations = {
        bundle: slot
        for bundle in slots.unique()
        for slot in SLOTS
        if {slot[0], slot[1:]} <= set(bundle.split(";"))
    }
    is_unambiguous = len(set(abbreviations.values())) == len(abbreviations)
    return slots.replace(abbreviations) if abbreviations and is_unambiguous else slots
