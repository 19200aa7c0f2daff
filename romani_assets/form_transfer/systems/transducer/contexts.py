"""The features of each source position, and the lattice of contexts that combine them.

Words are concatenated into one array of positions: for each word a start edge, its symbols and an end edge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from romani_assets.form_transfer.array_types import Booleans, Features, Integers
from romani_assets.form_transfer.arrays import count_positions, find_indices, get_offsets, to_code_points
from romani_assets.form_transfer.systems.transducer.symbols import CONSONANT, induce_classes

# Above the last code point, so that they collide with no text.
START, END = 0x110000, 0x110001

# x: the symbol. l1, r2: symbols to its left and right, up to the word edge. L1, R2: their classes.
# lv, rv: the nearest vowel on each side. tail, runs: the symbols, and the runs of one class, that follow.
# o1, o2: the last output symbols. edit: the kind of the previous edit.
# Every context includes the symbol's class, so those without x pool their counts over that class.
# The values are the initial log-linear weights, fitted on wordlists of several families and scripts.
# A negative weight cancels what the context's children would count twice.
_DEFAULT_WEIGHTS = {
    "": -0.21,
    "tail": -0.09,
    "l1": 0.08,
    "r1": 0.06,
    "l1 r1": 0.04,
    "edit": 0.17,
    "x": -0.15,
    "x l1": -0.3,
    "x r1": -0.31,
    "x tail": 0.02,
    "x runs": -0.14,
    "x lv": 0.08,
    "x R1": -0.35,
    "x slot": 0.16,
    "x L1 R1": 0.04,
    "x l1 r1": -0.27,
    "x r1 r2": -0.05,
    "x runs slot": 0.2,
    "x rv r1": 0.13,
    "x r1 slot": -0.31,
    "x tail R1 R2": 0.07,
    "x r1 r2 r3": -0.2,
    "x r1 r2 slot": 0.4,
    "x l1 r1 slot": 0.3,
    "x L1 L2 R1": 0.11,
    "x l1 l2 l3 r1 r2 r3": 0.58,
    "x o1": -0.83,
    "x o1 edit": 0.57,
    "x o1 o2": 0.58,
    "x o1 r1": 0.24,
    "x edit R1": 0.36,
}
HISTORY_FEATURES = ("o1", "o2", "edit")


class Context(NamedTuple):
    """A tuple of feature names. It backs off to `parents`, the indices of its maximal sub-contexts."""

    features: tuple[str, ...]
    parents: tuple[int, ...]
    default_weight: float


def _build_lattice() -> list[Context]:
    contexts: list[Context] = []
    for names, weight in _DEFAULT_WEIGHTS.items():
        features = ("class", *names.split())
        subsets = {i: set(c.features) for i, c in enumerate(contexts) if set(c.features) < set(features)}
        parents = [i for i in subsets if not any(subsets[i] < other for other in subsets.values())]
        contexts.append(Context(features, tuple(parents), weight))
    return contexts


CONTEXTS = _build_lattice()


class FeatureExtractor:
    """Extracts the features of source words, with symbol classes induced from the training `words`."""

    def __init__(self, words: Sequence[str], slots: Sequence[str]) -> None:
        self._slots = {slot: index for index, slot in enumerate(sorted(set(slots)))}
        self._alphabet, indices = np.unique(_zero_edges(_concatenate_words(words)), return_inverse=True)
        # The last entry is for unseen symbols.
        self._classes = np.r_[induce_classes(indices, len(self._alphabet)), CONSONANT]

    def extract(self, words: Sequence[str], slots: Sequence[str]) -> Features:
        symbols = _concatenate_words(words)
        letters = _zero_edges(symbols)
        classes = self._classes[find_indices(self._alphabet, letters)]
        index = np.arange(len(symbols))
        head = np.where(symbols == START, 0, index - _find_previous(letters == 0))
        tail = np.where((letters == 0) & (symbols != START), 0, _find_next(letters == 0) - index)
        runs = np.cumsum((classes != np.roll(classes, 1)) & (letters != 0))
        features = {
            "x": symbols,
            "class": np.where(letters == 0, symbols, classes),
            "slot": np.repeat([self._slots.get(slot, -1) for slot in slots], count_positions(words)),
            "tail": np.minimum(tail, 4),
            "runs": np.minimum(runs[index + tail] - runs, 6),
            "lv": letters[_find_previous(classes != CONSONANT)] * (head > 0),
            "rv": letters[_find_next(classes != CONSONANT)] * (tail > 0),
        }
        for step in (1, 2, 3):
            for left, right, values in (("l", "r", letters), ("L", "R", classes)):
                features[f"{left}{step}"] = values.take(index - step, mode="clip") * (head > step)
                features[f"{right}{step}"] = values.take(index + step, mode="clip") * (tail > step)
        return features


def _find_previous(mask: Booleans) -> Integers:
    """Return the nearest index before each index where `mask` is true, or 0."""
    return np.maximum.accumulate(np.r_[0, (np.arange(len(mask)) * mask)[:-1]])


def _find_next(mask: Booleans) -> Integers:
    return len(mask) - 1 - _find_previous(mask[::-1])[::-1]


def _concatenate_words(words: Sequence[str]) -> Integers:
    sizes = count_positions(words)
    symbols = to_code_points("".join(f" {word} " for word in words))
    symbols[get_offsets(sizes)], symbols[sizes.cumsum() - 1] = START, END
    return symbols


def _zero_edges(symbols: Integers) -> Integers:
    return np.where((symbols >= START) | (symbols == ord(" ")), 0, symbols)
