"""Overlap that the audit permits: stems and edit patterns that also occur in the training rows."""

from functools import cache

import pandas as pd
from rapidfuzz.distance import Levenshtein

STEM_LENGTH = 4


def extract_last_words(forms: pd.Series) -> list[str]:
    """Return the last word of each form, which omits a leading pronoun."""
    return [form.rpartition(" ")[2] for form in forms.tolist()]


def extract_stems(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """Return each row's source sample, and the first STEM_LENGTH characters of its last source word."""
    stems = [word[:STEM_LENGTH] for word in extract_last_words(rows["source_form"])]
    return list(zip(rows["source_sample"].tolist(), stems, strict=True))


def _compute_edit_pattern(source: str, target: str) -> tuple[tuple[str, str], ...]:
    opcodes = Levenshtein.opcodes(source, target).as_list() if source != target else []
    return tuple((source[i1:i2], target[j1:j2]) for tag, i1, i2, j1, j2 in opcodes if tag != "equal")


def extract_edit_patterns(rows: pd.DataFrame) -> list[tuple[str, str, tuple[tuple[str, str], ...]]]:
    """Return each row's direction and the edits of its last word. No edit also counts as a pattern."""
    sources, targets = extract_last_words(rows["source_form"]), extract_last_words(rows["target_form"])
    patterns = map(cache(_compute_edit_pattern), sources, targets, strict=True)
    return list(zip(rows["source_sample"].tolist(), rows["target_sample"].tolist(), patterns, strict=True))


def add_overlap_columns(held_out: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    """Add `stem_seen` and `pattern_seen` to `held_out`."""
    stems, patterns = set(extract_stems(train)), set(extract_edit_patterns(train))
    return held_out.assign(
        stem_seen=[stem in stems for stem in extract_stems(held_out)],
        pattern_seen=[pattern in patterns for pattern in extract_edit_patterns(held_out)],
    )
