"""Selection of the words to add to the pack and to remove from it, by their counts in the gold."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from operator import sub
from sys import intern
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from romani_assets.tibetan.script import TSEK, Clause, split_at, split_syllables
from romani_assets.tibetan.segmentation.lexicon import SYLLABLE_ENDS, UNKNOWN, get_prefixes, normalize_word
from romani_assets.tibetan.segmentation.word_lists import WordLists, get_forms, inflect_word

# A listed compound is removed if its probability of being a word of the gold is below this.
MIN_WORD_PROBABILITY = 0.37
# Compounds that occur at most this often train the prior for those that never occur.
MAX_RARE_COUNT = 3
DESCENT_STEPS = 100


class WordCounts(NamedTuple):
    """How often a string is a gold word, extends past the end of one, or is a host with a particle."""

    correct: Counter[str]
    too_long: Counter[str]
    affixed: Counter[str]


class GoldWord(NamedTuple):
    """A word in word list spelling, and its range of syllable indices."""

    entry: str
    start: int
    end: int
    has_particle: bool


class ParsedClause(NamedTuple):
    """A clause's syllables, and its gold words without the affixed particles."""

    syllables: list[str]
    words: list[GoldWord]


def parse_clause(clause: Clause) -> ParsedClause:
    """Align the gold words of `clause` with its syllables."""
    texts = split_at(clause.text, sorted(clause.word_starts))
    words, start, is_particle = [], 0, False
    for number, text in enumerate(texts, 1):
        entry = normalize_word(text)[:-1]
        end = start + entry.count(TSEK) + 1
        has_particle = number < len(texts) and text[-1] not in SYLLABLE_ENDS
        if not is_particle:
            # A particle replaces its host's final a-chung.
            if has_particle and not inflect_word(entry) and inflect_word(entry + "འ"):
                entry += "འ"
            words.append(GoldWord(intern(entry), start, end, has_particle))
        start, is_particle = end - has_particle, has_particle
    return ParsedClause(list(map(intern, split_syllables(clause.text)[1])), words)


class Vocabulary:
    """Counts words in each fold once, so that a lexicon can be selected without any one fold."""

    def __init__(self, lists: WordLists, folds: list[Sequence[ParsedClause]], protected: set[str]) -> None:
        self._lists, self._protected = lists, protected
        gold_words = {word.entry for fold in folds for clause in fold for word in clause.words}
        self._words_by_form: defaultdict[str, list[str]] = defaultdict(list)
        for word in sorted(gold_words | lists.frequencies.keys()):
            for form in get_forms(word):
                self._words_by_form[form].append(word)
        self._prefixes = get_prefixes(self._words_by_form)
        fold_counts = list(map(self._count_words, folds))
        self.total_counts = WordCounts(*(sum(counts, Counter()) for counts in zip(*fold_counts, strict=True)))
        differences = (map(sub, self.total_counts, counts, strict=True) for counts in fold_counts)
        self.out_of_fold_counts = list(map(WordCounts._make, differences))
        self._compounds = sorted(word for word in lists.frequencies if TSEK in word)
        # botok removes a word's inflected forms with it, even those that it shares with another word.
        self._homographs = {
            word: {other for form in get_forms(word) for other in self._words_by_form[form]} - {word}
            for word in self._compounds
        }
        self._prior = _CompoundPrior(self._compounds, lists)

    def _count_words(self, clauses: Iterable[ParsedClause]) -> WordCounts:
        counts = WordCounts(Counter(), Counter(), Counter())
        for syllables, words in clauses:
            for word in words:
                counts.correct[word.entry] += 1
                form = TSEK.join(syllables[word.start : word.end])
                if word.has_particle:
                    counts.affixed[form] += 1
                for index in range(word.end, len(syllables)):
                    if form not in self._prefixes:
                        break
                    form = f"{form}{TSEK}{syllables[index]}"
                    if entries := self._words_by_form.get(form):
                        counts.too_long[form if form in entries else entries[0]] += 1
        return counts

    def select_words(self, counts: WordCounts) -> tuple[list[str], list[str]]:
        """Return the words to add and the words to remove, given `counts`."""
        lists = self._lists
        added = {
            word
            for word, count in counts.correct.items()
            if word not in lists.frequencies
            and count > counts.too_long[word] + counts.affixed[word]
            and (not lists.banned_forms or lists.banned_forms.isdisjoint(get_forms(word)))
        }
        correct = np.array([counts.correct.get(word, 0) for word in self._compounds])
        total = correct + [counts.too_long.get(word, 0) for word in self._compounds]
        priors = self._prior.fit_predict(counts.correct, correct, total)
        probabilities = (correct + priors) / (total + 1)
        removable = {self._compounds[index] for index in np.flatnonzero(probabilities < MIN_WORD_PROBABILITY)}
        removable -= self._protected
        kept = (lists.frequencies.keys() - removable) | added
        return sorted(added), sorted(word for word in removable if self._homographs[word].isdisjoint(kept))


class _CompoundPrior:
    """A logistic regression for the probability that a listed compound is a word of the gold."""

    def __init__(self, compounds: Sequence[str], lists: WordLists) -> None:
        feature_ids: dict[Hashable, int] = {}
        cells = [
            (row, feature_ids.setdefault(feature, len(feature_ids)))
            for row, word in enumerate(compounds)
            for feature in _extract_features(word, lists)
        ]
        self._features = _build_indicators(cells, len(compounds), len(feature_ids))
        self._sizes = np.array([min(word.count(TSEK), 4) for word in compounds], int)
        self._outer_syllables = [[word.split(TSEK)[index] for word in compounds] for index in (0, -1)]

    def fit_predict(self, word_counts: Counter[str], correct: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Fit the rare compounds, each `correct` times a word in `total` matches, and predict all of them."""
        counts = [[word_counts.get(s, 0) for s in syllables] for syllables in self._outer_syllables]
        first, last = np.minimum(np.log1p(counts) / math.log(3) + 0.5, 5).astype(int)
        count_features = [
            _build_indicators(np.c_[: len(total), self._sizes * 6 + bucket], len(total), 30)
            for bucket in (first, last, np.minimum(first, last))
        ]
        features = sparse.hstack([self._features, *count_features], format="csr")
        is_rare = (total > 0) & (total <= MAX_RARE_COUNT)
        return special.expit(features @ _fit_logistic(features[is_rare], correct[is_rare] / total[is_rare]))


def _fit_logistic(features: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Fit ridge weights by Nesterov descent. SciPy's solvers use BLAS threads, which stall under load."""
    curvature = features.T @ features.sum(axis=1) / 4 + 1
    weights = lookahead = np.zeros(features.shape[1])
    transposed = features.T.tocsr()
    for step in range(DESCENT_STEPS):
        gradient = transposed @ (special.expit(features @ lookahead) - targets) + lookahead
        previous, weights = weights, lookahead - gradient / curvature
        lookahead = weights + step / (step + 3) * (weights - previous)
    return weights


def _extract_features(word: str, lists: WordLists) -> Iterator[Hashable]:
    forms = lists.lexicon.forms
    first, *middle, last = word.split(TSEK)
    size = min(len(middle), 3)
    first_pos, last_pos = (forms.get(syllable, UNKNOWN)[1] for syllable in (first, last))
    frequency = min(round(math.log(lists.frequencies[word] + 1, 3)), 5)
    for feature in (("bias",), ("pos", forms[word][1]), ("frequency", frequency), ("last", last)):
        yield feature
        yield (*feature, size)
    yield "first", first
    yield "outer_pos", first_pos, last_pos, size
    yield "last_pos", last_pos, size
    yield from (("middle", syllable) for syllable in middle)
    yield from (("particle", part[-1]) for part in (first, *middle) if forms.get(part, UNKNOWN)[0])


def _build_indicators(cells: ArrayLike, *shape: int) -> sparse.csr_array:
    """Return a matrix of `shape` with a 1 at each (row, column) in `cells`."""
    rows, columns = np.array(cells, int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
