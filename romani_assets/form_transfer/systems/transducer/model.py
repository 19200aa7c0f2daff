"""The transducer as a System: a leading pronoun is mapped whole, and the rest symbol by symbol."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched
from unicodedata import normalize

from romani_assets.form_transfer.systems.base import Example, Query, Ranking
from romani_assets.form_transfer.systems.pronoun_swap import PronounSwap
from romani_assets.form_transfer.systems.transducer.cognacy import CognacyEstimator
from romani_assets.form_transfer.systems.transducer.correspondences import (
    Correspondence,
    find_correspondences,
)
from romani_assets.form_transfer.systems.transducer.tagger import Tagger
from romani_assets.form_transfer.systems.transducer.word_pairs import Direction, align_examples

_BATCH_SIZE = 512


class EditTransducer:
    """Learns which symbols change in which contexts from the cognate pairs among its examples."""

    def __init__(self) -> None:
        self._pronouns = PronounSwap()
        self.fit([])

    def fit(self, examples: Iterable[Example]) -> None:
        examples = list(examples)
        self._pronouns.fit(examples)
        self._pairs = dict(align_examples(map(self._strip_pronouns, examples)))
        self._models = {key: (Tagger(pairs), CognacyEstimator(pairs)) for key, pairs in self._pairs.items()}

    def predict(self, queries: Sequence[Query]) -> list[str]:
        return [ranking[0][0] for ranking in self.nbest(queries, 1)]

    def nbest(self, queries: Sequence[Query], n: int) -> list[Ranking]:
        """Return each query's `n` most probable forms, with the probability of an exact match."""
        swapped = [self._pronouns.swap(query) for query in queries]
        # In an untrained direction the word is copied, with confidence 0.
        rankings = [[(pronoun + word, 0.0)] for pronoun, word in swapped]
        indices: defaultdict[Direction, list[int]] = defaultdict(list)
        for index, query in enumerate(queries):
            if query[:2] in self._models and swapped[index][1]:
                indices[query[:2]].append(index)

        for direction, (tagger, cognacy_estimator) in self._models.items():
            for batch in batched(indices[direction], _BATCH_SIZE, strict=False):
                words, slots = [swapped[i][1] for i in batch], [queries[i].slot for i in batch]
                for index, forms in zip(batch, tagger.decode(words, slots), strict=True):
                    pronoun, word = swapped[index]
                    cognacy = cognacy_estimator.predict(word, queries[index].slot)
                    merged: defaultdict[str, float] = defaultdict(float)
                    for form, probability in forms.items():
                        merged[pronoun + normalize("NFC", form)] += cognacy * probability
                    ranking = sorted(merged.items(), key=lambda entry: (-entry[1], entry[0]))
                    rankings[index] = ranking[:n] or rankings[index]
        return rankings

    def correspondences(self) -> list[Correspondence]:
        """List the learned changes by direction, in descending support. Pronouns are excluded."""
        rules = [rule for entry in self._pairs.items() for rule in find_correspondences(*entry)]
        return sorted(rules, key=lambda rule: (rule[:2], -rule.items, -rule.share, rule[2:6]))

    def _strip_pronouns(self, example: Example) -> Example:
        source_sample, target_sample, slot, source_form, target_form, group = example
        _, source = self._pronouns.split(source_sample, slot, source_form)
        _, target = self._pronouns.split(target_sample, slot, target_form)
        return Example(source_sample, target_sample, slot, source, target, group)
