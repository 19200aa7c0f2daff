"""Learning the scores for best-path matching.

A score is a sum of feature weights, mostly of counts in the gold and in the pack. Each fold's features use
the counts of the other folds, so training sees unlisted words as often as new text has them.
"""

from collections.abc import Sequence

import numpy as np

from romani_assets.tibetan.segmentation.best_path import CONTEXT, FIRST, PAIR, UNSEEN, WORD, Scores
from romani_assets.tibetan.segmentation.lattice import Edges, fit_weights
from romani_assets.tibetan.segmentation.score_corpus import Corpus
from romani_assets.tibetan.segmentation.score_features import HASH_SIZE, extract_features, find_contexts
from romani_assets.tibetan.segmentation.vocabulary import ParsedClause
from romani_assets.tibetan.segmentation.word_lists import WordLists

# Scores are log-odds multiplied by this, and rounded.
SCORE_SCALE = 10
# Added to every unlisted word. Their probability is spread over many spans, so the best path has too few.
UNLISTED_BONUS = 6


def learn_scores(folds: Sequence[Sequence[ParsedClause]], lists: WordLists) -> tuple[Scores, list[Scores]]:
    """Return the scores from all of `folds`, and for each fold the scores from the counts of the others."""
    corpus = Corpus(folds, lists)
    counts = [corpus.count_events(corpus.folds != fold) for fold in range(len(folds) + 1)]
    features = [extract_features(corpus, fold_counts) for fold_counts in counts]
    is_listed = np.array([corpus.find_listed_words(fold_counts) for fold_counts in counts])
    contexts, context_features = find_contexts(corpus, counts[-1])
    edges = _build_edges(corpus, is_listed, context_features)
    weights = SCORE_SCALE * fit_weights(edges, np.concatenate(features[:-1]), HASH_SIZE + len(contexts))
    context_scores = zip(contexts, np.rint(weights[HASH_SIZE:]).astype(int).tolist(), strict=True)
    shared = {CONTEXT: {context: score for context, score in context_scores if score}}
    *fold_scores, scores = (
        _build_tables(corpus, np.rint(weights[matrix].sum(1)).astype(int), listed) | shared
        for matrix, listed in zip(features, is_listed, strict=True)
    )
    return scores, [*fold_scores]


def _build_tables(corpus: Corpus, scores: np.ndarray, is_listed: np.ndarray) -> dict[str, dict[str, int]]:
    """Convert a score for each row of extract_features to tables, without the unlisted words."""
    values = iter(scores[1:].tolist())
    tables = {name: dict(zip(keys, values, strict=False)) for name, keys in corpus.table_keys.items()}
    tables[FIRST] = {key: score + UNLISTED_BONUS for key, score in tables[FIRST].items()}
    default = tables[PAIR][UNSEEN]
    tables[PAIR] = {key: score for key, score in tables[PAIR].items() if score != default or key == UNSEEN}
    for index in np.flatnonzero(~is_listed).tolist():
        del tables[WORD][corpus.words[index]]
    return tables


def _build_edges(corpus: Corpus, is_listed: np.ndarray, context_features: np.ndarray) -> Edges:
    """Build the lattice. Each position has a node between words, and one inside an unlisted word."""
    offsets = np.cumsum([1, *map(len, corpus.table_keys.values())])
    word, particle, first, middle, last, before, after, pair, row_count = offsets

    def select_edges(
        mask: np.ndarray,
        span: tuple[np.ndarray, np.ndarray],
        inside: tuple[int, int],
        items: list[np.ndarray],
        is_gold: np.ndarray,
        features: np.ndarray | int = 0,
    ) -> Edges:
        starts, ends = span
        clauses, positions = corpus.clauses[starts], corpus.positions[starts]
        rows = np.zeros((len(starts), 4), np.int32)
        rows[:, : len(items)] = np.transpose(items) + (corpus.folds[starts] * row_count)[:, None]
        sources, targets = 2 * (starts + clauses) + inside[0], 2 * (ends + clauses) + inside[1]
        features = np.broadcast_to(features, rows.shape).astype(np.int32)
        ends = positions + ends - starts
        return Edges(clauses, positions, ends, sources, targets, rows, features, is_gold).select(mask)

    starts, ends, words, splits = corpus.matches
    is_match = is_listed[corpus.folds[starts], words]
    items = [word + words, (particle + corpus.ids[ends - 1]) * splits]
    parts = [select_edges(is_match, (starts, ends), (0, 0), items, corpus.is_gold, context_features)]

    ids, hosts, pairs = corpus.ids, corpus.host_ids[corpus.ids], pair + corpus.pair_ids
    span = np.arange(len(ids)), np.arange(len(ids)) + 1
    is_unlisted = ~np.isin(corpus.gold_indices, corpus.gold_indices[starts[is_match & corpus.is_gold]])
    is_start, is_end = corpus.is_boundary[:-1], corpus.is_boundary[1:]
    has_left, has_right = corpus.positions > 0, ~corpus.is_final
    previous, following = before + np.roll(ids, 1) * has_left, after + np.roll(ids, -1) * has_right
    is_middle, is_last = is_unlisted & ~is_start & ~is_end, is_unlisted & is_end
    split_items = [last + hosts, particle + ids, pairs, following]
    parts += [
        select_edges(has_right, span, (0, 1), [first + ids, previous], is_unlisted & is_start),
        select_edges(has_left & has_right, span, (1, 1), [middle + ids, pairs], is_middle),
        select_edges(has_left, span, (1, 0), [last + ids, pairs, following], is_last & ~corpus.has_particle),
        select_edges(has_left & (hosts > 0), span, (1, 0), split_items, is_last & corpus.has_particle),
    ]
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))
