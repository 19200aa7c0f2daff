"""The control that ignores the source form. It measures how much CER rewards a generic guess."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from romani_assets.form_transfer.systems.base import Example, Query

_MAX_REFERENCES = 1000
_MAX_INITIAL_CANDIDATES = 100
_MAX_ALPHABET_SIZE = 16
_MAX_LENGTH = 60


class SourceBlind:
    """Predicts one constant string per direction and slot. For an unseen slot it pools the direction."""

    def fit(self, examples: Iterable[Example]) -> None:
        self._forms: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for example in examples:
            self._forms[example[:3]].append(example.target_form)
            self._groups[example[:3]].append(example.group)
        self._row_counts = Counter(chain.from_iterable(self._groups.values()))

    def predict(self, queries: Sequence[Query]) -> list[str]:
        constants = {context: self._find_constant(context) for context in {query[:3] for query in queries}}
        return [constants[query[:3]] for query in queries]

    def _find_constant(self, context: tuple[str, ...]) -> str:
        weights: dict[str, float] = defaultdict(float)
        for key in [context] if context in self._forms else [k for k in self._forms if k[:2] == context[:2]]:
            for form, group in zip(self._forms[key], self._groups[key], strict=True):
                weights[form] += 1 / self._row_counts[group]
        return find_median_string(weights)


def find_median_string(weights: dict[str, float]) -> str:
    """Minimize the weighted CER against the keys of `weights`, by local search over single edits.

    The exact problem is NP-hard. The search starts from the empty string and from the best reference.
    """
    if not weights:
        return ""
    # A systematic sample in proportion to weight bounds the cost on large inputs.
    references = sorted(weights)
    masses = np.array([weights[reference] for reference in references]).round(9)
    if len(references) > _MAX_REFERENCES:
        masses = np.diff(np.floor(masses.cumsum() / masses.sum() * _MAX_REFERENCES + 0.5), prepend=0)
        references, masses = [references[index] for index in masses.nonzero()[0]], masses[masses > 0]
    return _search_median(tuple(references), tuple(masses.tolist()))


# All pairs with the same target sample have the same references, unless their items differ.
@lru_cache(maxsize=1024)
def _search_median(references: tuple[str, ...], weights: tuple[float, ...]) -> str:
    masses = np.array(weights)
    costs = masses / [max(len(reference), 1) for reference in references]
    alphabet = [symbol for symbol, _ in Counter("".join(references)).most_common(_MAX_ALPHABET_SIZE)]

    def select_best(candidates: list[str]) -> tuple[float, str]:
        errors = (cdist(candidates, references, scorer=Levenshtein.distance) @ costs).round(9)
        return errors.min(), candidates[errors.argmin()]

    def refine_string(error: float, text: str) -> tuple[float, str]:
        while (neighbour := select_best(_list_neighbours(text, alphabet)))[0] < error:
            error, text = neighbour
        return error, text

    heaviest = [references[index] for index in np.argsort(-masses, kind="stable")[:_MAX_INITIAL_CANDIDATES]]
    return min(refine_string(*select_best(candidates)) for candidates in ([""], heaviest))[1]


def _list_neighbours(text: str, alphabet: list[str]) -> list[str]:
    """Return `text` and, unless it exceeds _MAX_LENGTH, every string at edit distance 1."""
    cuts = range(len(text) + 1 if len(text) <= _MAX_LENGTH else 0)
    splits = [(text[:cut], text[cut + skip :]) for cut in cuts for skip in (0, 1)]
    return [text, *(prefix + symbol + suffix for prefix, suffix in splits for symbol in ("", *alphabet))]
