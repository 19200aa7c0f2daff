"""The counts of one target sample's labels by context, and the candidate labels of each column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from romani_assets.form_transfer.array_types import Features, Floats, Integers
from romani_assets.form_transfer.arrays import get_offsets, hash_features
from romani_assets.form_transfer.fill.columns import Columns
from romani_assets.form_transfer.fill.votes import VoteTable

# One more candidate, the last, stands for all other labels.
CANDIDATE_COUNT = 6

# Features of an observation; see Columns. The second context backs off to the first, and the others to it.
_SOURCE_CONTEXTS = (
    *("y class", "sample y class"),
    *(
        f"sample y {names}"
        for names in ("l", "r", "l r", "L R slot", "lv", "rv", "first", "last", "word x", "other")
    ),
    *("y l", "y r", "y L R"),
)
# Features of a column. The first context gives the frequency of each label.
_COLUMN_CONTEXTS = (
    *("class", "x", "x l1", "x r1", "x l1 r1", "x tail slot", "class l1", "class r1", "class L1 R1 tail"),
    *("s0 s1", "s0 s1 s2", "s0 s1 s2 s3"),
)

type _Tables = dict[str, VoteTable]


class CandidateCounts(NamedTuple):
    # [column, candidate] label ids, padded with -1.
    candidates: Integers
    # One [observation, candidate] or [column, candidate] array per context.
    by_source: list[Floats]
    by_column: list[Floats]


class LabelCounts:
    """Built from the training `columns` of one target sample."""

    def __init__(self, columns: Columns) -> None:
        labels, distinct = pd.factorize(columns.labels)
        self._labels = pd.Index(distinct)
        column, features = columns.source_columns, columns.source_features
        weights = columns.cognacy[column] * columns.source_cognacy
        self._source_tables = _count_labels(_SOURCE_CONTEXTS, features, labels[column], weights)
        self._column_tables = _count_labels(_COLUMN_CONTEXTS, columns.features, labels, columns.cognacy)

    def count_candidates(self, columns: Columns, leave_out: bool) -> CandidateCounts:
        """Select and count the candidates of `columns`. With `leave_out`, subtract their own item's votes."""
        by_source = _get_counts(self._source_tables, columns.source_features, leave_out)
        by_column = _get_counts(self._column_tables, columns.features, leave_out)
        candidates = self._select_candidates(columns, by_source[0] + by_source[1])
        # The candidate index of each training label in each column. Unseen labels go to an extra last entry.
        slots = np.full((len(candidates), len(self._labels) + 1), CANDIDATE_COUNT, np.int8)
        indices = self._labels.get_indexer(pd.Index(candidates.ravel())).reshape(candidates.shape)
        np.put_along_axis(slots, indices, np.arange(CANDIDATE_COUNT + 1), axis=1)

        def densify_counts(counts: csr_array, column: Integers) -> Floats:
            slot = slots.take((column * slots.shape[1]).repeat(np.diff(counts.indptr)) + counts.indices)
            shape = len(column), CANDIDATE_COUNT + 1
            return csr_array((np.maximum(counts.data, 0), slot, counts.indptr), shape).toarray()

        return CandidateCounts(
            candidates,
            [densify_counts(counts, columns.source_columns) for counts in by_source],
            [densify_counts(counts, np.arange(len(candidates))) for counts in by_column],
        )

    def _select_candidates(self, columns: Columns, counts: csr_array) -> Integers:
        """Return the labels with the highest mean probability plus share among the sources."""
        column, labels = columns.source_columns, columns.source_features["y"]
        kinds = columns.source_weights, columns.source_cognacy
        weights = np.mean([each / np.bincount(column, each)[column] for each in kinds], axis=0)
        pooling = csr_array((weights / (counts.sum(axis=1) + 1), (column, np.arange(len(column)))))
        pooled = (pooling @ counts).tocoo()
        rows, ids = np.r_[pooled.row, column], np.r_[self._labels.to_numpy()[pooled.col], labels]
        scores = csr_array((np.r_[pooled.data, 0.3 * weights], (rows, ids)))
        sizes = np.diff(scores.indptr)
        rows = np.arange(len(sizes)).repeat(sizes)
        # Scores are below 2, so this sorts by row and then by descending score.
        order = np.argsort(rows - scores.data.round(6) / 2, kind="stable")
        ranks = np.arange(len(rows)) - get_offsets(sizes)[rows]
        is_kept = (ranks < CANDIDATE_COUNT) & (scores.data[order] > 1e-4)
        candidates = np.full((len(sizes), CANDIDATE_COUNT + 1), -1)
        candidates[rows[is_kept], ranks[is_kept]] = scores.indices[order][is_kept]
        return candidates


def _count_labels(contexts: Sequence[str], features: Features, labels: Integers, weights: Floats) -> _Tables:
    votes = features["item"], labels, weights, int(labels.max()) + 1
    return {names: VoteTable(hash_features(features, names.split()), *votes) for names in contexts}


def _get_counts(tables: _Tables, features: Features, leave_out: bool) -> list[csr_array]:
    items = features["item"] if leave_out else None
    return [tables[names].get_counts(hash_features(features, names.split()), items) for names in tables]
