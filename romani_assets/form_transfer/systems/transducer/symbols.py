"""Language-independent properties of symbols, from Unicode names and from symbol adjacency."""

import re
import unicodedata
from functools import cache

import numpy as np

from romani_assets.form_transfer.array_types import Integers

VOWEL, CONSONANT = 1, 2
_POWER_ITERATIONS = 30


@cache
def get_base_name(segment: str) -> str:
    """Return the last word of the first letter's Unicode name, without marks: E for é, KA for к and क."""
    letter = next((char for char in segment if unicodedata.category(char) in ("Ll", "Lu", "Lo")), segment[0])
    return re.split("[ -]", unicodedata.name(letter, letter).split(" WITH ")[0])[-1]


@cache
def get_family(segment: str) -> str:
    """Return a key shared by likely correspondents, even across scripts: M for m, M, ṃ, м and म."""
    name = get_base_name(segment)
    return re.sub("[AEIOU]", "", name) or name[:1]


def induce_classes(text: Integers, symbol_count: int) -> Integers:
    """Split symbols into two alternating classes, and label the smaller VOWEL. Symbol 0 is the word edge."""
    before, after = text[:-1], text[1:]
    inside = (before > 0) & (after > 0) & (before != after)
    before, after = np.r_[before[inside], after[inside]], np.r_[after[inside], before[inside]]
    edges, counts = np.unique(before * symbol_count + after, return_counts=True)
    before, after = np.divmod(edges, symbol_count)
    degree = np.bincount(before, counts, symbol_count) + 1.0
    # Power iteration towards the most negative eigenvector of the adjacency graph.
    vector = np.zeros(symbol_count)
    vector[degree.argmax()] = 1.0
    for _ in range(_POWER_ITERATIONS):
        vector -= np.bincount(before, counts * vector[after], symbol_count) / degree
    classes = np.where((vector > 0) == (np.mean(vector > 0) < 0.5), VOWEL, CONSONANT)
    classes[0] = 0
    return classes
