"""Operations on arrays that concatenate many sequences, such as the symbols of many words."""

from collections.abc import Sequence

import numpy as np

from romani_assets.form_transfer.array_types import Features, Integers

_HASH_MULTIPLIER = np.int64(0x2545F4914F6CDD1D)


def to_code_points(text: str) -> Integers:
    """Return the code point of each character of `text`."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4").astype(np.int64)


def find_indices(sorted_keys: Integers, keys: Integers) -> Integers:
    """Return the index of each of `keys` in `sorted_keys`, or len(sorted_keys) if it is absent."""
    indices = sorted_keys.searchsorted(keys)
    return np.where(sorted_keys.take(indices, mode="clip") == keys, indices, len(sorted_keys))


def get_offsets(sizes: Integers) -> Integers:
    """Return the start index of each of several concatenated arrays of `sizes`."""
    return sizes.cumsum() - sizes


def concatenate_ranges(starts: Integers, sizes: Integers) -> Integers:
    """Return the concatenation of range(start, start + size) for each start and size."""
    return np.arange(sizes.sum()) + (starts - get_offsets(sizes)).repeat(sizes)


def count_positions(words: Sequence[str]) -> Integers:
    """Return each word's length plus its two edges."""
    return np.fromiter(map(len, words), np.int64, len(words)) + 2


def hash_features(features: Features, names: Sequence[str]) -> Integers:
    """Combine the arrays `names` of `features` into one array of 64-bit keys."""
    keys = features[names[0]]
    for name in names[1:]:
        keys = keys * _HASH_MULTIPLIER + features[name]
    return keys


def pad_rows(values: Integers, sizes: Integers, padding: int) -> Integers:
    """Return a matrix with a row for each of the concatenated arrays of `sizes` in `values`."""
    matrix = np.full((len(sizes), sizes.max(initial=0)), padding)
    matrix[np.arange(matrix.shape[1]) < sizes[:, None]] = values
    return matrix
