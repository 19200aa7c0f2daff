"""Alignment of another segmenter's words with the clauses of a text."""

from collections.abc import Iterator, Sequence

from romani_assets.tibetan.script import SEPARATORS, SYLLABLE, get_host_length, split_clauses
from romani_assets.tibetan.segmentation.lexicon import SYLLABLE_ENDS, find_particles


def join_words(words: Sequence[str]) -> str:
    """Return the text of `words`, with a space wherever concatenation would merge two syllables or signs."""
    parts = []
    for previous, word, is_particle in zip(["", *words], words, find_particles(words), strict=False):
        is_adjacent = not previous or is_particle or previous[-1] in SYLLABLE_ENDS or word[0] in SEPARATORS
        parts.append(word if is_adjacent else f" {word}")
    return "".join(parts)


def find_word_starts(text: str, words: Sequence[str]) -> Iterator[list[int]]:
    """Yield, for each clause of `text`, the offsets in it at which `words` start.

    `words` must spell `text`, apart from whitespace. Inside a syllable, only a particle starts a word.
    """
    for clause, starts in split_clauses(text, " ".join(words).split()):
        syllables = SYLLABLE.finditer(clause)
        allowed = {match.start() + length for match in syllables for length in (0, get_host_length(match[0]))}
        yield sorted(starts & allowed)
