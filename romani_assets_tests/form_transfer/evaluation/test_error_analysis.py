import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from romani_assets.form_transfer.evaluation.error_analysis import (
    classify_errors,
    compute_edits,
    select_errors,
)
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions
from romani_assets.form_transfer.evaluation.scoring import score_outputs
from romani_assets.form_transfer.segment_codec import SegmentCodec


def score_predictions(source, target, *predictions, slot="UNK", degenerate=None, verbatim=False, segments=()):
    accepted = target.split("|")
    row = pd.DataFrame([{"row_id": "r", "source_form": source, "accepted": accepted, "slot": slot}])
    outputs = pd.DataFrame({"row_id": "r", "prediction": predictions, "degenerate": degenerate})
    return score_outputs(row, outputs, ScoringOptions(verbatim, SegmentCodec(segments)))


@pytest.mark.parametrize(
    ("source", "prediction", "target", "slot", "kind", "differs_in"),
    [
        ("amen putras", "amen putras", "amen phutras", "1PL", "left unchanged", "stem"),
        ("vov kerel!", "vov kerel", "jov kerel", "3SG", "left unchanged", "pronoun"),
        ("von keren", "von kerel", "von keren|on keren", "3PL", "changed wrongly", "ending"),
        ("vov kerel", "ov kerel", "jov kerel", "3SG", "pronoun", "pronoun"),
        ("vov kerel", "kerel", "jov kerel", "3SG", "pronoun", "pronoun"),
        ("o kher", "e kher", "u kher", "UNK", "stem", "stem"),
        ("me kerav", "me keram", "me kerau", "1SG", "ending", "ending"),
        ("me kerav", "me kerau", "me ćherau", "1SG", "stem", "stem"),
        ("jak", "jok", "jag", "UNK", "stem", "stem"),
        ("bešel", "besel", "beśel", "UNK", "diacritic only", "diacritic only"),
        ("ёлко", "елка", "ёлка", "UNK", "diacritic only", "diacritic only"),
        ("amen dikhas", "amen dikhas", "amen čumuvo", "1PL", "unrelated target", "stem"),
        ("pani", "пана", "пани", "UNK", "ending", "ending"),
        ("pani", "", "paji", "UNK", "stem", "stem"),
    ],
)
def test_each_error_has_one_kind(source, prediction, target, slot, kind, differs_in):
    kinds = classify_errors(score_predictions(source, target, prediction, slot=slot), ScoringOptions())
    assert kinds[["error_kind", "differs_in"]].to_numpy().tolist() == [[kind, differs_in]]


def test_punctuation_is_a_letter_in_a_wordlist():
    kinds = classify_errors(
        score_predictions('pan"', "pan", 'pan"', verbatim=True), ScoringOptions(verbatim=True)
    )
    assert kinds.error_kind.tolist() == ["left unchanged"]


def test_a_prediction_is_stored_once_and_only_the_flagged_output_is_degenerate():
    rows = score_predictions(
        "kher", "kər", "kher", "kher", "kher", "kər", degenerate=[None, False, True, False]
    )
    kinds = classify_errors(rows, ScoringOptions())
    assert len(kinds) == 2
    assert select_errors(rows, kinds).error_kind.tolist() == [
        "left unchanged",
        "left unchanged",
        "degenerate",
    ]
    assert len(compute_edits(rows, ScoringOptions())) == 2


@given(st.text("abč̌ཀ", max_size=8), st.text("abč̌ཀ", min_size=1, max_size=8))
def test_edit_script_is_minimal_and_yields_the_reference(prediction, target):
    rows = score_predictions("a", target, prediction)
    edits, letters = compute_edits(rows, ScoringOptions()), list(rows.scored_prediction.item())
    assert len(edits) == Levenshtein.distance(rows.scored_prediction.item(), rows.reference.item())
    for edit in edits.sort_values("step").itertuples():
        span = slice(edit.position - 1, edit.position - 1 + len(edit.predicted))
        assert "".join(letters[span]) == edit.predicted
        letters[span] = edit.expected
    assert "".join(letters) == rows.reference.item()


def test_edits_and_endings_count_segments():
    segments = [["k", "a", "l", "o", "tʃʰ", "aː"], ["k", "a", "l", "o", "s", "aː"]]
    rows = score_predictions("kalo", "kalotʃʰaː", "kalosaː", segments=segments)
    options = ScoringOptions(codec=SegmentCodec(segments))
    edits = compute_edits(rows, options)[["operation", "position", "predicted", "expected"]]
    assert edits.to_numpy().tolist() == [["replace", 5, "s", "tʃʰ"]]
    assert classify_errors(rows, options)["error_kind"].tolist() == ["ending"]
    assert classify_errors(rows, ScoringOptions())["error_kind"].tolist() == ["stem"]


def test_predictions_that_differ_after_nul_stay_distinct():
    rows = score_predictions("kalo", "kalu", "kalu\0", "kalu\0xy", "kalu", "\0")
    assert rows["cer"].tolist() == [0.25, 0.75, 0, 1]
    errors = select_errors(rows, classify_errors(rows, ScoringOptions()))
    assert errors["error_kind"].tolist() == ["ending", "ending", "stem"]
    assert len(compute_edits(rows, ScoringOptions())) == 1 + 3 + 4
