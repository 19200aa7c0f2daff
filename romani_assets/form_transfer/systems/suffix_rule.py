"""The study's suffix baseline: rewrites the end of the last word, backing off through contexts."""

import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from romani_assets.form_transfer.systems.base import Example, Query
from romani_assets.form_transfer.systems.baselines import get_most_common

MIN_SUPPORT = 2

# The backoff level, from the most specific, and the samples or varieties and the slot.
type Context = tuple[int, tuple[str, ...]]


class SuffixRuleWithBackoff:
    def __init__(self, varieties: Mapping[str, str]) -> None:
        self._varieties = dict(varieties)

    def fit(self, examples: Iterable[Example]) -> None:
        # An entry is the reversed source word, a space and the target word. Sorting groups each suffix.
        entries_by_key = defaultdict(list)
        for row in examples:
            entry = f"{_get_last_word(row.source_form)[::-1]} {_get_last_word(row.target_form)}"
            entries_by_key[row[:3]].append(entry)
        self._entries: dict[Context, list[list[str]]] = defaultdict(list)
        for key, entries in entries_by_key.items():
            entries.sort()
            for context in self._list_contexts(*key):
                self._entries[context].append(entries)

    def predict(self, queries: Sequence[Query]) -> list[str]:
        find_ending = cache(self._find_ending)

        def rewrite_form(query: Query) -> str:
            form = query.source_form
            for context in self._list_contexts(*query[:3]):
                for cut in range(form.rfind(" ") + 1, len(form)):
                    if (ending := find_ending(context, form[cut:])) is not None:
                        return form[:cut] + ending
            return form

        return list(map(rewrite_form, queries))

    def _find_ending(self, context: Context, suffix: str) -> str | None:
        """Return the most frequent replacement of `suffix` in `context`, unless it lacks MIN_SUPPORT."""
        prefix = suffix[::-1]
        endings: dict[str, int] = defaultdict(int)
        for entries in self._entries.get(context, ()):
            start = bisect_left(entries, prefix)
            for entry in entries[start : bisect_left(entries, prefix + chr(sys.maxunicode), start)]:
                reversed_stem, _, target = entry[len(prefix) :].partition(" ")
                if target.startswith(reversed_stem[::-1]):
                    endings[target[len(reversed_stem) :]] += 1
        return get_most_common(endings, suffix) if max(endings.values(), default=0) >= MIN_SUPPORT else None

    def _list_contexts(self, source: str, target: str, slot: str) -> list[Context]:
        source_variety, target_variety = (self._varieties.get(sample, sample) for sample in (source, target))
        by_direction = (source, target, slot), (source_variety, target_variety, slot)
        return list(enumerate([*by_direction, (target, slot), (target_variety, slot), (slot,), ()]))


def _get_last_word(form: str) -> str:
    return form.rpartition(" ")[2]
