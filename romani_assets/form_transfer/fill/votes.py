"""Sparse counts of labels by context, in which an item has one vote per context."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from romani_assets.form_transfer.array_types import Floats, Integers


class VoteTable:
    """Counts `labels`, which are below `label_count`, by 64-bit context `keys`."""

    def __init__(
        self, keys: Integers, items: Integers, labels: Integers, weights: Floats, label_count: int
    ) -> None:
        rows, distinct_keys = pd.factorize(keys)
        self._keys = pd.Index(distinct_keys)
        voters, distinct_voters = pd.factorize(self._get_voters(rows, items))
        self._voters = pd.Index(distinct_voters)
        votes = (weights / np.bincount(voters)[voters]).astype(np.float32)
        # The last row of each is empty, for unseen keys.
        self._totals, self._by_item = (
            csr_array((votes, (indices.astype(np.int32), labels.astype(np.int32))), (size + 1, label_count))
            for indices, size in ((rows, len(distinct_keys)), (voters, len(distinct_voters)))
        )

    def get_counts(self, keys: Integers, excluded_items: Integers | None) -> csr_array:
        """Return a row of label counts per key, without the vote of its item in `excluded_items`."""
        rows = self._keys.get_indexer(pd.Index(keys, copy=False))
        if excluded_items is None:
            return self._totals[rows]
        voters = self._voters.get_indexer(pd.Index(self._get_voters(rows, excluded_items), copy=False))
        return self._totals[rows] - self._by_item[voters]

    def _get_voters(self, rows: Integers, items: Integers) -> Integers:
        return items * (len(self._keys) + 1) + rows + 1
