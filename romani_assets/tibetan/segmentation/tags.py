"""Segmentation tags, which transform a matcher's tokens into the gold's words.

P: the token is a word. Any other tag has a letter for each syllable: N starts a word, C continues one.
An A after a letter splits off that syllable's affixed particle.
"""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cache
from itertools import pairwise

from romani_assets.tibetan.script import SYLLABLE, get_host_length

PERFECT = "P"
MAX_TAG_SYLLABLES = 64
TAG = re.compile(f"P|(?:[NC]A?){{1,{MAX_TAG_SYLLABLES}}}")


def tag_tokens(clause: str, token_starts: Sequence[int], word_starts: Container[int]) -> list[str]:
    """Return the tag of each token, given the offsets of the tokens and of the gold words in `clause`."""
    tags = []
    for start, end in pairwise([*token_starts, len(clause)]):
        tag = ""
        for syllable in SYLLABLE.finditer(clause, start, end):
            tag += "N" if syllable.start() in word_starts else "C"
            host_length = get_host_length(syllable[0])
            if host_length and syllable.start() + host_length in word_starts:
                tag += "A"
        is_word = tag.rstrip("C") == "N" and (end == len(clause) or end in word_starts)
        tags.append(PERFECT if is_word else tag)
    return tags


@cache
def shorten_tag(tag: str) -> str:
    """Remove the final Cs of `tag`, as rules do, so that one rule applies to tokens of any length.

    A join is therefore tagged once, on its right token. The left token stays P.
    """
    short = tag[0] + tag[1:].rstrip("C")
    return PERFECT if short == "N" else short


def compute_labels(clause: str, token_starts: list[int], word_starts: Iterable[int]) -> list[str]:
    """Return the shortened tags that turn the tokens at `token_starts` into words at `word_starts`."""
    if (expected := sorted(word_starts)) == token_starts:
        return [PERFECT] * len(expected)
    return list(map(shorten_tag, tag_tokens(clause, token_starts, set(expected))))


@cache
def get_syllable_marks(tag: str) -> tuple[str, ...]:
    """Return N, C, NA or CA for each syllable that `tag` covers. A particle always ends its word."""
    marks = re.findall("[NC]A?", tag.replace(PERFECT, "N").replace("AC", "AN"))
    return (*marks, "N") if tag.endswith("A") else tuple(marks)


def apply_tags(clause: str, token_starts: Sequence[int], tags: Sequence[str]) -> list[int]:
    """Return the offsets of the words that result from splitting and joining the tokens by `tags`."""
    if tags.count(PERFECT) == len(tags):
        return list(token_starts)
    starts = []
    for start, end, tag in zip(token_starts, [*token_starts[1:], len(clause)], tags, strict=True):
        if tag == PERFECT:
            starts.append(start)
            continue
        syllables = SYLLABLE.finditer(clause, start, end)
        for syllable, mark in zip(syllables, get_syllable_marks(tag), strict=False):
            if mark[0] == "N" or syllable.start() == 0:
                starts.append(syllable.start())
            if mark[-1] == "A" and (host_length := get_host_length(syllable[0])):
                starts.append(syllable.start() + host_length)
    return starts
