"""Finds cells that are read as written but probably mean something else."""

import re
import unicodedata
from collections.abc import Iterator

import pandas as pd

from romani_assets.form_transfer.forms import HOMOGLYPHS, is_placeholder, normalize_form, split_forms
from romani_assets.form_transfer.readers.base import Notice

# Without the Greek letters that IPA uses.
_GREEK_OR_CYRILLIC = re.compile("(?![βγθχ])[\u0370-\u052f]")
_LATIN = re.compile("[a-z\u00df-\u02af\u1e00-\u1eff]")
_WORD = re.compile(r"[\w\u0300-\u036f]+")
_NOTATION = re.compile(r"[()\[\],;/\\?]")


def find_cell_notices(corrected_forms: pd.DataFrame, reviews: pd.DataFrame) -> Iterator[Notice]:
    """Yield notices of mixed scripts, and of notation in verbatim forms, in the cells that have no review."""
    reviewed = set(zip(reviews["sample_id"], reviews["item_id"], reviews["source_cell"], strict=True))
    cells = corrected_forms["cell"]
    has_notation = corrected_forms["verbatim"] & cells.str.contains(_NOTATION)
    candidates = corrected_forms[cells.str.contains(_GREEK_OR_CYRILLIC) | has_notation]
    columns = ["sample_id", "item_id", "cell", "layout", "verbatim", "file", "row"]
    for sample, item, cell, layout, verbatim, file, row in candidates[columns].to_numpy():
        if (sample, item, cell) in reviewed:
            continue
        if letters := _find_homoglyphs(cell.lower()):
            names = ", ".join(f"U+{ord(char):04X} ({unicodedata.name(char).lower()})" for char in letters)
            message = f"{sample} item {item} mixes scripts in one word: it has {names}. Retype or review it."
            yield Notice(file, row, "mixed_script", message)
        forms = (normalize_form(form, True) for form in split_forms(cell, layout, verbatim)[0])
        if verbatim and (marks := _NOTATION.findall("".join(f for f in forms if not is_placeholder(f)))):
            message = (
                f"{sample} item {item} has {' '.join(dict.fromkeys(marks))} in a form, where it counts as "
                "letters. If it is notation, correct or review the form."
            )
            yield Notice(file, row, "notation", message)


def find_similar_item_ids(raw_exports: pd.DataFrame) -> Iterator[Notice]:
    """Yield a notice for each item id that differs from an earlier one only in case, width or a final dot."""
    items = raw_exports[["item_id", "file", "row"]].drop_duplicates("item_id")
    first_spellings: dict[str, str] = {}
    for item, file, row in items.to_numpy():
        key = unicodedata.normalize("NFKC", item).casefold().removesuffix(".")
        if (other := first_spellings.setdefault(key, item)) != item:
            message = f"{item!r} and {other!r} are separate items. If they are one, spell them alike."
            yield Notice(file, row, "similar_item_ids", message)


def _find_homoglyphs(text: str) -> list[str]:
    """Return the letters of a mixed-script word that look like letters of its other script.

    A letter without a Latin look-alike, such as ь in a Slavic transcription, is not reported.
    """
    homoglyphs: list[str] = []
    for word in _WORD.findall(text):
        latin, other = _LATIN.findall(word), _GREEK_OR_CYRILLIC.findall(word)
        latin_suspects = [letter for letter in latin if letter in HOMOGLYPHS.values()]
        if len(other) > len(latin) and len(latin_suspects) == len(latin):
            homoglyphs += latin_suspects
        elif latin:
            homoglyphs += [letter for letter in other if letter in HOMOGLYPHS]
    return list(dict.fromkeys(homoglyphs))
