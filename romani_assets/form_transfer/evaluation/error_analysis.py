"""The kind and the edits of each wrong prediction, for the SQL views and the report.

Systems and seeds often give the same prediction, so each distinct prediction is analyzed and stored once.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache

import pandas as pd
from rapidfuzz.distance import Levenshtein, Prefix

from romani_assets.form_transfer.evaluation.metrics import ScoringOptions, normalize_for_scoring
from romani_assets.form_transfer.evaluation.tables import ANSWER_EDITS, ANSWER_KINDS
from romani_assets.form_transfer.forms import NO_SLOT
from romani_assets.form_transfer.segment_codec import SegmentCodec

MIN_RELATED_SIMILARITY = 1 / 3
MAX_ENDING_LENGTH = 3


def _remove_marks(text: str) -> str:
    return "".join([char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char)])


def _split_without_diacritics(form: str, codec: SegmentCodec) -> tuple[str, ...]:
    if codec.unit == "segment":
        return tuple(filter(None, map(_remove_marks, codec.split(form))))
    return tuple(form if form.isascii() else _remove_marks(form))


def _remove_pronoun(form: str, slot: str) -> str:
    return form if slot == NO_SLOT else form.partition(" ")[2] or form


def _locate_difference(predicted: tuple[str, ...], expected: tuple[str, ...]) -> str:
    if predicted == expected:
        return "pronoun"
    last_word_length = (*reversed(expected), " ").index(" ")
    ending_length = min(MAX_ENDING_LENGTH, last_word_length // 2)
    return "ending" if Prefix.similarity(predicted, expected) >= len(expected) - ending_length else "stem"


def _iter_error_keys(rows: pd.DataFrame) -> Iterator[tuple[str, str, bool]]:
    degenerate = rows["degenerate"].astype("boolean").fillna(False).tolist()
    return zip(rows["row_id"].tolist(), rows["scored_prediction"].tolist(), degenerate, strict=True)


def classify_errors(scored: pd.DataFrame, options: ScoringOptions) -> pd.DataFrame:
    """Return the `answer_kinds` table: the first of ERROR_KINDS that fits each distinct wrong prediction."""
    split = cache(lambda form: _split_without_diacritics(form, options.codec))
    normalize = cache(lambda form: normalize_for_scoring(form, options.verbatim))
    errors = scored[~scored["exact_match"]]
    columns = (errors[name].tolist() for name in ("reference", "source_form", "accepted", "slot"))
    distinct = dict(zip(_iter_error_keys(errors), zip(*columns, strict=True), strict=True))
    records = []
    for (row_id, prediction, degenerate), (reference, source_form, accepted, slot) in distinct.items():
        source, *targets = map(normalize, (source_form, *accepted))
        stripped = [split(_remove_pronoun(form, slot)) for form in (prediction, source, reference, *targets)]
        stripped_prediction, stripped_source, stripped_reference, *stripped_targets = stripped
        kind = differs_in = "diacritic only"
        if split(prediction) != split(reference):
            kind = differs_in = _locate_difference(stripped_prediction, stripped_reference)
        if degenerate:
            kind = "degenerate"
        elif source in targets:
            kind = "changed wrongly"
        elif all(
            Levenshtein.normalized_similarity(form, target) < MIN_RELATED_SIMILARITY
            for form in (stripped_prediction, stripped_source)
            for target in stripped_targets
        ):
            kind = "unrelated target"
        elif prediction == source:
            kind = "left unchanged"
        records.append((row_id, prediction, degenerate, kind, differs_in))
    return pd.DataFrame(records, columns=ANSWER_KINDS.names)


def compute_edits(scored: pd.DataFrame, options: ScoringOptions) -> pd.DataFrame:
    """Return the `answer_edits` table: a shortest edit script for each distinct wrong prediction."""
    errors, codec, records = scored[~scored["exact_match"]], options.codec, []
    form_pairs = zip(errors["scored_prediction"], errors["reference"], strict=True)
    for prediction, reference in dict.fromkeys(form_pairs):
        source, target = codec.encode(prediction), codec.encode(reference)
        for step, edit in enumerate(Levenshtein.editops(source, target), 1):
            predicted = "" if edit.tag == "insert" else codec.decode(source[edit.src_pos])
            expected = "" if edit.tag == "delete" else codec.decode(target[edit.dest_pos])
            records.append((prediction, reference, step, edit.tag, edit.dest_pos + 1, predicted, expected))
    return pd.DataFrame(records, columns=ANSWER_EDITS.names)


def select_errors(scored: pd.DataFrame, answer_kinds: pd.DataFrame) -> pd.DataFrame:
    """Return the wrong predictions with their `error_kind`, as in the `error_kinds` view."""
    kinds = dict(zip(_iter_error_keys(answer_kinds), answer_kinds["error_kind"], strict=True))
    errors = scored[~scored["exact_match"]]
    return errors.assign(error_kind=[kinds[key] for key in _iter_error_keys(errors)])
