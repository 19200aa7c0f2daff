"""Word counts for precision and recall, and the differences between two segmentations of a line."""

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from romani_assets.tibetan.script import Span, is_letter

type Words = Sequence[str]


class WordCounts(NamedTuple):
    correct: int
    gold: int
    predicted: int


class Difference(NamedTuple):
    """A minimal span that two segmentations split differently, with the words of each."""

    span: Span
    first: list[str]
    second: list[str]


@lru_cache(2**16)
def _measure_word(word: str) -> tuple[int, str, int]:
    """Return the offset of the first letter, the text up to the last letter, and the total length."""
    word = "".join(word.split())
    indices = [index for index, character in enumerate(word) if is_letter(character)]
    return (indices[0], word[indices[0] : indices[-1] + 1], len(word)) if indices else (0, "", len(word))


def strip_word(word: str) -> str:
    """Return `word` from its first letter, mark or digit to its last; an empty string for punctuation."""
    return _measure_word(word)[1]


def get_word_spans(words: Words, values: Words | None = None) -> dict[Span, str]:
    """Map the span of each stripped word to that word, or to its entry in `values`. Skip punctuation.

    Offsets do not count whitespace.
    """
    spans, offset = {}, 0
    for index, (start, stripped, length) in enumerate(map(_measure_word, words)):
        if stripped:
            spans[offset + start, offset + start + len(stripped)] = values[index] if values else stripped
        offset += length
    return spans


def match_words(gold: Words, predicted: Words, *tags: Words) -> set[tuple[Span, str]]:
    """Return the span and the text of each correct word. With gold and predicted `tags`, return its tag."""
    gold_tags, predicted_tags = tags or (None, None)
    return get_word_spans(gold, gold_tags).items() & get_word_spans(predicted, predicted_tags).items()


def count_words(gold: Words, predicted: Words, known: Container[str], *tags: Words) -> dict[str, WordCounts]:
    """Count words under the keys "all", "known" (stripped words in `known`) and "unknown".

    With `tags`, the gold and the predicted tags, a word is correct only if its tag is correct too.
    """
    expected, actual = get_word_spans(gold), get_word_spans(predicted)
    matches = match_words(gold, predicted, *tags) if tags else expected.items() & actual.items()
    groups = [expected[span] for span, _ in matches], expected.values(), actual.values()
    all_counts = WordCounts(*map(len, groups))
    known_counts = WordCounts(*(sum(word in known for word in group) for group in groups))
    unknown_counts = WordCounts(*(a - b for a, b in zip(all_counts, known_counts, strict=True)))
    return {"all": all_counts, "known": known_counts, "unknown": unknown_counts}


def compute_f1(gold: Iterable[Words], predicted: Iterable[Words]) -> float:
    """Return the word F1 over all lines, from 0 to 100."""
    counts = [count_words(a, b, ())["all"] for a, b in zip(gold, predicted, strict=True)]
    word_count = sum(line.gold + line.predicted for line in counts)
    return 200 * sum(line.correct for line in counts) / max(word_count, 1)


def find_differences(first: Words, second: Words) -> list[Difference]:
    """Return the minimal spans that `first` and `second` split differently, in text order."""
    sides = get_word_spans(first), get_word_spans(second)
    unmatched = sorted((span, side) for side in (0, 1) for span in sides[side] if span not in sides[1 - side])
    differences: list[Difference] = []
    for (start, end), side in unmatched:
        if not differences or start >= differences[-1].span[1]:
            differences.append(Difference((start, end), [], []))
        elif end > (span := differences[-1].span)[1]:
            differences[-1] = differences[-1]._replace(span=(span[0], end))
        (differences[-1].second if side else differences[-1].first).append(sides[side][start, end])
    return differences
