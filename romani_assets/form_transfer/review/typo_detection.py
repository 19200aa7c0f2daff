"""Detects probable typos without a model: homoglyphs, rare letters and forms that deviate from their stem."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from os.path import commonprefix
from string import ascii_lowercase

import pandas as pd
from rapidfuzz.distance import Levenshtein

from romani_assets.form_transfer.forms import HOMOGLYPHS, SENTENCE_PUNCTUATION
from romani_assets.form_transfer.preparation.canonical import PARADIGM_FORM

_NOTATION = set(f" ()/-{SENTENCE_PUNCTUATION}")
# A letter is rare if it occurs in one item, or in one of this many. A smaller sample is too little evidence.
_RARITY_DENOMINATOR = 200
_MIN_STEM_LENGTH = 3
_MIN_PARADIGM_SIZE = 4

# The label of a form, and the reason to suspect it.
type Typo = tuple[int, str]


def detect_typos(forms: pd.DataFrame) -> Iterator[Typo]:
    """Yield the label of each suspect row of the canonical `forms`, with the reason."""
    yield from _detect_unusual_letters(forms)
    yield from _detect_stem_outliers(forms[forms["form_type"] == PARADIGM_FORM])


def _extract_letters(form: str) -> set[str]:
    """Return the letters of `form`. A question mark inside a word counts, as it replaces a lost letter."""
    has_lost_letter = "?" in form and any("?" in w.rstrip(SENTENCE_PUNCTUATION + ")") for w in form.split())
    return set(form) - _NOTATION | ({"?"} if has_lost_letter else set())


def _detect_unusual_letters(forms: pd.DataFrame) -> Iterator[Typo]:
    # The labels of the forms that contain a letter, by sample and letter, then by item.
    index: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for label, sample, item, text in forms[["sample_id", "item_id", "form_normalized"]].itertuples():
        for letter in _extract_letters(text):
            index[sample, letter][item].append(label)
    item_counts = forms.groupby("sample_id")["item_id"].nunique().to_dict()
    sample_counts = Counter((letter, item) for (_, letter), items in index.items() for item in items)
    study_counts = Counter(letter for letter, _ in sample_counts.elements())
    for (sample, letter), items in sorted(index.items()):
        name = f"{letter} (U+{ord(letter):04X}, {unicodedata.name(letter, 'unnamed').lower()})"
        size = item_counts[sample]
        look_alikes = [b for pair in HOMOGLYPHS.items() for a, b in (pair, pair[::-1]) if a == letter]
        intended = [c for c in look_alikes if len(index.get((sample, c), ())) > len(items)]
        is_unique = study_counts[letter] == len(items) and letter not in ascii_lowercase
        has_evidence = size >= _RARITY_DENOMINATOR or is_unique
        is_rare = has_evidence and len(items) <= max(1, size // _RARITY_DENOMINATOR)
        # The same substitution, such as 0 for o, may be made several times.
        is_non_letter = letter in "01?\ufffd" and len(items) <= max(1, size // 20)
        for item, labels in items.items():
            if intended:
                yield from ((label, f"look-alike: {name} resembles {intended[-1]}") for label in labels)
            # A letter that occurs in several forms of a paradigm is intentional.
            elif len(labels) == 1 and (is_non_letter or (is_rare and sample_counts[letter, item] == 1)):
                yield labels[0], f"rare letter: {name} is in {len(items)} of the sample's {size} items"


def _extract_last_word(form: str) -> str:
    """Return the last word without diacritics, which vary within a paradigm with stress and sound changes."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", form.rpartition(" ")[2])))


def _detect_stem_outliers(forms: pd.DataFrame) -> Iterator[Typo]:
    """Yield forms that differ from their paradigm's stem by an edit that is unique in the sample."""
    outliers: dict[tuple[str, ...], list[Typo]] = defaultdict(list)
    rows = forms[["sample_id", "item_id", "slot", "form_normalized"]].itertuples(name=None)
    for _, members in groupby(rows, lambda row: row[1:3]):
        if len(paradigm := list(members)) < _MIN_PARADIGM_SIZE:
            continue
        words = [_extract_last_word(row[-1]) for row in paradigm]
        for index, (label, sample, _, slot, text) in enumerate(paradigm):
            stem = commonprefix(words[:index] + words[index + 1 :])  # noqa: RUF071
            if edit := _find_stem_edit(stem, words[index], text):
                reason = f"far from its paradigm: the other forms start with {stem}-"
                outliers[sample, slot, *edit].append((label, reason))
    return (typos[0] for typos in outliers.values() if len(typos) == 1)


def _find_stem_edit(stem: str, word: str, form: str) -> tuple[str, str] | None:
    """Return the first edit from `stem` to `word`. The stem's last letter may alternate before a suffix."""
    if len(stem) < _MIN_STEM_LENGTH or word.startswith(stem[:-1]) or stem in form:
        return None
    edit = next(edit for edit in Levenshtein.opcodes(stem, word) if edit.tag != "equal")
    return stem[edit.src_start : edit.src_end], word[edit.dest_start : edit.dest_end]
