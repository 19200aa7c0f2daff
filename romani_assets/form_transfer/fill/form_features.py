"""The candidate forms of each case, pooled over its pivots, and their features for reranking."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from romani_assets.form_transfer.array_types import Booleans, Floats, Integers
from romani_assets.form_transfer.arrays import (
    concatenate_ranges,
    count_positions,
    get_offsets,
    hash_features,
    to_code_points,
)
from romani_assets.form_transfer.fill.form_table import FormTable
from romani_assets.form_transfer.fill.pivots import Cases
from romani_assets.form_transfer.fill.votes import VoteTable

# One more candidate, the last, stands for all other forms.
FORM_COUNT = 10
_MAX_ORDER = 4
_BACKOFF = 3.0


class LanguageModel:
    """Smoothed n-gram models of one sample's `words`, with one vote per item."""

    def __init__(self, words: Sequence[str], items: Integers) -> None:
        items = items.repeat(count_positions(words) - 1)
        self._tables = [
            VoteTable(keys, items, np.zeros_like(items), np.ones(len(items)), 1)
            for keys in _hash_ngrams(words)
        ]

    def score(self, words: Sequence[str], excluded_items: Integers | None) -> Floats:
        """Return a [word, order] array of log probabilities."""
        sizes = count_positions(words) - 1
        items = None if excluded_items is None else excluded_items.repeat(sizes)
        counts = [
            table.get_counts(keys, items).toarray().ravel()
            for table, keys in zip(self._tables, _hash_ngrams(words), strict=True)
        ]
        estimate, scores = np.full(sizes.sum(), 0.02), []
        for history_counts, ngram_counts in zip(counts[::2], counts[1::2], strict=True):
            estimate = (ngram_counts + _BACKOFF * estimate) / (history_counts + _BACKOFF)
            scores.append(np.add.reduceat(np.log(estimate), get_offsets(sizes)))
        return np.stack(scores, axis=1)


def _hash_ngrams(words: Sequence[str]) -> list[Integers]:
    """Return, for each order, the keys of each symbol's history and of the history with the symbol."""
    sizes = count_positions(words) - 1
    symbols = to_code_points("".join(f"{word}\0" for word in words))
    positions = concatenate_ranges(np.zeros_like(sizes), sizes)
    features = {str(back): np.roll(symbols, back) * (positions >= back) for back in range(_MAX_ORDER)}
    features["none"] = np.zeros_like(symbols)
    histories = [["none", *map(str, range(1, order))] for order in range(1, _MAX_ORDER + 1)]
    return [hash_features(features, names) for history in histories for names in (history, [*history, "0"])]


def compute_form_features(
    table: FormTable, cases: Cases, decoded: list[dict[str, float]], model: LanguageModel, leave_out: bool
) -> tuple[list[list[str]], Floats]:
    """Return each case's candidates, and [case, candidate, feature] features.

    `decoded` has the forms and probabilities of each pivot of each case, in order.
    """
    case_count, pivot_count = cases.pivots.shape
    forms: list[list[str]] = []
    by_pivot = np.zeros((case_count, FORM_COUNT, pivot_count))
    distances = np.ones((case_count, FORM_COUNT, FORM_COUNT + cases.sources.shape[1]))
    source_texts = np.array(table.texts, dtype=object)[table.words[cases.sources]].tolist()
    remaining = iter(decoded)
    for case, count in enumerate((cases.pivots >= 0).sum(axis=1).tolist()):
        mixture: defaultdict[str, float] = defaultdict(float)
        pivots = list(islice(remaining, count))
        for weight, probabilities in zip(cases.pivot_weights[case].tolist(), pivots, strict=False):
            for form, probability in probabilities.items():
                mixture[form] += weight**0.5 * probability
        best = sorted(mixture, key=mixture.__getitem__, reverse=True)[:FORM_COUNT] or source_texts[case][:1]
        forms.append(best)
        by_pivot[case, : len(best), :count] = [[each.get(form, 0) for each in pivots] for form in best]
        references = best + [""] * (FORM_COUNT - len(best)) + source_texts[case]
        distances[case, : len(best)] = cdist(best, references, scorer=Levenshtein.normalized_distance)

    counts = np.array(list(map(len, forms)))
    valid = np.arange(FORM_COUNT) < counts[:, None]
    flat_forms = [form for each in forms for form in each]
    items = table.row_items[cases.rows].repeat(counts) if leave_out else None
    ngram_scores, lengths = np.zeros((*valid.shape, _MAX_ORDER)), np.zeros(valid.shape)
    ngram_scores[valid], lengths[valid] = model.score(flat_forms, items), list(map(len, flat_forms))

    def pool(values: Floats | Booleans, weights: Floats | Booleans) -> Floats:
        return (values @ (weights / weights.sum(axis=1, keepdims=True))[:, :, None])[:, :, 0]

    is_source = cases.sources >= 0
    mixed = pool(by_pivot, cases.pivot_weights) + 1e-6 * valid
    risk = pool(distances[:, :, :FORM_COUNT], mixed)
    source_distances = distances[:, :, FORM_COUNT:]
    # These features are centered on their expectation under the mixture.
    relative = [risk, lengths, *np.diff(ngram_scores, axis=2).transpose(2, 0, 1)]
    relative += [ngram_scores[:, :, 0] / (lengths + 1)]
    relative += [pool(source_distances, each) for each in (cases.weights, cases.weights**3, is_source)]
    relative += [np.where(is_source[:, None], source_distances, 1).min(axis=2)]
    features = [
        np.log(mixed + 1e-5),
        mixed,
        np.log(pool(by_pivot, cases.pivots >= 0) + 1e-5),
        np.log(by_pivot.max(axis=2) + 1e-5),
        np.log(by_pivot[:, :, 0] + 1e-3),
        pool(np.log(by_pivot + 1e-3), cases.pivot_weights),
        pool(source_distances == 0, cases.weights),
        pool(source_distances == 0, is_source),
        *(values - pool(values[:, None], mixed) for values in relative),
    ]
    # The last candidate, all other forms, has features that describe the case.
    rest = np.log(np.maximum(1 - mixed.sum(axis=1), 0.01))
    summary = [
        np.ones(case_count),
        rest,
        mixed.max(axis=1),
        risk[:, 0],
        np.log(lengths[:, 0]),
        pool(source_distances, cases.weights)[:, 0],
        np.log(is_source.sum(axis=1)),
        cases.weights[:, 0],
    ]
    result = np.zeros((case_count, FORM_COUNT + 1, len(features) + len(summary)), np.float32)
    result[:, :-1, : len(features)] = np.stack(features, axis=2)
    result[:, -1, len(features) :] = np.stack(summary, axis=1)
    result[:, -1, 0] = rest
    return forms, result
