"""The gold and the pack as integer arrays, from which the best-path scores are learned."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from romani_assets.tibetan.script import TSEK
from romani_assets.tibetan.segmentation import best_path
from romani_assets.tibetan.segmentation.best_path import CLAUSE_EDGE, TRANSLITERATED, UNSEEN, split_particle
from romani_assets.tibetan.segmentation.lexicon import get_prefixes
from romani_assets.tibetan.segmentation.vocabulary import ParsedClause
from romani_assets.tibetan.segmentation.word_lists import WordLists


class Counts(NamedTuple):
    """Counts in the gold, by word id, syllable id or pair id. The last axis of 2 is (no, yes)."""

    is_word: np.ndarray
    is_inside_word: np.ndarray
    has_particle: np.ndarray
    joins_left: np.ndarray
    joins_right: np.ndarray
    pair_joins: np.ndarray


class Corpus:
    """Arrays over the gold's concatenated syllables, over the words and over the pairs of syllables."""

    def __init__(self, folds: Sequence[Sequence[ParsedClause]], lists: WordLists) -> None:
        self.lists = lists
        text = [syllable for fold in folds for clause in fold for syllable in clause.syllables]
        syllables = {*text, *(syllable for word in lists.frequencies for syllable in word.split(TSEK))}
        hosts = {syllable: split_particle(syllable)[0] for syllable in syllables}
        self._index_text(folds, [bool(hosts[syllable]) for syllable in text])
        words = set(lists.frequencies)
        for start, end in pairwise(np.flatnonzero(self.is_boundary).tolist()):
            last = hosts[text[end - 1]] if self.has_particle[end - 1] else text[end - 1]
            words.add(TSEK.join([*text[start : end - 1], last]))
        # Syllables come first among the words, so a syllable's id is also its word id.
        self.syllables = [CLAUSE_EDGE, UNSEEN, best_path.UNSEEN_TRANSLITERATED]
        self.syllables += sorted({*syllables, *hosts.values()} - {""})
        self.words = self.syllables + sorted(word for word in words if TSEK in word)
        word_ids = {word: index for index, word in enumerate(self.words)}
        self.ids = np.array([word_ids[syllable] for syllable in text])
        self.host_ids = np.array([word_ids.get(hosts.get(syllable, ""), 0) for syllable in self.syllables])
        self._index_words(word_ids)
        self._index_pairs(word_ids)
        # The keys of each score table, in the order of the feature matrix's rows.
        by_syllable = dict.fromkeys(best_path.SYLLABLE_TABLES, self.syllables)
        self.table_keys = {best_path.WORD: self.words, **by_syllable, best_path.PAIR: self.pairs}
        self._find_matches(text, hosts, word_ids)

    def _index_text(self, folds: Sequence[Sequence[ParsedClause]], has_host: Sequence[bool]) -> None:
        """Store each syllable's clause, fold and position, and the gold's boundaries and particles."""
        clauses = [clause for fold in folds for clause in fold]
        lengths = np.array([len(clause.syllables) for clause in clauses])
        offsets = lengths.cumsum() - lengths
        self.clauses = np.arange(len(clauses)).repeat(lengths)
        self.folds = np.arange(len(folds)).repeat(list(map(len, folds)))[self.clauses]
        self.positions = np.arange(len(has_host)) - offsets[self.clauses]
        self.is_final = self.positions == lengths[self.clauses] - 1
        # Index i is a boundary if a gold word starts at syllable i. The last index is the end of the text.
        self.is_boundary = np.append(self.positions == 0, True)
        self.has_particle = np.zeros(len(has_host), bool)
        for clause, offset in zip(clauses, offsets.tolist(), strict=True):
            for word in clause.words:
                last = offset + word.end - 1
                self.is_boundary[last + 1] = True
                self.has_particle[last] = word.has_particle and has_host[last]

    def _index_words(self, word_ids: dict[str, int]) -> None:
        """Store the parts (syllables) of all words as parallel arrays, and each word's entry in the pack."""
        parts, lists = [word.split(TSEK) for word in self.words], self.lists
        self.sizes = np.array(list(map(len, parts)))
        self.part_ids = np.array([word_ids[syllable] for syllables in parts for syllable in syllables])
        self.part_words = np.arange(len(parts)).repeat(self.sizes)
        self.first_parts, self.last_parts = self.sizes.cumsum() - self.sizes, self.sizes.cumsum() - 1
        # 0, 1 and 2 stand for first, middle and last.
        self.part_positions = np.ones(len(self.part_ids), int)
        self.part_positions[self.last_parts], self.part_positions[self.first_parts] = 2, 0
        self.prefix_words = np.array([word_ids.get(TSEK.join(syllables[:-1]), 0) for syllables in parts])
        self.suffix_words = np.array([word_ids.get(TSEK.join(syllables[1:]), 0) for syllables in parts])
        self.in_pack = np.array([word in lists.frequencies for word in self.words])
        self.is_user_word = np.array([word in lists.user_words for word in self.words])
        self.is_banned = np.array([word in lists.banned_forms for word in self.words])
        self.frequencies = np.array([lists.frequencies.get(word, 0) for word in self.words])
        forms = lists.lexicon.forms
        self.pos = _hash_strings(forms[word][1] if word in lists.frequencies else "" for word in self.words)
        self.particles = _hash_strings(split_particle(syllable)[1] for syllable in self.syllables)
        self.is_transliterated = np.array([bool(TRANSLITERATED.search(s)) for s in self.syllables])

    def _index_pairs(self, word_ids: dict[str, int]) -> None:
        """Store the id of the pair that ends at each syllable of the text and at each part, or else 0."""
        ids = np.append(self.ids, self.part_ids)
        is_first = np.append(self.positions, self.part_positions) == 0
        codes = np.where(is_first, 0, np.roll(ids, 1) * len(self.words) + ids)
        codes, pair_ids = np.unique(codes, return_inverse=True)
        self.pair_ids, self.part_pair_ids = np.split(pair_ids, [len(self.ids)])
        pairs = (divmod(code, len(self.words)) for code in codes[1:].tolist())
        self.pairs = [UNSEEN, *(f"{self.words[left]}{TSEK}{self.words[right]}" for left, right in pairs)]
        self.pair_words = np.array([word_ids.get(pair, 0) for pair in self.pairs])

    def _find_matches(self, text: Sequence[str], hosts: dict[str, str], word_ids: dict[str, int]) -> None:
        """Store the start, end, word id and particle flag of every occurrence of a word in `text`."""
        prefixes, is_final, matches = get_prefixes(self.words), self.is_final.tolist(), list[int]()
        for start in range(len(text)):
            stem = ""
            for last in range(start, len(text)):
                form, host = stem + text[last], hosts[text[last]]
                if form in word_ids:
                    matches += start, last + 1, word_ids[form], 0
                if host and stem + host in word_ids:
                    matches += start, last + 1, word_ids[stem + host], 1
                if is_final[last] or form not in prefixes:
                    break
                stem = form + TSEK
        self.matches = starts, ends, _, splits = np.array(matches).reshape(-1, 4).T
        boundaries = np.flatnonzero(self.is_boundary)
        # The index of the gold word that contains each syllable.
        self.gold_indices = self.is_boundary[:-1].cumsum() - 1
        gold_ends = boundaries[self.gold_indices[starts] + 1]
        has_gold_particle = splits == self.has_particle[ends - 1]
        self.is_gold = self.is_boundary[starts] & (ends == gold_ends) & has_gold_particle
        self.is_aligned = self.is_boundary[starts] & (ends >= gold_ends)
        self.is_inside = ~self.is_aligned & (ends <= gold_ends)

    def count_events(self, is_counted: np.ndarray) -> Counts:
        """Count the syllables where `is_counted` is true, and the matches that start at them."""

        def count_flags(ids: np.ndarray, flags: np.ndarray, mask: np.ndarray, size: int) -> np.ndarray:
            return np.bincount((2 * ids + flags)[mask], minlength=2 * size).reshape(-1, 2)

        starts, _, words, _ = self.matches
        joins, size, has_left = ~self.is_boundary, len(self.syllables), is_counted & (self.positions > 0)
        return Counts(
            count_flags(words, self.is_gold, is_counted[starts] & self.is_aligned, len(self.words)),
            count_flags(words, self.is_inside, is_counted[starts], len(self.words)),
            count_flags(self.ids, self.has_particle, is_counted & ~joins[1:], size),
            count_flags(self.ids, joins[:-1], has_left, size),
            count_flags(self.ids, joins[1:], is_counted & ~self.is_final, size),
            count_flags(self.pair_ids, joins[:-1], has_left, len(self.pairs)),
        )

    def find_listed_words(self, counts: Counts) -> np.ndarray:
        """Return a mask of the words that have a score: syllables, and the words of the pack or `counts`."""
        return (self.sizes == 1) | ((self.in_pack | (counts.is_word[:, 1] > 0)) & ~self.is_banned)


def _hash_strings(strings: Iterable[str]) -> np.ndarray:
    return np.array([zlib.crc32(string.encode()) for string in strings])
