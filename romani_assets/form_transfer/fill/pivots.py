"""The sources of each cell to predict, and their alignment to a few pivots.

A pivot is one of the source forms. Its start edge, symbols and end edge define columns, and each form that is
aligned to it has one label per column: a string of zero or more symbols.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from romani_assets.form_transfer.array_types import Booleans, Floats, Integers
from romani_assets.form_transfer.arrays import (
    concatenate_ranges,
    count_positions,
    get_offsets,
    to_code_points,
)
from romani_assets.form_transfer.fill.form_table import FormTable, Vocabulary
from romani_assets.form_transfer.systems.transducer.alignment import Aligner

MAX_SOURCES = 12
MAX_PIVOTS = 3
# A source's weight falls by a factor of e for each step of this size in its similarity to the target sample.
_SIMILARITY_SCALE = 0.1
# The rest of a source's weight, this share, comes from kriging.
_KRIGING_SHARE = 0.8
_KRIGING_RIDGE = 0.1
_MIN_KRIGING_WEIGHT = 0.005
_MIN_MATCH_PROBABILITY = 0.1


class Cases(NamedTuple):
    """Cells to predict. Matrices have a row per case and are padded with -1, or with 0 for weights."""

    rows: Integers
    # Entries, nearest sample first, and their weights, which sum to 1.
    sources: Integers
    weights: Floats
    # Entries, and the weight of the sources that each pivot represents.
    pivots: Integers
    pivot_weights: Floats
    # The entry of the attested form, or -1.
    targets: Integers

    def select(self, indices: Integers | slice) -> Cases:
        return Cases(*(array[indices] for array in self))  # type: ignore[arg-type]


def build_cases(table: FormTable, rows: Integers, targets: Integers, sample: int, matrix: Floats) -> Cases:
    """Select the sources and pivots of target `sample`. `matrix` has the similarities between samples."""
    similarities = np.where(np.arange(len(matrix)) == sample, -np.inf, matrix[sample])
    entries = table.list_entries(rows)
    entries = np.pad(entries, ((0, 0), (0, max(MAX_SOURCES - entries.shape[1], 0))), constant_values=-1)
    scores = np.where(entries >= 0, similarities[table.samples[entries]], -np.inf)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :MAX_SOURCES]
    scores = np.take_along_axis(scores, order, axis=1)
    sources = np.where(scores > -np.inf, np.take_along_axis(entries, order, axis=1), -1)
    weights = np.exp(scores / _SIMILARITY_SCALE) / table.synonym_counts[sources]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

    kriging_weights = _compute_kriging_weights(matrix, sample, table.samples[sources], sources >= 0)
    weights += _KRIGING_SHARE * (kriging_weights - weights)

    # Greedy facility location: each pivot adds the most weighted similarity to the sources.
    similarity = table.get_similarities(sources[:, :, None], sources[:, None, :]) * (sources >= 0)[:, :, None]
    covered, owners = np.zeros(sources.shape), np.zeros_like(sources)
    pivots, cases = np.full((len(rows), MAX_PIVOTS), -1), np.arange(len(rows))
    for rank in range(MAX_PIVOTS):
        gains = (np.maximum(similarity - covered[:, None], 0) * weights[:, None]).sum(axis=2).round(9)
        best = gains.argmax(axis=1)
        pivots[:, rank] = np.where(gains[cases, best] > 0, sources[cases, best], -1)
        owners[(similarity[cases, best] > covered) & (pivots[:, [rank]] >= 0)] = rank
        covered = np.maximum(covered, similarity[cases, best])
    pivot_weights = np.stack([(weights * (owners == rank)).sum(axis=1) for rank in range(MAX_PIVOTS)], axis=1)
    return Cases(rows, sources, weights, pivots, pivot_weights, targets)


def _compute_kriging_weights(matrix: Floats, target: int, samples: Integers, valid: Booleans) -> Floats:
    """Return ordinary kriging weights. They discount sources that resemble each other."""
    covariance = matrix[samples[:, :, None], samples[:, None]] * (valid[:, :, None] & valid[:, None])
    covariance += _KRIGING_RIDGE * np.eye(samples.shape[1])
    right_sides = np.stack([matrix[target, samples] * valid, valid], axis=2)
    simple, constraint = np.linalg.solve(covariance, right_sides).transpose(2, 0, 1)
    multipliers = (1 - simple.sum(axis=1)) / np.maximum(constraint.sum(axis=1), 1e-9)
    weights = np.maximum(simple + multipliers[:, None] * constraint, _MIN_KRIGING_WEIGHT) * valid
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)


def align_words(
    lefts: list[str], rights: list[str], aligner: Aligner, labels: Vocabulary
) -> tuple[Integers, Integers, Integers, Floats]:
    """Return each column's label id, start and end in the right word, and each pair's cognacy."""
    partners, log_odds = aligner.align(lefts, rights, _MIN_MATCH_PROBABILITY)
    sizes, lengths = count_positions(lefts), count_positions(rights) - 2
    offsets, text_offsets = get_offsets(sizes), get_offsets(lengths)
    text, columns = "".join(rights), concatenate_ranges(offsets + 1, sizes - 2)
    symbols = to_code_points(text)

    # The column of each symbol of `text`, or -1 if it is unmatched.
    owners = np.full(len(text), -1)
    owners[(partners + text_offsets.repeat(sizes - 2))[partners >= 0]] = columns[partners >= 0]
    first, last = offsets.repeat(lengths), (offsets + sizes - 1).repeat(lengths)
    previous = np.maximum(np.maximum.accumulate(owners), first)
    following = np.minimum(np.minimum.accumulate(np.where(owners < 0, last, owners)[::-1])[::-1], last)
    # An unmatched symbol goes to an unmatched column or an edge if possible, else to the previous column.
    index = np.arange(len(text))
    run = index - np.maximum.accumulate(np.where(owners >= 0, index, text_offsets.repeat(lengths) - 1))
    free = np.minimum(previous + run, np.where(following == last, last, following - 1))
    owners = np.where(owners >= 0, owners, free)

    counts = np.bincount(owners, minlength=sizes.sum())
    starts = get_offsets(counts)
    ids = np.full(len(counts), labels[""])
    distinct, inverse = np.unique(symbols[starts[counts == 1]], return_inverse=True)
    ids[counts == 1] = labels.get_ids(map(chr, distinct.tolist()))[inverse]
    spans = zip(starts[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True)
    ids[counts > 1] = labels.get_ids(text[start : start + count] for start, count in spans)
    starts -= text_offsets.repeat(sizes)
    return ids.astype(np.int32), starts.astype(np.int8), (starts + counts).astype(np.int8), expit(log_odds)
