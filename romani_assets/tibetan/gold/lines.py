"""A line of gold: the words up to a shad or a line break, with optional POS tags."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from romani_assets.storage.files import compute_fingerprint
from romani_assets.tibetan import script

PUNCTUATION_TAG = "PUNCT"
SHAD = re.compile(f"[{script.SHADS}]")

_INSIDE_SYLLABLE = re.compile(f"(?<=[{script.LETTER}])[{script.LETTER}ཿ]")
_PARTICLES_ONLY = re.compile(f"(?:{script.PARTICLES})+(?![{script.LETTER}ཿ])")


class Token(NamedTuple):
    """A word of a gold file. `space_after` is None where the format does not record the source's spaces."""

    row: int
    word: str
    tag: str | None = None
    space_after: bool | None = None


@dataclass(frozen=True)
class Line:
    """Words up to a shad or a line break, which begin on row `row` of `file`.

    `tags` is parallel to `words`, or None. `spaces` has the indices of the words that follow a space in
    the source text. Only a space that separates two syllables with no tsek or shad is recorded.
    """

    file: str
    row: int
    words: tuple[str, ...]
    tags: tuple[str, ...] | None = None
    spaces: frozenset[int] = frozenset()

    @property
    def _padded_words(self) -> Sequence[str]:
        if not self.spaces:
            return self.words
        return [word + " " * (index in self.spaces) for index, word in enumerate(self.words, 1)]

    @property
    def text(self) -> str:
        """The unsegmented source text."""
        return "".join(self._padded_words)

    @property
    def location(self) -> str:
        return f"{self.file}, row {self.row}"

    @cached_property
    def key(self) -> str:
        return compute_line_key(self.text)

    def get_clauses(self) -> Iterator[script.Clause]:
        """Return each run of syllables with its gold word starts."""
        return script.split_clauses(self.text, self.words)

    def find_mismatch(self) -> str | None:
        """Return the first two words whose boundary is inside a syllable and not before a particle."""
        text = self.text
        for index, start in enumerate(script.get_starts(self._padded_words)):
            if _INSIDE_SYLLABLE.match(text, start) and not _PARTICLES_ONLY.match(text, start):
                return " ".join(self.words[index - 1 : index + 1])
        return None


def compute_line_key(text: str) -> str:
    """Return a hash that is the same for all spacings, punctuations and normal forms of `text`."""
    return compute_fingerprint(script.extract_letters(text))


def format_words(words: Sequence[str], tags: Sequence[str] | None = None) -> str:
    """Return `words` separated by spaces, as word/TAG if `tags` is given."""
    return " ".join(map("/".join, zip(words, tags, strict=True)) if tags else words)


def format_locations(lines: Sequence[Line], limit: int = 5) -> str:
    """Return the file and row of the first `limit` of `lines`."""
    return "; ".join(line.location for line in lines[:limit])


def split_lines(tokens: Sequence[Token], file: str) -> list[Line]:
    """Split `tokens` after shads, so that every layout of a text gives the same lines and line keys."""
    groups: list[list[Token]] = []
    has_words, is_closed = False, True
    for token in tokens:
        is_word = script.has_letters(token.word)
        if not groups or (is_word and is_closed and has_words):
            groups.append([])
        groups[-1].append(token)
        has_words = has_words or is_word
        is_closed = not is_word and (is_closed or bool(SHAD.search(token.word)))
    return [_build_line(group, file) for group in groups if has_words]


def _build_line(tokens: Sequence[Token], file: str) -> Line:
    rows, words, tags, spaces = zip(*tokens, strict=True)
    is_tagged = all(tag or not script.has_letters(word) for word, tag in zip(words, tags, strict=True))
    all_tags = tuple(tag or PUNCTUATION_TAG for tag in tags) if is_tagged else None
    space_indices = frozenset(index for index, has_space in enumerate(spaces[:-1], 1) if has_space)
    return Line(file, rows[0], words, all_tags, space_indices)
