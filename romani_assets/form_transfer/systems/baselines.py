"""The baselines that apply no rule: copying and exact lookup."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from romani_assets.form_transfer.systems.base import Example, Query


def get_most_common(counts: Mapping[str, int], unchanged: str) -> str:
    """Return the most frequent key, or `unchanged` if there is none. Ties prefer `unchanged`, then sort."""
    return min(counts, key=lambda text: (-counts[text], text != unchanged, text), default=unchanged)


class CopySource:
    """Predicts the source form unchanged."""

    def fit(self, examples: Iterable[Example]) -> None:
        pass

    def predict(self, queries: Sequence[Query]) -> list[str]:
        return [query.source_form for query in queries]


class SourceFormLookup:
    """Predicts the most frequent training target of the same query, else copies."""

    def fit(self, examples: Iterable[Example]) -> None:
        # The targets of a source are joined by NUL, because a container per source slows large fits.
        self._targets: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for source_sample, target_sample, slot, source, target, _ in examples:
            targets = self._targets[source_sample, target_sample, slot]
            targets[source] = f"{targets[source]}\0{target}" if source in targets else target

    def covers(self, query: Query) -> bool:
        return query.source_form in self._targets[query[:3]]

    def predict(self, queries: Sequence[Query]) -> list[str]:
        return [self._get_target(self._targets[query[:3]], query.source_form) for query in queries]

    def _get_target(self, targets: Mapping[str, str], source: str) -> str:
        return get_most_common(Counter(targets[source].split("\0")), source) if source in targets else source
