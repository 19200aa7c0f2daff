"""Training of edge weights in a lattice by conditional maximum likelihood (a semi-Markov CRF)."""

from typing import NamedTuple

import numpy as np

BATCH_COUNT = 16
EPOCHS = 5
LEARNING_RATE = 0.4
L2_PENALTY = 2.0

# The indices of the edges that are processed together, with their origin and destination nodes.
type _Step = tuple[np.ndarray, np.ndarray, np.ndarray]


class Edges(NamedTuple):
    """Parallel arrays. An edge spans the positions `starts` to `ends` of a sequence, between two nodes.

    Its score is the sum of the weights at its `features` and at the rows `items` of a shared feature
    matrix. Weight 0 is padding, and stays 0.
    """

    sequences: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    items: np.ndarray
    features: np.ndarray
    is_gold: np.ndarray

    def select(self, mask: np.ndarray) -> Edges:
        """Return the edges where `mask` is true."""
        return Edges(*(array[mask] for array in self))


class _Batch:
    def __init__(self, edges: Edges, features: np.ndarray) -> None:
        items, item_indices = np.unique(edges.items, return_inverse=True)
        self._features, self._items, self._is_gold = features[items], item_indices, edges.is_gold
        self._edge_features = edges.features
        nodes, (sources, targets) = np.unique([edges.sources, edges.targets], return_inverse=True)
        self._node_count, self._sources, self._targets = len(nodes), sources, targets
        # Node ids ascend within a sequence, so its paths run from its smallest node to its largest.
        _, self._sequences = np.unique(edges.sequences, return_inverse=True)
        self._last_nodes = np.zeros(self._sequences.max() + 1, int)
        np.maximum.at(self._last_nodes, self._sequences, targets)
        self._first_nodes = sources[edges.starts == 0]
        self._forward = [(step, sources[step], targets[step]) for step in _group_indices(edges.ends)]
        self._backward = [(step, targets[step], sources[step]) for step in _group_indices(-edges.starts)]

    def _propagate_scores(self, scores: np.ndarray, origins: np.ndarray, steps: list[_Step]) -> np.ndarray:
        totals = np.full(self._node_count, -np.inf)
        totals[origins] = 0
        for edges, sources, targets in steps:
            np.logaddexp.at(totals, targets, totals[sources] + scores[edges])
        return totals

    def compute_gradient(self, weights: np.ndarray) -> np.ndarray:
        """Return the gradient of the negative log-likelihood of the gold paths, by forward-backward."""
        scores = weights[self._features].sum(1)[self._items].sum(1) + weights[self._edge_features].sum(1)
        forward = self._propagate_scores(scores, self._first_nodes, self._forward)
        backward = self._propagate_scores(scores, self._last_nodes, self._backward)
        log_partitions = forward[self._last_nodes][self._sequences]
        marginals = np.exp(forward[self._sources] + scores + backward[self._targets] - log_partitions)
        errors = marginals - self._is_gold
        item_errors = _scatter_add(self._items, errors, len(self._features))
        gradient = _scatter_add(self._features, item_errors, len(weights))
        return gradient + _scatter_add(self._edge_features, errors, len(weights))


def _scatter_add(indices: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Add each of `values` at every index in its row of `indices`."""
    return np.bincount(indices.ravel(), values.repeat(indices.shape[1]), size)


def _group_indices(keys: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def fit_weights(edges: Edges, features: np.ndarray, weight_count: int) -> np.ndarray:
    """Fit `weight_count` weights with AdaGrad, and return the mean over the last epoch."""
    batches = [_Batch(edges.select(rows), features) for rows in _group_indices(edges.sequences % BATCH_COUNT)]
    weights, squares, mean = np.zeros(weight_count), np.ones(weight_count), np.zeros(weight_count)
    for epoch in range(EPOCHS):
        for batch in batches:
            gradient = batch.compute_gradient(weights) + L2_PENALTY / len(batches) * weights
            gradient[0] = 0
            squares += gradient**2
            weights -= LEARNING_RATE * gradient / np.sqrt(squares)
            if epoch == EPOCHS - 1:
                mean += weights / len(batches)
    return mean
