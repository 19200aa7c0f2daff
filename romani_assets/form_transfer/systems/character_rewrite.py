"""The study's character baseline: short unanchored replacements, with fixed thresholds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain, islice

from romani_assets.form_transfer.systems.base import Example, Query

MAX_SPAN = 3
MIN_ROWS = 3
MIN_SHARE = 0.5
MAX_RULES_APPLIED = 2

type Context = tuple[str | None, str | None, str | None]
type Rewrite = tuple[str, str]


def _list_contexts(source_sample: str, target_sample: str, slot: str) -> list[Context]:
    directions = (source_sample, target_sample), (None, None)
    return [(source, target, each) for source, target in directions for each in (slot, None)]


# Folds and learning curves repeat rows, and SequenceMatcher dominates the cost.
@lru_cache(maxsize=2**18)
def _extract_rewrites(source: str, target: str) -> tuple[Rewrite, ...]:
    if source == target:
        return ()
    spans = {
        (source[i1:i2], target[j1:j2])
        for tag, i1, i2, j1, j2 in SequenceMatcher(None, source, target, autojunk=False).get_opcodes()
        if tag in ("replace", "delete")
    }
    short_spans = (span for span in spans if max(map(len, span)) <= MAX_SPAN)
    return tuple((old, new) for old, new in short_spans if not {" ", "/"} & {*old, *new})


class CharacterRewritePair:
    def fit(self, examples: Iterable[Example]) -> None:
        sources: dict[Context, list[str]] = defaultdict(list)
        counts: dict[Context, Counter[Rewrite]] = defaultdict(Counter)
        forms_by_key: dict[tuple[str, str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for example in examples:
            source_forms, target_forms = forms_by_key[example[:3]]
            source_forms.append(example.source_form)
            target_forms.append(example.target_form)
        for key, forms in forms_by_key.items():
            rewrites = Counter(chain.from_iterable(map(_extract_rewrites, *forms, strict=True)))
            for context in _list_contexts(*key):
                sources[context] += forms[0]
                counts[context].update(rewrites)
        self._rules = {context: _select_rules(counts[context], sources[context]) for context in sources}

    def _rewrite_form(self, query: Query) -> str:
        form = query.source_form
        for context in _list_contexts(*query[:3]):
            if matching := [rule for rule in self._rules.get(context, ()) if rule[0] in query.source_form]:
                applied = 0
                for old, new in matching:
                    if old in form and applied < MAX_RULES_APPLIED:
                        form, applied = form.replace(old, new, 1), applied + 1
                break
        return form

    def predict(self, queries: Sequence[Query]) -> list[str]:
        return [self._rewrite_form(query) for query in queries]


def _select_rules(counts: Counter[Rewrite], sources: list[str]) -> list[Rewrite]:
    """Return the supported rewrites by descending count, then descending length, then alphabetically."""
    text = "\0".join(sources)

    def meets_min_share(old: str, count: int) -> bool:
        # A match extends to the end of its row, and the search stops once the share is too low.
        matching_rows = re.finditer(f"{re.escape(old)}[^\0]*", text)
        return not any(islice(matching_rows, int(count / MIN_SHARE), None))

    rules = [rule for rule, count in counts.items() if count >= MIN_ROWS and meets_min_share(rule[0], count)]
    return sorted(rules, key=lambda rule: (-counts[rule], -len(rule[0]), rule))
