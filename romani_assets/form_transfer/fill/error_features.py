"""Features that distinguish an error in a form from ordinary variation between samples."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import product

import numpy as np
from rapidfuzz.distance import OSA, Levenshtein
from rapidfuzz.process import extract

from romani_assets.form_transfer.array_types import Floats, Integers
from romani_assets.form_transfer.fill.form_features import LanguageModel
from romani_assets.form_transfer.fill.form_table import FormTable
from romani_assets.form_transfer.systems.base import Ranking

_NEIGHBOUR_COUNT = 3
_MAX_DISTANCE = 3
_NGRAM_ORDERS = (1, 2, 3, 4)


class ErrorFeatures:
    """Statistics of a table's n-grams and of the edits between its forms, counted by item."""

    def __init__(self, table: FormTable) -> None:
        self._table, self._texts = table, table.get_texts(np.arange(len(table.rows)))
        self._samples, self._items = table.samples.tolist(), table.row_items[table.rows].tolist()
        self._rows: list[Counter[str]] = [Counter() for _ in table.row_sizes]
        self._cells: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for entry, row in enumerate(table.rows.tolist()):
            self._rows[row][self._texts[entry]] += 1
            self._cells[row, self._samples[entry]].append(entry)
        # The items that have each n-gram or edit, as bit sets: in any sample, and by sample.
        self._item_sets: defaultdict[Hashable, int] = defaultdict(int)
        self._sample_item_sets = [defaultdict[Hashable, int](int) for _ in set(self._samples)]
        for forms, entries in zip(self._rows, table.row_entries, strict=True):
            bit, keys = 1 << self._items[entries[0]], {}
            for text in forms:
                neighbours = _find_neighbours(text, [form for form in forms if form != text])
                edits = [key for form in neighbours for edit in _list_edits(form, text) for key in edit]
                keys[text] = set[Hashable](edits).union(*(_list_ngrams(text, n) for n in _NGRAM_ORDERS))
            for key in set().union(*keys.values()):
                self._item_sets[key] |= bit
            for entry in entries.tolist():
                item_sets = self._sample_item_sets[self._samples[entry]]
                for key in keys[self._texts[entry]]:
                    item_sets[key] |= bit
        words, first = np.unique(np.c_[table.words, self._items], axis=0, return_index=True)
        self._language_model = LanguageModel(table.get_texts(first), words[:, 1])

    def count_attestations(self, entry: int) -> int:
        """Return the number of other samples with the same form in the row of `entry`."""
        return self._rows[self._table.rows[entry]][self._texts[entry]] - 1

    def compute(self, entries: Integers, texts: Sequence[str], rankings: Sequence[Ranking]) -> Floats:
        """Return a row of features for each of `texts` as the form of its entry, given the predictions."""
        scores = self._language_model.score(texts, self._table.row_items[self._table.rows[entries]])
        lengths = np.array(list(map(len, texts)))[:, None]
        rows = list(map(list, map(self._list_features, entries.tolist(), texts, rankings, strict=True)))
        return np.c_[rows, scores / (lengths + 1), np.diff(scores), lengths]

    def _list_features(self, entry: int, text: str, ranking: Ranking) -> Iterator[float]:
        row = int(self._table.rows[entry])
        sample, other_items = self._samples[entry], ~(1 << self._items[entry])
        forms = self._rows[row] - Counter(self._texts[each] for each in self._cells[row, sample])
        synonyms = [self._texts[each] for each in self._cells[row, sample] if each != entry]
        tables = self._item_sets, self._sample_item_sets[sample]

        def count_rarest(keys: Iterable[Hashable], item_sets: dict[Hashable, int]) -> float:
            return min(((item_sets.get(key, 0) & other_items).bit_count() for key in keys), default=np.nan)

        for weights in (forms.items(), ranking):
            by_distance = [0.0] * (_MAX_DISTANCE + 2)
            for form, weight in weights:
                by_distance[OSA.distance(form, text, score_cutoff=_MAX_DISTANCE)] += weight
            yield from by_distance
        yield from (ranking[0][1], OSA.distance(ranking[0][0], text), len(forms) / forms.total())
        yield min((OSA.distance(form, text) for form in synonyms), default=np.nan)

        # How common the edits are that derive `text` from the nearest attested forms, and from a prediction.
        neighbours = _find_neighbours(text, [form for form in forms if form != text])
        predicted = _find_neighbours(text, [form for form, _ in ranking if form != text])[:1]
        for origins in (neighbours, predicted):
            derivations = [_list_edits(form, text) for form in origins]
            for item_sets, kind in product(tables, range(3)):
                counts = (count_rarest([edit[kind] for edit in edits], item_sets) for edits in derivations)
                yield max(counts, default=np.nan)
            yield len(origins[0]) - len(text) if origins else np.nan
            yield sorted(origins[0]) == sorted(text) if origins else np.nan

        # How common the n-grams are that no other form of the row has.
        row_text = "\0".join(["", *forms, *synonyms, ""])
        for order in _NGRAM_ORDERS:
            ngrams = _list_ngrams(text, order)
            novel = [ngram for ngram in ngrams if ngram not in row_text]
            yield from (len(novel), len(novel) / max(len(ngrams), 1), count_rarest(ngrams, tables[1]))
            yield from (count_rarest(novel, item_sets) for item_sets in tables)


def _find_neighbours(text: str, forms: list[str]) -> list[str]:
    matches = extract(text, forms, scorer=OSA.distance, limit=_NEIGHBOUR_COUNT, score_cutoff=_MAX_DISTANCE)
    return [form for form, distance, _ in matches if distance == matches[0][1]]


def _list_ngrams(text: str, order: int) -> list[str]:
    padded = f"\0{text}\0"
    return [padded[start : start + order] for start in range(len(padded) - order + 1)]


def _list_edits(origin: str, text: str) -> list[tuple[Hashable, Hashable, Hashable]]:
    """Return a key for each edit from `origin` to `text`: alone, and with its left and its right context."""
    return [
        (edit, (text[start - 1 : start], edit), (edit, text[end : end + 1]))
        for tag, origin_start, origin_end, start, end in Levenshtein.opcodes(origin, text).as_list()
        if tag != "equal"
        for edit in [(origin[origin_start:origin_end], text[start:end])]
    ]
