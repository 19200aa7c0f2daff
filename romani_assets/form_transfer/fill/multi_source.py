"""The multi_source system: one model for all samples of a table.

A cell's sources are aligned to a few pivots. One network scores the target's label in each column from
counts, beam search turns the labels into forms, and a second network reranks and calibrates the forms.
Both are trained on the training cells, each predicted without the counts of its own item.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from romani_assets.form_transfer.array_types import Booleans, Floats, Integers
from romani_assets.form_transfer.fill.baselines import MajorityVote
from romani_assets.form_transfer.fill.columns import ColumnBuilder, Columns
from romani_assets.form_transfer.fill.form_features import FORM_COUNT, LanguageModel, compute_form_features
from romani_assets.form_transfer.fill.form_table import (
    Alphabet,
    FormTable,
    Splitter,
    Vocabulary,
    shrink_eigenvalues,
)
from romani_assets.form_transfer.fill.label_counts import LabelCounts
from romani_assets.form_transfer.fill.label_features import (
    compute_label_features,
    compute_label_properties,
    mask_candidates,
)
from romani_assets.form_transfer.fill.network import CandidateNetwork
from romani_assets.form_transfer.fill.pivots import Cases, build_cases
from romani_assets.form_transfer.systems.base import Ranking
from romani_assets.form_transfer.systems.transducer.alignment import Aligner
from romani_assets.form_transfer.systems.transducer.contexts import FeatureExtractor
from romani_assets.form_transfer.systems.transducer.search import beam_search
from romani_assets.progress import track_progress

# The counts use all training cells, and the networks at most this many.
_MAX_TRAINING_CASES = 3500
_BATCH_SIZE = 256
_BEAM_WIDTH = 8


class _Batch(NamedTuple):
    table: FormTable
    cases: Cases
    columns: Columns
    candidates: Integers
    features: Floats
    language_model: LanguageModel


class MultiSource:
    """A FillSystem. `split` gives the segments of a form, and `separator` joins those of a prediction."""

    def __init__(self, split: Splitter = tuple, separator: str = "") -> None:
        self.alphabet, self._fallback = Alphabet(split, separator), MajorityVote(split, separator)

    def fit(self, forms: pd.DataFrame) -> None:
        self.samples, self.labels = Vocabulary(), Vocabulary([""])
        table = self.table = FormTable(forms, self.alphabet, self.samples)
        self._similarities = table.compute_sample_similarities()
        groups = self._group_cases(table, table.rows, table.samples, np.arange(len(table.rows)))
        self._cases = {sample: cases for sample, (_, cases) in groups.items()}
        if not self._cases:
            return
        random = np.random.default_rng(0)
        targets = np.concatenate([cases.targets for cases in self._cases.values()])
        sources = np.concatenate([cases.sources for cases in self._cases.values()])
        source_counts = (sources >= 0).sum(axis=1)
        # One aligner for all samples is fitted on each training form paired with one of its sources.
        words = table.words[np.c_[sources[np.arange(len(sources)), random.integers(source_counts)], targets]]
        pairs = random.permutation(np.unique(np.r_[words, words[:, ::-1]], axis=0))
        lefts, rights = ([table.texts[word] for word in side] for side in pairs.T)
        self.aligner = Aligner(lefts, rights, np.ones(len(lefts)), self.alphabet.decode)
        self._extractor = FeatureExtractor(table.texts, [""])
        self._builder = ColumnBuilder(table, self._cases.values(), self.aligner, self._extractor, self.labels)

        # Weighted sampling without replacement, in favour of cells with many sources.
        order = np.argsort(random.exponential(size=len(targets)) / source_counts**2)
        batches = list(self._create_training_batches(targets[order[:_MAX_TRAINING_CASES]]))
        self._label_network = _fit_network([_create_label_examples(batch, random) for batch in batches])
        self._form_network = _fit_network([self._create_form_examples(batch) for batch in batches])

    def nbest(self, sources: pd.DataFrame, cells: pd.DataFrame, n: int) -> list[Ranking]:
        """Rank forms for each of `cells` from the other samples' `sources` of its item and slot alone.

        A confidence estimates the probability of an exact match. A sample that shares no training row with
        another gets the majority vote, with confidence 0.
        """
        table = FormTable(sources, self.alphabet, self.samples)
        rankings: list[Ranking] = [[] for _ in range(len(cells))]
        if queries := self.build_queries(table, cells):
            cases = {sample: each for sample, (_, each) in queries.items()}
            builder = ColumnBuilder(table, cases.values(), self.aligner, self._extractor, self.labels)
            results = chain.from_iterable(map(self._rank_forms, self._create_batches(builder, cases)))
            indices = np.concatenate([each for each, _ in queries.values()])
            for index, ranking in zip(indices, results, strict=True):
                rankings[index] = [(self.alphabet.decode(text), value) for text, value in ranking[:n]]
        if missing := [index for index, ranking in enumerate(rankings) if not ranking]:
            votes = self._fallback.nbest(sources, cells.iloc[missing], n)
            for index, ranking in zip(missing, votes, strict=True):
                rankings[index] = [(form, 0.0) for form, _ in ranking]
        return rankings

    def build_queries(self, table: FormTable, cells: pd.DataFrame) -> dict[int, tuple[Integers, Cases]]:
        """Return the indices and cases of the `cells` that have a source in `table`, by trained sample."""
        rows, samples = table.find_rows(cells), self.samples.get_ids(cells["sample_id"])
        rows[~np.isin(samples, list(self._cases))] = -1
        return self._group_cases(table, rows, samples, np.full(len(rows), -1))

    def predict_training_forms(self, entries: Integers) -> dict[int, Ranking]:
        """Rank encoded forms for the training `entries` that have a source, without their item's counts."""
        batches = self._create_training_batches(entries) if self._cases else ()
        return {
            entry: ranking
            for batch in batches
            for entry, ranking in zip(batch.cases.targets.tolist(), self._rank_forms(batch), strict=True)
        }

    def _group_cases(
        self, table: FormTable, rows: Integers, samples: Integers, targets: Integers
    ) -> dict[int, tuple[Integers, Cases]]:
        groups = {}
        matrix = np.pad(self._similarities, (0, len(self.samples) - len(self._similarities)))
        # Kriging needs a positive semidefinite covariance matrix.
        np.fill_diagonal(matrix, 1)
        matrix = shrink_eigenvalues(matrix, 0)
        for sample in np.unique(samples[rows >= 0]).tolist():
            indices = np.flatnonzero((samples == sample) & (rows >= 0))
            cases = build_cases(table, rows[indices], targets[indices], sample, matrix)
            if len(with_source := np.flatnonzero(cases.sources[:, 0] >= 0)):
                groups[sample] = indices[with_source], cases.select(with_source)
        return groups

    def _create_training_batches(self, entries: Integers) -> Iterator[_Batch]:
        indices = {sample: np.flatnonzero(np.isin(c.targets, entries)) for sample, c in self._cases.items()}
        groups = {sample: self._cases[sample].select(each) for sample, each in indices.items() if len(each)}
        return self._create_batches(self._builder, groups)

    def _create_batches(self, builder: ColumnBuilder, groups: dict[int, Cases]) -> Iterator[_Batch]:
        """Yield the features of `groups`. Counts are rebuilt for each sample, to bound memory."""
        properties = compute_label_properties(self.labels, self.alphabet, self.aligner)
        for sample, cases in track_progress(groups.items(), "multi_source", "sample"):
            training = self._cases[sample]
            ranks = np.arange(training.pivots.shape[1])
            # Each training cell is counted once, through its first pivot that is cognate.
            best = (self._builder.get_target_cognacy(training) * 0.8**ranks).argmax(axis=1)
            counts = LabelCounts(self._builder.build_columns(training, best[:, None] == ranks))
            words, items = self.table.get_texts(training.targets), self.table.row_items[training.rows]
            language_model = LanguageModel(words, items)
            for start in range(0, len(cases.rows), _BATCH_SIZE):
                batch = cases.select(slice(start, start + _BATCH_SIZE))
                columns = builder.build_columns(batch, batch.pivots >= 0)
                candidate_counts = counts.count_candidates(columns, leave_out=builder is self._builder)
                candidates = candidate_counts.candidates
                features = compute_label_features(columns, candidate_counts, properties)
                yield _Batch(builder.table, batch, columns, candidates, features, language_model)

    def _decode_forms(self, batch: _Batch) -> tuple[list[list[str]], Floats, Booleans]:
        """Return each case's candidate forms, their features and the mask of valid candidates."""
        probabilities = self._label_network.predict(batch.features, mask_candidates(batch.candidates))
        ids, inverse = np.unique(batch.candidates[:, :-1], return_inverse=True)
        outputs = np.array([self.labels.texts[label] for label in ids.tolist()], dtype=object)[inverse]
        rows, scores = np.arange(len(outputs)), probabilities[:, None, :-1]
        decoded = beam_search(batch.columns.sizes, outputs, rows, lambda index, _: scores[index], _BEAM_WIDTH)
        table, cases, language_model = batch.table, batch.cases, batch.language_model
        forms, features = compute_form_features(table, cases, decoded, language_model, table is self.table)
        indices = np.arange(FORM_COUNT + 1)
        return forms, features, (indices < np.array(list(map(len, forms)))[:, None]) | (indices == FORM_COUNT)

    def _create_form_examples(self, batch: _Batch) -> tuple[Floats, Booleans, Floats]:
        forms, features, valid = self._decode_forms(batch)
        cases = zip(forms, self.table.get_texts(batch.cases.targets), strict=True)
        indices = [texts.index(attested) if attested in texts else -1 for texts, attested in cases]
        return features, valid, np.eye(FORM_COUNT + 1)[indices]

    def _rank_forms(self, batch: _Batch) -> list[Ranking]:
        forms, features, valid = self._decode_forms(batch)
        cases = zip(forms, self._form_network.predict(features, valid).tolist(), strict=True)
        return [sorted(zip(*case, strict=False), key=lambda entry: -entry[1]) for case in cases]


def _fit_network(examples: list[tuple[Floats, Booleans, Floats]]) -> CandidateNetwork:
    return CandidateNetwork(*map(np.concatenate, zip(*examples, strict=True)))


def _create_label_examples(batch: _Batch, random: np.random.Generator) -> tuple[Floats, Booleans, Floats]:
    """Sample columns by importance: easy and low-weight columns are thinned and weighted up."""
    columns, is_target = batch.columns, batch.candidates == batch.columns.labels[:, None]
    is_target[:, -1] = ~is_target.any(axis=1)
    pivot_weights = batch.cases.pivot_weights[columns.cases, columns.ranks] ** 0.25
    weights = columns.cognacy * pivot_weights.repeat(columns.sizes)
    errors = np.maximum(1 - np.exp(batch.features[:, :, 0][is_target]), 0)
    rates = np.minimum(np.clip(4.5 * np.sqrt(errors), 0.15, 1.5) * weights, 1)
    kept = random.random(len(rates)) < rates
    kept[0] = True
    targets = is_target * (weights / rates)[:, None]
    return batch.features[kept], mask_candidates(batch.candidates[kept]), targets[kept]
