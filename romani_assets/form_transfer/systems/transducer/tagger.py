"""The probability of each edit of a symbol in its context.

Every context gives a smoothed estimate, in which an item has one vote. The estimates are combined
log-linearly, with weights that are fitted by leave-one-item-out prediction. Arrays have a row per candidate
edit and a column per position.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.special import softmax

from romani_assets.form_transfer.array_types import Features, Floats, Integers
from romani_assets.form_transfer.arrays import (
    count_positions,
    find_indices,
    get_offsets,
    hash_features,
    to_code_points,
)
from romani_assets.form_transfer.systems.transducer.candidate_edits import (
    CANDIDATE_COUNT,
    DELETE,
    FIXED_CANDIDATE_COUNT,
    KEEP,
    CandidateEdits,
    get_edit_kinds,
)
from romani_assets.form_transfer.systems.transducer.contexts import (
    CONTEXTS,
    HISTORY_FEATURES,
    START,
    Context,
    FeatureExtractor,
)
from romani_assets.form_transfer.systems.transducer.search import beam_search
from romani_assets.form_transfer.systems.transducer.softmax import fit_softmax
from romani_assets.form_transfer.systems.transducer.word_pairs import WordPairs

# By index in CONTEXTS.
type Estimates = dict[int, Floats]

_BEAM_WIDTH = 24
# Non-cognate pairs still show which endings correspond.
_NON_COGNATE_WEIGHT = 0.1
# The pseudocount, in items, with which a context inherits its parents' estimate.
_BACKOFF = 2.5
_PRIOR = np.array([0.7, 0.07, 0.07] + [0.02] * (CANDIDATE_COUNT - FIXED_CANDIDATE_COUNT), np.float32)[:, None]
_MAX_TUNING_POSITIONS = 6000
# The initial biases towards KEEP and DELETE.
_DEFAULT_BIASES = (0.1, 0.2)
# Non-cognate pairs take part in tuning, and leave the weights underconfident on cognates.
_INVERSE_TEMPERATURE = 1.1

_HISTORY_CONTEXTS = [i for i, context in enumerate(CONTEXTS) if {*context.features} & {*HISTORY_FEATURES}]
_SOURCE_CONTEXTS = [i for i in range(len(CONTEXTS)) if i not in _HISTORY_CONTEXTS]
_HISTORY_PARENTS = {parent for i in _HISTORY_CONTEXTS for parent in CONTEXTS[i].parents} & {*_SOURCE_CONTEXTS}
_HISTORY_INPUTS = {name for i in _HISTORY_CONTEXTS for name in CONTEXTS[i].features} - {*HISTORY_FEATURES}


class Tagger:
    def __init__(self, pairs: WordPairs) -> None:
        self._extractor = FeatureExtractor(pairs.sources, pairs.slots)
        features = self._extractor.extract(pairs.sources, pairs.slots)
        sizes = count_positions(pairs.sources)
        items, weights = pairs.items.repeat(sizes), pairs.weights.repeat(sizes)
        cognacy = (_NON_COGNATE_WEIGHT + (1 - _NON_COGNATE_WEIGHT) * pairs.cognacy).repeat(sizes)
        outputs = list(chain.from_iterable(pairs.outputs))
        self._edits = CandidateEdits(features["x"], outputs, weights * cognacy)
        labels = self._edits.get_indices(features["x"], outputs)
        features |= _extract_history(features["x"], outputs, labels)

        known = labels >= 0
        features = {name: values[known] for name, values in features.items()}
        labels, items, weights, cognacy = labels[known], items[known], weights[known], cognacy[known]
        _, valid_by_symbol, symbols = self._edits.get_candidates(features["x"])
        # In contexts that pool symbols, frequent symbols are downweighted.
        pooled_cognacy = cognacy / np.sqrt(np.bincount(symbols, weights * cognacy))[symbols]
        tuning = slice(None, None, len(labels) // _MAX_TUNING_POSITIONS + 1)

        self._tables: list[tuple[Integers, Floats]] = []
        held_out: Estimates = {}
        for index, context in enumerate(CONTEXTS):
            keys, rows = np.unique(hash_features(features, context.features), return_inverse=True)
            _, voters, repeats = np.unique(items * len(keys) + rows, return_inverse=True, return_counts=True)
            votes = (cognacy if "x" in context.features else pooled_cognacy) / repeats[voters]
            counts = _count_votes(rows, labels, votes)
            self._tables.append((keys, counts))
            tuned_voters = np.unique(voters[tuning])
            voters = find_indices(tuned_voters, voters)
            own_counts = _count_votes(voters, labels, votes).take(voters[tuning], axis=1)
            other_counts = counts.take(rows[tuning], axis=1) - own_counts
            held_out[index] = _smooth_counts(context, other_counts, held_out)
            if context.features == ("class", "x"):
                # An output that only this item has would not be a candidate without it.
                valid = other_counts > 1e-3
        valid[:FIXED_CANDIDATE_COUNT] = valid_by_symbol.T[:FIXED_CANDIDATE_COUNT, symbols[tuning]]

        indicators = np.eye(CANDIDATE_COUNT, dtype=np.float32)[[KEEP, DELETE], :, None]
        inputs = np.concatenate([np.log(list(held_out.values())), indicators.repeat(valid.shape[1], axis=2)])
        initial = np.r_[[context.default_weight for context in CONTEXTS], _DEFAULT_BIASES]
        fitted = fit_softmax(inputs, valid, labels[tuning], (np.sqrt(weights) * cognacy)[tuning], initial)
        *self._weights, keep_bias, delete_bias = (_INVERSE_TEMPERATURE * fitted).tolist()
        self._biases = keep_bias * indicators[0] + delete_bias * indicators[1]

    def decode(self, words: Sequence[str], slots: Sequence[str]) -> list[dict[str, float]]:
        """Return each word's most probable targets and their probabilities, given that they are cognate."""
        features = self._extractor.extract(words, slots)
        outputs, valid, rows = self._edits.get_candidates(features["x"])
        estimates: Estimates = {}
        source_scores = self._biases + self._score_contexts(_SOURCE_CONTEXTS, features, estimates)
        source_scores[~valid.T[:, rows]] = -np.inf

        def score_step(positions: Integers, states: Integers) -> Floats:
            first, second, previous = states.reshape(len(states), -1)
            state = dict(zip(HISTORY_FEATURES, (first, second, get_edit_kinds(previous)), strict=True))
            state["position"] = positions.repeat(_BEAM_WIDTH)
            # Most hypotheses of a word share their state, which is scored once.
            keys = hash_features(state, list(state))
            _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
            state = {name: values[distinct] for name, values in state.items()}
            state |= {name: features[name][state["position"]] for name in _HISTORY_INPUTS}
            parents = {index: estimates[index].take(state["position"], axis=1) for index in _HISTORY_PARENTS}
            history_scores = self._score_contexts(_HISTORY_CONTEXTS, state, parents)
            scores = source_scores[:, state["position"]] + history_scores
            return softmax(scores, axis=0).T[inverse].reshape(len(positions), _BEAM_WIDTH, -1)

        return beam_search(count_positions(words), outputs, rows, score_step, _BEAM_WIDTH)

    def _score_contexts(self, indices: Iterable[int], features: Features, estimates: Estimates) -> Floats:
        """Sum the weighted log estimates of contexts `indices`, and add the estimates to `estimates`."""
        total = np.zeros((CANDIDATE_COUNT, len(features["x"])), dtype=np.float32)
        for index in indices:
            keys, counts = self._tables[index]
            rows = find_indices(keys, hash_features(features, CONTEXTS[index].features))
            estimates[index] = _smooth_counts(CONTEXTS[index], counts.take(rows, axis=1), estimates)
            total += self._weights[index] * np.log(estimates[index])
        return total


def _extract_history(symbols: Integers, outputs: list[str], labels: Integers) -> Features:
    """Return the HISTORY_FEATURES of each training position."""
    text = to_code_points("".join(outputs) + "\0")
    offsets = get_offsets(np.array([len(output) for output in outputs]))
    word_offsets = offsets - np.maximum.accumulate(np.where(symbols == START, offsets, 0))
    return {
        "o1": text.take(offsets - 1, mode="clip") * (word_offsets >= 1),
        "o2": text.take(offsets - 2, mode="clip") * (word_offsets >= 2),
        "edit": np.where(symbols == START, KEEP, np.roll(get_edit_kinds(labels), 1)),
    }


def _count_votes(rows: Integers, labels: Integers, votes: Floats) -> Floats:
    """Return a [label, row] table with an extra column of zeros for unseen contexts."""
    width = int(rows.max()) + 2
    counts = np.bincount(labels * width + rows, votes, CANDIDATE_COUNT * width)
    return counts.reshape(CANDIDATE_COUNT, -1).astype(np.float32)


def _smooth_counts(context: Context, counts: Floats, estimates: Estimates) -> Floats:
    parents = [estimates[parent] for parent in context.parents] or [_PRIOR]
    pseudocounts = sum(parents[1:], parents[0]) * (_BACKOFF / len(parents))
    return (counts + pseudocounts) / (counts.sum(axis=0) + _BACKOFF)
