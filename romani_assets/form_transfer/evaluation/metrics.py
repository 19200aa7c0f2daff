"""Scores of single predictions against their accepted targets."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from romani_assets import __version__
from romani_assets.form_transfer.forms import SENTENCE_PUNCTUATION
from romani_assets.form_transfer.segment_codec import SegmentCodec


class ScoringOptions(NamedTuple):
    """`verbatim` keeps punctuation, which wordlists use as letters. `codec` defines the unit of an edit."""

    verbatim: bool = False
    codec: SegmentCodec = SegmentCodec()

    @property
    def signature(self) -> str:
        """The settings that determine a score, in sacrebleu's `key:value|...` format."""
        return (
            f"cer:{'segments' if self.codec.unit == 'segment' else 'codepoints'}|refs:best|"
            f"punct:{'kept' if self.verbatim else 'edges-stripped'}|"
            f"chrf:nc6,nw0,beta2,sacrebleu-{version('sacrebleu')}|version:{__version__}"
        )


_DEFAULT = ScoringOptions()


class RowScore(NamedTuple):
    """One prediction's scores. `scored_prediction` and `reference` are the strings that gave the CER."""

    cer: float
    exact_match: bool
    edit_similarity: float
    scored_prediction: str
    reference: str


def normalize_for_scoring(text: str, verbatim: bool = False) -> str:
    """Return `text` as scoring compares it: NFC and, unless `verbatim`, without punctuation at word edges."""
    if not verbatim:
        text = " ".join(filter(None, [word.strip(SENTENCE_PUNCTUATION) for word in text.split()]))
    return unicodedata.normalize("NFC", text)


def score_row(prediction: str, accepted: Iterable[str], options: ScoringOptions = _DEFAULT) -> RowScore:
    """Score `prediction`, without expanding its variants. Each metric takes the best of `accepted`."""
    prediction = normalize_for_scoring(prediction, options.verbatim)
    references = [normalize_for_scoring(target, options.verbatim) for target in accepted]
    predicted = options.codec.encode(prediction)
    cer, similarity, nearest = float("inf"), 0.0, ""
    for reference in list(filter(None, references)) or [""]:
        expected = options.codec.encode(reference)
        distance = Levenshtein.distance(predicted, expected)
        similarity = max(similarity, 1 - distance / max(len(predicted), len(expected), 1))
        if (rate := distance / max(len(expected), 1)) < cer:
            cer, nearest = rate, reference
    return RowScore(cer, cer == 0, similarity, prediction, nearest)


class ItemMacroCer:
    """A picklable callable for early stopping: the item-macro CER of predictions for fixed rows."""

    def __init__(
        self, item_ids: Iterable[str], accepted: Iterable[Iterable[str]], options: ScoringOptions = _DEFAULT
    ) -> None:
        items = list(item_ids)
        row_counts = Counter(items)
        self._weights = [1 / (row_counts[item] * len(row_counts)) for item in items]
        self._accepted = [list(targets) for targets in accepted]
        self._options = options

    def __call__(self, predictions: Sequence[str]) -> float:
        rows = zip(self._weights, predictions, self._accepted, strict=True)
        return sum(weight * score_row(text, targets, self._options).cer for weight, text, targets in rows)
