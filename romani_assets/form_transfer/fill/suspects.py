"""Attested forms that the other samples make improbable.

A classifier learns to tell the attested forms from corrupted copies of them. The attested forms that it takes
for corrupted are suspect.
"""

import random

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA
from sklearn.ensemble import HistGradientBoostingClassifier

from romani_assets.form_transfer.fill.error_features import ErrorFeatures
from romani_assets.form_transfer.fill.form_table import FORM_KEY
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.systems.base import Ranking

SUSPECT_COLUMNS = ["sample_id", "item_id", "form_index", "expected_form", "score"]
_MAX_TRAINING_FORMS = 6000
_CORRUPTIONS_PER_FORM = 5
_WRONG_WORD_SHARE = 0.05
# A form that this many other samples have too is not scored.
_MIN_ATTESTATIONS = 2
# In choosing the expected form, the factor by which each edit from the attested form lowers a confidence.
_EDIT_PROBABILITY = 0.02


def find_suspect_forms(model: MultiSource, forms: pd.DataFrame) -> pd.DataFrame:
    """Return SUSPECT_COLUMNS in descending order of `score`, the log likelihood ratio of an error.

    `model` was fitted on `forms`, which also have the column form_index. Each form is predicted without its
    own item's counts. A form that is its cell's prediction, or has no source, is omitted.
    """
    scores = pd.DataFrame(_score_entries(model), columns=["entry", "expected_form", "score"])
    entries = model.table.frame.join(scores.set_index("entry"), how="inner")
    suspects = forms[[*FORM_KEY, "form_index"]].merge(entries, on=FORM_KEY)[SUSPECT_COLUMNS]
    return suspects.sort_values(["score", *SUSPECT_COLUMNS[:3]], ascending=False, ignore_index=True)


def _score_entries(model: MultiSource) -> list[tuple[int, str, float]]:
    table, rng = model.table, random.Random(0)
    if not len(table.rows):
        return []
    texts, features = table.get_texts(np.arange(len(table.rows))), ErrorFeatures(table)
    training = rng.sample(range(len(texts)), min(len(texts), _MAX_TRAINING_FORMS))
    rare = [entry for entry in range(len(texts)) if features.count_attestations(entry) < _MIN_ATTESTATIONS]
    rankings = model.predict_training_forms(np.union1d(training, rare))
    training = [entry for entry in training if entry in rankings]
    scored = [entry for entry in rare if entry in rankings and rankings[entry][0][0] != texts[entry]]
    if not scored or not training:
        return []

    def compute_features(entries: list[int], entry_texts: list[str]) -> np.ndarray:
        values = features.compute(np.array(entries), entry_texts, [rankings[entry] for entry in entries])
        return np.nan_to_num(values, nan=-9)

    lexicons = {each: table.get_texts(np.flatnonzero(table.samples == each)) for each in set(table.samples)}
    repeated = training * _CORRUPTIONS_PER_FORM
    corrupted = [_corrupt_text(texts[entry], lexicons[table.samples[entry]], rng) for entry in repeated]
    inputs = compute_features(training + repeated, [texts[entry] for entry in training] + corrupted)
    classifier = HistGradientBoostingClassifier(
        max_iter=250,
        learning_rate=0.07,
        max_leaf_nodes=24,
        min_samples_leaf=40,
        l2_regularization=10,
        max_features=0.3,
        early_stopping=False,
        random_state=0,
    ).fit(inputs, np.arange(len(inputs)) >= len(training))
    log_odds = classifier.decision_function(compute_features(scored, [texts[entry] for entry in scored]))
    return [
        (entry, model.alphabet.decode(_select_expected(texts[entry], rankings[entry])), float(score))
        for entry, score in zip(scored, log_odds - np.log(_CORRUPTIONS_PER_FORM), strict=True)
    ]


def _corrupt_text(text: str, lexicon: list[str], rng: random.Random) -> str:
    """Apply one substitution, deletion, insertion or transposition, or return another word of `lexicon`."""
    if rng.random() < _WRONG_WORD_SHARE:
        return rng.choice(lexicon)
    index, symbol = rng.randrange(len(text)), rng.choice(rng.choice(lexicon))
    tail = text[index:]
    tails = symbol + tail[1:], tail[1:], symbol + tail, tail[1:2] + tail[0] + tail[2:]
    return text[:index] + rng.choice([each for each in tails if each != tail and (index or each)])


def _select_expected(attested: str, ranking: Ranking) -> str:
    others = (entry for entry in ranking if entry[0] != attested)
    return max(others, key=lambda entry: entry[1] * _EDIT_PROBABILITY ** OSA.distance(entry[0], attested))[0]
