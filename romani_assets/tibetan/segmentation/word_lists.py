"""Conversion of a pack's word lists to the forms that botok's trie would contain."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from botok import BoSyl, TokChunks

from romani_assets.tibetan.script import TSEK, split_syllables
from romani_assets.tibetan.segmentation.lexicon import (
    AMBIGUOUS_POS,
    EMPTY_POS,
    NO_POS,
    UNKNOWN,
    Entry,
    FormChanges,
    Lexicon,
    get_prefixes,
)
from romani_assets.tibetan.segmentation.pack import Pack

_PLAIN_WORD = re.compile("[ཀ-ཨི-ོྐ-ྼ]+(?:་[ཀ-ཨི-ོྐ-ྼ]+)*")
_GRAMMAR = BoSyl()

# For each file, the field count and the part of speech of a form's entry with the most fields.
_EntriesByPath = dict[str, tuple[int, str]]


class WordLists(NamedTuple):
    """`frequencies` has every listed word. `user_words` and `banned_forms` come from adjustments/."""

    lexicon: Lexicon
    frequencies: dict[str, int]
    user_words: set[str]
    banned_forms: set[str]


@cache
def _inflect_syllable(syllable: str) -> tuple[tuple[str, int], ...]:
    return tuple((form, particle["len"]) for form, particle in _GRAMMAR.get_all_affixed(syllable) or ())


@cache
def inflect_word(word: str) -> Mapping[str, int]:
    """Map `word` with each particle that it can take to the length of that particle."""
    stem, tsek, last = word.rpartition(TSEK)
    return {stem + tsek + form: length for form, length in _inflect_syllable(last)}


def get_forms(word: str) -> tuple[str, ...]:
    """Return `word` and its inflected forms."""
    return word, *inflect_word(word)


def compute_changes(lexicon: Lexicon, added: Iterable[str], removed: Iterable[str]) -> FormChanges:
    """Return the changes to the forms of `lexicon` when a pack's adjustments add and remove these words."""
    changes: FormChanges = {form: None for word in removed for form in get_forms(word)}
    for word in added:
        for form, length in inflect_word(word).items():
            if form not in lexicon.forms:
                changes.setdefault(form, (length, NO_POS))
        changes[word] = UNKNOWN
    return changes


def read_word_lists(pack: Pack) -> WordLists:
    """Build the lexicon that botok would build from `pack`."""
    word_entries: defaultdict[str, _EntriesByPath] = defaultdict(dict)
    inflected_entries: defaultdict[str, _EntriesByPath] = defaultdict(dict)
    particle_lengths: dict[str, int] = {}
    frequencies: dict[str, int] = {}
    user_words = set()
    for path, _, cells in pack.iter_entries():
        form, pos, lemma, sense, count = [*cells, "", "", "", ""][:5]
        if not (word := _parse_form(form)):
            continue
        field_count = bool(lemma or pos or len(cells) == 1) + bool(pos) + bool(sense) + bool(count)
        entry = (field_count, NO_POS if pos in EMPTY_POS else pos)
        forms = inflect_word(word)
        for entries in (word_entries[word], *(inflected_entries[form] for form in forms)):
            if path not in entries or entries[path][0] < field_count:
                entries[path] = entry
        if not _is_uninflected(path):
            particle_lengths.update(forms)
        frequencies[word] = max(frequencies.get(word, 0), int(count or 0))
        if path.startswith("adjustments"):
            user_words.add(word)

    table: dict[str, Entry] = {}
    for form, length in particle_lengths.items():
        # An entry of an uninflected list reaches these forms only if botok reads that list last.
        entries = inflected_entries[form]
        inflected = {path: entry for path, entry in entries.items() if not _is_uninflected(path)}
        table[form] = (length, _select_pos(entries, inflected))
    table.update((word, (0, _select_pos(entries))) for word, entries in word_entries.items())
    prefixes = get_prefixes(table)
    removed = [_parse_form(text) for path in pack.get_paths("remove") for _, text in pack.iter_rows(path)]
    banned = {form for word in removed if word for form in get_forms(word)}
    for form in banned:
        table.pop(form, None)
        frequencies.pop(form, None)
    return WordLists(Lexicon(table, prefixes), frequencies, user_words, banned)


def _parse_form(text: str) -> str:
    word = text.strip().rstrip(TSEK)
    if _PLAIN_WORD.fullmatch(word) and TSEK.join(split_syllables(word)[1]) == word:
        return word
    with warnings.catch_warnings(action="ignore"):
        return TSEK.join(TokChunks(text).get_syls())


def _is_uninflected(path: str) -> bool:
    return "/words_non_inflected/" in path


def _select_pos(*alternatives: _EntriesByPath) -> str:
    """Return the part of speech of the entries with the most fields, or AMBIGUOUS_POS if they disagree."""
    candidates: set[str] = set()
    for entries in alternatives:
        max_count = max(entries.values())[0]
        candidates.update([pos for field_count, pos in entries.values() if field_count == max_count])
    return candidates.pop() if len(candidates) == 1 else AMBIGUOUS_POS
