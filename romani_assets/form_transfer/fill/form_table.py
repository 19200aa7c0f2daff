"""A long DataFrame of forms, indexed for array operations."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from romani_assets.form_transfer.array_types import Floats, Integers
from romani_assets.form_transfer.arrays import concatenate_ranges, get_offsets, pad_rows
from romani_assets.form_transfer.systems.transducer.alignment import MAX_ALIGNED_LENGTH

ROW_KEY = ["item_id", "slot"]
CELL_KEY = [*ROW_KEY, "sample_id"]
FORM_KEY = [*CELL_KEY, "form"]
# The pseudocount, in rows, of the low-rank estimate of sample similarities, and its regularization.
_SHRINKAGE = 25
_EIGENVALUE_THRESHOLD = 0.1
_COMPLETION_ITERATIONS = 20

type Splitter = Callable[[str], Sequence[str]]


def shrink_eigenvalues(matrix: Floats, threshold: float) -> Floats:
    """Return the symmetric `matrix` with `threshold` subtracted from each eigenvalue, down to 0."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values - threshold, 0)) @ vectors.T


class Vocabulary(dict[str, int]):
    """Assigns consecutive ids to strings on first lookup. `texts` is the inverse."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = list(texts)
        super().__init__(zip(self.texts, range(len(self.texts)), strict=True))

    def __missing__(self, text: str) -> int:
        self[text] = len(self.texts)
        self.texts.append(text)
        return self[text]

    def get_ids(self, texts: Iterable[str]) -> Integers:
        return np.fromiter(map(self.__getitem__, texts), np.int64)


class Alphabet:
    """Encodes each segment as one code point, consecutively from the space, so that it can index arrays."""

    def __init__(self, split: Splitter, separator: str) -> None:
        self._split, self._separator = split, separator
        self.segments = Vocabulary([*(f"\0{index}" for index in range(ord(" "))), " "])

    def encode(self, form: str) -> str:
        return "".join([chr(self.segments[segment]) for segment in self._split(form)])

    def decode(self, text: str) -> str:
        return self._separator.join([self.segments.texts[ord(symbol)] for symbol in text])


class FormTable:
    """One entry per distinct form of a cell, sorted by row. A row is an item and slot.

    Forms that are empty or longer than MAX_ALIGNED_LENGTH segments are omitted.
    """

    def __init__(self, forms: pd.DataFrame, alphabet: Alphabet, samples: Vocabulary) -> None:
        frame = forms[FORM_KEY].drop_duplicates().sort_values(FORM_KEY)
        encoded = {form: alphabet.encode(form) for form in dict.fromkeys(frame["form"])}
        texts = np.array([encoded[form] for form in frame["form"]], dtype=object)
        is_alignable = np.array([0 < len(text) <= MAX_ALIGNED_LENGTH for text in texts], dtype=bool)
        self.frame = frame[is_alignable].reset_index(drop=True)
        # The distinct encoded forms, and each entry's index into them.
        self.words, texts = pd.factorize(texts[is_alignable])
        self.texts: list[str] = texts.tolist()
        self.samples = samples.get_ids(self.frame["sample_id"])
        self.rows: Integers = self.frame.groupby(ROW_KEY, sort=False).ngroup().to_numpy().astype(np.int64)
        self.synonym_counts = self.frame.groupby(CELL_KEY)["form"].transform("size").to_numpy()

        self.row_sizes = np.bincount(self.rows)
        self.row_offsets = get_offsets(self.row_sizes)
        self.row_entries = np.split(np.arange(len(self.rows)), self.row_sizes.cumsum())[:-1]
        row_keys = self.frame[ROW_KEY].iloc[self.row_offsets]
        self.row_index = pd.MultiIndex.from_frame(row_keys)
        self.row_items = pd.factorize(row_keys["item_id"])[0]
        self.row_slots = pd.util.hash_pandas_object(row_keys["slot"], index=False).to_numpy().view(np.int64)

    def get_texts(self, entries: Integers | list[int]) -> list[str]:
        return [self.texts[word] for word in self.words[entries].tolist()]

    def find_rows(self, cells: pd.DataFrame) -> Integers:
        """Return the row of each of `cells`, or -1."""
        return self.row_index.get_indexer(pd.MultiIndex.from_frame(cells[ROW_KEY]))

    def list_entries(self, rows: Integers) -> Integers:
        """Return a matrix with the entries of each of `rows`, padded with -1."""
        sizes = self.row_sizes[rows]
        return pad_rows(concatenate_ranges(self.row_offsets[rows], sizes), sizes, -1)

    def get_similarities(self, lefts: Integers, rights: Integers) -> Floats:
        """Return 1 minus the normalized edit distance between entries of the same row, with broadcasting."""
        rows = self.rows[lefts]
        offsets, sizes = self.row_offsets[rows], self.row_sizes[rows]
        indices = get_offsets(self.row_sizes**2)[rows] + (lefts - offsets) * sizes + (rights - offsets)
        return self._similarities.take(indices, mode="clip")

    def compute_sample_similarities(self) -> Floats:
        """Return the mean similarity of each two samples' forms, shrunk towards a low-rank estimate."""
        size = self.samples.max(initial=-1) + 1
        sums, counts = np.zeros((2, size, size))
        for entries in self.row_entries:
            samples, weights = self.samples[entries], 1 / self.synonym_counts[entries]
            weights = np.outer(weights, weights) * (samples[:, None] != samples)
            similarities = self.get_similarities(entries[:, None], entries)
            np.add.at(sums, (samples[:, None], samples), weights * similarities)
            np.add.at(counts, (samples[:, None], samples), weights)
        # Soft-impute. The diagonal has no counts, and is imputed too.
        estimate = np.full_like(sums, sums.sum() / max(counts.sum(), 1))
        for _ in range(_COMPLETION_ITERATIONS):
            matrix = (sums + _SHRINKAGE * estimate) / (counts + _SHRINKAGE)
            estimate = shrink_eigenvalues(matrix, _EIGENVALUE_THRESHOLD)
            estimate += (matrix - estimate).sum() / max(matrix.size, 1)
        return matrix

    @cached_property
    def _similarities(self) -> Floats:
        rows = map(self.get_texts, self.row_entries)
        return np.concatenate([cdist(r, r, scorer=Levenshtein.normalized_similarity).ravel() for r in rows])
