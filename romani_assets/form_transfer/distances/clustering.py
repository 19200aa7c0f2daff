"""Mean edit distances between samples, and their average-linkage tree with bootstrap support."""

from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use, so reading a stored tree imports none.
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from romani_assets.form_transfer.distances.tables import SAMPLE_CLUSTERS, SAMPLE_DISTANCES
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.stats.resampling import Floats

RESAMPLE_COUNT = 500


def compute_item_distances(forms: pd.DataFrame, samples: list[str], codec: SegmentCodec) -> Floats:
    """Return a condensed distance matrix per item, averaged over slots, with NaN where none is shared.

    Among synonyms, the nearest two forms count.
    """
    forms = forms.sort_values("sample_id")
    sample_indices = pd.Index(samples).get_indexer(pd.Index(forms["sample_id"]))
    texts = np.array(list(map(codec.encode, forms["form"])), dtype=object)
    item_indices, items = pd.factorize(forms["item_id"], sort=True)
    sums, counts = np.zeros((2, len(items), len(samples) * (len(samples) - 1) // 2), np.float32)
    for indices in forms.groupby(["item_id", "slot"]).indices.values():
        present, starts = np.unique(sample_indices[indices], return_index=True)
        by_form = cdist(texts[indices], texts[indices], scorer=Levenshtein.normalized_distance)
        by_sample = np.minimum.reduceat(np.minimum.reduceat(by_form, starts), starts, axis=1)
        matrix = np.full((len(samples), len(samples)), np.nan)
        matrix[np.ix_(present, present)] = by_sample
        distances = scipy.spatial.distance.squareform(matrix, checks=False)
        sums[item_indices[indices[0]]] += np.nan_to_num(distances)
        counts[item_indices[indices[0]]] += ~np.isnan(distances)
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def cluster_samples(forms: pd.DataFrame, codec: SegmentCodec, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return SAMPLE_DISTANCES and SAMPLE_CLUSTERS. The tree omits samples that lack a distance."""
    samples = sorted(set(forms["sample_id"]))
    if len(samples) < 2:
        return SAMPLE_DISTANCES.empty(), SAMPLE_CLUSTERS.empty()
    by_item, squareform = compute_item_distances(forms, samples, codec), scipy.spatial.distance.squareform
    values, is_shared = np.nan_to_num(by_item), (~np.isnan(by_item)).astype(float)
    means = values.sum(axis=0) / np.maximum(is_shared.sum(axis=0), 1)
    matrix, counts = squareform(means), squareform(is_shared.sum(axis=0)).astype(int)
    distances = SAMPLE_DISTANCES.from_rows(
        (samples[a], samples[b], matrix[a, b] if counts[a, b] else np.nan, counts[a, b])
        for a, b in permutations(range(len(samples)), 2)
    )
    kept = _select_connected_samples(counts > 0)
    if len(kept) < 2:
        return distances, SAMPLE_CLUSTERS.empty()
    columns = squareform(squareform(np.arange(len(means)))[np.ix_(kept, kept)])

    shares = [1 / len(values)] * len(values)
    weights = np.random.default_rng(abs(seed)).multinomial(len(values), shares, RESAMPLE_COUNT)
    sizes = weights @ is_shared
    # A pair whose items are all absent from a resample keeps its overall distance.
    resampled = np.where(sizes > 0, weights @ values / np.maximum(sizes, 1), means)
    # Tied samples would be merged in the same arbitrary order each time, and appear fully supported.
    resampled += np.random.default_rng(0).uniform(0, 1e-9, resampled.shape)
    frequency = Counter(frozenset(members) for row in resampled for members, _ in _list_merges(row[columns]))
    return distances, SAMPLE_CLUSTERS.from_rows(
        (number, [samples[kept[i]] for i in members], height, frequency[frozenset(members)] / RESAMPLE_COUNT)
        for number, (members, height) in enumerate(_list_merges(means[columns]), 1)
    )


def build_linkage(clusters: pd.DataFrame) -> tuple[list[str], Floats]:
    """Return the leaves of SAMPLE_CLUSTERS in order, and SciPy's linkage matrix over them."""
    leaves = list(clusters["samples"].iloc[-1])
    nodes, rows = {sample: index for index, sample in enumerate(leaves)}, []
    for node, (samples, distance) in enumerate(clusters[["samples", "distance"]].to_numpy(), len(leaves)):
        rows.append((nodes[samples[0]], nodes[samples[-1]], distance, len(samples)))
        nodes |= dict.fromkeys(samples, node)
    return leaves, np.array(rows, dtype=float)


def _select_connected_samples(is_shared: np.ndarray) -> list[int]:
    """Remove the sample with the most missing distances until none is missing."""
    kept = list(range(len(is_shared)))
    while (missing := len(kept) - 1 - is_shared[np.ix_(kept, kept)].sum(axis=1)).any():
        del kept[missing.argmax()]
    return kept


def _list_merges(distances: Floats) -> list[tuple[list[int], float]]:
    merges = scipy.cluster.hierarchy.linkage(distances, "average")
    members = [[index] for index in range(len(merges) + 1)]
    for left, right in merges[:, :2].astype(int).tolist():
        members.append(members[left] + members[right])
    return list(zip(members[len(merges) + 1 :], merges[:, 2].tolist(), strict=True))
