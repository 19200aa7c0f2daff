"""Selecting the lines that a reviewer checks."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from romani_assets.storage.files import read_text
from romani_assets.storage.layout import TRAIN
from romani_assets.tibetan import script
from romani_assets.tibetan.explain import Change, TagChange, explain_tags, find_changes
from romani_assets.tibetan.gold.formats import split_rows
from romani_assets.tibetan.gold.lines import Line, compute_line_key
from romani_assets.tibetan.gold.partitions import Gold
from romani_assets.tibetan.gold.reader import MAX_LINE_LENGTH
from romani_assets.tibetan.scoring import get_word_spans
from romani_assets.tibetan.segmenter import Segmenter

_UP_TO_SHADS = re.compile(f"[^{script.SHADS}]+[{script.SHADS}]*")
# A space also ends a passage, because it replaces the shad after ག.
_PASSAGE = re.compile(
    f"[{script.LETTER}][^\\s{script.SHADS}\x00-\u0eff\u1000-\u200a\u200e-\U0010ffff]*[{script.SHADS}]*"
)


class QueueItem(NamedTuple):
    """A line to edit, which is the gold if there is gold, with the segmenter's output and its causes."""

    line: Line
    words: list[str]
    tags: list[str] | None
    changes: list[Change]
    tag_changes: list[TagChange]

    @property
    def changed_indices(self) -> set[int]:
        """The indices of the words that the rules segmented differently from max-match."""
        indices, end = set(), 0
        for index, word in enumerate(self.words):
            end = (start := self.line.text.index(word, end)) + len(word)
            if any(change.span[0] < end and start < change.span[1] for change in self.changes):
                indices.add(index)
        return indices

    @property
    def wrong_indices(self) -> set[int]:
        """The indices of the words whose boundaries or tag differ from those of `line`."""
        tags = (self.line.tags, self.tags) if self.line.tags and self.tags else (None, None)
        wrong = get_word_spans(self.words, tags[1]).items() - get_word_spans(self.line.words, tags[0]).items()
        ends = list(accumulate(map(len, self.words)))
        return {bisect_right(ends, start) for (start, _), _ in wrong}

    @property
    def contradicts_gold(self) -> bool:
        """Whether a rule changed a word that differs from `line`."""
        changed = self.changed_indices | {change.index for change in self.tag_changes}
        return not changed.isdisjoint(self.wrong_indices)


def build_queue(segmenter: Segmenter, gold: Gold, paths: Sequence[Path], limit: int) -> list[QueueItem]:
    """Return up to `limit` lines that the rules changed, from the text files `paths` or else from train."""
    excluded_keys = {*gold.held_out, *(line.key for line in (gold.lines[TRAIN] if paths else gold.reviewed))}
    if not paths:
        items = _select_changed_lines(segmenter, gold.lines[TRAIN], excluded_keys)
        return _prioritize_contradictions(items, limit)
    texts = ((read_text(path, str(path)), path.name) for path in paths)
    lines = (line for text, name in texts for line in _segment_text(segmenter, text, name, excluded_keys))
    return list(islice(_select_changed_lines(segmenter, lines, excluded_keys), limit))


def _segment_text(segmenter: Segmenter, text: str, file: str, excluded_keys: set[str]) -> Iterator[Line]:
    """Yield the passages of `text`. An excluded line is skipped whole, even if spaces divide it."""
    for number, row in split_rows(text):
        for run in _UP_TO_SHADS.findall(row):
            if len(run) <= MAX_LINE_LENGTH and compute_line_key(run) not in excluded_keys:
                for words in map(segmenter.words, _PASSAGE.findall(run)):
                    tags = tuple(segmenter.tag_words(words)) if segmenter.model.tagger else None
                    yield Line(file, number, tuple(words), tags)


def _select_changed_lines(segmenter: Segmenter, lines: Iterable[Line], keys: set[str]) -> Iterator[QueueItem]:
    """Yield each distinct line in which the rules changed a boundary or a tag, unless `keys` has its key."""
    seen_keys = set(keys)
    for line in lines:
        if line.key not in seen_keys:
            seen_keys.add(line.key)
            words, changes = segmenter.words(line.text), find_changes(segmenter, line.text)
            tags = segmenter.tag_words(words) if segmenter.model.tagger and line.tags else None
            tag_changes = explain_tags(segmenter, words) if tags else []
            if changes or tag_changes:
                yield QueueItem(line, words, tags, changes, tag_changes)


def _prioritize_contradictions(items: Iterable[QueueItem], limit: int) -> list[QueueItem]:
    contradicting: list[QueueItem] = []
    others: list[QueueItem] = []
    for item in items:
        (contradicting if item.contradicts_gold else others).append(item)
        if len(contradicting) == limit:
            break
    return (contradicting + others)[:limit]
