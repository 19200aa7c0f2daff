"""Leading pronouns, learned from training rows, and the baseline that changes nothing else."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from romani_assets.form_transfer.forms import NO_SLOT
from romani_assets.form_transfer.systems.base import Example, Query
from romani_assets.form_transfer.systems.baselines import get_most_common


class PronounSwap:
    """Maps the first word of a paradigm form to the target sample's, and copies the rest."""

    def __init__(self) -> None:
        self.fit([])

    def fit(self, examples: Iterable[Example]) -> None:
        paradigms = [example for example in examples if example.slot != NO_SLOT]
        self._pronoun_slots = _find_pronoun_slots(paradigms)
        outcomes: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for source_sample, target_sample, slot, source_form, target_form, _ in paradigms:
            source, _ = self.split(source_sample, slot, source_form)
            target, _ = self.split(target_sample, slot, target_form)
            outcomes[source_sample, target_sample, slot, source][target] += 1
            if source:
                outcomes[source_sample, target_sample, slot][target] += 1
        self._outcomes = dict(outcomes)

    def predict(self, queries: Sequence[Query]) -> list[str]:
        return ["".join(self.swap(query)) for query in queries]

    def split(self, sample: str, slot: str, form: str) -> tuple[str, str]:
        """Return the pronoun with its trailing space, or "" if there is none, and the rest of `form`."""
        first, rest = _split_first_word(form)
        return (first, rest) if (sample, slot) in self._pronoun_slots else ("", form)

    def swap(self, query: Query) -> tuple[str, str]:
        """Return the target's pronoun and the rest of the source form."""
        pronoun, rest = self.split(query.source_sample, query.slot, query.source_form)
        context = (query.source_sample, query.target_sample, query.slot)
        counts = self._outcomes.get((*context, pronoun)) or (pronoun and self._outcomes.get(context))
        return get_most_common(counts or {}, pronoun), rest


def _split_first_word(form: str) -> tuple[str, str]:
    first, space, rest = form.partition(" ")
    return (first + space, rest) if rest else ("", form)


def _find_pronoun_slots(paradigms: Sequence[Example]) -> set[tuple[str, str]]:
    """Return each (sample, slot) whose first words recur across items, as pronouns do and verbs do not."""
    first_words = defaultdict(set)
    for row in paradigms:
        for sample, form in ((row.source_sample, row.source_form), (row.target_sample, row.target_form)):
            if first := _split_first_word(form)[0]:
                first_words[sample, row.slot].add((first, row.group))
    return {key for key, uses in first_words.items() if len({word for word, _ in uses}) <= len(uses) // 2 + 1}
