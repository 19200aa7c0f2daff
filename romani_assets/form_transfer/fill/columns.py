"""The columns of many pivots as flat arrays, with the features of each source's label in them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from romani_assets.form_transfer.array_types import Booleans, Features, Floats, Integers
from romani_assets.form_transfer.arrays import concatenate_ranges, count_positions, get_offsets
from romani_assets.form_transfer.fill.form_table import FormTable, Vocabulary
from romani_assets.form_transfer.fill.pivots import Cases, align_words
from romani_assets.form_transfer.systems.transducer.alignment import Aligner
from romani_assets.form_transfer.systems.transducer.contexts import FeatureExtractor

# The weight of a non-cognate source or target, relative to a cognate one.
_NON_COGNATE_WEIGHT = 0.05
_CHUNK_SIZE = 50_000


class Columns(NamedTuple):
    """An observation is one source's label in one column. Observations are sorted by column, then source."""

    # Per pivot.
    cases: Integers
    ranks: Integers
    sizes: Integers
    # Per column: the transducer's features of the pivot, and s0 to s3, the labels of the nearest sources.
    # `labels` and `cognacy` describe the attested form, and are arbitrary if there is none.
    features: Features
    labels: Integers
    cognacy: Floats
    # Per observation. Features: the label y, its neighbours l and r, their classes L and R, the nearest
    # vowels lv and rv, the form's first and last symbol, the word, and the nearest other source's label.
    source_columns: Integers
    source_features: Features
    source_weights: Floats
    source_cognacy: Floats


class ColumnBuilder:
    """Aligns the forms of all `cases` of a table once, and then builds the columns of any of them."""

    def __init__(
        self,
        table: FormTable,
        cases: Iterable[Cases],
        aligner: Aligner,
        extractor: FeatureExtractor,
        labels: Vocabulary,
    ) -> None:
        self.table = table
        pairs = []
        for each in cases:
            forms = np.c_[each.sources, each.targets]
            case, rank, index = np.nonzero((each.pivots >= 0)[:, :, None] & (forms >= 0)[:, None])
            pairs.append((each.pivots[case, rank], forms[case, index]))
        self._pair_keys = np.unique(self._get_pair_keys(*np.concatenate(pairs, axis=1)))
        word_pairs = np.array(np.divmod(self._pair_keys, len(table.texts)))
        texts = np.array(table.texts, dtype=object)
        chunks = np.array_split(word_pairs, len(self._pair_keys) // _CHUNK_SIZE + 1, axis=1)
        aligned = [align_words(texts[a].tolist(), texts[b].tolist(), aligner, labels) for a, b in chunks]
        # Per column: the label, and its start and end in the form. Per pair: the probability of cognacy.
        self._labels, self._starts, self._ends, self._cognacy = map(np.hstack, zip(*aligned, strict=True))
        self._sizes = count_positions(table.texts)
        self._offsets, self._pair_offsets = get_offsets(self._sizes), get_offsets(self._sizes[word_pairs[0]])
        self._features = extractor.extract(table.texts, [""] * len(table.texts))
        self._word_ids = labels.get_ids(table.texts)

    def get_target_cognacy(self, cases: Cases) -> Floats:
        """Return the probability that each pivot is cognate with the attested form."""
        pairs = self._find_pairs(cases.pivots, cases.targets[:, None])
        return self._cognacy.take(pairs, mode="clip") * (cases.pivots >= 0)

    def build_columns(self, cases: Cases, is_selected: Booleans) -> Columns:
        """Return the columns of the pivots in the [case, pivot] mask `is_selected`."""
        table, text = self.table, self._features
        case, rank = np.nonzero(is_selected)
        pivots = cases.pivots[case, rank]
        sizes = self._sizes[table.words[pivots]]
        pivot = np.arange(len(sizes)).repeat(sizes)
        positions = concatenate_ranges(np.zeros_like(sizes), sizes)
        rows = cases.rows[case][pivot]

        column, source = np.nonzero(cases.sources[case][pivot] >= 0)
        flat = pivot[column] * cases.sources.shape[1] + source
        entries = cases.sources[case].take(flat)
        pairs = self._find_pairs(pivots[:, None], cases.sources[case]).take(flat)
        index = self._pair_offsets[pairs] + positions[column]
        words = table.words[entries]
        # The positions of the symbols before and after the label.
        offsets = self._offsets[words]
        before, after = offsets + self._starts[index], offsets + self._ends[index] + 1
        labels = self._labels[index].astype(np.int64)
        cognacy = self._weigh_pairs(pairs)
        weights = cases.weights[case].take(flat) * cognacy

        pivot_positions = self._offsets[table.words[pivots]][pivot] + positions
        features = {name: values[pivot_positions] for name, values in text.items()}
        features |= {"slot": table.row_slots[rows], "item": table.row_items[rows], "rank": rank[pivot]}
        first = np.flatnonzero(source == 0)
        counts = np.diff(first, append=len(source))
        keyed = (labels << 32) + table.samples[entries]
        for i in range(4):
            features[f"s{i}"] = keyed[first + np.minimum(i, counts - 1)]
        features["position"], features["size"] = positions, sizes[pivot]
        source_features = {
            "sample": table.samples[entries],
            "y": labels,
            "l": text["x"][before],
            "r": text["x"][after],
            "L": text["class"][before],
            "R": text["class"][after],
            "lv": text["lv"][before + 1],
            "rv": text["rv"][after - 1],
            "first": text["x"][offsets + 1],
            "last": text["x"][offsets + self._sizes[words] - 2],
            "word": self._word_ids[words],
            "other": labels[first[column] + np.where(source == 0, counts[column] > 1, 0)],
        } | {name: features[name][column] for name in ("x", "slot", "item", "class")}

        targets = np.where(cases.targets[case] < 0, pivots, cases.targets[case])
        target_pairs = self._find_pairs(pivots, targets)[pivot]
        target_labels = self._labels[self._pair_offsets[target_pairs] + positions]
        target = target_labels, self._weigh_pairs(target_pairs)
        return Columns(case, rank, sizes, features, *target, column, source_features, weights, cognacy)

    def _get_pair_keys(self, pivots: Integers, entries: Integers) -> Integers:
        return self.table.words[pivots] * len(self.table.texts) + self.table.words[entries]

    def _find_pairs(self, pivots: Integers, entries: Integers) -> Integers:
        return self._pair_keys.searchsorted(self._get_pair_keys(pivots, entries))

    def _weigh_pairs(self, pairs: Integers) -> Floats:
        return _NON_COGNATE_WEIGHT + (1 - _NON_COGNATE_WEIGHT) * self._cognacy[pairs]
