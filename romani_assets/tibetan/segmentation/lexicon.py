"""botok's max-match on a flat table of forms.

Training matches the corpus against many lexicons, for which botok is too slow. This module gives the
same tokens, and every export is checked against botok itself.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from romani_assets.tibetan.script import SEPARATORS, TSEK, has_letters, is_affix, split_at, split_syllables

NO_POS = "none"
# botok's choice between entries with equally many fields depends on the directory listing order.
AMBIGUOUS_POS = "several"
PARTICLE_POS = "PART"
# The values that botok gives a token with no part of speech.
EMPTY_POS = ("", "NO_POS", "NON_WORD")
DAGDRA = ("པ་", "པོ་", "བ་", "བོ་")
SYLLABLE_ENDS = SEPARATORS + "ཿ"
# Syllables of common letters, none of which is a precomposed stack, each with one tsek.
_NORMALIZED = re.compile("(?:[ཀ-གང-ཇཉ-ཌཎ-དན-བམ-ཛཝ-ཨིེོུྐ-ྒྔ-ྗྙ-ྜྞ-ྡྣ-ྦྨ-ྫྭ-ྸ]+་)+")

# The length of the affixed particle that max-match splits off a form, and the form's part of speech.
Entry = tuple[int, str]
UNKNOWN: Entry = (0, NO_POS)
# The forms to set in a lexicon, or to delete where the entry is None.
FormChanges = dict[str, Entry | None]


class Tokens(NamedTuple):
    """A clause's tokens: normalized words, the pack's parts of speech, and offsets in the clause."""

    words: list[str]
    pos: list[str]
    starts: list[int]


@dataclass(frozen=True)
class Lexicon:
    """`forms` has every inflected form, with no final tsek, and `prefixes` their proper prefixes."""

    forms: dict[str, Entry]
    prefixes: set[str]

    def apply_changes(self, changes: FormChanges) -> Lexicon:
        """Return a copy with `changes` applied."""
        forms = self.forms.copy()
        for form, entry in changes.items():
            if entry:
                forms[form] = entry
            else:
                forms.pop(form, None)
        return Lexicon(forms, self.prefixes | get_prefixes(form for form in changes if changes[form]))

    def has_word(self, form: str) -> bool:
        """Return whether `form` is a word itself, and not only another word with a particle."""
        return form in self.forms and not self.forms[form][0]

    def get_pos(self, form: str) -> str:
        """Return the part of speech of the word `form`, which may lack its final a-chung, or NO_POS."""
        particle_length, pos = self.forms.get(form, (1, NO_POS))
        return self.forms.get(form + "འ", UNKNOWN)[1] if particle_length else pos

    def find_ambiguous_words(self) -> frozenset[str]:
        """Return every token that can take its part of speech from a form with AMBIGUOUS_POS."""
        entries = self.forms.items()
        hosts = {form[: -length or None] for form, (length, pos) in entries if pos == AMBIGUOUS_POS}
        return frozenset(host + TSEK + suffix for host in hosts for suffix in ("", *DAGDRA))

    def build_tokens(self, clause: str, starts: list[int]) -> Tokens:
        """Return the tokens of `clause` that another segmenter begins at `starts`."""
        words = list(map(normalize_word, texts := split_at(clause, starts)))
        pairs = zip(words, find_particles(texts), strict=True)
        pos = [PARTICLE_POS if is_particle else self.get_pos(word[:-1]) for word, is_particle in pairs]
        return Tokens(words, pos, starts)

    def match(self, clause: str) -> Tokens:
        """Take the longest matches, split off particles, and join པ, པོ, བ and བོ to the previous token."""
        forms, prefixes = self.forms, self.prefixes
        written, bare = split_syllables(clause)
        words: list[str] = []
        pos, starts = [], []
        index, offset, count, can_join = 0, 0, len(bare), False
        while index < count:
            form = longest = bare[index]
            cursor = end = index + 1
            while cursor < count and form in prefixes:
                form = f"{form}{TSEK}{bare[cursor]}"
                cursor += 1
                if form in forms:
                    longest, end = form, cursor
            particle_length, form_pos = forms.get(longest, UNKNOWN)
            word = (longest[:-particle_length] if particle_length else longest) + TSEK
            if can_join and word in DAGDRA:
                words[-1] += word
                can_join = False
            else:
                words.append(word)
                pos.append(form_pos)
                starts.append(offset)
                can_join = True
            offset += sum(map(len, written[index:end]))
            if particle_length:
                particle = longest[-particle_length:]
                words.append(particle + TSEK)
                pos.append(PARTICLE_POS)
                starts.append(clause.rindex(particle, 0, offset))
                can_join = True
            index = end
        return Tokens(words, pos, starts)


def get_prefixes(forms: Iterable[str]) -> set[str]:
    """Return the proper prefixes of `forms` that consist of whole syllables."""
    prefixes = set()
    for form in forms:
        while (form := form.rpartition(TSEK)[0]) and form not in prefixes:
            prefixes.add(form)
    return prefixes


@lru_cache(2**15)
def normalize_word(word: str) -> str:
    """Return the syllables of `word` in lexicon spelling, each followed by one tsek."""
    if _NORMALIZED.fullmatch(word):
        return word
    return "".join([syllable + TSEK for syllable in split_syllables(word)[1]])


def find_particles(words: Sequence[str]) -> list[bool]:
    """Return for each of `words` whether it is a particle affixed to the previous word."""
    return [
        host[-1] not in SYLLABLE_ENDS and is_affix(word, host) and bool(normalize_word(host))
        for host, word in zip([TSEK, *words], words, strict=False)
    ]


def find_hosts(words: Sequence[str]) -> list[bool]:
    """Return for each of `words` whether the next word is a particle affixed to it."""
    return [*find_particles(words), False][1:]


def get_fallback_pos(word: str) -> str:
    """Return the Universal POS tag for a word that neither the gold nor the pack describes."""
    return "NUM" if word.strip()[:1].isnumeric() else "X" if has_letters(word) else "PUNCT"
