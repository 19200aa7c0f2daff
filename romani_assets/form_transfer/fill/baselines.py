"""The gap-filling baselines, which copy one of the source forms."""

from collections import Counter, defaultdict

import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from romani_assets.form_transfer.fill.form_table import (
    CELL_KEY,
    FORM_KEY,
    Alphabet,
    FormTable,
    Splitter,
    Vocabulary,
)
from romani_assets.form_transfer.systems.base import Ranking


class MajorityVote:
    """Predicts the form that most other samples have. Ties go to the form nearest to all sources."""

    def __init__(self, split: Splitter = tuple, separator: str = "") -> None:
        self._alphabet = Alphabet(split, separator)

    def fit(self, forms: pd.DataFrame) -> None:
        pass

    def nbest(self, sources: pd.DataFrame, cells: pd.DataFrame, n: int) -> list[Ranking]:
        """Rank the source forms of each of `cells`. The confidence is the share of the votes."""
        rows = defaultdict(list)
        for item, slot, sample, form in sources[FORM_KEY].drop_duplicates().to_numpy().tolist():
            if form:
                rows[item, slot].append((sample, form, self._alphabet.encode(form)))
        return [
            self._rank_forms(target, [entry for entry in rows[item, slot] if entry[0] != target])[:n]
            for item, slot, target in cells[CELL_KEY].to_numpy().tolist()
        ]

    def _rank_forms(self, target: str, entries: list[tuple[str, str, str]]) -> Ranking:
        votes = Counter(form for _, form, _ in entries)
        candidates = self._select_candidates(target, entries)
        texts = [text for *_, text in entries]
        distances = cdist(list(candidates.values()), texts, scorer=Levenshtein.distance).sum(axis=1)
        ranked = sorted(zip([-votes[form] for form in candidates], distances, candidates, strict=True))
        return [(form, votes[form] / len(entries)) for *_, form in ranked]

    def _select_candidates(self, target: str, entries: list[tuple[str, str, str]]) -> dict[str, str]:
        return {form: text for _, form, text in entries}


class NearestVarietyCopy(MajorityVote):
    """Copies from the available sample that is most similar to the target in training."""

    def fit(self, forms: pd.DataFrame) -> None:
        self._samples = samples = Vocabulary()
        self._table = FormTable(forms, self._alphabet, samples)
        matrix = self._table.compute_sample_similarities().tolist()
        self._similarities = {(a, b): matrix[i][j] for a, i in samples.items() for b, j in samples.items()}

    def _select_candidates(self, target: str, entries: list[tuple[str, str, str]]) -> dict[str, str]:
        scores = [self._similarities.get((target, sample), 0) for sample, *_ in entries]
        best = max(scores, default=0)
        return {form: text for (_, form, text), score in zip(entries, scores, strict=True) if score == best}
