"""Sound correspondence patterns across all samples."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from romani_assets.form_transfer.array_types import Integers
from romani_assets.form_transfer.arrays import count_positions, get_offsets
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.fill.pivots import align_words

_COLUMNS = ["pattern", "n_items", "sample_id", "segment", "sample_n_items", "example_items", "examples"]
_MAX_COGNATE_SETS_PER_ROW = 4
_MIN_COGNACY = 0.5
# The share of their common samples in which a site may differ from its pattern.
_MAX_CONFLICT_SHARE = 0.1
_MIN_ITEMS = 2
_EXAMPLE_COUNT = 3


def find_correspondence_patterns(model: MultiSource) -> pd.DataFrame:
    """Return a row of _COLUMNS per pattern and sample, in descending order of support.

    A site is one aligned position of a cognate set. Compatible sites are merged greedily, fullest first.
    `segment` is "" where the sample has lost the sound.
    """
    table = model.table
    sites = sorted(_find_sites(model), key=lambda site: -(site[0] >= 0).sum())
    clusters: defaultdict[int, list[list[int]]] = defaultdict(list)
    patterns: dict[int, Integers] = {}
    for index, (labels, _) in enumerate(sites):
        # Only sites with the same most frequent sound are compared.
        key = int(np.bincount(labels[labels > 0]).argmax())
        known = patterns.get(key, np.empty((0, len(labels)), np.int64))
        is_shared = (known >= 0) & (labels >= 0)
        shared, conflicts = is_shared.sum(axis=1), (is_shared & (known != labels)).sum(axis=1)
        is_compatible = (shared >= 2) & (conflicts <= _MAX_CONFLICT_SHARE * shared)
        scores = np.where(is_compatible, shared - 2 * conflicts, 0)
        if scores.any():
            best = scores.argmax()
            known[best] = np.where(known[best] < 0, labels, known[best])
            clusters[key][best].append(index)
        else:
            patterns[key] = np.vstack([known, labels])
            clusters[key].append([index])

    items, forms = table.frame["item_id"].tolist(), table.frame["form"].tolist()
    supports = [(len({items[sites[i][1].max()] for i in each}), each) for each in chain(*clusters.values())]
    records = []
    for number, (item_count, members) in enumerate(sorted(supports, key=lambda entry: -entry[0]), 1):
        if item_count < _MIN_ITEMS:
            break
        labels_by_sample, entries_by_sample = np.array([sites[index] for index in members]).transpose(1, 2, 0)
        for sample, labels, entries in zip(model.samples, labels_by_sample, entries_by_sample, strict=False):
            if labels.max() >= 0:
                label = np.bincount(labels[labels >= 0]).argmax()
                examples = {items[entry]: forms[entry] for entry in entries[labels == label]}
                segment = model.alphabet.decode(model.labels.texts[label])
                first_examples = list(examples)[:_EXAMPLE_COUNT], list(examples.values())[:_EXAMPLE_COUNT]
                records.append((number, item_count, sample, segment, len(examples), *first_examples))
    return pd.DataFrame(records, columns=_COLUMNS).sort_values(["pattern", "sample_id"], ignore_index=True)


def _find_sites(model: MultiSource) -> Iterator[tuple[Integers, Integers]]:
    """Yield the label and the entry of each sample, or -1, for each position of each cognate set."""
    table, remaining = model.table, model.table.row_entries
    for _ in range(_MAX_COGNATE_SETS_PER_ROW):
        if not (rows := [entries for entries in remaining if len(set(table.samples[entries])) > 1]):
            return
        medoids = np.array([e[table.get_similarities(e[:, None], e).sum(axis=1).argmax()] for e in rows])
        sizes = np.array(list(map(len, rows)))
        lefts, rights = table.get_texts(medoids.repeat(sizes)), table.get_texts(np.concatenate(rows))
        labels, _, _, cognacy = align_words(lefts, rights, model.aligner, model.labels)
        offsets, remaining = get_offsets(count_positions(lefts)), []
        for entries, medoid, start in zip(rows, medoids, get_offsets(sizes), strict=True):
            is_member = (cognacy[start : start + len(entries)] >= _MIN_COGNACY) | (entries == medoid)
            remaining.append(entries[~is_member])
            # Of a sample's synonyms, the one most similar to the medoid is used.
            members = np.flatnonzero(is_member)
            members = members[np.argsort(-table.get_similarities(medoid, entries[members]), kind="stable")]
            samples, first = np.unique(table.samples[entries[members]], return_index=True)
            for position in range(1, len(lefts[start]) + 1 if len(samples) > 1 else 0):
                site = np.full((2, len(model.samples)), -1)
                site[:, samples] = labels[offsets[start + members[first]] + position], entries[members[first]]
                if site[0].max() > 0:
                    yield site[0], site[1]
