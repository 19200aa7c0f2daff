"""The candidate outputs of each source symbol.

The first three candidates have the same meaning for all symbols, so that their counts can be pooled: keep
the symbol, delete it, or substitute the most similar target symbol. Its most frequent other outputs follow.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from romani_assets.form_transfer.array_types import Booleans, Floats, Integers
from romani_assets.form_transfer.systems.transducer.contexts import START
from romani_assets.form_transfer.systems.transducer.symbols import get_base_name, get_family

KEEP, DELETE, SUBSTITUTE = 0, 1, 2
FIXED_CANDIDATE_COUNT = 3
CANDIDATE_COUNT = 10


class CandidateEdits:
    def __init__(self, symbols: Integers, outputs: Sequence[str], weights: Floats) -> None:
        self._counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
        for symbol, output, weight in zip(symbols.tolist(), outputs, weights.tolist(), strict=True):
            self._counts[symbol][output] += weight
        self._families = defaultdict(list)
        for letter, _ in Counter("".join(outputs)).most_common():
            self._families[get_family(letter)].append(letter)

    def get_indices(self, symbols: Integers, outputs: Sequence[str]) -> Integers:
        """Return each output's index among its symbol's candidates, or -1 if it is too rare."""
        indices = {s: {text: i for i, text in enumerate(self._list_candidates(s))} for s in self._counts}
        return np.array([indices[s].get(text, -1) for s, text in zip(symbols.tolist(), outputs, strict=True)])

    def get_candidates(self, symbols: Integers) -> tuple[NDArray[np.object_], Booleans, Integers]:
        """Return a row of outputs per distinct symbol, the mask of valid ones, and each position's row."""
        distinct, rows = np.unique(symbols, return_inverse=True)
        table = np.array([self._list_candidates(symbol) for symbol in distinct.tolist()], dtype=object)
        valid = np.array([[output is not None for output in row] for row in table])
        return np.where(valid, table, ""), valid, rows

    def _list_candidates(self, symbol: int) -> list[str | None]:
        fixed = ["", None, None] if symbol >= START else [chr(symbol), "", self._find_similar(chr(symbol))]
        counts = self._counts.get(symbol, Counter())
        others = sorted(counts.keys() - fixed, key=lambda output: (-counts[output], output))
        return [*fixed, *others, *[None] * CANDIDATE_COUNT][:CANDIDATE_COUNT]

    def _find_similar(self, letter: str) -> str | None:
        family = [other for other in self._families.get(get_family(letter), []) if other != letter]
        return max(family, key=lambda other: get_base_name(other) == get_base_name(letter), default=None)


def get_edit_kinds(indices: Integers) -> Integers:
    """Map candidate indices to KEEP, DELETE or, for any other output, SUBSTITUTE."""
    return np.where(indices < 0, SUBSTITUTE, np.minimum(indices, SUBSTITUTE))
