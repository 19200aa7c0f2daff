"""Formatting the segmenter's output as text, CoNLL-U or JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, NotRequired, TypedDict

from romani_assets.errors import StudyError
from romani_assets.tibetan import script
from romani_assets.tibetan.explain import explain_tags, find_changes, find_corrections
from romani_assets.tibetan.files import DIRECTORY
from romani_assets.tibetan.gold.lines import format_words
from romani_assets.tibetan.gold.reader import split_segmented
from romani_assets.tibetan.model import BASE
from romani_assets.tibetan.segmenter import Segmenter

_UNIVERSAL_TAG = re.compile("ADJ|ADP|ADV|AUX|[CS]CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X")


class Block(NamedTuple):
    """Part of the input `source`, which starts on row `row` and at character `offset`.

    It consists of whole lines, unless `is_partial`: then its one line continues in the next block.
    """

    text: str
    source: str
    row: int = 1
    offset: int = 0
    is_partial: bool = False


class Word(TypedDict):
    """A word of the JSON Lines output."""

    text: str
    start: int
    end: int
    pos: NotRequired[str]
    lemma: NotRequired[str | None]


@dataclass(frozen=True)
class Formatter:
    """Analyzes and formats blocks of text.

    With `is_segmented`, the input's spaces are word boundaries: final ones if `with_tags`, and otherwise a
    base segmenter's, which the rules correct.
    """

    segmenter: Segmenter
    output_format: Literal["text", "conllu", "jsonl"] = "text"
    with_tags: bool = False
    is_segmented: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        model = self.segmenter.model
        if self.with_tags and not model.tagger:
            raise StudyError(
                "This study has no tagger. Give its gold POS tags, and run `romani tibetan train`."
            )
        if self.is_segmented and not self.with_tags and BASE not in model.rule_sets:
            raise StudyError(
                f"This study has no base segmenter. Put its output for the gold in {DIRECTORY}/base.txt, "
                f"or define segment(text) in {DIRECTORY}/base.py, and run `romani tibetan train`."
            )

    def format_block(self, block: Block) -> str:
        """Return the output for all lines of `block`."""
        lines = block.text.split("\n")
        if self.output_format == "text" and not self.explain:
            text = "\n".join(map(self._format_text, lines))
            # The word that follows a partial block needs a space before it.
            return text + " " * (block.is_partial and not text[-1:].isspace())
        records, offset = [], block.offset
        for row, line in enumerate(lines if lines[-1] else lines[:-1], block.row):
            records.append(self._format_record(Block(line.removesuffix("\r"), block.source, row, offset)))
            offset += len(line) + 1
        return "".join(records)

    def _analyze_line(self, text: str) -> tuple[list[str], list[str] | None, list[str]]:
        """Return the words of `text`, their tags if `with_tags`, and the explanations if `explain`."""
        segmenter, tags, changes = self.segmenter, None, list[object]()
        if not self.is_segmented:
            words = segmenter.words(text)
            changes += find_changes(segmenter, text) if self.explain else []
        elif self.with_tags:
            words = split_segmented(text)
        else:
            words = segmenter.correct_words(base_words := split_segmented(text))
            changes += find_corrections(segmenter, base_words) if self.explain else []
        if self.with_tags:
            tags = segmenter.tag_words(words)
            changes += explain_tags(segmenter, words) if self.explain else []
            if self.is_segmented and words != text.split():
                words, tags = text.split(), _merge_tags(text.split(), iter(tags))
        return words, tags, list(map(str, changes))

    def _format_text(self, text: str) -> str:
        if not self.with_tags and not self.is_segmented:
            return self.segmenter.segment(text)
        words, tags, _ = self._analyze_line(text)
        return format_words(words, tags) + "\r" * text.endswith("\r")

    def _format_record(self, line: Block) -> str:
        texts, tags, changes = self._analyze_line(line.text)
        if self.output_format == "text":
            return "\n# ".join([self._format_text(line.text), *changes]) + "\n"
        words = _locate_words(line.text, texts)
        if tags:
            for word, tag, lemma in zip(words, tags, self.segmenter.get_lemmas(texts), strict=True):
                word["pos"], word["lemma"] = tag, lemma or None
        if self.output_format == "conllu":
            return "\n".join([*_format_conllu(line, words, changes), "\n"]) if words else ""
        record = {"file": line.source, "row": line.row, "offset": line.offset, "text": line.text}
        record |= {"words": words, "changes": changes} if self.explain else {"words": words}
        return json.dumps(record, ensure_ascii=False) + "\n"


def _format_conllu(line: Block, words: Sequence[Word], changes: Sequence[str]) -> Iterator[str]:
    pairs = [(word, not line.text[word["end"] : word["end"] + 1].strip()) for word in words]
    yield f"# sent_id = {'_'.join(line.source.split())}:{line.row}:{line.offset}"
    yield "# text = " + "".join(word["text"] + " " * has_space for word, has_space in pairs).rstrip()
    yield from (f"# change = {change}" for change in changes)
    for number, (word, has_space) in enumerate(pairs, 1):
        tag, misc = word.get("pos", "_"), "_" if has_space else "SpaceAfter=No"
        pos_columns = (tag, "_") if _UNIVERSAL_TAG.fullmatch(tag) else ("_", tag)
        yield "\t".join([str(number), word["text"], word.get("lemma") or "_", *pos_columns, *"____", misc])


def _merge_tags(items: Sequence[str], chunk_tags: Iterator[str]) -> list[str]:
    """Return a tag for each item. An item with attached punctuation takes the tag of its first word."""
    tagged = ([(chunk, next(chunk_tags)) for chunk in script.split_chunks(item)] for item in items)
    return [max(pairs, key=lambda pair: script.has_letters(pair[0]))[1] for pairs in tagged]


def _locate_words(text: str, words: Sequence[str]) -> list[Word]:
    """Return `words` with their offsets in `text`. The span of a joined word can contain whitespace."""
    indices = [index for index, character in enumerate(text) if not character.isspace()]
    characters, located, end = "".join(text.split()), [], 0
    for word in words:
        start = end
        # A restored tsek is not in `text`.
        for part in [word] if characters.startswith(word, end) else word:
            end += len(part) * characters.startswith(part, end)
        located.append(Word(text=word, start=indices[start], end=indices[end - 1] + 1))
    return located
