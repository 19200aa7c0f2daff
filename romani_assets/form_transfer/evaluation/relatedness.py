"""A permutation test of whether the two samples of a pair show any correspondences."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from romani_assets.form_transfer.evaluation.overlap import extract_last_words
from romani_assets.stats.resampling import SEED

# With fewer items, even related samples would often fail the test.
MIN_ITEMS = 10
MAX_ITEMS = 400
PERMUTATION_COUNT = 199
MAX_P_VALUE = 0.01


def find_unrelated_pairs(train: pd.DataFrame) -> list[str]:
    """Return the pairs whose forms match no better within an item than between randomly permuted items."""
    rows = train[train["source_sample"] < train["target_sample"]].drop_duplicates(["pair", "item_id"])
    sources, targets = (np.array(extract_last_words(rows[c]), object) for c in ("source_form", "target_form"))
    return [
        str(pair)
        for pair, indices in rows.groupby("pair", sort=False).indices.items()
        if len(indices) >= MIN_ITEMS
        and not _are_related(sources[indices[:MAX_ITEMS]].tolist(), targets[indices[:MAX_ITEMS]].tolist())
    ]


@lru_cache(maxsize=8)
def _draw_orders(item_count: int) -> NDArray[np.intp]:
    """Return the identity, followed by PERMUTATION_COUNT random permutations."""
    identities = np.tile(np.arange(item_count), (PERMUTATION_COUNT, 1))
    return np.vstack([identities[0], np.random.default_rng(SEED).permuted(identities, axis=1)])


def _are_related(sources: list[str], targets: list[str]) -> bool:
    """Test edit similarity, then recurring pairs of initial characters, which also works across scripts."""
    orders = _draw_orders(len(sources))
    similarities = cdist(sources, targets, scorer=Levenshtein.normalized_similarity, dtype=np.float64)
    if _is_significant(similarities[orders[0], orders].sum(axis=1)):
        return True
    first, second = (np.array([ord(word[:1] or " ") for word in words]) for words in (sources, targets))
    initial_pairs = np.sort((first << 32) + second[orders], axis=1)
    return _is_significant((np.diff(initial_pairs, axis=1) == 0).sum(axis=1))


def _is_significant(statistics: NDArray[np.number]) -> bool:
    """`statistics[0]` is the observed value, and the others come from permutations."""
    return bool(np.mean(statistics >= statistics[0] - 1e-9) <= MAX_P_VALUE)
