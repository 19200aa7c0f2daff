"""Derives normalized forms, with slots, types and quality flags, from corrected cells and reviews."""

from functools import cache

import numpy as np
import pandas as pd

from romani_assets.form_transfer.forms import (
    MAX_LEXEME_WORDS,
    NO_SLOT,
    ROMANI_PRONOUNS,
    count_words,
    infer_slot,
    is_placeholder,
    normalize_form,
)
from romani_assets.form_transfer.preparation.cells import split_cells
from romani_assets.form_transfer.preparation.reviews import ACCEPT, EXCLUDE, PENDING, join_reviews
from romani_assets.form_transfer.tables import CANONICAL_FORMS, DROPPED_FORMS

LEXEME, PARADIGM_FORM, SENTENCE = "lexeme", "paradigm_form", "phrase_or_sentence"
OK, CHECK = "OK", "CHECK"
ALL_SAMPLES = "*"


def build_pronoun_slots(sample: str, pronouns: pd.DataFrame) -> dict[str, str]:
    """Map pronouns to slots: the built-in ones, overridden by the rows for all samples, then for `sample`."""
    slots = dict(ROMANI_PRONOUNS)
    for sample_id in (ALL_SAMPLES, sample):
        rows = pronouns[pronouns["sample_id"] == sample_id]
        slots.update(zip(rows["pronoun"], rows["slot"], strict=True))
    return slots


def canonicalize_forms(
    corrected_forms: pd.DataFrame, reviews: pd.DataFrame, pronouns: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the canonical_forms and dropped_forms tables. Stale reviews have no effect."""
    forms = split_cells(corrected_forms)
    has_given_slot = forms["slot"] != ""
    forms["form_normalized"] = _normalize_forms(forms)
    forms["slot"] = forms["slot"].where(has_given_slot, NO_SLOT)
    forms.loc[forms["is_paradigm"], "slot"] = _infer_slots(forms[forms["is_paradigm"]], pronouns)
    _apply_reviews(forms, reviews)

    texts, decisions = forms["form_normalized"].tolist(), forms["decision"]
    is_missing = np.fromiter(
        map(_is_missing_value, forms["form_raw"], forms["is_paradigm"], strict=True), bool
    )
    forms.loc[is_missing & (decisions != EXCLUDE), "reason"] = "missing value"
    forms.loc[forms["form_raw"] == "", "reason"] = "empty cell"
    is_kept = forms["reason"] == ""

    is_sentence = ~(forms["is_paradigm"] | forms["verbatim"]).to_numpy(dtype=bool)
    is_sentence[is_sentence] = [count_words(texts[i]) > MAX_LEXEME_WORDS for i in np.flatnonzero(is_sentence)]
    forms["form_type"] = LEXEME
    forms.loc[is_sentence, "form_type"] = SENTENCE
    forms.loc[forms["is_paradigm"] | has_given_slot, "form_type"] = PARADIGM_FORM

    # Flags are computed after the reviews, so that fixing one of two forms with one slot clears the other.
    shares_slot = forms.loc[is_kept, ["cell_index", "slot"]].duplicated(keep=False)
    is_ambiguous = (forms["slot"] == NO_SLOT) | shares_slot.reindex(forms.index, fill_value=False)
    is_ambiguous &= forms["is_paradigm"] & (decisions != ACCEPT)
    needs_review = is_ambiguous | (decisions == PENDING) | (~is_kept & (decisions != EXCLUDE))
    forms["quality_flag"] = np.array([OK, CHECK], object)[needs_review.to_numpy(int)]
    return (
        forms.loc[is_kept, CANONICAL_FORMS.names].reset_index(drop=True),
        forms.loc[~is_kept, DROPPED_FORMS.names].reset_index(drop=True),
    )


def _normalize_forms(forms: pd.DataFrame) -> pd.Series:
    texts = map(normalize_form, forms["form_raw"].tolist(), forms["verbatim"].tolist(), strict=True)
    return pd.Series(list(texts), forms.index, object)


def _is_missing_value(text: str, is_paradigm: bool) -> bool:
    """Return whether `text` is a placeholder or, in a paradigm, a pronoun followed by one."""
    return is_placeholder(text) or (is_paradigm and is_placeholder(text.partition(" ")[2]))


def _infer_slots(forms: pd.DataFrame, pronouns: pd.DataFrame) -> pd.Series:
    get_slots = cache(lambda sample: build_pronoun_slots(sample, pronouns))
    infer = cache(lambda sample, word: infer_slot(word, get_slots(sample)))
    words = (text.partition(" ")[0] for text in forms["form_normalized"].tolist())
    return pd.Series(list(map(infer, forms["sample_id"].tolist(), words, strict=True)), forms.index, object)


def _apply_reviews(forms: pd.DataFrame, reviews: pd.DataFrame) -> None:
    """Add the columns `review_id`, `decision` and `reason` to `forms`, and apply the accepted edits."""
    current = join_reviews(forms, reviews[reviews["applies"]])
    current = current[current["is_current"]].set_index("form_label")
    forms["review_id"], forms["decision"], forms["reason"] = None, "", ""
    forms.loc[current.index, ["review_id", "decision"]] = current[["review_id", "decision"]]
    accepted, excluded = current[current["decision"] == ACCEPT], current[current["decision"] == EXCLUDE]
    for source, target in (("form", "form_raw"), ("slot", "slot")):
        edits = accepted[source][accepted[source] != ""]
        forms.loc[edits.index, target] = edits
    forms.loc[accepted.index, "form_normalized"] = _normalize_forms(forms.loc[accepted.index])
    reasons = "excluded by review " + excluded["review_id"] + ": " + excluded["note"]
    forms.loc[excluded.index, "reason"] = reasons.str.removesuffix(": ")
