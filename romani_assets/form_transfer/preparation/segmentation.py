"""Splits normalized forms into segments, from the input's own segments, a profile or ASJP's modifiers."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import pandas as pd

from romani_assets.form_transfer.forms import is_asjp_code, normalize_form
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.tables import FORM_SEGMENTS

WORD_BOUNDARY = "_"

# The number of preceding symbols that each ASJP modifier joins into one segment.
_ASJP_MODIFIER_SPANS = {"*": 1, '"': 1, "~": 2, "$": 3}
# The parser of the segments library is recursive and exponential in the length of its input.
_PROFILE_CHUNK = re.compile(r"\S{1,32}|\s")

type Tokenizer = Callable[[str], Iterable[str]]


def segment_forms(
    canonical_forms: pd.DataFrame, raw_exports: pd.DataFrame, orthography_profile: pd.DataFrame
) -> pd.DataFrame:
    """Return the form_segments table, which is empty if the inputs give no segmentation.

    A form keeps the segments that the input gives for it. Any other form, such as a corrected one, is split
    by the orthography profile, else by ASJP's modifiers, else by longest match over the given segments.
    """
    given: dict[str, list[str]] = {}
    counts = raw_exports["segments"][raw_exports["segments"] != ""].value_counts()
    for text in counts.sort_index().sort_values(ascending=False, kind="stable").index:
        segments = _attach_combining_marks(" " if s == WORD_BOUNDARY else s for s in text.split(" "))
        given.setdefault("".join(segments), segments)
    verbatim_forms = canonical_forms["form_normalized"][canonical_forms["verbatim"].astype(bool)]
    if not orthography_profile.empty:
        tokenize = build_profile_tokenizer(orthography_profile["grapheme"])
    elif verbatim_forms.str.contains('[~$*"]').any() and is_asjp_code(verbatim_forms):
        tokenize = split_asjp_segments
    elif given:
        tokenize = SegmentCodec(given.values()).split
    else:
        return FORM_SEGMENTS.empty()
    forms = sorted(set(canonical_forms["form_normalized"]))
    segmentations = [given.get(form) or _attach_combining_marks(tokenize(form)) for form in forms]
    return pd.DataFrame({"form": forms, "segments": segmentations}, dtype=object)


def build_profile_tokenizer(graphemes: Iterable[str]) -> Tokenizer:
    """Build a longest-match tokenizer. A character outside `graphemes` is a segment by itself."""
    from segments import Profile

    spellings = {spelling for grapheme in graphemes for spelling in (grapheme, normalize_form(grapheme))}
    tree = Profile(*({Profile.GRAPHEME_COL: spelling} for spelling in spellings if spelling)).tree
    return lambda form: [s for chunk in _PROFILE_CHUNK.findall(form) for s in tree.parse(chunk, error=str)]


def split_asjp_segments(form: str) -> list[str]:
    """Split ASJP code: `Ch~ib` has the segments `Ch~`, `i` and `b`."""
    segments: list[str] = []
    for symbol in form:
        span = _ASJP_MODIFIER_SPANS.get(symbol, 0)
        if span and len(segments) >= span and " " not in segments[-span:]:
            segments[-span:] = ["".join(segments[-span:]) + symbol]
        else:
            segments.append(symbol)
    return segments


def _attach_combining_marks(tokens: Iterable[str]) -> list[str]:
    segments: list[str] = []
    for token in tokens:
        if segments and unicodedata.combining(token[0]):
            segments[-1] = unicodedata.normalize("NFC", segments[-1] + token)
        else:
            segments.append(token)
    return segments
