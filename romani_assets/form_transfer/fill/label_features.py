"""The features of each candidate label in each column: count estimates pooled over the sources."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from romani_assets.form_transfer.array_types import Booleans, Floats, Integers
from romani_assets.form_transfer.fill.columns import Columns
from romani_assets.form_transfer.fill.form_table import Alphabet, Vocabulary
from romani_assets.form_transfer.fill.label_counts import CandidateCounts
from romani_assets.form_transfer.systems.transducer.alignment import Aligner
from romani_assets.form_transfer.systems.transducer.symbols import VOWEL, get_base_name

# The pseudocount with which a context inherits its parent's estimate.
_SOURCE_BACKOFF = 2.5


class LabelProperties(NamedTuple):
    # By label: its first and last code point, or 0, and its length.
    firsts: Integers
    lasts: Integers
    lengths: Integers
    # Matrices over pairs of code points: pointwise mutual information, then kinds of graphic similarity.
    similarities: list[Floats]


def compute_label_properties(labels: Vocabulary, alphabet: Alphabet, aligner: Aligner) -> LabelProperties:
    """Tabulate the properties of all `labels` and of all pairs of segments."""
    texts, segments = labels.texts, alphabet.segments.texts
    firsts, lasts = (np.array([ord(text[index]) if text else 0 for text in texts]) for index in (0, -1))
    information = aligner.compute_similarities("".join(map(chr, range(len(segments)))))
    information[0], information[:, 0], information[0, 0] = 0, 0, 2
    keys = np.array([(get_base_name(segment), segment[0], segment[1:]) for segment in segments], dtype=object)
    similarities = [information, *(ids[:, None] == ids for ids, _ in map(pd.factorize, keys.T))]
    lengths = np.array(list(map(len, texts)))
    return LabelProperties(firsts, lasts, lengths, [matrix.astype(np.float32) for matrix in similarities])


def mask_candidates(candidates: Integers) -> Booleans:
    """Return the mask of the labels in `candidates` and of the last one, which stands for all others."""
    return (candidates >= 0) | (np.arange(candidates.shape[1]) == candidates.shape[1] - 1)


def compute_label_features(columns: Columns, counts: CandidateCounts, properties: LabelProperties) -> Floats:
    """Return [column, candidate, feature] features. Feature 0 is an estimate of the log probability."""
    builder = _FeatureBuilder(columns, counts, properties)
    features = builder.list_count_features() + builder.list_copy_features() + builder.list_column_features()
    stacked = np.empty((len(features), *counts.candidates.shape), np.float32)
    for index, values in enumerate(features):
        stacked[index] = values
    return stacked.transpose(1, 2, 0)


class _FeatureBuilder:
    """A pooling is a [column, observation] matrix that averages the sources of each column."""

    def __init__(self, columns: Columns, counts: CandidateCounts, properties: LabelProperties) -> None:
        self._columns, self._counts, self._properties = columns, counts, properties
        self._column, self._source_labels = columns.source_columns, columns.source_features["y"]
        self._source_counts = np.bincount(self._column)
        self._boundaries = np.r_[0, self._source_counts.cumsum()]
        self._nearest = self._boundaries[:-1]
        self._second_nearest = np.minimum(self._nearest + 1, self._boundaries[1:] - 1)
        self._weighted = self._create_pooling(columns.source_weights)
        self._uniform = self._create_pooling(columns.source_cognacy)

        self._is_label, self._valid = counts.candidates >= 0, mask_candidates(counts.candidates)
        self._is_same = (counts.candidates[self._column] == self._source_labels[:, None]).astype(np.float32)
        rows = properties.firsts[self._source_labels, None] * len(properties.similarities[0])
        pairs = rows + properties.firsts[counts.candidates][self._column]
        self._similarities = [matrix.take(pairs) for matrix in properties.similarities]

    def list_count_features(self) -> list[Floats | Booleans]:
        weighted, uniform, normalize = self._weighted, self._uniform, self._normalize_logs
        pooled_counts, sample_counts, *context_counts = self._counts.by_source
        frequency = _smooth_counts(self._counts.by_column[0], np.float32(0.1), 1)
        chance = (0.4 * frequency * self._is_label)[self._column]
        prior = np.minimum(np.exp(self._similarities[0]) * chance, 0.6)
        prior += 0.3 * self._is_same + 0.003
        prior[:, -1] = 0.1
        prior /= _sum_candidates(prior)
        pooled = _smooth_counts(pooled_counts, prior, _SOURCE_BACKOFF)
        by_sample = _smooth_counts(sample_counts, pooled, _SOURCE_BACKOFF)
        by_context = [_smooth_counts(counts, by_sample, _SOURCE_BACKOFF) for counts in context_counts]
        estimate = sum(by_context[1:], by_context[0]) / len(by_context)
        logs, mean = np.log(estimate), weighted @ estimate

        def summarize(values: Floats) -> Floats:
            return np.array([np.log(weighted @ values), normalize(weighted @ np.log(values))])

        pooled_summary, sample_summary = summarize(pooled), summarize(by_sample)
        # Weights a source by how peaked its estimate is.
        peaked = self._create_pooling(self._columns.source_weights * _sum_candidates(by_sample**2)[:, 0] ** 3)
        naive_bayes = (uniform @ logs - 0.3 * np.log(frequency)) * np.sqrt(self._source_counts)[:, None]
        return [
            normalize((weighted @ logs + uniform @ logs) / 2),
            *(np.log(mean), mean, uniform @ estimate, normalize(uniform @ logs), normalize(peaked @ logs)),
            np.maximum(normalize(np.clip(naive_bayes, -30, 30)), -8),
            *(logs[self._nearest], logs[self._second_nearest], mean.max(axis=1, keepdims=True)),
            normalize(weighted @ np.log(prior)),
            *(np.log(frequency), np.log(self._counts.by_column[0] + 0.2)),
            *(*pooled_summary, *(sample_summary - pooled_summary)),
            (uniform @ np.square(np.square(by_sample))) ** 0.25,
            *(np.log1p(weighted @ _sum_candidates(pooled_counts)), np.log1p(weighted @ sample_counts)),
            np.log1p(weighted @ _sum_candidates(sample_counts)),
            *(normalize(weighted @ np.log(values)) - sample_summary[1] for values in by_context),
            *(counts / (_sum_candidates(counts) + 1) for counts in self._counts.by_column),
        ]

    def list_copy_features(self) -> list[Floats | Booleans]:
        """Compare each candidate with the sources' own labels."""
        candidates, is_label, is_same = self._counts.candidates, self._is_label, self._is_same
        firsts, lasts, lengths, _ = self._properties
        share = self._weighted @ is_same
        agreements = [
            (values[candidates][self._column] == values[self._source_labels, None]).astype(np.float32)
            for values in (lengths, lasts)
        ]
        return [
            *(share, np.log(share + 0.01), share.max(axis=1, keepdims=True), self._uniform @ is_same),
            *(is_same[self._nearest], is_same[self._second_nearest]),
            *((self._weighted @ values) * is_label for values in self._similarities + agreements),
            *(~is_label, is_label & (lengths[candidates] == 0), is_label & (lengths[candidates] > 1)),
            is_label & (firsts[candidates] == self._columns.features["x"][:, None]),
        ]

    def list_column_features(self) -> list[Floats | Booleans]:
        """Return the features that a column's candidates share."""
        features = self._columns.features
        position, size = features["position"], features["size"]
        gap_share = self._weighted @ (self._properties.lengths[self._source_labels] == 0)
        shared = (
            *(position == 0, position == 1, position == size - 2, position == size - 1, np.log(size)),
            *(features["class"] == VOWEL, features["rank"] > 0, gap_share),
            *(np.log(self._source_counts), np.bincount(self._column, self._columns.source_weights)),
            *(np.roll(gap_share, 1) * (position > 1), np.roll(gap_share, -1) * (position < size - 2)),
        )
        return [values[:, None] for values in shared]

    def _create_pooling(self, weights: Floats) -> csr_array:
        shares = (weights / np.bincount(self._column, weights)[self._column]).astype(np.float32)
        return csr_array((shares, np.arange(len(shares)), self._boundaries))

    def _normalize_logs(self, logs: Floats) -> Floats:
        return logs - np.log(_sum_candidates(np.exp(logs) * self._valid) + 1e-20)


def _sum_candidates(values: Floats) -> Floats:
    # Several times faster than ndarray.sum over a short last axis.
    return values @ np.ones((values.shape[1], 1), np.float32)


def _smooth_counts(counts: Floats, prior: Floats | np.float32, pseudocount: float) -> Floats:
    return (counts + pseudocount * prior) / (_sum_candidates(counts) + pseudocount)
