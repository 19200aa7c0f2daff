"""The features whose weights are summed into the best-path scores."""

import numpy as np

from romani_assets.tibetan.segmentation.best_path import UNSEEN, split_particle
from romani_assets.tibetan.segmentation.score_corpus import Corpus, Counts

# A syllable with fewer occurrences has no weight of its own.
MIN_SYLLABLE_COUNT = 3
# A word with fewer occurrences shares the context scores of its part of speech.
MIN_CONTEXT_WORD_COUNT = 30
# A context that fewer matches have gets no score.
MIN_CONTEXT_COUNT = 2
# Features are hashed to this many weights. The weights of the contexts follow them.
HASH_SIZE = 2**18

# A feature is a tuple of integer arrays, with one value for each key of a table.
_Feature = tuple[np.ndarray, ...]


def extract_features(corpus: Corpus, counts: Counts) -> np.ndarray:
    """Return a row of weight indices for each key of `corpus.table_keys`, after one row of padding."""
    wrong, correct = counts.is_word.T
    size, is_seen, pos = len(corpus.syllables), correct > 0, corpus.pos
    sizes, fine, coarse = np.minimum(corpus.sizes, 3), _bucket_counts(correct, 2), _bucket_counts(correct, 3)
    gold_parts, gold_pairs = _count_parts(corpus, is_seen)
    pack_parts, pack_pairs = _count_parts(corpus, corpus.in_pack)
    is_frequent = np.maximum(counts.joins_left.sum(1), counts.joins_right.sum(1)) >= MIN_SYLLABLE_COUNT
    identity = np.where(is_frequent, np.arange(size), corpus.syllables.index(UNSEEN))
    identity[0] = 0
    left, right = _bucket_odds(counts.joins_left), _bucket_odds(counts.joins_right)
    first, last = corpus.part_ids[corpus.first_parts], corpus.part_ids[corpus.last_parts]
    second = corpus.part_ids[np.minimum(corpus.first_parts + 1, corpus.last_parts)]
    is_new, particle_odds = ~is_seen & (sizes > 1), _bucket_odds(counts.has_particle)
    tables: list[list[_Feature]] = [
        [
            (np.minimum(corpus.sizes, 5), is_seen, corpus.in_pack),
            (fine, sizes),
            (fine, _bucket_counts(wrong, 2), sizes > 1),
            (fine, _bucket_counts(counts.is_inside_word[:, 1], 3), sizes > 1),
            (pos, sizes, is_seen),
            (_bucket_counts(corpus.frequencies // 10, 3), sizes, is_seen),
            (corpus.is_user_word, is_seen, sizes > 1),
            (coarse[first], is_seen, sizes),
            (coarse[last], is_seen, sizes),
            (identity[first] * ~(is_seen & (sizes > 1)), sizes > 1),
            (identity[last] * is_new,),
            (identity[second] * is_new * (sizes > 2),),
            (pos[first] * is_new, pos[last] * is_new, sizes),
            (coarse[corpus.prefix_words], coarse[corpus.suffix_words], is_new, sizes),
        ],
        [(corpus.particles,), (particle_odds, corpus.particles), (particle_odds,)],
        *(
            [
                (identity,),
                (fine[:size],),
                (_bucket_counts(gold_parts[position], 2),),
                (coarse[:size], _bucket_counts(gold_parts.sum(0), 3)),
                (_bucket_counts(pack_parts[position], 3),),
                (pos[:size],),
                (corpus.is_transliterated, pack_parts.any(0)),
                (left,),
                (right,),
            ]
            for position in range(len(gold_parts))
        ),
        [(identity,), (pos[:size],), (right,)],
        [(identity,), (pos[:size],), (left,)],
        [
            tuple(_bucket_counts(counts.pair_joins, 3).T),
            (_bucket_counts(gold_pairs, 2), _bucket_counts(pack_pairs, 3)),
            (coarse[corpus.pair_words], corpus.in_pack[corpus.pair_words]),
        ],
    ]
    width = max(map(len, tables))
    blocks = [np.zeros((1, width), np.int32)]
    for table_index, features in enumerate(tables):
        blocks.append(np.zeros((len(features[0][0]), width), np.int32))
        for index, values in enumerate(features):
            blocks[-1][:, index] = _hash_feature(table_index * width + index, values)
    return np.concatenate(blocks)


def find_contexts(corpus: Corpus, counts: Counts) -> tuple[list[str], np.ndarray]:
    """Return the keys of the context table, and the weight indices of each match's four contexts."""
    starts, ends, words, splits = corpus.matches
    pos = [corpus.lists.lexicon.get_pos(word) for word in corpus.words]
    particles = ["-" + split_particle(syllable)[1] for syllable in corpus.syllables]
    names, ids = np.unique([*corpus.words, *pos, *particles], return_inverse=True)
    word_names, pos_names, particle_names = np.split(ids, [len(pos), 2 * len(pos)])
    is_frequent = counts.is_word[words, 1] >= MIN_CONTEXT_WORD_COUNT
    subjects = np.where(is_frequent, word_names[words], pos_names[words])
    left = corpus.ids[starts - 1] * (corpus.positions[starts] > 0)
    right = np.roll(corpus.ids, -1)[ends - 1] * ~corpus.is_final[ends - 1]
    # A split particle is its host's right neighbor.
    right_names = np.where(splits, particle_names[corpus.ids[ends - 1]], word_names[right])
    neighbors = [word_names[left], pos_names[left], right_names, pos_names[right]]
    keys = (subjects * len(names) + np.array(neighbors)) * 2 + np.array([[0], [0], [1], [1]])
    keys[3, splits > 0] = -1
    keys, indices, key_counts = np.unique(keys.T, return_inverse=True, return_counts=True)
    is_kept = (key_counts >= MIN_CONTEXT_COUNT) & (keys >= 0)
    contexts = [
        f"{names[key // 2 // len(names)]}:{'<>'[key % 2]}{names[key // 2 % len(names)]}"
        for key in keys[is_kept].tolist()
    ]
    return contexts, ((HASH_SIZE + is_kept.cumsum() - 1) * is_kept)[indices]


def _count_parts(corpus: Corpus, is_included: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the included compounds that have each syllable, by position, and each pair."""
    mask, size = (is_included & (corpus.sizes > 1))[corpus.part_words], len(corpus.syllables)
    syllables = np.bincount((corpus.part_positions * size + corpus.part_ids)[mask], minlength=3 * size)
    pairs = np.bincount(corpus.part_pair_ids[mask & (corpus.part_positions > 0)], minlength=len(corpus.pairs))
    return syllables.reshape(3, size), pairs


def _bucket_counts(counts: np.ndarray, base: int) -> np.ndarray:
    """Return 0 for a count of 0, and otherwise 1 plus its integer logarithm, capped at a count of 500."""
    return np.searchsorted(base ** np.arange(12), np.minimum(counts, 500), side="right")


def _bucket_odds(counts: np.ndarray) -> np.ndarray:
    """Return an id for the rounded log-odds of (no, yes) `counts` and for whether their sum is small."""
    log_odds = np.log((counts[:, 1] + 0.5) / (counts[:, 0] + 0.5))
    return 2 * np.rint(1.2 * log_odds).astype(int) + (counts.sum(1) > 3)


def _hash_feature(seed: int, values: _Feature) -> np.ndarray:
    hashes = np.full(len(values[0]), seed << 40, np.uint64)
    for array in values:
        hashes = (hashes ^ array.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes % (HASH_SIZE - 1) + 1
