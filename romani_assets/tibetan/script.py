"""Tibetan orthography: letters, syllables, affixed particles and clauses (runs of syllables)."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

Span = tuple[int, int]

TSEK = "་"
LETTER = "\u0f35\u0f37\u0f38\u0f40-\u0f47\u0f49-\u0f6c\u0f71-\u0f7e\u0f80-\u0f86\u0f90-\u0f97\u0f99-\u0fbc"
# Both tseks, and the invisible characters that typesetters put after them.
SEPARATORS = "་༌\u200b\u200c\u200d\u2060\ufeff"
SHADS = "\u0f08\u0f0d-\u0f12\u0f14"
PARTICLES = "འི|འོ|འམ|འང|ར|ས"
# In code points. The botok export needs one rule for each host length.
MAX_HOST_LENGTH = 7

# A visarga ends its syllable, with or without a tsek.
SYLLABLE = re.compile(f"(?:[{LETTER}]+ཿ*|ཿ+)[{SEPARATORS}]*")
_CLAUSE = f"[{LETTER}ཿ][{LETTER}ཿ{SEPARATORS}]*"
CLAUSE = re.compile(_CLAUSE)
_DIGIT = "\u0f18\u0f19\u0f20-\u0f33\u0f3e\u0f3f"
# Clauses (group 1), Tibetan numbers, the sign om, other Tibetan signs, and foreign text.
CHUNK = re.compile(
    f"({_CLAUSE})|[{_DIGIT}]+[{SEPARATORS}]*|ༀ[{SEPARATORS}]*"
    f"|(?:(?![{LETTER}ཿ{_DIGIT}])[\u0f01-\u0fff])+|[^\\s\u0f00-\u0fff]+"
)
_HOST = re.compile(f".{{1,{MAX_HOST_LENGTH}}}?(?=(?:{PARTICLES})[{SEPARATORS}]*$)")
_AFFIX = re.compile(f"(?:{PARTICLES})+[{SEPARATORS}]*")
# A suffix letter ends a closed syllable, unless the syllable is a prefix and a root, as in དག(འ).
_CLOSED_SYLLABLE = re.compile(
    f"[{LETTER}][གངདནབམརལས]$(?<!(?<![{LETTER}])(?:དག|དམ|གད|གན|བད|མང|མད|མན|འག|འད|འབ))"
)
_DECOMPOSITIONS = {
    code: unicodedata.normalize("NFKD", chr(code))
    for code in range(0x0F40, 0x0FBD)
    if unicodedata.decomposition(chr(code))
}
_PRECOMPOSED = re.compile(f"[{''.join(map(chr, _DECOMPOSITIONS))}]")


class Clause(NamedTuple):
    """A run of syllables, and the offsets at which words start in it."""

    text: str
    word_starts: frozenset[int]


def split_clauses(text: str, words: Iterable[str]) -> Iterator[Clause]:
    """Yield each clause of `text` with the offsets of `words`, which spell `text` apart from whitespace."""
    offsets, end = [], 0
    for word in words:
        end = text.index(word, end) + len(word)
        # A tsek belongs to the preceding syllable, on whichever side of the space it was typed.
        offsets.append(end - len(word.lstrip(SEPARATORS)))
    for match in CLAUSE.finditer(text):
        inside = offsets[bisect_left(offsets, match.start()) : bisect_left(offsets, match.end())]
        yield Clause(match[0], frozenset([0, *(offset - match.start() for offset in inside)]))


def split_syllables(clause: str) -> tuple[list[str], list[str]]:
    """Return the syllables as written, and in lexicon spelling: no tsek and no precomposed stack."""
    written = SYLLABLE.findall(clause)
    bare = [syllable.rstrip(SEPARATORS) for syllable in written]
    if _PRECOMPOSED.search(clause):
        bare = [syllable.translate(_DECOMPOSITIONS) for syllable in bare]
    return written, bare


@lru_cache(2**14)
def get_host_length(syllable: str) -> int:
    """Return the offset of the affixed particle that `syllable` could end in, or 0 if there is none."""
    host = _HOST.match(syllable)
    return host.end() if host else 0


def is_affix(word: str, host: str) -> bool:
    """Return whether `word` is a particle that is written in the last syllable of `host`."""
    is_unambiguous = word.startswith(("འི", "འམ", "འང"))
    return bool(_AFFIX.fullmatch(word)) and (is_unambiguous or not _CLOSED_SYLLABLE.search(host))


@cache
def is_letter(character: str) -> bool:
    """Return whether `character` is a letter, mark or digit of any script."""
    return unicodedata.category(character)[0] in "LMN"


def has_letters(word: str) -> bool:
    """Return whether `word` is more than punctuation."""
    return any(map(is_letter, word))


def normalize_text(text: str) -> str:
    """Return `text` in NFKD, which unifies the two tseks and composed and decomposed stacks."""
    return unicodedata.normalize("NFKD", text)


def extract_letters(text: str) -> str:
    """Return the normalized letters, marks and digits of `text`."""
    return "".join(filter(is_letter, normalize_text(text)))


def split_chunks(text: str) -> list[str]:
    """Split `text` at whitespace and around punctuation, numbers and foreign words."""
    return [match[0] for match in CHUNK.finditer(text)]


def split_at(text: str, starts: Iterable[int]) -> list[str]:
    """Return the substrings of `text` that begin at the ascending offsets `starts`."""
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


def get_starts(words: Sequence[str]) -> list[int]:
    """Return the offset of each of `words` in their concatenation."""
    return [0, *accumulate(map(len, words[:-1]))]
