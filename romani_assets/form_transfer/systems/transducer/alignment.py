"""Pairwise alignment. EM learns the symbol correspondences and which word pairs are cognate.

A cognate pair is a sequence of matches and gaps, and a non-cognate pair is two independent words. Arrays
hold a batch of pairs along their last axis.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from romani_assets.form_transfer.array_types import Floats, Integers
from romani_assets.form_transfer.arrays import concatenate_ranges, get_offsets, pad_rows, to_code_points
from romani_assets.form_transfer.systems.transducer.symbols import get_family

# These limits and the scaling of each table row keep the odds of a whole pair within a float.
MAX_ALIGNED_LENGTH = 60
_MAX_ODDS = 1e8
_ROW_SCALE = 1e-4

_EM_ITERATIONS = 8
_MAX_EM_PAIRS = 6000
_BATCH_SIZE = 512
_INITIAL_GAP_SHARE = 0.15
# Pseudocounts per symbol of the alphabet.
_PRIOR_MATCHES = 3.0
_PRIOR_GAPS = 0.75
# Rare matches are discounted, so that a non-cognate pair cannot raise its own odds.
_DISCOUNT = 1.5


class Alignment(NamedTuple):
    # For each symbol of the concatenated left words, the matched index in its right word, or -1.
    partners: Integers
    # For each pair, the log odds that it is cognate.
    log_odds: Floats


class _Words(NamedTuple):
    """Concatenated words, as indices into an alphabet."""

    symbols: Integers
    lengths: Integers
    offsets: Integers

    def pad(self, indices: Integers, padding: int) -> Integers:
        """Return an array with one column for each of the words `indices`."""
        lengths = self.lengths[indices]
        symbols = self.symbols[concatenate_ranges(self.offsets[indices], lengths)]
        return pad_rows(symbols, lengths, padding).T.copy()


class _Side:
    """The alphabet, symbol frequencies and gap probabilities of the left or the right words."""

    def __init__(self, words: Sequence[str], weights: Floats, decode: Callable[[str], str]) -> None:
        self.alphabet = np.unique(to_code_points("".join(words)))
        self.families = np.array([get_family(decode(chr(code))) for code in self.alphabet])
        self._decode = decode
        self.frequencies: Floats = np.ones(len(self.alphabet))
        counts = self.count_symbols(self.encode(words), weights)
        self.frequencies = counts / counts.sum()
        self.gaps: Floats = _INITIAL_GAP_SHARE * self.frequencies

    def encode(self, words: Sequence[str]) -> _Words:
        """Index `words`. An unseen symbol becomes the most frequent one of its family, else the rarest."""
        codes = to_code_points("".join(words))
        symbols = self.alphabet.searchsorted(codes)
        for code in np.unique(codes[self.alphabet.take(symbols, mode="clip") != codes]):
            signs = np.where(self.families == get_family(self._decode(chr(code))), 1, -1)
            symbols[codes == code] = (signs * self.frequencies).argmax()
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        return _Words(symbols, lengths, get_offsets(lengths))

    def count_symbols(self, words: _Words, weights: Floats) -> Floats:
        return np.bincount(words.symbols, weights.repeat(words.lengths), len(self.alphabet)).astype(float)

    def count_gaps(self, words: _Words, weights: Floats, match_counts: Floats) -> Floats:
        prior = _PRIOR_GAPS * len(self.alphabet) * self.frequencies
        return np.maximum(self.count_symbols(words, weights) - match_counts, 0) + prior

    def score_gaps(self, words: _Words) -> Floats:
        """Return each word's log odds of being all gaps of a cognate pair, against being independent."""
        return np.add.reduceat(np.log(self.gaps / self.frequencies)[words.symbols], words.offsets)


class Aligner:
    """Fitted on weighted pairs of words of 1 to MAX_ALIGNED_LENGTH symbols.

    `decode` maps a symbol to the segment that it encodes.
    """

    def __init__(
        self, lefts: Sequence[str], rights: Sequence[str], weights: Floats, decode: Callable[[str], str] = str
    ) -> None:
        left, right = self._left, self._right = _Side(lefts, weights, decode), _Side(rights, weights, decode)
        sample = slice(None, None, len(weights) // _MAX_EM_PAIRS + 1)
        left_words, right_words = left.encode(lefts[sample]), right.encode(rights[sample])
        weights = weights[sample]
        batches = list(self._create_batches(left_words, right_words))
        mean_length = np.average(left_words.lengths + right_words.lengths, weights=weights) / 2
        # A match takes one step where two gaps take two, and so has one chance fewer to end the word.
        self._step_odds = 1 + 1 / mean_length

        # A priori a symbol matches itself, then its family, then any symbol.
        chance = np.outer(left.frequencies, right.frequencies)
        similarity = 0.5 * (left.alphabet[:, None] == right.alphabet)
        similarity += 0.3 * (left.families[:, None] == right.families)
        prior = similarity * np.sqrt(chance) + 0.3 * chance
        prior /= prior.sum()

        self._set_odds((1 - 2 * _INITIAL_GAP_SHARE) * prior)
        self._prior_log_odds = logit((0.7 * weights.sum() + 1) / (weights.sum() + 2))
        for _ in range(_EM_ITERATIONS - 1):
            log_odds, counts = self._score_gaps(left_words, right_words), np.zeros(self._odds.size)
            for indices, cells in batches:
                posterior, match_log_odds = _compute_posteriors(self._odds.take(cells))
                log_odds[indices] += match_log_odds
                posterior *= weights[indices] * expit(log_odds[indices])
                np.add.at(counts, cells.ravel(), posterior.ravel())
            cognate_weights, matches = weights * expit(log_odds), counts.reshape(self._odds.shape)[:-1, :-1]
            left_gaps = left.count_gaps(left_words, cognate_weights, matches.sum(axis=1))
            right_gaps = right.count_gaps(right_words, cognate_weights, matches.sum(axis=0))
            kept = matches**2 / (matches + _DISCOUNT)
            matches = kept + (matches - kept).sum() * chance + _PRIOR_MATCHES * len(left.alphabet) * prior
            total = matches.sum() + left_gaps.sum() + right_gaps.sum()
            left.gaps, right.gaps = left_gaps / total, right_gaps / total
            self._set_odds(matches / total)
            self._prior_log_odds = logit((cognate_weights.sum() + 1) / (weights.sum() + 2))

    def align(self, lefts: Sequence[str], rights: Sequence[str], min_probability: float) -> Alignment:
        """Maximize the expected number of correct matches, each of at least `min_probability`."""
        left_words, right_words = self._left.encode(lefts), self._right.encode(rights)
        partners, log_odds = np.empty_like(left_words.symbols), self._score_gaps(left_words, right_words)
        for indices, cells in self._create_batches(left_words, right_words):
            posterior, match_log_odds = _compute_posteriors(self._odds.take(cells))
            log_odds[indices] += match_log_odds
            lengths = left_words.lengths[indices]
            matches = _select_matches(posterior - min_probability).T[np.arange(len(cells)) < lengths[:, None]]
            partners[concatenate_ranges(left_words.offsets[indices], lengths)] = matches
        return Alignment(partners, log_odds)

    def compute_similarities(self, symbols: str) -> Floats:
        """Return the pointwise mutual information of a match between each two of `symbols`."""
        lefts, rights = self._left.encode([symbols]).symbols, self._right.encode([symbols]).symbols
        chance = np.outer(self._left.frequencies[lefts], self._right.frequencies[rights])
        return np.log(self._matches[np.ix_(lefts, rights)] / chance)

    def _set_odds(self, matches: Floats) -> None:
        """Set the odds of each match against two gaps, with a last row and column of 0 for padding."""
        odds = matches / np.outer(self._left.gaps, self._right.gaps) * self._step_odds
        self._matches, self._odds = matches, np.pad(np.minimum(odds, _MAX_ODDS), (0, 1))

    def _score_gaps(self, lefts: _Words, rights: _Words) -> Floats:
        return self._prior_log_odds + self._left.score_gaps(lefts) + self._right.score_gaps(rights)

    def _create_batches(self, lefts: _Words, rights: _Words) -> Iterator[tuple[Integers, Integers]]:
        """Yield the indices of pairs of similar length, and the flat index in `_odds` of each symbol pair."""
        order = np.argsort(np.maximum(lefts.lengths, rights.lengths), kind="stable")
        left_size, right_size = len(self._left.alphabet), len(self._right.alphabet)
        for indices in np.array_split(order, len(order) // _BATCH_SIZE + 1):
            rows, columns = lefts.pad(indices, left_size), rights.pad(indices, right_size)
            yield indices, rows[:, None] * (right_size + 1) + columns


def _run_forward(odds: Floats) -> Floats:
    """Sum the odds of all alignments of each two prefixes. A gap has odds 1, so a row is a cumulative sum."""
    table = np.zeros((odds.shape[0] + 1, odds.shape[1] + 1, odds.shape[2]))
    table[0] = 1.0
    for i, row in enumerate(odds):
        table[i + 1, 1:] = np.cumsum(table[i, :-1] * row, axis=0)
        table[i + 1] = (table[i + 1] + table[i]) * _ROW_SCALE
    return table


def _compute_posteriors(odds: Floats) -> tuple[Floats, Floats]:
    """Return the posterior of each match, and each pair's log odds summed over all alignments."""
    forward, backward = _run_forward(odds), _run_forward(odds[::-1, ::-1])[::-1, ::-1]
    total = forward[-1, -1]
    posterior = forward[:-1, :-1] * backward[1:, 1:] * odds * (_ROW_SCALE / total)
    return posterior, np.log(total) - len(odds) * np.log(_ROW_SCALE)


def _select_matches(gains: Floats) -> Integers:
    """Return each left symbol's partner, or -1, in the monotonic matching with the highest total gain."""
    left_length, right_length, pair_count = gains.shape
    best = np.zeros((left_length + 1, right_length + 1, pair_count))
    for i, row in enumerate(gains):
        best[i + 1, 1:] = np.maximum(best[i, 1:], np.maximum.accumulate(best[i, :-1] + row))
    partners = np.full((left_length, pair_count), -1)
    pairs, end = np.arange(pair_count), np.full(pair_count, right_length)
    for i in reversed(range(left_length)):
        total = best[i + 1, end, pairs]
        matched = total > best[i, end, pairs]
        end = np.where(matched, (best[i + 1] == total).argmax(axis=0) - 1, end)
        partners[i, matched] = end[matched]
    return partners
